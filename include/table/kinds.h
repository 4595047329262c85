/*
 * kinds.h
 *		Paimon's numbers for what a record does to its row, and an entry to its
 *		file.
 */
#ifndef PM_TABLE_KINDS_H
#define PM_TABLE_KINDS_H

#include "base/base.h"

typedef enum PmRowKind
{
	PM_INSERT,
	PM_UPDATE_BEFORE,
	PM_UPDATE_AFTER,
	PM_DELETE
} PmRowKind;

/* The kind may be any number that a file holds. */
static inline bool
pm_is_retraction(int64_t kind)
{
	return kind == PM_UPDATE_BEFORE || kind == PM_DELETE;
}

/* The kinds of a manifest's entry. */
enum
{
	PM_KIND_ADD,
	PM_KIND_DELETE
};

#endif
