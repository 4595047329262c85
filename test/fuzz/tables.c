/*
 * tables.c
 *		Reads a table in full, by key or by range, and looks at every value.
 */
#include "catalog/catalog.h"
#include "fuzz.h"

/* A table, and a value that each of its columns held while it was sound. */
typedef struct Subject
{
	PmTableRequest	request;
	const PmSchema *schema;
	PmValue		   *sample;
} Subject;

const PmIoSettings fuzz_settings = {.prefetch = true,
									.range_size = 8 * PM_MB,
									.hole_size = 512,
									.memory = 64 * PM_MB,
									.connections = 8};

static PmArena			*forever;
static PM_ARRAY(Subject) subjects;

/* A condition on every column at once, so that each one's indexes are read. */
static const PmPredicate *
condition(PmArena *arena, const Subject *subject, const PmType *row,
		  FuzzQuery query)
{
	const PmType	  *sound = subject->schema->row;
	const PmPredicate *all = pm_constant(true);

	for (int i = 0; i < pm_min(row->nfields, sound->nfields); i++)
	{
		const PmType  *type = row->fields[i].type;
		const PmValue *value = &subject->sample[i];
		PmStorage	   storage = pm_type_storage(type);

		if (value->is_null || pm_type_is_packed(type) ||
			!pm_type_equal(type, sound->fields[i].type))
			continue;
		all = pm_and2(
			arena, all,
			query == FUZZ_EQUAL
				? pm_equals(arena, i, storage, value, false)
				: pm_range(arena, i, storage, (PmBound){*value}, PM_UNBOUNDED));
	}
	return all;
}

static PmTable *
open_table(PmArena *arena, const Subject *subject, const char *warehouse)
{
	PmCatalogConfig *catalog = pm_new(arena, PmCatalogConfig);
	PmAccess		*access = pm_new(arena, PmAccess);

	catalog->kind = &pm_filesystem_catalog;
	catalog->store = (PmStoreConfig){.root = warehouse, .driver = &fuzz_driver};
	*access = (PmAccess){catalog, &fuzz_settings, pm_new(arena, PmIoCounters)};
	return pm_table_open(arena, access, &subject->request);
}

/* Only the first "width" columns are delivered. */
static PmScan *
start_scan(PmArena *arena, PmTable *table, const PmPredicate *predicate,
		   int width)
{
	const PmType *row = table->schema->row;
	PmScanColumn *columns = pm_new_array(arena, PmScanColumn, row->nfields);
	int			 *positions = pm_new_array(arena, int, row->nfields);
	PmScanSpec	  spec = {.table = table,
						  .ncolumns = row->nfields,
						  .columns = columns,
						  .io = fuzz_settings,
						  .key_lookup = true,
						  .late_materialization = true,
						  .counters = pm_new(arena, PmScanCounters)};
	PmScan		 *scan;

	for (int i = 0; i < row->nfields; i++)
	{
		positions[i] = i;
		columns[i] =
			(PmScanColumn){1, &positions[i], row->fields[i].type, i < width};
	}
	scan = pm_scan_create(arena, &spec);
	pm_scan_start(scan, predicate, 0);
	return scan;
}

/* These decide which rows are read, so one column shows what they can do. */
static bool
only_chooses_rows(const char *victim)
{
	return victim != NULL && (strncmp(victim, "manifest/", 9) == 0 ||
							  strncmp(victim, "snapshot/", 9) == 0 ||
							  strstr(victim, "index") != NULL);
}

static void
run_query(PmArena *arena, const Subject *subject, const char *warehouse,
		  const FuzzPlace *place)
{
	PmTable		 *table = open_table(arena, subject, warehouse);
	const PmType *row = table->schema->row;
	int			  width = only_chooses_rows(place->victim) ? 1 : row->nfields;
	PmScan		 *scan = start_scan(
			  arena, table,
		  place->query == FUZZ_ALL ? pm_constant(true)
									   : condition(arena, subject, row, place->query),
			  width);
	const PmBatch *batch;

	for (int rows = 0; rows < FUZZ_MAX_ROWS && (batch = pm_scan_next(scan));
		 rows += batch->selection.count)
		for (int c = 0; c < width; c++)
			for (int i = 0; i < batch->selection.count; i++)
				fuzz_visit(row->fields[c].type,
						   pm_vector_value(&batch->columns[c],
										   pm_selected(batch->selection, i)));
}

static void
take_sample(PmArena *arena, Subject *subject)
{
	PmTable *table =
		open_table(forever, subject, fuzz_replace(NULL, pm_bytes(NULL, 0)));
	const PmType  *row = table->schema->row;
	const PmBatch *batch =
		pm_scan_next(start_scan(arena, table, pm_constant(true), row->nfields));

	subject->schema = table->schema;
	subject->sample = pm_new_array(forever, PmValue, row->nfields);
	for (int c = 0; c < row->nfields; c++)
	{
		PmValue *value = &subject->sample[c];

		*value = batch ? pm_vector_value(&batch->columns[c],
										 pm_selected(batch->selection, 0))
					   : PM_NULL;
		if (!value->is_null &&
			pm_type_storage(row->fields[c].type) == PM_STORAGE_BYTES)
			value->bytes = pm_bytes_copy(forever, value->bytes);
	}
}

static const Subject *
find_subject(PmArena *arena, const char *database, const char *table)
{
	Subject *subject;

	for (int i = 0; i < subjects.count; i++)
		if (strcmp(subjects.items[i].request.table, table) == 0 &&
			strcmp(subjects.items[i].request.database, database) == 0)
			return &subjects.items[i];
	if (forever == NULL)
		forever = pm_arena_create(NULL, "subjects");
	subject = PM_PUSH(forever, subjects);
	subject->request =
		(PmTableRequest){.database = pm_strdup(forever, database),
						 .table = pm_strdup(forever, table),
						 .writer_time_zone = "UTC"};
	take_sample(arena, subject);
	return subject;
}

void
fuzz_table(PmArena *parent, const FuzzPlace *place, PmBytes content)
{
	const Subject *subject =
		find_subject(parent, place->database, place->table);
	const char *warehouse = fuzz_replace(place->victim, content);
	PmArena	   *arena = pm_arena_create(parent, "query");

	(void) RAISES(run_query(arena, subject, warehouse, place));
	pm_arena_delete(arena);
}
