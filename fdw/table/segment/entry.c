/*
 * entry.c
 *		A manifest's entry for a data file, as a segment holds it.
 *
 * The head has the level, the name's traits and the kind in one number, then
 * the schema id, the row count, the offset of the tail, and the first and the
 * last key.  The tail has three parts, of which a DELETE has only the first:
 *
 *	identity	the name, and any extra files, embedded index and external path
 *	details		sizes, numbers, and where its two lists of columns are
 *	statistics	of the key, then of the values
 */
#include "base/types/packed.h"
#include "table/binary_row.h"
#include "table/segment/segment.h"
#include "table/segment/codec.h"

enum
{
	TOTAL_BUCKETS = PM_ENTRY_LEADING_FIELDS,
	FILE_NAME,
	LEVEL,
	SCHEMA_ID,
	MIN_KEY,
	MAX_KEY,
	EXTRA_FILES, /* these three are in the order of Tail.optional */
	EMBEDDED_INDEX,
	EXTERNAL_PATH,
	CREATION_TIME,
	DELETE_ROW_COUNT,
	MIN_SEQUENCE,
	MAX_SEQUENCE,
	FIRST_ROW_ID,
	FILE_SOURCE,
	WRITE_COLUMNS,
	STATS_COLUMNS,
	KEY_MINIMA,
	KEY_MAXIMA,
	KEY_NULL_COUNTS,
	VALUE_MINIMA,
	VALUE_MAXIMA,
	VALUE_NULL_COUNTS,
	NFIELDS
};

static const PmRecordField fields[NFIELDS] = {
	[PM_ENTRY_VERSION] = {{"_VERSION"}, &pm_record_int},
	[PM_ENTRY_KIND] = {{"_KIND"}, &pm_record_tinyint, true},
	[PM_ENTRY_PARTITION] = {{"_PARTITION"}, &pm_record_bytes, true},
	[PM_ENTRY_BUCKET] = {{"_BUCKET"}, &pm_record_int, true},
	[PM_ENTRY_FILE_SIZE] = {{"_FILE", "_FILE_SIZE"}, &pm_record_long, true},
	[PM_ENTRY_ROW_COUNT] = {{"_FILE", "_ROW_COUNT"}, &pm_record_long, true},
	[TOTAL_BUCKETS] = {{"_TOTAL_BUCKETS"}, &pm_record_int, true},
	[FILE_NAME] = {{"_FILE", "_FILE_NAME"}, &pm_record_string, true},
	[LEVEL] = {{"_FILE", "_LEVEL"}, &pm_record_int, true},
	[SCHEMA_ID] = {{"_FILE", "_SCHEMA_ID"}, &pm_record_long, true},
	[MIN_KEY] = {{"_FILE", "_MIN_KEY"}, &pm_record_bytes},
	[MAX_KEY] = {{"_FILE", "_MAX_KEY"}, &pm_record_bytes},
	[EXTRA_FILES] = {{"_FILE", "_EXTRA_FILES"}, &pm_record_strings},
	[EMBEDDED_INDEX] = {{"_FILE", "_EMBEDDED_FILE_INDEX"}, &pm_record_bytes},
	[EXTERNAL_PATH] = {{"_FILE", "_EXTERNAL_PATH"}, &pm_record_string},
	[CREATION_TIME] = {{"_FILE", "_CREATION_TIME"}, &pm_record_time},
	[DELETE_ROW_COUNT] = {{"_FILE", "_DELETE_ROW_COUNT"}, &pm_record_long},
	[MIN_SEQUENCE] = {{"_FILE", "_MIN_SEQUENCE_NUMBER"}, &pm_record_long, true},
	[MAX_SEQUENCE] = {{"_FILE", "_MAX_SEQUENCE_NUMBER"}, &pm_record_long, true},
	[FIRST_ROW_ID] = {{"_FILE", "_FIRST_ROW_ID"}, &pm_record_long},
	[FILE_SOURCE] = {{"_FILE", "_FILE_SOURCE"}, &pm_record_int},
	[WRITE_COLUMNS] = {{"_FILE", "_WRITE_COLS"}, &pm_record_strings},
	[STATS_COLUMNS] = {{"_FILE", "_VALUE_STATS_COLS"}, &pm_record_strings},
	[KEY_MINIMA] = {{"_FILE", "_KEY_STATS", "_MIN_VALUES"}, &pm_record_bytes},
	[KEY_MAXIMA] = {{"_FILE", "_KEY_STATS", "_MAX_VALUES"}, &pm_record_bytes},
	[KEY_NULL_COUNTS] = {{"_FILE", "_KEY_STATS", "_NULL_COUNTS"},
						 &pm_record_longs},
	[VALUE_MINIMA] = {{"_FILE", "_VALUE_STATS", "_MIN_VALUES"},
					  &pm_record_bytes},
	[VALUE_MAXIMA] = {{"_FILE", "_VALUE_STATS", "_MAX_VALUES"},
					  &pm_record_bytes},
	[VALUE_NULL_COUNTS] = {{"_FILE", "_VALUE_STATS", "_NULL_COUNTS"},
						   &pm_record_longs},
};

const PmRecordLayout pm_manifest_layout = {2, NFIELDS, fields};

#define NOPTIONAL (EXTERNAL_PATH - EXTRA_FILES + 1)

#define NO_LIST (-1)

/* A tail, read up to its statistics. */
typedef struct Tail
{
	const uint8_t *name;
	PmBytes		   optional[NOPTIONAL];
	PmFileDetails  details;
	int64_t		   write_columns; /* offsets in the tails, or NO_LIST */
	int64_t		   stats_columns;
	const uint8_t *stats;
} Tail;

/* Stores a list of names, unless a recent entry had it.  Returns its offset. */
static int64_t
share_list(PmSegmentBuilder *builder, const PmVector *column, int row)
{
	PmBuffer *tails = &builder->tails;
	PmBytes	  list;
	PmSpan	  span;

	if (pm_vector_is_null(column, row))
		return NO_LIST;
	list = pm_vector_bytes(column, row);
	for (int i = 0; i < pm_min(builder->nlists, PM_RECENT_LISTS); i++)
	{
		const uint8_t *at = tails->data + builder->lists[i].offset;

		if (builder->lists[i].length == list.length &&
			pm_bytes_equal(pm_take_bytes(&at), list))
			return builder->lists[i].offset;
	}
	span = (PmSpan){(uint32_t) tails->length, (uint32_t) list.length};
	pm_put_end(tails, pm_put_bytes(pm_put_begin(tails, list.length), list));
	builder->lists[builder->nlists++ % PM_RECENT_LISTS] = span;
	return span.offset;
}

static void
add_identity(PmBuffer *tails, const PmVector *columns, int row)
{
	PmBytes	 name = pm_vector_bytes(&columns[FILE_NAME], row);
	PmBytes	 optional[NOPTIONAL];
	size_t	 room = name.length;
	uint8_t	 flags = 0;
	uint8_t *at;

	for (int i = 0; i < NOPTIONAL; i++)
	{
		optional[i] = pm_record_field(&columns[EXTRA_FILES + i], row);
		flags |= (optional[i].length > 0) << i;
		room += optional[i].length;
	}
	at = pm_put_begin(tails, room);
	*at = flags;
	at = pm_put_name(at + 1, name);
	for (int i = 0; flags >> i != 0; i++)
	{
		if (optional[i].length > 0)
			at = pm_put_bytes(at, optional[i]);
	}
	pm_put_end(tails, at);
}

static void
add_details(PmBuffer *tails, const PmVector *columns, int row,
			int64_t write_columns, int64_t stats_columns)
{
	int64_t	 min_sequence = columns[MIN_SEQUENCE].int64s[row];
	int64_t	 created = pm_record_number(&columns[CREATION_TIME], row, 0);
	uint8_t *at = pm_put_begin(tails, 0);

	at = pm_put_number(at, columns[PM_ENTRY_FILE_SIZE].int64s[row]);
	at = pm_put_number(at, created / 1000);
	at = pm_put_optional(at,
						 pm_record_number(&columns[DELETE_ROW_COUNT], row, -1));
	at = pm_put_number(at, min_sequence);
	at = pm_put_number(at, (uint64_t) columns[MAX_SEQUENCE].int64s[row] -
							   min_sequence);
	at = pm_put_optional(at, pm_record_number(&columns[FIRST_ROW_ID], row, -1));
	at = pm_put_optional(at, pm_record_number(&columns[FILE_SOURCE], row, -1));
	at = pm_put_optional(at, write_columns);
	at = pm_put_optional(at, stats_columns);
	pm_put_end(tails, at);
}

/*
 * The bounds of a one-column key are usually the first and the last key, which
 * the head has.  A leading byte says whether they are stored.
 */
static void
add_stats(PmBuffer *tails, const PmVector *columns, int row)
{
	PmBytes key_minima = pm_record_field(&columns[KEY_MINIMA], row);
	PmBytes key_maxima = pm_record_field(&columns[KEY_MAXIMA], row);
	PmBytes key_counts = pm_record_field(&columns[KEY_NULL_COUNTS], row);
	PmBytes minima = pm_record_field(&columns[VALUE_MINIMA], row);
	PmBytes maxima = pm_record_field(&columns[VALUE_MAXIMA], row);
	PmBytes counts = pm_record_field(&columns[VALUE_NULL_COUNTS], row);
	size_t	bounds =
		key_minima.length + key_maxima.length + minima.length + maxima.length;
	uint8_t *at = pm_put_begin(tails, bounds + bounds / 8 + key_counts.length +
										  counts.length);
	bool	 differ =
		!pm_bytes_equal(key_minima, pm_record_field(&columns[MIN_KEY], row)) ||
		!pm_bytes_equal(key_maxima, pm_record_field(&columns[MAX_KEY], row));

	*at++ = differ;
	if (differ)
		at = pm_put_bounds(pm_put_bounds(at, key_minima), key_maxima);
	at = pm_put_counts(at, key_counts);
	at = pm_put_bounds(pm_put_bounds(at, minima), maxima);
	at = pm_put_counts(at, counts);
	pm_put_end(tails, at);
}

/* Returns the offset of the tail, whose second byte starts the name. */
static size_t
add_tail(PmSegmentBuilder *builder, const PmVector *columns, int row)
{
	int64_t write_columns = share_list(builder, &columns[WRITE_COLUMNS], row);
	int64_t stats_columns = share_list(builder, &columns[STATS_COLUMNS], row);
	size_t	offset = builder->tails.length;

	add_identity(&builder->tails, columns, row);
	if (columns[PM_ENTRY_KIND].int64s[row] == PM_KIND_ADD)
	{
		add_details(&builder->tails, columns, row, write_columns,
					stats_columns);
		add_stats(&builder->tails, columns, row);
	}
	return offset;
}

static void
count_added(PmSegment *header, const PmVector *columns, int row)
{
	int64_t schema_id = columns[SCHEMA_ID].int64s[row];
	int32_t total_buckets = (int32_t) columns[TOTAL_BUCKETS].int64s[row];

	if (header->nadded++ == 0)
	{
		header->total_buckets = total_buckets;
		header->min_schema_id = schema_id;
	}
	else if (header->total_buckets != total_buckets)
		header->total_buckets = 0;
	header->min_schema_id = pm_min(header->min_schema_id, schema_id);
	header->max_schema_id = pm_max(header->max_schema_id, schema_id);
	header->row_count += columns[PM_ENTRY_ROW_COUNT].int64s[row];
	header->byte_count += columns[PM_ENTRY_FILE_SIZE].int64s[row];
}

void
pm_entry_add(PmSegmentBuilder *builder, const PmVector *columns, int row)
{
	bool	 is_delete = columns[PM_ENTRY_KIND].int64s[row] == PM_KIND_DELETE;
	int64_t	 level = columns[LEVEL].int64s[row];
	int64_t	 schema_id = columns[SCHEMA_ID].int64s[row];
	PmBytes	 min_key = {0};
	PmBytes	 max_key = {0};
	size_t	 begin = builder->heads.length;
	size_t	 tail = add_tail(builder, columns, row);
	int		 traits = pm_name_traits(builder->tails.data + tail + 1);
	uint8_t *at;

	pm_check(level >= 0 && level <= INT32_MAX, "a file has an invalid level");
	pm_check(schema_id >= 0, "a file has an invalid schema id");
	if (is_delete)
		builder->header.ndeleted++;
	else
	{
		count_added(&builder->header, columns, row);
		builder->header.orc_files += (traits & PM_NAME_ORC) != 0;
		min_key = pm_record_field(&columns[MIN_KEY], row);
		max_key = pm_record_field(&columns[MAX_KEY], row);
	}

	at = pm_put_begin(&builder->heads, min_key.length + max_key.length);
	at = pm_put_number(at,
					   (level << PM_NAME_TRAIT_BITS | traits) << 1 | is_delete);
	at = pm_put_number(at, schema_id);
	at = pm_put_number(at, columns[PM_ENTRY_ROW_COUNT].int64s[row]);
	at = pm_put_number(at, tail);
	at = pm_put_bytes(pm_put_bytes(at, min_key), max_key);
	pm_put_end(&builder->heads, at);
	pm_segment_place(builder, (int32_t) columns[PM_ENTRY_BUCKET].int64s[row],
					 begin);
}

void
pm_entry_next(const PmSegment *segment, PmEntries *entries, PmEntryHead *head)
{
	const uint8_t *at = entries->head;
	uint64_t	   first;

	pm_assert(entries->next < entries->end);
	first = pm_take_number(&at);
	head->is_delete = first & 1;
	head->name_traits = (int) (first >> 1) & ((1 << PM_NAME_TRAIT_BITS) - 1);
	head->level = (int32_t) (first >> 1 >> PM_NAME_TRAIT_BITS);
	head->schema_id = (int64_t) pm_take_number(&at);
	head->row_count = (int64_t) pm_take_varint(&at);
	head->tail = pm_segment_tails(segment) + pm_take_varint(&at);
	head->min_key = pm_take_bytes(&at);
	head->max_key = pm_take_bytes(&at);
	entries->head = at;
	entries->next++;
}

/* Returns the end of the identity. */
static const uint8_t *
read_identity(const uint8_t *at, Tail *tail)
{
	uint8_t flags = *at++;

	tail->name = at;
	pm_take_name(&at, NULL);
	for (int i = 0; i < NOPTIONAL; i++)
		tail->optional[i] = flags >> i & 1 ? pm_take_bytes(&at) : (PmBytes){0};
	return at;
}

static void
read_tail(const uint8_t *at, Tail *tail)
{
	PmFileDetails *details = &tail->details;

	at = read_identity(at, tail);
	*details = (PmFileDetails){.size = (int64_t) pm_take_varint(&at)};
	details->creation_ms = (int64_t) pm_take_varint(&at);
	details->delete_row_count = pm_take_optional(&at);
	details->min_sequence = (int64_t) pm_take_varint(&at);
	details->max_sequence =
		(int64_t) (details->min_sequence + pm_take_varint(&at));
	details->first_row_id = pm_take_optional(&at);
	details->source = (int) pm_take_optional(&at);
	tail->write_columns = pm_take_optional(&at);
	tail->stats_columns = pm_take_optional(&at);
	tail->stats = at;
}

PmCacheKey
pm_entry_identity(const PmEntryHead *head)
{
	Tail		   tail;
	const uint8_t *end = read_identity(head->tail, &tail);

	return pm_key_named((PmCacheKey){.high = head->level},
						pm_bytes(head->tail, end - head->tail));
}

int64_t
pm_entry_file_size(const uint8_t *tail)
{
	Tail parsed;

	read_tail(tail, &parsed);
	return parsed.details.size;
}

static PmCursor
shared_list(const PmSegment *segment, int64_t offset)
{
	const uint8_t *at = pm_segment_tails(segment) + offset;

	return pm_cursor(pm_take_bytes(&at));
}

/* Takes the next name of a packed list; empty for a NULL. */
static PmBytes
next_name(PmCursor *list)
{
	PmValue name = pm_unpack(list, PM_STORAGE_BYTES);

	return name.is_null ? (PmBytes){0} : name.bytes;
}

static const char *
find_index_name(PmArena *arena, PmBytes extra_files)
{
	for (PmCursor list = pm_cursor(extra_files); pm_cursor_left(&list) > 0;)
	{
		PmBytes name = next_name(&list);

		if (pm_bytes_end_with(name, pm_cstring_bytes(".index")))
			return pm_name_string(arena, name);
	}
	return NULL;
}

void
pm_entry_details(PmArena *arena, const PmSegment *segment, const uint8_t *tail,
				 PmFileDetails *details)
{
	Tail	parsed;
	PmBytes embedded;

	read_tail(tail, &parsed);
	*details = parsed.details;
	details->name = pm_take_name(&parsed.name, arena);
	details->index_name = find_index_name(arena, parsed.optional[0]);
	details->external_path =
		pm_name_string(arena, parsed.optional[EXTERNAL_PATH - EXTRA_FILES]);
	embedded = parsed.optional[EMBEDDED_INDEX - EXTRA_FILES];
	if (embedded.length > 0)
		details->embedded_index = pm_bytes_copy(arena, embedded);

	details->has_write_columns = parsed.write_columns != NO_LIST;
	if (!details->has_write_columns)
		return;
	for (PmCursor list = shared_list(segment, parsed.write_columns);
		 pm_cursor_left(&list) > 0;)
		*PM_PUSH(arena, details->write_columns) =
			pm_bytes_cstring(arena, next_name(&list));
}

/* Where a field lies in a row of statistics; -1 if it does not. */
typedef struct StatsPlace
{
	int arity;
	int position;
} StatsPlace;

static StatsPlace
value_place(const PmSegment *segment, const Tail *tail, const PmType *row,
			int position)
{
	int64_t	   offset = tail->stats_columns != NO_LIST ? tail->stats_columns
													   : tail->write_columns;
	StatsPlace place = {0, -1};
	PmBytes	   name;

	if (offset == NO_LIST)
		return (StatsPlace){row->nfields, position};
	name = pm_cstring_bytes(row->fields[position].name);
	for (PmCursor list = shared_list(segment, offset);
		 pm_cursor_left(&list) > 0; place.arity++)
	{
		if (pm_bytes_equal(next_name(&list), name))
			place.position = place.arity;
	}
	return place;
}

static PmValue
key_field(PmBytes key, StatsPlace place, const PmType *type)
{
	if (type == NULL || place.position < 0 || key.length == 0 ||
		pm_binary_row_arity(key) != place.arity)
		return PM_NULL;
	return pm_binary_row_field(key, place.position, type);
}

static void
take_bounds(const uint8_t **at, StatsPlace place, const PmType *type,
			PmBuffer *scratch, PmStats *stats)
{
	if (place.position < 0)
		type = NULL;
	stats->min = pm_take_bound(at, place.arity, place.position, type, scratch);
	stats->max = pm_take_bound(at, place.arity, place.position, type, scratch);
}

bool
pm_entry_stats(const PmSegment *segment, const uint8_t *tail,
			   const PmDataFile *file, int position, PmBuffer *scratch,
			   PmStats *stats)
{
	const PmType  *type = file->schema->row->fields[position].type;
	StatsPlace	   place = {file->schema->key.count,
							pm_field_list_place(file->schema->key, position)};
	Tail		   parsed;
	const uint8_t *at;

	pm_assert(position >= 0 && position < file->schema->row->nfields);
	*stats = (PmStats){.row_count = file->row_count,
					   .floats = pm_type_is_float(type)};
	if (type->kind >= PM_BLOB)
		type = NULL; /* it has a null count, but no bounds */

	/*
	 * Prefer the key's statistics: they are truncated less, and never absent.
	 */
	read_tail(tail, &parsed);
	at = parsed.stats;
	if (*at++)
		take_bounds(&at, place, type, scratch, stats);
	else
	{
		stats->min = key_field(file->min_key, place, type);
		stats->max = key_field(file->max_key, place, type);
	}
	stats->null_count = pm_take_count(&at, place.arity, place.position);

	if (stats->min.is_null && stats->max.is_null)
	{
		place = value_place(segment, &parsed, file->schema->row, position);
		take_bounds(&at, place, type, scratch, stats);
		if (stats->null_count < 0)
			stats->null_count = pm_take_count(&at, place.arity, place.position);
	}

	/* Java counts every value of an ORC file without row indexes as NULL. */
	if (stats->null_count > file->row_count ||
		(stats->null_count == file->row_count && file->is_orc))
		stats->null_count = -1;
	return stats->null_count >= 0 || !stats->min.is_null || !stats->max.is_null;
}
