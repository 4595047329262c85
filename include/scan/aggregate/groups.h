/*
 * groups.h
 *		A hash table of groups that stays within a memory limit.
 *
 * A group is a row of 64-bit words: its key, then its state.  Two words may
 * together be a text, which is a PmBytes whose data the table owns.
 */
#ifndef PM_SCAN_AGGREGATE_GROUPS_H
#define PM_SCAN_AGGREGATE_GROUPS_H

#include "base/types/vector.h"

/* Temporary files.  The host removes those that are left open. */
typedef struct PmTempFiles
{
	void *argument;
	void *(*create)(void *argument);
	void (*write)(void *file, const void *data, size_t size);
	void (*rewind)(void *file);

	/* Reads exactly that much, or returns false at the end of the file. */
	bool (*read)(void *file, void *data, size_t size);
	void (*close)(void *argument, void *file);
} PmTempFiles;

typedef struct PmGroups PmGroups;

typedef struct PmGroupLayout
{
	int			   key_words;
	int			   words;
	const bool	  *is_text; /* for each word: does a text begin there? */
	const int64_t *empty;	/* the row of a new group, but for its key */

	/* Adds the state of one row to that of another with the same key. */
	void (*merge)(void *argument, PmGroups *groups, int64_t *into,
				  const int64_t *from);
	void *argument;
} PmGroupLayout;

typedef struct PmSpillCounters
{
	int64_t peak_memory;
	int64_t bytes_written;
} PmSpillCounters;

typedef struct PmGroupLimits
{
	int64_t			 memory;
	PmTempFiles		 files;
	PmSpillCounters *counters;
} PmGroupLimits;

static inline PmBytes *
pm_word_text(const int64_t *word)
{
	return (PmBytes *) word;
}

/* Copies both structs, but not the layout's arrays. */
extern PmGroups *pm_groups_create(PmArena *arena, const PmGroupLayout *layout,
								  const PmGroupLimits *limits);

/*
 * Finds or adds the group of a key, or of each of "count" keys that lie end to
 * end.  Its place is its distance in words from pm_groups_rows(), which may
 * change when a group is added.
 */
extern uint32_t pm_groups_find(PmGroups *groups, const int64_t *key);
extern void		pm_groups_find_many(PmGroups *groups, const int64_t *keys,
									int count, uint32_t *places);
extern int64_t *pm_groups_rows(const PmGroups *groups);
extern size_t	pm_groups_count(const PmGroups *groups);

/* Replaces a text in a group's state by a copy of the bytes. */
extern void pm_groups_set_text(PmGroups *groups, int64_t *word, PmBytes bytes);

/*
 * If the groups take more than the limit, moves them to temporary files and
 * returns true.  Every place is then void.
 */
extern bool pm_groups_spill_if_full(PmGroups *groups);

/*
 * Returns each group once, until the next call, and then NULL.  Nothing may be
 * added after the first call.
 */
extern const int64_t *pm_groups_next(PmGroups *groups);

#endif
