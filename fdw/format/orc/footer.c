/*
 * footer.c
 *		Reads the tail of an ORC file: its stripes, types and statistics.
 */
#include "base/host.h"
#include "base/limits.h"
#include "format/orc/metadata.h"
#include "format/orc/protobuf.h"

/*
 * The first guess at the tail's length.  From an object store a round trip
 * costs more than bytes do, and a file this small is best fetched whole.
 */
#define LOCAL_TAIL_SIZE	 (16 * PM_KB)
#define REMOTE_TAIL_SIZE (256 * PM_KB)

#define MAGIC "ORC"

/* A chunk's length has 23 bits. */
#define MAX_CHUNK_SIZE	   (8 * PM_MB)
#define DEFAULT_CHUNK_SIZE (256 * PM_KB)

#define MAX_ROWS (INT64_C(1) << 48)

/* The ids of the fields that we read. */
enum
{
	POSTSCRIPT_FOOTER_LENGTH = 1,
	POSTSCRIPT_COMPRESSION = 2,
	POSTSCRIPT_CHUNK_SIZE = 3,
	POSTSCRIPT_VERSION = 4,
	POSTSCRIPT_STATS_LENGTH = 5,
	POSTSCRIPT_WRITER_VERSION = 6,

	FOOTER_STRIPES = 3,
	FOOTER_TYPES = 4,
	FOOTER_ROW_COUNT = 6,
	FOOTER_STRIDE = 8,
	FOOTER_WRITER = 9,
	FOOTER_ENCRYPTION = 10,
	FOOTER_CALENDAR = 11,

	STRIPE_OFFSET = 1,
	STRIPE_INDEX_LENGTH = 2,
	STRIPE_DATA_LENGTH = 3,
	STRIPE_FOOTER_LENGTH = 4,
	STRIPE_ROW_COUNT = 5,

	TYPE_KIND = 1,
	TYPE_CHILDREN = 2,
	TYPE_NAMES = 3,
	TYPE_LENGTH = 4,
	TYPE_PRECISION = 5,
	TYPE_SCALE = 6,

	METADATA_STRIPES = 1,
	STRIPE_STATS_TYPES = 1
};

/* The flat footer in the making. */
typedef struct Parser
{
	OrcFooter footer;
	int64_t	  footer_length;
	int64_t	  stats_length;
	PmBuffer *flat;
	PmBuffer *types;
	PmBuffer *texts;
} Parser;

void
pm_orc_check_size(int64_t size)
{
	if (size > PM_MAX_FOOTER_SIZE)
		pm_error(PM_ERROR_LIMIT, "ORC metadata is too large");
}

void
pm_orc_decompress(const OrcFooter *footer, PmBytes chunks, PmBuffer *out)
{
	PmCursor cursor = pm_cursor(chunks);

	if (footer->codec == PM_CODEC_NONE)
	{
		pm_buffer_append(out, chunks.data, chunks.length);
		return;
	}
	while (pm_cursor_left(&cursor) > 0)
	{
		const uint8_t *head = pm_read_bytes(&cursor, ORC_CHUNK_HEAD_SIZE).data;
		PmBytes		   body = pm_read_bytes(&cursor, orc_chunk_length(head));

		if (head[0] & 1)
			pm_buffer_append(out, body.data, body.length);
		else
			pm_decompress(footer->codec, body, footer->chunk_size, out);
		pm_orc_check_size((int64_t) out->length);
		pm_check_interrupts();
	}
}

static PmCodec
codec_of(uint64_t compression)
{
	switch (compression)
	{
		case 0:
			return PM_CODEC_NONE;
		case 1:
			return PM_CODEC_DEFLATE;
		case 2:
			return PM_CODEC_SNAPPY;
		case 4:
			return PM_CODEC_LZ4_BLOCK;
		case 5:
			return PM_CODEC_ZSTD;
		default:
			pm_error(PM_ERROR_UNSUPPORTED,
					 "ORC compression %s is not supported",
					 compression == 3	? "lzo"
					 : compression == 6 ? "brotli"
										: "of an unknown kind");
	}
}

/* Hive 0.11 wrote no magic here, but began with the footer's length. */
static bool
is_postscript(PmBytes bytes)
{
	return memcmp(bytes.data + bytes.length - strlen(MAGIC), MAGIC,
				  strlen(MAGIC)) == 0 ||
		   bytes.data[0] == POSTSCRIPT_FOOTER_LENGTH << 3;
}

/*
 * Parses the postscript at the end of the bytes, and returns the tail's size.
 */
static int64_t
parse_postscript(Parser *parser, PmBytes tail)
{
	size_t		 length = tail.data[tail.length - 1];
	ProtoMessage message;
	PmBytes		 version;

	pm_check(length > strlen(MAGIC) && length < tail.length &&
				 is_postscript(
					 pm_bytes_slice(tail, tail.length - 1 - length, length)),
			 "it does not end as an ORC file does");
	proto_read(pm_bytes_slice(tail, tail.length - 1 - length, length),
			   &message);

	version = message.fields[POSTSCRIPT_VERSION].bytes;
	if (version.length > 0 && version.data[0] != 0)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "ORC formats after 0.12 are not supported");
	parser->footer.codec =
		codec_of(message.fields[POSTSCRIPT_COMPRESSION].number);
	parser->footer.chunk_size = DEFAULT_CHUNK_SIZE;
	if (parser->footer.codec != PM_CODEC_NONE &&
		proto_has(&message, POSTSCRIPT_CHUNK_SIZE))
		parser->footer.chunk_size =
			proto_size(&message, POSTSCRIPT_CHUNK_SIZE, MAX_CHUNK_SIZE);
	parser->footer.writer_version =
		(int32_t) proto_size(&message, POSTSCRIPT_WRITER_VERSION, INT32_MAX);
	parser->footer_length =
		proto_size(&message, POSTSCRIPT_FOOTER_LENGTH, UINT32_MAX);
	parser->stats_length =
		proto_size(&message, POSTSCRIPT_STATS_LENGTH, UINT32_MAX);
	return parser->stats_length + parser->footer_length + (int64_t) length + 1;
}

static void
parse_stripes(Parser *parser, PmBytes footer, int64_t file_size)
{
	PmCursor   cursor = pm_cursor(footer);
	ProtoField field;
	OrcStripe  stripe = {0};

	while (proto_find(&cursor, FOOTER_STRIPES, &field))
	{
		ProtoMessage message;
		int64_t		 previous_end = stripe.end;

		proto_read(field.bytes, &message);
		stripe.first_row = stripe.end_row;
		stripe.end_row += proto_size(&message, STRIPE_ROW_COUNT, INT32_MAX);
		if (stripe.end_row == stripe.first_row)
		{
			parser->stats_length = 0; /* they would no longer line up */
			continue;
		}
		stripe.offset = proto_size(&message, STRIPE_OFFSET, file_size);
		stripe.index_end = stripe.offset +
						   proto_size(&message, STRIPE_INDEX_LENGTH, file_size);
		stripe.data_end = stripe.index_end +
						  proto_size(&message, STRIPE_DATA_LENGTH, file_size);
		stripe.end = stripe.data_end +
					 proto_size(&message, STRIPE_FOOTER_LENGTH, file_size);
		pm_check(stripe.offset >= previous_end &&
					 stripe.end > stripe.data_end && stripe.end <= file_size,
				 "ORC stripe is out of place");
		pm_buffer_append(parser->flat, &stripe, sizeof(stripe));
		parser->footer.nstripes++;
	}
	pm_check(stripe.end_row == parser->footer.row_count,
			 "ORC stripes do not add up to the row count");
}

static OrcType *
type_at(const Parser *parser, int id)
{
	return (OrcType *) parser->types->data + id;
}

static void parse_type(Parser *parser, PmCursor *footer, int depth);

/* Parses a child, which must be the footer's next type. */
static void
parse_child(Parser *parser, PmCursor *footer, uint64_t id, PmCursor *names,
			int depth)
{
	ProtoField name;

	pm_check(id == (uint64_t) parser->footer.ntypes,
			 "ORC types are out of order");
	parse_type(parser, footer, depth);
	if (proto_find(names, TYPE_NAMES, &name))
	{
		type_at(parser, (int) id)->name = (PmSpan){
			(uint32_t) parser->texts->length, (uint32_t) name.bytes.length};
		pm_buffer_append(parser->texts, name.bytes.data, name.bytes.length);
	}
}

/* Returns the number of children.  Their ids may be packed, or one a field. */
static int
parse_children(Parser *parser, PmCursor *footer, PmBytes type, int depth)
{
	PmCursor   children = pm_cursor(type);
	PmCursor   names = children;
	ProtoField field;
	int		   count = 0;

	while (proto_find(&children, TYPE_CHILDREN, &field))
	{
		PmCursor ids = pm_cursor(field.bytes);

		if (field.number != 0)
		{
			parse_child(parser, footer, field.number, &names, depth);
			count++;
		}
		for (; pm_cursor_left(&ids) > 0; count++)
			parse_child(parser, footer, pm_read_varint(&ids), &names, depth);
	}
	return count;
}

static void
parse_type(Parser *parser, PmCursor *footer, int depth)
{
	int			 id = parser->footer.ntypes++;
	OrcType		 type = {0};
	ProtoField	 field;
	ProtoMessage message;
	int			 children;

	if (depth > PM_MAX_DEPTH + 1)
		pm_error(PM_ERROR_LIMIT, "ORC schema is nested too deeply");
	pm_check(proto_find(footer, FOOTER_TYPES, &field),
			 "ORC schema lacks a type");
	proto_read(field.bytes, &message);
	type.kind = pm_min(message.fields[TYPE_KIND].number, ORC_UNKNOWN_KIND);
	type.length = (int32_t) proto_size(
		&message, type.kind == ORC_DECIMAL ? TYPE_PRECISION : TYPE_LENGTH,
		INT32_MAX);
	type.scale = (int32_t) proto_size(&message, TYPE_SCALE, 38);
	pm_buffer_append(parser->types, &type, sizeof(type));

	children = parse_children(parser, footer, field.bytes, depth + 1);
	pm_check(type.kind == ORC_STRUCT || type.kind == ORC_UNION ||
				 children == (type.kind == ORC_MAP ? 2 : type.kind == ORC_LIST),
			 "ORC type has the wrong number of children");
	type_at(parser, id)->span = parser->footer.ntypes - id;
}

static void
parse_footer(Parser *parser, PmBytes bytes, int64_t file_size)
{
	OrcFooter	*footer = &parser->footer;
	PmCursor	 types = pm_cursor(bytes);
	ProtoMessage message;

	proto_read(bytes, &message);
	if (proto_has(&message, FOOTER_ENCRYPTION))
		pm_error(PM_ERROR_UNSUPPORTED, "encrypted ORC files are not supported");
	footer->row_count = proto_size(&message, FOOTER_ROW_COUNT, MAX_ROWS);
	footer->stride = proto_size(&message, FOOTER_STRIDE, UINT32_MAX);
	footer->writer = (int32_t) proto_size(&message, FOOTER_WRITER, INT32_MAX);
	footer->calendar =
		proto_size(&message, FOOTER_CALENDAR, ORC_PROLEPTIC_CALENDAR);

	/* Java gathers statistics only as it builds the row index. */
	if (footer->writer == ORC_JAVA_WRITER && footer->stride == 0)
		parser->stats_length = 0;
	parse_stripes(parser, bytes, file_size);
	parse_type(parser, &types, 0);
	pm_check(type_at(parser, 0)->kind == ORC_STRUCT,
			 "ORC schema is not a struct");
	pm_buffer_append(parser->flat, parser->types->data, parser->types->length);
}

/* Keeps the statistics only if every stripe has them for every type. */
static void
parse_stripe_stats(Parser *parser, PmBytes bytes)
{
	OrcFooter *footer = &parser->footer;
	PmCursor   stripes = pm_cursor(bytes);
	size_t	   begin = parser->flat->length;
	ProtoField field;
	int		   complete = 0;

	while (complete < footer->nstripes &&
		   proto_find(&stripes, METADATA_STRIPES, &field))
	{
		PmCursor types = pm_cursor(field.bytes);
		int		 id = 0;

		pm_check_interrupts();
		while (id < footer->ntypes &&
			   proto_find(&types, STRIPE_STATS_TYPES, &field))
		{
			OrcStats stats = pm_orc_parse_stats(footer, type_at(parser, id++),
												field.bytes, parser->texts);

			pm_buffer_append(parser->flat, &stats, sizeof(stats));
		}
		if (id < footer->ntypes)
			break;
		complete++;
	}
	if (complete == footer->nstripes)
		footer->nstats = (int64_t) footer->nstripes * footer->ntypes;
	else
		parser->flat->length = begin;
}

/* The tail starts with the stripes' statistics. */
static const OrcFooter *
flatten_tail(PmReader *reader, Parser *parser, PmBytes tail)
{
	PmBuffer *plain = pm_reader_scratch(reader, 0);

	parser->flat = pm_reader_scratch(reader, 1);
	parser->types = pm_reader_scratch(reader, 2);
	parser->texts = pm_reader_scratch(reader, 3);
	pm_buffer_extend(parser->flat, sizeof(OrcFooter));

	pm_orc_decompress(
		&parser->footer,
		pm_bytes_slice(tail, parser->stats_length, parser->footer_length),
		plain);
	parse_footer(parser, pm_buffer_bytes(plain), reader->size);

	plain->length = 0;
	pm_orc_decompress(&parser->footer,
					  pm_bytes_slice(tail, 0, parser->stats_length), plain);
	parse_stripe_stats(parser, pm_buffer_bytes(plain));

	pm_buffer_append(parser->flat, parser->texts->data, parser->texts->length);
	memcpy(parser->flat->data, &parser->footer, sizeof(OrcFooter));
	return pm_reader_keep_metadata(reader, ORC_METADATA_FOOTER, 0,
								   pm_buffer_bytes(parser->flat));
}

static const OrcFooter *
read_footer(OrcFile *file)
{
	PmReader *reader = file->reader;

	pm_check(reader->size > (int64_t) strlen(MAGIC),
			 "it is too short for an ORC file");
	if (file->tail_size == 0)
		file->tail_size = pm_min(reader->size, pm_file_is_local(reader->file)
												   ? LOCAL_TAIL_SIZE
												   : REMOTE_TAIL_SIZE);
	for (;;)
	{
		PmByteRange range = {reader->size - file->tail_size, file->tail_size,
							 INT64_MAX};
		Parser		parser = {0};
		PmBytes		tail;
		int64_t		needed;

		if (!pm_file_read(reader->file, range, PM_READ_METADATA, &tail))
			return NULL;
		needed = parse_postscript(&parser, tail);
		pm_check(needed <= reader->size, "ORC footer is longer than the file");
		pm_orc_check_size(needed);
		if (needed <= file->tail_size)
			return flatten_tail(
				reader, &parser,
				pm_bytes_slice(tail, tail.length - needed, needed));
		file->tail_size = needed;
	}
}

bool
pm_orc_load_footer(OrcFile *file)
{
	const OrcFooter *footer = NULL;

	if (file->tail_size == 0)
		footer = pm_reader_find_metadata(file->reader, ORC_METADATA_FOOTER, 0);
	if (footer == NULL && (footer = read_footer(file)) == NULL)
		return false;
	file->footer = footer;
	file->stripes = (const OrcStripe *) (footer + 1);
	file->types = (const OrcType *) (file->stripes + footer->nstripes);
	file->stats = (const OrcStats *) (file->types + footer->ntypes);
	file->texts = (const uint8_t *) (file->stats + footer->nstats);
	return true;
}

int
pm_orc_stripe_of(const OrcFile *file, int64_t row)
{
	int low = 0;
	int high = file->footer->nstripes;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (file->stripes[middle].end_row <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
