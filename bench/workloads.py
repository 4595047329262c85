"""The race's workloads. SQL engines answer the query; the two libraries only deliver the rows that it needs, which favours them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

Q1 = """SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
    FROM lineitem WHERE l_shipdate <= date '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2"""
Q6 = """SELECT sum(l_extendedprice * l_discount) FROM lineitem
    WHERE l_shipdate >= date '1994-01-01' AND l_shipdate < date '1995-01-01' AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24"""


@dataclass
class Job:
    """The last column of every query is a number, whose sum is compared between engines."""

    table: str
    sql: str
    columns: list[str] | None = None  # what a library reads: [] is all, None is not for libraries
    lists: dict[str, list[Any]] = field(default_factory=dict)  # its IN filters
    wanted: list[int] = field(default_factory=list)  # the ids in the local table `wanted`


def lookup(table: str, number: str, **lists: list[Any]) -> Job:
    where = " AND ".join(f"{column} IN ({', '.join(map(repr, items))})" for column, items in lists.items())
    return Job(table, f"SELECT *, {number} AS number FROM {table} WHERE {where}", [], lists)


def full_scan(table: str) -> Job:
    """Decodes every value of an orders table."""
    outputs = "max(status), max(note), max(created), sum(id), sum(customer), sum(amount)"
    return Job(table, f"SELECT {outputs} FROM {table}", [])


def workloads(scale: float) -> dict[str, Callable[[Random], Job]]:
    """Each call draws new keys."""
    ids, hosts = range(int(5e6 * scale)), [f"host-{n}" for n in range(int(1000 * scale))]
    wanted = Random(1).sample(ids, min(100_000, len(ids)))
    join = "SELECT count(*), sum(amount) FROM wanted JOIN orders USING (id)"
    return {
        "lookup_1": lambda rng: lookup("orders", "amount", id=rng.sample(ids, 1)),
        "lookup_dynamic": lambda rng: lookup("orders_dynamic", "amount", id=rng.sample(ids, 1)),
        "lookup_1000": lambda rng: lookup("orders", "amount", id=rng.sample(ids, 1000)),
        "lookup_composite": lambda rng: lookup(
            "metrics",
            "reading",
            host=rng.sample(hosts, 20),
            feature=rng.sample(range(50), 10),
            minute=rng.sample(range(100), 5),
        ),
        "lookup_secondary": lambda rng: lookup("orders", "amount", customer=[rng.randrange(int(5e5 * scale))]),
        "join_100k": lambda _: Job("orders", join, ["id", "amount"], wanted=wanted),
        "wide_filter": lambda rng: lookup("wide", "id", tag=[rng.randrange(int(2e5 * scale))]),
        "merge_scan": lambda _: Job(
            "orders", "SELECT count(*), max(created), sum(amount) FROM orders", ["amount", "created"]
        ),
        "compacted_scan": lambda _: Job(
            "orders_compacted",
            "SELECT count(*), max(created), sum(amount) FROM orders_compacted",
            ["amount", "created"],
        ),
        "group_by": lambda _: Job(
            "orders",
            "SELECT status, date_trunc('month', created), count(*), sum(amount) FROM orders GROUP BY 1, 2",
            ["status", "amount", "created"],
        ),
        "top_n": lambda _: Job(
            "orders", "SELECT *, customer AS number FROM orders ORDER BY amount DESC, id LIMIT 10", []
        ),
        "export": lambda _: Job("orders", "COPY (SELECT * FROM orders) TO STDOUT"),
        "tpch_q1": lambda _: Job("lineitem", Q1),
        "tpch_q6": lambda _: Job("lineitem", Q6),
        "scan_parquet": lambda _: full_scan("orders_compacted"),
        "scan_orc": lambda _: full_scan("orders_orc"),
        "scan_avro": lambda _: full_scan("orders_avro"),
        "partial_update": lambda _: Job(
            "profiles", "SELECT count(status), max(seen), sum(score) FROM profiles", ["status", "seen", "score"]
        ),
        "aggregation": lambda _: Job(
            "totals", "SELECT sum(visits), max(seen), sum(spent) FROM totals", ["visits", "seen", "spent"]
        ),
        "plan_warm": lambda rng: lookup("many_files", "amount", region=[7], id=[rng.randrange(20)]),
    }
