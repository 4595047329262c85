/*
 * protobuf.h
 *		Reads the Protocol Buffers messages in which ORC keeps its metadata.
 */
#ifndef PM_FORMAT_ORC_PROTOBUF_H
#define PM_FORMAT_ORC_PROTOBUF_H

#include "base/codec/cursor.h"

/* A field of any wire type: the member that it does not use is zero. */
typedef struct ProtoField
{
	uint64_t id;
	uint64_t number;
	PmBytes	 bytes;
} ProtoField;

/* Takes the next field.  Returns false at the end of the message. */
static inline bool
proto_next(PmCursor *message, ProtoField *field)
{
	uint64_t tag;

	if (pm_cursor_left(message) == 0)
		return false;
	tag = pm_read_varint(message);
	*field = (ProtoField){.id = tag >> 3};
	switch (tag & 7)
	{
		case 0:
			field->number = pm_read_varint(message);
			break;
		case 1:
			field->number = pm_read_le64(message);
			break;
		case 2:
			field->bytes = pm_read_bytes(message, pm_read_varint(message));
			break;
		case 5:
			field->number = pm_read_le32(message);
			break;
		default:
			pm_corrupt("ORC metadata has an invalid field");
	}
	return true;
}

/* Takes the next field of that id, stepping over the others. */
static inline bool
proto_find(PmCursor *message, uint64_t id, ProtoField *field)
{
	while (proto_next(message, field))
	{
		if (field->id == id)
			return true;
	}
	return false;
}

/* A message of fields that do not repeat, by id.  An absent one is all zero. */
#define PROTO_FIELDS 13

typedef struct ProtoMessage
{
	ProtoField fields[PROTO_FIELDS];
} ProtoMessage;

static inline void
proto_read(PmBytes bytes, ProtoMessage *message)
{
	PmCursor   cursor = pm_cursor(bytes);
	ProtoField field;

	memset(message, 0, sizeof(*message));
	while (proto_next(&cursor, &field))
	{
		if (field.id < PROTO_FIELDS)
			message->fields[field.id] = field;
	}
}

static inline bool
proto_has(const ProtoMessage *message, int id)
{
	return message->fields[id].id != 0;
}

/* A number that counts or measures something, and so has a ceiling. */
static inline int64_t
proto_size(const ProtoMessage *message, int id, int64_t most)
{
	pm_check(message->fields[id].number <= (uint64_t) most,
			 "ORC metadata has a number that is out of range");
	return (int64_t) message->fields[id].number;
}

#endif
