"""Times the join plan that the planner chooses against each that the enable_ settings can force.

It fails if the chosen plan takes more than twice as long as the best, for any size of the outer table.
"""

import json
import math
import statistics
import sys
import time
from collections.abc import Collection

import psycopg

from server import argument_parser, kept_cluster, open_lake
from support.session import Session, walk
from tables import Lake

SLOWEST_RATIO = 2

# Below a millisecond or so, one run says little.
LEAST_SECONDS = 0.1
LEAST_RUNS = 3

# The settings that each method needs. The last three are PostgreSQL's own.
METHODS = {
    "lookup": ["paimon_fdw.enable_hash_join", "paimon_fdw.enable_batched_join"],
    "scan": ["paimon_fdw.enable_hash_join"],
    "nested": ["enable_nestloop"],
    "hash": ["enable_hashjoin"],
    "merge": ["enable_mergejoin"],
}
SWITCHES = {setting for settings in METHODS.values() for setting in settings}
NODES = {"Nested Loop": "nested", "Hash Join": "hash", "Merge Join": "merge"}
QUERIES = {
    "inner": "SELECT count(*), sum(amount) FROM wanted JOIN orders USING (id)",
    "left": "SELECT count(*), max(note), sum(n) FROM wanted LEFT JOIN orders USING (id)",
    "in": "SELECT count(*), sum(amount) FROM orders WHERE id IN (SELECT id FROM wanted)",
    "anti": "SELECT sum(n) FROM wanted WHERE NOT EXISTS (SELECT FROM orders WHERE id = wanted.id)",
    "dynamic": "SELECT count(*), sum(amount) FROM wanted JOIN orders_dynamic USING (id)",
    "not_a_key": "SELECT count(*), sum(amount) FROM wanted JOIN orders ON customer = wanted.id",
}


def allow(session: Session, settings: Collection[str]) -> None:
    for setting in SWITCHES:
        session.execute(f"SET {setting} = {setting in settings}")


def chosen_method(session: Session, sql: str) -> str:
    nodes = walk(json.loads(session.value(f"EXPLAIN (FORMAT JSON) {sql}"))[0]["Plan"])
    join = next(node for node in nodes if "Join Type" in node)
    return NODES.get(join["Node Type"], "lookup" if "Batch Cond" in join else "scan")


def measure(session: Session, sql: str, answer: object, most_ms: float) -> float:
    """The median time in milliseconds, with warm caches; infinite if a run takes longer than `most_ms`."""
    times: list[float] = []
    session.execute(f"SET statement_timeout = {math.ceil(most_ms)}")
    try:
        while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
            began = time.perf_counter()
            if session.rows(sql) != answer:
                sys.exit(f"the plans of {sql} give different answers")
            times.append(time.perf_counter() - began)
    except psycopg.errors.QueryCanceled:
        return math.inf
    finally:
        session.execute("RESET statement_timeout")
    return 1000 * statistics.median(times)


def compare(session: Session, name: str, size: int) -> float:
    """Prints a row of the table, and returns how many times slower than the best the chosen plan is."""
    sql = QUERIES[name]
    allow(session, SWITCHES)
    method, answer = chosen_method(session, sql), session.rows(sql)
    chosen = measure(session, sql, answer, 0)
    forced = dict.fromkeys(METHODS, math.inf) | {method: chosen}
    for other, settings in METHODS.items():
        allow(session, settings)
        if other != method:
            # A plan that is far slower than the chosen one is not waited for.
            forced[other] = measure(session, sql, answer, 1.5 * chosen + 5)
    ratio = chosen / min(forced.values())
    cells = "".join(f"{'slower':>10}" if math.isinf(ms) else f"{ms:10.2f}" for ms in forced.values())
    print(f"{name:10}{size:10}{method:>10}{cells}{ratio:9.2f}x", flush=True)
    return ratio


def make_outer(session: Session, size: int, ids: int) -> None:
    """Random ids, of which a tenth are missing from the orders."""
    rows = f"SELECT n, (random() * {ids} / 0.9)::bigint AS id FROM generate_series(1, {size}) n"
    session.execute(f"DROP TABLE IF EXISTS pg_temp.wanted; SELECT setseed(0); CREATE TEMP TABLE wanted AS {rows}")
    session.execute("ANALYZE wanted")


def main() -> int:
    parser = argument_parser("joins", __doc__)
    parser.add_argument("query", nargs="*", help=f"default: all of {', '.join(QUERIES)}")
    parser.add_argument("--sizes", default="1,10,100,1000,10000,100000,1000000", help="rows of the outer table")
    parser.add_argument("--analyze", action="store_true", help="ANALYZE the foreign tables first")
    arguments = parser.parse_args()

    lake, tables = Lake(arguments.scale), ["orders", "orders_dynamic"]
    for table in tables:
        lake.write(table)
    with kept_cluster(lake, ["temp_buffers=256MB", *arguments.set]) as cluster:
        session = open_lake(cluster, lake)
        session.attach("bench", *tables, into="lake")
        if arguments.analyze:
            session.execute(f"ANALYZE {', '.join(tables)}")
        print(f"{'ms':10}" + "".join(f"{title:>10}" for title in ["outer rows", "chosen", *METHODS, "vs best"]))
        ratios = []
        for size in map(int, arguments.sizes.split(",")):
            make_outer(session, size, int(5e6 * arguments.scale))
            ratios += [compare(session, name, size) for name in arguments.query or QUERIES]
    return 0 if max(ratios) <= SLOWEST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
