/*
 * spill.h
 *		Temporary files for groups that do not fit in memory.
 */
#ifndef PAIMON_AGGREGATE_SPILL_H
#define PAIMON_AGGREGATE_SPILL_H

#include "nodes/pg_list.h"

#include "scan/aggregate/groups.h"

/* The open files.  After an error, the resource owner removes them. */
typedef struct PaimonSpill
{
	MemoryContext context;
	List		 *files;
} PaimonSpill;

extern PmTempFiles paimon_spill_files(PaimonSpill *spill);

/* Removes the files that are still open. */
extern void paimon_spill_close(PaimonSpill *spill);

#endif
