"""What the executor does in another way than PostgreSQL keeps its rows, its errors and its side effects."""

from collections import Counter

import psycopg
import pytest

# The table `facts` has many rows with the key 7, which `tiny` and `keyed` have too.
SCALAR = "(SELECT i FROM facts f WHERE f.k = t.k)"
ONCE = "t.k IN (SELECT k FROM facts GROUP BY k HAVING count(*) = 1)"
STAR = "(TABLE facts UNION ALL TABLE much_overrated) f JOIN overrated d USING (k)"  # which finds no key 7
FAILING = [
    f"SELECT {SCALAR} FROM keyed t",
    f"SELECT count(*) FROM keyed t WHERE t.k <> 7 OR {SCALAR} > 0",
    "SELECT (SELECT sum(100 / (f.k - 7)) FROM facts f WHERE f.k = t.k) FROM tiny t",
    "SELECT (SELECT k FROM facts WHERE k = 7), count(*) FROM tiny",
    "SELECT k FROM tiny ORDER BY i LIMIT (SELECT -1)",
    "SELECT ntile(0) OVER (ORDER BY k) FROM tiny",
    "SELECT nth_value(k, 0) OVER (ORDER BY k) FROM tiny",
    "SELECT sum(k) OVER (ORDER BY k ROWS -1 PRECEDING) FROM tiny",
    "SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY f) FROM tiny",
]
SPARED = [
    f"SELECT {SCALAR} FROM keyed t WHERE {ONCE}",
    f"SELECT CASE WHEN {ONCE} THEN {SCALAR} END FROM keyed t",
    f"SELECT count(*) FROM keyed t WHERE NOT {ONCE} OR {SCALAR} > 0",
    f"SELECT coalesce(t.k, {SCALAR}), t.k > 0 OR {SCALAR} > 0, t.k < 0 AND {SCALAR} > 0 FROM keyed t",
    f"SELECT CASE t.k % 1 WHEN 0 THEN 0 ELSE {SCALAR} END, (t.k, t.k) < (0, {SCALAR}) FROM keyed t",
    f"SELECT sum({SCALAR}) FILTER (WHERE {ONCE}) FROM keyed t",
    f"SELECT t.k FROM keyed t GROUP BY t.k HAVING CASE WHEN t.k < 0 THEN {SCALAR} > 0 END",
    f"SELECT {SCALAR} FROM nothing t",
    f"SELECT {SCALAR} FROM keyed t ORDER BY k LIMIT 0",
    "SELECT (SELECT sum(100 / (f.k - 7)) FROM facts f WHERE f.k = t.k) FROM keyed t WHERE t.k <> 7",
    "SELECT (SELECT count(*) FROM facts f WHERE f.k = t.k AND f.i > 100 / t.i) FROM tiny t WHERE t.i <> 0",
    "SELECT CASE WHEN k < 0 THEN (SELECT k FROM facts) END FROM keyed",
    "SELECT count(*) FROM nothing WHERE i > (SELECT k FROM facts) + k",
    "SELECT sum(100 / (f.k - 7)) FROM facts f JOIN keyed t ON t.k = f.k AND t.k <> 7",
    f"SELECT d.s, sum(100 / (f.k - 7)) FROM {STAR} GROUP BY 1",
    f"SELECT d.s, sum(f.n / (f.k - 7)) FROM {STAR} GROUP BY 1",
    f"SELECT d.s, count(*) FILTER (WHERE 1 / (f.k - 7) = 0) FROM {STAR} GROUP BY 1",
    f"SELECT d.s, max(CASE WHEN f.k = 7 THEN f.n::numeric(2, 1) END) FROM {STAR} GROUP BY 1",
    f"SELECT d.s, max(CASE WHEN f.k = 7 THEN f.s::date END) FROM {STAR} GROUP BY 1",
    f"SELECT d.s, max(CASE WHEN f.k = 7 THEN (SELECT k FROM facts) END) FROM {STAR} GROUP BY 1",
    "SELECT ntile(0) OVER (ORDER BY k) FROM nothing",
    "SELECT lag(1 / (k - 2200)) OVER (ORDER BY k), lead(1 / (k - 1), 1, 0) OVER (ORDER BY k) FROM keyed",
    "SELECT sum(1 / (k - 2200)) OVER (ORDER BY k ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) FROM keyed",
    "SELECT sum(1 / (k - 50)::float8) OVER (ORDER BY k) FROM keyed LIMIT 3",
    "SELECT * FROM (SELECT lead(k, 1, 1 / (k - 50)) OVER (ORDER BY k) FROM keyed) s LIMIT 3",
    """SELECT * FROM (SELECT row_number() OVER w AS r, sum(1 / (k - 50)) OVER w FROM keyed WINDOW w AS (ORDER BY k)) s
       WHERE r < 4""",
    "WITH unread AS MATERIALIZED (SELECT 1 / (k - 7) FROM facts) SELECT count(*) FROM tiny",
]
UNUSUAL = [
    "SELECT max(q::text) FROM (SELECT b, count(*) FROM facts GROUP BY b) q",
    "WITH c AS MATERIALIZED (SELECT k, i FROM tiny) SELECT c, t FROM c LEFT JOIN keyed t USING (k)",
    "SELECT t.tableoid > 0, count(*) FROM tiny t JOIN keyed USING (k) GROUP BY 1",
    "SELECT count(*) FROM (SELECT FROM tiny UNION SELECT FROM keyed) q",
    "SELECT count(*) FROM (SELECT FROM tiny EXCEPT ALL SELECT FROM nothing) q",
    "SELECT count(*), grouping(k) FROM nothing GROUP BY GROUPING SETS ((), (), k)",
    "SELECT 1 FROM facts HAVING true",
    f"SELECT DISTINCT d.s FROM {STAR}",
    f"SELECT d.s, count(*), avg(f.n) FILTER (WHERE f.i > 99) FROM {STAR} WHERE d.i > 99 GROUP BY ROLLUP (1)",
    "WITH c AS (TABLE facts) SELECT i FROM c WHERE k = 7 UNION ALL SELECT (SELECT count(*) FROM c WHERE k < random() * 0 + 9)",
    "WITH c AS (SELECT k, rank() OVER (ORDER BY i) FROM facts) SELECT * FROM c a, c b WHERE a.k = 1 AND b.k = 2",
    "WITH c AS (SELECT k FROM facts ORDER BY i, k LIMIT 900) SELECT count(*) FROM c a, c b WHERE a.k = 7 AND b.k = 7",
    "WITH c AS (SELECT k, sum(i) FROM facts GROUP BY ROLLUP (k)) SELECT * FROM c a, c b WHERE a.k = 7 AND b.k = 2",
    "WITH c AS (SELECT y.k, t.i FROM tiny t LEFT JOIN keyed y USING (k)) SELECT * FROM c a, c b WHERE a.k = 7 AND b.k = 4294967297",
    "SELECT k, generate_series(1, count(*)) FROM tiny GROUP BY k",
    "SELECT (SELECT count(t.i) FROM nothing HAVING true) FROM tiny t GROUP BY k",
    "SELECT ARRAY(SELECT i FROM keyed WHERE k < t.k ORDER BY 1) FROM tiny t",
    "SELECT (SELECT count(*) FROM keyed y WHERE y.k = t.k AND r.b) FROM tiny t JOIN keyed r USING (k)",
    "SELECT (SELECT count(*) FROM local y WHERE y.k = t.k) FROM tiny t ORDER BY 1",
    "SELECT (SELECT (SELECT count(*) FROM facts WHERE k = t.k AND i < y.i) FROM keyed y WHERE y.k = t.k) FROM tiny t",
    "SELECT t.k FROM tiny t JOIN keyed y ON y.k = t.k AND t.i NOT IN (SELECT 2 UNION SELECT y.i - 7)",
    "SELECT k FROM tiny WHERE (k, i) NOT IN (SELECT k, i FROM facts WHERE k < 12 AND k <> 7)",
    "SELECT k, k NOT IN (SELECT k FROM nothing), k IN (SELECT k FROM facts) FROM tiny",
    "SELECT k, EXISTS (SELECT FROM tiny y WHERE y.k = f.k), NOT EXISTS (SELECT FROM keyed y WHERE y.k = f.k) FROM facts f",
    "SELECT count(*) FROM facts f WHERE b OR NOT EXISTS (SELECT FROM tiny y WHERE y.k = f.k)",
    "SELECT a.k, b.k FROM tiny a FULL JOIN nothing b ON false",
    "SELECT a.k, b.k FROM tiny a LEFT JOIN tiny b ON a.k IS NOT DISTINCT FROM b.k AND a.i < b.i",
    "SELECT count(*) FROM facts a JOIN tiny b ON a.d = date_trunc('day', b.t) AND a.n::float8 > b.i",
    "WITH RECURSIVE r (k) AS (SELECT 1 UNION SELECT t.i FROM r JOIN facts t USING (k)) TABLE r",
    "WITH RECURSIVE c AS MATERIALIZED (TABLE facts), r (k) AS (SELECT 1 UNION SELECT i FROM r JOIN c USING (k)) TABLE r",
    "SELECT g, (WITH c AS (SELECT k FROM tiny WHERE k < g) SELECT count(*) FROM c a, c b) FROM generate_series(1, 5) g",
    "SELECT sum(i) OVER (ORDER BY k RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING) FROM tiny",
    "SELECT lag(k, i % 3, -1) OVER (ORDER BY k, i), rank() OVER (PARTITION BY b ORDER BY i) FROM tiny",
    "SELECT jsonb_object_agg(k, n ORDER BY k), corr(k, k), percentile_disc('{0.1,0.9}'::float8[]) WITHIN GROUP (ORDER BY s) FROM keyed",
    "SELECT var_samp(n * 1e30), stddev_pop(k::bigint << 50), avg(n / 7), sum(t - '2024-01-01') FROM facts GROUP BY b",
]


def outcome(session, sql):
    try:
        return Counter(session.rows(sql))
    except psycopg.Error as error:
        assert not session.broken, sql
        return error.diag.message_primary


@pytest.mark.parametrize("sql", FAILING + SPARED + UNUSUAL, ids=lambda sql: sql[:70])
def test_as_on_a_heap(lake, heap, sql):
    expected = outcome(heap, sql)
    assert isinstance(expected, str) == (sql in FAILING), expected
    for memory in ("4MB", "64kB"):
        lake.execute(f"SET work_mem = '{memory}'")
        assert outcome(lake, sql) == expected
    lake.execute(f"EXPLAIN (VERBOSE, ANALYZE {sql not in FAILING}) {sql}")


def test_a_cte_reads_only_the_rows_that_its_readers_name(lake):
    sql = "WITH c AS (SELECT k, max(s) FROM keyed GROUP BY k) SELECT * FROM c a, c b WHERE a.k = 7 AND b.k = 1900"
    assert (lake.scan(sql)["Access"], lake.scan(sql)["Lookup Keys"]) == ("Key Lookup", 2)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(nextval('calls')) FROM facts JOIN keyed USING (k)",
        "SELECT count(*) FROM tiny GROUP BY nextval('calls') + 0 * k",
        "SELECT (SELECT max(nextval('calls')) FROM keyed y WHERE y.k = t.k) FROM tiny t",
        "SELECT nextval('calls') FROM facts ORDER BY i LIMIT 5",
        "WITH c AS (SELECT nextval('calls') FROM facts) SELECT * FROM c LIMIT 3",
        "WITH c AS (SELECT nextval('calls') AS v FROM tiny) SELECT count(*) FROM c a JOIN c b USING (v)",
    ],
)
def test_volatile_functions_are_called_as_often(lake, heap, sql):
    for session in (lake, heap):
        session.execute(f"CREATE TEMP SEQUENCE calls; {sql}")
    assert lake.value("SELECT currval('calls')") == heap.value("SELECT currval('calls')")


@pytest.mark.parametrize(
    ("setting", "node", "sql"),
    [
        ("hash_join", "Hash Join", "SELECT count(*) FROM facts JOIN keyed USING (k)"),
        (
            "aggregate_pushdown",
            "Aggregate",
            "SELECT b, count(*) FROM facts JOIN keyed USING (k, b) GROUP BY 1 ORDER BY 2",
        ),
        ("sort", "Sort", "SELECT sum(i) FROM facts GROUP BY k ORDER BY 1"),
        ("window", "Window", "SELECT rank() OVER (ORDER BY i) FROM facts"),
        ("subquery", "Subquery", "SELECT (SELECT sum(n) FROM facts WHERE i = t.i) FROM keyed t"),
    ],
)
def test_settings(lake, setting, node, sql):
    assert f"Paimon {node}" in str(lake.rows(f"EXPLAIN {sql}"))
    lake.execute(f"SET paimon_fdw.enable_{setting} = off")
    assert f"Paimon {node}" not in str(lake.rows(f"EXPLAIN {sql}"))
