/*
 * ordering.c
 *		When the order of a table's key is an order that the query can use.
 *
 * Each bucket is sorted by the key, and the scan can merge the buckets.  That
 * spares an ORDER BY, a GROUP BY or a merge join its sort.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "postgres/expr/comparison.h"
#include "postgres/plan/ordering.h"

/* The merge holds a page of every column of every open file. */
#define MAX_BUCKETS 64

/* Do the stored values of a key column sort as its Datums do, ties and all? */
static bool
keeps_key_order(const PaimonColumn *column)
{
	return column->source.type->not_null &&
		   column->source.type->kind != PM_CHAR &&
		   !column->source.replace_text && paimon_places_are_points(column) &&
		   paimon_order_is_stored(column, C_COLLATION_OID);
}

bool
paimon_key_order_holds(PaimonBinding *binding, List *attnums)
{
	ListCell *cell;

	foreach(cell, attnums)
	{
		AttrNumber attnum = (AttrNumber) lfirst_int(cell);

		if (paimon_binding_place(binding, attnum,
								 binding->table->schema->key) !=
				foreach_current_index(cell) ||
			!keeps_key_order(paimon_binding_column(binding, attnum)))
			return false;
	}
	return pm_scan_can_order(binding->table);
}

/* An attribute that the query uses, at that place in the key; or 0. */
static AttrNumber
key_attribute(PaimonBinding *binding, int place)
{
	for (int attnum = 1; attnum <= binding->natts; attnum++)
		if (binding->columns[attnum - 1] != NULL &&
			paimon_binding_place(binding, (AttrNumber) attnum,
								 binding->table->schema->key) == place)
			return (AttrNumber) attnum;
	return InvalidAttrNumber;
}

/* The ascending order of an attribute, if the query has any use for it. */
static PathKey *
find_pathkey(PlannerInfo *root, PaimonRel *prel, AttrNumber attnum,
			 Oid collation)
{
	const PaimonColumn *column = paimon_binding_column(prel->binding, attnum);
	Expr *expr = (Expr *) makeVar((int) prel->rel->relid, attnum, column->typid,
								  column->typmod, column->collation, 0);
	List *found;

	if (collation != column->collation)
		expr = (Expr *) makeRelabelType(expr, column->typid, column->typmod,
										collation, COERCE_IMPLICIT_CAST);
	found = paimon_expression_pathkey(
		root, expr, lookup_type_cache(column->typid, TYPECACHE_LT_OPR)->lt_opr,
		prel->rel->relids);
	return found != NIL ? linitial(found) : NULL;
}

List *
paimon_key_pathkeys(PlannerInfo *root, PaimonRel *prel, List **attnums)
{
	PaimonBinding *binding = prel->binding;
	List		  *pathkeys = NIL;

	*attnums = NIL;
	if (!has_useful_pathkeys(root, prel->rel) ||
		!pm_scan_can_order(binding->table) || prel->whole.buckets > MAX_BUCKETS)
		return NIL;

	for (int place = 0; place < binding->table->schema->key.count; place++)
	{
		AttrNumber			attnum = key_attribute(binding, place);
		const PaimonColumn *column =
			attnum ? paimon_binding_column(binding, attnum) : NULL;
		PathKey *key;
		bool	 is_constant;

		if (column == NULL || !keeps_key_order(column))
			break;
		key = find_pathkey(root, prel, attnum, column->collation);
		is_constant = key != NULL && EC_MUST_BE_REDUNDANT(key->pk_eclass) &&
					  (!OidIsValid(column->collation) ||
					   get_collation_isdeterministic(column->collation));
		if (!is_constant && OidIsValid(column->collation) &&
			(key == NULL || !paimon_order_is_stored(column, column->collation)))
			key = find_pathkey(root, prel, attnum, C_COLLATION_OID);
		if (key == NULL)
			break;

		*attnums = lappend_int(*attnums, attnum);
		if (!is_constant)
			pathkeys = list_append_unique_ptr(pathkeys, key);
	}
	return truncate_useless_pathkeys(root, prel->rel, pathkeys);
}
