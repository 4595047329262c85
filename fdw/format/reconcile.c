/*
 * reconcile.c
 *		Matches a column of the table to the fields of a file.
 *
 * Paimon's own files agree with the schema that their manifest entry names.
 * Those that were migrated from Hive or Spark need not: they may lack a field,
 * spell its name in another case or not at all, or hold it in another type.
 * All of that is settled here, for every format and at every depth.  A format
 * only describes its fields, and decodes those that it is told to.
 */
#include "format/reconcile.h"

#include <locale.h>
#include <wctype.h>

#include "base/host.h"
#include "format/conversion.h"

/* The matching of one column. */
typedef struct Matching
{
	PmReader   *reader;
	const char *column; /* for messages */
} Matching;

/* Takes the next character of UTF-8 text.  Stray bytes stand for themselves. */
static wint_t
take_character(PmBytes *text)
{
	wint_t first = text->data[0];
	size_t size = first < 0xc0 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
	wint_t character;

	size = pm_min(size, text->length);
	character = size == 1 ? first : first & (0x7f >> size);
	for (size_t i = 1; i < size; i++)
		character = character << 6 | (text->data[i] & 0x3f);
	*text = pm_bytes(text->data + size, text->length - size);
	return character;
}

/* As Java's equalsIgnoreCase() does it, whatever the process's locale. */
static wint_t
fold_case(wint_t character)
{
	static locale_t unicode;

	if (character < 0x80)
		return character >= 'A' && character <= 'Z' ? character + ('a' - 'A')
													: character;
	if (unicode == NULL &&
		(unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)) == NULL)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "cannot match column names without the locale C.UTF-8");
	return towlower_l(towupper_l(character, unicode), unicode);
}

static bool
equal_but_for_case(PmBytes a, PmBytes b)
{
	while (a.length > 0 && b.length > 0)
		if (fold_case(take_character(&a)) != fold_case(take_character(&b)))
			return false;
	return a.length == b.length;
}

static PmFileField
describe(const Matching *matching, int field, const PmType *wanted)
{
	PmFileField found = {.parts = {PM_NO_FIELD, PM_NO_FIELD}};

	matching->reader->format->describe(matching->reader, field, wanted, &found);
	return found;
}

/* The field of a ROW that follows another, or the first after PM_NO_FIELD. */
static int
next_field(const Matching *matching, int row, int previous, PmBytes *name)
{
	return matching->reader->format->next_field(matching->reader, row, previous,
												name);
}

static int
find_in_any_case(const Matching *matching, int row, const char *wanted)
{
	int		found = PM_NO_FIELD;
	int		field = PM_NO_FIELD;
	PmBytes name;

	pm_check_interrupts();
	while ((field = next_field(matching, row, field, &name)) != PM_NO_FIELD)
	{
		if (!equal_but_for_case(name, pm_cstring_bytes(wanted)))
			continue;
		if (found != PM_NO_FIELD)
			pm_error_with(
				PM_ERROR_UNSUPPORTED,
				"The file has several fields of that name in different cases, and the Paimon table sets \"case-sensitive\" to false.",
				NULL, "column name \"%s\" is ambiguous", wanted);
		found = field;
	}
	return found;
}

static int
find_at_position(const Matching *matching, int row, int position)
{
	int		field = PM_NO_FIELD;
	PmBytes name;

	for (; position >= 0; position--)
		if ((field = next_field(matching, row, field, &name)) == PM_NO_FIELD)
			break;
	return field;
}

/*
 * The field of the file's ROW that holds a field of the table's.  The level of
 * the table's own columns is 0.
 */
static int
find_field(const Matching *matching, int row, const PmType *table_row,
		   const char *name, int level)
{
	PmReader *reader = matching->reader;

	if (level < reader->positional_levels)
		return find_at_position(matching, row,
								pm_field_by_name(table_row, name));
	if (reader->options->ignore_case && reader->format->may_ignore_case)
		return find_in_any_case(matching, row, name);
	return reader->format->find_field(reader, row, name);
}

/* Does a format's decoder give the right values if told the wanted type? */
static bool
needs_no_conversion(const PmType *stored, const PmType *wanted)
{
	if (pm_type_is_integer(stored))
		return pm_type_is_integer(wanted) && stored->kind <= wanted->kind;
	if (pm_type_is_timestamp(stored))
		return pm_type_is_timestamp(wanted);
	if (pm_type_is_string(stored))
		return wanted->kind >= PM_CHAR && wanted->kind <= PM_BLOB;
	switch (stored->kind)
	{
		case PM_FLOAT:
			return pm_type_is_float(wanted);
		case PM_DECIMAL:
			return wanted->kind == PM_DECIMAL &&
				   stored->scale == wanted->scale &&
				   stored->precision <= wanted->precision;
		case PM_VARBINARY:
			return wanted->kind >= PM_BINARY && wanted->kind <= PM_BLOB;
		default:
			return stored->kind == wanted->kind;
	}
}

static bool
nests_alike(const PmType *stored, const PmType *wanted)
{
	return stored->kind == wanted->kind ||
		   (stored->kind == PM_ARRAY && wanted->kind == PM_VECTOR) ||
		   (stored->kind == PM_MAP && wanted->kind == PM_MULTISET);
}

static pm_noreturn void
refuse_nesting(const Matching *matching, const PmType *wanted)
{
	pm_error(PM_ERROR_UNSUPPORTED,
			 "column \"%s\" is stored in a layout that cannot be read as %s",
			 matching->column, pm_type_name(matching->reader->arena, wanted));
}

static void match_field(const Matching *matching, int field,
						const PmType *wanted, int level, PmFieldMatch *match);

/* If a part must be converted, the whole is decoded with that part's type. */
static void
convert_parts(const Matching *matching, PmFieldMatch *match)
{
	PmArena		 *arena = matching->reader->arena;
	const PmType *wanted = match->type;
	PmType		 *stored = pm_new(arena, PmType);
	PmField		 *fields = pm_new_array(arena, PmField, wanted->nfields);

	*stored = *wanted;
	stored->fields = fields;
	for (int i = 0; i < wanted->nfields; i++)
	{
		fields[i] = wanted->fields[i];
		fields[i].type = match->parts[i].type;
	}
	match->type = stored;
	match->conversion =
		pm_conversion_create(matching->reader, matching->column, match, wanted);
}

static void
match_parts(const Matching *matching, const PmFileField *found, int level,
			PmFieldMatch *match)
{
	const PmType *wanted = match->type;
	bool		  is_converted = false;

	match->parts =
		pm_new_array(matching->reader->arena, PmFieldMatch, wanted->nfields);
	for (int i = 0; i < wanted->nfields; i++)
	{
		int field = wanted->kind == PM_ROW
						? find_field(matching, match->field, wanted,
									 wanted->fields[i].name, level)
						: found->parts[i];

		match_field(matching, field, wanted->fields[i].type, level + 1,
					&match->parts[i]);
		is_converted |= match->parts[i].conversion != NULL;
	}
	if (is_converted)
		convert_parts(matching, match);
}

/* "level" is that of the field's own parts. */
static void
match_field(const Matching *matching, int field, const PmType *wanted,
			int level, PmFieldMatch *match)
{
	PmFileField found;

	*match = (PmFieldMatch){.field = field, .type = wanted};
	if (field == PM_NO_FIELD)
		return;
	found = describe(matching, field, wanted);
	if (found.content == PM_CONTENT_NULLS)
		match->field = PM_NO_FIELD;
	else if (found.content == PM_CONTENT_UNKNOWN ||
			 (pm_type_is_packed(&found.type) &&
			  !nests_alike(&found.type, wanted)))
		refuse_nesting(matching, wanted);
	else if (pm_type_is_packed(&found.type))
		match_parts(matching, &found, level, match);
	else if (!needs_no_conversion(&found.type, wanted))
	{
		PmType *stored = pm_new(matching->reader->arena, PmType);

		*stored = found.type;
		match->type = stored;
		match->conversion = pm_conversion_create(
			matching->reader, matching->column, match, wanted);
	}
}

/* Is a field that lies on a column's path a ROW, and not just NULLs? */
static bool
holds_rows(const Matching *matching, int field)
{
	static const PmType any_row = {.kind = PM_ROW};
	PmFileField			found = describe(matching, field, &any_row);

	if (found.content == PM_CONTENT_NULLS)
		return false;
	if (found.content == PM_CONTENT_UNKNOWN || found.type.kind != PM_ROW)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "field \"%s\" lies in a column that is not stored as a ROW",
				 matching->column);
	return true;
}

bool
pm_reconcile(PmReader *reader, const char *const *path, int depth,
			 const PmType *type, PmFieldMatch *match)
{
	Matching	  matching = {reader, path[depth - 1]};
	const PmType *table_row = reader->row;
	int			  field = PM_ROOT_FIELD;

	if (reader->format->describe == NULL)
	{
		*match = (PmFieldMatch){.field = field, .type = type};
		return true;
	}
	for (int level = 0; level < depth; level++)
	{
		if (level > 0 && !holds_rows(&matching, field))
			return false;
		field = find_field(&matching, field, table_row, path[level], level);
		if (field == PM_NO_FIELD)
			return false;
		if (level < reader->positional_levels)
			table_row =
				table_row->fields[pm_field_by_name(table_row, path[level])]
					.type;
	}
	match_field(&matching, field, type, depth, match);
	return match->field != PM_NO_FIELD;
}
