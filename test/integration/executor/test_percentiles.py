"""Percentiles, which sort only some of their rows, and modes agree with PostgreSQL's for any spread of values."""

import random

import pytest

from support.writing import create

VALUES = {
    "even": "(random() * 1e6)::int",
    "tied": "(random() ^ 4 * 5)::int",
    "rising": "n",
    "sparse": "CASE WHEN random() < 0.1 THEN (1 / (random() + 1e-9))::int END",
}
KEYS = ["n % 1", "n % 7", "n / 9000", "width_bucket(ln(n), 0, 12, 40)", "n % 1500", "n / 11"]
FLOATS = ["@", "-@ / 8.0", "CASE @ % 50 WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE @::float8 END"]


def random_aggregate(rng):
    value, fraction = rng.choice(list(VALUES)), rng.choice([0, 0.001, 0.25, 0.5, 0.95, 1, round(rng.random(), 4)])
    fraction = rng.choice([fraction, fraction, f"ARRAY[{fraction}, 0.9, 0.1]"])
    function, argument = rng.choice(
        [
            (f"percentile_cont({fraction})", rng.choice(FLOATS)),
            (
                f"percentile_disc({fraction})",
                rng.choice([*FLOATS, "date '2000-01-01' + @ % 9999", "@ * 0.25", "@::text"]),
            ),
            ("mode()", rng.choice(["@", "@ / 100 * 0.5", "(@ % 90)::text"])),
        ]
    )
    order = argument.replace("@", value) + rng.choice(["", " DESC"])
    return f"{function} WITHIN GROUP (ORDER BY {order})" + rng.choice(["", "", " FILTER (WHERE n % 7 = 1)"])


@pytest.mark.parametrize("memory", ["64kB", "4MB"])
def test_percentiles(lake, pytestconfig, memory):
    rng, name = random.Random(f"{pytestconfig.getoption('seed')} {memory}"), f"spread_{memory.lower()}"
    listed = ", ".join(f"{value} AS {column}" for column, value in VALUES.items())
    lake.execute(f"SELECT setseed({rng.random()}); SET work_mem = '{memory}'")
    lake.execute(f"CREATE TEMP TABLE expected AS SELECT n, {listed} FROM generate_series(1, 50000) n")
    create(lake, name, ", ".join(f"{column} int" for column in ["n", *VALUES]))
    lake.execute(f"INSERT INTO {name} TABLE expected")
    for key in KEYS * (pytestconfig.getoption("queries") // 10):
        query = f"SELECT {key}, {', '.join(random_aggregate(rng) for _ in range(4))} FROM @ GROUP BY 1 ORDER BY 1"
        assert "Paimon Aggregate" in str(lake.rows(f"EXPLAIN {query.replace('@', name)}")), query
        assert lake.rows(query.replace("@", name)) == lake.rows(query.replace("@", "expected")), query
