/*
 * views.c
 *		What depends on a foreign table, and the view that an import made of it.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "postgres/commands/owner.h"
#include "postgres/sync/sync.h"

/* A view depends on its columns through its rule. */
static ObjectAddress
dependent_object(const FormData_pg_depend *dependency)
{
	ObjectAddress object = {dependency->classid, dependency->objid,
							dependency->objsubid};
	Relation	  rules;
	HeapTuple	  tuple;

	if (object.classId != RewriteRelationId)
		return object;
	rules = table_open(RewriteRelationId, AccessShareLock);
	tuple =
		get_catalog_object_by_oid(rules, Anum_pg_rewrite_oid, object.objectId);
	if (tuple != NULL && ((Form_pg_rewrite) GETSTRUCT(tuple))->ev_type == '1')
		ObjectAddressSet(object, RelationRelationId,
						 ((Form_pg_rewrite) GETSTRUCT(tuple))->ev_class);
	table_close(rules, AccessShareLock);
	return object;
}

static int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(strVal(lfirst(a)), strVal(lfirst(b)));
}

char *
paimon_sync_dependents(Oid relid, AttrNumber attnum, Oid except_view)
{
	Relation	catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple	tuple;
	List	   *names = NIL;
	ListCell   *cell;
	char	   *text = NULL;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL,
							  lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(tuple);
		ObjectAddress  object = dependent_object(dependency);

		if (dependency->deptype == DEPENDENCY_NORMAL &&
			(attnum == 0 || dependency->refobjsubid == attnum) &&
			(object.classId != RelationRelationId ||
			 (object.objectId != except_view && object.objectId != relid)))
			names = list_append_unique(
				names, makeString(getObjectDescription(&object, false)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	list_sort(names, compare_strings);
	foreach(cell, names)
		text = text ? psprintf("%s, %s", text, strVal(lfirst(cell)))
					: strVal(lfirst(cell));
	return text;
}

/* Is it still "SELECT * FROM" the table, though that may have grown since? */
static bool
shows_table_plainly(Relation view, Oid relid)
{
	Query	  *query = get_view_query(view);
	List	  *from = query->jointree->fromlist;
	AttrNumber attnum = 0;
	ListCell  *cell;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef) ||
		rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable)
				->relid != relid ||
		query->jointree->quals || query->groupClause || query->distinctClause ||
		query->sortClause || query->limitCount || query->limitOffset ||
		query->havingQual || view->rd_options != NULL)
		return false;
	foreach(cell, query->targetList)
	{
		Var		   *var = (Var *) lfirst_node(TargetEntry, cell)->expr;
		const char *name = NameStr(
			TupleDescAttr(RelationGetDescr(view), foreach_current_index(cell))
				->attname);

		if (!IsA(var, Var) || var->varattno <= attnum ||
			strcmp(name, get_attname(relid, var->varattno, false)) != 0)
			return false;
		while (++attnum < var->varattno)
			if (get_atttype(relid, attnum) != InvalidOid)
				return false;
	}
	return get_atttype(relid, attnum + 1) == InvalidOid;
}

Oid
paimon_sync_own_view(Oid relid, const PaimonImportStyle *style)
{
	Oid schema =
		style->views ? get_namespace_oid(style->views, true) : InvalidOid;
	Oid		 viewid = get_relname_relid(get_rel_name(relid), schema);
	Relation view;

	if (get_rel_relkind(viewid) != RELKIND_VIEW)
		return InvalidOid;
	view = relation_open(viewid, AccessShareLock);
	if (!shows_table_plainly(view, relid))
		viewid = InvalidOid;
	relation_close(view, AccessShareLock);
	return viewid;
}

/* Defines the view again, with NULL for the column "blank" if there is one. */
static void
redefine_view(Oid viewid, Oid relid, const PaimonColumnDef *blank)
{
	Relation	   view = relation_open(viewid, AccessShareLock);
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < RelationGetNumberOfAttributes(view); i++)
	{
		const char *name =
			NameStr(TupleDescAttr(RelationGetDescr(view), i)->attname);

		appendStringInfoString(&list, i > 0 ? ", " : "");
		if (blank != NULL && strcmp(name, blank->name) == 0)
			appendStringInfo(&list, "NULL::%s%s AS ", paimon_type_sql(blank),
							 paimon_collation_sql(blank));
		appendStringInfoString(&list, quote_identifier(name));
	}
	relation_close(view, NoLock);
	paimon_run("CREATE OR REPLACE VIEW %s AS SELECT %s FROM %s",
			   paimon_qualified_name(viewid), list.data,
			   paimon_qualified_name(relid));
}

/* Gives a view's column the type and collation of the table's of that name. */
static void
copy_column_type(Oid viewid, Oid relid, const char *name)
{
	Relation  catalog = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopyAttName(viewid, name);
	Form_pg_attribute to = (Form_pg_attribute) GETSTRUCT(tuple);
	Form_pg_attribute from =
		(Form_pg_attribute) GETSTRUCT(SearchSysCacheCopyAttName(relid, name));
	ObjectAddress column;
	ObjectAddress needed;

	to->atttypid = from->atttypid;
	to->atttypmod = from->atttypmod;
	to->attcollation = from->attcollation;
	to->attndims = from->attndims;
	to->attlen = from->attlen;
	to->attbyval = from->attbyval;
	to->attalign = from->attalign;
	to->attstorage = from->attstorage;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);

	ObjectAddressSubSet(column, RelationRelationId, viewid, to->attnum);
	ObjectAddressSet(needed, TypeRelationId, to->atttypid);
	recordDependencyOn(&column, &needed, DEPENDENCY_NORMAL);
	ObjectAddressSet(needed, CollationRelationId, to->attcollation);
	if (OidIsValid(to->attcollation))
		recordDependencyOn(&column, &needed, DEPENDENCY_NORMAL);
	CommandCounterIncrement();
}

/* Forgets that a column needs its type and its collation. */
static void
delete_column_dependencies(Oid relid, AttrNumber attnum)
{
	Relation	catalog = table_open(DependRelationId, RowExclusiveLock);
	ScanKeyData keys[3];
	SysScanDesc scan;
	HeapTuple	tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[2], Anum_pg_depend_objsubid, BTEqualStrategyNumber,
				F_INT4EQ, Int32GetDatum(attnum));
	scan = systable_beginscan(catalog, DependDependerIndexId, true, NULL,
							  lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
		CatalogTupleDelete(catalog, &tuple->t_self);
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
}

void
paimon_sync_release_column(Oid viewid, Oid relid, const PaimonColumnDef *column)
{
	redefine_view(viewid, relid, column);
}

/*
 * No command changes the type of a view's column, and a view that was dropped
 * and made again would lose its grants, its comments and the views upon it.  So
 * we do to the catalog what ALTER TABLE does for a relation without storage.
 * Releasing the column has checked that the view is ours, and has locked it.
 */
void
paimon_sync_follow_column(Oid viewid, Oid relid, const char *name)
{
	Relation view = relation_open(viewid, AccessExclusiveLock);

	find_composite_type_dependencies(view->rd_rel->reltype, view, NULL);
	relation_close(view, NoLock);
	delete_column_dependencies(viewid, get_attnum(viewid, name));
	copy_column_type(viewid, relid, name);
	redefine_view(viewid, relid, NULL);
}
