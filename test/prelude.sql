\set ECHO none
-- Every file of sql/ starts with "\i test/prelude.sql". It empties the database
-- and the caches, so that each file stands alone, and makes the server "lake"
-- on the fixture warehouse, whose path is :'warehouse'.

SET client_min_messages = warning;
DROP EXTENSION IF EXISTS paimon_fdw CASCADE;
SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace
WHERE nspname !~ '^(pg_|information_schema$)' \gexec
CREATE SCHEMA public;
GRANT USAGE ON SCHEMA public TO PUBLIC;

\getenv warehouse PAIMON_FIXTURES
CREATE EXTENSION paimon_fdw;
CREATE SERVER lake FOREIGN DATA WRAPPER paimon_fdw OPTIONS (warehouse :'warehouse');
SELECT 'DO $$ BEGIN PERFORM paimon_cache_reset(); END $$'
WHERE to_regproc('paimon_cache_reset') IS NOT NULL \gexec

CREATE FUNCTION plan_of(query text, OUT plan jsonb) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
END $$;

-- The JSON of each plan node that reads a Paimon table, after running the query.
CREATE FUNCTION scan_nodes(query text) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT jsonb_path_query(public.plan_of(query), 'strict $.** ? (exists (@.Access))')
$$;

-- One number of EXPLAIN ANALYZE, summed over those nodes.
CREATE FUNCTION counter(query text, key text) RETURNS bigint LANGUAGE sql AS $$
    SELECT sum((node ->> key)::numeric)::bigint FROM scan_nodes(query) node
$$;

-- The chosen keys of each such node, as "Access=Scan, Files Read=2".
CREATE FUNCTION counters(query text, VARIADIC keys text[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT (SELECT string_agg(key || '=' || regexp_replace(coalesce(node ->> key, 'none'), '\.00$', ''), ', ' ORDER BY n)
            FROM unnest(keys) WITH ORDINALITY AS k (key, n))
    FROM scan_nodes(query) node
$$;

-- Runs a statement and shows its error, without what differs between machines and fixture builds.
CREATE FUNCTION error_of(statement text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE statement;
    RETURN NEXT 'no error';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN QUERY
        SELECT regexp_replace(replace(label || ': ' || line, current_setting('test.warehouse'), '<warehouse>'),
                              '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}', '<uuid>', 'g')
        FROM (VALUES (SQLSTATE, SQLERRM), ('DETAIL', detail), ('HINT', hint)) AS parts (label, line)
        WHERE line <> '';
END $$;

SET test.warehouse = :'warehouse';
SET datestyle = 'ISO, YMD';
SET intervalstyle = postgres;
SET timezone = 'UTC';
SET max_parallel_workers_per_gather = 0;
RESET client_min_messages;
\set ECHO all
