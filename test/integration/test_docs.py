"""The manual's SQL runs and gives the plans shown, its links lead somewhere, and its reference lacks nothing."""

import re

import pytest

from support.cluster import Cluster
from support.demo import run_demo
from support.fixtures import ROOT
from support.session import identifier, options_clause
from support.writing import make_warehouse

PAGES = [str(path.relative_to(ROOT)) for path in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]]
EXAMPLE = re.compile(r"^ *```sql\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL | re.MULTILINE)
STATEMENT = re.compile(r"""(?:--.*|'[^']*'|"[^"]*"|\$\$[\s\S]*?\$\$|[^;])+""")
ANY_WAREHOUSE = r"'(?:\w+://|/)[^']*?"


def statements(page):
    """Yields each statement, and the plan that the page shows for it, if any."""
    for example, output in EXAMPLE.findall((ROOT / page).read_text()):
        for statement in STATEMENT.findall(example):
            if sql := re.sub(r"(?m)^\s*--.*", "", statement).strip():
                yield sql, output if sql.startswith("EXPLAIN") else ""


def in_one_order(line):
    """Which side of a join's equality comes first depends on PostgreSQL's version."""
    return re.sub(r"(?<=Cond: \()([\w.]+) = ([\w.]+)", lambda found: " = ".join(sorted(found.groups())), line)


def assert_plan_has(rows, shown):
    """A page may leave out lines, and the figures at the end of one."""
    plan = [in_one_order(line.split("  (cost=")[0]) for (line,) in rows]
    wanted = [in_one_order(line) for line in shown.splitlines()]
    assert [line for line in plan if line in wanted] == wanted, "\n".join(plan)


def replace_options(session, target, names, options):
    if names:
        session.execute(f"ALTER {target} OPTIONS ({', '.join(f'DROP {identifier(name)}' for name in names)})")
    if options:
        session.execute(f"ALTER {target}{options_clause(options)}")


def redirect_servers(session, cluster, warehouse, writable):
    """Once their options have been accepted, points all servers at the fixtures, so that no example leaves the machine."""
    local = {
        "paimon_fdw": {"warehouse": warehouse},
        "postgres_fdw": {"host": cluster.folder, "port": cluster.port, "dbname": "postgres"},
    }
    names = "ARRAY(SELECT option_name FROM pg_options_to_table({}))"
    servers = f"SELECT srvname, fdwname, {names.format('srvoptions')} FROM pg_foreign_server JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw"
    for server, wrapper, options in session.rows(servers):
        place = {"warehouse": writable, "updatable": "true"} if "updatable" in options else local[wrapper]
        replace_options(session, f"SERVER {identifier(server)}", options, place)
    for server, user, options in session.rows(
        f"SELECT srvname, usename, {names.format('umoptions')} FROM pg_user_mappings"
    ):
        replace_options(session, f"USER MAPPING FOR {user} SERVER {identifier(server)}", options, {})


def make_room(session, sql):
    """Examples may each make `lake` or `orders` anew."""
    if made := re.match(r"CREATE (EXTENSION|SERVER|FOREIGN TABLE) (?!IF )([\w.]+)", sql):
        session.execute(f"DROP {made[1]} IF EXISTS {made[2]} CASCADE")
    if imported := re.match(r"IMPORT FOREIGN SCHEMA\b.*\bINTO (\w+)", sql, re.DOTALL):
        listing = f"SELECT oid::regclass::text FROM pg_class WHERE relkind = 'f' AND relnamespace = '{imported[1]}'::regnamespace"
        for (table,) in session.rows(listing):
            session.execute(f"DROP FOREIGN TABLE {table} CASCADE")


@pytest.mark.parametrize("page", [page for page in PAGES if any(statements(page))])
def test_examples_run(page, warehouse, scratch):
    """A page's `sql` blocks run in order, starting from the README's server and tables."""
    writable = make_warehouse(scratch)
    with Cluster() as cluster, cluster.connect() as session:
        session.execute("CREATE EXTENSION paimon_fdw")
        session.create_server(warehouse)
        session.attach("sales")
        warnings = []
        session.add_notice_handler(
            lambda notice: notice.severity == "WARNING" and warnings.append(notice.message_primary)
        )
        for sql, plan in statements(page):
            names_a_place = re.match(r"(CREATE|ALTER) (SERVER|USER MAPPING)", sql)
            if not names_a_place:
                sql = re.sub(ANY_WAREHOUSE + r"/sales\.db", f"'{warehouse}/sales.db", sql)
                assert "://" not in sql, "a location in an example must lie in a folder called sales.db"
            make_room(session, sql)
            result = session.execute(sql)
            if plan:
                assert_plan_has(result.fetchall(), plan)
            if names_a_place:
                redirect_servers(session, cluster, warehouse, writable)
            assert not warnings, sql


@pytest.mark.parametrize(
    ("condition", "is_pushed"),
    [
        ("id IN (7, 8)", True),
        ("status < 'q'", True),
        ("created > '2026-03-01'", True),
        ("amount > 500", False),
        ("status LIKE 'p%'", False),
        ("created::date = '2026-03-08'", False),
    ],
)
def test_what_passes_a_security_barrier(db, condition, is_pushed):
    """The table in docs/queries.md."""
    db.attach("sales")
    db.execute("CREATE VIEW shown WITH (security_barrier) AS SELECT * FROM orders WHERE customer_id = 42")
    query = f"SELECT * FROM shown WHERE {condition}"
    assert (db.scan(query)["Pushed Down"] != "(customer_id = 42)") == is_pushed


def test_demo_shows_what_it_says(cluster, database, db):
    db.execute("DROP EXTENSION paimon_fdw CASCADE")
    _, lookups, filtering, caches, star = re.split(r"(?m)^-- \d\. ", run_demo(cluster, database))
    assert lookups.count("Access: Key Lookup") == 2
    without, with_it = map(int, re.findall(r"Pages Decoded: (\d+)", filtering))
    assert with_it < without * 0.7
    assert "Manifest Cache: hit" in caches and "Cache Hits" in caches and "Pages Decoded" not in caches
    assert re.findall(r"Paimon (\w+)\b[ \w]*\)", star) == ["Executor", "Sort", "Aggregate", "Hash", "Hash"]


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page})" not in (ROOT / "README.md").read_text()] == []


def assert_documented(names, at_least):
    reference = (ROOT / "docs/reference.md").read_text()
    assert len(set(names)) >= at_least, "the names were not all found"
    assert (
        sorted({name for name in names if not re.search(rf"`(paimon_fdw\.)?{re.escape(name)}[`( ]", reference)}) == []
    )


def test_reference_has_every_option():
    source = (ROOT / "fdw/postgres/options/option_table.c").read_text()
    of_drivers = "".join(path.read_text() for path in [*ROOT.glob("fdw/io/**/*.c"), *ROOT.glob("fdw/catalog/**/*.c")])
    names = re.findall(r'\{"(\w+)",\s+[A-Z]', source) + re.findall(r'\{"(\w+)",\s+PM_ON_', of_drivers)
    assert_documented(names, at_least=30)


def test_reference_has_every_setting(db):
    db.execute("LOAD 'paimon_fdw'")
    names = db.rows("SELECT split_part(name, '.', 2) FROM pg_settings WHERE name LIKE 'paimon_fdw.%'")
    assert_documented([name for (name,) in names], at_least=11)


def test_reference_has_every_function_and_view(db):
    """Functions that only serve the wrapper or one of its views are left out."""
    names = db.rows("""
        SELECT coalesce(p.proname, c.relname) FROM pg_depend d
        LEFT JOIN pg_proc p ON d.classid = 'pg_proc'::regclass AND p.oid = d.objid
        LEFT JOIN pg_class c ON d.classid = 'pg_class'::regclass AND c.oid = d.objid
        WHERE d.deptype = 'e' AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'paimon_fdw')
            AND (p.oid IS NOT NULL OR c.relkind = 'v')
            AND NOT EXISTS (SELECT FROM pg_depend u WHERE u.refobjid = p.oid AND u.deptype = 'n')""")
    assert_documented([name for (name,) in names], at_least=4)


def test_reference_has_every_explain_key():
    """A key is a capitalized literal passed to ExplainProperty*, or to a show_ or explain_ function around it."""
    call = re.compile(
        r'\b(?:ExplainProperty\w+|(?:paimon_)?(?:show|explain)_(?!node)\w+)\(\s*(?:[\w>-]+,\s*)?"([A-Z][^"%]*)"'
    )
    sources = [path.read_text() for path in ROOT.glob("fdw/postgres/**/*.c")]
    assert_documented([key for source in sources for key in call.findall(source)], at_least=15)
