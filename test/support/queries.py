"""Random SQL over a table `t`, with constants taken from its own rows and from just beside them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from random import Random
from typing import Any

from support.session import identifier, quote

INTEGERS = ("smallint", "integer", "bigint")
FLOATS = ("real", "double precision")
INSTANTS = ("date", "timestamp without time zone", "timestamp with time zone")
ROWS_IN_PROBE = 40


@dataclass(frozen=True)
class Query:
    """Statements whose rows, taken together, must agree. Where `exact`, even the sign of a zero must."""

    statements: list[str]
    ordered: bool = False
    exact: bool = False


@dataclass(frozen=True)
class Column:
    position: int
    name: str
    type: str

    @property
    def base(self) -> str:
        return self.type.split("(")[0]

    def __str__(self) -> str:
        return f"t.{identifier(self.name)}"


class Generator:
    def __init__(self, rng: Random, columns: list[Column], key: list[str], rows: list[tuple[Any, ...]]):
        self.rng, self.columns = rng, columns
        self.rows = rows or [(None,) * len(columns)]
        self.scalars = [column for column in columns if column.type != "jsonb" and not column.type.endswith("[]")]
        self.key = [column for name in key for column in self.scalars if column.name == name]

    def queries(self, count: int) -> Iterator[Query]:
        yield Query(["SELECT * FROM t"], exact=True)
        yield Query(["SELECT count(*) FROM t"])
        families: list[Callable[[], Query]] = [self.projection]
        if self.scalars:
            families += (
                [self.filter] * 8
                + [self.lookup] * 6
                + [self.join, self.aggregate] * 4
                + [self.limit, self.prepared] * 2
                + [self.cursor]
            )
        for _ in range(count):
            yield self.rng.choice(families)()

    def projection(self) -> Query:
        return Query([f"SELECT {self.outputs()} FROM t"], exact=True)

    def filter(self) -> Query:
        return Query([f"SELECT {self.outputs()} FROM t WHERE {self.condition(2)}"], exact=True)

    def lookup(self) -> Query:
        return Query(
            [
                f"SELECT {self.outputs()} FROM t WHERE {self.key_condition()}{self.sometimes(0.3, ' AND ' + self.condition(1))}"
            ],
            exact=True,
        )

    def join(self) -> Query:
        rng, keys = self.rng, self.key_columns()
        rows = [[self.typed(column, None if rng.random() < 0.05 else (row if rng.random() < 0.85 else rng.choice(self.rows))[column.position]) for column in keys]
                for row in rng.choices(self.rows, k=rng.choice([1, 5, ROWS_IN_PROBE]))]  # fmt: skip
        widened = ["::bigint" if column.type in INTEGERS and rng.random() < 0.3 else "" for column in keys]
        values = ", ".join(
            "(" + ", ".join(item + cast for item, cast in zip(row, widened)) + ")" for row in rows + rows[:2]
        )
        names = ", ".join(f"c{i}" for i in range(len(keys)))
        on = " AND ".join(f"{column} = p.c{i}" for i, column in enumerate(keys)) + self.sometimes(
            0.3, " AND " + self.condition(1)
        )
        outputs, other = self.outputs(), identifier(rng.choice(self.scalars).name)
        forms = [
            f"SELECT p.*, {outputs} FROM probe p JOIN t ON {on}",
            f"SELECT p.*, {outputs} FROM probe p LEFT JOIN t ON {on}",
            f"SELECT p.* FROM probe p WHERE EXISTS (SELECT FROM t WHERE {on})",
            f"SELECT p.* FROM probe p WHERE NOT EXISTS (SELECT FROM t WHERE {on})",
            f"SELECT {outputs} FROM t WHERE ({', '.join(map(str, keys))}) IN (SELECT {names} FROM probe)",
            f"SELECT {outputs} FROM t WHERE {keys[0]} = ANY (ARRAY(SELECT c0 FROM probe))",
            f"SELECT p.*, (SELECT count(t.{other}) FROM t WHERE {on}) FROM probe p",
            f"SELECT p.*, s.* FROM probe p, LATERAL (SELECT t.{other} FROM t WHERE {on} ORDER BY 1 LIMIT 2) s",
            f"SELECT count(*), count(t.{other}) FROM (SELECT * FROM t WHERE {self.key_condition()} ORDER BY {self.names(keys)} LIMIT 30) p JOIN t USING ({self.names(keys)})",
        ]
        return Query(
            [
                f"CREATE TABLE public.probe ({names}) AS VALUES {values}",
                *self.sometimes(0.7, "ANALYZE probe").splitlines(),
                rng.choice(forms),
            ]
        )

    def aggregate(self) -> Query:
        rng = self.rng
        groups = [self.group(column) for column in self.some(self.scalars, rng.choice([0, 0, 1, 1, 2]))]
        results = [
            self.function(rng.choice(self.scalars)) + self.sometimes(0.1, f" FILTER (WHERE {self.condition(0)})")
            for _ in range(rng.randint(1, 3))
        ]
        where = self.sometimes(0.5, " WHERE " + (self.key_condition() if rng.random() < 0.3 else self.condition(1)))
        group_by = " GROUP BY " + ", ".join(groups) + self.sometimes(0.2, " HAVING count(*) > 1") if groups else ""
        return Query([f"SELECT {', '.join(groups + results)} FROM t{where}{group_by}"])

    def limit(self) -> Query:
        rng = self.rng
        where = self.sometimes(0.5, " WHERE " + (self.key_condition() if rng.random() < 0.5 else self.condition(1)))
        limit = f" LIMIT {rng.choice([0, 1, 3, 50, 2000])}{self.sometimes(0.2, ' OFFSET 2')}"
        if rng.random() < 0.3:
            return Query([f"SELECT count(*) FROM (SELECT * FROM t{where}{limit}) s"])
        columns = self.key if self.key and rng.random() < 0.4 else self.some(self.scalars, 2)
        order = ", ".join(
            f"{column}{rng.choice(['', '', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST'])}" for column in columns
        )
        return Query(
            [f"SELECT {', '.join(map(str, columns))} FROM t{where} ORDER BY {order}{self.sometimes(0.8, limit)}"],
            ordered=True,
        )

    def prepared(self) -> Query:
        rng, column = self.rng, self.key_columns()[0]
        listed = rng.random() < 0.5
        test = f"{column} = ANY ($1)" if listed else f"{column} {rng.choice(['=', '=', '<', '>='])} $1"
        arguments = [
            f"ARRAY[{self.items(column, rng.choice([0, 1, 20]))}]::{column.base}[]" if listed else self.own(column)
            for _ in range(3)
        ]
        prepare = f"PREPARE q ({column.base}{'[]' if listed else ''}) AS SELECT {self.outputs()} FROM t WHERE {test}"
        return Query(
            [
                "SET LOCAL plan_cache_mode = force_generic_plan",
                prepare,
                *(f"EXECUTE q ({argument})" for argument in [*arguments, "NULL"]),
            ]
        )

    def cursor(self) -> Query:
        outputs = self.outputs()
        declarations = [f"DECLARE {name} CURSOR FOR SELECT {outputs} FROM t WHERE {self.condition(1)}" for name in "ab"]
        return Query(
            [*declarations, "FETCH 3 FROM a", "FETCH 70 FROM b", "FETCH ALL FROM a", "FETCH ALL FROM b"], exact=True
        )

    def condition(self, depth: int) -> str:
        rng = self.rng
        if depth and rng.random() < 0.5:
            joined = rng.choice([" AND ", " AND ", " OR "]).join(self.condition(depth - 1) for _ in range(2))
            return f"{self.sometimes(0.15, 'NOT ')}({joined})"
        column = rng.choice(self.scalars)
        operator = rng.choice(["=", "=", "<", "<=", ">", ">=", "<>"])
        forms = [f"{column} {operator} {self.near(column)}"] * 5 + [
            f"{self.near(column)} {operator} {column}",
            f"{column} {self.sometimes(0.2, 'NOT ')}BETWEEN {self.near(column)} AND {self.near(column)}",
            f"{column} {self.sometimes(0.3, 'NOT ')}IN ({self.items(column, rng.choice([2, 4, 30]))})",
            f"{rng.choice(self.columns)} IS {self.sometimes(0.5, 'NOT ')}NULL",
            f"{column} IS {self.sometimes(0.5, 'NOT ')}DISTINCT FROM {self.near(column)}",
            f"{column} {operator} {rng.choice([other for other in self.scalars if other.base == column.base])}",
        ]
        if column.type == "boolean":
            forms += [str(column), f"NOT {column}", f"{column} IS NOT TRUE"]
        if column.type == "text":
            text = rng.choice(self.rows)[column.position] or "a"
            part = text[: rng.randint(1, 18)].replace("\\", "\\\\")
            patterns = [
                part + "%",
                "%" + part[-2:].strip("\\"),
                "%" + part[1:4].strip("\\") + "%",
                "_" + part[1:].strip("\\") + "%",
            ]
            forms += [
                f"{column} {rng.choice(['LIKE', 'LIKE', 'NOT LIKE', 'ILIKE'])} {quote(pattern)}" for pattern in patterns
            ]
            forms += [
                f'{column} COLLATE "C" {operator} {self.near(column)}',
                f"starts_with({column}, {quote(text[:3])})",
            ]
        return rng.choice(forms)

    def key_condition(self) -> str:
        rng, keys = self.rng, self.key_columns()
        rows = rng.choices(self.rows, k=rng.choice([1, 2, 5, 30, 1200]))

        def cell(column: Column, row: tuple[Any, ...]) -> str:
            return (
                self.near(column)
                if len(rows) < 100 and rng.random() < 0.15
                else self.typed(column, row[column.position])
            )

        match rng.randrange(5):
            case 0:
                return (
                    "("
                    + " OR ".join(
                        "(" + " AND ".join(f"{column} = {cell(column, row)}" for column in keys) + ")"
                        for row in rows[:30]
                    )
                    + ")"
                )
            case 1:
                return f"({', '.join(map(str, keys))}) IN ({', '.join('(' + ', '.join(cell(column, row) for column in keys) + ')' for row in rows[:60])})"
        tests = [f"{column} IN ({', '.join(cell(column, row) for row in rows)})" for column in keys]
        return " AND ".join(tests) + self.sometimes(
            0.25,
            f" AND {rng.choice(self.key or keys)} IS NOT NULL AND {(self.key or keys)[-1]} >= {self.near((self.key or keys)[-1])}",
        )

    def key_columns(self) -> list[Column]:
        """Mostly the whole key; else a prefix of it, or any column."""
        if self.key and self.rng.random() < 0.9:
            return self.key if self.rng.random() < 0.7 else self.key[: self.rng.randint(1, len(self.key))]
        return self.some(self.scalars, 1)

    def function(self, column: Column) -> str:
        forms = ["count(*)", f"count({column})", f"count(DISTINCT {column})"]
        if column.type == "boolean":
            forms += [f"bool_and({column})", f"bool_or({column})"]
        elif column.type != "bytea":
            forms += [f"min({column})", f"max({column})"]
        exact = [other for other in self.scalars if other.base in (*INTEGERS, "numeric")]
        if column in exact:
            forms += [f"sum({column})", f"avg({column})", f"sum({column} * (1.0 - {self.rng.choice(exact)}))"]
            forms += [f"sum(CASE WHEN {self.condition(0)} THEN {column} ELSE 0 END)"]
        return self.rng.choice(forms)

    def group(self, column: Column) -> str:
        if column.type not in INSTANTS:
            return str(column)
        return self.rng.choice(
            [
                str(column),
                f"date_trunc('{self.rng.choice(['day', 'week', 'month'])}', {column})",
                f"extract(year FROM {column})",
                f"{column}::date",
            ]
        )

    def near(self, column: Column) -> str:
        """A constant that the column holds, or one close by, often of another type."""
        rng, text = self.rng, self.rng.choice(self.rows)[column.position]
        own = self.typed(column, text)
        if text is None or rng.random() < 0.55:
            return own
        if column.base in (*INTEGERS, "numeric"):
            step = rng.choice(["0", "1", "-1", "0.5", "-0.00000000001", "0.000", "4294967296", "-65536"])
            return (
                f"({Decimal(text):f} + {step})" if column.base == "numeric" else f"({Decimal(text) + Decimal(step):f})"
            )
        if column.type in FLOATS:
            return f"{quote(rng.choice([text, text, 'NaN', '0', '-0', 'Infinity', '0.1']))}::float8"
        if column.type in INSTANTS:
            shifted = f"({own} + interval '{rng.choice(['1 us', '-1 us', '400 us', '12 h'])}')"
            return rng.choice(
                [
                    shifted,
                    shifted,
                    f"{own}::{rng.choice(INSTANTS)}",
                    self.typed(column, rng.choice(["infinity", "-infinity"])),
                ]
            )
        if column.type == "text":
            return rng.choice(
                [
                    quote(text[:-1]),
                    quote(text[:16]),
                    quote(text + " "),
                    quote(text.swapcase()),
                    quote(text) + "::varchar",
                ]
            )
        if column.type == "bytea":
            return self.typed(column, rng.choice([text + "00", text[:-2] if len(text) > 2 else text]))
        return f"({own} + interval '400 us')" if column.type.startswith("time") else own

    def own(self, column: Column) -> str:
        return self.typed(column, self.rng.choice(self.rows)[column.position])

    def items(self, column: Column, count: int) -> str:
        return ", ".join(self.near(column) if count < 10 else self.own(column) for _ in range(count))

    def outputs(self) -> str:
        return (
            "t.*" if self.rng.random() < 0.15 else ", ".join(map(str, self.some(self.columns, self.rng.randint(1, 3))))
        )

    def some(self, columns: list[Column], count: int) -> list[Column]:
        return self.rng.sample(columns, min(count, len(columns)))

    def sometimes(self, chance: float, text: str) -> str:
        return text if self.rng.random() < chance else ""

    @staticmethod
    def names(columns: list[Column]) -> str:
        return ", ".join(identifier(column.name) for column in columns)

    @staticmethod
    def typed(column: Column, text: str | None) -> str:
        return f"{quote(text)}::{column.base}"
