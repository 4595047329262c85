"""Fails a change at its first step, then at its second, and so on until it succeeds.

The failures come from test/faults/faults.c. After each, the table must hold all of the change or none of it, as the
session was told.
"""

import itertools
import time

import psycopg
import pytest

from support import faults
from support.cluster import Cluster
from support.writing import assert_only_live_files, contents, create, files_below, make_warehouse, series

# "write" fails a system call that changes a file, and "written" has it report failure although it worked.
# "exit" ends the backend before such a call, and "crash" kills it there. The others are those of reading.
STRIDES = {"write": 1, "written": 1, "exit": 5, "read": 5, "cancel": 11, "allocation": 197}
CHANGE = f"""
    INSERT INTO t {series(100, 102)};
    UPDATE t SET v = v + 1 WHERE k < 2;
    DELETE FROM t WHERE k = 5"""


def kinds(usual, thorough):
    return pytest.mark.parametrize(
        "kind", [*usual, *(pytest.param(kind, marks=pytest.mark.thorough) for kind in thorough)]
    )


class Subject:
    """A database with the faulty library and the server `cold`."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.name = cluster, folder, f"faults_{folder.parent.name[-8:]}"
        with cluster.connect() as session:
            session.execute(f'CREATE DATABASE "{self.name}"')
        self.injected = 0
        self.db = cluster.connect(self.name)
        faults.install(cluster, self.db)
        self.db.create_server(folder, "cold", updatable="true")

    def attempt(self, sql, kind, step):
        """Returns whether the fault was reached, and whether the statement succeeded: None if the session ended."""
        crashes = self.cluster.log().count("reinitializing") if kind == "crash" else 0
        self.db.execute(f"SELECT fail_at('{kind}', {step})")
        try:
            self.db.execute(sql)
            succeeded = True
        except psycopg.Error as error:
            assert self.db.broken == (kind in ("exit", "crash")), error
            succeeded = None if self.db.broken or error.sqlstate == "08007" else False
        if self.db.broken:
            while kind == "crash" and self.cluster.log().count("reinitializing") == crashes:
                time.sleep(0.01)
            self.db = self.cluster.connect(self.name)
            reached = True
        else:
            reached = self.db.value("SELECT fail_at('', 0)")
        self.injected += reached
        return reached, succeeded

    def steps(self, kind, thorough):
        return itertools.count(1, max(STRIDES[kind] // 15, 1) if thorough else STRIDES[kind])


@pytest.fixture(scope="module")
def faulty_cluster():
    with Cluster() as cluster:
        yield cluster
        assert "terminated by signal 11" not in cluster.log() and "TRAP" not in cluster.log(), cluster.log()[-3000:]


@pytest.fixture
def subject(faulty_cluster, scratch, record_property):
    made = Subject(faulty_cluster, make_warehouse(scratch))
    yield made
    made.db.close()
    record_property("injected", made.injected)


@kinds(STRIDES, [])
@pytest.mark.parametrize("key", [pytest.param([], marks=pytest.mark.thorough), ["k"]], ids=["append", "key"])
def test_a_transaction(subject, key, kind, pytestconfig):
    create(subject.db, key=key)
    outcomes = set()
    subject.db.execute(f"INSERT INTO t {series(0, 9)}")
    before = contents(subject.db)
    with subject.db.transaction(force_rollback=True):
        subject.db.execute(CHANGE)
        after = contents(subject.db)
    files = files_below(subject.folder)
    for step in subject.steps(kind, pytestconfig.getoption("thorough")):
        reached, succeeded = subject.attempt(CHANGE, kind, step)
        found = contents(subject.db)
        assert found in {True: [after], False: [before], None: [before, after]}[succeeded], step
        assert succeeded is not False or files_below(subject.folder) == files, step
        outcomes.add(found == after)
        if not reached:
            break
        for name in files_below(subject.folder) - files:  # rolls the table back
            (subject.folder / name).unlink()
    assert outcomes == {False, True}


@kinds(["write"], ["cancel", "allocation"])
def test_a_failure_within_a_savepoint(subject, kind, pytestconfig):
    """The statement in the savepoint has to write out the rows from before it, and may lose them."""
    create(subject.db)
    within = f"BEGIN INSERT INTO t {series(2, 2)}; PERFORM * FROM t; EXCEPTION WHEN OTHERS OR query_canceled THEN END"
    for step in subject.steps(kind, pytestconfig.getoption("thorough")):
        reached, succeeded = subject.attempt(f"DO $$ BEGIN INSERT INTO t {series(1, 1)}; {within}; END $$", kind, step)
        keys = sorted(k for (k,) in subject.db.rows("SELECT k FROM t"))
        assert keys in {True: ([1], [1, 2]), False: ([],), None: ([], [1, 2])}[succeeded], step
        subject.db.execute("TRUNCATE t")
        if not reached:
            break


@kinds(["write"], ["written", "exit", "cancel"])
def test_compaction_and_expiry(subject, kind, pytestconfig):
    create(subject.db, key=["k"])
    maintain = "SELECT paimon_compact('t', true), paimon_expire_snapshots('t', 1, 'infinity')"
    subject.db.execute(f"INSERT INTO t {series(0, 9)}")
    for step in subject.steps(kind, pytestconfig.getoption("thorough")):
        subject.db.execute(maintain)
        subject.db.execute(f"UPDATE t SET v = {step} WHERE k < 5")
        reached, _ = subject.attempt(maintain, kind, step)
        subject.db.execute("SELECT paimon_cache_reset()")
        assert subject.db.rows("SELECT count(*), sum(v) FROM t") == [(10, 5 * step)]
        if not reached:
            break
    if kind == "write":
        assert_only_live_files(subject.db, subject.folder / "made.db/t")


@kinds(["exit"], ["write", "cancel", "crash"])
def test_archiving(subject, kind, pytestconfig):
    """A copy is stranded if it was published and PostgreSQL then did not commit."""
    thorough = pytestconfig.getoption("thorough")
    subject.db.execute("CREATE TABLE parent (part int, k int) PARTITION BY LIST (part)")
    numbers = itertools.count(1)

    def archive(kind, step):
        part = next(numbers)
        subject.db.execute(f"CREATE TABLE p{part} PARTITION OF parent FOR VALUES IN ({part})")
        subject.db.execute(f"INSERT INTO parent SELECT {part}, generate_series(1, 9)")
        call = f"SELECT paimon_archive_partition('p{part}', 'cold', 'made')"
        rows = f"SELECT count(*), sum(k) FROM parent WHERE part = {part}"
        reached, _ = subject.attempt(call, kind, step)
        assert subject.db.rows(rows) == [(9, 45)]
        is_heap = subject.db.value(f"SELECT relkind = 'r' FROM pg_class WHERE relname = 'p{part}'")
        was_stranded = is_heap and (subject.folder / f"made.db/p{part}/snapshot/snapshot-1").exists()
        assert subject.db.value(call) == 9 * is_heap
        assert subject.db.rows(rows) == [(9, 45)]
        subject.db.execute(f"DROP FOREIGN TABLE p{part}")
        return reached, was_stranded

    outcomes = []
    for step in itertools.count(1, 1 if thorough else 2):
        outcomes.append(archive(kind, step))
        if not outcomes[-1][0]:
            break
    assert len(outcomes) > 2
    assert kind not in ("exit", "crash") or any(was_stranded for _, was_stranded in outcomes)
