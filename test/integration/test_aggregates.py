"""Random aggregates over random expressions agree with a heap, to the scale and the error."""

from collections import Counter
from random import Random

import psycopg
import pytest

from support import needs

NUMBERS = ["tiny", "small", '"int"', "big", "dec9", "dec18", "dec38"]
CONSTANTS = ["0", "1", "-1", "7", "2::int2", "100000", "4294967296", "0.50", "-1.125", "1e30", "NULL::int"]
TIMES = ["day", "ts0", "ts3", "ts6", "ts9", "ltz3", "ltz6", "ltz9"]
UNITS = ["minute", "hour", "day", "week", "month", "quarter", "year"]
ZONES = ["UTC", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Sao_Paulo"]
PARALLEL = ["parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"]


class Generator:
    def __init__(self, rng):
        self.rng = rng

    def condition(self):
        rng, column = self.rng, self.rng.choice(NUMBERS)
        return rng.choice(
            [
                f"{column} > 0",
                f"{column} BETWEEN -100 AND 100",
                f"{column} IS NULL",
                "flag",
                "str > 'b'",
                "tiny > 500",
            ]
        )

    def number(self, depth):
        rng = self.rng
        if depth == 0:
            return rng.choice(NUMBERS if rng.random() < 0.7 else CONSTANTS)
        a, b = (self.number(rng.randrange(depth)) for _ in range(2))
        return rng.choice(
            [
                f"({a} {rng.choice('+-*')} {b})",
                f"({a}::numeric {rng.choice('+-*')} {b})",
                f"({rng.choice(NUMBERS[:4])} {rng.choice('/%')} {rng.choice(['3', '-1', '-7', 'tiny'])})",
                f"(- {a}::numeric)",
                f"CASE WHEN {self.condition()} THEN {a} ELSE {b} END",
                f"CASE WHEN {self.condition()} THEN {a} WHEN {self.condition()} THEN {b} END",
                f"coalesce({rng.choice(NUMBERS)}, {b})",
            ]
        )

    def key(self):
        rng, time, unit = self.rng, self.rng.choice(TIMES), self.rng.choice(UNITS)
        return rng.choice(
            [
                rng.choice([*NUMBERS, *TIMES, "flag", "str", "ch", "bytes"]),
                f"{rng.choice(NUMBERS[:4])} % 3",
                f"date_trunc('{unit}', {time})",
                f"extract({unit} FROM {time})",
                "left(str, 1)",
            ]
        )

    def aggregate(self):
        rng = self.rng
        call = f"{rng.choice(['sum', 'sum', 'avg', 'min', 'max', 'count'])}({self.number(rng.randrange(4))})"
        if call.startswith("m"):
            call += " * 1.0000000000000000000000000000000000000000"  # either of 0 and 0.00 may win
        call = rng.choice([call] * 5 + ["count(*)", "max(str)", f"count(DISTINCT {self.key()})"])
        if "FILTER" not in call and not call.endswith("0") and rng.random() < 0.2:
            call += f" FILTER (WHERE {self.condition()})"
        return f"trim_scale({call})" if call.endswith("0") else call

    def query(self):
        rng = self.rng
        keys = [self.key() for _ in range(rng.choice([0, 1, 1, 2]))]
        where = f" WHERE {self.condition()}" if rng.random() < 0.4 else ""
        group_by = f" GROUP BY {', '.join(keys)}" if keys else ""
        results = ", ".join(
            f"({result})::text" for result in keys + [self.aggregate() for _ in range(rng.randint(1, 3))]
        )
        return f"SELECT {results} FROM {{}}{where}{group_by}"


def outcome(db, sql):
    """The rows, or just the fact of an error: which of several comes first is open."""
    try:
        return Counter(db.rows(sql))
    except (psycopg.DataError, psycopg.NotSupportedError):
        return None


@pytest.mark.parametrize("table", ["append_types", "key_types"])
def test_random_aggregates(db, request, table):
    rng = Random(f"{request.config.getoption('seed')} {table}")
    db.attach("core", table)
    db.execute(f"CREATE TABLE heap AS TABLE {table}")
    pushed, rounds = 0, 20 * request.config.getoption("queries")
    for _ in range(rounds):
        query = Generator(rng).query()
        db.execute(f"RESET ALL; SET timezone = '{rng.choice(ZONES)}'")
        expected = outcome(db, query.format("heap"))
        if rng.random() < 0.05:
            db.execute("; ".join(f"SET {name} = 0" for name in PARALLEL))
        assert outcome(db, query.format(table)) == expected, (db.value("SHOW timezone"), query)
        pushed += expected is not None and any("Foreign Table" in node for node in db.plan(query.format(table)))
    assert pushed > rounds / 2


@pytest.mark.parametrize("zone", ["<+05:45>-05:45", "XST5XDT,M2.1.0/0:01,M8.1.0/0:01", "XST-10:30XDT-11,J40/0,J90/0"])
def test_steps_across_changes_of_offset(db, zone):
    db.attach("core", "append_types")
    db.execute(f"CREATE TABLE heap AS TABLE append_types; SET timezone = '{zone}'")
    for unit in UNITS:
        query = f"SELECT date_trunc('{unit}', ltz6)::text, extract({unit} FROM ltz9), count(*) FROM {{}} GROUP BY date_trunc('{unit}', ltz6), 2"
        assert Counter(db.rows(query.format("append_types"))) == Counter(db.rows(query.format("heap")))


def test_collations(db):
    if not needs.has_icu(db):
        pytest.skip("the server was built without ICU")
    db.attach("core", "append_types")
    db.execute("CREATE TABLE heap AS TABLE append_types")
    db.execute("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    for query in [
        'SELECT min(str COLLATE "en-x-icu"), max(vc COLLATE "en-x-icu") FROM {} GROUP BY flag',
        "SELECT count(*) FROM {} GROUP BY str COLLATE loose",
        "SELECT count(DISTINCT str COLLATE loose) FROM {}",
    ]:
        assert Counter(db.rows(query.format("append_types"))) == Counter(db.rows(query.format("heap")))
        assert "Aggregates" in db.scan(query.format("append_types"))
