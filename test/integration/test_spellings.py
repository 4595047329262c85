"""Options as people type them, and warehouses as they arrive after a copy."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest

from support import fixtures
from support.compare import check_table

CUSTOMERS = len(fixtures.java_rows("sales.customers"))


def test_warehouse_spellings(db, warehouse):
    db.attach("sales", "customers")
    for spelling in ("{}/", "{}//", "file:{}", "file://{}", "FILE://{}/", "  {} "):
        db.execute(f"ALTER SERVER lake OPTIONS (SET warehouse '{spelling.format(warehouse)}')")
        assert db.value("SELECT count(*) FROM customers") == CUSTOMERS, spelling


def test_case_and_blanks(db, warehouse):
    db.create_server(warehouse, "loud", metastore=" FileSystem ", max_staleness=" 5S ", writer_time_zone=" utc ")
    db.attach(
        "awkward", "invalid_text_parquet", server="loud", invalid_text="REPLACE ", snapshot_id=" 1", lower_case="TRUE"
    )
    assert db.value("SELECT s FROM invalid_text_parquet WHERE k = 2") == "a\ufffdb"


@pytest.fixture
def hourly(db, scratch):
    """The table `growing` gains the row n - 1 with its commit n, at n o'clock UTC on 5 March 2026."""
    table = fixtures.copy_table("effects.growing", scratch)
    for path in table.glob("snapshot/snapshot-*"):
        snapshot = json.loads(path.read_text())
        committed = datetime(2026, 3, 5, snapshot["id"], tzinfo=UTC)
        path.write_text(json.dumps(snapshot | {"timeMillis": int(committed.timestamp() * 1000)}))
    db.create_server(scratch, "copy")
    db.attach("effects", server="copy")


MOMENT = datetime(2026, 3, 5, 4, 30, tzinfo=UTC)
SECONDS = int(MOMENT.timestamp())
CLEAR_MOMENTS = [
    *["2026-03-05 04:30", " 2026-03-05 04:30:00.123 ", "2026-03-05T04:30:00Z", "2026-03-05 04:30:00 UTC"],
    *["2026/03/05 4:30 AM", "5 March 2026 04:30", "Mar-05-2026 04:30", "Thu Mar  5 05:30:00 CET 2026"],
    *["2026-03-05 12:30:00 Asia/Shanghai", "2026-03-05 12:30 Etc/GMT-8", "2026-03-04 23:30 EST5EDT"],
    *["2026-03-05 12:30 UTC+8", "2026-03-05T12:30:00GMT+08:00", "2026-03-04 23:30 utc -5"],
    *["Thu Mar 05 2026 12:30:00 GMT+0800", MOMENT.astimezone(timezone(timedelta(hours=8))).isoformat()],
    *["2026030504", "202603050430", "20260305043000", "20260305043000123", "20260305043000.5", "20260305T043000Z"],
    *["20260305123000+0800", SECONDS, f"{SECONDS}.25", SECONDS * 10**3, SECONDS * 10**6, SECONDS * 10**9],
]
UNCLEAR_MOMENTS = {
    "03/05/2026": "order of its year",
    "05.03.2026 04:30": "order of its year",
    "26-03-05": "order of its year",
    "2026-03-05 12:30 CST": "Several time zones",
    "2026-03-05 10:00 IST": "Several time zones",
    "2026-03-05 12:30 CST+8": "east or west",
    "2026-03-05 12:30 UTC8": "east or west",
    "2026-03-05 04:30.00": "hours and minutes",
    f"{SECONDS}0": "unit of that number",
}


@pytest.mark.usefixtures("hourly")
@pytest.mark.parametrize("style", ["ISO, MDY", "German, DMY"])
def test_timestamp_spellings(db, style):
    db.execute(f"SET datestyle = '{style}'")
    for spelling in CLEAR_MOMENTS:
        for command in (
            f"ALTER FOREIGN TABLE growing OPTIONS (as_of '{spelling}')",
            f"SET paimon_fdw.as_of = '{spelling}'",
        ):
            with db.transaction(force_rollback=True):
                db.execute(command)
                assert db.value("SELECT count(*) FROM growing") == 4, command


@pytest.mark.usefixtures("hourly")
def test_an_unclear_moment_is_refused(db):
    for spelling, cause in UNCLEAR_MOMENTS.items():
        assert cause in db.error(f"ALTER FOREIGN TABLE growing OPTIONS (as_of '{spelling}')").message_detail, spelling
        assert cause in db.error(f"SET paimon_fdw.as_of = '{spelling}'").message_detail, spelling
    for spelling in ("now", "yesterday 12:00"):
        assert "each time" in db.error(f"ALTER FOREIGN TABLE growing OPTIONS (as_of '{spelling}')").message_detail
    for spelling in ("4", "20261305043000", "2026-03", "infinity"):
        assert db.error(f"ALTER FOREIGN TABLE growing OPTIONS (as_of '{spelling}')").sqlstate == "HV024"


@pytest.mark.usefixtures("hourly")
def test_set_fixes_the_moment(db):
    db.execute("SET timezone = 'Asia/Shanghai'; SET paimon_fdw.as_of = '2026-03-05 12:30'; SET timezone = 'UTC'")
    assert db.value("SELECT count(*) FROM growing") == 4
    db.execute("SET timezone = 'Asia/Shanghai'")
    began = db.execute("SELECT now(), set_config('paimon_fdw.as_of', 'now', false)").fetchone()[0]
    assert (
        timedelta(0)
        <= began - db.value("SELECT current_setting('paimon_fdw.as_of')::timestamptz")
        < timedelta(milliseconds=1)
    )


@pytest.mark.parametrize(("name", "value"), [("as_of", "last week"), ("max_bytes_read", "10 gigabytes")])
def test_a_wrong_setting_from_before_the_library_was_loaded_is_not_ignored(cluster, database, db, name, value):
    db.attach("sales", "customers")
    with cluster.connect(database) as fresh:
        fresh.execute(f"SET paimon_fdw.{name} = '{value}'")
        assert [fresh.error("TABLE customers").sqlstate for _ in range(2)] == ["22023"] * 2
        fresh.execute(f"RESET paimon_fdw.{name}")
        assert fresh.value("SELECT count(*) FROM customers") == CUSTOMERS


def test_zone_spellings(db, scratch):
    tag = fixtures.copy_table("sales.orders", scratch) / "tag" / "tag-audit"
    tag.write_text(json.dumps(json.loads(tag.read_text()) | {"tagCreateTime": [2026, 9, 1, 8, 30]}))
    db.create_server(scratch, "copy", writer_time_zone="UTC")
    db.attach("sales", server="copy")
    for zone in ("Asia/Shanghai", "+08:00", "GMT+8", "UTC +8", "Etc/GMT-8"):
        db.execute(f"ALTER SERVER copy OPTIONS (SET writer_time_zone '{zone}')")
        assert db.value("SELECT create_time::text FROM paimon_tags('orders')") == "2026-09-01 00:30:00+00", zone
    for zone in ("8", "CST+8", "UT+8", "UTC8", "Asia/Shanghai+8"):
        assert db.error(f"ALTER SERVER copy OPTIONS (SET writer_time_zone '{zone}')").sqlstate == "HV024", zone


def notices_of(db, sql):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(f"{notice.message_primary} {notice.message_hint}"))
    db.execute(sql)
    return " ".join(notices)


def imported(db):
    return {name for (name,) in db.rows("SELECT relname FROM pg_class WHERE relkind = 'f'")}


def test_lists_of_tables(db, scratch):
    for name in ("Salaries", "Staff", "STAFF", "open"):
        fixtures.copy_table("effects.growing", scratch, f"hr.{name}")
    db.create_server(scratch, "own")
    for clause, tables in {
        "EXCEPT (Salaries)": {"Staff", "STAFF", "open"},
        'LIMIT TO (SALARIES, "Open", hr."Staff")': {"Salaries", "open", "Staff"},
    }.items():
        with db.transaction(force_rollback=True):
            assert notices_of(db, f"IMPORT FOREIGN SCHEMA hr {clause} FROM SERVER own INTO public") == ""
            assert imported(db) == tables
    assert (
        "ambiguous" in db.error("IMPORT FOREIGN SCHEMA hr EXCEPT (Staff) FROM SERVER own INTO public").message_primary
    )
    assert db.error("IMPORT FOREIGN SCHEMA hr LIMIT TO (sales.open) FROM SERVER own INTO public").sqlstate == "42602"
    assert '"Salaries"' in notices_of(db, "IMPORT FOREIGN SCHEMA hr EXCEPT (salarys) FROM SERVER own INTO public")


def test_import_options_that_would_do_nothing(db, warehouse):
    importing = "IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public OPTIONS ({})".format
    for folder in (warehouse, warehouse / "sales.db/orders"):
        assert "folder of a database" in db.error(importing(f"location '{folder}'")).message_hint
    db.execute("CREATE SCHEMA reports")
    for views in ("true", "Reports", '"reports"'):
        assert "views" in db.error(importing(f"views '{views}'")).message_hint
    assert "declared by hand" in notices_of(db, "CREATE FOREIGN TABLE t (s text) SERVER lake OPTIONS (collation 'C')")


def test_collation_spellings(db):
    db.execute('CREATE COLLATION "xx_YY.utf8" FROM "C"; CREATE SCHEMA mine; CREATE COLLATION mine.bytes FROM "C"')
    for spelling, meant in {"xx_YY.UTF-8": '"xx_YY.utf8"', "c": '"C"', "Mine.Bytes": "mine.bytes"}.items():
        with db.transaction(force_rollback=True):
            db.attach("sales", "orders", collation=spelling)
            assert db.value("SELECT pg_collation_for(status) FROM orders LIMIT 1") == meant
    for spelling in ("zz_ZZ.UTF-8", "a.b.c", "de DE"):
        error = db.error(f"IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public OPTIONS (collation '{spelling}')")
        assert error.message_primary.startswith(f'collation "{spelling}"')


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("orders$snapshots", "paimon_snapshots"),
        ("orders$FILES", "paimon_files"),
        ("orders$audit_log", "paimon_changes"),
        ("orders$branch_dev", '"branch"'),
        ("orders$consumers", "system table"),
        ("sales.orders", '"database"'),
    ],
)
def test_other_engines_names_for_a_table_get_a_hint(db, name, hint):
    db.execute(f"""CREATE FOREIGN TABLE t () SERVER lake OPTIONS (database 'sales', "table" '{name}')""")
    assert hint in db.error("TABLE t").message_hint


@pytest.mark.parametrize(
    ("target", "theirs", "ours"),
    [
        ("FOREIGN TABLE customers", "scan.snapshot-id", "snapshot_id"),
        ("FOREIGN TABLE customers", "scan.tag-name", "tag"),
        ("FOREIGN TABLE customers", "scan.timestamp-millis", "as_of"),
        ("FOREIGN TABLE customers", "path", "location"),
        ("SERVER lake", "s3.endpoint", "endpoint"),
        ("SERVER lake", "fs.oss.endpoint", "endpoint"),
        ("SERVER lake", "s3.path.style.access", "path_style"),
        ("SERVER lake", "s3.access-key", "access_key_id"),
        ("USER MAPPING FOR PUBLIC SERVER lake", "s3.secret-key", "secret_access_key"),
        ("USER MAPPING FOR PUBLIC SERVER lake", "token", "bearer_token"),
    ],
)
def test_paimon_names_get_a_hint(db, target, theirs, ours):
    db.attach("sales", "customers")
    db.execute("CREATE USER MAPPING FOR PUBLIC SERVER lake")
    assert f'"{ours}"' in db.error(f"""ALTER {target} OPTIONS (ADD "{theirs}" '1')""").message_hint


def litter(warehouse):
    """Leaves what macOS, Hadoop and S3 consoles do."""
    for path in list(warehouse.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\x00\x05\x16\x07")
        if path.is_dir():
            for stray in (path / ".DS_Store", path / "_SUCCESS", path.with_name(f"{path.name}_$folder$")):
                stray.touch()
        else:
            path.with_name(f".{path.name}.crc").write_bytes(b"crc\x00")


@pytest.mark.parametrize("hints", [True, False])
def test_littered_warehouse(cluster, database, scratch, hints):
    tables = ["history.branches", "history.tags"]
    for table in tables:
        folder = fixtures.copy_table(table, scratch)
        for hint in [] if hints else [*folder.rglob("LATEST"), *folder.rglob("EARLIEST")]:
            hint.unlink()
    litter(scratch)
    with cluster.connect(database, text=True) as session:
        warnings = []
        session.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        session.execute(f"ALTER SERVER lake OPTIONS (SET warehouse '{scratch}')")
        session.attach("history")
        assert session.rows("SELECT ftrelid::regclass::text FROM pg_foreign_table ORDER BY 1") == [
            ("branches",),
            ("tags",),
        ]
        assert warnings == []
        for table in tables:
            check_table(session, fixtures.answers()[table], seed=1, count=0)
