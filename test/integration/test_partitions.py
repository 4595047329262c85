"""A Paimon table as a partition gives what a heap partition with the same bounds would."""

import pytest

from support.session import Session

COLUMNS = "id bigint, customer_id int, status text, amount numeric(10, 2), created timestamp"
ORDERS = """SERVER lake OPTIONS (database 'sales', "table" 'orders')"""
PARALLEL = "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0"

# A parent's key, and the bounds of its partitions.
LAYOUTS = {
    "range": ("RANGE (id)", ["FOR VALUES FROM (MINVALUE) TO (1042)", "FOR VALUES FROM (1042) TO (50000)", "DEFAULT"]),
    "two columns": (
        "RANGE (status, id)",
        ["FOR VALUES FROM ('a', 0) TO ('paid', 5000)", "FOR VALUES FROM ('paid', 5000) TO (MAXVALUE, MAXVALUE)"],
    ),
    "list": ("LIST (status)", ["FOR VALUES IN ('paid', NULL)", "FOR VALUES IN ('shipped')", "DEFAULT"]),
    "hash": ("HASH (id, status)", [f"FOR VALUES WITH (MODULUS 3, REMAINDER {n})" for n in range(3)]),
    "expression": ("LIST ((customer_id % 3))", ["FOR VALUES IN (0)", "FOR VALUES IN (1, 2)", "DEFAULT"]),
    "day": ("RANGE ((created::date))", ["FOR VALUES FROM (MINVALUE) TO ('2026-03-08')", "DEFAULT"]),
}

QUERIES = [
    "SELECT count(*) FROM @",
    "SELECT min(id), max(id), min(created), sum(amount) FROM @",
    "SELECT status, count(*) FROM @ GROUP BY 1 ORDER BY 1",
    "SELECT id, status FROM @ WHERE id IN (7, 1042, 99871) ORDER BY 1",
    "SELECT id FROM @ ORDER BY id LIMIT 5",
    "SELECT id FROM @ ORDER BY amount DESC, id LIMIT 5",
    "SELECT count(*) FROM (SELECT FROM @ LIMIT 15000) some_rows",
    "SELECT k, o.status FROM keys LEFT JOIN @ o ON o.id = k ORDER BY 1",
    "SELECT k, (SELECT amount FROM @ WHERE id = k) FROM keys ORDER BY 1",
    "SELECT count(*) FROM @ a JOIN @ b USING (id) WHERE a.customer_id < 20",
]


@pytest.fixture(autouse=True)
def orders(db: Session) -> None:
    db.attach("sales", "orders")
    db.execute("CREATE TABLE keys AS SELECT unnest('{7, 8, 1042, 99871}'::bigint[]) AS k; ANALYZE keys")


def make_parents(db: Session, key: str, bounds: list[str]) -> None:
    """`lake`, each of whose partitions is the whole of one Paimon table, and `heap` with the same rows."""
    for parent in ("lake", "heap"):
        db.execute(f"CREATE TABLE {parent} ({COLUMNS}) PARTITION BY {key}")
    for number, bound in enumerate(bounds):
        db.execute(f"CREATE FOREIGN TABLE lake{number} PARTITION OF lake {bound} {ORDERS}")
        db.execute(f"CREATE TABLE heap{number} PARTITION OF heap {bound}")
    db.execute("INSERT INTO heap TABLE orders")


def compare(db: Session, *suffixes: object) -> None:
    for suffix in suffixes:
        for sql in QUERIES:
            assert db.rows(sql.replace("@", f"lake{suffix}")) == db.rows(sql.replace("@", f"heap{suffix}")), sql


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_outside_the_bounds_are_in_no_plan(db: Session, layout: str) -> None:
    make_parents(db, *LAYOUTS[layout])
    compare(db, "", 0, 1)
    db.execute(f"{PARALLEL}; SET enable_partitionwise_aggregate = on; SET enable_partitionwise_join = on")
    compare(db, "")


@pytest.mark.parametrize("layout", ["range", "hash"])
def test_analyze_samples_within_the_bounds(db: Session, layout: str) -> None:
    make_parents(db, *LAYOUTS[layout])
    db.execute("ANALYZE lake1")
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'lake1'") == db.value("SELECT count(*) FROM heap1")
    sampled = (
        "SELECT unnest(histogram_bounds::text::bigint[]) FROM pg_stats WHERE (tablename, attname) = ('lake1', 'id')"
    )
    assert db.rows(sampled) and db.rows(f"{sampled} EXCEPT SELECT id FROM heap1") == []


def test_analyze_counts_within_the_bounds_when_it_samples_a_part(db: Session) -> None:
    make_parents(db, *LAYOUTS["range"])
    db.execute("SET default_statistics_target = 1; ANALYZE lake1")
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'lake1'") == db.value("SELECT count(*) FROM heap1")


def test_bounds_are_pushed_down(db: Session) -> None:
    make_parents(db, *LAYOUTS["range"])
    scan = db.scan("SELECT status FROM lake0")
    assert "1042" in scan["Pushed Down"] and "Filter" not in scan


def test_the_bounds_of_ancestors_hold_whatever_the_order_of_columns(db: Session) -> None:
    db.execute(f"""CREATE TABLE top (id bigint, status text) PARTITION BY RANGE (id);
        CREATE TABLE middle (gone int, status text, id bigint) PARTITION BY LIST (status);
        ALTER TABLE middle DROP gone;
        CREATE FOREIGN TABLE leaf (status text, id bigint) {ORDERS};
        ALTER TABLE middle ATTACH PARTITION leaf FOR VALUES IN ('paid');
        ALTER TABLE top ATTACH PARTITION middle FOR VALUES FROM (1000) TO (9000)""")
    expected = db.rows("SELECT id FROM orders WHERE status = 'paid' AND id BETWEEN 1000 AND 8999 ORDER BY 1")
    assert expected
    for table in ("top", "middle", "leaf"):
        assert db.rows(f"SELECT id FROM {table} ORDER BY 1") == expected


def test_a_cached_plan_follows_the_bounds(db: Session) -> None:
    db.execute(f"""CREATE TABLE top (id bigint) PARTITION BY RANGE (id);
        CREATE TABLE middle (id bigint) PARTITION BY RANGE (id);
        CREATE FOREIGN TABLE leaf (id bigint) {ORDERS};
        PREPARE q AS SELECT count(*) FROM leaf""")
    steps = {
        "SELECT": "true",
        "ALTER TABLE middle ATTACH PARTITION leaf FOR VALUES FROM (0) TO (9000)": "id < 9000",
        "ALTER TABLE top ATTACH PARTITION middle DEFAULT": "id < 9000",
        "CREATE TABLE low PARTITION OF top FOR VALUES FROM (0) TO (2000)": "id >= 2000 AND id < 9000",
        "DROP TABLE low": "id < 9000",
        "ALTER TABLE middle DETACH PARTITION leaf": "true",
    }
    for step, condition in steps.items():
        db.execute(step)
        assert db.value("EXECUTE q") == db.value(f"SELECT count(*) FROM orders WHERE {condition}"), step


def test_no_condition_runs_on_a_row_outside_the_bounds(db: Session) -> None:
    make_parents(db, *LAYOUTS["hash"])
    outside = db.value("SELECT min(id) FROM heap1")
    db.execute(f"""CREATE FUNCTION picky(id bigint) RETURNS boolean STABLE COST 0.0001 LANGUAGE plpgsql
                   AS 'BEGIN RETURN 1 / (id - {outside}) < 2; END'""")
    for what in ("count(*)", "max(id::text)"):
        sql = f"SELECT {what} FROM @ WHERE picky(id)"
        assert db.rows(sql.replace("@", "lake0")) == db.rows(sql.replace("@", "heap0"))


def test_statistics_of_other_rows_need_the_server(db: Session) -> None:
    make_parents(db, *LAYOUTS["range"])
    db.execute("BEGIN; CREATE ROLE one_partition; GRANT SELECT ON lake0 TO one_partition; SET ROLE one_partition")
    assert db.error("SELECT * FROM paimon_files('lake0')").sqlstate == "42501"


@pytest.fixture
def hot_and_cold(db: Session) -> None:
    db.execute(f"""CREATE TABLE parent (id bigint, status text) PARTITION BY RANGE (id);
        CREATE FOREIGN TABLE cold PARTITION OF parent FOR VALUES FROM (0) TO (100000) {ORDERS};
        CREATE TABLE hot PARTITION OF parent FOR VALUES FROM (100000) TO (MAXVALUE);
        INSERT INTO parent SELECT n, 'hot' FROM generate_series(100000, 100009) n""")


@pytest.mark.usefixtures("hot_and_cold")
def test_hot_rows_can_be_changed_through_the_parent(db: Session) -> None:
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE touch AS UPDATE parent SET status = 'warm' WHERE id = $1 RETURNING id")
    assert db.rows("EXECUTE touch (100001)") == [(100001,)]
    assert db.rows("EXECUTE touch (-1)") == []
    assert db.rows("DELETE FROM parent WHERE status = 'warm' RETURNING id") == [(100001,)]
    assert db.execute("UPDATE parent SET status = 'x' FROM keys WHERE status = 'hot' AND k = 7").rowcount == 9


@pytest.mark.usefixtures("hot_and_cold")
@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE parent SET status = 'x'",
        "UPDATE parent SET status = 'x' WHERE id = 7",
        "UPDATE parent SET id = 8 WHERE status = 'hot'",
        "DELETE FROM parent WHERE status IN ('hot', 'paid') RETURNING *",
        "UPDATE cold SET status = 'x' WHERE false",
    ],
)
def test_cold_rows_cannot(db: Session, sql: str) -> None:
    assert db.error(sql).sqlstate == "0A000"
    assert db.value("SELECT count(*) FROM hot WHERE status = 'hot'") == 10
