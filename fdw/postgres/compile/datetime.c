/*
 * datetime.c
 *		Compiles the functions of dates and timestamps.
 *
 * Kernels handle the units up to a day.  Whatever depends only on the date is
 * left to PostgreSQL, but as a function of that date, so that it is called once
 * for each day and not for each row.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "postgres/compile/calls.h"
#include "postgres/host.h"

/* How far back to look for the change of offset before a time. */
#define ZONE_SEARCH_SECONDS (366 * SECS_PER_DAY)

#define NO_UNIT (-1)

/* What extract() gives for seconds. */
#define SECONDS_TYPE pm_decimal_type(6)

static int64
time_of(pg_time_t seconds)
{
	return seconds * USECS_PER_SEC - PAIMON_EPOCH_MICROS;
}

static PmZoneSpan
find_session_span(int64_t time)
{
	pg_time_t from = pm_floor_div(time + PAIMON_EPOCH_MICROS, USECS_PER_SEC) -
					 ZONE_SEARCH_SECONDS;

	for (;;)
	{
		pg_time_t change;
		long	  offset;
		long	  next_offset;
		int		  is_dst;
		int		  found =
			pg_next_dst_boundary(&from, &offset, &is_dst, &change, &next_offset,
								 &is_dst, session_timezone);

		if (found < 0)
			elog(ERROR, "could not find the offset of the session's time zone");
		if (found == 0 || time_of(change) > time)
			return (PmZoneSpan){time_of(from),
								found ? time_of(change) : PG_INT64_MAX,
								(int32) offset};
		from = change;
	}
}

static PmZone session_zone = {find_session_span};

static bool
has_zone(const PaimonCall *call)
{
	return exprType(llast(call->args)) == TIMESTAMPTZOID;
}

/* The DTK_ code of the call's first argument, if that is a constant unit. */
static int
unit_of(const PaimonCall *call)
{
	Const *constant = paimon_constant_arg(call, 0);
	char  *name;
	int	   unit;
	int	   kind;

	if (constant == NULL)
		return NO_UNIT;
	name = TextDatumGetCString(constant->constvalue);
	name = downcase_truncate_identifier(name, (int) strlen(name), false);
	kind = DecodeUnits(0, name, &unit);
	if (kind == UNKNOWN_FIELD)
		kind = DecodeSpecial(0, name, &unit);
	return kind == UNITS || (kind == RESERV && unit == DTK_EPOCH) ? unit
																  : NO_UNIT;
}

static bool
is_calendar_unit(int unit)
{
	return unit == DTK_DAY || unit == DTK_WEEK || unit == DTK_MONTH ||
		   unit == DTK_QUARTER || unit == DTK_YEAR || unit == DTK_DECADE ||
		   unit == DTK_CENTURY;
}

static bool
is_part_of_date(int unit)
{
	return is_calendar_unit(unit) || unit == DTK_DOW || unit == DTK_ISODOW ||
		   unit == DTK_DOY || unit == DTK_ISOYEAR;
}

static PmExpr *
clock_call(PaimonCompiler *compiler, const PaimonCall *call, PmValueType type,
		   PmKernel kernel, int64 unit)
{
	return paimon_kernel_call(
		compiler, call,
		(PmCallSpec){type, .kernel = kernel, .parameter = unit,
					 .data = has_zone(call) ? &session_zone : NULL});
}

/* The midnight of the date that is a shell's argument, without a zone. */
static Expr *
midnight(void)
{
	return paimon_call(
		F_TIMESTAMP_DATE, TIMESTAMPOID,
		list_make1(makeVar(OUTER_VAR, 1, DATEOID, -1, InvalidOid, 0)));
}

/*
 * The call itself where a shell's second argument is not NULL, and else the
 * shell.
 */
static Expr *
unless_remote(const PaimonCall *call, int number, Expr *shell)
{
	FuncExpr *whole = copyObject(castNode(FuncExpr, call->expr));
	NullTest *is_near = makeNode(NullTest);

	is_near->arg = paimon_column_var(1, list_nth(call->args, number));
	is_near->nulltesttype = IS_NULL;
	lfirst(list_nth_cell(whole->args, number)) = is_near->arg;
	return paimon_case((Expr *) is_near, shell, (Expr *) whole);
}

/*
 * Evaluates a shell on the date of the call's argument of that number.  In a
 * zone, the first and last timestamps may have dates whose midnights are out of
 * range.
 */
static PmExpr *
call_on_date(PaimonCompiler *compiler, const PaimonCall *call, int number,
			 Expr *shell, PmValueType type)
{
	Expr	  *timestamp = list_nth(call->args, number);
	bool	   is_zoned = exprType((Node *) timestamp) == TIMESTAMPTZOID;
	PmExpr	  *args[2] = {paimon_compile(
		   compiler, paimon_call(is_zoned ? F_DATE_TIMESTAMPTZ : F_DATE_TIMESTAMP,
								 DATEOID, list_make1(timestamp)))};
	PmCallSpec spec = {type, 1 + is_zoned, args};

	if (is_zoned)
	{
		args[1] =
			paimon_sure_call(compiler, PM_INTEGER_TYPE, pm_time_if_remote, 0,
							 paimon_compile(compiler, timestamp), NULL);
		shell = unless_remote(call, number, shell);
	}
	paimon_set_fallback(compiler, &spec, shell);
	return pm_expr_call(&compiler->environment->executor, &spec);
}

static PmExpr *
compile_truncation(PaimonCompiler *compiler, const PaimonCall *call)
{
	int	  unit = unit_of(call);
	int64 length = unit == DTK_SECOND					? USECS_PER_SEC
				   : unit == DTK_MINUTE					? USECS_PER_MINUTE
				   : unit == DTK_HOUR					? USECS_PER_HOUR
				   : unit == DTK_DAY && !has_zone(call) ? USECS_PER_DAY
														: 0;
	Expr *shell;

	if (length > 0)
		return clock_call(compiler, call, PM_INTEGER_TYPE, pm_time_truncate,
						  length);
	if (!is_calendar_unit(unit))
		return NULL;
	shell = paimon_call(F_DATE_TRUNC_TEXT_TIMESTAMP, TIMESTAMPOID,
						list_make2(linitial(call->args), midnight()));
	if (has_zone(call))
		shell = paimon_call(F_TIMESTAMPTZ_TIMESTAMP, TIMESTAMPTZOID,
							list_make1(shell));
	return call_on_date(compiler, call, 1, shell, PM_INTEGER_TYPE);
}

static PmExpr *
compile_part(PaimonCompiler *compiler, const PaimonCall *call)
{
	int			unit = unit_of(call);
	Oid			typid = exprType((Node *) call->expr);
	PmValueType type = typid == NUMERICOID ? pm_decimal_type(0) : PM_FLOAT_TYPE;

	if (call->function == F_EXTRACT_TEXT_DATE)
		return is_part_of_date(unit)
				   ? paimon_bridge(compiler, call->expr, &type)
				   : NULL;
	if (unit == DTK_EPOCH)
		return clock_call(compiler, call,
						  typid == NUMERICOID ? SECONDS_TYPE : type,
						  pm_time_epoch, PAIMON_EPOCH_MICROS);
	if (unit == DTK_SECOND && typid == NUMERICOID)
		return clock_call(compiler, call, SECONDS_TYPE, pm_time_clock_part,
						  USECS_PER_SEC);
	if (unit == DTK_HOUR || unit == DTK_MINUTE)
		return clock_call(compiler, call, type, pm_time_clock_part,
						  unit == DTK_HOUR ? USECS_PER_HOUR : USECS_PER_MINUTE);
	if (!is_part_of_date(unit))
		return NULL;
	return call_on_date(
		compiler, call, 1,
		paimon_call(typid == NUMERICOID ? F_EXTRACT_TEXT_TIMESTAMP
										: F_DATE_PART_TEXT_TIMESTAMP,
					typid, list_make2(linitial(call->args), midnight())),
		type);
}

/*
 * Every field of to_char() for a time or a zone has one of these in its name.
 */
static bool
shows_only_date(const char *format)
{
	static const char *const marks[] = {"HH", "MI", "SS", "MS",	  "US",	  "FF",
										"AM", "PM", "TZ", "A.M.", "P.M.", "OF"};

	for (; *format != '\0'; format++)
		for (size_t i = 0; i < lengthof(marks); i++)
			if (pg_strncasecmp(format, marks[i], strlen(marks[i])) == 0)
				return false;
	return true;
}

static PmExpr *
compile_formatting(PaimonCompiler *compiler, const PaimonCall *call)
{
	Const	 *format = paimon_constant_arg(call, 1);
	FuncExpr *shell;

	if (format == NULL ||
		!shows_only_date(TextDatumGetCString(format->constvalue)))
		return NULL;
	shell = makeFuncExpr(F_TO_CHAR_TIMESTAMP_TEXT, TEXTOID,
						 list_make2(midnight(), format),
						 exprCollation((Node *) call->expr), call->collation,
						 COERCE_EXPLICIT_CALL);
	return call_on_date(compiler, call, 0, (Expr *) shell, PM_BYTES_TYPE);
}

/* The arguments of a call of a function or an operator. */
static List *
arguments_of(Expr *call)
{
	return IsA(call, OpExpr) ? ((OpExpr *) call)->args
							 : ((FuncExpr *) call)->args;
}

static bool
subtracts_timestamps(Expr *expr)
{
	Oid function =
		IsA(expr, OpExpr) ? get_opcode(((OpExpr *) expr)->opno) : InvalidOid;

	return function == F_TIMESTAMP_MI || function == F_TIMESTAMPTZ_MI;
}

/*
 * Compiles a call whose argument of that number is "a - b", so that no interval
 * is made.  The kernel gets a and b, and then "third" if there is one.
 */
static PmExpr *
call_on_difference(PaimonCompiler *compiler, const PaimonCall *call, int number,
				   PmCallSpec spec, PmExpr *third)
{
	Expr	 *shell = copyObject(call->expr);
	Expr	 *difference = list_nth(arguments_of(shell), number);
	PmExpr	 *args[3] = {[2] = third};
	ListCell *cell;

	if (!subtracts_timestamps(difference))
		return NULL;
	foreach(cell, arguments_of(difference))
	{
		args[foreach_current_index(cell)] =
			paimon_compile(compiler, lfirst(cell));
		lfirst(cell) =
			paimon_column_var(foreach_current_index(cell), lfirst(cell));
	}
	spec.nargs = third ? 3 : 2;
	spec.args = args;
	paimon_set_fallback(compiler, &spec, shell);
	return pm_expr_call(&compiler->environment->executor, &spec);
}

static PmExpr *
compile_interval_part(PaimonCompiler *compiler, const PaimonCall *call)
{
	if (unit_of(call) != DTK_EPOCH)
		return NULL;
	return call_on_difference(
		compiler, call, 1,
		(PmCallSpec){SECONDS_TYPE, .kernel = pm_time_difference}, NULL);
}

/* The microseconds of a constant interval without months, unless huge. */
static bool
measure_interval(const PaimonCall *call, int64 *length, bool *has_days)
{
	Const	 *constant = paimon_constant_arg(call, 1);
	Interval *interval =
		constant ? DatumGetIntervalP(constant->constvalue) : NULL;
	PmInt128 sum;

	if (interval == NULL || interval->month != 0 ||
		abs(interval->day / 1000) > 100)
		return false;
	sum = (PmInt128) interval->day * USECS_PER_DAY + interval->time;
	*length = (int64) sum;
	*has_days = interval->day != 0;
	return pm_fits_int64(sum) && pm_fits_int64(-sum);
}

/* Months differ in length, and so do days in a zone. */
static PmExpr *
compile_shift(PaimonCompiler *compiler, const PaimonCall *call, int sign)
{
	int64 length;
	bool  has_days;

	if (!measure_interval(call, &length, &has_days) ||
		(has_days && exprType(linitial(call->args)) == TIMESTAMPTZOID))
		return NULL;
	return paimon_kernel_call(compiler, call,
							  (PmCallSpec){PM_INTEGER_TYPE,
										   .kernel = pm_time_add,
										   .parameter = length * sign});
}

static PmExpr *
compile_interval_test(PaimonCompiler *compiler, const PaimonCall *call,
					  int outcomes)
{
	int64 length;
	bool  has_days;

	if (!measure_interval(call, &length, &has_days))
		return NULL;
	return call_on_difference(
		compiler, call, 0,
		(PmCallSpec){PM_INTEGER_TYPE, .kernel = pm_time_compare_difference,
					 .parameter = outcomes},
		pm_expr_integer(&compiler->environment->executor, length));
}

PmExpr *
paimon_compile_datetime(PaimonCompiler *compiler, const PaimonCall *call)
{
	switch (call->function)
	{
		case F_DATE_TIMESTAMPTZ:
			return clock_call(compiler, call, PM_INTEGER_TYPE, pm_time_to_date,
							  0);
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			return compile_truncation(compiler, call);
		case F_EXTRACT_TEXT_DATE:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
			return compile_part(compiler, call);
		case F_TO_CHAR_TIMESTAMP_TEXT:
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
			return compile_formatting(compiler, call);
		case F_TIMESTAMP_PL_INTERVAL:
		case F_TIMESTAMPTZ_PL_INTERVAL:
			return compile_shift(compiler, call, 1);
		case F_TIMESTAMP_MI_INTERVAL:
		case F_TIMESTAMPTZ_MI_INTERVAL:
			return compile_shift(compiler, call, -1);
		case F_EXTRACT_TEXT_INTERVAL:
			return compile_interval_part(compiler, call);
		case F_INTERVAL_LT:
			return compile_interval_test(compiler, call, PM_LESS);
		case F_INTERVAL_LE:
			return compile_interval_test(compiler, call, PM_LESS | PM_EQUAL);
		case F_INTERVAL_GE:
			return compile_interval_test(compiler, call, PM_GREATER | PM_EQUAL);
		case F_INTERVAL_GT:
			return compile_interval_test(compiler, call, PM_GREATER);
		default:
			return NULL;
	}
}
