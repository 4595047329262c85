"""Operators keep to their memory, stop when they are told to, and leave no temporary file behind."""

import time

import psycopg
import pytest

from support import leaks
from support.writing import create

ROWS = 300_000
BUDGET = 8 << 20

# What an operator may hold besides its budget: a few batches of rows on their way in and out.
BATCHES = 2 << 20

# Each has one operator that would take tens of megabytes if it held all that it needs.
QUERIES = {
    "groups": "SELECT k, count(*), sum(n), avg(k) FROM watched GROUP BY k",
    "text_groups": "SELECT s, min(s), max(n) FROM watched GROUP BY s",
    "distinct_values": "SELECT k % 2, count(DISTINCT s) FROM watched GROUP BY 1",
    "host_states": "SELECT k / 2, length(string_agg(s, '')) FROM watched GROUP BY 1",
    "percentile": "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY s) FROM watched",
    "join": "SELECT a.s, b.s FROM watched a FULL JOIN watched b USING (k)",
    "skewed_join": "SELECT a.s, b.s FROM watched a FULL JOIN watched b ON a.k / 250000 = b.k - 1",
    "sort": "SELECT k, s FROM watched ORDER BY s",
    "set_operation": "SELECT s FROM watched EXCEPT SELECT s FROM tiny",
    "cte": "WITH c AS MATERIALIZED (SELECT k, s FROM watched) TABLE c UNION ALL TABLE c",
    "membership": "SELECT k FROM keyed WHERE s NOT IN (SELECT s FROM watched)",
    "window": "SELECT s, sum(k) OVER (PARTITION BY k / 100 ORDER BY k) FROM watched",
    "one_window": "SELECT s, sum(k) OVER () FROM watched",
}
HELD = "SELECT sum(used_bytes) FROM pg_backend_memory_contexts"
SETUP = f"""
    INSERT INTO large SELECT k, k / 100.0, md5(k::text) FROM generate_series(1, {ROWS}) k;
    CREATE FUNCTION tell_memory(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        RAISE NOTICE '%', ({HELD});
        RETURN true;
    END $$;
    CREATE VIEW watched AS SELECT * FROM large WHERE k % 9973 > 0 OR tell_memory(k)
"""


@pytest.fixture(scope="module", autouse=True)
def large(shared_cluster, twin_warehouse):
    with shared_cluster.connect("twins") as session:
        session.execute("SET search_path = lake, public")
        create(session, "large", "k int, n numeric(12,2), s text", options={"target-file-size": "256 kb"})
        session.execute(SETUP)


def temporary_files(cluster, session):
    return list(cluster.data.glob("base/pgsql_tmp/*")) + leaks.open_files(
        session, cluster.data / "base/pgsql_tmp/pgsql_tmp"
    )


def peak_memory(session, sql):
    """The most that the server's own accounts show, while rows are read and while results are fetched."""
    samples = []

    def note(notice):
        samples.append(int(notice.message_primary))

    session.add_notice_handler(note)
    with session.transaction():
        before = int(session.value(HELD))
        session.execute(f"DECLARE c NO SCROLL CURSOR FOR {sql}")
        while session.execute("MOVE 20000 c").statusmessage != "MOVE 0":
            samples.append(int(session.value(HELD)))
    session.remove_notice_handler(note)
    return max(samples) - before


@pytest.mark.parametrize("name", QUERIES)
def test_memory(cluster, lake, name):
    lake.execute(f"SET work_mem = {BUDGET // 1024}; SET hash_mem_multiplier = 1; SET cursor_tuple_fraction = 1")
    scans = peak_memory(lake, "TABLE watched") * QUERIES[name].count("watched")
    holders = 1 + (name == "window")  # its sort has a budget too
    assert "Paimon Executor" in str(lake.rows(f"EXPLAIN {QUERIES[name]}"))
    assert peak_memory(lake, QUERIES[name]) - scans < holders * BUDGET + BATCHES
    assert temporary_files(cluster, lake) == []


def test_long_values_are_computed_a_few_at_a_time(lake):
    """A whole batch of them would take 200 MB."""
    sql = "SELECT sum(octet_length(repeat(s, 1500)) + tell_memory(k / 500)::int) FROM large WHERE k <= 5000"
    assert lake.value(sql) == str(5000 * (32 * 1500 + 1))
    assert peak_memory(lake, sql) < 4 * BUDGET


SUBQUERY = "SELECT s, (SELECT max(n) FROM large b WHERE b.s = a.s) FROM large a"


@pytest.mark.parametrize("query", [*QUERIES.values(), SUBQUERY], ids=[*QUERIES, "subquery"])
def test_temp_file_limit(cluster, lake, query):
    """The error comes from a temporary file, in a subtransaction, so that the end of the transaction is no help."""
    lake.execute("SET work_mem = '64kB'; SET temp_file_limit = '500kB'")
    with lake.transaction():
        with pytest.raises(psycopg.errors.ConfigurationLimitExceeded), lake.transaction():
            lake.execute(query)
        assert temporary_files(cluster, lake) == []


def test_a_cursor_keeps_its_files_past_a_rollback(cluster, lake):
    lake.execute("SET work_mem = '256kB'")
    with lake.transaction():
        lake.execute("DECLARE c CURSOR FOR SELECT k FROM large ORDER BY n DESC")
        with lake.transaction(force_rollback=True):
            assert lake.value("FETCH c") == str(ROWS)
        assert temporary_files(cluster, lake) != []
        assert lake.value(f"FETCH ABSOLUTE {ROWS} c") == "1"
        lake.execute("CLOSE c")
        assert temporary_files(cluster, lake) == []


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM large a JOIN large b ON a.k % 2 = b.k % 2",
        "SELECT count(*) FROM large a JOIN large b ON a.k % 2 = b.k % 2 AND a.n + b.n < 0",
        "SELECT count(*) FROM large a WHERE NOT EXISTS (SELECT FROM large b WHERE a.n + b.n < 0)",
        "SELECT count(*) FROM large GROUP BY CUBE (k, n, s, k + 1, k + 2, k + 3, k + 4) HAVING count(*) = 0",
        "SELECT k FROM large ORDER BY reverse(s) COLLATE english OFFSET 299999",
        "SELECT max(m) FROM (SELECT min(s) OVER (ORDER BY k ROWS BETWEEN 90000 PRECEDING AND 9 FOLLOWING) m FROM large) q",
        "SELECT sum((SELECT count(*) FROM large b WHERE b.k % 2 = a.k % 2 AND b.n < a.n)) FROM large a",
    ],
    ids=["pairs", "rejected_pairs", "no_keys", "cube", "collation", "frames", "subquery"],
)
@pytest.mark.parametrize("memory", ["64kB", "256MB"])
def test_cancel(cluster, lake, twin_warehouse, query, memory):
    """Counts the CPU time that the backend takes after it is told, which a busy machine does not stretch."""
    lake.execute(f"SET work_mem = '{memory}'")
    began = leaks.cpu_seconds(lake)
    lake.pgconn.send_query(query.encode())
    while leaks.cpu_seconds(lake) < began + 0.15 and (lake.pgconn.consume_input() or lake.pgconn.is_busy()):
        time.sleep(0.005)
    lake.cancel()
    told = leaks.cpu_seconds(lake)
    states = [result.error_field(ord("C")) for result in iter(lake.pgconn.get_result, None)]
    assert leaks.cpu_seconds(lake) - told < 0.1
    assert states == [b"57014"] or told < began + 0.15
    assert temporary_files(cluster, lake) == []
    leaks.assert_nothing_held(lake, twin_warehouse)
