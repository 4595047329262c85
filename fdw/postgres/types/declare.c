/*
 * declare.c
 *		Derives PostgreSQL's names and column definitions from Paimon's.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"

#include "postgres/types/columns.h"
#include "postgres/host.h"
#include "postgres/commands/import.h"

/* Takes the name, unless it is empty or already taken. */
static bool
claim_name(HTAB *taken, const char *name, bool is_column)
{
	bool found;

	if (*name == '\0' || (is_column && SystemAttributeByName(name) != NULL))
		return false;
	hash_search(taken, name, HASH_ENTER, &found);
	return !found;
}

static char *
fit_name(const char *name, const char *suffix)
{
	int room = NAMEDATALEN - 1 - (int) strlen(suffix);

	return psprintf("%.*s%s", pg_mbcliplen(name, (int) strlen(name), room),
					name, suffix);
}

const char **
paimon_local_names(const char *const *names, int count, bool lower_case,
				   bool are_columns)
{
	HASHCTL		 control = {.keysize = NAMEDATALEN,
							.entrysize = NAMEDATALEN,
							.hcxt = CurrentMemoryContext};
	HTAB		*taken = hash_create("imported names", count, &control,
									 HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	const char **wanted = palloc(count * sizeof(char *));
	const char **chosen = palloc0(count * sizeof(char *));

	for (int i = 0; i < count; i++)
	{
		/* A name that the database cannot hold fails later, and alone. */
		const char *name = paimon_printable(names[i]);

		/* Fold as the parser does, so that the name needs no quotes. */
		wanted[i] = lower_case ? downcase_identifier(name, (int) strlen(name),
													 false, false)
							   : name;
		if (strlen(name) < NAMEDATALEN && strcmp(wanted[i], name) == 0 &&
			claim_name(taken, name, are_columns))
			chosen[i] = name;
	}
	for (int i = 0; i < count; i++)
		for (int attempt = 1; chosen[i] == NULL; attempt++)
		{
			char *name = fit_name(wanted[i],
								  attempt > 1 ? psprintf("_%d", attempt) : "");

			CHECK_FOR_INTERRUPTS();
			if (claim_name(taken, name, are_columns))
				chosen[i] = name;
		}
	hash_destroy(taken);
	return chosen;
}

Oid
paimon_style_collation(const PaimonImportStyle *style)
{
	const char *name = style->collation;
	Oid			collation;

	if (name == NULL)
		return InvalidOid;

	/* Take the name as it is spelt, or else as SQL would read it. */
	collation = get_collation_oid(list_make1(makeString(pstrdup(name))), true);
	if (OidIsValid(collation))
		return collation;
	if (pg_strcasecmp(name, "C") == 0)
		return C_COLLATION_OID;
	return get_collation_oid(textToQualifiedNameList(cstring_to_text(name)),
							 false);
}

/*
 * The planner trusts NOT NULL, and files may hold NULLs whatever the schema
 * says.  Only for a primary key does every writer enforce it.
 */
static void
mark_keys_not_null(const PmSchema *schema, PaimonColumnDef *columns)
{
	if (pm_schema_flag(schema, "primary-key.nullable", false))
		return;
	for (int i = 0; i < schema->primary_key.count; i++)
	{
		int position = schema->primary_key.positions[i];

		columns[position].not_null =
			schema->row->fields[position].type->not_null;
	}
}

PaimonColumnDef *
paimon_derive_columns(const PmSchema *schema, const PaimonImportStyle *style)
{
	const PmType	*row = schema->row;
	PaimonColumnDef *columns = palloc0(row->nfields * sizeof(PaimonColumnDef));
	const char	   **names = palloc(row->nfields * sizeof(char *));
	Oid				 collation = paimon_style_collation(style);

	for (int i = 0; i < row->nfields; i++)
		names[i] = row->fields[i].name;
	names = paimon_local_names(names, row->nfields, style->lower_case, true);

	for (int i = 0; i < row->nfields; i++)
	{
		const PmField	*field = &row->fields[i];
		PaimonColumnDef *column = &columns[i];

		column->name = names[i];
		column->paimon_name = paimon_from_utf8(field->name);
		column->field_id = field->id;
		column->paimon_type = field->type;
		paimon_natural_type(field->type, &column->typid, &column->typmod);
		if (type_is_collatable(column->typid))
			column->collation = collation;
		if (field->comment != NULL)
			column->comment = paimon_printable(field->comment);
	}
	mark_keys_not_null(schema, columns);
	return columns;
}

char *
paimon_type_sql(const PaimonColumnDef *column)
{
	return format_type_extended(column->typid, column->typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN |
									FORMAT_TYPE_FORCE_QUALIFY);
}

char *
paimon_collation_sql(const PaimonColumnDef *column)
{
	if (!OidIsValid(column->collation))
		return "";
	return psprintf(" COLLATE %s", generate_collation_name(column->collation));
}

char *
paimon_column_sql(const PaimonColumnDef *column)
{
	char *options = "";

	if (strcmp(column->name, column->paimon_name) != 0)
		options = psprintf(" OPTIONS (column_name %s)",
						   quote_literal_cstr(column->paimon_name));
	return psprintf("%s %s%s%s%s", quote_identifier(column->name),
					paimon_type_sql(column), options,
					paimon_collation_sql(column),
					column->not_null ? " NOT NULL" : "");
}
