/*
 * java_text.c
 *		Values as Java Paimon writes them, in casts and in partition names.
 */
#include "base/types/java_text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/types/calendar.h"
#include "base/types/packed.h"

/* Room for the digits of any 128-bit number, or for a double in %e form. */
#define DIGITS_ROOM 48

static void
append_text(PmBuffer *out, const char *text)
{
	pm_buffer_append(out, text, strlen(text));
}

void
pm_decimal_text(PmBuffer *out, PmInt128 unscaled, int scale)
{
	char	  digits[DIGITS_ROOM];
	char	 *at = digits + sizeof(digits);
	PmUint128 rest =
		unscaled < 0 ? 0 - (PmUint128) unscaled : (PmUint128) unscaled;

	pm_assert(scale >= 0 && scale <= 38);
	for (int place = 0; rest > 0 || place <= scale; place++)
	{
		/* Dividing 128 bits is a slow library call. */
		PmUint128 tenth = rest >> 64 ? rest / 10 : (uint64_t) rest / 10;

		if (place == scale && scale > 0)
			*--at = '.';
		*--at = (char) ('0' + (int) (rest - tenth * 10));
		rest = tenth;
	}
	if (unscaled < 0)
		*--at = '-';
	pm_buffer_append(out, at, (size_t) (digits + sizeof(digits) - at));
}

/* Prints a positive number as %e, with the fewest digits that read back. */
static void
print_shortest(double value, bool is_single, char *text)
{
	/* A normal number of up to this many digits always reads back. */
	int count = is_single ? FLT_DIG : DBL_DIG;

	if (value < (is_single ? FLT_MIN : DBL_MIN))
		count = 2;
	do
		(void) snprintf(text, DIGITS_ROOM, "%.*e", count++ - 1, value);
	while ((is_single ? strtof(text, NULL) : strtod(text, NULL)) != value);
}

/* Before JDK 19, Java prints all of a whole number's digits down to ulp / 4. */
static void
print_whole(double value, bool is_single, char *text)
{
	int spare_bits =
		ilogb(value) - (is_single ? FLT_MANT_DIG : DBL_MANT_DIG) - 1;
	uint64_t number = (uint64_t) value;
	uint64_t unit = 1;
	int		 length;

	while (spare_bits > 0 && unit * 10 <= UINT64_C(1) << spare_bits)
		unit *= 10;
	length = snprintf(text + 1, DIGITS_ROOM - 1, "%" PRIu64,
					  (number + unit / 2) / unit * unit);
	text[0] = text[1];
	text[1] = '.';
	(void) snprintf(text + 1 + length, DIGITS_ROOM - 1 - length, "e%d",
					length - 1);
}

/* Finds a positive number's digits, and returns the first's power of ten. */
static int
float_digits(double value, bool is_single, char *digits)
{
	char *end;
	int	  exponent;

	if (value == floor(value) && value < 0x1p63)
		print_whole(value, is_single, digits);
	else
		print_shortest(value, is_single, digits);
	end = strchr(digits, 'e');
	exponent = (int) strtol(end + 1, NULL, 10);
	while (end[-1] == '0')
		end--;
	*end = '\0';
	memmove(digits + 1, digits + 2, (size_t) (end - digits - 1));
	return exponent;
}

static void
append_float(PmBuffer *out, double value, bool is_single)
{
	char digits[DIGITS_ROOM];
	int	 exponent;
	int	 count;

	if (isnan(value))
	{
		append_text(out, "NaN");
		return;
	}
	if (signbit(value))
		append_text(out, "-");
	if (isinf(value) || value == 0)
	{
		append_text(out, value == 0 ? "0.0" : "Infinity");
		return;
	}

	exponent = float_digits(fabs(value), is_single, digits);
	count = (int) strlen(digits);
	if (exponent < -3 || exponent >= 7)
		pm_buffer_printf(out, "%c.%sE%d", digits[0],
						 count > 1 ? digits + 1 : "0", exponent);
	else if (exponent < 0)
		pm_buffer_printf(out, "0.%.*s%s", -exponent - 1, "00", digits);
	else if (count > exponent + 1)
		pm_buffer_printf(out, "%.*s.%s", exponent + 1, digits,
						 digits + exponent + 1);
	else
		pm_buffer_printf(out, "%s%.*s.0", digits, exponent + 1 - count,
						 "000000");
}

/* Paimon writes four characters of any year, one for each power of ten. */
static void
append_date(PmBuffer *out, int64_t days)
{
	PmDate date = pm_date_from_days(days);

	for (int unit = 1000; unit > 0; unit /= 10)
		*(char *) pm_buffer_extend(out, 1) =
			(char) ('0' + date.year / unit % 10);
	pm_buffer_printf(out, "-%02d-%02d", date.month, date.day);
}

/*
 * Appends a time of day, with a fraction of at most max_digits.  Trailing zeros
 * are dropped, down to min_digits.
 */
static void
append_time(PmBuffer *out, int64_t nanos, int min_digits, int max_digits)
{
	int64_t seconds = nanos / PM_NANOS_PER_SECOND;
	int64_t fraction = nanos % PM_NANOS_PER_SECOND;
	int		count = 9;

	pm_buffer_printf(out, "%02d:%02d:%02d", (int) (seconds / 3600 % 100),
					 (int) (seconds / 60 % 60), (int) (seconds % 60));
	for (; count > max_digits || (count > min_digits && fraction % 10 == 0);
		 count--)
		fraction /= 10;
	if (count > 0)
		pm_buffer_printf(out, ".%0*d", count, (int) fraction);
}

static void
append_time_of_type(PmBuffer *out, const PmType *type, int64_t micros)
{
	int64_t nanos;
	int		count = 1;

	if (micros < 0)
		micros -= pm_floor_div(micros, PM_MICROS_PER_DAY) * PM_MICROS_PER_DAY;
	nanos = micros % (100 * PM_MICROS_PER_DAY) * 1000;
	while (count < 3 && nanos % pm_power_of_ten(9 - count) != 0)
		count++;
	count = pm_min(count, type->precision);
	append_time(out, nanos, count, count);
}

/* Splits nanoseconds since 1970 into days, and nanoseconds of the day. */
static int64_t
split_days(PmInt128 nanos, int64_t *of_day)
{
	PmInt128 days = pm_floor_div128(nanos, PM_NANOS_PER_DAY);

	if (days != (int32_t) days)
		pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");
	*of_day = (int64_t) (nanos - days * PM_NANOS_PER_DAY);
	return (int64_t) days;
}

static void
append_timestamp(PmBuffer *out, const PmType *type, PmInt128 stored,
				 const char *zone)
{
	PmInt128 nanos = pm_timestamp_nanos(type, stored);
	int64_t	 of_day;

	if (type->kind == PM_TIMESTAMP_LTZ)
		nanos = pm_instant_to_local(zone, nanos);
	append_date(out, split_days(nanos, &of_day));
	append_text(out, " ");
	append_time(out, of_day, type->precision, 9);
}

/* As LocalDateTime.toString(). */
static void
append_iso_timestamp(PmBuffer *out, PmInt128 nanos)
{
	int64_t of_day;
	PmDate	date = pm_date_from_days(split_days(nanos, &of_day));
	int		count = 0;

	if (date.year < 0 || date.year > 9999)
		append_text(out, date.year < 0 ? "-" : "+");
	pm_buffer_printf(out, "%04lld-%02d-%02dT", llabs(date.year), date.month,
					 date.day);
	while (of_day % pm_power_of_ten(9 - count) != 0)
		count += 3;
	append_time(out, of_day, count, count);
	if (of_day % (60 * PM_NANOS_PER_SECOND) == 0)
		out->length -= strlen(":00");
}

static void
append_nested(PmBuffer *out, const PmType *type, PmBytes packed,
			  const char *zone)
{
	PmCursor items = pm_cursor(packed);

	append_text(out, type->kind == PM_ARRAY ? "[" : "{");
	for (int i = 0; pm_cursor_left(&items) > 0; i++)
	{
		const PmType *item_type = type->fields[i % type->nfields].type;
		PmValue		  item = pm_unpack(&items, pm_type_storage(item_type));

		if (i > 0)
			append_text(out, type->kind == PM_MAP && i % 2 ? " -> " : ", ");
		pm_java_text(out, item_type, &item, zone);
	}
	append_text(out, type->kind == PM_ARRAY ? "]" : "}");
}

bool
pm_has_java_text(const PmType *type)
{
	if (type->kind < PM_BLOB)
		return true;
	if (type->kind != PM_ARRAY && type->kind != PM_MAP && type->kind != PM_ROW)
		return false;
	for (int i = 0; i < type->nfields; i++)
		if (!pm_has_java_text(type->fields[i].type))
			return false;
	return true;
}

void
pm_java_text(PmBuffer *out, const PmType *type, const PmValue *value,
			 const char *zone)
{
	if (value->is_null)
		append_text(out, "null");
	else if (type->kind == PM_BOOLEAN)
		append_text(out, value->number ? "true" : "false");
	else if (pm_type_is_integer(type))
		pm_decimal_text(out, value->number, 0);
	else if (type->kind == PM_DECIMAL)
		pm_decimal_text(out, value->number, type->scale);
	else if (pm_type_is_float(type))
		append_float(out, pm_double_decode((int64_t) value->number),
					 type->kind == PM_FLOAT);
	else if (type->kind == PM_DATE)
		append_date(out, (int32_t) value->number);
	else if (type->kind == PM_TIME)
		append_time_of_type(out, type, (int64_t) value->number);
	else if (pm_type_is_timestamp(type))
		append_timestamp(out, type, value->number, zone);
	else if (pm_type_is_packed(type))
		append_nested(out, type, value->bytes, zone);
	else
		pm_buffer_append(out, value->bytes.data, value->bytes.length);
}

void
pm_java_object_text(PmBuffer *out, const PmType *type, const PmValue *value)
{
	if (type->kind == PM_DATE)
		pm_decimal_text(out, value->number, 0);
	else if (type->kind == PM_TIME)
		pm_decimal_text(out, value->number / 1000, 0);
	else if (pm_type_is_timestamp(type))
		append_iso_timestamp(out, pm_timestamp_nanos(type, value->number));
	else
		pm_java_text(out, type, value, NULL);
}

/* The length in UTF-8 of the white space that starts some text, or 0. */
static size_t
space_length(const uint8_t *at, size_t left)
{
	int code;

	if ((*at >= 0x09 && *at <= 0x0d) || (*at >= 0x1c && *at <= 0x20))
		return 1;
	if (left < 3 || at[0] >> 4 != 0xe || at[1] >> 6 != 2 || at[2] >> 6 != 2)
		return 0;
	code = (at[0] & 0x0f) << 12 | (at[1] & 0x3f) << 6 | (at[2] & 0x3f);
	if (code >= 0x2000 && code <= 0x200a)
		return code == 0x2007 ? 0 : 3; /* a no-break space */
	return code == 0x1680 || code == 0x2028 || code == 0x2029 ||
				   code == 0x205f || code == 0x3000
			   ? 3
			   : 0;
}

bool
pm_java_is_blank(PmBytes text)
{
	size_t length = 0;

	for (size_t at = 0; at < text.length; at += length)
		if ((length = space_length(text.data + at, text.length - at)) == 0)
			return false;
	return true;
}
