/*
 * input.c
 *		Reads a unit's files as the scan's columns.
 *
 * A column is bound to its file only when it is first used, because most of
 * the files that a lookup opens turn out not to hold its key.
 */
#include "scan/read/input.h"
#include "base/error.h"
#include "table/index/indexes.h"
#include "table/paths.h"

typedef struct InputFile
{
	const char	*path;
	PmReader	*reader; /* NULL if no column is read from it */
	PmFileIndex *index;
	bool		 has_tried_index;
} InputFile;

typedef struct InputColumn
{
	bool		  is_bound;
	PmColumn	 *column; /* NULL for a constant */
	PmCast		 *cast;
	int64_t		  offset;		 /* of its file's first row */
	const PmPage *page;			 /* as last loaded */
	uint64_t	  dictionary_id; /* of a constant string */
} InputColumn;

struct PmInput
{
	PmArena		   *arena;
	const PmBucket *bucket;
	PmLayout	   *layout;
	const PmUnit   *unit;
	InputFile	   *files;
	InputColumn	   *columns;
	PmDeletions	   *deletions;
	PmDeletions	   *only_deleted_by;
	bool		   *is_encoded; /* by column, for the filter */
	PmBuilder		uncast;
	int				nreaders;
	bool			is_row_oriented;
	bool			has_used_global_index;
};

PmInput *
pm_input_create(PmArena *arena, const PmBucket *bucket, const PmUnit *unit)
{
	PmInput *input = pm_new(arena, PmInput);

	input->arena = arena;
	input->bucket = bucket;
	input->layout = bucket->layout;
	input->unit = unit;
	input->columns = pm_new_array(arena, InputColumn, input->layout->ncolumns);
	input->is_encoded = pm_new_array(arena, bool, input->layout->ncolumns);
	pm_builder_init(&input->uncast, arena, PM_STORAGE_BYTES);
	input->files = pm_new_array(arena, InputFile, unit->nparts);
	for (int i = 0; i < unit->nparts; i++)
		input->files[i].path = pm_part_path(arena, bucket, &unit->parts[i]);
	return input;
}

const char *
pm_input_path(const PmInput *input)
{
	return input->files->path;
}

/* Where a column is stored, and in which part; NULL if it is a constant. */
static const PmStoredColumn *
find_stored(const PmInput *input, int column, PmUnitPart **part)
{
	const PmStoredColumn *stored;

	*part = pm_unit_part(input->unit, column);
	if (*part == NULL || input->layout->columns[column].partition_field >= 0)
		return NULL;
	stored = pm_layout_stored(input->layout, (*part)->file.schema, column);
	return stored->type ? stored : NULL;
}

static InputFile *
file_of(const PmInput *input, const PmUnitPart *part)
{
	return &input->files[part - input->unit->parts];
}

static void
bind_column(PmInput *input, int column)
{
	InputColumn *bound = &input->columns[column];
	const char	*system_name = input->layout->columns[column].system_name;
	PmUnitPart	*part;
	const PmStoredColumn *stored = find_stored(input, column, &part);

	if (stored != NULL)
		bound->column =
			pm_reader_column(file_of(input, part)->reader, stored->path,
							 stored->depth, stored->type);
	if (bound->column != NULL)
	{
		bound->cast = stored->cast;
		bound->offset = part->offset;
	}
	else if (system_name != NULL)
		pm_error(PM_ERROR_CORRUPT,
				 "file \"%s\" is damaged: it has no column \"%s\"",
				 pm_input_path(input), system_name);
	bound->is_bound = true;
}

static inline InputColumn *
get_column(PmInput *input, int column)
{
	if (!input->columns[column].is_bound)
		bind_column(input, column);
	return &input->columns[column];
}

static void
create_reader(PmInput *input, PmUnitPart *part)
{
	InputFile *file = file_of(input, part);

	if (file->reader != NULL)
		return;
	file->reader =
		pm_part_reader(input->arena, input->bucket, part, file->path);
	input->nreaders++;
}

static PmDeletions *
open_deletions(const PmInput *input, const PmIndexFile *index)
{
	const PmLayout *layout = input->layout;

	if (index == NULL || index->name == NULL ||
		!layout->table->rules.deletion_vectors)
		return NULL;
	return pm_deletions_open(
		input->arena, layout->io,
		pm_index_path(input->arena, layout->table, input->bucket->partition,
					  input->unit->parts->file.bucket, index),
		index);
}

static void
create_readers(PmInput *input, PmColumnList columns)
{
	const PmUnit *unit = input->unit;
	PmUnitPart	 *part;

	for (int i = 0; unit->nparts > 1 && i < columns.count; i++)
		if (find_stored(input, columns.items[i], &part) != NULL)
			create_reader(input, part);
	if (input->nreaders == 0)
		create_reader(input, unit->parts);
	input->deletions = open_deletions(
		input, &pm_part_details(input->bucket, unit->parts)->deletion_vector);
	input->only_deleted_by = open_deletions(input, unit->only_deleted_by);
}

bool
pm_input_open(PmInput *input, PmColumnList columns)
{
	bool is_open;

	if (input->nreaders == 0)
		create_readers(input, columns);
	is_open = input->deletions == NULL || pm_deletions_load(input->deletions);
	is_open &= input->only_deleted_by == NULL ||
			   pm_deletions_load(input->only_deleted_by);
	for (int i = 0; i < input->unit->nparts; i++)
	{
		PmReader *reader = input->files[i].reader;

		if (reader != NULL && !pm_reader_open(reader))
			is_open = false;
		else if (reader != NULL)
			input->is_row_oriented |= pm_reader_is_row_oriented(reader);
	}
	for (int i = 0; is_open && input->is_row_oriented && i < columns.count; i++)
		get_column(input, columns.items[i]);
	return is_open;
}

int
pm_input_files(const PmInput *input)
{
	return input->nreaders;
}

bool
pm_input_is_row_oriented(const PmInput *input)
{
	return input->is_row_oriented;
}

static bool
prune_by_index(void *argument, const PmPredicate *leaf, PmRows *rows)
{
	PmInput				 *input = argument;
	PmUnitPart			 *part;
	const PmStoredColumn *stored = find_stored(input, leaf->column, &part);
	InputFile			 *file;
	const PmField		 *field;
	const PmFileDetails	 *details;

	if (stored == NULL || stored->cast || stored->depth > 1 || part->is_side)
		return true;
	file = file_of(input, part);
	field = &part->file.schema->row->fields[stored->position];
	details = pm_part_details(input->bucket, part);
	if (input->layout->global_indexes != NULL)
		input->has_used_global_index |= pm_global_indexes_prune(
			input->layout->global_indexes,
			&(PmIndexedFile){input->bucket->partition, &part->file, details,
							 field},
			leaf, rows);
	if (!file->has_tried_index)
		file->index =
			pm_file_index_open(input->arena, input->layout->io, file->path,
							   details, part->file.row_count);
	file->has_tried_index = true;
	return file->index == NULL ||
		   pm_file_index_prune(file->index, field, leaf, rows);
}

bool
pm_input_has_used_global_index(const PmInput *input)
{
	return input->has_used_global_index;
}

bool
pm_input_prune_by_index(PmInput *input, const PmPredicate *predicate,
						PmRows *rows)
{
	bool has_index = input->layout->global_indexes != NULL;

	for (int i = 0; i < input->unit->nparts; i++)
	{
		const PmFileDetails *details =
			pm_part_details(input->bucket, &input->unit->parts[i]);

		has_index |=
			details->index_name != NULL || details->embedded_index.length > 0;
	}
	return !has_index ||
		   pm_predicate_prune(predicate, prune_by_index, input, rows);
}

static bool
prune_by_statistics(void *argument, const PmPredicate *leaf, PmRows *rows)
{
	PmInput		*input = argument;
	InputColumn *bound = get_column(input, leaf->column);
	PmRows		 kept = pm_rows(rows->arena);
	bool		 done;

	if (bound->column == NULL &&
		!pm_leaf_passes(leaf, &input->bucket->constants[leaf->column]))
		rows->count = 0;
	if (bound->column == NULL || bound->cast ||
		pm_unit_part(input->unit, leaf->column)->is_side)
		return true;
	done = pm_column_prune(bound->column, leaf, rows, &kept);
	pm_rows_free(done ? rows : &kept);
	if (done)
		*rows = kept;
	return done;
}

bool
pm_input_prune(PmInput *input, const PmPredicate *predicate, PmRows *rows)
{
	if (input->only_deleted_by != NULL)
	{
		PmRows kept = pm_rows(input->arena);

		pm_deletions_keep(input->only_deleted_by, input->unit->rows.first,
						  input->unit->rows.end, &kept);
		pm_rows_subtract(rows, &kept);
		pm_rows_free(&kept);
	}
	return pm_predicate_prune(predicate, prune_by_statistics, input, rows);
}

void
pm_input_keep(const PmInput *input, PmRowRange rows, PmRows *out)
{
	if (input->deletions != NULL)
		pm_deletions_keep(input->deletions, rows.first, rows.end, out);
	else
		pm_rows_add(out, rows.first, rows.end);
}

static bool
plan_column(const InputColumn *bound, const PmRows *rows)
{
	PmRows shifted = pm_rows(rows->arena);
	bool   done;

	if (bound->offset == 0)
		return pm_column_plan(bound->column, rows);
	for (int i = 0; i < rows->count; i++)
		pm_rows_add(&shifted, rows->items[i].first - bound->offset,
					rows->items[i].end - bound->offset);
	done = pm_column_plan(bound->column, &shifted);
	pm_rows_free(&shifted);
	return done;
}

bool
pm_input_plan(PmInput *input, PmColumnList columns, const PmRows *rows)
{
	bool done = true;

	for (int i = 0; i < columns.count && rows->count > 0; i++)
	{
		InputColumn *bound = get_column(input, columns.items[i]);

		if (bound->column != NULL)
			done &= plan_column(bound, rows);
	}
	return done;
}

int64_t
pm_input_noted(const PmInput *input)
{
	int64_t bytes = 0;

	for (int i = 0; i < input->unit->nparts; i++)
		if (input->files[i].reader != NULL)
			bytes += pm_reader_noted(input->files[i].reader);
	return bytes;
}

void
pm_input_report(PmInput *input)
{
	for (int i = 0; i < input->unit->nparts; i++)
		if (input->files[i].reader != NULL)
			pm_reader_report(input->files[i].reader);
}

bool
pm_input_load(PmInput *input, PmColumnList columns, int64_t row,
			  PmRowRange *span)
{
	for (int i = 0; i < columns.count; i++)
	{
		InputColumn *bound = get_column(input, columns.items[i]);

		if (bound->column == NULL)
			continue;
		bound->page = pm_column_hold(bound->column, row - bound->offset);
		if (bound->page == NULL)
			return false;
		span->first =
			pm_max(span->first, bound->page->first_row + bound->offset);
		span->end = pm_min(span->end, bound->page->end_row + bound->offset);
	}
	return true;
}

static inline bool
is_as_stored(const PmInput *input, int column)
{
	const InputColumn *bound = &input->columns[column];

	pm_assert(bound->is_bound);
	return bound->column != NULL && bound->cast == NULL &&
		   !input->layout->columns[column].source.replace_text;
}

PmCacheKey
pm_input_key(const PmInput *input, int column)
{
	pm_assert(is_as_stored(input, column));
	return pm_column_key(input->columns[column].column);
}

bool
pm_input_is_as_stored(PmInput *input, int column)
{
	get_column(input, column);
	return input->unit->nparts == 1 && is_as_stored(input, column);
}

const PmPage *
pm_input_page(PmInput *input, int column)
{
	const InputColumn *bound = &input->columns[column];

	return is_as_stored(input, column) && bound->offset == 0 ? bound->page
															 : NULL;
}

bool
pm_input_is_in_place(PmInput *input, int column)
{
	return is_as_stored(input, column) &&
		   !input->columns[column].page->is_encoded;
}

/* A string is given as a dictionary of one, so that it is tested once. */
static PmVector
constant_vector(InputColumn *bound, const PmValue *value, int rows,
				PmBuilder *scratch)
{
	static const uint32_t zeros[PM_BATCH_ROWS + PM_BUFFER_SLACK];
	bool	 is_coded = scratch->storage == PM_STORAGE_BYTES && !value->is_null;
	PmVector vector;

	pm_builder_repeat(scratch, value, is_coded ? 1 : rows);
	vector = pm_builder_vector(scratch);
	if (is_coded)
	{
		if (bound->dictionary_id == 0)
			bound->dictionary_id = pm_new_dictionary_id();
		vector.codes = zeros;
		vector.nentries = 1;
		vector.dictionary_id = bound->dictionary_id;
	}
	return vector;
}

/* Only selected rows are cast: another's value may be one that cannot be. */
static PmVector
converted_vector(const PmInput *input, int column, const PmVector *stored,
				 PmSelection selection, PmBuilder *scratch)
{
	PmCast	 *cast = input->columns[column].cast;
	bool	  is_repaired = input->layout->columns[column].source.replace_text;
	PmBuilder between;

	pm_builder_init(&between, input->arena, scratch->storage);
	for (int i = 0; i < selection.count; i++)
	{
		int		row = pm_selected(selection, i);
		PmValue value = pm_vector_value(stored, row);

		pm_builder_repeat(scratch, &PM_NULL, row - scratch->count);
		if (cast != NULL && !value.is_null)
		{
			PmVector result;

			pm_builder_reset(&between, between.storage);
			pm_cast_value(cast, &value, is_repaired ? &between : scratch);
			if (!is_repaired)
				continue;
			result = pm_builder_vector(&between);
			value = pm_vector_value(&result, 0);
		}
		pm_layout_append(input->layout, column, &value, scratch);
	}
	pm_builder_free(&between);
	return pm_builder_vector(scratch);
}

static void
make_vector(PmInput *input, int column, PmSelection selection,
			PmBuilder *scratch, PmVector *vector)
{
	InputColumn *bound = &input->columns[column];
	PmFileScope	 scope;

	pm_builder_reset(scratch, scratch->storage);
	pm_scope_enter(&scope, pm_input_path(input));
	if (bound->column == NULL)
		*vector = constant_vector(bound, &input->bucket->constants[column],
								  pm_selection_span(selection), scratch);
	else
		*vector = converted_vector(input, column, vector, selection, scratch);
	pm_scope_leave(&scope);
}

/*
 * Reads some rows one after another, of which those "selected" must be right.
 */
static bool
read_column(PmInput *input, int column, int64_t first, PmSelection rows,
			PmSelection selected, PmBuilder *scratch, PmVector *vector)
{
	const InputColumn *bound = &input->columns[column];
	bool			   is_final = is_as_stored(input, column);

	if (bound->column != NULL &&
		!pm_page_read(bound->page, first - bound->offset, rows,
					  is_final ? scratch : &input->uncast, vector))
		return false;
	if (!is_final)
		make_vector(input, column, selected, scratch, vector);
	return true;
}

static bool
read_columns(PmInput *input, PmColumnList columns, int64_t first,
			 PmSelection rows, PmSelection selected, PmBuilder *scratch,
			 PmVector *vectors)
{
	/* The cache misses of a lone row's columns then overlap. */
	for (int i = 0; rows.count == 1 && i < columns.count; i++)
	{
		const InputColumn *bound = &input->columns[columns.items[i]];

		if (bound->column != NULL)
			pm_page_prefetch(bound->page,
							 first - bound->offset + pm_selected(rows, 0));
	}
	for (int i = 0; i < columns.count; i++)
	{
		int column = columns.items[i];

		if (!read_column(input, column, first, rows, selected, &scratch[column],
						 &vectors[column]))
			return false;
	}
	return true;
}

static PmSelection
whole_span(PmSelection selection)
{
	return (PmSelection){pm_selection_span(selection), NULL};
}

bool
pm_input_view(PmInput *input, PmColumnList columns, int64_t first,
			  PmSelection selection, PmBuilder *scratch, PmVector *vectors)
{
	return read_columns(input, columns, first, whole_span(selection), selection,
						scratch, vectors);
}

bool
pm_input_gather(PmInput *input, PmColumnList columns, int64_t first,
				PmSelection selection, PmBuilder *scratch, PmVector *vectors)
{
	return read_columns(input, columns, first, selection,
						(PmSelection){selection.count, NULL}, scratch, vectors);
}

typedef struct FilteredRows
{
	PmInput *input;
	int64_t	 first;
} FilteredRows;

static bool
read_for_filter(void *argument, int column, PmSelection selection,
				PmVector *out)
{
	const FilteredRows *rows = argument;
	const InputColumn  *bound = &rows->input->columns[column];

	return pm_page_read(bound->page, rows->first - bound->offset, selection,
						&rows->input->layout->scratch[column], out);
}

static bool
keep_passing_for_filter(void *argument, int column, int count,
						const PmNumberTest *test, uint8_t *mask)
{
	const FilteredRows *rows = argument;
	const InputColumn  *bound = &rows->input->columns[column];

	return pm_page_keep_passing(bound->page, rows->first - bound->offset, count,
								test, mask);
}

bool
pm_input_filter(PmInput *input, PmPlan *plan, int64_t first,
				PmSelection *selection)
{
	PmLayout	  *layout = input->layout;
	FilteredRows   rows = {input, first};
	PmFilterSource source = {input->is_encoded, &rows, read_for_filter,
							 keep_passing_for_filter};

	for (int i = 0; i < plan->filtered.count; i++)
	{
		int column = plan->filtered.items[i];

		input->is_encoded[column] = is_as_stored(input, column) &&
									input->columns[column].page->is_encoded;
		if (!input->is_encoded[column] &&
			!read_column(input, column, first, whole_span(*selection),
						 *selection, &layout->scratch[column],
						 &layout->vectors[column]))
			return false;
	}
	return pm_filter_apply_encoded(pm_plan_compiled(plan), &source,
								   layout->vectors, selection);
}

void
pm_input_release_column(PmInput *input, int column, PmRowRange rows)
{
	const InputColumn *bound = &input->columns[column];

	if (bound->column != NULL)
		pm_column_release(bound->column, rows.first - bound->offset,
						  rows.end - bound->offset);
}

void
pm_input_release(PmInput *input, int64_t row)
{
	for (int i = 0; i < input->unit->nparts; i++)
		if (input->files[i].reader != NULL)
			pm_reader_release(input->files[i].reader,
							  row - input->unit->parts[i].offset);
}
