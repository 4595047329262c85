"""Times paimon_fdw beside its peers, warm, each on one core, and checks every answer against the heap table's. Prints median milliseconds."""

import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

from engines import Duckdb, Engine, Fdw, Heap, Java, Pypaimon, Rows, Rust
from server import LARGE_CACHES, argument_parser, kept_cluster
from tables import HERE, Lake
from workloads import Job, workloads

READERS = {"java": Java, "rust": Rust, "pypaimon": Pypaimon}
VARIANTS = 20  # key sets of a lookup; all are warmed before any is timed, time permitting


def agrees(engine: Engine, job: Job, found: Rows | int, expected: Rows) -> bool:
    if isinstance(found, int):
        return found == len(expected) if job.lists else found > 0
    if isinstance(engine, Fdw):
        return sorted(found) == sorted(expected)
    return len(found) == len(expected) and math.isclose(
        sum(float(row[-1]) for row in found), sum(float(row[-1]) for row in expected)
    )


def measure(engine: Engine, jobs: list[Job], answers: list[Rows], seconds: float, new_keys: bool) -> float | None:
    """Warms up for `seconds`, then times the jobs that were warmed for as long again. Checks each job's first answer and its last.

    With `new_keys`, the second half of a lookup's key sets is not warmed, and each of those is timed once.
    """

    def verify(at: int, result: object) -> None:
        if not agrees(engine, jobs[at], engine.rows(result), answers[at]):
            raise RuntimeError(f"wrong answer to {jobs[at].sql[:200]}")

    calls = [call for job in jobs if (call := engine.prepare(job))]
    if not calls:
        return None
    known = len(calls) - (len(calls) // 2 if new_keys else 0)
    warmed, began = 0, time.perf_counter()
    while warmed == 0 or time.perf_counter() - began < seconds:
        result = calls[warmed % known]()
        if warmed < known:
            verify(warmed, result)
        warmed += 1
    times: list[float] = []
    last, spent = {}, 0.0
    for at in range(known, len(calls)) or itertools.cycle(range(min(warmed, known))):
        began = time.perf_counter()
        last[at] = calls[at]()
        times.append(time.perf_counter() - began)
        spent += times[-1]
        if spent >= (seconds if len(times) >= 3 else 10 * seconds):
            break
    for at, result in last.items():
        verify(at, result)
    return 1000 * statistics.median(times)


def line(name: str, figures: dict[str, float | None]) -> str:
    """The last two columns, where paimon_fdw ran, say how many times as fast it is."""
    cells = [f"{figure:10.{3 if figure < 10 else 0}f}" if figure else f"{'-':>10}" for figure in figures.values()]
    if ours := figures.get("fdw"):
        readers = [figure for engine in READERS if (figure := figures.get(engine))]
        cells += [
            f"{other / ours:9.2f}x" if other else f"{'-':>10}"
            for other in (min(readers, default=None), figures["heap"])
        ]
    return f"{name:18}" + "".join(cells)


def main() -> int:
    parser = argument_parser("race", __doc__)
    parser.add_argument("workload", nargs="*", help=f"default: all of {', '.join(workloads(1))}")
    parser.add_argument(
        "--engines", default="java,rust,duckdb,fdw", help="beside the heap; also pypaimon, which is slow on key tables"
    )
    parser.add_argument(
        "--s3",
        action="store_true",
        help="Paimon readers go through a store with 20 ms a request and 90 MB/s a connection, and no page cache; pypaimon takes Java's place",
    )
    parser.add_argument(
        "--defaults",
        action="store_true",
        help="keeps the default cache sizes, with --s3 too, and times lookups on keys not asked before",
    )
    parser.add_argument("--seconds", type=float, default=3, help="of warm-up, and of timing")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    arguments = parser.parse_args()

    lake = Lake(arguments.scale)
    available = workloads(arguments.scale)
    chosen = {
        name: [available[name](Random(variant)) for variant in range(VARIANTS)]
        for name in arguments.workload or available
    }
    for jobs in chosen.values():
        jobs[:] = {job.sql: job for job in jobs}.values()
        lake.write(jobs[0].table)

    results: dict[str, dict[str, float | None]] = {}
    failures = 0
    with ExitStack() as stack:
        if arguments.s3:
            store = stack.enter_context(
                subprocess.Popen([sys.executable, HERE / "slow_s3.py", lake.folder], stdout=subprocess.PIPE, text=True)
            )
            stack.callback(store.terminate)
            lake.endpoint = f"http://127.0.0.1:{int(next(store.stdout or iter(())))}"
        os.sched_setaffinity(0, range(arguments.cores))
        caches = [] if arguments.defaults else LARGE_CACHES + ["paimon_fdw.page_cache_size=0"] * arguments.s3
        cluster = stack.enter_context(kept_cluster(lake, arguments.set, caches))
        heap = Heap(lake, cluster)
        engines: dict[str, Engine] = {"heap": heap}
        for name in arguments.engines.replace("java", "pypaimon" if arguments.s3 else "java").split(","):
            engines[name] = (
                Fdw(lake, cluster) if name == "fdw" else Duckdb(lake) if name == "duckdb" else READERS[name](lake)
            )
            stack.callback(engines[name].close)
        print(
            f"{'ms':18}"
            + "".join(f"{name:>10}" for name in [*engines, *["vs Paimon", "vs heap"] * ("fdw" in engines)]),
            flush=True,
        )
        for workload, jobs in chosen.items():
            answers = [heap.rows(call()) for job in jobs if (call := heap.prepare(job))]
            figures = results[workload] = dict.fromkeys(engines)
            for name, engine in engines.items():
                try:
                    figures[name] = measure(engine, jobs, answers, arguments.seconds, arguments.defaults)
                except Exception as error:  # one engine's failure should not cost the whole run
                    print(f"{name} failed on {workload}: {str(error)[:400]}", file=sys.stderr)
                    failures += 1
            print(line(workload, figures), flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
