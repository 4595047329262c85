/*
 * copy.h
 *		Local copies: ordinary tables that follow a foreign table.
 *
 * state.c keeps what a copy remembers, columns.c keeps its columns in step,
 * rows.c does the same for its rows, and copy.c has the SQL functions.
 */
#ifndef PAIMON_COPY_H
#define PAIMON_COPY_H

#include "datatype/timestamp.h"

#include "postgres/changes/history.h"

/* A copied column, with hashes of what it was copied from. */
typedef struct PaimonCopyColumn
{
	AttrNumber attnum; /* in the copy */
	uint64	   name;   /* of the foreign table's column */
	uint64	   field;  /* the ids that lead to Paimon's field */
	uint64	   type;   /* Paimon's */
	bool	   is_key;
} PaimonCopyColumn;

typedef struct PaimonCopy
{
	Oid relid;
	Oid source;
	Oid function; /* any of the extension's, which tells its schema */
	Oid trigger;  /* InvalidOid while the columns change */

	/* Once they are in step, in the order of the source's history. */
	int				  ncolumns;
	PaimonCopyColumn *columns;

	/* What its rows are.  If that is not known, the version is NULL. */
	const char *version;
	int64		snapshot_id;
	TimestampTz snapshot_time;
	TimestampTz refresh_time;
	uint64		rules; /* a hash of the options that it was read under */
	bool		has_rows;
} PaimonCopy;

typedef struct PaimonCopyCounts
{
	int64 inserted;
	int64 updated;
	int64 deleted;
} PaimonCopyCounts;

/* state.c */

/* Reads the state of an open table.  Returns NULL if it is no copy. */
extern PaimonCopy *paimon_copy_read(Relation rel, Oid function);

/* Raises if the transaction's snapshot is older than the last refresh. */
extern void paimon_copy_check_snapshot(const PaimonCopy *copy);

/* Lets the columns be altered, until the state is next written. */
extern void paimon_copy_release_columns(PaimonCopy *copy);
extern void paimon_copy_write(PaimonCopy *copy);

/* Runs work that may change the copy's rows, which nothing else may. */
extern void paimon_copy_maintain(const PaimonCopy *copy, void (*work)(void *),
								 void			  *argument);

/* columns.c */

/* What bringing the columns in step has left to do. */
typedef struct PaimonColumnChanges
{
	const char *reload_reason; /* or NULL */
	List	   *added;		   /* attnums in the source; NULL in every row */
	bool		needs_key;
} PaimonColumnChanges;

/* Creates the table, without its key, and sets the relid and the columns. */
extern void paimon_copy_create_table(PaimonCopy			 *copy,
									 const PaimonHistory *history,
									 const char			 *name);

extern PaimonColumnChanges paimon_copy_follow_columns(
	PaimonCopy *copy, const PaimonHistory *history);

/* Adds the primary key, if the source has one that PostgreSQL can enforce. */
extern void paimon_copy_add_key(const PaimonCopy	*copy,
								const PaimonHistory *history);

/* Is the table's primary key that of the source? */
extern bool paimon_copy_has_key(const PaimonCopy *copy);

/* A column's quoted name, by its place. */
extern const char *paimon_copy_column_name(const PaimonCopy *copy, int place);

/* Hashes the options that decide which rows the same files give. */
extern uint64 paimon_copy_hash_rules(const PaimonHistory *history);

/* rows.c */

/* Fills a table that was just created. */
extern PaimonCopyCounts paimon_copy_load(const PaimonCopy	 *copy,
										 const PaimonHistory *history);

/*
 * Applies the changes since a version.  Raises ERRCODE_NO_DATA_FOUND if a row
 * that should be there is not.
 */
extern PaimonCopyCounts paimon_copy_apply(const PaimonCopy	  *copy,
										  const PaimonHistory *history,
										  PaimonVersion		   from);

/* Compares all rows with the source's, and changes those that differ. */
extern PaimonCopyCounts paimon_copy_reload(const PaimonCopy	   *copy,
										   const PaimonHistory *history);

extern bool paimon_copy_is_empty(const PaimonCopy *copy);

#endif
