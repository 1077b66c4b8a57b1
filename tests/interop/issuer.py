"""An OAuth issuer on loopback, with the client-credentials grant and a real RSA key."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

KEY = rsa.generate_private_key(public_exponent=65537, key_size=2048)


def token_for(issuer: str, subject: str, **claims: object) -> str:
    standard = {"iss": issuer, "sub": subject, "exp": int(time.time()) + 600}
    return jwt.encode(claims | standard, KEY, algorithm="RS256", headers={"kid": "1"})


class Issuer(BaseHTTPRequestHandler):
    def url(self) -> str:
        return f"http://{self.headers['Host']}"

    def reply(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        documents = {
            "/keys": {"keys": [RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}]},
            "/.well-known/oauth-authorization-server": {
                "issuer": self.url(),
                "authorization_endpoint": f"{self.url()}/authorize",
                "token_endpoint": f"{self.url()}/token",
                "jwks_uri": f"{self.url()}/keys",
                "response_types_supported": ["code"],
                "grant_types_supported": ["client_credentials"],
            },
        }
        self.reply(200 if self.path in documents else 404, documents.get(self.path))

    def do_POST(self) -> None:
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        # The client can have learned both only from the server's metadata.
        token = token_for(self.url(), "python", aud=form["resource"][0], scope=form["scope"][0])
        self.reply(200, {"access_token": token, "token_type": "Bearer", "expires_in": 600})

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def issuing() -> Iterator[str]:
    """Yields the issuer's URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
