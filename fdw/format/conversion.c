/*
 * conversion.c
 *		From the type that a file really holds to the one that its schema says.
 *
 * These are not Paimon's casts, which apply after an ALTER TABLE.  Java leaves
 * a file that differs from its schema to the format's library:
 *
 * ORC's has Hive's conversions between nearly all scalar types, in which a
 * value that does not fit is NULL.  We do the same.
 *
 * Those of Parquet and Avro fail, or take the bits for a value of the other
 * type.  We convert where the meaning is plain, and raise for a value that does
 * not fit.
 */
#include "format/conversion.h"

#include <math.h>

#include "base/types/calendar.h"
#include "base/types/cast.h"
#include "base/types/java_text.h"
#include "base/types/packed.h"

#define MAX_DIGITS 38

/* Converts a value that is not NULL.  Returns NULL if it does not fit. */
typedef PmValue (*ConvertFunction)(PmConversion	 *conversion,
								   const PmValue *value);

struct PmConversion
{
	ConvertFunction		 function;
	const PmType		*from;
	const PmType		*to;
	const PmFieldMatch	*parts;
	const PmReadOptions *options;
	const char			*column;
	bool				 as_hive;
	PmCast				*cast; /* where Paimon's does the arithmetic */
	PmBuffer			 buffer;
};

/* BOOLEAN, the integers and DECIMAL: their values are scaled integers. */
static bool
is_exact(const PmType *type)
{
	return type->kind <= PM_BIGINT || type->kind == PM_DECIMAL;
}

static double
double_of(const PmValue *value)
{
	return pm_double_decode((int64_t) value->number);
}

/* A stored timestamp as the instant that a JVM in the writer's zone sees. */
static PmInt128
instant_nanos(const PmConversion *conversion, const PmValue *value)
{
	PmInt128 nanos = pm_timestamp_nanos(conversion->from, value->number);

	if (conversion->from->kind == PM_TIMESTAMP_LTZ)
		return nanos;
	return pm_local_to_instant(conversion->options->writer_time_zone, nanos);
}

/* Text is parsed by taking its parts off a cursor. */
static bool
take(PmCursor *text, char wanted)
{
	if (pm_cursor_left(text) == 0 || *text->at != wanted)
		return false;
	text->at++;
	return true;
}

/* Takes up to "most" digits, and returns how many there were. */
static int
take_digits(PmCursor *text, int most, int64_t *number)
{
	int count = 0;

	for (*number = 0; count < most && pm_cursor_left(text) > 0 &&
					  *text->at >= '0' && *text->at <= '9';
		 count++)
		*number = *number * 10 + (*text->at++ - '0');
	return count;
}

/* Takes a separator and two digits, whose number is at most "highest". */
static bool
take_pair(PmCursor *text, char separator, int highest, int64_t *number)
{
	return take(text, separator) && take_digits(text, 2, number) == 2 &&
		   *number <= highest;
}

/* Paimon's parser of a number, with NULL where that fails. */
static PmValue
parse_number(PmConversion *conversion, PmBytes text, const PmType *type)
{
	PmValue result;

	return pm_java_parse(text, type, NULL, &conversion->buffer, &result)
			   ? result
			   : PM_NULL;
}

/* Integers and BOOLEAN */

static PmValue
fit_integer(const PmConversion *conversion, PmInt128 number)
{
	PmInt128 limit;

	if (conversion->to->kind == PM_BOOLEAN)
		return pm_number_value(number != 0);
	limit = (PmInt128) 1 << (pm_integer_bits(conversion->to) - 1);
	return number >= -limit && number < limit ? pm_number_value(number)
											  : PM_NULL;
}

static PmValue
exact_to_integer(PmConversion *conversion, const PmValue *value)
{
	PmInt128 unit = pm_power_of_ten(pm_type_scale(conversion->from));

	if (unit == 1 || conversion->to->kind == PM_BOOLEAN)
		return fit_integer(conversion, value->number);
	if (!conversion->as_hive && value->number % unit != 0)
		return PM_NULL;
	return fit_integer(conversion, value->number / unit);
}

static PmValue
float_to_integer(PmConversion *conversion, const PmValue *value)
{
	double number = double_of(value);

	if (!(number >= -0x1p63 && number < 0x1p63) ||
		(!conversion->as_hive && number != trunc(number)))
		return PM_NULL;
	return fit_integer(conversion, (int64_t) number);
}

static PmValue
string_to_integer(PmConversion *conversion, const PmValue *value)
{
	PmBytes text = value->bytes;
	PmValue number = parse_number(conversion, text, pm_type_simple(PM_BIGINT));

	if (number.is_null || memchr(text.data, '.', text.length) != NULL)
		return PM_NULL;
	return fit_integer(conversion, number.number);
}

static PmValue
timestamp_to_integer(PmConversion *conversion, const PmValue *value)
{
	return fit_integer(
		conversion,
		pm_floor_div128(instant_nanos(conversion, value), PM_NANOS_PER_SECOND));
}

/* FLOAT and DOUBLE */

static PmValue
fit_float(const PmConversion *conversion, double number)
{
	return pm_number_value(pm_double_encode(
		conversion->to->kind == PM_FLOAT ? (float) number : number));
}

static PmValue
number_to_float(PmConversion *conversion, const PmValue *value)
{
	PmValue wide = pm_cast_apply(conversion->cast, value);

	return fit_float(conversion, double_of(&wide));
}

static PmValue
string_to_float(PmConversion *conversion, const PmValue *value)
{
	PmValue wide =
		parse_number(conversion, value->bytes, pm_type_simple(PM_DOUBLE));

	return wide.is_null ? wide : fit_float(conversion, double_of(&wide));
}

static PmValue
timestamp_to_float(PmConversion *conversion, const PmValue *value)
{
	PmInt128 nanos = instant_nanos(conversion, value);
	PmInt128 seconds = pm_floor_div128(nanos, PM_NANOS_PER_SECOND);

	return fit_float(conversion,
					 (double) seconds +
						 (double) (nanos - seconds * PM_NANOS_PER_SECOND) /
							 PM_NANOS_PER_SECOND);
}

/* DECIMAL: all round half up */

static PmValue
number_to_decimal(PmConversion *conversion, const PmValue *value)
{
	if (pm_type_is_float(conversion->from) && !isfinite(double_of(value)))
		return PM_NULL;
	return pm_cast_apply(conversion->cast, value);
}

static PmBytes
trim_right(PmBytes text)
{
	while (text.length > 0 && text.data[text.length - 1] == ' ')
		text.length--;
	return text;
}

static PmValue
string_to_decimal(PmConversion *conversion, const PmValue *value)
{
	PmCursor text = pm_cursor(trim_right(value->bytes));

	while (take(&text, ' '))
		continue;
	return parse_number(conversion, pm_bytes(text.at, pm_cursor_left(&text)),
						conversion->to);
}

static PmValue
timestamp_to_decimal(PmConversion *conversion, const PmValue *value)
{
	PmValue seconds = pm_number_value(instant_nanos(conversion, value));

	return pm_cast_apply(conversion->cast, &seconds);
}

/* Strings */

static PmDate
date_of(const PmConversion *conversion, int64_t days)
{
	return conversion->options->orc_proleptic ? pm_date_from_days(days)
											  : pm_hybrid_date_from_days(days);
}

static void
append_date(PmConversion *conversion, int64_t days)
{
	PmDate date = date_of(conversion, days);

	pm_buffer_printf(&conversion->buffer, "%s%04lld-%02d-%02d",
					 date.year < 0		? "-"
					 : date.year > 9999 ? "+"
										: "",
					 (long long) (date.year < 0 ? -date.year : date.year),
					 date.month, date.day);
}

/* Takes the zeros off a fraction, and the point too if nothing is left. */
static void
trim_fraction(PmBuffer *text)
{
	while (text->data[text->length - 1] == '0')
		text->length--;
	text->length -= text->data[text->length - 1] == '.';
}

static void
append_timestamp(PmConversion *conversion, const PmValue *value)
{
	const char *zone = conversion->from->kind == PM_TIMESTAMP_LTZ
						   ? conversion->options->writer_time_zone
						   : NULL;
	PmInt128	nanos = pm_instant_to_local(
		   zone, pm_timestamp_nanos(conversion->from, value->number));
	int64_t days = (int64_t) pm_floor_div128(nanos, PM_NANOS_PER_DAY);
	int64_t of_day = (int64_t) (nanos - (PmInt128) days * PM_NANOS_PER_DAY);
	int		seconds = (int) (of_day / PM_NANOS_PER_SECOND);

	append_date(conversion, days);
	pm_buffer_printf(&conversion->buffer, " %02d:%02d:%02d.%09d",
					 seconds / 3600, seconds / 60 % 60, seconds % 60,
					 (int) (of_day % PM_NANOS_PER_SECOND));
	trim_fraction(&conversion->buffer);
	if (conversion->from->kind == PM_TIMESTAMP_LTZ)
		pm_buffer_printf(&conversion->buffer, " %s", zone ? zone : "UTC");
}

static void
append_hive_text(PmConversion *conversion, const PmValue *value)
{
	const PmType *from = conversion->from;
	PmBuffer	 *text = &conversion->buffer;

	if (from->kind == PM_BOOLEAN)
		pm_buffer_printf(text, "%s", value->number ? "TRUE" : "FALSE");
	else if (is_exact(from))
		pm_decimal_text(text, value->number, pm_type_scale(from));
	else if (pm_type_is_float(from))
		pm_java_text(text, pm_type_simple(PM_DOUBLE), value, NULL);
	else if (from->kind == PM_DATE)
		append_date(conversion, (int64_t) value->number);
	else if (pm_type_is_timestamp(from))
		append_timestamp(conversion, value);
	else
		for (size_t i = 0; i < value->bytes.length; i++)
			pm_buffer_printf(text, "%s%02x", i ? " " : "",
							 value->bytes.data[i]);
	if (pm_type_scale(from) > 0)
		trim_fraction(text);
}

/* The text is ASCII, so its characters are bytes. */
static PmValue
to_hive_text(PmConversion *conversion, const PmValue *value)
{
	PmBytes text;

	if (pm_type_is_float(conversion->from) && isnan(double_of(value)))
		return PM_NULL;
	append_hive_text(conversion, value);
	text = pm_buffer_bytes(&conversion->buffer);
	text.length = pm_min(text.length, (size_t) conversion->to->precision);
	return pm_bytes_value(conversion->to->kind == PM_CHAR ? trim_right(text)
														  : text);
}

static PmValue
to_paimon_text(PmConversion *conversion, const PmValue *value)
{
	pm_java_text(&conversion->buffer, conversion->from, value, NULL);
	return pm_bytes_value(pm_buffer_bytes(&conversion->buffer));
}

/* Dates and timestamps */

/* The 30th of February is taken for the last day of that month. */
static bool
take_date(const PmConversion *conversion, PmCursor *text, int64_t *days)
{
	int64_t year;
	int64_t month;
	int64_t day;

	if (take_digits(text, 4, &year) != 4 || !take_pair(text, '-', 12, &month) ||
		!take_pair(text, '-', 31, &day) || month == 0 || day == 0)
		return false;
	do
	{
		PmDate date = {year, (int) month, (int) day--};

		*days = conversion->options->orc_proleptic
					? pm_days_from_date(date)
					: pm_days_from_hybrid_date(date);
	} while (date_of(conversion, *days).month != month);
	return true;
}

static PmValue
string_to_date(PmConversion *conversion, const PmValue *value)
{
	PmCursor text = pm_cursor(value->bytes);
	int64_t	 days;

	return take_date(conversion, &text, &days) && pm_cursor_left(&text) == 0
			   ? pm_number_value(days)
			   : PM_NULL;
}

/* Java divides the instant's milliseconds toward zero to get its seconds. */
static PmValue
timestamp_to_date(PmConversion *conversion, const PmValue *value)
{
	PmInt128 instant = instant_nanos(conversion, value);
	PmInt128 nanos = pm_timestamp_nanos(conversion->from, value->number);

	if (instant < 0 && pm_floor_div128(instant, PM_NANOS_PER_MILLI) % 1000 != 0)
		nanos += PM_NANOS_PER_SECOND;
	return pm_number_value(pm_floor_div128(nanos, PM_NANOS_PER_DAY));
}

/* Paimon shifts an instant that ORC made as it does one that ORC read. */
static PmValue
fit_timestamp(const PmConversion *conversion, PmInt128 nanos)
{
	const PmReadOptions *options = conversion->options;
	PmInt128			 micros = pm_floor_div128(nanos, 1000);

	if (micros <= INT64_MIN / 2 || micros >= INT64_MAX / 2)
		pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");
	if (conversion->to->kind == PM_TIMESTAMP_LTZ && options->orc_legacy_ltz)
		nanos = pm_instant_to_local(options->writer_time_zone, nanos);
	return pm_number_value(pm_timestamp_stored(conversion->to, nanos));
}

static PmValue
date_to_timestamp(PmConversion *conversion, const PmValue *value)
{
	return fit_timestamp(conversion, value->number * PM_NANOS_PER_DAY);
}

/* A number counts seconds since 1970. */
static PmValue
exact_to_timestamp(PmConversion *conversion, const PmValue *value)
{
	PmInt128 unit = pm_power_of_ten(pm_type_scale(conversion->from));
	PmInt128 seconds = value->number / unit;
	PmInt128 rest = value->number % unit;

	if (seconds != (int64_t) seconds)
		return PM_NULL;
	rest = unit > PM_NANOS_PER_SECOND ? rest / (unit / PM_NANOS_PER_SECOND)
									  : rest * (PM_NANOS_PER_SECOND / unit);
	return fit_timestamp(conversion, seconds * PM_NANOS_PER_SECOND + rest);
}

/* Java rounds to milliseconds, and takes a change of sign for an overflow. */
static PmValue
float_to_timestamp(PmConversion *conversion, const PmValue *value)
{
	double millis = double_of(value) * 1000;
	double rounded = floor(millis + 0.5);

	if (!(fabs(millis) < 0x1p63) || (rounded >= 0) != (millis >= 0))
		return PM_NULL;
	return fit_timestamp(conversion, (PmInt128) rounded * PM_NANOS_PER_MILLI);
}

/* Takes " hh:mm", perhaps seconds, and perhaps their fraction. */
static bool
take_time_of_day(PmCursor *text, int64_t *nanos)
{
	int64_t hour;
	int64_t minute;
	int64_t second = 0;
	int64_t fraction = 0;

	if (!take_pair(text, ' ', 24, &hour) || !take_pair(text, ':', 59, &minute))
		return false;
	if (pm_cursor_left(text) > 0 && *text->at == ':')
	{
		int digits = 0;

		if (!take_pair(text, ':', 59, &second))
			return false;
		if (take(text, '.'))
			digits = take_digits(text, 9, &fraction);
		fraction *= (int64_t) pm_power_of_ten(9 - digits);
	}
	*nanos =
		((hour * 60 + minute) * 60 + second) * PM_NANOS_PER_SECOND + fraction;
	return *nanos <= PM_NANOS_PER_DAY;
}

/* An instant ends with its zone, and a plain timestamp must not. */
static PmValue
string_to_timestamp(PmConversion *conversion, const PmValue *value)
{
	PmCursor text = pm_cursor(value->bytes);
	int64_t	 days;
	int64_t	 of_day;
	PmInt128 nanos;

	if (!take_date(conversion, &text, &days) ||
		!take_time_of_day(&text, &of_day))
		return PM_NULL;
	nanos = (PmInt128) days * PM_NANOS_PER_DAY + of_day;
	if (conversion->to->kind == PM_TIMESTAMP)
		return pm_cursor_left(&text) == 0 ? fit_timestamp(conversion, nanos)
										  : PM_NULL;
	if (!take(&text, ' ') || pm_cursor_left(&text) == 0)
		return PM_NULL;
	pm_buffer_append(&conversion->buffer, text.at, pm_cursor_left(&text));
	pm_buffer_append(&conversion->buffer, "", 1);
	return fit_timestamp(
		conversion,
		pm_local_to_instant((const char *) conversion->buffer.data, nanos));
}

/* Nested values, and the rest */

static PmValue
convert_items(PmConversion *conversion, const PmValue *value)
{
	PmCursor items = pm_cursor(value->bytes);

	while (pm_cursor_left(&items) > 0)
		for (int i = 0; i < conversion->to->nfields; i++)
		{
			const PmFieldMatch *part = &conversion->parts[i];
			PmValue item = pm_unpack(&items, pm_type_storage(part->type));

			if (part->conversion != NULL)
				item = pm_convert(part->conversion, &item);
			pm_pack(&conversion->buffer,
					pm_type_storage(conversion->to->fields[i].type), &item);
		}
	return pm_bytes_value(pm_buffer_bytes(&conversion->buffer));
}

static PmValue
refuse_value(PmConversion *conversion, const PmValue *value)
{
	PmArena *arena = conversion->buffer.arena;

	pm_error(PM_ERROR_UNSUPPORTED,
			 "column \"%s\" is stored as %s, which cannot be read as %s",
			 conversion->column, pm_type_name(arena, conversion->from),
			 pm_type_name(arena, conversion->to));
}

/* The types that convert alike. */
typedef enum Family
{
	EXACT,
	FLOAT,
	DATE,
	TIMESTAMP,
	STRING,
	BINARY,
	OTHER,
	NFAMILIES
} Family;

static Family
family_of(const PmType *type)
{
	if (is_exact(type))
		return EXACT;
	if (pm_type_is_float(type))
		return FLOAT;
	if (pm_type_is_timestamp(type))
		return TIMESTAMP;
	if (pm_type_is_string(type))
		return STRING;
	return type->kind == PM_DATE		? DATE
		   : type->kind == PM_VARBINARY ? BINARY
										: OTHER;
}

/* Hive's conversion between two scalar types, or NULL. */
static ConvertFunction
hive_function(const PmType *from, const PmType *to)
{
	static const ConvertFunction to_decimal[NFAMILIES] = {
		[EXACT] = number_to_decimal,
		[FLOAT] = number_to_decimal,
		[TIMESTAMP] = timestamp_to_decimal,
		[STRING] = string_to_decimal};
	static const ConvertFunction to_family[NFAMILIES][NFAMILIES] = {
		[EXACT] = {[EXACT] = exact_to_integer,
				   [FLOAT] = float_to_integer,
				   [TIMESTAMP] = timestamp_to_integer,
				   [STRING] = string_to_integer},
		[FLOAT] = {[EXACT] = number_to_float,
				   [FLOAT] = number_to_float,
				   [TIMESTAMP] = timestamp_to_float,
				   [STRING] = string_to_float},
		[DATE] = {[TIMESTAMP] = timestamp_to_date, [STRING] = string_to_date},
		[TIMESTAMP] = {[EXACT] = exact_to_timestamp,
					   [FLOAT] = float_to_timestamp,
					   [DATE] = date_to_timestamp,
					   [STRING] = string_to_timestamp}};

	if (pm_type_is_string(to))
		return to_hive_text;
	if (to->kind == PM_DECIMAL)
		return to_decimal[family_of(from)];
	return to_family[family_of(to)][family_of(from)];
}

static bool
is_number(const PmType *type)
{
	return type->kind >= PM_TINYINT && type->kind <= PM_DECIMAL;
}

/* A conversion that can have only one meaning, or NULL. */
static ConvertFunction
plain_function(const PmType *from, const PmType *to)
{
	if (pm_type_is_string(to) && from->kind <= PM_DATE)
		return to_paimon_text;
	if ((is_number(from) && is_number(to)) ||
		(from->kind == PM_DATE && to->kind == PM_TIMESTAMP))
		return hive_function(from, to);
	return NULL;
}

/* The cast that a function leaves its arithmetic to, or NULL. */
static PmCast *
create_cast(PmArena *arena, const PmConversion *conversion)
{
	static const PmType nanos = {
		.kind = PM_DECIMAL, .precision = MAX_DIGITS, .scale = 9};
	PmType *from;

	if (conversion->function == timestamp_to_decimal)
		return pm_cast_create(arena, &nanos, conversion->to, NULL);
	if (conversion->function == number_to_decimal)
		return pm_cast_create(arena, conversion->from, conversion->to, NULL);
	if (conversion->function != number_to_float)
		return NULL;

	/* Only from a wide DECIMAL does the cast give the nearest double. */
	from = pm_new(arena, PmType);
	*from = *conversion->from;
	if (from->kind == PM_DECIMAL)
		from->precision = MAX_DIGITS;
	return pm_cast_create(arena, from, pm_type_simple(PM_DOUBLE), NULL);
}

PmConversion *
pm_conversion_create(PmReader *reader, const char *column,
					 const PmFieldMatch *match, const PmType *to)
{
	PmConversion *conversion = pm_new(reader->arena, PmConversion);

	*conversion = (PmConversion){.from = match->type,
								 .to = to,
								 .parts = match->parts,
								 .options = reader->options,
								 .column = column,
								 .as_hive = reader->format->converts_as_hive,
								 .buffer = pm_buffer(reader->arena)};
	if (pm_type_is_packed(match->type))
		conversion->function = convert_items;
	else if (conversion->as_hive)
		conversion->function = hive_function(match->type, to);
	else
		conversion->function = plain_function(match->type, to);
	if (conversion->function == NULL)
		conversion->function = refuse_value;
	conversion->cast = create_cast(reader->arena, conversion);
	return conversion;
}

PmValue
pm_convert(PmConversion *conversion, const PmValue *value)
{
	PmValue result;

	if (value->is_null)
		return *value;
	conversion->buffer.length = 0;
	result = conversion->function(conversion, value);
	if (result.is_null && !conversion->as_hive)
		pm_error(PM_ERROR_NUMERIC_RANGE,
				 "column \"%s\" holds a value that does not fit type %s",
				 conversion->column,
				 pm_type_name(conversion->buffer.arena, conversion->to));
	return result;
}

/*
 * Does it keep the order of values, and give NULL only beyond some limit?  Then
 * what lies between two bounds that fit also fits.  Bounds of floats do not
 * cover NaN, which only another float can take.
 */
static bool
is_monotone(const PmConversion *conversion)
{
	if (pm_type_is_float(conversion->from))
		return pm_type_is_float(conversion->to);
	return is_number(conversion->from) && is_number(conversion->to);
}

void
pm_convert_stats(PmConversion *conversion, PmStats *stats)
{
	bool is_bounded =
		is_monotone(conversion) && !stats->min.is_null && !stats->max.is_null;

	stats->floats &= pm_type_is_float(conversion->to);
	if (is_bounded)
	{
		stats->min = conversion->function(conversion, &stats->min);
		stats->max = conversion->function(conversion, &stats->max);
		if (!stats->min.is_null && !stats->max.is_null)
			return;
	}
	stats->min = stats->max = PM_NULL;
	if (stats->null_count != stats->row_count)
		stats->null_count = -1;
}
