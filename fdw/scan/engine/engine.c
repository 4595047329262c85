/*
 * engine.c
 *		The partial-update and aggregation merge engines.
 *
 * Aggregation combines every field with its function.  Partial update keeps
 * each field's last value that is not NULL, except in a sequence group.  A
 * record affects a group's fields only if its sequence is not NULL, and
 * overwrites them only if that sequence is not older than the row's.
 */
#include "scan/engine/engine.h"

#include "scan/engine/aggregator.h"

#define GROUP_PREFIX "fields."
#define GROUP_SUFFIX ".sequence-group"

/* A field that is merged.  "agg" is NULL if it has no aggregate function. */
typedef struct MergedField
{
	int			  position;
	bool		  not_null;
	PmAggregator *agg;
} MergedField;

typedef PM_ARRAY(MergedField) MergedFields;

typedef struct SequenceGroup
{
	PmFieldList	 sequence;
	PmFieldList	 guarded;
	MergedFields merged;  /* those guarded fields that are needed */
	bool		 removes; /* a delete that is not older removes the row */
	bool		 needed;
} SequenceGroup;

struct PmEngine
{
	PmArena				   *arena;
	const PmTable		   *table;
	MergedFields			fields;	   /* all that are needed */
	MergedFields			ungrouped; /* those in no sequence group */
	PM_ARRAY(SequenceGroup) groups;
	bool					remove_on_delete;
	PmValue				   *row;
	bool removed; /* the row is kept only for later records to build on */
};

static const PmField *
field_at(const PmEngine *engine, int position)
{
	return &engine->table->schema->row->fields[position];
}

static pm_noreturn void
refuse_option(const PmEngine *engine, const char *option, const char *detail)
{
	pm_error_with(PM_ERROR_UNSUPPORTED, detail, NULL,
				  "option \"%s\" of table \"%s\" is not supported", option,
				  engine->table->name);
}

static PmFieldList
option_fields(const PmEngine *engine, const char *option, const char *names)
{
	PmFieldList list = {0};

	if (names != NULL &&
		!pm_schema_field_list(engine->arena, engine->table->schema, names,
							  &list))
		refuse_option(engine, option,
					  "It names a column that the table lacks.");
	return list;
}

static SequenceGroup *
group_of(const PmEngine *engine, int position)
{
	for (int i = 0; i < engine->groups.count; i++)
	{
		SequenceGroup *group = &engine->groups.items[i];

		if (pm_field_list_has(group->sequence, position) ||
			pm_field_list_has(group->guarded, position))
			return group;
	}
	return NULL;
}

static void
add_group(PmEngine *engine, const PmOption *option, PmBytes sequence_names)
{
	SequenceGroup group = {
		.sequence =
			option_fields(engine, option->name,
						  pm_bytes_cstring(engine->arena, sequence_names)),
		.guarded = option_fields(engine, option->name, option->value)};

	for (int position = 0; position < engine->table->schema->row->nfields;
		 position++)
	{
		bool orders = pm_field_list_has(group.sequence, position);

		if ((orders || pm_field_list_has(group.guarded, position)) &&
			group_of(engine, position) != NULL)
			refuse_option(engine, option->name,
						  "A column belongs to two sequence groups.");
		if (orders && pm_type_is_packed(field_at(engine, position)->type))
			refuse_option(engine, option->name,
						  "A sequence column is of a nested type.");
	}
	*PM_PUSH(engine->arena, engine->groups) = group;
}

static void
find_groups(PmEngine *engine)
{
	const PmSchema *schema = engine->table->schema;
	const size_t	affixes = strlen(GROUP_PREFIX GROUP_SUFFIX);

	for (int i = 0; i < schema->noptions; i++)
	{
		PmBytes name = pm_cstring_bytes(schema->options[i].name);

		if (name.length > affixes &&
			pm_bytes_start_with(name, pm_cstring_bytes(GROUP_PREFIX)) &&
			strcmp(schema->options[i].name + name.length - strlen(GROUP_SUFFIX),
				   GROUP_SUFFIX) == 0)
			add_group(engine, &schema->options[i],
					  pm_bytes(name.data + strlen(GROUP_PREFIX),
							   name.length - affixes));
	}
}

/* A group that can remove the row is needed whatever the query reads. */
static void
mark_needed_groups(PmEngine *engine, bool *needed)
{
	const char *option = "partial-update.remove-record-on-sequence-group";
	PmFieldList removing = option_fields(
		engine, option, pm_schema_option(engine->table->schema, option));

	for (int position = 0; position < engine->table->schema->row->nfields;
		 position++)
	{
		SequenceGroup *group = group_of(engine, position);

		if (group == NULL)
			continue;
		group->removes |= pm_field_list_has(removing, position) &&
						  pm_field_list_has(group->sequence, position);
		group->needed |= group->removes || needed[position];
	}
	for (int i = 0; i < engine->groups.count; i++)
	{
		const SequenceGroup *group = &engine->groups.items[i];

		for (int j = 0; group->needed && j < group->sequence.count; j++)
			needed[group->sequence.positions[j]] = true;
	}
}

/* The name of a field's function, or NULL if it has none. */
static const char *
function_of(const PmEngine *engine, int position)
{
	const PmTable *table = engine->table;
	bool		   aggregates = table->rules.engine == PM_ENGINE_AGGREGATION;
	const SequenceGroup *group = group_of(engine, position);
	const char			*function;

	if (!aggregates &&
		(group == NULL || pm_field_list_has(group->sequence, position)))
		return NULL;
	if (aggregates && pm_field_list_has(table->rules.sequence_fields, position))
		return "last_value";
	if (pm_field_list_has(table->schema->primary_key, position))
		return "primary-key";
	function = pm_field_option(engine->arena, table, field_at(engine, position),
							   "aggregate-function");
	if (function == NULL)
		function = pm_schema_option(table->schema,
									"fields.default-aggregate-function");
	return function == NULL && aggregates ? PM_LAST_NON_NULL_VALUE : function;
}

static void
add_field(PmEngine *engine, int position)
{
	const PmField *field = field_at(engine, position);
	const char	  *function = function_of(engine, position);
	SequenceGroup *group = group_of(engine, position);
	MergedField	   merged = {position, field->type->not_null, NULL};

	if (function != NULL)
	{
		merged.agg = pm_new(engine->arena, PmAggregator);
		pm_aggregator_init(merged.agg, engine->arena, engine->table, field,
						   function);
	}
	*PM_PUSH(engine->arena, engine->fields) = merged;
	if (group == NULL)
		*PM_PUSH(engine->arena, engine->ungrouped) = merged;
	else if (!pm_field_list_has(group->sequence, position))
		*PM_PUSH(engine->arena, group->merged) = merged;
}

PmEngine *
pm_engine_create(PmArena *arena, const PmTable *table, bool *needed)
{
	const PmSchema *schema = table->schema;
	PmEngine	   *engine = pm_new(arena, PmEngine);
	bool			aggregates = table->rules.engine == PM_ENGINE_AGGREGATION;

	pm_assert(aggregates || table->rules.engine == PM_ENGINE_PARTIAL_UPDATE);
	engine->arena = arena;
	engine->table = table;
	engine->row = pm_new_array(arena, PmValue, schema->row->nfields);
	engine->remove_on_delete =
		pm_schema_flag(schema,
					   aggregates ? "aggregation.remove-record-on-delete"
								  : "partial-update.remove-record-on-delete",
					   false);
	if (!aggregates)
	{
		find_groups(engine);
		mark_needed_groups(engine, needed);
	}
	for (int position = 0; position < schema->row->nfields; position++)
		if (needed[position])
			add_field(engine, position);
	return engine;
}

static pm_always_inline void
load_value(const PmRecord *record, int position, PmValue *value)
{
	const PmVector *vector = &record->fields[position];
	bool			is_null = pm_vector_is_null(vector, record->row);

	if (vector->storage == PM_STORAGE_BYTES)
	{
		PmBytes bytes = pm_vector_bytes(vector, record->row);

		pm_value_store(value, (intptr_t) bytes.data, (int64_t) bytes.length,
					   is_null);
	}
	else
	{
		PmInt128 number = pm_vector_number(vector, record->row);

		pm_value_store(value, (int64_t) number, (int64_t) (number >> 64),
					   is_null);
	}
}

static pm_noreturn void
reject_null(const PmEngine *engine, const MergedField *field)
{
	pm_error(
		PM_ERROR_INVALID_VALUE,
		"cannot merge a null value into NOT NULL column \"%s\" of table \"%s\"",
		field_at(engine, field->position)->name, engine->table->name);
}

/* Starts the row afresh from a retraction, for later records to build on. */
static void
init_row(PmEngine *engine, const PmRecord *record)
{
	for (int i = 0; i < engine->fields.count; i++)
	{
		const MergedField *field = &engine->fields.items[i];

		load_value(record, field->position, &engine->row[field->position]);
		if (field->not_null && engine->row[field->position].is_null)
			reject_null(engine, field);
	}
}

static void
aggregate(PmEngine *engine, const PmRecord *record)
{
	bool retracts = pm_is_retraction(record->kind);

	engine->removed = engine->remove_on_delete && record->kind == PM_DELETE;
	if (engine->removed)
	{
		init_row(engine, record);
		return;
	}
	for (int i = 0; i < engine->fields.count; i++)
	{
		const MergedField *field = &engine->fields.items[i];
		PmAggregateStep step = retracts ? field->agg->retract : field->agg->add;
		PmValue			input;

		load_value(record, field->position, &input);
		step(field->agg, &engine->row[field->position], &input);
	}
}

typedef enum SequenceOrder
{
	NO_SEQUENCE,
	OLDER,
	NOT_OLDER
} SequenceOrder;

static SequenceOrder
compare_sequence(const PmEngine *engine, const SequenceGroup *group,
				 const PmRecord *record)
{
	bool has_sequence = false;
	int	 order = 0;

	for (int i = 0; group->needed && i < group->sequence.count; i++)
	{
		int		position = group->sequence.positions[i];
		PmValue value;

		load_value(record, position, &value);
		has_sequence |= !value.is_null;
		if (order == 0)
			order = pm_value_compare(record->fields[position].storage, &value,
									 &engine->row[position]);
	}
	return !has_sequence ? NO_SEQUENCE : order < 0 ? OLDER : NOT_OLDER;
}

/* An older record is aggregated as though it had come first. */
static void
aggregate_guarded(PmAggregator *agg, PmValue *value, PmValue *input,
				  bool retracts, SequenceOrder order)
{
	if (retracts)
		agg->retract(agg, value, input);
	else if (order == NOT_OLDER || agg->keeps_order)
		agg->add(agg, value, input);
	else
	{
		agg->add(agg, input, value);
		*value = *input;
	}
}

static void
update_group(PmEngine *engine, const SequenceGroup *group,
			 const PmRecord *record)
{
	SequenceOrder order = compare_sequence(engine, group, record);
	bool		  retracts = pm_is_retraction(record->kind);

	if (order == NO_SEQUENCE)
		return;
	if (group->removes && order == NOT_OLDER && !retracts)
		engine->removed = false;
	for (int i = 0; order == NOT_OLDER && i < group->sequence.count; i++)
		load_value(record, group->sequence.positions[i],
				   &engine->row[group->sequence.positions[i]]);
	for (int i = 0; i < group->merged.count; i++)
	{
		const MergedField *field = &group->merged.items[i];
		PmValue			  *value = &engine->row[field->position];
		PmValue			   input;

		load_value(record, field->position, &input);
		if (field->agg != NULL)
			aggregate_guarded(field->agg, value, &input, retracts, order);
		else if (order == NOT_OLDER)
			*value = retracts ? PM_NULL : input;
	}
}

static void
update_groups(PmEngine *engine, const PmRecord *record)
{
	for (int i = 0; i < engine->groups.count; i++)
		update_group(engine, &engine->groups.items[i], record);
}

static void
update_ungrouped(PmEngine *engine, const PmRecord *record)
{
	for (int i = 0; i < engine->ungrouped.count; i++)
	{
		const MergedField *field = &engine->ungrouped.items[i];

		if (!pm_vector_is_null(&record->fields[field->position], record->row))
			load_value(record, field->position, &engine->row[field->position]);
		else if (field->not_null && engine->groups.count == 0)
			reject_null(engine, field);
	}
}

static bool
removes_row(const PmEngine *engine, const PmRecord *record)
{
	if (record->kind != PM_DELETE)
		return false;
	for (int i = 0; i < engine->groups.count; i++)
		if (engine->groups.items[i].removes &&
			compare_sequence(engine, &engine->groups.items[i], record) ==
				NOT_OLDER)
			return true;
	return engine->groups.count == 0 && engine->remove_on_delete;
}

static void
retract_partially(PmEngine *engine, const PmRecord *record)
{
	if (engine->table->rules.ignore_delete)
		return;
	if (engine->groups.count == 0 && !engine->remove_on_delete)
		pm_error_with(
			PM_ERROR_INVALID_VALUE, NULL,
			"Set \"ignore-delete\", \"partial-update.remove-record-on-delete\" or a sequence group on the Paimon table.",
			"partial-update table \"%s\" holds a delete record that it cannot merge",
			engine->table->name);
	if (removes_row(engine, record))
	{
		init_row(engine, record);
		engine->removed = true;
	}
	else
		update_groups(engine, record);
}

/* With sequence groups, only a group that can remove a row can restore it. */
static void
update_partially(PmEngine *engine, const PmRecord *records, int count)
{
	bool added = false;

	if (pm_is_retraction(records->kind))
		init_row(engine, records);
	for (const PmRecord *record = records; record < records + count; record++)
	{
		if (pm_is_retraction(record->kind))
		{
			retract_partially(engine, record);
			continue;
		}
		update_ungrouped(engine, record);
		update_groups(engine, record);
		engine->removed &= engine->groups.count > 0;
		added = true;
	}
	engine->removed |= !added;
}

const PmValue *
pm_engine_merge(PmEngine *engine, const PmRecord *records, int count)
{
	pm_assert(count > 0);
	engine->removed = false;
	for (int i = 0; i < engine->fields.count; i++)
	{
		const MergedField *field = &engine->fields.items[i];

		pm_value_store(&engine->row[field->position], 0, 0, true);
		if (field->agg != NULL)
			field->agg->started = false;
	}
	if (engine->table->rules.engine == PM_ENGINE_AGGREGATION)
		for (int i = 0; i < count; i++)
			aggregate(engine, &records[i]);
	else
		update_partially(engine, records, count);
	return engine->removed ? NULL : engine->row;
}
