/*
 * parallel.h
 *		How the processes of a team share the work of one tree.
 *
 * Each member makes the same tree, and pulls from its root.  Divided rows begin
 * where members claim pieces of work, such as a scan's splits, and end in an
 * exchange, where each puts its rows for all to read.
 *
 * No work is set aside for any member.  So one may start late or never, and the
 * members that are there do it all.  A member waits only at an exchange, for
 * those that are still filling it.
 *
 * The operators that combine rows call these functions on their own inputs, so
 * they are right whatever the distribution of those.
 */
#ifndef PM_EXEC_PARALLEL_H
#define PM_EXEC_PARALLEL_H

#include "exec/hash.h"
#include "exec/operator.h"

/*
 * A slot is what the members share for one exchange, or one series of claims.
 */
struct PmTeam
{
	int	 nslots;
	int	 nmembers; /* the most that there can be */
	int	 member;   /* this one */
	bool is_alone; /* no other will ever come; known once rows are pulled */

	/* Returns the next number that no member has had, counting from 0. */
	int64_t (*claim)(PmTeam *team, int slot);

	/*
	 * Begins to fill an exchange.  Returns false if others have finished that,
	 * and so have dealt with all of its input.
	 */
	bool (*enter)(PmTeam *team, int slot);

	/*
	 * After entering: publishes a copy of some bytes, and waits for the rest.
	 */
	void (*leave)(PmTeam *team, int slot, PmBytes part);

	/* What a member has published, which may be nothing. */
	PmBytes (*part)(PmTeam *team, int slot, int member);
};

/* Members agree on the numbers, since all make their operators in one order. */
static inline int
pm_new_slot(PmExecutor *executor)
{
	return executor->team->nslots++;
}

/* Each of these three returns its input if that will do, or has no team. */

/* Divided rows: one member gives them all, if they are not divided yet. */
extern PmOperator *pm_divide(PmOperator *input);

/* All the rows in every member.  They keep their order unless divided. */
extern PmOperator *pm_collect(PmOperator *input);

/* The same, and they are the same rows in every member. */
extern PmOperator *pm_replicate(PmOperator *input);

/*
 * The first exchanges divided rows by their keys, and gives those of a few
 * partitions.  The second runs a tree above that anew for each such portion
 * that this member claims, so its own rows are divided again.
 */
extern PmOperator *pm_repartition(PmOperator *input, int nkeys,
								  const PmHashKey *keys, const int *columns);
extern PmOperator *pm_for_each_portion(PmOperator *tree, PmOperator *portion);

#endif
