"""The Hive catalog against a mock, and the JDBC catalog against a real server. `make test-hadoop` adds Java's."""

import os

import pytest

from support import fixtures
from support.cluster import Cluster, free_port
from support.metastore import REPLY, Metastore, encode, hive_table
from support.session import options_clause
from support.stores import TOTAL, full_text, hinted, point_lake
from support.web import make_certificate
from support.webhdfs import NameNode

IMPORT = "IMPORT FOREIGN SCHEMA {} FROM SERVER lake INTO public"
SYNC = "SELECT table_name, action FROM paimon_sync('lake', 'effects', 'public') ORDER BY 1"
FOREIGN_TABLES = "SELECT array_agg(relname ORDER BY relname) FROM pg_class WHERE relkind = 'f'"
PASSWORD = " pass word'\\ "


@pytest.fixture
def hive(warehouse):
    with Metastore() as running:
        running.databases["effects"] = [hive_table("growing", f"file:{warehouse}/effects.db/growing")]
        yield running


@pytest.mark.parametrize("is_old", [False, True], ids=["hive_4", "hive_2_2"])
def test_hive_imports_reads_and_syncs(db, hive, warehouse, is_old):
    growing = warehouse / "effects.db/growing"
    hive.is_old = is_old
    tables = hive.databases["effects"]
    tables += [hive_table(f"text_{number}", "/elsewhere", "org.apache.hadoop.mapred.Text") for number in range(150)]
    tables += [{1: "a_view"}, hive_table("in_properties", "/dummy", paimon_location=str(growing))]
    db.execute(f"ALTER SERVER lake OPTIONS (metastore 'hive', uri '{hive.uri}')")
    db.attach("effects")
    assert db.value(FOREIGN_TABLES) == ["growing", "in_properties"]
    assert db.value(TOTAL) == db.value("SELECT sum(k) FROM in_properties") == 45

    tables[-1] = hive_table("renamed", growing)
    assert db.rows(SYNC) == [("in_properties", "missing"), ("renamed", "add")]
    assert db.error("TABLE in_properties").sqlstate == "HV00R"
    db.execute("ALTER FOREIGN TABLE renamed OPTIONS (SET database 'Effects', SET \"table\" 'Text_1')")
    assert "is not a Paimon table" in db.error("TABLE renamed").message_primary
    assert db.error(IMPORT.format("absent")).sqlstate == "HV00Q"
    db.execute("ALTER SERVER lake OPTIONS (updatable 'true'); CREATE FOREIGN TABLE new (k int) SERVER lake")
    assert db.error("SELECT paimon_create_table('new')").sqlstate == "0A000"


def test_hive_names_only_places_that_the_server_may_read(db, hive, warehouse, scratch):
    point_lake(db, scratch, {}, metastore="hive", uri=hive.uri)
    assert "outside the warehouse" in db.error(TOTAL).message_primary
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(full_text(notice)))
    db.execute("CREATE SCHEMA other; IMPORT FOREIGN SCHEMA effects FROM SERVER lake INTO other")
    assert ["outside the warehouse" in warning for warning in warnings] == [True]
    db.execute("ALTER SERVER lake OPTIONS (DROP warehouse)")
    assert "outside the warehouse" in db.error(TOTAL).message_primary
    with NameNode(warehouse) as gateway:
        hive.databases["effects"] = [hive_table("growing", "hdfs://nn:8020/effects.db/growing")]
        db.execute(f"ALTER SERVER lake OPTIONS (hdfs_namenodes 'nn={gateway.url}')")
        db.execute("ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (hadoop_user 'ann')")
        assert db.value(TOTAL) == 45
        assert ("set_ugi", {1: "ann", 2: []}) in hive.calls


def test_hive_connections_are_kept_and_replaced(db, hive, warehouse):
    point_lake(db, warehouse, {}, metastore="hive", uri=f"thrift://127.0.0.1:{free_port()},\n  {hive.uri}/")
    assert db.value(TOTAL) == db.value(TOTAL) == 45
    assert len(hive.sockets) == 1
    hive.hang_up()
    assert db.value(TOTAL) == 45

    hive.raw_reply = b""
    db.execute("SET statement_timeout = 100")
    assert db.error(TOTAL).sqlstate == "57014"
    db.execute("RESET statement_timeout; SET paimon_fdw.max_staleness = '1h'")
    assert db.value(TOTAL) == 45
    hive.raw_reply = None
    db.execute("RESET paimon_fdw.max_staleness")
    assert db.value(TOTAL) == 45


def test_hive_errors(db, hive, warehouse):
    header = encode(REPLY) + encode("get_table_req") + encode(0)
    point_lake(db, warehouse, {}, metastore="hive", uri=hive.uri)
    for hive.raw_reply, words in [
        (b"\x04" + encode("Invalid status -128"), "authentication is required"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "It is not a Thrift reply"),
        (header + b"\0", "It has no result"),
        (header + encode({0: "text"}), "of the wrong type"),
        (header + b"\x0c\0\0" + b"\x0c\0\x09" * 100, "nested too deeply"),
        (header + b"\x0c\0\0\x0b\0\x09\x7f\xff\xff\xff", "too large a reply"),
    ]:
        assert words in full_text(db.error(TOTAL))
    hive.raw_reply, hive.complaint = None, "java.security.AccessControlException: Permission denied"
    assert db.error(TOTAL).sqlstate == "42501"
    db.execute("ALTER SERVER lake OPTIONS (hive_principal 'hive/_HOST@EXAMPLE.TEST')")
    assert db.error(TOTAL).message_primary.endswith('no Kerberos identity for "hive/127.0.0.1@EXAMPLE.TEST"')
    db.execute(f"ALTER SERVER lake OPTIONS (SET uri 'thrift://127.0.0.1:{free_port()}')")
    assert "could not connect to Hive metastore" in hinted(db.error(TOTAL))


@pytest.mark.parametrize(
    ("metastore", "uri", "sqlstate"),
    [
        ("hive", "host:9083", "HV024"),
        ("hive", "thrift://host:99999", "HV024"),
        ("hive", "thrift://host/path", "HV024"),
        ("jdbc", "postgresql://host/db", "HV024"),
        ("jdbc", "jdbc:postgresql://me:secret@host/db", "HV024"),
        ("jdbc", "jdbc:postgresql://%2Ftmp/db", "HV024"),
        ("jdbc", "jdbc:postgresql://host/db?password=secret", "HV024"),
        ("jdbc", "jdbc:postgresql://host/db?sslfactory=secret", "0A000"),
        ("jdbc", "jdbc:mysql://host/db", "0A000"),
    ],
)
def test_metastore_uris_are_checked(db, metastore, uri, sqlstate):
    error = db.error(f"ALTER SERVER lake OPTIONS (metastore '{metastore}', uri '{uri}')")
    assert (error.sqlstate, bool(error.message_hint)) == (sqlstate, True)
    assert "secret" not in full_text(error)


@pytest.fixture(scope="module")
def registry():
    """A server with the tables of Paimon's JdbcCatalog. It asks `paimon` for a password, and trusts `postgres`."""
    running = Cluster(tcp=True)
    running.initdb()
    (running.data / "pg_hba.conf").write_text(
        "local all all trust\nhost all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
    )
    with running, running.connect() as session:
        session.execute("CREATE ROLE paimon LOGIN PASSWORD '{}'".format(PASSWORD.replace("'", "''")))
        session.execute("""
            CREATE SCHEMA "my lake" AUTHORIZATION paimon; SET ROLE paimon; SET search_path = "my lake";
            CREATE TABLE paimon_tables (catalog_key varchar(255), database_name varchar(255), table_name varchar(255));
            CREATE TABLE paimon_database_properties (catalog_key varchar(255), database_name varchar(255));
            INSERT INTO paimon_tables VALUES ('jdbc', 'effects', 'growing'), ('other', 'effects', 'wide');
            INSERT INTO paimon_database_properties VALUES ('jdbc', 'empty'); RESET ROLE""")
        yield running, session


def point_jdbc(db, port, parameters="currentSchema=%22my+lake%22&tcpKeepAlive=true", mapping=None, **options):
    uri = f"jdbc:postgresql://127.0.0.1:{free_port()},127.0.0.1:{port}/postgres?{parameters}"
    mapping = {"user": "paimon", "password": PASSWORD} if mapping is None else mapping
    point_lake(db, fixtures.warehouse(), mapping, metastore="jdbc", uri=uri, **options)


def test_jdbc_imports_reads_and_syncs(db, registry):
    server, catalog = registry
    point_jdbc(db, server.port)
    db.execute("DROP FOREIGN TABLE growing")
    db.attach("effects")
    db.attach("empty")
    assert db.value(FOREIGN_TABLES) == ["growing"]
    backends = "FROM pg_stat_activity WHERE application_name = 'paimon_fdw'"
    assert db.value(TOTAL) == 45
    assert catalog.rows(f"SELECT pg_terminate_backend(pid, 10000) {backends}") == [(True,)]
    assert db.value(TOTAL) == 45

    rename = "UPDATE paimon_tables SET table_name = '{}' WHERE catalog_key = 'jdbc'"
    catalog.execute(rename.format("keyed"))
    try:
        assert db.rows(SYNC) == [("growing", "missing"), ("keyed", "add")]
        assert db.error(TOTAL).sqlstate == "HV00R"
    finally:
        catalog.execute(rename.format("growing"))
    assert db.error(IMPORT.format('"x\' OR true --"')).sqlstate == "HV00Q"


def test_jdbc_errors(db, registry):
    server, catalog = registry
    for arguments, words in [
        ({"catalog_key": "mistyped"}, '"catalog_key"'),
        ({"parameters": ""}, '"currentSchema"'),
        ({"parameters": "ssl=true"}, "does not support SSL"),
        ({"mapping": {"user": "paimon", "password": "mistyped"}}, "login was rejected"),
        ({"mapping": {"user": "paimon"}}, "login was rejected"),
    ]:
        point_jdbc(db, server.port, **arguments)
        text = full_text(db.error(TOTAL))
        assert words in text
        assert "mistyped" not in text
    point_jdbc(db, free_port())
    assert "could not connect to JDBC catalog" in hinted(db.error(TOTAL))

    point_jdbc(db, server.port)
    with catalog.transaction():
        catalog.execute("LOCK paimon_tables")
        db.execute("SET statement_timeout = 300")
        assert db.error(TOTAL).sqlstate == "57014"
    db.execute("RESET statement_timeout")
    assert db.value(TOTAL) == 45


def test_jdbc_verifies_certificates(db, scratch):
    running = Cluster(["ssl=on", "ssl_cert_file='127.0.0.1.pem'", "ssl_key_file='127.0.0.1.key'"], tcp=True)
    running.initdb()
    certificate = make_certificate(running.data)
    os.chown(certificate.with_suffix(".key"), running.data.stat().st_uid, -1)
    mapping = {"user": "postgres", "sslcert": scratch / "none"}
    with running, running.connect() as session:
        columns = "catalog_key, database_name, table_name"
        session.execute(f"CREATE TABLE paimon_tables ({columns}) AS VALUES ('jdbc', 'effects', 'growing')")
        point_jdbc(db, running.port, f"ssl=true&sslrootcert={certificate}", mapping)
        assert db.value(TOTAL) == 45
        point_jdbc(db, running.port, f"ssl=true&sslrootcert={make_certificate(scratch)}", mapping)
        assert "certificate verify failed" in db.error(TOTAL).message_detail


def test_jdbc_takes_an_empty_password_for_none(db, registry):
    """libpq would use the host's own in its place."""
    point_jdbc(db, registry[0].port, mapping={"user": "paimon", "password": ""})
    db.execute("BEGIN; CREATE ROLE analyst; GRANT SELECT ON growing TO analyst; SET ROLE analyst")
    assert db.error(TOTAL).message_primary == "password is required for the JDBC catalog"
    db.execute("ROLLBACK")


@pytest.mark.parametrize("mapping", [{}, {"password": "unasked"}], ids=["none", "unasked"])
def test_jdbc_needs_a_password_but_for_superusers(db, registry, mapping):
    point_jdbc(db, registry[0].port, mapping={"user": "postgres"} | mapping, max_staleness="1h")
    assert db.value(TOTAL) == 45
    db.execute("BEGIN; CREATE ROLE analyst; GRANT SELECT ON growing TO analyst; SAVEPOINT before; SET ROLE analyst")
    assert db.error(TOTAL).message_primary == "password is required for the JDBC catalog"
    waiver = options_clause({"password_required": "false"})
    db.execute(f"ROLLBACK TO before; ALTER USER MAPPING FOR PUBLIC SERVER lake{waiver}; SET ROLE analyst")
    assert db.value(TOTAL) == 45
    db.execute("ROLLBACK")
