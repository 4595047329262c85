/*
 * layout.h
 *		The columns that a scan works with, and where each file keeps them.
 *
 * The caller's columns come first, under the caller's numbers.  After them come
 * those that only merging reads.
 */
#ifndef PM_SCAN_PLAN_LAYOUT_H
#define PM_SCAN_PLAN_LAYOUT_H

#include "base/types/cast.h"
#include "format/reader.h"
#include "scan/engine/engine.h"
#include "scan/scan.h"

typedef PM_ARRAY(int) PmColumnList;

typedef struct PmLayoutColumn
{
	PmScanColumn source;
	const char	*system_name;	  /* of a column that no schema lists */
	int			 partition_field; /* its place in the partition, or -1 */
	int as_stored; /* the first column that reads its field as it is stored */
} PmLayoutColumn;

/* A column as the files of one schema hold it. */
typedef struct PmStoredColumn
{
	const PmType *type; /* NULL if they lack it */
	const char	**path;
	int			  depth;
	int			  position; /* of its outermost field in that schema */
	PmCast		 *cast;		/* or NULL */
} PmStoredColumn;

typedef struct PmLayout
{
	PmArena				   *arena;
	PmTable				   *table;
	PmIo				   *io;
	PmReadContext		   *reads;
	struct PmGlobalIndexes *global_indexes; /* or NULL */
	int						ncolumns;
	PmLayoutColumn		   *columns;

	PmColumnList outputs;
	PmColumnList key;	   /* the trimmed primary key */
	PmColumnList hashed;   /* what tells a row's bucket */
	PmColumnList sequence; /* sequence.field */
	PmColumnList combined; /* the fields that the engine needs */
	int			 sequence_number;
	int			 value_kind;
	PmEngine	*engine; /* NULL unless it combines rows */

	bool *prunable;		/* statistics describe the values that tests see */
	bool *prunable_key; /* and the column is of the key */
	int	 *rank;			/* partition columns, the key in order, the rest */

	/* By column: the batch at hand, and memory for those not read in place. */
	PmVector  *vectors;
	PmBuilder *scratch;

	PM_ARRAY(struct PmSchemaMapping) mappings;
} PmLayout;

extern PmLayout *pm_layout_create(PmArena *arena, const PmScanSpec *spec,
								  PmTable *table);

/* An empty builder for each column. */
extern PmBuilder *pm_layout_builders(PmArena *arena, const PmLayout *layout);

/* Finds a column in the schema that a file was written with, by field id. */
extern const PmStoredColumn *pm_layout_stored(PmLayout		 *layout,
											  const PmSchema *schema,
											  int			  column);

static inline const PmType *
pm_layout_type(const PmLayout *layout, int column)
{
	return layout->columns[column].source.type;
}

/* Adds to a list those of some columns that it lacks. */
extern void pm_column_list_add(PmArena *arena, PmColumnList *list, int column);
extern void pm_column_list_join(PmArena *arena, PmColumnList *list,
								PmColumnList more);

/* Appends a value of the column to a builder, repaired if the column asks. */
extern void pm_layout_append(const PmLayout *layout, int column,
							 const PmValue *value, PmBuilder *out);

#endif
