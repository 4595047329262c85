/*
 * columns.c
 *		Matches a foreign table's columns to Paimon's, by name and by type.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/limits.h"
#include "postgres/types/datum.h"
#include "postgres/host.h"
#include "postgres/options/option_values.h"

/* The way from a table's row down to one field. */
typedef struct Descent
{
	Relation	   rel;
	const PmTable *table;
	const char	  *attname;
	const PmType  *type;
	int			   depth;
	int			   positions[PM_MAX_DEPTH + 1];
} Descent;

static const Oid natural_types[] = {
	[PM_BOOLEAN] = BOOLOID,		   [PM_TINYINT] = INT2OID,
	[PM_SMALLINT] = INT2OID,	   [PM_INT] = INT4OID,
	[PM_BIGINT] = INT8OID,		   [PM_FLOAT] = FLOAT4OID,
	[PM_DOUBLE] = FLOAT8OID,	   [PM_DECIMAL] = NUMERICOID,
	[PM_DATE] = DATEOID,		   [PM_TIME] = TIMEOID,
	[PM_TIMESTAMP] = TIMESTAMPOID, [PM_TIMESTAMP_LTZ] = TIMESTAMPTZOID,
	[PM_CHAR] = TEXTOID,		   [PM_VARCHAR] = TEXTOID,
	[PM_BINARY] = BYTEAOID,		   [PM_VARBINARY] = BYTEAOID,
	[PM_BLOB] = BYTEAOID,
};

void
paimon_natural_type(const PmType *type, Oid *typid, int32 *typmod)
{
	bool is_array = (type->kind == PM_ARRAY || type->kind == PM_VECTOR) &&
					!pm_type_is_packed(type->fields[0].type);
	const PmType *item = is_array ? type->fields[0].type : type;

	*typid = pm_type_is_packed(item) ? JSONBOID : natural_types[item->kind];
	*typmod = item->kind == PM_DECIMAL
				  ? (item->precision << 16 | item->scale) + VARHDRSZ
				  : -1;
	if (is_array)
		*typid = get_array_type(*typid);
}

static int
name_column(const Descent *descent)
{
	return errdetail("It is read by column \"%s\" of foreign table \"%s\".",
					 descent->attname, RelationGetRelationName(descent->rel));
}

static pm_noreturn void
report_missing(const Descent *descent, const char *name)
{
	PaimonNearest nearest = {paimon_printable(name)};
	const char	 *table = paimon_printable(descent->table->name);

	for (int i = 0; descent->type->kind == PM_ROW && i < descent->type->nfields;
		 i++)
		paimon_nearest_consider(
			&nearest, paimon_printable(descent->type->fields[i].name));
	if (descent->depth > 0)
		ereport(
			ERROR, errcode(ERRCODE_FDW_COLUMN_NAME_NOT_FOUND),
			errmsg("field \"%s\" does not exist in Paimon table \"%s\"",
				   nearest.typed, table),
			name_column(descent),
			nearest.name
				? errhint("Perhaps you meant the field \"%s\".", nearest.name)
				: errhint(
					  "The option \"field_path\" must lead through ROW types to a field."));
	ereport(
		ERROR, errcode(ERRCODE_FDW_COLUMN_NAME_NOT_FOUND),
		errmsg("column \"%s\" does not exist in Paimon table \"%s\"",
			   nearest.typed, table),
		name_column(descent),
		nearest.name
			? errhint(
				  "Perhaps you meant \"%s\". If it was renamed in Paimon, run paimon_sync(). The column option \"column_name\" gives Paimon's name.",
				  nearest.name)
			: errhint(
				  "If it was renamed or dropped in Paimon, paimon_sync() does the same here. The column option \"column_name\" gives Paimon's name."));
}

static pm_noreturn void
report_type(const Descent *descent, Form_pg_attribute attribute)
{
	Oid	  typid;
	int32 typmod;

	paimon_natural_type(descent->type, &typid, &typmod);
	ereport(
		ERROR, errcode(ERRCODE_FDW_INVALID_DATA_TYPE),
		errmsg(
			"column \"%s\" of foreign table \"%s\" has type %s, but Paimon's has type %s",
			descent->attname, RelationGetRelationName(descent->rel),
			format_type_with_typemod(attribute->atttypid, attribute->atttypmod),
			paimon_printable(pm_type_name(paimon_arena(CurrentMemoryContext),
										  descent->type))),
		errhint("Declare the column as %s.",
				format_type_with_typemod(typid, typmod)));
}

static void
descend(Descent *descent, int position)
{
	descent->positions[descent->depth++] = position;
	descent->type = descent->type->fields[position].type;
}

/* The longest field name that the path starts with: names may hold dots. */
static int
leading_field(const PmType *row, const char *path)
{
	int	   found = -1;
	size_t longest = 0;

	for (int i = 0; row->kind == PM_ROW && i < row->nfields; i++)
	{
		size_t length = strlen(row->fields[i].name);

		if (length > longest &&
			strncmp(path, row->fields[i].name, length) == 0 &&
			(path[length] == '.' || path[length] == '\0'))
		{
			found = i;
			longest = length;
		}
	}
	return found;
}

static void
follow_path(Descent *descent, const char *path)
{
	do
	{
		int position = leading_field(descent->type, path);

		if (position < 0 || descent->depth == lengthof(descent->positions))
			report_missing(descent, pnstrdup(path, strcspn(path, ".")));
		path += strlen(descent->type->fields[position].name);
		descend(descent, position);
	} while (*path++ != '\0');
}

static int
find_column(const PmType *row, const char *name, int likely_position)
{
	int position;

	/* An imported table has Paimon's order, so a wide one needs no search. */
	if (likely_position < row->nfields &&
		strcmp(row->fields[likely_position].name, name) == 0)
		return likely_position;
	position = pm_field_by_name(row, name);
	return position >= 0 ? position : pm_field_by_name(row, paimon_trim(name));
}

static void
locate(Descent *descent, AttrNumber attnum)
{
	PaimonColumnOptions options =
		paimon_column_options(RelationGetRelid(descent->rel), attnum);
	const char *name = options.column_name ? options.column_name
										   : paimon_to_utf8(descent->attname);
	int			position = find_column(descent->type, name, attnum - 1);

	/* Without column_name, the path may start with the name of the ROW. */
	bool path_is_whole =
		options.field_path != NULL && options.column_name == NULL &&
		(position < 0 || leading_field(descent->type->fields[position].type,
									   options.field_path) < 0) &&
		leading_field(descent->type, options.field_path) >= 0;

	if (!path_is_whole)
	{
		if (position < 0)
			report_missing(descent, name);
		descend(descent, position);
	}
	if (options.field_path != NULL)
		follow_path(descent, options.field_path);
}

PaimonColumn *
paimon_bind_column(Relation rel, AttrNumber attnum,
				   const PaimonOptions *options, const PmTable *table)
{
	Form_pg_attribute attribute =
		TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	PaimonColumn		  *column = palloc0(sizeof(PaimonColumn));
	Descent				   descent = {rel, table, NameStr(attribute->attname),
									  table->schema->row};
	const PaimonConverter *base;

	locate(&descent, attnum);
	column->converter =
		paimon_converter(descent.type, attribute->atttypid,
						 attribute->atttypmod, options->replace_invalid_text);
	if (column->converter == NULL)
		report_type(&descent, attribute);
	base = column->converter->domain ? column->converter->inner
									 : column->converter;

	column->name = pstrdup(descent.attname);
	column->typid = base->typid;
	column->typmod = base->typmod;
	column->collation = attribute->attcollation;
	column->is_faithful = column->converter->is_faithful;
	column->is_parsed = base->input != NULL;
	Assert(!(column->is_parsed && column->is_faithful));
	column->source.depth = descent.depth;
	column->source.positions =
		memcpy(palloc(descent.depth * sizeof(int)), descent.positions,
			   descent.depth * sizeof(int));
	column->source.type = descent.type;
	column->source.replace_text = options->replace_invalid_text &&
								  pm_type_is_string(descent.type) &&
								  base->typid != BYTEAOID;
	return column;
}
