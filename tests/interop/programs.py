"""Starts the example servers."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def program(name: str) -> str:
    return str(Path(os.environ["EXAMPLES"], name))


@contextmanager
def listening(name: str, **variables: str) -> Iterator[str]:
    """Serves HTTP on a free port, and yields the endpoint's URL."""
    command = [program(name), "--http", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=variables) as server:
        try:
            assert server.stderr is not None
            yield server.stderr.readline().split()[-1]
        finally:
            server.terminate()
