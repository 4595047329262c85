/*
 * vectors.c
 *		Between Datums and the executor's vectors.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "base/codec/utf8.h"
#include "postgres/compile/vectors.h"
#include "postgres/host.h"
#include "postgres/types/datum.h"

/* A dictionary is checked whole unless it has this many entries for a row. */
#define ENTRIES_PER_ROW 16

static const PaimonFormat any_numeric = {
	PAIMON_LAYOUT_NUMERIC, -1, {PM_FORM_DECIMAL, PM_ANY_SCALE}};

static PaimonFormat
numeric_format(int32 typmod)
{
	PaimonFormat format = any_numeric;

	if (typmod >= 0 && paimon_typmod_scale(typmod) <= PM_MAX_DECIMAL_SCALE)
		format.type.scale = Max(paimon_typmod_scale(typmod), 0);
	return format;
}

static PaimonFormat
other_format(Oid typid, int32 typmod)
{
	Oid			 base = getBaseTypeAndTypmod(typid, &typmod);
	PaimonFormat format = {.type = PM_BYTES_TYPE};
	bool		 by_value;

	if (base != typid)
		return paimon_format(base, typmod);
	get_typlenbyval(typid, &format.length, &by_value);
	if (by_value)
		format.layout = PAIMON_LAYOUT_BY_VALUE;
	else if (format.length > 0)
		format.layout = PAIMON_LAYOUT_BY_REFERENCE;
	else
		format.layout =
			format.length == -1 ? PAIMON_LAYOUT_VARLENA : PAIMON_LAYOUT_CSTRING;
	return format;
}

PaimonFormat
paimon_format(Oid typid, int32 typmod)
{
	switch (typid)
	{
		case BOOLOID:
			return (PaimonFormat){PAIMON_LAYOUT_BOOL, 1, PM_INTEGER_TYPE};
		case INT2OID:
			return (PaimonFormat){PAIMON_LAYOUT_INT16, 2, PM_INTEGER_TYPE};
		case INT4OID:
		case DATEOID:
			return (PaimonFormat){PAIMON_LAYOUT_INT32, 4, PM_INTEGER_TYPE};
		case INT8OID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return (PaimonFormat){PAIMON_LAYOUT_INT64, 8, PM_INTEGER_TYPE};
		case FLOAT4OID:
			return (PaimonFormat){PAIMON_LAYOUT_FLOAT4, 4, PM_FLOAT_TYPE};
		case FLOAT8OID:
			return (PaimonFormat){PAIMON_LAYOUT_FLOAT8, 8, PM_FLOAT_TYPE};
		case NUMERICOID:
			return numeric_format(typmod);
		case TEXTOID:
			return (PaimonFormat){PAIMON_LAYOUT_VARLENA, -1, PM_BYTES_TYPE};
		default:
			return other_format(typid, typmod);
	}
}

PaimonFormat
paimon_format_as(Oid typid, PmValueType type)
{
	PaimonFormat format = paimon_format(typid, -1);

	Assert(format.type.form == type.form);
	format.type = type;
	return format;
}

Datum
paimon_bytes_datum(const PaimonFormat *format, PmBytes bytes)
{
	size_t	  header = format->length == -1 ? VARHDRSZ : 0;
	PmDecimal decimal;
	Datum	  datum;
	char	 *copy;

	if (format->layout == PAIMON_LAYOUT_NUMERIC &&
		pm_decimal_decode(bytes, &decimal))
		return paimon_numeric(decimal.coefficient, decimal.scale);
	if (format->layout == PAIMON_LAYOUT_BY_VALUE)
	{
		memcpy(&datum, bytes.data, sizeof(datum));
		return datum;
	}
	copy = palloc(header + bytes.length);
	if (header > 0)
		SET_VARSIZE(copy, header + bytes.length);
	if (bytes.length > 0)
		memcpy(copy + header, bytes.data, bytes.length);
	return PointerGetDatum(copy);
}

Datum
paimon_row_datum(const PaimonFormat *format, const PmVector *vector, int row)
{
	if (format->layout <= PAIMON_LAYOUT_INT64)
		return Int64GetDatum(vector->int64s[row]);
	if (format->layout == PAIMON_LAYOUT_FLOAT4)
		return Float4GetDatum((float4) pm_double_decode(vector->int64s[row]));
	if (format->layout == PAIMON_LAYOUT_FLOAT8)
		return Float8GetDatum(pm_double_decode(vector->int64s[row]));
	if (vector->storage != PM_STORAGE_BYTES)
		return paimon_numeric(pm_vector_number(vector, row),
							  format->type.scale);
	return paimon_bytes_datum(format, pm_vector_bytes(vector, row));
}

void
paimon_collector_init(PaimonCollector *collector, PmArena *arena,
					  PaimonFormat format)
{
	collector->format = format;
	pm_builder_init(&collector->builder, arena, PM_STORAGE_INT64);
	pm_builder_init(&collector->narrowed, arena, PM_STORAGE_INT64);
	paimon_collector_reset(collector);
}

void
paimon_collector_reset(PaimonCollector *collector)
{
	pm_builder_reset(&collector->builder,
					 collector->format.layout >= PAIMON_LAYOUT_NUMERIC
						 ? PM_STORAGE_BYTES
						 : PM_STORAGE_INT64);
}

static PmBytes
varlena_bytes(Datum datum)
{
	struct varlena *packed = PG_DETOAST_DATUM_PACKED(datum);

	return pm_bytes(VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed));
}

/* The BYTES form of exec/decimal.h, which may lie in the room. */
static PmBytes
numeric_bytes(Datum datum, int scale, PmBuffer *room)
{
	PmDecimal decimal = {.scale = paimon_numeric_scale(datum)};

	if (decimal.scale > PM_MAX_DECIMAL_SCALE ||
		(scale != PM_ANY_SCALE && scale != decimal.scale) ||
		!paimon_numeric_unscaled(datum, decimal.scale, &decimal.coefficient))
		return varlena_bytes(datum);
	room->length = 0;
	pm_decimal_encode(room, decimal);
	return pm_buffer_bytes(room);
}

static inline PmValue
value_of(PaimonCollector *collector, const Datum *datum)
{
	const PaimonFormat *format = &collector->format;

	switch (format->layout)
	{
		case PAIMON_LAYOUT_BOOL:
			return pm_number_value(DatumGetBool(*datum));
		case PAIMON_LAYOUT_INT16:
			return pm_number_value(DatumGetInt16(*datum));
		case PAIMON_LAYOUT_INT32:
			return pm_number_value(DatumGetInt32(*datum));
		case PAIMON_LAYOUT_INT64:
			return pm_number_value(DatumGetInt64(*datum));
		case PAIMON_LAYOUT_FLOAT4:
			return pm_number_value(pm_double_encode(DatumGetFloat4(*datum)));
		case PAIMON_LAYOUT_FLOAT8:
			return pm_number_value(pm_double_encode(DatumGetFloat8(*datum)));
		case PAIMON_LAYOUT_NUMERIC:
			return pm_bytes_value(numeric_bytes(*datum, format->type.scale,
												&collector->narrowed.heap));
		case PAIMON_LAYOUT_VARLENA:
			return pm_bytes_value(varlena_bytes(*datum));
		case PAIMON_LAYOUT_CSTRING:
			return pm_bytes_value(pm_bytes(
				DatumGetPointer(*datum), strlen(DatumGetCString(*datum)) + 1));
		case PAIMON_LAYOUT_BY_VALUE:
			return pm_bytes_value(pm_bytes(datum, sizeof(Datum)));
		default:
			return pm_bytes_value(
				pm_bytes(DatumGetPointer(*datum), format->length));
	}
}

void
paimon_collect(PaimonCollector *collector, Datum datum, bool isnull)
{
	PmBuilder *builder = &collector->builder;
	PmValue	   value;

	/* Equal Datums must have equal bytes, whatever their unused bits hold. */
	if (collector->format.layout == PAIMON_LAYOUT_BY_VALUE)
	{
		int unused = 64 - 8 * collector->format.length;

		datum = Int64GetDatum((int64) ((uint64) datum << unused) >> unused);
	}
	value = isnull ? PM_NULL : value_of(collector, &datum);
	if (isnull || builder->storage != PM_STORAGE_INT64 ||
		builder->nulls.length > 0)
		pm_builder_add(builder, &value);
	else
	{
		*(int64 *) pm_buffer_extend(&builder->values, sizeof(int64)) =
			(int64) value.number;
		builder->count++;
	}
}

PmVector
paimon_collected(PaimonCollector *collector)
{
	PmVector vector;

	pm_buffer_reserve(&collector->builder.heap, 0);
	vector = pm_builder_vector(&collector->builder);
	if (collector->format.layout != PAIMON_LAYOUT_NUMERIC)
		return vector;
	return pm_decimal_narrow(&vector, collector->format.type.scale,
							 collector->builder.count, &collector->narrowed);
}

static int
compare_numerics(PmBytes a, PmBytes b)
{
	Datum left = paimon_bytes_datum(&any_numeric, a);
	Datum right = paimon_bytes_datum(&any_numeric, b);
	int	  order = DatumGetInt32(DirectFunctionCall2(numeric_cmp, left, right));

	pfree(DatumGetPointer(left));
	pfree(DatumGetPointer(right));
	return order;
}

static PmBytes
add_numerics(PmArena *arena, PmBytes a, PmBytes b)
{
	MemoryContext caller = MemoryContextSwitchTo(paimon_context(arena));
	PmBuffer	  room = pm_buffer(arena);
	PmBytes		  sum = numeric_bytes(
			  DirectFunctionCall2(numeric_add, paimon_bytes_datum(&any_numeric, a),
								  paimon_bytes_datum(&any_numeric, b)),
			  PM_ANY_SCALE, &room);

	MemoryContextSwitchTo(caller);
	return sum;
}

const PmDecimalHost paimon_decimal_host = {compare_numerics, add_numerics};

void
paimon_stored_reader_init(PaimonStoredReader *reader, PmArena *arena,
						  const PaimonColumn *column)
{
	*reader =
		(PaimonStoredReader){.column = column, .shifted = pm_buffer(arena)};
	paimon_collector_init(&reader->collector, arena,
						  paimon_format(column->typid, column->typmod));
	pm_builder_init(&reader->picked, arena, PM_STORAGE_INT64);
}

bool
paimon_column_is_text(const PaimonColumn *column)
{
	return column->is_faithful && pm_type_is_string(column->source.type) &&
		   (column->typid == TEXTOID || column->typid == VARCHAROID);
}

bool
paimon_is_read_as_stored(const PaimonStoredReader *reader, int64 *epoch)
{
	const PaimonColumn	  *column = reader->column;
	const PaimonConverter *converter = column->converter;

	*epoch =
		converter->shortcut == PAIMON_SHORTCUT_NUMBER ? converter->epoch : 0;
	if (converter->shortcut == PAIMON_SHORTCUT_NUMERIC)
		return reader->collector.format.type.scale == converter->type->scale &&
			   pm_type_storage(converter->type) == PM_STORAGE_INT64;
	return converter->shortcut != PAIMON_SHORTCUT_NONE ||
		   paimon_column_is_text(column) ||
		   (column->is_faithful &&
			(column->typid == BOOLOID || column->typid == FLOAT4OID));
}

static bool
are_in_range(const PaimonConverter *converter, const PmVector *stored,
			 int count)
{
	int64 low = PG_INT64_MAX;
	int64 high = PG_INT64_MIN;

	pm_extend_bounds(stored, count, &low, &high);
	return (PmInt128) low - converter->epoch >= converter->min &&
		   (PmInt128) high - converter->epoch <= converter->max;
}

static bool
read_numbers(PaimonStoredReader *reader, PmVector *vector, int count)
{
	const PaimonConverter *converter = reader->column->converter;
	uint64 reach = Min(-(uint64) converter->min, (uint64) converter->max);
	uint64 near = converter->min < 0 ? pg_prevpower2_64(reach) / 2 : 0;
	int64 *numbers;

	if (pm_type_is_integer(converter->type) &&
		pm_integer_bits(converter->type) <= 8 * reader->collector.format.length)
		return true;
	numbers = pm_room(&reader->shifted, count, sizeof(int64));

	/* Nearly all numbers lie near zero, which is quicker to see. */
	if (pm_shift_numbers(vector->int64s, count, converter->epoch, -(int64) near,
						 numbers) >= 2 * near &&
		!are_in_range(converter, vector, count))
		return false;
	vector->int64s = numbers;
	return true;
}

/* Are all these spans valid text, of at most "most" bytes each? */
static bool
are_good_text(const PmVector *vector, int count, uint32 most)
{
	bool is_ascii = pm_lies_in_ascii(vector, count);

	if (is_ascii && most == PG_UINT32_MAX)
		return true;
	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(vector, i);

		if (!pm_vector_is_null(vector, i) &&
			(text.length > most ||
			 (!is_ascii && pm_utf8_valid_prefix(text) != text.length)))
			return false;
	}
	return true;
}

static bool
read_text(PaimonStoredReader *reader, const PmVector *vector, int count)
{
	int32  typmod = reader->column->typmod;
	uint32 most =
		typmod >= VARHDRSZ ? (uint32) typmod - VARHDRSZ : PG_UINT32_MAX;
	PmVector entries = {PM_STORAGE_BYTES, .spans = vector->spans,
						.heap = vector->heap};

	if (vector->codes != NULL &&
		(vector->dictionary_id == reader->valid_dictionary ||
		 (vector->nentries <= count * ENTRIES_PER_ROW &&
		  are_good_text(&entries, vector->nentries, most))))
	{
		reader->valid_dictionary = vector->dictionary_id;
		return true;
	}
	return are_good_text(vector, count, most);
}

/* Makes a stored vector the executor's, if that takes no Datums. */
static bool
read_directly(PaimonStoredReader *reader, PmVector *vector, int count)
{
	const PaimonConverter *converter = reader->column->converter;
	int					   scale = reader->collector.format.type.scale;
	int64				   epoch;

	if (converter->shortcut == PAIMON_SHORTCUT_NUMBER)
		return read_numbers(reader, vector, count);
	if (converter->shortcut == PAIMON_SHORTCUT_NUMERIC)
	{
		PmBuilder *room = &reader->collector.narrowed;

		*vector = scale == PM_ANY_SCALE
					  ? pm_decimal_widen(vector, converter->type->scale, count,
										 PM_STORAGE_BYTES, room)
					  : pm_decimal_narrow(vector, scale, count, room);
		return true;
	}
	if (paimon_column_is_text(reader->column))
		return read_text(reader, vector, count);
	return paimon_is_read_as_stored(reader, &epoch);
}

PmVector
paimon_read_stored(PaimonStoredReader *reader, const PmVector *stored,
				   const uint32_t *rows, int count, const char *path)
{
	PmVector vector =
		rows ? pm_gather(stored, rows, count, &reader->picked) : *stored;

	if (read_directly(reader, &vector, count))
		return vector;
	paimon_collector_reset(&reader->collector);
	for (int i = 0; i < count; i++)
	{
		bool isnull = pm_vector_is_null(&vector, i);

		paimon_collect(
			&reader->collector,
			isnull ? (Datum) 0
				   : paimon_vector_datum(reader->column, &vector, i, path),
			isnull);
	}
	return paimon_collected(&reader->collector);
}
