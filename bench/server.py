"""The PostgreSQL side of every benchmark: one cluster, with heap tables in `heap` and foreign tables in `lake`."""

import argparse
import fcntl
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from support.cluster import Cluster
from support.session import Session
from tables import SAME_ROWS, Lake, offline_duckdb

SETTINGS = ["shared_buffers=4GB", "work_mem=64MB", "max_parallel_workers_per_gather=0", "random_page_cost=1.1"]
SETTINGS += ["autovacuum=off", "wal_level=minimal", "max_wal_senders=0"]
LARGE_CACHES = ["paimon_fdw.page_cache_size=4GB", "paimon_fdw.manifest_cache_size=1500MB"]
HEAP_INDEXES = {"orders": "customer"}  # beside the key's


def argument_parser(program: str, description: str | None) -> argparse.ArgumentParser:
    epilog = "paimon_fdw must be installed where $PG_CONFIG (default pg_config) says."
    parser = argparse.ArgumentParser(prog=program, description=description, epilog=epilog)
    parser.add_argument(
        "--scale", type=float, default=1, help="1 is 5 million orders or events, and scale factor 1; 0.1 is quick"
    )
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a line for postgresql.conf")
    return parser


@contextmanager
def kept_cluster(lake: Lake, settings: Sequence[str], caches: Sequence[str] = LARGE_CACHES) -> Iterator[Cluster]:
    """A cluster whose data outlives the run, so that heap tables are loaded once. Runs take turns."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that `timeout` leaves no server behind
    cluster = Cluster([*SETTINGS, *caches, *settings])
    version = subprocess.check_output([cluster.bin / "postgres", "--version"], text=True).split()[2].split(".")[0]
    kept = lake.folder / f"heap-{version}"
    with kept.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            cluster.initdb()
            subprocess.run(["mv", cluster.data, kept], check=True)
        cluster.data = kept
        if (kept / "postmaster.pid").exists():  # left by a run that was killed
            with suppress(RuntimeError):
                cluster.stop("immediate")
        shutil.rmtree(kept / "base/pgsql_tmp.paimon_fdw", ignore_errors=True)  # each run starts cold
        with cluster:
            yield cluster
            cluster.stop()


def open_schema(cluster: Cluster, schema: str) -> Session:
    session = cluster.connect(text=True)
    session.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; SET search_path = {schema}, public")
    return session


def has(session: Session, table: str) -> bool:
    return session.value(f"SELECT to_regclass('{table}')") is not None


def load_heap(session: Session, cluster: Cluster, lake: Lake, table: str) -> None:
    """A frozen table in shared buffers, with a B-tree on its key."""
    source = SAME_ROWS.get(table, table)
    if not has(session, source):
        csv = cluster.folder / "rows.csv"
        rows = offline_duckdb().read_parquet(str(lake.copy(source)))
        rows.write_csv(str(csv), header=False)
        columns = ", ".join(f"{name} {type_}" for name, type_ in zip(rows.columns, rows.types))
        with session.transaction():
            session.execute(f"CREATE TABLE {source} ({columns}); COPY {source} FROM '{csv}' (FORMAT csv, FREEZE)")
            if key := lake.key(source):
                session.execute(f"ALTER TABLE {source} ADD PRIMARY KEY ({key})")
            session.execute(f"ANALYZE {source}")
        csv.unlink()
    if column := HEAP_INDEXES.get(source):
        session.execute(f"CREATE INDEX IF NOT EXISTS {source}_{column} ON {source} ({column})")
    if source != table:
        session.execute(f"CREATE OR REPLACE VIEW {table} AS TABLE {source}")
    session.execute(f"CREATE EXTENSION IF NOT EXISTS pg_prewarm SCHEMA public; SELECT pg_prewarm('{source}')")


def open_lake(cluster: Cluster, lake: Lake) -> Session:
    """A session in the schema `lake`, with the extension and the server `lake` made anew."""
    session = open_schema(cluster, "lake")
    session.execute("DROP EXTENSION IF EXISTS paimon_fdw CASCADE; CREATE EXTENSION paimon_fdw SCHEMA public")
    known = "name IN (SELECT name FROM pg_settings)"
    if rejected := session.rows(f"SELECT name, setting FROM pg_file_settings WHERE error IS NOT NULL AND {known}"):
        raise RuntimeError(f"the server did not accept {rejected}")
    if lake.endpoint:
        session.create_server(
            lake.options()["warehouse"], endpoint=lake.endpoint, region="us-east-1", path_style="true"
        )
        keys = "access_key_id 'bench', secret_access_key 'bench'"
        session.execute(f"CREATE USER MAPPING FOR postgres SERVER lake OPTIONS ({keys})")
    else:
        session.create_server(lake.warehouse)
    return session
