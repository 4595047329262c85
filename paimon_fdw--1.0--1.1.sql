\echo Use "ALTER EXTENSION paimon_fdw UPDATE TO '1.1'" to load this file. \quit

-- The cache views gain columns. They are replaced in place, so views and grants that depend on them stay.
ALTER FUNCTION paimon_cache_tables() RENAME TO paimon_cache_tables_1_0;
ALTER FUNCTION paimon_cache_totals() RENAME TO paimon_cache_totals_1_0;

CREATE FUNCTION paimon_cache_tables(
  OUT relation regclass, OUT table_name text, OUT location text, OUT branch text,
  OUT snapshots bigint, OUT snapshot_ids bigint[], OUT files bigint, OUT bytes bigint,
  OUT page_bytes bigint, OUT disk_bytes bigint
) RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;

CREATE FUNCTION paimon_cache_totals(
  OUT cache text, OUT hits bigint, OUT incremental_builds bigint, OUT misses bigint,
  OUT evictions bigint, OUT entries bigint, OUT pins bigint, OUT bytes bigint,
  OUT reserved_bytes bigint, OUT capacity_bytes bigint,
  OUT disk_hits bigint, OUT disk_bytes bigint, OUT disk_capacity_bytes bigint
) RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW paimon_cache AS SELECT * FROM paimon_cache_tables();
CREATE OR REPLACE VIEW paimon_cache_stats AS SELECT * FROM paimon_cache_totals();
DROP FUNCTION paimon_cache_tables_1_0(), paimon_cache_totals_1_0();

CREATE FUNCTION paimon_prewarm(rel regclass, columns text[], partitions jsonb DEFAULT NULL) RETURNS bigint
AS 'MODULE_PATHNAME', 'paimon_prewarm_pages' LANGUAGE C SET paimon_fdw.cache_first_scan = on;

CREATE FUNCTION paimon_create_table(
  rel regclass, primary_key text[] DEFAULT NULL, partition_by text[] DEFAULT NULL,
  options jsonb DEFAULT NULL
) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION paimon_compact(rel regclass, full_compaction boolean DEFAULT false)
RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION paimon_expire_snapshots(
  rel regclass, retain_last integer DEFAULT NULL, older_than timestamptz DEFAULT NULL
) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION paimon_follow_columns() RETURNS event_trigger
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE EVENT TRIGGER paimon_follow_columns ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE')
EXECUTE FUNCTION paimon_follow_columns();

CREATE FUNCTION paimon_guard_rows() RETURNS event_trigger
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE EVENT TRIGGER paimon_guard_rows_before ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE')
EXECUTE FUNCTION paimon_guard_rows();

-- Event triggers fire in the order of their names, so this one finds a new column in Paimon.
CREATE EVENT TRIGGER paimon_guard_rows_after ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE', 'ALTER DOMAIN')
EXECUTE FUNCTION paimon_guard_rows();

-- The copy is published just before the swap commits. A failure between the two leaves the heap partition
-- in place, and a Paimon table that nothing reads. An option names the partition that such a table was
-- made for, and its snapshot names this server, so that the next call may empty it and use it again, and
-- will touch no other.
CREATE FUNCTION paimon_archive_partition(
  rel regclass, server name, database text DEFAULT NULL, table_name text DEFAULT NULL,
  primary_key text[] DEFAULT NULL, partition_by text[] DEFAULT NULL, options jsonb DEFAULT NULL
) RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET extra_float_digits = 3
SET datestyle = iso
AS $$
DECLARE
  heap pg_class;
  qualified text := rel::text;
  parent regclass := (SELECT inhparent FROM pg_inherits WHERE inhrelid = rel);
  extension regnamespace;
  link text;
  staging text;
  columns text;
  declarations text;
  origin text;
  creation text;
  swap text[];
  command text;
  attribute record;
  grantee text;
  dependents text;
  contents constant text := 'count(*), sum(hashtextextended(ROW(%s)::text COLLATE "C", 0))';
  versions constant text := 'sum(hashtidextended(ctid, age(xmin)))';
  nrows bigint;
  checksum numeric;
  copied_rows bigint;
  copied_checksum numeric;
  versions_before numeric;
  versions_after numeric;
BEGIN
  SELECT p.pronamespace INTO extension
  FROM pg_foreign_server s
  JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
  JOIN pg_proc p ON p.oid = w.fdwhandler AND p.proname = 'paimon_fdw_handler'
  WHERE s.srvname = server;
  IF NOT FOUND THEN
    RAISE undefined_object USING MESSAGE = format('paimon_fdw server "%s" does not exist', server);
  END IF;
  SELECT * INTO heap FROM pg_class WHERE oid = rel;
  IF heap.relispartition AND heap.relkind = 'f' AND EXISTS (
    SELECT FROM pg_foreign_table t JOIN pg_foreign_server s ON s.oid = t.ftserver
    WHERE t.ftrelid = rel AND s.srvname = server
  ) THEN
    RAISE NOTICE 'partition "%" is already archived', heap.relname;
    RETURN 0;
  END IF;
  IF NOT FOUND OR NOT heap.relispartition OR heap.relkind <> 'r' THEN
    RAISE wrong_object_type USING MESSAGE = format('"%s" is not a partition that holds its own rows',
                                                   coalesce(heap.relname, qualified));
  END IF;
  IF EXISTS (
    SELECT FROM pg_partition_ancestors(rel) a JOIN pg_class c ON c.oid = a.relid
    WHERE pg_get_expr(c.relpartbound, c.oid) = 'DEFAULT'
  ) THEN
    RAISE feature_not_supported USING MESSAGE = 'a default partition, or a part of one, cannot be archived',
      DETAIL = 'PostgreSQL would not check its rows when a partition is added, and the parent could lose some.';
  END IF;
  IF heap.relrowsecurity THEN
    RAISE feature_not_supported USING MESSAGE = format('partition "%s" has row security of its own', heap.relname),
      DETAIL = 'A foreign table cannot have it. That of the parent would still apply.';
  END IF;
  IF NOT EXISTS (
    SELECT FROM pg_foreign_server s, pg_options_to_table(s.srvoptions) o
    WHERE s.srvname = server AND CASE o.option_name WHEN 'updatable' THEN o.option_value::boolean END
  ) THEN
    RAISE feature_not_supported USING MESSAGE = format('server "%s" is read-only', server),
      HINT = 'To archive partitions to it, set its option "updatable" to ''true''.';
  END IF;
  IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
    RAISE feature_not_supported USING MESSAGE = 'a partition can be archived only under READ COMMITTED',
      DETAIL = 'An older snapshot could miss some of its rows.';
  END IF;

  -- This keeps out changes to the definition and a second call, but lets rows be read and written.
  EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', qualified);
  IF to_regclass(qualified) IS DISTINCT FROM rel OR parent IS DISTINCT FROM
     (SELECT inhparent FROM pg_inherits WHERE inhrelid = rel AND NOT inhdetachpending) THEN
    RAISE serialization_failure USING MESSAGE = format('partition "%s" was changed concurrently', heap.relname);
  END IF;
  SELECT * INTO heap FROM pg_class WHERE oid = rel;

  link := format('SERVER %I OPTIONS (database %L, "table" %L)', server,
    coalesce(database, (SELECT nspname FROM pg_namespace WHERE oid = heap.relnamespace)),
    coalesce(table_name, heap.relname));
  swap := ARRAY[
    format('DROP TABLE %s', qualified),
    format('CREATE FOREIGN TABLE %s PARTITION OF %s %s %s', qualified, parent,
           pg_get_expr(heap.relpartbound, rel), link),
    format('ALTER FOREIGN TABLE %s OWNER TO %s', qualified, heap.relowner::regrole),
    format('COMMENT ON FOREIGN TABLE %s IS %L', qualified, obj_description(rel, 'pg_class'))];

  -- The new partition would get its parent's defaults and generation expressions, which need not be its own.
  FOR attribute IN
    SELECT a.attname, a.attgenerated <> '' AS is_generated, pg_get_expr(d.adbin, rel) AS expression
    FROM pg_attribute a
    JOIN pg_attribute pa ON pa.attrelid = parent AND pa.attname = a.attname
    JOIN pg_attrdef d ON d.adrelid = rel AND d.adnum = a.attnum
    LEFT JOIN pg_attrdef pd ON pd.adrelid = parent AND pd.adnum = pa.attnum
    WHERE a.attrelid = rel AND pg_get_expr(d.adbin, rel) IS DISTINCT FROM pg_get_expr(pd.adbin, parent)
  LOOP
    IF attribute.is_generated THEN
      RAISE feature_not_supported USING
        MESSAGE = format('partition "%s" generates column "%s" in another way than its parent', heap.relname,
                         attribute.attname);
    END IF;
    swap := swap || format('ALTER FOREIGN TABLE %s ALTER COLUMN %I SET DEFAULT %s', qualified, attribute.attname,
                           attribute.expression);
  END LOOP;

  -- The same goes for whether it fires each of its parent's triggers.
  swap := swap || ARRAY(
    SELECT format('ALTER FOREIGN TABLE %s %s TRIGGER %I', qualified,
                  CASE t.tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA'
                                   ELSE 'ENABLE' END, t.tgname)
    FROM pg_trigger t JOIN pg_trigger p ON p.oid = t.tgparentid
    WHERE t.tgrelid = rel AND NOT p.tgisinternal AND t.tgenabled <> p.tgenabled);

  -- A dependent view or a unique index on the parent should not come to light only after the copy.
  BEGIN
    EXECUTE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', parent);
    FOREACH command IN ARRAY swap LOOP
      EXECUTE command;
    END LOOP;
    RAISE SQLSTATE 'PMTRY';
  EXCEPTION
    WHEN SQLSTATE 'PMTRY' THEN
    WHEN dependent_objects_still_exist THEN
      GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
      RAISE dependent_objects_still_exist USING
        MESSAGE = format('cannot archive partition "%s" because other objects depend on it', heap.relname),
        DETAIL = dependents, HINT = 'Drop those objects first, and create them again afterwards.';
    WHEN wrong_object_type THEN
      RAISE wrong_object_type USING MESSAGE = SQLERRM,
        DETAIL = 'An archived partition is a foreign table, which can have no primary key, unique index or foreign key.',
        HINT = 'Move such constraints from the parent to the partitions that stay local.';
  END;

  SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum),
         string_agg(format('%I %s%s', attname, format_type(atttypid, atttypmod),
                           CASE WHEN attnotnull THEN ' NOT NULL' END), ', ' ORDER BY attnum)
  INTO columns, declarations
  FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v';
  staging := format('%s.%I', heap.relnamespace::regnamespace, 'paimon_archive_' || heap.oid);
  EXECUTE format('CREATE FOREIGN TABLE %s (%s) %s', staging, declarations, link);

  origin := format('%s/%s/%s', (SELECT system_identifier FROM pg_control_system()),
                   (SELECT oid FROM pg_database WHERE datname = current_database()), heap.oid);
  options := coalesce(options, '{}') || jsonb_build_object('paimon_fdw.archived-from', origin);
  creation := format('SELECT %s.paimon_create_table($1, $2, $3, $4)', extension);
  EXECUTE creation USING staging::regclass, primary_key, partition_by, options;

  -- The first pass blocks nobody. Only if a row has changed by the time that the locks are held is there a second.
  FOR pass IN 1..2 LOOP
    EXECUTE format('SELECT ' || contents || ', ' || versions || ' FROM %s', columns, qualified)
    INTO nrows, checksum, versions_before;
    EXECUTE format('TRUNCATE %s', staging);
    -- Whose rows those were is checked again, since a clone may have committed some meanwhile.
    EXECUTE creation USING staging::regclass, primary_key, partition_by, options;
    EXECUTE format('INSERT INTO %s SELECT %s FROM %s', staging, columns, qualified);
    EXECUTE format('SELECT ' || contents || ' FROM %s', columns, staging) INTO copied_rows, copied_checksum;
    EXECUTE format('LOCK TABLE ONLY %s, ONLY %s IN ACCESS EXCLUSIVE MODE', parent, qualified);
    EXECUTE format('SELECT ' || versions || ' FROM %s', qualified) INTO versions_after;
    EXIT WHEN (nrows, checksum, versions_before) IS NOT DISTINCT FROM (copied_rows, copied_checksum, versions_after);
    IF pass = 2 THEN
      RAISE data_exception USING MESSAGE = format('the copy of partition "%s" differs from it', heap.relname),
        DETAIL = format('The partition has %s rows, and the copy has %s.', nrows, copied_rows),
        HINT = 'A primary key must be unique among the rows of the partition.';
    END IF;
  END LOOP;

  SELECT * INTO heap FROM pg_class WHERE oid = rel;
  EXECUTE format('DROP FOREIGN TABLE %s', staging);
  FOREACH command IN ARRAY swap LOOP
    EXECUTE command;
  END LOOP;

  -- The partition keeps its own grants, and gains none from default privileges.
  FOR grantee IN
    SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
    FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = qualified::regclass AND a.grantee <> c.relowner
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', qualified, grantee);
  END LOOP;
  FOR command IN
    SELECT format('GRANT %s ON %s TO %s%s', a.privilege_type, qualified,
                  CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END,
                  CASE WHEN a.is_grantable THEN ' WITH GRANT OPTION' END)
    FROM aclexplode(heap.relacl) a WHERE a.grantee <> heap.relowner
  LOOP
    EXECUTE command;
  END LOOP;
  RETURN nrows;
END
$$;

CREATE FUNCTION paimon_changes_support(internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

ALTER FUNCTION paimon_changes(anyelement, bigint, bigint) SUPPORT paimon_changes_support;

-- It checks the grant on paimon_changes, so it needs none of its own.
CREATE FUNCTION paimon_changes_between(
  row_type anyelement, from_version text, to_version text DEFAULT NULL,
  OUT kind text, OUT data anyelement, OUT from_snapshot bigint, OUT to_snapshot bigint, OUT to_version text
) RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C SUPPORT paimon_changes_support;

CREATE FUNCTION paimon_version(rel regclass, snapshot text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION paimon_create_copy(source regclass, name text) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION paimon_refresh_copy(
  copy regclass, reload boolean DEFAULT false,
  OUT snapshot_id bigint, OUT inserted bigint, OUT updated bigint, OUT deleted bigint, OUT reload_reason text
) AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION paimon_copy_guard() RETURNS trigger
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION paimon_copy_status(
  copy regclass, OUT source regclass, OUT snapshot_id bigint, OUT snapshot_time timestamptz,
  OUT refresh_time timestamptz, OUT latest_snapshot_id bigint, OUT lag interval
) AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE VIEW paimon_copies AS
SELECT t.tgrelid::regclass AS copy, s.*
FROM pg_catalog.pg_trigger t
JOIN pg_catalog.pg_class c ON c.oid = t.tgrelid
CROSS JOIN LATERAL paimon_copy_status(t.tgrelid) s
WHERE t.tgfoid = 'paimon_copy_guard()'::regprocedure AND s.source IS NOT NULL
  AND NOT pg_catalog.pg_is_other_temp_schema(c.relnamespace);

GRANT SELECT ON paimon_copies TO PUBLIC;
