/*
 * memo.h
 *		Answers from credential services and catalogs, kept for a while.
 *
 * A memo is a note in shared memory, so that a new backend or a parallel worker
 * need not ask again.  The process keeps a copy too, since a note may be too
 * long to keep, or the cache be turned off.
 */
#ifndef PM_IO_MEMO_H
#define PM_IO_MEMO_H

#include "base/cache.h"
#include "base/codec/json.h"

/* The newest memo under the key, or NULL if there is none as young as that. */
extern json_t *pm_memo_read(PmArena *arena, PmCacheKey key, int64_t max_age_ms);

/* Keeps the text of a JSON object.  Empty text forgets the memo. */
extern void pm_memo_write(PmArena *arena, PmCacheKey key, PmBytes text);

#endif
