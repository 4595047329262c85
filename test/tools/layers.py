"""Checks the layout of fdw/ and include/, as docs/architecture.md describes it. Prints each fault, and fails on any."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A layer may include the public headers of those before it.
LAYERS = ["base", "predicate", "io", "format", "table", "catalog", "scan", "write", "exec", "postgres"]
FORBIDDEN = {("exec", "write")}
SERVER_HEADERS = {"postgres.h", "postgres_fe.h", "c.h"}  # every other header of PostgreSQL's needs one of these first
MAX_FILES = 18
COMPAT = Path("fdw/postgres/compat.h")


class Tree:
    """The C files under a root. Paths are relative to it."""

    def __init__(self, root: Path) -> None:
        paths = sorted(path for top in ("fdw", "include") for path in (root / top).rglob("*.[ch]"))
        self.texts = {path.relative_to(root): path.read_text() for path in paths}
        self.architecture = (root / "docs/architecture.md").read_text()

    def includes(self, path: Path) -> Iterator[tuple[str, bool, Path | None]]:
        """Each name that a file includes, whether it is in quotes, and the file if it is one of ours."""
        for opening, name in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', self.texts[path], re.MULTILINE):
            found = [header for top in ("include", "fdw") if (header := Path(top, name)) in self.texts]
            yield name, opening == '"', found[0] if found else None


def layer_of(path: Path) -> str:
    return path.parts[1]


def is_public(path: Path) -> bool:
    return path.parts[0] == "include"


def may_include(layer: str, other: str) -> bool:
    return other in LAYERS[: LAYERS.index(layer) + 1] and (layer, other) not in FORBIDDEN


def check_includes(tree: Tree) -> Iterator[str]:
    for path in tree.texts:
        layer = layer_of(path)
        if layer not in LAYERS:
            yield f"{path}: {layer} is not a layer"
            continue
        for name, is_quoted, header in tree.includes(path):
            if header is None:
                if layer != "postgres" and (is_quoted or name in SERVER_HEADERS):
                    yield f"{path}: {name} is not one of our headers, and only fdw/postgres includes PostgreSQL's"
            elif not may_include(layer, layer_of(header)):
                yield f"{path}: {layer} may not include {name}"
            elif not is_public(header) and (is_public(path) or layer_of(header) != layer):
                yield f"{path}: {name} is private to the sources of fdw/{layer_of(header)}"


def check_public_headers(tree: Tree) -> Iterator[str]:
    """A header belongs in include/ if another layer includes it, directly or through other such headers."""
    edges = {path: [header for _, _, header in tree.includes(path) if header] for path in tree.texts}
    pending = [header for path in edges for header in edges[path] if layer_of(header) != layer_of(path)]
    used: set[Path] = set()
    while pending:
        if (header := pending.pop()) not in used:
            used.add(header)
            pending += edges[header]
    for path in tree.texts:
        if is_public(path) and path not in used:
            yield f"{path}: no other layer uses it, so it belongs beside its sources"


def check_folders(tree: Tree) -> Iterator[str]:
    sizes = Counter(path.parent for path in tree.texts)
    described = set(map(Path, re.findall(r"^\| `(fdw/[\w/]+)` \|", tree.architecture, re.MULTILINE)))
    for folder, size in sizes.items():
        if size > MAX_FILES:
            yield f"{folder}: {size} files are too many; aim for 15 at most, and split by subject"
        if not is_public(folder) and folder not in described:
            yield f"{folder}: the table in docs/architecture.md lacks it"
    for folder in sorted(described - sizes.keys()):
        yield f"docs/architecture.md: {folder} holds no sources"
    for name in re.findall(r"`((?:fdw|include)/[\w/]+\.[ch])`", tree.architecture):
        if Path(name) not in tree.texts:
            yield f"docs/architecture.md: {name} does not exist"


def check_versions(tree: Tree) -> Iterator[str]:
    for path, text in tree.texts.items():
        if "PG_VERSION_NUM" in text and path != COMPAT:
            yield f"{path}: differences between versions of PostgreSQL belong in {COMPAT}"


def faults(root: Path) -> list[str]:
    tree = Tree(root)
    return [
        fault
        for check in (check_includes, check_public_headers, check_folders, check_versions)
        for fault in check(tree)
    ]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).parents[2])) or None)
