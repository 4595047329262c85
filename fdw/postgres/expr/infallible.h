/*
 * infallible.h
 *		Expressions on a string that cannot fail for any one value of it.
 */
#ifndef PAIMON_EXPR_INFALLIBLE_H
#define PAIMON_EXPR_INFALLIBLE_H

#include "nodes/nodes.h"

/*
 * Can no value of the column make the expression raise an error?  The reader
 * may also test rows that a condition of PostgreSQL's would have dropped first.
 */
extern bool paimon_is_infallible(Node *node, Index varno);

#endif
