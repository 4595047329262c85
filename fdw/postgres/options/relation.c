/*
 * relation.c
 *		Checks a table for a SQL function, as the executor would for a query.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "postgres/plan/planner.h"
#include "postgres/options/relation.h"

bool
paimon_is_our_table(Relation rel)
{
	return rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE &&
		   GetFdwRoutineForRelation(rel, false)->GetForeignRelSize ==
			   paimon_get_rel_size;
}

Relation
paimon_open_readable(Oid relid)
{
	Relation  rel = try_relation_open(relid, AccessShareLock);
	AclResult access;

	if (rel == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	access = pg_class_aclcheck(relid, GetUserId(), ACL_SELECT);
	if (access != ACLCHECK_OK)
		aclcheck_error(access, get_relkind_objtype(rel->rd_rel->relkind),
					   RelationGetRelationName(rel));
	if (!paimon_is_our_table(rel))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a paimon_fdw table",
					   RelationGetRelationName(rel)));
	return rel;
}
