"""Joins that need not test every pair of rows: each gives the answer of heap tables, and counts the pairs it rejected."""

from collections import Counter

import pytest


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
    [("true", "x.k < y.k"), ("true", "x.k > y.k"), ("true", "(x.k + y.k) % 2 = 0"), ("x.k < 600", "(x.k + y.k) % 2 = 0")],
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
