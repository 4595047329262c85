"""What may be written, by whom, and what is refused."""

import json
import shutil

import pytest

from support.cluster import Cluster
from support.writing import COLUMNS, contents, create, files_below, make_warehouse, series

pytestmark = pytest.mark.usefixtures("cold")
CHANGES = ["INSERT INTO t (k) SELECT 1 WHERE false", "UPDATE t SET k = k", "DELETE FROM t WHERE false", "TRUNCATE t"]
CHANGES += ["COPY t FROM '/dev/null'", "SELECT paimon_compact('t')", "SELECT paimon_expire_snapshots('t')"]


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def assert_refused(db, cold, reason, statements=CHANGES):
    before = files_below(cold)
    for statement in statements:
        error = db.error(statement)
        assert (error.sqlstate, reason in error.message_detail) == ("0A000", True), (statement, error.message_detail)
    assert files_below(cold) == before


def test_nothing_is_written_unless_updatable(db, cold):
    create(db)
    updatable = "SELECT is_insertable_into FROM information_schema.tables WHERE table_name = 't'"
    assert db.value(updatable) == "YES"
    db.execute("ALTER SERVER cold OPTIONS (DROP updatable)")
    assert db.value(updatable) == "NO"
    assert_refused(db, cold, '"updatable" is not set', [*CHANGES, "SELECT paimon_create_table('t')"])
    db.execute("ALTER FOREIGN TABLE t OPTIONS (updatable 'true'); INSERT INTO t VALUES (1)")
    db.execute("ALTER SERVER cold OPTIONS (updatable 'true'); ALTER FOREIGN TABLE t OPTIONS (SET updatable 'false')")
    assert_refused(db, cold, '"updatable" is not set')


@pytest.fixture
def duplicates(db):
    db.execute("""
        CREATE TABLE parent (year int, id int) PARTITION BY LIST (year);
        CREATE TABLE past PARTITION OF parent FOR VALUES IN (2025) PARTITION BY LIST (year);
        CREATE TABLE old PARTITION OF past FOR VALUES IN (2025);
        CREATE TABLE new PARTITION OF parent FOR VALUES IN (2026);
        INSERT INTO parent SELECT year, id FROM unnest(ARRAY[2025, 2026]) year, unnest(ARRAY[1, 1, 2]) id;
        CREATE VIEW placed AS SELECT ctid AS place, * FROM parent""")
    db.execute("SELECT paimon_archive_partition('old', 'cold')")


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM old WHERE ctid NOT IN (SELECT min(ctid) FROM old GROUP BY id)",
        "DELETE FROM old a USING old b WHERE a.id = b.id AND a.ctid > b.ctid",
        "DELETE FROM parent WHERE (tableoid, ctid) NOT IN (SELECT tableoid, min(ctid) FROM parent GROUP BY 1, id)",
        "DELETE FROM placed WHERE place > '(0,1)'",
        "UPDATE old SET id = 3 WHERE ctid = '(0,1)'",
        "UPDATE parent SET id = 3 RETURNING ctid",
        "SELECT count(DISTINCT ctid) FROM old",
        "SELECT place FROM placed",
        "SELECT * FROM (SELECT ctid FROM new UNION ALL SELECT ctid FROM old) AS places",
        "SELECT (SELECT count(*) FROM new WHERE new.ctid = old.ctid) FROM old",
    ],
)
def test_ctid_is_refused(db, duplicates, statement):
    error = db.error(statement)
    assert (error.sqlstate, error.message_primary) == ("0A000", 'rows of foreign table "old" have no ctid')
    assert db.value("SELECT sum(id) FROM parent") == 8


def test_only_a_use_of_ctid_on_the_lakes_rows_is_refused(db, duplicates):
    assert db.value("SELECT sum(id) FROM placed") == 8
    assert db.value("SELECT count(DISTINCT tableoid) FROM (SELECT tableoid FROM parent FOR UPDATE) AS locked") == 2
    assert db.value("SELECT count(DISTINCT ctid) FROM parent WHERE year = (SELECT 2026)") == 3
    db.execute("DELETE FROM parent WHERE id = 2")
    assert db.value("SELECT sum(id) FROM parent") == 4


def test_privileges(db, cold):
    create(db)
    db.execute("GRANT USAGE ON FOREIGN SERVER cold TO pg_read_server_files")
    db.execute("GRANT ALL ON SCHEMA public TO pg_read_server_files; GRANT SELECT ON t TO pg_read_server_files")
    db.execute("SET ROLE pg_read_server_files")
    for statement in CHANGES:
        assert db.error(statement).sqlstate == "42501"
    assert db.error("CREATE FOREIGN TABLE u (k int) SERVER cold OPTIONS (updatable 'true')").sqlstate == "42501"

    # The server's option does not reach a place that takes only the right to read.
    db.execute(f"CREATE FOREIGN TABLE outside (k int) SERVER cold OPTIONS (location '{cold}-2/t')")
    db.execute(f"CREATE FOREIGN TABLE inside (k int) SERVER cold OPTIONS (location '{cold}/t')")
    assert db.error("SELECT paimon_create_table('outside')").sqlstate == "0A000"
    db.execute("SELECT paimon_create_table('inside'); INSERT INTO inside VALUES (1)")
    db.execute("RESET ROLE; SET default_transaction_read_only = on")
    assert db.error("SELECT paimon_compact('t')").sqlstate == "25006"


@pytest.mark.parametrize("name", ['public."../../t"', '"../out".t'])
def test_a_local_name_does_not_lead_out_of_the_warehouse(db, cold, name):
    db.execute(f'CREATE SCHEMA "../out"; CREATE FOREIGN TABLE {name} (k int) SERVER cold')
    db.error(f"SELECT paimon_create_table('{name}')")
    assert files_below(cold.parent) == set()


def test_another_programs_table_is_refused(db, cold, warehouse):
    shutil.copytree(warehouse / "effects.db/growing", cold / "made.db/t")
    db.attach("made", server="cold")
    assert_refused(db, cold, "not made by paimon_create_table")
    assert db.error("SELECT paimon_create_table('t')").sqlstate == "42P07"


def test_so_is_ours_once_another_has_added_rows(db, cold):
    create(db)
    for _ in range(3):
        db.execute(f"INSERT INTO t {series(1, 2)}")
    db.execute("SELECT paimon_compact('t', true)")
    edit(cold / "made.db/t/snapshot/snapshot-4", lambda snapshot: snapshot.update(commitUser="a compactor"))
    db.execute("INSERT INTO t VALUES (0)")
    edit(cold / "made.db/t/snapshot/snapshot-5", lambda snapshot: snapshot.update(commitUser="a Flink job"))
    assert_refused(db, cold, "in snapshot 5", ["INSERT INTO t VALUES (0)", "DELETE FROM t", *CHANGES[-2:]])


@pytest.mark.parametrize(
    ("option", "value", "reason"),
    [
        ("changelog-producer", "input", '"changelog-producer"'),
        ("sequence.field", "v", '"sequence.field"'),
        ("bucket", "2", "has been changed"),
        ("paimon_fdw.format", "2", "later release"),
    ],
)
def test_options_that_were_changed(db, cold, option, value, reason):
    create(db, key=["k"])
    edit(cold / "made.db/t/schema/schema-0", lambda schema: schema["options"].update({option: value}))
    assert_refused(db, cold, reason, ["INSERT INTO t VALUES (1)", "TRUNCATE t"])


def test_only_the_newest_snapshot_is_changed(db, cold):
    create(db)
    db.execute("INSERT INTO t VALUES (1); ALTER FOREIGN TABLE t OPTIONS (snapshot_id '1')")
    assert_refused(db, cold, "chosen snapshot")
    db.execute("ALTER FOREIGN TABLE t OPTIONS (DROP snapshot_id); SET paimon_fdw.as_of = '2100-01-01'")
    assert_refused(db, cold, "chosen snapshot")


def test_keys(db):
    create(db, key=["k"])
    db.execute(f"INSERT INTO t {series(1, 3)}")
    assert db.error("UPDATE t SET k = k + 1").sqlstate == "0A000"
    assert db.error("INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING").sqlstate == "0A000"
    assert db.error("INSERT INTO t VALUES (NULL)").sqlstate == "23502"
    assert db.execute("UPDATE t SET k = k, v = 1").rowcount == 3


def test_one_table_in_a_transaction(db):
    create(db)
    create(db, "u")
    assert "more than one" in db.error("INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)").message_primary
    assert db.error("INSERT INTO t VALUES (1); SELECT paimon_compact('t')").sqlstate == "25001"
    with db.transaction():
        with db.transaction(force_rollback=True):
            db.execute("INSERT INTO t VALUES (1)")
        db.execute("DELETE FROM t; INSERT INTO u VALUES (2); SELECT paimon_compact('t')")
    assert (contents(db), contents(db, "u")) == ([], ["(2,,,)"])


def test_prepare_is_refused(scratch):
    (scratch / "own").mkdir()
    folder = make_warehouse(scratch / "own")
    with Cluster(["max_prepared_transactions=2"]) as cluster, cluster.connect() as session:
        session.execute("CREATE EXTENSION paimon_fdw")
        session.create_server(folder, "cold", updatable="true")
        create(session)
        before = files_below(folder)
        error = session.error("BEGIN; INSERT INTO t VALUES (1); TABLE t; PREPARE TRANSACTION 'x'")
        assert (error.sqlstate, contents(session), files_below(folder)) == ("0A000", [], before)


@pytest.mark.parametrize(
    ("columns", "arguments", "words"),
    [
        ("a money", "", "no type for money"),
        ("a regclass", "", "no type for regclass"),
        ("a pg_am", "", "no type for pg_am"),
        ("a jsonb[]", "", "no type for jsonb[]"),
        ('"_KEY_a" int', "", "reserves"),
        ("a int", ", '{b}'", "does not exist"),
        ("a int, b int", ", '{a,a}'", "named twice"),
        ("a float8, b int", ", '{a}'", "part of the primary key"),
        ("a int[], b int", ", '{a}'", "not supported"),
        ("a bytea, b int", ", partition_by => '{a}'", "a partition column"),
        ("a int, b int", ", '{a}', '{b}'", "every partition column"),
        ("a int, b int", ", '{a}', '{a}'", "not a partition column"),
        ("a int", """, options => '{"bucket": 2}'""", "Only a table with a primary key"),
        ("a int", """, '{a}', options => '{"bucket": -1}'""", "from 1 to"),
        ("a int, b int", """, '{a}', options => '{"bucket-key": "b"}'""", "must name columns"),
        ("a int", """, options => '{"merge-engine": "first-row"}'""", "can be set are"),
        ("a int", """, options => '{"target-file-size": "big"}'""", "must be a size"),
        ("a int", """, options => '{"snapshot.time-retained": "1 week"}'""", "invalid value"),
        ("a int", ", options => '[]'", "JSON object"),
    ],
)
def test_tables_that_cannot_be_created(db, cold, columns, arguments, words):
    db.execute(f"CREATE FOREIGN TABLE t ({columns}) SERVER cold")
    error = db.error(f"SELECT paimon_create_table('t'{arguments})")
    assert words in f"{error.message_primary} {error.message_detail} {error.message_hint}"
    assert files_below(cold) == set()


def test_creation_can_be_repeated_until_there_are_rows(db):
    create(db, key=["k"])
    db.execute("SELECT paimon_create_table('t', '{k}')")
    assert db.error("SELECT paimon_create_table('t')").sqlstate == "42P07"
    db.execute("INSERT INTO t VALUES (1)")
    assert db.error("SELECT paimon_create_table('t', '{k}')").sqlstate == "42P07"


@pytest.mark.parametrize("key", [[], ["k"]], ids=["append", "key"])
def test_a_column_added_to_the_parent_carries_over(db, key):
    create(db, key=key)
    db.execute(f"CREATE TABLE parent ({COLUMNS}) PARTITION BY RANGE (k); ALTER TABLE parent ATTACH PARTITION t DEFAULT")
    db.execute("CREATE FOREIGN TABLE later (k int) SERVER cold; ALTER FOREIGN TABLE later ADD x int")
    db.execute("INSERT INTO parent (k) VALUES (1), (2)")
    with db.transaction():
        db.execute("INSERT INTO parent (k) VALUES (3)")
        db.execute("ALTER TABLE parent ADD a text[], ADD b date")
        db.execute("INSERT INTO parent (k, a) VALUES (4, '{x}'); UPDATE parent SET b = '2024-01-01' WHERE k = 1")
    rows = ["(1,,,,,2024-01-01)", "(2,,,,,)", "(3,,,,,)", "(4,,,,{x},)"]
    assert contents(db, "parent") == rows
    db.execute("SELECT paimon_compact('t', true)")
    assert contents(db, "parent") == rows

    for column in ("c int DEFAULT 1", "c money"):
        assert db.error(f"ALTER TABLE parent ADD d int, ADD {column}").sqlstate == "0A000"
    assert "could come back" in db.error("ALTER TABLE parent DROP a, ADD a text[]").message_detail
    assert db.value("SELECT count(*) FROM paimon_schemas('t')") == 2


@pytest.mark.parametrize(
    ("preparation", "column", "words"),
    [
        ("ALTER TABLE parent RENAME s TO old", "s text", "could come back"),
        ("BEGIN; ALTER TABLE parent ADD c int; ROLLBACK", "c int NOT NULL DEFAULT 1", "would show NULL"),
    ],
)
def test_a_new_column_does_not_show_what_paimon_has_under_its_name(db, preparation, column, words):
    create(db)
    db.execute(f"CREATE TABLE parent ({COLUMNS}) PARTITION BY RANGE (k); ALTER TABLE parent ATTACH PARTITION t DEFAULT")
    db.execute(f"INSERT INTO parent {series(1, 2)}")
    db.execute(preparation)
    assert words in db.error(f"ALTER TABLE parent ADD {column}").message_detail
    db.execute("ALTER TABLE parent ADD c int; ALTER TABLE parent ALTER c SET DEFAULT 1")
    db.execute("ALTER TABLE parent ADD IF NOT EXISTS c int DEFAULT 1, ADD IF NOT EXISTS k int")


def test_a_column_that_is_renamed_in_the_parent_keeps_its_values(db):
    """Two that trade their names would otherwise show each other's."""
    create(db, columns="""k int, "it's" int, b int""")
    db.execute("CREATE TABLE parent (LIKE t) PARTITION BY RANGE (k); ALTER TABLE parent ATTACH PARTITION t DEFAULT")
    db.execute("INSERT INTO parent VALUES (1, 10, 20)")
    for old, new in (("it's", "c"), ("b", "it's"), ("c", "b"), ("k", "K")):
        db.execute(f'ALTER TABLE parent RENAME "{old}" TO "{new}"')
    db.execute("UPDATE parent SET b = b + 1; ALTER TABLE parent ADD c int; ALTER TABLE IF EXISTS none RENAME a TO b")
    assert db.rows("""SELECT "K", b, "it's", c FROM parent""") == [(1, 11, 20, None)]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER SERVER cold OPTIONS (SET updatable 'false')",
        "ALTER FOREIGN TABLE t OPTIONS (snapshot_id '1')",
        "SET paimon_fdw.as_of = '2100-01-01'",
    ],
)
def test_so_does_one_of_a_partition_that_has_become_read_only(db, change):
    create(db, columns="k int, v int")
    db.execute("CREATE TABLE parent (LIKE t) PARTITION BY RANGE (k); ALTER TABLE parent ATTACH PARTITION t DEFAULT")
    db.execute("INSERT INTO parent VALUES (1, 10)")
    db.execute(f"{change}; ALTER TABLE parent RENAME v TO w")
    assert db.rows("SELECT k, w FROM parent") == [(1, 10)]


def test_a_read_only_partition_that_cannot_be_opened_does_not_stop_a_renaming(db, cold):
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_hint))
    create(db, columns="k int, v int")
    db.execute("CREATE TABLE parent (LIKE t) PARTITION BY RANGE (k); ALTER TABLE parent ATTACH PARTITION t DEFAULT")
    (cold / "made.db/t/schema/schema-0").write_text("{")
    db.error("ALTER TABLE parent RENAME v TO w")
    db.execute("ALTER SERVER cold OPTIONS (DROP updatable); ALTER TABLE parent RENAME v TO w")
    assert ["column_name" in hint for hint in warnings] == [True]
