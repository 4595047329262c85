"""Fails a query's first read, then its second, and so on until it succeeds; likewise allocations and interrupt checks.

The failures come from test/faults/faults.c. Each is caught in PL/pgSQL while a cursor on another table is open.
"""

import psycopg
import pytest

from support import faults, leaks
from support.algebra import PARALLEL
from support.cluster import Cluster
from support.seaweed import KEYS
from support.session import options_clause
from support.stores import running_store

QUERIES = {
    "lookup": "SELECT * FROM key_dynamic WHERE k = ANY (ARRAY(SELECT k FROM wanted))",
    "vectors": "SELECT * FROM key_vectors WHERE s LIKE '%a%' ORDER BY k LIMIT 5",
    "formats": "SELECT count(*), sum(n), max(s) FROM mixed GROUP BY n % 2 = 0",
    "aggregate": "SELECT status, count(DISTINCT customer_id), sum(amount) FROM orders WHERE id < 900 GROUP BY 1",
    "join": "SELECT c.* FROM generate_series(1, 3) AS n JOIN customers c ON c.id = n",
    "hash_join": "SELECT c.id, o.status FROM customers c FULL JOIN orders o ON o.customer_id = c.id AND o.id < 900"
    " WHERE o.id % 50 = 0",
    "operators": "WITH c AS (SELECT customer_id, status, sum(amount) AS total FROM orders GROUP BY ROLLUP (1, 2))"
    " SELECT status, rank() OVER (ORDER BY total), (SELECT max(total) FROM c b WHERE b.status = c.status) FROM c",
    "sets": "SELECT customer_id FROM orders WHERE id < 900 EXCEPT ALL"
    " (SELECT id FROM customers WHERE country = 'DE' UNION ALL SELECT k FROM growing)",
    "top": "SELECT DISTINCT ON (c.country) c.country, o.id FROM orders o JOIN customers c ON c.id = o.customer_id"
    " WHERE o.id < 900 ORDER BY 1, 2 DESC LIMIT 3",
    "subquery": "SELECT o.id FROM (SELECT * FROM orders ORDER BY amount, id LIMIT 50) o JOIN customers c"
    " ON c.id = o.customer_id WHERE amount < (SELECT avg(amount) FROM orders WHERE customer_id = o.customer_id)",
    "functions": "SELECT md5(status), bit_or(id), string_agg(id::text, '' ORDER BY id),"
    " percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) FROM orders WHERE id < 300 GROUP BY 1",
    "engine": "SELECT * FROM collections",
    "indexes": 'SELECT "int" FROM bitmap WHERE flag',
}
# Each query, and how many of its nodes outgrow 64 kB.
SPILLING = {
    "join": ("SELECT id, max(b.status) FROM orders a JOIN orders b USING (id) GROUP BY 1 ORDER BY 2, 1 OFFSET 9900", 3),
    "window": ("SELECT id, sum(amount) OVER (PARTITION BY customer_id ORDER BY id) FROM orders", 1),
    "sets": ("SELECT id, created FROM orders EXCEPT SELECT id, created FROM orders WHERE id > 900", 1),
    "shared": (
        "WITH c AS MATERIALIZED (SELECT id, amount, created FROM orders)"
        " SELECT count(DISTINCT a.created), sum(b.amount) FROM c a FULL JOIN c b ON b.id = a.id + 7",
        2,
    ),
}
POOL_SIZE = 4 + 16 + 3  # requests in flight, abandoned ones that drain, and idle connections
SQLSTATES = {"read": "58030", "allocation": "53200", "cancel": "57014", "spill": "53100"}

HELPERS = """
CREATE FUNCTION digest(query text, OUT result text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('WITH q AS MATERIALIZED (%s) SELECT md5(string_agg(q::text, %L ORDER BY q::text)) FROM q', query, ',') INTO result;
END $$;

CREATE FUNCTION attempt(query text, kind text, step int, OUT outcome text, OUT failed boolean, OUT afterwards text, OUT other int)
LANGUAGE plpgsql AS $$
DECLARE
    bystander CURSOR FOR SELECT k FROM growing;
    k int;
BEGIN
    OPEN bystander;
    FETCH bystander INTO other;
    IF step % 4 <> 0 THEN
        PERFORM paimon_cache_reset();
    END IF;
    BEGIN
        PERFORM fail_at(kind, step);
        outcome := digest(query);
    EXCEPTION WHEN OTHERS OR query_canceled THEN
        outcome := SQLSTATE;
    END;
    failed := fail_at('', 0);
    afterwards := digest(query);
    LOOP
        FETCH bystander INTO k;
        EXIT WHEN NOT FOUND;
        other := other + k;
    END LOOP;
END $$;
"""


@pytest.fixture(scope="module")
def session(warehouse):
    with Cluster() as cluster, cluster.connect() as session:
        faults.install(cluster, session)
        session.execute(HELPERS)
        session.create_server(warehouse)
        session.attach("sales")
        session.attach("core", "key_dynamic", "key_vectors")
        for database, table in (
            ("formats", "mixed"),
            ("engines", "collections"),
            ("indexes", "bitmap"),
            ("effects", "growing"),
        ):
            session.attach(database, table)
        session.execute("CREATE TABLE wanted AS SELECT k FROM key_dynamic ORDER BY k LIMIT 3")
        yield session


def fail_every_step(session, warehouse, pytestconfig, query, kind):
    """A sample of the steps, spread by the seed; --thorough takes each one. Returns how many failed."""
    query = query.replace("'", "''")
    expected = session.value(f"SELECT digest('{query}')")
    step, injected, memory = 1 + pytestconfig.getoption("seed") % 2, 0, None
    while True:
        ((outcome, failed, afterwards, other),) = session.rows(f"SELECT * FROM attempt('{query}', '{kind}', {step})")
        assert outcome in (expected, SQLSTATES[kind] if failed else expected), step
        assert (afterwards, other) == (expected, 45), step
        leaks.assert_nothing_held(session, warehouse)
        memory = memory or leaks.private_memory(session)
        injected += failed
        if not failed and step % 4:  # every fourth attempt has warm caches, and so fewer steps
            break
        step += 1 if pytestconfig.getoption("thorough") else 1 + step // 4
    assert injected > 0
    assert leaks.private_memory(session) < memory + 200_000
    return injected


@pytest.mark.parametrize("kind", ["read", "allocation", "cancel"])
@pytest.mark.parametrize("name", QUERIES)
def test_fail_every_step(session, warehouse, pytestconfig, record_property, name, kind):
    record_property("injected", fail_every_step(session, warehouse, pytestconfig, QUERIES[name], kind))


def test_the_queries_use_every_operator(session):
    names = {node.get("Custom Plan Provider") for query in QUERIES.values() for node in session.plan(query)}
    operators = "Hash Join,Aggregate,Sort,Limit,Unique,Window,Subquery,CTE Scan,Append,SetOp"
    assert {f"Paimon {name}" for name in operators.split(",")} <= names


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        pytest.param(name, kind, marks=[] if name == "join" or kind == "spill" else pytest.mark.thorough)
        for name in SPILLING
        for kind in ("allocation", "cancel", "spill")
    ],
)
def test_fail_every_step_while_spilling(session, warehouse, pytestconfig, record_property, name, kind):
    query, spills = SPILLING[name]
    session.execute("SET work_mem = '64kB'")
    try:
        assert sum(bool(node.get("Spilled") or node.get("Groups Spilled")) for node in session.plan(query)) >= spills
        record_property("injected", fail_every_step(session, warehouse, pytestconfig, query, kind))
        assert session.rows("SELECT name FROM pg_ls_tmpdir()") == []
    finally:
        session.execute("RESET work_mem")


def outcome_in_team(session, query, victim, kind, step):
    """The query's sorted rows, or its SQLSTATE if the fault ends it."""
    if victim == "leader":
        session.execute(f"SELECT fail_at('{kind}', {step})")
    else:
        session.execute(f"SET worker_fault.kind = '{kind}'; SET worker_fault.step = {step}")
    try:
        return sorted(session.rows(query))
    except psycopg.Error as error:
        assert not session.broken and "timeout" not in str(error), (step, error)
        return error.sqlstate
    finally:
        session.execute("SELECT fail_at('', 0); SET worker_fault.kind = ''")


@pytest.mark.parametrize("kind", ["allocation", "cancel", "spill"])
@pytest.mark.parametrize("victim", ["leader", "worker"])
@pytest.mark.parametrize(
    "name", ["join", *(pytest.param(name, marks=pytest.mark.thorough) for name in [*SPILLING][1:])]
)
def test_fail_one_member_of_a_team(session, warehouse, pytestconfig, record_property, name, victim, kind):
    """The other members must not wait for it. Its share varies between runs, so the steps are always a sample."""
    query = SPILLING[name][0]
    expected = sorted(session.rows(query))
    settings = PARALLEL | {"max_parallel_workers_per_gather": 2, "parallel_leader_participation": victim == "leader"}
    settings |= {"work_mem": "64kB", "statement_timeout": "30s"}
    session.execute("".join(f"SET {setting} = '{value}';" for setting, value in settings.items()))
    try:
        assert session.plan(query)[0]["Workers Launched"] > 0
        step, injected, misses = 1, 0, 0
        while misses < 2 or not injected:
            outcome = outcome_in_team(session, query, victim, kind, step)
            assert outcome in (expected, SQLSTATES[kind]), step
            assert session.rows("SELECT name FROM pg_ls_tmpdir()") == [], step
            leaks.assert_nothing_held(session, warehouse)
            if outcome == expected:
                misses += 1
                assert injected or misses < 20, "the fault was never reached"
            else:
                injected, misses = injected + 1, 0
                step += 1 + step // 8 if pytestconfig.getoption("thorough") else 2 * step
        record_property("injected", injected)
    finally:
        session.execute("RESET ALL")


@pytest.mark.parametrize("kind", ["cache write", "torn write", "read"])
def test_fail_every_step_of_the_disk_tier(session, warehouse, pytestconfig, record_property, kind):
    """A query's first run fills the tier and its second reads it. Neither may notice a fault there."""
    query = "SELECT * FROM orders WHERE customer_id < 40"
    digest = f"SELECT digest('{query}')"
    expected = session.value(digest)
    session.execute(f"SELECT paimon_cache_reset(); {digest}")
    assert session.scan(query)["Disk Cache Hits"] > 0

    step, injected = 1, 0
    session.execute("SET paimon_fdw.max_staleness = '1h'")  # so that the second run reads no file of the table
    try:
        while True:
            session.execute("SELECT paimon_cache_reset()")
            if kind == "read":
                session.execute(digest)
            session.execute(f"SELECT fail_at('{kind}', {step})")
            assert session.value(digest) == expected, step
            if not session.value("SELECT fail_at('', 0)"):
                break
            assert session.value(digest) == expected, step
            leaks.assert_nothing_held(session, warehouse)
            injected += 1
            step += 1 if pytestconfig.getoption("thorough") else 1 + step // 4
    finally:
        session.execute("RESET paimon_fdw.max_staleness")
    assert injected > 0
    record_property("injected", injected)


@pytest.mark.parametrize("kind", ["allocation", "cancel"])
def test_fail_every_step_on_a_store(session, warehouse, pytestconfig, record_property, kind):
    """Failures strike while requests are signed, in flight and taken in. Reads fail in test_stores.py."""
    session.execute("DROP SERVER IF EXISTS cloud CASCADE; SET paimon_fdw.max_connections = 4")
    session.create_server("s3://lake/warehouse", "cloud", endpoint=running_store().url, region="us-east-1")
    session.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER cloud{options_clause(KEYS)}")
    session.attach("history", "tags", server="cloud")
    before = len(leaks.open_sockets(session))
    record_property("injected", fail_every_step(session, warehouse, pytestconfig, "TABLE tags", kind))
    assert len(leaks.open_sockets(session)) <= before + POOL_SIZE
