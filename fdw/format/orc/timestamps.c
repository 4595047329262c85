/*
 * timestamps.c
 *		Decodes ORC's timestamps, with the zones that Java applies to them.
 *
 * A timestamp is seconds since 2015 began in the writer's zone, and apart from
 * them its nanoseconds.  That gives an instant, and the zone's offset at that
 * instant gives the wall clock.  An instant counts from 2015 in UTC; but by
 * default Paimon takes the JVM's offset from it before writing, which we add.
 *
 * Java also moves days before 1582 from the calendar that the file declares to
 * the one that the table's options ask for, and Paimon then takes them for days
 * of the proleptic one, whichever that was.
 */
#include "base/types/calendar.h"
#include "base/host.h"
#include "format/orc/column.h"

#define SECONDS_AT_1900 INT64_C(-2208988800)
#define SECONDS_AT_2015 INT64_C(1420070400)
#define SECONDS_AT_2036 INT64_C(2082758400)
#define SECONDS_PER_DAY INT64_C(86400)
#define HALF_A_YEAR		(182 * SECONDS_PER_DAY)

/* About 280,000 years, so that microseconds fit in 64 bits. */
#define MAX_SECONDS (INT64_C(1) << 43)

#define NANOS_PER_MICRO 1000

/* Offsets are remembered by periods too short for two changes: 36 hours. */
#define PERIOD_BITS 17
#define PERIODS		1024
#define CHANGES		INT32_MIN

struct OrcZone
{
	const char *name;
	int32_t		standard_offset;
	struct
	{
		int32_t number; /* plus one bit, to tell it from an empty slot */
		int32_t offset; /* or CHANGES */
	} periods[PERIODS];
};

static bool
is_utc(const char *zone)
{
	static const char *const names[] = {"UTC", "GMT", "Etc/UTC", "Etc/GMT"};

	for (int i = 0; zone != NULL && i < pm_lengthof(names); i++)
	{
		if (strcmp(zone, names[i]) == 0)
			return true;
	}
	return zone == NULL;
}

/*
 * A stripe that has a plain timestamp names its writer's zone.  That is the
 * offset which Java Paimon took from an instant; other writers took none.
 */
static const char *
zone_name(const OrcNode *node, const OrcLayout *layout)
{
	const PmReader *reader = node->file->reader;
	bool			is_named = layout->zone[0] != '\0';

	if (node->source->kind == ORC_TIMESTAMP)
		return is_named ? layout->zone : reader->options->writer_time_zone;
	if (node->is_converted || (node->type->kind == PM_TIMESTAMP_LTZ &&
							   !reader->options->orc_legacy_ltz))
		return NULL;
	if (is_named && !reader->is_migrated &&
		node->file->footer->writer == ORC_JAVA_WRITER)
		return layout->zone;
	return reader->options->writer_time_zone;
}

bool
pm_orc_is_shifted(const OrcNode *node, const OrcLayout *layout)
{
	return node->source->kind == ORC_INSTANT &&
		   !is_utc(zone_name(node, layout));
}

bool
pm_orc_rebases(const OrcFile *file)
{
	const PmReadOptions *options = file->reader->options;
	OrcCalendar			 calendar = file->footer->calendar;

	return options->orc_proleptic != (calendar == ORC_UNSTATED_CALENDAR
										  ? options->orc_proleptic_default
										  : calendar == ORC_PROLEPTIC_CALENDAR);
}

void
pm_orc_rebase_days(const OrcFile *file, int64_t *days, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (days[i] >= PM_GREGORIAN_CUTOVER || days[i] < INT32_MIN)
			continue;
		if (file->reader->options->orc_proleptic)
			days[i] = pm_days_from_date(pm_hybrid_date_from_days(days[i]));
		else
			days[i] = pm_days_from_hybrid_date(pm_date_from_days(days[i]));
	}
}

static int64_t
rebase_seconds(const OrcFile *file, int64_t seconds)
{
	int64_t days = pm_floor_div(seconds, SECONDS_PER_DAY);
	int64_t of_day = seconds - days * SECONDS_PER_DAY;

	pm_orc_rebase_days(file, &days, 1);
	return days * SECONDS_PER_DAY + of_day;
}

OrcZone *
pm_orc_zone(OrcNode *node, const OrcLayout *layout)
{
	const char *name = zone_name(node, layout);
	int32_t		january;
	int32_t		july;
	OrcZone	   *zone;

	if (is_utc(name))
		return NULL;
	if (node->zone != NULL && strcmp(node->zone->name, name) == 0)
		return node->zone;
	january = pm_host_zone_offset(name, SECONDS_AT_2036);
	july = pm_host_zone_offset(name, SECONDS_AT_2036 + HALF_A_YEAR);
	zone = pm_new(node->file->reader->arena, OrcZone);
	zone->name = name;
	zone->standard_offset = pm_min(january, july);
	return zone;
}

/* Before 1900, Java's TimeZone knows only today's standard offset. */
static int32_t
zone_offset(OrcZone *zone, int64_t seconds)
{
	int64_t period = seconds >> PERIOD_BITS;
	int32_t number = (int32_t) (period * 2 + 1);
	size_t	slot = (uint64_t) period % PERIODS;

	if (seconds < SECONDS_AT_1900)
		return zone->standard_offset;
	if (zone->periods[slot].number != number)
	{
		int64_t start = period * (1 << PERIOD_BITS);
		int32_t first = pm_host_zone_offset(zone->name, start);
		int32_t last =
			pm_host_zone_offset(zone->name, start + (1 << PERIOD_BITS) - 1);

		zone->periods[slot].number = number;
		zone->periods[slot].offset = first == last ? first : CHANGES;
	}
	if (zone->periods[slot].offset == CHANGES)
		return pm_host_zone_offset(zone->name, seconds);
	return zone->periods[slot].offset;
}

/* The low three bits tell how many trailing zeros were dropped. */
static pm_always_inline int64_t
decode_nanos(uint64_t encoded)
{
	static const uint32_t factors[] = {1,	   100,		1000,	  10000,
									   100000, 1000000, 10000000, 100000000};
	uint64_t			  nanos = (encoded >> 3) * factors[encoded & 7];

	pm_check(encoded >> 3 < PM_NANOS_PER_SECOND && nanos < PM_NANOS_PER_SECOND,
			 "ORC timestamp has an invalid fraction");
	return (int64_t) nanos;
}

void
pm_orc_decode_timestamps(OrcNode *node, int count, PmBuilder *out)
{
	PmReader	   *reader = node->file->reader;
	OrcZone		   *zone = node->zone;
	bool			wide = out->storage == PM_STORAGE_INT128;
	bool			rebases = pm_orc_rebases(node->file);
	int64_t			base = SECONDS_AT_2015;
	const int64_t  *wholes = pm_orc_read_runs(&node->streams[ORC_FIRST], count,
											  pm_reader_scratch(reader, 0));
	const uint64_t *fractions = pm_orc_read_runs(
		&node->streams[ORC_SECOND], count, pm_reader_scratch(reader, 1));
	void *values =
		pm_buffer_extend(&out->values, count * pm_storage_width(out->storage));

	if (zone != NULL && node->source->kind == ORC_TIMESTAMP)
		base -= zone_offset(zone, base - zone->standard_offset);

	for (int i = 0; i < count; i++)
	{
		int64_t nanos = decode_nanos(fractions[i]);
		int64_t seconds;

		if (pm_unlikely(wholes[i] < -MAX_SECONDS || wholes[i] > MAX_SECONDS))
			pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");

		/* The writer divided milliseconds toward zero. */
		seconds = wholes[i] + base;
		seconds -= seconds < 0 && nanos >= PM_NANOS_PER_MILLI;
		if (zone != NULL)
			seconds += zone_offset(zone, seconds);
		if (rebases && seconds < PM_GREGORIAN_CUTOVER * SECONDS_PER_DAY)
			seconds = rebase_seconds(node->file, seconds);
		if (wide)
			((PmInt128 *) values)[i] =
				(PmInt128) seconds * PM_NANOS_PER_SECOND + nanos;
		else
			((int64_t *) values)[i] = seconds * PM_MICROS_PER_SECOND +
									  (uint32_t) nanos / NANOS_PER_MICRO;
	}
}
