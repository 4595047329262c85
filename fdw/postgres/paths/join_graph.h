/*
 * join_graph.h
 *		The relations of a join, and how many rows any two sets of them give.
 */
#ifndef PAIMON_PATHS_JOIN_GRAPH_H
#define PAIMON_PATHS_JOIN_GRAPH_H

#include "nodes/pathnodes.h"

/* A set has a bit for each relation; the last is for any that lies outside. */
#define PAIMON_MAX_JOINED 63

typedef struct PaimonJoinGraph PaimonJoinGraph;

/* Some of the relations, joined. */
typedef struct PaimonJoined
{
	uint64 set;
	double rows;
} PaimonJoined;

extern PaimonJoinGraph *paimon_join_graph(PlannerInfo *root, List *rels);

/*
 * Estimates a join.  Returns false if outer joins forbid it or, unless
 * "may_cross", if no clause connects the two.
 */
extern bool paimon_estimate_join(const PaimonJoinGraph *graph, PaimonJoined a,
								 PaimonJoined b, bool may_cross, double *rows);

#endif
