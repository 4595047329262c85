"""Object stores: a real S3 server, reached directly and through a proxy that injects faults."""

import time
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from hashlib import md5
from itertools import count

import pytest

from support import fixtures
from support.cluster import Cluster, free_port
from support.compare import check_table
from support.seaweed import DOMAIN, KEYS, STRANGER_KEYS
from support.signatures import Key
from support.store_proxy import FAULTS, StoreProxy, at_random, s3_error
from support.stores import TABLES, TOTAL, full_text, point_lake, running_store
from support.web import Response, make_certificate

WAREHOUSE = "s3://lake/warehouse"
DIGEST = "SELECT count(*), sum(hashtext(t::text)) FROM {} t"
ANSWERED = [name for name in TABLES if name in fixtures.answers()]


@pytest.fixture
def store():
    return running_store()


@pytest.fixture
def proxy(store, db):
    with StoreProxy(store.port) as running:
        point_lake(db, WAREHOUSE, endpoint=running.url, region="us-east-1")
        yield running


def is_data(request):
    return "/data-" in request.path


@pytest.mark.parametrize("table", ANSWERED)
def test_store_gives_javas_rows(store, cluster, database, table, request):
    with cluster.connect(database, text=True) as session:
        point_lake(session, WAREHOUSE, endpoint=store.url, region="us-east-1")
        check_table(session, fixtures.answers()[table], request.config.option.seed, request.config.option.queries)


@pytest.mark.parametrize(
    ("warehouse", "options", "host"),
    [
        ("s3a://lake/warehouse/", {}, DOMAIN),
        ("s3://lake/warehouse", {"path_style": "off"}, f"lake.{DOMAIN}"),
        ("oss://lake/warehouse", {}, f"lake.{DOMAIN}"),
        ("oss://lake/warehouse", {"path_style": "on"}, DOMAIN),
    ],
)
def test_store_addressing_styles(proxy, db, warehouse, options, host):
    point_lake(db, warehouse, endpoint=f"http://{DOMAIN}:{proxy.server_port}", region="us-east-1", **options)
    assert db.value(TOTAL) == 45
    assert {request.headers["Host"] for request in proxy.requests} == {f"{host}:{proxy.server_port}"}


def test_store_is_what_loads_libcurl(store, db):
    loaded = "SELECT pg_read_file('/proc/self/maps') LIKE '%/libcurl.so%'"
    db.attach("effects", "growing")
    assert (db.value(TOTAL), db.value(loaded)) == (45, False)
    point_lake(db, WAREHOUSE, endpoint=store.url, region="us-east-1")
    assert (db.value(TOTAL), db.value(loaded)) == (45, True)


def test_store_keys_with_odd_characters(store, db, warehouse):
    folder = "lake/a b+c%20d&é=~*'(x)"
    store.upload(warehouse / "effects.db/growing", f"{folder}/effects.db/odd +%é")
    point_lake(db, f"s3://{folder}", endpoint=store.url, region="us-east-1")
    db.attach("effects")
    assert db.value('SELECT sum(k) FROM "odd +%é"') == 45


def test_store_listings_are_paged(proxy, db):
    proxy.page_size = 2
    point_lake(db, "s3://public/warehouse", {"credential_provider": "anonymous"}, endpoint=proxy.url)
    proxy.fault = lambda request: s3_error(404, "NoSuchKey") if request.path.endswith("LATEST") else None
    assert db.value(TOTAL) == 45
    assert sum("continuation-token" in request.query for request in proxy.requests) >= 4
    assert not any(request.headers["Authorization"] for request in proxy.requests)


def test_store_folders_of_hive_and_jdbc_catalogs(proxy, db):
    db.execute("ALTER SERVER lake OPTIONS (SET warehouse 's3://lake/elsewhere')")
    db.execute("DROP FOREIGN TABLE growing")
    db.attach("anything", "growing", location=f"{WAREHOUSE}/effects.db")
    assert db.value(TOTAL) == 45


def test_store_connections_outlive_statements(proxy, db):
    db.execute("SET paimon_fdw.max_connections = 3")
    for _ in range(10):
        db.execute("SELECT paimon_cache_reset()")
        assert db.value(TOTAL) == 45
    assert len(proxy.requests) > 200
    assert proxy.connections <= 8


def test_store_is_not_asked_within_max_staleness(proxy, db, cluster, database):
    db.execute("ALTER SERVER lake OPTIONS (max_staleness '1h')")
    assert db.value(TOTAL) == 45
    proxy.requests.clear()
    with cluster.connect(database) as other:
        assert other.value(TOTAL) == 45
    assert [request.target for request in proxy.requests if not is_data(request)] == []


def test_store_explain_counts_requests_and_retries(proxy, db):
    assert db.value(TOTAL) == 45
    db.execute("SELECT paimon_cache_reset()")
    proxy.requests.clear()
    failures = iter(["error", "throttle", "short"])
    proxy.fault = lambda request: next(failures, None) if is_data(request) else None
    node = db.scan("SELECT k FROM growing")
    assert node["Read Retries"] == 3
    assert node["Read Requests"] >= 30


def test_store_certificates_are_verified(store, db, scratch):
    certificate, other = make_certificate(scratch), make_certificate(scratch, "127.0.0.2")
    with StoreProxy(store.port, certificate) as secure, StoreProxy(store.port, other) as misnamed:
        for url, options in ((secure.url, {}), (secure.url, {"ca_file": other}), (misnamed.url, {"ca_file": other})):
            point_lake(db, WAREHOUSE, endpoint=url, **options)
            error = db.error(TOTAL)
            assert "could not verify the certificate" in error.message_primary
            assert "ca_file" in error.message_hint
        assert secure.requests == misnamed.requests == []
        point_lake(db, WAREHOUSE, endpoint=secure.url, ca_file=scratch / "missing.pem")
        assert "could not load the certificate authorities" in db.error(TOTAL).message_primary
        point_lake(db, WAREHOUSE, endpoint=secure.url, ca_file=certificate)
        assert db.value(TOTAL) == 45


@pytest.mark.parametrize(
    ("warehouse", "mapping", "sqlstate", "words", "hint"),
    [
        (WAREHOUSE, KEYS | {"access_key_id": "UNKNOWNKEYID"}, "28000", "access key is not known", "access_key_id"),
        (WAREHOUSE, KEYS | {"secret_access_key": "mistyped"}, "28000", "secret key was rejected", "secret_access_key"),
        (WAREHOUSE, STRANGER_KEYS, "42501", "access was denied", "s3:ListBucket"),
        (WAREHOUSE, {"credential_provider": "anonymous"}, "42501", "access was denied", "s3:GetObject"),
        (WAREHOUSE, {}, "28000", "no credentials", "user mapping"),
        ("s3://absent/warehouse", KEYS, "42704", 'bucket "absent" does not exist', "endpoint"),
    ],
)
def test_store_refusals(store, db, cluster, warehouse, mapping, sqlstate, words, hint):
    point_lake(db, WAREHOUSE, endpoint=store.url)
    assert db.value(TOTAL) == 45  # what this leaves in the caches must not serve another identity
    point_lake(db, warehouse, mapping, endpoint=store.url, max_staleness="1h")
    error = db.error(TOTAL)
    assert (error.sqlstate, words in error.message_primary, hint in error.message_hint) == (sqlstate, True, True)
    assert mapping.get("secret_access_key", "no secret") not in full_text(error) + cluster.log()


def test_an_endpoint_that_ends_in_the_bucket(store, db):
    bucket = WAREHOUSE.split("/")[2]
    point_lake(db, WAREHOUSE, endpoint=f"{store.url}/{bucket}/")
    for statement in (TOTAL, "SELECT * FROM paimon_databases('lake')"):
        error = db.error(statement)
        assert (error.sqlstate, f'Remove "/{bucket}"' in error.message_hint) == ("HV024", True)


@pytest.mark.parametrize(
    ("fault", "sqlstate", "words"),
    [
        (s3_error(301, "PermanentRedirect", x_amz_bucket_region="eu-west-3"), "HV024", "to 'eu-west-3'"),
        (s3_error(400, "AuthorizationHeaderMalformed", "the region is wrong"), "HV024", 'in region "us-east-1"'),
        (s3_error(400, "ExpiredToken"), "28000", "credentials have expired"),
        (s3_error(403, "RequestTimeTooSkewed"), "28000", "clock"),
        (s3_error(403, "AccessDenied", f"for {KEYS['secret_access_key']} \u00e9"), "42501", "for (hidden) ??"),
        (s3_error(404, "NoSuchKey"), "58P01", "may have expired"),
        (Response(307, headers={"Location": "/lake/followed"}), "08006", "Redirects are not followed"),
        (Response(418, b"<html>" * 50_000), "58030", "answered 418"),
        (Response(206, b"x", {"Content-Range": "bytes 0-0/1"}), "XX001", "cut short"),
        ("error", "58030", "tried 8 times"),
        ("reset", "08006", "lost the connection"),
        ("short", "08006", "reply was cut off"),
        ("shifted", "58030", "wrong byte range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_store_failures_are_told_apart(proxy, db, fault, sqlstate, words):
    proxy.fault = lambda request: fault if is_data(request) else None
    error = db.error(TOTAL)
    assert (error.sqlstate, words in full_text(error)) == (sqlstate, True), full_text(error)
    assert "/data-" in error.message_primary
    assert not any("followed" in request.path for request in proxy.requests)
    proxy.fault = lambda _: None
    assert db.value(TOTAL) == 45


def test_store_names_the_region_and_is_followed(proxy, db, cluster, database):
    def misdirected(request):
        return "/eu-west-3/" not in request.headers["Authorization"]

    moved = s3_error(400, "AuthorizationHeaderMalformed", x_amz_bucket_region="eu-west-3")
    proxy.fault = lambda request: moved if misdirected(request) else None
    assert db.value(TOTAL) == 45
    proxy.requests.clear()
    with cluster.connect(database) as other:
        assert other.value(TOTAL) == 45
    assert proxy.requests and not any(map(misdirected, proxy.requests))


def test_store_requester_pays_and_customer_keys_are_signed_headers(proxy, db):
    key, prefix = bytes(range(32)), "x-amz-server-side-encryption-customer"
    proxy.keys = {KEYS["access_key_id"]: Key(*KEYS.values())}
    mapping = KEYS | {"sse_customer_key": b64encode(key).decode()}
    point_lake(db, "s3://public/warehouse", mapping, endpoint=proxy.url, requester_pays="on")
    assert db.value(TOTAL) == 45
    assert {request.headers["x-amz-request-payer"] for request in proxy.requests} == {"requester"}
    for request in filter(is_data, proxy.requests):
        assert (
            f"x-amz-request-payer;{prefix}-algorithm;{prefix}-key;{prefix}-key-md5" in request.headers["Authorization"]
        )
        assert b64decode(request.headers[f"{prefix}-key-md5"]) == md5(key).digest()
    db.execute("ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (SET sse_customer_key 'c2hvcnQ=')")
    assert "not 32 bytes" in db.error(TOTAL).message_primary


def test_store_that_ignores_ranges_is_refused(proxy, db):
    db.attach("effects", "wide")
    proxy.fault = lambda _: "whole"
    assert "wrong byte range" in db.error("SELECT * FROM wide").message_primary


def test_store_that_cannot_be_reached(store, db):
    point_lake(db, WAREHOUSE, endpoint=f"http://127.0.0.1:{free_port()}")
    assert "could not connect to object store" in db.error(TOTAL).message_primary
    point_lake(db, WAREHOUSE, endpoint=store.url.replace("http", "https"))
    assert "http://" in db.error(TOTAL).message_hint


def test_store_answers_are_right_when_requests_fail(proxy, db, warehouse, request):
    tables = ["effects.keyed", "effects.wide", "formats.orc_masked", "core.append_partitions"]
    db.create_server(warehouse, "disk")
    db.execute("CREATE SCHEMA disk; SET paimon_fdw.prefetch_range_size = '64kB'")
    chance, stalls = at_random(request.config.option.seed, 0.05), count()

    # Each stall costs seconds, so a few stand for all.
    proxy.fault = lambda r: "reset" if (fault := chance(r)) == "stall" and next(stalls) >= 2 else fault
    for database, table in (name.split(".") for name in tables):
        db.attach(database, table)
        db.attach(database, table, server="disk", into="disk")
    while set(proxy.injected) != set(FAULTS):
        for table in (name.split(".")[1] for name in tables):
            db.execute("SELECT paimon_cache_reset()")
            assert db.rows(DIGEST.format(table)) == db.rows(DIGEST.format(f"disk.{table}"))


@pytest.mark.parametrize("stalled", ["LATEST", "manifest-", "/data-"])
def test_store_stall_obeys_statement_timeout(proxy, db, stalled):
    proxy.fault = lambda request: "stall" if stalled in request.path else None
    db.execute("SET statement_timeout = '400ms'")
    assert db.error(TOTAL).sqlstate == "57014"
    proxy.fault = lambda _: None
    db.execute("RESET statement_timeout")
    assert db.value(TOTAL) == 45


def test_store_wait_is_shown_and_can_be_cancelled(proxy, db, cluster):
    proxy.fault = lambda _: "stall"
    cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = %s AND wait_event_type = 'Extension'"
    backend = db.info.backend_pid
    with ThreadPoolExecutor() as pool, cluster.connect() as observer:
        query = pool.submit(db.error, TOTAL)
        while not query.done() and not observer.execute(cancel, [backend]).fetchall():
            time.sleep(0.02)
        assert query.result().sqlstate == "57014"


def test_store_failure_leaves_another_cursor_alone(proxy, db):
    db.attach("effects", "wide")
    proxy.fault = lambda request: s3_error(403, "AccessDenied") if "growing/bucket" in request.path else None
    db.execute("""
        CREATE FUNCTION pg_temp.total() RETURNS bigint LANGUAGE plpgsql AS $$
        DECLARE total bigint := 0; one record; scan CURSOR FOR SELECT * FROM wide;
        BEGIN
            FOR one IN scan LOOP
                total := total + one.id;
                CONTINUE WHEN one.id % 2000 <> 0;
                BEGIN
                    PERFORM * FROM growing;
                    RETURN NULL;
                EXCEPTION WHEN insufficient_privilege THEN END;
            END LOOP;
            RETURN total;
        END $$;
        SET paimon_fdw.prefetch_range_size = '64kB'; SET paimon_fdw.prefetch_memory = '1MB'""")
    assert db.value("SELECT pg_temp.total()") == sum(range(20_000))


def test_store_reads_with_few_descriptors(store, warehouse):
    with Cluster(["max_files_per_process=64", "paimon_fdw.page_cache_size=0"]) as cluster, cluster.connect() as db:
        db.execute("CREATE EXTENSION paimon_fdw; SET paimon_fdw.max_connections = 256")
        db.execute("SET paimon_fdw.prefetch_range_size = '64kB'")
        point_lake(db, WAREHOUSE, endpoint=store.url)
        db.attach("effects", "wide")
        assert db.value("SELECT sum(length(a || b)) FROM wide") == 20_000 * 400

        # An open cursor's local files must leave the server a descriptor to wait with.
        db.create_server(warehouse, "disk")
        db.attach("effects", "keyed", server="disk")
        db.execute("SELECT paimon_cache_reset()")
        with db.transaction():
            for number in range(8):
                db.execute(f"DECLARE open_{number} CURSOR FOR SELECT * FROM keyed; FETCH open_{number}")
            assert db.value(TOTAL) == 45
