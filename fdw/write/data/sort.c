/*
 * sort.c
 *		Sorts rows by their key.
 *
 * Eight bytes of the key are sorted at a time, by a stable radix sort, and rows
 * that tie go on to the next eight.  Small groups are sorted by comparison.
 */
#include "write/data/sort.h"

#include <stdlib.h>

#include "base/host.h"

#define FEW_ROWS 64

/* Ties this deep are sorted by comparison, which bounds the recursion. */
#define MOST_WORDS 16

#define SIGN_BIT (UINT64_C(1) << 63)

typedef struct __attribute__((packed)) Item
{
	uint64_t word;
	uint32_t row;
} Item;

typedef struct Sorter
{
	const PmVector *keys;
	int				nkeys;
	Item		   *spare;
} Sorter;

/* The place in the key of the word that is being sorted. */
typedef struct Place
{
	int key;
	int word;
	int depth; /* words in all before it */
} Place;

/*
 * Of bytes, a word holds seven and then how many of those there are, or 8 if
 * more follow.  That sorts a prefix before what it is a prefix of.
 */
#define WORD_BYTES 7
#define MORE_BYTES 8

static inline uint64_t
key_word(const PmVector *key, int row, int word)
{
	PmBytes	 bytes;
	size_t	 left;
	uint64_t loaded = 0;

	if (key->storage == PM_STORAGE_INT64)
		return (uint64_t) key->int64s[row] ^ SIGN_BIT;
	if (key->storage == PM_STORAGE_INT128)
		return word == 0 ? (uint64_t) (key->int128s[row] >> 64) ^ SIGN_BIT
						 : (uint64_t) key->int128s[row];
	bytes = pm_vector_bytes(key, row);
	left = bytes.length - (size_t) word * WORD_BYTES;
	memcpy(&loaded, bytes.data + word * WORD_BYTES, pm_min(left, WORD_BYTES));
	return __builtin_bswap64(loaded) | pm_min(left, MORE_BYTES);
}

/* Where rows that tie on a word may still differ. */
static Place
next_place(const Sorter *sorter, Place place, uint64_t word)
{
	PmStorage storage = sorter->keys[place.key].storage;
	bool	  has_more = storage == PM_STORAGE_BYTES
							 ? (word & 0xff) == MORE_BYTES
							 : storage == PM_STORAGE_INT128 && place.word == 0;

	return has_more ? (Place){place.key, place.word + 1, place.depth + 1}
					: (Place){place.key + 1, 0, place.depth + 1};
}

/* A stable radix sort, on only the bytes in which the words differ. */
static void
sort_by_word(Item *items, Item *spare, int count)
{
	Item	*from = items;
	Item	*to = spare;
	uint64_t varying = 0;

	for (int i = 1; i < count; i++)
		varying |= items[i].word ^ items[0].word;
	for (int shift = 0; shift < 64; shift += 8)
	{
		int	  starts[256 + 1] = {0};
		Item *sorted = to;

		if ((varying >> shift & 0xff) == 0)
			continue;
		pm_check_interrupts();
		for (int i = 0; i < count; i++)
			starts[(from[i].word >> shift & 0xff) + 1]++;
		for (int i = 1; i < 256; i++)
			starts[i] += starts[i - 1];
		for (int i = 0; i < count; i++)
			to[starts[from[i].word >> shift & 0xff]++] = from[i];
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(Item));
}

static int
compare_rows(const Sorter *sorter, uint32_t a, uint32_t b)
{
	return pm_compare_keys(sorter->keys, (int) a, sorter->keys, (int) b,
						   sorter->nkeys);
}

static int
compare_items(const void *left, const void *right, void *sorter)
{
	const Item *a = left;
	const Item *b = right;
	int			order = compare_rows(sorter, a->row, b->row);

	return order ? order : pm_order(a->row, b->row);
}

static void
sort_items(Sorter *sorter, Item *items, int count, Place place)
{
	if (place.key == sorter->nkeys)
		return;
	if (count <= FEW_ROWS || place.depth == MOST_WORDS)
	{
		pm_check_interrupts();
		qsort_r(items, count, sizeof(Item), compare_items, sorter);
		return;
	}
	for (int i = 0; i < count; i++)
		items[i].word =
			key_word(&sorter->keys[place.key], (int) items[i].row, place.word);
	sort_by_word(items, sorter->spare, count);
	for (int first = 0, end = 0; first < count; first = end)
	{
		while (end < count && items[end].word == items[first].word)
			end++;
		if (end - first > 1)
			sort_items(sorter, items + first, end - first,
					   next_place(sorter, place, items[first].word));
	}
}

static bool
keys_ascend(const Sorter *sorter, const uint32_t *rows, int count)
{
	for (int i = 1; i < count; i++)
		if (compare_rows(sorter, rows[i - 1], rows[i]) >= 0)
			return false;
	return true;
}

int
pm_sort_unique(PmArena *scratch, const PmVector *keys, int nkeys,
			   uint32_t *rows, int count)
{
	Sorter sorter = {keys, nkeys};
	Item  *items;
	int	   kept = 0;

	if (keys_ascend(&sorter, rows, count))
		return count;
	items = pm_alloc(scratch, count * sizeof(Item));
	sorter.spare = pm_alloc(scratch, count * sizeof(Item));
	for (int i = 0; i < count; i++)
		items[i].row = rows[i];
	sort_items(&sorter, items, count, (Place){0});
	for (int i = 0; i < count; i++)
		if (i + 1 == count ||
			compare_rows(&sorter, items[i].row, items[i + 1].row) != 0)
			rows[kept++] = items[i].row;
	pm_free(items);
	pm_free(sorter.spare);
	return kept;
}
