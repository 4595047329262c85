\i test/prelude.sql
IMPORT FOREIGN SCHEMA reports LIMIT TO (replaced, one_deleted, masked_limit, by_name) FROM SERVER lake INTO public;

-- Inserts, updates and deletes, in either direction; 0 is the empty table, and NULL the newest snapshot.
SELECT kind, (data).* FROM paimon_changes(NULL::replaced, 0, 1) ORDER BY k;
SELECT * FROM paimon_changes(NULL::replaced, 1, 2);
SELECT * FROM paimon_changes(NULL::replaced, 2, 1);
SELECT * FROM paimon_changes(NULL::replaced, 2, 2);
SELECT * FROM paimon_changes(NULL::one_deleted, 1);
SELECT * FROM paimon_changes(NULL::masked_limit, 1) ORDER BY data;

-- An old snapshot is read with today's columns.
SELECT kind, (data).* FROM paimon_changes(NULL::by_name, 0, 1);

-- Only what the foreign table shows counts, and rows pair only by a whole key.
CREATE FOREIGN TABLE only_key (k int) SERVER lake OPTIONS (database 'reports', "table" 'replaced');
CREATE FOREIGN TABLE only_value (gone int, v bigint) SERVER lake OPTIONS (database 'reports', "table" 'replaced');
ALTER FOREIGN TABLE only_value DROP COLUMN gone;
SELECT * FROM paimon_changes(NULL::only_key, 1, 2);
SELECT * FROM paimon_changes(NULL::only_value, 1, 2) ORDER BY data;

-- Tags and versions name snapshots too, and the result says which were compared.
IMPORT FOREIGN SCHEMA history LIMIT TO (tags, expired) FROM SERVER lake INTO public;
SELECT DISTINCT from_snapshot, to_snapshot, to_version = paimon_version('tags', '2024-01-15 10') AS is_named
FROM paimon_changes_between(NULL::tags, 'first', '2024-01-15 10');
SELECT (SELECT count(*) FROM paimon_changes_between(NULL::tags, 'first', '4')) = count(*) FROM paimon_changes(NULL::tags, 2, 4);
SELECT DISTINCT from_snapshot FROM paimon_changes_between(NULL::expired, paimon_version('expired', 'kept'));
SELECT count(*) FROM paimon_changes_between(NULL::tags, paimon_version('tags'));
SELECT error_of($$SELECT paimon_changes_between(NULL::tags, 'never')$$);
SELECT error_of($$SELECT paimon_changes_between(NULL::tags, '../snapshot')$$);
SELECT error_of($$SELECT paimon_changes_between(NULL::tags, '2@0123456789abcdef')$$);
SELECT error_of('SELECT paimon_changes_between(NULL::tags, NULL)');

-- A partition shows the changes within its bounds.
CREATE TABLE parent (k int, v bigint) PARTITION BY LIST (k);
CREATE FOREIGN TABLE ones PARTITION OF parent FOR VALUES IN (1) SERVER lake OPTIONS (database 'reports', "table" 'replaced');
CREATE FOREIGN TABLE others PARTITION OF parent DEFAULT SERVER lake OPTIONS (database 'reports', "table" 'replaced');
SELECT * FROM paimon_changes(NULL::ones, 1, 2);
SELECT * FROM paimon_changes(NULL::others, 1, 2);

-- The rows stream through a node of our own, which starts over only for new arguments.
EXPLAIN (COSTS OFF, VERBOSE) SELECT (data).k FROM paimon_changes(NULL::replaced, 1, 2) WHERE kind = '+U' LIMIT 1;
SELECT n, (SELECT count(*) FROM paimon_changes(NULL::replaced, n, 2)) AS changes,
       (SELECT kind FROM paimon_changes(NULL::replaced, 1, 2) OFFSET n LIMIT 1) AS nth
FROM generate_series(0, 2) n;
SELECT n, count(c.kind) FROM generate_series(0, 2) n LEFT JOIN paimon_changes(NULL::replaced, n, 2) c ON true GROUP BY n ORDER BY n;
SELECT c, ordinality FROM paimon_changes(NULL::replaced, 1, 2) WITH ORDINALITY c LIMIT 1;
SELECT to_json(c) FROM paimon_changes(NULL::replaced, 1, 2) c (what) LIMIT 1;
BEGIN;
DECLARE d SCROLL CURSOR FOR SELECT * FROM paimon_changes(NULL::replaced, 1, 2);
FETCH 2 FROM d;
FETCH PRIOR FROM d;
COMMIT;

CREATE TABLE heap (k int);
SELECT error_of('SELECT paimon_changes(NULL::heap, 1, 2)');
SELECT error_of('SELECT paimon_changes(NULL::int, 1, 2)');
SELECT error_of('SELECT paimon_changes(NULL::replaced, NULL, 2)');
SELECT error_of('SELECT paimon_changes(NULL::replaced, -1, 2)');
SELECT error_of('SELECT paimon_changes(NULL::replaced, 1, 99)');

-- It takes a grant on the function, and one on the whole table.
CREATE ROLE regress_follower;
GRANT SELECT (k) ON replaced TO regress_follower;
SET ROLE regress_follower;
SELECT error_of('SELECT paimon_changes(NULL::replaced, 1, 2)');
SELECT error_of($$SELECT paimon_changes_between(NULL::replaced, '1')$$);
SELECT error_of($$SELECT paimon_version('replaced')$$);
RESET ROLE;
GRANT EXECUTE ON FUNCTION paimon_changes TO regress_follower;
SET ROLE regress_follower;
SELECT error_of('SELECT paimon_changes(NULL::replaced, 1, 2)');
RESET ROLE;
GRANT SELECT ON replaced TO regress_follower;
SET ROLE regress_follower;
SELECT count(*) FROM paimon_changes(NULL::replaced, 1, 2);
SELECT count(*) FROM paimon_changes_between(NULL::replaced, '1');
RESET ROLE;
DROP OWNED BY regress_follower;
DROP ROLE regress_follower;
