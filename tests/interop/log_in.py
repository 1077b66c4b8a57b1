"""Logs in with the official client, and calls a tool. Its arguments are a URL, and a free port."""

import asyncio
import sys
from urllib.parse import parse_qsl, urlsplit

import httpx2
import mcp
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from pydantic import AnyUrl


class Storage:
    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info


async def main(url: str, port: str) -> None:
    returned: asyncio.Queue[AuthorizationCodeResult] = asyncio.Queue()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        words = (await reader.read(65536)).decode().split(" ")
        if len(words) > 1 and words[1].startswith("/back"):
            query = dict(parse_qsl(urlsplit(words[1]).query))
            returned.put_nowait(AuthorizationCodeResult.model_validate(query))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def show(page: str) -> None:
        print(page, flush=True)

    await asyncio.start_server(answer, "127.0.0.1", int(port))
    metadata = OAuthClientMetadata(redirect_uris=[AnyUrl(f"http://127.0.0.1:{port}/back")])
    auth = OAuthClientProvider(url, metadata, Storage(), show, returned.get)
    async with (
        httpx2.AsyncClient(auth=auth) as web,
        mcp.Client(streamable_http_client(url, http_client=web)) as client,
    ):
        print(await client.call_tool("docs_search_docs", {"query": "release"}))


asyncio.run(main(*sys.argv[1:]))
