\i test/prelude.sql
IMPORT FOREIGN SCHEMA reports LIMIT TO (replaced) FROM SERVER lake INTO public OPTIONS (snapshot_id '1');

SELECT paimon_create_copy('replaced', 'local');
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'local'::regclass;
SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = 'local'::regclass;
SELECT copy, source, snapshot_id, latest_snapshot_id, lag FROM paimon_copies;

-- Only a refresh changes the copied columns, but the table may have others.
SELECT error_of('INSERT INTO local VALUES (9, 9)');
SELECT error_of('UPDATE local SET v = 0') LIMIT 1;
SELECT error_of('DELETE FROM local') LIMIT 1;
SELECT error_of('TRUNCATE local') LIMIT 1;
ALTER TABLE local ADD COLUMN note text DEFAULT 'new', ADD COLUMN twice bigint GENERATED ALWAYS AS (v * 2) STORED;
UPDATE local SET note = 'seen';

-- Its triggers see the changes, and no others even in a reload.
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE '% of % by %', TG_OP, coalesce(NEW.k, OLD.k), current_user = session_user; RETURN NULL; END $$;
CREATE TRIGGER tell AFTER INSERT OR UPDATE OR DELETE ON local FOR EACH ROW EXECUTE FUNCTION tell();
ALTER FOREIGN TABLE replaced OPTIONS (SET snapshot_id '2');
SELECT * FROM paimon_refresh_copy('local');
SELECT * FROM local ORDER BY k;
SELECT * FROM paimon_refresh_copy('local', reload => true);

-- The session's time travel does not reach what others see.
ALTER FOREIGN TABLE replaced OPTIONS (DROP snapshot_id);
SET paimon_fdw.as_of = '2001-01-01';
SELECT * FROM paimon_refresh_copy('local');
RESET paimon_fdw.as_of;

CREATE TABLE heap (k int);
SELECT error_of($$SELECT paimon_create_copy('heap', 'other')$$);
SELECT error_of($$SELECT paimon_create_copy('replaced', 'heap')$$);
SELECT error_of($$SELECT paimon_create_copy('replaced', 'two words')$$);
SELECT error_of($$SELECT paimon_refresh_copy('heap')$$);
SELECT error_of($$SELECT paimon_refresh_copy(0)$$);
BEGIN READ ONLY;
SELECT error_of($$SELECT paimon_refresh_copy('local')$$);
COMMIT;

-- A copy takes SELECT on the source and CREATE on a schema.  Only its owner refreshes it.
CREATE ROLE regress_copier;
SET ROLE regress_copier;
SELECT error_of($$SELECT paimon_create_copy('replaced', 'other')$$);
SELECT error_of($$SELECT paimon_refresh_copy('local')$$);
SELECT copy FROM paimon_copies;
RESET ROLE;
GRANT SELECT ON replaced TO regress_copier;
SET ROLE regress_copier;
SELECT error_of($$SELECT paimon_create_copy('replaced', 'public.other')$$);
RESET ROLE;
GRANT CREATE ON SCHEMA public TO regress_copier;
SET ROLE regress_copier;
SELECT paimon_create_copy('replaced', 'other');
SELECT copy, lag FROM paimon_copies;
CREATE TRIGGER tell AFTER UPDATE ON other FOR EACH ROW EXECUTE FUNCTION tell();
RESET ROLE;

-- Whoever asks, the refresh runs as the owner, who reads no old snapshot without the grant for it.
ALTER FOREIGN TABLE replaced OPTIONS (ADD snapshot_id '1');
SELECT * FROM paimon_refresh_copy('other');
GRANT EXECUTE ON FUNCTION paimon_changes TO regress_copier;
ALTER FOREIGN TABLE replaced OPTIONS (DROP snapshot_id);
SELECT * FROM paimon_refresh_copy('other');
REVOKE SELECT ON replaced FROM regress_copier;
SELECT error_of($$SELECT paimon_refresh_copy('other')$$);
SELECT copy, snapshot_id, lag FROM paimon_copies ORDER BY copy::text;
DROP OWNED BY regress_copier;
DROP ROLE regress_copier;
