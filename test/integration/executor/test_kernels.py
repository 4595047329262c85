"""At the edges of each type, an expression gives PostgreSQL's value, or its error, for every pair of arguments."""

from collections import Counter

import psycopg
import pytest

from support.session import quote
from support.writing import create

INTEGERS = [0, 1, -1, 2, -7, 10, 181, 182, 32767, -32768]
TIMES = ["2000-01-01", "1999-12-31 23:59:59.999999", "1969-12-31 23:59:59.5", "2024-02-29 12:34:56.789", "2021-01-03"]
TIMES += ["2024-03-10 02:30", "2024-03-10 07:00", "2024-11-03 05:30", "2024-11-03 06:30", "2018-11-04 03:00"]
TIMES += ["2024-04-06 14:45", "2011-12-30 10:00", "1883-11-18 17:00", "0001-01-01", "0044-03-15 12:00 BC", "9999-12-31"]
ZONES = ["UTC", "America/New_York", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia"]
TEXTS = [
    "",
    " ",
    "a",
    "A",
    "ab ",
    "a,b,,c",
    ",",
    "é",
    "Éa",
    "ß",
    "İi",
    "中文a中",
    "😀é",
    "%",
    "_",
    "a%",
    "%b_",
    "\\",
    "a\\%",
]

# The values of each type that Paimon can hold, and then those that only a local table can.
EDGES = {
    "smallint": (INTEGERS, []),
    "integer": ([*INTEGERS, 46341, 2**31 - 1, -(2**31)], []),
    "bigint": ([*INTEGERS, 2**31, 3037000500, 2**53 + 1, 2**63 - 1, -(2**63)], []),
    "numeric(18,4)": (
        [0, 1, -1, 3, 0.0001, 0.5, -2.5, 9.995, 1e4, 32767.5, 2147483647.5, "99999999999999.9999"],
        ["NaN"],
    ),
    "numeric(38,10)": ([0, -1, 7, 1e-10, 0.125, "922337203.6854775808", "9223372036854775807.5", "-" + "9" * 28], []),
    "numeric": (None, [0, "0.00", 1, "1.000", -2.5, "1e-70", "1e38", "2e38", "-1e100", "NaN", "Infinity", "-Infinity"]),
    "real": ([0, "-0", 1.5, 0.1, 1e-45, 3e38, "NaN", "Infinity", "-Infinity"], []),
    "double precision": ([0, "-0", 1, -2.5, 0.1, 5e-324, 1e-200, 1e200, 1.7e308, "NaN", "Infinity", "-Infinity"], []),
    "date": (
        ["2000-01-01", "1999-12-31", "2024-02-29", "2021-01-03", "0001-01-01", "4713-01-01 BC"],
        ["5874897-12-31", "294277-01-01", "infinity", "-infinity"],
    ),
    "timestamp": (TIMES, ["294276-12-31 23:59:59", "4714-11-24 BC", "infinity", "-infinity"]),
    "timestamptz": (TIMES, ["294276-12-31 23:59:59", "4714-11-24 BC", "infinity", "-infinity"]),
    "text": ([*TEXTS, "x" * 300 + "é"], []),
    "char(4)": (["", "a", "a ", " a", "a\t", "é", "abcd"], []),
    "boolean": (["true", "false"], []),
}


def each(template, *choices):
    return [template.replace("@", str(choice)) for choice in choices]


ANY = each("a @ b", "=", "<>", "<", ">=", "IS DISTINCT FROM") + each(
    "@(a, b)", "coalesce", "nullif", "least", "greatest"
)
ANY += [
    "CASE WHEN a < b THEN a WHEN a = b THEN NULL ELSE b END",
    "CASE a WHEN b THEN 1 END",
    "a IN (b, NULL)",
    "a::text",
]
NUMBERS = each("a @ b", *"+-*/") + [
    "-a",
    "abs(a)",
    "a * b * a - b",
    "CASE WHEN b <> 0 THEN a / b END",
    "b = 0 OR a / b > 1",
]
NUMBERS += each("a::@", "smallint", "integer", "bigint", "real", "float8", "numeric", "numeric(5, 2)", "numeric(3, -1)")
NUMBERS += each(
    "a @", "+ 1::smallint", "* 3::bigint", "/ -1", "- 0.5", "/ 3.0", "* 2::float8", "> 0.5", "NOT IN (1, 2)"
)
EXACT = [*NUMBERS, "a % b", "a * 1e30 * b", "a / 1e30", "coalesce(a, 0.000)", "a IN (1.0, 2147483648)", "trim_scale(a)"]
EXACT += each("round(a, @)", 0, 2, 25, 70, -1) + each("@(a)", "ceil", "floor", "round", "trunc")
FLOATS = NUMBERS + each("@(a)", "floor", "ceil", "round", "trunc", "sqrt", "ln", "log", "exp")
FLOATS += ["a ^ b", "power(a, 2)", "exp(a - 740)", "(a + 32766.5)::smallint", "(a - 2147483647.5)::integer"]
BITS = each("a @ b", *"&|#") + each("(a || '')::@", "smallint", "integer", "bigint") + ["(a || '-' || b)::integer"]
UNITS = ["second", "minute", "hour", "day", "week", "month", "quarter", "year", "decade", "century"]
DATES = each("date_trunc('@', a)", *UNITS) + each(
    "extract(@ FROM a)", *UNITS, "dow", "isodow", "doy", "isoyear", "epoch"
)
DATES += each("date_part('@', a)", "minute", "hour", "year", "dow", "epoch") + each(
    "a::@", "date", "timestamp", "timestamptz"
)
DATES += each("to_char(a, '@')", "YYYY-MM", "Dy IW BC", "HH24:MI", "J") + ["a - b", "a < date '2024-03-10'"]
DATES += each("a + interval '@'", "1 hour", "1 day", "-36 hours", "1 month") + ["a - interval '1 day 1 microsecond'"]
TIMESTAMPS = DATES + each("a - b @", "> '30 minutes'", "<= '-1 day'", ">= '0'", "< '2 months'")
TIMESTAMPS += ["extract(epoch FROM a - b)", "extract(day FROM a - b)"]
STRINGS = each("@(a)", "length", "octet_length", "upper", "lower") + each("@(a, b)", "strpos", "starts_with")
STRINGS += each("a @ b", "||", "LIKE", "NOT LIKE", "ILIKE", "< '' COLLATE english ||") + ["a IN ('a', 'é', '')"]
STRINGS += each("a LIKE '@'", "", "%", "_", "%a", "a%", "%a%", "_a", "%_é", "%,%,%", "a\\%", "a\\")
STRINGS += each("@(a COLLATE english)", "upper", "lower") + ["a COLLATE english ILIKE b", "a COLLATE english < b"]
STRINGS += each("@(a, length(b) - 2)", "left", "right", "substr") + each("split_part(a, b, @)", 1, 2, -1, -2, -9, 0)
STRINGS += each("substr(a, @)", "0, 2", "-5, 7", "2, length(b) - 1", "2, 2147483647", "2147483647, 2", "-2147483648, 5")
STRINGS += each("@(' ' || a)", "ltrim", "rtrim", "btrim") + ["replace(a, b, 'é')", "replace(a, ',', b)", "a ~ b"]
STRINGS += each("substr(a, @)", "9, 8", "299, 3") + ["strpos(a, 'xé')", "left(a, 301)"]
EXPRESSIONS = dict.fromkeys(EDGES, EXACT) | {
    "integer": EXACT + BITS,
    "bigint": EXACT + BITS,
    "real": FLOATS,
    "double precision": FLOATS,
    "date": DATES + each("a + @", 1, -2000000, 2147483647),
    "timestamp": TIMESTAMPS,
    "timestamptz": TIMESTAMPS,
    "text": STRINGS,
    "char(4)": STRINGS[:12],
    "boolean": ["a AND b", "a OR b", "NOT a", "a IS NOT FALSE", "a IS UNKNOWN", "a::int"],
}
FAILURES = """
    CREATE FUNCTION pg_temp.failures(expression text) RETURNS TABLE (row_id int, message text) LANGUAGE plpgsql AS $$
    BEGIN
        FOR row_id IN SELECT id FROM expected ORDER BY 1 LOOP
            BEGIN
                EXECUTE format('SELECT %s FROM expected WHERE id = $1', expression) USING row_id;
            EXCEPTION WHEN data_exception OR feature_not_supported THEN
                message := SQLERRM;
                RETURN NEXT;
            END;
        END LOOP;
    END $$
"""


def make_pairs(session, name, type_, values):
    listed = f"unnest(ARRAY[{', '.join(map(quote, [*values, None]))}]::{type_}[])"
    pairs = f"SELECT row_number() OVER ()::int AS id, a, b FROM {listed} a, {listed} b"
    session.execute(f"CREATE TEMP TABLE {name} AS {pairs}")


def outcome(session, sql):
    try:
        return Counter(session.rows(sql))
    except (psycopg.DataError, psycopg.NotSupportedError) as error:
        return error.diag.message_primary


def differences(session, source, expression):
    """The grouping makes the executor compute the expression. Of rows that fail alike, two are tried."""
    query = f"SELECT id, {expression} FROM @ GROUP BY 1, 2"
    failures = {}
    if isinstance(outcome(session, query.replace("@", "expected")), str):
        for number, message in session.rows(f"SELECT * FROM pg_temp.failures({quote(expression)})"):
            failures.setdefault(message, []).append(number)
    failing = [number for numbers in failures.values() for number in numbers]
    conditions = [f"id <> ALL ('{{{','.join(failing)}}}')"]
    conditions += [f"id = {number}" for numbers in failures.values() for number in {numbers[0], numbers[-1]}]
    for condition in conditions:
        ours, theirs = (
            outcome(session, query.replace("@", f"{name} WHERE {condition}")) for name in (source, "expected")
        )
        if isinstance(ours, Counter) and isinstance(theirs, Counter):
            ours, theirs = sorted(ours - theirs)[:2], sorted(theirs - ours)[:2]
        if ours != theirs:
            yield f"{expression} WHERE {condition[:20]}: {ours!s:.200} instead of {theirs!s:.200}"


CASES = [(type_, "lake") for type_, (stored, _) in EDGES.items() if stored]
CASES += [(type_, "local") for type_, (_, others) in EDGES.items() if others]


@pytest.mark.parametrize(("type_", "place"), CASES)
def test_edges(lake, pytestconfig, type_, place):
    stored, others = EDGES[type_]
    source, zones = f"edges_{CASES.index((type_, place))}", ["UTC"]
    make_pairs(lake, "expected", type_, stored if place == "lake" else [*(stored or [])[:4], *others])
    if place == "lake":
        create(lake, source, f"id int, a {type_}, b {type_}")
        lake.execute(f"INSERT INTO {source} TABLE expected")
    else:
        source = "(SELECT id, a, e.b FROM expected e JOIN keyed ON k = id) joined"
    lake.execute(f"{FAILURES}; CREATE INDEX ON expected (id)")
    assert "Paimon Aggregate" in str(lake.rows(f"EXPLAIN SELECT id, a < b FROM {source} GROUP BY 1, 2"))

    if type_ in ("date", "timestamptz"):
        zones = (
            ZONES if type_ == "timestamptz" and place == "lake" or pytestconfig.getoption("thorough") else ZONES[2:3]
        )
    found = []
    for zone in zones:
        lake.execute(f"SET timezone = '{zone}'")
        found += [f"{zone}: {text}" for term in ANY + EXPRESSIONS[type_] for text in differences(lake, source, term)]
    assert not found, "\n".join(found)


def test_remembered_quotients(lake):
    """Only a long input gets a memo for division."""
    pairs = "(SELECT k % 90 * 0.5 AS a, nullif(g % 7, 0) AS b FROM facts, generate_series(1, 30) g) pairs"
    query = f"SELECT a / b, floor(a / b), ceil(-a / 3), count(*) FROM {pairs} GROUP BY a, b, 1, 2, 3"
    ours = Counter(lake.rows(query))
    assert sum(int(row[-1]) for row in ours.elements()) > 100_000
    lake.execute("SET search_path = heap, public")
    assert ours == Counter(lake.rows(query))
