/*
 * binding.h
 *		A foreign table, matched to one version of its Paimon table.
 *
 * The planner binds to the last version known, and the executor binds again to
 * the one that the statement reads.
 */
#ifndef PAIMON_OPTIONS_BINDING_H
#define PAIMON_OPTIONS_BINDING_H

#include "postgres/types/columns.h"

typedef struct PaimonBinding
{
	Oid			   relid;
	PaimonOptions *options;
	PmTable		  *table;
	MemoryContext  context;
	int			   natts;
	PaimonColumn **columns; /* by attnum - 1; NULL until asked for */
} PaimonBinding;

/* Binds the listed attributes.  It lives in the current memory context. */
extern PaimonBinding *paimon_binding_create(Relation	   rel,
											PaimonOptions *options,
											PmTable *table, List *attnums);

/* An attribute's column.  Raises as paimon_bind_column does. */
extern PaimonColumn *paimon_binding_column(PaimonBinding *binding,
										   AttrNumber	  attnum);

/* The place of an attribute's field in a list, such as the key; or -1. */
extern int paimon_binding_place(PaimonBinding *binding, AttrNumber attnum,
								PmFieldList fields);

/*
 * The spec of a scan of these attributes, under the present settings.  The
 * first "noutputs" of them are delivered.
 */
extern PmScanSpec paimon_binding_scan_spec(PaimonBinding *binding,
										   List *attnums, int noutputs,
										   PmScanCounters *counters);

/* Opens a snapshot's live files in the current context, and so bounds it. */
extern PmFileSet *paimon_binding_files(PaimonBinding  *binding,
									   PmScanCounters *counters);

/* Sizes the table's shard of the partitions that pass. */
extern PmTableEstimate paimon_binding_size(PaimonBinding	 *binding,
										   const PmPredicate *partitions,
										   PmScanCounters	 *counters);

/* The numbers of the attributes that are neither dropped nor virtual. */
extern List *paimon_live_attributes(Relation rel);

#endif
