"""The page cache's two tiers, and what it learns about files that are probed again and again."""

import os
import shutil
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import psycopg
import pytest

from support import writing
from support.cluster import SERVER_USER, Cluster
from support.session import Node, Session

FOLDER = "base/pgsql_tmp.paimon_fdw"
DIGEST = "SELECT count(*), sum(hashtext(t::text)) FROM {} t"
QUERIES = [DIGEST.format(table) for table in ("keyed", "wide", "wide_orc", "series")]
QUERIES += ["SELECT * FROM keyed WHERE k IN (7, 500, 19999) ORDER BY k", "SELECT sum(id) FROM wide WHERE tag < 99"]


@pytest.fixture(scope="module")
def own_cluster(warehouse: Path) -> Iterator[Cluster]:
    cluster = Cluster(["max_parallel_workers_per_gather=0", "shared_preload_libraries=paimon_fdw"])
    cluster.initdb("--data-checksums")
    with cluster:
        with cluster.connect() as session:
            session.execute("CREATE EXTENSION paimon_fdw")
            session.create_server(warehouse)
            session.attach("effects")
        yield cluster


@pytest.fixture
def server(own_cluster: Cluster) -> Iterator[Cluster]:
    """A cluster that a test may stop and configure. It starts with empty caches."""
    yield own_cluster
    with own_cluster.connect() as session:
        session.execute("ALTER SYSTEM RESET ALL")
    restart(own_cluster).execute("SELECT paimon_cache_reset()")


def restart(cluster: Cluster, **settings: object) -> Session:
    with cluster.connect() as session:
        for name, value in settings.items():
            session.execute(f"ALTER SYSTEM SET {name if name == 'max_wal_size' else 'paimon_fdw.' + name} = '{value}'")
    cluster.stop()
    cluster.start()
    return cluster.connect()


def answers(session: Session) -> list[Any]:
    return [session.rows(sql) for sql in QUERIES]


def sources(node: Node) -> tuple[bool, bool, bool]:
    """Did pages come from memory, from the disk tier, and from data files?"""
    return node["Memory Cache Hits"] > 0, node["Disk Cache Hits"] > 0, node["Pages Decoded"] > 0


def cache_files(cluster: Cluster) -> list[Path]:
    return sorted((cluster.data / FOLDER).glob("*"))


def test_a_scan_enters_memory_only_when_it_is_repeated(db: Session) -> None:
    db.attach("effects", "wide")
    found = [sources(db.scan("SELECT id, tag FROM wide")) for _ in range(3)]
    assert found == [(False, False, True), (False, True, False), (True, False, False)]
    in_memory, on_disk = db.rows("SELECT page_bytes, disk_bytes FROM paimon_cache")[0]
    assert min(in_memory, on_disk) > 0
    assert on_disk < 20_000 * 2 * 8 / 2
    assert db.value("SELECT disk_bytes >= disk_hits AND disk_hits > 0 FROM paimon_cache_stats WHERE cache = 'page'")


def make_table(db: Session, scratch: Path, rows: int) -> None:
    """The key table `t`, in which ten rows share each `customer`."""
    db.create_server(writing.make_warehouse(scratch), "cold", updatable="true")
    writing.create(db, columns="id int NOT NULL, customer int, note text", key=["id"], options={"bucket": 1})
    values = f"n, n * 7 % {rows // 10}, repeat(md5(n::text), 4)"
    db.execute(f"INSERT INTO t SELECT {values} FROM generate_series(1, {rows}) n")


def test_a_large_scan_is_cached_when_it_recurs_or_is_prewarmed(db: Session, scratch: Path) -> None:
    make_table(db, scratch, 60_000)
    decoded = [db.scan("TABLE t")["Pages Decoded"] for _ in range(3)]
    assert decoded[0] > decoded[1] > decoded[2] == 0
    db.execute("SELECT paimon_cache_reset(); SELECT paimon_prewarm('t', NULL)")
    assert db.scan("TABLE t")["Pages Decoded"] == 0


def test_after_a_restart_a_lookup_reads_no_data_file(server: Cluster, warehouse: Path, scratch: Path) -> None:
    shutil.copytree(warehouse / "effects.db/keyed", scratch / "d.db/copy")
    with server.connect() as session:
        session.create_server(scratch, "own")
        session.attach("d", server="own")
        expected = session.rows("SELECT * FROM copy WHERE k = 12500")
    for file in scratch.rglob("*.parquet"):
        file.unlink()
    with restart(server) as session:
        assert sources(session.scan("SELECT * FROM copy WHERE k = 12500")) == (False, True, False)
        assert session.rows("SELECT * FROM copy WHERE k = 12500") == expected


def test_a_file_that_is_probed_often_is_loaded_whole(db: Session) -> None:
    db.attach("effects", "series")
    lookup = "SELECT * FROM series WHERE host = '{}' AND feature = 3 AND at = 4"
    for _ in range(20):
        db.execute(lookup.format("h00"))
    assert db.scan(lookup.format("h07"))["Pages Decoded"] in range(1, 9)
    for _ in range(20):
        db.execute(lookup.format("h00"))
    assert db.scan(lookup.format("h13"))["Pages Decoded"] == 0


def test_so_are_the_same_keys_in_other_buckets(db: Session) -> None:
    db.attach("effects", "keyed")
    for _ in range(50):
        db.execute("SELECT * FROM keyed WHERE k = 10001")
    assert [db.scan(f"SELECT pad FROM keyed WHERE k = {k}")["Pages Decoded"] for k in range(7001, 7013)] == [0] * 12


def test_an_export_does_not_push_out_what_is_probed(server: Cluster) -> None:
    with restart(server, page_cache_size="512kB", disk_cache_size="512kB") as session:
        lookup = "SELECT * FROM keyed WHERE k IN (3, 4000, 9001, 15000)"
        session.execute(lookup)
        for _ in range(2):
            answers(session)
        assert session.scan(DIGEST.format("wide_orc"))["Pages Decoded"] > 0
        assert session.scan(lookup)["Pages Decoded"] == 0
        assert sum(file.stat().st_size for file in cache_files(server)) <= 512 * 1024


def damage(file: Path, random: Random) -> None:
    content = bytearray(file.read_bytes())
    way = random.choice(["bytes", "bytes", "bytes", "shorten", "delete", "foreign"])
    if way == "delete":
        file.unlink()
        return
    for _ in range(len(content) // 3000 if way == "bytes" else 0):
        content[random.randrange(len(content))] ^= 1 << random.randrange(8)
    file.write_bytes({"shorten": content[: len(content) // 2], "foreign": b"not ours" * 999}.get(way, content))


def test_damaged_and_deleted_files_are_misses(server: Cluster, pytestconfig: pytest.Config) -> None:
    random = Random(pytestconfig.getoption("seed"))
    with restart(server, page_cache_size="64kB") as session:
        expected = answers(session)
        for _ in range(6):
            for file in random.sample(cache_files(server), 2):
                damage(file, random)
            assert answers(session) == answers(server.connect()) == expected
        shutil.rmtree(server.data / FOLDER)
        assert answers(session) == answers(server.connect()) == answers(session) == expected
        assert sources(server.connect().scan(QUERIES[1]))[1:] == (True, False)


def test_a_backend_killed_while_writing_leaves_no_wrong_row(server: Cluster) -> None:
    expected = answers(server.connect())
    session = server.connect()
    session.execute("SELECT paimon_cache_reset()")
    session.pgconn.send_query(";".join(QUERIES * 20).encode())
    while len(cache_files(server)) < 2:
        time.sleep(0.001)
    os.kill(session.info.backend_pid, signal.SIGKILL)
    while "reinitializing" not in server.log():
        time.sleep(0.02)
    assert answers(server.connect()) == expected


def test_it_leaves_the_disk_to_the_wal(server: Cluster) -> None:
    expected = answers(server.connect())
    with restart(server, max_wal_size="1000TB") as session:
        assert answers(session) == expected
        assert [file for file in cache_files(server) if file.name.startswith("segment")] == []
        assert session.value("SELECT sum(disk_capacity_bytes) FROM paimon_cache_stats") == 0


@pytest.mark.parametrize("setting", ["disk_cache_size", "page_cache_size"])
def test_turning_it_off_removes_its_files(server: Cluster, setting: str) -> None:
    answers(server.connect())
    assert cache_files(server)
    with restart(server, **{setting: 0}) as session:
        answers(session)
        assert cache_files(server) == []


def test_it_moves_to_another_directory(server: Cluster, scratch: Path) -> None:
    with restart(server, disk_cache_directory=scratch / "missing") as session:
        expected = answers(session)
        assert "could not use directory" in server.log()
        if SERVER_USER:
            shutil.chown(scratch, SERVER_USER)
        session.execute(f"ALTER SYSTEM SET paimon_fdw.disk_cache_directory = '{scratch}'")
        session.execute("SELECT pg_reload_conf()")
        while session.value("SHOW paimon_fdw.disk_cache_directory") != str(scratch):
            time.sleep(0.02)
        session.execute("SELECT paimon_cache_reset()")
        assert answers(session) == expected
        assert list(scratch.glob("pgsql_tmp.paimon_fdw.*/segment-*"))


def test_a_directory_that_was_left_during_a_restart_is_emptied(server: Cluster, scratch: Path) -> None:
    places = {"": server.data / "base", scratch / "first": scratch / "first", scratch / "second": scratch / "second"}
    for place in list(places.values())[1:]:
        place.mkdir()
        if SERVER_USER:
            shutil.chown(place, SERVER_USER)

    def places_in_use(**settings: object) -> list[Path]:
        restart(server, **settings).execute(QUERIES[0])
        return [place for place in places.values() if list(place.glob("pgsql_tmp.paimon_fdw*/*"))]

    for directory in [*places, "", scratch / "first"]:
        assert places_in_use(disk_cache_directory=directory) == [places[directory]]
    assert sources(restart(server).scan(QUERIES[0]))[1:] == (True, False)
    assert places_in_use(disk_cache_directory="", disk_cache_size=0) == []


def test_backups_and_checksums_pass_over_it(server: Cluster) -> None:
    answers(server.connect())
    server.run("pg_basebackup", "-D", server.folder / "backup", "--checkpoint=fast", "--no-sync")
    server.run("pg_verifybackup", "--no-parse-wal", server.folder / "backup")
    assert not (server.folder / "backup" / FOLDER).exists()
    server.stop()
    server.run("pg_checksums", "--check", "-D", server.data)
    server.start()
    assert cache_files(server)


def test_a_column_that_is_probed_often_gets_an_index(db: Session) -> None:
    db.attach("effects", "wide")
    db.execute("CREATE TABLE heap AS TABLE wide")
    assert db.scan("SELECT * FROM wide WHERE tag = 40")["Column Index Hits"] == 0
    for _ in range(32):
        db.execute("SELECT * FROM wide WHERE tag = 40")
    node = db.scan("SELECT id FROM wide WHERE tag = 4000")
    assert node["Column Index Hits"] == 1
    assert node["Memory Cache Hits"] + node["Disk Cache Hits"] + node["Pages Decoded"] <= 8
    for condition in ("tag = 0", "tag = 41", "tag IN (2, 3, 9998) AND id > 5000", "tag = 4 OR id = 4", "tag <> 4"):
        query = f"SELECT count(*), sum(id) FROM {{}} WHERE {condition}"
        assert db.rows(query.format("wide")) == db.rows(query.format("heap"))


def test_an_index_does_not_bring_back_a_replaced_row(db: Session, scratch: Path) -> None:
    make_table(db, scratch, 20_000)
    query = "SELECT id FROM t WHERE customer = 7 ORDER BY id"
    for _ in range(40):
        db.execute(query)
    db.execute("INSERT INTO t SELECT n, n % 1000 * 2, '' FROM generate_series(4001, 12001) n")
    db.execute("INSERT INTO t VALUES (5000, 7, ''), (2001, 8, '')")
    for _ in range(40):
        assert db.rows(query) == [(1,), (5000,), (14001,), (16001,), (18001,)]
    assert db.scan(query)["Column Index Hits"] == 2


def test_a_function_that_is_probed_often_gets_an_index(db: Session) -> None:
    db.attach("effects", "wide_orc")
    query = "SELECT id FROM wide_orc WHERE {} ORDER BY id"
    for _ in range(2):
        assert db.scan(query.format("upper(right(b, 6)) = 'X00017'"))["Column Index Hits"] == 0
    for condition, hits, ids in (
        ("upper(right(b, 6)) = 'X04000'", 1, [4000]),
        ("'X00001' = upper(right(b, 6))", 1, [1]),
        ("upper(right(b, 6)) IN ('X00005', 'x00006', NULL, 'X09999')", 1, [5, 9999]),
        ("lower(right(b, 6)) = 'x00005'", 0, [5]),
        ("upper(right(b, 5)) = '00005'", 0, [5]),
        ("upper(right(b, 6)) <> 'X00001' AND id < 3", 0, [0, 2]),
    ):
        assert db.scan(query.format(condition))["Column Index Hits"] == hits, condition
        assert db.rows(query.format(condition)) == [(id_,) for id_ in ids]


def test_prewarm_loads_chosen_columns_and_partitions(db: Session) -> None:
    db.attach("effects", "daily", "wide")
    assert db.value("SELECT paimon_prewarm('wide', '{id,b}')") == 20_000
    assert db.scan("SELECT id, b FROM wide")["Pages Decoded"] == 0
    assert db.scan("SELECT tag FROM wide")["Pages Decoded"] > 0
    chosen = '{"dt": ["2026-09-01", "2026-09-02", "it\'\'s", null], "region": "B"}'
    assert db.value(f"SELECT paimon_prewarm('daily', NULL, '{chosen}')") == 6
    assert db.scan("SELECT * FROM daily WHERE region = 'B' AND dt < '2026-09-04'")["Pages Decoded"] == 1
    for arguments, error in (("""'{"id; --"}'""", psycopg.errors.UndefinedColumn), ("NULL, '[1]'", psycopg.DataError)):
        with pytest.raises(error):
            db.execute(f"SELECT paimon_prewarm('wide', {arguments})")


def test_another_clusters_files_are_misses(server: Cluster, cluster: Cluster, db: Session) -> None:
    """Each cluster's keys descend from a secret of its own."""
    db.attach("effects", "wide")
    db.execute("SELECT id FROM wide")
    server.stop()
    shutil.rmtree(server.data / FOLDER, ignore_errors=True)
    shutil.copytree(cluster.data / FOLDER, server.data / FOLDER)
    for path in [server.data / FOLDER, *cache_files(server)] if SERVER_USER else []:
        shutil.chown(path, SERVER_USER)
    server.start()
    assert sources(server.connect().scan("SELECT id FROM wide")) == (False, False, True)


def damage_what_is_read(db: Session, file: Path, query: str) -> None:
    """Flips a bit in the last page that the query reads."""
    content = file.read_bytes()
    for offset in reversed(range(0, len(content), 8000)):
        file.write_bytes(content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :])
        db.execute("SELECT paimon_cache_reset()")
        try:
            db.execute(query)
        except psycopg.Error as error:
            if "fails its checksum" in str(error):
                return
    raise AssertionError("the query reads no page")


@pytest.mark.parametrize(
    ("column", "query"),
    [
        ("note", "SELECT id FROM t WHERE id = 4000 AND note <> ''"),
        ("note", "SELECT id FROM t WHERE id < 9000 AND upper(left(note, 9)) = upper(left(md5('4000'), 9))"),
        ("customer", "SELECT id FROM t WHERE id < 9000 AND customer = 4000"),
    ],
    ids=["filling", "function_index", "column_index"],
)
def test_damage_that_a_query_does_not_need_never_fails_it(
    cluster: Cluster, db: Session, scratch: Path, column: str, query: str
) -> None:
    make_table(db, scratch, 60_000)
    damage_what_is_read(db, next(scratch.rglob("*.parquet")), f"SELECT {column} FROM t WHERE id = 60000")
    seen = len(cluster.log())
    for _ in range(50):
        assert db.rows(query) == [(4000,)]
    assert "continuing after a failure" in cluster.log()[seen:]


def test_a_page_that_is_not_cached_is_read_rightly_in_part(server: Cluster, scratch: Path) -> None:
    """Such a page is decompressed up to where its last wanted row probably ends. These values defy that guess."""
    with restart(server, page_cache_size=0) as db:
        db.create_server(writing.make_warehouse(scratch), "cold", updatable="true")
        db.execute("""CREATE TEMP TABLE heap AS SELECT n AS id, (n * 7919) % 1500 AS tag, n * 1000003::bigint AS number,
            md5(n::text) || n AS even, repeat(md5(n::text), greatest(1, 9 - n % 20000 / 500)) AS shrinking,
            CASE WHEN n % 20000 < 9000 THEN repeat(md5(n::text), 2) END AS fading,
            CASE WHEN n % 7 > 0 THEN n * 1e25 END::numeric(38) AS wide FROM generate_series(0, 49999) n""")
        columns = "id int NOT NULL, tag int, number bigint, even text, shrinking text, fading text, wide numeric(38)"
        writing.create(db, columns=columns, key=["id"], options={"bucket": 1})
        db.execute("INSERT INTO t TABLE heap; CREATE INDEX ON heap (id)")
        random = Random(1)
        conditions = [f"id IN ({random.randrange(50_000)}, {random.randrange(50_000)})" for _ in range(30)]
        conditions += [f"tag = {tag} ORDER BY id LIMIT {limit}" for tag, limit in ((0, 1), (7, 3), (9, 20), (11, 99))]
        for condition in [*conditions, "tag < 5", "tag < 100"]:
            expected = sorted(db.rows(f"SELECT * FROM heap WHERE {condition}"))
            assert sorted(db.rows(f"SELECT * FROM t WHERE {condition}")) == expected, condition
        db.execute("DROP SERVER cold CASCADE")
