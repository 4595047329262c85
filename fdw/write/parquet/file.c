/*
 * file.c
 *		Writes a Parquet file: its schema, row groups, page indexes and footer.
 */
#include "write/parquet/file.h"

#include "write/parquet/chunk.h"
#include "write/parquet/thrift.h"

#define MAGIC "PAR1"

/* Readers parse this, and distrust the string bounds of a file if they fail. */
#define CREATED_BY "paimon_fdw version 1.1.0 (build unknown)"

/* Java Paimon's id of an ARRAY's element, by the id of its column. */
#define ELEMENT_ID(id) (INT32_MAX / 4 + 1024 * (id) + 1)

/* The format's numbers: repetitions, converted types, and union members. */
enum
{
	REQUIRED,
	OPTIONAL,
	REPEATED
};

enum
{
	CONVERTED_NONE = -1,
	CONVERTED_UTF8 = 0,
	CONVERTED_LIST = 3,
	CONVERTED_DECIMAL = 5,
	CONVERTED_DATE = 6,
	CONVERTED_TIME_MILLIS = 7,
	CONVERTED_TIMESTAMP_MILLIS = 9,
	CONVERTED_TIMESTAMP_MICROS = 10,
	CONVERTED_INT_8 = 15,
	CONVERTED_INT_16 = 16
};

enum
{
	LOGICAL_STRING = 1,
	LOGICAL_LIST = 3,
	LOGICAL_DECIMAL = 5,
	LOGICAL_DATE = 6,
	LOGICAL_TIME = 7,
	LOGICAL_TIMESTAMP = 8,
	LOGICAL_INTEGER = 10
};

enum
{
	UNIT_MILLIS = 1,
	UNIT_MICROS = 2
};

/* Where a struct of the page index lies in the file. */
typedef struct IndexPlace
{
	int64_t offset;
	int64_t length;
} IndexPlace;

typedef struct WrittenChunk
{
	ChunkMetadata metadata;
	IndexPlace	  column_index;
	IndexPlace	  offset_index;
} WrittenChunk;

typedef struct Group
{
	int64_t nrows;
	int64_t offset;
	int64_t size;
} Group;

struct PmParquetWriter
{
	PmArena				  *arena;
	PmArena				  *scratch;
	const PmType		  *row;
	PmUpload			  *upload;
	int64_t				   size;
	PmColumnStats		  *stats;
	PM_ARRAY(ChunkLeaf)	   leaves;
	PM_ARRAY(Group)		   groups;
	PM_ARRAY(WrittenChunk) chunks; /* by group, then by leaf */
	PmBuffer			   schema; /* the elements below the root */
	int					   nelements;
};

static bool
can_write_scalar(const PmType *type)
{
	return type->kind < PM_BLOB &&
		   !(pm_type_is_timestamp(type) && type->precision > 6);
}

bool
pm_parquet_can_write(const PmType *type)
{
	if (type->kind == PM_ARRAY)
		return can_write_scalar(type->fields[0].type);
	return type->kind == PM_VARIANT || can_write_scalar(type);
}

static ParquetPhysical
physical_type(const PmType *type)
{
	if (pm_type_storage(type) == PM_STORAGE_BYTES)
		return PARQUET_BYTE_ARRAY;
	if (pm_type_storage(type) == PM_STORAGE_INT128)
		return PARQUET_FIXED_ARRAY;
	if (type->kind == PM_BOOLEAN)
		return PARQUET_BOOLEAN;
	if (pm_type_is_float(type))
		return type->kind == PM_FLOAT ? PARQUET_FLOAT : PARQUET_DOUBLE;
	if (type->kind == PM_BIGINT || pm_type_is_timestamp(type) ||
		(type->kind == PM_DECIMAL && type->precision > 9))
		return PARQUET_INT64;
	return PARQUET_INT32;
}

/* The fewest bytes that hold any number of so many digits, and its sign. */
static int
decimal_length(int precision)
{
	int length = 1;

	while (pm_power_of_ten(precision) >> (8 * length - 1) != 0)
		length++;
	return length;
}

static int
converted_type(const PmType *type)
{
	switch (type->kind)
	{
		case PM_TINYINT:
			return CONVERTED_INT_8;
		case PM_SMALLINT:
			return CONVERTED_INT_16;
		case PM_DECIMAL:
			return CONVERTED_DECIMAL;
		case PM_DATE:
			return CONVERTED_DATE;
		case PM_TIME:
			return CONVERTED_TIME_MILLIS;
		case PM_TIMESTAMP:
		case PM_TIMESTAMP_LTZ:
			return type->precision <= 3 ? CONVERTED_TIMESTAMP_MILLIS
										: CONVERTED_TIMESTAMP_MICROS;
		case PM_CHAR:
		case PM_VARCHAR:
			return CONVERTED_UTF8;
		case PM_ARRAY:
			return CONVERTED_LIST;
		default:
			return CONVERTED_NONE;
	}
}

/* For a type that has a converted type. */
static void
put_logical_type(WireStruct *element, const PmType *type)
{
	WireStruct choice = wire_struct(element, 10);
	WireStruct member;

	if (type->kind == PM_DECIMAL)
	{
		member = wire_struct(&choice, LOGICAL_DECIMAL);
		wire_i32(&member, 1, type->scale);
		wire_i32(&member, 2, type->precision);
	}
	else if (pm_type_is_integer(type))
	{
		member = wire_struct(&choice, LOGICAL_INTEGER);
		wire_field(&member, 1, WIRE_BYTE);
		pm_put_byte(member.out, pm_integer_bits(type));
		wire_bool(&member, 2, true); /* signed */
	}
	else if (type->kind == PM_TIME || pm_type_is_timestamp(type))
	{
		member = wire_struct(
			&choice, type->kind == PM_TIME ? LOGICAL_TIME : LOGICAL_TIMESTAMP);
		wire_bool(&member, 1, type->kind != PM_TIMESTAMP); /* adjusted to UTC */
		wire_choice(&member, 2,
					converted_type(type) == CONVERTED_TIMESTAMP_MICROS
						? UNIT_MICROS
						: UNIT_MILLIS);
	}
	else
		member =
			wire_struct(&choice, type->kind == PM_DATE	  ? LOGICAL_DATE
								 : type->kind == PM_ARRAY ? LOGICAL_LIST
														  : LOGICAL_STRING);
	wire_end(&member);
	wire_end(&choice);
}

/* Adds the element of a leaf, or of a group of that many children. */
static void
add_element(PmParquetWriter *writer, PmField field, int nchildren)
{
	const PmType *type = field.type;
	WireStruct	  element = {&writer->schema};

	if (nchildren == 0)
		wire_i32(&element, 1, physical_type(type));
	if (physical_type(type) == PARQUET_FIXED_ARRAY)
		wire_i32(&element, 2, decimal_length(type->precision));
	wire_i32(&element, 3, type->not_null ? REQUIRED : OPTIONAL);
	wire_binary(&element, 4, pm_cstring_bytes(field.name));
	if (nchildren > 0)
		wire_i32(&element, 5, nchildren);
	if (converted_type(type) != CONVERTED_NONE)
		wire_i32(&element, 6, converted_type(type));
	if (type->kind == PM_DECIMAL)
	{
		wire_i32(&element, 7, type->scale);
		wire_i32(&element, 8, type->precision);
	}
	wire_i32(&element, 9, field.id);
	if (converted_type(type) != CONVERTED_NONE)
		put_logical_type(&element, type);
	wire_end(&element);
	writer->nelements++;
}

/* The root of the schema, or else the repeated group within a list. */
static void
put_plain_group(PmBuffer *out, const char *name, bool is_repeated,
				int nchildren)
{
	WireStruct element = {out};

	if (is_repeated)
		wire_i32(&element, 3, REPEATED);
	wire_binary(&element, 4, pm_cstring_bytes(name));
	wire_i32(&element, 5, nchildren);
	wire_end(&element);
}

/* Adds the column itself, or one of its children, as a leaf. */
static ChunkLeaf *
add_leaf(PmParquetWriter *writer, const PmField *column, PmField own)
{
	ChunkLeaf *leaf = PM_PUSH(writer->arena, writer->leaves);

	*leaf = (ChunkLeaf){.field = column,
						.type = own.type,
						.physical = physical_type(own.type),
						.max_definition = !column->type->not_null,
						.depth = 1,
						.path = {column->name}};
	if (leaf->physical == PARQUET_FIXED_ARRAY)
		leaf->fixed_length = decimal_length(own.type->precision);
	if (column->type->kind == PM_ARRAY)
	{
		leaf->path[leaf->depth++] = "list";
		leaf->max_definition += 1 + !own.type->not_null;
	}
	if (pm_type_is_packed(column->type))
		leaf->path[leaf->depth++] = own.name;
	add_element(writer, own, 0);
	return leaf;
}

static void
add_column(PmParquetWriter *writer, const PmField *column)
{
	static const PmType part = {PM_VARBINARY, .not_null = true};

	pm_assert(pm_parquet_can_write(column->type));
	if (column->type->kind == PM_ARRAY)
	{
		add_element(writer, *column, 1);
		put_plain_group(&writer->schema, "list", true, 1);
		writer->nelements++;
		add_leaf(writer, column,
				 (PmField){ELEMENT_ID(column->id), "element",
						   column->type->fields[0].type});
	}
	else if (column->type->kind == PM_VARIANT)
	{
		add_element(writer, *column, 2);
		add_leaf(writer, column, (PmField){0, "value", &part})->item = 1;
		add_leaf(writer, column, (PmField){1, "metadata", &part});
	}
	else
		add_leaf(writer, column, *column);
}

static IndexPlace
append(PmParquetWriter *writer, PmBytes bytes)
{
	IndexPlace place = {writer->size, (int64_t) bytes.length};

	if (bytes.length > 0)
		pm_upload_append(writer->upload, bytes);
	writer->size += place.length;
	return place;
}

PmParquetWriter *
pm_parquet_begin(PmArena *arena, const PmType *row, PmUpload *upload)
{
	PmParquetWriter *writer = pm_new(arena, PmParquetWriter);

	writer->arena = arena;
	writer->scratch = pm_arena_create(arena, "paimon column chunk");
	writer->row = row;
	writer->upload = upload;
	writer->schema = pm_buffer(arena);
	writer->stats = pm_new_array(arena, PmColumnStats, row->nfields);
	for (int i = 0; i < row->nfields; i++)
	{
		writer->stats[i] = pm_column_stats(arena);
		add_column(writer, &row->fields[i]);
	}
	append(writer, pm_cstring_bytes(MAGIC));
	return writer;
}

void
pm_parquet_add_group(PmParquetWriter *writer, const PmVector *columns,
					 const uint32_t *rows, int nrows)
{
	Group group = {nrows, writer->size};

	for (int i = 0; i < writer->leaves.count; i++)
	{
		const ChunkLeaf *leaf = &writer->leaves.items[i];
		ptrdiff_t		 column = leaf->field - writer->row->fields;
		WrittenChunk	*chunk = PM_PUSH(writer->arena, writer->chunks);
		ChunkRequest	 request = {.leaf = leaf,
									.column = &columns[column],
									.rows = rows,
									.nrows = nrows,
									.offset = writer->size,
									.stats = &writer->stats[column]};

		chunk->metadata.column = chunk->metadata.column_index =
			chunk->metadata.offset_index = pm_buffer(writer->arena);
		append(writer, pm_parquet_encode_chunk(writer->scratch, &request,
											   &chunk->metadata));
		pm_arena_reset(writer->scratch);
	}
	group.size = writer->size - group.offset;
	*PM_PUSH(writer->arena, writer->groups) = group;
}

int64_t
pm_parquet_size(const PmParquetWriter *writer)
{
	return writer->size;
}

const PmColumnStats *
pm_parquet_stats(const PmParquetWriter *writer)
{
	return writer->stats;
}

static void
put_chunk(PmBuffer *out, const WrittenChunk *chunk)
{
	WireStruct element = {out};

	wire_i64(&element, 2, 0); /* file_offset, which is obsolete */
	wire_field(&element, 3, WIRE_STRUCT);
	pm_buffer_append(out, chunk->metadata.column.data,
					 chunk->metadata.column.length);
	wire_i64(&element, 4, chunk->offset_index.offset);
	wire_i32(&element, 5, chunk->offset_index.length);
	if (chunk->column_index.length > 0)
	{
		wire_i64(&element, 6, chunk->column_index.offset);
		wire_i32(&element, 7, chunk->column_index.length);
	}
	wire_end(&element);
}

static void
put_group(PmBuffer *out, const PmParquetWriter *writer, int number)
{
	const Group		   *group = &writer->groups.items[number];
	int					nleaves = writer->leaves.count;
	const WrittenChunk *chunks = &writer->chunks.items[number * nleaves];
	WireStruct			element = {out};
	int64_t				uncompressed_size = 0;

	wire_list(&element, 1, WIRE_STRUCT, nleaves);
	for (int i = 0; i < nleaves; i++)
	{
		put_chunk(out, &chunks[i]);
		uncompressed_size += chunks[i].metadata.uncompressed_size;
	}
	wire_i64(&element, 2, uncompressed_size);
	wire_i64(&element, 3, group->nrows);
	wire_i64(&element, 5, group->offset);
	wire_i64(&element, 6, group->size);
	wire_end(&element);
}

static void
put_footer(PmBuffer *out, const PmParquetWriter *writer)
{
	/* A ColumnOrder: its member 1, the type's own order, is an empty struct. */
	static const uint8_t type_order[] = {1 << 4 | WIRE_STRUCT, WIRE_STOP,
										 WIRE_STOP};
	WireStruct			 footer = {out};
	int64_t				 nrows = 0;

	for (int i = 0; i < writer->groups.count; i++)
		nrows += writer->groups.items[i].nrows;
	wire_i32(&footer, 1, 1); /* the format's version */
	wire_list(&footer, 2, WIRE_STRUCT, 1 + writer->nelements);
	put_plain_group(out, "paimon_schema", false, writer->row->nfields);
	pm_buffer_append(out, writer->schema.data, writer->schema.length);
	wire_i64(&footer, 3, nrows);
	wire_list(&footer, 4, WIRE_STRUCT, writer->groups.count);
	for (int i = 0; i < writer->groups.count; i++)
		put_group(out, writer, i);
	wire_binary(&footer, 6, pm_cstring_bytes(CREATED_BY));
	wire_list(&footer, 7, WIRE_STRUCT, writer->leaves.count);
	for (int i = 0; i < writer->leaves.count; i++)
		pm_buffer_append(out, type_order, sizeof(type_order));
	wire_end(&footer);
}

int64_t
pm_parquet_finish(PmParquetWriter *writer)
{
	WrittenChunk *chunks = writer->chunks.items;
	PmBuffer	  footer = pm_buffer(writer->scratch);
	uint32_t	  length;

	for (int i = 0; i < writer->chunks.count; i++)
		chunks[i].column_index =
			append(writer, pm_buffer_bytes(&chunks[i].metadata.column_index));
	for (int i = 0; i < writer->chunks.count; i++)
		chunks[i].offset_index =
			append(writer, pm_buffer_bytes(&chunks[i].metadata.offset_index));
	put_footer(&footer, writer);
	length = (uint32_t) footer.length;
	pm_buffer_append(&footer, &length, sizeof(length));
	pm_buffer_append(&footer, MAGIC, strlen(MAGIC));
	append(writer, pm_buffer_bytes(&footer));
	return pm_upload_finish(writer->upload);
}
