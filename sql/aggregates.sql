\i test/prelude.sql
\pset format unaligned
\pset tuples_only on

CREATE SCHEMA lake;
CREATE SCHEMA heap;
IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO lake;
IMPORT FOREIGN SCHEMA core LIMIT TO (append_types, empty) FROM SERVER lake INTO lake;
SELECT format('CREATE TABLE heap.%I AS TABLE lake.%1$I', relname) FROM pg_class
WHERE relnamespace = 'lake'::regnamespace ORDER BY relname \gexec
SET search_path = lake, public;

CREATE FUNCTION public.answer(schema text, query text) RETURNS text[] LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    rows text[];
BEGIN
    PERFORM set_config('search_path', schema || ', public', true);
    EXECUTE format('SELECT array_agg(q::text ORDER BY q::text) FROM (%s) q', query) INTO rows;
    RETURN rows;
EXCEPTION WHEN data_exception THEN
    RETURN ARRAY[SQLERRM];
END $$;

-- Compares a query's rows, as text, with those of a heap, and says how the executor took part.
CREATE FUNCTION public.judge(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := answer('heap', query);
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (VERBOSE, FORMAT JSON) ' || query INTO plan;
    RETURN CASE WHEN answer('lake', query) IS DISTINCT FROM expected THEN 'WRONG'
                WHEN cardinality(expected) = 1 AND length(expected[1]) < 70 THEN expected[1]
                ELSE coalesce(cardinality(expected), 0) || ' rows agree' END
        || coalesce('; not pushed: ' || (jsonb_path_query_first(plan, '$.**."Aggregate Not Pushed"') #>> '{}'), '')
        || CASE WHEN NOT plan @? '$.** ? (@."Custom Plan Provider" == "Paimon Aggregate")' THEN ''
                WHEN plan @? '$.**."Workers Planned"' THEN '; in parallel' ELSE '; pushed' END;
END $$;

EXPLAIN (COSTS OFF) SELECT status, date_trunc('month', created), sum(amount) / count(*) FROM orders
WHERE id > 5 GROUP BY 1, 2 HAVING max(amount) > 10;

-- Every function on every type.
SELECT judge(format('SELECT count(%1$s), min(%1$s), max(%1$s), count(DISTINCT %1$s) FROM append_types GROUP BY flag', c))
FROM unnest('{tiny,big,dec9,dec38,str,day,tod,ts3,ltz6,ts9}'::text[]) c;
SELECT judge(format('SELECT sum(%1$s), avg(%1$s) FROM append_types GROUP BY flag', c))
FROM unnest('{tiny,int,big,dec9,dec18,dec38}'::text[]) c;
SELECT judge('SELECT bool_and(flag), bool_or(flag), every(tiny > -200), count(bytes), min(f8), max(f4) FROM append_types');
SELECT judge('SELECT sum(seconds::float8 / 4), avg(seconds * 0.5::float8) FROM page_views');
SELECT judge(format('SELECT %s, count(*) FROM append_types GROUP BY 1', c))
FROM unnest('{flag,small,dec38,str,bytes,day,ltz3,ts9}'::text[]) c;

SELECT judge('SELECT max(dec9::float8), min(dec18::float8), max(dec38::float8), min(big::float8) FROM append_types GROUP BY small');

-- Columns that are declared as other types.
CREATE FOREIGN TABLE lake.declared (status char(12), amount numeric(14, 3), created timestamp(0), customer_id smallint)
SERVER lake OPTIONS (database 'sales', "table" 'orders');
CREATE TABLE heap.declared AS TABLE declared;
SELECT judge('SELECT status, created::date, sum(amount), max(amount), sum(customer_id), count(created) FROM declared GROUP BY 1, 2');

-- No rows.
SELECT judge('SELECT count(*), sum(amount), avg(id), max(status), count(DISTINCT id) FROM orders WHERE id < 0');
SELECT judge('SELECT count(*) FROM orders WHERE id % 2 = 2 GROUP BY status');
SELECT judge($$SELECT count(*) FROM orders WHERE status = 'lost' GROUP BY status$$);
SELECT judge($$SELECT count(*) FROM orders WHERE now() < '2000-01-01'$$);
SELECT judge('SELECT count(*) FROM empty');

-- Numerics never overflow, and show the scale of the terms that were really added.
SELECT judge('SELECT sum(dec38 * dec38 * dec38 - big), avg(dec18 * (1 - dec9) * (1 + dec38)) FROM append_types');
SELECT judge('SELECT sum(CASE WHEN id < 0 THEN amount ELSE 0 END), sum(CASE WHEN id = 7 THEN 1.500 ELSE 0.1 END * 2) FROM orders');
SELECT judge($$SELECT sum(CASE status WHEN 'paid' THEN amount WHEN 'returned' THEN -1 END), sum(coalesce(amount, 0)) FROM orders GROUP BY status$$);

-- Integers do, but not in rows that CASE or FILTER leave out.
SELECT judge('SELECT sum(customer_id * 10000000) FROM orders');
SELECT judge('SELECT sum(big * big) FROM append_types');
SELECT judge('SELECT max(small * small) FROM append_types');
SELECT judge('SELECT sum(id / (customer_id - 7)) FROM orders');
SELECT judge('SELECT sum(customer_id * 1e307::float8) FROM orders');
SELECT judge('SELECT sum(customer_id * 10000000) FILTER (WHERE customer_id < 200) FROM orders');
SELECT judge('SELECT sum(CASE WHEN customer_id <> 7 THEN id % (customer_id - 7) END) FROM orders');

-- Keys that are computed.
SELECT judge(format('SELECT %s, count(*), count(DISTINCT customer_id) FROM orders GROUP BY 1', key)) FROM unnest(ARRAY[
    'id % 7', 'amount * 2', 'amount > 50', 'upper(status)', 'created::date', $$to_char(created, 'YYYY-MM')$$,
    $$date_trunc('week', created)$$, $$date_trunc('second', created)$$, 'extract(hour FROM created)',
    $$date_part('dow', created)$$, $$CASE WHEN amount < 20 THEN 'small' ELSE 'large' END$$, $$'all'::text$$]) key;
SELECT judge('SELECT DISTINCT status, customer_id / 100 FROM orders');
SELECT judge('SELECT status, count(*) FILTER (WHERE amount > 50), count(DISTINCT created::date) FILTER (WHERE id > 500) FROM orders GROUP BY 1 HAVING sum(amount) > 30000');

-- Parameters and rescans.
SELECT judge('SELECT n, (SELECT (sum(amount), count(*) FILTER (WHERE id > n * 9000)) FROM orders WHERE customer_id = n) FROM generate_series(1, 9) n');

-- One condition spares another an error, as on a heap.
SELECT judge(format('SELECT (SELECT %s) FROM generate_series(0, 2) n', query)) FROM (VALUES
    ('count(*) FROM orders WHERE id = 100 / n AND n <> 0'),
    ('count(*) FROM orders WHERE n = 0 OR id = (SELECT 100 / n)'),
    ('count(*) FILTER (WHERE id > 100 / n) FROM orders WHERE n <> 0'),
    ('sum(CASE WHEN n = 0 THEN 0 WHEN id > 100 / n THEN 1 END) FROM orders'),
    ('count(*) FROM orders WHERE 100 / (id % 5) > 30 AND id % 5 <> 0')) queries (query);

-- What has no kernel calls PostgreSQL's functions.
SELECT judge(query) FROM (VALUES
    ('SELECT stddev(id) > 0 FROM orders'),
    ('SELECT sum(amount / 3) > 0 FROM orders'),
    ('SELECT sum(DISTINCT customer_id) FROM orders'),
    ('SELECT count(*) FROM orders WHERE random() < 2'),
    ('SELECT count(*) FROM orders GROUP BY ROLLUP (status)'),
    ('SELECT count(*) FROM orders GROUP BY status || id'),
    ('SELECT count(*) FROM append_types GROUP BY f8'),
    ('SELECT count(orders) FROM orders'),
    ($$SELECT count(*) FILTER (WHERE md5(status) < 'b' || id) FROM orders$$)) queries (query);

-- What stays with PostgreSQL, and why.
SELECT judge(query) FROM (VALUES
    ('SELECT count(*) + floor(random()) FROM orders'),
    ('SELECT count(*) FROM orders GROUP BY (id % 3)::int::money'),
    ($$SELECT rank(500) WITHIN GROUP (ORDER BY id) FROM orders$$)) queries (query);
SET paimon_fdw.enable_aggregate_pushdown = off;
SELECT judge('SELECT count(*) FROM orders');
RESET paimon_fdw.enable_aggregate_pushdown;

-- Keys whose value for a NULL is infinite, or that reach one value by two ways.
SELECT judge(format('SELECT %s, count(*) FROM append_types GROUP BY 1', key)) FROM unnest(ARRAY[
    $$extract(year FROM coalesce(ts6, 'infinity'))$$, $$extract(month FROM coalesce(day, '-infinity'))$$,
    $$date_trunc('year', coalesce(ltz6, 'infinity'))$$,
    $$CASE WHEN str > 'b' THEN hashtext(left(str, 0) || 'b') ELSE hashtext('b') + 0 END$$]) key;

-- PostgreSQL's average of floats keeps a sum of squares, and overflows when that does.
SELECT judge(format('SELECT %s > 0 FROM orders', call)) FROM unnest(ARRAY[
    'avg(id * 1e140::float8)', 'avg(id * 1e160::float8)', 'sum(id * 1e160::float8)', 'avg(id * 0 + 1e160::float8)',
    'avg(id * 0 + 1e308::float8)', $$avg(id * 0 + 'Infinity'::float8)$$, 'sum((id * 0 + 1e38)::float4)']) call;

-- Before version 18, the planner simplifies this select list until the key is gone from it.
SELECT split_part(judge('SELECT NOT (id > 500), count(*) > 0 FROM orders GROUP BY id > 500 HAVING count(*) > 999'), ';', 1);
-- From the manifests alone.
SELECT judge(query), counters(query, 'Access', 'Files Read') FROM (VALUES
    ('SELECT count(*), count(page), min(seconds), max(dt) FROM page_views'),
    ($$SELECT dt, count(*) FROM page_views WHERE dt > '2026-09-03' GROUP BY 1$$),
    ('SELECT left(dt, 7), count(DISTINCT dt) FROM page_views GROUP BY 1'),
    ('SELECT DISTINCT dt FROM page_views'),
    ('SELECT count(*) FROM page_views WHERE seconds > 30')) queries (query);

-- Groups that do not fit in memory spill.
SET work_mem = '64kB';
SELECT judge(query), counter(query, 'Groups Spilled') > 0, counter(query, 'Group Memory') < 1024 FROM (VALUES
    ('SELECT id, count(*), avg(amount), min(status) FROM orders GROUP BY 1'),
    ('SELECT id::text, max(created) FROM orders GROUP BY 1'),
    ('SELECT status, count(DISTINCT id), count(DISTINCT amount) FROM orders GROUP BY 1')) queries (query);
RESET work_mem;

-- Partial aggregates: beside a heap partition, and in workers.
SET enable_partitionwise_aggregate = on;
CREATE TABLE lake.recent (LIKE heap.orders) PARTITION BY RANGE (id);
CREATE TABLE public.local_orders PARTITION OF recent FOR VALUES FROM (100000) TO (MAXVALUE);
INSERT INTO recent VALUES (100000, 1, 'new', 1.5, '2027-01-01');
ALTER TABLE recent ATTACH PARTITION orders FOR VALUES FROM (0) TO (100000);
CREATE TABLE heap.recent AS TABLE recent;
\set functions 'count(*), sum(id), avg(id), sum(customer_id), avg(customer_id), sum(amount), avg(amount), max(status), avg(id::float8)'
SELECT judge('SELECT ' || :'functions' || ' FROM recent GROUP BY status');
SELECT judge('SELECT ' || :'functions' || ' FROM recent WHERE customer_id = 1 AND status = ''new''');

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT judge('SELECT ' || :'functions' || ' FROM orders');
SELECT judge('SELECT ' || :'functions' || ' FROM orders GROUP BY status, created::date');
SELECT judge('SELECT sum(amount * -0.00001), sum(CASE WHEN id < 0 THEN amount ELSE 0 END), sum(id) FILTER (WHERE id < 0) FROM orders');
SELECT judge($$SELECT date_trunc('year', created), count(*), sum(amount) FROM orders GROUP BY 1 HAVING max(id) > 5$$);
