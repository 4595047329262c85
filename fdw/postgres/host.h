/*
 * host.h
 *		Where the server's memory, text and time meet those of the lower layers.
 */
#ifndef PAIMON_HOST_H
#define PAIMON_HOST_H

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "base/arena.h"
#include "base/types/type.h"

/* PostgreSQL counts from 2000, and Paimon from 1970. */
#define PAIMON_EPOCH_DAYS	(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define PAIMON_EPOCH_MICROS (PAIMON_EPOCH_DAYS * PM_MICROS_PER_DAY)

/* A snapshot's time, or 0 if a timestamp cannot hold it. */
static inline TimestampTz
paimon_commit_time(int64 unix_ms)
{
	if (unix_ms <= 0 || unix_ms >= END_TIMESTAMP / 1000)
		return 0;
	return unix_ms * 1000 - PAIMON_EPOCH_MICROS;
}

/* Arenas are memory contexts. */
static inline PmArena *
paimon_arena(MemoryContext context)
{
	return (PmArena *) context;
}

static inline MemoryContext
paimon_context(PmArena *arena)
{
	return (MemoryContext) arena;
}

/*
 * The lower layers hold names in UTF-8.  These convert from and to the
 * database's encoding, and may return their argument.
 */
extern const char *paimon_to_utf8(const char *text);
extern const char *paimon_from_utf8(const char *text);

/* Like paimon_from_utf8, for messages: it gives "?" where that might raise. */
extern const char *paimon_printable(const char *text);

/* Seconds by which a zone is ahead of UTC at a Unix time. */
extern int32 paimon_zone_offset(const pg_tz *zone, int64 unix_seconds);

/* Does pm_host_zone_offset() know this zone? */
extern bool paimon_zone_is_known(const char *zone);

#endif
