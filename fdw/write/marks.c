/*
 * marks.c
 *		Identifies rows by file and position, and marks those that are changed.
 *
 * A block takes a bit for each of its rows, once one of them is marked.
 */
#include "write/marks.h"

#include "base/bytes_set.h"

typedef struct BlockKey
{
	int64_t file;
	int64_t number; /* within the file */
} BlockKey;

typedef struct Block
{
	int		 file;
	uint8_t *bits;
} Block;

struct PmRowMarks
{
	PmArena			 *arena;
	PmBytesSet		  names;
	PM_ARRAY(int64_t) counts; /* by the number of a name */
	PmBytesSet		  keys;
	PM_ARRAY(Block)	  blocks; /* by the number of a key */
	int64_t			  total;

	/* Rows come in runs, so the last answer is usually the next too. */
	PmBuffer last_path;
	BlockKey last_key;
	int		 last_block;
};

PmRowMarks *
pm_marks_create(PmArena *arena)
{
	PmRowMarks *marks = pm_new(arena, PmRowMarks);

	marks->arena = arena;
	marks->names = pm_bytes_set(arena);
	marks->keys = pm_bytes_set(arena);
	marks->last_path = pm_buffer(arena);
	return marks;
}

static int
file_number(PmRowMarks *marks, const char *path)
{
	const char *slash = strrchr(path, '/');
	int			number = pm_bytes_set_add(&marks->names,
										  pm_cstring_bytes(slash ? slash + 1 : path));

	if (number == marks->counts.count)
		*PM_PUSH(marks->arena, marks->counts) = 0;
	return number;
}

PmRowId
pm_marks_identify(PmRowMarks *marks, const char *path, int64_t position)
{
	BlockKey *key = &marks->last_key;
	PmBytes	  text = pm_cstring_bytes(path);

	if (!pm_bytes_equal(text, pm_buffer_bytes(&marks->last_path)))
	{
		*key = (BlockKey){file_number(marks, path), -1};
		marks->last_path.length = 0;
		pm_buffer_append(&marks->last_path, text.data, text.length);
	}
	if (key->number != position / PM_MARK_BLOCK_ROWS)
	{
		key->number = position / PM_MARK_BLOCK_ROWS;
		marks->last_block =
			pm_bytes_set_add(&marks->keys, pm_bytes(key, sizeof(*key)));
		if (marks->last_block == marks->blocks.count)
			PM_PUSH(marks->arena, marks->blocks)->file = (int) key->file;
	}
	return (PmRowId){(uint32_t) marks->last_block,
					 (uint16_t) (position % PM_MARK_BLOCK_ROWS)};
}

bool
pm_marks_test(const PmRowMarks *marks, PmRowId id)
{
	const uint8_t *bits;

	pm_assert(id.block < (uint32_t) marks->blocks.count);
	bits = marks->blocks.items[id.block].bits;
	return bits != NULL && bits[id.offset / 8] >> id.offset % 8 & 1;
}

bool
pm_marks_set(PmRowMarks *marks, PmRowId id)
{
	Block *block = &marks->blocks.items[id.block];

	if (pm_marks_test(marks, id))
		return false;
	if (block->bits == NULL)
		block->bits =
			pm_new_array(marks->arena, uint8_t, PM_MARK_BLOCK_ROWS / 8);
	block->bits[id.offset / 8] |= 1 << id.offset % 8;
	marks->counts.items[block->file]++;
	marks->total++;
	return true;
}

int64_t
pm_marks_total(const PmRowMarks *marks)
{
	return marks->total;
}

int64_t
pm_marks_in_file(PmRowMarks *marks, const char *name)
{
	int number = file_number(marks, name);

	return marks->counts.items[number];
}
