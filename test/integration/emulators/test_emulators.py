"""Azure and Google Cloud, against their emulators; and uploads in parts to all three object stores."""

from urllib.parse import unquote

import pytest

from support import fixtures
from support.cluster import Cluster
from support.compare import check_table
from support.emulators import Azurite, FakeGcs
from support.seaweed import WRITER_KEYS
from support.store_proxy import StoreProxy, at_random
from support.stores import TABLES, TOTAL, point_lake, running_store, table_folder


@pytest.fixture(scope="module", params=[Azurite, FakeGcs])
def emulator(request, warehouse):
    with request.param() as running:
        running.upload(warehouse, map(table_folder, TABLES))
        yield running


@pytest.mark.parametrize("table", [name for name in TABLES if name in fixtures.answers()])
def test_emulator_gives_javas_rows_when_requests_fail(emulator, cluster, database, table, request):
    option = request.config.option
    with StoreProxy(emulator.port) as proxy, cluster.connect(database, text=True) as session:
        proxy.fault = at_random(option.seed, 0.05, ("error", "throttle", "reset", "short"))
        point_lake(session, emulator.root, emulator.mapping, endpoint=proxy.url)
        check_table(session, fixtures.answers()[table], option.seed, option.queries)


def test_emulator_refusals(emulator, db):
    point_lake(db, emulator.root.replace("//lake", "//absent"), emulator.mapping, endpoint=emulator.url)
    assert '"absent" does not exist' in db.error(TOTAL).message_primary
    point_lake(db, f"{emulator.root}/absent", emulator.mapping, endpoint=emulator.url)
    assert db.error(TOTAL).sqlstate == "58P01"
    if isinstance(emulator, Azurite):
        point_lake(db, emulator.root, {"sas_token": emulator.sas_token()}, endpoint=emulator.url)
        assert db.value(TOTAL) == 45
        for mapping in ({"account_key": "bWlzdHlwZWQ="}, {"sas_token": emulator.sas_token().replace("sig=", "sig=x")}):
            point_lake(db, emulator.root, mapping, endpoint=emulator.url)
            assert "was rejected" in db.error(TOTAL).message_primary


def check_writes(db, port, root, mapping):
    """The first insert makes a file of three parts, and the last loses its snapshot to another cluster."""
    noise = "(SELECT string_agg(sha512(int4send(k * 100 + i)), '') FROM generate_series(0, 99) i)"
    with StoreProxy(port) as proxy, Cluster() as rival, rival.connect() as other:
        other.execute("CREATE EXTENSION paimon_fdw")
        for session in (db, other):
            point_lake(session, f"{root}/written", mapping, endpoint=proxy.url, updatable="true")
            session.execute("CREATE FOREIGN TABLE t (k int, v bytea) SERVER lake")
        db.execute("SELECT paimon_create_table('t')")
        db.execute(f"CREATE TABLE source AS SELECT k, {noise} v FROM generate_series(1, 3000) k")
        db.execute("INSERT INTO t TABLE source")
        assert sum(len(request.body) == 8 << 20 for request in proxy.requests) == 2
        assert db.rows("(TABLE t EXCEPT ALL TABLE source) UNION ALL (TABLE source EXCEPT ALL TABLE t)") == []

        proxy.requests.clear()
        db.execute("BEGIN; INSERT INTO t VALUES (0); SELECT count(*) FROM t; ROLLBACK")
        assert any(request.method == "DELETE" for request in proxy.requests)

        def overtake(request):
            if request.body and "/snapshot/snapshot-" in unquote(request.target):
                proxy.fault = lambda _: None
                other.execute("INSERT INTO t VALUES (-1)")

        proxy.fault = overtake
        db.execute("INSERT INTO t VALUES (-2)")
        assert db.rows("SELECT k FROM t WHERE k <= 0 ORDER BY k") == [(-2,), (-1,)]


def test_emulator_takes_writes(emulator, db):
    check_writes(db, emulator.port, emulator.root, emulator.mapping)


def test_s3_takes_writes_in_parts(db):
    check_writes(db, running_store().port, "s3://lake", WRITER_KEYS)
