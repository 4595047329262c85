/*
 * team.h
 *		The leader and the parallel workers that run a statement's plan
 *		together.
 *
 * exec/parallel.h describes how they share the work.  The executor node at the
 * top of the plan sends the whole plan to the workers, with all its subplans.
 */
#ifndef PAIMON_EXECUTOR_TEAM_H
#define PAIMON_EXECUTOR_TEAM_H

#include "access/parallel.h"
#include "commands/explain.h"
#include "storage/fd.h"

#include "exec/parallel.h"

/* The statement's team, or NULL if its plan has none. */
extern PmTeam *paimon_team_of(EState *estate);

/* The least cost of work that is worth dividing. */
extern Cost paimon_team_threshold(const PmTeam *team);

/*
 * For work whose pieces are numbered alike only in members that have the same
 * token.  Returns whether it is that of the first member to ask.
 */
extern bool paimon_team_agrees(PmTeam *team, int slot, uint64 token);

/*
 * Notes what was decided for a plan node.  A worker that has decided anything
 * otherwise than the leader takes no part.
 */
extern void paimon_team_note_rows(PmTeam *team, const PmOperator *op,
								  double estimate);

/* Launches the workers if that is due.  The team may be NULL. */
extern void paimon_team_poll(PmTeam *team);

/* As PmTempFiles' open_shared. */
extern File paimon_team_file(PmTeam *team, int slot, int member);

/*
 * The rest is for the node at the top.  It calls this before its first row, and
 * pulls none if it returns false.
 */
extern bool paimon_team_start(PmTeam *team, PlanState *top);

/* Waits for the workers to end.  No operator may be pulled afterwards. */
extern void paimon_team_finish(PmTeam *team);

extern void paimon_team_explain(PmTeam *team, ExplainState *es);

/* For the node's callbacks of these names. */
extern Size paimon_team_estimate_dsm(PmTeam *team);
extern void paimon_team_initialize_dsm(PmTeam *team, ParallelContext *pcxt,
									   void *area);
extern void paimon_team_initialize_worker(PmTeam *team, void *area);

#endif
