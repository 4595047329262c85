/*
 * module.c
 *		The library's entry points: loading, and the wrapper's callbacks.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "foreign/fdwapi.h"
#include "miscadmin.h"

#include "io/http/libcurl.h"
#include "postgres/node/foreign_scan.h"
#include "postgres/node/statement.h"
#include "postgres/changes/function_scan.h"
#include "postgres/commands/import.h"
#include "postgres/modify/modify.h"
#include "postgres/options/option_table.h"
#include "postgres/options/settings.h"
#include "postgres/paths/paths.h"
#include "postgres/cache/shared.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(paimon_fdw_handler);

void
_PG_init(void)
{
	paimon_check_cache_settings();
	paimon_define_settings();
	paimon_validator_init();
	paimon_watch_queries();
	paimon_function_scan_init();
	paimon_install_join_paths();
	paimon_install_join_order();
	paimon_install_upper_paths();
	paimon_install_team_paths();

	/* Spare every backend the loading.  One that needs it reports a failure. */
	if (process_shared_preload_libraries_in_progress)
		(void) pm_library_try_load(&pm_libcurl);
}

Datum
paimon_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	paimon_scan_routines(routine);
	paimon_modify_routines(routine);
	routine->ImportForeignSchema = paimon_import_schema;
	PG_RETURN_POINTER(routine);
}
