/*
 * calendar.h
 *		The proleptic Gregorian calendar and time zones, as java.time has them.
 */
#ifndef PM_BASE_TYPES_CALENDAR_H
#define PM_BASE_TYPES_CALENDAR_H

#include "base/types/type.h"

#define PM_NANOS_PER_MILLI	INT64_C(1000000)
#define PM_NANOS_PER_SECOND INT64_C(1000000000)
#define PM_NANOS_PER_DAY	(86400 * PM_NANOS_PER_SECOND)

typedef struct PmDate
{
	int64_t year; /* 0 is 1 BC */
	int		month;
	int		day;
} PmDate;

/* Days count from 1970-01-01.  Any that 64 bits of seconds hold will do. */
extern PmDate  pm_date_from_days(int64_t days);
extern int64_t pm_days_from_date(PmDate date);

/* Does the calendar have that month and day? */
extern bool pm_date_exists(PmDate date);

/* The same in Java's old calendar, which is Julian before 1582-10-15. */
#define PM_GREGORIAN_CUTOVER (-141427)

extern PmDate  pm_hybrid_date_from_days(int64_t days);
extern int64_t pm_days_from_hybrid_date(PmDate date);

/* A timestamp of either storage, as nanoseconds since 1970. */
static inline PmInt128
pm_timestamp_nanos(const PmType *type, PmInt128 stored)
{
	return pm_type_storage(type) == PM_STORAGE_INT64 ? stored * 1000 : stored;
}

/* The reverse, floored.  Raises if the storage cannot hold it. */
extern PmInt128 pm_timestamp_stored(const PmType *type, PmInt128 nanos);

/*
 * Between an instant and what a zone's clocks show, both in nanoseconds since
 * 1970.  A time that the clocks skipped or showed twice takes the offset from
 * before the change.  A NULL zone is UTC.
 */
extern PmInt128 pm_instant_to_local(const char *zone, PmInt128 nanos);
extern PmInt128 pm_local_to_instant(const char *zone, PmInt128 nanos);

#endif
