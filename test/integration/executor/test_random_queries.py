"""Random trees of operators give the heap's rows, however the query is run."""

import json
from collections import Counter
from random import Random

import psycopg
import pytest

from support.algebra import IN_WORKERS, PARALLEL, Generator
from support.session import walk

SMALL = {"work_mem": "'64kB'", "hash_mem_multiplier": 1}

# What the plans of each operator's queries must show between them.
EXPECTED = {
    "join": {"Inner", "Left", "Full", "Join Filter", "Hash Join spilled"},
    "semi_join": {"Semi", "Anti", "Hash Join spilled"},
    "grouping": {"Aggregate", "Grouping Sets", "Aggregate spilled", "Workers"},
    "star": {"grouped before a join"},
    "distinct": {"Aggregate", "Unique", "Sort spilled"},
    "set_operation": {"SetOp", "Append"},
    "limit": {"Limit", "Sort"},
    "window": {"Window", "Sort spilled"},
    "subquery": {"Subquery"},
    "cte": {"CTE Scan", "Executor spilled"},
    "lateral": {"rescanned"},
}


def directly(session, query):
    return session.rows(query.sql)


def by_generic_plan(session, query):
    """The second run finds the plan as the first left it."""
    text, values = query.with_parameters()
    arguments = f"({', '.join(values)})" if values else ""
    session.execute(f"PREPARE q AS {text}")
    session.execute(f"EXPLAIN EXECUTE q{arguments}")
    rows = session.rows(f"EXECUTE q{arguments}")
    session.execute("DEALLOCATE q")
    return rows


def by_cursor(session, query):
    session.execute(f"DECLARE c NO SCROLL CURSOR FOR {query.sql}")
    return session.rows("FETCH 3 c") + session.rows("FETCH 1500 c") + session.rows("FETCH ALL c")


def backwards(session, query):
    session.execute(f"DECLARE c SCROLL CURSOR FOR {query.sql}; MOVE 5 c; MOVE ABSOLUTE 0 c; MOVE ALL c")
    return session.rows("FETCH BACKWARD ALL c")[::-1]


def without(*names):
    return {f"paimon_fdw.enable_{name}": "off" for name in names}


PROFILES = {
    "default": ({}, directly),
    "small": (SMALL, directly),
    "parallel": (PARALLEL, directly),
    "generic": ({"plan_cache_mode": "force_generic_plan"}, by_generic_plan),
    "cursor": (SMALL, by_cursor),
    "scroll": ({}, backwards),
    "workers": (IN_WORKERS, directly),
    "small_team": (SMALL | IN_WORKERS | {"parallel_leader_participation": "on"}, directly),
    "partly_divided": (IN_WORKERS | {"parallel_setup_cost": 5}, directly),
    "no_workers": (PARALLEL | {"max_parallel_workers": 0}, directly),
    "row_joins": (without("hash_join", "sort") | {"enable_nestloop": "off"}, directly),
    "row_groups": (without("aggregate_pushdown", "window"), directly),
}


def features(plan):
    for node in walk(json.loads(plan)[0]["Plan"]):
        if node.get("Workers Launched"):
            yield "Workers"
        if not (name := node.get("Custom Plan Provider", "").removeprefix("Paimon ")):
            continue
        yield from (name, node.get("Join Type"), *node)
        if node.get("Spilled") or node.get("Groups Spilled"):
            yield f"{name} spilled"
        if name == "Hash Join" and any(
            side.get("Custom Plan Provider") == "Paimon Aggregate" for side in node["Plans"]
        ):
            yield "grouped before a join"
        if node["Actual Loops"] > 1:
            yield "rescanned"


def check(lake, query, expected, profile, seen):
    """Adds what the plan shows to `seen`, unless that is None."""
    settings, run = PROFILES[profile]
    story = f"under the profile {profile}: {query.sql}"
    try:
        with lake.transaction():
            lake.execute("".join(f"SET LOCAL {name} = {value};" for name, value in settings.items()))
            found = run(lake, query)
            mode = "VERBOSE" if seen is None else "VERBOSE, ANALYZE, TIMING OFF"
            plan = lake.value(f"EXPLAIN ({mode}, FORMAT JSON) {query.sql}")
    except psycopg.Error as error:
        pytest.fail(f"{error} {story}", pytrace=False)
    if found != expected and (query.is_ordered or Counter(found) != Counter(expected)):
        missing, extra = Counter(expected) - Counter(found), Counter(found) - Counter(expected)
        counts = f"{len(found)} rows for {len(expected)}"
        pytest.fail(f"{counts}, without {list(missing)[:3]}, with {list(extra)[:3]}, {story}", pytrace=False)
    if seen is not None:
        seen.update(features(plan))


@pytest.mark.parametrize("operator", EXPECTED)
def test_operator(lake, heap, pytestconfig, operator):
    """Goes on past the usual number of queries until the plans have shown all that they should, and enough had rows."""
    least = pytestconfig.getoption("queries")
    profiles, seen, with_rows = list(PROFILES), set(), 0
    lake.execute("SET statement_timeout = '60s'")
    for number in range(least + 60):
        query = Generator(Random(f"{pytestconfig.getoption('seed')} {operator} {number}")).query(operator)
        expected = heap.rows(query.sql)
        with_rows += bool(expected)
        chosen = profiles if pytestconfig.getoption("thorough") else {"small", profiles[number % len(profiles)]}
        for profile in sorted(chosen):
            is_watched = profile in ("small", "parallel") and not EXPECTED[operator] <= seen
            check(lake, query, expected, profile, seen if is_watched else None)
        if number + 1 >= least and EXPECTED[operator] <= seen and with_rows > number / 3:
            break
    assert EXPECTED[operator] - seen == set()
    assert with_rows > number / 3
