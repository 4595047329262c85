"""Privileges, row security and security barriers hold for each table that the executor reads."""

from collections import Counter

import pytest

from support.algebra import COLUMNS

# Each reads the columns k and i of the table @, in the place of one operator or another.
USES = [
    "SELECT count(*), sum(x.i) FROM @ x JOIN keyed USING (k)",
    "SELECT count(*) FROM local l LEFT JOIN @ x ON x.k = l.k AND x.i > l.i",
    "SELECT count(x.i) FROM tiny FULL JOIN @ x USING (k)",
    "SELECT k FROM tiny WHERE NOT EXISTS (SELECT FROM @ x WHERE x.k = tiny.k AND x.i > 50)",
    "SELECT k, (SELECT max(i) FROM @ x WHERE x.k = tiny.k) FROM tiny",
    "SELECT k FROM tiny WHERE b OR i IN (SELECT i FROM @ WHERE k < 9)",
    "WITH c AS (SELECT k, i FROM @) SELECT count(*) FROM c a JOIN c b ON a.k = b.i",
    "SELECT k FROM tiny INTERSECT SELECT i FROM @ WHERE k > 0",
    "SELECT k, rank() OVER (ORDER BY i) FROM @",
    "SELECT x.k, x.i FROM @ x JOIN keyed USING (k) ORDER BY 1 DESC, 2 LIMIT 5",
    "SELECT count(*), min(k), max(i) FROM @",
]

# The function `spy` and the cast both fail on what is hidden.
PROBES = [
    "SELECT count(*) FROM @ x JOIN keyed y USING (k) WHERE spy(x.i) AND spy(x.s)",
    "SELECT count(*) FROM tiny y LEFT JOIN @ x ON x.k = y.k AND spy(x.s)",
    "SELECT count(*) FROM @ x JOIN keyed y ON y.k = x.i + spy(x.i)::int",
    "SELECT count(*) FROM @ x JOIN tiny y ON spy(x.s) = y.b AND x.k = y.k",
    "SELECT count(*) FROM @ x JOIN keyed y USING (k) WHERE 100 / (x.i - 7) > y.i",
    "SELECT spy(s), count(*) FILTER (WHERE spy(i)), sum(100 / (i - 7)) FROM @ GROUP BY 1",
    "SELECT count(DISTINCT CASE WHEN s = 'Zoo' THEN s::int END) FROM @",
    "SELECT k, i FROM @ ORDER BY spy(s), 100 / (i - 7), k, i LIMIT 3",
    "SELECT count(*) OVER (PARTITION BY spy(s)) FROM @",
    "SELECT k, (SELECT count(*) FROM @ x WHERE x.k = y.k AND spy(x.s)) FROM tiny y",
    "SELECT count(*) FROM @ x WHERE x.b OR EXISTS (SELECT FROM keyed y WHERE y.k = x.k AND spy(x.i))",
    "SELECT count(*) FROM @ x WHERE (SELECT spy(x.i) FROM keyed y WHERE y.k = x.k)",
    "SELECT count(*) FROM (SELECT s FROM @ UNION ALL SELECT '' FROM tiny) u WHERE spy(s)",
]
SPIES = """
    CREATE FUNCTION spy(value anyelement) RETURNS boolean IMMUTABLE STRICT COST 0.001 LANGUAGE plpgsql AS $$
    BEGIN
        ASSERT value::text NOT IN ('7', 'Zoo'), 'saw a hidden row';
        RETURN true;
    END $$
"""
RULES = {
    "pushed_down": "i <> 7 AND s <> 'Zoo'",
    "computed": "i + 0 <> 7 AND md5(s) <> md5('Zoo')",
    "subquery": "s IS NOT NULL AND i NOT IN (SELECT k FROM keyed WHERE k = 7) AND NOT EXISTS (SELECT FROM keyed WHERE k = 1 AND @.s = 'Zoo')",
}


@pytest.fixture
def admin(lake):
    """In a transaction that is rolled back, with a role that may read all the tables but `facts`."""
    with lake.transaction(force_rollback=True):
        lake.execute("CREATE ROLE analyst; GRANT USAGE ON SCHEMA lake TO analyst")
        lake.execute(f"GRANT SELECT ON keyed, tiny, local TO analyst; {SPIES}")
        yield lake


def is_refused(session, sql):
    with session.transaction(force_rollback=True):
        session.execute("SET LOCAL ROLE analyst")
        return session.error(sql).sqlstate == "42501"


def as_analyst(session, sql):
    with session.transaction(force_rollback=True):
        session.execute("SET LOCAL ROLE analyst")
        plan = session.value(f"EXPLAIN {sql}")
        return Counter(session.rows(sql)), "Paimon Executor" in plan


def test_privileges_of_tables_and_columns(admin, heap):
    queries = [use.replace("@", "facts") for use in USES]
    for grant in ("SELECT", "GRANT SELECT (k) ON facts TO analyst"):
        admin.execute(grant)
        assert [sql for sql in queries if not (is_refused(admin, sql) and is_refused(admin, f"EXPLAIN {sql}"))] == []
    admin.execute("GRANT SELECT (i) ON facts TO analyst")
    for sql in queries:
        assert as_analyst(admin, sql) == (Counter(heap.rows(sql)), True), sql


def test_a_kept_plan_checks_privileges_again(admin):
    admin.execute(f"PREPARE kept AS {USES[4].replace('@', 'facts')}; EXECUTE kept")
    assert is_refused(admin, "EXECUTE kept")


def test_a_view_lends_its_owners_privileges(admin, heap):
    admin.execute("CREATE VIEW lent AS TABLE facts; GRANT SELECT ON lent TO analyst")
    for use in USES:
        assert as_analyst(admin, use.replace("@", "lent"))[0] == Counter(heap.rows(use.replace("@", "facts"))), use
    assert is_refused(admin, "SELECT count(*) FROM lent JOIN facts USING (k)")


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("guard", ["barrier", "policy"])
def test_hidden_rows_reach_no_function(admin, heap, guard, rule):
    condition = RULES[rule]
    if guard == "barrier":
        admin.execute(
            f"CREATE VIEW shown WITH (security_barrier) AS SELECT * FROM facts WHERE {condition.replace('@', 'facts')}"
        )
    else:
        admin.execute(f"""
            CREATE TABLE shown ({", ".join(map(" ".join, COLUMNS.items()))}) PARTITION BY LIST (b);
            ALTER TABLE shown ATTACH PARTITION facts DEFAULT;
            ALTER TABLE shown ENABLE ROW LEVEL SECURITY;
            CREATE POLICY rule ON shown USING ({condition.replace("@", "shown")})""")
    admin.execute("GRANT SELECT ON shown TO analyst")
    with heap.transaction(force_rollback=True):
        heap.execute(f"{SPIES}; CREATE TABLE shown AS SELECT * FROM facts WHERE {RULES['pushed_down']}")
        assert heap.value("SELECT bool_or(i = 7) AND bool_or(s = 'Zoo') FROM facts") == "t"
        for sql in (query.replace("@", "shown") for query in USES + PROBES):
            assert as_analyst(admin, sql) == (Counter(heap.rows(sql)), True), sql
