/*
 * index_entry.c
 *		An index manifest's entries, as a segment holds them.
 *
 * There is a head for each deletion vector and for each HASH index, found by a
 * hash of its bucket and its data file's name.  The tail has the bucket and the
 * index file, which many deletion vectors may share.  Other indexes are not
 * kept.
 */
#include "base/types/packed.h"
#include "table/segment/segment.h"
#include "table/segment/codec.h"

enum
{
	INDEX_TYPE = PM_ENTRY_LEADING_FIELDS,
	FILE_NAME,
	EXTERNAL_PATH,
	VECTORS,
	NFIELDS
};

static const PmField vector_fields[] = {
	{0, "f0", &pm_record_string},
	{1, "f1", &pm_record_int},
	{2, "f2", &pm_record_int},
	{3, "_CARDINALITY", &pm_record_long},
};
static const PmType	 vector_type = {.kind = PM_ROW,
									.nfields = pm_lengthof(vector_fields),
									.fields = vector_fields};
static const PmField vector_element = {-1, "element", &vector_type};
static const PmType	 vectors_type = {
	 .kind = PM_ARRAY, .nfields = 1, .fields = &vector_element};

static const PmRecordField fields[NFIELDS] = {
	[PM_ENTRY_VERSION] = {{"_VERSION"}, &pm_record_int},
	[PM_ENTRY_KIND] = {{"_KIND"}, &pm_record_tinyint, true},
	[PM_ENTRY_PARTITION] = {{"_PARTITION"}, &pm_record_bytes, true},
	[PM_ENTRY_BUCKET] = {{"_BUCKET"}, &pm_record_int, true},
	[PM_ENTRY_FILE_SIZE] = {{"_FILE_SIZE"}, &pm_record_long, true},
	[PM_ENTRY_ROW_COUNT] = {{"_ROW_COUNT"}, &pm_record_long, true},
	[INDEX_TYPE] = {{"_INDEX_TYPE"}, &pm_record_string, true},
	[FILE_NAME] = {{"_FILE_NAME"}, &pm_record_string, true},
	[EXTERNAL_PATH] = {{"_EXTERNAL_PATH"}, &pm_record_string},
	[VECTORS] = {{"_DELETIONS_VECTORS_RANGES"}, &vectors_type},
};

const PmRecordLayout pm_index_manifest_layout = {1, NFIELDS, fields};

typedef struct IndexHead
{
	PmCacheKey subject;
	int64_t	   length;
	int64_t	   cardinality;
	uint32_t   offset;
	uint32_t   tail;
} IndexHead;

static PmCacheKey
subject_key(int32_t bucket, PmBytes data_file)
{
	return pm_key_named((PmCacheKey){.high = bucket}, data_file);
}

static int32_t
subject_slot(PmCacheKey subject)
{
	return (int32_t) (subject.low & INT32_MAX);
}

static void
add_head(PmSegmentBuilder *builder, const IndexHead *head)
{
	size_t begin = builder->heads.length;

	builder->header.nadded++;
	pm_buffer_append(&builder->heads, head, sizeof(*head));
	pm_segment_place(builder, subject_slot(head->subject), begin);
}

/* Returns the offset of the tail. */
static uint32_t
add_tail(PmBuffer *tails, const PmVector *columns, int row)
{
	PmBytes	 name = pm_vector_bytes(&columns[FILE_NAME], row);
	PmBytes	 external = pm_record_field(&columns[EXTERNAL_PATH], row);
	size_t	 offset = tails->length;
	uint8_t *at = pm_put_begin(tails, name.length + external.length);

	at = pm_put_number(at, columns[PM_ENTRY_BUCKET].int64s[row]);
	at = pm_put_bytes(pm_put_name(at, name), external);
	at = pm_put_number(at, columns[PM_ENTRY_FILE_SIZE].int64s[row]);
	pm_put_end(tails, at);
	return (uint32_t) offset;
}

static void
add_vector(PmSegmentBuilder *builder, int32_t bucket, uint32_t tail,
		   PmBytes packed)
{
	PmCursor items = pm_cursor(packed);
	PmValue	 data_file = pm_unpack(&items, PM_STORAGE_BYTES);
	PmValue	 offset = pm_unpack(&items, PM_STORAGE_INT64);
	PmValue	 length = pm_unpack(&items, PM_STORAGE_INT64);
	PmValue	 cardinality = pm_unpack(&items, PM_STORAGE_INT64);

	pm_check(!data_file.is_null && data_file.bytes.length > 0 &&
				 !offset.is_null && offset.number >= 0 &&
				 offset.number <= INT32_MAX && !length.is_null &&
				 length.number >= 0 && length.number <= INT32_MAX,
			 "a deletion vector has an invalid range");
	add_head(
		builder,
		&(IndexHead){
			subject_key(bucket, data_file.bytes), (int64_t) length.number,
			cardinality.is_null ? -1 : (int64_t) pm_max(cardinality.number, -1),
			(uint32_t) offset.number, tail});
}

void
pm_index_entry_add(PmSegmentBuilder *builder, const PmVector *columns, int row)
{
	PmBytes type = pm_vector_bytes(&columns[INDEX_TYPE], row);
	int32_t bucket = (int32_t) columns[PM_ENTRY_BUCKET].int64s[row];

	pm_check(columns[PM_ENTRY_KIND].int64s[row] == PM_KIND_ADD,
			 "an index manifest holds a DELETE");
	if (pm_bytes_equal(type, pm_cstring_bytes("HASH")))
		add_head(builder,
				 &(IndexHead){subject_key(bucket, (PmBytes){0}),
							  columns[PM_ENTRY_FILE_SIZE].int64s[row],
							  columns[PM_ENTRY_ROW_COUNT].int64s[row], 0,
							  add_tail(&builder->tails, columns, row)});
	else if (pm_bytes_equal(type, pm_cstring_bytes("DELETION_VECTORS")))
	{
		uint32_t tail = add_tail(&builder->tails, columns, row);
		PmCursor vectors = pm_cursor(pm_record_field(&columns[VECTORS], row));

		while (pm_cursor_left(&vectors) > 0)
		{
			PmValue vector = pm_unpack(&vectors, PM_STORAGE_BYTES);

			pm_check(!vector.is_null, "a deletion vector has no range");
			add_vector(builder, bucket, tail, vector.bytes);
		}
	}
}

static const IndexHead *
find_head(const PmSegment *segment, PmCacheKey subject)
{
	PmEntries entries = pm_segment_bucket(segment, subject_slot(subject));
	const IndexHead *heads = (const IndexHead *) entries.head;

	/* Backwards, since in Java a later entry replaces an earlier one. */
	for (int i = entries.end - entries.next - 1; i >= 0; i--)
	{
		if (pm_key_equal(heads[i].subject, subject))
			return &heads[i];
	}
	return NULL;
}

bool
pm_index_entry_find(PmArena *arena, const PmSegment *segment, int32_t bucket,
					const char *data_file, PmIndexFile *index)
{
	const IndexHead *head = find_head(
		segment,
		subject_key(bucket, pm_cstring_bytes(data_file ? data_file : "")));
	const uint8_t *at;

	if (head == NULL)
		return false;
	at = pm_segment_tails(segment) + head->tail;
	pm_take_number(&at);
	index->name = pm_take_name(&at, arena);
	index->external_path = pm_name_string(arena, pm_take_bytes(&at));
	index->file_size = (int64_t) pm_take_number(&at);
	index->offset = head->offset;
	index->length = head->length;
	index->cardinality = head->cardinality;
	return true;
}

/* The bytes of a tail that name the bucket and the index file. */
static PmBytes
index_file_of(const PmSegment *segment, const IndexHead *head, int32_t *bucket)
{
	const uint8_t *start = pm_segment_tails(segment) + head->tail;
	const uint8_t *at = start;

	*bucket = (int32_t) pm_take_number(&at);
	pm_take_name(&at, NULL);
	pm_take_bytes(&at);
	return pm_bytes(start, at - start);
}

void
pm_index_differences(const PmSegment *segment, const PmSegment *other,
					 void (*visit)(void *argument, int32_t bucket),
					 void *argument)
{
	const IndexHead *heads = (const IndexHead *) (segment + 1);

	for (int i = 0; i < segment->nadded; i++)
	{
		const IndexHead *same =
			other ? find_head(other, heads[i].subject) : NULL;
		int32_t bucket;
		PmBytes file = index_file_of(segment, &heads[i], &bucket);

		if (same == NULL || same->offset != heads[i].offset ||
			!pm_bytes_equal(file, index_file_of(other, same, &bucket)))
			visit(argument, bucket);
	}
}
