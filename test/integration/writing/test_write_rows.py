"""INSERT, COPY, UPDATE, DELETE and TRUNCATE do to a Paimon table what they do to a heap table."""

from pathlib import Path

import psycopg
import pytest

from support.edits import write_schema
from support.writing import (
    COLUMNS,
    SHAPES,
    VALUES,
    Twins,
    assert_only_live_files,
    contents,
    create,
    files_below,
    series,
    typed_columns,
    typed_rows,
)

pytestmark = pytest.mark.usefixtures("cold")
KINDS = pytest.mark.parametrize("key", [[], ["k"]], ids=["append", "key"])


@pytest.mark.parametrize("shape", SHAPES)
def test_random_changes(db, cold, shape, pytestconfig):
    db.execute("SET paimon_fdw.write_buffer_size = '64kB'")
    twins = Twins(db, shape, pytestconfig.getoption("seed"))
    for _ in range(30 if pytestconfig.getoption("thorough") else 2):
        twins.steps(10)
        twins.check()
    db.execute("SELECT paimon_compact('t', true), paimon_expire_snapshots('t', 1, clock_timestamp())")
    twins.check()
    assert_only_live_files(db, cold / "made.db/t")


def test_every_type_reads_back(db):
    create(db, columns=typed_columns(list(VALUES)))
    db.execute(f"CREATE TABLE twin ({typed_columns(list(VALUES))})")
    db.execute(f"INSERT INTO twin {typed_rows(list(VALUES), 42000)}")
    db.execute("SET intervalstyle = sql_standard; INSERT INTO t TABLE twin; RESET intervalstyle")
    for table in ("t", "twin"):  # which rewrites the file
        db.execute(f"DELETE FROM {table} WHERE n % 4096 IN (0, 4095)")
    db.execute("UPDATE t SET n = n WHERE n < 500")
    digest = "SELECT count(*), sum(hashtext(x::text)) FROM {} AS x"
    assert db.rows(digest.format("t")) == db.rows(digest.format("twin"))

    # Bounds that were wrong, in the manifest or the page index, would lose rows.
    for column in (f"c{i}" for i in range(len(VALUES))):
        for end in ("", "DESC"):
            bound = f"(SELECT {column} FROM twin WHERE n < 3000 OR n > 41000 ORDER BY 1 {end} NULLS LAST LIMIT 1)"
            count = f"SELECT count(*) FROM {{}} WHERE {column} {'>=' if end else '<='} {bound}"
            assert db.value(count.format("t")) == db.value(count.format("twin")) > 0, column


@pytest.mark.parametrize(
    ("type_", "value", "sqlstate"),
    [
        ("numeric(5,2)", "'NaN'", "22003"),
        ("date", "'infinity'", "22008"),
        ("timestamptz", "'-infinity'", "22008"),
        ("timestamp", "'294276-12-31'", "22008"),
        ("time", "'24:00'", "22008"),
        ("time", "'12:00:00.0001'", "22008"),
        ("int[]", "'{{1},{2}}'", "2202E"),
        ("int[]", "'[0:0]={1}'", "2202E"),
        ("jsonb", "'1e38'", "22003"),
        ("jsonb", "(repeat('[', 64) || repeat(']', 64))::jsonb", "54000"),
    ],
)
def test_value_that_paimon_cannot_hold(db, type_, value, sqlstate):
    create(db, columns=f"c {type_}")
    error = db.error(f"INSERT INTO t VALUES ({value})")
    assert (error.sqlstate, 'column "c"' in error.context) == (sqlstate, True)


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("numeric(50,3)", "1e45 + 0.001"),
        ("numeric[]", "'{1.50,NULL,NaN}'"),
        ("tstzmultirange", "'{[2024-02-01 10:00+01,infinity)}'"),
        ("daterange", "'[2024-02-01,2024-03-01)'"),
        ("timetz", "'10:00:00.000001+05:30'"),
        ("interval", "'-1 day +2 hours'"),
        ("point", "point(0.1::float8 + 0.2, 1)"),
        ("tsvector", "'fat:2 ''c a''t'"),
    ],
)
def test_a_type_that_is_kept_as_text_does_not_depend_on_settings(db, type_, value):
    create(db, columns=f"c {type_}", key=[] if type_.endswith("]") else ["c"])
    db.execute(f"CREATE TABLE twin AS SELECT ({value})::{type_} AS c")
    db.execute("SET datestyle = 'SQL, DMY'; SET timezone = 'Asia/Shanghai'; SET intervalstyle = sql_standard")
    db.execute("SET extra_float_digits = 0; INSERT INTO t TABLE twin")
    db.execute("RESET ALL")
    assert contents(db) == contents(db, "twin")
    db.execute("UPDATE t SET c = c; DELETE FROM t")
    assert contents(db) == []


def test_a_numeric_without_a_precision_is_still_a_number(db):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    create(db, columns="k int, c numeric")
    assert notices == ['column "c" is stored in Paimon as STRING']
    db.execute(
        "CREATE TABLE twin AS SELECT k, round((k % 40 - 9) / 4.0, 2 + k / 40) AS c FROM generate_series(1, 99) k"
    )
    db.execute("INSERT INTO t TABLE twin; ANALYZE t")
    for query in (
        "SELECT trim_scale(min(c)), trim_scale(max(c)), count(DISTINCT c), sum(c), avg(c) FROM {}",
        "SELECT trim_scale(c), count(*) FROM {} GROUP BY c ORDER BY c",
        "SELECT k, c FROM {} WHERE c = 1.5 OR c IN (2, 3) OR c > 7 ORDER BY c DESC, k LIMIT 12",
        "SELECT count(*) FROM {} AS a JOIN twin USING (c)",
    ):
        assert repr(db.rows(query.format("t"))) == repr(db.rows(query.format("twin")))


def test_deepest_json_reads_back(db):
    create(db, columns="c jsonb")
    deep = "(repeat('[', 63) || '1' || repeat(']', 63))::jsonb"
    db.execute(f"INSERT INTO t VALUES ({deep})")
    assert db.value(f"SELECT c = {deep} FROM t")


def test_declared_types_may_differ(db):
    create(db, columns="k smallint, d numeric(4,1), s varchar(2), f real, t timestamp(3), n int NOT NULL")
    link = "SERVER cold OPTIONS (database 'made', \"table\" 't')"
    db.execute(f"CREATE FOREIGN TABLE wide (n int, k bigint, d numeric, s text, f float8, t timestamp) {link}")
    db.execute("INSERT INTO wide VALUES (1, -32768, -999.900, 'éé', 0.5, '2024-01-01 00:00:00.001')")
    assert contents(db) == ['(-32768,-999.9,éé,0.5,"2024-01-01 00:00:00.001",1)']
    for column, value in [("k", 32768), ("d", 1000), ("d", 0.05), ("d", 0.00001), ("s", "'abc'"), ("f", 0.1)]:
        assert db.error(f"INSERT INTO wide (n, {column}) VALUES (1, {value})").sqlstate[:2] == "22"
    assert db.error("INSERT INTO wide (n, t) VALUES (1, '2024-01-01 00:00:00.0001')").sqlstate == "22008"
    assert db.error("INSERT INTO wide (k) VALUES (1)").sqlstate == "23502"

    db.execute(f"CREATE FOREIGN TABLE narrow (n int) {link}")
    db.execute("INSERT INTO narrow VALUES (2)")
    assert "without loss" in db.error("UPDATE narrow SET n = 3").message_primary
    assert db.execute("DELETE FROM narrow WHERE n = 1").rowcount == 1
    assert contents(db) == ["(,,,,,2)"]


@pytest.mark.parametrize(
    ("stored", "declared", "exact", "changed"),
    [
        ("numeric", "numeric(10,0)", "1", "1.4"),
        ("numeric", "numeric(50,1)", "1.5", "1.54"),
        ("numeric[]", "numeric(10,0)[]", "{1,NULL}", "{1,1.4}"),
        ("text", "name", "x" * 63, "x" * 70),
        ("text", '"char"', "a", "ab"),
        ("text", "uuid", "a" * 8 + "-aaaa" * 4 + "a" * 8, "A" * 32),
        ("text", "date", "2026-01-31", "20260131"),
        ("interval", "interval(0)", "1 s", "1.4 s"),
        ("time(1)", "time(1)", "10:00:00.1", "10:00:00.12"),
        ("timestamp(1)[]", "timestamp(1)[]", "{2026-01-31 10:00:00.1}", "{2026-01-31 10:00:00.12}"),
        ("char(3)", "char(3)", "abc", "a"),
    ],
)
def test_a_row_whose_declared_type_changes_it_is_not_written_back(db, stored, declared, exact, changed):
    """As a key, the changed value would name another row."""
    key = [] if stored.endswith("]") else ["c"]
    create(db, columns=f"c {stored}, n int", key=key)
    link = "SERVER cold OPTIONS (database 'made', \"table\" 't')"
    db.execute(f"CREATE FOREIGN TABLE wide (c {stored.replace('(1)', '').replace('char(3)', 'text')}, n int) {link}")
    db.execute(f"CREATE FOREIGN TABLE other (n int, c {declared}) {link}")
    db.execute(f"INSERT INTO wide VALUES ('{exact}', 1), ('{changed}', 2)")
    before = db.rows("SELECT c::text FROM wide ORDER BY n")
    for statement in ["UPDATE other SET n = 3 WHERE n = 2"] + ["DELETE FROM other WHERE n = 2"] * len(key):
        error = db.error(statement)
        assert (error.sqlstate, 'column "c"' in error.message_detail) == ("0A000", True)
    assert db.execute("UPDATE other SET n = 0 WHERE n::text = '1'").rowcount == 1
    assert db.rows("SELECT c::text FROM wide ORDER BY n") == before
    db.execute("WITH gone AS (DELETE FROM other WHERE n::text = '0') SELECT")
    assert db.rows("SELECT c::text FROM wide") == before[1:]


@pytest.mark.parametrize("bad", [r"\x610062", r"\x61ff"])
def test_bytes_that_are_no_text_are_not_written_to_a_string(db, bad):
    create(db, columns="s text, a text[]")
    db.execute("""CREATE FOREIGN TABLE other (s bytea, a bytea[])
        SERVER cold OPTIONS (database 'made', "table" 't', invalid_text 'replace')""")
    for row in f"'{bad}', NULL", f"NULL, ARRAY['{bad}'::bytea]":
        assert db.error(f"INSERT INTO other VALUES ({row})").sqlstate == "22021"


@pytest.mark.parametrize("bad", [r"\x610062", r"\x61ff"])
@pytest.mark.parametrize("declared", ["text", "varchar(9)", "name", "text[]"])
def test_text_that_was_repaired_is_not_written_back(db, cold, declared, bad):
    """Such strings arise when another program makes a column of bytes one of text."""
    is_array = declared.endswith("]")
    stored, value = ("bytea[]", "ARRAY['{}'::bytea]") if is_array else ("bytea", "'{}'")
    create(db, columns=f"n int, c {stored}")
    db.execute(f"INSERT INTO t VALUES (1, {value.format('good')}), (2, {value.format(bad)})")
    string = {"type": "ARRAY", "element": "STRING"} if is_array else "STRING"
    write_schema(cold / "made.db/t", lambda fields: fields["c"].update(type=string))
    db.execute(f"""CREATE FOREIGN TABLE other (n int, c {declared})
        SERVER cold OPTIONS (database 'made', "table" 't', invalid_text 'replace')""")
    before = db.rows("SELECT c FROM t ORDER BY n")
    error = db.error("UPDATE other SET n = 3 WHERE n = 2")
    assert (error.sqlstate, "invalid_text" in error.message_hint) == ("0A000", True)
    assert db.execute("UPDATE other SET n = 0 WHERE n = 1").rowcount == 1
    assert db.rows("SELECT c FROM t ORDER BY n") == before
    db.execute("DELETE FROM other WHERE n = 2")
    assert db.rows("SELECT c FROM t") == before[:1]


def test_a_stored_replacement_character_can_be_written_back(db):
    create(db, columns="n int, s text, a text[], j jsonb")
    db.execute("""INSERT INTO t VALUES (1, '\ufffd', '{\ufffd}', '{"\ufffd": [1.50]}'); UPDATE t SET n = 2""")
    db.execute("UPDATE t SET s = ''; ALTER FOREIGN TABLE t OPTIONS (invalid_text 'replace'); UPDATE t SET n = 3")
    assert db.rows("SELECT n, a, j::text FROM t") == [(3, ["\ufffd"], '{"\ufffd": [1.50]}')]


def test_a_delete_needs_only_its_key_unchanged(db):
    create(db, columns="k numeric, v numeric", key=["k"])
    db.execute("""
        CREATE FOREIGN TABLE other (k numeric(10,0), v numeric(10,2))
            SERVER cold OPTIONS (database 'made', "table" 't');
        INSERT INTO t VALUES (1, 1.23456), (2, 1.23456)""")
    assert 'column "v"' in db.error("UPDATE other SET k = k").message_detail
    db.execute("DELETE FROM other WHERE k = 1")
    assert contents(db) == ["(2,1.23456)"]


@pytest.mark.parametrize("type_", ["text", "bytea", "numeric(38,10)", "timestamp", "uuid"])
def test_keys_are_sorted_and_the_last_row_wins(db, type_):
    create(db, columns=f"k {type_}, j int, n int", key=["k", "j"], options={"bucket": 2})
    db.execute(f"""CREATE TABLE rows AS SELECT ({VALUES[type_]})::{type_} AS k, j, i FROM generate_series(1, 6000) AS i,
                   LATERAL (SELECT abs(hashint4(i)) % 400 AS n, i % 3 - 1 AS j) AS x""")
    db.execute("INSERT INTO t SELECT * FROM rows ORDER BY i")
    assert contents(db) == contents(db, "(SELECT k, j, max(i) FROM rows GROUP BY 1, 2)")
    found = "SELECT count(*) FROM (SELECT * FROM rows LIMIT 200) AS r WHERE EXISTS (SELECT FROM t WHERE k = r.k AND j = r.j OFFSET 0)"
    assert db.value(found) == 200


@pytest.mark.parametrize("type_", ["text", "date", "timestamptz", "numeric(9,2)", "boolean"])
def test_partition_values(db, type_):
    create(db, columns=f"p {type_}, n int", partition=["p"])
    value = "(ARRAY['', ' ', 'a/b=c', '../x', '%', 'é', '.'])[n]" if type_ == "text" else VALUES[type_]
    rows = f"(SELECT CASE WHEN n < 8 THEN ({value})::{type_} END, n FROM generate_series(1, 8) AS n)"
    db.execute(f"INSERT INTO t {rows}")
    assert contents(db) == contents(db, rows)
    assert db.rows("SELECT n FROM t WHERE p IS NULL") == [(8,)]


def test_null_is_another_partition_than_zero(db):
    create(db, columns="p int, s text, k int", partition=["p", "s"])
    rows = "(VALUES (0, '', 1), (NULL, '', 2), (0, '', 3), (0, NULL, 4), (NULL, NULL, 5))"
    db.execute(f"INSERT INTO t {rows}")
    assert contents(db) == contents(db, rows)


@KINDS
def test_copy_and_one_snapshot_for_a_transaction(db, cold, key):
    create(db, key=key)
    with db.transaction():
        with db.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write("1\t1\t1\tone\n2\t2\t\\N\t\n")
        db.execute("""DO $$ BEGIN FOR k IN 3..200 LOOP
                      BEGIN INSERT INTO t VALUES (k); PERFORM 1 / (k % 2); EXCEPTION WHEN division_by_zero THEN END;
                      END LOOP; END $$""")
    assert db.rows("SELECT commit_kind, total_record_count FROM paimon_snapshots('t')") == [("APPEND", 101)]
    assert db.value("SELECT count(*) FROM paimon_files('t')") == 1
    assert db.rows("SELECT * FROM t WHERE k < 3 ORDER BY k") == [(1, 1, 1, "one"), (2, 2, None, "")]

    before = files_below(cold)
    db.execute("DELETE FROM t WHERE k < 0; INSERT INTO t SELECT * FROM t WHERE false")
    with db.transaction(force_rollback=True):
        db.execute("UPDATE t SET v = 7")
        assert db.value("SELECT sum(v) FROM t") == 707
        assert files_below(cold) > before
    assert files_below(cold) == before


def test_a_statement_does_not_see_its_own_rows(db):
    create(db)
    db.execute("SET paimon_fdw.write_buffer_size = '64kB'")
    with db.transaction():
        db.execute(f"INSERT INTO t {series(1, 10)}")
        assert db.execute(f"INSERT INTO t {series(1, 5000)} UNION ALL TABLE t").rowcount == 5010
        db.execute("WITH gone AS (DELETE FROM t WHERE k <= 10 RETURNING *) INSERT INTO t SELECT DISTINCT * FROM gone")
    assert db.rows("SELECT count(*), count(DISTINCT k) FROM t") == [(5000, 5000)]


@KINDS
@pytest.mark.parametrize(
    ("statement", "keys"),
    [
        ("WITH gone AS (DELETE FROM t) INSERT INTO t (k, v) VALUES (2, 1), (9, 1)", [2, 9]),
        ("WITH gone AS (DELETE FROM t RETURNING k) INSERT INTO t (k, v) SELECT k + 1, 1 FROM gone", [2, 3, 4]),
        ("WITH new AS (INSERT INTO t (k, v) VALUES (2, 1) RETURNING k) DELETE FROM t WHERE EXISTS (TABLE new)", [2]),
    ],
)
def test_a_statement_does_not_delete_the_rows_that_it_inserts(db, key, statement, keys):
    create(db, key=key)
    db.execute(f"INSERT INTO t {series(1, 3)}")
    db.execute(statement)
    assert db.rows("SELECT k, v FROM t ORDER BY 1") == [(k, 1) for k in keys]


def test_a_cursor_does_not_see_later_changes(db):
    create(db)
    with db.transaction():
        db.execute("DECLARE empty CURSOR FOR TABLE t")
        db.execute("INSERT INTO t VALUES (1); DECLARE one CURSOR FOR TABLE t")
        db.execute("INSERT INTO t VALUES (2); DECLARE two CURSOR WITH HOLD FOR TABLE t")
        db.execute("DELETE FROM t WHERE k = 1; INSERT INTO t VALUES (3)")
        assert [len(db.rows(f"FETCH ALL {name}")) for name in ("empty", "one")] == [0, 1]
    assert sorted(row[0] for row in db.rows("FETCH ALL two")) == [1, 2]


def test_workers_see_own_changes_and_others_do_not(cluster, database, db):
    create(db, key=["k"], options={"bucket": 4})
    db.execute(f"INSERT INTO t {series(1, 300000, 1)}")
    db.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0")
    db.execute("SET parallel_leader_participation = off")
    query = "SELECT count(*), sum(v) FROM t WHERE md5(s) <> ''"
    with db.transaction(), cluster.connect(database) as other:
        db.execute(f"DELETE FROM t WHERE k <= 1000; INSERT INTO t {series(-9, 0, 2)}")
        assert any(node.get("Workers Launched") for node in db.plan(query))
        assert db.rows(query) == [(299010, 299020)]
        assert db.value("SELECT count(*) FROM t") == 299010
        assert other.rows(query) == [(300000, 300000)]
        db.execute("CREATE FUNCTION total(int) RETURNS numeric PARALLEL SAFE STABLE RETURN (SELECT sum(v) FROM t)")
        with pytest.raises(psycopg.errors.FeatureNotSupported), db.transaction():
            db.execute("SELECT total(k) FROM t WHERE md5(s) = md5('row 2000')")


@KINDS
def test_every_join_method_finds_the_rows(db, key):
    create(db, key=key)
    db.execute(f"INSERT INTO t {series(1, 300)}; CREATE TABLE wanted AS SELECT generate_series(1, 200) / 2 AS k")
    for method in ("nestloop", "hashjoin", "mergejoin"):
        db.execute("SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_mergejoin = off")
        db.execute(f"SET enable_material = off; SET enable_memoize = off; SET enable_{method} = on")
        assert db.execute("UPDATE t SET v = v + 1 FROM wanted WHERE t.k = wanted.k").rowcount == 100
    assert db.rows("SELECT v, count(*) FROM t GROUP BY 1 ORDER BY 1") == [(0, 200), (3, 100)]


@KINDS
def test_triggers(db, key):
    create(db, key=key)
    db.execute(f"INSERT INTO t {series(1, 4)}; CREATE TABLE seen (rows bigint, total numeric)")
    db.execute("""CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                  BEGIN PERFORM count(*) FROM t; RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN END;
                  INSERT INTO seen SELECT count(*), sum(v) FROM t; RETURN NEW; END $$;
                  CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                  INSERT INTO t VALUES (NEW.k + 100); RETURN NEW; END $$""")
    db.execute("CREATE TRIGGER a BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION look()")
    db.execute("CREATE TRIGGER b AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION look()")
    assert db.error("UPDATE t SET v = 1 WHERE k <= 2").sqlstate == "0A000"
    db.execute("UPDATE t SET v = 1 WHERE k = 1; DROP TRIGGER a ON t; UPDATE t SET v = 1 WHERE k <= 2")
    assert db.rows("TABLE seen") == [(4, 0), (4, 1), (4, 2), (4, 2)]

    db.execute("CREATE OR REPLACE TRIGGER b AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION add()")
    db.execute("UPDATE t SET v = 2 WHERE k <= 2")
    assert db.rows("SELECT count(*), sum(v) FROM t") == [(6, 4)]
    db.execute("CREATE OR REPLACE TRIGGER a BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION add()")
    assert db.error("UPDATE t SET v = 3 WHERE k = 1").sqlstate == "27000"


@KINDS
def test_through_a_partitioned_parent(db, key):
    db.execute(f"CREATE TABLE parent ({COLUMNS}, CHECK (v >= 0)) PARTITION BY RANGE (k)")
    db.execute("CREATE TABLE hot PARTITION OF parent FOR VALUES FROM (100) TO (1000)")
    create(db, columns="s text, gone int, v bigint, p int, k int, CONSTRAINT parent_v_check CHECK (v >= 0)", key=key)
    db.execute("ALTER FOREIGN TABLE t DROP gone; ALTER TABLE parent ATTACH PARTITION t FOR VALUES FROM (0) TO (100)")
    db.execute(f"INSERT INTO parent {series(91, 110)}")
    with db.cursor().copy("COPY parent (k) FROM STDIN") as copy:
        copy.write("1\n500\n")
    assert db.rows("DELETE FROM parent WHERE k IN (1, 500) RETURNING k, s") == [(1, None), (500, None)]
    assert db.rows("SELECT count(*) FROM t") == [(9,)]
    assert db.error("INSERT INTO t (k) VALUES (100)").sqlstate == "23514"
    assert db.error("INSERT INTO parent (k, v) VALUES (1, -1)").sqlstate == "23514"
    assert "without loss" in db.error("UPDATE parent SET v = 1").message_primary

    db.execute("ALTER TABLE parent DETACH PARTITION t")
    create(db, "u", f"{COLUMNS}, CONSTRAINT parent_v_check CHECK (v >= 0)", key=key)
    db.execute("ALTER TABLE parent ATTACH PARTITION u FOR VALUES FROM (0) TO (100)")
    db.execute(f"INSERT INTO parent {series(91, 99)}")
    if key:
        assert db.error("UPDATE parent SET k = 10 WHERE k = 110").sqlstate == "0A000"
        db.execute(
            "WITH moved AS (DELETE FROM parent WHERE k = 110 RETURNING p) INSERT INTO parent SELECT 10, p FROM moved"
        )
    assert db.execute("UPDATE parent SET v = 5, k = CASE k WHEN 110 THEN 10 ELSE k END").rowcount == 20
    assert db.rows("SELECT count(*), sum(v), min(k) FROM u") == [(10, 50, 10)]
    assert db.error("UPDATE parent SET k = 200 WHERE k = 10").sqlstate == "23514"
    db.execute("TRUNCATE parent")
    assert db.value("SELECT count(*) FROM parent") == 0


def test_truncate_spares_the_rows_of_other_partitions(db):
    create(db)
    db.execute(f"INSERT INTO t {series(1, 20)}; CREATE TABLE parent ({COLUMNS}) PARTITION BY RANGE (k)")
    db.execute("ALTER TABLE parent ATTACH PARTITION t FOR VALUES FROM (0) TO (10)")
    assert db.error("TRUNCATE t").sqlstate == "0A000"
    assert db.execute("DELETE FROM t").rowcount == 9
    db.execute("ALTER TABLE parent DETACH PARTITION t")
    assert db.rows("SELECT min(k), count(*) FROM t") == [(10, 11)]


def test_row_security_of_the_parent(db):
    create(db)
    db.execute(f"CREATE TABLE parent ({COLUMNS}) PARTITION BY RANGE (k); ALTER TABLE parent ATTACH PARTITION t DEFAULT")
    db.execute("ALTER TABLE parent ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON parent USING (p = 1)")
    db.execute(f"INSERT INTO parent {series(1, 9)}; GRANT ALL ON parent TO pg_monitor; SET ROLE pg_monitor")
    assert db.error("INSERT INTO parent VALUES (1, 2)").sqlstate == "42501"
    assert db.error("UPDATE parent SET p = 2").sqlstate == "42501"
    assert db.execute("DELETE FROM parent").rowcount == 3


def test_row_security_of_a_row_that_merge_moves(db):
    create(db)
    db.execute(f"""
        CREATE TABLE parent ({COLUMNS}) PARTITION BY RANGE (k);
        CREATE TABLE hot PARTITION OF parent FOR VALUES FROM (100) TO (200);
        ALTER TABLE parent ATTACH PARTITION t FOR VALUES FROM (0) TO (100);
        ALTER TABLE parent ENABLE ROW LEVEL SECURITY;
        CREATE POLICY see ON parent FOR SELECT USING (true);
        CREATE POLICY add ON parent FOR INSERT WITH CHECK (p = 2);
        CREATE POLICY own ON parent FOR UPDATE USING (p = 1);
        INSERT INTO parent VALUES (100, 1); GRANT ALL ON parent TO pg_monitor; SET ROLE pg_monitor""")
    merge = "MERGE INTO parent USING (SELECT) AS one ON k = 100 WHEN MATCHED THEN UPDATE SET k = 1, p = "
    assert db.error(merge + "2").sqlstate == "42501"
    db.execute(merge + "1")
    assert contents(db, "parent") == ["(1,1,,)"]


def test_an_insert_cannot_replace_a_row_that_a_policy_hides(db):
    create(db, key=["k"])
    db.execute(f"""
        CREATE TABLE parent ({COLUMNS}) PARTITION BY RANGE (k);
        CREATE TABLE hot PARTITION OF parent FOR VALUES FROM (100) TO (200);
        ALTER TABLE parent ATTACH PARTITION t FOR VALUES FROM (0) TO (100);
        ALTER TABLE parent ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON parent USING (p = 1);
        INSERT INTO parent VALUES (1, 2), (2, 1); GRANT ALL ON parent TO pg_monitor; SET ROLE pg_monitor""")
    db.execute("INSERT INTO parent VALUES (100, 1); UPDATE parent SET v = 5")
    for statement in ("INSERT INTO parent VALUES (1, 1)", "UPDATE parent SET k = CASE k WHEN 100 THEN 1 ELSE k END"):
        assert "row-level security" in db.error(statement).message_primary
    db.execute("RESET ROLE")
    assert contents(db) == ["(1,2,,)", "(2,1,5,)"]


def test_an_update_keeps_a_column_that_was_added_meanwhile(cluster, database, db):
    create(db, columns="k int, v int")
    db.execute("CREATE FOREIGN TABLE wide (k int, v int) SERVER cold OPTIONS (database 'made', \"table\" 't')")
    with cluster.connect(database) as other, db.transaction():
        db.execute("INSERT INTO t VALUES (1)")
        other.execute("ALTER FOREIGN TABLE wide ADD added int")
        other.execute("INSERT INTO wide VALUES (2, 2, 2)")
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="without loss"), db.transaction():
            db.execute("UPDATE t SET v = 3 WHERE k = 2")
        db.execute("UPDATE wide SET v = 4 WHERE k = 2")
    assert contents(db, "wide") == ["(1,,)", "(2,4,2)"]


def test_memory_does_not_grow_with_rows_or_partitions(db):
    create(db, partition=["p"])
    db.execute(f"SET paimon_fdw.write_buffer_size = '4MB'; INSERT INTO t {series(1, 100000)}")

    def peak_kb():
        return int(Path(f"/proc/{db.info.backend_pid}/status").read_text().split("VmHWM:")[1].split()[0])

    before = peak_kb()
    db.execute("INSERT INTO t SELECT k, k % 50, k, repeat('x', 100) FROM (SELECT generate_series(1, 600000) AS k) AS g")
    assert peak_kb() - before < 16 * 1024  # the rows take 80 MB
    assert db.value("SELECT count(*) FROM t") == 700000
