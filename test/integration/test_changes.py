"""paimon_changes gives exactly the difference between two full reads."""

import itertools
from collections import Counter

import pytest

from support import fixtures
from support.edits import edit_snapshot, reuse_id, snapshot_ids, write_schema
from support.stores import point_lake, running_store


def snapshots(warehouse, table):
    folder = warehouse / table.replace(".", ".db/", 1)
    return snapshot_ids(folder) if len(list(folder.glob("schema/schema-*"))) == 1 else []


def rows_at(db, snapshot):
    if snapshot == 0:
        return Counter()
    with db.transaction(force_rollback=True):
        db.execute(f"ALTER FOREIGN TABLE t OPTIONS (ADD snapshot_id '{snapshot}')")
        return Counter(row for (row,) in db.rows("SELECT t::text FROM t"))


def check_changes(db, ids):
    fields = db.value("SELECT primary_keys FROM paimon_schemas('t')")
    key = ", ".join(f'(data)."{field}"' for field in fields)
    has_distinct_keys = key and not db.value(
        "SELECT bool_or(fields::text ~ 'TIMESTAMP\\([7-9]') FROM paimon_schemas('t')"
    )
    rows = {snapshot: rows_at(db, snapshot) for snapshot in [0, *ids]}
    for first, second in {*itertools.pairwise([0, *ids]), (ids[0], ids[-1]), (ids[-1], ids[len(ids) // 2])}:
        db.execute("SELECT paimon_cache_reset()")
        changes = db.rows(f"SELECT kind, data::text FROM paimon_changes(NULL::t, {first}, {second})")
        assert Counter(row for kind, row in changes if kind in ("-U", "-D")) == rows[first] - rows[second]
        assert Counter(row for kind, row in changes if kind in ("+U", "+I")) == rows[second] - rows[first]
        kinds = " ".join(kind for kind, _ in changes)
        assert kinds.count("-U +U") == kinds.count("-U") == kinds.count("+U")
        if has_distinct_keys:
            keys = f"SELECT ROW({key})::text FROM paimon_changes(NULL::t, {first}, {second}) WHERE kind <> '-U'"
            assert db.rows(f"{keys} GROUP BY 1 HAVING count(*) > 1") == [], "a key's rows were not paired"


@pytest.mark.parametrize("suite", ["core", "engines", "history", "evolution", "releases"])
def test_changes_are_the_difference(db, warehouse, suite):
    checked = 0
    for table in fixtures.answers():
        ids = snapshots(warehouse, table)[-8:] if table.startswith(f"{suite}.") else []
        if len(ids) > 1:
            with db.transaction(force_rollback=True):
                name = table.split(".")[1]
                db.execute(f'IMPORT FOREIGN SCHEMA {suite} LIMIT TO ("{name}") FROM SERVER lake INTO public')
                db.execute(f'ALTER FOREIGN TABLE "{name}" RENAME TO t')
                check_changes(db, ids)
            checked += 1
    assert checked > 1


def test_a_small_commit_reads_little(db, warehouse):
    """The last commit of `keyed` updates one key in 500."""
    db.attach("effects", "keyed")
    db.execute("SET paimon_fdw.prefetch_hole_size = 0")
    kinds = db.rows("SELECT kind, (data).pad = 'new', count(*) FROM paimon_changes(NULL::keyed, 2) GROUP BY 1, 2")
    assert sorted(kinds) == [("+U", True, 40), ("-U", False, 40)]
    whole = sum(path.stat().st_size for path in (warehouse / "effects.db/keyed").rglob("*.parquet"))
    assert 0 < db.value("SELECT bytes FROM paimon_stat_tables WHERE relid = 'keyed'::regclass") < whole / 3


def bytes_read(db, table):
    return db.value(f"SELECT coalesce(sum(bytes), 0) FROM paimon_stat_tables WHERE relid = '{table}'::regclass")


@pytest.mark.parametrize("snapshots", ["0, 3", "1, 3"], ids=["all_new", "paired"])
@pytest.mark.parametrize(
    "query", ["SELECT * FROM {} LIMIT 1", "SELECT {} LIMIT 1", "SELECT 1 WHERE EXISTS (SELECT FROM {})"]
)
def test_the_first_change_comes_before_the_rest_is_read(db, query, snapshots):
    """What the first call has read is cached, so the second reads only the rest."""
    db.attach("effects", "keyed")
    db.execute("SET paimon_fdw.prefetch_hole_size = 0")
    call = f"paimon_changes(NULL::keyed, {snapshots})"
    assert len(db.rows(query.format(call))) == 1
    first = bytes_read(db, "keyed")
    db.execute(f"SELECT count(*) FROM {call}")
    assert 0 < first < bytes_read(db, "keyed") / 2


def test_keys_are_paired_without_a_sort(db):
    """Between these lies an overwrite, which gave the table more buckets."""
    db.attach("evolution", "rescaled")
    db.attach("effects", "keyed")
    db.execute("SET trace_sort = on; SET client_min_messages = log")
    sorts = []
    db.add_notice_handler(lambda notice: sorts.append(notice.message_primary))
    assert db.value("SELECT count(*) FROM paimon_changes(NULL::keyed, 1, 3)") == 80
    assert db.value("SELECT count(*) FROM paimon_changes(NULL::rescaled, 1)") > 0
    assert sorts == []

    db.execute("ALTER FOREIGN TABLE keyed DROP COLUMN k")
    assert db.value("SELECT count(*) FROM paimon_changes(NULL::keyed, 2, 3)") == 80
    assert sorts != []


@pytest.fixture
def growing(db, scratch):
    """The table `growing`, whose snapshot n holds the keys below n."""
    table = fixtures.copy_table("effects.growing", scratch)
    db.create_server(scratch, "own")
    db.attach("effects", "growing", server="own")
    return table


@pytest.mark.parametrize("query", ["SELECT data FROM {}", "SELECT {}"])
def test_a_table_keeps_its_columns_while_a_cursor_reads_its_changes(db, growing, query):
    """Otherwise the rest of the rows would be made by the old types, and read by the new."""
    change = "ALTER FOREIGN TABLE growing ALTER k TYPE text"
    db.execute(f"BEGIN; DECLARE c CURSOR FOR {query.format('paimon_changes(NULL::growing, 0)')}; FETCH c; SAVEPOINT s")
    assert db.error(change).sqlstate == "55006"
    db.execute("ROLLBACK TO s")
    assert len(db.rows("FETCH 2 c")) == 2
    db.execute(f"CLOSE c; {change}; ROLLBACK")


def recreate(table):
    fixtures.copy_table("effects.recreated", table.parent.parent, "effects.growing")


USE_IDS_AGAIN = pytest.mark.parametrize("event", [recreate, lambda table: reuse_id(table, 4, files_of=7)])


@USE_IDS_AGAIN
def test_an_id_that_has_changed_its_meaning_is_refused(db, growing, event):
    assert len(db.rows("SELECT * FROM paimon_changes(NULL::growing, 0, 4)")) == 4
    event(growing)
    error = db.error("SELECT * FROM paimon_changes(NULL::growing, 4)")
    assert error.sqlstate == "42704" and "not the one that an earlier call returned" in error.message_primary

    exact = error.message_hint.split('"')[1]
    assert db.rows(f"SELECT * FROM paimon_changes_between(NULL::growing, '{exact}', '4')") == []
    assert db.rows("SELECT * FROM paimon_changes(NULL::growing, 4, 4)") == []


@USE_IDS_AGAIN
def test_a_version_names_one_snapshot_for_ever(db, growing, event):
    version = db.value("SELECT paimon_version('growing', '4')")
    changes = f"SELECT (data).k, from_snapshot, to_snapshot, to_version FROM paimon_changes_between(NULL::growing, '{version}', '5')"
    assert db.rows(changes) == [(4, 4, 5, db.value("SELECT paimon_version('growing', '5')"))]
    event(growing)
    db.execute("SELECT paimon_cache_reset()")
    error = db.error(changes)
    assert (error.sqlstate, error.message_primary) == (
        "42704",
        f'version "{version}" of Paimon table "effects.growing" no longer exists',
    )


def test_a_transaction_does_not_compare_its_table_with_a_new_one(db, growing):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT sum(k) FROM growing")
    recreate(growing)
    assert db.error("SELECT * FROM paimon_changes(NULL::growing, 4)").message_detail.endswith("created again.")


def test_a_stale_version_is_not_compared_with_a_new_table(db, growing):
    db.execute("SET paimon_fdw.max_staleness = '1h'; SELECT sum(k) FROM growing")
    recreate(growing)
    assert db.rows("SELECT kind, (data).k FROM paimon_changes(NULL::growing, 9)") == [("+I", 109)]


def test_a_replaced_table_does_not_read_its_old_rows_by_new_field_ids(db, growing):
    write_schema(
        growing, lambda fields: fields.update(k={"id": 1, "name": "k", "type": "INT"}, n=fields["k"] | {"name": "n"})
    )
    assert db.value("SELECT count(*) FROM paimon_changes(NULL::growing, 4)") == 6
    edit_snapshot(growing, 10, commitUser="replace-table-1")
    assert db.error("SELECT * FROM paimon_changes(NULL::growing, 4)").message_detail == "The table was replaced."


def test_a_version_holds_the_fallback_branch_too(db, scratch):
    table = fixtures.copy_table("history.fallback", scratch)
    stream = table / "branch/branch-stream"
    newest = snapshot_ids(stream)[-1]
    edit_snapshot(stream, newest, timeMillis=2**42)
    db.create_server(scratch, "own")
    db.attach("history", "fallback", server="own")
    version = db.value("SELECT DISTINCT to_version FROM paimon_changes_between(NULL::fallback, '0')")
    assert db.rows(f"SELECT * FROM paimon_changes_between(NULL::fallback, '{version}')") == []

    # By its id alone, the snapshot goes with the branch as it was at that time, and rows would come twice.
    assert db.error(f"SELECT * FROM paimon_changes(NULL::fallback, {snapshot_ids(table)[-1]})").sqlstate == "42704"


def test_a_tag_wins_over_an_id_and_outlives_its_snapshot(db, growing):
    (growing / "tag").mkdir()
    (growing / "snapshot/snapshot-2").rename(growing / "tag/tag-8")
    version = db.value("SELECT paimon_version('growing', '8')")
    for start in ("8", version):
        assert db.rows(
            f"SELECT count(*), min(from_snapshot) FROM paimon_changes_between(NULL::growing, '{start}')"
        ) == [(8, 2)]


@pytest.mark.parametrize("name", ["key_partitions", "key_dynamic_partitions", "key_vectors"])
def test_rows_stay_in_order_while_reads_overlap(db, warehouse, name):
    """On an object store many buckets are read at once, and any of them may be ready first."""
    store, folder = running_store(), f"core.db/{name}"
    store.upload(warehouse / folder, f"lake/changes/{folder}")
    point_lake(db, "s3://lake/changes", endpoint=f"http://127.0.0.1:{store.port}", region="us-east-1")
    db.attach("core", name)
    db.execute(f"ALTER FOREIGN TABLE {name} RENAME TO t")
    check_changes(db, snapshots(warehouse, f"core.{name}"))
