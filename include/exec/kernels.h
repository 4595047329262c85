/*
 * kernels.h
 *		The functions that the executor computes by itself.
 *
 * Each is a PmKernel.  A comment gives its arguments, and then what the call's
 * parameter means.  Those marked "always" need no fallback.
 */
#ifndef PM_EXEC_KERNELS_H
#define PM_EXEC_KERNELS_H

#include "exec/expr.h"
#include "predicate/predicate.h"

#define PM_KERNEL(name) bool name(PmCall *call, const PmVector *args, int count)

/* (a): the same values, as a type of the same storage.  Always. */
extern PM_KERNEL(pm_relabel);

/* (a, b), of one form: the outcomes that pass, as PM_LESS.  Always. */
extern PM_KERNEL(pm_compare_integers);
extern PM_KERNEL(pm_compare_floats);
extern PM_KERNEL(pm_compare_bytes);
extern PM_KERNEL(pm_compare_decimals);

/* (a, b) or (a): the bits of the result's type. */
extern PM_KERNEL(pm_integer_add);
extern PM_KERNEL(pm_integer_subtract);
extern PM_KERNEL(pm_integer_multiply);
extern PM_KERNEL(pm_integer_divide);
extern PM_KERNEL(pm_integer_remainder);
extern PM_KERNEL(pm_integer_negate);
extern PM_KERNEL(pm_integer_abs);
extern PM_KERNEL(pm_integer_narrow); /* also of a decimal of scale 0 */

/* (a, b): the operator's character, which is &, | or #. */
extern PM_KERNEL(pm_integer_bitwise);

/* (a, b), of which it passes over a NULL: whether the greater.  Always. */
extern PM_KERNEL(pm_integer_extreme);

/* (text): the bits of the result's type. */
extern PM_KERNEL(pm_integer_from_text);

/* (a).  Always. */
extern PM_KERNEL(pm_boolean_not);
extern PM_KERNEL(pm_integer_to_float);
extern PM_KERNEL(pm_float_one_zero); /* makes -0 into 0 */

/* (a, b), in double precision: the operator's character. */
extern PM_KERNEL(pm_float_arithmetic);

/* (sum, count).  Always: unlike a quotient, an average may underflow to 0. */
extern PM_KERNEL(pm_float_average);

typedef enum PmFloatFunction
{
	PM_FLOAT_NEGATE,
	PM_FLOAT_ABS,
	PM_FLOAT_FLOOR,
	PM_FLOAT_CEILING,
	PM_FLOAT_ROUND,
	PM_FLOAT_TRUNCATE,
	PM_FLOAT_SQRT,
	PM_FLOAT_LN,
	PM_FLOAT_LOG10,
	PM_FLOAT_EXP,
	PM_FLOAT_POWER
} PmFloatFunction;

/* (a), or (a, b) for a power, in double precision: the function. */
extern PM_KERNEL(pm_float_function);

/* (a): the bits of the result's type. */
extern PM_KERNEL(pm_float_to_integer);

/* (a, b) or (a), of which any may be an integer. */
extern PM_KERNEL(pm_decimals_add);
extern PM_KERNEL(pm_decimals_subtract);
extern PM_KERNEL(pm_decimals_multiply);
extern PM_KERNEL(pm_decimals_divide);
extern PM_KERNEL(pm_decimals_negate);
extern PM_KERNEL(pm_decimals_abs);
extern PM_KERNEL(pm_decimals_trim);
extern PM_KERNEL(pm_decimals_sqrt);
extern PM_KERNEL(pm_decimals_floor);
extern PM_KERNEL(pm_decimals_ceiling);
extern PM_KERNEL(pm_decimals_to_float);

/* (a, scale): if not 0, the digits that the result may have. */
extern PM_KERNEL(pm_decimals_round);

/* (a): the same numbers, as a type of any scale.  Always. */
extern PM_KERNEL(pm_decimals_loosen);

/*
 * Times are microseconds, and dates are days, since one midnight.  These take
 * only those within some thousands of years of it, and so no infinity.
 */
extern PM_KERNEL(pm_date_add);		/* (date, days): 1, or -1 to subtract */
extern PM_KERNEL(pm_date_to_time);	/* (date) */
extern PM_KERNEL(pm_time_add);		/* (time, ...): the microseconds to add */
extern PM_KERNEL(pm_time_truncate); /* (..., time): the unit, in microseconds */
extern PM_KERNEL(pm_time_to_date);	/* (time) */

/* (..., time): the unit, from an hour to a second, which has its fraction. */
extern PM_KERNEL(pm_time_clock_part);

/* (..., time): the microseconds since another epoch.  It gives seconds. */
extern PM_KERNEL(pm_time_epoch);

/* (a, b): the seconds of a - b. */
extern PM_KERNEL(pm_time_difference);

/* (a, b, microseconds): the outcomes that pass, of a - b against those. */
extern PM_KERNEL(pm_time_compare_difference);

/* (time): itself if it is too far off for those, and else NULL.  Always. */
extern PM_KERNEL(pm_time_if_remote);

/* A zone's offset from UTC, in seconds, which holds from "from" to "until". */
typedef struct PmZoneSpan
{
	int64_t from;
	int64_t until;
	int32_t offset;
} PmZoneSpan;

typedef struct PmZone
{
	PmZoneSpan (*find_span)(int64_t time);
} PmZone;

/*
 * If a PmZone is the call's data, truncating, dates and the parts of the clock
 * go by that zone, and truncating keeps the offset.
 */

/* The arguments are those of SQL.  Characters are those of UTF-8. */
extern PM_KERNEL(pm_text_length);
extern PM_KERNEL(pm_text_octet_length);
extern PM_KERNEL(pm_text_substring);
extern PM_KERNEL(pm_text_left);
extern PM_KERNEL(pm_text_right);
extern PM_KERNEL(pm_text_position);
extern PM_KERNEL(pm_text_split_part);
extern PM_KERNEL(pm_text_concatenate);
extern PM_KERNEL(pm_text_starts_with);
extern PM_KERNEL(pm_text_replace);

/* (text): the ends to drop spaces from.  Always. */
#define PM_TRIM_START 1
#define PM_TRIM_END	  2

extern PM_KERNEL(pm_text_trim);

/* (text): whether the case of ASCII letters is all that there is to change. */
extern PM_KERNEL(pm_text_lower);
extern PM_KERNEL(pm_text_upper);

/* (text, pattern): whether it is NOT LIKE. */
extern PM_KERNEL(pm_text_like);

/* The call's data for the kernels of regular expressions. */
typedef struct PmRegex PmRegex;

/*
 * Compiles a pattern in PostgreSQL's syntax.  "groups" has a bit for each group
 * whose text is wanted, and bit 0 for the whole match.  Returns NULL if it is
 * for the host to match.
 */
extern PmRegex *pm_regex_compile(PmArena *arena, PmBytes pattern,
								 bool ignores_case, uint32_t groups);

extern int pm_regex_count_groups(const PmRegex *regex);

/* The groups that regexp_replace() needs for a replacement. */
extern uint32_t pm_regex_groups_named(PmBytes replacement);

/* (text, ...): whether it must not match. */
extern PM_KERNEL(pm_regex_test);

/* (text, ...): the group to give. */
extern PM_KERNEL(pm_regex_extract);

/* (text, pattern, replacement, ...): whether to replace every match. */
extern PM_KERNEL(pm_regex_replace);

#endif
