"""Many backends on tiny caches, while the table changes and their queries are cancelled.

The long form is `make integration T=cache_stress STRESS_SECONDS=180 STRESS_BACKENDS=32`.
Every run leaves its counts and the server's log in build/stress.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import psycopg
import pytest

from support.cluster import Cluster
from support.session import Session
from support.synthetic import File, SyntheticTable

SECONDS = float(os.environ.get("STRESS_SECONDS", "6"))
BACKENDS = int(os.environ.get("STRESS_BACKENDS", "8"))
PARTS = 24
FILES = 3000
SETTINGS = ["paimon_fdw.manifest_cache_size=256kB", "paimon_fdw.page_cache_size=256kB", "log_min_messages=warning"]
SETTINGS += ["parallel_setup_cost=0", "parallel_tuple_cost=0", "min_parallel_table_scan_size=0"]
SETTINGS += ["paimon_fdw.disk_cache_size=1MB", "log_line_prefix='%m [%p] %b '"]
OUTPUT = Path(__file__).parents[2] / "build/stress"
INTERRUPTED = ("57014", "57P01")
OVERTIME = 60
ALREADY_GONE = "is not a PostgreSQL"  # the server's warning about a signal to a backend that has just exited

# PostgreSQL's own words when a worker starts just as its leader abandons the query and frees the query's shared memory.
# Heap tables cause them too. From any other process they would mean that the caches' memory is gone.
LATE_WORKER = (
    "parallel worker ERROR:  could not attach to dynamic shared area",
    "parallel worker ERROR:  could not map dynamic shared memory segment",
)
EXPECTED = (ALREADY_GONE, "due to user request", "due to administrator command", *LATE_WORKER)


class Stress:
    """Partition -1 always holds one file, which each commit replaces: it tells which version a query saw."""

    def __init__(self, cluster: Cluster, folder: Path, seed: int) -> None:
        self.cluster, self.seed = cluster, seed
        self.table = SyntheticTable(folder / "d.db/t")
        self.versions: dict[int, frozenset[File]] = {}
        self.commit(Random(seed), [n % PARTS for n in range(FILES)], 0)
        self.deadline = time.monotonic() + SECONDS
        self.has_evicted = False

    def running(self) -> bool:
        """A busy machine gets more time, since a run without an eviction proves little."""
        return time.monotonic() < self.deadline + (0 if self.has_evicted else OVERTIME)

    def commit(self, random: Random, parts: list[int], deletes: int) -> None:
        files = sorted(self.table.files)
        added, deleted = self.table.new_files([-1, *parts]), files[:1] + random.sample(files[1:], deletes)
        self.versions[added[0].n] = self.table.files.difference(deleted).union(added)
        self.table.commit(added, deleted, merge=bool(files) and random.random() < 0.1)

    def write(self) -> Counter[str]:
        random, done = Random(self.seed), Counter[str]()
        while self.running():
            if random.random() < 0.15 and len(self.table.snapshots) > 3:
                self.table.roll_back(random.choice(sorted(self.table.snapshots)[-3:-1]))
                done["rollbacks"] += 1
            else:
                parts = random.choices(random.sample(range(PARTS), 3), k=random.randrange(30))
                self.commit(random, parts, len(parts))
                self.table.expire(kept=6)
                done["commits"] += 1
            time.sleep(0.05)
        return done

    def disturb(self) -> Counter[str]:
        random = Random(self.seed)
        with self.cluster.connect() as session:
            while self.running():
                signal = random.choice(["cancel", "cancel", "terminate"])
                readers = "FROM pg_stat_activity WHERE application_name = 'reader' AND state = 'active'"
                session.execute(f"SELECT pg_{signal}_backend(pid) {readers} ORDER BY random() LIMIT 1")
                if random.random() < 0.05:
                    session.execute("SELECT paimon_cache_reset()")
                assert session.value("SELECT bool_and(bytes <= capacity_bytes) FROM paimon_cache_stats")
                assert session.value("SELECT bool_and(disk_bytes <= disk_capacity_bytes) FROM paimon_cache_stats")
                self.has_evicted = session.value("SELECT sum(evictions) > 0 FROM paimon_cache_stats")
                time.sleep(0.05)
        return Counter()

    def query(self, session: psycopg.Connection[tuple[int, int]], random: Random) -> None:
        parts = [-1, *random.sample(range(PARTS), random.choice([1, 1, 1, 3, PARTS]))]
        least = random.choice([0, FILES * 9 // 10, FILES])
        session.execute(f"SET max_parallel_workers_per_gather = {random.choice([0, 0, 0, 2])}")
        rows = session.execute(f"SELECT * FROM t WHERE part = ANY ('{set(parts)}') AND (n > {least} OR part = -1)")
        found = sorted(rows)
        version = self.versions[found[0][1]]
        assert found == sorted(file for file in version if file.part in parts and (file.n > least or file.part == -1))

    def read(self, number: int) -> Counter[str]:
        random, done = Random(self.seed * 1000 + number), Counter[str]()
        while self.running():
            with self.cluster.connect() as session:
                while self.running() and not session.broken:
                    try:
                        session.execute("SET application_name = reader")
                        self.query(session, random)
                        done["answers"] += 1
                    except psycopg.Error as error:
                        if error.sqlstate not in INTERRUPTED and not session.broken:
                            raise
                        done["interruptions"] += 1
        return done


def complaints(cluster: Cluster) -> list[str]:
    """The log's crashes, errors and warnings."""
    lines = [line for line in cluster.log().splitlines() if not any(words in line for words in EXPECTED)]
    return [line for line in lines if any(word in line for word in ("WARNING", "ERROR", "terminated by signal"))]


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with Cluster(SETTINGS) as running:
        yield running
        (OUTPUT / "server.log").write_text(running.log())


@pytest.fixture
def db(cluster: Cluster) -> Iterator[Session]:
    with cluster.connect() as session:
        yield session


def test_answers_stay_right_and_nothing_leaks(
    cluster: Cluster, db: Session, scratch: Path, pytestconfig: pytest.Config
) -> None:
    stress = Stress(cluster, scratch, pytestconfig.getoption("seed"))
    db.execute("CREATE EXTENSION paimon_fdw")
    db.create_server(scratch)
    db.attach("d")
    with ThreadPoolExecutor(BACKENDS + 2) as pool:
        tasks = [pool.submit(stress.write), pool.submit(stress.disturb)]
        tasks += [pool.submit(stress.read, number) for number in range(BACKENDS)]
        done = sum((task.result() for task in tasks), Counter[str]())
    others = "backend_type IN ('client backend', 'parallel worker') AND pid <> pg_backend_pid()"
    db.execute(f"SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity WHERE {others}")
    (OUTPUT / "counts").write_text(f"{dict(done)}\n{db.rows('TABLE paimon_cache_stats')}\n")
    assert min(done["answers"], done["commits"], done["interruptions"]) > 0
    assert stress.has_evicted
    assert db.value("SELECT hits > 0 AND disk_hits > 0 FROM paimon_cache_stats WHERE cache = 'page'")
    assert db.rows("SELECT pins FROM paimon_cache_stats") == [(0,), (0,)]

    # No claim is left to wait for, and no byte once the entries are gone.
    db.execute("SET statement_timeout = '20s'; SELECT paimon_cache_reset()")
    assert db.value("SELECT paimon_prewarm('t')") == len(stress.table.files)
    db.execute("SELECT paimon_cache_reset()")
    assert db.rows("SELECT entries, pins, bytes FROM paimon_cache_stats") == [(0, 0, 0)] * 2
    assert complaints(cluster) == []
