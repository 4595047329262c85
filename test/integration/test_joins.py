"""Random trees of joins give the same rows through the executor, with its batched lookups, as on heap tables."""

from itertools import count
from random import Random

# Each has the integer columns a and b, with small values, so that rows match often.
SOURCES = [
    "SELECT k AS a, v AS b FROM keyed WHERE k < 30",
    "SELECT id AS a, tag AS b FROM wide WHERE tag < 12",
    "SELECT k AS a, k AS b FROM growing",
    "SELECT a, b FROM local",
    "SELECT a, b FROM parted",
]
LOCAL_TABLES = """
    CREATE TABLE local AS SELECT nullif(n % 12, 5) AS a, nullif(n * 7 % 9, 0) AS b FROM generate_series(1, 20) n;
    CREATE TABLE parted (a int, b int) PARTITION BY HASH (a);
    CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (modulus 2, remainder 0);
    CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (modulus 2, remainder 1);
    INSERT INTO parted TABLE local;
    ANALYZE local, parted
"""


class Trees:
    def __init__(self, rng):
        self.rng, self.numbers = rng, count()

    def column(self, *aliases):
        return f"{self.rng.choice(aliases)}.{self.rng.choice('aab')}"

    def value(self, *aliases):
        """Under an outer join, the planner must carry the last three forms as placeholders."""
        forms = ["{}"] * 9 + ["{} + 1", "coalesce({}, 3)", "(SELECT {})", "2"]
        return self.rng.choice(forms).format(self.column(*aliases))

    def condition(self, left, right):
        terms = [f"{self.value(left)} = {self.column(right)}"]
        extras = [
            f"{self.column(right)} = {self.value(left)}",
            f"{self.column(left)} <= {self.column(right)}",
            f"{self.column(left, right)} <> 4",
            f"{self.column(left, right)} NOT IN (SELECT 2 UNION SELECT {self.column(left, right)} - 7)",
            "current_date > '2000-01-01'",
        ]
        return " AND ".join(terms + [extra for extra in extras if self.rng.random() < 0.12])

    def tree(self, leaves):
        if leaves == 1:
            return self.rng.choice(SOURCES)
        share = self.rng.choice([1, leaves - 1, leaves - 1])
        x, y = f"t{next(self.numbers)}", f"t{next(self.numbers)}"
        left, right = f"({self.tree(share)}) {x}", f"({self.tree(leaves - share)}) {y}"
        kind = self.rng.choice(["INNER"] * 2 + ["LEFT"] * 4 + ["RIGHT", "EXISTS", "NOT EXISTS", "IN", "LATERAL"])
        visible = [x] if kind in ("EXISTS", "NOT EXISTS", "IN") else [x, y]
        select = f"SELECT {self.value(*visible)} AS a, {self.value(*visible)} AS b FROM {left}"
        if kind == "IN":
            return f"{select} WHERE {self.column(x)} IN (SELECT {self.value(y)} FROM {right})"
        if kind == "LATERAL":
            inner = f"SELECT a, b + {self.column(x)} AS b FROM {right} WHERE {self.condition(x, y)}"
            return f"{select} LEFT JOIN LATERAL ({inner}{self.rng.choice(['', ' OFFSET 0'])}) {y} ON true"
        if "EXISTS" in kind:
            return f"{select} WHERE {kind} (SELECT FROM {right} WHERE {self.condition(x, y)})"
        where = self.rng.choice(["", "", f" WHERE {self.column(y)} IS NULL", f" WHERE {self.value(x, y)} < 9"])
        return f"{select} {kind} JOIN {right} ON {self.condition(x, y)}{where}"


def test_random_join_trees(db, pytestconfig):
    db.execute(f"{LOCAL_TABLES}; CREATE SCHEMA lake; CREATE SCHEMA heap")
    db.attach("effects", "keyed", "wide", "growing", into="lake")
    for table, rows in (("keyed", "k < 30"), ("wide", "tag < 12"), ("growing", "true")):
        db.execute(f"CREATE TABLE heap.{table} AS SELECT * FROM lake.{table} WHERE {rows}; ANALYZE heap.{table}")
    db.execute("SET enable_mergejoin = off; SET statement_timeout = '20s'")

    rng, queries, plans = Random(pytestconfig.getoption("seed")), pytestconfig.getoption("queries"), []
    for _ in range(10 * queries):
        sql = f"SELECT a, b, count(*) FROM ({Trees(rng).tree(rng.randint(2, 4))}) t GROUP BY 1, 2 ORDER BY 1, 2"
        db.execute("SET search_path = heap, public; RESET enable_hashjoin; RESET enable_nestloop")
        expected = db.rows(sql)
        db.execute("SET search_path = lake, public; SET enable_hashjoin = off; SET enable_nestloop = off")
        assert db.rows(sql) == expected, sql
        plans.append(str(db.rows(f"EXPLAIN (VERBOSE) {sql}")))
    assert sum("Paimon Hash Join" in plan for plan in plans) > 5 * queries
    assert sum("Batch Cond" in plan for plan in plans) > queries
