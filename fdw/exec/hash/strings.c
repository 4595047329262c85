/*
 * strings.c
 *		Numbers the distinct values of one column of bytes.
 *
 * A dictionary's entry is hashed once, when a row first uses it.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "exec/hash/strings.h"

/* A code map holds a number plus this, so that PM_NO_ID becomes 1. */
#define KNOWN_BIAS 2

/* More strings than this do not stay in the CPU's caches. */
#define CACHED_STRINGS 4096

void
pm_strings_init(PmStrings *strings, PmArena *arena, const PmEquality *equality)
{
	*strings = (PmStrings){.equality = equality};
	strings->index.buffer = strings->spans = strings->hashes = strings->heap =
		strings->known.known = strings->scratch = pm_buffer(arena);
	pm_strings_reset(strings);
}

void
pm_strings_reset(PmStrings *strings)
{
	/* The next filling is probably much like the last. */
	pm_slots_clear(&strings->index, pm_slot_bits_for(strings->count));
	strings->count = 0;
	strings->null_id = PM_NO_ID;
	strings->dictionary_id = pm_new_dictionary_id();
	strings->known.dictionary_id = 0;
	strings->spans.length = strings->hashes.length = strings->heap.length = 0;
	pm_buffer_reserve(&strings->heap, 0);
}

uint32_t
pm_hash_bytes(const PmEquality *equality, PmBytes bytes)
{
	if (equality != NULL)
		return (
			uint32_t) (pm_hash_mix(equality->hash(equality->argument, bytes)) >>
					   32);
	return (uint32_t) XXH3_64bits(bytes.data, bytes.length);
}

static void
grow_index(PmStrings *strings)
{
	const uint32_t *hashes = (const uint32_t *) strings->hashes.data;
	uint32_t		before_null = pm_min(strings->null_id, strings->count);

	pm_slots_clear(&strings->index, strings->index.bits + 1);
	pm_slots_add(&strings->index, hashes, 0, (int) before_null);
	if (before_null < strings->count)
		pm_slots_add(&strings->index, hashes + before_null + 1, before_null + 1,
					 (int) (strings->count - before_null - 1));
}

static uint32_t
add_entry(PmStrings *strings, PmBytes value, uint32_t hash)
{
	*(PmSpan *) pm_buffer_extend(&strings->spans, sizeof(PmSpan)) =
		(PmSpan){(uint32_t) strings->heap.length, (uint32_t) value.length};
	*(uint32_t *) pm_buffer_extend(&strings->hashes, sizeof(hash)) = hash;
	pm_buffer_append(&strings->heap, value.data, value.length);
	return strings->count++;
}

static inline bool
holds(const PmStrings *strings, uint32_t id, PmBytes value)
{
	const PmEquality *equality = strings->equality;
	PmSpan			  span = ((const PmSpan *) strings->spans.data)[id];
	PmBytes held = pm_bytes(strings->heap.data + span.offset, span.length);

	return pm_bytes_equal(held, value) ||
		   (equality != NULL &&
			equality->equal(equality->argument, held, value));
}

/* Goes on with a search from slot "at". */
static inline uint32_t
find_hashed(PmStrings *strings, PmBytes value, uint32_t hash, uint32_t at,
			bool adds)
{
	PmSlots *index = &strings->index;
	uint32_t tag = pm_slot_tag(index, hash);
	uint32_t id;

	for (; index->slots[at] != 0; at = (at + 1) & index->mask)
	{
		id = (index->slots[at] ^ tag) - 1;
		if (id < index->mask && holds(strings, id, value))
			return id;
	}
	if (!adds)
		return PM_NO_ID;
	id = add_entry(strings, value, hash);
	index->slots[at] = tag | (id + 1);
	if (strings->count > index->mask / 2)
		grow_index(strings);
	return id;
}

uint32_t
pm_strings_find(PmStrings *strings, PmBytes value, bool adds)
{
	uint32_t hash = pm_hash_bytes(strings->equality, value);

	return find_hashed(strings, value, hash,
					   pm_slot_home(&strings->index, hash), adds);
}

static inline uint32_t
find_null(PmStrings *strings, bool adds)
{
	if (strings->null_id == PM_NO_ID && adds)
		strings->null_id = add_entry(strings, pm_bytes(NULL, 0), 0);
	return strings->null_id;
}

static inline void
prefetch_span(const uint8_t *heap, PmSpan span)
{
	__builtin_prefetch(heap + span.offset);
	__builtin_prefetch(heap + span.offset + span.length);
}

static void
hash_rows(const PmStrings *strings, const PmVector *vector, int count,
		  uint32_t *restrict hashes)
{
	for (int i = 0; i < count; i++)
	{
		int ahead = pm_min(i + PM_PREFETCH_DISTANCE, count - 1);

		prefetch_span(vector->heap,
					  vector->spans[vector->codes ? vector->codes[ahead]
												  : (uint32_t) ahead]);
		hashes[i] =
			pm_vector_is_null(vector, i)
				? 0
				: pm_hash_bytes(strings->equality, pm_vector_bytes(vector, i));
	}
}

/*
 * Flags the rows that the likeliest entries do not settle: NULLs, those with
 * other bytes and, if it is to be added, those with no entry.
 */
static void
flag_unsettled(const PmStrings *strings, const PmVector *vector, int count,
			   bool adds, const uint32_t *ids, uint8_t *restrict unsettled)
{
	const uint8_t *heap = strings->heap.data;
	uint32_t	   rows[PM_BATCH_ROWS];
	PmSpan		   spans[PM_BATCH_ROWS];
	int			   nrows;

	for (int i = 0; i < count; i++)
		unsettled[i] = ids[i] == PM_NO_ID;
	nrows = pm_rows_flagged(unsettled, false, count, rows);
	if (!adds)
		memset(unsettled, 0, count);
	for (int i = 0; i < nrows; i++)
		spans[i] = ((const PmSpan *) strings->spans.data)[ids[rows[i]]];
	for (int i = 0; i < nrows; i++)
	{
		prefetch_span(heap, spans[pm_min(i + PM_PREFETCH_DISTANCE, nrows - 1)]);
		unsettled[rows[i]] =
			!pm_bytes_equal(pm_bytes(heap + spans[i].offset, spans[i].length),
							pm_vector_bytes(vector, (int) rows[i]));
	}
	for (int i = 0; vector->nulls != NULL && i < count; i++)
		unsettled[i] |= vector->nulls[i];
}

static void
find_by_value(PmStrings *strings, const PmVector *vector, int count, bool adds,
			  uint32_t *ids)
{
	uint32_t *hashes =
		pm_room(&strings->scratch, 3 * (size_t) count, sizeof(uint32_t));
	uint32_t *places = hashes + count;
	uint32_t *rows = places + count;
	int		  bits = strings->index.bits;
	uint8_t	  unsettled[PM_BATCH_ROWS];
	int		  nrows;

	hash_rows(strings, vector, count, hashes);
	pm_slots_search(&strings->index, hashes, count, ids, places);
	flag_unsettled(strings, vector, count, adds, ids, unsettled);
	nrows = pm_rows_flagged(unsettled, true, count, rows);
	for (int i = 0; i < nrows; i++)
	{
		int row = (int) rows[i];

		/* Once the index has grown, the search must begin again. */
		if (strings->index.bits != bits)
			places[row] = pm_slot_home(&strings->index, hashes[row]);
		ids[row] = pm_vector_is_null(vector, row)
					   ? find_null(strings, adds)
					   : find_hashed(strings, pm_vector_bytes(vector, row),
									 hashes[row], places[row], adds);
	}
}

/* Finds the entries that these rows are the first to use, all together. */
static void
learn_codes(PmStrings *strings, const PmVector *vector, uint32_t *known,
			int count, bool adds, uint32_t *ids)
{
	uint32_t codes[PM_BATCH_ROWS];
	PmVector entries = *vector;
	uint8_t	 is_new[PM_BATCH_ROWS];
	int		 nnew;

	for (int i = 0; i < count; i++)
		is_new[i] = known[vector->codes[i]] == 0;
	nnew = pm_rows_flagged(is_new, true, count, codes);
	for (int i = 0; i < nnew; i++)
		codes[i] = vector->codes[codes[i]];
	entries.codes = codes;
	find_by_value(strings, &entries, nnew, adds, ids);
	for (int i = 0; i < nnew; i++)
		known[codes[i]] = ids[i] + KNOWN_BIAS;
}

/* Returns false if some row's entry is not yet known. */
static pm_kernel bool
recall_codes(const uint32_t *known, const uint32_t *codes, int count,
			 uint32_t *restrict ids)
{
	uint32_t least = UINT32_MAX;

	for (int i = 0; i < count; i++)
	{
		least = pm_min(least, known[codes[i]]);
		ids[i] = known[codes[i]] - KNOWN_BIAS;
	}
	return least > 0;
}

static void
find_by_code(PmStrings *strings, const PmVector *vector, uint32_t *known,
			 int count, bool adds, uint32_t *restrict ids)
{
	const uint32_t *codes = vector->codes;
	const uint8_t  *nulls = vector->nulls;

	/*
	 * With NULLs among them, new strings would not be numbered in their order.
	 */
	if (nulls == NULL && vector->nentries > CACHED_STRINGS)
		learn_codes(strings, vector, known, count, adds, ids);
	if (nulls == NULL && recall_codes(known, codes, count, ids))
		return;
	for (int i = 0; i < count; i++)
	{
		if (nulls != NULL && nulls[i])
		{
			ids[i] = find_null(strings, adds);
			continue;
		}
		if (pm_unlikely(known[codes[i]] == 0))
			known[codes[i]] =
				KNOWN_BIAS + pm_strings_find(strings,
											 pm_vector_entry(vector, codes[i]),
											 adds);
		ids[i] = known[codes[i]] - KNOWN_BIAS;
	}
}

void
pm_strings_find_all(PmStrings *strings, const PmVector *vector, int count,
					bool adds, uint32_t *ids)
{
	uint32_t *known;

	pm_assert(vector->storage == PM_STORAGE_BYTES);
	if (adds && strings->knows_misses)
		strings->known.dictionary_id = 0;
	strings->knows_misses = !adds;
	known = pm_code_map(&strings->known, vector, count);
	if (known != NULL)
		find_by_code(strings, vector, known, count, adds, ids);
	else
		find_by_value(strings, vector, count, adds, ids);
}

PmVector
pm_strings_vector(const PmStrings *strings, const uint32_t *ids, int count,
				  PmBuffer *nulls)
{
	PmVector vector = {.storage = PM_STORAGE_BYTES,
					   .nentries = (int) strings->count,
					   .spans = (const PmSpan *) strings->spans.data,
					   .heap = strings->heap.data,
					   .codes = ids,
					   .dictionary_id = strings->dictionary_id};

	if (strings->null_id != PM_NO_ID)
	{
		uint8_t *flags = pm_room(nulls, count, 1);

		for (int i = 0; i < count; i++)
			flags[i] = ids[i] == strings->null_id;
		vector.nulls = flags;
	}
	return vector;
}

size_t
pm_strings_size(const PmStrings *strings)
{
	return strings->index.buffer.length + strings->spans.length +
		   strings->hashes.length + strings->heap.length;
}
