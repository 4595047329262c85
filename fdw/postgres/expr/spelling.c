/*
 * spelling.c
 *		Finds a uuid or an enum among the strings or bytes that spell it.
 *
 * An enum has one spelling, and so has a uuid in bytes.  A uuid in a string has
 * many: in any case, in braces, and with hyphens after any fourth digit.  So
 * each string has to be read, but only those that start with the right four
 * digits or with a brace, by which files and pages are skipped.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/uuid.h"

#include "postgres/expr/spelling.h"
#include "postgres/host.h"

#define PREFIX_DIGITS 4

/* A longer list would spend more on its prefixes than they save. */
#define MAX_PREFIXED_UUIDS 8

typedef struct SortedUuids
{
	pg_uuid_t *items;
	int		   count;
} SortedUuids;

typedef PM_ARRAY(const PmPredicate *) Predicates;

bool
paimon_can_find_spellings(const PaimonColumn *column, Oid function)
{
	return column->is_parsed &&
		   (function == F_UUID_EQ || function == F_ENUM_EQ);
}

static int
hex_value(uint8 digit)
{
	uint8 letter = digit | 0x20;

	if (digit >= '0' && digit <= '9')
		return digit - '0';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* As uuid_in, which cannot be had without its errors before PostgreSQL 16. */
static bool
read_uuid(PmBytes text, pg_uuid_t *uuid)
{
	const uint8 *at = text.data;
	size_t		 left = text.length;

	if (left >= 2 && at[0] == '{' && at[left - 1] == '}')
	{
		at++;
		left -= 2;
	}
	for (int i = 0; i < UUID_LEN; i++)
	{
		size_t taken;

		if (left < 2 || hex_value(at[0]) < 0 || hex_value(at[1]) < 0)
			return false;
		uuid->data[i] = (uint8) (hex_value(at[0]) * 16 + hex_value(at[1]));
		taken =
			i % 2 == 1 && i < UUID_LEN - 1 && left > 2 && at[2] == '-' ? 3 : 2;
		at += taken;
		left -= taken;
	}
	return left == 0;
}

static int
compare_uuids(const void *a, const void *b)
{
	return memcmp(a, b, UUID_LEN);
}

static bool
is_among_uuids(void *argument, const PmValue *value)
{
	const SortedUuids *uuids = argument;
	pg_uuid_t		   uuid;

	return read_uuid(value->bytes, &uuid) &&
		   bsearch(&uuid, uuids->items, uuids->count, UUID_LEN,
				   compare_uuids) != NULL;
}

/* Adds the uuid's leading digits in every mix of cases. */
static void
add_prefixes(PmArena *arena, Predicates *prefixes, int number,
			 const pg_uuid_t *uuid)
{
	char digits[PREFIX_DIGITS + 1];

	snprintf(digits, sizeof(digits), "%02x%02x", uuid->data[0], uuid->data[1]);
	for (int capitals = 0; capitals < 1 << PREFIX_DIGITS; capitals++)
	{
		char prefix[PREFIX_DIGITS];
		bool is_new = true;

		for (int i = 0; i < PREFIX_DIGITS; i++)
		{
			bool is_capital = (capitals >> i & 1) != 0;

			prefix[i] =
				(char) (is_capital ? pg_ascii_toupper(digits[i]) : digits[i]);
			is_new &= !is_capital || prefix[i] != digits[i];
		}
		if (is_new)
			*PM_PUSH(arena, *prefixes) = pm_prefix(
				arena, number, pm_bytes(prefix, PREFIX_DIGITS), false);
	}
}

static const PmPredicate *
uuid_text_predicate(PmArena *arena, int number, const Datum *datums, int count)
{
	SortedUuids		  *uuids = pm_new(arena, SortedUuids);
	Predicates		   prefixes = {0};
	const PmPredicate *exact;

	*uuids = (SortedUuids){pm_new_array(arena, pg_uuid_t, count), count};
	for (int i = 0; i < count; i++)
		uuids->items[i] = *DatumGetUUIDP(datums[i]);
	qsort(uuids->items, count, UUID_LEN, compare_uuids);
	exact = pm_callback(arena, number, PM_STORAGE_BYTES, is_among_uuids, uuids);
	if (count > MAX_PREFIXED_UUIDS)
		return exact;

	*PM_PUSH(arena, prefixes) =
		pm_prefix(arena, number, pm_cstring_bytes("{"), false);
	for (int i = 0; i < count; i++)
		add_prefixes(arena, &prefixes, number, &uuids->items[i]);
	return pm_and2(arena, pm_or(arena, prefixes.count, prefixes.items), exact);
}

static PmBytes
only_spelling(const PaimonColumn *column, Datum datum)
{
	if (column->typid == UUIDOID)
		return pm_bytes(DatumGetUUIDP(datum)->data, UUID_LEN);
	return pm_cstring_bytes(
		paimon_to_utf8(DatumGetCString(DirectFunctionCall1(enum_out, datum))));
}

const PmPredicate *
paimon_spelling_predicate(const PaimonColumn *column, int number,
						  const Datum *datums, int count)
{
	PmArena	 *arena = paimon_arena(CurrentMemoryContext);
	PmBuilder spellings;
	PmVector  vector;

	Assert(column->is_parsed);
	if (count == 0)
		return pm_constant(false);
	if (column->typid == UUIDOID && pm_type_is_string(column->source.type))
		return uuid_text_predicate(arena, number, datums, count);

	pm_builder_init(&spellings, arena, PM_STORAGE_BYTES);
	for (int i = 0; i < count; i++)
	{
		PmValue value = pm_bytes_value(only_spelling(column, datums[i]));

		pm_builder_add(&spellings, &value);
	}
	vector = pm_builder_vector(&spellings);
	return pm_set(arena, 1, &number, &vector, count, false);
}
