/*
 * table.c
 *		The hash table: it numbers distinct keys in the order that they come.
 *
 * Every key is first made of integers, called fields.  Bytes are one field,
 * their number among the column's strings.  A number is two: its value, and a
 * mark that tells NULLs and decimals of more than 64 bits from the others.
 *
 * Each field has a range, from a base and of so many bits, which grows to hold
 * what it meets.  The fields are packed into as few words as that allows, and
 * most keys then take one.  A word of few bits is the address of its number;
 * otherwise the words are hashed.  When a range grows, all keys are packed
 * again.  It at least doubles, so that happens seldom.
 */
#include "base/host.h"
#include "exec/decimal.h"
#include "exec/hash/strings.h"

#define MARK_NULL 1
#define MARK_WIDE 2

/* Direct addresses may take this share of the memory, and of each row seen. */
#define DIRECT_SHARE	  3
#define ADDRESSES_PER_ROW 64
#define FREE_ADDRESS_BITS 10

/*
 * Beyond so many, each costs a share of a page fault, so they must be denser.
 */
#define CACHED_ADDRESS_BITS	  20
#define FAR_ADDRESSES_PER_ROW 8

#define FEW_KEYS 2048

/* So many of a chunk's first rows show whether equal keys come together. */
#define SAMPLED_ROWS 64

typedef struct Range
{
	int64_t	 base;
	int		 bits;
	int		 word;
	int		 shift;
	uint64_t mask;
} Range;

typedef struct Field
{
	Range range;
	bool  is_anchored; /* the range must go on holding what it does */

	/* For the present chunk.  The values are NULL if all are 0. */
	const int64_t *values;
	const uint8_t *ignored; /* rows that take the base */
	PmBuffer	   room;
} Field;

typedef struct Column
{
	PmHashKey  key;
	PmStrings *strings; /* its bytes, or its wide decimals; NULL until needed */
	Field	  *value;
	Field	  *mark; /* NULL for bytes */
} Column;

struct PmHashTable
{
	PmArena *arena;
	size_t	 memory;
	int		 ncolumns;
	Column	*columns;
	int		 nfields;
	Field	*fields;

	/* A key of bytes alone has its string's number, and needs no more. */
	PmStrings *only_strings;

	int		 nwords;
	int		 bits; /* of all the fields */
	bool	 is_direct;
	uint32_t count;
	int64_t	 rows_seen;
	PmBuffer keys; /* nwords for each */
	PmSlots	 index;

	/* For the present chunk. */
	PmBuffer words; /* the first of each row, then the second, and so on */
	PmBuffer outside;
	PmBuffer hashes;
	PmBuffer scratch;
};

static PmStrings *
strings_of(PmHashTable *table, Column *column)
{
	if (column->strings == NULL)
	{
		column->strings = pm_new(table->arena, PmStrings);
		pm_strings_init(column->strings, table->arena, column->key.equality);
	}
	return column->strings;
}

PmHashTable *
pm_hash_create(PmArena *arena, int nkeys, const PmHashKey *keys, size_t memory)
{
	PmHashTable *table = pm_new(arena, PmHashTable);

	table->arena = arena;
	table->memory = memory;
	table->ncolumns = nkeys;
	table->columns = pm_new_array(arena, Column, nkeys);
	table->fields = pm_new_array(arena, Field, 2 * nkeys);
	for (int i = 0; i < nkeys; i++)
	{
		Column *column = &table->columns[i];

		column->key = keys[i];
		column->value = &table->fields[table->nfields++];
		if (pm_least_storage(keys[i].type) != PM_STORAGE_BYTES)
			column->mark = &table->fields[table->nfields++];
		(column->mark ? column->mark : column->value)->is_anchored = true;
	}
	for (int i = 0; i < table->nfields; i++)
		table->fields[i].room = pm_buffer(arena);
	if (table->nfields == 1)
		table->only_strings = strings_of(table, table->columns);
	table->keys = table->index.buffer = table->words = table->outside =
		table->hashes = table->scratch = pm_buffer(arena);
	pm_hash_reset(table);
	return table;
}

static void
place_fields(PmHashTable *table)
{
	int used = 0;

	table->nwords = 1;
	table->bits = 0;
	for (Field *field = table->fields; field < table->fields + table->nfields;
		 field++)
	{
		Range *range = &field->range;

		if (used + range->bits > 64)
		{
			table->nwords++;
			used = 0;
		}
		range->word = table->nwords - 1;
		range->shift = range->bits > 0 ? used : 0;
		range->mask = range->bits > 0 ? UINT64_MAX >> (64 - range->bits) : 0;
		used += range->bits;
		table->bits += range->bits;
	}
}

static inline uint32_t
hash_words(const uint64_t *words, size_t stride, int nwords)
{
	uint64_t hash = pm_hash_mix(words[0]);

	for (int i = 1; i < nwords; i++)
		hash = pm_hash_mix(hash + words[i * stride]);
	return (uint32_t) (hash >> 32);
}

static bool
suits_addresses(const PmHashTable *table, int hashed_bits)
{
	int per_row = table->bits > CACHED_ADDRESS_BITS ? FAR_ADDRESSES_PER_ROW
													: ADDRESSES_PER_ROW;

	return table->bits <= pm_max(FREE_ADDRESS_BITS, hashed_bits) ||
		   (table->bits < 32 &&
			sizeof(uint32_t) << table->bits <= table->memory / DIRECT_SHARE &&
			(int64_t) 1 << table->bits <= table->rows_seen * per_row);
}

/* Indexes the keys anew, with room for that many in all. */
static void
build_index(PmHashTable *table, size_t entries)
{
	const uint64_t *keys = (const uint64_t *) table->keys.data;
	int				hashed_bits = pm_slot_bits_for(entries);

	table->is_direct = suits_addresses(table, hashed_bits);
	pm_slots_clear(&table->index, table->is_direct ? table->bits : hashed_bits);
	for (uint32_t id = 0; table->is_direct && id < table->count; id++)
		table->index.slots[keys[id]] = id + 1;
	for (uint32_t first = 0; !table->is_direct && first < table->count;
		 first += PM_BATCH_ROWS)
	{
		int		 count = (int) pm_min(table->count - first, PM_BATCH_ROWS);
		uint32_t hashes[PM_BATCH_ROWS];

		pm_check_interrupts();
		for (int i = 0; i < count; i++, keys += table->nwords)
			hashes[i] = hash_words(keys, 1, table->nwords);
		pm_slots_add(&table->index, hashes, first, count);
	}
}

/* The ranges of numbers stay, since the next filling is probably much alike. */
void
pm_hash_reset(PmHashTable *table)
{
	uint32_t before = table->count;

	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].strings != NULL)
			pm_strings_reset(table->columns[i].strings);
	table->count = 0;
	table->rows_seen = before;
	table->keys.length = 0;
	place_fields(table);
	build_index(table, before);
}

static inline int64_t
field_value(const Range *range, const uint64_t *key)
{
	return (int64_t) ((key[range->word] >> range->shift & range->mask) +
					  (uint64_t) range->base);
}

/* Empties the value of each NULL, which stood at the base of the old range. */
static void
clear_null_values(PmHashTable *table, const Column *column)
{
	Range	  value = column->value->range;
	uint64_t *key = (uint64_t *) table->keys.data;

	for (uint32_t id = 0; id < table->count; id++, key += table->nwords)
		if (field_value(&column->mark->range, key) == MARK_NULL)
			key[value.word] &= ~(value.mask << value.shift);
}

/* Packs the keys again, after some ranges have grown from the old ones. */
static void
repack_keys(PmHashTable *table, const Range *old)
{
	int		 old_words = table->nwords;
	PmBuffer packed = pm_buffer(table->arena);
	size_t	 size;

	place_fields(table);
	size = (size_t) table->count * table->nwords * sizeof(uint64_t);
	pm_buffer_fill(&packed, 0, size);
	for (int f = 0; f < table->nfields; f++)
	{
		Range			range = table->fields[f].range;
		const uint64_t *from = (const uint64_t *) table->keys.data;
		uint64_t	   *to = (uint64_t *) packed.data + range.word;

		pm_check_interrupts();
		for (uint32_t id = 0; id < table->count && range.bits > 0; id++)
			to[(size_t) id * table->nwords] |=
				(((uint64_t) field_value(&old[f],
										 from + (size_t) id * old_words) -
				  (uint64_t) range.base) &
				 range.mask)
				<< range.shift;
	}
	pm_buffer_free(&table->keys);
	table->keys = packed;
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].mark && table->columns[i].mark->range.bits > 0)
			clear_null_values(table, &table->columns[i]);
}

/* Makes a range hold some values too, with its spare room on their side. */
static void
extend_range(Field *field, int64_t low, int64_t high)
{
	Range	*range = &field->range;
	int64_t	 top = (int64_t) ((uint64_t) range->base + range->mask);
	bool	 grows_down = field->is_anchored && low < range->base;
	PmInt128 span;

	if (field->is_anchored)
	{
		low = pm_min(low, range->base);
		high = pm_max(high, top);
	}
	field->is_anchored = true;
	range->bits = pm_bits_of((uint64_t) high - (uint64_t) low);
	span = ((PmInt128) 1 << range->bits) - 1;
	range->base = (int64_t) (grows_down ? pm_max(high - span, INT64_MIN)
										: pm_min(low, INT64_MAX - span));
}

/* Extends the ranges to the fields' present values. */
static void
extend_ranges(PmHashTable *table, int count)
{
	Range *old = pm_room(&table->scratch, table->nfields, sizeof(Range));

	for (int f = 0; f < table->nfields; f++)
	{
		Field	*field = &table->fields[f];
		PmVector values = pm_int64_vector(field->values, field->ignored);
		int64_t	 low = field->values ? INT64_MAX : 0;
		int64_t	 high = field->values ? INT64_MIN : 0;

		old[f] = field->range;
		if (field->values != NULL)
			pm_extend_bounds(&values, count, &low, &high);
		if (low <= high)
			extend_range(field, low, high);
	}
	repack_keys(table, old);
}

static int64_t *
own_values(Field *field, int count)
{
	int64_t *values = pm_room(&field->room, count, sizeof(int64_t));

	field->values = values;
	field->ignored = NULL;
	return values;
}

/* A string that is absent becomes -1, which no range holds. */
static void
load_strings(PmHashTable *table, Column *column, const PmVector *vector,
			 int count, bool adds)
{
	uint32_t *ids = pm_room(&table->hashes, count, sizeof(uint32_t));
	int64_t	 *values = own_values(column->value, count);

	pm_strings_find_all(strings_of(table, column), vector, count, adds, ids);
	for (int i = 0; i < count; i++)
		values[i] = (int32_t) ids[i];
}

static void
load_wide_decimals(PmHashTable *table, Column *column, const PmVector *vector,
				   int count, bool adds)
{
	int		 scale = column->key.type.scale;
	int64_t *values = own_values(column->value, count);
	int64_t *marks = own_values(column->mark, count);

	column->value->ignored = vector->nulls;
	for (int i = 0; i < count; i++)
	{
		PmDecimal decimal = {0, scale};

		marks[i] = pm_vector_is_null(vector, i) ? MARK_NULL : 0;
		if (marks[i] != MARK_NULL &&
			(!pm_decimal_at(vector, scale, i, &decimal) ||
			 !pm_fits_int64(decimal.coefficient)))
		{
			marks[i] = MARK_WIDE;
			decimal.coefficient = (int32_t) pm_strings_find(
				strings_of(table, column),
				pm_decimal_bytes(vector, scale, i, &table->scratch), adds);
		}
		values[i] = (int64_t) decimal.coefficient;
	}
}

static void
load_numbers(Column *column, const PmVector *vector, int count)
{
	column->value->values = vector->int64s;
	column->value->ignored = vector->nulls;
	column->mark->values = NULL;
	if (vector->nulls != NULL)
	{
		int64_t *marks = own_values(column->mark, count);

		for (int i = 0; i < count; i++)
			marks[i] = vector->nulls[i];
	}
}

static void
load_fields(PmHashTable *table, const PmVector *keys, int count, bool adds)
{
	for (int i = 0; i < table->ncolumns; i++)
	{
		Column *column = &table->columns[i];

		if (column->mark == NULL)
			load_strings(table, column, &keys[i], count, adds);
		else if (keys[i].storage != PM_STORAGE_INT64)
			load_wide_decimals(table, column, &keys[i], count, adds);
		else
			load_numbers(column, &keys[i], count);
	}
}

/* Adds a field to the words.  Returns the bits that lie outside its range. */
static pm_kernel uint64_t
pack_field(const Field *field, int count, uint64_t *restrict words)
{
	const uint64_t *values = (const uint64_t *) field->values;
	const uint8_t  *ignored = field->ignored;
	Range			range = field->range;
	uint64_t		seen = 0;

	for (int i = 0; ignored == NULL && i < count; i++)
	{
		uint64_t offset = values[i] - (uint64_t) range.base;

		seen |= offset;
		words[i] |= (offset & range.mask) << range.shift;
	}
	for (int i = 0; ignored != NULL && i < count; i++)
	{
		uint64_t offset =
			(values[i] - (uint64_t) range.base) & ((uint64_t) ignored[i] - 1);

		seen |= offset;
		words[i] |= (offset & range.mask) << range.shift;
	}
	return seen & ~range.mask;
}

static pm_kernel void
flag_outside(const Field *field, int count, uint8_t *restrict outside)
{
	const uint64_t *values = (const uint64_t *) field->values;
	Range			range = field->range;

	for (int i = 0; field->ignored == NULL && i < count; i++)
		outside[i] |= values[i] - (uint64_t) range.base > range.mask;
	for (int i = 0; field->ignored != NULL && i < count; i++)
		outside[i] |= (values[i] - (uint64_t) range.base > range.mask) &
					  ~field->ignored[i];
}

/*
 * Packs the present fields into words.  Returns NULL if all lie within their
 * ranges, and else flags the rows that do not.
 */
static const uint8_t *
pack_fields(PmHashTable *table, int count)
{
	size_t	  size = (size_t) count * table->nwords * sizeof(uint64_t);
	uint64_t *words = memset(pm_room(&table->words, size, 1), 0, size);
	uint8_t	 *outside = NULL;

	for (Field *field = table->fields; field < table->fields + table->nfields;
		 field++)
	{
		if (field->values == NULL ||
			pack_field(field, count,
					   words + (size_t) field->range.word * count) == 0)
			continue;
		if (outside == NULL)
			outside = memset(pm_room(&table->outside, count, 1), 0, count);
		flag_outside(field, count, outside);
	}
	return outside;
}

/* Is a field meeting its first value?  It may happen to fit a blank range. */
static bool
lacks_range(const PmHashTable *table, int count)
{
	for (const Field *field = table->fields;
		 field < table->fields + table->nfields; field++)
		if (!field->is_anchored &&
			(field->ignored == NULL || memchr(field->ignored, 0, count)))
			return true;
	return false;
}

void
pm_hash_expect(PmHashTable *table, const PmVector *keys, int count)
{
	pm_assert(pm_hash_count(table) == 0);
	for (int i = 0; i < table->ncolumns; i++)
	{
		Field  *field = table->columns[i].value;
		int64_t low = INT64_MAX;
		int64_t high = INT64_MIN;

		if (keys[i].storage != PM_STORAGE_INT64)
			continue;
		pm_extend_bounds(&keys[i], count, &low, &high);
		field->is_anchored = false;
		if (low <= high)
			extend_range(field, low, high);
	}
	table->rows_seen = count;
	place_fields(table);
	build_index(table, table->only_strings ? 0 : count);
}

static void
insert_direct(PmHashTable *table, int count, uint32_t *restrict ids)
{
	const uint64_t *words = (const uint64_t *) table->words.data;
	uint64_t	   *keys = (uint64_t *) table->keys.data;
	uint32_t *restrict slots = table->index.slots;
	uint32_t known = table->count;

	for (int i = 0; i < count; i++)
	{
		if (pm_unlikely(slots[words[i]] == 0))
		{
			keys[known] = words[i];
			slots[words[i]] = ++known;
		}
		ids[i] = slots[words[i]] - 1;
	}
	table->count = known;
}

static pm_always_inline bool
has_words(const uint64_t *key, const uint64_t *words, int count, int nwords)
{
	uint64_t differs = 0;

	for (int w = 0; w < nwords; w++)
		differs |= key[w] ^ words[(size_t) w * count];
	return differs == 0;
}

static pm_always_inline uint32_t *
hash_rows(PmHashTable *table, int count, int nwords)
{
	const uint64_t *words = (const uint64_t *) table->words.data;
	uint32_t	   *hashes = pm_room(&table->hashes, count, sizeof(uint32_t));

	for (int i = 0; i < count; i++)
		hashes[i] = hash_words(words + i, count, nwords);
	return hashes;
}

/*
 * Lists the rows that the likeliest entries do not settle: those with another
 * key and, if it is to be added, those with none.
 */
static pm_always_inline int
list_unsettled(const PmHashTable *table, int count, int nwords, bool adds,
			   const uint32_t *ids, uint32_t *rows)
{
	const uint64_t *words = (const uint64_t *) table->words.data;
	const uint64_t *keys = (const uint64_t *) table->keys.data;
	uint8_t			unsettled[PM_BATCH_ROWS];

	if (table->count == 0)
	{
		memcpy(rows, pm_all_rows(), count * sizeof(uint32_t));
		return count;
	}
	for (int i = 0; i < count; i++)
	{
		bool is_absent = ids[i] == PM_NO_ID;

		if (i + PM_PREFETCH_DISTANCE < count)
			__builtin_prefetch(
				keys + (size_t) pm_id_or_first(ids[i + PM_PREFETCH_DISTANCE]) *
						   nwords);
		unsettled[i] =
			(is_absent & adds) |
			(!is_absent &
			 !has_words(keys + (size_t) pm_id_or_first(ids[i]) * nwords,
						words + i, count, nwords));
	}
	return pm_rows_flagged(unsettled, true, count, rows);
}

static pm_always_inline void
probe_words(PmHashTable *table, int count, int nwords, bool adds,
			uint32_t *restrict ids)
{
	const uint64_t *words = (const uint64_t *) table->words.data;
	const uint32_t *hashes = hash_rows(table, count, nwords);
	uint64_t	   *keys = (uint64_t *) table->keys.data;
	PmSlots			index = table->index;
	uint32_t		known = table->count;
	uint32_t	   *places =
		pm_room(&table->scratch, 2 * (size_t) count, sizeof(uint32_t));
	uint32_t *rows = places + count;
	int		  nrows;

	pm_slots_search(&table->index, hashes, count, ids, places);
	nrows = list_unsettled(table, count, nwords, adds, ids, rows);
	for (int i = 0; i < nrows; i++)
	{
		uint32_t row = rows[i];
		uint32_t tag = pm_slot_tag(&index, hashes[row]);
		uint32_t at = places[row];
		uint32_t id = PM_NO_ID;

		for (; index.slots[at] != 0; at = (at + 1) & index.mask, id = PM_NO_ID)
		{
			id = (index.slots[at] ^ tag) - 1;
			if (id < index.mask && has_words(keys + (size_t) id * nwords,
											 words + row, count, nwords))
				break;
		}
		if (id == PM_NO_ID && adds)
		{
			id = known++;
			for (int w = 0; w < nwords; w++)
				keys[(size_t) id * nwords + w] =
					words[(size_t) w * count + row];
			index.slots[at] = tag | known;
		}
		ids[row] = id;
	}
	table->count = known;
}

/*
 * Finds keys of one word in a table so small that it needs no tags.  Returns
 * false at the first that is absent.
 */
static __attribute__((noinline)) bool
find_known(const PmHashTable *table, int count, uint32_t *restrict ids)
{
	const uint64_t *words = (const uint64_t *) table->words.data;
	const uint64_t *keys = (const uint64_t *) table->keys.data;
	PmSlots			index = table->index;

	for (int i = 0; i < count; i++)
	{
		uint32_t at = pm_slot_home(&index, hash_words(words + i, 1, 1));
		uint32_t held;

		while ((held = index.slots[at] & index.mask) != 0 &&
			   pm_unlikely(keys[held - 1] != words[i]))
			at = (at + 1) & index.mask;
		if (pm_unlikely(held == 0))
			return false;
		ids[i] = held - 1;
	}
	return true;
}

static bool
comes_in_runs(const uint64_t *words, int count)
{
	int repeats = 0;

	for (int i = 1; count > SAMPLED_ROWS && i <= SAMPLED_ROWS; i++)
		repeats += words[i] == words[i - 1];
	return repeats > SAMPLED_ROWS / 2;
}

/* Searches once for each run of equal keys, which are of one word. */
static pm_kernel void
probe_runs(PmHashTable *table, int count, bool adds, uint32_t *ids)
{
	uint64_t *words = (uint64_t *) table->words.data;
	uint8_t	  is_first[PM_BATCH_ROWS];
	uint32_t  runs[PM_BATCH_ROWS];
	int		  nruns;

	is_first[0] = true;
	for (int i = 1; i < count; i++)
		is_first[i] = words[i] != words[i - 1];
	nruns = pm_rows_flagged(is_first, true, count, runs);
	for (int run = 0; run < nruns; run++)
		words[run] = words[runs[run]];
	probe_words(table, nruns, 1, adds, runs);
	for (int i = 0, run = -1; i < count; i++)
		ids[i] = runs[run += is_first[i]];
}

static pm_always_inline void
probe(PmHashTable *table, int count, bool adds, uint32_t *ids)
{
	if (table->nwords == 1 && table->count <= FEW_KEYS &&
		find_known(table, count, ids))
		return;
	if (table->nwords == 1 &&
		comes_in_runs((const uint64_t *) table->words.data, count))
		probe_runs(table, count, adds, ids);
	else if (table->nwords == 1)
		probe_words(table, count, 1, adds, ids);
	else if (table->nwords == 2)
		probe_words(table, count, 2, adds, ids);
	else
		probe_words(table, count, table->nwords, adds, ids);
}

void
pm_hash_insert(PmHashTable *table, const PmVector *keys, int count,
			   uint32_t *ids)
{
	size_t most = (size_t) table->count + count;
	size_t key_size;

	if (table->only_strings != NULL)
	{
		pm_strings_find_all(table->only_strings, keys, count, true, ids);
		return;
	}
	table->rows_seen += count;
	load_fields(table, keys, count, true);
	if (pack_fields(table, count) != NULL || lacks_range(table, count))
	{
		extend_ranges(table, count);
		build_index(table, most);
		pack_fields(table, count);
	}
	else if (!table->is_direct && (pm_slot_bits_for(most) > table->index.bits ||
								   suits_addresses(table, 0)))
		build_index(table, most);

	key_size = table->nwords * sizeof(uint64_t);
	pm_buffer_reserve(&table->keys, count * key_size);
	if (table->is_direct)
		insert_direct(table, count, ids);
	else
		probe(table, count, true, ids);
	table->keys.length = table->count * key_size;
}

void
pm_hash_lookup(PmHashTable *table, const PmVector *keys, int count,
			   uint32_t *ids)
{
	const uint8_t  *outside;
	const uint64_t *words;

	if (table->only_strings != NULL)
	{
		pm_strings_find_all(table->only_strings, keys, count, false, ids);
		return;
	}
	load_fields(table, keys, count, false);
	outside = pack_fields(table, count);
	words = (const uint64_t *) table->words.data;
	if (table->is_direct)
		for (int i = 0; i < count; i++)
			ids[i] = table->index.slots[words[i]] - 1;
	else if (outside == NULL || memchr(outside, false, count) != NULL)
		probe(table, count, false, ids);
	for (int i = 0; outside != NULL && i < count; i++)
		ids[i] = outside[i] ? PM_NO_ID : ids[i];
}

uint32_t
pm_hash_count(const PmHashTable *table)
{
	return table->only_strings ? table->only_strings->count : table->count;
}

size_t
pm_hash_size(const PmHashTable *table, int more)
{
	size_t entries = (size_t) table->count + more;
	size_t size = 0;

	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].strings != NULL)
			size += pm_strings_size(table->columns[i].strings);
	if (table->only_strings != NULL)
		return size;
	return size + entries * table->nwords * sizeof(uint64_t) +
		   (sizeof(uint32_t) << (table->is_direct ? table->index.bits
												  : pm_slot_bits_for(entries)));
}

/* Gives a column of decimals, some of which are wide, the BYTES form. */
static PmVector
wide_decimal_keys(const PmHashTable *table, const Column *column,
				  const uint64_t *key, int count, PmBuilder *room)
{
	PmBuffer narrow = pm_buffer(table->arena);
	PmVector wide = pm_strings_vector(column->strings, NULL, 0, NULL);

	pm_builder_reset(room, PM_STORAGE_BYTES);
	for (int i = 0; i < count; i++, key += table->nwords)
	{
		int64_t	 number = field_value(&column->value->range, key);
		int64_t	 mark = field_value(&column->mark->range, key);
		PmVector single = pm_int64_vector(&number, NULL);
		PmValue	 value = PM_NULL;

		if (mark == MARK_WIDE)
			value = pm_bytes_value(pm_vector_entry(&wide, (uint32_t) number));
		else if (mark != MARK_NULL)
			value = pm_bytes_value(
				pm_decimal_bytes(&single, column->key.type.scale, 0, &narrow));
		pm_builder_add(room, &value);
	}
	pm_buffer_free(&narrow);
	return pm_builder_vector(room);
}

static PmVector
number_keys(const PmHashTable *table, const Column *column,
			const uint64_t *keys, int count, PmBuilder *room)
{
	int64_t *numbers = pm_room(&room->values, count, sizeof(int64_t));
	Range	 value = column->value->range;
	Range	 mark = column->mark->range;
	size_t	 nwords = table->nwords;
	uint8_t *nulls = NULL;

	for (int i = 0; i < count; i++)
		numbers[i] = field_value(&value, keys + i * nwords);
	if (mark.bits > 0)
		nulls = pm_room(&room->nulls, count, 1);
	for (int i = 0; nulls != NULL && i < count; i++)
		nulls[i] = field_value(&mark, keys + i * nwords) == MARK_NULL;
	return pm_int64_vector(numbers, nulls);
}

PmVector
pm_hash_keys(const PmHashTable *table, int key, uint32_t first, int count,
			 PmBuilder *room)
{
	const Column   *column = &table->columns[key];
	const uint64_t *keys = NULL;
	uint32_t	   *ids;

	pm_assert(first + count <= pm_hash_count(table));
	if (table->only_strings == NULL)
		keys = (const uint64_t *) table->keys.data +
			   (size_t) first * table->nwords;
	if (column->mark != NULL)
		return column->strings && column->strings->count > 0
				   ? wide_decimal_keys(table, column, keys, count, room)
				   : number_keys(table, column, keys, count, room);

	ids = pm_room(&room->values, count, sizeof(uint32_t));
	for (int i = 0; i < count; i++)
		ids[i] = keys
					 ? (uint32_t) field_value(&column->value->range,
											  keys + (size_t) i * table->nwords)
					 : first + i;
	return pm_strings_vector(column->strings, ids, count, &room->nulls);
}

int
pm_hash_new_rows(const uint32_t *ids, int count, uint32_t first, uint32_t *rows)
{
	int found = 0;

	for (int i = 0; i < count; i++)
	{
		rows[found] = (uint32_t) i;
		found += ids[i] == first + found;
	}
	return found;
}
