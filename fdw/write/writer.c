/*
 * writer.c
 *		Gathers a transaction's changes to a table, and publishes them together.
 *
 * One buffer holds the rows of all partitions and buckets in their order of
 * arrival, so memory does not grow with their number.  To flush it, the rows
 * are grouped by bucket, and each group is sorted and written in turn.
 *
 * No file holds rows from both sides of a savepoint.  A rollback therefore only
 * forgets files and shortens the buffer, and a savepoint that is released
 * before the next flush costs nothing.
 */
#include "write/writer.h"

#include "base/bytes_set.h"
#include "base/host.h"
#include "base/limits.h"
#include "table/bucket.h"
#include "write/commit/commit.h"
#include "write/data/records.h"
#include "write/data/sort.h"

#define NOTHING_LOST INT64_MAX

typedef struct Change
{
	PmFileEntry entry;
	int64_t		position; /* the writer's, once the change had been made */
} Change;

/* The files that take the rows of one group. */
typedef struct Output
{
	PmArena		   *arena;
	PmRecordWriter *writer; /* NULL if there are none */
	PmBytes			group;
	int64_t			first; /* the positions that its rows lie between */
	int64_t			end;
} Output;

typedef struct Preview
{
	PmArena	   *arena;
	int			nchanges; /* -1 if there is no preview */
	const char *base;	  /* the delta list of the snapshot that it follows */
	PmBytes		json;
} Preview;

struct PmWriter
{
	PmTarget		 *target;
	PmArena			 *arena;
	int64_t			  position;
	int64_t			  since; /* the oldest snapshot that was read */
	int64_t			  runs;
	PM_ARRAY(int64_t) savepoints;
	PM_ARRAY(Change)  changes; /* by position */
	Preview			  preview;
	int64_t truncated_at; /* the position after the first TRUNCATE, or 0 */

	/* While files are written: from where an error would lose rows. */
	int64_t lost_from;

	PmArena		   *buffer_arena;
	PmRecordBuffer *buffer; /* its last record ends at "position" */

	/* Without a key, the last file stays open in case the next rows fit it. */
	Output output;
};

/* Some of the buffer's rows, grouped by partition and bucket. */
typedef struct Grouping
{
	PmBytesSet groups; /* each a bucket's number, then a partition's row */
	PmBuffer   name;   /* of the one being looked for */
	uint32_t  *rows;   /* by group, ascending within each */
	int		  *ends;   /* of each group among those */
} Grouping;

static void
make_buffer(PmWriter *writer)
{
	const PmSchema *schema = writer->target->table->schema;
	PmArena		   *old = writer->buffer_arena;
	PmArena *arena = pm_arena_create(writer->arena, "paimon write buffer");

	writer->buffer = pm_record_buffer_create(arena, schema);
	writer->buffer_arena = arena;
	if (old != NULL)
		pm_arena_delete(old);
}

PmWriter *
pm_writer_create(PmTarget *target)
{
	PmWriter *writer = pm_new(target->work, PmWriter);

	writer->target = target;
	writer->arena = target->work;
	writer->since = pm_snapshot_id(target->base);
	writer->lost_from = NOTHING_LOST;
	writer->output.arena = pm_arena_create(writer->arena, "paimon output");
	writer->preview.arena = pm_arena_create(writer->arena, "paimon preview");
	writer->preview.nchanges = -1;
	make_buffer(writer);
	return writer;
}

int64_t
pm_writer_position(const PmWriter *writer)
{
	return writer->position;
}

static int64_t
buffer_start(const PmWriter *writer)
{
	return writer->position - writer->buffer->count;
}

static inline void
require_intact(const PmWriter *writer)
{
	if (pm_unlikely(writer->lost_from != NOTHING_LOST))
		pm_error_with(
			PM_ERROR_IO, NULL, "Roll the whole transaction back.",
			"rows written to Paimon table \"%s\" were lost in an earlier error",
			writer->target->table->name);
}

static void
add_change(PmWriter *writer, PmFileEntry entry, int64_t position)
{
	*PM_PUSH(writer->arena, writer->changes) = (Change){entry, position};
}

static void
add_files(PmWriter *writer, PmRecordWriter *files, int64_t position)
{
	PmFileEntries entries = pm_record_writer_finish(files);

	for (int i = 0; i < entries.count; i++)
		add_change(writer, entries.items[i], position);
}

static void
drop_output(Output *output)
{
	output->writer = NULL;
	pm_arena_reset(output->arena);
}

static void
close_output(PmWriter *writer)
{
	if (writer->output.writer != NULL)
		add_files(writer, writer->output.writer, writer->output.end);
	drop_output(&writer->output);
}

static inline int32_t
bucket_of(const PmTarget *target, PmBucketHasher *hasher,
		  const PmVector *records, int row)
{
	PmFieldList key = target->table->schema->bucket_key;
	PmValue		values[PM_MAX_KEY_COLUMNS];
	int64_t		hash;

	if (hasher == NULL)
		return 0;
	for (int i = 0; i < key.count; i++)
		values[i] = pm_vector_value(&records[key.positions[i]], row);
	if (!pm_bucket_hash(hasher, values, &hash))
		pm_report_misfit();
	return pm_bucket_of_hash(hasher, hash, target->buckets);
}

/* Numbers the group of a row, by way of its name. */
static int
find_group(Grouping *grouping, const PmSchema *schema, int32_t bucket,
		   const PmVector *records, int row)
{
	PmValue values[PM_MAX_KEY_COLUMNS];

	for (int i = 0; i < schema->partition.count; i++)
		values[i] =
			pm_vector_value(&records[schema->partition.positions[i]], row);
	grouping->name.length = 0;
	pm_buffer_append(&grouping->name, &bucket, sizeof(bucket));
	pm_put_manifest_row(&grouping->name, schema, schema->partition, values);
	return pm_bytes_set_add(&grouping->groups,
							pm_buffer_bytes(&grouping->name));
}

static inline bool
is_same_partition(const PmSchema *schema, const PmVector *records, int a, int b)
{
	for (int i = 0; i < schema->partition.count; i++)
	{
		const PmVector *column = &records[schema->partition.positions[i]];

		if (pm_vector_compare(column, a, column, b) != 0)
			return false;
	}
	return true;
}

/* The group of each row.  It is usually that of the bucket's previous row. */
static int *
number_rows(PmArena *arena, const PmTarget *target, Grouping *grouping,
			const PmVector *records, int first, int count)
{
	const PmSchema *schema = target->table->schema;
	PmBucketHasher *hasher = target->buckets > 1
								 ? pm_bucket_hasher_create(arena, target->table)
								 : NULL;
	int			   *numbers = pm_alloc(arena, count * sizeof(int));
	int *previous = pm_new_array(arena, int, pm_max(target->buckets, 1));

	pm_assert(hasher != NULL || target->buckets <= 1);
	for (int i = 0; i < count; i++)
	{
		int32_t bucket = bucket_of(target, hasher, records, first + i);
		int		last = previous[bucket] - 1;

		if (i % PM_BATCH_ROWS == 0)
			pm_check_interrupts();
		numbers[i] =
			last >= 0 &&
					is_same_partition(schema, records, first + last, first + i)
				? numbers[last]
				: find_group(grouping, schema, bucket, records, first + i);
		previous[bucket] = i + 1;
	}
	return numbers;
}

static Grouping
group_rows(PmArena *arena, const PmWriter *writer, const PmVector *records,
		   int first, int count)
{
	Grouping grouping = {pm_bytes_set(arena), pm_buffer(arena)};
	int		*numbers =
		number_rows(arena, writer->target, &grouping, records, first, count);

	/* A counting sort, after which each group's start has become its end. */
	grouping.rows = pm_alloc(arena, count * sizeof(uint32_t));
	grouping.ends = pm_new_array(arena, int, grouping.groups.members.count + 1);
	for (int i = 0; i < count; i++)
		grouping.ends[numbers[i] + 1]++;
	for (int i = 1; i < grouping.groups.members.count; i++)
		grouping.ends[i] += grouping.ends[i - 1];
	for (int i = 0; i < count; i++)
		grouping.rows[grouping.ends[numbers[i]]++] = (uint32_t) (first + i);
	pm_free(numbers);
	return grouping;
}

static int64_t
next_sequence(PmWriter *writer)
{
	int64_t base = pm_snapshot_id(writer->target->base);

	if (++writer->runs == PM_MAX_RUNS ||
		base >= INT64_MAX / PM_MAX_RUNS / PM_SEQUENCE_STEP)
		pm_error(PM_ERROR_LIMIT, "too many sorted runs in Paimon table \"%s\"",
				 writer->target->table->name);
	return (base * PM_MAX_RUNS + writer->runs) * PM_SEQUENCE_STEP;
}

static bool
has_savepoint_within(const PmWriter *writer, int64_t after, int64_t last)
{
	for (int i = 0; i < writer->savepoints.count; i++)
		if (writer->savepoints.items[i] > after &&
			writer->savepoints.items[i] <= last)
			return true;
	return false;
}

/* Makes the output one that takes a group's rows from that position on. */
static void
open_output(PmWriter *writer, PmBytes group, int64_t first)
{
	Output		 *output = &writer->output;
	PmDestination destination = {
		pm_bytes(group.data + sizeof(int32_t), group.length - sizeof(int32_t)),
		.source = PM_SOURCE_APPEND};

	if (output->writer != NULL && !pm_has_key(writer->target->table) &&
		pm_bytes_equal(output->group, group) &&
		!has_savepoint_within(writer, output->first, first))
		return;
	close_output(writer);
	memcpy(&destination.bucket, group.data, sizeof(int32_t));
	output->group = pm_bytes_copy(output->arena, group);
	output->first = first;
	output->writer =
		pm_record_writer_create(output->arena, writer->target, destination);
}

/* Writes the buffered rows between two positions, with no savepoint between. */
static void
write_rows(PmArena *arena, PmWriter *writer, int64_t from, int64_t to)
{
	const PmSchema *schema = writer->target->table->schema;
	const PmVector *records = pm_record_buffer_vectors(writer->buffer);
	int				first = (int) (from - buffer_start(writer));
	int				count = (int) (to - from);
	Grouping		grouping = group_rows(arena, writer, records, first, count);
	PmVector		keys[PM_MAX_KEY_COLUMNS];

	pm_key_vectors(schema, records, keys);
	if (schema->key.count > 0)
	{
		PmBuilder *sequences =
			&writer->buffer->columns[pm_sequence_column(schema)];
		int64_t sequence = next_sequence(writer);

		for (int i = first; i < first + count; i++)
			((int64_t *) sequences->values.data)[i] = sequence;
	}
	for (int group = 0, start = 0; start < count;
		 start = grouping.ends[group++])
	{
		uint32_t *rows = grouping.rows + start;
		int		  nrows = grouping.ends[group] - start;

		if (schema->key.count > 0)
			nrows = pm_sort_unique(arena, keys, schema->key.count, rows, nrows);
		open_output(writer, pm_bytes_set_member(&grouping.groups, group), from);
		writer->output.end = to;
		pm_record_writer_write(writer->output.writer, records, rows, nrows);
	}
}

static void
empty_buffer(PmWriter *writer, bool more_may_follow)
{
	int64_t	 from = buffer_start(writer);
	PmArena *scratch;

	require_intact(writer);
	if (from == writer->position && writer->output.writer == NULL)
		return;
	scratch = pm_arena_create(writer->arena, "paimon flush");
	writer->lost_from = writer->output.writer ? writer->output.first : from;
	for (int i = 0; i <= writer->savepoints.count; i++)
	{
		int64_t to = i < writer->savepoints.count ? writer->savepoints.items[i]
												  : writer->position;

		if (to > from)
			write_rows(scratch, writer, from, to);
		from = pm_max(from, to);
	}
	if (!more_may_follow)
		close_output(writer);
	pm_record_buffer_truncate(writer->buffer, 0);
	writer->lost_from = NOTHING_LOST;
	pm_arena_delete(scratch);
}

void
pm_writer_add(PmWriter *writer, PmValue *values, PmRowKind kind)
{
	const PmSchema *schema = writer->target->table->schema;

	require_intact(writer);
	if (schema->key.count > 0)
	{
		values[pm_sequence_column(schema)] = pm_number_value(0);
		values[pm_kind_column(schema)] = pm_number_value(kind);
	}
	pm_record_buffer_add(writer->buffer, values);
	writer->position++;
	if (writer->buffer->size >= writer->target->buffer_size)
		empty_buffer(writer, true);
}

int64_t
pm_writer_flush(PmWriter *writer)
{
	empty_buffer(writer, false);
	return writer->position;
}

void
pm_writer_use_schema(PmWriter *writer, PmTable *version)
{
	pm_require_writable(writer->arena, version);
	writer->lost_from = pm_writer_flush(writer) - 1;
	writer->target->table = version;
	make_buffer(writer);
	writer->lost_from = NOTHING_LOST;
}

void
pm_writer_depend_on(PmWriter *writer, const PmTable *version)
{
	writer->since = pm_min(writer->since, pm_snapshot_id(version));
}

/* Deletes the files of a version that have marked rows or, given none, all. */
static void
remove_rows(PmWriter *writer, PmTable *version, PmRowMarks *marks)
{
	PmArena		 *arena = pm_arena_create(writer->arena, "paimon removal");
	PmArena		 *each = pm_arena_create(arena, "paimon rewrite");
	PmFileEntries live =
		pm_live_files(arena, writer->target, version->snapshot);
	int64_t removed = 0;

	pm_writer_flush(writer);
	pm_writer_depend_on(writer, version);
	writer->position++;
	for (int i = 0; i < live.count; i++)
	{
		const PmFileEntry *entry = &live.items[i];
		int64_t			   rows = pm_entry_number(entry, PM_ENTRY_ROW_COUNT);
		int64_t			   marked =
			   marks ? pm_marks_in_file(marks, pm_entry_name(entry)) : rows;
		PmRecordWriter *rest;

		if (marks != NULL && marked == 0)
			continue;
		removed += marked;
		add_change(writer, pm_entry_deletion(writer->arena, entry),
				   writer->position);
		if (marked == rows)
			continue;
		rest = pm_record_writer_create(
			each, writer->target,
			pm_destination_beside(entry, 0, PM_SOURCE_APPEND));
		pm_copy_records(rest, entry, marks);
		add_files(writer, rest, writer->position);
		pm_arena_reset(each);
	}
	pm_check(
		marks == NULL || removed == pm_marks_total(marks),
		"rows of Paimon table \"%s\" were read from files that it does not list",
		version->name);
	pm_arena_delete(arena);
}

void
pm_writer_remove(PmWriter *writer, PmTable *version, PmRowMarks *marks)
{
	pm_assert(!pm_has_key(version));
	if (pm_marks_total(marks) > 0)
		remove_rows(writer, version, marks);
}

void
pm_writer_truncate(PmWriter *writer, PmTable *version)
{
	remove_rows(writer, version, NULL);
	if (writer->truncated_at == 0)
		writer->truncated_at = writer->position;
}

void
pm_writer_savepoint(PmWriter *writer)
{
	*PM_PUSH(writer->arena, writer->savepoints) = writer->position;
}

void
pm_writer_release(PmWriter *writer)
{
	pm_assert(writer->savepoints.count > 0);
	writer->savepoints.count--;
}

/* The number of changes that had been made by a position. */
static int
changes_up_to(const PmWriter *writer, int64_t position)
{
	int count = writer->changes.count;

	while (count > 0 && writer->changes.items[count - 1].position > position)
		count--;
	return count;
}

void
pm_writer_rollback(PmWriter *writer)
{
	int64_t position;

	pm_writer_release(writer);
	position = writer->savepoints.items[writer->savepoints.count];
	pm_record_buffer_truncate(writer->buffer,
							  (int) pm_max(position - buffer_start(writer), 0));
	if (writer->output.first >= position)
		drop_output(&writer->output);
	if (writer->lost_from >= position)
		writer->lost_from = NOTHING_LOST;
	if (writer->truncated_at > position)
		writer->truncated_at = 0;
	writer->position = position;
	writer->changes.count = changes_up_to(writer, position);
	if (writer->preview.nchanges > writer->changes.count)
		writer->preview.nchanges = -1;
}

static PmCommit
make_commit(PmArena *arena, const PmWriter *writer, int nchanges)
{
	PmCommit commit = {writer->target, .since = writer->since};

	for (int i = 0; i < nchanges; i++)
		*PM_PUSH(arena, commit.changes) = writer->changes.items[i].entry;
	pm_entries_fold(arena, &commit.changes);
	return commit;
}

PmTable *
pm_writer_preview(PmArena *arena, PmWriter *writer, PmTable *version,
				  int64_t position)
{
	Preview	   *preview = &writer->preview;
	int			nchanges = changes_up_to(writer, position);
	const char *base = version->snapshot ? version->snapshot->delta_list : "";

	require_intact(writer);
	if (nchanges == 0)
		return version;
	if (preview->nchanges != nchanges || strcmp(preview->base, base) != 0)
	{
		PmCommit commit;

		preview->nchanges = -1;
		pm_arena_reset(preview->arena);
		commit = make_commit(preview->arena, writer, nchanges);
		preview->json = pm_commit_preview(preview->arena, &commit, version);
		preview->base = pm_strdup(preview->arena, base);
		preview->nchanges = nchanges;
	}
	return pm_table_with_snapshot(arena, version, preview->json);
}

void
pm_writer_commit(PmWriter *writer)
{
	PmCommit commit;

	pm_writer_flush(writer);
	commit = make_commit(writer->arena, writer, writer->changes.count);
	commit.truncates = writer->truncated_at > 0;
	if (commit.changes.count > 0)
		pm_commit_publish(&commit);
}
