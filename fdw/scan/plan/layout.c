/*
 * layout.c
 *		Chooses the columns of a scan, and maps them to the schemas of files.
 */
#include "scan/plan/layout.h"
#include "base/types/packed.h"
#include "base/codec/utf8.h"

typedef struct PmSchemaMapping
{
	const PmSchema	*schema;
	PmStoredColumn **columns; /* each NULL until it is asked for */
} PmSchemaMapping;

void
pm_column_list_add(PmArena *arena, PmColumnList *list, int column)
{
	for (int i = 0; i < list->count; i++)
		if (list->items[i] == column)
			return;
	*PM_PUSH(arena, *list) = column;
}

void
pm_column_list_join(PmArena *arena, PmColumnList *list, PmColumnList more)
{
	for (int i = 0; i < more.count; i++)
		pm_column_list_add(arena, list, more.items[i]);
}

/*
 * The type is taken from this table: a fallback branch has its own field ids.
 */
static int
add_column(PmLayout *layout, PmScanColumn source)
{
	const PmSchema *schema = layout->table->schema;
	PmLayoutColumn *column = &layout->columns[layout->ncolumns];

	source.type = schema->row;
	for (int i = 0; i < source.depth; i++)
		source.type = source.type->fields[source.positions[i]].type;
	source.replace_text &= pm_type_is_string(source.type);
	column->source = source;
	column->partition_field =
		source.depth == 1
			? pm_field_list_place(schema->partition, source.positions[0])
			: -1;
	return layout->ncolumns++;
}

static int
add_system_column(PmLayout *layout, const char *name, PmTypeKind kind)
{
	layout->columns[layout->ncolumns] =
		(PmLayoutColumn){.source.type = pm_type_simple(kind),
						 .system_name = name,
						 .partition_field = -1};
	return layout->ncolumns++;
}

/* The column that holds a whole field as it is stored, added if need be. */
static int
field_column(PmLayout *layout, const int *position)
{
	for (int i = 0; i < layout->ncolumns; i++)
	{
		const PmScanColumn *source = &layout->columns[i].source;

		if (source->depth == 1 && source->positions[0] == *position &&
			!source->replace_text)
			return i;
	}
	return add_column(layout,
					  (PmScanColumn){.depth = 1, .positions = position});
}

static PmColumnList
field_columns(PmLayout *layout, PmFieldList fields)
{
	PmColumnList list = {0};

	for (int i = 0; i < fields.count; i++)
		*PM_PUSH(layout->arena, list) =
			field_column(layout, &fields.positions[i]);
	return list;
}

static void
add_requested(PmLayout *layout, const PmScanSpec *spec)
{
	for (int i = 0; i < spec->ncolumns; i++)
	{
		add_column(layout, spec->columns[i]);
		if (spec->columns[i].is_output)
			*PM_PUSH(layout->arena, layout->outputs) = i;
	}
	for (int i = 0; i < spec->ncolumns; i++)
	{
		PmScanColumn stored = layout->columns[i].source;

		layout->columns[i].as_stored = i;
		if (stored.depth == 1 && !stored.replace_text)
			layout->columns[i].as_stored =
				field_column(layout, stored.positions);
		if (!stored.replace_text)
			continue;
		stored.replace_text = stored.is_output = false;
		layout->columns[i].as_stored =
			stored.depth == 1 ? field_column(layout, stored.positions)
							  : add_column(layout, stored);
	}
}

static void
add_engine(PmLayout *layout, const PmScanSpec *spec)
{
	int	  nfields = layout->table->schema->row->nfields;
	bool *needed = pm_new_array(layout->arena, bool, nfields);
	int	 *positions = pm_new_array(layout->arena, int, nfields);
	int	  count = 0;

	for (int i = 0; i < spec->ncolumns; i++)
		needed[spec->columns[i].positions[0]] = true;

	/*
	 * A shared merge is cut by a condition on this, which the filter may test.
	 */
	if (spec->claim_split != NULL && !spec->key_lookup)
		needed[layout->table->schema->key.positions[0]] = true;
	layout->engine = pm_engine_create(layout->arena, layout->table, needed);
	for (int position = 0; position < nfields; position++)
		if (needed[position])
			positions[count++] = position;
	layout->combined = field_columns(layout, (PmFieldList){count, positions});
}

/*
 * ORC trims a CHAR as it is read, and if told to moves a DATE to another
 * calendar, while manifests, hashes and file indexes saw them as they were.
 */
static bool
is_altered_by_orc(const PmLayout *layout, const PmLayoutColumn *column)
{
	const PmReadRules *rules = &layout->table->rules;
	PmTypeKind		   kind = column->source.type->kind;

	return rules->writes_orc && column->partition_field < 0 &&
		   (kind == PM_CHAR || (kind == PM_DATE && rules->orc_proleptic));
}

static void
classify_columns(PmLayout *layout)
{
	int count = layout->ncolumns;

	layout->prunable = pm_new_array(layout->arena, bool, count);
	layout->prunable_key = pm_new_array(layout->arena, bool, count);
	layout->rank = pm_new_array(layout->arena, int, count);
	for (int i = 0; i < count; i++)
	{
		const PmLayoutColumn *column = &layout->columns[i];

		layout->prunable[i] =
			!column->source.replace_text && !is_altered_by_orc(layout, column);
		layout->rank[i] = column->partition_field >= 0 ? column->partition_field
													   : 2 * count + i;
	}
	for (int i = 0; i < layout->key.count; i++)
	{
		int column = layout->key.items[i];

		layout->prunable_key[column] = layout->prunable[column];
		layout->rank[column] = layout->table->schema->partition.count + i;
	}
}

PmBuilder *
pm_layout_builders(PmArena *arena, const PmLayout *layout)
{
	PmBuilder *builders = pm_alloc(arena, layout->ncolumns * sizeof(PmBuilder));

	for (int i = 0; i < layout->ncolumns; i++)
		pm_builder_init(&builders[i], arena,
						pm_type_storage(pm_layout_type(layout, i)));
	return builders;
}

static PmReadOptions
read_options(const PmTable *table)
{
	const PmReadRules *rules = &table->rules;

	return (PmReadOptions){
		.writer_time_zone = table->writer_time_zone,
		.orc_legacy_ltz = rules->orc_legacy_ltz,
		.orc_proleptic = rules->orc_proleptic,
		.orc_proleptic_default = rules->orc_proleptic_default,
		.orc_positional_levels = rules->orc_positional_levels,
		.ignore_case = rules->ignore_case,
		.use_page_cache = true};
}

PmLayout *
pm_layout_create(PmArena *arena, const PmScanSpec *spec, PmTable *table)
{
	const PmSchema	  *schema = table->schema;
	const PmReadRules *rules = &table->rules;
	PmLayout		  *layout = pm_new(arena, PmLayout);
	PmReadOptions	   options = read_options(table);
	bool			   combines = rules->engine == PM_ENGINE_PARTIAL_UPDATE ||
					rules->engine == PM_ENGINE_AGGREGATION;
	int extras = combines ? schema->row->nfields
						  : schema->key.count + schema->bucket_key.count +
								rules->sequence_fields.count;

	layout->arena = arena;
	layout->table = table;
	layout->io =
		pm_io_create(arena, table->store, &spec->io, &spec->counters->io);
	layout->reads = pm_read_context_create(arena, layout->io, &options);
	layout->columns =
		pm_new_array(arena, PmLayoutColumn, 2 * spec->ncolumns + extras + 2);

	add_requested(layout, spec);
	layout->key = field_columns(layout, schema->key);
	layout->hashed = rules->bucket_function == PM_BUCKETS_DYNAMIC
						 ? layout->key
						 : field_columns(layout, schema->bucket_key);
	layout->sequence = field_columns(layout, rules->sequence_fields);
	if (combines)
		add_engine(layout, spec);
	layout->sequence_number =
		add_system_column(layout, "_SEQUENCE_NUMBER", PM_BIGINT);
	layout->value_kind = add_system_column(layout, "_VALUE_KIND", PM_TINYINT);
	classify_columns(layout);
	layout->vectors = pm_new_array(arena, PmVector, layout->ncolumns);
	layout->scratch = pm_layout_builders(arena, layout);
	return layout;
}

static PmStoredColumn *
map_column(PmLayout *layout, const PmSchema *schema, PmLayoutColumn *column)
{
	PmStoredColumn *stored = pm_new(layout->arena, PmStoredColumn);
	const PmType   *current = layout->table->schema->row;
	const PmType   *old = schema->row;

	if (column->system_name != NULL)
	{
		*stored =
			(PmStoredColumn){column->source.type, &column->system_name, 1, -1};
		return stored;
	}
	stored->depth = column->source.depth;
	stored->path = pm_new_array(layout->arena, const char *, stored->depth);
	for (int i = 0; i < stored->depth; i++)
	{
		const PmField *field = &current->fields[column->source.positions[i]];
		int			   position =
			   old->kind == PM_ROW ? pm_field_by_id(old, field->id) : -1;

		if (position < 0)
			return stored;
		if (i == 0)
			stored->position = position;
		stored->path[i] = old->fields[position].name;
		old = old->fields[position].type;
		current = field->type;
	}
	stored->type = old;
	if (!pm_type_equal(old, current))
		stored->cast = pm_cast_create(layout->arena, old, current,
									  layout->table->writer_time_zone);
	return stored;
}

const PmStoredColumn *
pm_layout_stored(PmLayout *layout, const PmSchema *schema, int column)
{
	PmSchemaMapping *mapping = NULL;

	for (int i = 0; i < layout->mappings.count && mapping == NULL; i++)
		if (layout->mappings.items[i].schema == schema)
			mapping = &layout->mappings.items[i];
	if (mapping == NULL)
	{
		mapping = PM_PUSH(layout->arena, layout->mappings);
		mapping->columns =
			pm_new_array(layout->arena, PmStoredColumn *, layout->ncolumns);
		mapping->schema = schema;
	}
	if (mapping->columns[column] == NULL)
		mapping->columns[column] =
			map_column(layout, schema, &layout->columns[column]);
	return mapping->columns[column];
}

void
pm_layout_append(const PmLayout *layout, int column, const PmValue *value,
				 PmBuilder *out)
{
	size_t begin = out->heap.length;

	if (value->is_null || !layout->columns[column].source.replace_text)
	{
		pm_builder_add(out, value);
		return;
	}
	pm_utf8_repair(value->bytes, &out->heap);
	pm_builder_add_heap(out, begin);
}
