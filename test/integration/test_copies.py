"""Local copies have the rows of their foreign table after every refresh, whatever happened in between."""

import random
import shutil
import threading
import time

import psycopg
import pytest

from support import fixtures
from support.edits import reuse_id, snapshot_ids, write_schema


def refresh(db, copy="copy", arguments=""):
    """Returns the inserted, updated and deleted rows and the reason for a reload, once the rows have been checked."""
    source = db.value(f"SELECT source::text FROM paimon_copies WHERE copy = '{copy}'::regclass")
    (result,) = db.rows(f"SELECT * FROM paimon_refresh_copy('{copy}'{arguments})")
    assert_same(db, copy, source)
    return result[1:]


def assert_same(db, copy, source):
    assert sorted(db.rows(f"SELECT ROW(c.*)::text FROM {copy} c")) == sorted(
        db.rows(f"SELECT ROW(s.*)::text FROM {source} s")
    )


def columns(db, table):
    query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
    return db.rows(f"{query} WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum")


def primary_key(db):
    return db.rows(
        "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'copy'::regclass AND contype = 'p'"
    )


@pytest.fixture
def follow(db, scratch):
    """Makes `t` read a private copy of a fixture table at some snapshot, and `copy` a local copy of that."""

    def start(name, snapshot):
        table = fixtures.copy_table(name, scratch, "shop.t")
        fixtures.set_latest(table, snapshot)
        db.create_server(scratch, "own")
        db.attach("shop", "t", server="own")
        assert db.value("SELECT paimon_create_copy('t', 'copy')") == db.value("SELECT count(*) FROM t")
        return table

    return start


def sync(db):
    db.execute("SELECT paimon_sync('own', 'shop', 'public', drop_missing => true)")


@pytest.mark.parametrize("suite", ["core", "engines", "history", "evolution", "releases"])
def test_a_copy_follows_its_table_from_snapshot_to_snapshot(db, warehouse, suite, request):
    """In a random order, so that inserts are undone too. Each step is read by the schema of its time."""
    choose = random.Random(request.config.getoption("seed"))
    tables = [table for table in fixtures.answers() if table.startswith(f"{suite}.")]
    steps = 0
    for table in choose.sample(tables, len(tables) if request.config.getoption("thorough") else 8):
        folder = warehouse / table.replace(".", ".db/", 1)
        ids = snapshot_ids(folder)
        if len(ids) < 2:
            continue
        has_one_schema = len(list(folder.glob("schema/schema-*"))) == 1
        with db.transaction(force_rollback=True):
            db.attach(suite, table.split(".")[1], snapshot_id=ids[0])
            db.execute(
                f"ALTER FOREIGN TABLE \"{table.split('.')[1]}\" RENAME TO t; SELECT paimon_create_copy('t', 'copy')"
            )
            assert_same(db, "copy", "t")
            for snapshot in choose.choices(ids, k=4) if has_one_schema else ids[1:]:
                db.execute(f"ALTER FOREIGN TABLE t OPTIONS (SET snapshot_id '{snapshot}')")
                if not has_one_schema:
                    db.execute(
                        f"SELECT paimon_sync('lake', '{suite}', 'public', drop_missing => true, add_tables => false)"
                    )
                    order = ", ".join(f'"{name}"' for name, _ in columns(db, "t"))
                    db.execute("SELECT paimon_refresh_copy('copy')")
                    assert_same(db, f"(SELECT {order} FROM copy)", "t")
                else:
                    assert refresh(db)[-1] is None, table
                steps += 1
    assert steps > 8


def counters(db):
    read = db.value("SELECT coalesce(sum(bytes), 0) FROM paimon_stat_tables WHERE relid = 't'::regclass")
    query = "SELECT seq_tup_read + coalesce(idx_tup_fetch, 0), n_tup_ins + n_tup_upd + n_tup_del"
    return read, *db.rows(f"{query} FROM pg_stat_xact_user_tables WHERE relid = 'copy'::regclass")[0]


def measured_refresh(db):
    """Returns the result, and what it cost: bytes of Paimon's files, and rows of the copy read and written."""
    db.execute("SELECT paimon_cache_reset(); SET paimon_fdw.prefetch_hole_size = 0")
    with db.transaction():
        before = counters(db)
        (result,) = db.rows("SELECT * FROM paimon_refresh_copy('copy')")
        return result, *(after - earlier for after, earlier in zip(counters(db), before))


def test_a_refresh_costs_in_proportion_to_the_commits(db, follow):
    """The last commit of `keyed` updates 40 of its 20,000 rows."""
    table = follow("effects.keyed", 2)
    whole = sum(path.stat().st_size for path in table.rglob("*.parquet")) / 2  # it has been compacted once
    assert primary_key(db) == [("PRIMARY KEY (k)",)]

    result, read, fetched, written = measured_refresh(db)
    assert (result, written) == ((2, 0, 0, 0, None), 0) and fetched < 5 and read < 10_000

    fixtures.set_latest(table, 3)
    result, read, fetched, written = measured_refresh(db)
    assert (result, written) == ((3, 0, 40, 0, None), 40) and fetched < 50 and read < whole / 2
    assert_same(db, "copy", "t")


def test_appending_reads_nothing_of_the_copy(db, follow):
    table = follow("effects.growing", 8)
    fixtures.set_latest(table, 10)
    result, _, fetched, written = measured_refresh(db)
    assert (result, written) == ((10, 2, 0, 0, None), 2) and fetched <= 2


def test_one_of_several_equal_rows_is_deleted(db, follow):
    table = follow("effects.growing", 6)
    write_schema(table, lambda fields: fields.update(n={"id": 1, "name": "n", "type": "INT"}) or fields.pop("k"))
    sync(db)
    refresh(db)
    assert db.rows("SELECT * FROM copy") == [(None,)] * 6
    db.execute("CREATE TABLE kept AS SELECT ctid AS tid FROM copy")
    reuse_id(table, 7, files_of=4)
    assert refresh(db) == (0, 0, 2, None)
    assert db.value("SELECT count(*) FROM copy JOIN kept ON copy.ctid = tid") == 4


@pytest.mark.parametrize("event", ["expired", "files gone", "rolled back", "id used again", "created again"])
def test_a_copy_reloads_when_its_snapshot_is_gone(db, follow, scratch, event):
    table = follow("effects.growing", 4)
    fixtures.set_latest(table, 2 if event == "rolled back" else 10)
    if event == "expired":
        for number in range(1, 5):
            (table / f"snapshot/snapshot-{number}").unlink()
    elif event == "files gone":
        lists = db.value("SELECT delta_manifest_list FROM paimon_snapshots('t') WHERE snapshot_id = 4")
        (table / "manifest" / lists).unlink()
        db.execute("SELECT paimon_cache_reset()")
    elif event == "id used again":
        reuse_id(table, 4, files_of=7)
    elif event == "created again":
        fixtures.copy_table("effects.recreated", scratch, "shop.t")
    *counts, reason = refresh(db)
    only_what_differs = {"rolled back": [0, 0, 2], "id used again": [3, 0, 0], "created again": [10, 0, 4]}
    assert counts == only_what_differs.get(event, [6, 0, 0]) and reason is not None
    assert refresh(db) == (0, 0, 0, None)


def test_a_table_that_was_created_again_with_other_columns_and_keys(db, follow, scratch):
    follow("sales.orders", 1)
    for name, key in [
        ("effects.series", [("PRIMARY KEY (host, feature, at)",)]),
        ("sales.page_views", []),
        ("effects.dynamic", [("PRIMARY KEY (k)",)]),
    ]:
        fixtures.copy_table(name, scratch, "shop.t")
        db.execute("ALTER FOREIGN TABLE t OPTIONS (SET schema_id '9')")
        sync(db)
        assert db.value("SELECT reload_reason FROM paimon_refresh_copy('copy')") is not None
        assert sorted(columns(db, "copy")) == sorted(columns(db, "t")) and primary_key(db) == key
        assert_same(db, f"(SELECT {', '.join(name for name, _ in columns(db, 't'))} FROM copy)", "t")


def test_a_new_column_needs_no_reload(db, follow):
    """Snapshot 3 of `tags` is the first that has the column `extra`."""
    table = follow("history.tags", 2)
    db.execute("DROP TABLE copy; ALTER FOREIGN TABLE t DROP COLUMN extra; SELECT paimon_create_copy('t', 'copy')")
    fixtures.set_latest(table, 4)
    sync(db)
    assert refresh(db)[-1] is None and db.value("SELECT count(extra) FROM copy") > 0
    assert columns(db, "copy") == columns(db, "t")


def test_a_column_that_is_added_late_is_filled_in(db, follow):
    follow("history.tags", 4)
    db.execute("ALTER FOREIGN TABLE t DROP COLUMN extra")
    assert refresh(db) == (0, 0, 0, None) and columns(db, "copy") == columns(db, "t")
    sync(db)
    assert refresh(db) == (0, db.value("SELECT count(extra) FROM t"), 0, "rows that were copied have a new column")


def test_changes_of_schema_that_are_no_commit(db, follow):
    table = follow("sales.customers", 1)
    db.execute("CREATE INDEX ON copy (country); ALTER TABLE copy RENAME name TO mine")

    write_schema(table, lambda fields: [fields[old].update(name=f"{old}2") for old in ("name", "country")])
    sync(db)
    assert refresh(db) == (0, 0, 0, None)
    assert [name for name, _ in columns(db, "copy")][:3] == ["id", "mine", "country2"]

    write_schema(table, lambda fields: fields["id"].update(type="BIGINT NOT NULL"))
    sync(db)
    assert refresh(db) == (0, 0, 0, 'column "id" has changed') and columns(db, "copy")[0] == ("id", "bigint")

    write_schema(table, lambda fields: fields["country2"].update(id=30))  # dropped, and added again
    assert refresh(db) == (0, 400, 0, 'column "country2" has changed')

    write_schema(table, lambda fields: fields["name2"].update(id=31, type="BINARY(4)"))
    db.execute("ALTER FOREIGN TABLE t ALTER name2 TYPE bytea")
    assert refresh(db)[-1] is not None
    write_schema(table, lambda fields: fields["name2"].update(id=32, type="DATE"))
    db.execute("ALTER FOREIGN TABLE t ALTER name2 TYPE date")
    assert refresh(db) == (400, 0, 0, 'column "name2" has changed')


def test_names_are_only_names(db, follow):
    table = follow("effects.keyed", 2)
    db.execute("""DROP TABLE copy; CREATE SCHEMA "My 'Copies'"; CREATE TABLE changes ();
        ALTER FOREIGN TABLE t RENAME k TO kind; ALTER FOREIGN TABLE t ALTER kind OPTIONS (column_name 'k');
        ALTER FOREIGN TABLE t RENAME pad TO "tid"" %s"; ALTER FOREIGN TABLE t ALTER "tid"" %s" OPTIONS (column_name 'pad');
        SELECT paimon_create_copy('t', $$"My 'Copies'".Changes$$); SELECT paimon_create_copy('t', 'pg_temp.mine')""")
    fixtures.set_latest(table, 3)
    assert refresh(db, "mine") == (0, 40, 0, None)
    assert db.value("""SELECT updated FROM paimon_refresh_copy($$"My 'Copies'".changes$$)""") == 40


def test_a_copy_of_a_partition_has_only_its_rows(db, follow):
    table = follow("effects.growing", 4)
    db.execute(
        "CREATE TABLE parent (k int) PARTITION BY RANGE (k); ALTER TABLE parent ATTACH PARTITION t FOR VALUES FROM (2) TO (7)"
    )
    assert refresh(db) == (0, 0, 2, "the table's options or bounds have changed")
    fixtures.set_latest(table, 10)
    assert refresh(db) == (3, 0, 0, None)


def test_a_source_that_repeats_a_key_gets_none(db):
    db.execute(
        """CREATE FOREIGN TABLE t (k numeric(2, -8)) SERVER lake OPTIONS (database 'core', "table" 'key_dec9')"""
    )
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    db.execute("SELECT paimon_create_copy('t', 'copy')")
    assert warnings == ['local copy "copy" has no primary key, because its source repeats a key']
    assert primary_key(db) == [] and refresh(db) == (0, 0, 0, None)


def test_a_copy_survives_renames_and_goes_with_its_table(db, follow):
    table = follow("effects.growing", 4)
    db.execute("CREATE SCHEMA moved; ALTER TABLE copy SET SCHEMA moved; ALTER TABLE moved.copy RENAME TO kept")
    db.execute("ALTER FOREIGN TABLE t RENAME TO source; ALTER TRIGGER paimon_copy ON moved.kept RENAME TO guard")
    db.execute("CREATE SCHEMA ext; ALTER EXTENSION paimon_fdw SET SCHEMA ext; SET search_path = ext")
    fixtures.set_latest(table, 6)
    assert refresh(db, "moved.kept") == (2, 0, 0, None)

    db.execute("SELECT paimon_create_copy('public.source', 'public.second'); DROP TABLE public.second")
    assert db.rows("SELECT copy::text, source::text FROM paimon_copies") == [("moved.kept", "public.source")]
    assert db.error("DROP FOREIGN TABLE public.source").sqlstate == "2BP01"
    db.execute("DROP FOREIGN TABLE public.source CASCADE; INSERT INTO moved.kept VALUES (-1)")
    assert db.rows("SELECT * FROM paimon_copies") == [] and db.value("SELECT count(*) FROM moved.kept") == 7


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--format=plain", None),
        ("--schema-only", "the copy has lost its rows"),
        ("--no-comments", "the copy does not remember its snapshot"),
    ],
)
def test_a_copy_survives_a_dump(cluster, db, follow, flag, reason):
    """Without its key, the copy must find its rows by their values, which the restore has parsed anew."""
    table = follow("core.key_types", 1)
    db.execute("""ALTER TABLE copy ADD COLUMN gap int; ALTER TABLE copy DROP COLUMN gap;
        SELECT paimon_create_copy('t', 'keyless'); ALTER TABLE keyless DROP CONSTRAINT keyless_pkey""")
    dump, restored = cluster.folder / "dump.sql", f"{db.info.dbname}_restored"
    cluster.run("pg_dump", flag, "--file", dump, db.info.dbname)
    db.execute(f"CREATE DATABASE {restored}")
    cluster.run("psql", "--quiet", "--set=ON_ERROR_STOP=1", "--file", dump, restored)
    fixtures.set_latest(table, 2)
    with cluster.connect(restored) as again:
        assert refresh(again)[-1] == reason and refresh(again, "keyless")[-1] == reason
        assert primary_key(again) == primary_key(db) != []
    db.execute(f"DROP DATABASE {restored}")


def test_rows_that_were_changed_behind_its_back_are_put_right(db, follow):
    table = follow("effects.keyed", 2)
    db.execute(
        "SET session_replication_role = replica; DELETE FROM copy WHERE k = 500; UPDATE copy SET v = -1 WHERE k = 1"
    )
    db.execute("RESET session_replication_role")
    fixtures.set_latest(table, 3)
    assert refresh(db) == (1, 40, 0, 'local copy "copy" does not have the rows that it was given')

    for comment in ("format=2 ", "format=1 snapshot=zz", "mine"):
        db.execute(f"COMMENT ON TRIGGER paimon_copy ON copy IS '{comment}'")
        assert refresh(db) == (0, 0, 0, "the copy does not remember its snapshot")


def test_a_failed_refresh_changes_nothing(db, follow):
    table = follow("effects.growing", 4)
    db.execute("ALTER TABLE copy ADD CONSTRAINT small CHECK (k < 8)")
    fixtures.set_latest(table, 10)
    assert db.error("SELECT paimon_refresh_copy('copy')").sqlstate == "23514"
    assert db.error("DELETE FROM copy").sqlstate == "42809"
    db.execute("ALTER TABLE copy DROP CONSTRAINT small")
    db.execute("BEGIN; SELECT paimon_refresh_copy('copy'); ROLLBACK")
    assert refresh(db) == (6, 0, 0, None)


def test_refreshes_take_turns_and_block_neither_readers_nor_vacuum(cluster, db, follow):
    table = follow("effects.growing", 4)
    fixtures.set_latest(table, 10)
    with cluster.connect(db.info.dbname) as first, cluster.connect(db.info.dbname) as second:
        results = []
        first.execute("BEGIN; SELECT paimon_refresh_copy('copy', reload => true)")
        db.execute("SET lock_timeout = '10s'")
        db.execute("VACUUM copy")
        assert db.rows("SELECT count(*), (SELECT snapshot_id FROM paimon_copies) FROM copy") == [(4, 4)]
        waiter = threading.Thread(target=lambda: results.append(refresh(second)))
        waiter.start()
        while waiter.is_alive() and not db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        first.execute("COMMIT")
        waiter.join()
        assert results == [(0, 0, 0, None)]

        first.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        refresh(db)
        with pytest.raises(psycopg.errors.SerializationFailure):
            first.execute("SELECT paimon_refresh_copy('copy')")


def test_the_view_shows_each_copys_lag(db, follow):
    table = follow("effects.growing", 4)
    times = dict(db.rows("SELECT snapshot_id, commit_time FROM paimon_snapshots('t')"))
    status = "SELECT snapshot_id, snapshot_time, latest_snapshot_id, lag = '0' FROM paimon_copies"
    assert db.rows(status) == [(4, times[4], 4, True)]

    fixtures.set_latest(table, 10)
    assert db.rows(status) == [(4, times[4], 10, False)]
    missed = "(SELECT commit_time FROM paimon_snapshots('t') WHERE snapshot_id = 5)"
    assert db.value(f"SELECT {missed} + lag BETWEEN statement_timestamp() AND clock_timestamp() FROM paimon_copies")

    (table / "snapshot/snapshot-4").unlink()
    assert db.value("SELECT refresh_time + lag BETWEEN statement_timestamp() AND clock_timestamp() FROM paimon_copies")

    shutil.rmtree(table)
    assert db.rows(status) == [(4, times[4], None, None)]
