"""Writing to an object store and through a REST catalog, whose replies can fail or be lost."""

import itertools
import json
import uuid

import psycopg
import pytest

from support.cluster import Cluster
from support.remote_warehouse import remote_warehouse
from support.store_proxy import s3_error
from support.stores import running_store
from support.writing import (
    COLUMNS,
    Twins,
    assert_only_live_files,
    contents,
    create,
    files_below,
    race_writers,
    series,
)

ON_S3 = pytest.mark.parametrize("remote", ["s3"], indirect=True)
THROUGH_REST = pytest.mark.parametrize("remote", ["rest"], indirect=True)


@pytest.fixture(params=["s3", "rest"])
def remote(db, scratch, request):
    with remote_warehouse(db, scratch, request.param) as made:
        yield made


@pytest.fixture(scope="module")
def second_cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def far(second_cluster, db, remote):
    """A session of another cluster. Both have the new table t."""
    create(db)
    with second_cluster.connect() as session:
        session.execute("DROP EXTENSION IF EXISTS paimon_fdw CASCADE; CREATE EXTENSION paimon_fdw")
        remote.declare(session)
        session.execute(f"CREATE FOREIGN TABLE t ({COLUMNS}) SERVER cold OPTIONS (database 'made')")
        yield session


def is_commit(request):
    return request.path.endswith("/commit") or (request.method == "PUT" and "/snapshot/snapshot-" in request.path)


@pytest.mark.parametrize("shape", [pytest.param("append_partitions", marks=pytest.mark.thorough), "key"])
def test_random_changes(db, remote, shape, pytestconfig):
    twins = Twins(db, shape, pytestconfig.getoption("seed"))
    twins.steps(60 if pytestconfig.getoption("thorough") else 12)
    twins.both("ALTER TABLE $t ADD COLUMN more date[]")
    twins.both("INSERT INTO $t VALUES (-1, 0, 0, '', '{2024-01-01}')")
    db.execute("SELECT paimon_compact('t', true), paimon_expire_snapshots('t', 1, 'infinity'), paimon_cache_reset()")
    twins.check()
    assert_only_live_files(db, remote.files() / "made.db/t")


def test_archiving(db, remote):
    db.execute(f"CREATE TABLE parent ({COLUMNS}) PARTITION BY LIST (p)")
    db.execute("CREATE TABLE old PARTITION OF parent FOR VALUES IN (0, 1, 2)")
    db.execute(f"INSERT INTO parent {series(1, 50)}")
    rows, call = contents(db, "parent"), "SELECT paimon_archive_partition('old', 'cold')"
    remote.intercept(lambda request: s3_error(403, "AccessDenied") if is_commit(request) else None)
    assert db.error(call).sqlstate == "42501"
    remote.intercept(lambda _: None)
    assert (db.value(call), contents(db, "parent")) == (50, rows)


@pytest.mark.thorough
def test_eight_writers_of_two_clusters(cluster, second_cluster, database, db, remote, far):
    turns = itertools.cycle([lambda: cluster.connect(database), second_cluster.connect])
    race_writers(db, lambda: next(turns)(), ["t", "t"], 12)
    db.execute("SELECT paimon_expire_snapshots('t', 1, 'infinity')")
    assert_only_live_files(db, remote.files() / "made.db/t")


@pytest.mark.parametrize("is_applied", [False, True], ids=["refused", "reply_lost"])
def test_a_failure_of_each_write(db, remote, is_applied):
    create(db, key=["k"])
    db.execute(f"INSERT INTO t {series(1, 3)}")
    total = 0
    for step in itertools.count(1):
        writes, failed = itertools.count(1), []

        def fail(request, step=step, writes=writes, failed=failed):
            if request.method not in ("PUT", "POST") or next(writes) != step:
                return None
            failed.append(remote.apply(request) if is_applied else None)
            return s3_error(500, "InternalError") if is_applied else s3_error(403, "AccessDenied")

        before, snapshots = files_below(remote.files()), db.value("SELECT count(*) FROM paimon_snapshots('t')")
        remote.intercept(fail)
        try:
            db.execute("UPDATE t SET v = v + 1")
            total, snapshots = total + 3, snapshots + 1
        except psycopg.errors.InsufficientPrivilege:
            assert not is_applied
            assert files_below(remote.files()) == before
        assert db.rows("SELECT sum(v), (SELECT count(*) FROM paimon_snapshots('t')) FROM t") == [(total, snapshots)]
        if not failed:
            break
    assert step > (4 if remote.prefix else 1)


@pytest.mark.parametrize("arrives", ["before", "after"])
def test_a_commit_that_is_overtaken_while_in_doubt(db, remote, arrives):
    """Another writer's snapshot takes the id, or follows ours, before we learn what became of it."""
    create(db)
    db.execute("INSERT INTO t VALUES (1)")
    overtaken = []

    def overtake(request):
        if overtaken or not is_commit(request):
            return None
        overtaken.append(request)
        body = json.loads(request.body)
        ours = body.get("snapshot", body)
        first = json.loads((remote.files() / "made.db/t/snapshot/snapshot-1").read_text())
        if arrives == "after":
            remote.apply(request)
        theirs = (ours if arrives == "after" else first) | {"commitUser": "another", "commitKind": "COMPACT"}
        theirs["id"] += 1
        if remote.prefix:
            running_store().put(
                f"{remote.prefix}/made.db/t/snapshot/snapshot-{theirs['id']}", json.dumps(theirs).encode()
            )
        else:
            remote.front.store(remote.folder / f"made.db/t/snapshot/snapshot-{theirs['id']}", theirs)
        return s3_error(500, "InternalError")

    remote.intercept(overtake)
    db.execute("INSERT INTO t VALUES (2)")
    assert db.rows("SELECT k FROM t ORDER BY k") == [(1,), (2,)]
    assert db.value("SELECT count(*) FROM paimon_snapshots('t')") == 3


@ON_S3
@pytest.mark.parametrize(
    ("earlier", "stalls", "commits", "retained", "outcome"),
    [
        (0, "before", 2, 1, "committed"),
        (1, "before", 2, 1, "committed"),
        (1, "before", 3, 1, "unknown"),
        (0, "after", 1, 2, "committed"),
        (1, "after", 1, 1, "committed"),
        (1, "after", 3, 1, "committed"),
    ],
)
def test_a_commit_that_stalls_until_its_id_has_expired(db, remote, far, earlier, stalls, commits, retained, outcome):
    """Creating the file then succeeds, though the table has long moved on."""
    theirs = [(0,)] * earlier + [(2,)] * commits
    db.execute("INSERT INTO t VALUES (0);" * earlier)

    def stall(request):
        if not is_commit(request):
            return None
        remote.intercept(lambda _: None)
        reply = remote.apply(request) if stalls == "after" else None
        for _ in range(commits):
            far.execute("INSERT INTO t VALUES (2)")
        far.execute(f"SELECT paimon_expire_snapshots('t', {retained}, 'infinity')")
        return reply

    remote.intercept(stall)
    if outcome == "unknown":
        error = db.error("INSERT INTO t VALUES (1)")
        assert (error.sqlstate, "paimon_snapshots" in error.message_hint) == ("08007", False)
    else:
        db.execute("INSERT INTO t VALUES (1)")
    assert db.rows("SELECT k FROM t ORDER BY k") == sorted(theirs + [(1,)] * (outcome == "committed"))
    ids = sorted(int(path.name[9:]) for path in remote.files().glob("made.db/t/snapshot/snapshot-*"))
    assert ids == list(range(ids[0], ids[-1] + 1))


@ON_S3
@pytest.mark.parametrize(
    ("trouble", "commits", "sqlstate"),
    [
        ("cancel", 0, None),
        ("cancel", 2, "57014"),
        ("cancel", 4, "08007"),
        ("error", 0, None),
        ("error", 4, "08007"),
        ("outage", 4, "08007"),
    ],
)
def test_a_failure_while_the_snapshot_is_read_back(db, remote, far, trouble, commits, sqlstate):
    """A snapshot under an expired id must not pass for published, or LATEST would lead away from the others' rows."""
    db.execute("INSERT INTO t VALUES (0)")

    def fail(request):
        if "/snapshot/snapshot-2" not in request.path:
            return None
        if trouble != "outage":
            remote.intercept(lambda _: None)
        if trouble != "cancel":
            return s3_error(403, "AccessDenied")
        db.cancel()
        return None

    def stall(request):
        if not is_commit(request):
            return None
        remote.intercept(lambda _: None)
        for _ in range(commits):
            far.execute("INSERT INTO t VALUES (2)")
        far.execute("SELECT paimon_expire_snapshots('t', 1, 'infinity')")
        remote.intercept(fail)
        return None

    remote.intercept(stall)
    if sqlstate is None:
        db.execute("INSERT INTO t VALUES (1)")
    else:
        assert db.error("INSERT INTO t VALUES (1)").sqlstate == sqlstate
    remote.intercept(lambda _: None)
    latest = 1 + commits + (sqlstate is None)
    assert (remote.files() / "made.db/t/snapshot/LATEST").read_text() == str(latest)
    db.execute("SELECT paimon_cache_reset(); INSERT INTO t VALUES (3)")
    db.execute("SELECT paimon_expire_snapshots('t', 1, 'infinity')")
    assert [k for (k,) in db.rows("SELECT k FROM t ORDER BY k")] == [0] + [1] * (sqlstate is None) + [2] * commits + [3]
    assert [path.name for path in remote.files().glob("made.db/t/snapshot/snapshot-*")] == [f"snapshot-{latest + 1}"]


@ON_S3
def test_a_snapshot_that_another_program_replaces_at_once(db, remote):
    """Java tests that the file is absent, and then renames its own over whatever is there."""
    create(db)
    db.execute("INSERT INTO t VALUES (1)")

    def replace(request):
        if not is_commit(request):
            return None
        remote.intercept(lambda _: None)
        reply = remote.apply(request)
        first = json.loads((remote.files() / "made.db/t/snapshot/snapshot-1").read_text())
        theirs = first | {"id": 2, "commitUser": "another", "commitKind": "COMPACT"}
        running_store().put(f"{remote.prefix}/made.db/t/snapshot/snapshot-2", json.dumps(theirs).encode())
        return reply

    remote.intercept(replace)
    db.execute("INSERT INTO t VALUES (2)")
    assert db.rows("SELECT k FROM t ORDER BY k") == [(1,), (2,)]


@ON_S3
@pytest.mark.parametrize("is_reply_lost", [False, True])
def test_a_snapshot_that_another_program_replaces_later(db, remote, is_reply_lost):
    """Java's rename is a copy of its temporary file, which it deletes afterwards."""
    create(db)
    db.execute("INSERT INTO t VALUES (1)")
    first = json.loads((remote.files() / "made.db/t/snapshot/snapshot-1").read_text())
    theirs = json.dumps(first | {"id": 2, "commitUser": "another", "commitKind": "COMPACT"}).encode()
    folder, store, looks = f"{remote.prefix}/made.db/t/snapshot", running_store(), itertools.count(1)
    temporary = f"{folder}/.snapshot-2.{uuid.uuid4()}.tmp"
    store.put(temporary, theirs)

    def rename_slowly(request):
        if is_reply_lost and is_commit(request) and request.path.endswith("-2"):
            remote.apply(request)
            return s3_error(500, "InternalError")
        if request.query.get("prefix", "").endswith("/.snapshot-2.") and next(looks) == 3:
            store.put(f"{folder}/snapshot-2", theirs)
            store.delete(temporary)
        return None

    remote.intercept(rename_slowly)
    db.execute("INSERT INTO t VALUES (2)")
    assert db.rows("SELECT k FROM t ORDER BY k") == [(1,), (2,)]
    assert db.value("SELECT commit_user FROM paimon_snapshots('t') WHERE snapshot_id = 2") == "another"


@pytest.mark.parametrize("is_applied", [False, True])
def test_an_outage_during_the_commit_is_reported_and_keeps_the_files(db, remote, is_applied):
    create(db)
    pending = []

    def go_down(request):
        if pending:
            return s3_error(403, "AccessDenied")
        if is_commit(request):
            pending.append(request)
            return s3_error(500, "InternalError")
        return None

    remote.intercept(go_down)
    error = db.error("INSERT INTO t VALUES (1)")
    assert error.sqlstate == "08007"
    remote.intercept(lambda _: None)
    if is_applied:
        assert remote.apply(pending[0]).status == 200
        assert db.value("SELECT commit_user FROM paimon_snapshots('t')") in error.message_hint
    assert db.value("SELECT count(k + 0) FROM t") == is_applied


@ON_S3
def test_a_store_without_an_atomic_create_is_refused(db, remote):
    def refuse(request):
        return s3_error(501, "NotImplemented") if "If-None-Match" in request.headers else None

    remote.intercept(refuse)
    db.execute("CREATE FOREIGN TABLE t (k int) SERVER cold")
    assert db.error("SELECT paimon_create_table('t')").sqlstate == "0A000"


@THROUGH_REST
def test_the_catalog_is_told_of_each_partition(db, remote):
    create(db, columns="day date, k int", partition=["day"])
    db.execute("INSERT INTO t VALUES ('2024-01-15', 1), ('2024-01-15', 2), (NULL, 3)")
    db.execute("DELETE FROM t WHERE k = 1")
    commits = [json.loads(request.body) for request in remote.front.requests if is_commit(request)]
    found = [sorted((s["spec"]["day"], s["recordCount"], s["fileCount"]) for s in c["statistics"]) for c in commits]
    assert found == [[("2024-01-15", 2, 1), ("__DEFAULT_PARTITION__", 1, 1)], [("2024-01-15", -1, 0)]]
    assert not (remote.folder / "made.db/t/snapshot/LATEST").exists()
