\i test/prelude.sql
-- Estimates, parameterized scans, LIMIT, parallel scans, ANALYZE and row security.
IMPORT FOREIGN SCHEMA effects LIMIT TO (keyed, wide, daily, series) FROM SERVER lake INTO public;
IMPORT FOREIGN SCHEMA core LIMIT TO (append_types, empty) FROM SERVER lake INTO public;
SET paimon_fdw.enable_aggregate_pushdown = off;
SET paimon_fdw.enable_batched_join = off;
SET paimon_fdw.enable_hash_join = off;
SET paimon_fdw.enable_subquery = off;

-- The planner's estimate, and whether it is within a factor of two of the truth.
CREATE FUNCTION estimates(VARIADIC queries text[]) RETURNS TABLE (query text, actual int, is_near boolean) LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    FOREACH query IN ARRAY queries LOOP
        EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
        actual := (plan #>> '{0, Plan, Actual Rows}')::numeric;
        is_near := (plan #>> '{0, Plan, Plan Rows}')::numeric / greatest(actual, 1) BETWEEN 0.5 AND 2;
        RETURN NEXT;
    END LOOP;
END $$;

-- Without ANALYZE, manifests give sizes, bounds and the key.
SELECT * FROM estimates(
    'TABLE keyed', 'TABLE empty', 'SELECT * FROM keyed WHERE k = 5', 'SELECT * FROM keyed WHERE k IN (1, 2, 3, 4, 5, 6)',
    'SELECT * FROM keyed WHERE k < 2000', 'SELECT * FROM keyed WHERE v = 3', 'SELECT DISTINCT v FROM keyed',
    'SELECT * FROM daily WHERE dt > ''2026-09-08''', 'SELECT * FROM series WHERE (host, feature, at) IN ((''h01'', 2, 3), (''h04'', 5, 6))',
    'SELECT * FROM wide JOIN keyed ON k = tag WHERE id < 5000');

-- ANALYZE counts the rows that merging leaves, and fills pg_stats.
ANALYZE keyed, series, empty;
SELECT relname, reltuples FROM pg_class WHERE relname IN ('keyed', 'series', 'empty') ORDER BY 1;
SELECT attname, n_distinct FROM pg_stats WHERE tablename = 'series' ORDER BY 1;
SELECT * FROM estimates('SELECT * FROM series WHERE host = ''h03''');

-- A small target reads only stretches of the table, and still gives the true total.
SET default_statistics_target = 1;
ANALYZE keyed;
SELECT reltuples FROM pg_class WHERE relname = 'keyed';
RESET default_statistics_target;

-- A join, a correlated subquery and LATERAL each look up one key for each outer row.
CREATE TABLE wanted (k int);
INSERT INTO wanted VALUES (500), (7), (7), (NULL), (-1);
ANALYZE wanted;
EXPLAIN (COSTS OFF) SELECT * FROM wanted LEFT JOIN keyed USING (k);
SELECT k, v, left(pad, 3) FROM wanted LEFT JOIN keyed USING (k) ORDER BY k;
SELECT counters('SELECT (SELECT v FROM keyed WHERE k = w.k + 1) FROM wanted w', 'Access', 'Actual Loops', 'Lookup Keys');
SELECT w.k, s.* FROM wanted w, LATERAL (SELECT k FROM keyed WHERE k > w.k ORDER BY k LIMIT 1) s ORDER BY 1;

-- On another column, a subquery that runs often enough indexes the rows in memory, unless they do not fit.
CREATE TABLE heap_wide AS SELECT id, tag FROM wide;
CREATE INDEX ON heap_wide (tag);
CREATE VIEW correlated AS
    SELECT n, (SELECT sum(id) FROM wide WHERE tag = nullif(n, 150) AND id > 10 * n AND id <> 7) AS ours,
              (SELECT sum(id) FROM heap_wide WHERE tag = nullif(n, 150) AND id > 10 * n AND id <> 7) AS theirs
    FROM generate_series(1, 200) n;
SELECT counters('SELECT ours FROM correlated', 'Access', 'Rows Indexed');
SELECT count(ours), bool_and(ours IS NOT DISTINCT FROM theirs) FROM correlated;
SET work_mem = '64kB';
SELECT counters('SELECT ours FROM correlated', 'Access', 'Rows Indexed');
SELECT count(ours), bool_and(ours IS NOT DISTINCT FROM theirs) FROM correlated;
RESET work_mem;

-- The index keeps every type as it is, and finds rows by two columns.
CREATE TABLE heap_types AS TABLE append_types;
CREATE VIEW matches AS
    SELECT ARRAY(SELECT t::text FROM append_types t WHERE t.str = o.str AND t.dec38 = o.dec38 ORDER BY 1) AS ours,
           ARRAY(SELECT t::text FROM heap_types t WHERE t.str = o.str AND t.dec38 = o.dec38 ORDER BY 1) AS theirs
    FROM heap_types o;
SELECT counters('SELECT ours FROM matches', 'Rows Indexed');
SELECT bool_and(ours = theirs), bool_or(ours <> '{}') FROM matches;

-- Under ORDER BY and LIMIT, a first pass leaves the sort few rows besides the winners and their ties.
EXPLAIN (COSTS OFF) SELECT id, tag FROM wide WHERE id > 10 ORDER BY tag DESC, id LIMIT 3 OFFSET 2;
SELECT id, tag FROM wide WHERE id > 10 ORDER BY tag DESC, id LIMIT 3 OFFSET 2;
SELECT counter('SELECT * FROM wide ORDER BY tag DESC, id LIMIT 5', 'Actual Rows') < 50 AS few;
SELECT count(*) FROM (SELECT * FROM wide ORDER BY tag FETCH FIRST 5 ROWS WITH TIES) s;
SET plan_cache_mode = force_generic_plan;
PREPARE page (bigint, bigint) AS SELECT count(*), min(k) FROM (SELECT k FROM keyed ORDER BY k DESC LIMIT $1 OFFSET $2) s;
EXECUTE page (3, 10);
EXECUTE page (3, NULL);
EXECUTE page (NULL, 19990);
EXECUTE page (0, 0);
RESET plan_cache_mode;

-- Every type and direction, with the ties that zeros and floored nanoseconds make.
CREATE FUNCTION top(name text, sort text, rows int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT array_agg(r) FROM (SELECT t::text FROM %I t ORDER BY %s, 1 LIMIT %s) s (r)', name, sort, rows) INTO result;
    RETURN result;
END $$;
SELECT count(*) AS tried, count(*) FILTER (WHERE top('append_types', sort, rows) <> top('heap_types', sort, rows)) AS differing
FROM (SELECT quote_ident(attname) || direction FROM pg_attribute, unnest(ARRAY['', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST']) direction
      WHERE attrelid = 'heap_types'::regclass AND attnum > 0) s (sort), unnest(ARRAY[1, 9, 40]) rows;

-- Merging the buckets gives the key's order, past columns that are held to one value.
EXPLAIN (COSTS OFF) SELECT k, v FROM keyed ORDER BY k;
SELECT count(*), bool_and(k = n - 1 AND (pad = 'new') = (k % 500 = 0)) FROM (SELECT *, row_number() OVER (ORDER BY k) n FROM keyed) s;
SELECT sort, counters('SELECT * FROM series ' || sort, 'Key Order')
FROM unnest(ARRAY['ORDER BY host, feature', 'WHERE host = ''h03'' ORDER BY feature, at', 'ORDER BY feature', 'ORDER BY host DESC',
                  'ORDER BY host COLLATE "C"']) sort;
SELECT feature, at FROM series WHERE host = 'h03' AND at > 97 ORDER BY feature, at LIMIT 3;
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT counters('SELECT count(*) FROM keyed a JOIN keyed b USING (k) WHERE a.v = 3', 'Key Order');
SELECT count(*) FROM keyed a JOIN keyed b USING (k) WHERE a.v = 3;
RESET enable_hashjoin;
RESET enable_nestloop;

-- A condition that only PostgreSQL can decide, or a join, rules the first pass out.
EXPLAIN (COSTS OFF) SELECT id FROM wide WHERE id % 7 = 0 ORDER BY tag LIMIT 3;
SELECT counters('SELECT * FROM wide JOIN wanted ON k = id % 1000 ORDER BY tag LIMIT 3', 'Top-N Key');

-- Workers divide a scan, and the leader shows what all of them read.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT count(*), sum(k) FROM keyed WHERE reverse(pad) > '';
SELECT count(*), sum(k) FROM keyed WHERE reverse(pad) > '';
SET parallel_leader_participation = off;
SELECT node -> 'Parallel Aware' AS divided, (node -> 'Files Read')::int >= (node -> 'Files Total')::int AS counted
FROM scan_nodes('SELECT count(*), sum(k) FROM keyed WHERE reverse(pad) > ''''') node;

-- Workers never see the parameters of a LIMIT.
SELECT (SELECT count(*) FROM (SELECT k FROM keyed LIMIT 19000 + length(word)) s) FROM unnest(ARRAY['abc', 'a']) word;

-- A scan that runs whole in each worker is counted too, and is not shown as parallel.
-- One worker may get every row, so they are too few to make it index the table.
CREATE TABLE many AS SELECT n AS k FROM generate_series(1, 1500) n;
ANALYZE many;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT counters('SELECT sum(v) FROM many LEFT JOIN keyed USING (k)', 'Parallel Aware', 'Access', 'Lookup Keys');
SELECT sum(v) FROM many LEFT JOIN keyed USING (k);
RESET parallel_leader_participation;

-- A parallel plan that is rescanned, or that gets no workers, still returns each row once.
SET enable_material = off;
SELECT n, s.* FROM (SELECT count(*) FROM keyed WHERE reverse(pad) > '') s RIGHT JOIN (VALUES (1), (2)) v (n) ON true;
SET max_parallel_workers = 0;
SELECT count(*) FROM keyed WHERE reverse(pad) > '';
RESET max_parallel_workers;
RESET enable_material;
SET max_parallel_workers_per_gather = 0;

-- Row security reaches a foreign table through its parent. What is not leakproof must follow it.
CREATE TABLE days (dt text, region text, n int) PARTITION BY RANGE (n);
ALTER TABLE days ATTACH PARTITION daily DEFAULT;
ALTER TABLE days ENABLE ROW LEVEL SECURITY;
CREATE POLICY one_day ON days USING (n / 10 = 3);
CREATE ROLE regress_reader;
GRANT SELECT ON days TO regress_reader;
CREATE FUNCTION peek(text) RETURNS boolean IMMUTABLE COST 0.0001 LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'saw %', $1;
    RETURN true;
END $$;
SET ROLE regress_reader;
EXPLAIN (VERBOSE, COSTS OFF) SELECT n FROM days WHERE peek(dt) AND region = 'a';
SELECT sum(n) FROM days WHERE peek(dt) AND region = 'a';
RESET ROLE;
DROP OWNED BY regress_reader;
DROP ROLE regress_reader;
