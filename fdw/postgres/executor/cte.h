/*
 * cte.h
 *		The rows of a CTE, for all the operators that read them.
 */
#ifndef PAIMON_EXECUTOR_CTE_H
#define PAIMON_EXECUTOR_CTE_H

#include "nodes/execnodes.h"

#include "exec/spool.h"

typedef struct PaimonCte PaimonCte;

/* "columns" has the operator's column for each target of the node's child. */
extern PaimonCte *paimon_cte_create(PlanState *node, PmOperator *rows,
									const int *columns);

/*
 * Notes, before any row is read, a scan that operators will run, and the
 * expressions of the node's targets that it reads.
 */
extern void paimon_cte_add_reader(PaimonCte *cte, const CteScan *scan,
								  List *targets);

extern PmSpool *paimon_cte_spool(const PaimonCte *cte);

#endif
