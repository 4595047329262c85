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
AS 'MODULE_PATHNAME', 'paimon_prewarm_pages' LANGUAGE C;
