"""Files that differ from their table's schema, and metadata that misleads, where Java's rows cannot be the answer."""

import shutil
import uuid

import pytest

from support import fixtures, handmade
from support.compare import check_table
from support.handmade import ORC_INSTANT, ORC_LONG, ORC_TIMESTAMP, Long, OrcColumn

TWINS = [name.removesuffix("_meant") for name in fixtures.answers() if name.endswith("_meant")]
PAIMON_NAME = f"data-{uuid.UUID(int=1)}-0.orc"


@pytest.mark.parametrize("name", TWINS)
def test_reads_what_was_meant(cluster, database, scratch, pytestconfig, name):
    twin = fixtures.answers()[f"{name}_meant"]
    answers = scratch / (name.replace(".", "/") + ".json")
    answers.parent.mkdir()
    for path in twin.parent.glob(f"{twin.stem}.*"):
        shutil.copy(path, answers.with_suffix(path.suffix))
    with cluster.connect(database, text=True) as session:
        check_table(session, answers, pytestconfig.getoption("seed"), pytestconfig.getoption("queries"))


@pytest.mark.parametrize(
    ("table", "column", "sqlstate", "cause"),
    [
        ("parquet_misfits", "big", "22003", "does not fit type DECIMAL(3, 2)"),
        ("parquet_misfits", "fraction", "22003", "does not fit type INT"),
        ("parquet_misfits", "text", "0A000", "is stored as STRING, which cannot be read as INT"),
        ("parquet_misfits", "at", "0A000", "cannot be read as BIGINT"),
        ("parquet_misfits", "list", "0A000", "layout that cannot be read as ROW"),
        ("two_cases", "id", "0A000", "is ambiguous"),
    ],
)
def test_refuses_what_has_no_one_meaning(db, table, column, sqlstate, cause):
    db.attach("differing", table)
    error = db.error(f"SELECT {column} FROM {table}")
    assert (error.sqlstate, cause in error.message_primary) == (sqlstate, True), error.message_primary


@pytest.mark.parametrize("table", ["parquet_fields", "orc_fields", "parquet_any_case", "orc_positions_2"])
def test_a_field_alone_is_that_of_its_row(db, table):
    db.attach("differing", table)
    column, *fields = {"fields": ["some", "a", "new"], "case": ["nest", "inner"], "2": ["nest", "p", "q"]}[
        table.rsplit("_")[-1]
    ]
    for field in fields:
        type_ = "text" if field == "new" else "bigint"
        options = f"column_name '{column}', field_path '{field}'"
        db.execute(f'ALTER FOREIGN TABLE {table} ADD "{field}" {type_} OPTIONS ({options})')
        pairs = db.rows(f"""SELECT "{field}"::text, "{column}" ->> '{field}' FROM {table}""")
        assert all(alone == within for alone, within in pairs)
        assert any(alone for alone, _ in pairs) == (field != "new")


@pytest.mark.parametrize(
    ("table", "column", "condition"),
    [("orc_groups", "cents", "= 1400"), ("orc_groups", "wide", "> 1400"), ("parquet_arrays", "finer", "> 2")],
)
def test_converted_bounds_still_prune(db, table, column, condition):
    def bytes_used(where):
        db.execute("SELECT paimon_cache_reset()")
        scan = db.scan(f"SELECT {column} FROM {table} WHERE {where}")
        return scan["Prefetch Hit Bytes"] + scan["Prefetch Miss Bytes"]

    db.attach("differing", table)
    assert 0 < bytes_used(f"{column} {condition}") < bytes_used(f"{column} + random() * 0 {condition}")


def test_cached_pages_follow_the_options(db, scratch):
    folder = fixtures.copy_table("differing.orc_positions_1", scratch)
    db.create_server(scratch, "copy")
    db.attach("differing", server="copy")
    query = "SELECT a, nest ->> 'p' FROM orc_positions_1 LIMIT 1"
    assert db.rows(query) == [(1, "6")]
    schema = (folder / "schema/schema-0").read_text().replace('"id" : 0', '"id" : 1', 1)
    (folder / "schema/schema-1").write_text(schema.replace('level" : "1"', 'level" : "2"'))
    assert db.rows(query) == [(1, "5")]


@pytest.fixture
def attach_file(db, scratch):
    """Makes the table t of one file."""

    def attach(columns, name, content, rows, zone="UTC", **options):
        handmade.write_table(scratch / "d.db/t", columns, name, content, rows, **options)
        db.create_server(scratch, "odd", writer_time_zone=zone)
        db.attach("d", server="odd")

    return attach


@pytest.mark.parametrize(("version", "found"), [(0, 1), (1, 1), (4, 1), (5, 0)])
def test_old_orc_bloom_filters_are_not_believed(db, attach_file, version, found):
    """The filter admits nothing, so the last case shows that it is otherwise asked."""
    attach_file(
        {"v": "BIGINT"}, "f.orc", handmade.orc({"v": OrcColumn(ORC_LONG, [1, 5], bytes(8))}, version=version), 2
    )
    assert db.value("SELECT count(*) FROM t WHERE v = 5") == found


@pytest.mark.parametrize(
    ("name", "layout", "option", "legacy", "hours"),
    [
        (PAIMON_NAME, {"zone": "Asia/Shanghai"}, "UTC", "true", 8),
        (PAIMON_NAME, {"zone": "GMT-03:00"}, "Asia/Tokyo", "true", -3),
        (PAIMON_NAME, {"zone": "Asia/Shanghai"}, "UTC", "false", 0),
        (PAIMON_NAME, {}, "Asia/Tokyo", "true", 9),
        # Other writers store the true instant.
        (PAIMON_NAME, {"zone": "Asia/Shanghai", "writer": 1}, "UTC", "true", 0),
        ("000000_0.orc", {"zone": "Asia/Shanghai"}, "UTC", "true", 0),
    ],
)
def test_orc_instants_get_the_zone_of_their_stripe(db, attach_file, name, layout, option, legacy, hours):
    stored = 1767225600
    content = handmade.orc({"plain": OrcColumn(ORC_TIMESTAMP, [0]), "at": OrcColumn(ORC_INSTANT, [stored])}, **layout)
    columns = {"plain": "TIMESTAMP(6)", "at": "TIMESTAMP(6) WITH LOCAL TIME ZONE"}
    attach_file(columns, name, content, 1, option, **{"orc.timestamp-ltz.legacy.type": legacy})
    assert db.value("SELECT extract(epoch FROM at) FROM t") == stored + hours * 3600
    assert db.value(f"SELECT count(*) FROM t WHERE at = to_timestamp({stored + hours * 3600})") == 1


def test_orc_postscript_needs_no_magic(db, attach_file):
    attach_file({"v": "BIGINT"}, "f.orc", handmade.orc({"v": OrcColumn(ORC_LONG, [1, 5])}, magic=False), 2)
    assert db.rows("TABLE t") == [(1,), (5,)]


def test_hive_acid_files_are_refused(db, attach_file):
    events = {name: OrcColumn(ORC_LONG, [1]) for name in ("operation", "originalTransaction", "row")}
    attach_file({"v": "BIGINT"}, "bucket_00000.orc", handmade.orc(events), 1)
    assert "transactional" in db.error("TABLE t").message_primary


PAGES = handmade.parquet_page([1, 5]) + handmade.parquet_page([7])


@pytest.mark.parametrize(
    "oddity",
    [
        {"more": {11: Long(0), 15: [{1: 1}]}},
        {"more": {12: {3: b"none"}, 13: 4, 14: b"elsewhere"}},
        {"more": {7: Long(len(PAGES) - 9)}, "writer": b"parquet-mr"},
    ],
    ids=["foreign field", "foreign hints", "short chunk"],
)
def test_odd_parquet_footers_are_read(db, attach_file, oddity):
    attach_file({"v": "INT"}, "f.parquet", handmade.parquet(PAGES, 3, **oddity), 3)
    assert db.rows("SELECT v FROM t WHERE v > 1") == [(5,), (7,)]


@pytest.mark.parametrize(("converted_type", "found"), [(16, 1), (15, 0)], ids=["INT_16", "INT_8"])
def test_bloom_filters_are_not_asked_for_what_may_have_wrapped(db, attach_file, converted_type, found):
    """The filter admits nothing, so the last case shows that it is otherwise asked."""
    page = handmade.parquet_page([261])
    bloom = handmade.thrift({1: 32, 2: {1: {}}, 3: {1: {}}, 4: {1: {}}})[1] + bytes(32)
    more = {7: Long(len(page)), 14: Long(4 + len(page))}
    content = handmade.parquet(page + bloom, 1, more=more, annotation={6: converted_type})
    attach_file({"v": "TINYINT"}, "f.parquet", content, 1)
    assert db.value("SELECT count(*) FROM t WHERE v = 5") == found


def test_keys_that_orc_cut_are_sorted_again(db):
    db.attach("differing", "orc_long_keys")
    db.execute("SET enable_sort = off")
    assert db.rows('SELECT n FROM orc_long_keys ORDER BY k COLLATE "C", n') == [(n,) for n in range(2, 10)]
