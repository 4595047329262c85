"""Queries that the random generator does not make, each compared with its answer on heap tables."""

from collections import Counter

import pytest

ORDERED_TINY = "(SELECT b, i FROM tiny ORDER BY b, i OFFSET 0)"
HOT_AND_COLD = "(SELECT k, 1 AS w FROM keyed UNION ALL SELECT k, 0 FROM local WHERE k > 0)"
SPREAD = "WITH c AS MATERIALIZED (SELECT k * 100003 AS k, i, s FROM facts, generate_series(1, 5))"
SPELLINGS = "(SELECT k, ('a' || repeat(' ', k % 7))::bpchar AS x, round(1, k % 7) AS y FROM keyed)"
EXTREMES = "k, min(x) OVER w, max(x) OVER w, min(y) OVER w, max(y) OVER w"
QUERIES = {
    "cte_read_for_different_columns": f"{SPREAD} SELECT (SELECT sum(k) FROM c), (SELECT max(s) FROM c), count(*) FROM c",
    "cte_also_read_by_postgres": f"{SPREAD} SELECT sum(k), (SELECT i IS NULL FROM c WHERE i = 3 LIMIT 1) FROM c",
    "few_matches_in_a_cte": f"{SPREAD} SELECT c.i, t.s FROM c JOIN tiny t ON c.k = (t.k + 30) * 100003",
    "few_matches_or_none": f"{SPREAD} SELECT c.i, t.k FROM tiny t LEFT JOIN c ON c.k = (t.k + 30) * 100003",
    "more_lookups_than_expected": """
        SELECT g.k, o.n FROM generate_series(1, 9000) o (n) JOIN keyed g ON g.k = o.n % 2300
        WHERE (o.n + g.k) % 2999 = 2 LIMIT 12""",
    "constant_in_rollup": "SELECT 'all', b, count(*) FROM tiny GROUP BY ROLLUP (1, 2)",
    "one_column_as_two_keys": "SELECT k AS x, k AS y, count(*) FROM tiny GROUP BY GROUPING SETS (1, 2)",
    "one_column_as_two_outputs": "SELECT x, y FROM (SELECT k AS x, k AS y FROM tiny) s GROUP BY GROUPING SETS (x, y)",
    "equal_volatile_targets": """
        SELECT a = b, r
        FROM (SELECT gen_random_uuid() AS a, gen_random_uuid() AS b, row_number() OVER (ORDER BY i) AS r FROM tiny) s""",
    "equal_volatile_sort_keys": """
        SELECT a = b FROM (SELECT gen_random_uuid() AS a, gen_random_uuid() AS b FROM tiny ORDER BY 1, 2) s""",
    "initplan_in_hashed_subquery": """
        SELECT o, (SELECT count(*) FROM tiny t WHERE t.k NOT IN (SELECT k FROM keyed WHERE k > (SELECT o * 5)))
        FROM generate_series(1, 4) o""",
    "initplan_in_joined_subquery": """
        SELECT o, (SELECT sum((SELECT count(*) FROM facts f WHERE f.k = t.k AND f.i > (SELECT o * 10))) FROM tiny t)
        FROM generate_series(1, 4) o""",
    "guarded_correlated_key": """
        SELECT k, (SELECT count(*) FROM facts f WHERE abs(f.i) <> 0 AND 100 / f.i = t.k) FROM tiny t""",
    "partly_narrowed_group": f"""
        SELECT * FROM (VALUES (1), (2)) v (k)
        JOIN (SELECT k, 100 / sum(w) FROM {HOT_AND_COLD} u GROUP BY k) s USING (k)""",
    "partly_narrowed_outer_join": """
        SELECT * FROM (VALUES (3), (6)) v (k)
        JOIN (SELECT l.k, 100 / coalesce(r.k, 0) FROM local l LEFT JOIN keyed r USING (k) WHERE l.k > 0 OFFSET 0) s
        USING (k)""",
    "local_rows_past_a_limit": """
        SELECT sum(x) FROM keyed
        JOIN (SELECT g AS k, 1 / (g - 5) AS x FROM generate_series(1, 10) g LIMIT 2) l USING (k)""",
    "window_targets_past_a_limit": "SELECT 100 / (k - 3), row_number() OVER (ORDER BY k) FROM keyed ORDER BY k LIMIT 2",
    "rank_in_a_constant_partition": """
        SELECT * FROM (SELECT k, rank() OVER (PARTITION BY s ORDER BY b) AS r
                       FROM (SELECT * FROM keyed WHERE s = 'a' ORDER BY b, k) z WHERE s = 'a') q
        WHERE r <= 2""",
    "correlated_filter_of_sorted_rows": f"""
        SELECT k, (SELECT count(*) FROM (SELECT DISTINCT ON (b) b FROM {ORDERED_TINY} f WHERE f.i > t.i ORDER BY b) z)
        FROM keyed t WHERE k < 200""",
    "window_on_two_integer_types": "SELECT lag(k) OVER w, max(k::bigint) OVER w FROM keyed WINDOW w AS (ORDER BY k)",
    "window_on_two_text_types": """
        SELECT lag(x) OVER w, max(x) OVER w FROM (SELECT k, s::varchar(50) AS x FROM keyed OFFSET 0) z
        WINDOW w AS (ORDER BY k)""",
    "moving_extremes_of_equal_values": f"SELECT {EXTREMES} FROM {SPELLINGS} z WINDOW w AS (ORDER BY k ROWS 3 PRECEDING)",
    "running_extremes_of_equal_values": f"""
        SELECT {EXTREMES} FROM {SPELLINGS} z, generate_series(1, 9) WINDOW w AS (ORDER BY k)""",
    "window_on_two_float_types": """
        SELECT max(x::float8) OVER (PARTITION BY x) FROM (SELECT (k % 2 + 1)::float4 AS x FROM facts OFFSET 0) z""",
}


@pytest.mark.parametrize("name", QUERIES)
def test_as_on_a_heap(lake, heap, name):
    expected = Counter(heap.rows(QUERIES[name]))
    assert expected
    for memory in ("4MB", "64kB"):
        lake.execute(f"SET work_mem = '{memory}'")
        assert Counter(lake.rows(QUERIES[name])) == expected


def test_a_correlated_key_sees_no_row_that_a_policy_hides(lake):
    with lake.transaction(force_rollback=True):
        lake.execute("""
            CREATE TABLE secrets AS SELECT k, 'secret ' || k AS s, 'Boss' AS owner FROM generate_series(1, 2000) k;
            ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON secrets USING (lower(owner) = current_user);
            CREATE ROLE outsider;
            GRANT USAGE ON SCHEMA lake TO outsider;
            GRANT SELECT ON secrets, keyed, tiny TO outsider;
            SET LOCAL ROLE outsider""")
        matches = "SELECT count(*) FROM secrets x JOIN keyed y ON y.i = x.k WHERE x.k = t.k AND x.s::int = t.i"
        assert lake.value(f"SELECT sum(({matches})) FROM tiny t") == "0"


def test_a_limit_on_a_local_table_calls_no_more_functions(lake):
    lake.execute("CREATE TEMP SEQUENCE calls")
    lake.execute("SELECT z FROM keyed JOIN (SELECT k, nextval('calls') AS z FROM local LIMIT 2) l USING (k)")
    assert lake.value("SELECT currval('calls')") == "2"


def test_a_limit_on_a_local_table_locks_no_more_rows(lake):
    with lake.transaction(force_rollback=True):
        lake.execute("SELECT k FROM keyed JOIN (SELECT k FROM local LIMIT 1 FOR UPDATE SKIP LOCKED) l USING (k)")
        assert lake.value("SELECT count(*) FROM local WHERE xmax = pg_current_xact_id()::xid") == "1"


def test_a_subquery_in_an_aggregate_is_shown_and_ended(lake):
    warnings = []
    lake.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    both = "(SELECT k FROM facts UNION ALL SELECT k FROM local)"
    sql = f"SELECT sum((SELECT count(*) FROM {both} f WHERE f.k = t.k)) FROM tiny t"
    lake.execute(sql)
    assert warnings == []
    assert "facts" in str(lake.rows(f"EXPLAIN {sql}"))


def test_a_rescan_keeps_the_side_of_a_join_that_cannot_change(lake):
    nodes = lake.plan("""
        WITH RECURSIVE r (k) AS (
            SELECT 1
            UNION ALL
            SELECT r.k + 1 FROM r JOIN (SELECT k % 100 AS k FROM facts GROUP BY 1) y USING (k) WHERE r.k < 50)
        TABLE r""")
    reads = [node["Actual Loops"] for node in nodes if "Access" in node]
    assert len(reads) == 1
    assert reads[0] <= 2


def test_a_limit_above_an_aggregate_leaves_its_subqueries_joined(lake):
    sql = "SELECT b, sum((SELECT count(*) FROM facts f WHERE f.i = t.i)) FROM keyed t GROUP BY b LIMIT 1000"
    assert "Paimon Subquery" in str(lake.rows(f"EXPLAIN {sql}"))


@pytest.mark.parametrize("result", ["count(*)", "f.n"])
def test_explain_names_the_parameters_of_a_joined_subquery(lake, result):
    """From PostgreSQL 17, a "$" means that EXPLAIN found no source, which a server with assertions stops for."""
    inner = "FROM facts f WHERE f.k = t.k AND sign(f.n) <> sign(t.n) + (SELECT max(i) FROM tiny)"
    lines = lake.rows(f"EXPLAIN (VERBOSE) SELECT (SELECT {result} {inner}) FROM keyed t")
    plan = "\n".join(line for (line,) in lines)
    assert "Paimon Subquery" in plan
    if lake.info.server_version >= 170000:
        conditions = [line for line in plan.splitlines() if " Filter: " in line]
        assert conditions and all("outer).col" in line and "$" not in line for line in conditions), plan


def test_a_cached_plan_outlives_a_change_of_settings(lake, heap):
    sql = "SELECT b, count(DISTINCT i) FROM facts GROUP BY b"
    lake.execute(f"PREPARE counts AS {sql}")
    lake.execute("EXECUTE counts")
    lake.execute("SET paimon_fdw.enable_aggregate_pushdown = off")
    assert Counter(lake.rows("EXECUTE counts")) == Counter(heap.rows(sql))
