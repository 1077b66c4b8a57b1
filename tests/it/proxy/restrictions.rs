//! A restriction in a host's file is honoured, or the gateway does not start.

use mcpfn::proxy::check_file;
use mcpfn::testing::block_on;
use mcpfn::{Value, json};

use super::{from_json, listing, private_entry, tool, tool_names};
use crate::support::*;

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

#[test]
fn every_hosts_spelling_holds_a_tool_back() {
    let entry = json!({"url": listing(json!([tool("read"), tool("delete_all")]))});
    let served = |fields: Value, settings: Value| {
        let file = merged(json!({"mcpServers": {"up": merged(entry.clone(), fields)}}), settings);
        tool_names(from_json(file).unwrap())
    };
    for fields in [
        json!({"exclude_tools": ["delete_all"]}),
        json!({"disabled_tools": ["delete_all"], "excludeTools": []}),
        json!({"excludeTools": ["deleteAll"]}),
        json!({"excludeTools": ["up_delete_all"]}),
        json!({"excludeTools": ["mcp__up__delete_all"]}),
        json!({"excludeTools": ["delete_*"]}),
        json!({"allowedTools": ["read"]}),
        json!({"enabled_tools": ["read"]}),
        json!({"includeTools": ["read(anything)"]}),
        json!({"tools": ["read"]}),
        json!({"tools": {"delete_all": {"enabled": false}, "read": {"approval_mode": "approve"}}}),
    ] {
        assert_eq!(served(fields.clone(), json!({})), "up_read", "{fields}");
    }
    for settings in [
        json!({"tools": {"exclude": ["delete_all"]}}),
        json!({"tools": {"up_delete*": false}}),
        json!({"permission": {"up_delete_all": "deny", "up_read": "allow"}}),
        json!({"permissions": {"deny": ["Bash(read:*)", "mcp__up__delete_all"]}}),
    ] {
        assert_eq!(served(json!({}), settings.clone()), "up_read", "{settings}");
    }
    for settings in [
        json!({"mcp": {"allowed": ["other"]}}),
        json!({"mcp": {"excluded": ["up"]}}),
        json!({"deniedMcpServers": [{"serverName": "up"}]}),
        json!({"permissions": {"deny": ["mcp__up"]}}),
    ] {
        assert_eq!(served(json!({}), settings.clone()), "", "{settings}");
    }
    assert_eq!(served(json!({"tools": []}), json!({})), "");
    let harmless = json!({
        "description": "Only for tests", "autoApprove": ["read"], "alwaysAllow": [], "trust": true, "timeout": 60,
        "tools": [{"name": "read", "description": "Reads."}], "sandboxEnabled": false, "disabled": false,
        "available_tools": [], "dev": {"watch": "*.py"}, "x-team": "tools", "tool_timeout_sec": 9,
    });
    let settings =
        json!({"mcp": {"allowed": ["up"]}, "theme": "dark", "permissions": {"allow": ["Bash"]}});
    assert_eq!(served(harmless, settings), "up_delete_all up_read");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let refusal = |file: Value| from_json(file).err().unwrap().to_string();
    for (fields, said) in [
        (json!({"scope": ["admin"]}), "`scope` is not a field. Did you mean `scopes`?"),
        (json!({"disable": true}), "Did you mean `disabled`?"),
        (json!({"exlcudeTools": ["a"]}), "Did you mean `excludeTools`?"),
        (json!({"sandboxEnabled": true}), "`sandboxEnabled` seems to restrict"),
        (json!({"options": {"toolFilter": {"mode": "allow"}}}), "`toolFilter` seems to restrict"),
        (json!({"allowedUsers": []}), "`allowedUsers` seems to restrict"),
        (json!({"tools": {"a": {"approval_mode": "prompt"}}}), "`tools` seems to restrict"),
        (json!({"disabled": "yes"}), "`disabled` must be true or false"),
        (json!({"excludeTools": "a"}), "`excludeTools` must be a list"),
        (json!({"shared": true, "args": ["${caller}"]}), "cannot be `shared`"),
        (json!({"command": "./${caller}"}), "can stand only in"),
    ] {
        assert_has(
            refusal(json!({"servers": {"up": merged(json!({"command": "x"}), fields)}})),
            said,
        );
    }
    let servers = json!({"mcpServers": {"up": {"command": "x"}}});
    for (settings, said) in [
        (json!({"allowedMcpServers": [{"serverUrl": "https://*"}]}), "`allowedMcpServers` seems"),
        (json!({"admin": {"mcp": {"enabled": false}}}), "`admin.mcp.enabled` seems"),
        (json!({"chat.mcp.access": "none"}), "`chat.mcp.access` seems"),
    ] {
        assert_has(refusal(merged(servers.clone(), settings)), said);
    }
    let twice = tempfile::NamedTempFile::new().unwrap();
    let text =
        r#"{"servers": {"up": {"command": "x", "excludeTools": ["a"], "excludeTools": []}}}"#;
    std::fs::write(&twice, text).unwrap();
    assert_has(super::from_path(twice.path()).err().unwrap(), "`excludeTools` is given twice");
}

#[test]
fn a_check_starts_each_entry_once_and_gives_every_fault() {
    let (file, starts) =
        (tempfile::NamedTempFile::new().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let good = private_entry(
        json!({"includeTools": ["recall"], "env": {"FIXTURE_STARTS": starts.path()}}),
    );
    let check = |servers: Value| {
        std::fs::write(&file, json!({"mcpServers": servers}).to_string()).unwrap();
        block_on(check_file(&file)).unwrap()
    };
    let expected =
        "up\n  tool     up_recall\n  resource memory://slot/{number}\n  resource memory://text\n";
    assert_eq!(check(json!({"up": good})).to_string(), expected);
    assert_eq!(std::fs::read_to_string(&starts).unwrap().lines().count(), 1);

    let odd = json!({"url": listing(json!([{"name": "bare"}, 7])), "excludeTools": ["purge"]});
    let found = check(
        json!({"typo": {"command": "/no/such"}, "a": {"scope": 1, "disable": 1}, "odd": odd}),
    );
    for fault in [
        "`scope`",
        "`disable`",
        "`typo` is not available",
        "`7` is left out",
        "`purge` matches none",
    ] {
        assert_has(found.faults().join("\n"), fault);
    }
    assert_has(found, "tool     odd_bare");
}
