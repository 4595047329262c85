/*
 * analyze.h
 *		ANALYZE of a foreign table.
 */
#ifndef PAIMON_COMMANDS_ANALYZE_H
#define PAIMON_COMMANDS_ANALYZE_H

#include "foreign/fdwapi.h"

/* The AnalyzeForeignTable callback. */
extern bool paimon_analyze_table(Relation rel, AcquireSampleRowsFunc *acquire,
								 BlockNumber *pages);

#endif
