/*
 * values.c
 *		Looks into values, and takes bytes for a binary row or a variant.
 */
#include "base/types/packed.h"
#include "format/variant.h"
#include "fuzz.h"
#include "table/binary_row.h"

static volatile uint8_t sink;

static const PmType row_types[] = {{PM_BOOLEAN},
								   {PM_TINYINT},
								   {PM_SMALLINT},
								   {PM_INT},
								   {PM_BIGINT},
								   {PM_FLOAT},
								   {PM_DOUBLE},
								   {PM_DECIMAL, .precision = 18},
								   {PM_DECIMAL, .precision = 38},
								   {PM_DATE},
								   {PM_TIME},
								   {PM_TIMESTAMP, .precision = 3},
								   {PM_TIMESTAMP, .precision = 6},
								   {PM_TIMESTAMP_LTZ, .precision = 9},
								   {PM_VARCHAR},
								   {PM_VARBINARY}};

static void
visit_bytes(PmBytes bytes)
{
	if (bytes.length > 0)
		sink = bytes.data[0] ^ bytes.data[bytes.length - 1];
}

static void
visit_variant(const PmVariant *variant)
{
	if (variant->kind != PM_VARIANT_ARRAY && variant->kind != PM_VARIANT_OBJECT)
	{
		visit_bytes(variant->encoded);
		return;
	}
	for (int i = 0; i < variant->count; i++)
	{
		PmVariant member;

		if (variant->kind == PM_VARIANT_OBJECT)
			visit_bytes(pm_variant_name(variant, i));
		pm_variant_member(variant, i, &member);
		visit_variant(&member);
	}
}

void
fuzz_visit(const PmType *type, PmValue value)
{
	if (value.is_null || pm_type_storage(type) != PM_STORAGE_BYTES)
		return;
	visit_bytes(value.bytes);
	if (type->kind == PM_VARIANT)
	{
		PmVariant variant;

		if (fuzz_observer)
			fuzz_observer(NULL, "variant", value.bytes);
		pm_variant_unpack(value.bytes, &variant);
		visit_variant(&variant);
	}
	else if (type->nfields > 0)
	{
		PmCursor items = pm_cursor(value.bytes);

		for (int i = 0; pm_cursor_left(&items) > 0; i++)
		{
			const PmType *part = type->fields[i % type->nfields].type;

			fuzz_visit(part, pm_unpack(&items, pm_type_storage(part)));
		}
	}
}

/* Whatever is read, and can be written, must read the same again. */
static void
read_field(PmArena *arena, PmBytes row, int position, const PmType *type)
{
	PmValue	 value = pm_binary_row_field(row, position, type);
	PmBuffer written = pm_buffer(arena);
	PmValue	 again;

	pm_buffer_append(&written, "\0\0\0\1", 4);
	if (!pm_binary_row_write(&written, 1, &type, &value))
		return;
	again = pm_binary_row_field(pm_buffer_bytes(&written), 0, type);
	CHECK(again.is_null == value.is_null);
	CHECK(value.is_null || (pm_type_storage(type) == PM_STORAGE_BYTES
								? pm_bytes_equal(again.bytes, value.bytes)
								: again.number == value.number));
}

void
fuzz_binary_row(PmArena *arena, PmBytes row)
{
	for (int i = 0; i < pm_lengthof(row_types); i++)
		(void) RAISES(read_field(arena, row, i, &row_types[i]));
}

PmBytes
fuzz_sound_binary_row(PmArena *arena)
{
	const PmType *types[pm_lengthof(row_types)];
	PmValue		  values[pm_lengthof(row_types)];
	uint8_t		  count[4] = {0, 0, 0, pm_lengthof(row_types)};
	PmBuffer	  row = pm_buffer(arena);

	for (int i = 0; i < pm_lengthof(row_types); i++)
	{
		types[i] = &row_types[i];
		values[i] = pm_type_storage(types[i]) == PM_STORAGE_BYTES
						? pm_bytes_value(pm_bytes("long or short", i % 2 * 13))
						: pm_number_value(0);
	}
	pm_buffer_append(&row, count, sizeof(count));
	CHECK(pm_binary_row_write(&row, pm_lengthof(row_types), types, values));
	return pm_buffer_bytes(&row);
}

static PmBytes
copy_variant(PmArena *arena, PmBytes packed)
{
	PmVariantWriter *writer = pm_variant_writer_create(arena);
	PmBuffer		 copy = pm_buffer(arena);
	PmVariant		 variant;

	pm_variant_unpack(packed, &variant);
	pm_variant_write_copy(writer, &variant);
	pm_variant_finish(writer, &copy);
	return pm_buffer_bytes(&copy);
}

/* What the writer makes of a sound variant must be sound too. */
void
fuzz_variant(PmArena *arena, PmBytes packed)
{
	static PmBytes copy;

	if (!RAISES(copy = copy_variant(arena, packed)))
		CHECK(!RAISES(copy_variant(arena, copy)));
}
