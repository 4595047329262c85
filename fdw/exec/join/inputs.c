/*
 * inputs.c
 *		Which rows of a join's two sides each member of a team gets.
 *
 * A member can join its own rows of one side with all of the other, unless it
 * matters which rows of that other side have found a match anywhere.
 */
#include "exec/join/inputs.h"
#include "exec/join/probe.h"
#include "exec/parallel.h"

static bool
must_be_shared(const PmJoinSpec *spec)
{
	int build = spec->build_side;

	return spec->nkeys > 0 && spec->type != PM_JOIN_IN &&
		   spec->inputs[!build]->distribution == PM_DIVIDED &&
		   (spec->inputs[build]->distribution == PM_DIVIDED ||
			pm_tracks_matches(spec->type, build));
}

/* The side of which each member may join its own rows alone; or -1. */
static int
side_left_divided(const PmJoinSpec *spec)
{
	int				  build = spec->build_side;
	const PmOperator *probe = spec->inputs[!build];

	if (probe->distribution == PM_DIVIDED)
		return pm_tracks_matches(spec->type, build) ? -1 : !build;
	return spec->inputs[build]->distribution == PM_DIVIDED &&
				   !pm_tracks_matches(spec->type, !build) &&
				   probe->distribution == PM_REPLICATED && !probe->has_exchange
			   ? build
			   : -1;
}

bool
pm_distribute_inputs(PmJoinSpec *spec)
{
	bool		 is_shared = must_be_shared(spec);
	int			 build = spec->build_side;
	int			 divided = side_left_divided(spec);
	PmOperator **inputs = spec->inputs;

	if (is_shared)
		inputs[build] = pm_divide(inputs[build]);
	else if (divided >= 0)
		inputs[!divided] = pm_replicate(inputs[!divided]);
	else
	{
		inputs[!build] = pm_collect(inputs[!build]);
		inputs[build] = inputs[!build]->has_exchange
							? pm_replicate(inputs[build])
							: pm_collect(inputs[build]);
	}
	for (int side = 0; side < 2; side++)
		if (!inputs[side]->is_repeatable)
			spec->lookups[side] = 0;
	return is_shared;
}
