/*
 * monotone.c
 *		Comparisons on an expression that never falls as its column rises.
 *
 * The ends of a range are found by bisection, with PostgreSQL evaluating the
 * expression, so we hold no calendar of our own to disagree with the server's.
 * That takes some sixty evaluations for each end, once for each scan.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "postgres/host.h"
#include "postgres/expr/monotone.h"

/*
 * We search the years 53 to 10183, in days since 1970.  Further out, some of
 * the functions raise errors.
 */
#define FIRST_DAY (-700000)
#define LAST_DAY  3000000

/* Two instants this far apart keep their order in every zone. */
#define DOUBTFUL_DAYS 3

/* The numbers that a search runs over: each is "step" stored values. */
typedef struct Domain
{
	PmInt128 first;
	PmInt128 last;
	int64	 step;
	int64	 per_day; /* 0 unless they are dates or instants */
} Domain;

typedef struct Search
{
	PaimonEvaluator *evaluator;
	PaimonTest		*test;
	Datum			 datum;
	FmgrInfo		 order;
	Domain			 domain;
	PaimonPlaces	*doubts;
} Search;

char *
paimon_constant_argument(const FuncExpr *call, int position)
{
	const Const *argument = list_nth(call->args, position);

	if (!IsA(argument, Const) || argument->constisnull)
		return NULL;
	return TextDatumGetCString(argument->constvalue);
}

static bool
is_year_extraction(Expr *expr)
{
	FuncExpr   *call = (FuncExpr *) expr;
	const char *field;

	if (!IsA(expr, FuncExpr))
		return false;
	switch (call->funcid)
	{
		case F_EXTRACT_TEXT_DATE:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_DATE:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
			field = paimon_constant_argument(call, 0);
			return field != NULL && pg_strcasecmp(field, "year") == 0;
		default:
			return false;
	}
}

static bool
use_named_zone(FuncExpr *call, int position, PaimonZoneUse *zone_use)
{
	const char *zone = paimon_constant_argument(call, position);

	if (zone != NULL && pg_strcasecmp(zone, "UTC") != 0)
		*zone_use = PAIMON_OTHER_ZONE;
	return zone != NULL;
}

/* The argument with which a function's result rises, or NULL. */
static Expr *
rising_argument(FuncExpr *call, PaimonZoneUse *zone_use)
{
	switch (call->funcid)
	{
		case F_DATE_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_DATE:
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_TIMESTAMP:
			*zone_use = Max(*zone_use, PAIMON_SESSION_ZONE);
			return linitial(call->args);
		case F_DATE_TIMESTAMP:
		case F_TIMESTAMP_DATE:
		case F_FLOAT4_INT2:
		case F_FLOAT4_INT4:
		case F_FLOAT4_INT8:
		case F_FLOAT8_INT2:
		case F_FLOAT8_INT4:
		case F_FLOAT8_INT8:
			return linitial(call->args);
		case F_INT4_NUMERIC:
		case F_INT4_FLOAT8:
		case F_INT8_NUMERIC:
		case F_INT8_FLOAT8:
		case F_FLOAT8_NUMERIC:
			return is_year_extraction(linitial(call->args))
					   ? linitial(call->args)
					   : NULL;
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			*zone_use = Max(*zone_use, PAIMON_SESSION_ZONE);
			return paimon_constant_argument(call, 0) ? lsecond(call->args)
													 : NULL;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			return paimon_constant_argument(call, 0) ? lsecond(call->args)
													 : NULL;
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return paimon_constant_argument(call, 0) &&
						   use_named_zone(call, 2, zone_use)
					   ? lsecond(call->args)
					   : NULL;
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
			return use_named_zone(call, 0, zone_use) ? lsecond(call->args)
													 : NULL;
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
			*zone_use = Max(*zone_use, PAIMON_SESSION_ZONE);
			break;
		default:
			break;
	}
	return is_year_extraction((Expr *) call) ? lsecond(call->args) : NULL;
}

Var *
paimon_monotone_column(Expr *expr, Index varno, PaimonZoneUse *zone_use)
{
	Var *var;

	while ((var = paimon_bare_column(expr, varno)) == NULL)
	{
		if (!IsA(expr, FuncExpr))
			return NULL;
		expr = rising_argument((FuncExpr *) expr, zone_use);
		if (expr == NULL)
			return NULL;
	}
	return var;
}

static Domain
domain_of(const PaimonColumn *column)
{
	bool nanoseconds = paimon_holds_nanoseconds(column->source.type);

	switch (column->typid)
	{
		case INT2OID:
			return (Domain){PG_INT16_MIN, PG_INT16_MAX, 1, 0};
		case INT4OID:
			return (Domain){PG_INT32_MIN, PG_INT32_MAX, 1, 0};
		case INT8OID:
			return (Domain){PG_INT64_MIN, PG_INT64_MAX, 1, 0};
		case DATEOID:
			return (Domain){FIRST_DAY, LAST_DAY, 1, 1};
		default:
			return (Domain){(PmInt128) FIRST_DAY * PM_MICROS_PER_DAY,
							(PmInt128) LAST_DAY * PM_MICROS_PER_DAY,
							nanoseconds ? 1000 : 1, PM_MICROS_PER_DAY};
	}
}

/* Orders the operand, at one number of the domain, against the value. */
static int
order_at(Search *search, PmInt128 number)
{
	PmValue value = pm_number_value(number * search->domain.step);
	Datum	operand;
	bool	isnull;

	paimon_evaluator_reset(search->evaluator);
	paimon_evaluator_set(search->evaluator, search->test->attnum, &value, NULL);
	operand =
		paimon_evaluate(search->evaluator, &search->test->operand, &isnull);
	Assert(!isnull);
	return DatumGetInt32(FunctionCall2(&search->order, operand, search->datum));
}

static bool
clocks_change_near(PaimonZoneUse zone_use, int64 day)
{
	pg_time_t from = (day - DOUBTFUL_DAYS) * SECS_PER_DAY;
	pg_time_t change;
	long	  offsets[2];
	int		  is_dst[2];
	int		  found;

	if (zone_use != PAIMON_SESSION_ZONE)
		return zone_use == PAIMON_OTHER_ZONE;
	found = pg_next_dst_boundary(&from, &offsets[0], &is_dst[0], &change,
								 &offsets[1], &is_dst[1], session_timezone);
	return found < 0 ||
		   (found > 0 && change <= (day + DOUBTFUL_DAYS + 1) * SECS_PER_DAY);
}

static void
note_doubt(Search *search, PmInt128 boundary)
{
	const Domain *domain = &search->domain;
	PmInt128	  margin = (PmInt128) DOUBTFUL_DAYS * domain->per_day;
	PaimonPlace	  doubt = {pm_number_value((boundary - margin) * domain->step),
						   pm_number_value((boundary + margin) * domain->step)};

	if (boundary <= domain->first)
		doubt.first.number = -PAIMON_BEYOND;
	else if (boundary > domain->last)
		doubt.last.number = PAIMON_BEYOND;
	else if (!clocks_change_near(
				 search->test->zone_use,
				 (int64) pm_floor_div128(boundary, domain->per_day)))
		return;
	*PM_PUSH(paimon_arena(CurrentMemoryContext), *search->doubts) = doubt;
}

/* The first number from "low" on at which the order is at least that. */
static PmInt128
bisect(Search *search, PmInt128 low, int order)
{
	PmInt128 high = search->domain.last + 1;

	while (low < high)
	{
		PmInt128 middle = low + (high - low) / 2;

		if (order_at(search, middle) >= order)
			high = middle;
		else
			low = middle + 1;
	}
	if (search->domain.per_day > 0)
		note_doubt(search, low);
	return low;
}

PaimonPlace
paimon_monotone_place(PaimonEvaluator *evaluator, PaimonTest *test, Datum datum,
					  PaimonPlaces *doubts)
{
	Search search = {
		.evaluator = evaluator,
		.test = test,
		.datum = datum,
		.domain =
			domain_of(paimon_binding_column(evaluator->binding, test->attnum)),
		.doubts = doubts,
	};
	PmInt128 first;
	PmInt128 end;

	fmgr_info(test->order_function, &search.order);
	first = bisect(&search, search.domain.first, 0);
	end = bisect(&search, first, 1);
	return (PaimonPlace){pm_number_value(first * search.domain.step),
						 pm_number_value(end * search.domain.step - 1)};
}
