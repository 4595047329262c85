/*
 * calendar.c
 *		The proleptic Gregorian calendar and time zones, as java.time has them.
 *
 * The arithmetic counts years from the first of March, which puts the leap day
 * last, in eras of 400 years, after which the calendar repeats.
 */
#include "base/types/calendar.h"

#include "base/host.h"

#define DAYS_PER_ERA	 146097
#define DAYS_BEFORE_1970 719468 /* from 0000-03-01 */
#define SECONDS_PER_DAY	 86400

#define JULIAN_DAYS_PER_ERA		1461 /* of 4 years */
#define JULIAN_DAYS_BEFORE_1970 719470

static int
days_before_year(int year_of_era)
{
	return year_of_era * 365 + year_of_era / 4 - year_of_era / 100;
}

/* Every five months from March on have 153 days. */
static int
days_before_month(int months_since_march)
{
	return (153 * months_since_march + 2) / 5;
}

static PmDate
date_in_year(int64_t year, int days_since_march)
{
	int month = (5 * days_since_march + 2) / 153;

	return (PmDate){.year = year + (month >= 10),
					.month = (month + 2) % 12 + 1,
					.day = days_since_march - days_before_month(month) + 1};
}

PmDate
pm_date_from_days(int64_t days)
{
	int64_t era = pm_floor_div(days + DAYS_BEFORE_1970, DAYS_PER_ERA);
	int		day = (int) (days + DAYS_BEFORE_1970 - era * DAYS_PER_ERA);
	int		year = (day - day / 1460 + day / 36524 - day / 146096) / 365;

	return date_in_year(era * 400 + year, day - days_before_year(year));
}

int64_t
pm_days_from_date(PmDate date)
{
	int64_t year = date.year - (date.month <= 2);
	int64_t era = pm_floor_div(year, 400);

	pm_assert(date.month >= 1 && date.month <= 12);
	return era * DAYS_PER_ERA + days_before_year((int) (year - era * 400)) +
		   days_before_month((date.month + 9) % 12) + date.day - 1 -
		   DAYS_BEFORE_1970;
}

PmDate
pm_hybrid_date_from_days(int64_t days)
{
	int64_t day = days + JULIAN_DAYS_BEFORE_1970;
	int64_t year = pm_floor_div(4 * day + 3, JULIAN_DAYS_PER_ERA);

	if (days >= PM_GREGORIAN_CUTOVER)
		return pm_date_from_days(days);
	return date_in_year(
		year, (int) (day - pm_floor_div(year * JULIAN_DAYS_PER_ERA, 4)));
}

/* The ten days that the cutover skipped count as Julian ones, as in Java. */
int64_t
pm_days_from_hybrid_date(PmDate date)
{
	int64_t gregorian = pm_days_from_date(date);
	int64_t year = date.year - (date.month <= 2);

	if (gregorian >= PM_GREGORIAN_CUTOVER)
		return gregorian;
	return pm_floor_div(year * JULIAN_DAYS_PER_ERA, 4) +
		   days_before_month((date.month + 9) % 12) + date.day - 1 -
		   JULIAN_DAYS_BEFORE_1970;
}

bool
pm_date_exists(PmDate date)
{
	return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
		   date.day <= 31 &&
		   pm_date_from_days(pm_days_from_date(date)).day == date.day;
}

PmInt128
pm_timestamp_stored(const PmType *type, PmInt128 nanos)
{
	PmInt128 micros;

	if (pm_type_storage(type) == PM_STORAGE_INT128)
		return nanos;
	micros = pm_floor_div128(nanos, 1000);
	if (micros != (int64_t) micros)
		pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");
	return micros;
}

/* The zone's offset, in nanoseconds, some seconds after an instant. */
static int64_t
offset_at(const char *zone, PmInt128 nanos, int later)
{
	PmInt128 seconds;

	if (zone == NULL || strcmp(zone, "UTC") == 0)
		return 0;
	seconds = pm_floor_div128(nanos, PM_NANOS_PER_SECOND) + later;
	if (seconds != (int64_t) seconds)
		pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");
	return pm_host_zone_offset(zone, (int64_t) seconds) * PM_NANOS_PER_SECOND;
}

PmInt128
pm_instant_to_local(const char *zone, PmInt128 nanos)
{
	return nanos + offset_at(zone, nanos, 0);
}

PmInt128
pm_local_to_instant(const char *zone, PmInt128 nanos)
{
	int64_t before = offset_at(zone, nanos, -SECONDS_PER_DAY);
	int64_t after = offset_at(zone, nanos, SECONDS_PER_DAY);

	if (before != after && offset_at(zone, nanos - before, 0) != before &&
		offset_at(zone, nanos - after, 0) == after)
		return nanos - after;
	return nanos - before;
}
