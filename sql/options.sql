\i test/prelude.sql
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION server_with(options text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT error_of('CREATE SERVER trial FOREIGN DATA WRAPPER paimon_fdw OPTIONS (' || options || '); DROP SERVER trial')
$$;
CREATE FUNCTION mapping_with(options text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT error_of('CREATE USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (' || options || ');
                     DROP USER MAPPING FOR CURRENT_USER SERVER lake')
$$;
CREATE FUNCTION table_with(options text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT error_of('CREATE FOREIGN TABLE trial () SERVER lake OPTIONS (' || options || '); DROP FOREIGN TABLE trial')
$$;

-- A wrong name gets the nearest right one, ours for Paimon's, or its proper place.
SELECT server_with($$warehose '/data'$$);
SELECT server_with($$"s3.endpoint" 'localhost'$$);
SELECT server_with($$"fs.s3a.path.style.access" 'true'$$);
SELECT server_with($$"fs.oss.accessKeySecret" 'x'$$);
SELECT server_with($$tag 'x'$$);
SELECT mapping_with($$"s3.access-key" 'x'$$);
SELECT table_with($$"scan.snapshot-id" '1'$$);
SELECT table_with($$"scan.tag-name" 'x'$$);
SELECT table_with($$"scan.timestamp-millis" '1'$$);
SELECT table_with($$snapshotid '1'$$);
SELECT table_with($$table_name 'x'$$);
SELECT table_with($$nothing_like_it 'x'$$);
SELECT error_of($$CREATE FOREIGN TABLE trial (a int OPTIONS (colum_name 'b')) SERVER lake$$);
SELECT error_of($$ALTER FOREIGN DATA WRAPPER paimon_fdw OPTIONS (speed 'high')$$);

-- Wrong values. Nothing that might be a secret is repeated.
SELECT server_with($$warehouse 'relative/path'$$);
SELECT server_with($$warehouse 'viewfs://cluster/warehouse'$$);
SELECT server_with($$warehouse '/data', metastore 'hive'$$);
SELECT server_with($$warehouse '/data', metastore 'glue'$$);
SELECT server_with($$metastore 'rest'$$);
SELECT server_with($$uri 'http://127.0.0.1:1'$$);
SELECT server_with($$endpoint 'http://me:secret@127.0.0.1:1'$$);
SELECT server_with($$region 'us-east-1.example/'$$);
SELECT server_with($$path_style 'maybe'$$);
SELECT mapping_with($$session_token E'secret\r\nHost: x'$$);
SELECT mapping_with($$credential_provider 'magic'$$);
SELECT table_with(option) FROM (VALUES ($$snapshot_id '0'$$), ($$as_of 'soon'$$), ($$max_staleness '5 parsecs'$$),
    ($$writer_time_zone 'Mars/Olympus'$$), ($$invalid_text 'skip'$$), ($$shard '5/4'$$), ($$"table" ''$$),
    ($$snapshot_id '1', tag 'audit'$$)) options (option);

-- Options as people type them.
SELECT server_with($$warehouse ' S3://bucket/path/ ', endpoint '127.0.0.1:1', path_style 'ON', metastore 'FileSystem',
                     invalid_text 'Replace', max_staleness '2 Min', writer_time_zone 'GMT+8'$$);
CREATE FOREIGN TABLE orders (id bigint) SERVER lake OPTIONS (database ' sales ');
CREATE FUNCTION orders_in(location text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER SERVER lake OPTIONS (SET warehouse %L)', format(location, current_setting('test.warehouse')));
    RETURN (SELECT count(*) FROM orders);
END $$;
SELECT orders_in(location) FROM unnest(ARRAY['%s/', ' file:%s ', 'FILE://%s//', '%s']) location;

-- A timestamp without a zone is in UTC, whatever the session's zone.
SELECT (pg_read_file(:'warehouse' || '/sales.db/orders/snapshot/snapshot-2')::jsonb ->> 'timeMillis')::bigint AS ms \gset
SELECT timestamptz 'epoch' + :ms * interval '1 ms' AS committed \gset
SET timezone = 'America/New_York';
CREATE FUNCTION orders_as_of(instant text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    DROP FOREIGN TABLE IF EXISTS earlier;
    EXECUTE format('CREATE FOREIGN TABLE earlier () SERVER lake OPTIONS (database ''sales'', "table" ''orders'', as_of %L)', instant);
    RETURN (SELECT count(*) FROM earlier);
END $$ SET client_min_messages = warning;
SELECT orders_as_of(instant) FROM unnest(ARRAY[
    :ms::text,
    :'committed'::timestamptz::text,
    (:'committed'::timestamptz AT TIME ZONE 'UTC')::text,
    to_char(:'committed'::timestamptz AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
    (:'committed'::timestamptz AT TIME ZONE 'Asia/Tokyo') || ' Asia/Tokyo']) instant;

-- The setting is in the session's zone, and applies to tables that name no snapshot.
SELECT :'committed'::timestamptz::timestamp AS local_time \gset
CREATE FOREIGN TABLE fourth () SERVER lake OPTIONS (database 'sales', "table" 'orders', snapshot_id '4');
SET paimon_fdw.as_of = :'local_time';
SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM fourth);
RESET paimon_fdw.as_of;
SELECT count(*) FROM orders;
SET paimon_fdw.as_of = 'soon';

-- A folder can be named directly, with no warehouse.
CREATE SERVER bare FOREIGN DATA WRAPPER paimon_fdw;
\set folder :warehouse /sales.db/orders/
CREATE FOREIGN TABLE direct () SERVER bare OPTIONS (location :'folder');
SELECT count(*) FROM direct;
CREATE FOREIGN TABLE lost () SERVER bare;
SELECT count(*) FROM lost;

-- Paths and addresses take pg_read_server_files; the host's identity takes a superuser.
CREATE ROLE regress_options;
GRANT USAGE ON FOREIGN DATA WRAPPER paimon_fdw TO regress_options;
GRANT USAGE ON FOREIGN SERVER lake TO regress_options;
GRANT CREATE ON SCHEMA public TO regress_options;
SET ROLE regress_options;
SELECT server_with($$warehouse 's3://bucket/path', region 'eu-west-1', external_locations 's3://other'$$);
SELECT server_with(option) FROM (VALUES ($$warehouse '/data'$$), ($$warehouse ' FILE:///data'$$),
    ($$external_locations 's3://other, /data'$$), ($$ca_file '/data/ca.pem'$$), ($$endpoint '127.0.0.1:1'$$),
    ($$sts_endpoint '127.0.0.1:1'$$), ($$metastore 'rest', uri 'http://127.0.0.1:1'$$)) options (option);
SELECT table_with($$location '/data'$$);
SELECT error_of($$IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public OPTIONS (location '/data')$$);
SET paimon_fdw.as_of = '2026-01-01';
SET paimon_fdw.max_bytes_read = 0;

-- No name leads out of its folder.
SELECT table_with(option) FROM (VALUES ($$database '..'$$), ($$"table" '../core.db/empty'$$), ($$branch 'a/..'$$),
    ($$tag '../snapshot/snapshot-1'$$)) options (option);
CREATE FOREIGN TABLE "../core.db/empty" () SERVER lake OPTIONS (database 'sales');
SELECT FROM "../core.db/empty";
IMPORT FOREIGN SCHEMA "../elsewhere" FROM SERVER lake INTO public;

RESET ROLE;
GRANT pg_read_server_files TO regress_options;
GRANT SET ON PARAMETER paimon_fdw.as_of TO regress_options;
SET ROLE regress_options;
SELECT server_with($$warehouse '/data', endpoint '127.0.0.1:1'$$);
SELECT mapping_with($$credential_provider ' Server'$$);
SET paimon_fdw.as_of = '2026-01-01';
RESET paimon_fdw.as_of;
RESET ROLE;
DROP OWNED BY regress_options;
DROP ROLE regress_options;

-- Tables are read-only.
INSERT INTO orders VALUES (1);
UPDATE orders SET id = 1;
DELETE FROM orders;
TRUNCATE orders;
COPY orders FROM '/dev/null';
SELECT is_insertable_into FROM information_schema.tables WHERE table_name = 'orders';
