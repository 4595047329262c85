/*
 * partition_bounds.c
 *		The bounds of a foreign table that is a partition of a PostgreSQL table.
 *
 * We do not use RelationGetPartitionQual.  The bounds of a default partition
 * change when it gains or loses a sibling, and PostgreSQL then invalidates that
 * partition, but not the ones below it, which have cached the old bounds.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "partitioning/partbounds.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "postgres/expr/partition_bounds.h"

/* Returns NULL if the relation is no partition. */
static PartitionBoundSpec *
bound_spec(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	PartitionBoundSpec *spec = NULL;
	Datum				bound;
	bool				isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	bound = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &isnull);
	if (!isnull)
		spec = stringToNode(TextDatumGetCString(bound));
	ReleaseSysCache(tuple);
	return spec;
}

/* The bounds at each level from the top down, on the leaf's attributes. */
static List *
bounds_of_levels(PlannerInfo *root, Relation leaf)
{
	Oid					relid = RelationGetRelid(leaf);
	List			   *clauses = NIL;
	PartitionBoundSpec *spec;

	while ((spec = bound_spec(relid)) != NULL)
	{
		Relation parent =
			table_open(get_partition_parent(relid, true), AccessShareLock);
		List *level = get_qual_from_partbound(parent, spec);

		clauses = list_concat(map_partition_varattnos(level, 1, leaf, parent),
							  clauses);
		relid = RelationGetRelid(parent);
		if (root != NULL)
			root->glob->relationOids =
				lappend_oid(root->glob->relationOids, relid);
		table_close(parent, NoLock);
	}
	return clauses;
}

List *
paimon_partition_bounds(PlannerInfo *root, Relation rel, Index varno)
{
	Node *bounds;

	if (!rel->rd_rel->relispartition)
		return NIL;
	bounds = (Node *) make_ands_explicit(bounds_of_levels(root, rel));
	ChangeVarNodes(bounds, 1, (int) varno, 0);
	return make_ands_implicit(canonicalize_qual(
		(Expr *) eval_const_expressions(root, bounds), false));
}
