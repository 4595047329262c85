/*
 * options.h
 *		The options of servers, user mappings, foreign tables and columns.
 *
 * Everything here is allocated in the current memory context, and names are
 * in UTF-8.
 */
#ifndef PAIMON_OPTIONS_H
#define PAIMON_OPTIONS_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

#include "table/table.h"

/* How Paimon's tables are declared here; in the database's encoding. */
typedef struct PaimonImportStyle
{
	const char *collation; /* of text columns, or NULL */
	const char *views;	   /* the schema for a view of each table, or NULL */
	bool		lower_case;
	bool		has_schema_id;
	int64		schema_id; /* of the schema that the columns were named after */
} PaimonImportStyle;

/* All that the catalogs say of a foreign table, as one role reads it. */
typedef struct PaimonOptions
{
	PmCatalogConfig	  catalog;
	PmTableRequest	  request;
	bool			  replace_invalid_text;
	int				  shard; /* as in PmScanSpec */
	int				  nshards;
	bool			  shards_files;
	bool			  updatable; /* as given; see paimon_is_updatable */
	PaimonImportStyle style;
} PaimonOptions;

/* NULL where not given. */
typedef struct PaimonColumnOptions
{
	const char *column_name;
	const char *field_path;
} PaimonColumnOptions;

/* Looks up a foreign table's options, with the mapping of that role. */
extern PaimonOptions *paimon_table_options(Oid relid, Oid userid);

/* The same without the session's time travel, for work that others will see. */
extern PaimonOptions *paimon_declared_options(Oid relid, Oid userid);

/* Makes the options ask for that snapshot of their branch; 0 is the newest. */
extern void paimon_choose_snapshot(PaimonOptions *options, int64 id);

/* Looks up a server's options, with the mapping of that role. */
extern PmCatalogConfig *paimon_server_options(Oid serverid, Oid userid);

extern PaimonColumnOptions paimon_column_options(Oid relid, AttrNumber attnum);

/*
 * Checks the options of an import of that database by the current user, and
 * joins them to the server's.  The request's location is the database's.
 */
extern PaimonOptions *paimon_import_options(Oid serverid, const char *database,
											List *given);

/* The value of an option in a list of DefElems, as it was typed; or NULL. */
extern char *paimon_given_option(List *given, const char *name);

#endif
