/*
 * jsonb.c
 *		Builds jsonb from nested values and variants, never through JSON text.
 *
 * A scalar looks as to_jsonb() would show it in the UTC zone.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "base/types/packed.h"
#include "format/variant.h"
#include "postgres/types/datum.h"
#include "postgres/host.h"

typedef struct Builder
{
	PaimonJsonbState	state;
	JsonbValue			result;
	const PaimonOrigin *origin;
} Builder;

static void add_value(Builder *builder, JsonbIteratorToken role,
					  const PmType *type, const PmValue *value);

static JsonbValue
string_json(PmBytes bytes)
{
	return (JsonbValue){
		.type = jbvString,
		.val.string = {(int) bytes.length, (char *) bytes.data}};
}

static JsonbValue
cstring_json(const char *string)
{
	return string_json(pm_cstring_bytes(string));
}

static JsonbValue
numeric_json(Datum number)
{
	return (JsonbValue){.type = jbvNumeric,
						.val.numeric = DatumGetNumeric(number)};
}

static JsonbValue
float_json(const PmType *type, double number)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (type->kind == PM_FLOAT)
		float_to_shortest_decimal_buf((float) number, digits);
	else
		double_to_shortest_decimal_buf(number, digits);
	if (!isfinite(number))
		return cstring_json(pstrdup(digits));
	return numeric_json(DirectFunctionCall3(numeric_in, CStringGetDatum(digits),
											ObjectIdGetDatum(InvalidOid),
											Int32GetDatum(-1)));
}

static JsonbValue
time_json(const PmType *type, const PmValue *value, const PaimonOrigin *origin)
{
	const int		utc = 0;
	PaimonConverter converter;

	paimon_natural_converter(&converter, type);
	return cstring_json(
		JsonEncodeDateTime(NULL, converter.make(&converter, value, origin),
						   converter.typid, &utc));
}

static JsonbValue
binary_json(PmBytes bytes)
{
	size_t length = 2 + 2 * bytes.length;
	char  *hex = pm_alloc(paimon_arena(CurrentMemoryContext), length);

	hex[0] = '\\';
	hex[1] = 'x';
	hex_encode((const char *) bytes.data, bytes.length, hex + 2);
	return string_json(pm_bytes(hex, length));
}

static JsonbValue
uuid_json(PmBytes bytes)
{
	return cstring_json(DatumGetCString(
		DirectFunctionCall1(uuid_out, PointerGetDatum(bytes.data))));
}

static JsonbValue
scalar_json(const PmType *type, const PmValue *value,
			const PaimonOrigin *origin)
{
	if (value->is_null)
		return (JsonbValue){.type = jbvNull};
	if (type->kind == PM_BOOLEAN)
		return (JsonbValue){.type = jbvBool, .val.boolean = value->number != 0};
	if (pm_type_is_integer(type))
		return numeric_json(paimon_numeric(value->number, 0));
	if (type->kind == PM_DECIMAL)
		return numeric_json(paimon_numeric(value->number, type->scale));
	if (pm_type_is_float(type))
		return float_json(type, pm_double_decode((int64) value->number));
	if (pm_type_is_string(type))
		return string_json(paimon_server_text(value->bytes, origin));
	if (pm_type_storage(type) == PM_STORAGE_BYTES)
		return binary_json(value->bytes);
	return time_json(type, value, origin);
}

static void
add_scalar(Builder *builder, JsonbIteratorToken role, JsonbValue scalar)
{
	CHECK_FOR_INTERRUPTS();
	if (!paimon_jsonb_is_open(builder->state))
		builder->result = scalar;
	else
		pushJsonbValue(&builder->state, role, &scalar);
}

static void
add_name(Builder *builder, PmBytes name)
{
	add_scalar(builder, WJB_KEY,
			   string_json(paimon_server_text(name, builder->origin)));
}

static void
begin(Builder *builder, JsonbIteratorToken token)
{
	check_stack_depth();
	pushJsonbValue(&builder->state, token, NULL);
}

static void
end(Builder *builder, JsonbIteratorToken token)
{
	JsonbValue *closed = paimon_push_jsonb(&builder->state, token, NULL);

	if (!paimon_jsonb_is_open(builder->state))
		builder->result = *closed;
}

static void
add_variant(Builder *builder, JsonbIteratorToken role, const PmVariant *variant)
{
	bool is_object = variant->kind == PM_VARIANT_OBJECT;

	switch (variant->kind)
	{
		case PM_VARIANT_NULL:
			add_scalar(builder, role, (JsonbValue){.type = jbvNull});
			break;
		case PM_VARIANT_SCALAR:
			add_value(builder, role, &variant->type, &variant->value);
			break;
		case PM_VARIANT_UUID:
			add_scalar(builder, role, uuid_json(variant->value.bytes));
			break;
		case PM_VARIANT_ARRAY:
		case PM_VARIANT_OBJECT:
			begin(builder, is_object ? WJB_BEGIN_OBJECT : WJB_BEGIN_ARRAY);
			for (int i = 0; i < variant->count; i++)
			{
				PmVariant member;

				if (is_object)
					add_name(builder, pm_variant_name(variant, i));
				pm_variant_member(variant, i, &member);
				add_variant(builder, is_object ? WJB_VALUE : WJB_ELEM, &member);
			}
			end(builder, is_object ? WJB_END_OBJECT : WJB_END_ARRAY);
			break;
	}
}

static void
add_next(Builder *builder, JsonbIteratorToken role, const PmField *field,
		 PmCursor *items)
{
	PmValue item = pm_unpack(items, pm_type_storage(field->type));

	add_value(builder, role, field->type, &item);
}

/* A key that is not a string becomes the text of its JSON. */
static void
add_next_key(Builder *builder, const PmField *field, PmCursor *items)
{
	Builder key = {.origin = builder->origin};

	add_next(&key, WJB_ELEM, field, items);
	if (key.result.type != jbvString)
	{
		Jsonb *json = JsonbValueToJsonb(&key.result);

		key.result =
			cstring_json(JsonbToCString(NULL, &json->root, VARSIZE(json)));
	}
	add_scalar(builder, WJB_KEY, key.result);
}

static void
add_container(Builder *builder, const PmType *type, PmCursor items)
{
	bool is_array = type->kind == PM_ARRAY || type->kind == PM_VECTOR;

	begin(builder, is_array ? WJB_BEGIN_ARRAY : WJB_BEGIN_OBJECT);
	if (is_array)
		while (pm_cursor_left(&items) > 0)
			add_next(builder, WJB_ELEM, &type->fields[0], &items);
	else if (type->kind == PM_ROW)
		for (int i = 0; i < type->nfields; i++)
		{
			add_name(builder, pm_cstring_bytes(type->fields[i].name));
			add_next(builder, WJB_VALUE, &type->fields[i], &items);
		}
	else
		while (pm_cursor_left(&items) > 0)
		{
			add_next_key(builder, &type->fields[0], &items);
			add_next(builder, WJB_VALUE, &type->fields[1], &items);
		}
	end(builder, is_array ? WJB_END_ARRAY : WJB_END_OBJECT);
}

static void
add_value(Builder *builder, JsonbIteratorToken role, const PmType *type,
		  const PmValue *value)
{
	if (value->is_null || !pm_type_is_packed(type))
		add_scalar(builder, role, scalar_json(type, value, builder->origin));
	else if (type->kind == PM_VARIANT)
	{
		PmVariant variant;

		pm_variant_unpack(value->bytes, &variant);
		add_variant(builder, role, &variant);
	}
	else
		add_container(builder, type, pm_cursor(value->bytes));
}

Datum
paimon_make_jsonb(const PaimonConverter *converter, const PmValue *value,
				  const PaimonOrigin *origin)
{
	Builder builder = {.origin = origin};

	add_value(&builder, WJB_ELEM, converter->type, value);
	return PointerGetDatum(JsonbValueToJsonb(&builder.result));
}
