/*
 * option_values.c
 *		Reads the values of options and settings as people type them.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <limits.h>
#include <math.h>

#include "parser/scansup.h"
#include "utils/datetime.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "postgres/host.h"
#include "postgres/options/option_values.h"

#define DIGITS "0123456789"

/* Fewer digits than this spell a date, such as 20260131. */
#define MIN_EPOCH_DIGITS 12

#define MAX_TYPO_DISTANCE 4

const char *
paimon_trim(const char *text)
{
	size_t length;

	while (scanner_isspace(*text))
		text++;
	length = strlen(text);
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	return text[length] == '\0' ? text : pnstrdup(text, length);
}

bool
paimon_parse_positive(const char *text, int64 *number)
{
	char *end;

	errno = 0;
	*number = strtoll(text, &end, 10);
	return errno == 0 && end != text && *end == '\0' && *number > 0;
}

/*
 * Splits a timestamp into its fields.  Without "west" to take the offset, one
 * that names a zone fails.
 */
static bool
decode_timestamp(const char *text, struct pg_tm *tm, fsec_t *fsec, int *west)
{
	char  room[MAXDATELEN + MAXDATEFIELDS];
	char *fields[MAXDATEFIELDS];
	int	  types[MAXDATEFIELDS];
	int	  count;
	int	  kind;

	return ParseDateTime(text, room, sizeof(room), fields, types, MAXDATEFIELDS,
						 &count) == 0 &&
		   paimon_decode_datetime(fields, types, count, &kind, tm, fsec,
								  west) == 0 &&
		   kind == DTK_DATE;
}

bool
paimon_parse_instant(const char *text, pg_tz *zone, int64 *unix_ms)
{
	struct pg_tm tm;
	fsec_t		 fsec;
	int			 west;
	Timestamp	 instant;

	text = paimon_trim(text);
	if (strspn(text, DIGITS) >= MIN_EPOCH_DIGITS)
		return paimon_parse_positive(text, unix_ms);

	if (decode_timestamp(text, &tm, &fsec, NULL))
		west = zone ? DetermineTimeZoneOffset(&tm, zone) : 0;
	else if (!decode_timestamp(text, &tm, &fsec, &west))
		return false;
	if (tm2timestamp(&tm, fsec, &west, &instant) != 0)
		return false;
	*unix_ms = pm_floor_div(instant, 1000) + PAIMON_EPOCH_MICROS / 1000;
	return true;
}

bool
paimon_parse_duration(const char *text, int64 *ms)
{
	static const struct
	{
		const char *names[5];
		int			ms;
	} units[] = {
		{{"", "ms", "millisecond", "milliseconds"}, 1},
		{{"s", "sec", "second", "seconds"}, 1000},
		{{"m", "min", "minute", "minutes"}, 1000 * SECS_PER_MINUTE},
		{{"h", "hour", "hours"}, 1000 * SECS_PER_HOUR},
		{{"d", "day", "days"}, 1000 * SECS_PER_DAY},
	};
	char	   *end;
	double		amount = strtod(text, &end);
	const char *unit = paimon_trim(end);

	if (end == text || !(amount >= 0 && amount <= INT_MAX))
		return false;
	for (int i = 0; i < pm_lengthof(units); i++)
		for (const char *const *name = units[i].names; *name != NULL; name++)
			if (pg_strcasecmp(unit, *name) == 0)
			{
				*ms = (int64) rint(amount * units[i].ms);
				return true;
			}
	return false;
}

bool
paimon_parse_shard(const char *text, int *shard, int *nshards)
{
	const char *slash = strchr(text, '/');
	int64		number;
	int64		count;

	if (slash == NULL ||
		!paimon_parse_positive(paimon_trim(pnstrdup(text, slash - text)),
							   &number) ||
		!paimon_parse_positive(slash + 1, &count) || number > count ||
		count > INT_MAX)
		return false;
	*shard = (int) number - 1;
	*nshards = (int) count;
	return true;
}

void
paimon_nearest_consider(PaimonNearest *nearest, const char *candidate)
{
	int typed_length = (int) strlen(nearest->typed);
	int length = (int) strlen(candidate);
	int limit = Min(MAX_TYPO_DISTANCE, typed_length / 2);
	int distance;

	if (typed_length >= NAMEDATALEN || length >= NAMEDATALEN)
		return;
	distance = varstr_levenshtein_less_equal(
		asc_tolower(nearest->typed, typed_length), typed_length,
		asc_tolower(candidate, length), length, 1, 1, 1, limit, true);
	if (distance <= limit &&
		(nearest->name == NULL || distance < nearest->distance))
	{
		nearest->name = candidate;
		nearest->distance = distance;
	}
}
