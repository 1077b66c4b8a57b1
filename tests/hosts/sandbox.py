"""Runs other people's programs with an empty home, and none of this machine's variables."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Sandbox:
    home: Path
    variables: dict[str, str]

    def run(self, *command: str, **variables: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            cwd=self.home,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
        return done

    def write(self, path: str, text: str) -> None:
        (self.home / path).parent.mkdir(exist_ok=True)
        (self.home / path).write_text(text)


@contextmanager
def sandbox(proxy: str) -> Iterator[Sandbox]:
    """Whatever is not for loopback goes to `proxy`."""
    with tempfile.TemporaryDirectory() as home:
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "TMPDIR": home,
            "DO_NOT_TRACK": "1",
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "127.0.0.1",
        }
        yield Sandbox(Path(home), variables)
