"""Random trees of relational operators, as SQL whose answer does not depend on the plan.

Every relation has the columns of COLUMNS, so any operator can be put above any other. Three rules fix the answer.
No expression raises. Equal values of a column have one spelling: n has two decimals, and f is a multiple of a quarter
that is never -0, which also makes its sums exact. An order that matters ends with all the columns.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from random import Random

from support.session import Session
from support.writing import create

COLUMNS = {
    "k": "int",
    "i": "int",
    "n": "numeric(12,2)",
    "f": "float8",
    "s": "text",
    "d": "date",
    "t": "timestamp",
    "b": "boolean",
}
KEYS = 2500
MOST_ROWS = 30_000
MOST_RESCANNED = 400_000


@dataclass(frozen=True)
class Relation:
    """A table or a query in parentheses, with a guess at its rows and at those that share the commonest k."""

    sql: str
    rows: int
    repeats: int

    @property
    def is_table(self) -> bool:
        return self.sql.isidentifier()


# The key of row g, and the table. A tenth of the facts have one key, and the table `local` is a heap in both schemas.
TABLES = {
    f"CASE WHEN g % 10 = 3 THEN 7 WHEN g % 23 > 0 THEN abs(hashint4(g)) % {KEYS} END": Relation("facts", 6000, 600),
    "g": Relation("keyed", 2200, 1),
    "nullif(g * 7 % 24, 5)": Relation("tiny", 30, 2),
    "g + 0": Relation("nothing", 0, 1),
    "nullif(g * 3 % 1500, 9)": Relation("local", 700, 2),
}

# Copies of `local` that the planner takes for large tables, so that few rows reach the plans for many.
CLAIMED_ROWS = {"overrated": 25_000, "much_overrated": 900_000}
WORDS = "ARRAY['', ' ', 'a', 'A', 'á', 'a ', 'Zoo', 'apple', '中文', 'é1', 'a shared and rather long prefix ']"
VALUES = [
    "hashint4(g + 1) % 60",
    "hashint4(g + 2) % 40000 / 100.0",
    "CASE g % 499 WHEN 8 THEN 'NaN' WHEN 9 THEN 'Infinity' ELSE (hashint4(g + 3) % 300)::float8 / 4 END",
    f"({WORDS})[abs(hashint4(g + 4)) % 11 + 1] || CASE WHEN g % 3 = 0 THEN (g % 400)::text ELSE '' END",
    "date '2024-01-01' + hashint4(g + 5) % 400",
    "timestamp '2024-03-01' + hashint4(g + 6) % 3000 * interval '97 min 0.25 s'",
    "hashint4(g + 7) % 3 = 0",
]
OWN_AGGREGATES = """
    CREATE FUNCTION mix(bigint, int) RETURNS bigint IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
        AS 'BEGIN RETURN ($1 * 31 + coalesce($2, 7)) % 1000003; END';
    CREATE AGGREGATE checksum(int) (sfunc = mix, stype = bigint, initcond = 1);
    CREATE AGGREGATE negated_sum(numeric) (sfunc = numeric_add, stype = numeric, combinefunc = numeric_add,
                                           finalfunc = numeric_uminus, parallel = safe)
"""

# The views of the schema `slow` take so long that every worker comes in time for a share.
FOR_WORKERS = """
    CREATE FUNCTION dawdle(int) RETURNS bool STABLE PARALLEL SAFE COST 1 LANGUAGE sql
        AS 'SELECT CASE WHEN $1 % 250 = 1 THEN public.nap() ELSE true END';
    CREATE FUNCTION process() RETURNS int STABLE PARALLEL SAFE LANGUAGE internal AS 'pg_backend_pid';
    CREATE SCHEMA slow;
    CREATE VIEW slow.facts AS SELECT * FROM lake.facts WHERE dawdle(k);
    CREATE VIEW slow.keyed AS SELECT * FROM lake.keyed WHERE dawdle(k)
"""
NAP = """CREATE FUNCTION public.nap() RETURNS bool STABLE PARALLEL SAFE COST 1 LANGUAGE plpgsql
         AS 'BEGIN PERFORM pg_sleep(0.001); RETURN true; END'"""
PARALLEL = {"max_parallel_workers_per_gather": 3} | dict.fromkeys(
    ["parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"], 0
)
IN_WORKERS = PARALLEL | {"parallel_leader_participation": "off", "search_path": "slow, lake, public"}


def make_tables(db: Session, has_icu: bool) -> None:
    """Puts the same rows in the schemas `lake`, on the server `cold`, and `heap`."""
    columns = ", ".join(f"{name} {type_}" for name, type_ in COLUMNS.items())
    values = ", ".join(f"CASE WHEN g % {11 + 2 * place} <> 1 THEN {value} END" for place, value in enumerate(VALUES))
    collation = "(provider = icu, locale = 'en')" if has_icu else 'FROM "C"'
    db.execute(f"{OWN_AGGREGATES}; CREATE COLLATION english {collation}; CREATE SCHEMA lake; CREATE SCHEMA heap")
    db.execute("SET search_path = lake, public")
    create(db, "facts", columns, options={"target-file-size": "32 kb"})
    create(db, "keyed", columns, key=["k"], options={"bucket": 3})
    create(db, "tiny", columns)
    create(db, "nothing", columns)
    db.execute(f"CREATE TABLE local ({columns})")
    for key, table in TABLES.items():
        name = table.sql
        db.execute(f"CREATE TABLE heap.{name} ({columns}); CREATE INDEX ON heap.{name} (k)")
        db.execute(f"INSERT INTO heap.{name} SELECT {key}, {values} FROM generate_series(1, {table.rows}) g")
        db.execute(f"ANALYZE heap.{name}")
        for half in ("", "NOT"):
            db.execute(f"INSERT INTO {name} SELECT * FROM heap.{name} WHERE b IS {half} TRUE")
    db.execute(f"ANALYZE local; {NAP}; {FOR_WORKERS}")
    for name, rows in CLAIMED_ROWS.items():
        for schema in ("heap", "lake"):
            db.execute(f"CREATE TABLE {schema}.{name} WITH (autovacuum_enabled = off) AS TABLE local")
            db.execute(f"ANALYZE {schema}.{name}")
        db.execute(f"UPDATE pg_class SET reltuples = {rows} WHERE oid = 'lake.{name}'::regclass")


# In a template, <i> is an expression of that column's kind, <i.> the column itself, <i!> a constant, <*> all the
# columns, and <x|y> a choice. The marks « and » around a constant let it become a parameter.
CONSTANTS = {
    "i": ["0", "1", "-7", "20", "45"],
    "n": ["0.00", "1.50", "-99.99", "250.00"],
    "f": ["0", "1.25", "-30", "NaN"],
    "s": ["", "a", "Zoo", "é", "apple3"],
    "d": ["2024-02-29", "2023-06-01"],
    "t": ["2024-03-10 02:30", "2023-12-31 23:59:59.75"],
    "b": ["true", "false"],
}
ANY_KIND = ["CASE WHEN <b> THEN <?> ELSE <?> END", "CASE <i> % 3 WHEN 0 THEN <?> WHEN 1 THEN <?!> END"]
ANY_KIND += ["coalesce(<?>, <?>)", "nullif(<?>, <?!>)", "<least|greatest>(<?>, <?>)"]
EXPRESSIONS = {
    "i": ["<i> <+|-> <i>", "<i> % 100 * <i!>", "<i> </|%> nullif(<i>, 0)", "length(<s>)", "<k.> % 50", "<d> - <d!>"],
    "n": [
        "<n> <+|-> <n>",
        "<n> * (<i> % 9)",
        "round(<n> / <3|7.5>, 2)",
        "<i> * 0.25",
        "<abs|->(<n>)",
        "extract(epoch FROM <t> - <t!>)",
    ],
    "f": ["<f> <+|-> <f>", "<i>::float8 / 4", "<abs|floor|round|->(<f>)", "sqrt(abs(<f>))"],
    "s": [
        "<upper|lower|reverse>(<s>)",
        "<left|right>(<s>, <1|2|-1>)",
        "<s> || <s!>",
        "<i>::text",
        "replace(trim(<s>), 'p', '')",
        "regexp_replace(<s>, '([a-o]+)(.?)', '\\2', 'g')",
        "substring(<s> FROM '[^a]+')",
        "to_char(<t>, 'Dy')",
    ],
    "d": ["<d> + <i> % 40", "<t>::date"],
    "t": ["date_trunc('<hour|day|week|month>', <t>)", "<t> + interval '<1 month|36 hours>'", "<d>::timestamp"],
    "b": ["<b> <AND|OR> <b>", "NOT <b>", "<b> IS NOT TRUE", "<s> <LIKE|NOT LIKE|ILIKE|~> '<a%|%1_|o|%é%>'"],
}
COMPARISONS = ["<?> <op> <?>", "<?.> <op> <?!>", "<?> IS <NOT NULL|NOT NULL|NULL>", "<?> NOT IN (<?!>, <?!>)"]
OPERATORS = ["<", "<=", ">", ">=", "<>", "IS DISTINCT FROM"]

# These compare equal where their bytes differ, or have types that the executor does not know. They are never shown.
HIDDEN_KEYS = ["<f> * (<i> % 2)", "CASE WHEN <b> THEN round(<n>) ELSE round(<n>) * 1.000 END", "<s>::bpchar"]
HIDDEN_KEYS += ["<s> COLLATE english", "<t> - <t!>", "ARRAY[<i> % 3, <i> % 2]", "md5(<s>)::uuid", "<n> * 1e36"]
JOIN_KEYS = ["@"] * 9 + ["@::bigint", "@ / 4.0", "@::numeric(8,3)", "-@::float8"]
OPAQUE_JOIN_KEYS = ["@::text", "date '2020-01-01' + @", "@ * interval '1 hour'", "@ * 1e36", "@::bigint << 40"]

# Aggregates that can also be window functions, by the kind of their result.
SUMMARIES = {
    "i": ["count(*)", "count(<any>)", "<sum|min|max>(<i>)"],
    "n": ["<sum|min|max>(<n>)", "avg(<i|i|n>_)", "negated_sum(<n>)"],
    "f": ["<sum|min|max|avg>(<f>)"],
    "s": ["<min|max>(<s>)", "<min|max>(<s> COLLATE english)", "<avg|sum|stddev|var_pop>(<i|n>_)", "bit_xor(<i>)"],
    "d": ["<min|max>(<d>)"],
    "t": ["<min|max>(<t>)"],
    "b": ["<bool_and|bool_or>(<b>)"],
}
ORDERED_AGGREGATES = {
    "i": ["count(DISTINCT <key>)", "sum(DISTINCT <i>)", "checksum(<i> ORDER BY <order>)"],
    "n": ["<sum|avg>(DISTINCT <n>)", "percentile_disc(<0|0.5|0.99>) WITHIN GROUP (ORDER BY <n><direction>)"],
    "f": ["percentile_cont(<0.25|0.5|1>) WITHIN GROUP (ORDER BY <f|i>_)"],
    "s": [
        "string_agg(<s>, ',' ORDER BY <order>)",
        "array_agg(DISTINCT <any>)",
        "array_agg(<any> ORDER BY <order>)",
        "mode() WITHIN GROUP (ORDER BY <s><direction>)",
    ],
    "d": ["percentile_disc(0.5) WITHIN GROUP (ORDER BY <d>)", "mode() WITHIN GROUP (ORDER BY <d>)"],
}
ADDITIVE_AGGREGATES = {
    "i": ["count(*)", "count(<f.>)", "<sum|min|max|avg>(<i.>)"],
    "n": ["<sum|avg|max>(<n.>)", "sum(<n.> * (1 - <n.>) / 4)", "sum(CASE WHEN <i.> > 0 THEN <n.> ELSE 0 END)"],
    "f": ["avg(<k.>)", "count(<s.>)"],
    "s": ["<min|max>(<s.>)", "min(<s.> COLLATE english)", "<sum|avg>(<n.>)", "<sum|avg>(<i.>::bigint)"],
    "d": ["<min|max>(<d.>)"],
    "b": ["<bool_and|bool_or>(<b.>)", "count(*) > 2"],
}
ROW_FRAMES = ["", "ROWS UNBOUNDED PRECEDING", "ROWS BETWEEN <0|3> PRECEDING AND <CURRENT ROW|2 FOLLOWING>"]
ROW_FRAMES += ["ROWS BETWEEN 1 FOLLOWING AND 4 FOLLOWING", "ROWS BETWEEN 5 PRECEDING AND 2 PRECEDING"]
RARE_FRAMES = ["ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE TIES", "GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING"]
PEER_FRAMES = ["", "", "RANGE CURRENT ROW", "RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"]

# How any value of a kind becomes one of the column.
SETTLED = {
    "k": "@",
    "i": "(@ % 100000)::int",
    "n": "round(@::numeric, 2)",
    "f": "round(@::float8 * 4) / 4 + 0",
    "s": 'right(@::text, 60) COLLATE "default"',
}
CONSTANT = re.compile("«(.*?)»")


@dataclass(frozen=True)
class Query:
    marked: str
    is_ordered: bool

    @property
    def sql(self) -> str:
        return CONSTANT.sub(r"\1", self.marked)

    def with_parameters(self) -> tuple[str, list[str]]:
        """The text with $1 and so on, and their values."""
        values = list(dict.fromkeys(CONSTANT.findall(self.marked)))
        return CONSTANT.sub(lambda found: f"${values.index(found[1]) + 1}", self.marked), values


def settled(column: str, value: str) -> str:
    return SETTLED.get(column, "@").replace("@", f"({value})")


def select_list(values: dict[str, str]) -> str:
    return ", ".join(f"{values[column]} AS {column}" for column in COLUMNS)


def columns_of(alias: str) -> dict[str, str]:
    return {column: f"{alias}.{column}" for column in COLUMNS}


class Generator:
    def __init__(self, rng: Random) -> None:
        self.rng, self.numbers = rng, count()
        self.operators: dict[str, Callable[[int], Relation]] = {
            "projection": self.projection,
            "join": self.join,
            "semi_join": self.semi_join,
            "grouping": self.grouping,
            "star": self.star,
            "distinct": self.distinct,
            "set_operation": self.set_operation,
            "limit": self.limit,
            "window": self.window,
            "subquery": self.subquery,
            "cte": self.cte,
            "lateral": self.lateral,
        }

    def query(self, operator: str) -> Query:
        """That operator, over any others, under a select list that may leave some of its columns unused."""
        top, x = self.operators[operator](self.rng.choice([0, 0, 1, 1, 2])), self.alias()
        shown = "*" if self.chance(0.6) else ", ".join(self.rng.sample(list(COLUMNS), 3))
        if self.chance(0.7):
            return Query(f"SELECT {shown} FROM {top.sql} {x}", False)
        return Query(f"SELECT {shown} FROM {top.sql} {x} ORDER BY {self.fill('<order>', x)}", True)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def alias(self) -> str:
        return f"r{next(self.numbers)}"

    def kinds(self, most: int) -> list[str]:
        return self.rng.sample(list(CONSTANTS), self.rng.randint(1, most))

    def fill(self, template: str, *aliases: str, depth: int = 1) -> str:
        """A choice that is followed by _ picks the kind of an expression."""

        def replace(found: re.Match[str]) -> str:
            name = self.rng.choice(found[1].split("|"))
            return name if "|" in found[1] and not found[2] else self.slot(name, aliases, depth)

        return re.sub(r"<([^<>]+)>(_(?=\)))?", replace, template)

    def slot(self, name: str, aliases: tuple[str, ...], depth: int) -> str:
        rng = self.rng
        if name == "op":
            return rng.choice(OPERATORS)
        if name == "direction":
            return rng.choice(["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
        if name == "order":
            return self.fill(rng.choice(["<key><direction>, <*>", "<key><direction>, <key><direction>, <*>"]), *aliases)
        if name == "*":
            return ", ".join(column for alias in aliases for column in columns_of(alias).values())
        if name == "key" and self.chance(0.3):
            return f"({self.fill(rng.choice(HIDDEN_KEYS), *aliases, depth=0)})"
        if name.endswith("!"):
            return f"(«'{rng.choice(CONSTANTS[name[0]])}'::{COLUMNS[name[0]].removesuffix('(12,2)')}»)"
        if name.endswith("."):
            return f"{rng.choice(aliases)}.{name[0]}"
        return self.expression(rng.choice(list(CONSTANTS)) if name in ("any", "key") else name, aliases, depth)

    def expression(self, kind: str, aliases: tuple[str, ...], depth: int) -> str:
        rng = self.rng
        if kind == "b" and self.chance(0.6):
            template = rng.choice(COMPARISONS).replace("?", rng.choice("iinfsdt"))
        elif depth <= 0 or self.chance(0.5):
            return f"{rng.choice(aliases)}.{kind}"
        else:
            template = rng.choice(ANY_KIND if self.chance(0.3) else EXPRESSIONS[kind]).replace("?", kind)
        return f"({self.fill(template, *aliases, depth=depth - 1)})"

    def where(self, *aliases: str) -> str:
        return self.fill(" WHERE <b>", *aliases) if self.chance(0.3) else ""

    def table(self, fits: Callable[[Relation], bool] = lambda _: True) -> Relation:
        while not fits(table := self.rng.choices(list(TABLES.values()), [10, 6, 2, 0.3, 2])[0]):
            pass
        return table

    def relation(self, depth: int, fits: Callable[[Relation], bool] = lambda _: True) -> Relation:
        found = self.rng.choice(list(self.operators.values()))(depth - 1) if depth > 0 else self.table(fits)
        return found if fits(found) and found.rows <= MOST_ROWS else self.table(fits)

    def some_rows(self, source: Relation, most: int) -> Relation:
        if source.rows <= most:
            return source
        step, x = 10 * (source.rows // most // 10 + 1), self.alias()
        return Relation(f"(SELECT * FROM {source.sql} {x} WHERE coalesce(k, i) % {step} = 2)", most, source.repeats)

    def projection(self, depth: int) -> Relation:
        source, x = self.relation(depth), self.alias()
        values = columns_of(x) | {kind: settled(kind, self.fill(f"<{kind}>", x, depth=3)) for kind in self.kinds(4)}
        condition = self.fill(self.rng.choice(["<b>", "<b> OR <b>", "<k.> BETWEEN «5» AND «900»"]), x, depth=2)
        sql = f"(SELECT {select_list(values)} FROM {source.sql} {x} WHERE {condition})"
        return Relation(sql, source.rows, source.repeats)

    def match(self, x: str, y: str, *, is_plain: bool = False) -> str:
        """The keys are equal, in one type or another, and perhaps more holds."""
        keys = [self.rng.choice(OPAQUE_JOIN_KEYS)] * 2 if self.chance(0.15) else self.rng.choices(JOIN_KEYS, k=2)
        left, right = ("@", "@") if is_plain else keys
        terms = [f"({left.replace('@', f'{x}.k')}) = ({right.replace('@', f'{y}.k')})"]
        if self.chance(0.2):
            second = self.rng.choice(["@.b", "left(@.s, 1)", "@.i % 2", "sign(@.n)"])
            terms.append(f"{second.replace('@', x)} = {second.replace('@', y)}")
        if self.chance(0.4):
            kind = self.rng.choice("infsdt")
            across = f"{self.fill(f'<{kind}> <op>', x)} {self.fill(f'<{kind}>', y)}"
            terms.append(self.rng.choice([across, self.fill("<b>", x), self.fill("(<b> OR <b>)", x, y)]))
        return " AND ".join(terms)

    def partner(self, left: Relation, depth: int) -> Relation:
        return self.relation(self.rng.randint(0, depth), lambda right: left.repeats * right.repeats <= 5000)

    def pair(self, left: Relation, right: Relation) -> Relation:
        x, y = self.alias(), self.alias()
        kind = self.rng.choice(["INNER", "INNER", "LEFT", "RIGHT", "FULL"])
        values = {column: f"{self.rng.choice([x, y])}.{column}" for column in COLUMNS}
        values |= {"k": f"coalesce({x}.k, {y}.k)" if kind in ("FULL", "RIGHT") else f"{x}.k"}
        if self.chance(0.3):
            values["s"] = settled("s", self.fill("coalesce(<s>, <s!>)", x, y))
        joined = f"{left.sql} {x} {kind} JOIN {right.sql} {y} ON {self.match(x, y)}{self.where(x, y)}"
        rows = left.rows + right.rows + left.rows * right.rows // KEYS // 2
        return Relation(f"(SELECT {select_list(values)} FROM {joined})", rows, left.repeats * right.repeats)

    def join(self, depth: int) -> Relation:
        left = self.relation(depth, lambda found: found.repeats <= 5000)
        sides = [left, self.partner(left, depth)]
        self.rng.shuffle(sides)
        return self.pair(*sides)

    def semi_join(self, depth: int) -> Relation:
        left, x, y = self.relation(depth, lambda found: found.repeats <= 5000), self.alias(), self.alias()
        right = self.relation(self.rng.randint(0, depth), lambda found: left.repeats * found.repeats <= 400_000)
        exists = f"EXISTS (SELECT FROM {right.sql} {y} WHERE {self.match(x, y)})"
        column = self.rng.choice("kkinfsdt")
        member = f"{x}.{column} IN (SELECT {y}.{column} FROM {right.sql} {y}{self.where(y)})"
        test = self.rng.choice([exists, f"NOT {exists}", f"NOT {exists}", member])
        return Relation(f"(SELECT * FROM {left.sql} {x} WHERE {test})", left.rows, left.repeats)

    def aggregate(self, kind: str, *aliases: str) -> str:
        choices = ORDERED_AGGREGATES if kind in ORDERED_AGGREGATES and self.chance(0.25) else SUMMARIES
        call = self.rng.choice(choices[kind]) + (" FILTER (WHERE <b>)" if self.chance(0.15) else "")
        return settled(kind, self.fill(call, *aliases))

    def grouping(self, depth: int) -> Relation:
        source, x, rng = self.relation(depth), self.alias(), self.rng
        shown = {kind: self.fill(f"<{kind}>", x) for kind in self.kinds(2)} if self.chance(0.6) else {}
        shown |= {"k": f"{x}.k"} if self.chance(0.5) else {}
        keys = [*shown.values(), *([self.fill("<key>", x)] if self.chance(0.3) else [])]
        values = {"k": f"min({x}.k)"} | {kind: self.aggregate(kind, x) for kind in CONSTANTS}
        values |= {kind: settled(kind, key) for kind, key in shown.items()}
        clause, copies = ", ".join(keys), 1
        if keys and self.chance(0.35):
            sets = f"GROUPING SETS (({clause}), ({keys[-1]}), ({rng.choice(['', keys[0]])}))"
            values["i"], copies = f"grouping({clause})", 3
            clause = rng.choice(
                [f"ROLLUP ({clause})", f"CUBE ({', '.join(keys[:2])}), {keys[-1]}, {keys[-2:][0]}", sets]
            )
        having = self.fill(" HAVING count(*) > <0|1|3> OR max(<i>) > <i!>", x) if self.chance(0.2) else ""
        group_by = f" GROUP BY {clause}" if keys else ""
        sql = f"(SELECT {select_list(values)} FROM {source.sql} {x}{self.where(x)}{group_by}{having})"
        return Relation(
            sql, source.rows * copies if keys else 1, copies * (1 if keys == [f"{x}.k"] else source.repeats)
        )

    def star(self, depth: int) -> Relation:
        """Adds up facts by the columns of a large dimension, so that they can be grouped before the join."""
        x, y, z, rng = self.alias(), self.alias(), self.alias(), self.rng
        facts = self.relation(min(depth, 1))
        dimension = rng.choice(["overrated", "(TABLE overrated UNION ALL TABLE keyed)"])
        joined = f"(SELECT * FROM {facts.sql} {x} UNION ALL TABLE much_overrated) {x} JOIN {dimension} {y}"
        joined += f" ON {self.match(x, y, is_plain=self.chance(0.7))}"
        keys = [f"{y}.s", *rng.sample([f"{y}.b", f"{x}.b", f"{x}.i % 3", f"{y}.k"], rng.randrange(3))]
        if self.chance(0.3):
            joined += f" JOIN tiny {z} ON {z}.k = {rng.choice([x, y])}.i"
            keys.append(f"{z}.d")
        values = {"k": f"max({x}.k)", "t": "NULL::timestamp"}
        for kind, calls in ADDITIVE_AGGREGATES.items():
            call = rng.choice(calls)
            call += " FILTER (WHERE <b.>)" * (call.endswith(")") and self.chance(0.2))
            values[kind] = settled(kind, self.fill(call, x))
        values["s"] = settled("s", f"concat({y}.s, {values['s']})")
        clause = rng.choice(["{}", "{}", "ROLLUP ({})", "{} HAVING count(*) > 1"]).format(", ".join(keys))
        return Relation(f"(SELECT {select_list(values)} FROM {joined}{self.where(x)} GROUP BY {clause})", 2000, 100)

    def blurred(self, source: Relation) -> str:
        """The rows with most columns blanked, so that many are equal."""
        x, kept = self.alias(), self.kinds(2)
        values = {column: f"NULL::{type_}" for column, type_ in COLUMNS.items()} | {"k": f"{x}.k"}
        values |= {kind: f"{x}.{kind}" for kind in kept if self.chance(0.5)}
        return f"{select_list(values)} FROM {source.sql} {x}{self.where(x)}"

    def distinct(self, depth: int) -> Relation:
        source, x = self.relation(depth), self.alias()
        key = self.fill(self.rng.choice(["<k.>", "<key>", "<k.>, <b>"]), x)
        first = f"ON ({key}) * FROM {source.sql} {x} ORDER BY {key}{self.fill('<direction>, <order>', x)}"
        sql = f"(SELECT DISTINCT {first if self.chance(0.5) else self.blurred(source)})"
        return Relation(sql, source.rows, source.repeats)

    def set_operation(self, depth: int) -> Relation:
        sides = [self.relation(depth), self.relation(self.rng.randint(0, depth))]
        is_whole = self.chance(0.4)
        operator = self.rng.choice(["UNION", "INTERSECT", "EXCEPT"]) + self.rng.choice([" ", " ALL "])
        branches = (f"* FROM {side.sql} {self.alias()}" if is_whole else self.blurred(side) for side in sides)
        sql = f" {operator}".join(f"SELECT {branch}" for branch in branches)
        return Relation(f"({sql})", sum(side.rows for side in sides), sum(side.repeats for side in sides))

    def limit(self, depth: int) -> Relation:
        source, x = self.relation(depth), self.alias()
        rows = 0 if self.chance(0.04) else self.rng.choice([1, 10, 10, 300, 5000])
        offsets = [offset for offset in (0, 0, 7, 2000) if offset <= source.rows // 2 or self.chance(0.1)]
        skipped = self.rng.choice(offsets)
        clause = self.fill(f"<order> LIMIT «{rows}» OFFSET «{skipped}»", x)
        if self.chance(0.1):
            rows, clause = source.rows, self.fill("<key><direction> FETCH FIRST 5 ROWS WITH TIES", x)
        sql = f"(SELECT * FROM {source.sql} {x}{self.where(x)} ORDER BY {clause})"
        return Relation(sql, min(rows, source.rows), max(min(rows, source.repeats), 1))

    def window_call(self, kind: str, is_total: bool) -> str:
        """Only a total order gives meaning to what counts rows."""
        frames = (RARE_FRAMES if self.chance(0.1) else ROW_FRAMES) if is_total else PEER_FRAMES
        frame = self.rng.choice(frames)
        calls = [
            f"{call}{self.rng.choice(['', '', ' FILTER (WHERE <b>)'])} OVER (w {frame})" for call in SUMMARIES[kind]
        ]
        calls += {"i": ["<rank|dense_rank>() OVER w"], "s": ["<percent_rank|cume_dist>() OVER w"]}.get(kind, [])
        if is_total:
            calls += [f"<lag|lead>(<{kind}><|, 2|, 0|, -1>) OVER w", f"lag(<{kind}>, 1, <{kind}!>) OVER w"]
            calls += [f"<first|last>_value(<{kind}>) OVER (w {frame})", f"nth_value(<{kind}>, 2) OVER (w {frame})"]
            calls += ["<row_number()|ntile(7)> OVER w"] * 2 * (kind == "i")
        return self.rng.choice(calls)

    def window(self, depth: int) -> Relation:
        source, x, is_total = self.relation(depth), self.alias(), self.chance(0.7)
        partition = self.rng.choice(["", "PARTITION BY <k.>", "PARTITION BY <key>", "PARTITION BY <key>, <b>"])
        order = " ORDER BY <order>" if is_total else self.rng.choice(["", " ORDER BY <key><direction>"])
        calls = {kind: settled(kind, self.fill(self.window_call(kind, is_total), x)) for kind in self.kinds(2)}
        is_top = is_total and self.chance(0.3)
        if is_top:
            calls = {"i": self.fill("<row_number|rank|dense_rank>() OVER w")}
        window = self.fill(partition + order, x)
        sql = f"(SELECT {select_list(columns_of(x) | calls)} FROM {source.sql} {x} WINDOW w AS ({window}))"
        if is_top:
            top = self.alias()
            kept = self.rng.choice(["= 1", "<= 3", "< «3»"])
            sql = f"(SELECT {select_list(columns_of(top) | {'i': 'i::int'})} FROM {sql} {top} WHERE i {kept})"
        return Relation(sql, source.rows, source.repeats)

    def inner_query(self, outer: Relation, x: str, depth: int) -> tuple[Relation, str, str]:
        """FROM and WHERE of a correlated subquery, its alias, and so few outer rows that the heap can run it."""
        y, inner = self.alias(), self.partner(outer, min(depth, 1))
        uses_index = inner.is_table and inner.sql != "local" and self.chance(0.7)
        outer = outer if uses_index else self.some_rows(outer, MOST_RESCANNED // max(inner.rows, 100) // 4 + 10)
        return outer, y, f"FROM {inner.sql} {y} WHERE {self.match(x, y, is_plain=uses_index)}"

    def subquery(self, depth: int) -> Relation:
        rng, x, kind = self.rng, self.alias(), self.rng.choice("iinfsdt")
        source, y, inner = self.inner_query(self.relation(depth, lambda found: found.repeats <= 5000), x, depth)
        own, other = self.fill(f"<{kind}>", x), self.fill(f"<{kind}>", y)
        scalar = rng.choice(
            [
                f"(SELECT {self.aggregate(kind, y)} {inner})",
                f"(SELECT {self.aggregate(kind, y)} {inner} HAVING count(*) <> 1)",
                f"(SELECT {other} {inner} ORDER BY {self.fill('<order>', y)} LIMIT 1 OFFSET {rng.randrange(2)})",
                f"CASE WHEN (SELECT count(*) {inner}) < 2 THEN (SELECT {other} {inner}) END",
            ]
        )
        listed = (
            f"(SELECT {other} FROM {self.table().sql} {y} WHERE {rng.choice([f'{other} IS NOT NULL', f'{y}.k < 9'])})"
        )
        test = rng.choice(
            [
                f"{own} {rng.choice(OPERATORS)} {scalar}",
                f"{rng.choice(['', 'NOT '])}EXISTS (SELECT {inner})",
                f"{own} {rng.choice(['IN', 'NOT IN', '> ALL', '<= ANY'])} (SELECT {other} {inner})",
                f"{own} {rng.choice(['IN', 'NOT IN'])} {listed}",
                f"({own}, {x}.b) {rng.choice(['IN', 'NOT IN'])} (SELECT {other}, {y}.b {inner})",
            ]
        )
        test = rng.choice([test, f"({self.fill('<b>', x)} OR {test})"])
        values, where = rng.choice([({kind: settled(kind, scalar)}, ""), ({"b": test}, ""), ({}, f" WHERE {test}")])
        sql = f"(SELECT {select_list(columns_of(x) | values)} FROM {source.sql} {x}{where})"
        return Relation(sql, source.rows, source.repeats)

    def cte(self, depth: int) -> Relation:
        """If all its readers hold one column to constants, the executor computes no other rows."""
        source, name = self.relation(depth), self.alias()
        shared = Relation(name, source.rows, source.repeats)
        body = Relation(
            f"(SELECT * FROM {name} WHERE i > (SELECT avg(i) FROM {name}) UNION ALL SELECT * FROM {name} WHERE b)",
            source.rows,
            source.repeats,
        )
        if self.chance(0.4):
            column, numbers = self.rng.choice("ki"), self.rng.choices([1, 2, 3, 7, 12], k=2)
            readers = [f"SELECT * FROM {name} WHERE {column} = {number}" for number in numbers]
            readers += [f"SELECT * FROM {name} WHERE {column} < 9"] * self.chance(0.2)
            body = Relation(f"({' UNION ALL '.join(readers)})", source.rows, 3 * source.repeats)
        elif source.repeats < 70:
            body = self.pair(shared, self.rng.choice([shared, body]))
        sql = f"(WITH {name} AS (SELECT * FROM {source.sql} {self.alias()}) SELECT * FROM {body.sql} {self.alias()})"
        return Relation(sql, body.rows, body.repeats)

    def lateral(self, depth: int) -> Relation:
        """Runs an operator three times, under a condition that changes and a LIMIT that may stop it early."""
        x, y, source = self.alias(), self.alias(), self.relation(max(depth, 1))
        condition = f"{y}.{self.rng.choice('ki')} {self.rng.choice(['=', '<', '>'])} {x}.bound"
        ending = self.fill(self.rng.choice(["OFFSET 0", "ORDER BY <order> LIMIT 20"]), y)
        inner = f"(SELECT * FROM {source.sql} {y} WHERE {condition} {ending}) {y}"
        sql = f"(SELECT {y}.* FROM (VALUES (7), (-100), (30)) {x} (bound) LEFT JOIN LATERAL {inner} ON true)"
        return Relation(sql, 2 * source.rows, 3 * source.repeats)
