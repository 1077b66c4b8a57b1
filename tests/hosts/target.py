"""An example server, and how a host is to reach it."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Target:
    program: str
    variables: dict[str, str]
    # With no URL, the host starts the program itself.
    url: str | None = None
    token: str | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))


@contextmanager
def reached_by(transport: str, target: Target) -> Iterator[Target]:
    """`transport` is "stdio", "http" or "http+token"."""
    if transport == "stdio":
        yield target
        return
    token = "a-token-for-this-check" if transport == "http+token" else None
    variables = target.variables | ({"AWKWARD_TOKEN": token} if token else {})
    command = [target.program, "--http", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=variables) as server:
        try:
            assert server.stderr is not None
            yield replace(target, url=server.stderr.readline().split()[-1], token=token)
        finally:
            server.terminate()
