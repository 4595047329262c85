/*
 * packed.h
 *		Nested values, each held as one string of bytes.
 *
 * Whatever uses a nested value (a cast, a merge function, a jsonb builder)
 * takes it whole and a row at a time.  Packing lets the page cache, the merge
 * and the scan carry it as they carry a string.
 *
 * A packed value is a sequence of items: an ARRAY's or a VECTOR's elements, a
 * MAP's or a MULTISET's keys and values in turn, a ROW's fields, or a
 * VARIANT's metadata and value (unshredded, in Parquet's variant encoding).
 * An item is a byte that is 1 for NULL, or else 0 followed by the 8 or 16
 * bytes of a number, or by a 4-byte length and the bytes.  Equal values have
 * equal bytes.
 */
#ifndef PM_BASE_TYPES_PACKED_H
#define PM_BASE_TYPES_PACKED_H

#include "base/codec/cursor.h"
#include "base/types/vector.h"

/* Appends an item. */
static inline void
pm_pack(PmBuffer *out, PmStorage storage, const PmValue *value)
{
	*(uint8_t *) pm_buffer_extend(out, 1) = value->is_null;
	if (value->is_null)
		return;
	if (storage == PM_STORAGE_BYTES)
	{
		uint32_t length = (uint32_t) value->bytes.length;

		pm_buffer_append(out, &length, sizeof(length));
		pm_buffer_append(out, value->bytes.data, value->bytes.length);
	}
	else
		pm_buffer_append(out, &value->number, pm_storage_width(storage));
}

/* Starts an item that is itself packed; pass the result to pm_pack_end. */
static inline size_t
pm_pack_begin(PmBuffer *out)
{
	pm_buffer_fill(out, 0, 1 + sizeof(uint32_t));
	return out->length;
}

static inline void
pm_pack_end(PmBuffer *out, size_t begin)
{
	uint32_t length = (uint32_t) (out->length - begin);

	memcpy(out->data + begin - sizeof(length), &length, sizeof(length));
}

/* Takes the next item.  There is one while pm_cursor_left() is not zero. */
static inline PmValue
pm_unpack(PmCursor *items, PmStorage storage)
{
	PmValue value = {0};

	if (pm_read_u8(items))
		return PM_NULL;
	if (storage == PM_STORAGE_BYTES)
		value.bytes = pm_read_bytes(items, pm_read_le32(items));
	else if (storage == PM_STORAGE_INT64)
		value.number = (int64_t) pm_read_le64(items);
	else
		memcpy(&value.number, pm_read_bytes(items, sizeof(PmInt128)).data,
			   sizeof(PmInt128));
	return value;
}

/* Adds a row whose value is what was appended to the heap since "begin". */
extern void pm_builder_add_heap(PmBuilder *builder, size_t begin);

#endif
