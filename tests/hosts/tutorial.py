"""Runs the commands of the tutorial and the shipping page, and tries what they make.

Usage: tutorial.py EMPTY_FOLDER

Each line that a page shows under a command must be in that command's output. A page's `/home/you`
stands for the folder. To save time, nothing is built with optimization.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import launch
from calls import Call, plain
from model import scripted_model
from sandbox import Sandbox, sandbox

DOCS = launch.HERE.parent.parent / "docs"
CALL = Call("reading_time", {"text": "one two three four", "speed": 30}, '"seconds": 8')


@dataclass
class Reader:
    """Somebody at a shell, whose host runs in `box`."""

    home: Path
    folder: Path
    box: Sandbox

    def follow(self, page: str) -> None:
        text = (DOCS / page).read_text().replace("/home/you", str(self.home))
        pattern = r"Save this as `(.+)`\.\n\n```rust\n([^\0]*?)```|```console\n([^\0]*?)```"
        blocks = re.findall(pattern, text)
        assert blocks, f"{page} has no commands"
        for path, code, session in blocks:
            if path:
                (self.folder / path).write_text(code)
            for entry in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
                command, *shown = entry.splitlines()
                self.enter(command, shown)

    def enter(self, command: str, shown: list[str]) -> None:
        print(f"$ {command}", flush=True)
        words = shlex.split(command)
        if words[0] == "cd":
            self.folder /= words[1]
        elif words[0] == "codex":
            is_adding = words[1:3] == ["mcp", "add"]
            variables = launch.for_cargo() if is_adding else {}
            self.box.run(*words[:4], *[f"--env={k}={v}" for k, v in variables.items()], *words[4:])
            if is_adding:
                launch.let_codex_run_unattended(self.box, words[3])
        else:
            done = self.shell(command)
            must_fail = any(line.startswith("error:") for line in shown)
            assert (done.returncode != 0) == must_fail, done.stdout
            for line in shown:
                assert line in done.stdout, f"{line!r} is not in:\n{done.stdout}"

    def shell(self, command: str) -> subprocess.CompletedProcess[str]:
        command = command.replace("cargo install", "cargo install --debug")
        command = command.replace("target/release", "$CARGO_TARGET_DIR/debug")
        root = self.home / ".cargo"
        own = {"CARGO_INSTALL_ROOT": str(root), "UV_CACHE_DIR": str(self.home / "uv")}
        own["PATH"] = f"{root}/bin:{os.environ['PATH']}:{Path(sys.executable).parent}"
        return subprocess.run(
            ["bash", "-c", command.replace(" --release", "")],
            cwd=self.folder,
            env=os.environ | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


def call_installed(box: Sandbox, bundle: Path, settings: dict[str, str], *call: str) -> str:
    """Validates and unpacks a bundle with the official tool, and starts it as a host would."""
    folder = box.home / bundle.stem
    box.run("mcpb", "unpack", str(bundle), str(folder))
    box.run("mcpb", "validate", str(folder / "manifest.json"))
    script = Path(os.environ["HOSTS_NPM"], "with_mcpb.mjs")
    config = json.loads(box.run("node", str(script), str(folder), json.dumps(settings)).stdout)
    return box.run(config["command"], *config["args"], "call", *call, **config["env"]).stdout


def check_variables_in_a_bundle(box: Sandbox) -> None:
    bundle = box.home / "weather.mcpb"
    fixture = str(Path(os.environ["EXAMPLES"], "fixture"))
    secret = "the-key-of-whoever-packs-it"
    box.run(fixture, "bundle", "-o", str(bundle), FIXTURE_PART="shipped", WEATHER_KEY=secret)
    assert secret.encode() not in bundle.read_bytes()
    box.variables["FIXTURE_PART"] = "shipped"
    assert call_installed(box, bundle, {"WEATHER_KEY": "typed"}, "key") == "typed\n"
    manifest = json.loads((box.home / "weather/manifest.json").read_text())
    assert manifest["user_config"]["WEATHER_KEY"]["sensitive"] is True
    assert [tool["name"] for tool in manifest["tools"]] == ["key"]


def check_the_dockerfiles_arguments(reader: Reader) -> None:
    """The same arguments, but on loopback and on a free port."""
    [line] = re.findall(r"^CMD (.*)", (reader.folder / "Dockerfile").read_text(), re.MULTILINE)
    arguments = json.loads(line.replace("0.0.0.0:8000", "127.0.0.1:0"))
    command = [Path(os.environ["CARGO_TARGET_DIR"], "debug/words"), *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            url = server.stderr.readline().split()[-1].replace("/mcp", "/ready")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(url).status == 200
        finally:
            server.terminate()


def main(home: Path) -> None:
    with scripted_model([CALL], "mcp__words.") as model, sandbox(model.url) as box:
        box.write(".codex/config.toml", launch.CODEX_SETTINGS.format(url=model.url))
        reader = Reader(home, home, box)
        reader.follow("tutorial.md")
        assert plain(CALL.expected) in plain(json.dumps(model.results[CALL.tool])), model.results
        reader.follow("shipping.md")
        assert (
            call_installed(box, reader.folder / "words.mcpb", {}, "count_words", "text=a") == "1\n"
        )
        check_variables_in_a_bundle(box)
        check_the_dockerfiles_arguments(reader)
        assert not model.refused, model.refused
    print("Codex called the tutorial's tool, and the bundles are valid and run")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
