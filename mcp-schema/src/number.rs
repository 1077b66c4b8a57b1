//! JSON numbers, compared without passing integers through a float.

use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// Reads the text of a JSON number.
    pub fn parse(raw: &str) -> Option<Number> {
        if let Ok(integer) = raw.parse() {
            return Some(Number::Integer(integer));
        }
        let float: f64 = raw.parse().ok()?;
        let integer = (float.fract() == 0.0).then(|| integer_digits(raw)?.parse().ok()).flatten();
        Some(integer.map_or(Number::Float(float), Number::Integer))
    }

    pub fn of(value: &serde_json::Value) -> Option<Number> {
        Number::parse(&value.as_number()?.to_string())
    }

    fn as_f64(self) -> f64 {
        match self {
            Number::Integer(n) => n as f64,
            Number::Float(n) => n,
        }
    }

    pub fn is_multiple_of(self, step: Number) -> bool {
        if let (Number::Integer(n), Number::Integer(step)) = (self, step) {
            return n.checked_rem(step) == Some(0);
        }
        let steps = self.as_f64() / step.as_f64();
        (steps - steps.round()).abs() <= steps.abs() * f64::EPSILON * 4.0
    }
}

/// The plain spelling of a JSON number that is whole, such as `5.0` or `1e3`.
pub fn integer_digits(raw: &str) -> Option<String> {
    const WIDEST: usize = 39; // u128::MAX
    let (sign, unsigned) = raw.strip_prefix('-').map_or(("", raw), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let digits = all.trim_end_matches('0');
    let zeros = i64::from(exponent.parse::<i32>().ok()?) + whole.len() as i64 - digits.len() as i64;
    let digits = digits.trim_start_matches('0');
    if digits.is_empty() {
        return Some("0".to_owned());
    }
    let zeros = usize::try_from(zeros).ok().filter(|zeros| digits.len() + zeros <= WIDEST)?;
    Some([sign, digits, &"0".repeat(zeros)].concat())
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        match (self, other) {
            (Number::Integer(a), Number::Integer(b)) => Some(a.cmp(b)),
            _ => self.as_f64().partial_cmp(&other.as_f64()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Integer(n) => n.fmt(f),
            Number::Float(n) => write!(f, "{n:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_keep_every_digit() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let n = rng.i64(..) >> rng.u32(..64);
            for spelling in [format!("{n}.000"), format!("{n:e}"), format!("{n}00E-2")] {
                assert_eq!(integer_digits(&spelling), Some(n.to_string()), "{spelling}");
            }
            assert_eq!(integer_digits(&format!("{n}.000000000000000000001")), None);
        }
        assert_eq!(integer_digits("1e999999999"), None);
    }
}
