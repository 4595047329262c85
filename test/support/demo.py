"""The demo warehouse, set up for a client as docs/clients.md describes."""

import shutil
from collections import Counter
from dataclasses import dataclass

from support.cluster import Cluster
from support.fixtures import ROOT, java_rows, warehouse
from support.session import Session

TABLES = ["customers", "orders", "page_views"]


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    dbname: str
    user: str

    def url(self, scheme: str = "postgresql") -> str:
        return f"{scheme}://{self.user}@{self.host}:{self.port}/{self.dbname}"


def orders_by_country(*statuses: str) -> Counter[str]:
    """What a join of the orders with their customers should count, for these statuses or for all."""
    countries = {id_: country for id_, _, country, *_ in java_rows("sales.customers")}
    orders = java_rows("sales.orders")
    return Counter(countries[customer] for _, customer, status, *_ in orders if status in statuses or not statuses)


def run_demo(cluster: Cluster, database: str) -> str:
    """Runs the SQL of `make demo` in a database without the extension, and returns what psql prints."""
    script = shutil.copy(ROOT / "test/demo/demo.sql", cluster.folder)
    variables = ["-v", "ON_ERROR_STOP=1", "-v", f"warehouse={warehouse()}"]
    return cluster.run("psql", "-X", "-d", database, *variables, "-f", script)


def publish(cluster: Cluster, database: str, session: Session) -> Address:
    """Makes foreign tables in `public`, views of them in `reports`, and a role that may read both."""
    role = f"analyst_{database}"
    session.attach("sales", views="reports")
    session.execute(f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA reports TO {role}")
    session.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public, reports TO {role}")
    return Address("127.0.0.1", cluster.port, database, role)
