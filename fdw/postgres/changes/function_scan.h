/*
 * function_scan.h
 *		A plan node that lets paimon_changes() stream from a FROM clause.
 */
#ifndef PAIMON_CHANGES_FUNCTION_SCAN_H
#define PAIMON_CHANGES_FUNCTION_SCAN_H

/* Installs the planner's hook, when the library loads. */
extern void paimon_function_scan_init(void);

#endif
