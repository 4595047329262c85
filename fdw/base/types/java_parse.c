/*
 * java_parse.c
 *		Java Paimon's casts from strings, with all that they accept.
 */
#include <stdlib.h>
#include <strings.h>

#include "base/types/calendar.h"
#include "base/codec/cursor.h"
#include "base/types/java_text.h"

#define MAX_DIGITS 38

static bool
at_end(const PmCursor *text)
{
	return pm_cursor_left(text) == 0;
}

static bool
at_digit(const PmCursor *text)
{
	return !at_end(text) && *text->at >= '0' && *text->at <= '9';
}

static bool
take(PmCursor *text, char wanted)
{
	if (at_end(text) || *text->at != wanted)
		return false;
	text->at++;
	return true;
}

/* Takes a sign if there is one, and tells if it is a minus. */
static bool
take_sign(PmCursor *text)
{
	return !take(text, '+') && take(text, '-');
}

static PmBytes
take_digits(PmCursor *text)
{
	const uint8_t *first = text->at;

	while (at_digit(text))
		text->at++;
	return pm_bytes(first, (size_t) (text->at - first));
}

/*
 * The value of some digits.  Past 64 bits it is not exact, but stays past them.
 */
static PmInt128
digits_value(PmBytes digits)
{
	PmInt128 number = 0;

	for (size_t i = 0; i < digits.length && number <= UINT64_MAX; i++)
		number = number * 10 + (digits.data[i] - '0');
	return number;
}

/* The first digits after a point, as a number of that many places. */
static int64_t
fraction_value(PmBytes digits, size_t places)
{
	digits.length = pm_min(digits.length, places);
	return (int64_t) (digits_value(digits) *
					  pm_power_of_ten((int) (places - digits.length)));
}

/* As String.trim() does, this counts every control character as a space. */
static void
skip_spaces(PmCursor *text)
{
	while (!at_end(text) && *text->at <= ' ')
		text->at++;
}

/* Takes digits that fit an int, with any spaces around them. */
static bool
take_int(PmCursor *text, int *number)
{
	PmBytes digits;

	skip_spaces(text);
	digits = take_digits(text);
	skip_spaces(text);
	*number = (int) digits_value(digits);
	return digits.length > 0 && digits_value(digits) <= INT32_MAX;
}

static bool
is_word(PmBytes text, const char *word)
{
	return text.length == strlen(word) &&
		   strncasecmp((const char *) text.data, word, text.length) == 0;
}

static bool
parse_boolean(PmBytes text, PmInt128 *number)
{
	static const char *const words[] = {"f", "t",  "false", "true", "n",
										"y", "no", "yes",	"0",	"1"};

	for (int i = 0; i < pm_lengthof(words); i++)
		if (is_word(text, words[i]))
		{
			*number = i % 2;
			return true;
		}
	return false;
}

/* A fraction is dropped, and there need be no digits before it. */
static bool
parse_integer(PmCursor text, int bits, PmInt128 *number)
{
	bool	 negative = take_sign(&text);
	PmInt128 limit = (PmInt128) 1 << (bits - 1);

	if (at_end(&text))
		return false;
	*number = digits_value(take_digits(&text));
	if (negative)
		*number = -*number;
	if (take(&text, '.'))
		take_digits(&text);
	return at_end(&text) && *number >= -limit && *number < limit;
}

/* A number such as -12.5e3, taken apart. */
typedef struct Scientific
{
	bool	negative;
	PmBytes whole;
	PmBytes fraction;
	int64_t exponent;
} Scientific;

static bool
parse_scientific(PmCursor text, Scientific *number)
{
	*number = (Scientific){.negative = take_sign(&text)};
	number->whole = take_digits(&text);
	if (take(&text, '.'))
		number->fraction = take_digits(&text);
	if (take(&text, 'e') || take(&text, 'E'))
	{
		bool	 negative = take_sign(&text);
		PmInt128 exponent;

		if (!at_digit(&text))
			return false;
		exponent = digits_value(take_digits(&text));
		number->exponent =
			(int64_t) pm_min(exponent, INT32_MAX) * (negative ? -1 : 1);
	}
	return at_end(&text) && number->whole.length + number->fraction.length > 0;
}

/* A digit, counting from the first that is written; those not written are 0. */
static int
digit_at(const Scientific *number, int64_t position)
{
	int64_t in_fraction = position - (int64_t) number->whole.length;

	if (position < 0 || in_fraction >= (int64_t) number->fraction.length)
		return 0;
	return (in_fraction < 0 ? number->whole.data[position]
							: number->fraction.data[in_fraction]) -
		   '0';
}

/* Rounds half up, as BigDecimal does. */
static bool
parse_decimal(PmCursor text, const PmType *type, PmValue *value)
{
	PmInt128   limit = pm_power_of_ten(type->precision);
	PmInt128   unscaled = 0;
	Scientific number;
	int64_t	   kept;
	int64_t	   written;

	if (!parse_scientific(text, &number))
		return false;
	kept = (int64_t) number.whole.length + number.exponent + type->scale;
	written = (int64_t) (number.whole.length + number.fraction.length);
	for (int64_t i = 0;
		 i < pm_min(kept, written + MAX_DIGITS + 1) && unscaled < limit; i++)
		unscaled = unscaled < limit / 10 ? unscaled * 10 + digit_at(&number, i)
										 : limit;
	unscaled += digit_at(&number, kept) >= 5;
	*value = unscaled < limit
				 ? pm_number_value(number.negative ? -unscaled : unscaled)
				 : PM_NULL;
	return true;
}

/* Would Java take it for a finite float?  strtod() checks a hex one. */
static bool
is_float_syntax(const char *text)
{
	const char *digits = text + (*text == '+' || *text == '-');
	Scientific	number;

	if (strncasecmp(digits, "0x", 2) == 0)
		return strpbrk(digits, "pP") != NULL;
	return parse_scientific(pm_cursor(pm_cstring_bytes(text)), &number);
}

static bool
parse_float(PmCursor text, bool is_single, PmBuffer *scratch, PmInt128 *number)
{
	size_t		length;
	char	   *copy;
	char	   *end;
	const char *word;

	skip_spaces(&text);
	while (!at_end(&text) && text.end[-1] <= ' ')
		text.end--;
	length = pm_cursor_left(&text);
	if (length == 0)
		return false;
	scratch->length = 0;
	copy = memcpy(pm_buffer_reserve(scratch, length + 1), text.at, length);
	copy[length] = '\0';

	word = copy + (*copy == '+' || *copy == '-');
	if (strcmp(word, "NaN") != 0 && strcmp(word, "Infinity") != 0)
	{
		if (strchr("fFdD", copy[length - 1]))
			copy[--length] = '\0';
		if (!is_float_syntax(copy))
			return false;
	}
	*number =
		pm_double_encode(is_single ? strtof(copy, &end) : strtod(copy, &end));
	return end == copy + length;
}

/* A bare integer is taken as the stored number of a date or a time. */
static bool
is_numeric(PmCursor text)
{
	take(&text, '-');
	return take_digits(&text).length > 0 && at_end(&text);
}

/* A year, perhaps a month, perhaps a day, and anything after a space. */
static bool
parse_date(PmCursor text, PmInt128 *days)
{
	const uint8_t *space =
		at_end(&text) ? NULL : memchr(text.at, ' ', pm_cursor_left(&text));
	PmDate date = {.month = 1, .day = 1};
	int	   year;

	if (is_numeric(text))
		return parse_integer(text, 32, days);
	if (space != NULL && space > text.at)
		text.end = space;
	if (!take_int(&text, &year) ||
		(take(&text, '-') && !take_int(&text, &date.month)) ||
		(take(&text, '-') && !take_int(&text, &date.day)))
		return false;
	date.year = year;
	if (!at_end(&text) || year > 9999 || !pm_date_exists(date))
		return false;
	*days = pm_days_from_date(date);
	return true;
}

/* Milliseconds, rounded, where anything but a digit counts as 0. */
static int
take_millis(PmCursor *text)
{
	int millis = 0;

	skip_spaces(text);
	for (int unit = 100; unit > 0 && !at_end(text); unit /= 10, text->at++)
		millis += at_digit(text) ? unit * (*text->at - '0') : 0;
	millis += !at_end(text) && *text->at >= '5';
	text->at = text->end;
	return millis;
}

/* Hours, perhaps minutes, perhaps seconds, in the arithmetic of Java's int. */
static bool
parse_clock(PmCursor text, bool has_seconds, uint32_t *millis)
{
	int hour;
	int minute = 0;
	int second = 0;
	int fraction = 0;

	if (!take_int(&text, &hour) ||
		(take(&text, ':') && !take_int(&text, &minute)))
		return false;
	if (has_seconds && take(&text, ':'))
	{
		if (!take_int(&text, &second))
			return false;
		if (take(&text, '.'))
			fraction = take_millis(&text);
	}
	*millis = (((uint32_t) hour * 60 + minute) * 60 + second) * 1000 + fraction;
	return at_end(&text);
}

/* Paimon adds an offset such as +02:00, where it should subtract it. */
static bool
parse_time(PmCursor text, PmInt128 *millis)
{
	size_t		   length = pm_cursor_left(&text);
	const uint8_t *sign;
	uint32_t	   clock;
	uint32_t	   offset = 0;

	if (length == 0 || is_numeric(text))
		return parse_integer(text, 32, millis);
	sign = memchr(text.at, '-', length);
	if (sign == NULL)
		sign = memchr(text.at, '+', length);
	if (sign != NULL &&
		!parse_clock((PmCursor){sign + 1, text.end}, false, &offset))
		return false;
	if (!parse_clock((PmCursor){text.at, sign ? sign : text.end}, true, &clock))
		return false;
	*millis =
		(int32_t) (sign && *sign == '-' ? clock - offset : clock + offset);
	return true;
}

/*
 * Takes a part of a timestamp.  Java's pattern, such as "[MM][M]", lets it be
 * left out, and lets two digits be followed by the same number again.
 */
static bool
take_part(PmCursor *text, int min, int max, int *number)
{
	PmBytes digits = take_digits(text);

	*number = digits.length ? (int) digits_value(pm_bytes(
								  digits.data, pm_min(digits.length, 2)))
							: min;
	if (digits.length > 2 &&
		digits_value(pm_bytes(digits.data + 2, digits.length - 2)) != *number)
		return false;
	return *number >= min && *number <= max;
}

/* Nanoseconds of the day.  Only after a "T" may the seconds be left out. */
static bool
take_time_of_day(PmCursor *text, int64_t *nanos)
{
	bool	is_iso = take(text, 'T');
	PmBytes fraction = {0};
	int		hour;
	int		minute;
	int		second = 0;

	if (!(is_iso || take(text, ' ')) || !take_part(text, 0, 24, &hour) ||
		!take(text, ':') || !take_part(text, 0, 59, &minute))
		return false;
	if (!is_iso || !at_end(text))
	{
		if (!take(text, ':') || !take_part(text, 0, 59, &second))
			return false;
		if (take(text, '.'))
			fraction = take_digits(text);
	}
	*nanos = ((hour * 60 + minute) * 60 + second) * PM_NANOS_PER_SECOND +
			 fraction_value(fraction, 9);
	return fraction.length <= 9 && *nanos <= PM_NANOS_PER_DAY;
}

static bool
parse_local_timestamp(PmCursor text, int precision, PmInt128 *nanos)
{
	PmBytes year = take_digits(&text);
	PmDate	date = {.year = (int64_t) digits_value(year)};
	int64_t of_day = 0;

	if (year.length != 4 || date.year == 0 || !take(&text, '-') ||
		!take_part(&text, 1, 12, &date.month) || !take(&text, '-') ||
		!take_part(&text, 1, 31, &date.day))
		return false;
	if (!at_end(&text) && !take_time_of_day(&text, &of_day))
		return false;

	/* Java takes the 30th of February for the last day of that month. */
	while (!pm_date_exists(date))
		date.day--;
	*nanos = (PmInt128) pm_days_from_date(date) * PM_NANOS_PER_DAY + of_day -
			 of_day % pm_power_of_ten(9 - precision);
	return at_end(&text);
}

static bool
parse_timestamp(PmCursor text, const PmType *type, const char *zone,
				PmInt128 *stored)
{
	PmInt128 nanos;

	if (type->kind == PM_TIMESTAMP && is_numeric(text))
	{
		/* It counts from 1970, in the unit of the precision. */
		if (type->precision % 3 != 0 || !parse_integer(text, 64, &nanos))
			return false;
		nanos *= pm_power_of_ten(9 - type->precision);
	}
	else if (!parse_local_timestamp(text, type->precision, &nanos))
		return false;
	if (type->kind == PM_TIMESTAMP_LTZ)
		nanos = pm_local_to_instant(zone, nanos);
	*stored = pm_timestamp_stored(type, nanos);
	return true;
}

bool
pm_java_parse(PmBytes text, const PmType *type, const char *zone,
			  PmBuffer *scratch, PmValue *value)
{
	PmCursor cursor = pm_cursor(text);

	*value = pm_number_value(0);
	switch (type->kind)
	{
		case PM_BOOLEAN:
			return parse_boolean(text, &value->number);
		case PM_TINYINT:
		case PM_SMALLINT:
		case PM_INT:
		case PM_BIGINT:
			return parse_integer(cursor, pm_integer_bits(type), &value->number);
		case PM_FLOAT:
		case PM_DOUBLE:
			return parse_float(cursor, type->kind == PM_FLOAT, scratch,
							   &value->number);
		case PM_DECIMAL:
			return parse_decimal(cursor, type, value);
		case PM_DATE:
			return parse_date(cursor, &value->number);
		case PM_TIME:
			if (!parse_time(cursor, &value->number))
				return false;
			value->number *= 1000;
			return true;
		case PM_TIMESTAMP:
		case PM_TIMESTAMP_LTZ:
			return parse_timestamp(cursor, type, zone, &value->number);
		default:
			return false;
	}
}
