"""Runs real hosts against the awkward server. Name some hosts to run only those."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import launch
from calls import CALLS, STRICT_CALLS, plain
from jsonschema import Draft202012Validator
from model import Model, scripted_model
from sandbox import Sandbox, sandbox

from target import Target, reached_by

AWKWARD = Target(str(Path(os.environ["EXAMPLES"], "awkward")), {"NAME": "value"})
EMPLOYEES = Target(str(Path(os.environ["EXAMPLES"], "employees")), {})
TOOLS = sorted(call.tool for call in CALLS)


def in_style(style: str) -> Target:
    return replace(AWKWARD, variables=AWKWARD.variables | {"MCPFN_SCHEMA_STYLE": style})


def faults_in(model: Model, strict: bool) -> Iterator[str]:
    if sorted(model.offers) != TOOLS:
        yield f"the model was offered {sorted(model.offers)}, not {TOOLS}"
        return
    for call in model.calls:
        offer = model.offers[call.tool]
        # A real model keeps to the schema that it is shown, so the call must fit that one.
        for error in Draft202012Validator(offer.schema).iter_errors(call.arguments):
            yield f"{call.tool}: {error.message}, in {json.dumps(offer.schema)}"
        if strict and not offer.strict:
            yield f"{call.tool} was not made strict: {json.dumps(offer.schema)}"
        result = json.dumps(model.results.get(call.tool))
        if plain(call.expected) not in plain(result):
            yield f"{call.tool} gave {result}, which lacks {call.expected!r}"
    # Codex drops `format`, so the description must say it too.
    if "date-time" not in json.dumps(model.offers["date_time"].schema):
        yield f"nothing asks for a date-time in {model.offers['date_time'].schema}"
    if "maximum" in model.offers["add"].schema["properties"]["b"]:
        yield f"a bound that JavaScript rounds is in {model.offers['add'].schema}"
    if model.refused:
        yield f"the host tried to reach {model.refused}"


def agent(run: Callable[[Sandbox, Target, str], None], prefix: str, target: Target) -> None:
    strict = target.variables.get("MCPFN_SCHEMA_STYLE") == "openai-strict"
    calls = STRICT_CALLS if strict else CALLS
    with scripted_model(calls, prefix) as model, sandbox(model.url) as box:
        run(box, target, model.url)
    faults = list(faults_in(model, strict))
    assert not faults, "\n".join(faults)


def fastmcp(target: Target) -> None:
    with scripted_model([]) as proxy, sandbox(proxy.url) as box:
        box.run(sys.executable, str(launch.HERE / "with_fastmcp.py"), target.to_json())


def inspect(target: Target, *words: str) -> subprocess.CompletedProcess[str]:
    variables = [word for pair in target.variables.items() for word in ("-e", "=".join(pair))]
    server = [target.url] if target.url else [target.program, *variables]
    with scripted_model([]) as proxy, sandbox(proxy.url) as box:
        command = ["mcp-inspector", "--cli", *server, *words]
        return box.run(*command, MCP_INSPECTOR_SECRET_STORE="memory")


def inspector_lists_and_calls(target: Target) -> None:
    listing = inspect(target, "--method", "tools/list", "--strict")
    listed = sorted(tool["name"] for tool in json.loads(listing.stdout)["tools"])
    assert listed == TOOLS, listed
    assert listing.stderr == "", listing.stderr
    # It holds the result to the output schema.
    result = inspect(target, "--method", "tools/call", "--tool-name", "output_pattern")
    assert json.loads(result.stdout)["structuredContent"] == {"hex": "C0FFEE"}, result.stdout


def inspector_is_silent(target: Target) -> None:
    listing = inspect(target, "--method", "tools/list", "--strict")
    assert json.loads(listing.stdout)["tools"], listing.stdout
    assert listing.stderr == "", listing.stderr


def inspector_warns(target: Target) -> None:
    """Warnings exit 0, so this shows that the other checks look where they are written."""
    listing = inspect(target, "--method", "tools/list", "--strict")
    assert "warning" in listing.stderr.lower(), listing.stderr


@dataclass
class Case:
    host: str
    transport: str
    check: Callable[[Target], None]
    target: Target = AWKWARD

    def passes(self) -> bool:
        words = [self.host, self.transport, Path(self.target.program).name]
        label = " ".join([*words, self.target.variables.get("MCPFN_SCHEMA_STYLE", "")]).strip()
        try:
            with reached_by(self.transport, self.target) as target:
                self.check(target)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            print(f"FAILED {label}\n{error}\n", flush=True)
            return False
        print(f"ok {label}", flush=True)
        return True


def cases() -> Iterator[Case]:
    for transport in ["stdio", "http", "http+token"]:
        yield Case("gemini", transport, partial(agent, launch.gemini, "mcp_awkward_"))
        yield Case("codex", transport, partial(agent, launch.codex, "mcp__awkward."))
    openai_agents = partial(agent, launch.openai_agents, "")
    for transport in ["stdio", "http"]:
        yield Case("openai-agents", transport, openai_agents)
        yield Case("pydantic-ai", transport, partial(agent, launch.pydantic_ai, ""))
        yield Case("vercel-ai", transport, partial(agent, launch.vercel_ai, ""))
        yield Case("fastmcp", transport, fastmcp)
        yield Case("inspector", transport, inspector_lists_and_calls)
    yield Case("openai-agents", "stdio", openai_agents, in_style("openai-strict"))
    yield Case("inspector", "stdio", inspector_is_silent, EMPLOYEES)
    yield Case("inspector", "stdio", inspector_warns, in_style("full"))


def main(hosts: list[str]) -> None:
    known = {case.host for case in cases()}
    assert known.issuperset(hosts), f"the hosts are {sorted(known)}"
    chosen = [case for case in cases() if not hosts or case.host in hosts]
    with ThreadPoolExecutor(2) as pool:
        passed = list(pool.map(Case.passes, chosen))
    sys.exit(0 if all(passed) else 1)


main(sys.argv[1:])
