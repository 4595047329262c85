"""Foreign tables with the parts of PostgreSQL that need several sessions, databases or clusters."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import Cluster
from support.fixtures import copy_table, java_rows
from support.session import Session

ORDERS = {row[0]: row for row in java_rows("sales.orders")}
LOOKUP = "SELECT id, status FROM orders WHERE id IN (7, 1042, 99871) ORDER BY id"
FOUND = [(id_, ORDERS[id_][2]) for id_ in (7, 1042, 99871)]
PLANS = {
    "default": "",
    "nested_loop": "SET paimon_fdw.enable_batched_join = off; SET enable_hashjoin = off; SET enable_mergejoin = off",
    "hash_join": "SET paimon_fdw.enable_batched_join = off; SET enable_nestloop = off; SET enable_mergejoin = off",
}


@pytest.mark.parametrize("format_", ["plain", "custom"])
def test_dump_and_restore(cluster, database, db, format_):
    db.attach("sales", views="reports")
    db.execute("ALTER FOREIGN TABLE orders RENAME amount TO total")
    db.execute("CREATE MATERIALIZED VIEW statuses AS SELECT status, count(*) FROM orders GROUP BY 1")
    dump, restored = cluster.folder / f"{database}.dump", f"{database}_restored"
    cluster.run("pg_dump", "--format", format_, "--file", dump, database)
    db.execute(f"CREATE DATABASE {restored}")
    if format_ == "plain":
        cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "--file", dump, restored)
    else:
        cluster.run("pg_restore", "--exit-on-error", "--dbname", restored, dump)
    with cluster.connect(restored) as session:
        assert session.rows(LOOKUP) == FOUND
        assert session.value("SELECT count(*) FROM reports.orders") == len(ORDERS)
        assert session.value("SELECT sum(count) FROM statuses") == len(ORDERS)
        assert session.value("SELECT obj_description('orders'::regclass)") == "One row for each order"


def test_restore_needs_no_warehouse(cluster, database, db, scratch):
    db.attach("sales")
    db.execute(f"ALTER SERVER lake OPTIONS (SET warehouse '{scratch}/not-mounted-yet')")
    dump = cluster.folder / f"{database}.dump"
    cluster.run("pg_dump", "--format=custom", "--file", dump, database)
    cluster.run("pg_restore", "--exit-on-error", "--clean", "--dbname", database, dump)
    assert "not-mounted-yet" in db.error(LOOKUP).message_primary


def test_a_materialized_view_can_be_filled_after_a_restore(cluster, database, db, scratch):
    """As docs/operations.md describes for a warehouse that cannot be reached yet."""
    db.attach("sales")
    db.execute("CREATE MATERIALIZED VIEW statuses AS SELECT status, count(*) FROM orders GROUP BY 1")
    db.execute(f"ALTER SERVER lake OPTIONS (SET warehouse '{scratch}')")
    dump, contents = cluster.folder / f"{database}.dump", cluster.folder / f"{database}.list"
    cluster.run("pg_dump", "--format=custom", "--file", dump, database)
    restore = ["pg_restore", "--clean", "--dbname", database, dump]
    with pytest.raises(RuntimeError, match="errors ignored on restore: 1"):
        cluster.run(*restore)

    entries = cluster.run("pg_restore", "--list", dump).splitlines(keepends=True)
    contents.write_text("".join(entry for entry in entries if "MATERIALIZED VIEW DATA" not in entry))
    cluster.run(*restore, "--single-transaction", "--use-list", contents)
    assert db.error("TABLE statuses").sqlstate == "55000"
    copy_table("sales.orders", scratch)
    db.execute("REFRESH MATERIALIZED VIEW statuses")
    assert db.value("SELECT sum(count) FROM statuses") == len(ORDERS)


def test_dump_with_foreign_data(cluster, database, db):
    db.attach("sales", "orders")
    dump = cluster.run("pg_dump", "--data-only", "--include-foreign-data=lake", database)
    assert sum(line.count("\t") == 4 for line in dump.splitlines()) == len(ORDERS)


def test_hot_standby(cluster, database, db):
    db.attach("sales")
    standby = Cluster()
    cluster.run("pg_basebackup", "-D", standby.data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
    with standby, standby.connect(database) as session:
        assert session.value("SELECT pg_is_in_recovery()")
        assert session.rows(LOOKUP) == FOUND
        assert session.scan(LOOKUP)["Manifest Cache"] == "hit"
        assert session.value("SELECT count(*) FROM orders JOIN customers c ON c.id = customer_id") == len(ORDERS)


def test_gateway(cluster, database, db):
    """A server without paimon_fdw reaches the lake through postgres_fdw, as docs/install.md describes."""
    db.attach("sales")
    with Cluster() as managed, managed.connect() as session:
        session.execute(f"""
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER gateway FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{cluster.port}',
                dbname '{database}', fetch_size '10000', use_remote_estimate 'true');
            CREATE USER MAPPING FOR CURRENT_USER SERVER gateway OPTIONS (user 'postgres');
            IMPORT FOREIGN SCHEMA public FROM SERVER gateway INTO public;
            CREATE TABLE wanted AS SELECT unnest(ARRAY[7, 1042, 99871]::bigint[]) AS id""")
        assert session.rows(LOOKUP) == FOUND
        batched = "SELECT id, status FROM orders WHERE id = ANY (ARRAY(SELECT id FROM wanted)) ORDER BY id"
        assert session.rows(batched) == FOUND
        assert "= ANY ($1" in str(session.rows(f"EXPLAIN VERBOSE {batched}"))
        totals = "SELECT status, count(*) FROM orders GROUP BY status"
        assert sorted(session.rows(totals)) == sorted(db.rows(totals))
        assert "GROUP BY" in str(session.rows(f"EXPLAIN VERBOSE {totals}"))


def after_concurrent_update(cluster, database, db, plan, statement):
    """Runs a statement that waits for a row, while another session points that row at another order."""
    db.attach("sales", "orders")
    db.execute("CREATE TABLE tickets (n int, order_id bigint, created timestamp)")
    db.execute("INSERT INTO tickets VALUES (1, 7), (2, 7), (3, 99871); ANALYZE tickets")
    db.execute(PLANS[plan])
    with cluster.connect(database) as other, ThreadPoolExecutor() as pool:
        with other.transaction():
            other.execute("UPDATE tickets SET order_id = CASE n WHEN 1 THEN 7 ELSE 1042 END WHERE n < 3")
            waiting = pool.submit(db.rows, statement)
            while not (waiting.done() or other.value(f"SELECT pg_blocking_pids({db.info.backend_pid})")):
                time.sleep(0.01)
        return [(n, f"{created:%Y-%m-%dT%H:%M}") for n, created in sorted(waiting.result())]


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE tickets t SET created = o.created FROM orders o WHERE o.id = t.order_id RETURNING n, t.created",
        "SELECT n, o.created FROM tickets t JOIN orders o ON o.id = t.order_id FOR UPDATE OF t",
        "SELECT n, o.created FROM tickets t JOIN orders o ON o.id = t.order_id FOR UPDATE",
    ],
    ids=["update", "lock_local", "lock_both"],
)
def test_concurrent_update(cluster, database, db, plan, statement):
    """As with a heap table, the changed row is checked again against the order that it had been joined with."""
    assert after_concurrent_update(cluster, database, db, plan, statement) == [(1, ORDERS[7][4]), (3, ORDERS[99871][4])]


def test_concurrent_update_from_an_aggregate(cluster, database, db):
    """The subquery runs again for the changed row."""
    statement = (
        "UPDATE tickets SET created = (SELECT max(created) FROM orders WHERE id = order_id) RETURNING n, created"
    )
    expected = [(1, ORDERS[7][4]), (2, ORDERS[1042][4]), (3, ORDERS[99871][4])]
    assert after_concurrent_update(cluster, database, db, "default", statement) == expected


def test_virtual_columns(db):
    """From 18 on, PostgreSQL computes such a column on reading, so nothing may look for it in Paimon."""
    db.attach("sales", "orders")
    add = "ALTER FOREIGN TABLE orders ADD COLUMN twice bigint GENERATED ALWAYS AS (2 * id) VIRTUAL"
    if db.info.server_version < 180000:
        assert db.error(add).sqlstate == "42601"
        return
    db.execute(f"{add}; ANALYZE orders")
    assert db.rows("SELECT twice FROM orders WHERE id = 7 FOR UPDATE") == [(14,)]
    assert db.value("SELECT count(*) FROM paimon_changes(NULL::orders, 0)") == len(ORDERS)
    assert db.rows("SELECT * FROM paimon_sync('lake', 'sales', 'public', add_tables => false)") == []


def test_analyze_keeps_its_sample_within_memory(db):
    db.attach("effects", "wide")
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    for memory in ("64MB", "1MB"):
        db.execute(f"SET maintenance_work_mem = '{memory}'; SET default_statistics_target = 1000; ANALYZE VERBOSE wide")
    roomy, tight = (int(size) for size in re.findall(r"(\d+) rows in sample", str(messages)))
    stored = db.value("SELECT sum(file_size_in_bytes) FROM paimon_files('wide')")
    assert (roomy, tight) == (20000, int(20000 * 2**20 / stored))


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_other_encodings(cluster, warehouse, encoding):
    with cluster.connect() as session:
        session.execute(f'CREATE DATABASE "{encoding}" TEMPLATE template0 ENCODING {encoding}')
    with cluster.connect(encoding) as session:
        session.execute("SET client_encoding = UTF8; CREATE EXTENSION paimon_fdw")
        session.create_server(warehouse)
        session.attach("awkward", "scripts")
        session.attach("sales", "customers")
        assert session.rows("SELECT k, s FROM scripts WHERE k < 3 AND s = 'café'") == [(2, "café")]
        assert session.rows("SELECT k FROM scripts WHERE k < 3 AND s LIKE '%é'") == [(2,)]
        assert session.value("SELECT DISTINCT address ->> 'city' FROM customers WHERE country = 'BR'") == "São Paulo"
        if encoding == "LATIN1":
            assert session.value("SELECT length(s) FROM scripts WHERE k = 2") == 4
            assert session.error("SELECT s FROM scripts").sqlstate == "22P05"
        else:
            assert session.value("SELECT s FROM scripts WHERE k = 3") == "中文"


def test_a_role_cannot_lift_its_limit_on_bytes(cluster, database, db):
    """The library is not preloaded, so each attempt comes before PostgreSQL knows that the setting is guarded."""
    db.attach("effects", "wide")
    role, query = f"{database}_limited", "SELECT count(wide) FROM wide"
    db.execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON wide TO {role}")
    db.execute(f"ALTER ROLE {role} SET paimon_fdw.max_bytes_read = '100kB'")
    with cluster.connect(database, role) as session:
        session.execute("SET paimon_fdw.max_bytes_read = 0")
        assert "paimon_fdw.max_bytes_read (100 kB)" in session.error(query).message_primary

    lifted = {"user": role, "options": "-c paimon_fdw.max_bytes_read=0", "autocommit": True}
    with Session.connect(db.info.dsn, **lifted) as session:
        assert [session.error(query).sqlstate for _ in range(2)] == ["42501"] * 2
    db.execute(f"GRANT SET ON PARAMETER paimon_fdw.max_bytes_read TO {role}")
    with Session.connect(db.info.dsn, **lifted) as session:
        assert session.value(query) == 20000
