//! The operations that take several commands, as scripts that Redis runs in one step. Each touches
//! only the one key that it is given.

use std::time::Duration;

use mcpfn_store::backend::{Condition, Write};
use redis::{Pipeline, pipe};

/// Its arguments are a condition and its two operands, and then a write and its three.
const WRITE_IF: &str = "
    local key, condition, field, operand = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
    local holds
    if condition == 'equals' then
        holds = redis.call('HGET', key, field) == operand
    else
        local exists = redis.call('HEXISTS', key, field) == 1
        if condition == 'absent' then
            holds = not exists
        else
            holds = exists or redis.call('HLEN', key) < tonumber(operand)
        end
    end
    if not holds then return 0 end
    local write = ARGV[4]
    if write == 'DEL' then
        redis.call(write, key)
    elseif write == 'HDEL' then
        redis.call(write, key, ARGV[5])
    else
        redis.call(write, key, ARGV[5], ARGV[6])
        redis.call('PEXPIRE', key, ARGV[7])
    end
    return 1";

const APPEND: &str = "
    local key, text, keep, ttl = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]
    local position = redis.call('HINCRBY', key, 'last', 1)
    redis.call('HSET', key, string.format('%d', position), text)
    for old = position - keep, 1, -1 do
        if redis.call('HDEL', key, string.format('%d', old)) == 0 then break end
    end
    redis.call('PEXPIRE', key, ttl)
    return position";

const RANGE: &str = "
    local key, after, limit = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
    local last = tonumber(redis.call('HGET', key, 'last') or 0)
    local first = math.max(after, last - math.max(redis.call('HLEN', key) - 1, 0)) + 1
    local entries = {}
    for position = first, math.min(last, first + limit - 1) do
        local text = redis.call('HGET', key, string.format('%d', position))
        if text then entries[#entries + 1] = {position, text} end
    end
    return entries";

/// The record has the time at which the allowance will be full again. All times are in microseconds.
const SPEND: &str = "
    local key, cost, period = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
    local clock = redis.call('TIME')
    local now = clock[1] * 1000000 + clock[2]
    local spent = math.max(tonumber(redis.call('HGET', key, 'full') or 0) - now, 0) + cost
    if spent > period then return spent - period end
    redis.call('HSET', key, 'full', string.format('%.0f', now + spent))
    redis.call('PEXPIRE', key, string.format('%.0f', spent / 1000 + 1))
    return 0";

pub(crate) fn millis(ttl: Duration) -> i64 {
    ttl.as_millis() as i64
}

fn eval(script: &str, key: &str) -> Pipeline {
    let mut commands = pipe();
    commands.cmd("EVAL").arg(script).arg(1).arg(key);
    commands
}

pub(crate) fn write_if(key: &str, condition: Condition, write: Write) -> Pipeline {
    let mut call = eval(WRITE_IF, key);
    match condition {
        Condition::Equals { field, value: Some(value) } => call.arg("equals").arg(field).arg(value),
        Condition::Equals { field, value: None } => call.arg("absent").arg(field).arg(""),
        Condition::HasRoomFor { field, max_fields } => call.arg("room").arg(field).arg(max_fields),
    };
    match write {
        Write::Set { field, value, ttl } => call.arg("HSET").arg(field).arg(value).arg(millis(ttl)),
        Write::SetOnce { field, value, ttl } => {
            call.arg("HSETNX").arg(field).arg(value).arg(millis(ttl))
        }
        Write::Unset { field } => call.arg("HDEL").arg(field),
        Write::Delete => call.arg("DEL"),
    };
    call
}

pub(crate) fn append(key: &str, text: String, keep: usize, ttl: Duration) -> Pipeline {
    let mut call = eval(APPEND, key);
    call.arg(text).arg(keep).arg(millis(ttl));
    call
}

pub(crate) fn range(key: &str, after: u64, limit: usize) -> Pipeline {
    let mut call = eval(RANGE, key);
    call.arg(after).arg(limit);
    call
}

pub(crate) fn spend(key: &str, cost: Duration, period: Duration) -> Pipeline {
    // Lua's numbers are exact up to this, which is 142 years.
    let micros = |time: Duration| time.as_micros().min(1 << 52) as u64;
    let mut call = eval(SPEND, key);
    call.arg(micros(cost)).arg(micros(period));
    call
}
