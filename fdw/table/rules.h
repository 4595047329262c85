/*
 * rules.h
 *		What a table's options mean for a read, and which of them we refuse.
 */
#ifndef PM_TABLE_RULES_H
#define PM_TABLE_RULES_H

#include "table/table.h"

/*
 * Sets the table's rules by the options of its schema.  Raises 0A000 for one
 * under which we would not return what Java does.  Rows were put in buckets by
 * the options of "written", which differ when an old snapshot is read.
 */
extern void pm_rules_parse(PmArena *arena, PmTable *table,
						   const PmSchema *written);

/* Raises 0A000 for an option of the table's schema, and says why. */
extern pm_noreturn void pm_refuse_option(const PmTable *table, const char *name,
										 const char *reason);

#endif
