"""The benchmarks' tables, which Java Paimon writes on first use and which are then kept under $PAIMON_WORK."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
from pypaimon_rust.datafusion import SQLContext

from support.fixtures import ROOT, work

HERE = Path(__file__).parent

KEYS = {"orders": "id", "orders_dynamic": "id", "orders_compacted": "id", "metrics": "host, feature, minute"}
KEYS |= {"profiles": "id", "totals": "id"}
SAME_ROWS = {"orders_orc": "orders_compacted", "orders_avro": "orders_compacted"}

MONEY = "DECIMAL(15,2)"
LINEITEM_COLUMNS = (
    f"l_orderkey BIGINT; l_partkey BIGINT; l_suppkey BIGINT; l_linenumber INT; l_quantity {MONEY}; "
    f"l_extendedprice {MONEY}; l_discount {MONEY}; l_tax {MONEY}; l_returnflag STRING; l_linestatus STRING; "
    "l_shipdate DATE; l_commitdate DATE; l_receiptdate DATE; l_shipinstruct STRING; l_shipmode STRING; "
    "l_comment STRING"
)


def java(program: str, *arguments: object) -> list[str]:
    classpath = subprocess.check_output([ROOT / "test/lake/classpath"], text=True)
    flags = ["-Xmx6g", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-cp", classpath]
    return ["java", *flags, str(HERE / f"{program}.java"), *map(str, arguments)]


def offline_duckdb() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False, "memory_limit": "4GB"})


@dataclass
class Lake:
    """The Paimon database that holds the race's tables, and where readers find it."""

    scale: float
    database: str = "bench"
    endpoint: str = ""

    @property
    def folder(self) -> Path:
        folder = work() / f"{self.database}-{self.scale:g}"
        folder.mkdir(exist_ok=True)
        return folder

    @property
    def warehouse(self) -> Path:
        return self.folder / "lake/warehouse"

    @property
    def threads(self) -> int:
        """Behind S3 the peers get threads to wait with, though still one core."""
        return 8 if self.endpoint else 1

    def key(self, table: str) -> str:
        return KEYS.get(table, "")

    def options(self) -> dict[str, str]:
        """The catalog options of Paimon's own readers."""
        if not self.endpoint:
            return {"warehouse": str(self.warehouse)}
        keys = {"endpoint": self.endpoint, "region": "us-east-1", "access-key": "bench", "secret-key": "bench"}
        keys |= {"path.style.access": "true", "path-style-access": "true"}
        keys |= {"accessKeyId": "bench", "accessKeySecret": "bench"}
        spellings = {prefix + name: value for name, value in keys.items() for prefix in ("s3.", "fs.s3.")}
        return {"warehouse": "s3://lake/warehouse"} | spellings

    def write(self, table: str) -> None:
        ready, generated = self.folder / f"{table}.ready", self.folder / f"{table}.tbl"
        if ready.exists():
            return
        print(f"writing {self.database}.{table} ...", file=sys.stderr)
        command = java("Tables", self.warehouse, self.database, table, self.scale)
        if table == "lineitem":
            generate = ["tpchgen-cli", "-s", str(self.scale), "--tables", table, "--output-dir", str(self.folder)]
            subprocess.run(generate, check=True)
            command += [str(generated), LINEITEM_COLUMNS]
        subprocess.run(command, check=True)
        generated.unlink(missing_ok=True)
        ready.touch()

    def copy(self, table: str) -> Path:
        """A plain Parquet file of the table's rows, in key order, for the engines that cannot read Paimon."""
        table = SAME_ROWS.get(table, table)
        path = self.folder / f"{table}.parquet"
        if not path.exists():
            self.write(table)
            reader = SQLContext()
            reader.register_catalog("lake", {"warehouse": str(self.warehouse)}, self.database)
            where = " WHERE region = 7 AND id < 20" if table == "many_files" else ""
            rows = pa.Table.from_batches(reader.sql(f"SELECT * FROM {table}{where}"))
            order = f" ORDER BY {self.key(table)}" if self.key(table) else ""
            ordered = offline_duckdb().from_arrow(rows).query("rows", f"SELECT * FROM rows{order}")
            ordered.write_parquet(f"{path}.part", compression="zstd")
            Path(f"{path}.part").rename(path)
        return path
