/*
 * host.c
 *		The host for a plain process: errors jump, and arenas use malloc.
 *
 * Every allocation is a malloc of its own, so that a sanitizer sees its bounds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/host.h"
#include "base/limits.h"
#include "unit.h"

typedef struct Link
{
	struct Link *previous;
	struct Link *next;
} Link;

typedef struct Callback
{
	struct Callback *next;
	void (*release)(void *);
	void *argument;
} Callback;

struct PmArena
{
	Link	  siblings;
	Link	  children;
	Link	  chunks;
	Callback *callbacks;
};

UnitError unit_error;
int		  unit_checks_until_cancel;

static UnitCatch   *catcher;
static PmFileScope *scope;
static Link			roots = {&roots, &roots};

static void
link_after(Link *head, Link *link)
{
	*link = (Link){head, head->next};
	head->next->previous = link;
	head->next = link;
}

static void
unlink_self(const Link *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
}

static void *
resize(void *memory, size_t size)
{
	memory = realloc(memory, size);
	if (memory == NULL)
		abort();
	return memory;
}

PmArena *
pm_arena_create(PmArena *parent, const char *name)
{
	PmArena *arena = resize(NULL, sizeof(PmArena));

	(void) name;
	link_after(parent ? &parent->children : &roots, &arena->siblings);
	arena->children = (Link){&arena->children, &arena->children};
	arena->chunks = (Link){&arena->chunks, &arena->chunks};
	arena->callbacks = NULL;
	return arena;
}

void
pm_arena_reset(PmArena *arena)
{
	for (Link *child = arena->children.next, *next; child != &arena->children;
		 child = next)
	{
		next = child->next;
		pm_arena_delete((PmArena *) child);
	}
	while (arena->callbacks != NULL)
	{
		Callback *callback = arena->callbacks;

		arena->callbacks = callback->next;
		callback->release(callback->argument);
	}
	for (Link *chunk = arena->chunks.next, *next; chunk != &arena->chunks;
		 chunk = next)
	{
		next = chunk->next;
		free(chunk);
	}
	arena->chunks = (Link){&arena->chunks, &arena->chunks};
}

void
pm_arena_delete(PmArena *arena)
{
	pm_arena_reset(arena);
	unlink_self(&arena->siblings);
	free(arena);
}

void
pm_arena_on_release(PmArena *arena, void (*release)(void *), void *argument)
{
	Callback *callback = pm_new(arena, Callback);

	*callback = (Callback){arena->callbacks, release, argument};
	arena->callbacks = callback;
}

/* The fuzzer has a limit of its own. */
void
pm_arena_bound(PmArena *arena)
{
	(void) arena;
}

static size_t
chunk_size(size_t size)
{
	if (size > PM_MAX_ALLOCATION)
		pm_error(PM_ERROR_LIMIT, "cannot allocate %zu bytes", size);
	return sizeof(Link) + size;
}

void *
pm_alloc(PmArena *arena, size_t size)
{
	Link *chunk = resize(NULL, chunk_size(size));

	link_after(&arena->chunks, chunk);
	return chunk + 1;
}

void *
pm_realloc(void *memory, size_t size)
{
	Link *chunk = resize((Link *) memory - 1, chunk_size(size));

	chunk->previous->next = chunk;
	chunk->next->previous = chunk;
	return chunk + 1;
}

void
pm_free(void *memory)
{
	if (memory == NULL)
		return;
	unlink_self((Link *) memory - 1);
	free((Link *) memory - 1);
}

void
unit_catch_begin(UnitCatch *inner)
{
	inner->outer = catcher;
	inner->scope = scope;
	catcher = inner;
}

void
unit_catch_end(const UnitCatch *inner)
{
	catcher = inner->outer;
	scope = inner->scope;
}

void
pm_host_raise(PmErrorCode code, const char *message, const char *detail,
			  const char *hint)
{
	unit_error.code = code;
	snprintf(unit_error.message, sizeof(unit_error.message), "%s", message);
	snprintf(unit_error.detail, sizeof(unit_error.detail), "%s",
			 detail ? detail : "");
	snprintf(unit_error.hint, sizeof(unit_error.hint), "%s", hint ? hint : "");
	if (catcher == NULL)
	{
		fprintf(stderr, "ERROR: %s\n", message);
		exit(1);
	}
	longjmp(catcher->target, 1);
}

bool
pm_host_try(void (*action)(void *argument), void *argument)
{
	return !RAISES(action(argument));
}

void
pm_scope_enter(PmFileScope *inner, const char *path)
{
	inner->link[0] = scope;
	inner->path = path;
	scope = inner;
}

void
pm_scope_leave(PmFileScope *inner)
{
	scope = inner->link[0];
}

const char *
pm_host_current_file(void)
{
	return scope ? scope->path : NULL;
}

void
pm_check_interrupts(void)
{
	if (unit_checks_until_cancel > 0 && --unit_checks_until_cancel == 0)
		pm_error(PM_ERROR_QUOTA, "cancelled");
}

void
pm_host_poll(struct pollfd *descriptors, int count, int timeout_ms)
{
	poll(descriptors, count, timeout_ms);
}

bool
pm_host_reserve_descriptor(void)
{
	return true;
}

void
pm_host_return_descriptor(void)
{
}

int32_t
pm_host_zone_offset(const char *zone, int64_t unix_seconds)
{
	time_t	  moment = unix_seconds;
	struct tm local;

	setenv("TZ", zone, 1);
	tzset();
	return localtime_r(&moment, &local) ? (int32_t) local.tm_gmtoff : 0;
}
