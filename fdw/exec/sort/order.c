/*
 * order.c
 *		Sorts rows that are in memory, by normalized keys.
 *
 * Each key becomes one or two fields: unsigned numbers, no wider than their
 * values need, that ascend as the key does.  A string's field is its rank among
 * the column's, so a collation compares only distinct strings.
 *
 * A row's item is one word.  Its low bits are the row's number, and the rest
 * are as many bits of the fields as fit.  Items are sorted by radix, and those
 * that tie are given the next bits and sorted again.
 */
#include "exec/sort/order.h"
#include "base/host.h"
#include "exec/hash/slots.h"

#define MAX_RADIX_BITS 11

/* So few items are sorted by insertion, and so few ties by comparing rows. */
#define FEW_ITEMS 24
#define FEW_TIES  8

/* Strings are first sorted by so many of their bytes. */
#define PREFIX_BYTES 4

typedef enum FieldKind
{
	FIELD_NULLS,
	FIELD_NUMBER,
	FIELD_HIGH_HALF, /* of 128 bits */
	FIELD_LOW_HALF,
	FIELD_RANK
} FieldKind;

typedef struct Field
{
	FieldKind		 kind;
	const PmSortKey *key;
	const PmVector	*vector;
	int				 bits; /* -1 until it has been measured */
	uint64_t		 base;
	int				 shift; /* low bits that are the same in all its numbers */
	uint32_t		*ranks; /* by code */
} Field;

typedef struct Sorting
{
	PmArena			 *arena;
	const PmExecutor *executor;
	PmOrder			  order;
	const PmRowStore *rows;
	int				  row_bits;
	PM_ARRAY(Field)	  fields;
} Sorting;

/* How far the keys have been used: a field, and so many of its top bits. */
typedef struct Position
{
	int field;
	int bits;
} Position;

static void
insertion_sort(uint64_t *items, int count)
{
	for (int i = 1; i < count; i++)
	{
		uint64_t item = items[i];
		int		 at = i;

		for (; at > 0 && items[at - 1] > item; at--)
			items[at] = items[at - 1];
		items[at] = item;
	}
}

/* Sorts by the bits from "low" up to "high"; those above are all alike. */
static void
radix_sort(uint64_t *items, uint64_t *scratch, int count, int high, int low)
{
	int bits =
		pm_min(pm_min(pm_bits_of(count) - 1, MAX_RADIX_BITS), high - low);
	int		 shift = high - bits;
	uint32_t mask = (1U << bits) - 1;
	uint32_t ends[(1 << MAX_RADIX_BITS) + 1];
	uint32_t largest = 0;

	if (count > PM_BATCH_ROWS)
		pm_check_interrupts();
	memset(ends, 0, (mask + 2) * sizeof(uint32_t));
	for (int i = 0; i < count; i++)
		ends[(items[i] >> shift & mask) + 1]++;
	for (uint32_t digit = 1; digit <= mask + 1; digit++)
	{
		largest = pm_max(largest, ends[digit]);
		ends[digit] += ends[digit - 1];
	}
	for (int i = 0; i < count; i++)
		scratch[ends[items[i] >> shift & mask]++] = items[i];
	memcpy(items, scratch, count * sizeof(uint64_t));
	if (shift == low)
		return;
	if (largest <= FEW_ITEMS)
	{
		insertion_sort(items, count);
		return;
	}
	for (uint32_t digit = 0, start = 0; digit <= mask; start = ends[digit++])
	{
		int size = (int) (ends[digit] - start);

		if (size > FEW_ITEMS)
			radix_sort(items + start, scratch, size, shift, low);
		else
			insertion_sort(items + start, size);
	}
}

static void
sort_items(uint64_t *items, uint64_t *scratch, int count, int high, int low)
{
	if (count <= FEW_ITEMS)
		insertion_sort(items, count);
	else if (high > low)
		radix_sort(items, scratch, count, high, low);
}

/* How many items from the first on agree in all but their low bits. */
static inline int
count_ties(const uint64_t *items, int count, int low)
{
	int ties = 1;

	while (ties < count && (items[ties] ^ items[0]) >> low == 0)
		ties++;
	return ties;
}

/* The entries of a dictionary.  An item's low half is an entry's number. */
typedef struct Entries
{
	const PmExecutor *executor;
	const PmSortKey	 *key;
	PmVector		  vector;
} Entries;

static int
compare_entries(const Entries *entries, uint64_t a, uint64_t b)
{
	return pm_compare_values(entries->executor, entries->key, &entries->vector,
							 (int) (uint32_t) a, &entries->vector,
							 (int) (uint32_t) b);
}

/* A comparator may raise, which qsort() would not survive without a leak. */
static void
merge_sort(const Entries *entries, uint64_t *items, uint64_t *scratch,
		   int count)
{
	int half = count / 2;
	int left = 0;
	int right = half;

	if (count < 2)
		return;
	merge_sort(entries, items, scratch, half);
	merge_sort(entries, items + half, scratch, count - half);
	memcpy(scratch, items, half * sizeof(uint64_t));
	for (int to = 0; left < half; to++)
	{
		if (to % PM_BATCH_ROWS == PM_BATCH_ROWS - 1)
			pm_check_interrupts();
		if (right < count &&
			compare_entries(entries, items[right], scratch[left]) < 0)
			items[to] = items[right++];
		else
			items[to] = scratch[left++];
	}
}

/* Sorts entries as bytes, given that they agree in the first "depth". */
static void
sort_by_prefix(const Entries *entries, uint64_t *items, uint64_t *scratch,
			   int count, size_t depth)
{
	bool has_more = false;

	for (int i = 0; i < count; i++)
	{
		PmBytes	 bytes = pm_vector_entry(&entries->vector, (uint32_t) items[i]);
		uint64_t prefix = 0;

		for (size_t at = depth; at < depth + PREFIX_BYTES; at++)
			prefix = prefix << 8 | (at < bytes.length ? bytes.data[at] : 0);
		has_more |= bytes.length > depth + PREFIX_BYTES;
		items[i] = prefix << 32 | (uint32_t) items[i];
	}
	sort_items(items, scratch, count, 64, 32);
	for (int start = 0, ties; start < count; start += ties)
	{
		ties = count_ties(items + start, count - start, 32);
		if (ties > FEW_TIES && has_more && depth < 64 * PREFIX_BYTES)
			sort_by_prefix(entries, items + start, scratch, ties,
						   depth + PREFIX_BYTES);
		else
			merge_sort(entries, items + start, scratch, ties);
	}
}

/*
 * Lists each distinct entry that some row uses, and sets same[code] to the code
 * that stands for it.  Where comparing is cheap, it takes all to be distinct.
 */
static int
list_entries(Sorting *sorting, const Field *field, const Entries *entries,
			 uint64_t *items, uint32_t *same)
{
	const PmVector *vector = field->vector;
	PmHashTable	   *table = NULL;
	int				count = 0;

	if (field->key->comparator != NULL)
		table =
			pm_hash_create(sorting->arena, 1, &(PmHashKey){PM_BYTES_TYPE}, 0);
	memset(same, 0xff, vector->nentries * sizeof(uint32_t));
	for (int row = 0; row < sorting->rows->count; row++)
	{
		uint32_t code = vector->codes[row];
		uint32_t id = (uint32_t) count;

		if (row % PM_BATCH_ROWS == 0)
			pm_check_interrupts();
		if (same[code] != PM_NO_ID || pm_vector_is_null(vector, row))
			continue;
		if (table != NULL)
		{
			PmVector entry = pm_vector_skip(&entries->vector, (int) code);

			pm_hash_insert(table, &entry, 1, &id);
		}
		if (id == (uint32_t) count)
			items[count++] = code;
		same[code] = (uint32_t) items[id];
	}
	return count;
}

static void
rank_entries(Sorting *sorting, Field *field)
{
	int		  nentries = field->vector->nentries;
	Entries	  entries = {sorting->executor, field->key, *field->vector};
	uint64_t *items = pm_alloc(sorting->arena, 2 * sizeof(uint64_t) * nentries);
	uint32_t *same = pm_alloc(sorting->arena, sizeof(uint32_t) * nentries);
	uint32_t  rank = 0;
	int		  count;

	entries.vector.codes = NULL;
	entries.vector.nulls = NULL;
	count = list_entries(sorting, field, &entries, items, same);
	if (field->key->comparator == NULL &&
		field->key->type.form == PM_FORM_BYTES)
		sort_by_prefix(&entries, items, items + nentries, count, 0);
	else
		merge_sort(&entries, items, items + nentries, count);

	field->ranks = pm_new_array(sorting->arena, uint32_t, nentries);
	for (int i = 0; i < count; i++)
	{
		if (i % PM_BATCH_ROWS == 0)
			pm_check_interrupts();
		rank += i > 0 && compare_entries(&entries, items[i - 1], items[i]) != 0;
		field->ranks[(uint32_t) items[i]] = rank;
	}
	for (int code = 0; code < nentries; code++)
		if (same[code] != PM_NO_ID)
			field->ranks[code] = field->ranks[same[code]];
	field->bits = pm_bits_of(rank);
	pm_free(items);
	pm_free(same);
}

static inline uint64_t
offset_of(const Field *field, uint32_t row)
{
	int64_t number = field->vector->int64s[row];

	return (uint64_t) (field->key->type.form == PM_FORM_FLOAT
						   ? pm_float_key(number)
						   : number) -
		   field->base;
}

/* A float that was an integer ends in many zeros, and so may a time. */
static int
count_common_bits(const Field *field, int count)
{
	uint64_t seen = 0;

	for (int row = 0; row < count && (seen & 1) == 0; row++)
		seen |= pm_vector_is_null(field->vector, row)
					? 0
					: offset_of(field, (uint32_t) row);
	return seen != 0 ? __builtin_ctzll(seen) : 0;
}

static void
measure_field(Sorting *sorting, Field *field)
{
	int64_t low = INT64_MAX;
	int64_t high = INT64_MIN;

	if (field->kind == FIELD_RANK)
	{
		rank_entries(sorting, field);
		return;
	}
	pm_extend_bounds(field->vector, sorting->rows->count, &low, &high);
	if (field->key->type.form == PM_FORM_FLOAT)
	{
		low = pm_float_key(low);
		high = pm_float_key(high);
	}
	field->base = (uint64_t) low;
	field->shift = count_common_bits(field, sorting->rows->count);
	field->bits =
		low < high
			? pm_bits_of(((uint64_t) high - (uint64_t) low) >> field->shift)
			: 0;
}

static void
add_field(Sorting *sorting, const PmSortKey *key, FieldKind kind, int bits)
{
	*PM_PUSH(sorting->arena, sorting->fields) =
		(Field){kind, key, &sorting->rows->vectors[key->column], bits};
}

static void
add_fields(Sorting *sorting, const PmSortKey *key)
{
	const PmVector *vector = &sorting->rows->vectors[key->column];

	if (vector->nulls != NULL)
		add_field(sorting, key, FIELD_NULLS, 1);
	if (vector->storage == PM_STORAGE_INT128)
	{
		add_field(sorting, key, FIELD_HIGH_HALF, 64);
		add_field(sorting, key, FIELD_LOW_HALF, 64);
	}
	else
		add_field(sorting, key,
				  vector->storage == PM_STORAGE_BYTES ? FIELD_RANK
													  : FIELD_NUMBER,
				  -1);
}

static pm_always_inline uint64_t
field_value(const Field *field, FieldKind kind, uint32_t row)
{
	const PmVector *vector = field->vector;
	uint64_t		flip = -(uint64_t) field->key->descending;

	if (kind == FIELD_NULLS)
		return vector->nulls[row] ^ field->key->nulls_first;
	if (pm_vector_is_null(vector, (int) row))
		return 0;
	switch (kind)
	{
		case FIELD_NUMBER:
			return offset_of(field, row) >> field->shift ^ flip;
		case FIELD_HIGH_HALF:
			return (uint64_t) (vector->int128s[row] >> 64) ^ UINT64_C(1) << 63 ^
				   flip;
		case FIELD_LOW_HALF:
			return (uint64_t) vector->int128s[row] ^ flip;
		default:
			return field->ranks[vector->codes[row]] ^ flip;
	}
}

/* Puts "bits" bits of a field, from bit "from" up, at bit "to" of each item. */
static void
add_bits(const Sorting *sorting, const Field *shared, int from, int bits,
		 int to, uint64_t *restrict items, int count)
{
	Field	 field = *shared;
	uint64_t row_mask = ((uint64_t) 1 << sorting->row_bits) - 1;
	uint64_t mask = ((uint64_t) 1 << bits) - 1;

	for (int i = 0; field.kind == FIELD_NUMBER && i < count; i++)
		items[i] |=
			(field_value(&field, FIELD_NUMBER, items[i] & row_mask) >> from &
			 mask)
			<< to;
	for (int i = 0; field.kind != FIELD_NUMBER && i < count; i++)
		items[i] |=
			(field_value(&field, field.kind, items[i] & row_mask) >> from &
			 mask)
			<< to;
}

/* Gives items the next bits of their keys.  Returns the lowest that it used. */
static int
fill_items(Sorting *sorting, Position *at, uint64_t *items, int count)
{
	int low = 64;

	for (int i = 0; i < count; i++)
		items[i] &= ((uint64_t) 1 << sorting->row_bits) - 1;
	while (at->field < sorting->fields.count && low > sorting->row_bits)
	{
		Field *field = &sorting->fields.items[at->field];
		int	   bits;

		/* Ranking many strings is in vain if the keys before them decide. */
		if (field->bits < 0 && field->kind == FIELD_RANK && low < 64 &&
			field->vector->nentries > count / 4)
			break;
		if (field->bits < 0)
			measure_field(sorting, field);
		bits = pm_min(field->bits - at->bits, low - sorting->row_bits);
		at->bits += bits;
		low -= bits;
		if (bits > 0)
			add_bits(sorting, field, field->bits - at->bits, bits, low, items,
					 count);
		if (at->bits == field->bits)
			*at = (Position){at->field + 1, 0};
	}
	return low;
}

static void
sort_few_ties(const Sorting *sorting, Position at, uint64_t *items, int count)
{
	const PmSortKey *key = sorting->fields.items[at.field].key;
	PmOrder rest = {sorting->order.nkeys - (int) (key - sorting->order.keys),
					key};
	const PmVector *columns = sorting->rows->vectors;
	uint64_t		row_mask = ((uint64_t) 1 << sorting->row_bits) - 1;

	for (int i = 1; i < count; i++)
	{
		uint64_t item = items[i];
		int		 to = i;

		for (; to > 0 && pm_compare_rows(sorting->executor, rest, columns,
										 (int) (items[to - 1] & row_mask),
										 columns, (int) (item & row_mask)) > 0;
			 to--)
			items[to] = items[to - 1];
		items[to] = item;
	}
}

/* Asks for the next numbers of a row, which lie anywhere in their columns. */
static inline void
prefetch_next_fields(const Sorting *sorting, Position at, uint64_t item)
{
	uint64_t row = item & (((uint64_t) 1 << sorting->row_bits) - 1);

	for (int f = at.field; f < pm_min(at.field + 2, sorting->fields.count); f++)
		if (sorting->fields.items[f].kind == FIELD_NUMBER)
			__builtin_prefetch(sorting->fields.items[f].vector->int64s + row);
}

static void
sort_from(Sorting *sorting, Position at, uint64_t *items, uint64_t *scratch,
		  int count)
{
	int low = fill_items(sorting, &at, items, count);

	pm_check_interrupts();
	sort_items(items, scratch, count, 64, low);
	if (at.field == sorting->fields.count)
		return;
	for (int start = 0, asked = 1, ties; start < count; start += ties)
	{
		ties = count_ties(items + start, count - start, low);
		for (asked = pm_max(asked, start + ties);
			 asked < pm_min(start + ties + PM_PREFETCH_DISTANCE, count - 1);
			 asked++)
			if ((items[asked] ^ items[asked - 1]) >> low == 0 ||
				(items[asked] ^ items[asked + 1]) >> low == 0)
				prefetch_next_fields(sorting, at, items[asked]);
		if (ties > FEW_TIES)
			sort_from(sorting, at, items + start, scratch, ties);
		else if (ties > 1)
			sort_few_ties(sorting, at, items + start, ties);
		if ((start ^ (start + ties)) >= PM_BATCH_ROWS)
			pm_check_interrupts();
	}
}

uint32_t *
pm_sort_rows(PmArena *arena, const PmExecutor *executor, PmOrder order,
			 const PmRowStore *rows)
{
	int		  count = rows->count;
	uint32_t *sorted = pm_alloc(arena, (count + 1) * sizeof(uint32_t));
	Sorting	  sorting = {pm_arena_create(arena, "paimon_fdw sorting"), executor,
						 order, rows, pm_max(pm_bits_of(count), 1)};
	uint64_t *items =
		pm_alloc(sorting.arena, 2 * ((size_t) count + 1) * sizeof(uint64_t));

	for (int i = 0; i < order.nkeys; i++)
		add_fields(&sorting, &order.keys[i]);
	for (int i = 0; i < count; i++)
		items[i] = (uint64_t) i;
	if (count > 1)
		sort_from(&sorting, (Position){0}, items, items + count, count);
	for (int i = 0; i < count; i++)
		sorted[i] =
			(uint32_t) (items[i] & (((uint64_t) 1 << sorting.row_bits) - 1));
	pm_arena_delete(sorting.arena);
	return sorted;
}
