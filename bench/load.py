"""Times INSERT ... SELECT into Paimon beside a logged heap table and Java Paimon's batch writer, and sizes their files."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from server import argument_parser
from support.cluster import Cluster
from support.session import Session
from support.writing import create, make_warehouse
from tables import java

COLUMNS = "id bigint, customer bigint, status text, amount numeric(12,2), created timestamp(3), note text"
BUCKETS = {"append table": 0, "primary key": 8}

# PostgreSQL's defaults, but for room that spares the heap table checkpoints and evictions.
SETTINGS = ["fsync=on", "shared_buffers=2GB", "max_wal_size=8GB", "autovacuum=off", "max_parallel_workers_per_gather=0"]

# The race's orders: ascending ids and times, and notes of six words from a vocabulary of 5,000.
WORD = "words[1 + (random() * 4999)::int]"
ORDERS = f"""
    SELECT id, (random() * $rows / 10)::bigint, ('{{new,paid,shipped,delivered,returned}}'::text[])[1 + (random() * 4)::int],
           (random() * 999999)::int * 0.01, timestamp '2024-01-01' + (id * 6000 + (random() * 5999)::int) * interval '1 ms',
           concat_ws(' ', {", ".join([WORD] * 6)})
    FROM (SELECT generate_series(1, $rows::bigint) AS id) AS ids,
         (SELECT array_agg(substr(md5(n::text), 1, 3 + n % 6)::name) AS words FROM generate_series(1, 5000) AS n) AS vocabulary"""
FOR_JAVA = "SELECT id, customer, (amount * 100)::bigint, (extract(epoch FROM created) * 1000)::bigint, status, note FROM source"


@dataclass
class Result:
    wall: float
    cpu: float
    size: int


def cpu_seconds(session: Session) -> float:
    fields = Path(f"/proc/{session.info.backend_pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def timed_load(session: Session, table: str, runs: int) -> tuple[float, float]:
    """The best wall time of the statement and its commit, and the backend's least CPU time."""
    times = []
    for _ in range(runs):
        session.execute(f"TRUNCATE {table}")
        began, used = time.perf_counter(), cpu_seconds(session)
        session.execute(f"INSERT INTO {table} SELECT * FROM source")
        times.append((time.perf_counter() - began, cpu_seconds(session) - used))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def load_in_postgres(session: Session, runs: int) -> dict[str, Result]:
    session.execute(f"CREATE TABLE heap ({COLUMNS})")
    results = {
        "heap table, no index": Result(
            *timed_load(session, "heap", runs), session.value("SELECT pg_table_size('heap')")
        )
    }
    session.execute("DROP TABLE heap")
    for kind, buckets in BUCKETS.items():
        table = f"orders_{buckets}"
        create(session, table, COLUMNS, key=["id"] if buckets else [], options={"bucket": buckets or -1})
        times = timed_load(session, table, runs)
        size = session.value(f"SELECT sum(file_size_in_bytes)::bigint FROM paimon_files('{table}')")
        results[f"paimon_fdw, {kind}"] = Result(*times, size)
    return results


def load_in_java(session: Session, warehouse: Path, runs: int) -> dict[str, Result]:
    rows = warehouse / "orders.tsv"
    session.execute(f"COPY ({FOR_JAVA}) TO '{rows}'")
    lines = subprocess.check_output(java("Load", warehouse, rows, runs, *BUCKETS.values()), text=True).splitlines()
    results = {}
    for (kind, buckets), line in zip(BUCKETS.items(), lines, strict=True):
        wall, cpu = map(float, line.split())
        size = sum(path.stat().st_size for path in warehouse.glob(f"java.db/orders_{buckets}/bucket-*/*.parquet"))
        results[f"Java Paimon, {kind}"] = Result(wall, cpu, size)
    return results


def check_same_rows(session: Session) -> None:
    session.execute("CREATE SCHEMA java")
    session.attach("java", server="cold", into="java")
    totals = (
        "SELECT count(*), sum(id + customer), sum(amount), max(created), sum(length(status) + length(note)) FROM {}"
    )
    tables = ["source", *(f"{schema}.orders_{n}" for schema in ("public", "java") for n in BUCKETS.values())]
    if len({session.rows(totals.format(table))[0] for table in tables}) != 1:
        raise RuntimeError("the tables do not hold the same rows")


def main() -> int:
    parser = argument_parser("load", __doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each load; the best counts")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # the server and the JVM inherit this one core
    with (
        tempfile.TemporaryDirectory() as scratch,
        Cluster([*SETTINGS, *arguments.set]) as cluster,
        cluster.connect() as session,
    ):
        Path(scratch).chmod(0o755)
        warehouse = make_warehouse(Path(scratch))
        session.execute(f"CREATE EXTENSION paimon_fdw; SELECT setseed(0); CREATE UNLOGGED TABLE source ({COLUMNS})")
        session.execute(f"INSERT INTO source {ORDERS.replace('$rows', str(int(5e6 * arguments.scale)))}")
        session.execute("VACUUM FREEZE source")
        session.create_server(warehouse, "cold", updatable="true")
        results = load_in_postgres(session, arguments.runs) | load_in_java(session, warehouse, arguments.runs)
        check_same_rows(session)
    print(f"{'':28}{'wall s':>10}{'CPU s':>10}{'MB':>10}")
    for name, result in results.items():
        print(f"{name:28}{result.wall:10.2f}{result.cpu:10.2f}{result.size / 2**20:10.1f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
