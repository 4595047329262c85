/*
 * reconcile.h
 *		Matches a column of the table to the fields of a file.
 */
#ifndef PM_FORMAT_RECONCILE_H
#define PM_FORMAT_RECONCILE_H

#include "format/format.h"

/*
 * Decides which of a file's fields hold the column at a path of names, and how
 * their values become those of its type.  Returns false if the column is all
 * NULL, because the file lacks it or gives it no type.  Raises if the two
 * differ in their nesting.
 */
extern bool pm_reconcile(PmReader *reader, const char *const *path, int depth,
						 const PmType *type, PmFieldMatch *match);

#endif
