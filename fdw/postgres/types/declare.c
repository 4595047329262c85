/*
 * declare.c
 *		Derives PostgreSQL's names and column definitions from Paimon's.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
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
#include "postgres/types/declare.h"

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

/*
 * Are they the same but for case and punctuation, as en_US.UTF-8 and
 * en_us.utf8?
 */
static bool
names_same_locale(const char *a, const char *b)
{
	for (;; a++, b++)
	{
		a += strspn(a, "-_");
		b += strspn(b, "-_");
		if (pg_ascii_tolower(*a) != pg_ascii_tolower(*b))
			return false;
		if (*a == '\0')
			return true;
	}
}

/* The one visible collation that is so named, or InvalidOid. */
static Oid
find_locale(const char *name)
{
	Relation	catalog = table_open(CollationRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List	 *found = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_collation collation = (Form_pg_collation) GETSTRUCT(tuple);

		if (names_same_locale(NameStr(collation->collname), name) &&
			CollationIsVisible(collation->oid))
			found = lappend_oid(found, collation->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return list_length(found) == 1 ? linitial_oid(found) : InvalidOid;
}

/* The collation that SQL would read the name as, or InvalidOid. */
static Oid
find_identifier(const char *name)
{
	List	 *parts;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || parts == NIL ||
		list_length(parts) > 2)
		return InvalidOid;
	foreach(cell, parts)
		lfirst(cell) = makeString(lfirst(cell));
	return get_collation_oid(parts, true);
}

Oid
paimon_style_collation(const PaimonImportStyle *style)
{
	const char *name = style->collation;
	Oid			collation;

	if (name == NULL)
		return InvalidOid;
	collation = get_collation_oid(list_make1(makeString(pstrdup(name))), true);
	if (!OidIsValid(collation))
		collation = find_identifier(name);
	if (!OidIsValid(collation))
		collation = find_locale(name);
	if (!OidIsValid(collation))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("collation \"%s\" for encoding \"%s\" does not exist",
					   name, GetDatabaseEncodingName()));
	return collation;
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
