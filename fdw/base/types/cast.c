/*
 * cast.c
 *		Java Paimon's casts, for columns whose type has changed.
 *
 * Nearly all differ from PostgreSQL's: integers wrap, floats saturate, and a
 * DECIMAL that overflows is NULL.  Nested values are cast item by item.
 */
#include "base/types/cast.h"

#include <math.h>
#include <stdlib.h>

#include "base/types/calendar.h"
#include "base/types/java_text.h"
#include "base/types/packed.h"

/* Casts a value that is not NULL.  Bytes may point into the cast's buffer. */
typedef PmValue (*CastFunction)(PmCast *cast, const PmValue *value);

/* Where a field of a nested type comes from. */
typedef struct FieldSource
{
	int		position; /* in the old type, or -1 */
	PmCast *cast;	  /* or NULL */
} FieldSource;

struct PmCast
{
	CastFunction  function;
	const PmType *from;
	const PmType *to;
	const char	 *zone;
	PmBuffer	  buffer;
	FieldSource	 *sources;	  /* for each field of the new type */
	PmValue		 *old_fields; /* of the ROW being cast */
};

static bool
is_binary(const PmType *type)
{
	return type->kind == PM_BINARY || type->kind == PM_VARBINARY;
}

/* BOOLEAN, the integers, the floats and DECIMAL. */
static bool
is_number(const PmType *type)
{
	return type->kind <= PM_DECIMAL;
}

static PmValue
low_bits(PmInt128 number, const PmType *type)
{
	int unused = 64 - pm_integer_bits(type);

	return pm_number_value((int64_t) ((uint64_t) number << unused) >> unused);
}

static PmValue
exact_to_integer(PmCast *cast, const PmValue *value)
{
	int scale = pm_type_scale(cast->from);

	return low_bits(scale ? value->number / pm_power_of_ten(scale)
						  : value->number,
					cast->to);
}

/* Types narrower than INT take the low bits of the INT. */
static PmValue
float_to_integer(PmCast *cast, const PmValue *value)
{
	double	 number = pm_double_decode((int64_t) value->number);
	PmInt128 limit = (PmInt128) 1 << pm_max(pm_integer_bits(cast->to), 32) >> 1;

	if (isnan(number))
		return pm_number_value(0);
	if (number >= (double) limit)
		return low_bits(limit - 1, cast->to);
	return low_bits(number > (double) -limit ? (int64_t) number : -limit,
					cast->to);
}

static double
decimal_to_double(PmCast *cast, PmInt128 unscaled)
{
	if (pm_type_storage(cast->from) == PM_STORAGE_INT64)
		return (double) (int64_t) unscaled /
			   (double) pm_power_of_ten(cast->from->scale);
	pm_decimal_text(&cast->buffer, unscaled, cast->from->scale);
	pm_buffer_append(&cast->buffer, "", 1);
	return strtod((const char *) cast->buffer.data, NULL);
}

static PmValue
number_to_float(PmCast *cast, const PmValue *value)
{
	bool   is_single = cast->to->kind == PM_FLOAT;
	double number;

	if (pm_type_is_float(cast->from))
		number = pm_double_decode((int64_t) value->number);
	else if (cast->from->kind == PM_DECIMAL)
		number = decimal_to_double(cast, value->number);
	else if (is_single)
		number = (float) (int64_t) value->number; /* rounded only once */
	else
		number = (double) (int64_t) value->number;
	return pm_number_value(
		pm_double_encode(is_single ? (float) number : number));
}

/* Rounds half up. */
static PmValue
exact_to_decimal(PmCast *cast, const PmValue *value)
{
	int		  shift = cast->to->scale - pm_type_scale(cast->from);
	PmUint128 unit = (PmUint128) pm_power_of_ten(abs(shift));
	PmUint128 magnitude = value->number < 0 ? 0 - (PmUint128) value->number
											: (PmUint128) value->number;

	if (shift < 0)
		magnitude = (magnitude + unit / 2) / unit;
	else if (__builtin_mul_overflow(magnitude, unit, &magnitude))
		return PM_NULL;
	if (magnitude >= (PmUint128) pm_power_of_ten(cast->to->precision))
		return PM_NULL;
	return pm_number_value(value->number < 0 ? -(PmInt128) magnitude
											 : (PmInt128) magnitude);
}

static PmValue
parse_text(PmCast *cast, PmBytes text)
{
	PmArena *arena = cast->buffer.arena;
	PmValue	 result;

	if (!pm_java_parse(text, cast->to, cast->zone, &cast->buffer, &result))
		pm_error_with(
			PM_ERROR_INVALID_VALUE,
			"The column's type was changed after the value was written, and Paimon fails on it too.",
			NULL, "stored value of Paimon type %s cannot be cast to %s",
			pm_type_name(arena, cast->from), pm_type_name(arena, cast->to));
	return result;
}

static PmValue
string_to_scalar(PmCast *cast, const PmValue *value)
{
	return parse_text(cast, value->bytes);
}

/* As in Java, by way of a double's text, even for a FLOAT. */
static PmValue
float_to_decimal(PmCast *cast, const PmValue *value)
{
	pm_java_text(&cast->buffer, pm_type_simple(PM_DOUBLE), value, NULL);
	return parse_text(cast, pm_buffer_bytes(&cast->buffer));
}

static PmValue
integer_to_boolean(PmCast *cast, const PmValue *value)
{
	return pm_number_value(value->number != 0);
}

/* Cuts the buffer to the new type's length, or pads it if that is fixed. */
static PmValue
fit_buffer(PmCast *cast)
{
	PmBuffer *buffer = &cast->buffer;
	bool	  is_text = pm_type_is_string(cast->to);
	size_t	  room = (size_t) cast->to->precision;

	for (size_t i = 0; i < buffer->length; i++)
	{
		if (is_text && buffer->data[i] >> 6 == 2)
			continue; /* within a character */
		if (room == 0)
			buffer->length = i;
		else
			room--;
	}
	if (cast->to->kind == PM_CHAR || cast->to->kind == PM_BINARY)
		pm_buffer_fill(buffer, is_text ? ' ' : 0, room);
	return pm_bytes_value(pm_buffer_bytes(buffer));
}

static PmValue
to_text(PmCast *cast, const PmValue *value)
{
	pm_java_text(&cast->buffer, cast->from, value, cast->zone);
	return pm_bytes_value(pm_buffer_bytes(&cast->buffer));
}

static PmValue
to_fitted_text(PmCast *cast, const PmValue *value)
{
	to_text(cast, value);
	return fit_buffer(cast);
}

static PmInt128
cut_timestamp(PmInt128 nanos, int precision)
{
	PmInt128 unit = pm_power_of_ten(9 - precision);

	return pm_floor_div128(nanos, unit) * unit;
}

/* A date, a time or a timestamp as the nanoseconds that a local clock shows. */
static PmInt128
local_nanos(const PmCast *cast, PmInt128 stored)
{
	if (cast->from->kind == PM_DATE)
		return stored * PM_NANOS_PER_DAY;
	if (cast->from->kind == PM_TIME)
		return stored * 1000;
	return pm_instant_to_local(cast->from->kind == PM_TIMESTAMP_LTZ ? cast->zone
																	: NULL,
							   pm_timestamp_nanos(cast->from, stored));
}

static PmValue
temporal_to_timestamp(PmCast *cast, const PmValue *value)
{
	const PmType *from = cast->from;
	const PmType *to = cast->to;
	PmInt128	  nanos;

	if (from->kind == to->kind ||
		(from->kind == PM_TIME && to->kind == PM_TIMESTAMP_LTZ))
		nanos = from->kind == PM_TIME ? value->number * 1000
									  : pm_timestamp_nanos(from, value->number);
	else
		nanos = pm_local_to_instant(to->kind == PM_TIMESTAMP_LTZ ? cast->zone
																 : NULL,
									local_nanos(cast, value->number));
	if (pm_type_is_timestamp(from) && from->precision > to->precision)
		nanos = cut_timestamp(nanos, to->precision);
	return pm_number_value(pm_timestamp_stored(to, nanos));
}

static PmValue
timestamp_to_date_or_time(PmCast *cast, const PmValue *value)
{
	PmInt128 nanos = local_nanos(cast, value->number);
	PmInt128 days = pm_floor_div128(nanos, PM_NANOS_PER_DAY);

	if (cast->to->kind == PM_DATE)
		return pm_number_value((int32_t) days);
	return pm_number_value((nanos - days * PM_NANOS_PER_DAY) /
						   PM_NANOS_PER_MILLI * 1000);
}

static PmValue
timestamp_to_seconds(PmCast *cast, const PmValue *value)
{
	PmInt128 nanos = pm_timestamp_nanos(cast->from, value->number);

	return low_bits(pm_floor_div128(nanos, PM_NANOS_PER_SECOND), cast->to);
}

/* Paimon shifts an instant by the zone's offset, as if it were a local time. */
static PmValue
seconds_to_timestamp(PmCast *cast, const PmValue *value)
{
	PmInt128 nanos = pm_instant_to_local(
		cast->to->kind == PM_TIMESTAMP_LTZ ? cast->zone : NULL,
		value->number * PM_NANOS_PER_SECOND);

	return pm_number_value(pm_timestamp_stored(cast->to, nanos));
}

PmValue
pm_cast_apply(PmCast *cast, const PmValue *value)
{
	if (cast == NULL || value->is_null)
		return *value;
	cast->buffer.length = 0;
	return cast->function(cast, value);
}

static void
pack_field(PmCast *cast, int field, const PmValue *old_value)
{
	PmValue value = pm_cast_apply(cast->sources[field].cast, old_value);

	pm_pack(&cast->buffer, pm_type_storage(cast->to->fields[field].type),
			&value);
}

static PmValue
cast_collection(PmCast *cast, const PmValue *value)
{
	PmCursor items = pm_cursor(value->bytes);

	while (pm_cursor_left(&items) > 0)
		for (int i = 0; i < cast->from->nfields; i++)
		{
			PmValue item =
				pm_unpack(&items, pm_type_storage(cast->from->fields[i].type));

			pack_field(cast, i, &item);
		}
	return pm_bytes_value(pm_buffer_bytes(&cast->buffer));
}

static PmValue
cast_row(PmCast *cast, const PmValue *value)
{
	PmCursor items = pm_cursor(value->bytes);

	for (int i = 0; i < cast->from->nfields; i++)
		cast->old_fields[i] =
			pm_unpack(&items, pm_type_storage(cast->from->fields[i].type));
	for (int i = 0; i < cast->to->nfields; i++)
	{
		int position = cast->sources[i].position;

		pack_field(cast, i,
				   position < 0 ? &PM_NULL : &cast->old_fields[position]);
	}
	return pm_bytes_value(pm_buffer_bytes(&cast->buffer));
}

static PmValue
to_null(PmCast *cast, const PmValue *value)
{
	return PM_NULL;
}

static CastFunction
cast_from_number(const PmType *from, const PmType *to)
{
	if (pm_type_is_integer(to))
		return pm_type_is_float(from) ? float_to_integer : exact_to_integer;
	if (pm_type_is_float(to))
		return number_to_float;
	if (to->kind == PM_DECIMAL)
		return pm_type_is_float(from) ? float_to_decimal : exact_to_decimal;
	if (to->kind == PM_BOOLEAN && pm_type_is_integer(from))
		return integer_to_boolean;
	if (pm_type_is_timestamp(to) &&
		(from->kind == PM_INT || from->kind == PM_BIGINT))
		return seconds_to_timestamp;
	return pm_type_is_string(to) ? to_fitted_text : NULL;
}

static CastFunction
cast_from_temporal(const PmType *from, const PmType *to)
{
	if (pm_type_is_timestamp(to))
		return temporal_to_timestamp;
	if (pm_type_is_string(to))
		return to_fitted_text;
	if (!pm_type_is_timestamp(from))
		return NULL;
	if (to->kind == PM_DATE || to->kind == PM_TIME)
		return timestamp_to_date_or_time;
	return to->kind == PM_INT || to->kind == PM_BIGINT ? timestamp_to_seconds
													   : NULL;
}

/* Java's cast to a scalar type, or NULL if it has none. */
static CastFunction
cast_to_scalar(const PmType *from, const PmType *to)
{
	if (is_number(from))
		return cast_from_number(from, to);
	if (from->kind < PM_CHAR)
		return cast_from_temporal(from, to);
	if (pm_type_is_string(from) && to->kind < PM_CHAR)
		return string_to_scalar;
	if (pm_type_is_string(from) ? to->kind < PM_BLOB
								: is_binary(from) && is_binary(to))
		return to_fitted_text;
	return pm_type_is_string(to) && pm_has_java_text(from) ? to_text : NULL;
}

/*
 * Is every stored value already valid in the new type?  Paimon does not enforce
 * a declared length on writing, so for strings only a change to an unlimited
 * length is safe.
 */
static bool
keeps_values(const PmType *from, const PmType *to)
{
	if (pm_type_equal(from, to))
		return true;
	if (pm_type_is_integer(to))
		return from->kind <= to->kind;
	if (to->kind == PM_DOUBLE)
		return from->kind == PM_FLOAT;
	if (pm_type_is_timestamp(to))
		return from->kind == to->kind && from->precision <= to->precision &&
			   pm_type_storage(from) == pm_type_storage(to);
	if (is_binary(from) && pm_type_is_string(to))
		return true;
	return (to->kind == PM_VARCHAR || to->kind == PM_VARBINARY) &&
		   to->precision == INT32_MAX &&
		   (pm_type_is_string(from) || is_binary(from));
}

/*
 * Java reads a ROW that has none of its old fields as NULL, and likewise an
 * array or a map of such rows.
 */
static CastFunction
cast_to_nested(PmArena *arena, PmCast *cast)
{
	const PmType *from = cast->from;
	const PmType *to = cast->to;
	bool		  is_row = to->kind == PM_ROW;
	bool		  changes = from->nfields != to->nfields;
	int			  nlost = 0;

	cast->sources = pm_new_array(arena, FieldSource, to->nfields);
	cast->old_fields = pm_new_array(arena, PmValue, from->nfields);
	for (int i = 0; i < to->nfields; i++)
	{
		FieldSource *source = &cast->sources[i];

		source->position = is_row ? pm_field_by_id(from, to->fields[i].id) : i;
		if (source->position >= 0)
			source->cast =
				pm_cast_create(arena, from->fields[source->position].type,
							   to->fields[i].type, cast->zone);
		nlost += source->position < 0 ||
				 (source->cast && source->cast->function == to_null);
		changes |= source->position != i || source->cast != NULL;
	}
	if (!changes)
		return NULL;
	if (is_row)
		return nlost == to->nfields ? to_null : cast_row;
	return nlost > 0 ? to_null : cast_collection;
}

PmCast *
pm_cast_create(PmArena *arena, const PmType *from, const PmType *to,
			   const char *zone)
{
	PmCast *cast;

	if (keeps_values(from, to))
		return NULL;
	cast = pm_new(arena, PmCast);
	*cast = (PmCast){
		.from = from, .to = to, .zone = zone, .buffer = pm_buffer(arena)};
	if (from->kind == to->kind && to->kind >= PM_ARRAY)
	{
		cast->function = cast_to_nested(arena, cast);
		return cast->function ? cast : NULL;
	}
	cast->function = cast_to_scalar(from, to);
	if (cast->function == NULL)
		pm_error(
			PM_ERROR_UNSUPPORTED,
			"change of a column from Paimon type %s to %s is not supported",
			pm_type_name(arena, from), pm_type_name(arena, to));
	return cast;
}

void
pm_cast_value(PmCast *cast, const PmValue *value, PmBuilder *out)
{
	PmValue result = pm_cast_apply(cast, value);

	pm_assert(cast == NULL || out->storage == pm_type_storage(cast->to));
	pm_builder_add(out, &result);
}
