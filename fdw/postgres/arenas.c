/*
 * arenas.c
 *		Gives the lower layers memory contexts, and bounds what a scan takes.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "utils/memutils.h"

#include "base/error.h"
#include "base/limits.h"
#include "postgres/host.h"
#include "postgres/options/settings.h"

/* Summing a scan's contexts is slow, so it is done once per this many bytes. */
#define CHECK_INTERVAL ((size_t) (8 * PM_MB))

/* The C library may keep twice this much memory that we have freed. */
#define KEPT_BLOCK_SIZE ((size_t) (8 * PM_MB))

StaticAssertDecl(PM_MAX_ALLOCATION <= MaxAllocSize,
				 "palloc would refuse an allocation that we allow");

/* The identifier of a bounded context.  It is compared by address. */
static const char bounded_mark[] = "within paimon_fdw.max_scan_memory";

static size_t unchecked_bytes;

PmArena *
pm_arena_create(PmArena *parent, const char *name)
{
	return paimon_arena(AllocSetContextCreateInternal(
		parent ? paimon_context(parent) : TopMemoryContext, name,
		ALLOCSET_DEFAULT_SIZES));
}

void
pm_arena_reset(PmArena *arena)
{
	MemoryContextReset(paimon_context(arena));
}

void
pm_arena_delete(PmArena *arena)
{
	MemoryContextDelete(paimon_context(arena));
}

void
pm_arena_on_release(PmArena *arena, void (*release)(void *), void *argument)
{
	MemoryContextCallback *callback = MemoryContextAllocExtended(
		paimon_context(arena), sizeof(*callback), MCXT_ALLOC_NO_OOM);

	if (callback == NULL)
	{
		/* Nothing else knows of the resource yet. */
		release(argument);
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory");
	}
	callback->func = release;
	callback->arg = argument;
	MemoryContextRegisterResetCallback(paimon_context(arena), callback);
}

void
pm_arena_bound(PmArena *arena)
{
	MemoryContextSetIdentifier(paimon_context(arena), bounded_mark);
}

/* The outermost bounded context that holds this one, or NULL. */
static MemoryContext
bounded_ancestor(MemoryContext context)
{
	MemoryContext found = NULL;

	for (; context != NULL; context = context->parent)
	{
		if (context->ident == bounded_mark)
			found = context;
	}
	return found;
}

/*
 * glibc gives freed memory back to the kernel once it has twice the largest
 * block that was ever freed.  A statement that decodes a few pages of a
 * megabyte would then pay for hundreds of page faults each time.  Freeing one
 * larger block puts the backend where any large sort would have put it.
 */
static void
keep_freed_memory(void)
{
	static bool is_done;

	if (!is_done)
	{
		void *volatile block = malloc(KEPT_BLOCK_SIZE);

		free(block);
		is_done = true;
	}
}

/* Raises if that many more bytes would take the context past a limit. */
static void
check_memory_limit(MemoryContext context, size_t size)
{
	MemoryContext bounded = bounded_ancestor(context);

	unchecked_bytes = 0;
	keep_freed_memory();

	/* palloc would call this an internal error. */
	if (size > PM_MAX_ALLOCATION)
		pm_error(PM_ERROR_LIMIT, "cannot allocate %zu bytes at once", size);
	if (bounded != NULL && paimon_max_scan_memory > 0 &&
		MemoryContextMemAllocated(bounded, true) + size >
			(size_t) paimon_max_scan_memory * PM_KB)
		pm_error_with(
			PM_ERROR_QUOTA, NULL, "Select fewer columns, or raise the setting.",
			"scan would take more memory than paimon_fdw.max_scan_memory (%d kB)",
			paimon_max_scan_memory);
}

static inline bool
is_check_due(size_t size)
{
	unchecked_bytes += Min(size, CHECK_INTERVAL);
	return unchecked_bytes >= CHECK_INTERVAL;
}

void *
pm_alloc(PmArena *arena, size_t size)
{
	if (unlikely(is_check_due(size)))
		check_memory_limit(paimon_context(arena), size);
	return MemoryContextAlloc(paimon_context(arena), size);
}

void *
pm_realloc(void *memory, size_t size)
{
	if (unlikely(is_check_due(size)))
		check_memory_limit(GetMemoryChunkContext(memory), size);
	return repalloc(memory, size);
}

void
pm_free(void *memory)
{
	if (memory != NULL)
		pfree(memory);
}
