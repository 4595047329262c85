/*
 * thrift.c
 *		Reads Thrift's compact protocol.
 */
#include "format/thrift.h"

#include "base/limits.h"

enum
{
	THRIFT_STOP,
	THRIFT_TRUE,
	THRIFT_FALSE,
	THRIFT_BYTE,
	THRIFT_I16,
	THRIFT_I32,
	THRIFT_I64,
	THRIFT_DOUBLE,
	THRIFT_BINARY,
	THRIFT_LIST,
	THRIFT_SET,
	THRIFT_MAP,
	THRIFT_STRUCT,
	THRIFT_UUID
};

#define ELEMENT	  (-1)
#define LONG_LIST 15

static void
expect(bool right_type)
{
	pm_check(right_type, "metadata has a field of the wrong type");
}

Thrift
pm_thrift_struct(const Thrift *value)
{
	expect(value->type == THRIFT_STRUCT);
	return pm_thrift_begin(value->cursor);
}

bool
pm_thrift_next(Thrift *field)
{
	uint8_t header = pm_read_u8(field->cursor);

	field->type = header & 0x0f;
	if (field->type == THRIFT_STOP)
		return false;
	field->id = (uint16_t) (header >> 4 ? field->id + (header >> 4)
										: pm_read_zigzag(field->cursor));
	return true;
}

static ThriftKind
kind_of(int type)
{
	if (type >= THRIFT_BYTE && type <= THRIFT_I64)
		return THRIFT_INT_KIND;
	if (type == THRIFT_LIST || type == THRIFT_SET)
		return THRIFT_LIST_KIND;
	return type == THRIFT_BINARY   ? THRIFT_BYTES_KIND
		   : type == THRIFT_STRUCT ? THRIFT_STRUCT_KIND
								   : THRIFT_ANY_KIND;
}

bool
pm_thrift_next_of(Thrift *field, const ThriftKind *kinds, int nkinds)
{
	while (pm_thrift_next(field))
	{
		if (field->id >= nkinds || kinds[field->id] == THRIFT_ANY_KIND ||
			kinds[field->id] == kind_of(field->type))
			return true;
		pm_thrift_skip(field);
	}
	return false;
}

/* A field's type is its value; an element takes a byte. */
bool
pm_thrift_bool(const Thrift *value)
{
	expect(value->type == THRIFT_TRUE || value->type == THRIFT_FALSE);
	return (value->id == ELEMENT ? pm_read_u8(value->cursor) : value->type) ==
		   THRIFT_TRUE;
}

int64_t
pm_thrift_int(const Thrift *value)
{
	if (value->type == THRIFT_BYTE)
		return pm_read_u8(value->cursor);
	expect(value->type >= THRIFT_I16 && value->type <= THRIFT_I64);
	return pm_read_zigzag(value->cursor);
}

int32_t
pm_thrift_size(const Thrift *value)
{
	int64_t size = pm_thrift_int(value);

	pm_check(size >= 0 && size <= INT32_MAX,
			 "metadata has a size out of range");
	return (int32_t) size;
}

PmBytes
pm_thrift_bytes(const Thrift *value)
{
	expect(value->type == THRIFT_BINARY);
	return pm_read_bytes(value->cursor, pm_read_varint(value->cursor));
}

static int
checked_length(const PmCursor *cursor, uint64_t length)
{
	pm_check(length <= pm_min(pm_cursor_left(cursor), (size_t) INT32_MAX),
			 "metadata has a list that is cut short");
	return (int) length;
}

int
pm_thrift_list(const Thrift *value, Thrift *element)
{
	uint8_t	 header;
	uint64_t length;

	expect(value->type == THRIFT_LIST || value->type == THRIFT_SET);
	header = pm_read_u8(value->cursor);
	length = header >> 4;
	if (length == LONG_LIST)
		length = pm_read_varint(value->cursor);
	*element = (Thrift){value->cursor, header & 0x0f, ELEMENT};
	return checked_length(value->cursor, length);
}

int
pm_thrift_choice(const Thrift *value)
{
	Thrift member = pm_thrift_struct(value);

	while (pm_thrift_next(&member))
		pm_thrift_skip(&member);
	return member.id;
}

static void skip(const Thrift *value, int depth);

static void
skip_map(PmCursor *cursor, int depth)
{
	int		length = checked_length(cursor, pm_read_varint(cursor));
	uint8_t types = length ? pm_read_u8(cursor) : 0;

	for (int i = 0; i < length; i++)
	{
		skip(&(Thrift){cursor, types >> 4, ELEMENT}, depth);
		skip(&(Thrift){cursor, types & 0x0f, ELEMENT}, depth);
	}
}

static void
skip(const Thrift *value, int depth)
{
	Thrift inner;

	pm_check(depth < PM_MAX_DEPTH, "metadata is nested too deeply");
	switch (value->type)
	{
		case THRIFT_TRUE:
		case THRIFT_FALSE:
			pm_thrift_bool(value);
			break;
		case THRIFT_DOUBLE:
		case THRIFT_UUID:
			pm_read_bytes(value->cursor, value->type == THRIFT_UUID ? 16 : 8);
			break;
		case THRIFT_BINARY:
			pm_thrift_bytes(value);
			break;
		case THRIFT_LIST:
		case THRIFT_SET:
			for (int left = pm_thrift_list(value, &inner); left > 0; left--)
				skip(&inner, depth + 1);
			break;
		case THRIFT_MAP:
			skip_map(value->cursor, depth + 1);
			break;
		case THRIFT_STRUCT:
			for (inner = pm_thrift_struct(value); pm_thrift_next(&inner);)
				skip(&inner, depth + 1);
			break;
		default:
			pm_thrift_int(value);
	}
}

void
pm_thrift_skip(const Thrift *value)
{
	skip(value, 0);
}
