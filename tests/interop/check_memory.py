"""Makes the same calls to the memory example and to the official server, and compares them.

The argument is the official server's script. The servers differ by design in their descriptions,
in the words that refuse bad arguments or a damaged file, and in that mcpfn repairs an argument
such as 7 for "7" and refuses an unknown one.
"""

import asyncio
import difflib
import json
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mcp
from mcp.client.stdio import stdio_client
from programs import program

Call = tuple[str, dict[str, Any]]
# What was asked, and what came of it.
Transcript = list[tuple[str, Any]]

AWKWARD = 'Zoë "Z" \\ 日本語 🦀\n\t\x00\x1f\x7f\u2028'


def entity(name: str, kind: str, *observations: str) -> dict[str, Any]:
    return {"name": name, "entityType": kind, "observations": list(observations)}


def relation(start: str, verb: str, end: str) -> dict[str, str]:
    return {"from": start, "to": end, "relationType": verb}


def facts(name: str, *contents: str) -> dict[str, Any]:
    return {"entityName": name, "contents": list(contents)}


READ: Call = ("read_graph", {})
QUERIES = ["TEA", "person", "", "no such text", "ZOË", "οδος", "οδοσ", "İ", "🦀", "\n", ".*", "7"]

BEFORE_RESTART: list[Call] = [
    READ,
    ("delete_entities", {"entityNames": ["Ada"]}),
    ("create_entities", {"entities": []}),
    ("create_entities", {"entities": [entity("Ada", "person", "Likes tea"), entity("Acme", "co")]}),
    # A known name, the same in another case, and a new name twice.
    ("create_entities", {"entities": [entity("Ada", "robot"), entity("ada", "language")]}),
    ("create_entities", {"entities": [entity("Bo", "person", "a", "a"), entity("Bo", "cat", "a")]}),
    ("create_entities", {"entities": [entity(AWKWARD, "", AWKWARD), entity("", "ΟΔΟΣ", "İzmir")]}),
    ("create_entities", {"entities": [entity("Extra", "[]", "null")], "toolCallId": "1"}),
    ("create_relations", {"relations": [relation("Ada", "works_at", "Acme")] * 2}),
    ("create_relations", {"relations": [relation("Ada", v, "Acme") for v in ("works_at", "owns")]}),
    ("create_relations", {"relations": [relation("Bo", "knows", n) for n in ("Bo", "Ghost", "")]}),
    ("add_observations", {"observations": [facts("Ada", "Likes tea", "Rows", "Rows")]}),
    ("add_observations", {"observations": [facts("Bo", "b"), facts("Bo", "b", "c"), facts("")]}),
    # The first of these must not be kept.
    ("add_observations", {"observations": [facts("Acme", "Lost"), facts("Ghost", "Boo")]}),
    READ,
    *[("search_nodes", {"query": query}) for query in QUERIES],
    ("open_nodes", {"names": ["Bo", "Acme", "Acme", "ADA"]}),
    ("open_nodes", {"names": ["Ghost"]}),
    ("open_nodes", {"names": []}),
]

AFTER_RESTART: list[Call] = [
    READ,
    ("delete_observations", {"deletions": [{"entityName": "Bo", "observations": ["a", "z"]}]}),
    ("delete_observations", {"deletions": [{"entityName": "Nobody", "observations": ["a"]}]}),
    ("delete_relations", {"relations": [relation("Acme", "owns", "Ada")]}),
    ("delete_relations", {"relations": [relation("Ada", "works_at", "Acme")]}),
    READ,
    ("delete_entities", {"entityNames": ["Ghost", "Acme"]}),
    READ,
    ("delete_entities", {"entityNames": ["Bo"]}),
    READ,
]

BAD_ARGUMENTS: list[Call] = [
    ("create_entities", {}),
    ("create_entities", {"entities": [{"name": "Half"}]}),
    ("create_relations", {"relations": [relation("a", "b", "c") | {"to": None}]}),
    ("search_nodes", {"query": {"text": "tea"}}),
]


def plain(result: Any) -> Any:
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


@asynccontextmanager
async def connected(command: list[str], file: Path) -> AsyncIterator[Any]:
    # The client would pass on some of this process's environment; `env -i` drops it.
    arguments = ["-i", f"HOME={file.parent}", f"MEMORY_FILE_PATH={file}", *command]
    parameters = mcp.StdioServerParameters(command="env", args=arguments, cwd=file.parent)
    async with mcp.Client(stdio_client(parameters)) as client:
        yield client


def shape(schema: Any) -> Any:
    """A schema's types, names and required sets, at every depth."""
    return {
        "type": schema["type"],
        "required": sorted(schema.get("required", [])),
        "properties": {name: shape(one) for name, one in schema.get("properties", {}).items()},
        "items": shape(schema["items"]) if "items" in schema else None,
    }


def signature(tool: Any) -> Any:
    hints = tool["annotations"]
    is_read_only = hints.get("readOnlyHint", False)
    return {
        "input": shape(tool["inputSchema"]),
        "output": shape(tool["outputSchema"]),
        "readOnly": is_read_only,
        "destructive": not is_read_only and hints.get("destructiveHint", True),
        "idempotent": hints.get("idempotentHint", False),
        "openWorld": hints.get("openWorldHint", True),
    }


async def play(client: Any, calls: list[Call], keys: list[str]) -> Transcript:
    transcript: Transcript = []
    for name, arguments in calls:
        result = plain(await client.call_tool(name, arguments))
        transcript.append((f"{name} {arguments}", {key: result.get(key) for key in keys}))
    return transcript


async def observe(command: list[str], file: Path, restarted: list[str]) -> Transcript:
    """Starts with one server, and goes on with `restarted` on the same file."""
    whole = ["content", "structuredContent", "isError"]
    async with connected(command, file) as client:
        tools = plain(await client.list_tools())["tools"]
        transcript: Transcript = [("tools", {tool["name"]: signature(tool) for tool in tools})]
        transcript += await play(client, BAD_ARGUMENTS, ["isError"])
        transcript += await play(client, BEFORE_RESTART, whole)
        [resource] = plain(await client.list_resources())["resources"]
        transcript.append(("resources", [resource[key] for key in ("uri", "name", "mimeType")]))
        transcript.append(("read", plain(await client.read_resource(resource["uri"]))["contents"]))

    lines = file.read_bytes().splitlines()
    transcript.append(("the file", [line.decode() for line in lines]))
    # As an editor might leave it.
    file.write_bytes(b"\r\n\r\n".join(lines))
    async with connected(restarted, file) as client:
        transcript += await play(client, AFTER_RESTART, whole)
        file.write_text('{"type":"ent')
        transcript += await play(client, [READ, *AFTER_RESTART[1:2]], ["isError"])
    transcript.append(("the damaged file", file.read_text()))
    return transcript


def compare(official: Transcript, ours: Transcript) -> None:
    def lines(value: Any) -> list[str]:
        return json.dumps(value, indent=1, sort_keys=True).splitlines()

    for (asked, wanted), (_, found) in zip(official, ours, strict=True):
        if found != wanted:
            diff = difflib.unified_diff(
                lines(wanted), lines(found), "official", "ours", lineterm=""
            )
            raise AssertionError("\n".join([f"the servers differ on {asked}", *diff]))


async def main() -> None:
    official = [shutil.which("node") or "node", str(Path(sys.argv[1]).resolve())]
    ours = [program("memory")]
    transcripts = []
    async with asyncio.timeout(120):
        # In the last two runs, each server takes over the file that the other wrote.
        for first, second in (official, official), (ours, ours), (official, ours), (ours, official):
            with TemporaryDirectory() as home:
                transcripts.append(await observe(first, Path(home, "memory.jsonl"), second))
    wanted, *others = transcripts
    for found in others:
        compare(wanted, found)
    print(f"memory agrees with the official server on {len(wanted)} results: ok")


asyncio.run(main())
