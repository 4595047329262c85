"""HDFS, against mocks on loopback. `make test-hadoop` tries the real one, and Kerberos."""

import time

import pytest

from support import fixtures
from support.cluster import free_port
from support.compare import check_table
from support.store_proxy import at_random
from support.stores import TOTAL, full_text, hinted, point_lake
from support.web import Response, json_response, make_certificate
from support.webhdfs import PAGE_SIZE, DataNode, HdfsProxy, NameNode, thrown

USER = {"hadoop_user": "ann marie&op=DELETE"}
TOKEN = {"delegation_token": "HAAFYWxpY2U-secret_"}
STANDBY = thrown(403, "StandbyException", "Operation category READ is not supported in state standby")


@pytest.fixture
def data_node(warehouse):
    with DataNode(warehouse) as running:
        yield running


@pytest.fixture
def name_node(warehouse, data_node):
    with NameNode(warehouse, data_node.url) as running:
        yield running


def point(db, *addresses, mapping=USER, warehouse="hdfs://lake", **options):
    point_lake(db, warehouse, mapping, hdfs_namenodes=",\r\n\t".join(addresses), **options)


def nowhere(host="127.0.0.1"):
    return f"http://{host}:{free_port()}"


def test_hdfs_gives_javas_rows_when_requests_fail(name_node, cluster, database, request):
    option = request.config.option
    with HdfsProxy(name_node.server_port) as proxy, cluster.connect(database, text=True) as session:
        proxy.fault = at_random(option.seed, 0.1, ("error", "throttle", "reset", "short"))
        point(session, proxy.url)
        for table in ("reports.escaped_partition", "formats.orc_masked"):
            check_table(session, fixtures.answers()[table], option.seed, min(option.queries, 3))
        assert proxy.injected
    assert {request.query["user.name"] for request in name_node.requests} == {USER["hadoop_user"]}


@pytest.mark.parametrize("has_batches", [True, False], ids=["paged", "before_2_8"])
def test_hdfs_listings_and_names(db, scratch, has_batches):
    names = [f"t {number}+é%2F?#&;" for number in range(PAGE_SIZE + 1)]
    for name in names:
        fixtures.copy_table("effects.growing", scratch / "a b", f"d.{name}")
    with NameNode(scratch) as gateway:
        gateway.has_batches = has_batches
        point(db, gateway.url, warehouse="hdfs://lake/a b")
        db.attach("d")
        assert [db.value(f'SELECT sum(k) FROM "{name}"') for name in names] == [45] * len(names)


def test_hdfs_locations_as_people_write_them(db, name_node):
    for warehouse, address in [
        ("hdfs:///", name_node.url + "/"),
        ("HDFS://Lake:8020/", f"LAKE={name_node.url}/webhdfs/v1"),
        ("hdfs://lake:9000", f"other={nowhere()}, lake:9000={name_node.url}/gateway/default"),
        ("webhdfs://lake", name_node.url),
    ]:
        point(db, address, warehouse=warehouse)
        assert db.value(TOTAL) == 45
    point_lake(db, name_node.url.replace("http", "webhdfs"), USER)
    assert db.value(TOTAL) == 45
    assert "invalid host" in db.error("ALTER SERVER lake OPTIONS (SET warehouse 'hdfs://me:pw@lake/')").message_primary


def test_hdfs_reads_no_name_service_from_anothers_nodes(db, name_node):
    point(db, name_node.url)
    db.execute("ALTER FOREIGN TABLE growing OPTIONS (location 'hdfs://other/effects.db/growing')")
    error = db.error(TOTAL)
    assert error.message_primary == 'server names no name node for "hdfs://other"'
    assert '"hdfs_namenodes"' in error.message_hint
    assert name_node.requests == []


@pytest.mark.parametrize("sign", ["=", " = ", " =", "= "])
def test_hdfs_names_may_have_blanks_around_their_sign(db, warehouse, name_node, sign):
    with NameNode(warehouse) as stranger:
        point(db, f"cold{sign}{stranger.url}", f"lake{sign}{name_node.url}", mapping=TOKEN)
        assert (db.value(TOTAL), stranger.requests) == (45, [])


def test_hdfs_passes_over_a_name_node_that_cannot_begin_tls(db, warehouse, name_node):
    """A balancer before a node that is down takes the connection, and then ends it."""
    with NameNode(warehouse) as balancer:
        balancer.verify_request = lambda *_: False
        down = balancer.url.replace("http", "https")
        point(db, down, name_node.url)
        assert db.value(TOTAL) == 45
        point(db, down)
        assert "could not establish TLS" in hinted(db.error(TOTAL))


def test_hdfs_follows_the_active_name_node(db, cluster, database, warehouse, name_node):
    with NameNode(warehouse) as second, cluster.connect(database) as other:
        second.refusal = STANDBY
        point(db, nowhere(), second.url, name_node.url)
        assert db.value(TOTAL) == 45
        second.requests.clear()
        assert other.value(TOTAL) == 45
        assert second.requests == [], "another backend knows which is active"

        second.refusal = None
        name_node.refusal = thrown(403, "SecurityException", "SecretManager$InvalidToken: StandbyException")
        assert db.value(TOTAL) == 45
        assert second.requests

        second.refusal = STANDBY
        assert "no name node is active" in hinted(db.error(TOTAL))


def test_hdfs_turns_to_another_data_node(db, name_node, data_node):
    name_node.data_nodes = (nowhere("localhost"), data_node.url)
    point(db, name_node.url)
    assert db.value(TOTAL) == 45
    name_node.data_nodes = (nowhere(),)
    db.execute("SELECT paimon_cache_reset()")
    error = db.error(TOTAL)
    assert "could not connect to data node" in error.message_primary
    assert "HttpFS" in error.message_hint


@pytest.mark.parametrize(
    ("refusal", "sqlstate", "words"),
    [
        (STANDBY, "08006", "name node is on standby"),
        (thrown(403, "AccessControlException", "Permission denied: /StandbyException"), "42501", "access was denied"),
        (thrown(403, "InvalidToken", f"{TOKEN['delegation_token']} is expired"), "28000", "token was rejected"),
        (thrown(500, "NegativeArraySizeException", "-5"), "28000", "token was rejected"),
        (Response(404, b"It looks like you are making an HTTP request to a Hadoop IPC port."), "08006", "not one of"),
    ],
    ids=["standby", "denied", "token", "garbled_token", "rpc_port"],
)
def test_hdfs_refusals(db, name_node, refusal, sqlstate, words):
    name_node.refusal = refusal
    point(db, name_node.url, mapping=TOKEN)
    error = db.error(TOTAL)
    assert (error.sqlstate, words in error.message_primary, bool(error.message_hint)) == (sqlstate, True, True)
    assert TOKEN["delegation_token"] not in full_text(error)
    assert name_node.requests[0].query["delegation"] == TOKEN["delegation_token"]


def test_hdfs_other_errors(db, name_node):
    point(db, nowhere())
    assert "could not connect to name node" in hinted(db.error(TOTAL))
    point(db, name_node.url, warehouse="hdfs://lake/absent")
    assert "does not exist" in hinted(db.error(TOTAL))
    point(db, name_node.url, updatable="true")
    assert db.error("INSERT INTO growing VALUES (1)").sqlstate == "0A000"
    name_node.refusal = Response(401, b"<html>", {"WWW-Authenticate": "Negotiate"})
    assert "HDFS requires authentication" in db.error(TOTAL).message_primary

    entry = {"FileStatuses": {"FileStatus": [{"pathSuffix": "a", "type": "FILE"}]}}
    name_node.refusal = json_response({"DirectoryListing": {"partialListing": entry, "remainingEntries": 1}})
    assert (
        db.error("IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public").message_detail == "Its pages do not end."
    )


def test_hdfs_redirects_lead_only_to_data_nodes(db, scratch, warehouse, data_node):
    certificate = make_certificate(scratch)
    with NameNode(warehouse, certificate=certificate) as secure:
        point_lake(db, secure.url.replace("https", "swebhdfs"), TOKEN, ca_file=certificate)
        assert db.value(TOTAL) == 45
        for place, flaw in [
            (data_node.url, "from HTTPS to plain HTTP"),
            (f"file://{scratch}", "no HTTP address"),
            (f"{secure.url}/other?", "other than WebHDFS"),
        ]:
            secure.data_nodes = (place,)
            db.execute("SELECT paimon_cache_reset()")
            assert flaw in db.error(TOTAL).message_detail
    assert data_node.requests == []


def test_hdfs_wait_can_be_cancelled(db, name_node):
    with HdfsProxy(name_node.server_port) as proxy:
        proxy.fault = lambda _: time.sleep(1)
        point(db, proxy.url)
        db.execute("SET statement_timeout = 100")
        assert db.error(TOTAL).sqlstate == "57014"
        proxy.fault = lambda _: None
        db.execute("RESET statement_timeout")
        assert db.value(TOTAL) == 45


def test_hdfs_privileges(db, name_node):
    point(db, name_node.url)
    db.execute("BEGIN; CREATE ROLE analyst; GRANT USAGE ON FOREIGN DATA WRAPPER paimon_fdw TO analyst")
    db.execute("GRANT USAGE ON FOREIGN SERVER lake TO analyst; SET ROLE analyst; SAVEPOINT before")
    for statement in [
        "USER MAPPING FOR analyst SERVER lake OPTIONS (hadoop_user 'hdfs')",
        "USER MAPPING FOR analyst SERVER lake OPTIONS (kerberos_keytab '/etc/krb5.keytab')",
        "USER MAPPING FOR analyst SERVER lake OPTIONS (password_required 'false')",
        f"SERVER own FOREIGN DATA WRAPPER paimon_fdw OPTIONS (hdfs_namenodes '{name_node.url}')",
        f"SERVER own FOREIGN DATA WRAPPER paimon_fdw OPTIONS (warehouse 'webhdfs://127.0.0.1:{name_node.server_port}')",
    ]:
        assert "permission denied to set option" in db.error(f"CREATE {statement}").message_primary
        db.execute("ROLLBACK TO before")
    db.execute("CREATE USER MAPPING FOR analyst SERVER lake OPTIONS (delegation_token 'mine'); ROLLBACK")


def test_hdfs_cache_is_kept_by_identity(db, name_node):
    point(db, name_node.url, max_staleness="1h")
    assert db.value(TOTAL) == 45
    name_node.refusal = thrown(403, "AccessControlException")
    assert db.value(TOTAL) == 45
    db.execute("ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (SET hadoop_user 'bob')")
    assert db.error(TOTAL).sqlstate == "42501"
