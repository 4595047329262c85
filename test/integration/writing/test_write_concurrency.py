"""Several writers of one table lose no committed row, double none, and show no aborted one.

A second server reaches the warehouse by a symbolic link. Its sessions share no lock with those of the first, and so
stand for another cluster's.
"""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from support.writing import COLUMNS, assert_only_live_files, contents, create, race_writers, series

KINDS = pytest.mark.parametrize("key", [[], ["k"]], ids=["append", "key"])


@pytest.fixture
def far(db, cold):
    """Returns what declares the table t a second time, as `far`."""
    (cold.parent / "link").symlink_to(cold)
    db.create_server(cold.parent / "link", "linked", updatable="true")
    link = "SERVER linked OPTIONS (database 'made', \"table\" 't')"
    return lambda: db.execute(f"CREATE FOREIGN TABLE far ({COLUMNS}) {link}")


@KINDS
@pytest.mark.parametrize("tables", [["t"], ["t", "far"]], ids=["one_cluster", "two_clusters"])
def test_eight_writers(cluster, database, db, cold, far, key, tables, pytestconfig):
    create(db, key=key, options={"bucket": 4} if key else {})
    far()
    race_writers(db, lambda: cluster.connect(database), tables, 50 if pytestconfig.getoption("thorough") else 5)
    db.execute("SELECT paimon_expire_snapshots('t', 1, clock_timestamp())")
    assert_only_live_files(db, cold / "made.db/t")


@KINDS
def test_an_update_waits_and_then_sees_the_other(cluster, database, db, cold, key):
    create(db, key=key)
    db.execute(f"SET paimon_fdw.max_staleness = '1h'; INSERT INTO t {series(1, 1)}")
    with cluster.connect(database) as other, ThreadPoolExecutor(1) as pool:
        with db.transaction():
            db.execute("UPDATE t SET v = v + 1")
            waiting = pool.submit(other.execute, "SET paimon_fdw.max_staleness = '1h'; UPDATE t SET v = v + 10")
            while not db.value("SELECT count(*) FROM pg_locks WHERE NOT granted") and not waiting.done():
                time.sleep(0.01)
        waiting.result()
    assert db.rows("SELECT v FROM t") == [(11,)]


@pytest.mark.parametrize(
    ("key", "ours", "theirs", "conflicts"),
    [
        ([], "INSERT INTO t VALUES (9)", "DELETE FROM far", False),
        ([], "DELETE FROM t WHERE k = 1", "INSERT INTO far VALUES (9)", False),
        ([], "DELETE FROM t WHERE k = 1", "DELETE FROM far WHERE k = 3", False),
        ([], "DELETE FROM t WHERE k = 1", "DELETE FROM far WHERE k = 2", True),
        ([], "TRUNCATE t; INSERT INTO t VALUES (9)", "INSERT INTO far VALUES (9)", True),
        ([], "SAVEPOINT s; TRUNCATE t; ROLLBACK TO s; INSERT INTO t VALUES (8)", "INSERT INTO far VALUES (9)", False),
        ([], "TRUNCATE t", "SELECT paimon_compact('far', true)", True),
        (["k"], "INSERT INTO t VALUES (1)", "INSERT INTO far VALUES (1)", True),
        (["k"], "UPDATE t SET v = 1", "TRUNCATE far", True),
        (["k"], "TRUNCATE t", "UPDATE far SET v = 1", True),
        (["k"], "UPDATE t SET v = 1", "SELECT paimon_compact('far', true)", False),
    ],
)
def test_conflicts(cluster, database, db, cold, far, key, ours, theirs, conflicts):
    create(db, key=key)
    far()
    for first in (1, 3):
        db.execute(f"INSERT INTO t {series(first, first + 1)}")
    with cluster.connect(database) as other:
        db.execute(f"BEGIN; {ours}")
        other.execute(theirs)
        if conflicts:
            rows = contents(other, "far")
            assert db.error("COMMIT").sqlstate == "40001"
        else:
            rows = contents(db)
            db.execute("COMMIT")
        assert contents(other, "far") == rows


@pytest.mark.parametrize("is_seen", [False, True])
def test_a_truncation_of_an_empty_table_leaves_no_other_rows(cluster, database, db, cold, far, is_seen):
    create(db)
    far()
    with cluster.connect(database) as other:
        db.execute(f"BEGIN; {'' if is_seen else 'TRUNCATE t;'} INSERT INTO t VALUES (1)")
        other.execute("TRUNCATE far; INSERT INTO far VALUES (2)")
        if is_seen:
            db.execute("TRUNCATE t; INSERT INTO t VALUES (3); COMMIT")
        else:
            assert db.error("COMMIT").sqlstate == "40001"
    assert db.rows("SELECT k FROM t") == [(3 if is_seen else 2,)]


@KINDS
@pytest.mark.parametrize("change", ["UPDATE t SET v = v + 1", "TRUNCATE t"])
def test_repeatable_read(cluster, database, db, cold, key, change):
    create(db, key=key)
    db.execute(f"INSERT INTO t {series(1, 1)}")
    with cluster.connect(database) as other:
        db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
        other.execute("UPDATE t SET v = 10")
        assert db.error(f"{change}; COMMIT").sqlstate == "40001"
        assert other.rows("SELECT v FROM t") == [(10,)]


def test_a_serialization_failure_of_postgresql_publishes_nothing(cluster, database, db, cold):
    create(db)
    db.execute("CREATE TABLE local (k int)")
    with cluster.connect(database) as other:
        for session in (db, other):
            session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE local; INSERT INTO local VALUES (1)")
        db.execute("INSERT INTO t VALUES (1)")
        other.execute("COMMIT")
    assert db.error("COMMIT").sqlstate == "40001"
    assert contents(db) == []


def test_hot_rows_are_changed_without_waiting_for_cold_ones(cluster, database, db, cold):
    create(db, key=["k"])
    db.execute(f"CREATE TABLE parent ({COLUMNS}) PARTITION BY LIST (p); ALTER TABLE parent ATTACH PARTITION t DEFAULT")
    db.execute(f"CREATE TABLE hot PARTITION OF parent FOR VALUES IN (1); INSERT INTO parent {series(1, 2)}")
    with db.transaction(), cluster.connect(database) as other:
        db.execute("UPDATE parent SET v = 1 WHERE k = 2")
        assert (
            other.execute("SET lock_timeout = '5s'") and other.execute("UPDATE parent SET v = 1 WHERE k = 1").rowcount
        )


def begin_javas_commit(path, document):
    """Java has written its temporary file, and has found the path absent. Only its rename is left."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4()}.tmp")
    temporary.write_text(json.dumps(document))
    return temporary


def empty_compaction(table):
    """The snapshot that follows the first, and has the same rows."""
    first = json.loads((table / "snapshot/snapshot-1").read_text())
    return first | {"id": 2, "commitUser": "another", "commitKind": "COMPACT"}


def run_until_file_exists(pool, db, statement, path):
    """Returns the statement's future, after giving it the time to end if it waits for nothing."""
    running = pool.submit(db.execute, statement)
    while not path.exists() and not running.done():
        time.sleep(0.01)
    wait([running], timeout=0.3)
    return running


@pytest.mark.parametrize("meanwhile", ["nothing", "SELECT count(k + 0) FROM t", "INSERT INTO far VALUES (3)"])
def test_a_commit_that_javas_rename_replaces_is_not_lost(cluster, database, db, cold, far, meanwhile):
    create(db)
    far()
    db.execute("INSERT INTO t VALUES (1)")
    path = cold / "made.db/t/snapshot/snapshot-2"
    temporary = begin_javas_commit(path, empty_compaction(cold / "made.db/t"))
    with ThreadPoolExecutor(1) as pool, cluster.connect(database) as other:
        running = run_until_file_exists(pool, db, "INSERT INTO t VALUES (2)", path)
        if meanwhile != "nothing":
            other.execute(meanwhile)
        temporary.replace(path)
        running.result()
    db.execute("SELECT paimon_cache_reset()")
    assert [k for (k,) in db.rows("SELECT k FROM t ORDER BY k")] == [1, 2] + [3] * ("far" in meanwhile)


def test_nor_is_a_new_column(db, cold):
    create(db, columns="k int")
    path = cold / "made.db/t/schema/schema-1"
    temporary = begin_javas_commit(path, json.loads(path.with_name("schema-0").read_text()) | {"id": 1})
    with ThreadPoolExecutor(1) as pool:
        running = run_until_file_exists(pool, db, "ALTER FOREIGN TABLE t ADD COLUMN more int", path)
        temporary.replace(path)
        running.result()
    db.execute("SELECT paimon_cache_reset(); INSERT INTO t VALUES (1, 2)")
    assert contents(db) == ["(1,2)"]


def test_a_commit_of_javas_that_has_stalled_is_made_to_fail(db, cold):
    create(db)
    db.execute("INSERT INTO t VALUES (1)")
    table = cold / "made.db/t"
    stalled, later = (begin_javas_commit(table / f"snapshot/snapshot-{n}", empty_compaction(table)) for n in (2, 20))
    db.execute("INSERT INTO t VALUES (2)")
    assert (stalled.exists(), later.exists(), db.value("SELECT sum(k) FROM t")) == (False, True, 3)
