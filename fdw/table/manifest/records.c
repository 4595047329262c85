/*
 * records.c
 *		Reads the records of a manifest or a list, in any format, as columns.
 *
 * Fields are matched by name, because each release of Paimon has added some.
 */
#include "base/host.h"
#include "table/manifest/records.h"

const PmType pm_record_tinyint = {.kind = PM_TINYINT};
const PmType pm_record_int = {.kind = PM_INT};
const PmType pm_record_long = {.kind = PM_BIGINT};
const PmType pm_record_time = {.kind = PM_TIMESTAMP, .precision = 3};
const PmType pm_record_string = {.kind = PM_VARCHAR, .precision = INT32_MAX};
const PmType pm_record_bytes = {.kind = PM_VARBINARY, .precision = INT32_MAX};

static const PmField long_element = {-1, "element", &pm_record_long};
static const PmField string_element = {-1, "element", &pm_record_string};

const PmType pm_record_longs = {
	.kind = PM_ARRAY, .nfields = 1, .fields = &long_element};
const PmType pm_record_strings = {
	.kind = PM_ARRAY, .nfields = 1, .fields = &string_element};

PmReadContext *
pm_records_context(PmArena *arena, PmIo *io)
{
	PmReadOptions options = {.writer_time_zone = "UTC"};

	return pm_read_context_create(arena, io, &options);
}

PmRecords *
pm_records_open(PmArena *arena, PmIo *io, PmReadContext *context,
				const PmRecordLayout *layout, const char *path, int64_t size)
{
	PmRecords	*records = pm_new(arena, PmRecords);
	PmReaderFile file = {
		.path = path, .format = PM_FORMAT_SNIFF, .size = size, .row_count = -1};

	records->path = path;
	records->columns = pm_new_array(arena, PmVector, layout->nfields);
	records->arena = arena;
	records->io = io;
	records->layout = layout;
	records->reader = pm_reader_create(arena, context, &file);
	pm_reader_open(records->reader);
	return records;
}

static void
bind_fields(PmRecords *records)
{
	const PmRecordLayout *layout = records->layout;

	while (!pm_reader_open(records->reader))
		pm_io_wait(records->io);

	records->sources =
		pm_new_array(records->arena, PmColumn *, layout->nfields);
	for (int i = 0; i < layout->nfields; i++)
	{
		const PmRecordField *field = &layout->fields[i];
		int					 depth = 1;

		while (depth < PM_RECORD_DEPTH && field->path[depth] != NULL)
			depth++;
		records->sources[i] =
			pm_reader_column(records->reader, field->path, depth, field->type);
		pm_check(records->sources[i] != NULL || !field->required,
				 "field %s is missing", field->path[depth - 1]);
	}
}

/* A column of NULLs.  Its values are never read. */
static PmVector
absent_column(PmRecords *records)
{
	if (records->absent.nulls == NULL)
		records->absent.nulls =
			memset(pm_alloc(records->arena, PM_BATCH_ROWS), 1, PM_BATCH_ROWS);
	return records->absent;
}

/* Sets a column, and shortens the batch to what its page holds. */
static void
fetch_column(PmRecords *records, int number)
{
	const PmRecordField *field = &records->layout->fields[number];
	PmVector			*column = &records->columns[number];
	const PmPage		*page;

	if (records->sources[number] == NULL)
	{
		*column = absent_column(records);
		return;
	}
	while (!(page = pm_column_page(records->sources[number], records->row)))
		pm_io_wait(records->io);

	if (page->end_row <= records->row || page->end_row == page->first_row)
	{
		records->count = 0;
		return;
	}
	records->count = (int) pm_min(records->count, page->end_row - records->row);
	*column =
		pm_vector_skip(&page->vector, (int) (records->row - page->first_row));
	pm_check(!field->required || column->nulls == NULL ||
				 memchr(column->nulls, 1, records->count) == NULL,
			 "a required field is NULL");
}

static void
fetch_columns(PmRecords *records, int end)
{
	while (records->nfetched < end && records->count > 0)
		fetch_column(records, records->nfetched++);
}

static void
check_versions(const PmRecords *records)
{
	int expected = records->layout->version;

	for (int i = 0; i < records->count; i++)
	{
		int64_t version = pm_record_number(&records->columns[0], i, expected);

		if (version != expected)
			pm_error(PM_ERROR_UNSUPPORTED,
					 "manifest version %" PRId64 " is not supported", version);
	}
}

int
pm_records_next(PmRecords *records, int ncolumns)
{
	pm_assert(ncolumns > 0 && ncolumns <= records->layout->nfields);
	pm_check_interrupts();
	if (records->sources == NULL)
		bind_fields(records);
	else
	{
		records->row += records->count;
		pm_reader_release(records->reader, records->row);
		pm_io_progress(records->io);
	}
	records->count = PM_BATCH_ROWS;
	records->nfetched = 0;
	fetch_columns(records, ncolumns);
	check_versions(records);
	return records->count;
}

int
pm_records_complete(PmRecords *records)
{
	fetch_columns(records, records->layout->nfields);
	pm_check(records->count > 0, "its columns differ in length");
	return records->count;
}
