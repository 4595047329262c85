"""dbt takes the demo's tables as sources, and builds and tests each kind of model on them."""

import json
import os
import subprocess
from collections import Counter

import pytest

from support.demo import orders_by_country, publish
from support.fixtures import java_rows

JOIN = """
    SELECT c.country, count(*) AS orders
    FROM {{ source('lake', 'orders') }} o JOIN {{ source('lake', 'customers') }} c ON c.id = o.customer_id
    GROUP BY 1"""
NEW_ORDERS = """
    {{ config(materialized='incremental', unique_key='id') }}
    SELECT id, status FROM {{ source('lake', 'orders') }} WHERE id <= {{ var('last_id') }}
    {% if is_incremental() %} AND id > (SELECT max(id) FROM {{ this }}) {% endif %}"""
KINDS = ["view", "table", "materialized_view"]
SOURCE = {
    "name": "lake",
    "schema": "public",
    "tables": [{"name": "customers"}, {"name": "orders", "columns": [{"name": "id", "data_tests": ["unique"]}]}],
}


@pytest.fixture
def dbt(cluster, database, db, tmp_path):
    """Runs a dbt command in a project of its own, as a role that may read the lake and create a schema."""
    address = publish(cluster, database, db)
    db.execute(f"GRANT CREATE ON DATABASE {database} TO {address.user}")
    target = {"type": "postgres", "password": "", "schema": "marts", "threads": 2, **vars(address)}
    project = {"name": "shop", "profile": "shop", "flags": {"send_anonymous_usage_stats": False}}
    files = {
        "dbt_project.yml": json.dumps(project),
        "profiles.yml": json.dumps({"shop": {"target": "test", "outputs": {"test": target}}}),
        "models/sources.yml": json.dumps({"version": 2, "sources": [SOURCE]}),
        "models/new_orders.sql": NEW_ORDERS,
    }
    files |= {f"models/as_{kind}.sql": f"{{{{ config(materialized='{kind}') }}}}{JOIN}" for kind in KINDS}
    (tmp_path / "models").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def run(*command, last_id):
        arguments = ["--profiles-dir", ".", "--vars", json.dumps({"last_id": last_id})]
        subprocess.run(["dbt", *command, *arguments], cwd=tmp_path, env=os.environ | {"DO_NOT_TRACK": "1"}, check=True)

    return run


def test_builds_models_and_documents_sources(db, dbt, tmp_path):
    for last_id in (50_000, 100_000):
        dbt("build", last_id=last_id)
        expected = Counter((id_, status) for id_, _, status, *_ in java_rows("sales.orders") if id_ <= last_id)
        assert Counter(db.rows("TABLE marts.new_orders")) == expected
    for kind in KINDS:
        assert dict(db.rows(f"TABLE marts.as_{kind}")) == orders_by_country()

    dbt("docs", "generate", last_id=0)
    orders = json.loads((tmp_path / "target/catalog.json").read_text())["sources"]["source.shop.lake.orders"]
    assert orders["metadata"]["comment"] == "One row for each order"
    assert list(orders["columns"]) == ["id", "customer_id", "status", "amount", "created"]
