/*
 * memo.c
 *		Keeps short-lived answers in shared memory and in the process.
 *
 * A memo's bytes are the time it was written, and then its text.
 */
#include "base/buffer.h"
#include "base/codec/cursor.h"
#include "io/clock.h"
#include "io/memo.h"

#define MAX_COPIES	  128
#define MAX_COPY_SIZE PM_MB

typedef struct Copy
{
	PmCacheKey key;
	PmBytes	   memo;
} Copy;

static PmArena *copies_arena;
static Copy		copies[MAX_COPIES];
static int		next_to_replace;

static Copy *
find_copy(PmCacheKey key)
{
	for (int i = 0; i < MAX_COPIES; i++)
	{
		if (copies[i].key.low == key.low && copies[i].key.high == key.high)
			return &copies[i];
	}
	return NULL;
}

static int64_t
written_at(PmBytes memo)
{
	return memo.length >= sizeof(int64_t) ? (int64_t) pm_load_le64(memo.data)
										  : -1;
}

json_t *
pm_memo_read(PmArena *arena, PmCacheKey key, int64_t max_age_ms)
{
	const Copy *copy = find_copy(key);
	PmBytes		memo = copy ? copy->memo : pm_bytes(NULL, 0);
	PmBytes		note;

	if (pm_note_read(arena, key, &note) && written_at(note) > written_at(memo))
		memo = note;
	if (memo.length <= sizeof(int64_t) ||
		(pm_clock_us() - written_at(memo)) / PM_MICROS_PER_MILLI >= max_age_ms)
		return NULL;
	return pm_json_parse(arena, pm_bytes_slice(memo, sizeof(int64_t),
											   memo.length - sizeof(int64_t)));
}

void
pm_memo_write(PmArena *arena, PmCacheKey key, PmBytes text)
{
	PmBuffer memo = pm_buffer(arena);
	int64_t	 now = pm_clock_us();
	Copy	*copy = find_copy(key);

	pm_buffer_append(&memo, &now, sizeof(now));
	if (text.length <= MAX_COPY_SIZE)
		pm_buffer_append(&memo, text.data, text.length);
	pm_note_write(key, pm_buffer_bytes(&memo));

	if (copies_arena == NULL)
		copies_arena = pm_arena_create(NULL, "paimon_fdw memos");
	if (copy == NULL)
	{
		copy = &copies[next_to_replace];
		next_to_replace = (next_to_replace + 1) % MAX_COPIES;
	}
	pm_free((void *) copy->memo.data);
	*copy = (Copy){key, {0}};
	copy->memo = pm_bytes_copy(copies_arena, pm_buffer_bytes(&memo));
}
