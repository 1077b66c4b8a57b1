"""Adds, breaks and mends a tool under `mcpfn dev`, in one conversation of each host.

Usage: dev.py EMPTY_FOLDER
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import launch
from calls import Call
from model import Model, Offer, serving
from sandbox import Sandbox, sandbox

CHECKOUT = launch.HERE.parent.parent
SOURCE = """use mcpfn::prelude::*;
/// Say the version.
#[tool] fn version() -> &'static str { VALUE }
fn main() -> ExitCode { server!().run() }
"""
ADDED = '/// A new tool.\n#[tool] fn added() -> &\'static str { "the new tool" }\n'
# What is saved, the tool that is then called, and what its result must have.
STEPS = [
    (SOURCE.replace("VALUE", '"first"'), "version", "first"),
    (SOURCE.replace("VALUE", '"second"') + ADDED, "version", "second"),
    (SOURCE.replace("VALUE", "nothing") + ADDED, "version", "cannot find value `nothing`"),
    (SOURCE.replace("VALUE", '"mended"') + ADDED, "version", "mended"),
    (SOURCE.replace("VALUE", '"mended"') + ADDED, "added", "the new tool"),
]


@dataclass
class Editor(Model):
    """A model that saves a file before each of its calls."""

    main: Path = Path()
    seen: list[str] = field(default_factory=list)

    def next_calls(self) -> list[tuple[Call, Offer]]:
        if self.results:
            self.seen.append(json.dumps(self.results[STEPS[len(self.seen)][1]]))
        if len(self.seen) == len(STEPS) or STEPS[len(self.seen)][1] not in self.offers:
            return []
        source, tool, expected = STEPS[len(self.seen)]
        if self.main.read_text() != source:
            self.main.write_text(source)
        return [(Call(tool, {}, expected), self.offers[tool])]


def codex(box: Sandbox, entry: str, model: Model) -> None:
    box.write(".codex/config.toml", launch.CODEX_SETTINGS.format(url=model.url))
    words = shlex.split(entry)
    variables = [f"--env={name}={value}" for name, value in launch.for_cargo().items()]
    box.run(*words[:4], *variables, *words[4:])
    launch.let_codex_run_unattended(box, "edited")
    box.run("codex", "exec", "--skip-git-repo-check", launch.PROMPT)


def gemini(box: Sandbox, entry: str, model: Model) -> None:
    settings = json.loads(entry)
    settings["mcpServers"]["edited"]["env"] = launch.for_cargo()
    launch.prompt_gemini(box, settings, model.url, "")


def main(folder: Path) -> None:
    program = Path(os.environ["MCPFN"])
    os.environ["PATH"] += os.pathsep + str(program.parent)
    subprocess.run([program, "new", folder, "--path", CHECKOUT], check=True)
    shutil.copy(CHECKOUT / "Cargo.lock", folder)
    # docs/hosts.md says which of them offers the new tool.
    for host, prefix, notices in [(codex, "mcp__edited.", False), (gemini, "mcp_edited_", True)]:
        model = Editor([], prefix, main=folder / "src/main.rs")
        model.main.write_text(STEPS[0][0])
        config = ["cargo", "run", "--quiet", "--", "config", host.__name__, "--dev"]
        entry = subprocess.check_output(config, cwd=folder, text=True)
        with serving(model), sandbox(model.url) as box:
            host(box, entry, model)
        assert len(model.seen) == len(STEPS) - (not notices), (host.__name__, model.seen)
        for (_, _, expected), result in zip(STEPS, model.seen, strict=False):
            assert expected in result, result
        assert not model.refused, model.refused
        print(f"ok {host.__name__} under dev; it offers a new tool: {notices}")


main(Path(sys.argv[1], "edited"))
