"""Apache Superset, in a browser, lists the demo's tables and draws a chart. The picture is left in build/superset.png."""

import json
import os
import secrets
import subprocess
import time
from collections import Counter

import pytest
from playwright.sync_api import Error, sync_playwright

from support import needs
from support.cluster import free_port
from support.demo import TABLES, orders_by_country, publish
from support.fixtures import ROOT, java_rows

PASSWORD = secrets.token_hex()
CONFIGURATION = f"""
SECRET_KEY = "{secrets.token_hex()}"
WTF_CSRF_ENABLED = TALISMAN_ENABLED = False
"""


@pytest.fixture
def superset(tmp_path):
    (tmp_path / "config.py").write_text(CONFIGURATION)
    environment = os.environ | {"SUPERSET_HOME": str(tmp_path), "SUPERSET_CONFIG_PATH": str(tmp_path / "config.py")}
    environment |= {"FLASK_APP": "superset", "SCARF_ANALYTICS": "false"}
    account = f"--username admin --firstname A --lastname A --email admin@example.com --password {PASSWORD}"
    for command in ("db upgrade", f"fab create-admin {account}", "init"):
        subprocess.run(["superset", *command.split()], env=environment, check=True)
    port = free_port()
    with subprocess.Popen(
        ["superset", "run", "--host=127.0.0.1", f"--port={port}", "--with-threads"], env=environment
    ) as server:
        yield f"http://127.0.0.1:{port}"
        server.terminate()


@pytest.fixture
def page(superset):
    """A browser that is logged in, and that reaches nothing but Superset."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=needs.program("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(base_url=superset, viewport={"width": 1400, "height": 800})
        page.route(lambda url: not url.startswith(superset), lambda route: route.abort())
        page.set_default_timeout(120_000)
        for _ in range(120):
            try:
                page.request.get("/health")
                break
            except Error:
                time.sleep(1)
        page.request.post("/login/", form={"username": "admin", "password": PASSWORD})
        yield page


def call(page, path, **body):
    reply = page.request.post(f"/api/v1/{path}", data=body) if body else page.request.get(f"/api/v1/{path}")
    assert reply.ok, reply.text()
    return reply.json()


def test_lists_tables_and_draws_a_chart(cluster, database, db, page):
    source = call(page, "database/", database_name="lake", sqlalchemy_uri=publish(cluster, database, db).url())["id"]
    listed = call(page, f"database/{source}/tables/?q=(schema_name:public)")["result"]
    assert sorted(table["value"] for table in listed if table["type"] == "table") == TABLES

    dataset = call(page, "dataset/", database=source, schema="public", table_name="orders")["id"]
    form = {"datasource": f"{dataset}__table", "viz_type": "pie", "groupby": ["status"], "metric": "count"}
    chart = call(
        page,
        "chart/",
        slice_name="Orders by status",
        viz_type="pie",
        datasource_id=dataset,
        datasource_type="table",
        params=json.dumps(form),
    )
    with page.expect_response(lambda reply: "/api/v1/chart/data" in reply.url) as drawn:
        page.goto(f"/explore/?slice_id={chart['id']}")
    slices = {row["status"]: row["count"] for row in drawn.value.json()["result"][0]["data"]}
    assert slices == Counter(status for _, _, status, *_ in java_rows("sales.orders"))
    page.wait_for_selector(".chart-container canvas")
    page.wait_for_timeout(2000)  # the animation
    page.screenshot(path=ROOT / "build/superset.png")

    join = "SELECT o.id, c.country FROM orders o JOIN customers c ON c.id = o.customer_id"
    joined = call(page, "dataset/", database=source, schema="public", table_name="joined", sql=join)["id"]
    query = {"columns": ["country"], "metrics": ["count"], "orderby": [["count", False]], "row_limit": 100}
    bars = call(page, "chart/data", datasource={"id": joined, "type": "table"}, queries=[query])["result"][0]["data"]
    assert {row["country"]: row["count"] for row in bars} == orders_by_country()
