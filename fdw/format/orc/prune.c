/*
 * prune.c
 *		Skips ORC stripes and groups by their statistics and bloom filters.
 *
 * Only Java's bloom filters are used: for years the C++ writer hashed numbers
 * in another way, and so did the first versions of Hive's.  Timestamps are left
 * out, since theirs depend on a zone.
 */
#include "base/host.h"
#include "base/types/calendar.h"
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
hash_decimal_text(PmInt128 number, int scale)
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
		return hash_decimal_text(pm_vector_number(keys, row), type->scale);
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

/*
 * Sets *blooms to those that can judge the leaf, or to NULL if there are none.
 * Returns false while waiting.
 */
static bool
load_blooms(OrcNode *node, int stripe, const PmPredicate *leaf,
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

static bool
blooms_admit(const OrcBlooms *blooms, const OrcNode *node, int64_t group,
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

#define MILLIS_PER_DAY INT64_C(86400000)

/* A day before this may have been moved from the other calendar. */
#define FIRST_UNMOVED_DAY (PM_GREGORIAN_CUTOVER + 12)

/* One call of the "prune" method. */
typedef struct Pruning
{
	const PmColumn	  *column;
	OrcNode			  *node;
	const PmPredicate *leaf;
	const PmRows	  *rows;
	PmRows			  *out;
	bool			   is_shifted; /* the instants of the stripe at hand */
} Pruning;

/*
 * Bounds are whole milliseconds, and for a plain timestamp already on the wall
 * clock.  They get a day's margin where we shift an instant by a zone, and
 * before 1970, where zones and rounding have their quirks.
 */
static PmInt128
timestamp_bound(const Pruning *pruning, PmInt128 millis, int side)
{
	const OrcNode *node = pruning->node;
	int64_t		   margin =
		   pruning->is_shifted || millis < MILLIS_PER_DAY ? MILLIS_PER_DAY : 0;
	int64_t unit = node->values.storage == PM_STORAGE_INT128 ? 1000000 : 1000;

	return side ? (millis + margin + 1) * unit - 1 : (millis - margin) * unit;
}

static bool
may_be_rebased(const OrcNode *node, PmInt128 bound)
{
	if (node->type->kind == PM_DATE)
		return bound < FIRST_UNMOVED_DAY && pm_orc_rebases(node->file);
	return pm_type_is_timestamp(node->type) &&
		   bound < FIRST_UNMOVED_DAY * MILLIS_PER_DAY &&
		   pm_orc_rebases(node->file);
}

/* A lower bound for side 0, and an upper for side 1; NULL if there is none. */
static PmValue
bound_of(const Pruning *pruning, const OrcStats *stats, const uint8_t *texts,
		 int side)
{
	const OrcNode *node = pruning->node;
	const PmType  *type = node->type;
	PmInt128	   number = stats->bounds[side].number;
	PmSpan		   text = stats->bounds[side].text;

	if (!stats->has_bounds || may_be_rebased(node, number) ||
		(type->kind == PM_DECIMAL && type->scale != node->source->scale))
		return PM_NULL;
	if (node->values.storage == PM_STORAGE_BYTES)
	{
		/* Trimming or cutting a string can take it below the least one. */
		if (side == 0 && (node->source->kind == ORC_CHAR ||
						  pm_orc_may_cut(node->source, type)))
			return PM_NULL;
		return pm_bytes_value(pm_bytes(texts + text.offset, text.length));
	}
	if (pm_type_is_timestamp(type))
		number = timestamp_bound(pruning, number, side);
	else if (type->kind == PM_TIME)
		number *= 1000;
	if (node->values.storage == PM_STORAGE_INT64 && number != (int64_t) number)
		return PM_NULL;
	return pm_number_value(number);
}

static PmVerdict
judge(const Pruning *pruning, const OrcStats *stats, const uint8_t *texts,
	  int64_t row_count)
{
	const OrcNode *node = pruning->node;
	PmStats		   known = {.min = bound_of(pruning, stats, texts, 0),
							.max = bound_of(pruning, stats, texts, 1),
							.null_count = -1,
							.row_count = row_count,
							.floats = pm_type_is_float(node->type)};

	/* Only where the count and the flag agree: some writers keep just one. */
	if (stats->values == row_count && !stats->has_null)
		known.null_count = 0;
	else if (stats->values == 0 && stats->has_null)
		known.null_count = row_count;
	return pm_column_verdict(pruning->column, pruning->leaf, known);
}

/* Keeps the groups that may pass.  Returns false while waiting. */
static bool
prune_groups(const Pruning *pruning, int number)
{
	OrcNode			*node = pruning->node;
	const OrcStripe *stripe = &node->file->stripes[number];
	int64_t			 stride = node->file->footer->stride;
	const OrcIndex	*index = NULL;
	const OrcBlooms *blooms = NULL;
	bool knows_blooms = pruning->column->conversion != NULL; /* of no use */

	/* A lone group's statistics are the stripe's, which have been seen. */
	if ((stripe->end_row - stripe->first_row > stride ||
		 node->file->footer->nstats == 0) &&
		(index = pm_orc_node_index(node, number)) == NULL)
		return false;

	for (int64_t group = 0, first = stripe->first_row; first < stripe->end_row;
		 group++, first += stride)
	{
		int64_t	  end = pm_min(first + stride, stripe->end_row);
		PmVerdict verdict = PM_SOME_ROWS;

		pm_check_interrupts();
		if (!pm_rows_overlap(pruning->rows, first, end))
			continue;
		if (index != NULL)
			verdict = judge(pruning, &index->groups[group].stats,
							(const uint8_t *) (index->groups + index->ngroups),
							end - first);
		if (verdict == PM_SOME_ROWS && !knows_blooms &&
			!(knows_blooms = load_blooms(node, number, pruning->leaf, &blooms)))
			return false;
		if (verdict == PM_SOME_ROWS && blooms != NULL &&
			!blooms_admit(blooms, node, group, pruning->leaf))
			verdict = PM_NO_ROW;
		if (verdict != PM_NO_ROW)
			pm_rows_add_within(pruning->out, pruning->rows, first, end);
	}
	return true;
}

static bool
prune_stripe(Pruning *pruning, int number)
{
	OrcNode			*node = pruning->node;
	OrcFile			*file = node->file;
	const OrcStripe *stripe = &file->stripes[number];
	PmVerdict		 verdict = PM_SOME_ROWS;

	if (node->source->kind == ORC_INSTANT)
	{
		if (pm_orc_layout(file, number) == NULL)
			return false;
		pruning->is_shifted = pm_orc_is_shifted(node, file->layouts[number]);
	}
	if (file->footer->nstats > 0)
		verdict = judge(
			pruning,
			&file->stats[(size_t) number * file->footer->ntypes + node->id],
			file->texts, stripe->end_row - stripe->first_row);
	if (verdict == PM_NO_ROW)
		return true;
	if (verdict == PM_SOME_ROWS && file->footer->stride > 0)
	{
		const OrcLayout *layout = pm_orc_layout(file, number);

		if (layout == NULL)
			return false;
		if (layout->encodings[node->id].streams[ORC_ROW_INDEX].length > 0)
			return prune_groups(pruning, number);
	}
	pm_rows_add_within(pruning->out, pruning->rows, stripe->first_row,
					   stripe->end_row);
	return true;
}

bool
pm_orc_prune(PmColumn *column, const PmPredicate *leaf, const PmRows *rows,
			 PmRows *out)
{
	OrcFile	  *file = column->reader->state;
	OrcColumn *state = column->state;
	Pruning	   pruning = {column, state->target, leaf, rows, out};
	bool	   done = true;

	if (rows->count == 0)
		return true;

	/* Go on past a stripe that waits, so that all of them wait together. */
	for (int i = pm_orc_stripe_of(file, rows->items[0].first);
		 i < file->footer->nstripes; i++)
	{
		if (pm_rows_overlap(rows, file->stripes[i].first_row,
							file->stripes[i].end_row))
			done &= prune_stripe(&pruning, i);
	}
	if (!done)
		out->count = 0;
	return done;
}
