/*
 * shredding.c
 *		Puts together a VARIANT that a file holds shredded.
 *
 * Each level is a group of "value", in the variant encoding, and "typed_value":
 * a scalar, a list of such groups, or a group with one for each field of an
 * object.  A value is in one or the other, except that "value" holds those
 * fields of an object that have no group.  A field in neither is absent.
 */
#include "base/types/packed.h"
#include "format/parquet/nested.h"

struct ParquetShredding
{
	bool					 has_value;
	const PmType			*typed;	  /* or NULL */
	struct ParquetShredding *members; /* the element, or the object's fields */
};

/* The two items of one level. */
typedef struct Shreds
{
	PmValue value;
	PmValue typed;
} Shreds;

static pm_noreturn void
refuse(const PmColumn *column)
{
	pm_parquet_mismatch(column, pm_type_simple(PM_VARIANT));
}

/* A fixed BINARY stands for a UUID. */
static PmType
scalar_type(const PmColumn *column, const ParquetNode *node)
{
	static const PmTypeKind unannotated[] = {
		[PARQUET_BOOLEAN] = PM_BOOLEAN,
		[PARQUET_INT32] = PM_BIGINT,
		[PARQUET_INT64] = PM_BIGINT,
		[PARQUET_INT96] = PM_TIMESTAMP,
		[PARQUET_FLOAT] = PM_FLOAT,
		[PARQUET_DOUBLE] = PM_DOUBLE,
		[PARQUET_BYTE_ARRAY] = PM_VARBINARY,
		[PARQUET_FIXED_ARRAY] = PM_VARBINARY};
	const int micros = 6;

	switch (node->meaning)
	{
		case PARQUET_UNANNOTATED:
		case PARQUET_SIGNED:
			return (PmType){.kind = unannotated[node->physical],
							.precision = micros};
		case PARQUET_STRING:
			return *pm_type_simple(PM_VARCHAR);
		case PARQUET_DECIMAL:
			if (node->precision > 38 || node->scale < 0 ||
				node->scale > node->precision)
				refuse(column);
			return (PmType){.kind = PM_DECIMAL,
							.precision = node->precision,
							.scale = node->scale};
		case PARQUET_DATE:
			return (PmType){.kind = PM_DATE};
		case PARQUET_TIMESTAMP:
			return (PmType){.kind = PM_TIMESTAMP, .precision = micros};
		case PARQUET_INSTANT:
			return (PmType){.kind = PM_TIMESTAMP_LTZ, .precision = micros};
		case PARQUET_UUID:
			if (node->physical != PARQUET_FIXED_ARRAY ||
				node->length != PM_UUID_SIZE)
				refuse(column);
			return (PmType){.kind = PM_BINARY, .precision = PM_UUID_SIZE};
		default:
			refuse(column);
	}
}

static const PmType *bind_level(PmColumn *column, const ParquetNode *node,
								bool top, ParquetShredding *level);

static void
bind_typed(PmColumn *column, const ParquetNode *node, ParquetShredding *level)
{
	PmArena			  *arena = column->reader->arena;
	PmType			  *type = pm_new(arena, PmType);
	const ParquetNode *child = node + 1;
	PmField			  *fields;

	level->typed = type;
	if (node->physical != PARQUET_GROUP)
	{
		*type = scalar_type(column, node);
		return;
	}
	if (node->nchildren == 0)
		refuse(column);
	fields = pm_new_array(arena, PmField, node->nchildren);
	level->members = pm_new_array(arena, ParquetShredding, node->nchildren);
	*type =
		(PmType){.kind = PM_ROW, .nfields = node->nchildren, .fields = fields};
	if (node->nchildren == 1 && child->repeated && child->nchildren == 1)
	{
		type->kind = PM_ARRAY;
		child++;
	}
	for (int i = 0; i < node->nchildren; i++, child += child->size)
	{
		fields[i].name = pm_bytes_cstring(
			arena, pm_parquet_text(column->reader->state, child->name));
		fields[i].type = bind_level(column, child, false, &level->members[i]);
	}
}

/* Returns the ROW that reads a level. */
static const PmType *
bind_level(PmColumn *column, const ParquetNode *node, bool top,
		   ParquetShredding *level)
{
	const ParquetFooter *footer = column->reader->state;
	const ParquetNode	*typed = pm_parquet_child(footer, node, "typed_value");
	PmField *fields = pm_new_array(column->reader->arena, PmField, 3);
	PmType	*row = pm_new(column->reader->arena, PmType);

	*row = (PmType){.kind = PM_ROW, .fields = fields};
	level->has_value = pm_parquet_child(footer, node, "value") != NULL;
	if (top)
		fields[row->nfields++] =
			(PmField){.name = "metadata", .type = pm_type_simple(PM_VARBINARY)};
	if (level->has_value)
		fields[row->nfields++] =
			(PmField){.name = "value", .type = pm_type_simple(PM_VARBINARY)};
	if (typed != NULL)
	{
		bind_typed(column, typed, level);
		fields[row->nfields++] =
			(PmField){.name = "typed_value", .type = level->typed};
	}
	if (row->nfields == top || row->nfields != node->nchildren)
		refuse(column);
	return row;
}

/* The type was made from the nodes, whose names are keys and so are exact. */
static void
match_nodes(PmColumn *column, const ParquetNode *node, const PmType *type,
			PmFieldMatch *match)
{
	const ParquetFooter *footer = column->reader->state;

	*match =
		(PmFieldMatch){.field = pm_parquet_field(footer, node), .type = type};
	if (type->nfields > 0)
		match->parts =
			pm_new_array(column->reader->arena, PmFieldMatch, type->nfields);
	for (int i = 0; i < type->nfields; i++)
	{
		const ParquetNode *child =
			type->kind == PM_ARRAY
				? node + 2
				: pm_parquet_child(footer, node, type->fields[i].name);

		if (child == NULL || child->repeated)
			refuse(column);
		match_nodes(column, child, type->fields[i].type, &match->parts[i]);
	}
}

const ParquetShredding *
pm_parquet_bind_shredding(PmColumn *column, int field, PmFieldMatch *match)
{
	ParquetShredding  *top = pm_new(column->reader->arena, ParquetShredding);
	const ParquetNode *node = pm_parquet_node(column->reader->state, field);

	match_nodes(column, node, bind_level(column, node, true, top), match);
	match->field = field;
	return top->typed ? top : NULL;
}

static PmBytes
unpack_present(PmCursor *items)
{
	PmValue item = pm_unpack(items, PM_STORAGE_BYTES);

	pm_check(!item.is_null, "shredded variant lacks a part");
	return item.bytes;
}

static Shreds
unpack_shreds(const ParquetShredding *level, PmCursor items)
{
	Shreds shreds = {PM_NULL, PM_NULL};

	if (level->has_value)
		shreds.value = pm_unpack(&items, PM_STORAGE_BYTES);
	if (level->typed != NULL)
		shreds.typed = pm_unpack(&items, pm_type_storage(level->typed));
	return shreds;
}

static void write_shreds(const ParquetShredding *level, const Shreds *shreds,
						 PmBytes metadata, PmVariantWriter *writer);

static void
write_array(const ParquetShredding *level, PmBytes elements, PmBytes metadata,
			PmVariantWriter *writer)
{
	int begun = pm_variant_begin(writer);

	for (PmCursor items = pm_cursor(elements); pm_cursor_left(&items) > 0;)
	{
		Shreds element =
			unpack_shreds(level->members, pm_cursor(unpack_present(&items)));

		pm_variant_next_element(writer);
		write_shreds(level->members, &element, metadata, writer);
	}
	pm_variant_end(writer, begun, PM_VARIANT_ARRAY);
}

static void
write_object(const ParquetShredding *level, const Shreds *shreds,
			 PmBytes metadata, PmVariantWriter *writer)
{
	int		  begun = pm_variant_begin(writer);
	PmCursor  items = pm_cursor(shreds->typed.bytes);
	PmVariant rest;

	for (int i = 0; i < level->typed->nfields; i++)
	{
		Shreds field = unpack_shreds(&level->members[i],
									 pm_cursor(unpack_present(&items)));

		if (field.value.is_null && field.typed.is_null)
			continue;
		pm_variant_next_field(writer,
							  pm_cstring_bytes(level->typed->fields[i].name));
		write_shreds(&level->members[i], &field, metadata, writer);
	}
	if (!shreds->value.is_null)
	{
		pm_variant_read(metadata, shreds->value.bytes, &rest);
		pm_check(rest.kind == PM_VARIANT_OBJECT,
				 "shredded variant is both an object and not");
		pm_variant_write_members(writer, &rest);
	}
	pm_variant_end(writer, begun, PM_VARIANT_OBJECT);
}

static void
write_shreds(const ParquetShredding *level, const Shreds *shreds,
			 PmBytes metadata, PmVariantWriter *writer)
{
	PmVariant value;

	if (shreds->typed.is_null)
	{
		pm_check(!shreds->value.is_null, "shredded variant lacks a part");
		pm_variant_read(metadata, shreds->value.bytes, &value);
		pm_variant_write_copy(writer, &value);
	}
	else if (level->typed->kind == PM_ROW)
		write_object(level, shreds, metadata, writer);
	else if (level->typed->kind == PM_ARRAY)
		write_array(level, shreds->typed.bytes, metadata, writer);
	else if (level->typed->kind == PM_BINARY)
		pm_variant_write_uuid(writer, shreds->typed.bytes);
	else
		pm_variant_write_scalar(writer, level->typed, &shreds->typed);
}

void
pm_parquet_unshred(const ParquetShredding *shredding, PmBytes row,
				   PmVariantWriter *writer, PmBuffer *out)
{
	PmCursor items = pm_cursor(row);
	PmBytes	 metadata = unpack_present(&items);
	Shreds	 shreds = unpack_shreds(shredding, items);

	write_shreds(shredding, &shreds, metadata, writer);
	pm_variant_finish(writer, out);
}
