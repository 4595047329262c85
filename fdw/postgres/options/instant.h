/*
 * instant.h
 *		Reads a moment or a time zone as people type it.
 *
 * Text that could mean two moments is refused.  Each function returns NULL, or
 * else a sentence that says what is wrong.
 */
#ifndef PAIMON_OPTIONS_INSTANT_H
#define PAIMON_OPTIONS_INSTANT_H

#include "pgtime.h"

/* The sentence for text that means nothing, which adds little to a hint. */
extern const char paimon_unreadable[];

/*
 * Reads a timestamp, or a count since 1970.  One that names no zone is in the
 * zone given.  If that is NULL the text is a stored option: it is then in UTC,
 * and must mean the same moment on every day.
 */
extern const char *paimon_parse_instant(const char *text, pg_tz *zone,
										int64 *unix_ms);

/* Reads a zone as Java names it, and gives the name for pm_host_zone_offset. */
extern const char *paimon_parse_zone(const char *text, const char **zone);

#endif
