"""Parallel workers share the work of every operator, and agree on what has several right answers."""

import json
from collections import Counter

import psycopg
import pytest

from support import needs
from support.algebra import IN_WORKERS
from support.session import walk

# For each query, a node whose rows the members must divide.
DIVIDED = {
    "SELECT k, count(*), sum(n), min(s) FROM facts GROUP BY k": "Aggregate",
    "SELECT b, count(DISTINCT k), avg(DISTINCT n), max(d) FROM facts GROUP BY b": "Aggregate",
    "SELECT d, count(DISTINCT k), count(DISTINCT s) FROM facts GROUP BY d": "Aggregate",
    "SELECT i, percentile_disc(0.3) WITHIN GROUP (ORDER BY n), string_agg(s, '' ORDER BY s) FROM facts GROUP BY i": "Aggregate",
    "SELECT i, negated_sum(n), bool_or(b), avg(f), sum(f), avg(t - d) FROM facts GROUP BY i": "Aggregate",
    "SELECT b, avg(-(i * 0)::float8), avg((k = 1)::int * 5e-324::float8) FROM facts GROUP BY b": "Aggregate",
    "SELECT i, b, count(*), sum(n) FROM facts GROUP BY CUBE (i, b)": "Aggregate",
    "SELECT count(*) FROM (SELECT k FROM facts EXCEPT ALL SELECT k FROM keyed) s": "SetOp",
    "SELECT count(DISTINCT f.k), sum(DISTINCT f.n), sum(f.i) FROM facts f JOIN tiny USING (b)": "Hash Join",
    "SELECT count(f.k), count(g.k) FROM facts f FULL JOIN keyed g USING (k)": "Hash Join",
    "SELECT sum(k) FROM keyed g WHERE NOT EXISTS (SELECT FROM facts f WHERE f.n = g.n)": "Hash Join",
    "SELECT sum(k) FROM keyed g WHERE n > (SELECT avg(n) FROM facts f WHERE f.k = g.k)": "Aggregate",
    "SELECT k, n * i FROM facts JOIN (SELECT 1 FROM tiny) s ON k < 900 ORDER BY 2, 1 LIMIT 70": "Hash Join",
    "SELECT sum(r * k) FROM (SELECT k, rank() OVER (PARTITION BY d ORDER BY n) AS r FROM facts) s": "Window",
    """SELECT sum(r * c) FROM (SELECT rank() OVER (PARTITION BY i, b ORDER BY n) AS r, count(*) OVER (PARTITION BY i) AS c
                               FROM facts) s""": "Window",
    "SELECT sum(n) FROM (SELECT DISTINCT ON (k) n FROM facts ORDER BY k, n) s": "Unique",
    "WITH c AS (SELECT k, sum(n) AS n FROM facts GROUP BY k) SELECT count(*) FROM c JOIN c d USING (n)": "CTE Scan",
}

# Five keys that each process would choose differently.
ANY_FIVE = "SELECT k FROM keyed ORDER BY hashint4(k + process()) LIMIT 5"
OWN_ROWS = """CREATE FUNCTION pg_temp.own_rows() RETURNS int STABLE PARALLEL RESTRICTED LANGUAGE plpgsql
              AS 'BEGIN RETURN (SELECT count(*) FROM mine); END'"""


@pytest.fixture
def team(lake):
    lake.execute("".join(f"SET {name} = {value};" for name, value in IN_WORKERS.items()))
    return lake


def analyzed(session, sql):
    return list(walk(json.loads(session.value(f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {sql}"))[0]["Plan"]))


@pytest.mark.parametrize("sql", DIVIDED)
def test_work_is_shared(team, heap, sql):
    expected = Counter(heap.rows(sql))
    for memory in ("4MB", "64kB"):
        team.execute(f"SET work_mem = '{memory}'")
        assert Counter(team.rows(sql)) == expected
    nodes = analyzed(team, sql)
    assert nodes[0]["Workers Launched"] > 1
    assert f"Paimon {DIVIDED[sql]}" in {node.get("Custom Plan Provider") for node in nodes if node["Parallel Aware"]}


def test_a_table_is_read_once_and_by_several(team):
    sql = "SELECT count(*) FROM facts, tiny"
    for _ in range(20):
        scan = next(node for node in analyzed(team, sql) if node.get("Relation Name") == "facts")
        shares = [worker["Actual Rows"] for worker in scan["Workers"] if worker["Actual Rows"]]
        assert sum(shares) == 6000
        if len(shares) > 1:
            return
    pytest.fail("one worker always read the whole table")


@pytest.mark.parametrize(
    ("sql", "has_team"),
    [
        (f"SELECT count(DISTINCT c.k) FROM facts, ({ANY_FIVE}) c", True),
        (f"WITH c AS MATERIALIZED ({ANY_FIVE}) SELECT count(DISTINCT c.k) FROM facts, c", True),
        (f"SELECT count(DISTINCT (SELECT sum(k) FROM ({ANY_FIVE}) c) + (k > 0)::int * 0) * 5 FROM facts", True),
        (
            f"SELECT count(DISTINCT g.k) FROM facts f, keyed g WHERE f.k < 9 AND (g.k + f.k * 0 IN ({ANY_FIVE}) OR f.k < 0)",
            False,
        ),
    ],
)
def test_members_agree_on_one_answer(team, sql, has_team):
    assert [team.value(sql) for _ in range(3)] == ["5"] * 3
    assert (analyzed(team, sql)[0].get("Workers Launched", 0) > 0) == has_team


@pytest.mark.parametrize(
    "other",
    [
        "mine",
        "(SELECT k FROM tiny WHERE random() < 2) s",
        "(SELECT k FROM tiny UNION ALL SELECT pg_temp.own_rows() FROM local) s",
        "(SELECT k FROM tiny WHERE s < (SELECT string_agg(s, '') || 'z' FROM local WHERE k = 3)) s",
    ],
)
def test_what_workers_cannot_run_keeps_them_away(team, heap, other):
    sql = f"SELECT count(*) FROM facts JOIN {other} USING (k)"
    for session in (team, heap):
        session.execute(f"CREATE TEMP TABLE mine AS TABLE tiny; {OWN_ROWS}")
    assert team.value(sql) == heap.value(sql)
    assert "Workers Planned" not in analyzed(team, sql)[0]


@pytest.mark.parametrize(
    "condition",
    [
        "k NOT IN (SELECT k FROM keyed WHERE k > {})",
        "k NOT IN (SELECT max(k) FROM keyed WHERE k > {} GROUP BY i)",
        "i > (SELECT avg(i) FROM keyed g WHERE g.k = f.k AND g.k > {})",
        "i > (SELECT count(*) FROM local l WHERE l.k = f.k AND l.k > {})",
    ],
)
def test_workers_read_the_leaders_version_in_a_nested_subquery(team, heap, condition):
    """The transaction's own rows are in no version that a worker could find for itself."""
    sql = f"SELECT count(*) FROM facts f WHERE {condition.format('(SELECT max(k) FROM tiny)')}"
    with team.transaction(force_rollback=True), heap.transaction(force_rollback=True):
        for session in (team, heap):
            session.execute("INSERT INTO tiny (k) VALUES (777)")
        assert team.value(sql) == heap.value(sql)
        nodes = analyzed(team, sql)
    assert nodes[0]["Workers Launched"] > 1
    assert [node.get("Parent Relationship") for node in nodes].count("InitPlan") == 1


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM local WHERE b OR k IN (SELECT k FROM facts)",
        "SELECT count(*) FROM facts f WHERE EXISTS (SELECT FROM local l WHERE l.k = f.k AND l.i > f.i) OR b",
        "SELECT y.s, count(*) FROM (TABLE facts UNION ALL TABLE much_overrated) x JOIN overrated y USING (k) GROUP BY 1",
    ],
)
def test_each_node_counts_only_its_own_runs(team, sql):
    nodes = analyzed(team, sql)
    assert nodes[0]["Workers Launched"] > 1
    assert {worker["Actual Loops"] for node in nodes for worker in node["Workers"]} == {1}


def test_a_join_counts_the_pairs_that_workers_reject(team, heap):
    pairs = "SELECT count(*) FROM facts f JOIN keyed g USING (k) WHERE f.k + f.i < g.k + g.i"
    rejected = int(heap.value("SELECT count(*) FROM facts JOIN keyed USING (k)")) - int(heap.value(pairs))
    joins = (node for _ in range(200) for node in analyzed(team, pairs) if "Join Filter" in node)
    join = next(join for join in joins if join["Actual Loops"] > 1)  # one worker may finish before the next starts
    assert abs(join["Rows Removed by Join Filter"] - rejected / join["Actual Loops"]) <= 0.5


def test_a_domain_is_checked_in_the_leader(team):
    with team.transaction(force_rollback=True):
        team.execute(f"CREATE TEMP TABLE mine AS TABLE tiny; {OWN_ROWS}")
        team.execute("CREATE DOMAIN pg_temp.checked AS int CHECK (pg_temp.own_rows() > 0)")
        team.execute("ALTER FOREIGN TABLE lake.tiny ALTER i TYPE pg_temp.checked")
        assert team.value("SELECT count(DISTINCT i) > 1 FROM tiny") == "t"
        assert len(team.rows("SELECT i FROM tiny")) == 30


def test_one_column_with_two_equalities(team, heap):
    if not needs.has_icu(team):
        pytest.skip("the server was built without ICU")
    sql = "SELECT count(DISTINCT s), count(DISTINCT s COLLATE any_case) FROM facts"
    team.execute("CREATE COLLATION public.any_case (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    try:
        assert team.rows(sql) == heap.rows(sql)
    finally:
        team.execute("DROP COLLATION any_case")


@pytest.mark.parametrize(("operator", "exchanges"), [("INTERSECT", 1), ("EXCEPT", 1), ("EXCEPT ALL", 3)])
def test_a_set_operation_exchanges_distinct_inputs_once(team, heap, operator, exchanges):
    """The groups fit in memory, so what is spilled is what is exchanged."""
    sql = f"SELECT count(*) FROM (SELECT DISTINCT k, b FROM facts {operator} SELECT DISTINCT k * 2, b FROM facts) s"
    assert team.value(sql) == heap.value(sql)
    team.execute("SET max_parallel_workers = 0; SET work_mem = '64kB'; SET hash_mem_multiplier = 64")
    assert team.value(sql) == heap.value(sql)
    assert sum(node.get("Groups Spilled", 0) > 0 for node in analyzed(team, sql)) == exchanges


@pytest.mark.parametrize("value", ["round(1, {})", "repeat(' ', {})::bpchar", "make_interval(0, 0, 0, {0}, -24 * {0})"])
def test_a_distinct_input_gives_one_of_its_equal_values(team, heap, value):
    spelled = f"SELECT k, concat(x) FROM (SELECT DISTINCT k, {value.format('abs(coalesce(i, 0))')} FROM facts) s (k, x)"
    sql = f"SELECT count(*) FROM ({spelled} EXCEPT SELECT k, s FROM nothing) z"
    team.execute("SET work_mem = '64kB'")
    assert team.value(sql) == heap.value(sql)


def test_a_subquery_keeps_its_order(team, heap):
    sql = "SELECT k + 0 FROM (SELECT DISTINCT ON (k) k, s FROM facts, generate_series(1, 9) ORDER BY k, s) z"
    assert team.rows(sql) == heap.rows(sql)


def test_a_query_that_is_stopped_computes_no_more(team):
    """The rows of `facts` come one file after another, and the last file's would fail."""
    last = "1 / (b IS TRUE)::int"
    team.execute("SET search_path = lake, public")
    assert team.value(f"WITH c AS MATERIALIZED (SELECT {last} FROM facts) SELECT * FROM c LIMIT 1") == "1"
    team.execute(f"DO 'DECLARE v int; BEGIN SELECT {last} INTO v FROM facts, (SELECT FROM tiny) t; END'")
    with pytest.raises(psycopg.errors.DivisionByZero):
        team.rows(f"SELECT {last} FROM facts, (SELECT FROM tiny) t")


def test_an_error_ends_all_members(team):
    team.execute("SET work_mem = '64kB'; SET parallel_leader_participation = on")
    for number in range(1000, 1010):
        with pytest.raises(psycopg.errors.DivisionByZero):
            team.rows(f"SELECT f.s, sum(1 / (g.k - {number})) FROM facts f FULL JOIN keyed g USING (k) GROUP BY 1")
    assert team.value("SELECT count(*) FROM pg_stat_activity WHERE leader_pid = pg_backend_pid()") == "0"


def test_a_query_that_ends_soon_launches_none(team):
    """At this cost of a worker's start, the leader works alone for minutes."""
    team.execute("""CREATE FUNCTION pg_temp.dear(int) RETURNS bool STABLE PARALLEL SAFE COST 1e9 LANGUAGE plpgsql
                    AS 'BEGIN RETURN true; END'""")
    team.execute("SET parallel_setup_cost = 1e7; SET parallel_leader_participation = on")
    top = analyzed(team, "SELECT k, count(*) FROM lake.facts WHERE pg_temp.dear(k) GROUP BY k")[0]
    assert (top["Workers Planned"], top["Workers Launched"]) == (3, 0)
