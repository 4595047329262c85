/*
 * column.h
 *		An open ORC column: a tree of nodes, one for each type that it reads.
 *
 * A node has values only for the rows in which its parent is not NULL.  A field
 * of a ROW that is read alone lies below a chain of nodes that read nothing but
 * their NULLs.
 */
#ifndef PM_FORMAT_ORC_COLUMN_H
#define PM_FORMAT_ORC_COLUMN_H

#include "format/orc/stream.h"

/* A time zone as Java sees it, remembering what the host has told of it. */
typedef struct OrcZone OrcZone;

/* A stripe's bloom filters for one type, one for each group. */
typedef struct OrcBlooms OrcBlooms;

typedef struct OrcNode
{
	OrcFile		  *file;
	int			   id;
	const OrcType *source;
	const PmType  *type; /* NULL for a link of that chain */
	bool is_converted;	 /* its values are not yet of the table's type */

	int				 nchildren;
	struct OrcNode **children; /* NULL where the file lacks a field */
	PmBuilder		 values;   /* for the parent to pack */
	PmBuffer		 nulls;
	PmBuffer		 lengths; /* of a list or a map */

	const OrcIndex	**indexes; /* by stripe, as they are loaded */
	const OrcBlooms **blooms;  /* likewise */

	/* These describe the stripe that is being decoded. */
	const OrcEncoding *encoding;
	OrcStream		   streams[ORC_ROLES];
	OrcZone			  *zone;	   /* to convert timestamps; NULL for UTC */
	PmBuilder		   dictionary; /* only within a nested value */
	bool			   gives_codes;
	bool is_java_batch; /* the rows being decoded are one of Java's */
} OrcNode;

typedef struct OrcColumn
{
	OrcNode			   *root;
	OrcNode			   *target; /* the end of the chain */
	PM_ARRAY(OrcNode *) nodes;

	int		stripe;			 /* that the nodes are set up for, or -1 */
	int64_t next_row;		 /* that the streams stand at, or -1 */
	int		last_dictionary; /* that decode_dictionary made, or -1 */
} OrcColumn;

/* Builds the tree. */
extern OrcColumn *pm_orc_open_column(OrcFile *file, const PmFieldMatch *match);

/* A node's row index, which must exist.  Returns NULL while waiting. */
extern const OrcIndex *pm_orc_node_index(OrcNode *node, int stripe);

/* Decodes the next values of a node into an empty builder. */
extern void pm_orc_decode_node(OrcNode *node, int count, PmBuilder *out);

/* Appends that many values, none NULL, to the values and heap of a builder. */
extern void pm_orc_decode_scalars(OrcNode *node, int count, PmBuilder *out);

/* Java reads a stripe this many rows at a time. */
#define ORC_JAVA_BATCH_ROWS 1024

/*
 * Java takes a batch of floats that all compare equal for one repeated value,
 * so where they are zeros, the first gives its sign to the rest.  Does the same
 * to these values of a node of any type.
 */
extern void pm_orc_level_zeros(const OrcNode *node, PmBuilder *values,
							   int first, int end);

/* A stripe's dictionary, whose streams must have arrived. */
extern void pm_orc_decode_dictionary(OrcNode *node, int stripe, PmBuilder *out);

/* Might reading a string as this type cut it short? */
extern bool pm_orc_may_cut(const OrcType *source, const PmType *type);

/* Is an instant shifted by a zone in this stripe? */
extern bool pm_orc_is_shifted(const OrcNode *node, const OrcLayout *layout);

/* Does Java move the file's days before 1582 to the other calendar? */
extern bool pm_orc_rebases(const OrcFile *file);

/* Moves days as it then does. */
extern void pm_orc_rebase_days(const OrcFile *file, int64_t *days, int count);

/* The zone that shifts a node's timestamps in a stripe, or NULL for UTC. */
extern OrcZone *pm_orc_zone(OrcNode *node, const OrcLayout *layout);
extern void pm_orc_decode_timestamps(OrcNode *node, int count, PmBuilder *out);

/* The "prune" method. */
extern bool pm_orc_prune(PmColumn *column, const PmPredicate *leaf,
						 const PmRows *rows, PmRows *out);

#endif
