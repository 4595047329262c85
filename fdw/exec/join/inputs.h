/*
 * inputs.h
 *		Which rows of a join's two sides each member of a team gets.
 */
#ifndef PM_EXEC_JOIN_INPUTS_H
#define PM_EXEC_JOIN_INPUTS_H

#include "exec/join.h"

/*
 * Gives the inputs distributions that the join is right for.  Returns true if
 * both are then divided, so that the join must be shared.
 */
extern bool pm_distribute_inputs(PmJoinSpec *spec);

#endif
