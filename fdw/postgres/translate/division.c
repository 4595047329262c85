/*
 * division.c
 *		Decides where the members of a team divide the work of a plan.
 *
 * These are choices of speed alone.  Operators are right for any distribution
 * of their inputs, and a parent that cannot take divided rows gets them all.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "optimizer/cost.h"

#include "postgres/executor/team.h"
#include "postgres/translate/translator.h"

/*
 * The costs of exchanging a row, and each of its bytes.  No setting counts
 * here, since all members must decide alike.
 */
#define EXCHANGED_ROW_COST	DEFAULT_CPU_OPERATOR_COST
#define EXCHANGED_BYTE_COST (DEFAULT_CPU_OPERATOR_COST / 10)

/* A side of a join with so many rows will probably be partitioned. */
#define MANY_BUILD_ROWS 100000

/* The work must be so many times that of exchanging its result. */
#define WORK_PER_EXCHANGE 3

/* PostgreSQL 15 sends costs to its workers with two decimals. */
static Cost
cost_of(const Plan *plan)
{
	return strtod(psprintf("%.2f", plan->total_cost), NULL);
}

PmTeam *
paimon_team(const PaimonTranslator *translator)
{
	return translator->environment->executor.team;
}

bool
paimon_is_worth_dividing(const PaimonTranslator *translator, const Plan *plan,
						 const PaimonRequest *request)
{
	return paimon_team(translator) != NULL && request->takes_divided &&
		   !request->restarts &&
		   (cost_of(plan) >= paimon_team_threshold(paimon_team(translator)) ||
			paimon_is_correlated(translator, plan));
}

/* The cost of a node includes that of making its rows into tuples. */
bool
paimon_is_worth_collecting(const PaimonTranslator *translator, const Plan *plan,
						   const PaimonRequest *request)
{
	PmTeam *team = paimon_team(translator);
	Cost	exchange;

	if (team == NULL || request->keeps_order || request->stops_early ||
		request->restarts)
		return false;
	exchange = plan->plan_rows *
			   (EXCHANGED_ROW_COST + EXCHANGED_BYTE_COST * plan->plan_width);
	return paimon_team_threshold(team) == 0 ||
		   cost_of(plan) - plan->plan_rows * DEFAULT_CPU_TUPLE_COST >
			   paimon_team_threshold(team) + WORK_PER_EXCHANGE * exchange;
}

/*
 * The smaller side of a join is better had whole, unless the join would have to
 * partition it in any case.
 */
bool
paimon_join_takes_divided(const Plan *join, int side,
						  const PaimonAdvice *advice)
{
	const Plan *own = side == PM_LEFT ? join->lefttree : join->righttree;
	const Plan *other = side == PM_LEFT ? join->righttree : join->lefttree;

	if (advice != NULL && (advice->access[side] != PM_ACCESS_NONE ||
						   advice->access[!side] != PM_ACCESS_NONE))
		return advice->access[side] == PM_ACCESS_NONE;
	return own->plan_rows >= other->plan_rows ||
		   (side == PM_LEFT && ((const Join *) join)->jointype != JOIN_INNER) ||
		   own->plan_rows >= MANY_BUILD_ROWS;
}

/* The planner has made sure that subplans give all members the same answers. */
bool
paimon_is_replicated_plan(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
		case T_ValuesScan:
		case T_FunctionScan:
		case T_ForeignScan:
		case T_CteScan:
			return true;
		case T_NestLoop:
		case T_HashJoin:
		case T_MergeJoin:
			return paimon_is_replicated_plan(plan->lefttree) &&
				   paimon_is_replicated_plan(plan->righttree);
		case T_Hash:
		case T_Material:
		case T_Memoize:
		case T_Result:
		case T_Sort:
			return plan->lefttree == NULL ||
				   paimon_is_replicated_plan(plan->lefttree);
		default:
			return false;
	}
}
