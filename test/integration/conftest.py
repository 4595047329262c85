"""The fixtures of the integration tests."""

import itertools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import fixtures
from support.cluster import Cluster
from support.session import Session

database_numbers = itertools.count()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", type=int, default=1, help="chooses the random queries")
    parser.addoption("--thorough", action="store_true", help="the long forms of the fault, damage and memory tests")
    parser.addoption("--queries", type=int, default=10, help="random queries for each fixture table")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("thorough"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


@pytest.fixture(scope="session")
def warehouse() -> Path:
    """The fixture warehouse. To change a table, copy it into `scratch`."""
    return fixtures.warehouse()


@pytest.fixture(scope="session")
def shared_cluster() -> Iterator[Cluster]:
    with Cluster(tcp=True) as running:
        yield running


@pytest.fixture
def cluster(shared_cluster: Cluster) -> Iterator[Cluster]:
    """One cluster for the whole run. A test during which a backend crashes fails."""
    seen = len(shared_cluster.log())
    yield shared_cluster
    news = shared_cluster.log()[seen:]
    assert "terminated by signal" not in news, news[:1500] + news[-1500:]


@pytest.fixture
def database(cluster: Cluster, warehouse: Path) -> Iterator[str]:
    """The name of a new database, with the extension, empty caches, and the server `lake` on the fixtures."""
    name = f"test_{next(database_numbers)}"
    with cluster.connect() as session:
        session.execute(f"CREATE DATABASE {name}")
    with cluster.connect(name) as session:
        session.execute("CREATE EXTENSION paimon_fdw; SELECT paimon_cache_reset()")
        session.create_server(warehouse)
    yield name
    with cluster.connect() as session:
        session.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def db(cluster: Cluster, database: str) -> Iterator[Session]:
    """A superuser's session in that database. `cluster.connect(database)` opens another."""
    with cluster.connect(database) as session:
        yield session


@pytest.fixture
def scratch() -> Iterator[Path]:
    """An empty folder that the server can read, which pytest's tmp_path is not."""
    folder = Path(tempfile.mkdtemp(prefix="paimon_fdw-scratch-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)
