/*
 * arena.h
 *		Memory by lifetime.  In a backend an arena is a MemoryContext.
 *
 * No allocation returns NULL: it raises, as does one past PM_MAX_ALLOCATION.
 */
#ifndef PM_BASE_ARENA_H
#define PM_BASE_ARENA_H

#include "base/base.h"

typedef struct PmArena PmArena;

/*
 * The host provides this group.  A NULL parent gives an arena that lasts until
 * it is deleted or the process ends.  The name must be a string constant.
 * Resetting or deleting an arena deletes its children first, then runs its
 * release callbacks, newest first; those must not raise.
 */
extern PmArena *pm_arena_create(PmArena *parent, const char *name);
extern void		pm_arena_reset(PmArena *arena);
extern void		pm_arena_delete(PmArena *arena);
extern void		pm_arena_on_release(PmArena *arena, void (*release)(void *),
									void	*argument);
extern void	   *pm_alloc(PmArena *arena, size_t size);
extern void	   *pm_realloc(void *memory, size_t size);
extern void		pm_free(void *memory); /* NULL is allowed */

/*
 * The host's too.  From now on, an allocation in the arena or its descendants
 * may raise once they hold, together, more than the host allows one scan.
 */
extern void pm_arena_bound(PmArena *arena);

/* Zeroed room for an array, with its size checked for overflow. */
extern void *pm_alloc_zeroed(PmArena *arena, size_t count, size_t size);

#define pm_new(arena, type) ((type *) pm_alloc_zeroed(arena, 1, sizeof(type)))
#define pm_new_array(arena, type, count) \
	((type *) pm_alloc_zeroed(arena, count, sizeof(type)))

/* Copies into the arena.  The copy of bytes is followed by a NUL. */
extern PmBytes pm_bytes_copy(PmArena *arena, PmBytes bytes);
extern char	  *pm_bytes_cstring(PmArena *arena, PmBytes bytes);
extern char	  *pm_strdup(PmArena *arena, const char *text);
extern char	  *pm_sprintf(PmArena *arena, const char *format, ...)
	pm_printf(2, 3);

/*
 * A growing array of any type; all zeroes is an empty one.  PM_PUSH adds a
 * zeroed item and returns its address, good until the next push.
 */
#define PM_ARRAY(type) \
	struct \
	{ \
		type *items; \
		int	  count; \
		int	  capacity; \
	}

#define PM_PUSH(arena, array) \
	((array).count == (array).capacity \
		 ? (void) ((array).items = \
					   pm_array_grow(arena, (array).items, &(array).capacity, \
									 sizeof(*(array).items))) \
		 : (void) 0, \
	 memset(&(array).items[(array).count], 0, sizeof(*(array).items)), \
	 &(array).items[(array).count++])

/* Doubles the room of a PM_ARRAY. */
extern void *pm_array_grow(PmArena *arena, void *items, int *capacity,
						   size_t item_size);

#endif
