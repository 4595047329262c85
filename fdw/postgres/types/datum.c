/*
 * datum.c
 *		Turns Paimon's values into Datums of the type that a column declares.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "base/types/packed.h"
#include "base/codec/utf8.h"
#include "postgres/types/datum.h"
#include "postgres/host.h"

/* Whatever their precision, Paimon keeps the milliseconds of times. */
#define MIN_STORED_PRECISION 3

typedef struct DomainState
{
	void		 *checks;
	MemoryContext context;
} DomainState;

static inline Datum
make(const PaimonConverter *converter, const PmValue *value,
	 const PaimonOrigin *origin)
{
	return converter->make(converter, value, origin);
}

static pm_noreturn void
report_range(Oid typid)
{
	bool is_integer = typid == INT2OID || typid == INT4OID || typid == INT8OID;

	ereport(ERROR,
			errcode(is_integer ? ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE
							   : ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("%s out of range", is_integer		 ? format_type_be(typid)
									  : typid == DATEOID ? "date"
									  : typid == TIMEOID ? "time"
														 : "timestamp"));
}

/* The Datum of an integer, a date or a time is the number itself. */
static Datum
make_number(const PaimonConverter *converter, const PmValue *value,
			const PaimonOrigin *origin)
{
	PmInt128 number = value->number;

	if (pm_type_storage(converter->type) == PM_STORAGE_INT128)
		number = pm_floor_div128(number, 1000);
	number -= converter->epoch;
	if (unlikely(number < converter->min || number > converter->max))
		report_range(converter->typid);
	return Int64GetDatum((int64) number);
}

static Datum
make_boolean(const PaimonConverter *converter, const PmValue *value,
			 const PaimonOrigin *origin)
{
	return BoolGetDatum(value->number != 0);
}

static Datum
make_double(const PaimonConverter *converter, const PmValue *value,
			const PaimonOrigin *origin)
{
	return Float8GetDatum(pm_double_decode((int64) value->number));
}

static Datum
make_real(const PaimonConverter *converter, const PmValue *value,
		  const PaimonOrigin *origin)
{
	double number = pm_double_decode((int64) value->number);

	if (converter->type->kind == PM_FLOAT)
		return Float4GetDatum((float4) number);
	return DirectFunctionCall1(dtof, Float8GetDatum(number));
}

static Datum
make_numeric(const PaimonConverter *converter, const PmValue *value,
			 const PaimonOrigin *origin)
{
	return paimon_numeric(value->number, converter->type->scale);
}

static inline Datum
varlena_of(PmBytes bytes)
{
	char *datum =
		pm_alloc(paimon_arena(CurrentMemoryContext), VARHDRSZ + bytes.length);

	SET_VARSIZE(datum, VARHDRSZ + bytes.length);
	if (bytes.length > 0)
		memcpy(datum + VARHDRSZ, bytes.data, bytes.length);
	return PointerGetDatum(datum);
}

static Datum
make_bytea(const PaimonConverter *converter, const PmValue *value,
		   const PaimonOrigin *origin)
{
	return varlena_of(value->bytes);
}

static PmBytes
repair_text(PmBytes bytes, const PaimonOrigin *origin)
{
	PmBuffer repaired = pm_buffer(paimon_arena(CurrentMemoryContext));

	if (!origin->column->converter->replaces_text)
		ereport(
			ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
			origin->path
				? errmsg("invalid text in column \"%s\" of file \"%s\"",
						 origin->column->name, paimon_printable(origin->path))
				: errmsg("invalid text in column \"%s\"", origin->column->name),
			errdetail("A string holds a NUL or bytes that are not UTF-8."),
			errhint(
				"Set the option \"invalid_text\" to \"replace\", or declare the column as bytea."));
	pm_utf8_repair(bytes, &repaired);
	return pm_buffer_bytes(&repaired);
}

PmBytes
paimon_server_text(PmBytes bytes, const PaimonOrigin *origin)
{
	const char *converted;

	if (unlikely(pm_utf8_valid_prefix(bytes) != bytes.length))
		bytes = repair_text(bytes, origin);
	if (likely(GetDatabaseEncoding() == PG_UTF8))
		return bytes;
	converted = pg_any_to_server((const char *) bytes.data, (int) bytes.length,
								 PG_UTF8);
	return converted == (const char *) bytes.data ? bytes
												  : pm_cstring_bytes(converted);
}

static Datum
make_text(const PaimonConverter *converter, const PmValue *value,
		  const PaimonOrigin *origin)
{
	return varlena_of(paimon_server_text(value->bytes, origin));
}

/* Unlike an assignment it cuts no trailing blanks, so filters stay exact. */
static Datum
make_varchar(const PaimonConverter *converter, const PmValue *value,
			 const PaimonOrigin *origin)
{
	PmBytes bytes = paimon_server_text(value->bytes, origin);
	int		limit = converter->typmod - VARHDRSZ;

	if (bytes.length > (size_t) limit &&
		pg_mbstrlen_with_len((const char *) bytes.data, (int) bytes.length) >
			limit)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				errmsg("value too long for type character varying(%d)", limit));
	return varlena_of(bytes);
}

static Datum
make_modified(const PaimonConverter *converter, const PmValue *value,
			  const PaimonOrigin *origin)
{
	return DirectFunctionCall3(
		converter->modify, make(converter->inner, value, origin),
		Int32GetDatum(converter->typmod), BoolGetDatum(false));
}

static Datum
make_domain(const PaimonConverter *converter, const PmValue *value,
			const PaimonOrigin *origin)
{
	Datum datum = make(converter->inner, value, origin);

	domain_check(datum, false, converter->typid, &converter->domain->checks,
				 converter->domain->context);
	return datum;
}

static Datum
make_array(const PaimonConverter *converter, const PmValue *value,
		   const PaimonOrigin *origin)
{
	const PaimonConverter *element = converter->inner;
	PmStorage			   storage = pm_type_storage(element->type);
	PmArena				  *arena = paimon_arena(CurrentMemoryContext);
	PmCursor			   items = pm_cursor(value->bytes);
	PM_ARRAY(Datum)		   datums = {0};
	PM_ARRAY(bool)		   nulls = {0};
	int					   lower_bound = 1;

	while (pm_cursor_left(&items) > 0)
	{
		PmValue item = pm_unpack(&items, storage);
		Datum	datum = item.is_null ? (Datum) 0 : make(element, &item, origin);

		*PM_PUSH(arena, datums) = datum;
		*PM_PUSH(arena, nulls) = item.is_null;
	}
	return PointerGetDatum(construct_md_array(
		datums.items, nulls.items, 1, &datums.count, &lower_bound,
		element->typid, converter->element_length, converter->element_by_value,
		converter->element_align));
}

/* Moves a converter inside a new one, which does something to its Datums. */
static void
wrap(PaimonConverter *converter, PaimonMaker outer)
{
	PaimonConverter *inner = palloc(sizeof(PaimonConverter));

	*inner = *converter;
	converter->make = outer;
	converter->inner = inner;
}

static void
apply_typmod(PaimonConverter *converter, PGFunction modify, bool is_faithful)
{
	wrap(converter, make_modified);
	converter->modify = modify;
	converter->is_faithful = is_faithful;
}

static void
use_number(PaimonConverter *converter, int64 min, int64 max, int64 epoch)
{
	converter->make = make_number;
	converter->min = min;
	converter->max = max;
	converter->epoch = epoch;
}

static void
use_numeric(PaimonConverter *converter)
{
	const PmType *type = converter->type;
	int			  precision = paimon_typmod_precision(converter->typmod);
	int			  scale = paimon_typmod_scale(converter->typmod);

	converter->make = make_numeric;
	if (converter->typmod >= 0 &&
		(scale != type->scale || precision < type->precision))
		apply_typmod(converter, numeric, scale >= type->scale);
}

static void
use_time(PaimonConverter *converter, PGFunction round)
{
	if (converter->typid == TIMEOID)
		use_number(converter, 0, USECS_PER_DAY, 0);
	else
		use_number(converter, MIN_TIMESTAMP, END_TIMESTAMP - 1,
				   PAIMON_EPOCH_MICROS);
	if (converter->typmod >= 0 &&
		converter->typmod <
			Min(Max(converter->type->precision, MIN_STORED_PRECISION),
				MAX_TIMESTAMP_PRECISION))
		apply_typmod(converter, round, false);
}

static void
use_text(PaimonConverter *converter)
{
	bool has_length = converter->typmod >= VARHDRSZ;

	converter->make =
		converter->typid == VARCHAROID && has_length ? make_varchar : make_text;
	converter->is_faithful =
		GetDatabaseEncoding() == PG_UTF8 && converter->typid != BPCHAROID;
	if (converter->typid == BPCHAROID && has_length)
		apply_typmod(converter, bpchar, false);
}

static bool
use_array(PaimonConverter *converter)
{
	const PmType *type = converter->type;
	Oid			  element = get_element_type(converter->typid);

	if (type->kind != PM_ARRAY && type->kind != PM_VECTOR)
		return false;
	converter->make = make_array;
	converter->inner = paimon_converter(type->fields[0].type, element,
										converter->typmod, false);
	get_typlenbyvalalign(element, &converter->element_length,
						 &converter->element_by_value,
						 &converter->element_align);

	/* An array whose elements are arrays is not one of more dimensions. */
	return converter->inner != NULL &&
		   (!pm_type_is_packed(converter->inner->type) || element == JSONBOID ||
			element == JSONOID);
}

static bool
use_domain(PaimonConverter *converter)
{
	int32 typmod = -1;
	Oid	  base = getBaseTypeAndTypmod(converter->typid, &typmod);

	converter->inner = paimon_converter(converter->type, base, typmod, false);
	if (converter->inner == NULL)
		return false;
	converter->make = make_domain;
	converter->is_faithful = converter->inner->is_faithful &&
							 !paimon_domain_has_constraints(converter->typid);
	converter->domain = palloc0(sizeof(DomainState));
	converter->domain->context = CurrentMemoryContext;
	return true;
}

/* Returns false if the declared type cannot read Paimon's. */
static bool
choose_maker(PaimonConverter *converter)
{
	const PmType *type = converter->type;

	switch (converter->typid)
	{
		case BOOLOID:
			converter->make = make_boolean;
			return type->kind == PM_BOOLEAN;
		case INT2OID:
			use_number(converter, PG_INT16_MIN, PG_INT16_MAX, 0);
			return pm_type_is_integer(type);
		case INT4OID:
			use_number(converter, PG_INT32_MIN, PG_INT32_MAX, 0);
			return pm_type_is_integer(type);
		case INT8OID:
			use_number(converter, PG_INT64_MIN, PG_INT64_MAX, 0);
			return pm_type_is_integer(type);
		case FLOAT4OID:
			converter->make = make_real;
			converter->is_faithful = type->kind == PM_FLOAT;
			return pm_type_is_float(type);
		case FLOAT8OID:
			converter->make = make_double;
			return pm_type_is_float(type);
		case NUMERICOID:
			if (pm_type_is_string(type))
				return paimon_use_parser(converter);
			use_numeric(converter);
			return type->kind == PM_DECIMAL;
		case DATEOID:
			if (pm_type_is_string(type))
				return paimon_use_parser(converter);
			use_number(converter, DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE,
					   DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1,
					   PAIMON_EPOCH_DAYS);
			return type->kind == PM_DATE;
		case TIMEOID:
			use_time(converter, time_scale);
			return type->kind == PM_TIME;
		case TIMESTAMPOID:
			use_time(converter, timestamp_scale);
			return type->kind == PM_TIMESTAMP;
		case TIMESTAMPTZOID:
			use_time(converter, timestamptz_scale);
			return type->kind == PM_TIMESTAMP_LTZ;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			use_text(converter);
			return pm_type_is_string(type);
		case BYTEAOID:
			converter->make = make_bytea;
			return type->kind >= PM_CHAR && !pm_type_is_packed(type);
		case JSONBOID:
			converter->make = paimon_make_jsonb;
			return pm_type_is_packed(type) || paimon_use_parser(converter);
		default:
			if (get_typtype(converter->typid) == TYPTYPE_DOMAIN)
				return use_domain(converter);
			return type_is_array(converter->typid)
					   ? use_array(converter)
					   : paimon_use_parser(converter);
	}
}

static PaimonShortcut
shortcut_of(const PaimonConverter *converter)
{
	if (converter->make == make_number &&
		pm_type_storage(converter->type) == PM_STORAGE_INT64)
		return PAIMON_SHORTCUT_NUMBER;
	if (converter->make == make_double)
		return PAIMON_SHORTCUT_DOUBLE;
	if (converter->make == make_numeric)
		return PAIMON_SHORTCUT_NUMERIC;
	if (converter->make == make_text && converter->is_faithful)
		return PAIMON_SHORTCUT_TEXT;
	return converter->make == make_bytea ? PAIMON_SHORTCUT_BYTEA
										 : PAIMON_SHORTCUT_NONE;
}

PaimonConverter *
paimon_converter(const PmType *type, Oid typid, int32 typmod, bool replace_text)
{
	PaimonConverter *converter = palloc(sizeof(PaimonConverter));

	*converter = (PaimonConverter){.type = type,
								   .typid = typid,
								   .typmod = typmod,
								   .is_faithful = true,
								   .replaces_text = replace_text};
	if (!choose_maker(converter))
		return NULL;
	converter->shortcut = shortcut_of(converter);
	return converter;
}

void
paimon_natural_converter(PaimonConverter *converter, const PmType *type)
{
	int32 typmod;

	*converter = (PaimonConverter){.type = type, .typmod = -1};
	paimon_natural_type(type, &converter->typid, &typmod);
	choose_maker(converter);
}

static void
name_origin(void *argument)
{
	const PaimonOrigin *origin = argument;

	if (origin->path != NULL)
		errcontext("column \"%s\" in file \"%s\"", origin->column->name,
				   paimon_printable(origin->path));
	else
		errcontext("column \"%s\"", origin->column->name);
}

Datum
paimon_datum(const PaimonColumn *column, const PmValue *value, const char *path)
{
	PaimonOrigin		 origin = {column, path};
	ErrorContextCallback context = {error_context_stack, name_origin, &origin};
	Datum				 datum;

	Assert(!value->is_null);
	error_context_stack = &context;
	datum = make(column->converter, value, &origin);
	error_context_stack = context.previous;
	return datum;
}

Datum
paimon_vector_datum(const PaimonColumn *column, const PmVector *vector, int row,
					const char *path)
{
	const PaimonConverter *converter = column->converter;
	PmValue				   value;
	Datum				   datum;

	Assert(!pm_vector_is_null(vector, row));
	if (converter->shortcut == PAIMON_SHORTCUT_NUMBER &&
		paimon_number_datum(converter, vector->int64s[row], &datum))
		return datum;
	if (converter->shortcut == PAIMON_SHORTCUT_NUMERIC)
		return paimon_numeric(pm_vector_number(vector, row),
							  converter->type->scale);
	if (converter->shortcut == PAIMON_SHORTCUT_TEXT)
	{
		PmBytes bytes = pm_vector_bytes(vector, row);

		if (pm_utf8_valid_prefix(bytes) == bytes.length)
			return varlena_of(bytes);
	}
	value = pm_vector_value(vector, row);
	return paimon_datum(column, &value, path);
}
