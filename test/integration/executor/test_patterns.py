"""Random regular expressions and other tests of text give PostgreSQL's answers and errors, in a scan and above it."""

import random
from collections import Counter

import psycopg
import pytest

from support.session import quote
from support.writing import create

LETTERS = "aaabbbcA1 ./\n"
ODD_LETTERS = "aaabbéÉ中😀\u212a\x1c-]\\_"
ATOMS = [*"aaaabbbbc..A1 /", "[ab]", "[^a]", "[^/]", "[a-c]", r"\."]
ODD_ATOMS = [r"\d", r"\w", r"\s", r"\S", r"\W", r"[\w.]", r"[^\s]", "[[:alpha:]]", "[^[:upper:]1]", r"\n", r"\\", "k"]
ODD_ATOMS += ["[]a]", "[^]]", "[a-]", "[-a]", "[]-a]", "[A-b]", r"[\]\\]", "[+--]", "[[a]", "]", "}", "-", "é", r"\1"]
QUANTIFIERS = ["", "", "", "", "*", "*", "+", "+", "?", "?", "{2}", "{1}", "{0,1}", "{0,2}", "{1,2}", "{2,}"]
SYNTAX = [*r"()[]{}|*+?^$\-,:a1", "(?:", "{0}", "{2,1}", "[:", r"\b", r"\m", "(?i)", "(?=", "***"]
CALLS = [
    "substring(@c FROM @p)",
    "regexp_substr(@c, @p)",
    r"regexp_replace(@c, @p, '<\1|\2|\3>')",
    r"regexp_replace(@c, @p, '<\2>', 'g')",
    r"regexp_replace(@c, @p, '\&\\1\x\', 'gi')",
    "regexp_replace(@c, @p, '', 'g')",
    "(regexp_match(@c, @p))[1]",
    "(regexp_match(@c, @p, 'i'))[2]",
    "(regexp_match(@c, @p))[3]",
    "@c ~ @p",
]
CONDITIONS = ["@c ~ @p", "@c !~* @p", "regexp_like(@c, @p, 'i')", "(lower(@c) ~ @p) IS NOT TRUE", "NOT @c ~ @p"]


def random_atom(rng, depth):
    if depth > 0 and rng.random() < (0.45 if depth == 2 else 0.15):
        branches = [random_branch(rng, depth - 1, 3) for _ in range(rng.choice([1, 1, 2, 3]))]
        return rng.choice(["(", "(", "(?:"]) + "|".join(branches) + ")"
    return rng.choice(ODD_ATOMS if rng.random() < 0.08 else ATOMS)


def random_branch(rng, depth, most):
    pieces = [random_atom(rng, depth) + rng.choice(QUANTIFIERS) for _ in range(rng.randint(rng.random() > 0.05, most))]
    return "".join(piece + "?" * (rng.random() < 0.01) for piece in pieces)


def random_pattern(rng):
    pattern = random_branch(rng, 2, 4) + ("|" + random_branch(rng, 1, 2)) * (rng.random() < 0.1)
    pattern = "^" * (rng.random() < 0.25) + pattern + "$" * (rng.random() < 0.25)
    while rng.random() < 0.15:
        at = rng.randint(0, len(pattern))
        pattern = pattern[:at] + rng.choice(SYNTAX) + pattern[at:]
    return pattern


def random_text(rng, letters):
    return None if rng.random() < 0.02 else "".join(rng.choices(letters, k=rng.choice([0, 1, 2, 3, 5, 8, 12, 40])))


def outcome(session, sql):
    try:
        return Counter(session.rows(sql))
    except psycopg.DataError as error:
        return error.diag.message_primary


@pytest.fixture
def rng(pytestconfig):
    return random.Random(pytestconfig.getoption("seed"))


@pytest.fixture
def differences(lake, rng, request):
    """Compares a query on a table of random strings with the same on its twin. Column `few` has a dictionary."""
    name, few = request.node.name, [random_text(rng, ODD_LETTERS) for _ in range(200)]
    rows = [(n, random_text(rng, LETTERS), random_text(rng, ODD_LETTERS), rng.choice(few)) for n in range(600)]
    columns = "id int, plain text, odd text, few varchar(40)"
    listed = ", ".join(f"({', '.join(map(quote, row))})" for row in rows)
    create(lake, name, columns)
    lake.execute(f"CREATE TEMP TABLE expected ({columns}); INSERT INTO expected VALUES {listed}")
    lake.execute(f"INSERT INTO {name} TABLE expected")

    def compare(query):
        ours, theirs = (outcome(lake, query.replace("@table", table)) for table in (name, "expected"))
        if isinstance(ours, Counter) and isinstance(theirs, Counter):
            ours, theirs = list(ours - theirs)[:2], list(theirs - ours)[:2]
        return [f"{query}: {ours!s:.200} instead of {theirs!s:.200}"] if ours != theirs else []

    return compare


def random_column(rng):
    return rng.choice(["plain", "plain", "odd", "few"]) + rng.choice(["", "", ' COLLATE "C"', " COLLATE english"])


def test_regular_expressions(differences, rng, pytestconfig):
    found = []
    for _ in range(40 * pytestconfig.getoption("queries")):
        if rng.random() < 0.8:
            query = f"SELECT id, {rng.choice(CALLS)} FROM @table GROUP BY 1, 2"
        else:
            query = f"SELECT id FROM @table WHERE {rng.choice(CONDITIONS)}"
        pattern = quote(random_pattern(rng))
        found += differences(query.replace("@c", random_column(rng)).replace("@p", pattern))
    assert not found, "\n".join(found[:10])


def test_conditions_on_text(differences, rng, pytestconfig):
    found = []
    for _ in range(10 * pytestconfig.getoption("queries")):
        column = random_column(rng)
        pattern = quote("".join(rng.choices("%%%%_aaabAé中.", k=rng.randint(0, 6))))
        part = quote("".join(rng.choices("aabé", k=rng.randint(0, 3))))
        condition = rng.choice(
            [
                f"{column} {rng.choice(['LIKE', 'ILIKE', 'NOT LIKE', 'NOT ILIKE'])} {pattern}",
                f"upper(trim({column})) LIKE {pattern}",
                f"strpos({column}, {part}) > {rng.randrange(30)}",
                f"length({column}) > 2 AND substr({column}, {rng.randrange(30)}, 9) ILIKE {pattern}",
                f"(left({column}, 2) = ANY (ARRAY[{part}, NULL])) IS NOT FALSE",
                f"replace({column}, {part}, 'xy') LIKE '%xy_xy%'",
            ]
        )
        found += differences(f"SELECT id, count(*) FROM @table WHERE {condition} GROUP BY 1")
    assert not found, "\n".join(found[:10])
