"""Values of every type keep their meaning as keys, and their bytes as cargo, in memory and through temporary files."""

from collections import Counter

import pytest

from support.writing import VALUES, create

ROWS = 1500

# Types that Paimon lacks, and values that the heap compresses or stores out of line.
LOCAL_VALUES = {
    "numeric": "CASE n % 50 WHEN 0 THEN 'NaN' ELSE n * 1e40 / 7 END",
    "name": "'name ' || n % 700",
    "money": "n % 900",
    "oid": "4294967295 - n",
    '"char"': "chr(33 + n % 90)",
    "timetz": "time '00:00' + n * interval '1 min'",
    "int4range": "int4range(n % 500, n)",
    "tsvector": "'a b ' || n % 600",
    "macaddr": "'08:00:2b:01:' || to_char(n, 'FM00\":\"00')",
    "pair": "ROW(n % 400, nullif(n % 2, 0)::text)::pair",
    "mood": "(ARRAY['sad', 'fine', 'glad'])[n % 3 + 1]",
    "positive": "n % 800 + 1",
    "varchar": "CASE WHEN n % 300 = 0 THEN repeat(md5(n::text), 9000) ELSE n::text END",
}
QUICK_TYPES = {"real", "numeric(38,10)", "char(5)", "text[]", "jsonb", "interval", "numeric", "pair", "mood", "varchar"}
TYPES = """
    CREATE TYPE pg_temp.pair AS (a int, b text);
    CREATE TYPE pg_temp.mood AS ENUM ('sad', 'fine', 'glad');
    CREATE DOMAIN pg_temp.positive AS int CHECK (VALUE > 0)
"""
QUERIES = [
    "SELECT a.n, a.v, b.v FROM @ a FULL JOIN @ b ON a.n = b.n + 9",
    "SELECT a.n, count(b.n) FROM @ a LEFT JOIN @ b ON a.v = b.v AND b.n < 99 GROUP BY 1",
    "SELECT min(n), count(*), count(DISTINCT v) FROM @ GROUP BY v",
    "SELECT n, v, lag(v) OVER w, first_value(v) OVER w, row_number() OVER w FROM @ WINDOW w AS (ORDER BY v DESC, n)",
    "SELECT n, v FROM @ ORDER BY v, n LIMIT 7 OFFSET 30",
    "SELECT count(*) FROM (SELECT v FROM @ EXCEPT ALL SELECT v FROM @ WHERE n % 3 = 0) q",
    "SELECT n, v IN (SELECT v FROM @ WHERE n < 50), (SELECT v FROM @ b WHERE b.n = a.n + 1) FROM @ a",
]


def cases(types):
    return [pytest.param(type_, marks=() if type_ in QUICK_TYPES else pytest.mark.thorough) for type_ in types]


def compare(session, source):
    for query in QUERIES:
        session.execute("RESET work_mem")
        expected = Counter(session.rows(query.replace("@", "expected")))
        session.execute("SET work_mem = '64kB'")
        assert Counter(session.rows(query.replace("@", source))) == expected, query


def make_expected(session, type_, value):
    rows = f"SELECT n, (CASE WHEN n % 7 <> 1 THEN {value} END)::{type_} AS v FROM generate_series(1, {ROWS}) n"
    session.execute(f"CREATE TEMP TABLE expected AS {rows}; CREATE INDEX ON expected (n); ANALYZE expected")


@pytest.mark.parametrize("type_", cases(VALUES))
def test_types_of_the_lake(lake, type_):
    name = f"typed_{list(VALUES).index(type_)}"
    make_expected(lake, type_, VALUES[type_])
    create(lake, name, f"n int, v {type_}")
    lake.execute(f"INSERT INTO {name} TABLE expected")
    compare(lake, name)


@pytest.mark.parametrize("type_", cases(LOCAL_VALUES))
def test_local_types(lake, type_):
    lake.execute(TYPES)
    make_expected(lake, type_, LOCAL_VALUES[type_])
    lake.execute("CREATE TEMP VIEW joined AS SELECT e.* FROM expected e JOIN keyed ON k = e.n")
    compare(lake, "joined")
