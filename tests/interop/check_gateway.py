"""Runs the `mcpfn` program: on single servers, and as a gateway for others' servers."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import mcp
from issuer import issuing, token_for
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult
from others import FASTMCP, clean_environment, everything, free_port, serving
from programs import listening, program

MCPFN = os.environ["MCPFN"]
SECRET = "a-secret-of-the-file"


def run(home: Path, *words: str, status: int = 0) -> str:
    environment = clean_environment(home)
    done = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, f"{words}: {done.stdout}{done.stderr}"
    return done.stderr if status else done.stdout


def check_commands(home: Path) -> None:
    """On a server of ours, each prints what that server's own command does."""
    docs = program("docs")
    with listening("docs") as url:
        for command, *rest in (
            ["list"],
            ["list", "--json"],
            ["call", "search_docs", "query=release"],
            ["read", "docs://guides/release"],
        ):
            for target in (docs, url):
                ours = run(home, MCPFN, command, target, *rest)
                own = run(home, docs, command, *rest)
                # A prompt's arguments have no types on the wire, so only its own program has them.
                ours, own = (text.split("\nPrompts")[0] for text in (ours, own))
                assert ours == own, f"{command} {rest}:\n{ours}\n{own}"

    python = shlex.join(FASTMCP)
    assert run(home, MCPFN, "call", python, "add", "a=2", "b=3") == "5\n"
    assert run(home, MCPFN, "prompt", python, "review", "number=7") == "[user] Review 7\n"
    assert "need a look" in run(home, MCPFN, "lint", python, status=1)
    manifest = home / "manifest.json"
    manifest.write_text(run(home, MCPFN, "manifest", docs))
    assert run(home, MCPFN, "manifest", docs, "--check", str(manifest)) == "No changes.\n"
    assert "breaks clients" in run(
        home, MCPFN, "manifest", python, "--check", str(manifest), status=1
    )
    assert "could not be started" in run(home, MCPFN, "list", "/no/such/server", status=1)


def check_token(home: Path) -> None:
    file = home / "docs.json"
    file.write_text(json.dumps({"servers": {"docs": {"command": program("docs")}}}))
    port = free_port()
    with serving([MCPFN, "proxy", str(file), "--http", str(port), "--token", SECRET], port, home):
        url = f"http://127.0.0.1:{port}/mcp"
        assert "401" in run(
            home, MCPFN, "list", url, "--header", "Authorization: Bearer no", status=1
        )
        assert "docs_search_docs" in run(
            home, MCPFN, "list", url, "-H", f"Authorization: Bearer {SECRET}"
        )


def check_two_users(home: Path) -> None:
    """The official memory server keeps one graph, in the file that its environment names."""
    package = Path(os.environ["NODE_MODULES"], "@modelcontextprotocol/server-memory")
    memory = {
        "command": "node",
        "args": [str(package / "dist/index.js")],
        "env": {"MEMORY_FILE_PATH": str(home / "${caller}.jsonl")},
    }
    file = home / "memory.json"
    file.write_text(json.dumps({"mcpServers": {"memory": memory}}))
    assert "memory_read_graph" in run(home, MCPFN, "proxy", str(file), "--check")
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    secrets = {"ada": "the-plan-of-ada", "../Ada": "the-plan-of-another"}
    with issuing() as issuer:

        def call(user: str, *words: str) -> str:
            header = f"Authorization: Bearer {token_for(issuer, user, aud=url)}"
            return run(home, MCPFN, "call", url, *words, "-H", header)

        gateway = [MCPFN, "proxy", str(file), "--http", str(port)]
        gateway += ["--issuer", issuer, "--public-url", url]
        with serving(gateway, port, home):
            for user, secret in secrets.items():
                entity = {"name": secret, "entityType": "plan", "observations": []}
                call(user, "memory_create_entities", f"entities:={json.dumps([entity])}")
        # After a restart, each finds their own graph.
        with serving(gateway, port, home):
            for user, secret in secrets.items():
                graph = call(user, "memory_read_graph")
                assert [one for one in secrets.values() if one in graph] == [secret], graph
    assert len(list(home.glob("*.jsonl"))) == 2


def check_bad_tools(home: Path) -> None:
    """The official TypeScript client refuses a whole list for one bad tool."""
    packages = Path(os.environ["NODE_MODULES"]).parent
    run(home, "node", str(packages / "check_bad_tools.mjs"), MCPFN, str(home))


def descendants(parent: int) -> dict[int, str]:
    """The command line of each."""
    found: dict[int, str] = {}
    for children in Path(f"/proc/{parent}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            found |= {child: Path(f"/proc/{child}/cmdline").read_text()} | descendants(child)
    return found


def is_alive(process: int) -> bool:
    try:
        return "zombie" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


async def text_of(client: Any, name: str, **arguments: object) -> str:
    """Asks until the tool gives something other than an error."""
    for _ in range(300):
        try:
            result = await client.call_tool(name, arguments)
            if not result.is_error:
                return str(result.content[0].text)
        except mcp.MCPError:
            pass
        await asyncio.sleep(0.1)
    raise AssertionError(f"{name} never answered")


async def agree(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "Ada", "interpretation": "snake"})


async def use_and_kill(url: str, gateway: int, seen: set[int]) -> None:
    async with mcp.Client(streamable_http_client(url), elicitation_callback=agree) as client:
        assert client.protocol_version == "2026-07-28"
        for victim in ("server-everything", "fastmcp_server", None):
            assert "is 5" in await text_of(client, "all_get-sum", a=2, b=3)
            assert await text_of(client, "py_add", a=2, b=3) == "5"
            result: Any = await client.call_tool("all_trigger-elicitation-request", {})
            assert "Ada" in str(result.content), result
            assert await text_of(client, "py_greet") == "Hello, Ada"
            running = descendants(gateway)
            assert len(running) == 4, running
            seen.update(running)
            for process, line in running.items():
                if victim and victim in line and not line.startswith("sh"):
                    os.kill(process, signal.SIGKILL)
        assert "Report" in await text_of(client, "all_simulate-research-query", topic="x")


def check_gateway(home: Path) -> None:
    def behind_shell(command: list[str]) -> dict[str, Any]:
        """As `npx` and `uvx` do, it leaves the server a grandchild."""
        return {"command": "sh", "args": ["-c", '"$@"; exit', "sh", *command]}

    servers = {
        "all": behind_shell(everything("stdio")),
        "py": behind_shell(FASTMCP),
        "missing": {"command": "/no/such/server"},
    }
    file = home / "servers.json"
    file.write_text(json.dumps({"mcpServers": servers}))
    port = free_port()
    seen: set[int] = set()
    with serving([MCPFN, "proxy", str(file), "--http", str(port)], port, home) as gateway:
        asyncio.run(use_and_kill(f"http://127.0.0.1:{port}/mcp", gateway.pid, seen))
        gateway.terminate()
        assert gateway.wait(60) == 0
    deadline = time.monotonic() + 10
    while left := [process for process in seen if is_alive(process)]:
        assert time.monotonic() < deadline, f"{left} outlived the gateway"
        time.sleep(0.1)
    assert len(seen) == 8, seen
    assert "`missing` is not available" in (home / f"{port}.log").read_text()


def check_secrets(home: Path) -> None:
    leaky = {"command": "sh", "args": ["-c", "echo bad $KEY >&2; exit 1"], "env": {"KEY": SECRET}}
    file = home / "leaky.json"
    file.write_text(json.dumps({"mcpServers": {"leaky": leaky}}))
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    command = [MCPFN, "proxy", str(file)]
    done = subprocess.run(command, input=listing, capture_output=True, text=True, timeout=60)
    assert "bad (hidden)" in done.stderr and SECRET not in done.stderr + done.stdout, done


for check in (
    check_commands,
    check_token,
    check_two_users,
    check_bad_tools,
    check_secrets,
    check_gateway,
):
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
    print(f"mcpfn: {check.__name__} passed")
