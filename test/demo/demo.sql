\set explain 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF)'
\set ECHO queries

\echo '\n-- Attach a warehouse that Java Paimon wrote.\n'
CREATE EXTENSION paimon_fdw;
CREATE SERVER lake FOREIGN DATA WRAPPER paimon_fdw OPTIONS (warehouse :'warehouse');
IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public;

\echo '\n-- 1. A list of keys becomes one lookup, which goes straight to the pages that hold them.\n'
SELECT * FROM orders WHERE id IN (7, 1042, 99871) ORDER BY id;
:explain
SELECT * FROM orders WHERE id IN (7, 1042, 99871);

\echo '-- So does a join with a local table.\n'
CREATE TABLE tickets (order_id bigint, complaint text);
INSERT INTO tickets VALUES (7, 'arrived late'), (1042, 'wrong colour'), (99871, 'charged twice');
ANALYZE tickets;
\set query 'SELECT t.complaint, o.id, o.status, o.amount\nFROM tickets t JOIN orders o ON o.id = t.order_id'
:query;
EXPLAIN (COSTS OFF)
:query;

\echo '-- 2. The filter runs first, and other columns are fetched only where rows pass it.'
\echo '-- Compare "Pages Decoded" without and with that, each time from empty caches.\n'
\set query 'SELECT * FROM orders WHERE customer_id = 42 AND status = ''returned'''
SET paimon_fdw.enable_late_materialization = off;
SELECT paimon_cache_reset();
:explain
:query;
RESET paimon_fdw.enable_late_materialization;
SELECT paimon_cache_reset();
:explain
:query;

\echo '-- 3. All sessions share the caches. A new session reads no manifest and decodes no page.\n'
\connect
:explain
:query;

\echo '-- 4. A star join of two Paimon tables and a local one runs on batches of columns, up to its ORDER BY.\n'
CREATE TABLE calendar AS
SELECT day::date, to_char(day, '"Q"Q') AS quarter
FROM generate_series(timestamp '2026-01-01', '2026-12-31', '1 day') AS day;
ANALYZE calendar;
\set query 'SELECT c.country, d.quarter, count(*) AS orders, sum(o.amount) AS revenue\n'
\set query :query 'FROM orders o\nJOIN customers c ON c.id = o.customer_id\nJOIN calendar d ON d.day = o.created::date\n'
\set query :query 'WHERE c.country IN (''DE'', ''JP'')\nGROUP BY 1, 2 ORDER BY 1, 2'
:query;
EXPLAIN (COSTS OFF)
:query;
