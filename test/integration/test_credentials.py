"""Where the keys come from. Every credential service is a mock on loopback."""

import json
import time
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import parse_qs

import pytest

from support.cluster import Cluster
from support.credential_service import CONTAINER_TOKEN, EXTERNAL_ID, WEB_TOKEN, CredentialService, issue_key
from support.rest_catalog import BEARER_TOKEN, DLF_KEY, RestCatalog
from support.signatures import claimed_key
from support.store_proxy import StoreProxy, s3_error
from support.stores import TOTAL, full_text, point_lake, running_store
from support.web import Response, json_response

AWS, ALIBABA = "s3://public/warehouse", "oss://public/warehouse"
SERVER = {"credential_provider": "server"}
ROLE = "arn:aws:iam::1:role/reader"


@pytest.fixture
def service():
    with CredentialService() as running:
        yield running


@pytest.fixture
def proxy(service):
    """A store that accepts the keys which the service has issued."""
    with StoreProxy(running_store().port) as running:
        running.keys = service.keys
        yield running


def mapping_of(key):
    return {"access_key_id": key.id, "secret_access_key": key.secret, "session_token": key.token}


def keys_used(proxy):
    used = {claimed_key(request) for request in proxy.requests}
    proxy.requests.clear()
    return used


def renewed(db, proxy, old):
    """Queries until another key than the old one is in use."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        assert db.value(TOTAL) == 45
        if keys_used(proxy) - old:
            return True
        time.sleep(0.1)
    return False


@contextmanager
def host(service, scratch, environment):
    """A session on a server with that environment, whose metadata services are the mock, and off unless turned on."""
    closed = {
        "HOME": scratch,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": service.url,
        "ALIBABA_CLOUD_ECS_METADATA_ENDPOINT": service.url,
        "ALIBABA_CLOUD_ECS_METADATA_DISABLED": "true",
    }
    variables = {name: str(value) for name, value in (closed | environment).items()}
    with Cluster(environment=variables) as cluster, cluster.connect() as db:
        db.execute("CREATE EXTENSION paimon_fdw")
        yield db


def test_credentials_of_an_altered_mapping_reach_open_sessions(proxy, service, db, cluster, database):
    old, new = issue_key(service.keys), issue_key(service.keys)
    point_lake(db, AWS, mapping_of(old), endpoint=proxy.url)
    db.execute(f"PREPARE total AS {TOTAL}")
    assert [db.value("EXECUTE total") for _ in range(7)] == [45] * 7
    proxy.expired.add(old.id)
    error = db.error("EXECUTE total")
    assert "credentials have expired" in error.message_primary
    assert old.token not in full_text(error) + cluster.log()
    with cluster.connect(database) as other:
        changes = ", ".join(f"SET {name} '{value}'" for name, value in mapping_of(new).items())
        other.execute(f"ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS ({changes})")
    assert db.value("EXECUTE total") == 45
    assert new.secret not in str(db.rows(f"EXPLAIN (ANALYZE, VERBOSE) {TOTAL}"))


@pytest.mark.parametrize("warehouse", [AWS, ALIBABA])
def test_credentials_of_a_role_are_shared_and_replaced(proxy, service, db, cluster, database, warehouse):
    mapping = mapping_of(issue_key(service.callers)) | {"role_arn": ROLE, "external_id": EXTERNAL_ID}
    point_lake(db, warehouse, mapping, endpoint=proxy.url, sts_endpoint=service.url)
    with cluster.connect(database) as other:
        assert db.value(TOTAL) == other.value(TOTAL) == 45
    assert len(service.requests) == 1
    proxy.expired |= keys_used(proxy)
    assert db.value(TOTAL) == 45
    assert len(service.requests) == 2


def test_credentials_are_renewed_before_they_expire(proxy, service, db):
    service.lifetime = timedelta(seconds=2)
    mapping = mapping_of(issue_key(service.callers)) | {"role_arn": ROLE}
    point_lake(db, AWS, mapping, endpoint=proxy.url, sts_endpoint=service.url)
    assert db.value(TOTAL) == 45
    assert renewed(db, proxy, keys_used(proxy))


@pytest.mark.parametrize("code", ["Throttling", "IDPCommunicationError"])
def test_credentials_outlast_a_token_services_passing_trouble(proxy, service, db, code):
    service.intercept = lambda _: s3_error(400, code) if len(service.requests) <= 2 else None
    mapping = mapping_of(issue_key(service.callers)) | {"role_arn": ROLE}
    point_lake(db, AWS, mapping, endpoint=proxy.url, sts_endpoint=service.url)
    assert db.value(TOTAL) == 45
    assert len(service.requests) == 3


@pytest.mark.parametrize("change", [{"role_arn": "forbidden"}, {"external_id": "x"}, {"secret_access_key": "mistyped"}])
def test_credentials_of_a_role_can_be_refused(proxy, service, db, change):
    key = issue_key(service.callers)
    point_lake(db, ALIBABA, mapping_of(key) | {"role_arn": ROLE} | change, endpoint=proxy.url, sts_endpoint=service.url)
    error = db.error(TOTAL)
    assert (error.sqlstate, "could not assume role" in error.message_primary) == ("28000", True)
    assert "session" not in full_text(error)


def test_credentials_of_the_host_are_never_the_default(proxy, service, scratch):
    key = issue_key(service.keys)
    environment = {"AWS_ACCESS_KEY_ID": key.id, "AWS_SECRET_ACCESS_KEY": key.secret, "AWS_SESSION_TOKEN": key.token}
    with host(service, scratch, environment) as db:
        point_lake(db, AWS, {}, endpoint=proxy.url)
        assert db.error(TOTAL).sqlstate == "28000"
        db.execute("CREATE ROLE guest; GRANT USAGE ON FOREIGN SERVER lake TO guest; SET ROLE guest")
        granted = db.error("CREATE USER MAPPING FOR guest SERVER lake OPTIONS (credential_provider 'server')")
        assert granted.sqlstate == "42501"
        assert proxy.requests == []
        db.execute("RESET ROLE")
        point_lake(db, AWS, SERVER, endpoint=proxy.url)
        assert db.value(TOTAL) == 45
        point_lake(db, ALIBABA, SERVER, endpoint=proxy.url)
        assert "no credentials of its own" in db.error(TOTAL).message_primary


def test_credentials_files_may_rotate(proxy, service, scratch):
    def rotate():
        key = issue_key(service.keys)
        profile = f"aws_access_key_id = {key.id}\r\naws_secret_access_key={key.secret}\naws_session_token = {key.token}"
        (scratch / "new").write_text(f"[default]\naws_access_key_id=x\n\n[ lake ]\n# a comment\n{profile}\n[z]\nx")
        (scratch / "new").rename(scratch / "credentials")

    rotate()
    (scratch / "token.json").write_text(json.dumps(service.credentials("AccessKeySecret", "SecurityToken")))
    environment = {"AWS_SHARED_CREDENTIALS_FILE": scratch / "credentials", "AWS_PROFILE": "lake"}
    with host(service, scratch, environment | {"ALIBABA_CLOUD_CREDENTIALS_FILE": scratch / "token.json"}) as db:
        point_lake(db, AWS, SERVER, endpoint=proxy.url)
        assert db.value(TOTAL) == 45
        rotate()
        assert renewed(db, proxy, keys_used(proxy))
        point_lake(db, ALIBABA, SERVER, endpoint=proxy.url)
        assert db.value(TOTAL) == 45


def test_credentials_from_a_web_identity(proxy, service, scratch):
    (scratch / "token").write_text(f"{WEB_TOKEN}\n")
    environment = {"AWS_WEB_IDENTITY_TOKEN_FILE": scratch / "token", "AWS_ROLE_ARN": ROLE}
    environment |= {"ALIBABA_CLOUD_OIDC_TOKEN_FILE": scratch / "token", "ALIBABA_CLOUD_ROLE_ARN": ROLE}
    with host(service, scratch, environment) as db:
        for warehouse in (AWS, ALIBABA):
            point_lake(db, warehouse, SERVER, endpoint=proxy.url, sts_endpoint=service.url)
            assert db.value(TOTAL) == 45
    assert len(service.requests) == 2


def test_credentials_from_a_container(proxy, service, scratch):
    (scratch / "token").write_text(CONTAINER_TOKEN)
    environment = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{service.url}/container",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": scratch / "token",
    }
    service.callers = service.keys
    with host(service, scratch, environment) as db:
        point_lake(db, AWS, SERVER | {"role_arn": ROLE}, endpoint=proxy.url, sts_endpoint=service.url)
        assert db.value(TOTAL) == 45
    assert [request.path for request in service.requests] == ["/container", "/"]


def test_credentials_from_an_instance(proxy, service, scratch):
    environment = {"AWS_EC2_METADATA_DISABLED": "false", "ALIBABA_CLOUD_ECS_METADATA_DISABLED": "false"}
    with host(service, scratch, environment) as db:
        for warehouse in (AWS, ALIBABA):
            point_lake(db, warehouse, SERVER, endpoint=proxy.url)
            assert db.value(TOTAL) == db.value(TOTAL) == 45
    assert len(service.requests) == 6


def test_credentials_from_an_instance_whose_token_reply_is_lost(proxy, service, scratch):
    service.needs_metadata_token = False
    service.intercept = lambda request: Response(400) if request.method == "PUT" and service.closing.wait(30) else None
    with host(service, scratch, {"AWS_EC2_METADATA_DISABLED": "false"}) as db:
        point_lake(db, AWS, SERVER, endpoint=proxy.url)
        assert db.value(TOTAL) == 45


def test_credentials_serve_on_when_an_early_renewal_fails(proxy, service, db):
    service.lifetime = timedelta(seconds=8)
    mapping = mapping_of(issue_key(service.callers)) | {"role_arn": ROLE}
    point_lake(db, AWS, mapping, endpoint=proxy.url, sts_endpoint=service.url)
    assert db.value(TOTAL) == 45
    service.intercept = lambda _: s3_error(403, "AccessDenied")
    while len(service.requests) == 1:
        time.sleep(0.2)
        assert db.value(TOTAL) == 45
    proxy.expired |= keys_used(proxy)
    assert "could not assume role" in db.error(TOTAL).message_primary


def test_credentials_of_a_web_identity_never_go_to_the_store(proxy, service, scratch):
    (scratch / "token").write_text(WEB_TOKEN)
    environment = {"AWS_WEB_IDENTITY_TOKEN_FILE": scratch / "token", "AWS_ROLE_ARN": ROLE}
    environment |= {"ALIBABA_CLOUD_OIDC_TOKEN_FILE": scratch / "token", "ALIBABA_CLOUD_ROLE_ARN": ROLE}
    environment |= {"AWS_ENDPOINT_URL": service.url, "ALIBABA_CLOUD_STS_ENDPOINT": service.url}
    with host(service, scratch, environment) as db:
        for warehouse in (AWS, ALIBABA):
            point_lake(db, warehouse, SERVER, endpoint=proxy.url)
            assert db.value(TOTAL) == 45
    assert {request.method for request in proxy.requests} == {"GET"}


def keys_text(key):
    return f"aws_access_key_id = {key.id} # ours\naws_secret_access_key = {key.secret}\t; hush\naws_session_token={key.token}\n"


def test_credentials_follow_a_profile_or_refuse_it(proxy, service, scratch):
    plain, caller = issue_key(service.keys), issue_key(service.callers)
    environment = {"AWS_PROFILE": "lake", "AWS_ENDPOINT_URL_STS": service.url, "AWS_EC2_METADATA_DISABLED": "false"}
    (scratch / ".aws").mkdir()
    (scratch / "token").write_text(WEB_TOKEN)
    role = f"[profile lake]\nrole_arn = {ROLE}\n"
    base = f"[base]\n{keys_text(caller)}"

    def point(credentials, config):
        (scratch / ".aws/credentials").write_text(credentials)
        (scratch / ".aws/config").write_text(config)
        service.requests.clear()
        point_lake(db, AWS, SERVER, endpoint=proxy.url, region=f"fresh-{time.monotonic_ns()}")

    def actions():
        return [parse_qs(request.body.decode())["Action"][0] for request in service.requests if request.body]

    with host(service, scratch, environment) as db:
        for credentials, config, expected in [
            (f"\ufeff[lake] # a comment\n{keys_text(plain)}", "", []),
            ("", f"[profile lake]\n{keys_text(plain)}", []),
            (base, f"{role}source_profile = base\nexternal_id = {EXTERNAL_ID}", ["AssumeRole"]),
            (f"[lake]\n{keys_text(caller)}", f"{role}source_profile = lake", ["AssumeRole"]),
            ("", f"{role}web_identity_token_file = {scratch}/token", ["AssumeRoleWithWebIdentity"]),
        ]:
            point(credentials, config)
            assert (db.value(TOTAL), actions()) == (45, expected)
            assert (keys_used(proxy) == {plain.id}) == (expected == [])
        for credentials, config, words in [
            (f"[default]\n{keys_text(plain)}", "[lake]\nregion = eu-west-1", "does not exist"),
            (f"[lake]\n{keys_text(plain)}", role, "no keys to assume"),
            (base, f"{role}source_profile = absent", "does not exist"),
            (base, f"{role}source_profile = lake", "does not end"),
            (base, f"{role}source_profile = base\nmfa_serial = 1", "mfa_serial"),
            ("", "[profile lake]\nsso_session = work", "sso_session"),
            ("[lake]\ncredential_process = /bin/true", "", "credential_process"),
            ("[lake]\naws_access_key_id = half", "", "but not aws_secret_access_key"),
        ]:
            point(credentials, config)
            error = db.error(TOTAL)
            assert (error.sqlstate, words in full_text(error), service.requests) == ("28000", True, [])
        service.callers = service.keys
        point("", f"{role}credential_source = Ec2InstanceMetadata")
        assert (db.value(TOTAL), actions()) == (45, ["AssumeRole"])


def test_credentials_of_a_web_identity_rank_above_a_file(proxy, service, scratch):
    key = issue_key(service.keys)
    (scratch / "token").write_text(WEB_TOKEN)
    (scratch / "keys").write_text(f"[default]\n{keys_text(key)}")
    environment = {"AWS_WEB_IDENTITY_TOKEN_FILE": scratch / "token", "AWS_ROLE_ARN": ROLE}
    with host(service, scratch, environment | {"AWS_SHARED_CREDENTIALS_FILE": scratch / "keys"}) as db:
        point_lake(db, AWS, SERVER, endpoint=proxy.url, sts_endpoint=service.url)
        assert db.value(TOTAL) == 45
        assert key.id not in keys_used(proxy)


def test_credentials_skip_an_unreadable_default_file(proxy, service, scratch):
    (scratch / ".aws").mkdir()
    (scratch / ".aws/credentials").touch(mode=0)
    with host(service, scratch, {"AWS_EC2_METADATA_DISABLED": "false"}) as db:
        point_lake(db, AWS, SERVER, endpoint=proxy.url)
        assert db.value(TOTAL) == 45


def test_credentials_of_the_host_stay_within_the_servers_places(proxy, service, scratch):
    effects = f"{AWS}/effects.db"
    with host(service, scratch, {"AWS_EC2_METADATA_DISABLED": "false"}) as db:
        point_lake(db, f"{AWS}/other", SERVER, endpoint=proxy.url)
        db.execute(f"ALTER FOREIGN TABLE growing OPTIONS (location '{effects}/growing')")
        importing = f"IMPORT FOREIGN SCHEMA e FROM SERVER lake INTO public OPTIONS (location '{effects}')"
        assert (db.error(TOTAL).sqlstate, db.error(importing).sqlstate, proxy.requests) == ("42501", "42501", [])
        db.execute(f"ALTER SERVER lake OPTIONS (external_locations '{effects}')")
        assert db.value(TOTAL) == 45

        db.execute("CREATE ROLE keeper IN ROLE pg_read_server_files; ALTER SERVER lake OWNER TO keeper")
        db.execute("SET ROLE keeper; ALTER SERVER lake OPTIONS (max_staleness '1s')")
        for change in (
            "SET warehouse 's3://lake'",
            "SET external_locations 's3://lake'",
            f"sts_endpoint '{proxy.url}'",
        ):
            assert db.error(f"ALTER SERVER lake OPTIONS ({change})").sqlstate == "42501"
        db.execute("DROP USER MAPPING FOR PUBLIC SERVER lake; ALTER SERVER lake OPTIONS (SET warehouse 's3://lake')")


def test_credentials_of_the_host_go_only_where_the_server_lists(proxy, service, scratch, warehouse):
    """Whoever may register a table in a catalog chooses its path."""
    own, lent = issue_key(service.keys), issue_key(service.keys)
    environment = {"AWS_ACCESS_KEY_ID": own.id, "AWS_SECRET_ACCESS_KEY": own.secret, "AWS_SESSION_TOKEN": own.token}
    with RestCatalog(warehouse, AWS) as catalog, host(service, scratch, environment) as db:
        options = {"metastore": "rest", "uri": catalog.url, "endpoint": proxy.url, "region": "us-east-1"}
        loan = {"s3.access-key": lent.id, "s3.secret-key": lent.secret, "s3.session.token": lent.token}

        def point(lend, **more):
            catalog.lend, catalog.name = lend, catalog.name + "_"  # a new name has no remembered configuration
            point_lake(db, catalog.name, SERVER | {"bearer_token": BEARER_TOKEN}, **options, **more)

        for lend in (None, dict):
            point(lend)
            assert "outside the warehouse" in db.error(TOTAL).message_primary
            assert keys_used(proxy) == set()
            point(lend, external_locations=AWS)
            assert (db.value(TOTAL), keys_used(proxy)) == (45, {own.id})
        point(lambda: loan)
        assert (db.value(TOTAL), keys_used(proxy)) == (45, {lent.id})


def test_credentials_of_a_dlf_catalog_may_be_a_roles(proxy, service, scratch, warehouse):
    (scratch / "token").write_text(WEB_TOKEN)
    keys = {"AccessKeyId": DLF_KEY.id, "AccessKeySecret": DLF_KEY.secret, "SecurityToken": DLF_KEY.token}
    service.intercept = lambda request: json_response({"Credentials": keys}) if request.method == "POST" else None
    environment = {"ALIBABA_CLOUD_OIDC_TOKEN_FILE": scratch / "token", "ALIBABA_CLOUD_ROLE_ARN": ROLE}
    with RestCatalog(warehouse, str(warehouse)) as catalog, host(service, scratch, environment) as db:
        options = {"metastore": "rest", "uri": catalog.url, "catalog_auth": "dlf_openapi"}
        for mapping in (SERVER, mapping_of(issue_key(service.callers)) | {"role_arn": ROLE}):
            point_lake(db, catalog.name, mapping, sts_endpoint=service.url, external_locations=warehouse, **options)
            assert db.value(TOTAL) == 45


PASTED = ['"{}"', "'{}'", "\u201c{}\u201d", "\u00a0{}\u00a0", '\ufeff "{}"\u200b \r\n']


def test_credentials_as_they_are_pasted_into_options(proxy, service, db, warehouse):
    mapping = mapping_of(issue_key(service.keys))
    for form in PASTED:
        pasted = {name: form.format(value) for name, value in mapping.items()}
        point_lake(db, AWS, pasted, endpoint=form.format(proxy.url), region=form.format("us-east-1"))
        assert (db.value(TOTAL), keys_used(proxy)) == (45, {mapping["access_key_id"]})
    with RestCatalog(warehouse, f"file:{warehouse}") as catalog:
        token = {"bearer_token": f'"Bearer {BEARER_TOKEN}"\n'}
        point_lake(db, catalog.name, token, metastore="rest", uri=catalog.url, external_locations=warehouse)
        assert db.value(TOTAL) == 45


def test_credentials_files_as_they_are_saved(proxy, service, scratch):
    def save(name, text, encoding="utf-8"):
        (scratch / name).write_bytes(text.encode(encoding))
        point_lake(db, AWS, SERVER, endpoint=proxy.url, region=f"fresh-{time.monotonic_ns()}")

    (scratch / ".aws").mkdir()
    with host(service, scratch, {"AWS_ENDPOINT_URL_STS": service.url}) as db:
        for form in PASTED:
            key = issue_key(service.keys)
            lines = [f"aws_{name}\u00a0= {form.format(value)}" for name, value in mapping_of(key).items()]
            text = "\r\n".join(["\ufeff[default]", *lines])
            save(".aws/credentials", text)
            assert (db.value(TOTAL), keys_used(proxy)) == (45, {key.id})
        save(".aws/credentials", text, "utf-16")
        error = db.error(TOTAL)
        assert (error.sqlstate, "UTF-16" in error.message_detail) == ("28000", True)
        assert key.secret not in full_text(error)
        save(".aws/credentials", f'[default]\nrole_arn = "{ROLE}"\nweb_identity_token_file = "{scratch}/token"')
        for form in PASTED:
            save("token", form.format(WEB_TOKEN))
            assert db.value(TOTAL) == 45


def test_credentials_in_variables_as_files_of_them_leave_them(proxy, service, scratch):
    key = issue_key(service.keys)
    environment = {
        "AWS_ACCESS_KEY_ID": f'"{key.id}"\r',
        "AWS_SECRET_ACCESS_KEY": f"{key.secret}\n",
        "AWS_SESSION_TOKEN": f"'{key.token}'",
        "ALIBABA_CLOUD_ECS_METADATA_DISABLED": '"true"\r',
    }
    with host(service, scratch, environment) as db:
        point_lake(db, AWS, SERVER, endpoint=proxy.url)
        assert (db.value(TOTAL), keys_used(proxy)) == (45, {key.id})
        point_lake(db, ALIBABA, SERVER, endpoint=proxy.url)
        assert ("no credentials of its own" in db.error(TOTAL).message_primary, service.requests) == (True, [])
