"""Fails if a link leads to a file or an anchor that does not exist. Links to the web are not tried.

Usage: links.py FOLDER_OF_API_DOCS MARKDOWN_FILE..
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit


def prose(page: Path) -> str:
    return re.sub(r"^ *```[^\0]*?^ *```", "", page.read_text(), flags=re.MULTILINE)


@cache
def anchors(page: Path) -> set[str]:
    if page.suffix == ".html":
        return {unquote(name) for name in re.findall(r'\bid="([^"]*)"', page.read_text())}
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page: Path) -> list[str]:
    if page.suffix == ".md":
        return re.findall(r"\]\(([^)\s]*)\)", prose(page))
    # Rustdoc copies in the docs of other crates' traits, whose links are not ours to mend.
    own = re.split(r'<h2 id="(?:synthetic|blanket)-implementations"', page.read_text())[0]
    own = re.sub(r"<nav class=\"sidebar\">.*?</nav>", "", own, flags=re.DOTALL)
    return re.findall(r'<(?:a [^>]*href|img [^>]*src)="([^"]*)"', own)


def broken(page: Path) -> Iterator[str]:
    for link in links(page):
        parts = urlsplit(link)
        # Rustdoc leaves a path that it cannot resolve as it is, and that looks like a scheme.
        if parts.scheme in ("http", "https"):
            continue
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        # A link to the source names a range of lines, which a script finds.
        anchor = "" if target.name.endswith(".rs.html") else unquote(parts.fragment)
        if parts.scheme or not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: {link}"


def main(folder: Path, markdown: list[Path]) -> None:
    pages = sorted(folder.rglob("*.html"))
    in_api = [page for page in pages if "manual" not in page.parts]
    examples = sum(page.read_text().count("rust-example-rendered") for page in in_api)
    if examples == 0 or not markdown:
        sys.exit(f"found {examples} examples in {folder}, and {len(markdown)} Markdown files")
    faults = [fault for page in pages + markdown for fault in broken(page)]
    if faults:
        sys.exit("These links are broken:\n" + "\n".join(faults))
    print(
        f"no link is broken in {len(pages) + len(markdown)} pages; the API has {examples} examples"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
