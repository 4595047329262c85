"""Types that Paimon lacks, declared over the strings or bytes that hold them, read as their casts do."""

import pytest

from support.session import Session

TYPES = {"id": "uuid", "raw": "uuid", "mood": "mood", "doc": "jsonb", "day": "date", "host": "inet", "ids": "uuid[]"}
TYPES["r"] = "json"
SOURCE = """SERVER lake OPTIONS (database 'interface', "table" 'as_strings')"""

CONDITIONS = {
    "id = (SELECT id FROM heap WHERE k = 1)": True,
    "(SELECT id FROM heap WHERE k = 3) = id": True,
    "id = ANY (ARRAY(SELECT id FROM heap WHERE k < 7))": True,
    "id = ANY (ARRAY(SELECT id FROM heap WHERE k < 30))": True,
    "id = ANY ('{}') OR id IS NULL": True,
    "raw = ANY (ARRAY(SELECT id FROM heap WHERE k < 7))": True,
    "mood = 'ok'": True,
    "mood IN ('sad', 'happy', NULL) AND k > 5": True,
    "id <> (SELECT id FROM heap WHERE k = 1)": False,
    "id > '80000000-0000-0000-0000-000000000000'": False,
    "(mood = 'ok') IS NOT TRUE": False,
    "mood NOT IN ('sad', 'ok')": False,
    "mood < 'happy'": False,
    """doc = '{"n": 1, "a": [1]}'""": False,
    "day BETWEEN '2026-01-05' AND '2026-01-09'": False,
    "host << '10.0.0.0/30'": False,
    "id = raw": False,
}


@pytest.fixture(autouse=True)
def tables(db: Session) -> None:
    db.attach("interface", "as_strings")
    casts = {name: f"{name}::{type_}" for name, type_ in TYPES.items()} | {"raw": "encode(raw, 'hex')::uuid"}
    db.execute(f"""CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy');
        CREATE FOREIGN TABLE lake (k int, {", ".join(f"{name} {type_}" for name, type_ in TYPES.items())}) {SOURCE};
        CREATE TABLE heap AS SELECT k, {", ".join(f"{cast} AS {name}" for name, cast in casts.items())} FROM as_strings""")


def both(db: Session, sql: str) -> None:
    expected = db.rows(sql.replace("@", "heap"))
    assert expected and db.rows(sql.replace("@", "lake")) == expected, sql


def test_values_groups_joins_and_order(db: Session) -> None:
    both(db, "SELECT whole::text FROM @ whole ORDER BY k")
    for column in ("id", "raw", "mood", "day", "host"):
        both(db, f"SELECT {column}, count(*) FROM @ GROUP BY 1 ORDER BY 1")
        both(db, f"SELECT k FROM @ ORDER BY {column} DESC NULLS LAST, k LIMIT 7")
        both(db, f"SELECT count(*) FROM heap h JOIN @ t USING ({column}) WHERE h.k < 3")
    both(db, "SELECT count(DISTINCT id), count(DISTINCT doc), min(mood), max(mood), min(day), max(day) FROM @")
    both(db, "SELECT doc ->> 'n', count(*) FROM @ GROUP BY 1 ORDER BY 1")
    db.execute("ANALYZE lake")


def test_conditions(db: Session) -> None:
    for condition, is_pushed in CONDITIONS.items():
        both(db, f"SELECT k FROM @ WHERE {condition} ORDER BY k")
        both(db, f"SELECT count(*) FROM @ WHERE {condition}")
        assert ("Filter" not in db.scan(f"SELECT k FROM lake WHERE {condition}")) == is_pushed, condition


def test_a_uuid_skips_files(db: Session) -> None:
    db.execute("CREATE FOREIGN TABLE by_uuid (id uuid) SERVER lake OPTIONS (database 'interface')")
    scan = db.scan("SELECT id FROM by_uuid WHERE id = 'F00A0000-0000-0000-0000-00000000000A'")
    assert (scan["Actual Rows"], scan["Files Total"], scan["Files Read"]) == (1, 4, 1)


@pytest.mark.parametrize(
    ("column", "sqlstate"), [("id", "22P02"), ("raw", "22P03"), ("mood", "22P02"), ("doc", "22P02"), ("day", "22007")]
)
def test_a_malformed_value_raises_and_names_its_column(db: Session, column: str, sqlstate: str) -> None:
    db.execute("ALTER FOREIGN TABLE lake OPTIONS (snapshot_id '1')")
    error = db.error(f"SELECT {column} FROM lake")
    assert error.sqlstate == sqlstate and f'column "{column}" in file' in (error.context or "")
    assert len(db.rows(f"SELECT {column} FROM lake WHERE k < 999")) == 120


def test_a_date_prunes_partitions_and_bounds_a_partition(db: Session) -> None:
    db.attach("sales", "page_views")
    db.execute("""CREATE TABLE visits (dt date, page text) PARTITION BY RANGE (dt);
        CREATE FOREIGN TABLE early PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2026-09-03')
          SERVER lake OPTIONS (database 'sales', "table" 'page_views')""")
    assert db.value("SELECT count(*) FROM visits") == db.value(
        "SELECT count(*) FROM page_views WHERE dt < '2026-09-03'"
    )
    assert db.scan("SELECT * FROM visits")["Partitions Read"] == 2


@pytest.mark.parametrize("column", ["k uuid", "id integer", "id timestamp", "id text[]", "raw jsonb", "r uuid"])
def test_other_kinds_are_still_refused(db: Session, column: str) -> None:
    db.execute(f"CREATE FOREIGN TABLE other ({column}) {SOURCE}")
    assert db.error("TABLE other").sqlstate == "HV004"
