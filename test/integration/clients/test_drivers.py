"""pgJDBC, psqlODBC, psycopg, SQLAlchemy and pandas see the demo's tables and get Java Paimon's rows."""

import subprocess
from collections import Counter
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pandas
import psycopg
import pyodbc
import pytest
import sqlalchemy

from support.demo import TABLES, orders_by_country
from support.fixtures import java_rows

KEYS = [7, 1042, 99871]
ORDERS = {
    id_: (id_, customer, status, Decimal(amount), datetime.fromisoformat(created))
    for id_, customer, status, amount, created in java_rows("sales.orders")
}
STATUSES = ["paid", "returned", "shipped"]
JOINED = "FROM orders o JOIN customers c ON c.id = o.customer_id"


def counted_by_country(status):
    return ",".join(f"{country}:{count}" for country, count in sorted(orders_by_country(status).items()))


def test_jdbc(address):
    url = f"jdbc:postgresql://{address.host}:{address.port}/{address.dbname}"
    program = Path(__file__).with_name("Jdbc.java")
    command = ["java", "-Xmx256m", "-cp", "/usr/share/java/postgresql.jar", program, url, address.user]
    found = dict(line.split("=", 1) for line in subprocess.check_output(command, text=True).splitlines())
    assert found == {
        "tables": ",".join(TABLES),
        "views": ",".join(TABLES),
        "remarks": "One row for each order",
        "types": "int8,int4,text,numeric,timestamp",
        "scale": "2",
        "column_remarks": "In euros, tax included",
        "keys": "",
        "indexes": "",
        "prepared": ",".join(f"{ORDERS[key][3]} {ORDERS[key][4]:%Y-%m-%dT%H:%M}" for key in KEYS * 5),
        "on_server": "true",
        "array": "7,99871",
        "fetched": f"{sum(ORDERS)},{sum(order[1] for order in ORDERS.values())}",
        **{f"join_{run}": counted_by_country(STATUSES[run % 3]) for run in range(1, 12, 2)},
    }


@pytest.mark.parametrize("options", ["", "UseDeclareFetch=1;Fetch=100"])
def test_odbc(address, options):
    place = f"Server={address.host};Port={address.port};Database={address.dbname};Uid={address.user}"
    connection = pyodbc.connect(f"Driver=PostgreSQL Unicode;{place};CommLog=0;{options}")
    cursor = connection.cursor()
    assert [table.table_name for table in cursor.tables(schema="public", tableType="FOREIGN TABLE")] == TABLES
    assert [table.table_name for table in cursor.tables(schema="reports", tableType="TABLE,VIEW")] == TABLES
    types = [column.type_name for column in cursor.columns(table="orders", schema="public")]
    assert types == ["int8", "int4", "text", "numeric", "timestamp"]
    for key in KEYS * 3:
        assert tuple(cursor.execute("SELECT * FROM orders WHERE id = ?", key).fetchone()) == ORDERS[key]
    assert {row.id: tuple(row) for row in cursor.execute("SELECT * FROM orders")} == ORDERS
    for status in STATUSES * 3:
        found = cursor.execute(f"SELECT country {JOINED} WHERE status = ?", status)
        assert Counter(row.country for row in found) == orders_by_country(status)
    connection.close()


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg(address, binary):
    with psycopg.connect(address.url()) as connection:
        for key in KEYS * 4:
            found = connection.execute("SELECT * FROM orders WHERE id = %s", [key], prepare=True, binary=binary)
            assert found.fetchall() == [ORDERS[key]]
        found = connection.execute("SELECT * FROM orders WHERE id = ANY (%s) ORDER BY id", [KEYS], binary=binary)
        assert found.fetchall() == [ORDERS[key] for key in KEYS]
        with connection.cursor("portal", binary=binary) as cursor:
            assert {row[0]: row for row in cursor.execute("SELECT * FROM orders")} == ORDERS
        id_, name, country, (city, postcode), interests = java_rows("sales.customers")[0]
        found = connection.execute("SELECT * FROM customers WHERE id = %s", [id_], binary=binary)
        assert found.fetchall() == [(id_, name, country, {"city": city, "postcode": postcode}, interests)]


def test_psycopg_scrolls_through_a_join(address):
    with psycopg.connect(address.url()) as connection, connection.cursor("portal", scrollable=True) as cursor:
        cursor.execute(f"SELECT o.id, c.id {JOINED} ORDER BY o.id")
        expected = [ORDERS[id_][:2] for id_ in sorted(ORDERS)]
        assert cursor.fetchmany(5000) == expected[:5000]
        cursor.scroll(-4500)
        assert cursor.fetchall() == expected[500:]


@pytest.fixture
def engine(address):
    return sqlalchemy.create_engine(address.url("postgresql+psycopg"), poolclass=sqlalchemy.NullPool)


def test_sqlalchemy_reflection(engine):
    inspector = sqlalchemy.inspect(engine)
    assert sorted(inspector.get_foreign_table_names()) == TABLES
    assert sorted(inspector.get_view_names("reports")) == TABLES
    orders = sqlalchemy.Table("orders", sqlalchemy.MetaData(), autoload_with=engine)
    assert [str(column.type) for column in orders.c] == ["BIGINT", "INTEGER", "TEXT", "NUMERIC(10, 2)", "TIMESTAMP"]
    assert (orders.comment, orders.c.amount.comment) == ("One row for each order", "In euros, tax included")
    with engine.connect() as connection:
        found = connection.execute(orders.select().where(orders.c.id.in_(KEYS)).order_by(orders.c.id))
        assert [tuple(row) for row in found] == [ORDERS[key] for key in KEYS]


@pytest.mark.parametrize("streams", [False, True])
def test_sqlalchemy_join(engine, streams):
    metadata = sqlalchemy.MetaData()
    orders = sqlalchemy.Table("orders", metadata, autoload_with=engine)
    customers = sqlalchemy.Table("customers", metadata, schema="reports", autoload_with=engine)
    join = sqlalchemy.select(customers.c.country, sqlalchemy.func.count()).group_by(customers.c.country)
    join = join.join_from(orders, customers, customers.c.id == orders.c.customer_id)
    with engine.connect().execution_options(stream_results=streams) as connection:
        for status in STATUSES * 4:
            assert dict(connection.execute(join.where(orders.c.status == status)).all()) == orders_by_country(status)


def test_pandas(engine):
    frame = pandas.read_sql_query("SELECT * FROM orders", engine, index_col="id")
    assert frame.status.to_dict() == {id_: order[2] for id_, order in ORDERS.items()}
    assert frame.created[7] == ORDERS[7][4]
    chunks = pandas.read_sql_table("orders", engine, schema="reports", chunksize=4000)
    assert sum(len(chunk) for chunk in chunks) == len(ORDERS)
