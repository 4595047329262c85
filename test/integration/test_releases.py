"""Released SQL scripts stay as they are, and what a released version stored keeps working."""

import hashlib
import json

import pytest

from support.fixtures import ROOT

# Each released version, with its script and that script's SHA-256.
RELEASED = {
    "1.0": ("paimon_fdw--1.0.sql", "9b1345d6591ef8d8f6a28c3b2916f9e0574ea5bcbb36d106fd8627f55d2b92f3"),
}


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_script_is_frozen(version):
    script, checksum = RELEASED[version]
    assert hashlib.sha256((ROOT / script).read_bytes()).hexdigest() == checksum, "write an upgrade script instead"


# Something of every function and view of 1.0, and of every kind of plan.
STATEMENTS = [
    "SELECT id, status FROM orders WHERE id IN (7, 1042) ORDER BY 1",
    "SELECT status, count(*) FROM reports.orders GROUP BY 1 ORDER BY 1",
    "SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer_id",
    "SELECT * FROM paimon_databases('lake')",
    "SELECT * FROM paimon_tables('lake', 'sales')",
    "SELECT * FROM paimon_sync('lake', 'sales', 'public')",
    "SELECT kind, (data).id FROM paimon_changes(NULL::orders, 3, 4) ORDER BY 2",
    "SELECT count(*) FROM paimon_changes(row_type => NULL::orders, from_snapshot => 3)",
    "TABLE changed",
    *(
        f"SELECT count(whole) FROM paimon_{name}('orders') whole"
        for name in ("snapshots", "schemas", "options", "tags", "branches", "partitions", "files", "manifests")
    ),
    "SELECT paimon_cache_reset(), paimon_prewarm('orders')",
    "SELECT table_name FROM paimon_cache",
    "SELECT cache FROM paimon_cache_stats WHERE cache IN ('manifest', 'page') AND capacity_bytes > 0 ORDER BY 1",
    "SELECT scans > 0 FROM paimon_stat_tables WHERE relation = 'orders'::regclass",
]

# What a user could tell of the extension's objects.
OBJECTS = """
    WITH member AS (SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name FROM pg_depend
                    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'paimon_fdw'))
    SELECT name, pg_get_functiondef(p.oid), p.proacl::text, pg_get_viewdef(c.oid), c.relacl::text, c.reloptions,
           (SELECT array_agg(format('%s %s', attname, format_type(atttypid, atttypmod)) ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)
    FROM member
    LEFT JOIN pg_proc p ON (classid, objid) = ('pg_proc'::regclass, p.oid)
    LEFT JOIN pg_class c ON (classid, objid) = ('pg_class'::regclass, c.oid)
    ORDER BY 1"""


def install(db, warehouse, version):
    db.execute("DROP EXTENSION paimon_fdw CASCADE; DROP SCHEMA IF EXISTS reports")
    db.execute(f"CREATE EXTENSION paimon_fdw VERSION '{version}'")
    db.create_server(warehouse)
    db.attach("sales", views="reports")
    db.execute("CREATE VIEW changed AS SELECT count(*) FROM paimon_changes(NULL::orders, 3, 4)")


def current_version(db):
    return db.value("SELECT default_version FROM pg_available_extensions WHERE name = 'paimon_fdw'")


def test_the_archive_names_the_current_version(db):
    assert json.loads((ROOT / "META.json").read_text())["version"].startswith(f"{current_version(db)}.")


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_version_works_before_and_after_its_update(db, warehouse, version):
    install(db, warehouse, current_version(db))
    expected = {sql: db.rows(sql) for sql in STATEMENTS}
    assert all(rows or "paimon_sync" in sql for sql, rows in expected.items())

    install(db, warehouse, version)
    assert {sql: db.rows(sql) for sql in STATEMENTS} == expected
    db.execute("ALTER EXTENSION paimon_fdw UPDATE")
    assert {sql: db.rows(sql) for sql in STATEMENTS} == expected


@pytest.mark.parametrize("version", RELEASED)
def test_an_updated_version_has_the_objects_of_a_fresh_one(db, warehouse, version):
    fresh = db.rows(OBJECTS)
    install(db, warehouse, version)
    db.execute("ALTER EXTENSION paimon_fdw UPDATE")
    assert len(fresh) > 20 and db.rows(OBJECTS) == fresh


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_versions_dump_restores(cluster, database, db, warehouse, version):
    """The file is what pg_dump wrote of a database of that release, which had each of its options."""
    dump = cluster.folder / f"{database}.sql"
    dump.write_text((ROOT / f"test/integration/dumps/{version}.sql").read_text().replace("/warehouse", str(warehouse)))
    db.execute("DROP EXTENSION paimon_fdw CASCADE")
    cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "--single-transaction", "--file", dump, database)

    assert db.value("SELECT sum(count) FROM statuses") == db.value("SELECT count(*) FROM reports.orders") > 0
    assert db.value("TABLE changed") > 0
    assert db.value("SELECT count(*) FROM audited") > db.value("SELECT count(*) FROM share") > 0
    assert db.value("SELECT count(city) FROM cities") > 0
    assert db.value(
        "SELECT has_function_privilege('pg_monitor', 'paimon_changes(anyelement, bigint, bigint)', 'EXECUTE')"
    )

    # A moment that could mean two is restored, and refused until it is put right.
    assert "ambiguous" in db.error("TABLE unclear").message_primary
    db.execute("ALTER FOREIGN TABLE unclear OPTIONS (SET as_of '2100-02-01')")
    assert db.value("SELECT count(*) FROM unclear") == db.value("SELECT count(*) FROM orders")
