\i test/prelude.sql

-- Each query runs on the Paimon tables and on heap copies of them.
CREATE SCHEMA lake;
CREATE SCHEMA heap;
IMPORT FOREIGN SCHEMA effects LIMIT TO (keyed, dynamic, series, wide, daily) FROM SERVER lake INTO lake;
SELECT format('CREATE TABLE heap.%I AS TABLE lake.%1$I; ANALYZE heap.%1$I', foreign_table_name)
FROM information_schema.foreign_tables ORDER BY 1 \gexec
SET search_path = public, lake;

CREATE FUNCTION on_heap(summary text, OUT rows bigint, OUT texts text[]) LANGUAGE plpgsql
SET search_path = public, heap SET enable_hashjoin = on SET work_mem = '8MB' AS $$
BEGIN
    EXECUTE summary INTO rows, texts;
END $$;

CREATE FUNCTION join_nodes(query text) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT jsonb_path_query(plan_of(query), 'strict $.** ? (@."Custom Plan Provider" == "Paimon Hash Join")')
$$;

-- Tells how the executor's joins went and how they read their Paimon tables, and whether the rows are the heap's.
CREATE FUNCTION joined(query text, OUT joins text, OUT rows bigint, OUT correct boolean) LANGUAGE plpgsql AS $$
DECLARE
    summary text := format('SELECT count(*), array_agg(q::text ORDER BY q::text) FROM (%s OFFSET 0) q', query);
    found text[];
BEGIN
    SELECT string_agg(format('%s, %s, %s', node ->> 'Join Type',
                             (SELECT string_agg(side ->> 'Access', ' and ') FROM jsonb_array_elements(node -> 'Plans') side),
                             CASE WHEN (node ->> 'Batches')::int > 1 THEN 'several batches' ELSE 'one batch' END), '; ')
    INTO joins FROM join_nodes(summary) node;
    EXECUTE summary INTO rows, found;
    correct := found IS NOT DISTINCT FROM (on_heap(summary)).texts;
END $$;

-- Keys that come twice, that are NULL, and that the table lacks.
CREATE TABLE wanted AS
SELECT n, CASE WHEN n % 10 > 0 THEN n % 150 * 200 END AS k, repeat('w', n % 7) AS note FROM generate_series(1, 200) n;
CREATE TABLE few AS SELECT * FROM wanted WHERE n <= 3;
CREATE TABLE many AS SELECT n, n * 7 % 25000 AS k, md5(n::text) AS note FROM generate_series(1, 6000) n;
CREATE TABLE bulky AS SELECT n, k * 5 AS k, repeat(note, 30) AS note FROM many WHERE n <= 600;
ANALYZE wanted, few, many, bulky;

-- The planner chooses it unasked, unless it is switched off.
EXPLAIN (COSTS OFF) SELECT note, pad FROM wanted JOIN keyed USING (k);
SELECT counters('SELECT note, pad FROM wanted JOIN keyed USING (k)', 'Lookup Keys', 'Actual Rows');
SELECT * FROM joined('SELECT note, pad FROM wanted JOIN keyed USING (k)');
SET paimon_fdw.enable_batched_join = off;
SELECT rows, correct FROM joined('SELECT note, pad FROM wanted JOIN keyed USING (k)');
SELECT counters('SELECT note, pad FROM few JOIN keyed USING (k)', 'Access', 'Actual Loops');
RESET paimon_fdw.enable_batched_join;

SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_nestloop = off;

CREATE TABLE queries (name text, query text);
INSERT INTO queries VALUES
    ('inner', 'SELECT w.*, t.* FROM %s w JOIN keyed t USING (k)'),
    ('inner, filtered', 'SELECT note, pad FROM %s w JOIN keyed t ON t.k = w.k AND t.v <= w.n %% 3 WHERE length(pad) > 3'),
    ('no columns', 'SELECT FROM %s w JOIN keyed t USING (k)'),
    ('left', 'SELECT w.*, t.k, t.pad FROM %s w LEFT JOIN keyed t USING (k)'),
    ('left, filtered', 'SELECT n, t.k FROM %s w LEFT JOIN keyed t ON t.k = w.k AND n %% 2 = 0 AND pad = ''new'' WHERE coalesce(t.k, n) > 50'),
    ('left, unused key', 'SELECT n, pad FROM %s w LEFT JOIN keyed t ON t.k = w.k + 1'),
    ('semi', 'SELECT * FROM %s w WHERE EXISTS (SELECT FROM wide WHERE tag = w.k AND id > w.n)'),
    ('anti', 'SELECT * FROM %s w WHERE NOT EXISTS (SELECT FROM keyed t WHERE t.k = w.k)'),
    ('anti, filtered', 'SELECT * FROM %s w WHERE NOT EXISTS (SELECT FROM wide WHERE tag = w.k AND id %% 7 = n %% 5)'),
    ('anti, as left', 'SELECT n, pad FROM %s w LEFT JOIN keyed t USING (k) WHERE t.k IS NULL'),
    ('in', 'SELECT * FROM keyed WHERE k IN (SELECT k FROM %s)'),
    ('not a key', 'SELECT note, id, a FROM %s w JOIN wide ON tag = k'),
    ('dynamic buckets', 'SELECT n, pad FROM %s w JOIN dynamic USING (k)'),
    ('composite', 'SELECT n, s.* FROM %s JOIN series s ON at = k %% 120 AND host = ''h0'' || n %% 10 AND feature = n %% 11'),
    ('key prefix', 'SELECT n, at FROM %s JOIN series ON host = ''h1'' || n %% 12 AND feature = k %% 7 WHERE at > 97'),
    ('subquery in a condition', 'SELECT n, v FROM %s w JOIN keyed t USING (k) WHERE t.v = (SELECT min(g) FROM generate_series(t.v, 4) g)');
SELECT name, j.* FROM queries, joined(format(query, 'wanted')) j;

-- Keys are looked up in batches that stay within work_mem. So many keys that a scan is cheaper are spilled instead.
SET work_mem = '64kB';
SELECT name, j.* FROM queries, joined(format(query, 'bulky')) j WHERE query ~ 'note|w\.\*|SELECT \*.*EXISTS';
SELECT name, joins ~ 'several' AS spilled, rows, correct FROM queries, joined(format(query, 'many')) j;
RESET work_mem;

-- Keys of other types, some of which no row can have.
SELECT type, j.*
FROM (VALUES ('smallint', '5, -1'), ('bigint', '5, 4294967301'), ('numeric', '5.00, 5.5, 1e40, ''NaN''')) AS v (type, keys),
     joined(format('SELECT k, id FROM unnest(ARRAY[%s]::%s[]) k LEFT JOIN wide ON id = k', keys, type)) j;

-- A join on a partition column opens only those partitions.
SELECT counters($$SELECT n FROM (VALUES ('2026-09-03'), ('2026-09-07')) v (dt) JOIN daily USING (dt)$$, 'Files Read', 'Actual Rows');

-- Paimon tables on both sides, and outer joins above and below.
SELECT * FROM joined('SELECT d.k, t.v FROM dynamic d LEFT JOIN keyed t USING (k) WHERE d.k < 50');
SELECT * FROM joined('SELECT n, t.v, d.pad FROM wanted w LEFT JOIN keyed t USING (k) LEFT JOIN dynamic d ON d.k = t.k');
SELECT * FROM joined('SELECT w.n, m.one, t.v FROM wanted w LEFT JOIN (SELECT k, 1 AS one FROM many) m USING (k) LEFT JOIN keyed t ON t.k = m.k + m.one');

-- The planner may take a column from the inner side of a semi join, if it equals an outer expression.
SELECT * FROM joined('SELECT n FROM wanted WHERE n % 9 IN (SELECT k FROM keyed) AND n % 9 IN (SELECT id FROM wide) AND n % 9 IN (SELECT k FROM dynamic)');

-- Rescans, with and without new parameters, and after an early stop.
SELECT * FROM joined('SELECT g, (SELECT sum(t.k) FROM wanted w JOIN keyed t USING (k) WHERE n < g) FROM generate_series(0, 30, 10) g');
SELECT * FROM joined('SELECT g, (SELECT count(pad) FROM wanted w LEFT JOIN keyed t ON t.k = w.k AND t.k < g) FROM generate_series(0, 3000, 1000) g');
SELECT * FROM joined('SELECT g, (SELECT true FROM wanted w JOIN keyed t ON t.k = w.k + g LIMIT 1) FROM generate_series(0, 30000, 10000) g');

-- Under a LIMIT the first batch is small, and the next ones grow.
SELECT counter('SELECT pad FROM many JOIN keyed USING (k) LIMIT 3', 'Lookup Keys') BETWEEN 1 AND 99 AS few_keys;
SELECT (node -> 'Batches')::int BETWEEN 2 AND 5 AS few_batches
FROM join_nodes('SELECT pad FROM many w JOIN keyed t ON t.k = w.k - 24990 LIMIT 30') node;

-- Rows outlive their batch where a cursor or a sort holds them.
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR SELECT note FROM many JOIN keyed USING (k);
MOVE ALL scrolling;
\echo :ROW_COUNT
MOVE BACKWARD ALL scrolling;
\echo :ROW_COUNT
COMMIT;

-- Parallel workers each join their own share.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT count(*), count(v), sum(n * v) FROM many LEFT JOIN keyed USING (k);
SELECT count(*), count(v), sum(n * v) FROM many LEFT JOIN keyed USING (k);
SELECT count(*), count(*) FILTER (WHERE k < 20000), sum(n * (k % 10)) FILTER (WHERE k < 20000) FROM many;

-- Right below the Gather too, each worker reads all of the table that its keys need.
SET parallel_leader_participation = off;
SET work_mem = '64kB';
EXPLAIN (COSTS OFF) SELECT n, v FROM many LEFT JOIN keyed USING (k);
SELECT rows, correct FROM joined('SELECT n, v FROM many LEFT JOIN keyed USING (k)');
SELECT counters('SELECT note, v FROM bulky LEFT JOIN keyed USING (k)', 'Access', 'Lookup Keys');
SELECT rows, correct FROM joined('SELECT note, v FROM bulky LEFT JOIN keyed USING (k)');
RESET work_mem;
RESET parallel_leader_participation;
SET max_parallel_workers_per_gather = 0;

-- A scan that it cannot narrow is left to a loop, which still looks up the keys.
RESET enable_nestloop;
SELECT counters(query, 'Access'), j.rows, j.correct FROM unnest(ARRAY[
    'SELECT n, t FROM few w JOIN keyed t USING (k)',
    'SELECT n, v FROM few w JOIN keyed t USING (k) FOR UPDATE OF w',
    'SELECT n, v FROM few w JOIN keyed t USING (k) WHERE random() < v + 1']) query, joined(query) j;
