"""What the tests of object stores, credentials and REST catalogs share."""

import atexit
import functools
from typing import Any

from support import fixtures, needs
from support.seaweed import KEYS, Seaweed
from support.session import Session, options_clause

# Tables of the fixtures that the store holds, below s3://lake/warehouse.
TABLES = [
    "core.append_partitions",
    "effects.growing",
    "effects.keyed",
    "effects.wide",
    "formats.avro_pages",
    "formats.orc_masked",
    "formats.parquet_masked",
    "history.branches",
    "history.schema_only",
    "history.tags",
    "reports.escaped_partition",
]

# The bucket that anyone may read holds only effects.growing, whose keys are 0 to 9.
TOTAL = "SELECT sum(k) FROM growing"


def table_folder(name: str) -> str:
    return name.replace(".", ".db/", 1)


@functools.cache
def running_store() -> Seaweed:
    """One server for the whole run."""
    store = Seaweed(needs.conda_program("seaweedfs", "weed")).__enter__()
    atexit.register(store.__exit__)
    for folder in map(table_folder, TABLES):
        store.upload(fixtures.warehouse() / folder, f"lake/warehouse/{folder}")
    store.upload(fixtures.warehouse() / "effects.db/growing", "public/warehouse/effects.db/growing")
    return store


def point_lake(db: Session, warehouse: str, mapping: dict[str, Any] = KEYS, **options: Any) -> None:
    """Makes the server `lake` anew, with a mapping for everyone and the table `growing`, without asking it anything."""
    db.execute("DROP SERVER IF EXISTS lake CASCADE")
    db.create_server(warehouse, **options)
    db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER lake{options_clause(mapping)}")
    db.execute("CREATE FOREIGN TABLE growing (k int) SERVER lake OPTIONS (database 'effects')")


def full_text(error: Any) -> str:
    parts = (error.message_primary, error.message_detail, error.message_hint, error.context)
    return "\n".join(part for part in parts if part)


def hinted(error: Any) -> str:
    """The message of an error that must come with a hint."""
    assert error.message_hint, error.message_primary
    return str(error.message_primary)
