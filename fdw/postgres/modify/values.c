/*
 * values.c
 *		From PostgreSQL's types and Datums to Paimon's types and values.
 *
 * Nothing is rounded or cut on the way.  A value is written so that it reads
 * back the same, or else it is refused.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/float.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/codec/utf8.h"
#include "base/limits.h"
#include "base/types/packed.h"
#include "format/variant.h"
#include "postgres/host.h"
#include "postgres/modify/values.h"
#include "postgres/options/binding.h"
#include "postgres/types/datum.h"

#define MAX_DECIMAL_DIGITS 38
#define MILLI_PRECISION	   3
#define MICROS_PER_MILLI   1000

/* These keep a page that ends in such a value within what a reader accepts. */
#define MAX_VALUE_SIZE (100 * PM_MB)
#define MAX_ELEMENTS   (PM_MAX_PAGE_ROWS / 2)

/* Turns the Datums of one type, which is no domain, into values of another. */
typedef struct Encoder
{
	const PmType   *type;
	Oid				typid;
	int32			typmod;
	FmgrInfo	   *output;	 /* of a type that is kept as its text */
	pg_tz		   *utc;	 /* likewise */
	struct Encoder *element; /* of an array */
	int16			length;
	bool			by_value;
	char			align;
} Encoder;

typedef struct FieldEncoder
{
	AttrNumber attnum; /* or 0, if the foreign table lacks the field */
	Encoder	  *encoder;
} FieldEncoder;

struct PaimonRowEncoder
{
	Relation		rel;
	const PmSchema *schema;
	FieldEncoder   *fields;
	int				position; /* of the field being encoded, for errors */
};

static PmType
decimal_type(int32 typmod)
{
	int precision = paimon_typmod_precision(typmod);
	int scale = paimon_typmod_scale(typmod);

	/* Only text keeps every digit of the others, and each value's own scale. */
	if (typmod < VARHDRSZ || precision > MAX_DECIMAL_DIGITS || scale < 0 ||
		scale > precision)
		return *pm_type_simple(PM_VARCHAR);
	return (PmType){PM_DECIMAL, .precision = precision, .scale = scale};
}

static pm_noreturn void
refuse_type(Oid typid)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("Paimon has no type for %s", format_type_be(typid)));
}

/* Does the text that output_text makes read back alike in every session? */
static bool
has_exact_text(Oid typid)
{
	Oid input;
	Oid parameter;

	if (type_is_multirange(typid))
		return has_exact_text(get_multirange_range(typid));
	if (type_is_range(typid))
		return has_exact_text(getBaseType(get_range_subtype(typid)));
	getTypeInputInfo(typid, &input, &parameter);
	return func_volatile(input) == PROVOLATILE_IMMUTABLE ||
		   type_is_enum(typid) || typid == INTERVALOID || typid == TIMETZOID ||
		   typid == DATEOID || typid == TIMESTAMPOID || typid == TIMESTAMPTZOID;
}

static bool
is_text_or_bytes(Oid typid)
{
	return typid == TEXTOID || typid == VARCHAROID || typid == BPCHAROID ||
		   typid == BYTEAOID;
}

static PmType
plain_type(Oid typid, int32 typmod)
{
	int digits = typmod < 0 ? MAX_TIMESTAMP_PRECISION : typmod;

	switch (typid)
	{
		case BOOLOID:
			return (PmType){PM_BOOLEAN};
		case INT2OID:
			return (PmType){PM_SMALLINT};
		case INT4OID:
			return (PmType){PM_INT};
		case INT8OID:
			return (PmType){PM_BIGINT};
		case FLOAT4OID:
			return (PmType){PM_FLOAT};
		case FLOAT8OID:
			return (PmType){PM_DOUBLE};
		case NUMERICOID:
			return decimal_type(typmod);
		case DATEOID:
			return (PmType){PM_DATE};
		case TIMEOID:
			return (PmType){PM_TIME, .precision = Min(digits, MILLI_PRECISION)};
		case TIMESTAMPOID:
			return (PmType){PM_TIMESTAMP, .precision = digits};
		case TIMESTAMPTZOID:
			return (PmType){PM_TIMESTAMP_LTZ, .precision = digits};
		case VARCHAROID:
		case BPCHAROID:
		case TEXTOID:
			if (typmod <= VARHDRSZ)
				return *pm_type_simple(PM_VARCHAR);
			return (PmType){typid == BPCHAROID ? PM_CHAR : PM_VARCHAR,
							.precision = typmod - VARHDRSZ};
		case BYTEAOID:
			return *pm_type_simple(PM_VARBINARY);
		case JSONBOID:
			return (PmType){PM_VARIANT};
		default:
			if (!has_exact_text(typid))
				refuse_type(typid);
			return *pm_type_simple(PM_VARCHAR);
	}
}

static PmType *
type_of(Oid typid, int32 typmod)
{
	Oid		 base = getBaseTypeAndTypmod(typid, &typmod);
	PmType	*type = palloc(sizeof(PmType));
	PmField *element;

	if (!OidIsValid(get_element_type(base)))
	{
		*type = plain_type(base, typmod);
		return type;
	}
	element = palloc(sizeof(PmField));
	*element =
		(PmField){-1, "element", type_of(get_element_type(base), typmod)};
	if (pm_type_is_packed(element->type))
		refuse_type(base);
	*type = (PmType){PM_ARRAY, .nfields = 1, .fields = element};
	return type;
}

static void
name_attribute(void *attribute)
{
	errcontext("column \"%s\"",
			   NameStr(((Form_pg_attribute) attribute)->attname));
}

PmField
paimon_field_of(Relation rel, AttrNumber attnum)
{
	Oid				  relid = RelationGetRelid(rel);
	Form_pg_attribute attribute =
		TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	PaimonColumnOptions	 options = paimon_column_options(relid, attnum);
	ErrorContextCallback context = {error_context_stack, name_attribute,
									attribute};
	PmType				*type;

	error_context_stack = &context;
	if (options.field_path != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"a column with the option \"field_path\" cannot be created"));
	type = type_of(attribute->atttypid, attribute->atttypmod);
	error_context_stack = context.previous;
	type->not_null = attribute->attnotnull;
	return (PmField){
		-1,
		options.column_name
			? options.column_name
			: paimon_to_utf8(pstrdup(NameStr(attribute->attname))),
		type, paimon_to_utf8(GetComment(relid, RelationRelationId, attnum))};
}

static pm_noreturn void
report_value(const PmType *type, int sqlstate, const char *reason)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("value cannot be stored in Paimon type %s",
				   pm_type_name(paimon_arena(CurrentMemoryContext), type)),
			errdetail_internal("%s", reason));
}

static inline int64
encode_integer(const PmType *type, int64 number)
{
	int unused = 64 - pm_integer_bits(type);

	if (unlikely((int64) ((uint64) number << unused) >> unused != number))
		report_value(type, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					 "It is out of range.");
	return number;
}

static int64
encode_float(const PmType *type, double number)
{
	int64 encoded = pm_double_encode(number);

	if (type->kind == PM_FLOAT && pm_double_encode((float) number) != encoded)
		report_value(type, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					 "It needs double precision.");
	return encoded;
}

static PmInt128
encode_decimal(const PmType *type, Datum numeric)
{
	PmInt128 limit = pm_power_of_ten(type->precision);
	PmInt128 unscaled;

	if (!paimon_numeric_unscaled(numeric, type->scale, &unscaled) ||
		unscaled >= limit || unscaled <= -limit)
		report_value(type, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					 "It is not a finite number, or has too many digits.");
	return unscaled;
}

static pm_noreturn void
report_time_range(const PmType *type)
{
	report_value(type, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
				 "It is infinite, or out of range.");
}

/* Whatever their precision, times and coarse timestamps keep milliseconds. */
static int64
encode_time(const PmType *type, int64 micros)
{
	if (type->kind == PM_TIME
			? micros >= USECS_PER_DAY
			: TIMESTAMP_NOT_FINITE(micros) ||
				  __builtin_add_overflow(micros, PAIMON_EPOCH_MICROS, &micros))
		report_time_range(type);
	if ((type->kind == PM_TIME || type->precision <= MILLI_PRECISION) &&
		micros % MICROS_PER_MILLI != 0)
		report_value(
			type, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
			"It has a fraction of a millisecond. A column with a precision of 3 would round it.");
	return micros;
}

static PmBytes
utf8_bytes(const char *text, int length)
{
	const char *converted = GetDatabaseEncoding() == PG_UTF8
								? text
								: pg_server_to_any(text, length, PG_UTF8);

	return converted == text ? pm_bytes(text, length)
							 : pm_cstring_bytes(converted);
}

/* The settings that a type's text can depend on. */
typedef struct TextStyle
{
	int	   dates;
	int	   intervals;
	int	   float_digits;
	pg_tz *zone;
} TextStyle;

static TextStyle
swap_style(TextStyle style)
{
	TextStyle old = {DateStyle, IntervalStyle, extra_float_digits,
					 session_timezone};

	DateStyle = style.dates;
	IntervalStyle = style.intervals;
	extra_float_digits = style.float_digits;
	session_timezone = style.zone;
	return old;
}

/* A value has one text in all sessions, since it may be a key. */
static PmBytes
output_text(const Encoder *encoder, Datum datum)
{
	TextStyle session = swap_style(
		(TextStyle){USE_ISO_DATES, INTSTYLE_ISO_8601, 1, encoder->utc});
	char *text;

	PG_TRY();
	{
		text = OutputFunctionCall(encoder->output, datum);
	}
	PG_FINALLY();
	{
		swap_style(session);
	}
	PG_END_TRY();
	return utf8_bytes(text, (int) strlen(text));
}

static PmBytes
encode_bytes(const Encoder *encoder, Datum datum)
{
	const PmType *type = encoder->type;
	PmBytes		  bytes;

	if (encoder->output != NULL)
		bytes = output_text(encoder, datum);
	else
	{
		struct varlena *whole = PG_DETOAST_DATUM_PACKED(datum);

		bytes = pm_bytes(VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
		if (encoder->typid != BYTEAOID)
			bytes = utf8_bytes((const char *) bytes.data, (int) bytes.length);
		else if (pm_type_is_string(type) &&
				 pm_utf8_valid_prefix(bytes) != bytes.length)
			report_value(type, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
						 "It is not text in UTF-8.");
	}
	if (unlikely(bytes.length > (size_t) type->precision) &&
		(!pm_type_is_string(type) ||
		 (size_t) pm_utf8_length(bytes) > (size_t) type->precision))
		report_value(type, ERRCODE_STRING_DATA_RIGHT_TRUNCATION,
					 "It is too long.");
	return bytes;
}

static void
write_number(PmVariantWriter *writer, Datum numeric)
{
	PmType	 type = {PM_DECIMAL, .scale = paimon_numeric_scale(numeric)};
	PmValue	 value = {0};
	PmInt128 limit = pm_power_of_ten(MAX_DECIMAL_DIGITS);

	if (type.scale > MAX_DECIMAL_DIGITS ||
		!paimon_numeric_unscaled(numeric, type.scale, &value.number) ||
		value.number >= limit || value.number <= -limit)
		report_value(pm_type_simple(PM_VARIANT),
					 ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					 "It holds a number of more than 38 digits.");
	type.precision = Max(type.scale, 1);
	while (value.number / pm_power_of_ten(type.precision) != 0)
		type.precision++;
	if (type.scale == 0 && value.number == (int64) value.number)
		type = (PmType){PM_BIGINT};
	pm_variant_write_scalar(writer, &type, &value);
}

static void write_container(PmVariantWriter *writer, JsonbContainer *container,
							int depth);

static void
write_json(PmVariantWriter *writer, const JsonbValue *json, int depth)
{
	PmValue value = PM_NULL;

	if (json->type == jbvBinary)
		write_container(writer, json->val.binary.data, depth + 1);
	else if (json->type == jbvNumeric)
		write_number(writer, NumericGetDatum(json->val.numeric));
	else if (json->type == jbvString)
	{
		value = pm_bytes_value(
			utf8_bytes(json->val.string.val, json->val.string.len));
		pm_variant_write_scalar(writer, pm_type_simple(PM_VARCHAR), &value);
	}
	else
	{
		if (json->type == jbvBool)
			value = pm_number_value(json->val.boolean);
		pm_variant_write_scalar(writer, pm_type_simple(PM_BOOLEAN), &value);
	}
}

static void
write_container(PmVariantWriter *writer, JsonbContainer *container, int depth)
{
	JsonbIterator	  *members = JsonbIteratorInit(container);
	JsonbIteratorToken token;
	JsonbValue		   member;
	int				   begun;

	if (JsonbExtractScalar(container, &member))
	{
		write_json(writer, &member, depth);
		return;
	}
	if (depth >= PM_MAX_DEPTH)
		report_value(pm_type_simple(PM_VARIANT), ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 "It is nested too deeply.");
	begun = pm_variant_begin(writer);
	while ((token = JsonbIteratorNext(&members, &member, true)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_KEY)
			pm_variant_next_field(writer, utf8_bytes(member.val.string.val,
													 member.val.string.len));
		else if (token == WJB_ELEM)
			pm_variant_next_element(writer);
		if (token == WJB_ELEM || token == WJB_VALUE)
			write_json(writer, &member, depth);
	}
	pm_variant_end(writer, begun,
				   JsonContainerIsObject(container) ? PM_VARIANT_OBJECT
													: PM_VARIANT_ARRAY);
}

static PmBytes
encode_variant(Datum datum)
{
	PmArena			*arena = paimon_arena(CurrentMemoryContext);
	PmVariantWriter *writer = pm_variant_writer_create(arena);
	PmBuffer		 packed = pm_buffer(arena);

	write_container(writer, &DatumGetJsonbP(datum)->root, 1);
	pm_variant_finish(writer, &packed);
	return pm_buffer_bytes(&packed);
}

static void encode_element(const Encoder *encoder, Datum datum, PmValue *value);

static PmBytes
encode_array(const Encoder *encoder, Datum datum)
{
	const Encoder *element = encoder->element;
	ArrayType	  *array = DatumGetArrayTypeP(datum);
	PmBuffer	   packed = pm_buffer(paimon_arena(CurrentMemoryContext));
	Datum		  *items;
	bool		  *nulls;
	int			   count;

	if (ARR_NDIM(array) > 1 ||
		(ARR_NDIM(array) == 1 && ARR_LBOUND(array)[0] != 1))
		report_value(encoder->type, ERRCODE_ARRAY_SUBSCRIPT_ERROR,
					 "An array must have one dimension, which starts at 1.");
	deconstruct_array(array, ARR_ELEMTYPE(array), element->length,
					  element->by_value, element->align, &items, &nulls,
					  &count);
	if (count > MAX_ELEMENTS)
		report_value(encoder->type, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 "It has more than 16 million elements.");
	for (int i = 0; i < count; i++)
	{
		PmValue item = PM_NULL;

		if (!nulls[i])
			encode_element(element, items[i], &item);
		else if (element->type->not_null)
			report_value(encoder->type, ERRCODE_NOT_NULL_VIOLATION,
						 "Its elements must not be NULL.");
		pm_pack(&packed, pm_type_storage(element->type), &item);
	}
	return pm_buffer_bytes(&packed);
}

/* Of a type whose storage is a number. */
static pm_always_inline PmInt128
encode_number(const Encoder *encoder, Datum datum)
{
	const PmType *type = encoder->type;

	switch (encoder->typid)
	{
		case BOOLOID:
			return DatumGetBool(datum);
		case INT2OID:
			return encode_integer(type, DatumGetInt16(datum));
		case INT4OID:
			return encode_integer(type, DatumGetInt32(datum));
		case INT8OID:
			return encode_integer(type, DatumGetInt64(datum));
		case FLOAT4OID:
			return pm_double_encode(DatumGetFloat4(datum));
		case FLOAT8OID:
			return encode_float(type, DatumGetFloat8(datum));
		case NUMERICOID:
			return encode_decimal(type, datum);
		case DATEOID:
			if (DATE_NOT_FINITE(DatumGetDateADT(datum)))
				report_time_range(type);
			return DatumGetDateADT(datum) + PAIMON_EPOCH_DAYS;
		default:
			return encode_time(type, DatumGetInt64(datum));
	}
}

/* The value is set in place: returning it would cost a stall for each one. */
static pm_always_inline void
encode(const Encoder *encoder, Datum datum, PmValue *value)
{
	PmBytes bytes;

	value->is_null = false;
	if (pm_type_storage(encoder->type) != PM_STORAGE_BYTES)
	{
		value->number = encode_number(encoder, datum);
		return;
	}
	if (encoder->typid == JSONBOID)
		bytes = encode_variant(datum);
	else
		bytes = encoder->element ? encode_array(encoder, datum)
								 : encode_bytes(encoder, datum);
	if (unlikely(bytes.length > MAX_VALUE_SIZE))
		report_value(encoder->type, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 "It is larger than 100 MB.");
	value->bytes.data = bytes.data;
	value->bytes.length = bytes.length;
}

static void
encode_element(const Encoder *encoder, Datum datum, PmValue *value)
{
	encode(encoder, datum, value);
}

/* More pairs of types can be read than written. */
static bool
can_encode(const PmType *type, Oid typid)
{
	if (typid == JSONBOID)
		return type->kind == PM_VARIANT;
	if (pm_type_is_string(type))
		return is_text_or_bytes(typid) || has_exact_text(typid);
	if (pm_type_is_packed(type))
		return type->kind == PM_ARRAY && type_is_array(typid);
	return (pm_type_storage(type) == PM_STORAGE_BYTES) == (typid == BYTEAOID);
}

/* For types that paimon_bind_column has matched. */
static Encoder *
make_encoder(const PmType *type, Oid typid, int32 typmod)
{
	Encoder *encoder = palloc0(sizeof(Encoder));
	Oid		 function;
	bool	 is_varlena;

	encoder->type = type;
	encoder->typid = typid = getBaseTypeAndTypmod(typid, &typmod);
	encoder->typmod = typmod;
	get_typlenbyvalalign(typid, &encoder->length, &encoder->by_value,
						 &encoder->align);
	if (!can_encode(type, typid))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a column of type %s cannot be written to Paimon type %s",
				   format_type_be(typid),
				   pm_type_name(paimon_arena(CurrentMemoryContext), type)),
			errhint("Use a foreign table that IMPORT FOREIGN SCHEMA made."));
	if (type->kind == PM_ARRAY)
		encoder->element =
			make_encoder(type->fields[0].type, get_element_type(typid), typmod);
	else if (pm_type_is_string(type) && !is_text_or_bytes(typid))
	{
		getTypeOutputInfo(typid, &function, &is_varlena);
		encoder->output = palloc(sizeof(FmgrInfo));
		fmgr_info(function, encoder->output);
		encoder->utc = pg_tzset("GMT");
	}
	return encoder;
}

PaimonRowEncoder *
paimon_row_encoder(Relation rel, const PaimonOptions *options,
				   const PmTable *table)
{
	PaimonRowEncoder *encoder = palloc0(sizeof(PaimonRowEncoder));
	ListCell		 *cell;

	encoder->rel = rel;
	encoder->schema = table->schema;
	encoder->fields =
		palloc0(table->schema->row->nfields * sizeof(FieldEncoder));
	foreach(cell, paimon_live_attributes(rel))
	{
		AttrNumber	  attnum = (AttrNumber) lfirst_int(cell);
		PaimonColumn *column = paimon_bind_column(rel, attnum, options, table);
		FieldEncoder *field = &encoder->fields[column->source.positions[0]];

		Assert(column->source.depth == 1);
		if (field->attnum != InvalidAttrNumber)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("foreign table \"%s\" cannot be changed",
					   RelationGetRelationName(rel)),
				errdetail(
					"Column \"%s\" stands for the same Paimon column as another.",
					column->name));
		field->attnum = attnum;
		field->encoder =
			make_encoder(column->source.type, column->typid, column->typmod);
	}
	return encoder;
}

/*
 * Does reading a value as the declared type round or pad it?  Where the types
 * alone do not tell, as for one that is kept as text, a PaimonValueTest does.
 */
static bool
changes_values(const Encoder *encoder)
{
	const PmType *type = encoder->type;

	if (encoder->element != NULL)
		return changes_values(encoder->element);
	if (encoder->typmod < 0 || encoder->output != NULL)
		return encoder->typid == FLOAT4OID && type->kind == PM_DOUBLE;
	if (encoder->typid == NUMERICOID)
		return paimon_typmod_scale(encoder->typmod) < type->scale;
	if (encoder->typid == BPCHAROID)
		return type->kind != PM_CHAR ||
			   encoder->typmod - VARHDRSZ != type->precision;
	return encoder->typid != VARCHAROID && encoder->typmod < type->precision;
}

void
paimon_require_round_trip(const PaimonRowEncoder *encoder, bool whole_row)
{
	const PmSchema *schema = encoder->schema;

	for (int i = 0; i < schema->row->nfields; i++)
	{
		const Encoder *field = encoder->fields[i].encoder;

		if (!whole_row && !pm_field_list_has(schema->primary_key, i))
			continue;
		if (field == NULL || changes_values(field))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"rows of foreign table \"%s\" cannot be changed without loss",
					RelationGetRelationName(encoder->rel)),
				errdetail(
					"It lacks Paimon's column \"%s\", or declares a type that rounds or pads it.",
					paimon_printable(schema->row->fields[i].name)),
				errhint(
					whole_row
						? "Delete the rows and insert new ones, or use a foreign table that IMPORT FOREIGN SCHEMA made."
						: "Use a foreign table that IMPORT FOREIGN SCHEMA made."));
	}
}

struct PaimonValueTest
{
	Encoder *encoder;
	bool	 is_faithful; /* but for the repair of invalid text */
	bool	 is_repaired; /* by the scan, so the stored value is not known */
};

PaimonValueTest *
paimon_value_test(const PaimonColumn *column)
{
	const PmType	*type = column->source.type;
	const PmType	*item = type;
	Oid				 typid = column->typid;
	int32			 typmod = column->typmod;
	bool			 is_faithful = column->is_faithful;
	bool			 may_repair;
	PaimonValueTest *test;

	/* An array counts as faithful whatever becomes of its elements. */
	if (type->kind == PM_ARRAY && type_is_array(typid))
	{
		item = type->fields[0].type;
		typid = getBaseTypeAndTypmod(get_element_type(typid), &typmod);
		is_faithful =
			typmod < 0 && (!pm_type_is_string(item) || is_text_or_bytes(typid));
	}
	may_repair = column->converter->replaces_text && typid != BYTEAOID &&
				 (pm_type_is_string(item) || item->kind == PM_VARIANT);
	if ((is_faithful && !may_repair) || item->kind == PM_ARRAY ||
		!can_encode(item, typid))
		return NULL;
	test = palloc(sizeof(PaimonValueTest));
	*test = (PaimonValueTest){make_encoder(type, column->typid, column->typmod),
							  is_faithful, column->source.replace_text};
	return changes_values(test->encoder) ? NULL : test;
}

static bool
has_replacement_character(PmBytes bytes)
{
	return bytes.length > 0 &&
		   memmem(bytes.data, bytes.length, "\xEF\xBF\xBD", 3) != NULL;
}

bool
paimon_encodes_to(const PaimonValueTest *test, Datum datum,
				  const PmValue *stored)
{
	PmValue value;

	if (test->is_repaired && has_replacement_character(stored->bytes))
		return false;
	encode(test->encoder, datum, &value);
	if (test->is_faithful && !has_replacement_character(value.bytes))
		return true;
	return pm_value_compare(pm_type_storage(test->encoder->type), &value,
							stored) == 0;
}

static void
name_field(void *argument)
{
	const PaimonRowEncoder *encoder = argument;

	errcontext(
		"while writing Paimon column \"%s\" of foreign table \"%s\"",
		paimon_printable(encoder->schema->row->fields[encoder->position].name),
		RelationGetRelationName(encoder->rel));
}

void
paimon_encode_row(PaimonRowEncoder *encoder, TupleTableSlot *slot,
				  PmValue *values)
{
	const PmType		*row = encoder->schema->row;
	ErrorContextCallback context = {error_context_stack, name_field, encoder};

	slot_getallattrs(slot);
	error_context_stack = &context;
	for (int i = 0; i < row->nfields; i++)
	{
		const FieldEncoder *field = &encoder->fields[i];

		encoder->position = i;
		if (field->encoder != NULL && !slot->tts_isnull[field->attnum - 1])
			encode(field->encoder, slot->tts_values[field->attnum - 1],
				   &values[i]);
		else if (!row->fields[i].type->not_null)
			values[i] = PM_NULL;
		else
			ereport(
				ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg(
					"null value in Paimon column \"%s\" violates not-null constraint",
					paimon_printable(row->fields[i].name)));
	}
	error_context_stack = context.previous;
}
