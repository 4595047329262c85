/*
 * clock.h
 *		The two clocks that requests and credentials go by.
 */
#ifndef PM_IO_CLOCK_H
#define PM_IO_CLOCK_H

#include <time.h>

#include "base/types/type.h"

#define PM_MICROS_PER_MILLI INT64_C(1000)

static inline int64_t
pm_read_clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * PM_MICROS_PER_SECOND + now.tv_nsec / 1000;
}

/* Microseconds on a clock that never goes back, the same in every process. */
static inline int64_t
pm_clock_us(void)
{
	return pm_read_clock_us(CLOCK_MONOTONIC);
}

static inline int64_t
pm_unix_ms(void)
{
	return pm_read_clock_us(CLOCK_REALTIME) / PM_MICROS_PER_MILLI;
}

#endif
