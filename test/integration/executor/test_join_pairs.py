"""Joins that need not test every pair of rows: each gives the answer of heap tables, and counts the pairs it rejected."""

from collections import Counter

import pytest

from support.algebra import PARALLEL
from support.writing import create


def rejected(nodes):
    return sum(node.get("Rows Removed by Join Filter", 0) for node in nodes)


def assert_as_on_a_heap(lake, heap, sql):
    expected = Counter(heap.rows(sql))
    assert expected
    for memory in ("64kB", "4MB"):
        lake.execute(f"SET work_mem = '{memory}'")
        assert Counter(lake.rows(sql)) == expected


# The column b has two values, so some two million pairs agree on it. With few left rows, those are the built side.
@pytest.mark.parametrize("test", ["EXISTS", "NOT EXISTS"])
@pytest.mark.parametrize(
    ("left", "condition"),
    [
        ("true", "x.k < y.k"),
        ("true", "x.k > y.k"),
        ("true", "(x.k + y.k) % 2 = 0"),
        ("x.k < 600", "(x.k + y.k) % 2 = 0"),
    ],
)
def test_a_row_with_a_match_is_paired_no_further(lake, heap, test, left, condition):
    sql = f"SELECT k FROM keyed x WHERE {left} AND {test} (SELECT FROM keyed y WHERE x.b = y.b AND {condition})"
    assert_as_on_a_heap(lake, heap, sql)
    assert 0 < rejected(lake.plan(sql)) < 40_000


@pytest.mark.parametrize("test", ["EXISTS", "NOT EXISTS", "x.i = 3 OR EXISTS"])
@pytest.mark.parametrize("left", ["true", "x.k < 600"])
@pytest.mark.parametrize("key", ["x.b = y.b", "x.k % 301 = y.k % 301", "true"])
def test_a_single_match_is_found_at_any_place(lake, heap, test, left, key):
    inner = f"SELECT FROM keyed y WHERE {key} AND x.k - y.k = x.k % 2 * 9000"
    assert_as_on_a_heap(lake, heap, f"SELECT k FROM keyed x WHERE {left} AND ({test} ({inner}))")


# Each has NULLs, repeated values, keys that do not exist, or bounds in the wrong order.
SEARCHES = {
    "y.id = ANY (x.ids)": "Key Lookup",
    "y.id IN (x.k, x.i)": "Key Lookup",
    "y.id = x.k OR y.id = x.n OR y.id = x.k": "Key Lookup",
    "y.id = x.k OR y.id = x.i AND x.b AND y.g > 3": "Skip Scan",
    "y.id = x.k OR x.i % 2 <> 0 AND y.id = 600 / (x.i % 2)": "Key Lookup",
    "y.id BETWEEN x.k AND x.k + x.i": "Scan",
    "x.n < y.id AND y.id < x.n + 3 AND y.g <> x.i": "Scan",
}
JOINS = [
    "SELECT x.k, x.i, y.* FROM wanted x JOIN searched y ON {}",
    "SELECT x.k, count(*), sum(y.id) FROM wanted x LEFT JOIN searched y ON {} GROUP BY 1",
    "SELECT x.k FROM wanted x WHERE EXISTS (SELECT FROM searched y WHERE {})",
    "SELECT x.k FROM wanted x WHERE NOT EXISTS (SELECT FROM searched y WHERE {})",
]


@pytest.fixture(scope="module")
def searched(shared_cluster, twin_warehouse):
    """A table whose rows have been written twice, its twin, and local rows to search for."""
    with shared_cluster.connect("twins") as db:
        create(db, "lake.searched", "id int, g int", key=["id"], options={"bucket": 2})
        db.execute("""
            INSERT INTO lake.searched SELECT id, 0 FROM generate_series(1, 30000, 3) id;
            CREATE TABLE heap.searched AS SELECT id, id % 10 AS g FROM generate_series(1, 30000) id;
            CREATE TABLE wanted AS
                SELECT k, i, n, b, CASE WHEN b THEN ARRAY[k, i, k, NULL] WHEN NOT b THEN '{}' END AS ids
                FROM heap.local LIMIT 150;
            ANALYZE heap.searched, wanted""")
        db.execute("INSERT INTO lake.searched TABLE heap.searched")
        yield
        db.execute("DROP FOREIGN TABLE lake.searched; DROP TABLE heap.searched, wanted")


@pytest.mark.usefixtures("searched")
@pytest.mark.parametrize("condition", SEARCHES)
@pytest.mark.parametrize("join", JOINS)
def test_a_join_with_nothing_to_hash_searches_the_key(lake, heap, join, condition):
    sql = join.format(condition)
    expected = Counter(heap.rows(sql))
    assert Counter(lake.rows(sql)) == expected
    nodes = lake.plan(sql)
    scan = next(node for node in nodes if "Access" in node)
    assert (scan["Access"], rejected(nodes)) == (SEARCHES[condition], 0)
    assert scan["Actual Loops"] > 1
    for name, value in PARALLEL.items():
        lake.execute(f"SET {name} = {value}")
    assert Counter(lake.rows(sql)) == expected


@pytest.mark.usefixtures("searched")
@pytest.mark.parametrize(
    "join",
    [
        "tiny y ON y.k IN (x.k, x.i)",
        "searched y ON y.id IN (x.k, x.i) AND y.g = x.i",
        "searched y ON y.id IN (x.k, x.i) AND y.g + 1 = x.i",
        "searched y ON y.id > x.k",
    ],
)
def test_a_guess_of_one_row_brings_no_loop_that_could_be_far_slower(lake, join):
    underrated = "WITH x AS MATERIALIZED (SELECT * FROM wanted WHERE k + 0 = k)"
    plan = str(lake.rows(f"EXPLAIN {underrated} SELECT count(*) FROM x JOIN {join}"))
    assert "Paimon Hash Join" in plan
