/*
 * declare.h
 *		Derives PostgreSQL's names and column definitions from Paimon's.
 */
#ifndef PAIMON_TYPES_DECLARE_H
#define PAIMON_TYPES_DECLARE_H

#include "postgres/options/options.h"

/* A column as an import declares it, in the database's encoding. */
typedef struct PaimonColumnDef
{
	const char	 *name;
	const char	 *paimon_name;
	int32		  field_id;
	const PmType *paimon_type;
	Oid			  typid;
	int32		  typmod;
	Oid			  collation; /* InvalidOid for the default */
	bool		  not_null;
	const char	 *comment; /* or NULL */
} PaimonColumnDef;

/* The collation for text columns, or InvalidOid.  Raises if it is unknown. */
extern Oid paimon_style_collation(const PaimonImportStyle *style);

/* One column for each of the schema's fields, in their order. */
extern PaimonColumnDef *paimon_derive_columns(const PmSchema		  *schema,
											  const PaimonImportStyle *style);

/* As SQL: a column's type, its COLLATE clause if any, and all of it. */
extern char *paimon_type_sql(const PaimonColumnDef *column);
extern char *paimon_collation_sql(const PaimonColumnDef *column);
extern char *paimon_column_sql(const PaimonColumnDef *column);

/*
 * Distinct identifiers for Paimon's names.  A name that has to be folded or cut
 * yields to one that does not, and takes a suffix such as "_2".
 */
extern const char **paimon_local_names(const char *const *names, int count,
									   bool lower_case, bool are_columns);

#endif
