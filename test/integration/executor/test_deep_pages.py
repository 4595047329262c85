"""A page deep in a sorted result has PostgreSQL's rows, and the scan delivers hardly any others."""

import random

import pytest

from support.writing import create

ROWS = 30000
COLUMNS = {
    "id int": "n",
    "spread bigint": "CASE WHEN n % 999 = 0 THEN (random() - 0.5) * 1.8e19 ELSE random() * 1e6 END",
    "tied int": "CASE WHEN random() < 0.9 THEN random() ^ 3 * 6 END",
    "price numeric(9, 2)": "CASE WHEN random() < 0.7 THEN random() * 500 - 100 END",
    "ratio float8": "CASE n % 9 WHEN 0 THEN '-0' WHEN 1 THEN '0' WHEN 2 THEN 'NaN' ELSE tan(random() * 9) END",
    "moment timestamp": "timestamp '2024-01-01' + (n + random() * 500) * interval '1 minute'",
    "note text": "md5(n::text)",
}
CONDITIONS = ["true", "true", "tied <> 2", "note ~ '^[0-9]'", "id % 5 > 0", "id < 1500"]


def make_twins(session, name, seed, key):
    """With a key, a second commit replaces some of the rows."""
    rows = f"SELECT {', '.join(COLUMNS.values())} FROM generate_series(1, {ROWS}) n"
    create(session, name, ", ".join(COLUMNS), key=key)
    session.execute(f"SELECT setseed({seed}); CREATE TEMP TABLE expected ({', '.join(COLUMNS)})")
    session.execute(f"INSERT INTO expected {rows}; INSERT INTO {name} TABLE expected")
    for table in (name, "expected") if key else ():
        session.execute(f"UPDATE {table} SET spread = -id, price = NULL WHERE id % 7 = 0")


@pytest.mark.parametrize("key", [[], ["id"]], ids=["append", "keyed"])
def test_deep_pages(lake, pytestconfig, key):
    rng, name = random.Random(f"{pytestconfig.getoption('seed')} {key}"), f"pages_{len(key)}"
    make_twins(lake, name, rng.random(), key)
    for _ in range(8 * pytestconfig.getoption("queries")):
        order = rng.choice(list(COLUMNS)).split()[0] + rng.choice(["", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
        offset = rng.choice([1000, 2990, rng.randrange(ROWS), rng.randrange(ROWS), ROWS - 3, ROWS + 1])
        query = f"SELECT * FROM @ WHERE {rng.choice(CONDITIONS)} ORDER BY {order}, id"
        query += f" LIMIT {rng.choice([0, 1, 10, 10, 300, 5000, 'ALL'])} OFFSET {offset}"
        assert lake.rows(query.replace("@", name)) == lake.rows(query.replace("@", "expected")), query

    again = (
        "SELECT o, ARRAY(SELECT id FROM @ ORDER BY price, id LIMIT 2 OFFSET o) FROM generate_series(0, 30000, 4000) o"
    )
    assert lake.rows(again.replace("@", name)) == lake.rows(again.replace("@", "expected"))

    lake.execute("SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0")
    nested = "SELECT sum(id) FROM (SELECT id FROM @ ORDER BY moment, id LIMIT 10 OFFSET 9000) page"
    assert lake.rows(nested.replace("@", name)) == lake.rows(nested.replace("@", "expected"))
    for order in ("id", "spread DESC", "moment", "price", "ratio"):
        scan = lake.scan(f"SELECT * FROM {name} ORDER BY {order} LIMIT 10 OFFSET 5000")
        assert 10 <= scan["Actual Rows"] <= 20, order


def test_long_first_page_above_a_join(lake):
    create(lake, "long_page", "n int, v int")
    lake.execute("INSERT INTO long_page SELECT n, n * 7919::bigint % 1000003 FROM generate_series(1, 1000003) n")
    create(lake, "digits", "digit int")
    lake.execute("INSERT INTO digits SELECT generate_series(0, 9)")
    page = "SELECT v FROM long_page JOIN digits ON digit = v % 10 ORDER BY v LIMIT 60000"
    assert lake.rows(f"SELECT count(*), max(v) FROM ({page}) page") == [("60000", "59999")]
    assert max(node["Actual Rows"] for node in lake.plan(page)) < 200000
