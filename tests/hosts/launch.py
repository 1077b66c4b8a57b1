"""Sets up each host that has a model, and runs it for one prompt."""

import json
import os
import shlex
import sys
from pathlib import Path
from urllib.parse import urlsplit

from sandbox import Sandbox

from target import Target

HERE = Path(__file__).resolve().parent
PROMPT = "Call every tool."

CODEX_SETTINGS = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
daemon_auto_start = false
plugins = false
shell_snapshot = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
wire_api = "responses"
"""

GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "tools": {"useRipgrep": False},
}


def config(box: Sandbox, target: Target, host: str) -> tuple[str, str]:
    """What `config` prints, and what its notes say to add for variables or for a token."""
    flags = ["--http", str(urlsplit(target.url).port)] if target.url else []
    done = box.run(target.program, *flags, "config", host)
    if target.url and not target.token:
        return done.stdout, ""
    [note] = [line for line in done.stderr.splitlines() if line.startswith("For ")]
    return done.stdout, note.split("`")[1]


def let_codex_run_unattended(box: Sandbox, server: str) -> None:
    """Nobody is here to approve calls, and the only prompt must wait for the server to start."""
    settings = (box.home / ".codex/config.toml").read_text()
    table = f"[mcp_servers.{server}]\n"
    unattended = 'default_tools_approval_mode = "approve"\nrequired = true\n'
    box.write(".codex/config.toml", settings.replace(table, table + unattended))


def for_cargo() -> dict[str, str]:
    """The host's home is empty, but cargo needs the developer's."""
    homes = {"CARGO_HOME": Path.home() / ".cargo", "RUSTUP_HOME": Path.home() / ".rustup"}
    own = {name: text for name, text in os.environ.items() if name.startswith(("CARGO", "RUST"))}
    return {name: str(path) for name, path in homes.items()} | own | {"CARGO_NET_OFFLINE": "true"}


def codex(box: Sandbox, target: Target, model_url: str) -> None:
    box.write(".codex/config.toml", CODEX_SETTINGS.format(url=model_url))
    snippet, addition = config(box, target, "codex")
    words = shlex.split(snippet)
    place = len(words) if target.url else words.index("--")
    box.run(*words[:place], *shlex.split(addition), *words[place:])
    let_codex_run_unattended(box, "awkward")
    box.run("codex", "exec", "--skip-git-repo-check", PROMPT, MCP_TOKEN=target.token or "")


def gemini(box: Sandbox, target: Target, model_url: str) -> None:
    snippet, addition = config(box, target, "gemini")
    settings = json.loads(snippet)
    settings["mcpServers"]["awkward"] |= json.loads("{" + addition + "}")
    prompt_gemini(box, settings, model_url, target.token or "")


def prompt_gemini(box: Sandbox, settings: dict[str, object], model_url: str, token: str) -> None:
    box.write(".gemini/settings.json", json.dumps(settings | GEMINI_SETTINGS))
    box.run(
        *["gemini", "--model", "scripted", "--approval-mode", "yolo", "--prompt", PROMPT],
        GEMINI_API_KEY="unused",
        GEMINI_CLI_NO_RELAUNCH="true",
        GEMINI_CLI_TRUST_WORKSPACE="true",
        GOOGLE_GEMINI_BASE_URL=model_url,
        MCP_TOKEN=token,
    )


def openai_agents(box: Sandbox, target: Target, model_url: str) -> None:
    box.run(sys.executable, str(HERE / "with_openai_agents.py"), target.to_json(), model_url)


def pydantic_ai(box: Sandbox, target: Target, model_url: str) -> None:
    box.run(sys.executable, str(HERE / "with_pydantic_ai.py"), target.to_json(), model_url)


def vercel_ai(box: Sandbox, target: Target, model_url: str) -> None:
    # Node looks for packages beside a script, so `.ci/hosts` has copied it there.
    script = Path(os.environ["HOSTS_NPM"], "with_vercel_ai.mjs")
    box.run("node", str(script), target.to_json(), model_url)
