"""Time travel in a session, one snapshot for a transaction, and shards over several servers."""

import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import fixtures
from support.cluster import Cluster
from support.session import Session, identifier, quote

SHARDED = ["core", "engines", "evolution", "history"]
TOTALS = "SELECT status, count(*), sum(amount) FROM {} GROUP BY status ORDER BY status"


def test_as_of_applies_to_tables_that_name_no_snapshot(db: Session) -> None:
    db.attach("sales", "orders")
    db.execute("CREATE SCHEMA pinned")
    db.attach("sales", "orders", into="pinned", snapshot_id=3)
    moment = db.value("SELECT commit_time FROM paimon_snapshots('orders') WHERE snapshot_id = 1")
    db.execute(f"SET paimon_fdw.as_of = {quote(moment)}")
    assert db.scan("SELECT * FROM orders")["Snapshot"] == 1
    assert db.scan("SELECT * FROM pinned.orders")["Snapshot"] == 3
    assert db.value("SELECT max(level) FROM paimon_files('orders')") == 0
    db.execute("RESET paimon_fdw.as_of")
    assert db.scan("SELECT * FROM orders")["Snapshot"] == 4


def test_as_of_leaves_no_history_in_the_statistics(db: Session) -> None:
    db.attach("effects", "growing")
    moment = db.value("SELECT commit_time FROM paimon_snapshots('growing') WHERE snapshot_id = 2")
    db.execute(f"SET paimon_fdw.as_of = {quote(moment)}; ANALYZE growing")
    assert db.value("SELECT count(*) FROM growing") == 2
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'growing'") == 10


def test_as_of_needs_a_grant(db: Session) -> None:
    db.execute("LOAD 'paimon_fdw'")
    with db.transaction(force_rollback=True):
        db.execute("CREATE ROLE traveller; GRANT SET ON PARAMETER paimon_fdw.as_of TO traveller")
        db.execute("SET LOCAL ROLE traveller; SET LOCAL paimon_fdw.as_of = '2026-01-01'")
        db.execute("SET LOCAL ROLE pg_monitor")
        assert db.error("SET LOCAL paimon_fdw.as_of = '2026-01-01'").sqlstate == "42501"


@pytest.mark.parametrize(("level", "later"), [("READ COMMITTED", 4), ("REPEATABLE READ", 2), ("SERIALIZABLE", 2)])
def test_a_transaction_keeps_its_snapshot(db: Session, scratch: Path, level: str, later: int) -> None:
    table = fixtures.copy_table("sales.orders", scratch)
    fixtures.set_latest(table, 2)
    db.create_server(scratch, "copy")
    db.attach("sales", server="copy")
    db.execute(f"BEGIN ISOLATION LEVEL {level}")
    assert db.scan("SELECT * FROM orders")["Snapshot"] == 2
    fixtures.set_latest(table, 4)
    assert db.scan("SELECT count(*) FROM orders WHERE id > 7")["Snapshot"] == later
    db.execute("COMMIT")
    assert db.scan("SELECT * FROM orders")["Snapshot"] == 4


def test_secrets_among_a_tables_options_need_the_server(db: Session, scratch: Path) -> None:
    path = fixtures.copy_table("effects.growing", scratch) / "schema/schema-0"
    schema = json.loads(path.read_text())
    secrets = {"s3.secret-key": "one", "fs.oss.accessKeyId": "two"}
    schema["options"] |= {"owner": "me"} | secrets
    path.write_text(json.dumps(schema))
    db.create_server(scratch, "copy")
    db.attach("effects", server="copy")
    for role, shown in (("postgres", secrets), ("pg_read_all_data", dict.fromkeys(secrets, "******"))):
        db.execute(f"SET ROLE {role}")
        assert dict(db.rows("SELECT * FROM paimon_options('growing')")).items() >= (schema["options"] | shown).items()
        assert db.value("SELECT options FROM paimon_schemas('growing')") == schema["options"] | shown


def test_a_tag_shows_its_retention(db: Session, scratch: Path) -> None:
    tag = fixtures.copy_table("sales.orders", scratch) / "tag" / "tag-audit"
    retention = {"tagCreateTime": [2026, 9, 1, 8, 30], "tagTimeRetained": 90000.5}
    tag.write_text(json.dumps(json.loads(tag.read_text()) | retention))
    db.create_server(scratch, "copy", writer_time_zone="Asia/Shanghai")
    db.attach("sales", server="copy")
    assert db.rows("SELECT create_time::text, time_retained::text FROM paimon_tags('orders')") == [
        ("2026-09-01 00:30:00+00", "1 day 01:00:00.5")
    ]


@pytest.mark.parametrize("suite", SHARDED)
def test_shards_give_each_row_once(db: Session, suite: str) -> None:
    db.attach(suite)
    for shard in (1, 2, 3):
        db.execute(f"CREATE SCHEMA shard{shard}")
        db.attach(suite, into=f"shard{shard}", shard=f"{shard}/3")
    names = db.rows(
        "SELECT foreign_table_name FROM information_schema.foreign_tables WHERE foreign_table_schema = 'public'"
    )
    divided = 0
    for name in (identifier(name) for (name,) in names):
        shares = [db.rows(f"SELECT whole::text FROM shard{shard}.{name} whole") for shard in (1, 2, 3)]
        assert sum(map(Counter, shares), Counter()) == Counter(db.rows(f"SELECT whole::text FROM {name} whole")), name
        divided += sum(map(bool, shares)) > 1
    assert divided > 0


@pytest.mark.parametrize("name", ["log", "daily_log"])
@pytest.mark.parametrize("options", [{}, {"as_of": "2100-01-01"}])
def test_shards_survive_a_compaction_between_their_reads(
    db: Session, scratch: Path, name: str, options: dict[str, str]
) -> None:
    table = fixtures.copy_table(f"interface.{name}", scratch)
    db.create_server(scratch, "copy")
    db.attach("interface", server="copy")
    queries = ["SELECT * FROM @", "SELECT kind FROM @ WHERE n > 100", "SELECT dt FROM @"]
    shares = {sql: Counter[object]() for sql in queries}
    for shard, snapshot in ((1, 6), (2, 7), (3, 6)):
        fixtures.set_latest(table, snapshot)
        db.execute(f"CREATE SCHEMA shard{shard}")
        db.attach("interface", server="copy", into=f"shard{shard}", shard=f"{shard}/3", **options)
        assert (
            0
            < db.value(f"SELECT count(*) FROM shard{shard}.{name}")
            == len(db.rows(f"TABLE shard{shard}.{name}"))
            < 600
        )
        for sql in queries:
            shares[sql].update(db.rows(sql.replace("@", f"shard{shard}.{name}")))
    assert shares == {sql: Counter(db.rows(sql.replace("@", name))) for sql in queries}


def test_pinned_shards_read_each_file_once(db: Session) -> None:
    scans = []
    for shard in (1, 2):
        db.execute(f"CREATE SCHEMA shard{shard}")
        db.attach("interface", "log", into=f"shard{shard}", shard=f"{shard}/2", snapshot_id=6)
        scans.append(db.scan(f"TABLE shard{shard}.log"))
    assert [sum(scan[key] for scan in scans) for key in ("Actual Rows", "Files Read")] == [600, 6]


def test_a_coordinator_fans_out_over_three_clusters(db: Session, warehouse: Path) -> None:
    if not db.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'postgres_fdw'"):
        pytest.skip("postgres_fdw is not installed")
    db.attach("sales", "orders", snapshot_id=3)
    db.execute(
        """CREATE EXTENSION postgres_fdw;
           CREATE TABLE all_orders (status text, amount numeric, id bigint, shard int) PARTITION BY LIST (shard);
           SET enable_partitionwise_aggregate = on"""
    )
    with ExitStack() as running:
        for shard in (1, 2, 3):
            worker = running.enter_context(Cluster())
            with worker.connect() as session:
                session.execute("CREATE EXTENSION paimon_fdw")
                session.create_server(warehouse)
                session.attach("sales", "orders", shard=f"{shard}/3", snapshot_id=3)
                session.execute(f"CREATE VIEW share AS SELECT *, {shard} AS shard FROM orders")
            db.execute(
                f"""CREATE SERVER worker{shard} FOREIGN DATA WRAPPER postgres_fdw
                      OPTIONS (host '{worker.folder}', port '{worker.port}', dbname 'postgres', async_capable 'true');
                    CREATE USER MAPPING FOR CURRENT_USER SERVER worker{shard} OPTIONS (user 'postgres');
                    CREATE FOREIGN TABLE orders{shard} PARTITION OF all_orders FOR VALUES IN ({shard})
                      SERVER worker{shard} OPTIONS (table_name 'share')"""
            )

        fanned = """SELECT status, sum(orders), sum(amount)
                    FROM (SELECT status, count(*) AS orders, sum(amount) AS amount FROM all_orders GROUP BY shard, status) s
                    GROUP BY status ORDER BY status"""
        assert db.rows(fanned) == db.rows(TOTALS.format("all_orders")) == db.rows(TOTALS.format("orders"))
        remote = [node for node in db.plan(fanned) if node["Node Type"] == "Foreign Scan"]
        assert len(remote) == 3
        assert all(node["Async Capable"] and node["Relations"].startswith("Aggregate") for node in remote)


def test_as_of_set_before_the_library_loads_has_no_effect(db: Session) -> None:
    db.attach("sales", "orders")
    db.execute("GRANT SELECT ON orders TO pg_monitor")
    moment = db.value("SELECT commit_time FROM paimon_snapshots('orders') WHERE snapshot_id = 1")
    with Session.connect(db.info.dsn, autocommit=True) as fresh:
        fresh.execute(f"SET ROLE pg_monitor; SET paimon_fdw.as_of = {quote(moment)}")
        assert fresh.scan("SELECT * FROM orders")["Snapshot"] == 4
