/*
 * owner.c
 *		Works on a table with its owner's privileges, as ANALYZE and REFRESH do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "postgres/commands/owner.h"

Oid
paimon_relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid		  owner;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

char *
paimon_qualified_name(Oid relid)
{
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid));
}

PaimonCaller
paimon_act_as(Oid role)
{
	PaimonCaller caller;

	GetUserIdAndSecContext(&caller.userid, &caller.security_context);
	if (role != caller.userid)
		SetUserIdAndSecContext(role, caller.security_context |
										 SECURITY_RESTRICTED_OPERATION);
	caller.guc_level = NewGUCNestLevel();
	return caller;
}

void
paimon_resume_caller(PaimonCaller caller)
{
	AtEOXact_GUC(false, caller.guc_level);
	SetUserIdAndSecContext(caller.userid, caller.security_context);
}
