"""What the tests of writing share: a warehouse that the server may write to, and random changes with a heap twin."""

import json
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import psycopg

from support.cluster import SERVER_USER
from support.session import Session, quote

COLUMNS = "k int, p int, v bigint, s text"
SHAPES: dict[str, dict[str, Sequence[str]]] = {
    "append": {},
    "append_partitions": {"partition": ["p"]},
    "key": {"key": ["k"]},
    "key_partitions": {"key": ["p", "k"], "partition": ["p"]},
}


def make_warehouse(scratch: Path) -> Path:
    folder = scratch / "warehouse"
    folder.mkdir()
    if SERVER_USER:
        shutil.chown(folder, SERVER_USER)
    return folder


def files_below(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def array(names: Sequence[str]) -> str:
    return f"ARRAY[{', '.join(map(quote, names))}]::text[]"


def create(
    db: Session,
    name: str = "t",
    columns: str = COLUMNS,
    *,
    key: Sequence[str] = (),
    partition: Sequence[str] = (),
    options: dict[str, object] | None = None,
) -> None:
    """Makes a foreign table on the server `cold`, and its Paimon table in the database `made`."""
    db.execute(f"CREATE FOREIGN TABLE {name} ({columns}) SERVER cold OPTIONS (database 'made')")
    db.execute(
        f"SELECT paimon_create_table('{name}', {array(key)}, {array(partition)}, {quote(json.dumps(options or {}))})"
    )


def series(first: int, last: int, value: object = 0) -> str:
    """Rows of COLUMNS."""
    return f"SELECT k, k % 3, {value}, 'row ' || k FROM generate_series({first}, {last}) AS k"


def contents(db: Session, table: str = "t") -> list[str]:
    return sorted(row for (row,) in db.rows(f"SELECT x::text FROM {table} AS x"))


def assert_only_live_files(db: Session, folder: Path, table: str = "t") -> None:
    """After all but the newest snapshot have expired, a table's folder holds nothing that it does not name."""
    names = [Path(name).name for name in files_below(folder)]
    live = [Path(path).name for (path,) in db.rows(f"SELECT file_path FROM paimon_files('{table}')")]
    manifests = [name for (name,) in db.rows(f"SELECT file_name FROM paimon_manifests('{table}')")]
    (lists,) = db.rows(f"SELECT base_manifest_list, delta_manifest_list FROM paimon_snapshots('{table}')")
    others = [name for name in names if not name.startswith(("schema-", "snapshot-", "LATEST", "EARLIEST"))]
    assert sorted(others) == sorted([*live, *manifests, *lists])


class Twins:
    """A Paimon table of one of SHAPES, and a heap table that gets the same random changes."""

    def __init__(self, db: Session, shape: str, seed: object, name: str = "t") -> None:
        self.db, self.rng, self.name, self.twin = db, Random(f"{shape} {seed}"), name, f"{name}_twin"
        self.key = SHAPES[shape].get("key", ())
        options: dict[str, object] = {"target-file-size": "8 kb"} | ({"bucket": 3} if self.key else {})
        create(db, name, key=self.key, partition=SHAPES[shape].get("partition", ()), options=options)
        db.execute(f"CREATE TABLE {self.twin} ({COLUMNS})")

    def both(self, statement: str) -> None:
        """Runs a statement in which $t is the table. It must report, and return, the same for both."""
        results = [self.db.execute(statement.replace("$t", table)) for table in (self.name, self.twin)]
        ours, theirs = (
            (done.rowcount, sorted(done.fetchall(), key=repr) if done.description else []) for done in results
        )
        assert ours == theirs, statement

    def insert(self) -> None:
        rng = self.rng
        first, count = rng.randrange(3000), rng.choice((1, 5, 200, 2500))
        value = f"CASE WHEN k % 11 <> 0 THEN k::bigint * {rng.randrange(1000)} END"
        rows = f"{series(first, first + count, value)} ORDER BY hashint4(k)"
        if self.key:
            self.db.execute(f"DELETE FROM {self.twin} WHERE k BETWEEN {first} AND {first + count}")
        self.both(f"INSERT INTO $t {rows}")

    def change(self) -> None:
        rng = self.rng
        low = rng.randrange(4000)
        some = rng.choice((f"k = {low}", f"k BETWEEN {low} AND {low + 700}", f"k % 7 = {low % 7}", "v IS NULL"))
        join = f"generate_series({low}, {low + 90}) AS g WHERE k = g / 3 * 3"  # finds each row up to three times
        self.both(
            rng.choice(
                (
                    f"DELETE FROM $t WHERE {some} RETURNING k, v",
                    f"DELETE FROM $t USING {join}",
                    f"UPDATE $t SET v = coalesce(v, 0) + 1, s = md5(s) WHERE {some} RETURNING *",
                    f"UPDATE $t SET v = v + 1 FROM {join}",
                    f"UPDATE $t AS a SET v = (SELECT count(*) FROM $t AS b WHERE b.k % 50 = a.k % 50) WHERE k / 20 = {low // 20}",
                )
            )
        )

    def steps(self, count: int, depth: int = 0) -> None:
        for _ in range(count):
            choice = self.rng.random()
            if choice < 0.2 and depth < 3:
                with self.db.transaction(force_rollback=self.rng.random() < 0.4):
                    self.steps(self.rng.randrange(1, 5), depth + 1)
            elif choice < 0.55:
                self.insert()
            elif choice < 0.85:
                self.change()
            elif choice < 0.87:
                self.both("TRUNCATE $t")
            elif choice < 0.94 and depth == 0:
                self.db.execute(f"SELECT paimon_compact('{self.name}', {self.rng.random() < 0.3})")
            else:
                self.check()

    def check(self) -> None:
        low = self.rng.randrange(4000)
        self.both("SELECT * FROM $t")
        self.both("SELECT count(*), count(v), min(k), max(v) FROM $t")
        self.both(f"SELECT * FROM $t WHERE k IN ({low}, {low + 1}, {low + 500})")
        self.both(f"SELECT count(*) FROM $t WHERE p = {low % 3} AND s > 'row {low}' AND v < {low * 300}")


def write_for_a_while(
    session: Session, table: str, number: int, rounds: int, may_conflict: bool
) -> tuple[list[int], int]:
    """Adds rows of its own and raises the shared row 0. Returns the keys that were committed, and the raises."""
    rng, keys, raises = Random(number), [], 0
    for key in range(number * 1000 + 1, number * 1000 + 1 + rounds):
        is_kept, is_raised = rng.random() < 0.8, rng.random() < 0.4
        try:
            if rng.random() < 0.15:
                session.execute(f"SELECT paimon_compact('{table}', true)")
            with session.transaction(force_rollback=not is_kept):
                if is_raised:
                    session.execute(f"UPDATE {table} SET v = v + 1 WHERE k = 0")
                session.execute(f"INSERT INTO {table} VALUES ({key})")
                assert session.value(f"SELECT count(*) FROM {table} WHERE k IN (0, {key})") == 2
        except psycopg.errors.SerializationFailure:
            if not may_conflict:
                raise
            continue
        keys += [key] * is_kept
        raises += is_kept and is_raised
    return keys, raises


def race_writers(db: Session, connect: Callable[[], Session], tables: Sequence[str], rounds: int) -> None:
    """Has eight sessions change the empty table t at once, each under one of its names.

    Only if there is more than one name may they conflict, instead of waiting for each other.
    """

    def run(number: int) -> tuple[list[int], int]:
        with connect() as session:
            return write_for_a_while(session, tables[number % len(tables)], number, rounds, len(tables) > 1)

    db.execute(f"INSERT INTO t {series(0, 0)}")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(run, range(8)))
    keys = sorted(key for committed, _ in results for key in committed)
    assert len(keys) >= rounds
    assert db.rows("SELECT k FROM t WHERE k > 0 ORDER BY k") == [(key,) for key in keys]
    assert db.rows("SELECT v FROM t WHERE k = 0") == [(sum(raises for _, raises in results),)]


# One column of each type that can be written, as expressions of an integer n.
VALUES = {
    "boolean": "n % 3 = 0",
    "smallint": "(n % 65536 - 32768)",
    "integer": "hashint4(n)",
    "bigint": "hashint4extended(n / 4, 0)",
    "real": "(ARRAY['NaN', '-0', '0', 'Infinity', '-1e-45', n::text])[n % 6 + 1]",
    "double precision": "n / 7.0 - 100",
    "numeric(9,2)": "(n - 500) * 3.07",
    "numeric(18,0)": "hashint4extended(n, 1) / 10",
    "numeric(20,19)": "hashint4extended(n, 1) * 0.000000000000000001",
    "numeric(38,10)": "hashint4extended(n, 2)::numeric * 1000000.0000000007",
    "date": "date '2000-01-01' + hashint4(n) % 600000",
    "time(3)": "time '00:00' + n * interval '1.001 s'",
    "timestamp(0)": "timestamp '1969-12-31' + n * interval '7 s'",
    "timestamp": "timestamp '1970-01-01' + hashint4(n) * interval '1.000001 s'",
    "timestamptz(3)": "timestamptz '1900-01-01' + n * interval '1.001 s'",
    "timestamptz": "timestamptz '2024-01-01' + n * interval '0.000013 s'",
    "text": "repeat(chr(97 + n % 5) || 'é' || chr(1114111 - n % 2), n % 40)",
    "varchar(40)": "md5(n::text)",
    "char(5)": "(n % 100)::text",
    "bytea": "decode(repeat('ff', n % 70) || md5((n % 9)::text), 'hex')",
    "integer[]": "(ARRAY[n, NULL, -n])[1:n % 4]",
    "text[]": "(ARRAY['', NULL, md5(n::text)])[1:n % 4]",
    "numeric(30,3)[]": "ARRAY[n / 8.0]",
    "jsonb": "(ARRAY[jsonb_build_object('n', n, 'é', jsonb_build_array(1.50, -1e30, null, true, '{}'::jsonb), 'a', md5(n::text)), '[]', 'null', '\"\"', '0.001'])[n % 5 + 1]",
    "uuid": "md5(n::text)",
    "interval": "n * interval '-1 month 2 days -3.000004 s'",
    "inet": "'10.0.0.0/8'::inet + n",
    "numeric": "CASE n % 50 WHEN 0 THEN 'NaN' WHEN 2 THEN '-Infinity' WHEN 3 THEN 1e50 ELSE round(n / 7.0, n % 30) END",
    "tstzrange": "tstzrange(timestamptz '2024-02-01' + n * interval '1.5 s', NULL)",
}


def typed_columns(types: Sequence[str]) -> str:
    return ", ".join(["n int", *(f"c{i} {type_}" for i, type_ in enumerate(types))])


def typed_rows(types: Sequence[str], count: int) -> str:
    """Each column has scattered NULLs of its own, and all have a long stretch of them."""
    values = (
        f"(CASE WHEN n % {i + 5} <> 1 AND n NOT BETWEEN 19000 AND 41000 THEN {VALUES[type_]} END)::{type_}"
        for i, type_ in enumerate(types)
    )
    return f"SELECT n, {', '.join(values)} FROM generate_series(1, {count}) AS n"
