"""Java Paimon and pypaimon read what we write, and we go on writing after Java's compaction and expiry."""

import json
import shutil
import subprocess

import pytest

from support.cluster import SERVER_USER
from support.fixtures import ROOT
from support.heap import Loader
from support.remote_warehouse import remote_warehouse
from support.writing import (
    SHAPES,
    VALUES,
    Twins,
    contents,
    create,
    make_warehouse,
    series,
    typed_columns,
    typed_rows,
)

LAKE = ROOT / "test/lake/lake"

# Java's rows are loaded into the types that an import declares, and the others would come as text.
TYPES = [type_ for type_ in VALUES if type_ not in ("uuid", "interval", "inet")]


@pytest.fixture
def cold(db, scratch):
    folder = make_warehouse(scratch)
    db.create_server(folder, "cold", updatable="true")
    return folder


def java_writes(warehouse, steps_of_tables):
    recipes = "".join(
        json.dumps({"database": "made", "table": table, "steps": steps}) + "\n"
        for table, steps in steps_of_tables.items()
    )
    done = subprocess.run(
        [LAKE, "write", warehouse, "/dev/stdin"], input=recipes, text=True, capture_output=True, check=True
    )
    assert "rejected" not in done.stderr, done.stderr
    if SERVER_USER:
        subprocess.run(["chown", "-R", SERVER_USER, warehouse], check=True)


def assert_java_reads(db, warehouse, twins):
    """`twins` names, for each Paimon table, the heap table that has its rows."""
    out = warehouse.parent / "read"
    shutil.rmtree(out, ignore_errors=True)
    subprocess.run([LAKE, "read", warehouse, out], check=True)
    for name, twin in twins.items():
        view = json.loads((out / f"made/{name}.json").read_text())["views"][0]
        db.execute("DROP TABLE IF EXISTS from_java")
        Loader(db).load("from_java", view["fields"], view["rows"])
        assert contents(db, "from_java") == contents(db, twin), name


def pypaimon_reads(warehouse):
    reader = ["test/tools/python", "test/fixtures/requirements.txt", "test/support/pypaimon_reader.py"]
    return json.loads(subprocess.check_output([*reader, warehouse, "made"], cwd=ROOT))


def assert_others_read(db, warehouse, all_twins):
    assert_java_reads(db, warehouse, {twins.name: twins.twin for twins in all_twins})
    tables = pypaimon_reads(warehouse)
    for twins in all_twins:
        assert sorted(map(tuple, tables[twins.name]), key=repr) == sorted(db.rows(f"TABLE {twins.twin}"), key=repr)


def changed_twins(db, seed, steps):
    all_twins = [Twins(db, shape, seed, shape) for shape in SHAPES]
    for twins in all_twins:
        twins.steps(steps)
        twins.insert()
    return all_twins


def test_every_type(db, cold):
    rows = typed_rows(TYPES, 600).replace("1.50", "1.5")  # Java prints a variant's numbers without such zeros
    db.execute(f"CREATE TABLE twin ({typed_columns(TYPES)}); INSERT INTO twin {rows}")
    for name, key in {"plain": [], "keyed": ["n"]}.items():
        create(db, name, typed_columns(TYPES), key=key)
        db.execute(f"INSERT INTO {name} TABLE twin")
    create(db, "days", "day date, moment timestamp, flag boolean, n int", partition=["day", "moment", "flag"])
    db.execute(
        "CREATE TABLE days_twin (LIKE days); INSERT INTO days_twin VALUES ('2024-01-15', '2024-01-15 10:30', true, 1)"
    )
    db.execute("INSERT INTO days TABLE days_twin")
    assert_java_reads(db, cold, {"plain": "twin", "keyed": "twin", "days": "days_twin"})

    tables = pypaimon_reads(cold)
    assert tables["days"] == [["2024-01-15", "2024-01-15 10:30:00", True, 1]]
    for row, expected in zip(sorted(tables["keyed"]), db.rows("TABLE twin ORDER BY n"), strict=True):
        for type_, value, wanted in zip(["integer", *TYPES], row, expected, strict=True):
            if type_ in ("boolean", "smallint", "integer", "bigint", "text", "integer[]", "text[]") or wanted is None:
                assert value == wanted or type_ == "jsonb"
            elif type_.startswith(("numeric(", "date")) and not type_.endswith("]"):
                assert value == str(wanted)


@pytest.mark.thorough
def test_taking_turns_with_java(db, cold, pytestconfig):
    all_twins = changed_twins(db, pytestconfig.getoption("seed"), 12)
    assert_others_read(db, cold, all_twins)
    compact = {"op": "compact", "full": True, "options": {"compaction.min.file-num": 2}}
    tag_and_expire = [{"op": "tag", "name": "kept"}, {"op": "compact_manifests"}, {"op": "expire"}]
    java_writes(cold, {twins.name: [compact] * bool(twins.key) + tag_and_expire for twins in all_twins})
    for twins in all_twins:
        tagged = contents(db, twins.twin)
        twins.check()
        twins.steps(8)
        db.execute(
            f"SELECT paimon_compact('{twins.name}', true), paimon_expire_snapshots('{twins.name}', 1, 'infinity')"
        )
        db.execute(f"SELECT paimon_cache_reset(); ALTER FOREIGN TABLE {twins.name} OPTIONS (tag 'kept')")
        assert contents(db, twins.name) == tagged
    assert_others_read(db, cold, all_twins)


@pytest.mark.thorough
def test_javas_rows_end_our_writing(db, cold):
    """They are noticed in the snapshots, in the names of files and, once both are gone, in the sequence numbers."""
    write = {"op": "write", "rows": [["+I", None, [1, 1, 1, "Java's"]]]}
    steps = {
        "fresh": [write],
        "expired": [write, {"op": "compact_manifests"}, {"op": "expire"}],
        "compacted": [write, {"op": "compact", "full": True}, {"op": "expire"}],
    }
    for name in steps:
        create(db, name, key=["k"] if name == "compacted" else [])
        db.execute(f"INSERT INTO {name} {series(1, 3)}")
    java_writes(cold, steps)
    for name in steps:
        assert "Another program has added rows" in db.error(f"INSERT INTO {name} VALUES (9)").message_detail
    assert db.value("SELECT s FROM compacted WHERE k = 1") == "Java's"


@pytest.mark.thorough
@pytest.mark.parametrize("kind", ["s3", "rest"])
def test_remote_warehouses(db, scratch, kind, pytestconfig):
    """Java reads a copy of the files, since its plug-in for S3 is not at hand."""
    with remote_warehouse(db, scratch, kind) as remote:
        all_twins = changed_twins(db, pytestconfig.getoption("seed"), 6)
        all_twins[0].both("ALTER TABLE $t ADD COLUMN more int[]")
        assert_others_read(db, remote.files(), all_twins)
        if kind == "rest":
            assert_java_understands([request for request in remote.front.requests if request.method == "POST"])


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole.get(name), value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def assert_java_understands(requests):
    kinds = {"databases": "CreateDatabaseRequest", "tables": "CreateTableRequest", "commit": "CommitTableRequest"}
    lines = [
        f"{kinds.get(each.path.rpartition('/')[2], 'AlterTableRequest')} {each.body.decode()}\n" for each in requests
    ]
    assert len({line.split()[0] for line in lines}) == 4
    understood = subprocess.check_output([LAKE, "requests", "/dev/stdin"], input="".join(lines), text=True)
    for request, line in zip(requests, understood.splitlines(), strict=True):
        assert holds(json.loads(line), json.loads(request.body)), line
