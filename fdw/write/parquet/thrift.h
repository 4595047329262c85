/*
 * thrift.h
 *		Writes Thrift's compact protocol.
 *
 * The fields of a struct must be written in the order of their ids.
 */
#ifndef PM_WRITE_PARQUET_THRIFT_H
#define PM_WRITE_PARQUET_THRIFT_H

#include "write/encode.h"

/* The protocol's numbers. */
typedef enum WireType
{
	WIRE_STOP = 0,
	WIRE_TRUE = 1,
	WIRE_FALSE = 2,
	WIRE_BYTE = 3,
	WIRE_I32 = 5,
	WIRE_I64 = 6,
	WIRE_BINARY = 8,
	WIRE_LIST = 9,
	WIRE_STRUCT = 12
} WireType;

#define WIRE_NIBBLE 15

/* A struct that is being written. */
typedef struct WireStruct
{
	PmBuffer *out;
	int		  last_id;
} WireStruct;

static inline void
wire_field(WireStruct *owner, int id, WireType type)
{
	pm_assert(id > owner->last_id && id - owner->last_id <= WIRE_NIBBLE);
	pm_put_byte(owner->out, (id - owner->last_id) << 4 | (int) type);
	owner->last_id = id;
}

static inline void
wire_end(WireStruct *owner)
{
	pm_put_byte(owner->out, WIRE_STOP);
}

static inline void
wire_bool(WireStruct *owner, int id, bool value)
{
	wire_field(owner, id, value ? WIRE_TRUE : WIRE_FALSE);
}

static inline void
wire_i32(WireStruct *owner, int id, int64_t value)
{
	pm_assert(value == (int32_t) value);
	wire_field(owner, id, WIRE_I32);
	pm_put_zigzag(owner->out, value);
}

static inline void
wire_i64(WireStruct *owner, int id, int64_t value)
{
	wire_field(owner, id, WIRE_I64);
	pm_put_zigzag(owner->out, value);
}

static inline void
wire_put_binary(PmBuffer *out, PmBytes bytes)
{
	pm_put_varint(out, bytes.length);
	pm_buffer_append(out, bytes.data, bytes.length);
}

static inline void
wire_binary(WireStruct *owner, int id, PmBytes bytes)
{
	wire_field(owner, id, WIRE_BINARY);
	wire_put_binary(owner->out, bytes);
}

/* Begins a field that is a struct, which the caller fills and ends. */
static inline WireStruct
wire_struct(WireStruct *owner, int id)
{
	wire_field(owner, id, WIRE_STRUCT);
	return (WireStruct){owner->out};
}

/* A field that is a union whose chosen member is an empty struct. */
static inline void
wire_choice(WireStruct *owner, int id, int member)
{
	WireStruct choice = wire_struct(owner, id);

	wire_field(&choice, member, WIRE_STRUCT);
	pm_put_byte(owner->out, WIRE_STOP);
	wire_end(&choice);
}

/* Begins a field that is a list.  The caller then puts its elements. */
static inline void
wire_list(WireStruct *owner, int id, WireType element, int count)
{
	wire_field(owner, id, WIRE_LIST);
	pm_put_byte(owner->out, pm_min(count, WIRE_NIBBLE) << 4 | (int) element);
	if (count >= WIRE_NIBBLE)
		pm_put_varint(owner->out, (uint64_t) count);
}

#endif
