/*
 * aggregator.c
 *		The list of aggregate functions, and those that choose or join values.
 */
#include "scan/engine/aggregator.h"

#include <strings.h>

#include "base/bytes_set.h"
#include "base/types/java_text.h"

const char *
pm_field_option(PmArena *arena, const PmTable *table, const PmField *field,
				const char *setting)
{
	return pm_schema_option(
		table->schema, pm_sprintf(arena, "fields.%s.%s", field->name, setting));
}

bool
pm_aggregator_flag(const PmAggregator *agg, const char *setting)
{
	const char *value =
		pm_field_option(agg->arena, agg->table, agg->field, setting);

	return value != NULL && strcasecmp(value, "true") == 0;
}

void
pm_aggregator_error(const PmAggregator *agg, PmErrorCode code,
					const char *detail, const char *hint)
{
	pm_error_with(
		code, detail, hint,
		"cannot merge column \"%s\" of table \"%s\" with aggregate function \"%s\"",
		agg->field->name, agg->table->name, agg->function);
}

static void
refuse(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	pm_aggregator_error(
		agg, PM_ERROR_UNSUPPORTED,
		pm_sprintf(agg->arena, "The function is not supported for type %s.",
				   pm_type_name(agg->arena, agg->field->type)),
		"Leave the column out of the query, or fully compact the table.");
}

static void
refuse_two_values(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!pm_take_other_if_null(value, input))
		refuse(agg, value, input);
}

static void
reject_retraction(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	pm_aggregator_error(
		agg, PM_ERROR_INVALID_VALUE,
		"The table holds a retraction, which the function cannot undo.",
		pm_sprintf(agg->arena,
				   "Set \"fields.%s.ignore-retract\" on the Paimon table.",
				   agg->field->name));
}

static void
keep_value(PmAggregator *agg, PmValue *value, const PmValue *input)
{
}

static void
take_input(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	*value = *input;
}

static void
clear_value(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	*value = PM_NULL;
}

static void
take_non_null(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!input->is_null)
		*value = *input;
}

static void
clear_for_non_null(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!input->is_null)
		*value = PM_NULL;
}

static void
take_first(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!agg->started)
		*value = *input;
	agg->started = true;
}

static void
take_first_non_null(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!input->is_null)
		take_first(agg, value, input);
}

static void
take_least(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!pm_take_other_if_null(value, input) &&
		pm_value_compare(agg->storage, input, value) < 0)
		*value = *input;
}

static void
take_greatest(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!pm_take_other_if_null(value, input) &&
		pm_value_compare(agg->storage, input, value) > 0)
		*value = *input;
}

static bool
bind_ordered(PmAggregator *agg)
{
	if (agg->field->type->kind >= PM_BLOB)
		agg->add = refuse_two_values;
	return true;
}

static bool
bind_boolean(PmAggregator *agg)
{
	return agg->field->type->kind == PM_BOOLEAN;
}

typedef struct Listagg
{
	PmBytes	   delimiter;
	bool	   distinct;
	PmBytesSet seen;
} Listagg;

/* Takes the text up to the next delimiter; after the last, "rest" is NULL. */
static PmBytes
next_token(PmBytes *rest, PmBytes delimiter)
{
	PmBytes		   token = *rest;
	const uint8_t *found;

	if (delimiter.length == 0)
		delimiter = pm_cstring_bytes(" ");
	found = memmem(rest->data, rest->length, delimiter.data, delimiter.length);
	*rest = pm_bytes(NULL, 0);
	if (found == NULL)
		return token;
	*rest = pm_bytes(found + delimiter.length,
					 token.length - (size_t) (found - token.data) -
						 delimiter.length);
	return pm_bytes(token.data, (size_t) (found - token.data));
}

static void
append_token(const Listagg *listagg, PmBytes token, PmBuffer *out)
{
	pm_buffer_append(out, listagg->delimiter.data, listagg->delimiter.length);
	pm_buffer_append(out, token.data, token.length);
}

static void
append_unseen(Listagg *listagg, PmBytes joined, PmBytes input, PmBuffer *out)
{
	pm_bytes_set_clear(&listagg->seen);
	while (joined.data != NULL)
		pm_bytes_set_add(&listagg->seen,
						 next_token(&joined, listagg->delimiter));
	while (input.data != NULL)
	{
		PmBytes token = next_token(&input, listagg->delimiter);
		int		count = listagg->seen.members.count;

		if (!pm_java_is_blank(token) &&
			pm_bytes_set_add(&listagg->seen, token) == count)
			append_token(listagg, token, out);
	}
}

static void
join_text(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	Listagg	 *listagg = agg->state;
	PmBuffer *out;

	if (input->is_null || pm_java_is_blank(input->bytes))
		return;
	if (value->is_null || pm_java_is_blank(value->bytes))
	{
		*value = *input;
		return;
	}
	out = pm_aggregator_buffer(agg);
	pm_buffer_append(out, value->bytes.data, value->bytes.length);
	if (listagg->distinct)
		append_unseen(listagg, value->bytes, input->bytes, out);
	else
		append_token(listagg, input->bytes, out);
	value->bytes = pm_buffer_bytes(out);
}

static bool
bind_listagg(PmAggregator *agg)
{
	const char *delimiter = pm_field_option(agg->arena, agg->table, agg->field,
											"list-agg-delimiter");
	Listagg	   *listagg = pm_new(agg->arena, Listagg);

	listagg->delimiter = pm_cstring_bytes(delimiter ? delimiter : ",");
	listagg->distinct = pm_aggregator_flag(agg, "distinct");
	listagg->seen = pm_bytes_set(agg->arena);
	agg->state = listagg;
	return agg->field->type->kind == PM_VARCHAR;
}

/*
 * "bind" sets a step that is NULL here.  A retraction left unset is an error.
 */
static const struct
{
	const char	   *name;
	PmAggregateStep add;
	PmAggregateStep retract;
	bool (*bind)(PmAggregator *agg);
} functions[] = {
	{"primary-key", take_input, take_input, NULL},
	{"last_value", take_input, clear_value, NULL},
	{PM_LAST_NON_NULL_VALUE, take_non_null, clear_for_non_null, NULL},
	{"first_value", take_first, NULL, NULL},
	{"first_non_null_value", take_first_non_null, NULL, NULL},
	{"first_not_null_value", take_first_non_null, NULL, NULL},
	{"min", take_least, NULL, bind_ordered},
	{"max", take_greatest, NULL, bind_ordered},
	{"bool_and", take_least, NULL, bind_boolean},
	{"bool_or", take_greatest, NULL, bind_boolean},
	{"listagg", join_text, NULL, bind_listagg},
	{"sum", NULL, NULL, pm_bind_sum},
	{"product", NULL, NULL, pm_bind_product},
	{"collect", NULL, NULL, pm_bind_collect},
	{"merge_map", NULL, NULL, pm_bind_merge_map},
	{"merge_map_with_keytime", NULL, NULL, pm_bind_merge_map_with_keytime},
	{"nested_update", NULL, NULL, pm_bind_nested_update},
	{"nested_partial_update", NULL, NULL, pm_bind_nested_partial_update},
	{"rbm32", NULL, NULL, pm_bind_rbm32},
	{"rbm64", refuse_two_values, NULL, NULL},
	{"hll_sketch", refuse_two_values, NULL, NULL},
	{"theta_sketch", refuse_two_values, NULL, NULL},
};

static bool
find_steps(PmAggregator *agg)
{
	for (int i = 0; i < pm_lengthof(functions); i++)
	{
		if (strcmp(functions[i].name, agg->function) != 0)
			continue;
		agg->add = functions[i].add;
		agg->retract =
			functions[i].retract ? functions[i].retract : reject_retraction;
		return functions[i].bind == NULL || functions[i].bind(agg);
	}
	return false;
}

void
pm_aggregator_init(PmAggregator *agg, PmArena *arena, const PmTable *table,
				   const PmField *field, const char *function)
{
	*agg = (PmAggregator){.function = function,
						  .table = table,
						  .field = field,
						  .storage = pm_type_storage(field->type),
						  .arena = arena,
						  .results = {pm_buffer(arena), pm_buffer(arena)}};
	if (!find_steps(agg))
		agg->add = agg->retract = refuse;
	if (pm_aggregator_flag(agg, "ignore-retract"))
	{
		agg->retract = keep_value;
		agg->keeps_order = false; /* as with Java's wrapper */
	}
	pm_assert(agg->add != NULL && agg->retract != NULL);
}
