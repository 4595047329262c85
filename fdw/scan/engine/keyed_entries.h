/*
 * keyed_entries.h
 *		What the functions on arrays and maps share: packed items, kept by key.
 *
 * Java leaves the entries of a set, a map or a keyed array in the order of its
 * hash table.  We leave them in the order that their keys first came.
 */
#ifndef PM_SCAN_ENGINE_KEYED_ENTRIES_H
#define PM_SCAN_ENGINE_KEYED_ENTRIES_H

#include "base/bytes_set.h"
#include "base/types/packed.h"
#include "scan/engine/aggregator.h"

typedef struct PmKeyedEntry
{
	PmBytes items; /* what it adds to the result; empty while it is absent */
	int		count; /* for the function's own use */
} PmKeyedEntry;

typedef struct PmKeyedEntries
{
	PmBytesSet			   keys;
	PM_ARRAY(PmKeyedEntry) entries;
} PmKeyedEntries;

static inline void
pm_keyed_entries_clear(PmKeyedEntries *entries)
{
	pm_bytes_set_clear(&entries->keys);
	entries->entries.count = 0;
}

/* A key's entry, absent if the key is new; good until the next call. */
static inline PmKeyedEntry *
pm_keyed_entry(PmKeyedEntries *entries, PmBytes key)
{
	int number = pm_bytes_set_add(&entries->keys, key);

	pm_assert(number <= entries->entries.count);
	if (number == entries->entries.count)
		return PM_PUSH(entries->keys.heap.arena, entries->entries);
	return &entries->entries.items[number];
}

/* Concatenates the items of all entries into the aggregator's next result. */
static inline PmValue
pm_keyed_entries_value(const PmKeyedEntries *entries, PmAggregator *agg)
{
	PmBuffer *out = pm_aggregator_buffer(agg);

	for (int i = 0; i < entries->entries.count; i++)
		pm_buffer_append(out, entries->entries.items[i].items.data,
						 entries->entries.items[i].items.length);
	return pm_bytes_value(pm_buffer_bytes(out));
}

/* The items of a packed value; a NULL has none. */
static inline PmCursor
pm_items_of(const PmValue *value)
{
	return pm_cursor(value->is_null ? pm_bytes(NULL, 0) : value->bytes);
}

/* Takes the next item as it is packed, its NULL flag first. */
static inline PmBytes
pm_take_item(PmCursor *items, const PmType *type)
{
	const uint8_t *start = items->at;

	pm_unpack(items, pm_type_storage(type));
	return pm_bytes(start, (size_t) (items->at - start));
}

/* One field of a ROW that is such an item.  Every field of a NULL is NULL. */
static inline PmValue
pm_item_field(PmBytes item, const PmType *row, int position)
{
	PmCursor cursor = pm_cursor(item);
	PmValue	 value = pm_unpack(&cursor, PM_STORAGE_BYTES);

	if (value.is_null)
		return value;
	cursor = pm_cursor(value.bytes);
	for (int i = 0; i <= position; i++)
		value = pm_unpack(&cursor, pm_type_storage(row->fields[i].type));
	return value;
}

#endif
