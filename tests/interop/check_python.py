"""Checks the example servers with whichever official Python client is installed."""

import asyncio
import base64
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from importlib.metadata import version
from tempfile import TemporaryDirectory
from typing import Any

import mcp
from issuer import issuing
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult
from programs import listening, program

IS_CURRENT = not version("mcp").startswith("1.")
GUIDE = "docs://guides/release"


def plain(result: Any) -> Any:
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r}, found {found!r}")


@contextmanager
def transport(kind: str, name: str) -> Iterator[Any]:
    with ExitStack() as stack:
        if kind == "stdio":
            yield stdio_client(mcp.StdioServerParameters(command=program(name)))
        else:
            url = stack.enter_context(listening(name))
            yield streamable_http_client(url) if kind == "http" else sse_client(url[:-3] + "sse")


@asynccontextmanager
async def connected(streams: Any, **options: Any) -> AsyncIterator[tuple[Any, str, str]]:
    """Yields the client, the revision that was agreed, and the server's name."""
    async with AsyncExitStack() as stack:
        if IS_CURRENT:
            client: Any = await stack.enter_async_context(mcp.Client(streams, **options))
            yield client, client.protocol_version, client.server_info.name
        else:
            read, write, *_ = await stack.enter_async_context(streams)
            client = await stack.enter_async_context(mcp.ClientSession(read, write, **options))
            hello = plain(await client.initialize())
            yield client, hello["protocolVersion"], hello["serverInfo"]["name"]


async def call(client: Any, name: str, **arguments: object) -> tuple[str, bool]:
    result = plain(await client.call_tool(name, arguments))
    return result["content"][0]["text"], result["isError"]


async def check_docs(kind: str) -> None:
    with transport(kind, "docs") as streams:
        async with connected(streams) as (client, revision, name):
            expect(revision, "2026-07-28" if IS_CURRENT else "2025-11-25")
            expect(name, "Documentation fixture")
            await check_search(client)
            await check_guide(client)


async def check_search(client: Any) -> None:
    [tool] = plain(await client.list_tools())["tools"]
    expect((tool["name"], tool["annotations"]["readOnlyHint"]), ("search_docs", True))
    for query, wanted in [
        ("RELEASE", (f"DOC-17 | {GUIDE} | Release guide", False)),
        ("nothing", ("No matching documents.", False)),
        ("  ", ("Query must not be empty.", True)),
    ]:
        expect(await call(client, "search_docs", query=query), wanted)


async def check_guide(client: Any) -> None:
    [listed] = plain(await client.list_resources())["resources"]
    expect(
        [listed[key] for key in ("uri", "name", "mimeType")], [GUIDE, "Release guide", "text/plain"]
    )
    text = "DOC-17 r4 | Release guide | Run deploy.sh. Check the dashboard."
    contents = plain(await client.read_resource(GUIDE))["contents"]
    expect(contents, [{"uri": GUIDE, "mimeType": "text/plain", "text": text}])

    [prompt] = plain(await client.list_prompts())["prompts"]
    expect((prompt["name"], prompt["arguments"][0]["name"]), ("review_guide", "focus"))
    for focus in ("clarity", "completeness"):
        text = f"Review {GUIDE} for {focus}. Quote evidence; do not run commands."
        messages = plain(await client.get_prompt("review_guide", {"focus": focus}))["messages"]
        expect(messages, [{"role": "user", "content": {"type": "text", "text": text}}])
    [refusal] = await asyncio.gather(
        client.get_prompt("review_guide", {"focus": "speed"}), return_exceptions=True
    )
    expect(
        (isinstance(refusal, Exception), '"clarity", "completeness"' in str(refusal)), (True, True)
    )


async def check_delete(kind: str) -> None:
    async def answer(_context: object, question: Any) -> ElicitResult:
        agrees = question.message == 'Delete "Note 1"?'
        return (
            ElicitResult(action="accept", content={}) if agrees else ElicitResult(action="decline")
        )

    with transport(kind, "fixture") as streams:
        async with connected(streams, elicitation_callback=answer) as (client, _, _):
            expect(await call(client, "delete", id=2), ("Kept.", False))
            expect(await call(client, "delete", id=1), ("Deleted.", False))
            # The client holds this to the tool's output schema.
            found = plain(await client.call_tool("search", {"query": "Note", "limit": 1}))
            expect(found["structuredContent"], {"result": [{"id": 2, "title": "Note 2"}]})


class Tokens:
    """Where the client keeps what it is issued."""

    tokens: object = None

    async def get_tokens(self) -> object:
        return self.tokens

    async def set_tokens(self, tokens: object) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> None:
        return None

    async def set_client_info(self, _info: object) -> None:
        pass


async def check_oauth() -> None:
    """The client is told only the server's URL, and finds the issuer from the 401."""
    http = __import__("httpx2" if IS_CURRENT else "httpx")
    storage: Any = Tokens()
    with issuing() as issuer, listening("notes", NOTES_ISSUER=issuer, NOTES_DB=":memory:") as url:
        auth = ClientCredentialsOAuthProvider(url, storage, "python", "secret")
        async with (
            http.AsyncClient(auth=auth) as web,
            connected(streamable_http_client(url, http_client=web)) as (client, _, _),
        ):
            expect(await call(client, "add", title="Hi"), ('{"id":1,"title":"Hi"}', False))


@asynccontextmanager
async def with_key(url: str, key: str) -> AsyncIterator[Any]:
    async def agree(_context: object, _question: Any) -> ElicitResult:
        return ElicitResult(action="accept", content={})

    http = __import__("httpx2" if IS_CURRENT else "httpx")
    async with http.AsyncClient(headers={"Authorization": f"Bearer {key}"}) as web:
        streams = streamable_http_client(url, http_client=web)
        async with connected(streams, elicitation_callback=agree) as (client, _, _):
            yield client


def tracker_key(database: str, user: str) -> str:
    command = [program("tracker"), "call", "create_key", f"user={user}"]
    return subprocess.check_output(command, env={"TRACKER_DB": database}, text=True).strip()


async def check_tracker(database: str) -> None:
    keys = [tracker_key(database, user) for user in ("ada", "bob")]
    with listening("tracker", TRACKER_DB=database) as url:
        async with with_key(url, keys[0]) as ada, with_key(url, keys[1]) as bob:
            await call(ada, "open", title="Slow", assignee="bob", due="2027-03-31")
            edited = plain(await ada.call_tool("edit", {"id": 1, "assignee": None}))
            issue = edited["structuredContent"]
            expect((issue.get("assignee"), issue["due"]), (None, "2027-03-31"))

            file = base64.b64encode(bytes(range(256))).decode()
            attached = await ada.call_tool("attach", {"id": 1, "name": "log #1.bin", "file": file})
            [link] = plain(attached)["content"]
            expect(plain(await ada.read_resource(link["uri"]))["contents"][0]["blob"], file)

            expect(await call(bob, "close", ids=[1]), ("There is no issue 1.", True))
            expect(await call(ada, "close", ids=[1]), ("1", False))


async def main() -> None:
    async with asyncio.timeout(120):
        for kind in ("stdio", "http", "sse"):
            await check_docs(kind)
            await check_delete(kind)
            print(f"mcp {version('mcp')} over {kind}: ok")
        await check_oauth()
        print(f"mcp {version('mcp')} with OAuth: ok")
        with TemporaryDirectory() as folder:
            await check_tracker(f"{folder}/tracker.db")
        print(f"mcp {version('mcp')} with the tracker: ok")


asyncio.run(main())
