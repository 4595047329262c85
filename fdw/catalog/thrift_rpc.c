/*
 * thrift_rpc.c
 *		Thrift's binary protocol, which has nothing in common with the compact
 *		one of Parquet's metadata.
 *
 * Numbers are big-endian.  A message is a version and a kind, the method's
 * name, a sequence number, and a struct.  A struct is fields, each a type byte
 * and an id of two bytes before its value, and then a zero.  A string or a
 * container gives its length in four bytes, after a byte for each type that it
 * holds.
 */
#include "catalog/thrift_rpc.h"

#include "base/limits.h"
#include "catalog/thrift_transport.h"

#define VERSION_1		   0x80010000
#define MAX_STRING_SIZE	   PM_MB
#define APP_UNKNOWN_METHOD 1 /* a TApplicationException's type */

enum
{
	MESSAGE_CALL = 1,
	MESSAGE_REPLY,
	MESSAGE_EXCEPTION
};

enum
{
	TYPE_STOP,
	TYPE_BOOL = 2,
	TYPE_BYTE,
	TYPE_DOUBLE,
	TYPE_I16 = 6,
	TYPE_I32 = 8,
	TYPE_I64 = 10,
	TYPE_STRING,
	TYPE_STRUCT,
	TYPE_MAP,
	TYPE_SET,
	TYPE_LIST,
	TYPE_UUID
};

static void
put_text(PmRpc *rpc, const char *text)
{
	pm_append_big_endian(&rpc->request, (uint32_t) strlen(text), 4);
	pm_buffer_append(&rpc->request, text, strlen(text));
}

static void
put_field(PmRpc *rpc, int id, int type)
{
	pm_append_big_endian(&rpc->request, type, 1);
	pm_append_big_endian(&rpc->request, id, 2);
}

static void
put_list(PmRpc *rpc, int id, int type, int count)
{
	put_field(rpc, id, TYPE_LIST);
	pm_append_big_endian(&rpc->request, type, 1);
	pm_append_big_endian(&rpc->request, count, 4);
}

/* Only one call is ever in flight, so each has the sequence number 0. */
PmRpc
pm_rpc_begin(PmArena *arena, PmConnection *connection, const char *method)
{
	PmRpc rpc = {connection, arena, pm_buffer(arena), PM_MAX_DOCUMENT_SIZE};

	pm_append_big_endian(&rpc.request, VERSION_1 | MESSAGE_CALL, 4);
	put_text(&rpc, method);
	pm_append_big_endian(&rpc.request, 0, 4);
	return rpc;
}

void
pm_rpc_put_string(PmRpc *rpc, int id, const char *text)
{
	put_field(rpc, id, TYPE_STRING);
	put_text(rpc, text);
}

void
pm_rpc_put_strings(PmRpc *rpc, int id, const char *const *texts, int count)
{
	put_list(rpc, id, TYPE_STRING, count);
	for (int i = 0; i < count; i++)
		put_text(rpc, texts[i]);
}

void
pm_rpc_put_integers(PmRpc *rpc, int id, const int32_t *numbers, int count)
{
	put_list(rpc, id, TYPE_I32, count);
	for (int i = 0; i < count; i++)
		pm_append_big_endian(&rpc->request, numbers[i], 4);
}

void
pm_rpc_enter(PmRpc *rpc, int id)
{
	put_field(rpc, id, TYPE_STRUCT);
}

void
pm_rpc_leave(PmRpc *rpc)
{
	pm_append_big_endian(&rpc->request, TYPE_STOP, 1);
}

static bool
expect(PmRpc *rpc, bool condition, const char *flaw)
{
	if (!condition)
		pm_transport_reject(rpc->connection, flaw);
	return pm_connection_is_sound(rpc->connection);
}

static bool
expect_type(const PmRpcValue *value, int type)
{
	return expect(value->rpc, value->type == type,
				  "A value is of the wrong type");
}

static void
take(PmRpc *rpc, void *room, size_t length)
{
	rpc->allowance -= (int64_t) length;
	if (rpc->allowance < 0)
		pm_connection_fail(rpc->connection, PM_ERROR_LIMIT,
						   "too large a reply was sent by", NULL, NULL);
	pm_transport_read(rpc->connection, room, length);
}

static uint32_t
take_number(PmRpc *rpc, size_t size)
{
	uint32_t number = 0;

	take(rpc, (char *) &number + sizeof(number) - size, size);
	return __builtin_bswap32(number);
}

static int
take_length(PmRpc *rpc)
{
	uint32_t length = take_number(rpc, 4);

	return expect(rpc, length <= INT32_MAX, "A length is negative")
			   ? (int) length
			   : 0;
}

static PmRpcValue
take_type(PmRpc *rpc)
{
	return (PmRpcValue){rpc, (int) take_number(rpc, 1)};
}

bool
pm_rpc_next_field(const PmRpcValue *structure, PmRpcValue *field)
{
	expect_type(structure, TYPE_STRUCT);
	*field = take_type(structure->rpc);
	if (field->type == TYPE_STOP)
		return false;
	field->id = (int) take_number(structure->rpc, 2);
	return true;
}

int
pm_rpc_list(const PmRpcValue *list, PmRpcValue *element)
{
	if (list->type != TYPE_SET)
		expect_type(list, TYPE_LIST);
	*element = take_type(list->rpc);
	return take_length(list->rpc);
}

int
pm_rpc_map(const PmRpcValue *map, PmRpcValue *key, PmRpcValue *value)
{
	expect_type(map, TYPE_MAP);
	*key = take_type(map->rpc);
	*value = take_type(map->rpc);
	return take_length(map->rpc);
}

const char *
pm_rpc_string(const PmRpcValue *value)
{
	PmRpc *rpc = value->rpc;
	size_t length = expect_type(value, TYPE_STRING) ? take_length(rpc) : 0;
	char  *text;

	if (!expect(rpc, length <= MAX_STRING_SIZE, "A string is too long"))
		return "";
	text = pm_alloc(rpc->arena, length + 1);
	take(rpc, text, length);
	text[length] = '\0';
	return expect(rpc, strlen(text) == length, "A string holds a NUL") ? text
																	   : "";
}

static void
skip(const PmRpcValue *value, int depth)
{
	static const uint8_t sizes[] = {
		[TYPE_BOOL] = 1, [TYPE_BYTE] = 1, [TYPE_DOUBLE] = 8, [TYPE_I16] = 2,
		[TYPE_I32] = 4,	 [TYPE_I64] = 8,  [TYPE_UUID] = 16};
	PmRpc	  *rpc = value->rpc;
	PmRpcValue key;
	PmRpcValue inner;

	if (!expect(rpc, depth < PM_MAX_DEPTH, "It is nested too deeply"))
		return;
	switch (value->type)
	{
		case TYPE_STRING:
			take(rpc, NULL, take_length(rpc));
			break;
		case TYPE_STRUCT:
			while (pm_rpc_next_field(value, &inner))
				skip(&inner, depth + 1);
			break;
		case TYPE_MAP:
			for (int left = pm_rpc_map(value, &key, &inner);
				 pm_rpc_next_item(value, &left);)
			{
				skip(&key, depth + 1);
				skip(&inner, depth + 1);
			}
			break;
		case TYPE_SET:
		case TYPE_LIST:
			for (int left = pm_rpc_list(value, &inner);
				 pm_rpc_next_item(value, &left);)
				skip(&inner, depth + 1);
			break;
		default:
			if (expect(rpc, value->type <= TYPE_UUID && sizes[value->type] > 0,
					   "A value is of an unknown type"))
				take(rpc, NULL, sizes[value->type]);
	}
}

void
pm_rpc_skip(const PmRpcValue *value)
{
	skip(value, 0);
}

/* Every exception has its message first.  Thrift's own has a type next. */
static void
read_exception(const PmRpcValue *exception, int id)
{
	PmRpc	  *rpc = exception->rpc;
	PmRpcValue field;

	rpc->exception = id;
	rpc->message = "";
	while (pm_rpc_next_field(exception, &field))
	{
		if (field.id == 1)
			rpc->message = pm_rpc_string(&field);
		else if (id != PM_RPC_SERVER_FAILED || field.type != TYPE_I32)
			pm_rpc_skip(&field);
		else if (take_number(rpc, 4) == APP_UNKNOWN_METHOD)
			rpc->exception = PM_RPC_UNKNOWN_METHOD;
	}
}

/* Returns the kind of message. */
static uint32_t
read_header(PmRpc *rpc)
{
	uint32_t header = take_number(rpc, 4);

	if (pm_is_sasl_refusal(header >> 24))
		pm_connection_fail(
			rpc->connection, PM_ERROR_CREDENTIALS,
			"authentication is required by", NULL,
			"Set the server option \"hive_principal\", and give the user mapping a \"kerberos_keytab\".");
	expect(rpc,
		   header == (VERSION_1 | MESSAGE_REPLY) ||
			   header == (VERSION_1 | MESSAGE_EXCEPTION),
		   "It is not a Thrift reply");
	take(rpc, NULL, (size_t) take_length(rpc) + 4);
	return header & 0xff;
}

void
pm_rpc_call(PmRpc *rpc, void (*read)(const PmRpcValue *result, void *argument),
			void  *argument)
{
	PmRpcValue body = {rpc, TYPE_STRUCT};
	PmRpcValue field;
	bool	   has_result = false;

	pm_rpc_leave(rpc);
	pm_transport_send(rpc->connection, pm_buffer_bytes(&rpc->request));
	if (read_header(rpc) == MESSAGE_EXCEPTION)
	{
		read_exception(&body, PM_RPC_SERVER_FAILED);
		return;
	}
	while (pm_rpc_next_field(&body, &field))
	{
		has_result = true;
		if (field.id == 0)
			read(&field, argument);
		else
			read_exception(&field, field.id);
	}
	expect(rpc, has_result, "It has no result");
}
