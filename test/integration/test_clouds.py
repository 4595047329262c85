"""Azure and Google Cloud, against mocks on loopback. `make test-emulators` tries their emulators."""

import json
from contextlib import contextmanager
from urllib.parse import quote, urlencode

import pytest

from support import clouds, fixtures
from support.clouds import ACCOUNT, ACCOUNT_KEY, SAS, AzureStore, GoogleStore, IdentityService, azure_error
from support.cluster import Cluster, free_port
from support.compare import check_table
from support.rest_catalog import BEARER_TOKEN, RestCatalog
from support.seaweed import KEYS
from support.store_proxy import StoreProxy, at_random
from support.stores import TOTAL, full_text, hinted, point_lake, running_store
from support.web import Response

AZURE, GOOGLE = f"abfss://lake@{ACCOUNT}.dfs.core.windows.net", "gs://lake"
KEY, ANONYMOUS, SERVER = (
    {"account_key": ACCOUNT_KEY},
    {"credential_provider": "anonymous"},
    {"credential_provider": "server"},
)
PRINCIPAL = {"tenant_id": clouds.TENANT, "client_id": clouds.CLIENT, "client_secret": clouds.CLIENT_SECRET}


@pytest.fixture
def identity(scratch):
    with IdentityService(scratch) as running:
        yield running


@pytest.fixture
def stores(warehouse, identity):
    with AzureStore(warehouse) as azure, GoogleStore(warehouse) as google:
        azure.tokens = google.tokens = identity.tokens
        yield {AZURE: azure, GOOGLE: google}


@pytest.fixture
def point(stores, identity):
    def at(db, root, mapping, below="", **options):
        store = stores[GOOGLE if root.startswith("gs") else AZURE]
        services = {
            "endpoint": store.url,
            "azure_authority": identity.url,
            "gcs_token_endpoint": f"{identity.url}/token",
        }
        point_lake(db, root + below, mapping, **(services | options))

    return at


@pytest.fixture
def mappings(scratch):
    key = clouds.make_service_account_key(scratch) | {"token_uri": f"http://127.0.0.1:{free_port()}/ignored"}
    return {AZURE: KEY, GOOGLE: {"service_account_key": json.dumps(key, indent=2)}}


@pytest.mark.parametrize("root", [AZURE, GOOGLE], ids=["azure", "google"])
def test_cloud_gives_javas_rows_when_requests_fail(stores, point, mappings, cluster, database, request, root):
    option = request.config.option
    with StoreProxy(stores[root].server_port) as proxy, cluster.connect(database, text=True) as session:
        proxy.fault = at_random(option.seed, 0.05, ("error", "throttle", "reset", "short"))
        point(session, root, mappings[root], endpoint=proxy.url)
        for table in ("reports.escaped_partition", "formats.orc_masked"):
            check_table(session, fixtures.answers()[table], option.seed, min(option.queries, 3))
        assert proxy.injected


@pytest.mark.parametrize("root", [AZURE, GOOGLE], ids=["azure", "google"])
def test_cloud_listings_are_paged_and_names_are_encoded(stores, point, mappings, db, scratch, root):
    names = [f"t {number}+é%2F?#&" for number in range(clouds.PAGE_SIZE + 1)]
    for name in names:
        fixtures.copy_table("effects.growing", scratch / "a b", f"d.{name}")
    stores[root].folder = scratch
    point(db, root, mappings[root], "/a b")
    db.attach("d")
    assert [db.value(f'SELECT sum(k) FROM "{name}"') for name in names] == [45] * len(names)


@pytest.mark.parametrize(
    ("root", "mapping"),
    [
        (f"wasbs://lake@{ACCOUNT.upper()}.blob.core.windows.net/", KEY),
        (f"abfs://lake@{ACCOUNT}", {"sas_token": urlencode(SAS)}),
        (AZURE, {"sas_token": f"https://{ACCOUNT}.example/lake?{urlencode(SAS)}"}),
        (AZURE, {"sas_token": "?" + "&".join(f"{name}={value}" for name, value in SAS.items())}),
        (AZURE, {"sas_token": f'"?{urlencode(SAS)}"\r\n'}),
        (AZURE, {"sas_token": f"BlobEndpoint=https://a.example/;SharedAccessSignature={urlencode(SAS)};"}),
        (AZURE, {"account_key": f"\u00a0'{ACCOUNT_KEY}'"}),
    ],
    ids=["key", "sas", "sas_url", "sas_decoded", "sas_quoted", "sas_connection_string", "key_quoted"],
)
def test_azure_as_people_write_it(point, db, root, mapping):
    point(db, root, mapping)
    assert db.value(TOTAL) == 45


@pytest.mark.parametrize("root", [AZURE, GOOGLE], ids=["azure", "google"])
@pytest.mark.parametrize("option", [r"SET database '..\effects'", r"table 'a\..\..'", r"location '{}/a/..\b'"])
def test_cloud_is_not_led_upwards_by_backslashes(stores, point, mappings, db, root, option):
    point(db, root, mappings[root], "/a")
    db.execute(f"ALTER FOREIGN TABLE growing OPTIONS ({option.format(root)})")
    assert (db.error(TOTAL).sqlstate, stores[root].requests) == ("42501", [])


@pytest.mark.parametrize("root", [AZURE, GOOGLE], ids=["azure", "google"])
def test_cloud_tokens_are_shared_and_replaced(point, mappings, identity, db, cluster, database, root):
    point(db, root, PRINCIPAL if root == AZURE else mappings[root])
    with cluster.connect(database) as other:
        assert db.value(TOTAL) == other.value(TOTAL) == 45
    assert len(identity.requests) == 1
    identity.tokens.clear()
    assert db.value(TOTAL) == 45
    assert len(identity.requests) == 2


def test_google_takes_a_key_as_windows_saves_it(point, mappings, db):
    text = mappings[GOOGLE]["service_account_key"].replace("\n", "\r\n")
    point(db, GOOGLE, {"service_account_key": f"\ufeff{text}\r\n"})
    assert db.value(TOTAL) == 45


def test_google_takes_hmac_keys(db):
    point_lake(db, "gs://lake/warehouse", KEYS, endpoint=running_store().url)
    db.attach("effects", "wide")
    assert db.value(TOTAL) == 45


@pytest.mark.parametrize(
    ("root", "mapping", "sqlstate", "words"),
    [
        (AZURE, {"account_key": "bWlzdHlwZWQ="}, "28000", "account key was rejected"),
        (AZURE, {"account_key": f"AccountName=a;AccountKey={ACCOUNT_KEY}"}, "28000", "not valid Base64"),
        (AZURE, {"sas_token": "sig=mistyped%2B"}, "28000", "SAS token was rejected"),
        (AZURE, {"sas_token": "mistyped"}, "28000", "has no signature"),
        (AZURE, PRINCIPAL | {"client_secret": "mis+typed"}, "28000", "refused to give an access token"),
        (AZURE, KEY | PRINCIPAL, "28000", "more than one kind"),
        (AZURE, {}, "28000", "no credentials"),
        (AZURE, ANONYMOUS, "42501", "access was denied"),
        (AZURE.replace("lake@", "absent@"), KEY, "42704", 'container "absent" does not exist'),
        (GOOGLE, {"service_account_key": "/home/me/key.json"}, "28000", "is not a JSON key"),
        (GOOGLE, {}, "28000", "no credentials"),
        (GOOGLE, ANONYMOUS, "42501", "access was denied"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " in value else "",
)
def test_cloud_refusals(point, db, root, mapping, sqlstate, words):
    point(db, root, mapping)
    error = db.error(TOTAL)
    assert (error.sqlstate, words in error.message_primary, bool(error.message_hint)) == (sqlstate, True, True)
    secrets = [value for name, value in mapping.items() if name.endswith(("key", "token", "secret"))]
    assert not any(form in full_text(error) for secret in secrets for form in (secret, quote(secret, safe="")))


def test_google_refuses_a_wrong_key_and_a_missing_bucket(stores, point, mappings, db, scratch):
    point(db, "gs://absent", mappings[GOOGLE])
    assert 'bucket "absent" does not exist' in hinted(db.error(TOTAL))
    clouds.make_service_account_key(scratch)
    point(db, GOOGLE, mappings[GOOGLE])
    assert "refused to give an access token" in hinted(db.error(TOTAL))
    damaged = json.loads(mappings[GOOGLE]["service_account_key"]) | {"private_key": "damaged"}
    point(db, GOOGLE, {"service_account_key": json.dumps(damaged)})
    assert "no valid RSA private key" in db.error(TOTAL).message_primary
    stores[GOOGLE].is_public = True
    point(db, GOOGLE, ANONYMOUS, billing_project="payer")
    assert db.value(TOTAL) == 45
    assert stores[GOOGLE].requests[-1].query["userProject"] == "payer"


@pytest.mark.parametrize("root", [AZURE, GOOGLE], ids=["azure", "google"])
def test_cloud_failures_are_told_apart(stores, point, mappings, identity, db, root):
    point(db, root, mappings[root])
    for reply, words in (
        (Response(307, headers={"Location": f"{identity.url}/followed"}), "redirected the request"),
        (azure_error(403, "AuthorizationPermissionMismatch"), "access was denied"),
    ):
        stores[root].intercept = lambda _, reply=reply: reply
        assert words in db.error(TOTAL).message_primary
    assert not any(request.path == "/followed" for request in identity.requests)
    point(db, root, mappings[root], endpoint=f"http://127.0.0.1:{free_port()}")
    assert "could not connect to object store" in hinted(db.error(TOTAL))


@pytest.mark.parametrize(
    ("root", "name", "value"),
    [
        (AZURE, f"fs.azure.sas.fixed.token.{ACCOUNT}.dfs.core.windows.net", urlencode(SAS)),
        (AZURE, f"fs.azure.account.key.{ACCOUNT}.dfs.core.windows.net", ACCOUNT_KEY),
        (AZURE, "adls.token", "lent.token"),
        (GOOGLE, "gcs.oauth2.token", "lent.token"),
    ],
    ids=["sas", "account_key", "azure_token", "google_token"],
)
def test_cloud_credentials_are_lent_by_a_catalog(stores, identity, db, warehouse, root, name, value):
    identity.tokens.add("lent.token")
    lent = {"fs.azure.sas.fixed.token.other.dfs.core.windows.net": "sig=another", name: value}
    with RestCatalog(warehouse, root) as catalog:
        catalog.lend = lambda: lent
        options = {"metastore": "rest", "uri": catalog.url, "endpoint": stores[root].url}
        point_lake(db, catalog.name, {"bearer_token": BEARER_TOKEN}, **options)
        assert db.value(TOTAL) == 45


@contextmanager
def host(identity, scratch, environment):
    """A session on a server with that environment, whose metadata services are the mock."""
    closed = {
        "HOME": scratch,
        "AZURE_POD_IDENTITY_AUTHORITY_HOST": identity.url,
        "GCE_METADATA_HOST": identity.url.removeprefix("http://"),
    }
    variables = {name: str(value) for name, value in (closed | environment).items()}
    with Cluster(environment=variables) as cluster, cluster.connect() as db:
        db.execute("CREATE EXTENSION paimon_fdw")
        yield db


def test_cloud_identity_of_a_virtual_machine(point, identity, scratch):
    with host(identity, scratch, {}) as db:
        for root in (AZURE, GOOGLE):
            point(db, root, SERVER | {"client_id": "assigned"})
            assert db.value(TOTAL) == 45
        assert identity.requests[0].query["client_id"] == "assigned"
        assert [request.method for request in identity.requests] == ["GET", "GET"]

        (scratch / ".config/gcloud").mkdir(parents=True)
        user = {
            "type": "authorized_user",
            "client_id": "i",
            "client_secret": "s",
            "refresh_token": clouds.REFRESH_TOKEN,
        }
        (scratch / ".config/gcloud/application_default_credentials.json").write_text(json.dumps(user))
        point(db, GOOGLE, SERVER)
        assert (db.value(TOTAL), identity.requests[-1].path) == (45, "/token")


def test_cloud_identity_from_files(stores, identity, scratch):
    (scratch / "token").write_text(clouds.FEDERATED_TOKEN)
    (scratch / "key.json").write_text(json.dumps({"type": "external_account"}))
    environment = {
        "AZURE_FEDERATED_TOKEN_FILE": scratch / "token",
        "AZURE_TENANT_ID": clouds.TENANT,
        "AZURE_CLIENT_ID": clouds.CLIENT,
        "AZURE_AUTHORITY_HOST": f"{identity.url}/",
        "GOOGLE_APPLICATION_CREDENTIALS": scratch / "key.json",
    }
    with host(identity, scratch, environment) as db:
        point_lake(db, GOOGLE, SERVER, endpoint=stores[GOOGLE].url)
        assert "type that is not supported" in db.error(TOTAL).message_primary
        key = clouds.make_service_account_key(scratch) | {"token_uri": f"{identity.url}/token"}
        (scratch / "key.json").write_text(json.dumps(key, indent=2), encoding="utf-8-sig", newline="\r\n")
        for root in (AZURE, GOOGLE):
            point_lake(db, root, SERVER, endpoint=stores[root].url)
            assert db.value(TOTAL) == 45
    assert [request.method for request in identity.requests] == ["POST", "POST"]


def test_azure_service_principal_of_the_host(point, identity, scratch):
    with host(identity, scratch, {f"AZURE_{name.upper()}": value for name, value in PRINCIPAL.items()}) as db:
        point(db, AZURE, SERVER)
        assert (db.value(TOTAL), [request.method for request in identity.requests]) == (45, ["POST"])


def test_azure_identity_of_an_app_service(point, identity, scratch):
    environment = {"IDENTITY_ENDPOINT": f"{identity.url}/app-service", "IDENTITY_HEADER": clouds.IDENTITY_HEADER}
    with host(identity, scratch, environment) as db:
        point(db, AZURE, SERVER)
        assert (db.value(TOTAL), identity.requests[0].path) == (45, "/app-service")
