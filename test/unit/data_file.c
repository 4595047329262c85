/*
 * data_file.c
 *		The data files of fixture tables, read through the reader's interface.
 */
#include <stdlib.h>

#include "base/limits.h"
#include "data_file.h"
#include "slow_store.h"
#include "unit.h"

static const PmIoSettings settings = {.prefetch = true,
									  .range_size = 8 * PM_MB,
									  .memory = 64 * PM_MB,
									  .connections = 32};

DataAccess *
data_access(PmArena *arena, bool through_slow_store)
{
	DataAccess	  *access = pm_new(arena, DataAccess);
	PmStoreConfig *config = pm_new(arena, PmStoreConfig);

	config->root = "/";
	config->driver = through_slow_store ? &slow_store_driver : NULL;
	access->arena = arena;
	access->io = pm_io_create(arena, pm_store_open(arena, config), &settings,
							  &access->counters);
	return access;
}

static void
add_files(PmArena *arena, const PmTable *table, PmPartition *partition,
		  DataFiles *out)
{
	PmDataFiles files = {0};

	for (int32_t bucket = pm_partition_next_bucket(partition, 0); bucket >= 0;
		 bucket = pm_partition_next_bucket(partition, bucket + 1))
		pm_partition_files(arena, partition, bucket, &files);
	for (int i = 0; i < files.count; i++)
	{
		const PmDataFile *entry = &files.items[i];
		DataFile		 *file = PM_PUSH(arena, *out);

		pm_file_details(arena, partition, entry, &file->details);
		file->row = entry->schema->row;
		file->source =
			(PmReaderFile){.path = pm_data_path(arena, table, partition,
												entry->bucket, &file->details),
						   .format = pm_data_format(file->details.name),
						   .size = file->details.size,
						   .row_count = entry->row_count};
	}
}

DataFiles
data_files(PmArena *arena, const char *name)
{
	DataAccess		 *local = data_access(arena, false);
	PmCatalogConfig	 *catalog = pm_new(arena, PmCatalogConfig);
	PmAccess		  access = {catalog, &settings, &local->counters};
	PmTableRequest	  request = {.database = "fixtures",
								 .table = name,
								 .location = unit_fixture(arena, name)};
	PmPartitionFilter all = {.predicate = pm_constant(true)};
	DataFiles		  files = {0};
	PmTable			 *table;
	PmPartitionWalk	 *walk;
	PmPartition		 *partition;

	catalog->store.root = request.location;
	table = pm_table_open(arena, &access, &request);
	walk = pm_files_walk(arena,
						 pm_files_open(arena, table, local->io, 0,
									   pm_new(arena, PmManifestCounters)),
						 &all);
	while ((partition = pm_partition_next(walk)) != NULL)
		add_files(arena, table, partition, &files);
	CHECK(files.count > 0);
	return files;
}

PmReader *
data_open(DataAccess *access, const PmReaderFile *file)
{
	PmReadOptions  options = {.use_page_cache = true,
							  .priority = PM_PRIORITY_HIGH};
	PmReadContext *context =
		pm_read_context_create(access->arena, access->io, &options);
	PmReader *reader = pm_reader_create(
		pm_arena_create(access->arena, "reader"), context, file);

	while (!pm_reader_open(reader))
		pm_io_wait(access->io);
	return reader;
}

PmValue
data_value(DataAccess *access, PmColumn *column, int64_t row)
{
	const PmPage *page;

	while ((page = pm_column_page(column, row)) == NULL)
		pm_io_wait(access->io);
	CHECK(page->first_row <= row && row < page->end_row);
	return pm_vector_value(&page->vector, (int) (row - page->first_row));
}

const PmVector *
data_column(DataAccess *access, const PmReaderFile *file, const PmField *field)
{
	PmReader *reader = data_open(access, file);
	PmColumn *column = pm_reader_column(reader, &field->name, 1, field->type);
	PmVector *vector = pm_new(access->arena, PmVector);
	PmBuilder copy;

	if (column == NULL)
		return NULL;
	pm_builder_init(&copy, access->arena, pm_type_storage(field->type));
	for (int64_t row = 0; row < file->row_count; row++)
	{
		PmValue value = data_value(access, column, row);

		pm_builder_add(&copy, &value);
		pm_reader_release(reader, row);
	}
	*vector = pm_builder_vector(&copy);
	return vector;
}

const PmPredicate *
data_random_leaf(PmArena *arena, const PmVector *values, int count)
{
	PmValue	  first = pm_vector_value(values, (int) unit_random(count));
	PmValue	  second = pm_vector_value(values, (int) unit_random(count));
	bool	  negated = unit_random(4) == 0;
	int		  column = 0;
	PmBuilder keys;
	PmVector  tuples;

	/* A neighbour is likely to be missing, though within the bounds. */
	if (!first.is_null && unit_random(3) == 0)
	{
		if (values->storage != PM_STORAGE_BYTES)
			first.number -= first.number > INT64_MIN;
		else if (first.bytes.length > 0)
			first.bytes.length--;
	}
	switch (unit_random(6))
	{
		case 0:
			return pm_is_null(arena, column, unit_random(2));
		case 1:
		case 2:
			return pm_range(arena, column, values->storage,
							(PmBound){first, unit_random(2)},
							(PmBound){second, unit_random(2)});
		default:
			pm_builder_init(&keys, arena, values->storage);
			pm_builder_add(&keys, &first);
			if (unit_random(2))
				pm_builder_add(&keys, &second);
			tuples = pm_builder_vector(&keys);
			return pm_set(arena, 1, &column, &tuples, keys.count, negated);
	}
}

int64_t
data_check_kept(const PmPredicate *leaf, const PmVector *values, int count,
				const PmRows *kept)
{
	int64_t passing = 0;

	for (int row = 0; row < count; row++)
	{
		PmValue value = pm_vector_value(values, row);

		if (pm_leaf_passes(leaf, &value))
		{
			CHECK(pm_rows_overlap(kept, row, row + 1));
			passing++;
		}
	}
	return passing;
}

PmRows
data_prune(DataAccess *access, const PmReaderFile *file, const PmField *field,
		   const PmPredicate *leaf)
{
	PmColumn *column =
		pm_reader_column(data_open(access, file), &field->name, 1, field->type);
	PmRows all = pm_rows(access->arena);
	PmRows kept = pm_rows(access->arena);

	pm_rows_add(&all, 0, file->row_count);
	while (column != NULL && !pm_column_prune(column, leaf, &all, &kept))
		pm_io_wait(access->io);
	return kept;
}

void
data_check_pruning(DataAccess *access, const PmReaderFile *file,
				   const PmField *field, const PmVector *values, int trials)
{
	int count = (int) file->row_count;

	while (trials-- > 0)
	{
		const PmPredicate *leaf =
			data_random_leaf(access->arena, values, count);
		PmRows kept;

		if (!data_is_leaf(leaf))
			continue;
		kept = data_prune(access, file, field, leaf);
		data_check_kept(leaf, values, count, &kept);
	}
}

PmBytes
data_content(PmArena *arena, const char *path)
{
	PmBytes content;

	CHECK(pm_fetch_content(pm_fetch_file(arena, data_access(arena, false)->io,
										 path, PM_MAX_DOCUMENT_SIZE),
						   &content));
	return content;
}

PmBytes
data_mutate(PmArena *arena, PmBytes content)
{
	static const uint8_t edges[] = {0, 1, 2, 0x7f, 0x80, 0xc0, 0xfe, 0xff};
	PmBytes				 copy = pm_bytes_copy(arena, content);
	uint8_t				*bytes = (uint8_t *) copy.data;

	for (int changes = 1 + (int) unit_random(3); changes > 0; changes--)
	{
		size_t at = unit_random(unit_random(2) ? copy.length
											   : pm_min(copy.length, 3000));

		if (unit_random(2))
			at = copy.length - 1 - at;
		if (unit_random(2))
			bytes[at] ^= 1 << unit_random(8);
		else
			memset(bytes + at, edges[unit_random(sizeof(edges))],
				   unit_random(4) ? 1 : pm_min(copy.length - at, 9));
	}
	return copy;
}

void
data_check_error(void)
{
	if (unit_error.code != PM_ERROR_CORRUPT &&
		unit_error.code != PM_ERROR_UNSUPPORTED &&
		unit_error.code != PM_ERROR_LIMIT &&
		unit_error.code != PM_ERROR_DATETIME_RANGE)
		unit_fail(__FILE__, __LINE__, "damage raised: %s", unit_error.message);
}

int
data_mutations(void)
{
	const char *setting = getenv("MUTATIONS");

	return setting ? (int) strtol(setting, NULL, 10) : 60;
}
