/*
 * bloom.c
 *		Tests sets of values against the bloom filters of ORC groups.
 *
 * Only Java's filters are used: for years the C++ writer hashed numbers in
 * another way, and so did the first versions of Hive's.  Timestamps are left
 *out, since theirs depend on a zone.
 */
#include "format/bloom.h"
#include "format/orc/column.h"
#include "format/orc/protobuf.h"

/* With more keys than this, every filter admits one by chance. */
#define MAX_KEYS 512

/* The first version of Java's writer that is known to hash as we do. */
#define SOUND_HASH_VERSION 5

enum
{
	INDEX_FILTERS = 1,
	FILTER_PROBES = 1,
	FILTER_WORDS = 2,
	FILTER_BYTES = 3
};

typedef struct Filter
{
	PmSpan bits; /* after the last filter; empty if it is not usable */
	int	   probes;
} Filter;

struct OrcBlooms
{
	int64_t count;
	Filter	filters[];
};

static uint64_t
rotate_left(uint64_t value, int bits)
{
	return value << bits | value >> (64 - bits);
}

static uint64_t
scramble(uint64_t word)
{
	return rotate_left(word * UINT64_C(0x87c37b91114253d5), 31) *
		   UINT64_C(0x4cf5ad432745937f);
}

/* ORC's own 64-bit variant of MurmurHash3. */
static uint64_t
hash_text(PmBytes text)
{
	uint64_t hash = 104729;
	uint64_t tail = 0;
	size_t	 done = 0;

	for (; text.length - done >= sizeof(uint64_t); done += sizeof(uint64_t))
		hash =
			rotate_left(hash ^ scramble(pm_load_le64(text.data + done)), 27) *
				5 +
			0x52dce729;
	if (done < text.length)
		memcpy(&tail, text.data + done, text.length - done);
	hash ^= scramble(tail) ^ text.length;
	hash = (hash ^ hash >> 33) * UINT64_C(0xff51afd7ed558ccd);
	hash = (hash ^ hash >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
	return hash ^ hash >> 33;
}

/* A decimal is hashed as its text, without zeros at the end of its fraction. */
static uint64_t
hash_decimal(PmInt128 number, int scale)
{
	uint8_t	  text[48];
	uint8_t	 *at = text + sizeof(text);
	PmUint128 rest = number < 0 ? 0 - (PmUint128) number : (PmUint128) number;

	for (; scale > 0 && rest % 10 == 0; scale--)
		rest /= 10;
	for (int digits = 1; rest > 0 || digits <= scale + 1; digits++, rest /= 10)
	{
		*--at = (uint8_t) ('0' + rest % 10);
		if (digits == scale)
			*--at = '.';
	}
	if (number < 0)
		*--at = '-';
	return hash_text(pm_bytes(at, text + sizeof(text) - at));
}

static uint64_t
hash_key(const PmType *type, const PmVector *keys, int row)
{
	int64_t number;
	double	value;

	if (keys->storage == PM_STORAGE_BYTES)
		return hash_text(pm_vector_bytes(keys, row));
	if (type->kind == PM_DECIMAL)
		return hash_decimal(pm_vector_number(keys, row), type->scale);
	number = keys->int64s[row];
	if (type->kind == PM_TIME)
		number /= 1000;
	if (pm_type_is_float(type))
	{
		value = pm_double_decode(number);
		memcpy(&number, &value, sizeof(number));
	}
	return pm_bloom_hash_number(number);
}

/* The stream whose filters can judge the leaf; empty if there is none. */
static OrcPlace
find_filters(const OrcNode *node, int stripe, const PmPredicate *leaf)
{
	const OrcPlace *streams =
		node->file->layouts[stripe]->encodings[node->id].streams;
	const PmType *type = node->type;
	bool		  hashes_text =
		leaf->storage == PM_STORAGE_BYTES || type->kind == PM_DECIMAL;

	if (leaf->kind != PM_SET || leaf->negated || leaf->set.width != 1 ||
		leaf->set.count > MAX_KEYS ||
		node->file->footer->writer != ORC_JAVA_WRITER ||
		node->file->footer->writer_version < SOUND_HASH_VERSION ||
		(type->kind == PM_DATE && pm_orc_rebases(node->file)) ||
		pm_type_is_packed(type) || pm_type_is_timestamp(type) ||
		type->kind == PM_BOOLEAN || node->source->kind == ORC_CHAR ||
		pm_orc_may_cut(node->source, type) ||
		(type->kind == PM_DECIMAL && type->scale != node->source->scale))
		return (OrcPlace){0};

	/* The older stream hashed text in the JVM's own character set. */
	return streams[ORC_BLOOM_UTF8].length > 0 || hashes_text
			   ? streams[ORC_BLOOM_UTF8]
			   : streams[ORC_BLOOM];
}

static Filter
parse_filter(PmBytes message, PmBuffer *bits)
{
	PmCursor   cursor = pm_cursor(message);
	Filter	   filter = {.bits.offset = (uint32_t) bits->length};
	ProtoField field;

	while (proto_next(&cursor, &field))
	{
		if (field.id == FILTER_PROBES)
			filter.probes = (int) pm_min(field.number, PM_BLOOM_MAX_PROBES);
		else if (field.id == FILTER_WORDS && field.bytes.data == NULL)
			pm_buffer_append(bits, &field.number, sizeof(field.number));
		else if (field.id == FILTER_WORDS || field.id == FILTER_BYTES)
			pm_buffer_append(bits, field.bytes.data, field.bytes.length);
	}
	filter.bits.length = (uint32_t) (bits->length - filter.bits.offset);
	return filter;
}

static PmBytes
parse_filters(PmReader *reader, PmBytes message)
{
	PmBuffer  *flat = pm_reader_scratch(reader, 1);
	PmBuffer  *bits = pm_reader_scratch(reader, 2);
	PmCursor   cursor = pm_cursor(message);
	ProtoField field;
	int64_t	   count = 0;

	pm_buffer_extend(flat, sizeof(count));
	for (; proto_find(&cursor, INDEX_FILTERS, &field); count++)
	{
		Filter filter = parse_filter(field.bytes, bits);

		pm_buffer_append(flat, &filter, sizeof(filter));
	}
	memcpy(flat->data, &count, sizeof(count));
	pm_buffer_append(flat, bits->data, bits->length);
	return pm_buffer_bytes(flat);
}

bool
pm_orc_load_blooms(OrcNode *node, int stripe, const PmPredicate *leaf,
				   const OrcBlooms **blooms)
{
	PmReader *reader = node->file->reader;
	OrcPlace  place = find_filters(node, stripe, leaf);
	PmBytes	  message;

	*blooms = NULL;
	if (place.length == 0)
		return true;
	if (node->blooms == NULL)
		node->blooms = pm_new_array(reader->arena, const OrcBlooms *,
									node->file->footer->nstripes);
	if (node->blooms[stripe] == NULL)
		node->blooms[stripe] =
			pm_reader_find_metadata(reader, ORC_METADATA_BLOOMS, place.offset);
	if (node->blooms[stripe] == NULL)
	{
		if (!pm_orc_read_section(node->file, stripe, place, &message))
			return false;
		node->blooms[stripe] =
			pm_reader_keep_metadata(reader, ORC_METADATA_BLOOMS, place.offset,
									parse_filters(reader, message));
	}
	*blooms = node->blooms[stripe];
	return true;
}

bool
pm_orc_blooms_admit(const OrcBlooms *blooms, const OrcNode *node, int64_t group,
					const PmPredicate *leaf)
{
	const uint8_t *area = (const uint8_t *) (blooms->filters + blooms->count);
	Filter		   filter;

	if (group >= blooms->count || blooms->filters[group].bits.length == 0)
		return true;
	filter = blooms->filters[group];
	for (int i = 0; i < leaf->set.count; i++)
	{
		if (pm_bloom_may_hold(
				pm_bytes(area + filter.bits.offset, filter.bits.length),
				filter.probes, hash_key(node->type, leaf->set.keys, i)))
			return true;
	}
	return false;
}
