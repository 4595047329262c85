"""HDFS, HttpFS, the Hive metastore and Kerberos themselves, with tables that Java Paimon's catalogs make."""

from contextlib import ExitStack

import pytest
import services

from support import fixtures
from support.cluster import Cluster
from support.compare import check_table
from support.session import options_clause
from support.store_proxy import at_random
from support.stores import TABLES, TOTAL, point_lake, table_folder
from support.web import json_response
from support.webhdfs import DataNode, HdfsProxy, NameNode, thrown

USER = {"hadoop_user": "alice"}
ODD_NAMES = [f"t {number}+é%2F?#&;=" for number in range(8)]


@pytest.fixture(scope="class")
def site():
    with services.new_site() as made:
        yield made


def follows_catalog(db, java):
    """Imports, reads and syncs what Java writes through the catalog of the server `lake`."""
    java.create("orders", [[1, "one"], [2, "two"]])
    db.attach("shop")
    assert db.rows("SELECT relname FROM pg_class WHERE relkind = 'f'") == [("orders",)]
    assert db.rows("TABLE orders ORDER BY k") == [(1, "one"), (2, "two")]
    java.run("orders", {"op": "alter", "change": "add", "name": "n", "to": "INT"})
    java.write("orders", [[2, "TWO", 7]])
    java.create("refunds", [[3, "three"]])
    synced = db.rows("SELECT table_name, column_name, action FROM paimon_sync('lake', 'shop', 'public') ORDER BY 1")
    assert synced == [("orders", "n", "add"), ("refunds", None, "add")]
    assert db.rows("TABLE orders ORDER BY k") == [(1, "one", None), (2, "TWO", 7)]
    assert db.rows("TABLE refunds") == [(3, "three")]
    assert db.error("IMPORT FOREIGN SCHEMA absent FROM SERVER lake INTO public").sqlstate == "HV00Q"
    db.execute("CREATE FOREIGN TABLE absent (k int) SERVER lake OPTIONS (database 'shop')")
    assert db.error("TABLE absent").sqlstate == "HV00R"


class TestHdfs:
    @pytest.fixture(scope="class")
    @classmethod
    def hdfs(cls, site, warehouse):
        with services.hdfs(site) as running:
            for folder in map(table_folder, TABLES):
                running.command("upload", warehouse / folder, f"/warehouse/{folder}")
            for name in ODD_NAMES:
                running.command("upload", warehouse / "effects.db/growing", f"/warehouse/odd.db/{name}")
            yield running

    @staticmethod
    def reads_odd_names(db):
        db.attach("odd")
        assert [db.value(f'SELECT sum(k) FROM "{name}"') for name in ODD_NAMES] == [45] * len(ODD_NAMES)

    @pytest.mark.parametrize("table", [name for name in TABLES if name in fixtures.answers()])
    def test_javas_rows_when_requests_fail(self, hdfs, cluster, database, table, request):
        option = request.config.option
        with ExitStack() as stack:
            proxies = [stack.enter_context(HdfsProxy(port)) for port in hdfs.http_ports]
            for proxy in proxies:
                proxy.fault = at_random(option.seed, 0.05, ("error", "throttle", "reset", "short"))
            session = stack.enter_context(cluster.connect(database, text=True))
            point_lake(session, "hdfs://lake/warehouse", USER, hdfs_namenodes=",".join(proxy.url for proxy in proxies))
            check_table(session, fixtures.answers()[table], option.seed, option.queries)

    def test_refusals(self, hdfs, db):
        hdfs.command("chmod", "700", "/warehouse/effects.db")
        for port, words in [
            (hdfs.http_ports[0], "access was denied"),
            (hdfs.http_ports[1], "name node is on standby"),
            (hdfs.rpc_ports[0], "not one of WebHDFS"),
        ]:
            point_lake(db, f"webhdfs://localhost:{port}/warehouse", USER)
            assert words in db.error(TOTAL).message_primary
        hdfs.command("chmod", "755", "/warehouse/effects.db")

    def test_failover(self, hdfs, db):
        point_lake(db, "hdfs://lake/warehouse", USER, hdfs_namenodes=hdfs.namenodes)
        assert db.value(TOTAL) == 45
        hdfs.command("fail over")
        self.reads_odd_names(db)
        hdfs.command("fail over")
        assert db.value(TOTAL) == 45

    def test_httpfs(self, site, hdfs, cluster, database, db):
        with services.httpfs(site) as address, cluster.connect(database, text=True) as session:
            point_lake(db, "hdfs://lake/warehouse", USER, hdfs_namenodes=address)
            self.reads_odd_names(db)
            check_table(session, fixtures.answers()["formats.orc_masked"], 1, 10)


class TestCatalogs:
    @pytest.mark.parametrize("release", [2, 3, 4])
    def test_hive(self, site, db, scratch, release):
        with (
            services.metastore(site, release, f"file:{scratch}/hive") as uri,
            services.writer(site, f"hive{release}", {"metastore": "hive", "uri": uri, "warehouse": scratch}) as java,
        ):
            fields = [{"name": "k", "type": "INT"}]
            plain = {"type": "format-table", "file.format": "parquet"}
            java.run("plain", {"op": "create", "fields": fields, "key": [], "partition": [], "options": plain})
            db.execute("DROP SERVER lake")
            db.create_server(scratch, metastore="hive", uri=uri)
            db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER lake{options_clause(USER)}")
            follows_catalog(db, java)
            java.create("moved", [[4, "four"]], path=f"{scratch}/far/away")
            db.attach("shop", "moved")
            assert db.rows("TABLE moved") == [(4, "four")]

    def test_jdbc(self, site, db, cluster, database, scratch):
        uri = f"jdbc:postgresql://127.0.0.1:{cluster.port}/{database}"
        options = {"metastore": "jdbc", "uri": uri, "warehouse": scratch, "jdbc.user": "postgres", "catalog-key": "key"}
        with services.writer(site, "jdbc", options) as java:
            db.execute("DROP SERVER lake")
            db.create_server(scratch, metastore="jdbc", uri=uri, catalog_key="key")
            db.execute("CREATE USER MAPPING FOR PUBLIC SERVER lake OPTIONS (user 'postgres')")
            follows_catalog(db, java)


class TestKerberos:
    """A secure metastore whose tables lie on a secure HDFS."""

    WAREHOUSE = "hdfs://lake/warehouse"

    @pytest.fixture(scope="class")
    @classmethod
    def hdfs(cls, site):
        with services.kdc(site), services.hdfs(site) as running:
            yield running

    @pytest.fixture
    def db(self, site, hdfs):
        names = ("KRB5_CONFIG", "KRB5CCNAME")
        with Cluster(environment={name: site.environment[name] for name in names}) as own, own.connect() as session:
            session.execute("CREATE EXTENSION paimon_fdw")
            yield session

    @staticmethod
    def log_in(db, **mapping):
        db.execute("DROP USER MAPPING IF EXISTS FOR PUBLIC SERVER lake")
        db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER lake{options_clause(mapping)}")

    @pytest.mark.parametrize("protection", ["authentication", "privacy"])
    def test_hive_on_hdfs(self, site, hdfs, db, protection):
        warehouse = f"{self.WAREHOUSE}/{protection}"
        site.settings["hadoop.rpc.protection"] = (
            f"{protection},authentication" if protection == "privacy" else protection
        )
        with (
            services.metastore(site, 3, warehouse) as uri,
            services.writer(site, "hive3", {"metastore": "hive", "uri": uri, "warehouse": warehouse}) as java,
        ):
            principal = f"hive/_HOST@{services.REALM}"
            db.create_server(
                warehouse, metastore="hive", uri=uri, hive_principal=principal, hdfs_namenodes=hdfs.namenodes
            )
            self.log_in(db, kerberos_principal=f"alice@{services.REALM}", kerberos_keytab=site.folder / "alice.keytab")
            follows_catalog(db, java)
            db.execute("ALTER SERVER lake OPTIONS (SET hive_principal 'hdfs/_HOST')")
            assert db.error("TABLE orders").sqlstate == "28000"
            db.execute("ALTER SERVER lake OPTIONS (DROP hive_principal)")
            assert "authentication is required" in db.error("TABLE orders").message_primary

    def test_identities(self, site, hdfs, db, warehouse):
        hdfs.command("upload", warehouse / "effects.db/growing", "/secure/effects.db/growing")
        token = hdfs.command("token")
        point_lake(db, "hdfs://lake/secure", {}, hdfs_namenodes=hdfs.namenodes)
        alice, bob = site.folder / "alice.keytab", site.folder / "bob.keytab"
        for mapping in ({"kerberos_keytab": bob}, {"credential_provider": "server"}, {"delegation_token": token}):
            self.log_in(db, **mapping)
            assert db.value(TOTAL) == 45
            hdfs.command("fail over")
            assert db.value(TOTAL) == 45

        hdfs.command("chmod", "700", "/secure")
        for mapping, words in [
            ({"kerberos_keytab": bob}, "access was denied"),
            ({"kerberos_keytab": alice, "kerberos_principal": "bob"}, "with Kerberos"),
            ({"kerberos_keytab": site.folder / "absent"}, "with Kerberos"),
            ({"delegation_token": token[:10] + token[:9:-1]}, "token was rejected"),
            (USER, "requires authentication"),
        ]:
            self.log_in(db, **mapping)
            error = db.error(TOTAL)
            assert words in error.message_primary, error.message_detail

    def test_httpfs_with_kerberos(self, site, hdfs, db, warehouse):
        hdfs.command("upload", warehouse / "effects.db/growing", "/gateway/effects.db/growing")
        with services.httpfs(site) as address:
            mapping = {"kerberos_keytab": site.folder / "bob.keytab"}
            point_lake(db, "hdfs://lake/gateway", mapping, hdfs_namenodes=address)
            assert db.value(TOTAL) == 45
            self.log_in(db, delegation_token=hdfs.command("token"))
            assert "token was rejected" in db.error(TOTAL).message_primary


class TokenIssuer(NameNode):
    """Takes any ticket, and honors only the newest of its tokens."""

    newest = 0

    def answer(self, request):
        if request.query["op"] == "GETDELEGATIONTOKEN":
            assert request.headers["Authorization"].startswith("Negotiate YI")
            self.newest += 1
            return json_response({"Token": {"urlString": str(self.newest)}})
        is_valid = request.query["delegation"] == str(self.newest)
        return super().answer(request) if is_valid else thrown(403, "InvalidToken", "token can't be found in cache")


def test_tokens_are_shared_and_replaced(site, warehouse):
    with (
        services.kdc(site),
        DataNode(warehouse) as data_node,
        TokenIssuer(warehouse, data_node.url) as issuer,
        Cluster(environment={"KRB5_CONFIG": site.environment["KRB5_CONFIG"]}) as own,
        own.connect() as db,
        own.connect() as other,
    ):
        db.execute("CREATE EXTENSION paimon_fdw")
        point_lake(db, f"webhdfs://localhost:{issuer.server_port}", {"kerberos_keytab": site.folder / "bob.keytab"})
        assert (db.value(TOTAL), other.value(TOTAL), issuer.newest) == (45, 45, 1)
        issuer.newest = 10
        assert (db.value(TOTAL), other.value(TOTAL), issuer.newest) == (45, 45, 11)
        assert {request.headers["Authorization"] for request in data_node.requests} == {None}
