/*
 * nested.c
 *		The aggregate functions nested_update and nested_partial_update, which
 *		treat an array of rows as a table.  Both drop rows that are NULL.
 */
#include <stdlib.h>
#include <strings.h>

#include "scan/engine/keyed_entries.h"

typedef enum NullKeys
{
	NULL_KEYS_MERGE,
	NULL_KEYS_IGNORE,
	NULL_KEYS_ERROR
} NullKeys;

typedef struct NestedTable
{
	const PmType  *row;
	PmFieldList	   key; /* may be empty */
	PmFieldList	   sequence;
	NullKeys	   null_keys;
	int64_t		   limit; /* an input adds no row beyond this many */
	PmKeyedEntries entries;
	int64_t		   nrows;
	PmBuffer	   packed_key;
	PmArena		  *patches; /* rows that were put together in this step */
} NestedTable;

/* Changes the entry of a row's key. */
typedef void (*RowUpdate)(NestedTable *table, PmKeyedEntry *entry, PmBytes row);

/* Takes the next row that is not NULL, as an item. */
static bool
next_row(const NestedTable *table, PmCursor *items, PmBytes *row)
{
	while (pm_cursor_left(items) > 0)
	{
		*row = pm_take_item(items, table->row);
		if (!row->data[0])
			return true;
	}
	return false;
}

static PmStorage
field_storage(const NestedTable *table, int position)
{
	return pm_type_storage(table->row->fields[position].type);
}

/* The entry of a row's key, or NULL if the row is to be ignored. */
static PmKeyedEntry *
entry_of(const PmAggregator *agg, PmBytes row)
{
	NestedTable *table = agg->state;

	table->packed_key.length = 0;
	for (int i = 0; i < table->key.count; i++)
	{
		PmValue value = pm_item_field(row, table->row, table->key.positions[i]);

		if (value.is_null && table->null_keys == NULL_KEYS_ERROR)
			pm_aggregator_error(agg, PM_ERROR_INVALID_VALUE,
								"A nested key holds a null value.", NULL);
		if (value.is_null && table->null_keys == NULL_KEYS_IGNORE)
			return NULL;
		pm_pack(&table->packed_key,
				field_storage(table, table->key.positions[i]), &value);
	}
	return pm_keyed_entry(&table->entries, pm_buffer_bytes(&table->packed_key));
}

static void
update_rows(const PmAggregator *agg, const PmValue *array, RowUpdate update)
{
	PmBytes row;

	for (PmCursor items = pm_items_of(array);
		 next_row(agg->state, &items, &row);)
	{
		PmKeyedEntry *entry = entry_of(agg, row);

		if (entry != NULL)
			update(agg->state, entry, row);
	}
}

static void
update_table(PmAggregator *agg, PmValue *value, RowUpdate load,
			 const PmValue *input, RowUpdate update)
{
	NestedTable *table = agg->state;

	pm_keyed_entries_clear(&table->entries);
	table->nrows = 0;
	update_rows(agg, value, load);
	update_rows(agg, input, update);
	*value = pm_keyed_entries_value(&table->entries, agg);
}

static bool
is_older(const NestedTable *table, PmBytes row, PmBytes old)
{
	for (int i = 0; i < table->sequence.count; i++)
	{
		int		position = table->sequence.positions[i];
		PmValue a = pm_item_field(row, table->row, position);
		PmValue b = pm_item_field(old, table->row, position);
		int order = pm_value_compare(field_storage(table, position), &a, &b);

		if (order != 0)
			return order < 0;
	}
	return false;
}

static void
put_row(NestedTable *table, PmKeyedEntry *entry, PmBytes row)
{
	entry->items = row;
}

static void
remove_row(NestedTable *table, PmKeyedEntry *entry, PmBytes row)
{
	entry->items.length = 0;
}

static void
upsert_row(NestedTable *table, PmKeyedEntry *entry, PmBytes row)
{
	table->nrows += entry->items.length == 0;
	if (entry->items.length == 0 || !is_older(table, row, entry->items))
		entry->items = row;
}

static void
upsert_within_limit(NestedTable *table, PmKeyedEntry *entry, PmBytes row)
{
	if (entry->items.length > 0 || table->nrows < table->limit)
		upsert_row(table, entry, row);
}

static void
patch_row(NestedTable *table, PmKeyedEntry *entry, PmBytes row)
{
	PmBuffer patched = pm_buffer(table->patches);
	size_t	 begin;

	if (entry->items.length == 0)
	{
		entry->items = row;
		return;
	}
	begin = pm_pack_begin(&patched);
	for (int i = 0; i < table->row->nfields; i++)
	{
		PmValue value = pm_item_field(row, table->row, i);

		if (value.is_null)
			value = pm_item_field(entry->items, table->row, i);
		pm_pack(&patched, field_storage(table, i), &value);
	}
	pm_pack_end(&patched, begin);
	entry->items = pm_buffer_bytes(&patched);
}

static void
upsert_rows(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!input->is_null)
		update_table(agg, value, upsert_row, input, upsert_within_limit);
}

static void
remove_keys(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!value->is_null && !input->is_null)
		update_table(agg, value, put_row, input, remove_row);
}

static void
patch_rows(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	NestedTable *table = agg->state;

	if (input->is_null)
		return;
	update_table(agg, value, patch_row, input, patch_row);
	pm_arena_reset(table->patches);
}

/* The limit counts the value's NULL rows, though they are dropped. */
static void
append_rows(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	NestedTable *table = agg->state;
	int64_t		 room = table->limit;
	PmBuffer	*out;
	PmBytes		 row;

	for (PmCursor items = pm_items_of(value); pm_cursor_left(&items) > 0;
		 room--)
		pm_take_item(&items, table->row);
	if (input->is_null || (room <= 0 && !value->is_null))
		return;
	out = pm_aggregator_buffer(agg);
	for (PmCursor items = pm_items_of(value); next_row(table, &items, &row);)
		pm_buffer_append(out, row.data, row.length);
	for (PmCursor items = pm_items_of(input);
		 room > 0 && next_row(table, &items, &row); room--)
		pm_buffer_append(out, row.data, row.length);
	*value = pm_bytes_value(pm_buffer_bytes(out));
}

static void
remove_equal_rows(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	NestedTable *table = agg->state;
	PmBuffer	*out;
	PmBytes		 row;

	if (value->is_null || input->is_null)
		return;
	pm_keyed_entries_clear(&table->entries);
	for (PmCursor items = pm_items_of(input); next_row(table, &items, &row);)
		pm_keyed_entry(&table->entries, row)->count++;
	out = pm_aggregator_buffer(agg);
	for (PmCursor items = pm_items_of(value); next_row(table, &items, &row);)
		if (pm_keyed_entry(&table->entries, row)->count == 0)
			pm_buffer_append(out, row.data, row.length);
	value->bytes = pm_buffer_bytes(out);
}

static const char *
setting(const PmAggregator *agg, const char *name)
{
	return pm_field_option(agg->arena, agg->table, agg->field, name);
}

static bool
find_fields(const PmAggregator *agg, const PmType *row, const char *name,
			PmFieldList *list)
{
	const char *names = setting(agg, name);

	return names == NULL ||
		   pm_schema_field_list(agg->arena, &(PmSchema){.row = row}, names,
								list);
}

static bool
find_null_keys(const PmAggregator *agg, NullKeys *null_keys)
{
	static const char *const names[] = {[NULL_KEYS_MERGE] = "merge",
										[NULL_KEYS_IGNORE] = "ignore",
										[NULL_KEYS_ERROR] = "error"};
	const char				*name = setting(agg, "nested-key-null-strategy");

	for (*null_keys = NULL_KEYS_MERGE; *null_keys <= NULL_KEYS_ERROR;
		 (*null_keys)++)
		if (name == NULL || strcasecmp(name, names[*null_keys]) == 0)
			return true;
	return false;
}

/* Returns NULL if the field's type or its options do not suit. */
static NestedTable *
create_table(PmAggregator *agg)
{
	const PmType *type = agg->field->type;
	NestedTable	 *table = pm_new(agg->arena, NestedTable);

	if (type->kind != PM_ARRAY || type->fields[0].type->kind != PM_ROW)
		return NULL;
	table->row = type->fields[0].type;
	table->entries.keys = pm_bytes_set(agg->arena);
	table->packed_key = pm_buffer(agg->arena);
	agg->state = table;
	if (!find_fields(agg, table->row, "nested-key", &table->key) ||
		!find_null_keys(agg, &table->null_keys))
		return NULL;
	return table;
}

bool
pm_bind_nested_update(PmAggregator *agg)
{
	NestedTable *table = create_table(agg);
	const char	*limit = setting(agg, "count-limit");

	if (table == NULL || !find_fields(agg, table->row, "nested-sequence-field",
									  &table->sequence))
		return false;
	for (int i = 0; i < table->sequence.count; i++)
		if (pm_type_is_packed(
				table->row->fields[table->sequence.positions[i]].type))
			return false;
	table->limit = limit ? (int32_t) strtol(limit, NULL, 10) : INT32_MAX;
	agg->add = table->key.count > 0 ? upsert_rows : append_rows;
	agg->retract = table->key.count > 0 ? remove_keys : remove_equal_rows;
	return true;
}

bool
pm_bind_nested_partial_update(PmAggregator *agg)
{
	NestedTable *table = create_table(agg);

	if (table == NULL || table->key.count == 0)
		return false;
	table->patches = pm_arena_create(agg->arena, "nested rows");
	agg->add = patch_rows;
	return true;
}
