"""Window functions over partitions that are larger than memory agree with PostgreSQL's."""

import random

from support.writing import create

COLUMNS = {
    "id int": "n",
    "part int": "CASE WHEN n % 9 < 8 THEN n % 9 / 5 * 300 ELSE n % 601 END",
    "few int": "CASE WHEN n % 50 > 0 THEN n % 3 END",
    "many int": "random() * 3000",
    "rare bigint": "CASE WHEN n > 9000 AND random() < 0.001 THEN (random() - 0.3) * 9e18 END",
    "price numeric(9, 2)": "CASE WHEN random() < 0.8 THEN random() * 500 - 100 END",
    "note text": "CASE WHEN n % 7 > 0 THEN left(md5(n::text), 4) END",
}
RANKS = ["rank()", "dense_rank()", "percent_rank()"]
BY_ROW = ["row_number()", "ntile(7)", "lag(note)", "lead(price, 40)", "lag(rare, 3, id)", "lead(price, 1, 0)"]
TOTALS = ["count(*)", "count(rare)", "sum(rare)", "avg(price)", "sum(many)", "min(note)", "max(price)", "min(rare)"]
PICKS = ["first_value(note)", "last_value(price)", "sum(price::float8 / 7)", "avg(price::real)"]
LEFT_TO_POSTGRESQL = ["cume_dist()", "sum(rare * 100.0)", "sum(price / 7)"]
WHOLE = "UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
ROW_FRAMES = [f"UNBOUNDED PRECEDING AND {end}" for end in ("CURRENT ROW", "2 PRECEDING", "30 FOLLOWING")]
ROW_FRAMES += ["5 PRECEDING AND CURRENT ROW", "3 FOLLOWING AND 9 FOLLOWING", "20 PRECEDING AND 1 PRECEDING", WHOLE]


def random_query(rng):
    order = rng.choice(["", "few", "many DESC", "note", "id", "many, id", "few DESC, id DESC"])
    window = rng.choice(["", "PARTITION BY part"]) + f" ORDER BY {order}" * bool(order)
    calls = RANKS + TOTALS + [rng.choice(LEFT_TO_POSTGRESQL)] * (rng.random() < 0.3)
    if "id" in order:
        calls += BY_ROW + PICKS
        window += rng.choice(["", *(f" ROWS BETWEEN {frame}" for frame in ROW_FRAMES)])
    listed = ", ".join(f"{call} OVER w" for call in rng.sample(calls, rng.choice([1, 2, 4])))
    rows = f"SELECT id, {listed} FROM @ WINDOW w AS ({window})"
    return f"SELECT count(*), sum(hashtext(w::text)) FROM ({rows}) w"


def test_large_partitions(lake, pytestconfig):
    rng = random.Random(pytestconfig.getoption("seed"))
    create(lake, "long_runs", ", ".join(COLUMNS))
    lake.execute(f"SELECT setseed({rng.random()}); CREATE TEMP TABLE expected ({', '.join(COLUMNS)})")
    lake.execute(f"INSERT INTO expected SELECT {', '.join(COLUMNS.values())} FROM generate_series(1, 24000) n")
    lake.execute("INSERT INTO long_runs TABLE expected")
    for _ in range(4 * pytestconfig.getoption("queries")):
        query = random_query(rng)
        expected = lake.rows(query.replace("@", "expected"))
        lake.execute(f"SET work_mem = '{rng.choice([64, 64, 200, 8000])}kB'")
        assert lake.rows(query.replace("@", "long_runs")) == expected, query
        lake.execute("RESET work_mem")

    overflow = lake.error("SELECT sum(1e308::float8 + id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM long_runs")
    assert overflow.message_primary == "value out of range: overflow"

    lake.execute("SET work_mem = '64kB'")
    plan = lake.plan("SELECT lag(id, 1, 0) OVER w, sum(price) OVER w FROM long_runs WINDOW w AS (ORDER BY many)")
    assert [node["Spilled"] > 0 for node in plan if node.get("Custom Plan Provider") == "Paimon Window"] == [True]
