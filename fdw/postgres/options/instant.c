/*
 * instant.c
 *		Reads a moment or a time zone as people type it.
 *
 * PostgreSQL's parser does the work.  It accepts some text that nearly everyone
 * means differently, such as "UTC+8" for a zone west of Greenwich, and some
 * whose meaning depends on the session.  That is put right or refused here.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <ctype.h>

#include "miscadmin.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "postgres/host.h"
#include "postgres/options/instant.h"
#include "postgres/options/option_values.h"

#define DIGITS "0123456789"

/* The digits of a count since 1970 in our age, which tell its unit. */
#define SECONDS_DIGITS 10
#define MILLIS_DIGITS  13
#define MICROS_DIGITS  16
#define NANOS_DIGITS   19

#define DATE_DIGITS 8

const char paimon_unreadable[] = "It is of no known form.";

/* A timestamp's text, cut into its fields. */
typedef struct Fields
{
	char  room[MAXDATELEN + MAXDATEFIELDS];
	char *texts[MAXDATEFIELDS];
	int	  types[MAXDATEFIELDS];
	int	  count;
} Fields;

static bool
is_one_of(const char *word, const char *const *words)
{
	for (; *words != NULL; words++)
		if (pg_strcasecmp(word, *words) == 0)
			return true;
	return false;
}

/* Turns "UTC+8" and "GMT -05:00" into the bare offsets that they stand for. */
static const char *
without_utc_prefix(const char *text)
{
	for (const char *at = text; *at != '\0'; at++)
	{
		const char *sign;

		if (at > text && (isalpha((unsigned char) at[-1]) || at[-1] == '/'))
			continue;
		if (pg_strncasecmp(at, "UTC", 3) != 0 &&
			pg_strncasecmp(at, "GMT", 3) != 0)
			continue;
		sign = at + 3 + strspn(at + 3, " ");
		if (*sign == '+' || *sign == '-')
			return psprintf("%.*s%s", (int) (at - text), text, sign);
	}
	return text;
}

/*
 * PostgreSQL takes any unknown name with a number in it for a POSIX zone, in
 * which the sign is reversed.  Few names in the time zone database have one.
 */
static bool
is_posix_zone(const char *name)
{
	static const char *const real[] = {"EST5EDT", "CST6CDT", "MST7MDT",
									   "PST8PDT", "GMT0",	 NULL};

	return strpbrk(name, DIGITS) != NULL && !is_one_of(name, real) &&
		   !(pg_strncasecmp(name, "Etc/GMT", 7) == 0 && strlen(name) <= 10);
}

const char *
paimon_parse_zone(const char *text, const char **zone)
{
	*zone = without_utc_prefix(text);
	if (!paimon_zone_is_known(*zone))
		return paimon_unreadable;
	if (**zone != '+' && **zone != '-' && is_posix_zone(*zone))
		return "Its offset could be east or west of Greenwich.";
	return NULL;
}

static bool
split(const char *text, Fields *fields)
{
	return ParseDateTime(text, fields->room, sizeof(fields->room),
						 fields->texts, fields->types, MAXDATEFIELDS,
						 &fields->count) == 0;
}

/* Tells "abc+8" from "jan-02-2026", which is a field of the same type. */
static bool
is_zone_field(const char *field, int type)
{
	size_t letters = strspn(field, "abcdefghijklmnopqrstuvwxyz");

	return type == DTK_DATE && letters > 0 && pg_tzset(field) != NULL;
}

static const char *
check_field(const char *field, int type, bool is_stored)
{
	static const char *const relative[] = {"now", "today", "tomorrow",
										   "yesterday", NULL};
	static const char *const shared[] = {"act", "amt", "ast", "bst", "cst",
										 "ect", "gst", "ist", "sst", NULL};

	if (is_stored && is_one_of(field, relative))
		return "It would mean another moment each time the table is read.";
	if (is_one_of(field, shared))
		return "Several time zones have that abbreviation.";
	if (is_zone_field(field, type) && is_posix_zone(field))
		return "Its offset could be east or west of Greenwich.";
	if (type == DTK_TIME && strchr(field, '.') != NULL &&
		strchr(field, ':') == strrchr(field, ':'))
		return "Its time could be hours and minutes, or minutes and seconds.";
	return NULL;
}

/* Without "west" to take the offset, a text that names a zone fails. */
static bool
decode(const char *text, int date_order, struct pg_tm *tm, fsec_t *fsec,
	   int *west)
{
	int	   session_order = DateOrder;
	Fields fields;
	int	   kind;
	int	   status;

	/* Decoding writes into the fields, so they are cut anew each time. */
	if (!split(text, &fields))
		return false;
	PG_TRY();
	{
		DateOrder = date_order;
		status = paimon_decode_datetime(fields.texts, fields.types,
										fields.count, &kind, tm, fsec, west);
	}
	PG_FINALLY();
	{
		DateOrder = session_order;
	}
	PG_END_TRY();
	return status == 0 && kind == DTK_DATE;
}

static bool
read_in_order(const char *text, pg_tz *zone, int date_order, Timestamp *instant)
{
	struct pg_tm tm;
	fsec_t		 fsec;
	int			 west;

	if (decode(text, date_order, &tm, &fsec, NULL))
		west = zone ? DetermineTimeZoneOffset(&tm, zone) : 0;
	else if (!decode(text, date_order, &tm, &fsec, &west))
		return false;
	return tm2timestamp(&tm, fsec, &west, instant) == 0;
}

/* The text must mean one moment under every DateStyle that can read it. */
static const char *
read_timestamp(const char *text, pg_tz *zone, int64 *unix_ms)
{
	static const int orders[] = {DATEORDER_YMD, DATEORDER_DMY, DATEORDER_MDY};
	Timestamp		 instant = DT_NOBEGIN;
	Fields			 fields;

	if (!split(text, &fields))
		return paimon_unreadable;
	for (int i = 0; i < fields.count; i++)
	{
		const char *problem =
			check_field(fields.texts[i], fields.types[i], zone == NULL);

		if (problem != NULL)
			return problem;
	}

	for (size_t i = 0; i < lengthof(orders); i++)
	{
		Timestamp reading;

		if (!read_in_order(text, zone, orders[i], &reading))
			continue;
		if (instant != DT_NOBEGIN && instant != reading)
			return "The order of its year, month and day is not clear.";
		instant = reading;
	}
	if (instant == DT_NOBEGIN)
		return paimon_unreadable;
	*unix_ms = pm_floor_div(instant, 1000) + PAIMON_EPOCH_MICROS / 1000;
	return NULL;
}

/*
 * Spells out 2026013112, 202601311200, 20260131120000 or 20260131120000123, and
 * keeps what follows.  Returns NULL for digits of another form.
 */
static const char *
expand_compact(const char *text, int digits)
{
	char padded[] = "00000000000000000";

	if (strncmp(text, "20", 2) != 0 ||
		(digits != 10 && digits != 12 && digits != 14 && digits != 17))
		return NULL;
	memcpy(padded, text, digits);
	if (text[digits] == '.')
		return digits == 14
				   ? psprintf("%.8s %.6s%s", padded, padded + 8, text + digits)
				   : NULL;
	return psprintf("%.8s %.6s.%s%s", padded, padded + 8, padded + 14,
					text + digits);
}

/* Reads a count since 1970, which only in seconds may have a fraction. */
static const char *
read_count(const char *text, int digits, int64 *unix_ms)
{
	const char *fraction =
		text + digits + (digits == SECONDS_DIGITS && text[digits] == '.');
	int64 count;

	if (fraction[strspn(fraction, DIGITS)] != '\0' ||
		!paimon_parse_positive(pnstrdup(text, digits), &count))
		return paimon_unreadable;
	switch (digits)
	{
		case SECONDS_DIGITS:
			*unix_ms =
				count * 1000 +
				strtol(pnstrdup(psprintf("%s000", fraction), 3), NULL, 10);
			return NULL;
		case MILLIS_DIGITS - 1:
		case MILLIS_DIGITS:
		case MILLIS_DIGITS + 2: /* up to the year 9999 and beyond */
			*unix_ms = count;
			return NULL;
		case MICROS_DIGITS:
			*unix_ms = count / 1000;
			return NULL;
		case NANOS_DIGITS:
			*unix_ms = count / 1000000;
			return NULL;
		default:
			return "The unit of that number is not clear.";
	}
}

const char *
paimon_parse_instant(const char *text, pg_tz *zone, int64 *unix_ms)
{
	const char *expanded;
	int			digits;

	text = without_utc_prefix(paimon_trim(text));
	digits = (int) Min(strspn(text, DIGITS), NANOS_DIGITS + 1);
	if (digits <= DATE_DIGITS)
		return read_timestamp(text, zone, unix_ms);

	/* As counts, such digits would lie before 1977 or after 2032. */
	expanded = expand_compact(text, digits);
	if (expanded != NULL && (digits != SECONDS_DIGITS ||
							 read_timestamp(expanded, zone, unix_ms) == NULL))
		return read_timestamp(expanded, zone, unix_ms);
	return read_count(text, digits, unix_ms);
}
