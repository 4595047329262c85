/*
 * columns.c
 *		Brings the columns of one foreign table in step with Paimon's schema.
 *
 * A foreign table reads by name, but only a field's id tells that it was
 * renamed.  So each column's name is first looked up in the schema that it was
 * named after: the one of the option "schema_id", which an import records.  For
 * a table written by hand, it is the newest schema that has all of its names.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "postgres/types/datum.h"
#include "postgres/host.h"
#include "postgres/commands/owner.h"
#include "postgres/sync/sync.h"

typedef struct Column
{
	AttrNumber		attnum;
	PaimonColumnDef declared;
	bool			has_name_option;
	bool			is_inherited; /* so its name and type are the parent's */
	bool is_derived; /* it has a field_path or is virtual, so left alone */

	const PaimonColumnDef *before; /* as an import of the base would have it */
	const PaimonColumnDef *wanted; /* NULL if Paimon no longer has it */
	const char			  *new_name;
	bool				   is_dropped;
} Column;

/* A schema's fields, as an import would declare them. */
typedef struct Shape
{
	int64			 id;
	int				 count;
	PaimonColumnDef *columns;
} Shape;

typedef struct Table
{
	PaimonSync				*sync;
	Oid						 relid;
	Oid						 owner;
	const char				*name; /* qualified and quoted, like the view's */
	const char				*view_name;
	Oid						 view; /* the import's own, or InvalidOid */
	bool					 is_partition;
	const PaimonImportStyle *style;
	int						 count;
	Column					*columns;
	Shape					 base;
	Shape					 target;
} Table;

#define for_each_column(column, table) \
	for (Column *column = (table)->columns; \
		 (column) < (table)->columns + (table)->count; (column)++)

static void
read_columns(Table *table)
{
	Relation  rel = relation_open(table->relid, table->sync->dry_run
													? AccessShareLock
													: ShareUpdateExclusiveLock);
	TupleDesc desc = RelationGetDescr(rel);

	table->owner = rel->rd_rel->relowner;
	table->is_partition = rel->rd_rel->relispartition;
	table->columns = palloc0(desc->natts * sizeof(Column));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute	attribute = TupleDescAttr(desc, i);
		const char		   *name = pstrdup(NameStr(attribute->attname));
		PaimonColumnOptions options;

		if (attribute->attisdropped)
			continue;
		options = paimon_column_options(table->relid, attribute->attnum);
		table->columns[table->count++] = (Column){
			.attnum = attribute->attnum,
			.declared = {.name = name,
						 .paimon_name =
							 options.column_name
								 ? paimon_from_utf8(options.column_name)
								 : name,
						 .typid = attribute->atttypid,
						 .typmod = attribute->atttypmod,
						 .collation = attribute->attcollation},
			.has_name_option = options.column_name != NULL,
			.is_inherited = attribute->attinhcount > 0,
			.is_derived =
				options.field_path != NULL || paimon_is_virtual(attribute),
			.new_name = name};
	}
	relation_close(rel, NoLock);
}

static Shape
shape_of(const Table *table, const PmSchema *schema)
{
	return (Shape){schema->id, schema->row->nfields,
				   paimon_derive_columns(schema, table->style)};
}

static const PaimonColumnDef *
find_named(const Shape *shape, const char *paimon_name)
{
	for (int i = 0; i < shape->count; i++)
		if (strcmp(shape->columns[i].paimon_name, paimon_name) == 0)
			return &shape->columns[i];
	return NULL;
}

static const PaimonColumnDef *
find_field(const Shape *shape, int32 field_id)
{
	for (int i = 0; i < shape->count; i++)
		if (shape->columns[i].field_id == field_id)
			return &shape->columns[i];
	return NULL;
}

static bool
same_type(const PaimonColumnDef *a, const PaimonColumnDef *b)
{
	return a->typid == b->typid && a->typmod == b->typmod;
}

/* Does the shape have every name of the table and, if asked, its type too? */
static bool
explains(const Table *table, const Shape *shape, bool with_types)
{
	for_each_column(column, table)
	{
		const PaimonColumnDef *def =
			find_named(shape, column->declared.paimon_name);

		if (!column->is_derived &&
			(def == NULL || (with_types && !same_type(def, &column->declared))))
			return false;
	}
	return true;
}

/*
 * Finds the schema that the columns are named after, preferring one that
 * explains their types too.  Failing all, it is the target.
 */
static Shape
find_base(const Table *table, PmTable *source, PmIo *io)
{
	Shape named = {0};

	/* A later id than the newest is that of a table that was since replaced. */
	if (table->style->has_schema_id)
		return table->style->schema_id < table->target.id
				   ? shape_of(table, pm_table_schema(source, io,
													 table->style->schema_id))
				   : table->target;
	for (int64 id = table->target.id; id >= 0; id--)
	{
		Shape shape = shape_of(table, pm_table_schema(source, io, id));

		if (explains(table, &shape, true))
			return shape;
		if (named.columns == NULL && explains(table, &shape, false))
			named = shape;
	}
	return named.columns ? named : table->target;
}

static bool
is_read(const Table *table, const PaimonColumnDef *def)
{
	for_each_column(column, table)
	{
		if (column->wanted == def)
			return true;
	}
	return false;
}

/* By id where the field lives on; then by name, as after a drop and an add. */
static void
match_columns(Table *table)
{
	for_each_column(column, table)
	{
		if (!column->is_derived)
			column->before =
				find_named(&table->base, column->declared.paimon_name);
		if (column->before != NULL)
			column->wanted =
				find_field(&table->target, column->before->field_id);
	}
	for_each_column(column, table)
	{
		const PaimonColumnDef *def =
			find_named(&table->target, column->declared.paimon_name);

		if (!column->is_derived && column->wanted == NULL && def != NULL &&
			!is_read(table, def))
			column->wanted = def;
	}
}

/* Names what keeps a column from changing, but for that view; else NULL. */
static const char *
find_users(const Table *table, const Column *column, Oid view)
{
	const char *users;

	if (column->is_inherited)
		return "the parent table";
	users = paimon_sync_dependents(table->relid, column->attnum, view);
	if (users != NULL || !OidIsValid(view))
		return users;

	/* A dry run has renamed nothing. */
	return paimon_sync_dependents(
		view,
		get_attnum(view, get_attname(table->relid, column->attnum, false)),
		view);
}

static void
drop_columns(Table *table)
{
	PaimonSync *sync = table->sync;

	for_each_column(column, table)
	{
		const char *name = column->declared.name;
		const char *users;

		if (column->is_derived || column->wanted != NULL)
			continue;
		users =
			sync->drop_missing ? find_users(table, column, InvalidOid) : NULL;
		column->is_dropped = sync->drop_missing && users == NULL;
		if (column->is_dropped)
			paimon_sync_run(sync, "ALTER FOREIGN TABLE %s DROP COLUMN %s",
							table->name, quote_identifier(name));
		paimon_sync_report(sync, name, column->is_dropped ? "drop" : "missing",
						   users ? psprintf("used by %s", users) : NULL);
	}
}

static bool
is_name_taken(const Table *table, const char *name, const Column *asker)
{
	for_each_column(column, table)
	{
		if (column != asker && !column->is_dropped &&
			strcmp(column->new_name, name) == 0)
			return true;
	}
	return false;
}

/* A column keeps a name that the user chose, and takes none that is in use. */
static void
choose_names(Table *table)
{
	bool is_settled = false;

	for_each_column(column, table)
	{
		if (column->before != NULL && column->wanted != NULL &&
			!column->is_inherited &&
			strcmp(column->before->name, column->declared.name) == 0)
			column->new_name = column->wanted->name;
	}
	while (!is_settled)
	{
		is_settled = true;
		for_each_column(column, table)
		{
			if (strcmp(column->new_name, column->declared.name) != 0 &&
				is_name_taken(table, column->new_name, column))
			{
				column->new_name = column->declared.name;
				is_settled = false;
			}
		}
	}
}

static void
rename_column(const Table *table, const char *from, const char *to)
{
	from = quote_identifier(from);
	to = quote_identifier(to);
	paimon_sync_run(table->sync,
					"ALTER FOREIGN TABLE %s RENAME COLUMN %s TO %s",
					table->name, from, to);
	if (OidIsValid(table->view))
		paimon_sync_run(table->sync, "ALTER VIEW %s RENAME COLUMN %s TO %s",
						table->view_name, from, to);
}

/* Keeps the option "column_name" on just the columns that need it. */
static void
repoint_column(const Table *table, const Column *column)
{
	const char *source = column->wanted->paimon_name;
	const char *change =
		psprintf("%s column_name %s", column->has_name_option ? "SET" : "ADD",
				 quote_literal_cstr(source));

	if (strcmp(column->new_name, source) == 0)
		change = column->has_name_option ? "DROP column_name" : NULL;
	if (change != NULL)
		paimon_sync_run(
			table->sync, "ALTER FOREIGN TABLE %s ALTER COLUMN %s OPTIONS (%s)",
			table->name, quote_identifier(column->new_name), change);
}

static char *
interim_name(const Column *column)
{
	return psprintf("paimon_sync %d", column->attnum);
}

/* Names may have been swapped, so all go by way of others. */
static void
rename_columns(Table *table)
{
	choose_names(table);
	for_each_column(column, table)
	{
		if (strcmp(column->new_name, column->declared.name) != 0)
			rename_column(table, column->declared.name, interim_name(column));
	}
	for_each_column(column, table)
	{
		if (strcmp(column->new_name, column->declared.name) != 0)
		{
			rename_column(table, interim_name(column), column->new_name);
			repoint_column(table, column);
			paimon_sync_report(
				table->sync, column->new_name, "rename",
				psprintf("was %s", quote_identifier(column->declared.name)));
		}
		else if (column->wanted != NULL &&
				 strcmp(column->wanted->paimon_name,
						column->declared.paimon_name) != 0)
		{
			repoint_column(table, column);
			paimon_sync_report(
				table->sync, column->new_name, "rename",
				psprintf("keeps its name, and reads %s",
						 quote_identifier(column->wanted->paimon_name)));
		}
	}
}

/* Could an import have declared it so, before Paimon's type was widened? */
static bool
may_be_outgrown(const PaimonColumnDef *declared, const PaimonColumnDef *wanted)
{
	Oid ours = get_element_type(declared->typid);
	Oid theirs = get_element_type(wanted->typid);

	if (!OidIsValid(ours) || !OidIsValid(theirs))
	{
		ours = declared->typid;
		theirs = wanted->typid;
	}
	if (ours == NUMERICOID)
		return declared->typmod >= 0;
	return get_typtype(ours) != TYPTYPE_DOMAIN &&
		   get_typlen(ours) < get_typlen(theirs);
}

/* Is a type that differs from Paimon's the user's choice, which should stay? */
static bool
is_type_chosen(const Table *table, const Column *column)
{
	const PaimonColumnDef *declared = &column->declared;
	const PaimonColumnDef *wanted = column->wanted;

	if (!table->style->has_schema_id)
		return column->before == NULL || !same_type(column->before, declared);

	/* The base moves on even where a view has held a change back. */
	return column->before != NULL && !same_type(column->before, declared) &&
		   !may_be_outgrown(declared, wanted) &&
		   paimon_converter(wanted->paimon_type, declared->typid,
							declared->typmod, false) != NULL;
}

static void
retype_column(const Table *table, const Column *column)
{
	PaimonColumnDef def = *column->wanted;
	const char	   *change =
		psprintf("%s to %s",
				 format_type_with_typemod(column->declared.typid,
										  column->declared.typmod),
				 format_type_with_typemod(def.typid, def.typmod));
	PaimonColumnDef old = column->declared;
	const char	   *users = find_users(table, column, table->view);
	bool alters_view = OidIsValid(table->view) && !table->sync->dry_run;

	if (users != NULL)
	{
		paimon_sync_report(table->sync, column->new_name, "skip",
						   psprintf("%s: used by %s", change, users));
		return;
	}
	if (OidIsValid(column->declared.collation) && type_is_collatable(def.typid))
		def.collation = column->declared.collation;
	old.name = column->new_name;
	if (alters_view)
		paimon_sync_release_column(table->view, table->relid, &old);

	/* A server with assertions rewrites a child only under this command tag. */
	paimon_sync_run(table->sync, "ALTER TABLE %s ALTER COLUMN %s TYPE %s%s",
					table->name, quote_identifier(column->new_name),
					paimon_type_sql(&def), paimon_collation_sql(&def));
	if (alters_view)
		paimon_sync_follow_column(table->view, table->relid, column->new_name);
	paimon_sync_report(table->sync, column->new_name, "retype", change);
}

/* Does the table read every field of the shape that Paimon still has? */
static bool
reads_all_of(const Table *table, const Shape *shape)
{
	for (int i = 0; i < shape->count; i++)
	{
		const PaimonColumnDef *def =
			find_field(&table->target, shape->columns[i].field_id);

		if (def != NULL && !is_read(table, def))
			return false;
	}
	return true;
}

/*
 * One written by hand with only some of the columns is meant to stay so.  A
 * partition takes its columns from the parent and records no schema, so it is
 * whole if it has all that the Paimon table began with.
 */
static bool
wants_every_column(const Table *table, PmTable *source, PmIo *io)
{
	int matched = 0;

	if (table->style->has_schema_id)
		return true;
	if (table->is_partition)
	{
		Shape first = shape_of(table, pm_table_schema(source, io, 0));

		return reads_all_of(table, &first);
	}
	for_each_column(column, table)
	{
		matched += column->before != NULL;
	}
	return matched >= table->base.count;
}

/* Returns whether it was added. */
static bool
add_column(const Table *table, const PaimonColumnDef *def)
{
	PaimonSync *sync = table->sync;
	const char *detail = format_type_with_typemod(def->typid, def->typmod);

	if (is_name_taken(table, def->name, NULL))
	{
		paimon_sync_report(sync, def->name, "skip",
						   "another column has its name");
		return false;
	}
	if (table->is_partition)
	{
		Oid root = paimon_sync_add_to_parent(sync, table->relid, def);

		if (!OidIsValid(root))
			return false;
		detail = psprintf("%s, to %s", detail, paimon_qualified_name(root));
	}
	else
		paimon_sync_run(sync, "ALTER FOREIGN TABLE %s ADD COLUMN %s",
						table->name, paimon_column_sql(def));
	if (def->comment != NULL)
		paimon_sync_run(sync, "COMMENT ON COLUMN %s.%s IS %s", table->name,
						quote_identifier(def->name),
						quote_literal_cstr(def->comment));
	paimon_sync_report(sync, def->name, "add", detail);
	return true;
}

/* Returns whether any was added. */
static bool
add_columns(const Table *table)
{
	bool has_grown = false;

	for (int i = 0; i < table->target.count; i++)
		if (!is_read(table, &table->target.columns[i]))
			has_grown |= add_column(table, &table->target.columns[i]);
	return has_grown;
}

/* Extends the import's view, or makes it again if it was dropped. */
static void
sync_view(const Table *table, bool has_grown)
{
	PaimonSync *sync = table->sync;
	Oid			schema = get_namespace_oid(table->style->views, true);
	bool		is_missing = OidIsValid(schema) &&
					  !OidIsValid(get_relname_relid(sync->table_name, schema));

	/* A view would lend the owner's user mapping to whoever may read it. */
	if (is_missing && table->owner != sync->caller)
	{
		paimon_sync_report(sync, NULL, "skip",
						   psprintf("view %s: only the table's owner makes it",
									table->view_name));
		return;
	}
	if (is_missing || (OidIsValid(table->view) && has_grown))
		paimon_sync_run(sync, "CREATE OR REPLACE VIEW %s AS SELECT * FROM %s",
						table->view_name, table->name);
	if (is_missing)
		paimon_sync_report(sync, NULL, "add",
						   psprintf("view %s", table->view_name));
}

void
paimon_sync_columns(PaimonSync *sync, Oid relid, const PaimonOptions *options)
{
	const PmAccess *access = paimon_access(options);
	PmTable *source = pm_table_open(paimon_arena(CurrentMemoryContext), access,
									&options->request);
	Table	 table = {.sync = sync,
					  .relid = relid,
					  .name = paimon_qualified_name(relid),
					  .view_name = quote_qualified_identifier(options->style.views,
															  sync->table_name),
					  .view = paimon_sync_own_view(relid, &options->style),
					  .style = &options->style};
	PmIo *io = pm_io_create(paimon_arena(CurrentMemoryContext), source->store,
							access->settings, access->counters);
	bool  has_grown;

	read_columns(&table);
	table.target = shape_of(&table, source->schema);
	table.base = find_base(&table, source, io);
	match_columns(&table);

	drop_columns(&table);
	rename_columns(&table);
	for_each_column(column, &table)
	{
		if (column->wanted != NULL &&
			!same_type(column->wanted, &column->declared) &&
			!is_type_chosen(&table, column))
			retype_column(&table, column);
	}
	has_grown = wants_every_column(&table, source, io) && add_columns(&table);
	if (table.style->views != NULL)
		sync_view(&table, has_grown);
	if (table.style->has_schema_id && table.style->schema_id != table.target.id)
		paimon_sync_run(
			sync,
			"ALTER FOREIGN TABLE %s OPTIONS (SET schema_id '" INT64_FORMAT "')",
			table.name, table.target.id);
}
