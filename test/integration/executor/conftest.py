"""The fixtures of the tests of the executor."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import algebra, needs
from support.cluster import Cluster
from support.session import Session
from support.writing import make_warehouse


@pytest.fixture(scope="session")
def twin_warehouse(shared_cluster: Cluster) -> Iterator[Path]:
    """Makes the database `twins`, with the tables of support.algebra and their updatable server `cold`."""
    folder = Path(tempfile.mkdtemp(prefix="paimon_fdw-twins-"))
    folder.chmod(0o755)
    with shared_cluster.connect() as admin:
        admin.execute("CREATE DATABASE twins")
        with shared_cluster.connect("twins") as session:
            session.execute("CREATE EXTENSION paimon_fdw")
            session.create_server(make_warehouse(folder), "cold", updatable="true")
            algebra.make_tables(session, needs.has_icu(session))
        yield folder
        admin.execute("DROP DATABASE twins WITH (FORCE)")
    shutil.rmtree(folder)


@pytest.fixture
def lake(cluster: Cluster, twin_warehouse: Path) -> Iterator[Session]:
    """A session that finds the Paimon tables, and gets values as text."""
    with cluster.connect("twins", text=True) as session:
        session.execute("SET search_path = lake, public; SET max_parallel_workers_per_gather = 0")
        yield session


@pytest.fixture
def heap(cluster: Cluster, twin_warehouse: Path) -> Iterator[Session]:
    """One that finds their twins, and is kept from the plans that a bad estimate makes endless."""
    with cluster.connect("twins", text=True) as session:
        session.execute("SET search_path = heap, public; SET max_parallel_workers_per_gather = 0")
        session.execute("SET enable_nestloop = off; SET work_mem = '64MB'")
        if session.info.server_version >= 190000:
            session.execute("SET enable_eager_aggregate = off")  # it raises errors for rows that a join drops
        yield session
