"""paimon_sync(), on copies of fixture tables whose schemas change as a writer would change them."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support import fixtures
from support.edits import Fields, write_schema
from support.session import Row, Session


class Lake:
    """The database `shop`, which starts with the table customers(id, name, country, address, interests)."""

    def __init__(self, db: Session, folder: Path) -> None:
        self.db, self.folder = db, folder
        self.add_table("customers")
        db.create_server(folder, "copy")

    def add_table(self, name: str, source: str = "sales.customers") -> None:
        fixtures.copy_table(source, self.folder, f"shop.{name}")

    def alter(self, change: Callable[[Fields], object], table: str = "customers") -> None:
        write_schema(self.folder / "shop.db" / table, change)

    def rename(self, **names: str) -> None:
        self.alter(lambda fields: [fields[old].update(name=new) for old, new in names.items()])

    def add(self, name: str, type_: str, id_: int, **more: str) -> None:
        self.alter(lambda fields: fields.update({name: {"id": id_, "name": name, "type": type_, **more}}))

    def retype(self, name: str, type_: str) -> None:
        self.alter(lambda fields: fields[name].update(type=type_))

    def drop(self, name: str) -> None:
        self.alter(lambda fields: fields.pop(name))

    def attach(self, **options: object) -> None:
        self.db.attach("shop", server="copy", **options)

    def sync(self, arguments: str = "") -> list[Row]:
        return self.db.rows(f"SELECT * FROM paimon_sync('copy', 'shop', 'public'{arguments and ', '}{arguments})")

    def columns(self, relation: str = "customers") -> dict[str, str]:
        query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
        return dict(
            self.db.rows(f"{query} WHERE attrelid = '{relation}'::regclass AND attnum > 0 AND NOT attisdropped")
        )


@pytest.fixture
def lake(db: Session, scratch: Path) -> Lake:
    return Lake(db, scratch)


def test_changes_apply_in_place_and_only_once(lake: Lake, db: Session) -> None:
    lake.attach()
    db.execute("GRANT SELECT (country) ON customers TO pg_monitor")
    countries = db.rows("SELECT id, country FROM customers ORDER BY id")
    assert lake.sync() == []

    lake.rename(country="land")
    lake.add("score", "DECIMAL(5, 1)", 20, description="Out of ten")
    lake.add_table("visits", "sales.page_views")
    before, planned = lake.columns(), lake.sync("dry_run => true")
    assert lake.columns() == before and db.value("SELECT to_regclass('visits')") is None

    assert lake.sync() == planned
    assert planned == [
        ("customers", "land", "rename", "was country"),
        ("customers", "score", "add", "numeric(5,1)"),
        ("visits", None, "add", None),
    ]
    assert db.rows("SELECT id, land FROM customers WHERE score IS NULL ORDER BY id") == countries
    assert db.value("SELECT has_column_privilege('pg_monitor', 'customers', 'land', 'SELECT')")
    assert db.value("SELECT col_description('customers'::regclass, 6)") == "Out of ten"
    assert lake.sync() == []


def test_swapped_names_follow_their_fields(lake: Lake, db: Session) -> None:
    lake.attach()
    db.execute("CREATE VIEW names AS SELECT id, name FROM customers")
    names = db.rows("SELECT * FROM names ORDER BY id")
    for _ in range(2):
        lake.rename(name="country", country="name")
        assert [line[2] for line in lake.sync()] == ["rename", "rename"]
        assert db.rows("SELECT * FROM names ORDER BY id") == names


def test_a_view_holds_back_a_type_change(lake: Lake, db: Session) -> None:
    lake.add("score", "INT", 20)
    lake.attach()
    db.execute("CREATE VIEW scores AS SELECT score FROM customers")
    lake.retype("score", "BIGINT")
    assert lake.sync() == [("customers", "score", "skip", "integer to bigint: used by view scores")]
    assert len(db.rows("SELECT * FROM scores")) == 400

    db.execute("DROP VIEW scores")
    assert lake.sync() == [("customers", "score", "retype", "integer to bigint")]
    assert lake.columns()["score"] == "bigint"


def test_nothing_is_dropped_unless_asked(lake: Lake, db: Session) -> None:
    lake.add_table("gone")
    lake.attach()
    db.execute("CREATE VIEW names AS SELECT name FROM customers")
    lake.drop("name")
    lake.drop("country")
    shutil.rmtree(lake.folder / "shop.db" / "gone")

    assert [line[2] for line in lake.sync()] == ["missing"] * 3
    assert lake.sync("drop_missing => true") == [
        ("customers", "name", "missing", "used by view names"),
        ("customers", "country", "drop", None),
        ("gone", None, "drop", None),
    ]
    assert "country" not in lake.columns() and db.value("SELECT to_regclass('gone')") is None


def test_a_rename_yields_to_a_column_that_stays(lake: Lake, db: Session) -> None:
    lake.attach()
    countries = db.rows("SELECT country FROM customers ORDER BY id")
    lake.drop("name")
    lake.rename(country="name")
    assert lake.sync() == [
        ("customers", "name", "missing", None),
        ("customers", "country", "rename", "keeps its name, and reads name"),
    ]
    assert db.rows("SELECT country FROM customers ORDER BY id") == countries


def test_the_options_of_the_import_are_honoured(lake: Lake, db: Session) -> None:
    lake.attach(collation="C", lower_case="true", views="reports", max_staleness="1h")
    lake.rename(country="Land")
    lake.add("NickName", "STRING", 20)
    lake.add_table("Visits", "sales.page_views")
    lake.sync()

    assert lake.columns() == lake.columns("reports.customers")
    assert {"land", "nickname"} <= set(lake.columns())
    assert db.value("SELECT count(land) + count(nickname) FROM reports.customers") == 400
    assert db.value("SELECT collation for (nickname) FROM customers") == '"C"'
    assert db.value("SELECT collation for (page) FROM reports.visits") == '"C"'
    assert "max_staleness=1h" in db.value("SELECT ftoptions FROM pg_foreign_table WHERE ftrelid = 'visits'::regclass")

    db.execute("DROP VIEW reports.visits")
    assert lake.sync() == [("visits", None, "add", "view reports.visits")]


def test_no_view_is_made_of_another_roles_table(lake: Lake, db: Session) -> None:
    lake.attach(views="reports")
    db.execute("DROP VIEW reports.customers; ALTER FOREIGN TABLE customers OWNER TO pg_monitor")
    assert lake.sync() == [("customers", None, "skip", "view reports.customers: only the table's owner makes it")]
    assert db.value("SELECT to_regclass('reports.customers')") is None


def test_a_view_that_was_edited_is_left_alone(lake: Lake, db: Session) -> None:
    lake.attach(views="reports")
    db.execute("CREATE OR REPLACE VIEW reports.customers AS SELECT * FROM public.customers WHERE id < 10")
    lake.add("score", "INT", 20)
    lake.sync()
    assert db.value("SELECT count(*) FROM reports.customers") == 9


def test_a_table_written_by_hand_keeps_its_shape(lake: Lake, db: Session) -> None:
    db.execute(
        """CREATE FOREIGN TABLE people (id bigint, who varchar(80) OPTIONS (column_name 'name'), country text)
           SERVER copy OPTIONS (database 'shop', "table" 'customers')"""
    )
    rows = db.rows("SELECT * FROM people ORDER BY id")
    lake.rename(name="full_name", country="land")
    lake.add("secret", "STRING", 20)
    lake.sync()
    assert lake.columns("people") == {"id": "bigint", "who": "character varying(80)", "land": "text"}
    assert db.rows("SELECT * FROM people ORDER BY id") == rows


def test_an_imported_table_keeps_the_types_that_were_chosen(lake: Lake, db: Session) -> None:
    lake.attach()
    db.execute("ALTER FOREIGN TABLE customers ALTER id TYPE bigint, ALTER name TYPE bytea, ALTER country TYPE char(2)")
    chosen = lake.columns()
    lake.add("score", "INT", 20)
    assert lake.sync() == [("customers", "score", "add", "integer")]
    assert lake.columns() == chosen | {"score": "integer"}

    lake.retype("country", "INT")
    assert lake.sync() == [("customers", "country", "retype", "character(2) to integer")]


def test_one_table_does_not_stop_the_others(lake: Lake, db: Session) -> None:
    lake.add_table("broken")
    lake.attach()
    (lake.folder / "shop.db" / "broken" / "schema" / "schema-1").write_text("{")
    lake.add("score", "INT", 20)
    lake.add_table("taken")
    lake.add_table("unwanted")
    db.execute("CREATE TABLE taken ()")

    assert [line[:3] for line in lake.sync("add_tables => false")] == [
        ("broken", None, "skip"),
        ("customers", "score", "add"),
    ]
    assert ("taken", None, "skip", "another relation has its name") in lake.sync()


def test_time_travel_in_the_session_changes_nothing(lake: Lake, db: Session) -> None:
    lake.add("score", "INT", 20)
    lake.attach()
    db.execute("SET paimon_fdw.as_of = '2999-01-01'")
    assert lake.sync("drop_missing => true") == []


@pytest.fixture
def other(db: Session) -> Iterator[str]:
    """A role that may import into `public`."""
    role = f"other_{db.info.dbname}"
    db.execute(f"CREATE ROLE {role}; GRANT ALL ON SCHEMA public TO {role}")
    yield role
    db.execute(f"RESET ROLE; DROP OWNED BY {role} CASCADE; DROP ROLE {role}")


def import_as(lake: Lake, role: str, table: str, **options: object) -> None:
    lake.db.execute(f"GRANT USAGE ON FOREIGN SERVER copy TO {role}; SET ROLE {role}")
    lake.db.attach("shop", table, server="copy", **options)
    lake.db.execute("RESET ROLE")


def test_no_options_are_taken_from_another_roles_table(lake: Lake, db: Session, other: str) -> None:
    import_as(lake, other, "customers", shard="1/2")
    lake.add_table("second")
    assert lake.sync() == [("second", None, "skip", f"only role {other} adds tables with the options of its import")]

    db.attach("shop", "second", server="copy", max_staleness="1h")
    lake.add_table("third")
    assert lake.sync() == [("third", None, "add", None)]
    options = db.value("SELECT ftoptions FROM pg_foreign_table WHERE ftrelid = 'third'::regclass")
    assert "max_staleness=1h" in options and "shard=1/2" not in options


def test_another_roles_code_does_not_run_as_the_caller(lake: Lake, db: Session, other: str) -> None:
    """Retyping a column checks the constraints of the table's children again."""
    lake.add("score", "INT", 20)
    import_as(lake, other, "customers")
    db.execute(f"""SET ROLE {other};
        CREATE FUNCTION tell(bigint) RETURNS boolean LANGUAGE plpgsql
            AS $$ BEGIN RAISE WARNING '%', current_user; RETURN true; END $$;
        CREATE TABLE child (CHECK (tell(score))) INHERITS (customers); INSERT INTO child (id) VALUES (1); RESET ROLE""")
    roles: list[str | None] = []
    db.add_notice_handler(lambda notice: roles.append(notice.message_primary))
    lake.retype("score", "BIGINT")
    assert lake.sync() == [("customers", "score", "retype", "integer to bigint")]
    assert roles == [other] and db.value("SELECT current_user") == "postgres"


def test_a_type_widens_under_the_imports_own_view(lake: Lake, db: Session) -> None:
    lake.add("score", "INT", 20, description="Out of ten")
    lake.add("price", "DECIMAL(5, 1)", 21)
    lake.attach(views="reports", collation="C")
    db.execute("""GRANT SELECT ON reports.customers TO pg_monitor; CREATE VIEW names AS SELECT name FROM reports.customers;
        GRANT SELECT (score) ON reports.customers TO pg_signal_backend WITH GRANT OPTION""")
    kept = """SELECT relacl, attacl, col_description(oid, attnum) FROM pg_class JOIN pg_attribute ON attrelid = oid
              WHERE oid = 'reports.customers'::regclass ORDER BY attnum"""
    before = db.rows(kept)
    lake.rename(score="points")
    lake.retype("points", "BIGINT")
    lake.retype("price", "DECIMAL(9, 2)")
    planned = lake.sync("dry_run => true")
    assert [line[2] for line in planned] == ["rename", "retype", "retype"] and lake.sync() == planned
    assert lake.columns("reports.customers") == lake.columns() and lake.columns()["points"] == "bigint"
    assert db.rows(kept) == before and db.value("SELECT count(name) FROM names") == 400

    lake.retype("points", "STRING")
    lake.retype("id", "BIGINT")
    assert [line[2] for line in lake.sync()] == ["retype", "retype"]
    assert db.value("SELECT collation for (points) FROM reports.customers") == '"C"'
    assert db.rows("SELECT * FROM reports.customers ORDER BY id") == db.rows("SELECT * FROM customers ORDER BY id")

    db.execute("CREATE VIEW prices AS SELECT price FROM reports.customers")
    lake.retype("price", "DECIMAL(12, 2)")
    assert lake.sync() == [("customers", "price", "skip", "numeric(9,2) to numeric(12,2): used by view prices")]


def partition(db: Session, table: str, bounds: str) -> None:
    db.execute(f"""CREATE FOREIGN TABLE {table} PARTITION OF people FOR VALUES {bounds}
                   SERVER copy OPTIONS (database 'shop')""")


@pytest.fixture
def people(lake: Lake, db: Session) -> None:
    """A parent with a heap partition, and `customers` as another."""
    db.execute("""CREATE TABLE people (id int, name text, country text, address jsonb, interests text[]) PARTITION BY RANGE (id);
        CREATE TABLE hot PARTITION OF people FOR VALUES FROM (1000) TO (2000); INSERT INTO hot (id, name) VALUES (1000, 'hot')""")
    partition(db, "customers", "FROM (0) TO (1000)")


@pytest.mark.usefixtures("people")
def test_a_partitions_new_column_goes_to_the_parent(lake: Lake, db: Session) -> None:
    lake.add("score", "INT", 20)
    planned = lake.sync("dry_run => true")
    assert planned == [("customers", "score", "add", "integer, to public.people")] and lake.sync() == planned
    assert db.rows("SELECT count(*), count(score) FROM people") == [(401, 0)]
    assert lake.sync() == []


@pytest.mark.usefixtures("people")
def test_the_parent_gains_only_what_every_partition_can_read(lake: Lake, db: Session) -> None:
    lake.add_table("older")
    partition(db, "older", "FROM (MINVALUE) TO (0)")
    lake.add("score", "INT", 20)
    assert lake.sync() == [("customers", "score", "skip", "partition public.older could not read it")]
    lake.alter(lambda fields: fields.update(score={"id": 20, "name": "score", "type": "INT"}), "older")
    assert lake.sync() == [("customers", "score", "add", "integer, to public.people")]
    assert db.value("SELECT count(score) FROM people") == 0


@pytest.mark.usefixtures("people")
def test_a_partition_keeps_the_parents_names_and_types(lake: Lake, db: Session) -> None:
    rows = db.rows("SELECT id, country FROM people ORDER BY id")
    lake.rename(country="land")
    lake.retype("id", "BIGINT")
    assert lake.sync() == [
        ("customers", "country", "rename", "keeps its name, and reads land"),
        ("customers", "id", "skip", "integer to bigint: used by the parent table"),
    ]
    assert db.rows("SELECT id, country FROM people ORDER BY id") == rows

    db.execute("ALTER TABLE people ADD COLUMN score bigint")
    assert ("customers", "score", "missing", "used by the parent table") in lake.sync("drop_missing => true")
    lake.add("score", "INT", 20)
    assert [line for line in lake.sync() if line[1] == "score"] == []
    assert db.value("SELECT count(score) FROM people") == 0


def test_an_imported_partition_hands_its_column_name_down(lake: Lake, db: Session) -> None:
    lake.attach(lower_case="true")
    db.execute(
        "CREATE TABLE people (LIKE customers) PARTITION BY RANGE (id); ALTER TABLE people ATTACH PARTITION customers DEFAULT"
    )
    lake.add("NickName", "STRING", 20)
    assert lake.sync() == [("customers", "nickname", "add", "text, to public.people")]
    assert db.value("SELECT count(nickname) FROM people") == 0


@pytest.mark.parametrize("name", ["county", "something_else"])
def test_the_hint_for_a_renamed_column_names_sync(lake: Lake, db: Session, name: str) -> None:
    lake.attach()
    lake.rename(country=name)
    assert "paimon_sync" in str(db.error("SELECT country FROM customers").message_hint)


def test_sync_never_makes_a_partition_write_a_column(lake: Lake, db: Session) -> None:
    lake.attach(lower_case="true")
    db.execute("ALTER SERVER copy OPTIONS (ADD updatable 'true')")
    db.execute("CREATE TABLE people (LIKE customers) PARTITION BY RANGE (id)")
    db.execute("ALTER TABLE people ATTACH PARTITION customers DEFAULT")
    lake.add("NickName", "STRING", 20)
    assert lake.sync() == [("customers", "nickname", "skip", "partition public.customers could not read it")]
