/*
 * option_values.c
 *		Reads the values of options and settings as people type them.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <limits.h>
#include <math.h>

#include "parser/scansup.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "base/base.h"
#include "postgres/options/option_values.h"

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
