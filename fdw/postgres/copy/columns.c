/*
 * columns.c
 *		Keeps a local copy's columns and primary key in step with its source.
 *
 * A change of schema is no commit, yet it can change what old rows read as: a
 * type is cast, or a name moves to another field.  Only a new column can leave
 * the rows as they are, so after any other change the copy is reloaded.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <xxhash.h>

#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "postgres/commands/import.h"
#include "postgres/commands/owner.h"
#include "postgres/copy/copy.h"
#include "postgres/host.h"
#include "postgres/subtransaction.h"

/* These hashes are stored, so they must not depend on the machine. */
static uint64
hash_text(uint64 hash, const char *text)
{
	return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64
hash_number(uint64 hash, int64 number)
{
	char digits[MAXINT8LEN + 1];

	pg_lltoa(number, digits);
	return hash_text(hash, digits);
}

static uint64
hash_type(uint64 hash, const PmType *type)
{
	hash =
		hash_text(hash, pm_type_name(paimon_arena(CurrentMemoryContext), type));
	for (int i = 0; i < type->nfields; i++)
		hash = hash_type(hash_number(hash, type->fields[i].id),
						 type->fields[i].type);
	return hash;
}

uint64
paimon_copy_hash_rules(const PaimonHistory *history)
{
	const PaimonOptions *options = history->binding->options;
	uint64				 hash = hash_number(options->shard, options->nshards);

	hash = hash_number(hash, options->replace_invalid_text);
	if (history->bounds != NIL)
		hash = hash_text(hash, nodeToString(history->bounds));
	for (const PmTable *table = history->current.table; table != NULL;
		 table = table->fallback)
	{
		const PmSchema *schema = table->schema;

		hash = hash_text(hash, table->writer_time_zone);

		/* The schema may decide which rows are in a shard. */
		if (options->nshards > 1)
			hash = hash_number(hash_type(hash, schema->row),
							   options->shards_files);
		for (int i = 0; i < schema->primary_key.count; i++)
			hash = hash_number(
				hash, schema->row->fields[schema->primary_key.positions[i]].id);
		for (int i = 0; i < schema->noptions; i++)
			hash = hash_text(hash_text(hash, schema->options[i].name),
							 schema->options[i].value);
	}
	return hash;
}

/* Are Paimon's keys never NULL, and as distinct here as they are there? */
static bool
can_enforce_key(const PaimonHistory *history)
{
	for (int place = -1; (place = bms_next_member(history->key, place)) >= 0;)
	{
		const PaimonColumn *column = paimon_history_column(history, place);
		const PmType	   *type = column->source.type;

		if (!type->not_null || pm_type_is_float(type) ||
			paimon_holds_nanoseconds(type) ||
			(OidIsValid(column->collation) &&
			 !get_collation_isdeterministic(column->collation)))
			return false;
	}
	return !pm_schema_flag(history->current.table->schema,
						   "primary-key.nullable", false);
}

/* The source's columns, with no place in the copy yet. */
static PaimonCopyColumn *
describe_columns(const PaimonHistory *history)
{
	int				  count = list_length(history->attnums);
	PaimonCopyColumn *columns = palloc0(count * sizeof(PaimonCopyColumn));
	bool			  has_key = can_enforce_key(history);

	for (int i = 0; i < count; i++)
	{
		const PaimonColumn *column = paimon_history_column(history, i);
		const PmType	   *type = history->current.table->schema->row;

		for (int depth = 0; depth < column->source.depth; depth++)
		{
			const PmField *field =
				&type->fields[column->source.positions[depth]];

			columns[i].field = hash_number(columns[i].field, field->id);
			type = field->type;
		}
		columns[i].name = hash_text(0, paimon_to_utf8(column->name));
		columns[i].type = hash_type(0, type);
		columns[i].is_key = has_key && bms_is_member(i, history->key);
	}
	return columns;
}

static PaimonColumnDef
declaration_of(Oid relid, AttrNumber attnum)
{
	PaimonColumnDef def = {.name = get_attname(relid, attnum, false)};

	def.paimon_name = def.name;
	get_atttypetypmodcoll(relid, attnum, &def.typid, &def.typmod,
						  &def.collation);
	if (def.collation == get_typcollation(def.typid))
		def.collation = InvalidOid;
	return def;
}

static PaimonColumnDef
source_declaration(const PaimonHistory *history, int place)
{
	return declaration_of(history->binding->relid,
						  (AttrNumber) list_nth_int(history->attnums, place));
}

const char *
paimon_copy_column_name(const PaimonCopy *copy, int place)
{
	return quote_identifier(
		get_attname(copy->relid, copy->columns[place].attnum, false));
}

void
paimon_copy_create_table(PaimonCopy *copy, const PaimonHistory *history,
						 const char *name)
{
	RangeVar *table = makeRangeVarFromNameList(
		textToQualifiedNameList(cstring_to_text(name)));
	Oid			   schema = RangeVarGetCreationNamespace(table);
	StringInfoData columns;

	copy->ncolumns = list_length(history->attnums);
	copy->columns = describe_columns(history);
	initStringInfo(&columns);
	for (int i = 0; i < copy->ncolumns; i++)
	{
		PaimonColumnDef def = source_declaration(history, i);

		/* Adding the key would otherwise read the table once more to check. */
		def.not_null = copy->columns[i].is_key;
		appendStringInfo(&columns, "%s%s", i > 0 ? ", " : "",
						 paimon_column_sql(&def));
		copy->columns[i].attnum = (AttrNumber) (i + 1);
	}
	paimon_run("CREATE TABLE %s (%s)",
			   quote_qualified_identifier(get_namespace_name_or_temp(schema),
										  table->relname),
			   columns.data);
	copy->relid = get_relname_relid(table->relname, schema);
}

/* The attnums of the key, offset as in get_primary_key_attnos(). */
static Bitmapset *
key_attnums(const PaimonCopyColumn *columns, int count)
{
	Bitmapset *attnums = NULL;

	for (int i = 0; i < count; i++)
		if (columns[i].is_key)
			attnums =
				bms_add_member(attnums, columns[i].attnum -
											FirstLowInvalidHeapAttributeNumber);
	return attnums;
}

/* The constraint, if the table's primary key is on the key's columns. */
static Oid
find_key_constraint(const PaimonCopy *copy)
{
	Oid		   constraint;
	Bitmapset *attnums = get_primary_key_attnos(copy->relid, true, &constraint);

	return bms_equal(attnums, key_attnums(copy->columns, copy->ncolumns))
			   ? constraint
			   : InvalidOid;
}

bool
paimon_copy_has_key(const PaimonCopy *copy)
{
	return OidIsValid(find_key_constraint(copy));
}

static void
run_command(void *command)
{
	paimon_run("%s", (char *) command);
}

void
paimon_copy_add_key(const PaimonCopy *copy, const PaimonHistory *history)
{
	PmFieldList	   key = history->current.table->schema->primary_key;
	StringInfoData columns;
	Oid			   constraint;
	ErrorData	  *error;

	initStringInfo(&columns);
	for (int field = 0; field < key.count; field++)
		for (int i = 0; i < copy->ncolumns; i++)
			if (copy->columns[i].is_key &&
				paimon_history_column(history, i)->source.positions[0] ==
					key.positions[field])
				appendStringInfo(&columns, "%s%s", columns.len > 0 ? ", " : "",
								 paimon_copy_column_name(copy, i));
	if (columns.len == 0 ||
		get_primary_key_attnos(copy->relid, true, &constraint) != NULL)
		return;

	/* Some tables give a key twice, as when a reader cuts it to its length. */
	error =
		paimon_try(run_command,
				   psprintf("ALTER TABLE %s ADD PRIMARY KEY (%s)",
							paimon_qualified_name(copy->relid), columns.data));
	if (error != NULL && error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION)
		ReThrowError(error);
	if (error != NULL)
		ereport(
			WARNING, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg(
				"local copy \"%s\" has no primary key, because its source repeats a key",
				get_rel_name(copy->relid)),
			error->detail ? errdetail_internal("%s", error->detail) : 0);
}

static void
drop_key(const PaimonCopy *copy)
{
	const char *table = paimon_qualified_name(copy->relid);
	Oid			constraint = find_key_constraint(copy);

	if (!OidIsValid(constraint))
		return;
	paimon_run("ALTER TABLE %s DROP CONSTRAINT %s", table,
			   quote_identifier(get_constraint_name(constraint)));
	for (int i = 0; i < copy->ncolumns; i++)
		if (copy->columns[i].is_key)
			paimon_run("ALTER TABLE %s ALTER COLUMN %s DROP NOT NULL", table,
					   paimon_copy_column_name(copy, i));
}

/* The columns that the copy has, and those that it is to have. */
typedef struct Matching
{
	PaimonCopy			*copy;
	const PaimonHistory *history;
	int					 count;
	PaimonCopyColumn	*wanted;
	int					*old_place; /* for each of those, or -1 */
	Bitmapset			*kept;		/* the old places that are among them */
	PaimonColumnChanges	 changes;
} Matching;

static uint64
hash_present_name(const PaimonCopy *copy, int place)
{
	return hash_text(0, paimon_to_utf8(get_attname(
							copy->relid, copy->columns[place].attnum, false)));
}

static void
match_columns(Matching *matching, bool by_name)
{
	const PaimonCopy *copy = matching->copy;

	for (int i = 0; i < matching->count; i++)
		for (int j = 0; j < copy->ncolumns && matching->old_place[i] < 0; j++)
		{
			PaimonCopyColumn *wanted = &matching->wanted[i];

			if (bms_is_member(j, matching->kept) ||
				(by_name ? wanted->name != copy->columns[j].name
						 : wanted->field != copy->columns[j].field))
				continue;
			wanted->attnum = copy->columns[j].attnum;
			matching->old_place[i] = j;
			matching->kept = bms_add_member(matching->kept, j);
		}
}

static void
drop_columns(Matching *matching)
{
	PaimonCopy *copy = matching->copy;

	for (int j = 0; j < copy->ncolumns; j++)
	{
		if (bms_is_member(j, matching->kept))
			continue;
		paimon_copy_release_columns(copy);
		paimon_run("ALTER TABLE %s DROP COLUMN %s",
				   paimon_qualified_name(copy->relid),
				   paimon_copy_column_name(copy, j));
	}
}

/* Values that cannot be cast are those of a table that is no more. */
static void
retype_column(PaimonCopy *copy, const char *name, const PaimonColumnDef *def)
{
	const char *table = paimon_qualified_name(copy->relid);
	const char *type = paimon_type_sql(def);
	const char *command =
		psprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s%s USING", table, name,
				 type, paimon_collation_sql(def));
	ErrorData *error;

	paimon_copy_release_columns(copy);
	error = paimon_try(run_command, psprintf("%s %s::%s", command, name, type));
	if (error == NULL)
		return;
	if (error->sqlerrcode != ERRCODE_CANNOT_COERCE &&
		error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION &&
		ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	paimon_run("TRUNCATE ONLY %s", table);
	paimon_run("%s NULL", command);
}

/* A name that the user gave the copy's column stays. */
static void
follow_column(Matching *matching, int place)
{
	PaimonCopy			   *copy = matching->copy;
	int						old_place = matching->old_place[place];
	const PaimonCopyColumn *old = &copy->columns[old_place];
	const PaimonCopyColumn *wanted = &matching->wanted[place];
	PaimonColumnDef			def = source_declaration(matching->history, place);
	PaimonColumnDef			present = declaration_of(copy->relid, old->attnum);
	bool					is_retyped =
		def.typid != present.typid || def.typmod != present.typmod;

	if (is_retyped)
		retype_column(copy, quote_identifier(present.name), &def);
	if (is_retyped || wanted->field != old->field || wanted->type != old->type)
		matching->changes.reload_reason =
			psprintf("column \"%s\" has changed", def.name);
	if (wanted->name != old->name &&
		old->name == hash_present_name(copy, old_place) &&
		get_attnum(copy->relid, def.name) == InvalidAttrNumber)
		paimon_run("ALTER TABLE %s RENAME COLUMN %s TO %s",
				   paimon_qualified_name(copy->relid),
				   quote_identifier(present.name), quote_identifier(def.name));
	if (place != old_place)
		paimon_copy_release_columns(copy);
}

static void
add_column(Matching *matching, int place)
{
	PaimonCopy	   *copy = matching->copy;
	PaimonColumnDef def = source_declaration(matching->history, place);

	paimon_copy_release_columns(copy);
	paimon_run("ALTER TABLE %s ADD COLUMN %s",
			   paimon_qualified_name(copy->relid), paimon_column_sql(&def));
	matching->wanted[place].attnum = get_attnum(copy->relid, def.name);
	matching->changes.added =
		lappend_int(matching->changes.added,
					list_nth_int(matching->history->attnums, place));
}

/* With nothing remembered, the names are all there is to go by. */
static void
guess_columns(PaimonCopy *copy)
{
	Oid		   constraint;
	Bitmapset *key = get_primary_key_attnos(copy->relid, true, &constraint);

	for (int j = 0; j < copy->ncolumns; j++)
	{
		AttrNumber attnum = copy->columns[j].attnum;

		copy->columns[j] = (PaimonCopyColumn){
			attnum, hash_present_name(copy, j),
			.is_key = bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber,
									key)};
	}
}

PaimonColumnChanges
paimon_copy_follow_columns(PaimonCopy *copy, const PaimonHistory *history)
{
	int		 count = list_length(history->attnums);
	Matching matching = {
		copy, history, count, describe_columns(history),
		memset(palloc(count * sizeof(int)), -1, count * sizeof(int))};

	if (copy->version == NULL)
		guess_columns(copy);
	match_columns(&matching, true);
	match_columns(&matching, false);
	if (!bms_equal(key_attnums(copy->columns, copy->ncolumns),
				   key_attnums(matching.wanted, count)))
	{
		drop_key(copy);
		matching.changes.needs_key = true;
		matching.changes.reload_reason = "the primary key has changed";
	}
	drop_columns(&matching);
	for (int i = 0; i < count; i++)
		if (matching.old_place[i] >= 0)
			follow_column(&matching, i);
	for (int i = 0; i < count; i++)
		if (matching.old_place[i] < 0)
			add_column(&matching, i);
	copy->ncolumns = count;
	copy->columns = matching.wanted;
	return matching.changes;
}
