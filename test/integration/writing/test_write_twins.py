"""A command on a parent with an archived partition has the result that it has on a local twin, or changes nothing."""

import pytest

from support.writing import contents, create, series

pytestmark = pytest.mark.usefixtures("cold")
COLUMNS = """k int, v int, n numeric(8, 2), c char(4), s varchar(4), i interval, r real, t timestamp(3), a int[],
             moods mood[], twice int GENERATED ALWAYS AS (k * 2) STORED"""


@pytest.fixture
def twins(db, cold):
    """`parent` has the archived partition `parent_old`, in which alone v is NULL or negative. `twin` is all local."""
    db.execute("CREATE TYPE mood AS ENUM ('sad', 'glad')")
    for name in ("parent", "twin"):
        db.execute(f"""
            CREATE TABLE {name} ({COLUMNS}) PARTITION BY RANGE (k);
            CREATE TABLE {name}_old PARTITION OF {name} FOR VALUES FROM (0) TO (4);
            CREATE TABLE {name}_new PARTITION OF {name} FOR VALUES FROM (4) TO (100);
            INSERT INTO {name}
            SELECT k, nullif(k - 3, 0), k * 1.25, 'a', 'b', '1 day', 0.1, '2020-01-01 0:0:0.75', ARRAY[k], '{{sad}}'
            FROM generate_series(1, 6) AS k""")
    db.execute("SELECT paimon_archive_partition('parent_old', 'cold')")


def assert_twins(db):
    assert contents(db, "parent") == contents(db, "twin")


def test_a_parents_column_can_only_be_widened(db, twins):
    db.execute("CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN whole AS bigint")
    refused = ["v text", "v smallint", "v positive", "n numeric(8, 0)", "n numeric(9, 1)", "n int", "c text"]
    refused += ["c char(6)", "s varchar(2)", "i text", "t timestamp(0)", "t timestamptz", "a smallint[]"]
    for change in refused:
        error = db.error(f"ALTER TABLE parent ALTER {change.replace(' ', ' TYPE ', 1)}")
        assert (error.sqlstate, "would not be converted" in error.message_detail) == ("0A000", True), change
    allowed = ["v bigint", "v whole", "n numeric(12, 2)", "n numeric", "c char(4)", "s varchar(9)", "s text"]
    allowed += ["r float8", "t timestamp(5)", "t timestamp", "a bigint[]"]
    for change in allowed:
        for name in ("parent", "twin"):
            db.execute(f"ALTER TABLE {name} ALTER {change.replace(' ', ' TYPE ', 1)}; UPDATE {name} SET v = v + 1")
        assert_twins(db)


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_new_constraint_is_checked_against_archived_rows(db, twins, is_read_only):
    db.execute(f"ALTER SERVER cold OPTIONS (SET updatable '{not is_read_only}'); SET constraint_exclusion = on")
    changes = ["ALTER v SET NOT NULL", "ADD CHECK (v > 0)", "ADD CHECK (v IS NOT NULL)", "VALIDATE CONSTRAINT later"]
    for name in ("parent", "twin"):
        db.execute(f"ALTER TABLE {name} ADD CONSTRAINT later CHECK (k <> 2) NOT VALID")
        db.execute(f"ALTER TABLE {name} ALTER k SET NOT NULL, ADD CHECK (v > -3 AND s <> 'it''s')")
    if db.info.server_version >= 180000:
        db.execute("ALTER TABLE parent ADD CONSTRAINT known NOT NULL v NOT VALID")
        assert db.error("ALTER TABLE parent VALIDATE CONSTRAINT known").sqlstate == "23502"
        db.execute("ALTER TABLE parent DROP CONSTRAINT known")
        changes.append("ADD NOT NULL v")
    for change in changes:
        ours, theirs = (db.error(f"ALTER TABLE {name} {change}").message_primary for name in ("parent", "twin"))
        assert ours == theirs.replace("twin", "parent")
    assert db.rows("SELECT k FROM parent WHERE v IS NULL OR v < 0 ORDER BY k") == [(1,), (2,), (3,)]


def test_so_is_that_of_a_domain(db):
    db.execute("CREATE DOMAIN amount AS int; CREATE DOMAIN price AS amount")
    create(db, columns="k int, v price")
    db.execute("INSERT INTO t VALUES (1, NULL), (2, 2); ALTER DOMAIN amount ADD CHECK (VALUE > 0)")
    assert db.error("ALTER DOMAIN amount ADD CHECK (VALUE > 2)").sqlstate == "23514"
    assert db.error("ALTER DOMAIN amount SET NOT NULL").sqlstate == "23502"
    db.execute("ALTER DOMAIN amount ADD CONSTRAINT later CHECK (VALUE > 2) NOT VALID")
    assert db.error("ALTER DOMAIN amount VALIDATE CONSTRAINT later").sqlstate == "23514"


def test_a_new_column_must_take_null_in_the_old_rows(db):
    create(db)
    db.execute(f"INSERT INTO t {series(1, 2)}; CREATE DOMAIN required AS int NOT NULL")
    assert db.error("ALTER TABLE t ADD a required").sqlstate == "23502"
    assert db.error("ALTER TABLE t ADD b int CHECK (b IS NOT NULL)").sqlstate == "23514"


def test_a_column_that_a_rollback_left_keeps_its_type(db, twins):
    db.execute("BEGIN; ALTER TABLE parent ADD z int; ROLLBACK")
    assert db.error("ALTER TABLE parent ADD z text").sqlstate == "HV004"
    assert_twins(db)


def test_values_that_come_back_are_announced(db):
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    create(db)
    db.execute(f"INSERT INTO t {series(1, 2)}; ALTER TABLE t DROP s, ADD other text; ALTER TABLE t ADD s text")
    assert ['"s" of foreign table "t" shows the values' in warning for warning in warnings] == [True]


def test_stored_values_are_not_left_to_an_old_expression_or_label(db, twins):
    assert db.error("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'").sqlstate == "0A000"
    db.execute(
        "ALTER TYPE mood ADD VALUE 'mad'; CREATE TYPE other AS ENUM ('a'); ALTER TYPE other RENAME VALUE 'a' TO 'b'"
    )
    if db.info.server_version >= 170000:
        assert db.error("ALTER TABLE parent ALTER twice SET EXPRESSION AS (k * 3)").sqlstate == "0A000"
    assert_twins(db)


def test_tables_that_trade_names_keep_their_rows(db):
    db.execute("CREATE SCHEMA aside")
    for number, name in enumerate(("a", "b", "aside.a")):
        db.execute(f"CREATE FOREIGN TABLE {name} (k int) SERVER cold; SELECT paimon_create_table('{name}')")
        db.execute(f"INSERT INTO {name} VALUES ({number})")
    db.execute("ALTER TABLE a RENAME TO c; ALTER FOREIGN TABLE b RENAME TO a; ALTER TABLE c RENAME TO b")
    assert db.rows("SELECT * FROM a, b") == [(1, 0)]
    db.execute("DROP FOREIGN TABLE a; ALTER TABLE aside.a SET SCHEMA public; ALTER TABLE IF EXISTS none RENAME TO d")
    assert db.rows("TABLE a") == [(2,)]


def test_an_archived_partition_keeps_its_own_defaults_and_disabled_triggers(db, twins):
    db.execute("""CREATE FUNCTION zero() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.v = 0; RETURN NEW; END $$;
                  CREATE TRIGGER zero BEFORE INSERT ON twin FOR EACH ROW EXECUTE FUNCTION zero();
                  ALTER TABLE twin_old DISABLE TRIGGER zero""")
    db.execute("ALTER TABLE twin_old ALTER v SET DEFAULT 7; SELECT paimon_archive_partition('twin_old', 'cold')")
    assert db.rows("INSERT INTO twin_old (k) VALUES (0) RETURNING v") == [(7,)]


def test_a_partition_with_its_own_expression_is_not_archived(db):
    db.execute("""CREATE TABLE parent (k int, v int) PARTITION BY LIST (k);
                  CREATE TABLE old (k int, v int GENERATED ALWAYS AS (k * 3) STORED)""")
    if db.info.server_version >= 160000:
        db.execute("ALTER TABLE parent DROP v, ADD v int GENERATED ALWAYS AS (k * 2) STORED")
    db.execute("ALTER TABLE parent ATTACH PARTITION old FOR VALUES IN (1)")
    assert "in another way" in db.error("SELECT paimon_archive_partition('old', 'cold')").message_primary


def test_a_function_does_not_miss_the_changes_of_its_statement(db, twins):
    db.execute("""CREATE FUNCTION spare_last() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                  RETURN CASE WHEN (SELECT count(*) FROM parent WHERE k < 4) > 1 THEN OLD END; END $$;
                  CREATE TRIGGER spare_last BEFORE DELETE ON parent FOR EACH ROW EXECUTE FUNCTION spare_last();
                  CREATE FUNCTION next() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
                  RETURN (SELECT max(v) + 1 FROM parent); END $$""")
    for statement in ("DELETE FROM parent WHERE k < 4", "UPDATE parent SET v = next() WHERE k < 4"):
        assert "while the calling statement" in db.error(statement).message_primary
    assert_twins(db)
    assert db.execute("DELETE FROM parent WHERE k = 1").rowcount == 1


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_stable_function_sees_no_change_of_its_statement(db, level):
    create(db)
    db.execute(f"INSERT INTO t {series(1, 2)}; SET default_transaction_isolation = '{level}'")
    db.execute("""CREATE FUNCTION total(int) RETURNS bigint STABLE LANGUAGE plpgsql AS $$ BEGIN
                  RETURN (SELECT count(*) FROM t); END $$""")
    late = "INSERT INTO t (k, v) SELECT k, CASE WHEN k > 3 THEN total(k) END FROM generate_series(3, 5) k RETURNING v"
    assert db.rows(late) == [(None,), (2,), (2,)]
    assert db.rows("UPDATE t SET v = total(k) RETURNING v") == [(5,)] * 5
    with db.transaction():
        db.execute("INSERT INTO t VALUES (6)")
        assert db.rows(late.replace("k > 3", "true")) == [(6,)] * 3
    assert "while the calling statement" in db.error(f"INSERT INTO t VALUES (7); {late}").message_primary


@pytest.mark.parametrize("statement", ["UPDATE t SET v = 1 FROM", "DELETE FROM t USING"])
def test_a_before_trigger_does_not_fire_twice_for_a_row(db, statement):
    create(db)
    db.execute(f"""INSERT INTO t {series(1, 2)};
                   CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN OLD; END $$;
                   CREATE TRIGGER pass BEFORE UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION pass()""")
    assert db.error(f"{statement} unnest(ARRAY[1, 1]) AS n WHERE k = n").sqlstate == "21000"
    assert db.execute(f"{statement} unnest(ARRAY[1, 2]) AS n WHERE k = n").rowcount == 2


def test_a_row_that_moves_replaces_no_other(db, twins):
    db.execute("SELECT paimon_archive_partition('twin_old', 'cold', primary_key => '{k}')")
    assert "cannot move" in db.error("UPDATE twin SET k = 1 WHERE k = 5").message_primary
    assert_twins(db)


def test_a_copy_does_not_pass_over_the_changes_of_its_transaction(db):
    create(db)
    db.execute("SELECT paimon_create_copy('t', 'copy')")
    for call in ("paimon_refresh_copy('copy')", "paimon_create_copy('t', 'other')"):
        assert db.error(f"INSERT INTO t VALUES (1); SELECT {call}").sqlstate == "25001"
