"""Times a suite of analytic queries through paimon_fdw, and in DuckDB on the same rows as Parquet, and compares the answers.

paimon_fdw runs at PostgreSQL's and its own default settings, and without ANALYZE. Prints each query's best milliseconds.
"""

import argparse
import json
import math
import os
import signal
import statistics
import sys
import time
from dataclasses import asdict, dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import psycopg

from server import argument_parser
from suite_tables import SUITES, Suite, numbered, statements
from support.cluster import Cluster
from support.session import Row, Session, quote

FLOOR_MS = 10  # added to both sides of a ratio, so that trivial queries do not sway the mean
SLOW_MS = 5000  # a query that takes longer runs once


@dataclass
class Result:
    """Milliseconds. A query that timed out or failed counts as having taken its whole limit."""

    duckdb: float
    fdw: float
    fault: str = ""

    @property
    def ratio(self) -> float:
        return (self.fdw + FLOOR_MS) / (self.duckdb + FLOOR_MS)


def comparable(value: Any, like: Any) -> Any:
    """A value of either engine, in the kind of `like`, which is one of DuckDB's for the same column."""
    if value is None:
        return None
    if isinstance(like, int | float | Decimal):
        return float(value)
    return datetime.fromisoformat(str(value)) if isinstance(like, date) else value


def same_value(ours: Any, theirs: Any) -> bool:
    """DuckDB divides decimals in floating point, so numbers are only close."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-7, abs_tol=1e-9)
    return bool(ours == theirs)


def agrees(found: list[Row], expected: list[Row]) -> bool:
    """Order is not compared, since the engines may break ties differently."""
    likes = [next((value for value in column if value is not None), None) for column in zip(*expected)]

    def values(rows: list[Row]) -> list[Any]:
        typed = [list(map(comparable, row, likes)) for row in rows]
        typed.sort(key=lambda row: [f"{value + 0.0:.6g}" if isinstance(value, float) else str(value) for value in row])
        return [value for row in typed for value in row]

    return len(found) == len(expected) and all(map(same_value, values(found), values(expected)))


def best(engine: Session | duckdb.DuckDBPyConnection, sql: str, runs: int) -> tuple[float, list[Row]]:
    times: list[float] = []
    while len(times) < runs and min(times, default=0) < SLOW_MS:
        began = time.perf_counter()
        rows = engine.execute(sql).fetchall()
        times.append(1000 * (time.perf_counter() - began))
    return min(times), rows


def open_duckdb(suite: Suite, cores: int, native: bool) -> duckdb.DuckDBPyConnection:
    """It divides integers and places NULLs as PostgreSQL does."""
    peer = duckdb.connect(config={"threads": cores, "autoinstall_known_extensions": False, "memory_limit": "6GB"})
    peer.execute("SET integer_division = true; SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
    peer.execute("SET parquet_metadata_cache = true")
    for table, path in suite.tables.items():
        peer.execute(f"CREATE {'TABLE' if native else 'VIEW'} {table} AS FROM {quote(path)}")
    return peer


def make_local(session: Session, table: str) -> None:
    """Replaces a foreign table with a heap table, whose first column is its primary key."""
    session.execute(f"CREATE TABLE copied AS TABLE {table}; DROP FOREIGN TABLE {table}")
    key = session.value("SELECT attname FROM pg_attribute WHERE attrelid = 'copied'::regclass AND attnum = 1")
    session.execute(f"ALTER TABLE copied RENAME TO {table}; ALTER TABLE {table} ADD PRIMARY KEY ({key})")
    session.execute(f"VACUUM ANALYZE {table}")


def open_lake(cluster: Cluster, suite: Suite, arguments: argparse.Namespace) -> Session:
    session = cluster.connect()
    session.execute("CREATE EXTENSION paimon_fdw")
    session.create_server(suite.warehouse)
    session.attach(suite.name)
    for table in suite.dimensions if arguments.local else ():
        make_local(session, table)
    if arguments.analyze:
        session.execute(f"ANALYZE {', '.join(suite.tables)}")
    session.execute(f"SET statement_timeout = '{arguments.timeout}s'")
    return session


def compare(session: Session, peer: duckdb.DuckDBPyConnection, sql: str, arguments: argparse.Namespace) -> Result:
    theirs, expected = best(peer, sql, arguments.runs)
    try:
        ours, found = best(session, sql, arguments.runs)
        if arguments.explain:
            print(*(line for (line,) in session.rows(f"EXPLAIN ANALYZE {sql}")), sep="\n")
    except psycopg.errors.QueryCanceled:
        return Result(theirs, 1000 * arguments.timeout, "timeout")
    except psycopg.Error as error:
        if session.broken:
            raise
        return Result(theirs, 1000 * arguments.timeout, f"error: {error.diag.message_primary}")
    return Result(theirs, ours, "" if agrees(found, expected) else "wrong answer")


def summary(results: list[Result]) -> dict[str, float]:
    """The first three are paimon_fdw's time over DuckDB's, so below 1 is faster."""
    ratios = [result.ratio for result in results]
    return {
        "geomean": statistics.geometric_mean(ratios),
        "total": sum(result.fdw for result in results) / sum(result.duckdb for result in results),
        "worst": max(ratios),
        "slower": sum(ratio > 1 for ratio in ratios),
        "faults": sum(bool(result.fault) for result in results),
    }


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser("analytics", __doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("query", nargs="*", help="such as q1 q2; default: all")
    parser.add_argument("--queries", type=Path, help="a file of other queries, with a blank line after each")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3, help="of each query; the best counts")
    parser.add_argument("--timeout", type=int, default=20, help="seconds")
    parser.add_argument("--native", action="store_true", help="DuckDB holds the tables in memory, in its own format")
    parser.add_argument("--local", action="store_true", help="the dimensions are heap tables with primary keys")
    parser.add_argument("--analyze", action="store_true", help="ANALYZE the foreign tables first")
    parser.add_argument("--explain", action="store_true", help="also print EXPLAIN ANALYZE")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    return parser.parse_intermixed_args()


def main() -> int:
    arguments = parse_arguments()
    suite = Suite(arguments.suite, arguments.scale)
    suite.prepare()
    queries = numbered(statements(arguments.queries)) if arguments.queries else suite.queries()
    if unknown := [name for name in arguments.query if name not in queries]:
        sys.exit(f"there is no query {unknown[0]}; the queries are q1 to q{len(queries)}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that `timeout` leaves no server behind
    os.sched_setaffinity(0, range(arguments.cores))
    peer = open_duckdb(suite, arguments.cores, arguments.native)
    results: dict[str, Result] = {}
    with Cluster([f"max_parallel_workers_per_gather={arguments.cores - 1}", *arguments.set]) as cluster:
        session = open_lake(cluster, suite, arguments)
        print(f"{'ms':6}{'duckdb':>9}{'fdw':>9}{'ratio':>8}")
        for name in arguments.query or queries:
            result = results[name] = compare(session, peer, queries[name], arguments)
            print(f"{name:6}{result.duckdb:9.0f}{result.fdw:9.0f}{result.ratio:8.2f}  {result.fault}", flush=True)
    figures = summary(list(results.values()))
    print(", ".join(f"{name} {figure:.3g}" for name, figure in figures.items()))
    if arguments.json:
        each = {name: asdict(result) for name, result in results.items()}
        arguments.json.write_text(json.dumps({"queries": each, **figures}, indent=1))
    return 1 if figures["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
