/*
 * grouper.c
 *		Finds the group of each row of a batch, without hashing where it can.
 *
 * Most keys are dictionary codes, or numbers within a narrow window.  Together
 * they then make a small number, by which a directory gives the group.  Only
 * the first row with each number goes to the hash table.  The directory is kept
 * for as long as batches stay within the same dictionaries and windows.
 */
#include "scan/aggregate/grouper.h"

#define MAX_KEY_WORDS (1 + 2 * (PM_MAX_GROUP_KEYS + 1))

#define MAX_DIRECTORY_SIZE (128 * 1024)
#define NO_PLACE		   UINT32_MAX

/* Clearing a directory has to pay for itself within one batch. */
#define DIRECTORY_SIZE_PER_ROW 32
#define FREE_DIRECTORY_SIZE	   256

#define MEMO_SIZE		  4096
#define CALLS_BEFORE_MEMO 64

/* The codes of one key.  Digit 0 is NULL, and digit 1 is the first code. */
typedef struct Window
{
	uint64_t dictionary_id; /* 0 for numbers */
	int64_t	 first;
	uint64_t size;
} Window;

/* What a map gave for a code. */
typedef struct Memo
{
	int64_t code;
	int64_t number;
	bool	is_null;
	bool	is_known;
} Memo;

typedef struct Lane
{
	PmGroupKey		 key;
	int				 word;
	const PmOperand *values;
	const PmOperand *codes;
	Window			 window; /* of the directory */
	Window			 needed; /* by this batch */
	Memo			*memo;
	int64_t			 calls;
} Lane;

struct PmGrouper
{
	PmArena	 *arena;
	PmGroups *groups;
	int		  nlanes;
	Lane	 *lanes;
	int		  key_words;
	PmBuffer  keys;
	PmBuffer  directory;
	bool	  has_directory;
};

int
pm_key_words(const PmGroupKey *keys, int nkeys)
{
	int words = 1;

	for (int i = 0; i < nkeys; i++)
		words += pm_storage_words(keys[i].storage);
	return words;
}

PmGrouper *
pm_grouper_create(PmArena *arena, const PmGroupKey *keys, int nkeys,
				  PmGroupLayout layout, bool *is_text,
				  const PmGroupLimits *limits)
{
	PmGrouper *grouper = pm_new(arena, PmGrouper);

	grouper->arena = arena;
	grouper->nlanes = nkeys;
	grouper->lanes = pm_new_array(arena, Lane, nkeys);
	grouper->key_words = layout.key_words = pm_key_words(keys, nkeys);
	grouper->keys = grouper->directory = pm_buffer(arena);
	for (int i = 0; i < nkeys; i++)
	{
		grouper->lanes[i].key = keys[i];
		grouper->lanes[i].word = pm_key_words(keys, i);
		is_text[grouper->lanes[i].word] = keys[i].storage == PM_STORAGE_BYTES;
	}
	layout.is_text = is_text;
	grouper->groups = pm_groups_create(arena, &layout, limits);
	return grouper;
}

PmGroups *
pm_grouper_groups(const PmGrouper *grouper)
{
	return grouper->groups;
}

void
pm_grouper_spill_if_full(PmGrouper *grouper)
{
	if (pm_groups_spill_if_full(grouper->groups))
		grouper->has_directory = false;
}

PmValue
pm_grouper_key(const PmGrouper *grouper, const int64_t *row, int key)
{
	const Lane *lane = &grouper->lanes[key];

	return row[0] >> key & 1
			   ? PM_NULL
			   : pm_words_value(lane->key.storage, row + lane->word);
}

/* The key starts out as zeroes, which a NULL leaves as they are. */
static inline void
put_value(const PmGrouper *grouper, const Lane *lane, const PmValue *value,
		  int64_t *key)
{
	if (value->is_null)
		key[0] |= INT64_C(1) << (lane - grouper->lanes);
	else
		pm_value_to_words(lane->key.storage, value, key + lane->word);
}

uint32_t
pm_grouper_find(PmGrouper *grouper, const PmValue *values)
{
	int64_t key[MAX_KEY_WORDS];

	memset(key, 0, grouper->key_words * sizeof(int64_t));
	for (int i = 0; i < grouper->nlanes; i++)
	{
		const PmGroupKey *part = &grouper->lanes[i].key;
		PmValue			  value =
			  part->map ? part->map(part->argument, &values[i]) : values[i];

		put_value(grouper, &grouper->lanes[i], &value, key);
	}
	return pm_groups_find(grouper->groups, key);
}

/* One row's key.  A map from numbers to numbers is remembered. */
static inline PmValue
key_value(PmGrouper *grouper, Lane *lane, int i)
{
	PmValue value = pm_operand_value(lane->values, i);
	int64_t code;
	Memo   *memo;

	if (lane->key.map == NULL)
		return value;
	if (value.is_null || lane->codes->words != 1 ||
		lane->key.storage != PM_STORAGE_INT64 ||
		++lane->calls < CALLS_BEFORE_MEMO)
		return lane->key.map(lane->key.argument, &value);
	if (pm_unlikely(lane->memo == NULL))
		lane->memo = pm_new_array(grouper->arena, Memo, MEMO_SIZE);
	code = lane->codes->numbers[i];
	memo = &lane->memo[code & (MEMO_SIZE - 1)];
	if (!memo->is_known || memo->code != code)
	{
		value = lane->key.map(lane->key.argument, &value);
		*memo = (Memo){code, (int64_t) value.number, value.is_null, true};
	}
	return memo->is_null ? PM_NULL : pm_number_value(memo->number);
}

static void
assign_by_hashing(PmGrouper *grouper, int count, uint32_t *places)
{
	size_t	 words = grouper->key_words;
	size_t	 size = count * words * sizeof(int64_t);
	int64_t *keys = memset(pm_buffer_reserve(&grouper->keys, size), 0, size);

	for (Lane *lane = grouper->lanes; lane < grouper->lanes + grouper->nlanes;
		 lane++)
	{
		const PmOperand *values = lane->values;

		if (lane->key.map == NULL && lane->key.storage == PM_STORAGE_INT64 &&
			values->nulls == NULL)
			for (int i = 0, word = lane->word; i < count; i++)
				keys[i * words + word] = values->numbers[i];
		else
			for (int i = 0; i < count; i++)
			{
				PmValue value = key_value(grouper, lane, i);

				put_value(grouper, lane, &value, keys + i * words);
			}
	}
	pm_groups_find_many(grouper->groups, keys, count, places);
}

/* Finds the window that holds this batch's codes, if it is small enough. */
static bool
find_window(Lane *lane, int count)
{
	const PmOperand *codes = lane->codes;
	int64_t			 low;
	int64_t			 high;

	if (codes->words == 0)
	{
		lane->needed = (Window){codes->vector->dictionary_id, 0,
								(uint64_t) codes->vector->nentries};
		return codes->vector->codes != NULL;
	}
	if (codes->words > 1)
		return false;
	pm_operand_bounds(codes, count, &low, &high);
	if (low > high)
		lane->needed = (Window){0, lane->window.first, 0};
	else if ((uint64_t) high - (uint64_t) low < MAX_DIRECTORY_SIZE)
		lane->needed = (Window){0, low, (uint64_t) (high - low) + 1};
	return low > high || (uint64_t) high - (uint64_t) low < MAX_DIRECTORY_SIZE;
}

/* Windows are reckoned modulo 2^64, so their ends cannot overflow. */
static bool
window_holds(const Window *window, const Window *needed)
{
	uint64_t distance = (uint64_t) needed->first - (uint64_t) window->first;

	return window->dictionary_id == needed->dictionary_id &&
		   distance <= window->size && needed->size <= window->size - distance;
}

static bool
start_directory(PmGrouper *grouper, int count)
{
	uint64_t limit =
		pm_min(MAX_DIRECTORY_SIZE,
			   FREE_DIRECTORY_SIZE + DIRECTORY_SIZE_PER_ROW * count);
	uint64_t size = 1;

	grouper->has_directory = false;
	for (Lane *lane = grouper->lanes; lane < grouper->lanes + grouper->nlanes;
		 lane++)
	{
		/* Later batches will reach a little further. */
		uint64_t margin = lane->codes->words > 0 ? lane->needed.size / 16 : 0;

		lane->window = lane->needed;
		lane->window.first = (int64_t) ((uint64_t) lane->window.first - margin);
		lane->window.size += 2 * margin;
		size *= lane->window.size + 1;
		if (size > limit)
			return false;
	}
	memset(pm_buffer_reserve(&grouper->directory, size * sizeof(uint32_t)),
		   0xff, size * sizeof(uint32_t));
	grouper->has_directory = true;
	return true;
}

static bool
prepare_directory(PmGrouper *grouper, int count)
{
	bool is_good = grouper->has_directory;

	for (Lane *lane = grouper->lanes; lane < grouper->lanes + grouper->nlanes;
		 lane++)
	{
		if (!find_window(lane, count))
			return false;
		is_good &= window_holds(&lane->window, &lane->needed);
	}
	return is_good || start_directory(grouper, count);
}

static pm_always_inline uint32_t
with_digit(uint32_t number, uint32_t radix, uint32_t digit,
		   const uint8_t *nulls, int i)
{
	return number * radix + (nulls ? digit & ((uint32_t) nulls[i] - 1) : digit);
}

/* Appends one key's digit to each row's number. */
pm_kernel static void
add_digits(uint32_t *restrict numbers, const PmOperand *codes, Window window,
		   int count)
{
	uint32_t	   radix = (uint32_t) window.size + 1;
	uint32_t	   zero = (uint32_t) window.first - 1;
	const uint8_t *nulls = codes->nulls;

	if (codes->words == 1)
	{
		const int64_t *values = codes->numbers;

		for (int i = 0; i < count; i++)
			numbers[i] = with_digit(numbers[i], radix,
									(uint32_t) values[i] - zero, nulls, i);
	}
	else
	{
		const uint32_t *entries = codes->vector->codes;
		const uint16_t *rows = codes->selection.rows;

		for (int i = 0; i < count; i++)
			numbers[i] = with_digit(numbers[i], radix,
									entries[rows ? rows[i] : i] + 1, nulls, i);
	}
}

/* Gives the places, or gives up at the first number that has none. */
static bool
read_directory(const uint32_t *directory, const uint32_t *numbers, int count,
			   uint32_t *restrict places)
{
#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
		if (pm_unlikely((places[i] = directory[numbers[i]]) == NO_PLACE))
			return false;
	return true;
}

/* Appends a row's key to those that the hash table will be asked for. */
static __attribute__((noinline)) void
add_key(PmGrouper *grouper, int i)
{
	size_t	 size = grouper->key_words * sizeof(int64_t);
	int64_t *key = memset(pm_buffer_extend(&grouper->keys, size), 0, size);

	for (Lane *lane = grouper->lanes; lane < grouper->lanes + grouper->nlanes;
		 lane++)
	{
		PmValue value = key_value(grouper, lane, i);

		put_value(grouper, lane, &value, key);
	}
}

/* New numbers are looked up together, so that their cache misses overlap. */
static void
assign_by_directory(PmGrouper *grouper, int count, uint32_t *places)
{
	uint32_t *directory = (uint32_t *) grouper->directory.data;
	uint32_t  numbers[PM_BATCH_ROWS];
	uint32_t  new_numbers[PM_BATCH_ROWS];
	int		  nnew = 0;

	memset(numbers, 0, count * sizeof(uint32_t));
	for (Lane *lane = grouper->lanes; lane < grouper->lanes + grouper->nlanes;
		 lane++)
		add_digits(numbers, lane->codes, lane->window, count);
	if (read_directory(directory, numbers, count, places))
		return;

	for (int i = 0; i < count; i++)
		if (pm_unlikely(directory[numbers[i]] == NO_PLACE))
		{
			directory[numbers[i]] = 0;
			new_numbers[nnew++] = numbers[i];
			add_key(grouper, i);
		}
	pm_groups_find_many(grouper->groups, (const int64_t *) grouper->keys.data,
						nnew, places);
	grouper->keys.length = 0;
	for (int i = 0; i < nnew; i++)
		directory[new_numbers[i]] = places[i];
	read_directory(directory, numbers, count, places);
}

void
pm_grouper_assign(PmGrouper *grouper, const PmExprInput *input,
				  uint32_t *places)
{
	int count = input->selection.count;

	for (Lane *lane = grouper->lanes; lane < grouper->lanes + grouper->nlanes;
		 lane++)
	{
		lane->values = pm_expr_evaluate(lane->key.value, input);
		lane->codes = lane->key.code ? pm_expr_evaluate(lane->key.code, input)
									 : lane->values;
	}
	if (prepare_directory(grouper, count))
		assign_by_directory(grouper, count, places);
	else
		assign_by_hashing(grouper, count, places);
}
