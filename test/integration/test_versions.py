"""Which version of a table a statement reads while the table changes, and how plans outlive schemas."""

import json
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from support import fixtures
from support.cluster import Cluster
from support.session import Session, walk

PARALLEL = """SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
    SET parallel_leader_participation = off"""


@pytest.fixture
def growing(db: Session, scratch: Path) -> Path:
    """The table `growing`, whose snapshot n holds the keys below n, at snapshot 4."""
    table = fixtures.copy_table("effects.growing", scratch)
    fixtures.set_latest(table, 4)
    db.create_server(scratch, "own")
    db.attach("effects", "growing", server="own")
    return table


def run_across(cluster: Cluster, db: Session, sql: str, change: Callable[[], None], kind: str = "VOLATILE") -> object:
    """Runs a query that calls pause(), and makes the change while it waits there."""
    db.execute(f"""CREATE FUNCTION pause() RETURNS boolean {kind} PARALLEL SAFE LANGUAGE plpgsql
                  AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END'""")
    results: list[object] = []
    with cluster.connect(db.info.dbname) as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        query = threading.Thread(target=lambda: results.append(db.rows(sql)))
        query.start()
        while query.is_alive() and not gate.value("SELECT count(*) FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        assert query.is_alive(), "the query never paused"
        change()
    query.join()
    return results[0]


def test_a_statement_reads_one_snapshot(cluster: Cluster, db: Session, growing: Path) -> None:
    db.execute("""CREATE FOREIGN TABLE twin (k bigint) SERVER own OPTIONS (database 'effects', "table" 'growing')""")
    sql = "SELECT (SELECT sum(k) FROM growing), pause(), (SELECT sum(k) FROM growing), (SELECT sum(k) FROM twin)"
    assert run_across(cluster, db, sql, lambda: fixtures.set_latest(growing, 10)) == [(6, True, 6, 6)]
    assert db.value("SELECT sum(k) FROM growing") == 45


@pytest.mark.parametrize(("kind", "launcher"), [("VOLATILE", "Gather"), ("STABLE", "Custom Scan")])
def test_workers_read_the_leaders_snapshot(
    cluster: Cluster, db: Session, growing: Path, kind: str, launcher: str
) -> None:
    db.execute(f"SET paimon_fdw.enable_hash_join = {launcher != 'Gather'}")
    db.execute("CREATE TABLE probe AS SELECT n % 10 AS k FROM generate_series(1, 1000) n; ANALYZE probe")
    db.execute("SET enable_memoize = off; SET paimon_fdw.enable_batched_join = off")
    db.execute(f"{PARALLEL}; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off")
    sql = """SELECT (SELECT count(*) FROM growing), count(g.k)
             FROM (SELECT * FROM probe WHERE k < 0 OR pause()) p LEFT JOIN growing g USING (k)"""
    assert run_across(cluster, db, sql, lambda: fixtures.set_latest(growing, 10), kind) == [(4, 400)]
    gather = next(node for node in db.plan(sql) if node.get("Workers Launched"))
    assert gather["Node Type"] == launcher
    assert any("Access" in node and not node["Parallel Aware"] for node in walk(gather))


@pytest.mark.parametrize(("level", "later"), [("READ COMMITTED", 45), ("REPEATABLE READ", 6), ("SERIALIZABLE", 6)])
def test_isolation_levels(db: Session, growing: Path, level: str, later: int) -> None:
    db.execute(f"BEGIN ISOLATION LEVEL {level}; SAVEPOINT first")
    assert db.value("SELECT sum(k) FROM growing") == 6
    db.execute("ROLLBACK TO first")
    fixtures.set_latest(growing, 10)
    assert db.value("SELECT sum(k) FROM growing") == later
    db.execute("COMMIT")
    assert db.value("SELECT sum(k) FROM growing") == 45


@pytest.mark.parametrize("first_use", ["paimon_changes(NULL::growing, 0)", "paimon_files('growing')"])
def test_a_function_holds_the_transaction_too(db: Session, growing: Path, first_use: str) -> None:
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert db.value(f"SELECT count(*) FROM {first_use}") == 4
    fixtures.set_latest(growing, 10)
    assert db.value(f"SELECT count(*) FROM {first_use}") == 4
    assert db.value("SELECT count(*) FROM growing") == 4


TOTAL = """CREATE FUNCTION total(int) RETURNS numeric STABLE PARALLEL SAFE LANGUAGE plpgsql
           AS 'BEGIN RETURN (SELECT sum(k) FROM growing); END';
           CREATE TABLE probe AS SELECT generate_series(1, 1000) AS n; ANALYZE probe"""
TOTALS_IN_WORKERS = "SELECT DISTINCT total(n) FROM probe WHERE total(n) > 0 AND n < 900"


@pytest.mark.parametrize("first_use", ["SELECT total(0)", TOTALS_IN_WORKERS])
def test_a_function_in_a_worker_shares_the_transactions_snapshot(
    cluster: Cluster, db: Session, growing: Path, first_use: str
) -> None:
    db.execute(TOTAL)
    with cluster.connect(db.info.dbname) as fresh:  # whose leader has not loaded the library
        fresh.execute(PARALLEL)
        for total in (6, 45):
            fresh.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT first")
            assert fresh.rows(first_use) == [(total,)]
            fresh.execute("ROLLBACK TO first")
            fixtures.set_latest(growing, 10)
            assert fresh.rows(TOTALS_IN_WORKERS) == fresh.rows("SELECT total(0)") == [(total,)]
            assert any(node.get("Workers Launched") for node in fresh.plan(TOTALS_IN_WORKERS))
            fresh.execute("COMMIT")
    assert list(cluster.data.glob("base/pgsql_tmp/*paimon*")) == []


@pytest.mark.parametrize(
    ("sql", "later"),
    [
        ("SELECT total(1), pause(), total(2)", 6),
        ("SELECT (SELECT sum(k) FROM growing), pause(), total(2)", 6),
        ("SELECT total(1), pause(), (SELECT sum(k) FROM growing)", 6),
        ("WITH added AS (INSERT INTO seen SELECT total(1), pause(), total(2) RETURNING *) TABLE added", 6),
        ("SELECT total(1), pause(), newest()", 45),
    ],
)
def test_a_stable_function_shares_its_callers_snapshot(
    cluster: Cluster, db: Session, growing: Path, sql: str, later: int
) -> None:
    db.execute(f"{TOTAL}; CREATE TABLE seen (first numeric, paused boolean, second numeric)")
    db.execute("CREATE FUNCTION newest() RETURNS numeric VOLATILE LANGUAGE sql AS 'SELECT sum(k) FROM growing'")
    assert run_across(cluster, db, sql, lambda: fixtures.set_latest(growing, 10)) == [(6, True, later)]
    assert db.value("SELECT total(0)") == 45


def test_a_cursor_keeps_its_snapshot(db: Session, growing: Path) -> None:
    with db.transaction():
        db.execute("DECLARE c CURSOR FOR SELECT k FROM growing UNION ALL SELECT k FROM growing; MOVE 1 IN c")
        fixtures.set_latest(growing, 10)
        assert db.value("SELECT count(*) FROM growing") == 10
        assert len(db.rows("FETCH ALL IN c")) == 7


def change_schema(table: Path, change: Callable[[list[dict[str, object]]], None]) -> None:
    schema = json.loads((table / "schema/schema-0").read_text())
    change(schema["fields"])
    schema |= {"id": 1, "highestFieldId": max(field["id"] for field in schema["fields"])}
    (table / "schema/schema-1").write_text(json.dumps(schema))


def test_planning_finds_a_column_that_the_last_known_version_lacks(db: Session, growing: Path) -> None:
    assert db.value("SELECT count(*) FROM growing") == 4
    change_schema(growing, lambda fields: fields.append({"id": 1, "name": "added", "type": "INT"}))
    db.execute("ALTER FOREIGN TABLE growing ADD COLUMN added int")
    assert db.value("SELECT count(*) FROM growing WHERE added IS NULL") == 4


def test_planning_survives_a_table_that_was_made_again(db: Session, growing: Path, scratch: Path) -> None:
    db.execute("SET paimon_fdw.manifest_cache_snapshots = 0")
    assert db.value("SELECT sum(k) FROM growing") == 6
    shutil.rmtree(growing)
    fixtures.copy_table("effects.recreated", scratch, "effects.growing")
    db.execute("""CREATE FOREIGN TABLE twin (k int) SERVER own OPTIONS (database 'effects', "table" 'growing')""")
    assert db.value("SELECT sum(k) FROM twin") == 1045
    assert db.rows("SELECT name FROM pg_backend_memory_contexts WHERE ident LIKE '%max_scan_memory'") == []


def test_planning_survives_manifests_that_are_gone(db: Session, scratch: Path) -> None:
    """This backend remembers the size of the last known snapshot, but has to read its manifests for a condition."""
    fixtures.copy_table("effects.daily", scratch)
    db.create_server(scratch, "own")
    db.attach("effects", "daily", server="own")
    db.execute("SET paimon_fdw.manifest_cache_snapshots = 0")
    assert db.value("SELECT count(*) FROM daily") == 60

    table = scratch / "effects.db/daily"
    snapshot = json.loads((table / "snapshot/snapshot-1").read_text())
    for kind in ("baseManifestList", "deltaManifestList"):
        (table / "manifest" / snapshot[kind]).rename(table / "manifest" / f"{snapshot[kind]}0")
        snapshot[kind] += "0"
    (table / "snapshot/snapshot-2").write_text(json.dumps(snapshot | {"id": 2}))
    (table / "snapshot/snapshot-1").unlink()
    db.execute("RESET paimon_fdw.manifest_cache_snapshots")
    assert db.value("SELECT count(*) FROM daily WHERE dt = '2026-09-02' AND n > 20") == 4


def test_a_plan_sorts_its_conditions_again(db: Session, scratch: Path) -> None:
    """Once the stored values have more digits than the declared type, they no longer tell which rows pass."""
    table = fixtures.copy_table("sales.orders", scratch)
    db.create_server(scratch, "own")
    db.attach("sales", "orders", server="own")
    db.execute("PREPARE cheap AS SELECT id FROM orders WHERE amount < 10 ORDER BY id")
    before = db.rows("EXECUTE cheap")
    assert before and "Pushed Down" in db.scan("EXECUTE cheap")

    change_schema(table, lambda fields: fields[3].update(type="DECIMAL(14, 4)"))
    assert db.rows("EXECUTE cheap") == before
    assert "Row Filter" in db.scan("EXECUTE cheap")


def test_only_the_run_that_was_planned_shows_what_planning_read(db: Session, growing: Path) -> None:
    db.execute("SELECT paimon_cache_reset(); PREPARE q AS SELECT k FROM growing")
    first, second = db.scan("EXECUTE q"), db.scan("EXECUTE q")
    assert (first["Manifest Cache"], first["Manifests Read"]) == ("miss", 4)
    assert (second["Manifest Cache"], second["Manifests Read"]) == ("hit", 0)
