/*
 * import.h
 *		Declares foreign tables for the tables of a Paimon database.
 */
#ifndef PAIMON_COMMANDS_IMPORT_H
#define PAIMON_COMMANDS_IMPORT_H

#include "foreign/foreign.h"
#include "nodes/parsenodes.h"

#include "postgres/subtransaction.h"
#include "postgres/types/declare.h"

/* The import of one database into one schema. */
typedef struct PaimonImport
{
	ForeignServer *server;
	const char	  *schema;
	List		  *given; /* options, as DefElems */
	PaimonOptions *options;
	PmNames		   tables;
	const char	 **local_names; /* of those tables */
	bool		   dry_run;		/* tables are examined, but not created */
} PaimonImport;

/* Checks the options, and lists the database. */
extern PaimonImport *paimon_import_begin(Oid serverid, const char *database,
										 const char *schema, List *given);

/*
 * Creates the foreign table for one of the tables, with its comments and view.
 * Warns and returns false if the table cannot be read.
 */
extern bool paimon_import_table(const PaimonImport *import, int number);

/* What reading metadata needs, with counters that nobody looks at. */
extern const PmAccess *paimon_access(const PaimonOptions *options);

/* Runs a utility command as the current user. */
extern void paimon_run(const char *format, ...) pg_attribute_printf(1, 2);

/* Is it one table's fault, so that the others may well be readable? */
extern bool paimon_concerns_one_table(int sqlstate);

/* The callback for IMPORT FOREIGN SCHEMA. */
extern List *paimon_import_schema(ImportForeignSchemaStmt *statement,
								  Oid					   serverid);

#endif
