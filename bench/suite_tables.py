"""Each suite's rows and queries, made on first use: as Parquet files for DuckDB, and as Paimon tables that Java wrote."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb

from support.fixtures import ROOT, work
from tables import HERE, java, offline_duckdb

SUITES = ("tpch", "tpcds", "events")
FACTS = ("_sales", "_returns", "inventory", "lineitem", "orders", "partsupp", "events")  # how their names end
PAIMON_TYPES = {"VARCHAR": "STRING", "INTEGER": "INT", "TIMESTAMP": "TIMESTAMP(6)"}
EVENTS_PER_SCALE = 5_000_000


def statements(path: Path) -> list[str]:
    return path.read_text().strip().split("\n\n")


def numbered(queries: list[str]) -> dict[str, str]:
    return {f"q{number}": sql for number, sql in enumerate(queries, 1)}


@dataclass
class Suite:
    name: str
    scale: float

    @property
    def folder(self) -> Path:
        return work() / f"suite-{self.name}-{self.scale:g}"

    @property
    def warehouse(self) -> Path:
        return self.folder / "warehouse"

    @property
    def tables(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.folder.glob("*.parquet"))}

    @property
    def dimensions(self) -> list[str]:
        return [table for table in self.tables if not table.endswith(FACTS)]

    def queries(self) -> dict[str, str]:
        if self.name == "events":
            return numbered(statements(HERE / "events.sql")[1:])
        return dict(json.loads((self.folder / "queries.json").read_text()))

    def prepare(self) -> None:
        if (self.folder / "ready").exists():
            return
        print(f"writing {self.name} ...", file=sys.stderr)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.write_parquet()
        self.write_paimon()
        (self.folder / "ready").touch()

    def write_parquet(self) -> None:
        if self.name != "events":
            generator = [ROOT / "test/tools/python", HERE / "tpc/requirements.txt", HERE / "tpc/generate.py"]
            subprocess.run([*generator, self.name, str(self.scale), self.folder], check=True)
            return
        with duckdb.connect(config={"autoinstall_known_extensions": False, "memory_limit": "4GB"}) as connection:
            rows = f"{int(EVENTS_PER_SCALE * self.scale)}::BIGINT"
            connection.execute(statements(HERE / "events.sql")[0].replace("$rows", rows))
            connection.table("events").write_parquet(str(self.folder / "events.parquet"), compression="zstd")

    def write_paimon(self) -> None:
        """A TPC table whose first column is unique has that as its primary key. The others are append tables."""
        arguments, connection = [], offline_duckdb()
        for table, path in self.tables.items():
            rows = connection.read_parquet(str(path))
            types = [PAIMON_TYPES.get(str(type_), str(type_)) for type_ in rows.types]
            columns = "; ".join(f"{name} {type_}" for name, type_ in zip(rows.columns, types, strict=True))
            first = rows.columns[0]
            keyed = self.name != "events" and rows.aggregate(f"count(*) = count(DISTINCT {first})").fetchall()[0][0]
            staged = self.folder / "staged" / table
            staged.mkdir(parents=True)
            shutil.copy(path, staged)
            arguments += [table, str(staged), columns, first if keyed else ""]
        subprocess.run(java("Convert", self.warehouse, self.name, *arguments), check=True)
        shutil.rmtree(self.folder / "staged")
