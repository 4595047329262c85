/*
 * settings.c
 *		The paimon_fdw.* settings.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/timestamp.h"

#include "postgres/host.h"
#include "postgres/options/instant.h"
#include "postgres/options/settings.h"

#define MEGABYTES(count) ((count) *1024)

bool  paimon_enable_key_lookup = true;
bool  paimon_enable_late_materialization = true;
bool  paimon_enable_prefetch = true;
bool  paimon_enable_batched_join = true;
bool  paimon_enable_aggregate_pushdown = true;
bool  paimon_enable_hash_join = true;
bool  paimon_enable_sort = true;
bool  paimon_enable_window = true;
bool  paimon_enable_subquery = true;
int	  paimon_prefetch_range_size = MEGABYTES(8);
int	  paimon_prefetch_hole_size = 512;
int	  paimon_prefetch_memory = MEGABYTES(256);
int	  paimon_max_connections = 64;
int	  paimon_max_bytes_read = 0;
int	  paimon_max_scan_memory = MEGABYTES(4096);
int	  paimon_write_buffer_size = MEGABYTES(128);
int	  paimon_manifest_cache_size = MEGABYTES(256);
int	  paimon_manifest_cache_snapshots = 4;
int	  paimon_page_cache_size = MEGABYTES(256);
int	  paimon_disk_cache_size = MEGABYTES(4096);
char *paimon_disk_cache_directory;
bool  paimon_cache_first_scan = false;
int	  paimon_max_staleness = 0;
char *paimon_as_of;

static void
define_switch(const char *name, const char *description, bool *variable)
{
	DefineCustomBoolVariable(name, description, NULL, variable, *variable,
							 PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
}

/* The variable's initial value is the default. */
static void
define_number(const char *name, const char *description, int *variable, int min,
			  int max, GucContext context, int unit)
{
	DefineCustomIntVariable(name, description, NULL, variable, *variable, min,
							max, context, unit | GUC_EXPLAIN, NULL, NULL, NULL);
}

/* Replaces the setting's text by one that names the moment in UTC. */
static bool
spell_out(char **value, int64 unix_ms)
{
	Timestamp	 instant = (unix_ms - PAIMON_EPOCH_MICROS / 1000) * 1000;
	char		 text[MAXDATELEN + 1];
	struct pg_tm tm;
	fsec_t		 fsec;
	char		*copy;

	if (timestamp2tm(instant, NULL, &tm, &fsec, NULL, NULL) != 0)
		return false;
	tm.tm_isdst = 0;
	EncodeDateTime(&tm, fsec, true, 0, NULL, USE_ISO_DATES, text);
	copy = paimon_guc_strdup(text);
	if (copy == NULL)
		return false;
	paimon_guc_free(*value);
	*value = copy;
	return true;
}

/*
 * SET fixes the moment, so that neither a later change of TimeZone nor the
 * passing of "now" moves it.  A default for later sessions stays as it is.
 */
static bool
check_as_of(char **value, void **extra, GucSource source)
{
	const char *problem;
	int64		unix_ms;

	if (**value == '\0')
		return true;
	problem = paimon_parse_instant(*value, session_timezone, &unix_ms);
	if (problem == NULL)
		return source != PGC_S_SESSION || spell_out(value, unix_ms);
	if (problem != paimon_unreadable)
		GUC_check_errdetail("%s", problem);
	GUC_check_errhint(
		"Give a timestamp such as \"2026-01-31 12:00:00+00\", or an empty string.");
	return false;
}

static void
define_switches(void)
{
	define_switch("paimon_fdw.enable_key_lookup",
				  "Enables finding rows by their primary key.",
				  &paimon_enable_key_lookup);
	define_switch(
		"paimon_fdw.enable_late_materialization",
		"Enables reading other columns only for rows that pass the filter.",
		&paimon_enable_late_materialization);
	define_switch("paimon_fdw.enable_prefetch",
				  "Enables reading byte ranges before they are needed.",
				  &paimon_enable_prefetch);
	define_switch("paimon_fdw.enable_batched_join",
				  "Enables joins that look up many keys at once.",
				  &paimon_enable_batched_join);
	define_switch("paimon_fdw.enable_aggregate_pushdown",
				  "Enables computing aggregates on column batches.",
				  &paimon_enable_aggregate_pushdown);
	define_switch("paimon_fdw.enable_hash_join",
				  "Enables joining on column batches.",
				  &paimon_enable_hash_join);
	define_switch("paimon_fdw.enable_sort",
				  "Enables sorting on column batches.", &paimon_enable_sort);
	define_switch("paimon_fdw.enable_window",
				  "Enables computing window functions on column batches.",
				  &paimon_enable_window);
	define_switch(
		"paimon_fdw.enable_subquery",
		"Enables running a subquery once for all the rows that use it.",
		&paimon_enable_subquery);
}

static void
define_reading(void)
{
	define_number(
		"paimon_fdw.prefetch_range_size",
		"Sets the length above which a range is split into concurrent reads.",
		&paimon_prefetch_range_size, 1, MEGABYTES(512), PGC_USERSET,
		GUC_UNIT_KB);
	define_number(
		"paimon_fdw.prefetch_hole_size",
		"Sets the widest gap across which two ranges are read as one.",
		&paimon_prefetch_hole_size, 0, MEGABYTES(512), PGC_USERSET,
		GUC_UNIT_KB);
	define_number(
		"paimon_fdw.prefetch_memory", "Sets how much one scan may read ahead.",
		&paimon_prefetch_memory, 64, INT_MAX, PGC_USERSET, GUC_UNIT_KB);
	define_number("paimon_fdw.max_connections",
				  "Sets how many requests to an object store may be in flight.",
				  &paimon_max_connections, 1, 256, PGC_USERSET, 0);
	define_number("paimon_fdw.max_bytes_read",
				  "Stops a scan that reads more than this; 0 is no limit.",
				  &paimon_max_bytes_read, 0, INT_MAX, PGC_SUSET, GUC_UNIT_KB);
	define_number(
		"paimon_fdw.max_scan_memory",
		"Stops a scan that takes more memory than this; 0 is no limit.",
		&paimon_max_scan_memory, 0, INT_MAX, PGC_SUSET, GUC_UNIT_KB);
}

static void
define_caches(void)
{
	define_number("paimon_fdw.manifest_cache_size",
				  "Sets the most shared memory that cached manifests may take.",
				  &paimon_manifest_cache_size, 0, INT_MAX, PGC_SIGHUP,
				  GUC_UNIT_KB);
	define_number(
		"paimon_fdw.manifest_cache_snapshots",
		"Sets how many snapshots of a table stay cached; 0 bypasses the cache.",
		&paimon_manifest_cache_snapshots, 0, 1024, PGC_USERSET, 0);
	define_number(
		"paimon_fdw.page_cache_size",
		"Sets the most shared memory that cached pages and indexes may take.",
		&paimon_page_cache_size, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB);
	define_number(
		"paimon_fdw.disk_cache_size",
		"Sets the most disk space that cached pages and indexes may take.",
		&paimon_disk_cache_size, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB);
	DefineCustomStringVariable(
		"paimon_fdw.disk_cache_directory",
		"Sets where the disk cache lies; empty is inside the data directory.",
		NULL, &paimon_disk_cache_directory, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY,
		NULL, NULL, NULL);
	define_switch(
		"paimon_fdw.cache_first_scan",
		"Caches a large scan of local files without waiting for it to recur.",
		&paimon_cache_first_scan);
	define_number(
		"paimon_fdw.max_staleness",
		"Sets how long a known newest snapshot is used without asking the store.",
		&paimon_max_staleness, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS);
}

const struct config_generic *
paimon_early_setting(const char *name)
{
	int						count;
	struct config_generic **settings;

	if (GetConfigOption(name, true, false) == NULL)
		return NULL;
	settings = paimon_all_settings(&count);
	for (int i = 0; i < count; i++)
		if (pg_strcasecmp(settings[i]->name, name) == 0)
			return settings[i];
	return NULL;
}

void
paimon_report_setting(const char *name, const char *value, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for parameter \"%s\": \"%s\"", name, value),
			errdetail_internal("%s", problem),
			errhint("Set it to a valid value, or reset it."));
}

static const char *
check_size(const char *value)
{
	int kilobytes;

	return parse_int(value, &kilobytes, GUC_UNIT_KB, NULL) && kilobytes >= 0
			   ? NULL
			   : "It is not a size such as \"10GB\".";
}

static const char *
check_moment(const char *value)
{
	int64 unix_ms;

	return paimon_parse_instant(value, session_timezone, &unix_ms);
}

/*
 * Until we are loaded, any role can give a setting any value.  PostgreSQL would
 * now only warn of a wrong one, and go on with no limit or with the newest
 * snapshot.  A connection's options even make it forget the role's value.
 */
static void
check_early_value(const char *name, const char *(*check)(const char *value))
{
	const struct config_generic *setting = paimon_early_setting(name);
	const char					*value = GetConfigOption(name, true, false);
	const char					*problem;

	if (setting == NULL || process_shared_preload_libraries_in_progress)
		return;
	if (setting->reset_source == PGC_S_CLIENT &&
		pg_parameter_aclcheck(name, setting->reset_srole, ACL_SET) !=
			ACLCHECK_OK)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set parameter \"%s\"", name),
			errhint(
				"Remove it from the connection's options, and connect again."));
	if (value[0] != '\0' && (problem = check(value)) != NULL)
		paimon_report_setting(name, value, problem);
}

void
paimon_define_settings(void)
{
	check_early_value("paimon_fdw.max_bytes_read", check_size);
	check_early_value("paimon_fdw.max_scan_memory", check_size);
	check_early_value("paimon_fdw.as_of", check_moment);
	define_switches();
	define_reading();
	define_number(
		"paimon_fdw.write_buffer_size",
		"Sets how much of the rows that are written may wait in memory.",
		&paimon_write_buffer_size, 64, MEGABYTES(512), PGC_USERSET,
		GUC_UNIT_KB);
	define_caches();

	/* It takes a grant, as history can show rows erased on purpose. */
	DefineCustomStringVariable(
		"paimon_fdw.as_of",
		"Reads every table that names no snapshot as it was at this time.",
		NULL, &paimon_as_of, "", PGC_SUSET, GUC_EXPLAIN, check_as_of, NULL,
		NULL);
	MarkGUCPrefixReserved("paimon_fdw");
}

PmIoSettings
paimon_io_settings(void)
{
	return (PmIoSettings){
		.prefetch = paimon_enable_prefetch,
		.range_size = paimon_prefetch_range_size * PM_KB,
		.hole_size = paimon_prefetch_hole_size * PM_KB,
		.memory = paimon_prefetch_memory * PM_KB,
		.connections = paimon_max_connections,
		.max_bytes_read = paimon_max_bytes_read * PM_KB,
	};
}
