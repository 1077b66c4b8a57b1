"""A FastMCP server that takes an issuer's JWTs. Its arguments are that issuer, and a port."""

import sys

from fastmcp import FastMCP
from fastmcp.server.auth import RemoteAuthProvider
from fastmcp.server.auth.providers.jwt import JWTVerifier
from fastmcp.server.dependencies import get_access_token
from pydantic import AnyHttpUrl

issuer, port = sys.argv[1:]
url = f"http://127.0.0.1:{port}"
verifier = JWTVerifier(
    jwks_uri=f"{issuer}/jwks", issuer=issuer, audience=f"{url}/mcp", required_scopes=["tracker"]
)
server = FastMCP("tracker", auth=RemoteAuthProvider(verifier, [AnyHttpUrl(issuer)], url))


@server.tool
def whoami() -> str:
    token = get_access_token()
    assert token and token.claims
    return str(token.claims["sub"])


server.run("http", host="127.0.0.1", port=int(port), show_banner=False)
