"""The REST catalog, against a mock that pypaimon's own client is shown to accept."""

import json
import subprocess
import time

import pytest

from support import fixtures
from support.compare import check_table
from support.credential_service import issue_key
from support.rest_catalog import BEARER_TOKEN, DLF_KEY, NAME, REGION, RestCatalog, error
from support.seaweed import KEYS
from support.signatures import claimed_key
from support.store_proxy import StoreProxy
from support.stores import TOTAL, full_text, point_lake, running_store
from support.web import Response, json_response

BEARER = {"bearer_token": BEARER_TOKEN}
DLF = {"access_key_id": DLF_KEY.id, "secret_access_key": DLF_KEY.secret, "session_token": DLF_KEY.token}


@pytest.fixture
def catalog(warehouse):
    with RestCatalog(warehouse, f"file:{warehouse}") as running:
        yield running


@pytest.fixture
def lending(catalog):
    """A store that accepts only the keys that the catalog lends."""

    def lend():
        key = issue_key(proxy.keys)
        names = ("fs.oss.accessKeyId", "fs.oss.accessKeySecret", "fs.oss.securityToken", "fs.oss.endpoint")
        if catalog.location.startswith("s3"):
            names = ("s3.access-key", "s3.secret-key", "fs.s3a.session.token", "s3.endpoint")
        return dict(zip(names, (key.id, key.secret, key.token, proxy.url), strict=True))

    with StoreProxy(running_store().port) as proxy:
        proxy.keys, catalog.lend, catalog.location = {}, lend, "s3://public/warehouse"
        yield proxy


def use(db, catalog, mapping=BEARER, **options):
    options = {"external_locations": catalog.folder} | options
    point_lake(db, catalog.name, mapping, metastore="rest", uri=catalog.url, **options)


def asked(catalog, ending):
    return sum(request.path.endswith(ending) for request in catalog.requests)


def test_rest_mock_satisfies_pypaimon(catalog, warehouse):
    dlf = {"token.provider": "dlf", "dlf.region": REGION, "dlf.access-key-id": DLF_KEY.id}
    dlf |= {"dlf.access-key-secret": DLF_KEY.secret, "dlf.security-token": DLF_KEY.token}
    logins = [{"token.provider": "bear", "token": BEARER_TOKEN}, dlf, dlf | {"dlf.signing-algorithm": "openapi"}]
    options = [{"metastore": "rest", "uri": catalog.url, "warehouse": NAME} | login for login in logins]
    catalog.latest, catalog.lend = 4, lambda: {"lent": "yes"}
    command = ["test/tools/python", "test/fixtures/requirements.txt", "test/support/rest_probe.py", json.dumps(options)]
    expected = {
        "databases": sorted(path.stem for path in warehouse.iterdir()),
        "tables": sorted(path.name for path in (warehouse / "effects.db").iterdir()),
        "keys": [0, 1, 2, 3],
        "token": {"lent": "yes"},
    }
    assert json.loads(subprocess.check_output(command, cwd=fixtures.ROOT)) == [expected] * len(logins)


@pytest.mark.parametrize("table", ["history.branches", "history.tags", "history.schema_only", "history.fallback"])
def test_rest_gives_javas_rows(catalog, cluster, database, table, request):
    with cluster.connect(database, text=True) as session:
        use(session, catalog)
        check_table(session, fixtures.answers()[table], request.config.option.seed, request.config.option.queries)


@pytest.mark.parametrize(
    ("mapping", "options"),
    [(BEARER, {}), (DLF, {"catalog_auth": "dlf", "region": REGION}), (DLF, {"catalog_auth": "dlf_openapi"})],
    ids=["bearer", "dlf", "dlf_openapi"],
)
def test_rest_import_reads_every_page(catalog, db, warehouse, mapping, options):
    use(db, catalog, mapping, **options)
    db.execute("CREATE SCHEMA imported")
    db.attach("effects", into="imported")
    tables = db.rows("SELECT relname FROM pg_class WHERE relnamespace = 'imported'::regnamespace ORDER BY 1")
    assert [name for (name,) in tables] == sorted(path.name for path in (warehouse / "effects.db").iterdir())
    assert db.value("SELECT sum(k) FROM imported.growing") == 45
    assert asked(catalog, "/config") == 1


def test_rest_catalog_is_not_shown_the_stores_keys(catalog, db):
    use(db, catalog, DLF, region=REGION)
    assert '"catalog_auth"' in db.error(TOTAL).message_hint
    (request,) = catalog.requests
    assert not any(secret in str(request.headers) for secret in DLF.values())


def test_rest_names_are_encoded(db, scratch):
    name = "a b+é%2F?#&"
    fixtures.copy_table("effects.growing", scratch, f"d b.{name}")
    with RestCatalog(scratch, str(scratch)) as catalog:
        use(db, catalog, DLF, catalog_auth="dlf", region=REGION)
        db.attach("d b")
        assert db.value(f'SELECT sum(k) FROM "{name}"') == 45


def test_rest_catalog_names_the_newest_snapshot(catalog, db):
    use(db, catalog)
    for catalog.latest, total in ((4, 6), (10, 45), (2, 1), (0, None)):
        assert db.value(TOTAL) == total
    catalog.is_external = True
    assert db.value(TOTAL) == 45
    catalog.is_external = False
    catalog.intercept = lambda request: error(501, "No") if request.path.endswith("/snapshot") else None
    assert db.value(TOTAL) == 45


def test_rest_is_asked_once_a_statement_or_within_max_staleness(catalog, db, cluster, database):
    use(db, catalog)
    assert db.value(TOTAL) == 45
    catalog.requests.clear()
    assert db.value(f"SELECT ({TOTAL}) + ({TOTAL})") == 90
    assert len(catalog.requests) == 2
    db.execute("ALTER SERVER lake OPTIONS (max_staleness '1h')")
    with cluster.connect(database) as other:
        assert other.value(TOTAL) == 45
    assert len(catalog.requests) == 2


def test_rest_with_the_mappings_store_keys(catalog, db):
    catalog.location = "s3a://lake/warehouse"
    use(db, catalog, BEARER | KEYS, endpoint=running_store().url)
    assert db.value(TOTAL) == 45


def test_rest_revoked_store_keys_read_nothing_from_the_caches(catalog, lending, db):
    key = issue_key(lending.keys)
    own = {"access_key_id": key.id, "secret_access_key": key.secret, "session_token": key.token}
    catalog.lend = None
    use(db, catalog, BEARER | own, endpoint=lending.url)
    assert db.value(TOTAL) == db.value(TOTAL) == 45
    lending.keys.clear()
    assert db.error(TOTAL).sqlstate == "28000"


def test_rest_configuration_says_how_to_reach_the_store(catalog, db):
    """OSS has no default address, so a setting that was ignored could not lead off this machine."""
    catalog.location = "oss://lake/warehouse"
    catalog.settings = {"fs.oss.endpoint": running_store().url}
    catalog.settings |= dict(zip(("fs.oss.accessKeyId", "fs.oss.accessKeySecret"), KEYS.values(), strict=True))
    use(db, catalog)
    assert db.value(TOTAL) == 45
    use(db, catalog, BEARER | KEYS | {"secret_access_key": "mistyped"}, endpoint=running_store().url)
    assert db.error(TOTAL).sqlstate == "28000"


@pytest.mark.parametrize("scheme", ["s3", "oss"])
def test_rest_lends_keys_and_renews_them(catalog, lending, db, scheme):
    catalog.location, catalog.token_seconds = f"{scheme}://public/warehouse", 4
    use(db, catalog)
    assert db.value(TOTAL) == 45
    lending.expired |= set(lending.keys)
    db.execute("SELECT paimon_cache_reset()")
    assert db.value(TOTAL) == 45
    known, deadline = set(lending.keys), time.monotonic() + 30
    while claimed_key(lending.requests[-1]) in known and time.monotonic() < deadline:
        time.sleep(0.2)
        db.execute("SELECT paimon_cache_reset()")
        assert db.value(TOTAL) == 45
    assert claimed_key(lending.requests[-1]) not in known
    assert asked(catalog, "/token") <= len(known) + 2


def test_rest_cannot_choose_where_we_connect(catalog, lending, db):
    lend = catalog.lend
    catalog.lend = lambda: lend() | {"s3.endpoint": f"http://localhost:{lending.server_port}"}
    use(db, catalog)
    assert db.error(TOTAL).sqlstate == "42501"
    assert lending.requests == []
    use(db, catalog, endpoint=lending.url)
    assert db.value(TOTAL) == 45


@pytest.mark.parametrize("secrets", [KEYS, {"sse_customer_key": "A" * 43 + "="}], ids=["keys", "customer_key"])
def test_rest_gets_no_secret_by_naming_its_own_host(catalog, lending, db, secrets):
    catalog.location = "oss://public/warehouse"
    if secrets is KEYS:
        catalog.lend, lending.keys = lambda: {"fs.oss.endpoint": lending.url}, None
    use(db, catalog, BEARER | secrets)
    refusal = db.error(TOTAL)
    assert (refusal.sqlstate, '"endpoint"' in refusal.message_hint, lending.requests) == ("42501", True, [])
    use(db, catalog, BEARER | {"credential_provider": "anonymous"})
    assert db.value(TOTAL) == 45


def test_rest_paths_stay_within_the_servers_places(catalog, db, warehouse, scratch):
    use(db, catalog, external_locations=f"/nowhere,\n  {scratch}")
    assert db.error(TOTAL).sqlstate == "42501"
    catalog.name = str(warehouse)
    use(db, catalog, external_locations=scratch)
    assert db.value(TOTAL) == 45
    for catalog.location in (f"{warehouse}/../warehouse2", "s3://public/warehouse"):
        assert "outside the warehouse" in db.error(TOTAL).message_primary


@pytest.mark.parametrize("option", [{"query-auth.enabled": "true"}, {"type": "format-table"}])
def test_rest_refuses_what_it_cannot_read_exactly(catalog, db, option):
    use(db, catalog)
    assert db.value(TOTAL) == 45
    catalog.table_options = option
    for catalog.is_external in (False, True):
        refusal = db.error(TOTAL)
        assert (refusal.sqlstate, next(iter(option)) in refusal.message_primary) == ("0A000", True)


@pytest.mark.parametrize(
    ("options", "sqlstate"),
    [
        ("SET database 'absent'", "HV00Q"),
        ("table 'absent'", "HV00R"),
        ("table 'growing$files'", "HV00R"),
        ("branch 'absent'", "42704"),
    ],
)
def test_rest_missing_things(catalog, db, options, sqlstate):
    use(db, catalog)
    db.execute(f"ALTER FOREIGN TABLE growing OPTIONS ({options})")
    assert db.error(TOTAL).sqlstate == sqlstate


@pytest.mark.parametrize("mapping", [{}, {"bearer_token": "mistyped-token"}, DLF | {"secret_access_key": "mistyped"}])
def test_rest_wrong_credentials(catalog, db, mapping):
    use(db, catalog, max_staleness="1h", region=REGION)
    assert db.value(TOTAL) == 45
    signing = {"catalog_auth": "dlf"} if "access_key_id" in mapping else {}
    use(db, catalog, mapping, max_staleness="1h", region=REGION, **signing)
    refusal = db.error(TOTAL)
    assert refusal.sqlstate == "28000"
    assert not any(secret in full_text(refusal) for secret in mapping.values())


@pytest.mark.parametrize(
    ("ending", "reply", "sqlstate"),
    [
        ("/config", Response(404, b"<html>"), "58030"),
        ("/config", Response(302, headers={"Location": "/followed"}), "08006"),
        ("/growing", error(403, "Not yours"), "42501"),
        ("/growing", Response(200, b"[1"), "58030"),
        ("/growing", json_response({"path": 7}), "XX001"),
        ("/snapshot", json_response({"snapshot": {"id": 1}}), "XX001"),
        ("/snapshot", json_response({"snapshot": {"snapshot": {"schemaId": 99}}}), "58030"),
    ],
)
def test_rest_bad_replies(catalog, db, ending, reply, sqlstate):
    catalog.intercept = lambda request: reply if request.path.endswith(ending) else None
    use(db, catalog)
    assert db.error(TOTAL).sqlstate == sqlstate
    assert asked(catalog, "/followed") == 0


def test_rest_retries(catalog, db):
    failures = iter([error(503, "Busy"), None, error(429, "Slow down"), error(500, "Oops")])
    catalog.intercept = lambda _: next(failures, None)
    use(db, catalog)
    assert db.value(TOTAL) == 45
