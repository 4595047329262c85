/*
 * binary_row.c
 *		Paimon's BinaryRow, in which manifests hold keys, partitions and bounds.
 *
 * After a big-endian count of fields comes the row, which is little-endian: a
 * byte for its kind and a bit for each NULL, padded to 8 bytes; a slot of 8
 * bytes for each field; and the pieces that do not fit a slot, padded likewise.
 * The slot of such a piece has its offset in the high half.  The low half has
 * its length or, for a timestamp, the nanoseconds within the millisecond.
 */
#include "table/binary_row.h"

#include "base/types/calendar.h"
#include "base/codec/cursor.h"

#define SLOT_SIZE		  8
#define KIND_BITS		  8
#define SHORT_BYTES_MARK  0x80 /* in a slot's last byte, beside the length */
#define WIDE_DECIMAL_SIZE 16

static inline size_t
header_size(size_t count)
{
	return (count + KIND_BITS + 63) / 64 * 8;
}

static inline bool
is_wide_decimal(const PmType *type)
{
	return type->kind == PM_DECIMAL &&
		   pm_type_storage(type) == PM_STORAGE_INT128;
}

static inline bool
is_fine_timestamp(const PmType *type)
{
	return pm_type_is_timestamp(type) && type->precision > 3;
}

int
pm_binary_row_arity(PmBytes row)
{
	PmCursor cursor = pm_cursor(row);
	size_t	 count = pm_read_be32(&cursor);

	pm_check(header_size(count) + count * SLOT_SIZE <= pm_cursor_left(&cursor),
			 "binary row is too short for its fields");
	return (int) count;
}

static PmBytes
read_bytes(PmBytes body, const uint8_t *slot)
{
	uint8_t last = slot[SLOT_SIZE - 1];

	if (!(last & SHORT_BYTES_MARK))
		return pm_bytes_slice(body, pm_load_le32(slot + 4), pm_load_le32(slot));
	pm_check(last - SHORT_BYTES_MARK < SLOT_SIZE,
			 "binary row has a string that overruns its slot");
	return pm_bytes(slot, last - SHORT_BYTES_MARK);
}

static PmInt128
read_timestamp(PmBytes body, const uint8_t *slot, const PmType *type)
{
	const uint8_t *millis = slot;
	PmInt128	   number = 0;

	if (is_fine_timestamp(type))
	{
		millis = pm_bytes_slice(body, pm_load_le32(slot + 4), SLOT_SIZE).data;
		number = pm_load_le32(slot);
		pm_check(number < PM_NANOS_PER_MILLI,
				 "binary row has an invalid timestamp");
	}
	number += (PmInt128) (int64_t) pm_load_le64(millis) * PM_NANOS_PER_MILLI;
	if (pm_type_storage(type) == PM_STORAGE_INT128)
		return number;

	/* A bound may lie beyond what is read; it then bounds all that is. */
	number = pm_floor_div128(number, 1000);
	return pm_max(pm_min(number, INT64_MAX), INT64_MIN);
}

static PmInt128
read_number(PmBytes body, const uint8_t *slot, const PmType *type)
{
	float  single;
	double wide;

	switch (type->kind)
	{
		case PM_BOOLEAN:
			return slot[0] != 0;
		case PM_TINYINT:
			return (int8_t) slot[0];
		case PM_SMALLINT:
			return (int16_t) pm_load_le16(slot);
		case PM_INT:
		case PM_DATE:
			return (int32_t) pm_load_le32(slot);
		case PM_TIME:
			return (PmInt128) (int32_t) pm_load_le32(slot) * 1000;
		case PM_FLOAT:
			memcpy(&single, slot, sizeof(single));
			return pm_double_encode(single);
		case PM_DOUBLE:
			memcpy(&wide, slot, sizeof(wide));
			return pm_double_encode(wide);
		case PM_TIMESTAMP:
		case PM_TIMESTAMP_LTZ:
			return read_timestamp(body, slot, type);
		default:
			if (is_wide_decimal(type))
				return pm_big_endian_number(read_bytes(body, slot));
			return (int64_t) pm_load_le64(slot);
	}
}

PmValue
pm_binary_row_field(PmBytes row, int position, const PmType *type)
{
	int			   count = pm_binary_row_arity(row);
	PmBytes		   body = pm_bytes(row.data + 4, row.length - 4);
	size_t		   bit = (size_t) position + KIND_BITS;
	const uint8_t *slot;

	pm_check(position < count, "binary row has too few fields");
	if (body.data[bit / 8] >> bit % 8 & 1)
		return PM_NULL;
	slot = body.data + header_size(count) + (size_t) position * SLOT_SIZE;
	if (pm_type_storage(type) == PM_STORAGE_BYTES)
		return pm_bytes_value(read_bytes(body, slot));
	return pm_number_value(read_number(body, slot, type));
}

/* A row being appended to a buffer. */
typedef struct RowWriter
{
	PmBuffer *out;
	size_t	  start;
} RowWriter;

/* Appends a piece in zeroed room, and returns a slot with just its offset. */
static uint64_t
write_piece(const RowWriter *writer, PmBytes piece, size_t room)
{
	uint64_t offset = writer->out->length - writer->start;
	uint8_t *at = pm_buffer_extend(writer->out, pm_align8(room));

	memset(at, 0, pm_align8(room));
	if (piece.length > 0)
		memcpy(at, piece.data, piece.length);
	return offset << 32;
}

static uint64_t
write_bytes(const RowWriter *writer, PmBytes bytes)
{
	uint64_t slot = 0;

	if (bytes.length >= SLOT_SIZE)
		return write_piece(writer, bytes, bytes.length) | bytes.length;
	for (size_t i = 0; i < bytes.length; i++)
		slot |= (uint64_t) bytes.data[i] << (8 * i);
	return slot | (SHORT_BYTES_MARK | bytes.length) << 56;
}

/* In the fewest bytes of two's complement, the highest first. */
static uint64_t
write_wide_decimal(const RowWriter *writer, PmInt128 number)
{
	uint8_t bytes[WIDE_DECIMAL_SIZE];
	size_t	length = 1;

	while ((number < 0 ? ~number : number) >> (8 * length - 1) != 0)
		length++;
	for (size_t i = 0; i < length; i++)
		bytes[i] = (uint8_t) (number >> (8 * (length - 1 - i)));
	return write_piece(writer, pm_bytes(bytes, length), sizeof(bytes)) | length;
}

static bool
write_timestamp(const RowWriter *writer, const PmType *type, PmInt128 stored,
				uint64_t *slot)
{
	PmInt128 nanos = pm_timestamp_nanos(type, stored);
	PmInt128 wide_millis = pm_floor_div128(nanos, PM_NANOS_PER_MILLI);
	int64_t	 millis = (int64_t) wide_millis;
	uint64_t rest = (uint64_t) (nanos - wide_millis * PM_NANOS_PER_MILLI);

	if (is_fine_timestamp(type))
		*slot =
			write_piece(writer, pm_bytes(&millis, SLOT_SIZE), SLOT_SIZE) | rest;
	else
		*slot = (uint64_t) millis;
	return millis == wide_millis && (rest == 0 || is_fine_timestamp(type));
}

static bool
write_float(const PmType *type, int64_t encoded, uint64_t *slot)
{
	double wide = pm_double_decode(encoded);
	float  single = (float) wide;

	*slot = 0;
	if (type->kind == PM_DOUBLE)
		memcpy(slot, &wide, sizeof(wide));
	else
		memcpy(slot, &single, sizeof(single));
	return type->kind == PM_DOUBLE || pm_double_encode(single) == encoded;
}

/* Narrow numbers leave the rest of their slot zero, whatever their sign. */
static bool
write_number(const RowWriter *writer, const PmType *type, PmInt128 number,
			 uint64_t *slot)
{
	switch (type->kind)
	{
		case PM_BOOLEAN:
			*slot = number == 1;
			return number == 0 || number == 1;
		case PM_TINYINT:
			*slot = (uint8_t) number;
			return number == (int8_t) number;
		case PM_SMALLINT:
			*slot = (uint16_t) number;
			return number == (int16_t) number;
		case PM_INT:
		case PM_DATE:
			*slot = (uint32_t) number;
			return number == (int32_t) number;
		case PM_TIME:
			*slot = (uint32_t) (number / 1000);
			return number == (PmInt128) (int32_t) *slot * 1000;
		case PM_FLOAT:
		case PM_DOUBLE:
			return write_float(type, (int64_t) number, slot);
		case PM_TIMESTAMP:
		case PM_TIMESTAMP_LTZ:
			return write_timestamp(writer, type, number, slot);
		default:
			*slot = is_wide_decimal(type) ? write_wide_decimal(writer, number)
										  : (uint64_t) number;
			return is_wide_decimal(type) || number == (int64_t) number;
	}
}

/* A NULL still reserves the room that a value of a fixed size would take. */
static uint64_t
write_null(const RowWriter *writer, const PmType *type, int position)
{
	size_t bit = (size_t) position + KIND_BITS;

	writer->out->data[writer->start + bit / 8] |= 1 << bit % 8;
	if (is_wide_decimal(type))
		return write_piece(writer, (PmBytes){0}, WIDE_DECIMAL_SIZE);
	if (is_fine_timestamp(type))
		return write_piece(writer, (PmBytes){0}, SLOT_SIZE);
	return 0;
}

bool
pm_binary_row_write(PmBuffer *out, int count, const PmType *const *types,
					const PmValue *values)
{
	RowWriter writer = {out, out->length};
	size_t	  slot_at = writer.start + header_size(count);

	write_piece(&writer, (PmBytes){0},
				header_size(count) + (size_t) count * SLOT_SIZE);
	for (int i = 0; i < count; i++, slot_at += SLOT_SIZE)
	{
		uint64_t slot;

		if (values[i].is_null)
			slot = write_null(&writer, types[i], i);
		else if (pm_type_storage(types[i]) == PM_STORAGE_BYTES)
			slot = write_bytes(&writer, values[i].bytes);
		else if (!write_number(&writer, types[i], values[i].number, &slot))
			return false;
		memcpy(out->data + slot_at, &slot, SLOT_SIZE);
	}
	return true;
}
