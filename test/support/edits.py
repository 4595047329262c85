"""Changes the metadata of a copied fixture table as a writer would, without a JVM."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Fields = dict[str, dict[str, Any]]


def write_schema(table: Path, change: Callable[[Fields], object], **members: object) -> None:
    """Writes the table's next schema. The fields are given by their present names."""
    folder = table / "schema"
    schema = max((json.loads(path.read_text()) for path in folder.glob("schema-*")), key=lambda found: found["id"])
    fields = {field["name"]: field for field in schema["fields"]}
    change(fields)
    schema |= {"id": schema["id"] + 1, "fields": list(fields.values()), "timeMillis": schema["timeMillis"] + 1}
    (folder / f"schema-{schema['id']}").write_text(json.dumps(schema | members))


def edit_snapshot(table: Path, number: int, /, **members: object) -> None:
    path = table / f"snapshot/snapshot-{number}"
    path.write_text(json.dumps(json.loads(path.read_text()) | members))


def reuse_id(table: Path, number: int, files_of: int) -> None:
    """Leaves the table as a rollback and new commits would: its newest snapshot has that id, and another's files."""
    folder = table / "snapshot"
    (folder / f"snapshot-{number}").write_text((folder / f"snapshot-{files_of}").read_text())
    edit_snapshot(table, number, id=number)
    for later in folder.glob("snapshot-*"):
        if int(later.name.split("-")[1]) > number:
            later.unlink()
    (folder / "LATEST").write_text(str(number))


def snapshot_ids(table: Path) -> list[int]:
    return sorted(int(path.name.split("-")[1]) for path in table.glob("snapshot/snapshot-*"))
