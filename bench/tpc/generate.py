"""Writes a TPC suite's tables as Parquet, and its queries as JSON, with DuckDB's generators.

The generators are packaged only for an older DuckDB than the one that is timed, so they have an environment of their own.
"""

import argparse
import json
from importlib.resources import files
from pathlib import Path

import duckdb

GENERATORS = {"tpch": "dbgen", "tpcds": "dsdgen"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=GENERATORS)
    parser.add_argument("scale", type=float)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "memory_limit": "4GB"})
    package = Path(str(files(f"duckdb_extension_{arguments.suite}")))
    connection.load_extension(str(next(package.rglob("*.duckdb_extension"))))
    connection.execute(f"CALL {GENERATORS[arguments.suite]}(sf = {arguments.scale})")
    for (table,) in connection.execute("SHOW TABLES").fetchall():
        connection.table(table).write_parquet(str(arguments.folder / f"{table}.parquet"), compression="zstd")
    queries = connection.execute(f"FROM {arguments.suite}_queries()").fetchall()
    (arguments.folder / "queries.json").write_text(json.dumps({f"q{number}": sql for number, sql in queries}))


if __name__ == "__main__":
    main()
