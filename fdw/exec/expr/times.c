/*
 * times.c
 *		The kernels of dates and timestamps.
 *
 * They know nothing of the calendar.  What depends on the month or the year is
 * left to the host, as a function of the date, which a memo then remembers.
 */
#include "exec/expr/call.h"

/* Some 4,500 years, and about as many in days. */
#define TIME_BITS 57
#define DATE_BITS 20

#define MICROS_PER_MINUTE (60 * PM_MICROS_PER_SECOND)
#define MICROS_PER_HOUR	  (60 * MICROS_PER_MINUTE)

static pm_kernel bool
are_within(const PmVector *vector, int count, int bits)
{
	uint64_t seen = 0;

	for (int i = 0; i < count; i++)
		seen |= pm_unsigned_bits(vector->int64s[i]);
	return seen >> bits == 0;
}

/* Dividing without a sign takes fewer steps, and no time here is this early. */
static inline int64_t
whole_units(int64_t time, uint64_t unit)
{
	uint64_t bias = (UINT64_C(1) << (TIME_BITS + 1)) / unit;

	return (int64_t) (((uint64_t) time + bias * unit) / unit - bias);
}

/* A constant divisor becomes a multiplication. */
static void
count_units(const int64_t *times, int64_t unit, int count, int64_t *to)
{
	for (int i = 0; unit == PM_MICROS_PER_DAY && i < count; i++)
		to[i] = whole_units(times[i], PM_MICROS_PER_DAY);
	for (int i = 0; unit == MICROS_PER_HOUR && i < count; i++)
		to[i] = whole_units(times[i], MICROS_PER_HOUR);
	for (int i = 0; unit == MICROS_PER_MINUTE && i < count; i++)
		to[i] = whole_units(times[i], MICROS_PER_MINUTE);
	for (int i = 0; unit == PM_MICROS_PER_SECOND && i < count; i++)
		to[i] = whole_units(times[i], PM_MICROS_PER_SECOND);
}

PM_KERNEL(pm_date_add)
{
	int64_t *restrict to = pm_call_numbers(call, count);

	if (!are_within(&args[0], count, DATE_BITS) ||
		!are_within(&args[1], count, DATE_BITS))
		return false;
	for (int i = 0; i < count; i++)
		to[i] = args[0].int64s[i] + call->spec.parameter * args[1].int64s[i];
	return true;
}

PM_KERNEL(pm_date_to_time)
{
	int64_t *restrict to = pm_call_numbers(call, count);

	if (!are_within(&args[0], count, DATE_BITS))
		return false;
	for (int i = 0; i < count; i++)
		to[i] = args[0].int64s[i] * PM_MICROS_PER_DAY;
	return true;
}

PM_KERNEL(pm_time_if_remote)
{
	uint8_t *nulls = pm_room(&call->scratch.nulls, count, 1);

	for (int i = 0; i < count; i++)
		nulls[i] = pm_unsigned_bits(args[0].int64s[i]) >> TIME_BITS == 0 ||
				   pm_call_is_null(call, i);
	call->result = pm_int64_vector(args[0].int64s, nulls);
	return true;
}

PM_KERNEL(pm_time_add)
{
	int64_t *restrict to = pm_call_numbers(call, count);
	int64_t step = call->spec.parameter;

	if (!are_within(&args[0], count, TIME_BITS - 1) ||
		pm_unsigned_bits(step) >> (TIME_BITS - 1) != 0)
		return false;
	for (int i = 0; i < count; i++)
		to[i] = args[0].int64s[i] + step;
	return true;
}

/* The spans of the zone that this chunk has met: a few, in no order. */
typedef struct Spans
{
	const PmZone *zone;
	int			  count;
	int			  last;
	PmZoneSpan	  items[32];
} Spans;

static int64_t
offset_at(Spans *spans, int64_t time)
{
	int tries = spans->count;

	for (; tries > 0; tries--, spans->last = (spans->last + 1) % spans->count)
		if (time >= spans->items[spans->last].from &&
			time < spans->items[spans->last].until)
			break;
	if (tries == 0)
	{
		if (spans->count < pm_lengthof(spans->items))
			spans->last = spans->count++;
		spans->items[spans->last] = spans->zone->find_span(time);
	}
	return spans->items[spans->last].offset * PM_MICROS_PER_SECOND;
}

/*
 * What the clocks show at the call's last argument; NULL if it is too far off.
 */
static const int64_t *
read_clocks(PmCall *call, const PmVector *args, int count)
{
	const PmVector *times = &args[call->spec.nargs - 1];
	Spans			spans = {call->spec.data};
	int64_t		   *local;

	if (!are_within(times, count, TIME_BITS))
		return NULL;
	if (spans.zone == NULL)
		return times->int64s;
	local = pm_room(&call->scratch.values, count, sizeof(int64_t));
	for (int i = 0; i < count; i++)
		local[i] = times->int64s[i] + offset_at(&spans, times->int64s[i]);
	return local;
}

PM_KERNEL(pm_time_to_date)
{
	const int64_t *local = read_clocks(call, args, count);

	if (local != NULL)
		count_units(local, PM_MICROS_PER_DAY, count,
					pm_call_numbers(call, count));
	return local != NULL;
}

PM_KERNEL(pm_time_truncate)
{
	const int64_t *times = args[call->spec.nargs - 1].int64s;
	const int64_t *local = read_clocks(call, args, count);
	int64_t		  *to = pm_call_numbers(call, count);
	int64_t		   unit = call->spec.parameter;

	if (local == NULL)
		return false;
	count_units(local, unit, count, to);
	for (int i = 0; i < count; i++)
		to[i] = to[i] * unit - (local[i] - times[i]);
	return true;
}

PM_KERNEL(pm_time_clock_part)
{
	const int64_t *local = read_clocks(call, args, count);
	int64_t		  *to = pm_call_numbers(call, count);
	bool		   is_hour = call->spec.parameter == MICROS_PER_HOUR;

	if (local == NULL)
		return false;
	if (call->spec.parameter == PM_MICROS_PER_SECOND)
	{
		pm_assert(call->spec.type.form == PM_FORM_DECIMAL);
		for (int i = 0; i < count; i++)
			to[i] = local[i] - whole_units(local[i], MICROS_PER_MINUTE) *
								   MICROS_PER_MINUTE;
		return true;
	}
	count_units(local, call->spec.parameter, count, to);
	for (int i = 0; i < count; i++)
	{
		to[i] -= is_hour ? pm_floor_div(to[i], 24) * 24
						 : pm_floor_div(to[i], 60) * 60;
		if (call->spec.type.form == PM_FORM_FLOAT)
			to[i] = pm_double_encode((double) to[i]);
	}
	return true;
}

PM_KERNEL(pm_time_epoch)
{
	const PmVector *times = &args[call->spec.nargs - 1];
	int64_t *restrict to = pm_call_numbers(call, count);
	int64_t shift = call->spec.parameter;

	if (!are_within(times, count, TIME_BITS))
		return false;
	for (int i = 0; i < count; i++)
		to[i] = times->int64s[i] + shift;
	for (int i = 0; call->spec.type.form == PM_FORM_FLOAT && i < count; i++)
		to[i] = pm_double_encode((double) to[i] / PM_MICROS_PER_SECOND);
	return true;
}

PM_KERNEL(pm_time_difference)
{
	int64_t *restrict to = pm_call_numbers(call, count);

	if (!are_within(&args[0], count, TIME_BITS) ||
		!are_within(&args[1], count, TIME_BITS))
		return false;
	for (int i = 0; i < count; i++)
		to[i] = args[0].int64s[i] - args[1].int64s[i];
	return true;
}

PM_KERNEL(pm_time_compare_difference)
{
	int64_t *to = pm_call_numbers(call, count);

	if (!pm_time_difference(call, args, count))
		return false;
	for (int i = 0; i < count; i++)
		to[i] = pm_order_passes(call->spec.parameter,
								pm_order(to[i], args[2].int64s[i]));
	return true;
}
