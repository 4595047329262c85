"""Compaction and expiry."""

import shutil

import pytest

from support.writing import assert_only_live_files, contents, create, series

pytestmark = pytest.mark.usefixtures("cold")
LEVELS = "SELECT level, count(*), sum(record_count) FROM paimon_files('t') GROUP BY 1 ORDER BY 1"
EXPIRE_ALL = "SELECT paimon_expire_snapshots('t', 1, clock_timestamp())"


def snapshots(db):
    return [id_ for (id_,) in db.rows("SELECT snapshot_id FROM paimon_snapshots('t') ORDER BY 1")]


def test_small_files_are_joined_once_there_are_five(db):
    create(db, partition=["p"])
    for first in range(0, 15, 3):
        assert db.value("SELECT paimon_compact('t')") == 0
        db.execute(f"INSERT INTO t {series(first, first + 2)}")
    rows = contents(db)
    assert db.value("SELECT paimon_compact('t')") == 15
    assert (db.rows(LEVELS), contents(db)) == ([(0, 3, 15)], rows)
    assert db.value("SELECT commit_kind FROM paimon_snapshots('t') WHERE snapshot_id = 6") == "COMPACT"
    assert db.value("SELECT paimon_compact('t', true)") == 0


def test_a_minor_compaction_spares_the_base_and_keeps_deletions(db):
    create(db, key=["k"])
    db.execute(f"INSERT INTO t {series(1, 20000, 'hashint4(k)')}")
    assert db.value("SELECT paimon_compact('t', true)") == 1
    base = db.value("SELECT file_path FROM paimon_files('t')")
    for k in range(1, 5):
        db.execute(f"DELETE FROM t WHERE k = {k}; UPDATE t SET v = {k} WHERE k = 9")
    assert db.value("SELECT paimon_compact('t')") == 8
    assert db.rows(LEVELS) == [(4, 1, 5), (5, 1, 20000)]
    assert db.value("SELECT file_path FROM paimon_files('t') WHERE level = 5") == base
    assert db.rows("SELECT min(k), sum(v) FILTER (WHERE k = 9) FROM t") == [(5, 4)]
    db.execute("SELECT paimon_compact('t', true)")
    assert db.rows(LEVELS) == [(5, 1, 19996)]
    assert db.value("SELECT paimon_compact('t', true)") == 0


def test_large_files_that_overlap_nothing_are_not_rewritten(db):
    create(db, key=["k"], options={"target-file-size": "20 kb"})
    for first in (0, 5000, 10000):
        db.execute(f"INSERT INTO t {series(first, first + 4999, 'hashint4(k)')}")
    db.execute("UPDATE t SET v = 0 WHERE k = 7000")
    before, rows = set(db.rows("SELECT file_path FROM paimon_files('t')")), contents(db)
    db.execute("SELECT paimon_compact('t', true)")
    assert len(before & set(db.rows("SELECT file_path FROM paimon_files('t')"))) == 2
    assert (db.rows(LEVELS), contents(db)) == ([(5, 3, 15000)], rows)


def test_many_commits(db, cold):
    """Their manifests are merged, and their runs are more than one merge opens."""
    create(db, key=["k"])
    for number in range(1, 71):
        db.execute(f"INSERT INTO t {series(number, 200 - number, number)}")
        assert db.value("SELECT count(*) FROM paimon_manifests('t')") <= 30
    db.execute("DELETE FROM t WHERE k = 1")
    db.execute("SELECT paimon_compact('t')")
    assert db.rows("SELECT count(*), bool_and(v = least(k, 200 - k, 70)) FROM t") == [(198, True)]
    assert db.value(EXPIRE_ALL) == 71
    assert_only_live_files(db, cold / "made.db/t")


def overwrite(db, times):
    for number in range(1, times + 1):
        db.execute(f"TRUNCATE t; INSERT INTO t VALUES ({number})")


def test_what_expiry_retains(db):
    create(db)
    assert db.value(EXPIRE_ALL) == 0
    overwrite(db, 13)
    assert db.value("SELECT paimon_expire_snapshots('t')") == 0  # none is an hour old
    assert db.value("SELECT paimon_expire_snapshots('t', older_than => 'infinity')") == 3
    time = "(SELECT commit_time FROM paimon_snapshots('t') WHERE snapshot_id = 6)"
    last = db.value(f"SELECT max(snapshot_id) FROM paimon_snapshots('t') WHERE commit_time <= {time}")
    db.execute(f"SELECT paimon_expire_snapshots('t', 1, {time})")
    assert snapshots(db) == list(range(last, 14))
    db.execute(f"ALTER FOREIGN TABLE t OPTIONS (snapshot_id '{last}')")
    assert contents(db) == [f"({last},,,)"]
    db.execute("ALTER FOREIGN TABLE t OPTIONS (DROP snapshot_id)")
    assert db.error("SELECT paimon_expire_snapshots('t', 0)").sqlstate == "22023"


def test_the_tables_options_are_the_defaults(db):
    create(db, options={"snapshot.num-retained.min": 2, "snapshot.time-retained": "0 s"})
    overwrite(db, 4)
    db.execute("SELECT paimon_expire_snapshots('t')")
    assert snapshots(db) == [3, 4]


def test_tags_consumers_and_branches(db, cold):
    create(db)
    overwrite(db, 6)
    table = cold / "made.db/t"
    for folder in ("tag", "consumer"):
        (table / folder).mkdir()
    shutil.copy(table / "snapshot/snapshot-2", table / "tag/tag-kept")
    (table / "consumer/consumer-job").write_text('{"nextSnapshot": 4}')
    db.execute(EXPIRE_ALL)
    assert snapshots(db) == [4, 5, 6]
    (table / "consumer/consumer-job").unlink()
    db.execute(EXPIRE_ALL)
    assert (snapshots(db), len(list(table.glob("bucket-0/*")))) == ([6], 2)

    db.execute("SELECT paimon_cache_reset()")
    db.execute("CREATE FOREIGN TABLE tagged (k int) SERVER cold OPTIONS (database 'made', \"table\" 't', tag 'kept')")
    assert contents(db, "tagged") == ["(2)"]
    shutil.copytree(table / "schema", table / "branch/branch-b/schema")
    assert "branches" in db.error(EXPIRE_ALL).message_detail
