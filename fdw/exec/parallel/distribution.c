/*
 * distribution.c
 *		Changes which members of a team have which of an operator's rows.
 */
#include "exec/parallel.h"
#include "exec/spool.h"

/* Gives all of its input's rows in the member that claims them. */
typedef struct Claim
{
	PmOperator op;
	int		   slot;
	bool	   is_claimed;
} Claim;

static bool
try_claiming(Claim *claim)
{
	PmTeam *team = claim->op.executor->team;

	return claim->is_claimed = team->claim(team, claim->slot) == 0;
}

/* All members help to fill the exchanges that the first chunk needs. */
static const PmChunk *
claim_next(PmOperator *op)
{
	Claim		  *claim = (Claim *) op;
	const PmChunk *chunk;

	if (!claim->is_claimed && !op->has_exchange && !try_claiming(claim))
		return NULL;
	chunk = pm_next(op->inputs[0]);
	return chunk != NULL && (claim->is_claimed || try_claiming(claim)) ? chunk
																	   : NULL;
}

static void
claim_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	pm_narrow(op->inputs[0], narrowing);
}

PmOperator *
pm_divide(PmOperator *input)
{
	static const PmOperatorMethods methods = {claim_next, NULL, claim_narrow};
	Claim						  *claim;

	if (input->executor->team == NULL || input->distribution == PM_DIVIDED)
		return input;
	claim =
		pm_operator_create(input->executor, &methods, sizeof(Claim), 1, &input);
	pm_set_divided(&claim->op);
	claim->slot = pm_new_slot(input->executor);
	return &claim->op;
}

PmOperator *
pm_collect(PmOperator *input)
{
	return input->distribution == PM_DIVIDED ? pm_spool_sole_reader(input)
											 : input;
}

PmOperator *
pm_replicate(PmOperator *input)
{
	return input->distribution == PM_REPLICATED ? input
												: pm_collect(pm_divide(input));
}
