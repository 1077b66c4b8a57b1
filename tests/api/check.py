"""Holds today's code to each release: to its public API, its examples and its manual.

Usage: check.py FILE_OF_RELEASES

Everything is built through generated crates that depend on mcpfn as a user's does. Two copies of
the workspace cannot share a build folder, as cargo would take one's output for the other's. These
crates can, so no dependency is built twice.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spelling import Json
from surface import Surface

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TARGET = ROOT / "target"


def cargo(folder: Path, command: str, *arguments: str) -> str:
    """Runs cargo and returns its output. If it fails, so does this program."""
    finished = subprocess.run(
        ["cargo", command, "--quiet", *arguments],
        cwd=folder,
        env=os.environ | {"CARGO_TARGET_DIR": str(TARGET), "RUSTDOC": str(HERE / "rustdoc")},
        stdout=subprocess.PIPE,
        text=True,
    )
    if finished.returncode != 0:
        sys.exit(f"cargo {command} failed in {folder.relative_to(ROOT)}")
    return finished.stdout


def package(workspace: Path) -> Json:
    """What the workspace's manifests say of mcpfn."""
    metadata = json.loads(cargo(workspace, "metadata", "--format-version=1", "--no-deps"))
    members: list[Json] = metadata["packages"]
    return next(member for member in members if member["name"] == "mcpfn")


def unpack(release: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", release], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode != 0:
        sys.exit(f"release {release} is not in this clone; try `git fetch --unshallow --tags`")
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def inline_table(table: dict[str, Any]) -> str:
    return "{ " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items()) + " }"


def write_user(folder: Path, mcpfn: Path, released: Json, examples: dict[str, Path]) -> None:
    """Writes a crate that has the release's features and dependencies, and the given mcpfn."""
    dependencies: dict[str, Json] = {}
    for dependency in released["dependencies"]:
        if "path" in dependency:
            continue
        entry = dependencies.setdefault(
            dependency["rename"] or dependency["name"],
            {"package": dependency["name"], "default-features": False, "features": []},
        )
        entry["version"] = dependency["req"]
        entry["default-features"] |= dependency["uses_default_features"]
        entry["features"] += dependency["features"]
    dependencies["mcpfn"] = {"path": str(mcpfn), "features": list(released["features"])}

    # Cargo tells these crates apart by name alone.
    name = re.sub(r"\W", "-", f"{folder.name}-{folder.parent.name}")
    lines = [
        f"package = {inline_table({'name': name, 'edition': released['edition']})}",
        "workspace = {}",
        # As in the workspace, or its builds would be of no use here.
        'profile.dev.debug = "line-tables-only"',
        "[dependencies]",
        *(f"{key} = {inline_table(entry)}" for key, entry in dependencies.items()),
    ]
    for example, path in examples.items():
        lines += ["[[example]]", f'name = "{example}"', f"path = {json.dumps(str(path))}"]
    (folder / "src").mkdir(parents=True)
    (folder / "src/lib.rs").touch()
    (folder / "Cargo.toml").write_text("\n".join(lines) + "\n")
    shutil.copy(ROOT / "Cargo.lock", folder)


def document(user: Path) -> list[Json]:
    """Rustdoc's JSON for mcpfn, and for each crate of ours that it depends on."""
    tree = cargo(user, "tree", "--package=mcpfn", "--edges=normal", "--prefix=none")
    # Only a path dependency has its folder printed.
    names = sorted(set(re.findall(r"^(\S+) .*\(/", tree, re.MULTILINE)))
    outputs = [TARGET / "doc" / f"{name.replace('-', '_')}.json" for name in names]
    for output in outputs:
        output.unlink(missing_ok=True)
        # Cargo does nothing if it finds pages that are newer than the source.
        shutil.rmtree(output.with_suffix(""), ignore_errors=True)
    cargo(user, "doc", "--no-deps", *(f"--package={name}" for name in names))
    return [json.loads(output.read_text()) for output in outputs]


def feature_facts(mcpfn: Json) -> Iterator[str]:
    features = mcpfn["features"]
    for feature, enabled in features.items():
        yield f"feature {feature}"
        yield from (f"feature {feature} enables {other}" for other in enabled if other in features)


def rust_blocks(page: Path) -> Iterator[tuple[int, str]]:
    """Each block that rustdoc would compile, as a program, with the line where it starts."""
    text = page.read_text()
    for block in re.finditer(r"^ *```(.*)\n((?:.*\n)*?) *```$", text, re.MULTILINE):
        tags = set(re.findall(r"\w+", block[1]))
        if tags & {"ignore", "compile_fail"} or (tags and "rust" not in tags):
            continue
        code = re.sub(r"^ *#( |$)", "", block[2], flags=re.MULTILINE)
        if code.rstrip().endswith("(())"):
            code = f"fn main() -> Result<(), impl std::fmt::Debug> {{\n{code}}}\n"
        elif not re.search(r"\bfn main\(", code):
            code = f"fn main() {{\n{code}}}\n"
        yield text.count("\n", 0, block.start()) + 1, f"#![allow(unused)]\n{code}"


def write_manual(source: Path, folder: Path) -> dict[str, Path]:
    folder.mkdir()
    programs = {}
    for page in [source / "README.md", *sorted(source.glob("docs/**/*.md"))]:
        for line, code in rust_blocks(page):
            name = "-".join(page.relative_to(source).with_suffix("").parts) + f"-line-{line}"
            programs[name] = folder / f"{name}.rs"
            programs[name].write_text(code)
    return programs


def write_listing(user: Path, surface: Surface, mcpfn: Json) -> set[str]:
    facts = set(surface.facts())
    if not facts:
        sys.exit(f"found no public items through {user.relative_to(ROOT)}")
    facts.update(feature_facts(mcpfn))
    user.with_suffix(".txt").write_text("\n".join(sorted(facts)) + "\n")
    return facts


def subject(fact: str) -> str:
    """A fact's opening words, such as `fn mcpfn::Item::title`."""
    return re.split(r"[(<]|: | = | where ", fact.removeprefix("async "))[0]


def compare(release: str, promised: set[str], kept: set[str]) -> None:
    lost = sorted(promised - kept)
    if not lost:
        return
    report = [f"The API of release {release} is broken (- the release, + today):"]
    added = sorted(kept - promised)
    for fact in lost:
        report.append(f"- {fact}")
        report += [f"+ {new}" for new in added if subject(new) == subject(fact)]
    sys.exit("\n".join(report))


def check(release: str) -> None:
    folder = TARGET / "api" / re.sub(r"\W", "-", release)
    shutil.rmtree(folder, ignore_errors=True)
    source = folder / "source"
    unpack(release, source)
    released = package(source)
    examples = {
        target["name"]: Path(target["src_path"])
        for target in released["targets"]
        if target["kind"] == ["example"]
    }
    blocks = write_manual(source, folder / "manual")
    if not examples or not blocks:
        sys.exit(f"found {len(examples)} examples and {len(blocks)} blocks of Rust in {release}")

    release_user = folder / "release"
    write_user(release_user, source, released, {})
    release_surface = Surface(document(release_user), preferred=set())
    promised = write_listing(release_user, release_surface, released)

    today_user = folder / "today"
    write_user(today_user, ROOT, released, examples | blocks)
    today_surface = Surface(document(today_user), preferred=set(release_surface.names.values()))
    kept = write_listing(today_user, today_surface, package(ROOT))

    compare(release, promised, kept)
    cargo(today_user, "check", "--examples", "--keep-going")
    print(
        f"{release}: all {len(promised)} facts of its API hold; "
        f"its {len(examples)} examples and {len(blocks)} blocks of the manual compile"
    )


def main() -> None:
    releases = re.sub("#.*", "", Path(sys.argv[1]).read_text()).split()
    if not releases:
        sys.exit(f"{sys.argv[1]} names no release")
    for release in releases:
        check(release)


if __name__ == "__main__":
    main()
