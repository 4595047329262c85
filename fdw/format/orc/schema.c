/*
 * schema.c
 *		Describes the fields of an ORC file.
 */
#include "format/orc/metadata.h"

/* What Java takes a decimal for that states no precision, as in Hive 0.11. */
#define DEFAULT_PRECISION 38
#define DEFAULT_SCALE	  10

int
pm_orc_next_field(PmReader *reader, int row, int previous, PmBytes *name)
{
	const OrcFile *file = reader->state;
	const OrcType *types = file->types;
	int			   id =
		   previous == PM_NO_FIELD ? row + 1 : previous + types[previous].span;

	pm_assert(types[row].kind == ORC_STRUCT);
	if (id == row + types[row].span)
		return PM_NO_FIELD;
	*name =
		pm_bytes(file->texts + types[id].name.offset, types[id].name.length);
	return id;
}

int
pm_orc_find_field(PmReader *reader, int row, const char *name)
{
	PmBytes wanted = pm_cstring_bytes(name);
	PmBytes found;
	int		id = PM_NO_FIELD;

	do
		id = pm_orc_next_field(reader, row, id, &found);
	while (id != PM_NO_FIELD && !pm_bytes_equal(found, wanted));
	return id;
}

/* Each value has a scale of its own, so any can be asked for. */
static PmType
decimal_type(const OrcType *source, const PmType *wanted)
{
	PmType type = {.kind = PM_DECIMAL,
				   .precision = pm_min(source->length, DEFAULT_PRECISION),
				   .scale = source->scale};

	if (source->length == 0)
	{
		type.precision = DEFAULT_PRECISION;
		type.scale = wanted->kind == PM_DECIMAL ? wanted->scale : DEFAULT_SCALE;
	}
	return type;
}

void
pm_orc_describe(PmReader *reader, int field, const PmType *wanted,
				PmFileField *out)
{
	static const PmType types[ORC_UNKNOWN_KIND] = {
		[ORC_BOOLEAN] = {PM_BOOLEAN},
		[ORC_BYTE] = {PM_TINYINT},
		[ORC_SHORT] = {PM_SMALLINT},
		[ORC_INT] = {PM_INT},
		[ORC_LONG] = {PM_BIGINT},
		[ORC_FLOAT] = {PM_FLOAT},
		[ORC_DOUBLE] = {PM_DOUBLE},
		[ORC_DATE] = {PM_DATE},
		[ORC_TIMESTAMP] = {PM_TIMESTAMP, .precision = 9},
		[ORC_INSTANT] = {PM_TIMESTAMP_LTZ, .precision = 9},
		[ORC_STRING] = {PM_VARCHAR, .precision = INT32_MAX},
		[ORC_VARCHAR] = {PM_VARCHAR, .precision = INT32_MAX},
		[ORC_CHAR] = {PM_VARCHAR, .precision = INT32_MAX},
		[ORC_BINARY] = {PM_VARBINARY, .precision = INT32_MAX},
		[ORC_LIST] = {PM_ARRAY},
		[ORC_MAP] = {PM_MAP},
		[ORC_STRUCT] = {PM_ROW}};
	const OrcType *source = &((const OrcFile *) reader->state)->types[field];

	if (source->kind == ORC_UNION || source->kind == ORC_UNKNOWN_KIND)
		out->content = PM_CONTENT_UNKNOWN;
	else if (source->kind == ORC_DECIMAL)
		out->type = decimal_type(source, wanted);
	else if (wanted->kind == PM_TIME && source->kind >= ORC_BYTE &&
			 source->kind <= ORC_INT)
		out->type = *wanted;
	else
		out->type = types[source->kind];

	if (source->kind == ORC_LIST || source->kind == ORC_MAP)
		out->parts[0] = field + 1;
	if (source->kind == ORC_MAP)
		out->parts[1] = field + 1 + source[1].span;
}

/* Hive before 2.0 wrote _col0, _col1 and so on in place of the names. */
static bool
lacks_names(PmReader *reader)
{
	PmBytes name;
	int		id = PM_NO_FIELD;

	while ((id = pm_orc_next_field(reader, PM_ROOT_FIELD, id, &name)) !=
		   PM_NO_FIELD)
		if (!pm_bytes_start_with(name, pm_cstring_bytes("_col")))
			return false;
	for (int i = 0; i < reader->row->nfields; i++)
		if (pm_orc_find_field(reader, PM_ROOT_FIELD,
							  reader->row->fields[i].name) != PM_NO_FIELD)
			return false;
	return true;
}

/* A transactional table of Hive holds events, each with a row inside. */
static bool
holds_acid_events(PmReader *reader)
{
	const char *mark = "originalTransaction";

	return pm_orc_find_field(reader, PM_ROOT_FIELD, mark) != PM_NO_FIELD &&
		   pm_orc_find_field(reader, PM_ROOT_FIELD, "row") != PM_NO_FIELD &&
		   pm_field_by_name(reader->row, mark) < 0;
}

/* Paimon's own files have the right names, and more columns than the row. */
int
pm_orc_positional_levels(PmReader *reader)
{
	if (reader->row == NULL)
		return 0;
	if (reader->is_migrated && holds_acid_events(reader))
		pm_error_with(
			PM_ERROR_UNSUPPORTED,
			"It holds the changes to a table, not its rows.", NULL,
			"ORC files of Hive's transactional tables are not supported");
	if (reader->is_migrated && reader->options->orc_positional_levels > 0)
		return reader->options->orc_positional_levels;
	return lacks_names(reader) ? 1 : 0;
}
