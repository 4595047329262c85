"""Java Paimon and pypaimon read what we write, and we go on writing after Java's compaction and expiry."""

import json
import subprocess

import pytest
from peers import LAKE, on_local_disk, on_s3, through_rest

from support.heap import Loader
from support.remote_warehouse import remote_warehouse
from support.writing import SHAPES, VALUES, Twins, contents, create, series, typed_columns, typed_rows

# Java's rows are loaded into the types that an import declares, and the others would come as text.
TYPES = [type_ for type_ in VALUES if type_ not in ("uuid", "interval", "inet", "numeric", "tstzrange")]


EVERYWHERE = pytest.mark.parametrize("peers", [on_local_disk, on_s3, through_rest], indirect=True)


@pytest.fixture
def peers(db, scratch, request):
    with getattr(request, "param", on_local_disk)(db, scratch) as made:
        yield made


def assert_java_reads(db, peers, twins):
    """`twins` names, for each Paimon table, the heap table that has its rows."""
    views = peers.java_reads()
    for name, twin in twins.items():
        db.execute("DROP TABLE IF EXISTS from_java")
        Loader(db).load("from_java", views[name]["fields"], views[name]["rows"])
        assert contents(db, "from_java") == contents(db, twin), name


def assert_others_read(db, peers, all_twins):
    assert_java_reads(db, peers, {twins.name: twins.twin for twins in all_twins})
    tables = peers.pypaimon_reads()
    for twins in all_twins:
        assert sorted(map(tuple, tables[twins.name]), key=repr) == sorted(db.rows(f"TABLE {twins.twin}"), key=repr)


def changed_twins(db, seed, steps):
    all_twins = [Twins(db, shape, seed, shape) for shape in SHAPES]
    for twins in all_twins:
        twins.steps(steps)
        twins.insert()
    return all_twins


def test_every_type(db, peers):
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
    assert_java_reads(db, peers, {"plain": "twin", "keyed": "twin", "days": "days_twin"})

    tables = peers.pypaimon_reads()
    assert tables["days"] == [["2024-01-15", "2024-01-15 10:30:00", True, 1]]
    for row, expected in zip(sorted(tables["keyed"]), db.rows("TABLE twin ORDER BY n"), strict=True):
        for type_, value, wanted in zip(["integer", *TYPES], row, expected, strict=True):
            if type_ in ("boolean", "smallint", "integer", "bigint", "text", "integer[]", "text[]") or wanted is None:
                assert value == wanted or type_ == "jsonb"
            elif type_.startswith(("numeric(", "date")) and not type_.endswith("]"):
                assert value == str(wanted)


@pytest.mark.thorough
@EVERYWHERE
def test_taking_turns_with_java(db, peers, pytestconfig):
    all_twins = changed_twins(db, pytestconfig.getoption("seed"), 12)
    for twins in all_twins:
        twins.insert()  # so that there is something to compact
    assert_others_read(db, peers, all_twins)
    full = {"op": "compact", "full": True}
    small = {"op": "compact_small_files", "options": {"compaction.min.file-num": 2, "target-file-size": "1 mb"}}
    tag_and_expire = [{"op": "tag", "name": "kept"}, {"op": "compact_manifests"}, {"op": "expire"}]
    peers.java_writes({twins.name: [full if twins.key else small, *tag_and_expire] for twins in all_twins})
    for twins in all_twins:
        assert db.rows(f"SELECT commit_kind FROM paimon_snapshots('{twins.name}')") == [("COMPACT",)]
        rewritten = f"SELECT count(*) FROM paimon_files('{twins.name}') WHERE file_path NOT LIKE '%/data-paimon_fdw-%'"
        assert db.value(rewritten) > 0
        tagged = contents(db, twins.twin)
        twins.check()
        twins.steps(8)
        db.execute(
            f"SELECT paimon_compact('{twins.name}', true), paimon_expire_snapshots('{twins.name}', 1, 'infinity')"
        )
        db.execute(f"SELECT paimon_cache_reset(); ALTER FOREIGN TABLE {twins.name} OPTIONS (tag 'kept')")
        assert contents(db, twins.name) == tagged
        db.execute(f"ALTER FOREIGN TABLE {twins.name} OPTIONS (DROP tag)")
    all_twins[0].both("ALTER TABLE $t ADD COLUMN more int[]")
    all_twins[0].both("INSERT INTO $t (k, more) VALUES (1, '{1,2}')")
    assert_others_read(db, peers, all_twins)


@pytest.mark.thorough
@EVERYWHERE
def test_javas_rows_end_our_writing(db, peers):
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
    peers.java_writes(steps)
    for name in steps:
        assert "Another program has added rows" in db.error(f"INSERT INTO {name} VALUES (9)").message_detail
    assert db.value("SELECT s FROM compacted WHERE k = 1") == "Java's"


@pytest.mark.thorough
def test_the_newest_release_understands_our_requests(db, scratch):
    """The catalog of the other tests is a release behind."""
    with remote_warehouse(db, scratch, "rest") as remote:
        create(db, partition=["p"])
        db.execute(f"INSERT INTO t {series(1, 3)}")
        db.execute("ALTER TABLE t ADD COLUMN more int[]")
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
