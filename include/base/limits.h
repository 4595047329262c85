/*
 * limits.h
 *		Limits on the sizes that a file may state, set above those of real
 *		tables.
 */
#ifndef PM_BASE_LIMITS_H
#define PM_BASE_LIMITS_H

#include "base/base.h"

/* Any one allocation; PostgreSQL's own ceiling for a value. */
#define PM_MAX_ALLOCATION (1024 * PM_MB - 1)

/* A schema, a snapshot, or a reply from a catalog or a listing. */
#define PM_MAX_DOCUMENT_SIZE (64 * PM_MB)

/* A data file's footer, or one of its indexes. */
#define PM_MAX_FOOTER_SIZE (256 * PM_MB)

/* One page, stream or block, decompressed. */
#define PM_MAX_PAGE_SIZE (512 * PM_MB)

/* One that is larger than this may expand by at most PM_MAX_RATIO. */
#define PM_ANY_RATIO_SIZE (128 * PM_MB)
#define PM_MAX_RATIO	  1024

/* The rows or values of one page. */
#define PM_MAX_PAGE_ROWS (32 * 1024 * 1024)

/* Types within types, and the depth of a VARIANT value. */
#define PM_MAX_DEPTH 64

/* Columns of a primary key, of a partition, or of one key set. */
#define PM_MAX_KEY_COLUMNS 64

/* Keys in one set. */
#define PM_MAX_KEYS (32 * 1024 * 1024)

#endif
