"""Times a local copy beside CREATE TABLE AS, its refreshes, and the first row of paimon_changes."""

import os
import sys
import time
from pathlib import Path

from server import SETTINGS, argument_parser, open_lake
from support.cluster import Cluster
from support.session import Session
from tables import Lake

COMPACTED = 2  # each later snapshot of `orders` updates a scattered 1% of its rows
NEWEST = 5
ROUNDS = 4


def cpu_ms(session: Session) -> float:
    fields = Path(f"/proc/{session.info.backend_pid}/stat").read_text().split()
    return 1000 * (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def measure(session: Session, title: str, sql: str) -> float:
    """Prints a line, and returns the wall time."""
    began, used = time.perf_counter(), cpu_ms(session)
    cursor = session.execute(sql)
    wall, cpu = 1000 * (time.perf_counter() - began), cpu_ms(session) - used
    result = ", ".join(str(value) for value in cursor.fetchall()[0][:4]) if cursor.description else ""
    print(f"{title:<38}{wall:>9.0f}{cpu:>9.0f}  {result[:60]}", flush=True)
    return wall


def go_to(session: Session, snapshot: int) -> None:
    session.execute(f"ALTER FOREIGN TABLE orders OPTIONS (SET snapshot_id '{snapshot}')")


def first_copies(session: Session) -> None:
    """The first round also pays for the caches and for new WAL files, so the best of each counts."""
    plain, copied = [], []
    for _ in range(ROUNDS):
        session.execute("DROP TABLE IF EXISTS copy")
        session.execute("CHECKPOINT")
        plain.append(measure(session, "CREATE TABLE AS", "CREATE TABLE copy AS TABLE orders"))
        measure(session, "  then its primary key", "ALTER TABLE copy ADD PRIMARY KEY (id)")
        session.execute("DROP TABLE copy")
        session.execute("CHECKPOINT")
        copied.append(
            measure(session, "paimon_create_copy, key included", "SELECT paimon_create_copy('orders', 'copy')")
        )
    print(f"The best copy took {min(copied) / min(plain):.2f} times the best CREATE TABLE AS.")


def refreshes(session: Session) -> None:
    refresh = "SELECT * FROM paimon_refresh_copy('copy')"
    measure(session, "refresh after no commit", refresh)
    for title, snapshot in ("1 commit", COMPACTED + 1), ("2 commits", NEWEST), ("3 commits, backward", COMPACTED):
        go_to(session, snapshot)
        measure(session, f"refresh after {title}", refresh)
    measure(session, "reload", "SELECT * FROM paimon_refresh_copy('copy', reload => true)")


def changes(session: Session) -> None:
    for first, second in (0, NEWEST), (COMPACTED, NEWEST):
        call = f"paimon_changes(NULL::orders, {first}, {second})"
        measure(session, f"changes from {first} to {second}, LIMIT 1", f"SELECT kind FROM {call} LIMIT 1")
        measure(session, f"changes from {first} to {second}", f"SELECT count(*) FROM {call}")


def main() -> int:
    arguments = argument_parser("copies", __doc__).parse_args()
    lake = Lake(arguments.scale)
    lake.write("orders")
    settings = [
        *SETTINGS,
        "wal_level=replica",
        "max_wal_size=8GB",
        "max_parallel_maintenance_workers=0",
        *arguments.set,
    ]
    print(f"{'':<38}{'ms':>9}{'CPU ms':>9}  result")
    with Cluster(settings) as cluster, open_lake(cluster, lake) as session:
        session.attach("bench", "orders", into="lake", snapshot_id=COMPACTED)
        first_copies(session)
        refreshes(session)
        changes(session)
    return 0


if __name__ == "__main__":
    sys.exit(main())
