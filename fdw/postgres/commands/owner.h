/*
 * owner.h
 *		Works on a table with its owner's privileges, as ANALYZE and REFRESH do.
 */
#ifndef PAIMON_COMMANDS_OWNER_H
#define PAIMON_COMMANDS_OWNER_H

/* What paimon_resume_caller() puts back. */
typedef struct PaimonCaller
{
	Oid userid;
	int security_context;
	int guc_level;
} PaimonCaller;

/* The owner of a relation.  Raises if it has been dropped. */
extern Oid paimon_relation_owner(Oid relid);

/* Its name for a command, which means the same to every role. */
extern char *paimon_qualified_name(Oid relid);

/*
 * Makes a role the current one.  If it is another than the caller, the work is
 * security-restricted, so that none of that role's code can reach the caller's
 * privileges.  Settings that are changed meanwhile are undone on resuming, and
 * an abort undoes it all.
 */
extern PaimonCaller paimon_act_as(Oid role);
extern void			paimon_resume_caller(PaimonCaller caller);

#endif
