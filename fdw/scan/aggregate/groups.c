/*
 * groups.c
 *		The hash table of groups, and how it spills.
 *
 * Rows lie end to end in one buffer.  An open-addressing index holds the high
 * half of each row's hash beside its place.
 *
 * A full table is written out to FANOUT files, by five bits from the low half
 * of the hash, and starts again empty.  In the end each file is read back and
 * its rows merged; one that is still too large splits by the next five bits.
 * A file is a series of blocks, each with two sizes, some rows and their texts.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/host.h"
#include "scan/aggregate/groups.h"

#define FANOUT_BITS 5
#define FANOUT		(1 << FANOUT_BITS)
#define MAX_LEVEL	(32 / FANOUT_BITS)

#define BLOCK_SIZE		   (32 * PM_KB)
#define INTERRUPT_INTERVAL 65536
#define FIRST_INDEX_BITS   4
#define PREFETCH_DISTANCE  32

/* Splitting fewer groups than this, however large, frees nothing for long. */
#define MIN_SPILLED_GROUPS 64

/* Keeps the rows, and the index, well within one allocation. */
#define MAX_MEMORY (512 * PM_MB)

/* About what an allocator adds to a text. */
#define TEXT_OVERHEAD 24

typedef struct Slot
{
	uint32_t tag; /* 0 if the slot is free */
	uint32_t place;
} Slot;

typedef struct SpilledFile
{
	void *file;
	int	  level;
} SpilledFile;

struct PmGroups
{
	PmArena		 *arena;
	PmGroupLayout layout;
	PmGroupLimits limits;
	bool		  has_key_text;
	bool		  has_text;

	PmBuffer rows;
	size_t	 count;
	Slot	*index;
	int		 index_bits;
	PmArena *texts;
	int64_t	 text_memory;

	int					  level; /* how often the rows here have been split */
	void				 *files[FANOUT]; /* to which they spill */
	bool				  has_spilled;
	PM_ARRAY(SpilledFile) waiting;
	PmBuffer			  block;
	size_t				  returned;
};

PmGroups *
pm_groups_create(PmArena *arena, const PmGroupLayout *layout,
				 const PmGroupLimits *limits)
{
	PmGroups *groups = pm_new(arena, PmGroups);

	groups->arena = arena;
	groups->layout = *layout;
	groups->limits = *limits;
	groups->rows = groups->block = pm_buffer(arena);
	groups->index_bits = FIRST_INDEX_BITS;
	groups->index = pm_new_array(arena, Slot, (1 << FIRST_INDEX_BITS) + 1);
	for (int word = 0; word < layout->words; word++)
	{
		groups->has_text |= layout->is_text[word];
		groups->has_key_text |=
			layout->is_text[word] && word < layout->key_words;
	}
	if (groups->has_text)
		groups->texts = pm_arena_create(arena, "paimon group texts");
	return groups;
}

int64_t *
pm_groups_rows(const PmGroups *groups)
{
	return (int64_t *) groups->rows.data;
}

size_t
pm_groups_count(const PmGroups *groups)
{
	return groups->count;
}

static pm_always_inline uint64_t
hash_key(const PmGroups *groups, const int64_t *key, bool has_text)
{
	uint64_t hash = 0;

	for (int word = 0; word < groups->layout.key_words; word++)
	{
		uint64_t  bits = (uint64_t) key[word];
		PmUint128 product;

		if (has_text && groups->layout.is_text[word])
		{
			const PmBytes *text = pm_word_text(&key[word++]);

			bits = XXH3_64bits(text->data, text->length);
		}
		product = (PmUint128) (hash ^ bits ^ XXH_PRIME64_2) * XXH_PRIME64_1;
		hash = (uint64_t) product ^ (uint64_t) (product >> 64);
	}
	return hash;
}

static pm_always_inline bool
keys_equal(const PmGroups *groups, const int64_t *a, const int64_t *b,
		   bool has_text)
{
	for (int word = 0; word < groups->layout.key_words; word++)
	{
		if (has_text && groups->layout.is_text[word])
		{
			if (!pm_bytes_equal(*pm_word_text(&a[word]),
								*pm_word_text(&b[word])))
				return false;
			word++;
		}
		else if (a[word] != b[word])
			return false;
	}
	return true;
}

static inline uint32_t
tag_of(uint64_t hash)
{
	return (uint32_t) (hash >> 32) | 1;
}

static inline size_t
home_of(const PmGroups *groups, uint32_t tag)
{
	return tag >> (32 - groups->index_bits);
}

static void
grow_index(PmGroups *groups)
{
	Slot  *old = groups->index;
	size_t size = (size_t) 1 << groups->index_bits;

	groups->index = pm_new_array(groups->arena, Slot, 2 * size + 1);
	groups->index_bits++;
	for (size_t i = 0; i < size; i++)
	{
		if (i % INTERRUPT_INTERVAL == 0)
			pm_check_interrupts();
		if (old[i].tag != 0)
		{
			size_t at = home_of(groups, old[i].tag);

			while (groups->index[at].tag != 0)
				at = (at + 1) & (2 * size - 1);
			groups->index[at] = old[i];
		}
	}
	pm_free(old);
}

static PmBytes
copy_text(PmGroups *groups, PmBytes bytes)
{
	groups->text_memory += (int64_t) bytes.length + TEXT_OVERHEAD;
	return pm_bytes_copy(groups->texts, bytes);
}

void
pm_groups_set_text(PmGroups *groups, int64_t *word, PmBytes bytes)
{
	PmBytes *text = pm_word_text(word);

	if (text->data != NULL)
	{
		groups->text_memory -= (int64_t) text->length + TEXT_OVERHEAD;
		pm_free((void *) text->data);
	}
	*text = copy_text(groups, bytes);
}

static inline uint32_t
add_group(PmGroups *groups, Slot *slot, uint32_t tag, const int64_t *key)
{
	const PmGroupLayout *layout = &groups->layout;
	uint32_t place = (uint32_t) (groups->rows.length / sizeof(int64_t));
	int64_t *row =
		pm_buffer_extend(&groups->rows, layout->words * sizeof(int64_t));

	for (int word = 0; word < layout->words; word++)
		row[word] = word < layout->key_words ? key[word] : layout->empty[word];
	for (int word = 0; groups->has_key_text && word < layout->key_words; word++)
		if (layout->is_text[word])
			*pm_word_text(&row[word]) =
				copy_text(groups, *pm_word_text(&key[word]));
	*slot = (Slot){tag, place};
	if (++groups->count > (size_t) 5 << (groups->index_bits - 3))
		grow_index(groups);
	return place;
}

static pm_always_inline uint32_t
find_tagged(PmGroups *groups, const int64_t *key, uint32_t tag, bool has_text)
{
	size_t mask = ((size_t) 1 << groups->index_bits) - 1;

	for (size_t at = home_of(groups, tag);; at = (at + 1) & mask)
	{
		Slot *slot = &groups->index[at];

		if (slot->tag == tag &&
			keys_equal(groups, pm_groups_rows(groups) + slot->place, key,
					   has_text))
			return slot->place;
		if (slot->tag == 0)
			return add_group(groups, slot, tag, key);
	}
}

/* The places first hold the tags, by which slots and rows are fetched ahead. */
static pm_always_inline void
find_many(PmGroups *groups, const int64_t *keys, size_t stride, int count,
		  uint32_t *places, bool has_text)
{
	for (int i = 0; i < count; i++)
		places[i] = tag_of(hash_key(groups, keys + i * stride, has_text));
	for (int i = 0; i < count; i++)
	{
		if (i + PREFETCH_DISTANCE < count && groups->count > 0)
		{
			uint32_t	tag = places[i + PREFETCH_DISTANCE / 2];
			const Slot *sooner = &groups->index[home_of(groups, tag)];

			/*
			 * Many a key lies just after its home; the index has a slot to
			 * spare.
			 */
			sooner += sooner->tag != tag;
			__builtin_prefetch(
				&groups->index[home_of(groups, places[i + PREFETCH_DISTANCE])]);
			__builtin_prefetch(pm_groups_rows(groups) + sooner->place);
			__builtin_prefetch(pm_groups_rows(groups) + sooner->place +
							   groups->layout.words - 1);
		}
		places[i] = find_tagged(groups, keys + i * stride, places[i], has_text);
	}
}

static void
find_strided(PmGroups *groups, const int64_t *keys, size_t stride, int count,
			 uint32_t *places)
{
	if (groups->has_key_text)
		find_many(groups, keys, stride, count, places, true);
	else
		find_many(groups, keys, stride, count, places, false);
}

void
pm_groups_find_many(PmGroups *groups, const int64_t *keys, int count,
					uint32_t *places)
{
	find_strided(groups, keys, groups->layout.key_words, count, places);
}

uint32_t
pm_groups_find(PmGroups *groups, const int64_t *key)
{
	uint32_t place;

	find_strided(groups, key, 0, 1, &place);
	return place;
}

static void
clear(PmGroups *groups)
{
	groups->rows.length = 0;
	groups->count = groups->returned = 0;
	groups->text_memory = 0;
	memset(groups->index, 0, sizeof(Slot) << groups->index_bits);
	if (groups->has_text)
		pm_arena_reset(groups->texts);
}

/* Writes out the rows that have gathered, then their texts. */
static void
write_block(PmGroups *groups, int part, PmBuffer *rows, PmBuffer *texts)
{
	const PmTempFiles *files = &groups->limits.files;
	size_t			   sizes[2] = {rows->length, texts->length};

	if (groups->files[part] == NULL)
		groups->files[part] = files->create(files->argument);
	files->write(groups->files[part], sizes, sizeof(sizes));
	files->write(groups->files[part], rows->data, rows->length);
	if (texts->length > 0)
		files->write(groups->files[part], texts->data, texts->length);
	groups->limits.counters->bytes_written +=
		(int64_t) (rows->length + texts->length);
	rows->length = texts->length = 0;
	pm_check_interrupts();
}

/*
 * Chains the rows of each part, through the index, which is no longer needed.
 * A link is a row's number plus one.
 */
static const uint32_t *
chain_parts(PmGroups *groups, uint32_t *first)
{
	uint32_t *next = (uint32_t *) groups->index;

	for (size_t i = groups->count; i-- > 0;)
	{
		const int64_t *row = pm_groups_rows(groups) + i * groups->layout.words;
		uint64_t	   hash = hash_key(groups, row, groups->has_key_text);
		int part = (int) (hash >> groups->level * FANOUT_BITS) & (FANOUT - 1);

		if (i % INTERRUPT_INTERVAL == 0)
			pm_check_interrupts();
		next[i] = first[part];
		first[part] = (uint32_t) i + 1;
	}
	return next;
}

static void
spill(PmGroups *groups)
{
	const PmGroupLayout *layout = &groups->layout;
	uint32_t			 first[FANOUT] = {0};
	const uint32_t		*next = chain_parts(groups, first);
	PmBuffer			 rows = pm_buffer(groups->arena);
	PmBuffer			 texts = pm_buffer(groups->arena);

	for (int part = 0; part < FANOUT; part++)
		for (uint32_t link = first[part]; link != 0; link = next[link - 1])
		{
			const int64_t *row =
				pm_groups_rows(groups) + (size_t) (link - 1) * layout->words;

			pm_buffer_append(&rows, row, layout->words * sizeof(int64_t));
			for (int word = 0; groups->has_text && word < layout->words; word++)
				if (layout->is_text[word])
					pm_buffer_append(&texts, pm_word_text(&row[word])->data,
									 pm_word_text(&row[word])->length);
			if (next[link - 1] == 0 || rows.length + texts.length >= BLOCK_SIZE)
				write_block(groups, part, &rows, &texts);
		}
	pm_buffer_free(&rows);
	pm_buffer_free(&texts);
	groups->has_spilled = true;
	clear(groups);
}

bool
pm_groups_spill_if_full(PmGroups *groups)
{
	/* An index that was left large by earlier rows is no reason to spill. */
	int64_t memory =
		(int64_t) (groups->rows.length + 2 * groups->count * sizeof(Slot)) +
		groups->text_memory;
	PmSpillCounters *counters = groups->limits.counters;

	counters->peak_memory = pm_max(counters->peak_memory, memory);
	if (memory <= pm_min(groups->limits.memory, MAX_MEMORY) ||
		groups->count < MIN_SPILLED_GROUPS || groups->level >= MAX_LEVEL)
		return false;
	spill(groups);
	return true;
}

/* Points the texts of rows that were read back at the bytes behind them. */
static void
attach_texts(const PmGroupLayout *layout, int64_t *rows, int count)
{
	const uint8_t *bytes =
		(const uint8_t *) (rows + (size_t) count * layout->words);

	for (size_t at = 0; at < (size_t) count * layout->words; at++)
		if (layout->is_text[at % layout->words] &&
			pm_word_text(&rows[at])->data != NULL)
		{
			pm_word_text(&rows[at])->data = bytes;
			bytes += pm_word_text(&rows[at])->length;
		}
}

static void
merge_block(PmGroups *groups, int64_t *rows, int count)
{
	const PmGroupLayout *layout = &groups->layout;
	uint32_t			 places[BLOCK_SIZE / sizeof(int64_t)];

	if (groups->has_text)
		attach_texts(layout, rows, count);
	find_strided(groups, rows, layout->words, count, places);
	for (int i = 0; layout->merge != NULL && i < count; i++)
		layout->merge(layout->argument, groups,
					  pm_groups_rows(groups) + places[i],
					  rows + (size_t) i * layout->words);
}

static void
load(PmGroups *groups, SpilledFile spilled)
{
	const PmTempFiles *files = &groups->limits.files;
	size_t			   sizes[2];

	clear(groups);
	groups->level = spilled.level;
	files->rewind(spilled.file);
	while (files->read(spilled.file, sizes, sizeof(sizes)))
	{
		int64_t *rows = pm_buffer_reserve(&groups->block, sizes[0] + sizes[1]);

		if (!files->read(spilled.file, rows, sizes[0] + sizes[1]))
			pm_error(PM_ERROR_IO, "temporary file ends unexpectedly");
		merge_block(groups, rows,
					(int) (sizes[0] / sizeof(int64_t) / groups->layout.words));
		pm_groups_spill_if_full(groups);
		pm_check_interrupts();
	}
	files->close(files->argument, spilled.file);
}

/* Sends the rest after the rows that have spilled, and queues their files. */
static void
finish_spilling(PmGroups *groups)
{
	spill(groups);
	for (int part = 0; part < FANOUT; part++)
		if (groups->files[part] != NULL)
			*PM_PUSH(groups->arena, groups->waiting) =
				(SpilledFile){groups->files[part], groups->level + 1};
	memset(groups->files, 0, sizeof(groups->files));
	groups->has_spilled = false;
}

const int64_t *
pm_groups_next(PmGroups *groups)
{
	for (;;)
	{
		if (groups->has_spilled)
			finish_spilling(groups);
		if (groups->returned < groups->count)
			return pm_groups_rows(groups) +
				   groups->returned++ * groups->layout.words;
		if (groups->waiting.count == 0)
			return NULL;
		load(groups, groups->waiting.items[--groups->waiting.count]);
	}
}
