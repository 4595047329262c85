/*
 * collections.c
 *		The aggregate functions collect, merge_map and merge_map_with_keytime.
 */
#include "scan/engine/keyed_entries.h"

/* Lead bytes of UTF-8: from U+E000, and from U+10000. */
#define LEAD_PRIVATE_USE   0xee
#define LEAD_SUPPLEMENTARY 0xf0

typedef struct Collection
{
	PmKeyedEntries entries;
	int			   time_field; /* for merge_map_with_keytime */
} Collection;

static Collection *
create_collection(PmAggregator *agg)
{
	Collection *collection = pm_new(agg->arena, Collection);

	collection->entries.keys = pm_bytes_set(agg->arena);
	agg->state = collection;
	return collection;
}

static const PmType *
part_type(const PmAggregator *agg, int part)
{
	return agg->field->type->fields[part].type;
}

static void
concatenate(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	PmBuffer *out;

	if (pm_take_other_if_null(value, input))
		return;
	out = pm_aggregator_buffer(agg);
	pm_buffer_append(out, value->bytes.data, value->bytes.length);
	pm_buffer_append(out, input->bytes.data, input->bytes.length);
	value->bytes = pm_buffer_bytes(out);
}

static void
append_elements(PmAggregator *agg, const PmValue *array, bool repeats,
				PmBuffer *out)
{
	Collection *collection = agg->state;

	for (PmCursor items = pm_items_of(array); pm_cursor_left(&items) > 0;)
	{
		PmBytes element = pm_take_item(&items, part_type(agg, 0));

		if (pm_keyed_entry(&collection->entries, element)->count++ == 0 ||
			repeats)
			pm_buffer_append(out, element.data, element.length);
	}
}

/* For types that Java cannot hash, it keeps repeats within the old value. */
static void
collect_distinct(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	PmTypeKind	kind = part_type(agg, 0)->kind;
	Collection *collection = agg->state;
	PmBuffer   *out;

	if (value->is_null && input->is_null)
		return;
	out = pm_aggregator_buffer(agg);
	pm_keyed_entries_clear(&collection->entries);
	append_elements(
		agg, value,
		kind == PM_BINARY || kind == PM_VARBINARY || kind >= PM_ARRAY, out);
	append_elements(agg, input, false, out);
	*value = pm_bytes_value(pm_buffer_bytes(out));
}

/* Removes one occurrence for each element of the input. */
static void
remove_elements(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	const PmType *type = part_type(agg, 0);
	Collection	 *collection = agg->state;
	PmBuffer	 *out;

	if (value->is_null || input->is_null)
		return;
	pm_keyed_entries_clear(&collection->entries);
	for (PmCursor items = pm_items_of(input); pm_cursor_left(&items) > 0;)
		pm_keyed_entry(&collection->entries, pm_take_item(&items, type))
			->count++;
	out = pm_aggregator_buffer(agg);
	for (PmCursor items = pm_items_of(value); pm_cursor_left(&items) > 0;)
	{
		PmBytes element = pm_take_item(&items, type);

		if (pm_keyed_entry(&collection->entries, element)->count-- <= 0)
			pm_buffer_append(out, element.data, element.length);
	}
	value->bytes = pm_buffer_bytes(out);
}

bool
pm_bind_collect(PmAggregator *agg)
{
	create_collection(agg);
	agg->add =
		pm_aggregator_flag(agg, "distinct") ? collect_distinct : concatenate;
	agg->retract = remove_elements;
	agg->keeps_order = true;
	return agg->field->type->kind == PM_ARRAY;
}

/* Gives an entry's new items, from its old ones and a key with its value. */
typedef PmBytes (*MapUpdate)(const PmAggregator *agg, PmBytes old,
							 PmBytes pair);

static PmBytes
put_pair(const PmAggregator *agg, PmBytes old, PmBytes pair)
{
	return pair;
}

static PmBytes
remove_pair(const PmAggregator *agg, PmBytes old, PmBytes pair)
{
	return pm_bytes(NULL, 0);
}

/* Java's strings sort by UTF-16, whose surrogates lie below U+E000. */
static int
compare_as_utf16(PmBytes a, PmBytes b)
{
	for (size_t i = 0; i < pm_min(a.length, b.length); i++)
	{
		uint8_t low = pm_min(a.data[i], b.data[i]);
		uint8_t high = pm_max(a.data[i], b.data[i]);

		if (low == high)
			continue;
		if (low >= LEAD_PRIVATE_USE && low < LEAD_SUPPLEMENTARY &&
			high >= LEAD_SUPPLEMENTARY)
			return pm_order(b.data[i], a.data[i]);
		return pm_order(a.data[i], b.data[i]);
	}
	return pm_order(a.length, b.length);
}

static PmBytes
value_of_pair(const PmAggregator *agg, PmBytes pair)
{
	PmCursor items = pm_cursor(pair);

	pm_take_item(&items, part_type(agg, 0));
	return pm_take_item(&items, part_type(agg, 1));
}

static PmValue
time_of_pair(const PmAggregator *agg, PmBytes pair)
{
	const Collection *collection = agg->state;

	if (pair.length == 0)
		return PM_NULL;
	return pm_item_field(value_of_pair(agg, pair), part_type(agg, 1),
						 collection->time_field);
}

static PmBytes
put_later_pair(const PmAggregator *agg, PmBytes old, PmBytes pair)
{
	PmValue old_time = time_of_pair(agg, old);
	PmValue time = time_of_pair(agg, pair);

	if (value_of_pair(agg, pair).data[0])
		return remove_pair(agg, old, pair);
	if (time.is_null)
		return old;
	return old_time.is_null || compare_as_utf16(time.bytes, old_time.bytes) > 0
			   ? pair
			   : old;
}

static void
update_entries(PmAggregator *agg, const PmValue *map, MapUpdate update)
{
	Collection *collection = agg->state;

	for (PmCursor items = pm_items_of(map); pm_cursor_left(&items) > 0;)
	{
		PmBytes		  key = pm_take_item(&items, part_type(agg, 0));
		PmBytes		  pair = {key.data,
							  key.length +
								  pm_take_item(&items, part_type(agg, 1)).length};
		PmKeyedEntry *entry = pm_keyed_entry(&collection->entries, key);

		entry->items = update(agg, entry->items, pair);
	}
}

static void
update_map(PmAggregator *agg, PmValue *value, const PmValue *input,
		   MapUpdate update)
{
	Collection *collection = agg->state;

	pm_keyed_entries_clear(&collection->entries);
	update_entries(agg, value, put_pair);
	update_entries(agg, input, update);
	*value = pm_keyed_entries_value(&collection->entries, agg);
}

static void
merge_maps(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!pm_take_other_if_null(value, input))
		update_map(agg, value, input, put_pair);
}

static void
remove_keys(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!value->is_null && !input->is_null)
		update_map(agg, value, input, remove_pair);
}

static void
merge_maps_by_time(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!pm_take_other_if_null(value, input))
		update_map(agg, value, input, put_later_pair);
}

bool
pm_bind_merge_map(PmAggregator *agg)
{
	create_collection(agg);
	agg->add = merge_maps;
	agg->retract = remove_keys;
	return agg->field->type->kind == PM_MAP;
}

bool
pm_bind_merge_map_with_keytime(PmAggregator *agg)
{
	const char *name =
		pm_field_option(agg->arena, agg->table, agg->field, "ts-field");
	Collection	 *collection = create_collection(agg);
	const PmType *row;

	if (agg->field->type->kind != PM_MAP || part_type(agg, 1)->kind != PM_ROW)
		return false;
	row = part_type(agg, 1);
	agg->add = merge_maps_by_time;
	collection->time_field =
		name ? pm_field_by_name(row, name) : row->nfields - 1;
	return collection->time_field >= 0 &&
		   pm_type_is_string(row->fields[collection->time_field].type);
}
