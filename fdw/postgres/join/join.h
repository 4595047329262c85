/*
 * join.h
 *		The batched join: buffers outer rows, and looks their keys up at once.
 *
 * It is a CustomScan whose one child is the outer plan, and which reads the
 * Paimon table itself.  Its scan tuple is the child's columns followed by the
 * outputs of its source, of which the keys come first.
 */
#ifndef PAIMON_JOIN_H
#define PAIMON_JOIN_H

#include "nodes/extensible.h"

#define PAIMON_JOIN_NAME "Paimon Batched Join"

/* The items of the plan's custom_private. */
typedef enum PaimonJoinPrivate
{
	PAIMON_JOIN_TYPE,		 /* Integer: inner, left, semi or anti */
	PAIMON_JOIN_FIRST_BATCH, /* Integer: its most rows, or 0 for no limit */
	PAIMON_JOIN_SOURCE
} PaimonJoinPrivate;

/* The items of its custom_exprs, each a list. */
typedef enum PaimonJoinExprs
{
	PAIMON_JOIN_KEY_CLAUSES, /* each "column = outer value" */
	PAIMON_JOIN_FILTER,		 /* what else decides on a match */
	PAIMON_JOIN_SOURCE_EXPRS
} PaimonJoinExprs;

/* Each batch that follows a small first one may be this many times larger. */
#define PAIMON_JOIN_GROWTH 8

/* Sets the planner's hook, once, as the library loads. */
extern void paimon_join_init(void);

/* Makes the executor's state for such a plan. */
extern Node *paimon_join_create_state(CustomScan *plan);

#endif
