"""The manual's examples read a table from each kind of store and catalog, with only addresses and secrets changed."""

import json
import re

import pytest

from support import clouds
from support.cluster import Cluster
from support.fixtures import ROOT
from support.metastore import Metastore, hive_table
from support.rest_catalog import BEARER_TOKEN, RestCatalog
from support.session import options_clause
from support.webhdfs import NameNode, thrown

CONTENT = "SELECT count(*), sum(hashtext(o::text)) FROM {}.orders o"


@pytest.fixture
def root(scratch, warehouse):
    """A store's top folder, with the fixtures where the examples expect them."""
    (scratch / "user/hive").mkdir(parents=True)
    for place in ("warehouse", "user/hive/warehouse"):
        (scratch / place).symlink_to(warehouse)
    return scratch


def check_example(db, server, changes, **addresses):
    """Runs the example that makes that server. `addresses` replace those that a cloud has by default."""
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("stores.md", "hadoop.md"))
    example = re.search(rf"```sql\n(CREATE SERVER {server} .*?)(\n\n|```)", pages, re.DOTALL)[1]
    for old, new in changes.items():
        assert old in example
        example = example.replace(old, str(new))
    assert ".example" not in example.replace(clouds.SERVICE_ACCOUNT, ""), "no test may leave the machine"
    db.execute(example)
    if addresses:
        db.execute(f"ALTER SERVER {server}{options_clause(addresses)}")
    db.execute(f"CREATE SCHEMA remote; IMPORT FOREIGN SCHEMA sales LIMIT TO (orders) FROM SERVER {server} INTO remote")
    db.attach("sales", "orders")
    assert db.rows(CONTENT.format("remote")) == db.rows(CONTENT.format("public"))


def test_example_of_azure(db, root):
    secrets = {"tenant_id": clouds.TENANT, "client_id": clouds.CLIENT, "client_secret": clouds.CLIENT_SECRET}
    changes = {f"{name} '...'": f"{name} '{value}'" for name, value in secrets.items()} | {"myaccount": clouds.ACCOUNT}
    with clouds.IdentityService(root) as identity, clouds.AzureStore(root) as store:
        store.tokens = identity.tokens
        check_example(db, "azure", changes, endpoint=store.url, azure_authority=identity.url)


def test_example_of_google(db, root):
    key = clouds.make_service_account_key(root)
    changes = {f'"{name}": "..."': f'"{name}": {json.dumps(key[name])}' for name in ("client_email", "private_key")}
    with clouds.IdentityService(root) as identity, clouds.GoogleStore(root) as store:
        store.tokens = identity.tokens
        addresses = {"endpoint": store.url, "gcs_token_endpoint": f"{identity.url}/token"}
        check_example(db, "google", changes | {"my-bucket": "lake"}, **addresses)


def test_example_of_hdfs(db, root):
    with NameNode(root) as standby, NameNode(root) as active:
        standby.refusal = thrown(403, "StandbyException")
        changes = {"http://nn1.example.com:9870": standby.url, "http://nn2.example.com:9870": active.url}
        check_example(db, "hadoop", changes)


def test_example_of_hive(db, root):
    with NameNode(root) as node, Metastore() as hive:
        hive.databases["sales"] = [hive_table("orders", "hdfs://lake/user/hive/warehouse/sales.db/orders")]
        changes = {f"thrift://hive{number}.example.com:9083": hive.uri for number in (1, 2)}
        check_example(db, "hive", changes | {"http://nn1.example.com:9870": node.url})


def test_example_of_jdbc(db, warehouse):
    with Cluster(tcp=True) as server, server.connect() as session:
        session.execute("CREATE ROLE paimon LOGIN IN ROLE pg_read_all_data")
        columns = "catalog_key, database_name, table_name"
        session.execute(f"CREATE TABLE paimon_tables ({columns}) AS VALUES ('jdbc', 'sales', 'orders')")
        changes = {"db.example.com:5432/catalog?sslmode=require": f"127.0.0.1:{server.port}/postgres"}
        check_example(db, "jdbc", changes | {"/data/warehouse": warehouse})


def test_example_of_rest(db, warehouse):
    with RestCatalog(warehouse, str(warehouse)) as catalog:
        catalog.name = "analytics"
        changes = {"https://catalog.example": catalog.url, "...": BEARER_TOKEN}
        check_example(db, "catalog", changes, external_locations=warehouse)
