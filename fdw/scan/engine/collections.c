/*
 * collections.c
 *		The aggregate functions collect, merge_map and merge_map_with_keytime.
 */
#include "scan/engine/entries.h"

/* Lead bytes of UTF-8: from U+E000, and from U+10000. */
#define LEAD_PRIVATE_USE   0xee
#define LEAD_SUPPLEMENTARY 0xf0

typedef struct Collection
{
	PmKeyedEntries entries;

	int time_field;
} Collection;

static Collection *
create_collection(PmFold *fold)
{
	Collection *collection = pm_new(fold->arena, Collection);

	collection->entries.keys = pm_bytes_set(fold->arena);
	fold->state = collection;
	return collection;
}

static const PmType *
part_type(const PmFold *fold, int part)
{
	return fold->field->type->fields[part].type;
}

static void
concatenate(PmFold *fold, PmValue *value, const PmValue *input)
{
	PmBuffer *out;

	if (pm_fold_skips_null(value, input))
		return;
	out = pm_fold_result(fold);
	pm_buffer_append(out, value->bytes.data, value->bytes.length);
	pm_buffer_append(out, input->bytes.data, input->bytes.length);
	value->bytes = pm_buffer_bytes(out);
}

static void
append_elements(PmFold *fold, const PmValue *array, bool repeats, PmBuffer *out)
{
	Collection *collection = fold->state;

	for (PmCursor items = pm_items_of(array); pm_cursor_left(&items) > 0;)
	{
		PmBytes element = pm_take_item(&items, part_type(fold, 0));

		if (pm_keyed_entry(&collection->entries, element)->count++ == 0 ||
			repeats)
			pm_buffer_append(out, element.data, element.length);
	}
}

/* Java checks only the input's elements, where it cannot hash them. */
static void
collect_distinct(PmFold *fold, PmValue *value, const PmValue *input)
{
	PmTypeKind	kind = part_type(fold, 0)->kind;
	Collection *collection = fold->state;
	PmBuffer   *out;

	if (value->is_null && input->is_null)
		return;
	out = pm_fold_result(fold);
	pm_keyed_entries_clear(&collection->entries);
	append_elements(
		fold, value,
		kind == PM_BINARY || kind == PM_VARBINARY || kind >= PM_ARRAY, out);
	append_elements(fold, input, false, out);
	*value = pm_bytes_value(pm_buffer_bytes(out));
}

/* Removes one occurrence for each element of the input. */
static void
remove_elements(PmFold *fold, PmValue *value, const PmValue *input)
{
	const PmType *type = part_type(fold, 0);
	Collection	 *collection = fold->state;

	PmBuffer *out;

	if (value->is_null || input->is_null)
		return;
	pm_keyed_entries_clear(&collection->entries);
	for (PmCursor items = pm_items_of(input); pm_cursor_left(&items) > 0;)
		pm_keyed_entry(&collection->entries, pm_take_item(&items, type))
			->count++;
	out = pm_fold_result(fold);
	for (PmCursor items = pm_items_of(value); pm_cursor_left(&items) > 0;)
	{
		PmBytes element = pm_take_item(&items, type);

		if (pm_keyed_entry(&collection->entries, element)->count-- <= 0)
			pm_buffer_append(out, element.data, element.length);
	}
	value->bytes = pm_buffer_bytes(out);
}

bool
pm_fold_collect(PmFold *fold)
{
	create_collection(fold);
	fold->add = pm_fold_flag(fold, "distinct") ? collect_distinct : concatenate;
	fold->retract = remove_elements;
	fold->keeps_order = true;
	return fold->field->type->kind == PM_ARRAY;
}

/* Gives an entry's new items, from its old ones and a key with its value. */
typedef PmBytes (*MapUpdate)(const PmFold *fold, PmBytes old, PmBytes pair);

static PmBytes
put_pair(const PmFold *fold, PmBytes old, PmBytes pair)
{
	return pair;
}

static PmBytes
remove_pair(const PmFold *fold, PmBytes old, PmBytes pair)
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
value_of_pair(const PmFold *fold, PmBytes pair)
{
	PmCursor items = pm_cursor(pair);

	pm_take_item(&items, part_type(fold, 0));
	return pm_take_item(&items, part_type(fold, 1));
}

static PmValue
time_of_pair(const PmFold *fold, PmBytes pair)
{
	const Collection *collection = fold->state;

	if (pair.length == 0)
		return PM_NULL;
	return pm_item_field(value_of_pair(fold, pair), part_type(fold, 1),
						 collection->time_field);
}

static PmBytes
put_later_pair(const PmFold *fold, PmBytes old, PmBytes pair)
{
	PmValue old_time = time_of_pair(fold, old);
	PmValue time = time_of_pair(fold, pair);

	if (value_of_pair(fold, pair).data[0])
		return remove_pair(fold, old, pair);
	if (time.is_null)
		return old;
	return old_time.is_null || compare_as_utf16(time.bytes, old_time.bytes) > 0
			   ? pair
			   : old;
}

static void
update_entries(PmFold *fold, const PmValue *map, MapUpdate update)
{
	Collection *collection = fold->state;

	for (PmCursor items = pm_items_of(map); pm_cursor_left(&items) > 0;)
	{
		PmBytes		  key = pm_take_item(&items, part_type(fold, 0));
		PmBytes		  pair = {key.data,
							  key.length +
								  pm_take_item(&items, part_type(fold, 1)).length};
		PmKeyedEntry *entry = pm_keyed_entry(&collection->entries, key);

		entry->items = update(fold, entry->items, pair);
	}
}

static void
update_map(PmFold *fold, PmValue *value, const PmValue *input, MapUpdate update)
{
	Collection *collection = fold->state;

	pm_keyed_entries_clear(&collection->entries);
	update_entries(fold, value, put_pair);
	update_entries(fold, input, update);
	*value = pm_keyed_entries_value(&collection->entries, fold);
}

static void
merge_maps(PmFold *fold, PmValue *value, const PmValue *input)
{
	if (!pm_fold_skips_null(value, input))
		update_map(fold, value, input, put_pair);
}

static void
remove_keys(PmFold *fold, PmValue *value, const PmValue *input)
{
	if (!value->is_null && !input->is_null)
		update_map(fold, value, input, remove_pair);
}

static void
merge_maps_by_time(PmFold *fold, PmValue *value, const PmValue *input)
{
	if (!pm_fold_skips_null(value, input))
		update_map(fold, value, input, put_later_pair);
}

bool
pm_fold_merge_map(PmFold *fold)
{
	create_collection(fold);
	fold->add = merge_maps;
	fold->retract = remove_keys;
	return fold->field->type->kind == PM_MAP;
}

bool
pm_fold_merge_map_with_keytime(PmFold *fold)
{
	const char *name =
		pm_field_option(fold->arena, fold->table, fold->field, "ts-field");
	Collection	 *collection = create_collection(fold);
	const PmType *row;

	if (fold->field->type->kind != PM_MAP || part_type(fold, 1)->kind != PM_ROW)
		return false;
	row = part_type(fold, 1);
	fold->add = merge_maps_by_time;
	collection->time_field =
		name ? pm_field_by_name(row, name) : row->nfields - 1;
	return collection->time_field >= 0 &&
		   pm_type_is_string(row->fields[collection->time_field].type);
}
