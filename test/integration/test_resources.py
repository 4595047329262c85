"""Memory stays flat over many queries, large shapes read under low limits, and long work can be cancelled."""

import json
from contextlib import contextmanager, suppress

import psycopg
import pytest

from support import fixtures, leaks, oversized
from support.cluster import Cluster
from support.synthetic import File, SyntheticTable

SLACK = 1_000_000


def is_sanitized(session):
    """ASan holds on to freed memory."""
    return "libasan" in session.value("SELECT pg_read_file('/proc/self/maps')")


def growth(db, statement, times):
    """The memory that a session gains over many statements, once it is warm."""

    def run(count):
        for first in range(0, count, 100):
            db.execute("; ".join(statement.format(n=n) for n in range(first, min(count, first + 100))))
        return leaks.private_memory(db), leaks.resident_memory(db)

    before, after = run(max(5, times // 5)), run(times)
    return max(after[0] - before[0], 0 if is_sanitized(db) else (after[1] - before[1]) // 2)


def test_memory_is_flat_over_lookups(db, pytestconfig):
    db.attach("effects", "keyed")
    times = 100_000 if pytestconfig.getoption("thorough") else 10_000
    assert growth(db, "SELECT * FROM keyed WHERE k = {n} * 7 % 20000", times) < SLACK // 5


def test_memory_is_flat_within_one_statement(db):
    db.attach("effects", "keyed")
    used = "(SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE n > 0)"
    rows = db.rows(f"""
        SELECT {used} FROM generate_series(1, 10000) n
        WHERE (SELECT v FROM keyed WHERE k = n % 1000) + n % 2000 = 0""")
    assert len(rows) == 5 and rows[-1][0] - rows[1][0] < SLACK // 5


def test_memory_is_flat_over_failures(db, warehouse):
    db.attach("sales", "orders")
    failing = "DO $$ BEGIN PERFORM 1 / (id - 7) FROM orders WHERE id < 9; EXCEPTION WHEN division_by_zero THEN END $$"
    assert growth(db, failing, 1000) < SLACK // 5
    leaks.assert_nothing_held(db, warehouse)


def test_memory_is_flat_over_wide_scans(db):
    db.attach("extremes", "many_columns")
    assert growth(db, "SELECT max(length(t::text)) FROM many_columns t", 20) < SLACK


@pytest.fixture(scope="module")
def confined(warehouse):
    """A session with 80 descriptors, and 256 MB of private memory unless a sanitizer has mapped terabytes."""
    with Cluster(["max_files_per_process=64"]) as cluster, cluster.connect() as session:
        session.execute("CREATE EXTENSION paimon_fdw")
        session.create_server(warehouse)
        session.attach("extremes")
        limits = "--nofile=80" if is_sanitized(session) else f"--nofile=80 --data={256 << 20}"
        session.execute(f"COPY (SELECT) TO PROGRAM 'prlimit --pid {session.info.backend_pid} {limits} && cat'")
        yield session


def test_many_columns(confined):
    assert confined.rows("SELECT * FROM many_columns WHERE c0 = 1") == [tuple(n + 1 for n in range(1000))]


def test_many_overlapping_files(confined):
    assert confined.rows("SELECT count(*), min(v), max(v) FROM many_files WHERE k < 0") == [(1, 1999, 1999)]
    assert confined.value("SELECT count(*) FROM many_files") == 2001


@contextmanager
def table_of(session, scratch, crafted, columns=(), row_count=1):
    """For one transaction, the table t has this file and no other. Yields the file's name."""

    class Claimed(File):
        name, size, rows = f"data-0.{crafted.extension}", crafted.hole + len(crafted.content), row_count

    table = SyntheticTable(scratch / "d.db/t", columns)
    table.commit([Claimed(0, 1)])
    with table.write(f"part=0/bucket-0/{Claimed.name}", b"").open("wb") as file:
        file.seek(crafted.hole)
        file.write(crafted.content)
    with session.transaction(force_rollback=True):
        session.create_server(scratch, "own")
        session.attach("d", server="own")
        yield Claimed.name


@pytest.mark.parametrize("kind", oversized.FILES)
def test_oversized_files_are_refused(confined, scratch, kind):
    """Neither the cap on memory nor the one on time may be what stops the query."""
    with table_of(confined, scratch, oversized.FILES[kind]) as name:
        before = leaks.cpu_seconds(confined)
        error = confined.error("SELECT n FROM t")
    assert (error.sqlstate, name in error.context) == ("54000", True), error.message_primary
    assert leaks.cpu_seconds(confined) - before < 2


@pytest.mark.parametrize("statement", ["SELECT * FROM t LIMIT 1", "SELECT sum({sum}) FROM t", "ANALYZE t"])
def test_pages_that_are_too_large_together_are_refused(confined, scratch, statement):
    """Each page is within the limits, and all of them are more than the session's cap."""
    columns, rows = [f"c{number}" for number in range(12)], 3 << 20
    with table_of(confined, scratch, oversized.parquet(rows, 8 * rows, columns, rows), columns, rows) as name:
        confined.execute("SET LOCAL paimon_fdw.max_scan_memory = '100MB'")
        assert confined.rows("SELECT c3, c11 FROM t LIMIT 1") == [(0, 0)]
        error = confined.error(statement.format(sum=" + ".join(columns)))
    assert (error.sqlstate, name in error.context) == ("53400", True), error.message_primary
    assert "paimon_fdw.max_scan_memory (102400 kB)" in error.message_primary


def edit_schema(db, scratch, change):
    path = fixtures.copy_table("effects.growing", scratch) / "schema/schema-0"
    path.write_text(change(json.loads(path.read_text())))
    db.create_server(scratch, "copy")
    db.execute("CREATE FOREIGN TABLE t (k int) SERVER copy OPTIONS (database 'effects', \"table\" 'growing')")


@pytest.mark.parametrize("depth", [100, 100_000])
def test_deep_types_are_refused(db, scratch, depth):
    nested = '{"type": "ARRAY", "element": ' * depth + '"INT"' + "}" * depth
    field = {"id": 1, "name": "deep", "type": "?"}
    edit_schema(
        db, scratch, lambda schema: json.dumps(schema | {"fields": [*schema["fields"], field]}).replace('"?"', nested)
    )
    assert db.error("SELECT k FROM t").sqlstate in ("54000", "0A000", "XX001")


def test_huge_documents_are_refused(db, scratch):
    edit_schema(db, scratch, json.dumps)
    with (scratch / "effects.db/growing/schema/schema-0").open("a") as schema:
        schema.truncate(20 << 30)
    assert db.error("SELECT k FROM t").sqlstate == "54000"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM keyed WHERE k = ANY ((SELECT keys FROM lists)::bigint[])",
        "SELECT count(*) FROM series WHERE host = ANY ((SELECT keys[:3000] FROM lists)::text[])"
        " AND feature = ANY ((SELECT keys[:3000] FROM lists)::int[]) AND at = ANY ((SELECT keys[:3000] FROM lists)::int[])",
        "SELECT count(pad) FROM (SELECT generate_series(1, 100000000) AS k) wanted JOIN keyed USING (k)",
        "SELECT (SELECT count(DISTINCT v) FROM many_files WHERE v <> n) FROM generate_series(1, 1000) n",
    ],
    ids=["key_list", "cross_product", "join", "merge"],
)
def test_statement_timeout(db, warehouse, query):
    """Counts the backend's own CPU time, which a busy machine does not stretch."""
    db.attach("effects", "keyed", "series")
    db.attach("extremes", "many_files")
    db.execute("CREATE TEMP TABLE lists (keys int[]); ALTER TABLE lists ALTER keys SET STORAGE EXTERNAL")
    db.execute("INSERT INTO lists SELECT array_agg(hashint4(n) / 2) FROM generate_series(1, 1000000) n")
    for milliseconds in (10, 60, 150):
        before = leaks.cpu_seconds(db)
        db.execute(f"SET statement_timeout = {milliseconds}")
        with suppress(psycopg.errors.QueryCanceled):
            db.execute(query)
        db.execute("RESET statement_timeout")
        assert leaks.cpu_seconds(db) - before < milliseconds / 1000 + 0.1
    leaks.assert_nothing_held(db, warehouse)
