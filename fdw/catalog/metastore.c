/*
 * metastore.c
 *		Remembers what a metastore says of a table, and reports what it lacks.
 */
#include "catalog/metastore.h"

#include <strings.h>

#include "io/memo.h"

void
pm_metastore_require_database(PmArena *arena, const PmAccess *access,
							  const PmMetastore *metastore,
							  const char		*database)
{
	PmNames names = access->catalog->kind->databases(arena, access);

	for (int i = 0; i < names.count; i++)
	{
		if ((metastore->ignores_case ? strcasecmp : strcmp)(names.items[i],
															database) == 0)
			return;
	}
	pm_error_with(PM_ERROR_NO_DATABASE, "The metastore does not list it.",
				  names.count == 0 ? metastore->hint_if_empty
								   : PM_DATABASES_HINT,
				  "Paimon database \"%s\" does not exist", database);
}

const char *
pm_metastore_find(PmArena *arena, const PmAccess *access,
				  const PmMetastore *metastore, const PmTableRequest *request)
{
	PmCacheKey	key = pm_reader_identity(&access->catalog->store);
	const char *record;

	key = pm_key_named(key, pm_cstring_bytes("metastore"));
	key = pm_key_named(key, pm_cstring_bytes(request->database));
	key = pm_key_named(key, pm_cstring_bytes(request->table));
	record = pm_json_string(pm_memo_read(arena, key, request->max_staleness_ms),
							"record");
	if (record != NULL)
		return record;

	record = metastore->look_up(arena, access, request);
	if (record == NULL)
	{
		pm_memo_write(arena, key, pm_bytes(NULL, 0));
		pm_metastore_require_database(arena, access, metastore,
									  request->database);
		pm_error_with(PM_ERROR_NO_TABLE, "The metastore does not list it.",
					  NULL, "Paimon table \"%s.%s\" does not exist",
					  request->database, request->table);
	}
	pm_memo_write(
		arena, key,
		pm_json_text(arena, pm_json_pack(arena, "{ss}", "record", record)));
	return record;
}
