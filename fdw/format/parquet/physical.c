/*
 * physical.c
 *		Turns Parquet's physical values into those of a Paimon type.
 *
 * As in Java, integers narrow by wrapping, though a 64-bit one must first fit
 * in 32.  A decimal has the scale of its type: format/reconcile.c has seen to
 * that.
 */
#include <math.h>

#include "format/parquet/leaf.h"

#define JULIAN_1970	  2440588
#define NANOS_PER_DAY (PM_MICROS_PER_DAY * 1000)
#define INT96_SIZE	  12

#define BIT(physical) (1 << (physical))
#define INTEGERS	  (BIT(PARQUET_INT32) | BIT(PARQUET_INT64))
#define ARRAYS		  (BIT(PARQUET_BYTE_ARRAY) | BIT(PARQUET_FIXED_ARRAY))

void
pm_parquet_mismatch(const PmColumn *column, const PmType *type)
{
	pm_error(
		PM_ERROR_UNSUPPORTED,
		"column \"%s\" is stored in a Parquet layout that cannot be read as %s",
		column->name, pm_type_name(column->reader->arena, type));
}

static int
readable_physicals(const PmType *type)
{
	if (type->kind == PM_BOOLEAN)
		return BIT(PARQUET_BOOLEAN);
	if (pm_type_is_integer(type) || type->kind == PM_TIME)
		return INTEGERS;
	if (pm_type_is_float(type))
		return BIT(PARQUET_FLOAT) |
			   (type->kind == PM_DOUBLE ? BIT(PARQUET_DOUBLE) : 0);
	if (type->kind == PM_DECIMAL)
		return INTEGERS | ARRAYS;
	if (pm_type_is_timestamp(type))
		return BIT(PARQUET_INT64) | BIT(PARQUET_INT96);
	return type->kind == PM_DATE ? BIT(PARQUET_INT32) : ARRAYS;
}

/* Floors the file's unit to Java's for the precision, and scales it to ours. */
static void
scale_times(ParquetLeaf *leaf)
{
	const ParquetNode *node = leaf->node;
	int				   ours = leaf->storage == PM_STORAGE_INT128 ? 9 : 6;
	int				   kept = leaf->type->precision <= 3 ? 3 : ours;
	int				   stored = kept == 6 ? 6 : 3;

	if (node->physical != PARQUET_INT64)
		stored = node->physical == PARQUET_INT96 ? 9 : 3;
	else if (node->meaning == PARQUET_TIME ||
			 node->meaning == PARQUET_TIMESTAMP ||
			 node->meaning == PARQUET_INSTANT)
		stored = node->precision;
	if (stored != 3 && stored != 6 && stored != 9)
		pm_parquet_mismatch(leaf->column, leaf->type);
	leaf->divisor = (int64_t) pm_power_of_ten(pm_max(stored - kept, 0));
	leaf->multiplier = (int64_t) pm_power_of_ten(ours - pm_min(stored, kept));
}

/* Is it unsigned, and of a type that can hold all its values? */
static bool
is_widened(const ParquetLeaf *leaf)
{
	return leaf->node->meaning == PARQUET_UNSIGNED &&
		   (leaf->type->kind == PM_BIGINT || leaf->type->kind == PM_DECIMAL);
}

static int
type_bits(const PmType *type)
{
	if (pm_type_is_integer(type))
		return 8 << (type->kind - PM_TINYINT);
	return 8 * (int) pm_storage_width(pm_type_storage(type));
}

void
pm_parquet_bind_leaf(ParquetLeaf *leaf, PmColumn *column,
					 const ParquetNode *node, const PmType *type)
{
	static const int	 sizes[PARQUET_GROUP] = {[PARQUET_INT32] = 4,
												 [PARQUET_INT64] = 8,
												 [PARQUET_INT96] = INT96_SIZE,
												 [PARQUET_FLOAT] = 4,
												 [PARQUET_DOUBLE] = 8};
	const ParquetFooter *footer = column->reader->state;

	if (!(readable_physicals(type) & BIT(node->physical)))
		pm_parquet_mismatch(column, type);
	pm_check(node->physical != PARQUET_FIXED_ARRAY || node->length > 0,
			 "column \"%s\" has an invalid length", column->name);
	*leaf = (ParquetLeaf){
		.column = column,
		.footer = footer,
		.node = node,
		.type = type,
		.storage = pm_type_storage(type),
		.size = node->physical == PARQUET_FIXED_ARRAY ? node->length
													  : sizes[node->physical],
		.divisor = 1,
		.multiplier = 1,
		.bits = type_bits(type),
		.indexes = pm_new_array(column->reader->arena, struct ParquetIndexes,
								footer->ngroups + 1)};
	if (pm_type_is_timestamp(type) || type->kind == PM_TIME)
		scale_times(leaf);
}

static inline float
load_float(const uint8_t *at)
{
	float value;

	memcpy(&value, at, sizeof(value));
	return value;
}

static inline double
load_double(const uint8_t *at)
{
	double value;

	memcpy(&value, at, sizeof(value));
	return value;
}

/* The number that a physical value stands for, before it is narrowed. */
static pm_always_inline PmInt128
exact_number(const ParquetLeaf *leaf, const uint8_t *at, size_t size)
{
	PmInt128 number;

	switch (leaf->node->physical)
	{
		case PARQUET_BOOLEAN:
			return at[0] != 0;
		case PARQUET_FLOAT:
			return pm_double_encode(load_float(at));
		case PARQUET_DOUBLE:
			return pm_double_encode(load_double(at));
		case PARQUET_INT32:
			if (is_widened(leaf))
				return pm_load_le32(at);
			number = (int32_t) pm_load_le32(at);
			break;
		case PARQUET_INT64:
			if (is_widened(leaf))
				return pm_load_le64(at);
			number = pm_floor_div((int64_t) pm_load_le64(at), leaf->divisor);
			break;
		case PARQUET_INT96:
			number = (PmInt128) (int32_t) pm_load_le32(at + 8) - JULIAN_1970;
			number = number * (NANOS_PER_DAY / leaf->divisor) +
					 pm_floor_div((int64_t) pm_load_le64(at), leaf->divisor);
			break;
		default:
			return pm_big_endian_number(pm_bytes(at, size));
	}
	return number * leaf->multiplier;
}

static inline PmInt128
wrap(PmInt128 number, int bits)
{
	return (PmInt128) ((PmUint128) number << (128 - bits)) >> (128 - bits);
}

static pm_noreturn void
out_of_range(const ParquetLeaf *leaf)
{
	pm_error(pm_type_is_timestamp(leaf->type) ? PM_ERROR_DATETIME_RANGE
											  : PM_ERROR_NUMERIC_RANGE,
			 "column \"%s\" holds a value that is out of range for %s",
			 leaf->column->name,
			 pm_type_name(leaf->column->reader->arena, leaf->type));
}

static pm_always_inline void
store_number(const ParquetLeaf *leaf, PmInt128 number, void *out, int i)
{
	if (leaf->storage == PM_STORAGE_INT128)
		((PmInt128 *) out)[i] = number;
	else if (number != (leaf->bits == 64 ? (int64_t) number : (int32_t) number))
		out_of_range(leaf);
	else
		((int64_t *) out)[i] = (int64_t) wrap(number, leaf->bits);
}

static pm_kernel void
convert_int32s(const uint8_t *restrict plain, int count, int bits,
			   int32_t multiplier, int64_t *restrict out)
{
	int spare = 32 - pm_min(bits, 32);

	for (size_t i = 0; i < (size_t) count; i++)
		out[i] = (int64_t) ((int32_t) (pm_load_le32(plain + i * 4) << spare) >>
							spare) *
				 multiplier;
}

/* Returns false if one overflows. */
static pm_kernel bool
convert_millis(const uint8_t *restrict plain, int count, int64_t *restrict out)
{
	const uint64_t most = INT64_MAX / 1000;
	uint64_t	   outside = 0;

	for (size_t i = 0; i < (size_t) count; i++)
	{
		uint64_t millis = pm_load_le64(plain + i * 8);

		outside |= (most - millis) | (most + millis);
		out[i] = (int64_t) (millis * 1000);
	}
	return (int64_t) outside >= 0;
}

/* As pm_double_encode(), in a form that compilers vectorize. */
static inline int64_t
encode_bits(int64_t bits)
{
	const int64_t infinity = INT64_C(0x7ff0000000000000);

	return (bits & INT64_MAX) > infinity ? PM_ENCODED_NAN
		   : bits < 0					 ? bits ^ INT64_MAX
										 : bits;
}

static pm_kernel void
convert_doubles(const uint8_t *restrict plain, int count, int64_t *restrict out)
{
	for (size_t i = 0; i < (size_t) count; i++)
		out[i] = encode_bits((int64_t) pm_load_le64(plain + i * 8));
}

static pm_kernel void
convert_floats(const uint8_t *restrict plain, int count, int64_t *restrict out)
{
	for (size_t i = 0; i < (size_t) count; i++)
	{
		double wide = load_float(plain + i * 4);

		out[i] = encode_bits((int64_t) pm_load_le64(&wide));
	}
}

/* Big-endian numbers of up to 16 bytes, loaded with the bytes after them. */
static void
convert_decimals(const ParquetLeaf *leaf, const uint8_t *plain, int count,
				 void *out)
{
	int size = leaf->size;

	for (int i = 0; i < count; i++, plain += size)
	{
		uint64_t high = __builtin_bswap64(pm_load_le64(plain));
		uint64_t low = __builtin_bswap64(pm_load_le64(plain + 8));

		if (size <= 8 && leaf->storage == PM_STORAGE_INT64)
			((int64_t *) out)[i] = (int64_t) high >> (64 - 8 * size);
		else
			store_number(leaf,
						 (PmInt128) ((PmUint128) high << 64 | low) >>
							 (128 - 8 * size),
						 out, i);
	}
}

/* Runs the kernel for a usual layout, if this is one. */
static bool
convert_quickly(const ParquetLeaf *leaf, const uint8_t *plain, int count,
				int64_t *out)
{
	ParquetPhysical physical = leaf->node->physical;

	if (physical == PARQUET_FIXED_ARRAY && leaf->size <= (int) sizeof(PmInt128))
		convert_decimals(leaf, plain, count, out);
	else if (leaf->storage != PM_STORAGE_INT64 || leaf->divisor != 1 ||
			 leaf->node->meaning == PARQUET_UNSIGNED)
		return false;
	else if (physical == PARQUET_INT32)
		convert_int32s(plain, count, leaf->bits, (int32_t) leaf->multiplier,
					   out);
	else if (physical == PARQUET_INT64 && leaf->multiplier == 1000)
		return convert_millis(plain, count, out);
	else if (physical == PARQUET_INT64 && leaf->bits == 64)
		memcpy(out, plain, count * sizeof(int64_t));
	else if (physical == PARQUET_DOUBLE)
		convert_doubles(plain, count, out);
	else if (physical == PARQUET_FLOAT)
		convert_floats(plain, count, out);
	else
		return false;
	return true;
}

void
pm_parquet_convert(const ParquetLeaf *leaf, const uint8_t *plain, int count,
				   PmBuffer *out)
{
	void *numbers =
		pm_buffer_extend(out, count * pm_storage_width(leaf->storage));

	if (convert_quickly(leaf, plain, count, numbers))
		return;
	for (int i = 0; i < count; i++, plain += leaf->size)
		store_number(leaf, exact_number(leaf, plain, leaf->size), numbers, i);
}

void
pm_parquet_convert_spans(const ParquetLeaf *leaf, const uint8_t *heap,
						 const PmSpan *spans, int count, PmBuffer *out)
{
	void *numbers =
		pm_buffer_extend(out, count * pm_storage_width(leaf->storage));

	for (int i = 0; i < count; i++)
		store_number(leaf,
					 pm_big_endian_number(
						 pm_bytes(heap + spans[i].offset, spans[i].length)),
					 numbers, i);
}

/* Did the writer sort values as we do, and is this the size of one? */
static bool
is_bound(const ParquetLeaf *leaf, PmBytes raw)
{
	ParquetMeaning meaning = leaf->node->meaning;

	switch (leaf->node->physical)
	{
		case PARQUET_BOOLEAN:
			return raw.length == 1;
		case PARQUET_INT96:
			return false;
		case PARQUET_BYTE_ARRAY:
		case PARQUET_FIXED_ARRAY:
			if (leaf->storage == PM_STORAGE_BYTES)
				return meaning != PARQUET_DECIMAL &&
					   meaning != PARQUET_OTHER_MEANING;
			return meaning == PARQUET_DECIMAL && raw.length > 0 &&
				   raw.length <= sizeof(PmInt128) &&
				   (leaf->size == 0 || raw.length == (size_t) leaf->size);
		default:
			return raw.length == (size_t) leaf->size &&
				   (meaning != PARQUET_UNSIGNED || is_widened(leaf));
	}
}

PmValue
pm_parquet_bound(const ParquetLeaf *leaf, PmBytes raw)
{
	PmInt128 number;

	if (!is_bound(leaf, raw))
		return PM_NULL;
	if (leaf->storage == PM_STORAGE_BYTES)
		return pm_bytes_value(raw);
	number = exact_number(leaf, raw.data, raw.length);
	if (number != wrap(number, leaf->bits) ||
		(pm_type_is_float(leaf->type) && number == PM_ENCODED_NAN))
		return PM_NULL;
	return pm_number_value(number);
}

/* Might several stored integers read as the same one? */
static bool
may_wrap(const ParquetLeaf *leaf)
{
	const ParquetNode *node = leaf->node;

	return leaf->bits < 32 &&
		   !(node->meaning == PARQUET_SIGNED && node->precision > 0 &&
			 node->precision <= leaf->bits);
}

static bool
unconvert_float(const ParquetLeaf *leaf, double wide, PmInt128 *room)
{
	float narrow = (float) wide;

	if (leaf->node->physical == PARQUET_FLOAT)
		memcpy(room, &narrow, sizeof(narrow));
	else
		memcpy(room, &wide, sizeof(wide));
	return !isnan(wide);
}

bool
pm_parquet_unconvert(const ParquetLeaf *leaf, const PmValue *value,
					 PmInt128 *room, PmBytes *raw)
{
	ParquetPhysical physical = leaf->node->physical;

	*raw = leaf->storage == PM_STORAGE_BYTES ? value->bytes
											 : pm_bytes(room, leaf->size);
	if (leaf->storage == PM_STORAGE_BYTES)
		return true;
	if (pm_type_is_float(leaf->type))
		return unconvert_float(leaf, pm_double_decode((int64_t) value->number),
							   room);
	if (physical == PARQUET_FIXED_ARRAY && leaf->size <= (int) sizeof(PmInt128))
	{
		for (int i = 0; i < leaf->size; i++)
			((uint8_t *) room)[i] =
				(uint8_t) (value->number >> 8 * (leaf->size - 1 - i));
		return true;
	}
	*room = value->number / leaf->multiplier;
	return (BIT(physical) & INTEGERS) && leaf->divisor == 1 && !may_wrap(leaf);
}
