/*
 * rivals.c
 *		Keeps Java Paimon's rename from replacing a file that we have created.
 *
 * Java commits NAME in three steps.  It writes ".NAME.UUID.tmp", tests that
 * NAME is absent, and moves the first over the second, whatever is there by
 * then.  If our file can still be replaced, the test came before we created it.
 * The temporary file came earlier yet, and stays until the move is complete.
 * So once a listing that follows our creation shows none, the danger is past.
 */
#include "write/commit/rivals.h"

#include "base/host.h"
#include "io/clock.h"
#include "io/write.h"
#include "write/commit/history.h"

/* Our own temporary files have shorter endings, and replace nothing. */
#define JAVA_ENDING "00000000-0000-0000-0000-000000000000.tmp"

#define PATIENCE (5 * PM_MICROS_PER_SECOND)

/* For a copy that an object store began just before its source was deleted. */
#define GRACE PM_MICROS_PER_SECOND

#define POLL_MS 50

static PmNames
find_rivals(PmArena *arena, const PmTarget *target, const char *kind,
			int64_t id)
{
	const char *prefix = pm_sprintf(arena, ".%s-%" PRId64 ".", kind, id);
	PmNames		names = pm_list_names(arena, target, kind, prefix);
	PmNames		paths = {0};

	for (int i = 0; i < names.count; i++)
		if (strlen(names.items[i]) == strlen(prefix) + strlen(JAVA_ENDING))
			*PM_PUSH(arena, paths) = pm_sprintf(
				arena, "%s/%s/%s", target->table->path, kind, names.items[i]);
	return paths;
}

static void
pause_for(int64_t micros)
{
	int64_t end = pm_clock_us() + micros;

	while (pm_clock_us() < end)
		pm_host_poll(NULL, 0, POLL_MS);
}

void
pm_outlast_rivals(const PmTarget *target, const char *kind, int64_t id)
{
	PmArena *arena = pm_arena_create(target->work, "paimon rivals");
	int64_t	 deadline = pm_clock_us() + PATIENCE;
	PmNames	 rivals;

	while ((rivals = find_rivals(arena, target, kind, id)).count > 0 &&
		   pm_clock_us() < deadline)
	{
		pm_arena_reset(arena);
		pause_for(POLL_MS * PM_MICROS_PER_MILLI);
	}

	/* Its writer has died or stalled.  Without the file, its move fails. */
	if (rivals.count > 0)
	{
		pm_delete_files(arena, target->table->store, rivals.items,
						rivals.count);
		pause_for(GRACE);
	}
	pm_arena_delete(arena);
}
