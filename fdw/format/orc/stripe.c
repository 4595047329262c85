/*
 * stripe.c
 *		Reads a stripe's footer and row indexes, and finds the bytes of groups.
 */
#include "base/host.h"
#include "format/orc/metadata.h"
#include "format/orc/protobuf.h"

/*
 * An object store is asked for the footers of this many stripes at once, and
 * for their indexes too where all of a stripe's fit in this many bytes.
 */
#define STRIPES_AHEAD	 8
#define SMALL_INDEX_SIZE (256 * PM_KB)

/* The bytes that the values which a writer holds back can come to. */
#define MAX_PENDING_SIZE 9000

/* Bits, in two runs of bytes; integers are fewer. */
#define MAX_SKIP 4096

/* A role has at most a chunk, an offset, a count of bytes and one of bits. */
#define MAX_POSITIONS (4 * ORC_ROLES)

enum
{
	FOOTER_STREAMS = 1,
	FOOTER_ENCODINGS = 2,
	FOOTER_ZONE = 3,

	STREAM_KIND = 1,
	STREAM_TYPE = 2,
	STREAM_LENGTH = 3,

	ENCODING_KIND = 1,
	ENCODING_DICTIONARY_SIZE = 2,

	INDEX_ENTRIES = 1,
	ENTRY_POSITIONS = 1,
	ENTRY_STATS = 2
};

/* The bits of an encoding's kind. */
#define ENCODING_DICTIONARY		1
#define ENCODING_SECOND_VERSION 2

static const OrcStreamUse value_streams[ORC_UNKNOWN_KIND + 1][2] = {
	[ORC_BOOLEAN] = {{ORC_DATA, ORC_BITS}},
	[ORC_BYTE] = {{ORC_DATA, ORC_BYTES}},
	[ORC_SHORT] = {{ORC_DATA, ORC_SIGNED}},
	[ORC_INT] = {{ORC_DATA, ORC_SIGNED}},
	[ORC_LONG] = {{ORC_DATA, ORC_SIGNED}},
	[ORC_DATE] = {{ORC_DATA, ORC_SIGNED}},
	[ORC_FLOAT] = {{ORC_DATA, ORC_RAW}},
	[ORC_DOUBLE] = {{ORC_DATA, ORC_RAW}},
	[ORC_STRING] = {{ORC_DATA, ORC_RAW}, {ORC_LENGTH, ORC_UNSIGNED}},
	[ORC_VARCHAR] = {{ORC_DATA, ORC_RAW}, {ORC_LENGTH, ORC_UNSIGNED}},
	[ORC_CHAR] = {{ORC_DATA, ORC_RAW}, {ORC_LENGTH, ORC_UNSIGNED}},
	[ORC_BINARY] = {{ORC_DATA, ORC_RAW}, {ORC_LENGTH, ORC_UNSIGNED}},
	[ORC_DECIMAL] = {{ORC_DATA, ORC_RAW}, {ORC_SECONDARY, ORC_SIGNED}},
	[ORC_TIMESTAMP] = {{ORC_DATA, ORC_SIGNED}, {ORC_SECONDARY, ORC_UNSIGNED}},
	[ORC_INSTANT] = {{ORC_DATA, ORC_SIGNED}, {ORC_SECONDARY, ORC_UNSIGNED}},
	[ORC_LIST] = {{ORC_LENGTH, ORC_UNSIGNED}},
	[ORC_MAP] = {{ORC_LENGTH, ORC_UNSIGNED}},
};

OrcStreamUse
pm_orc_stream_use(OrcKind kind, const OrcEncoding *encoding, OrcRole role)
{
	if (role == ORC_NULLS)
		return (OrcStreamUse){
			ORC_PRESENT,
			encoding->streams[ORC_PRESENT].length > 0 ? ORC_BITS : ORC_UNUSED};
	if (encoding->has_dictionary)
		return (OrcStreamUse){ORC_DATA,
							  role == ORC_FIRST ? ORC_UNSIGNED : ORC_UNUSED};
	return value_streams[kind][role - ORC_FIRST];
}

static PmByteRange
stripe_range(const OrcFile *file, int stripe, OrcPlace place)
{
	return (PmByteRange){place.offset, place.length,
						 file->stripes[stripe].end_row};
}

bool
pm_orc_read_section(OrcFile *file, int stripe, OrcPlace place, PmBytes *plain)
{
	PmBuffer *buffer = pm_reader_scratch(file->reader, 0);
	PmBytes	  chunks;

	pm_orc_check_size(place.length);
	if (!pm_file_read(file->reader->file, stripe_range(file, stripe, place),
					  PM_READ_METADATA, &chunks))
		return false;
	pm_orc_decompress(file->footer, chunks, buffer);
	*plain = pm_buffer_bytes(buffer);
	return true;
}

static void
parse_streams(const OrcFile *file, const OrcStripe *stripe, PmBytes bytes,
			  OrcLayout *layout)
{
	PmCursor   cursor = pm_cursor(bytes);
	OrcPlace   place = {.offset = stripe->offset};
	ProtoField field;

	while (proto_find(&cursor, FOOTER_STREAMS, &field))
	{
		ProtoMessage stream;
		int64_t		 type;

		proto_read(field.bytes, &stream);
		type = proto_size(&stream, STREAM_TYPE, file->footer->ntypes - 1);
		place.offset += place.length;
		place.length =
			proto_size(&stream, STREAM_LENGTH, stripe->data_end - place.offset);
		if (stream.fields[STREAM_KIND].number < ORC_STREAM_KINDS)
			layout->encodings[type].streams[stream.fields[STREAM_KIND].number] =
				place;
	}
}

static void
parse_encodings(const OrcFile *file, PmBytes bytes, OrcLayout *layout)
{
	PmCursor   cursor = pm_cursor(bytes);
	ProtoField field;

	for (int type = 0; type < file->footer->ntypes; type++)
	{
		OrcEncoding *encoding = &layout->encodings[type];
		ProtoMessage message;
		int64_t		 kind;

		pm_check(proto_find(&cursor, FOOTER_ENCODINGS, &field),
				 "ORC stripe lacks an encoding");
		proto_read(field.bytes, &message);
		kind = proto_size(&message, ENCODING_KIND,
						  ENCODING_DICTIONARY | ENCODING_SECOND_VERSION);
		encoding->has_dictionary = kind & ENCODING_DICTIONARY;
		encoding->second_version = kind & ENCODING_SECOND_VERSION;
		encoding->dictionary_size =
			(int32_t) proto_size(&message, ENCODING_DICTIONARY_SIZE, INT32_MAX);
		pm_check(!encoding->has_dictionary ||
					 orc_is_text(file->types[type].kind),
				 "ORC dictionary is not of strings");
	}
}

static const OrcLayout *
parse_layout(OrcFile *file, int stripe, PmBytes bytes)
{
	size_t size =
		sizeof(OrcLayout) + file->footer->ntypes * sizeof(OrcEncoding);
	PmBuffer  *flat = pm_reader_scratch(file->reader, 1);
	OrcLayout *layout = pm_buffer_fill(flat, 0, size);
	PmCursor   cursor = pm_cursor(bytes);
	ProtoField zone;

	parse_streams(file, &file->stripes[stripe], bytes, layout);
	parse_encodings(file, bytes, layout);
	if (proto_find(&cursor, FOOTER_ZONE, &zone) && zone.bytes.length > 0)
	{
		pm_check(zone.bytes.length < ORC_ZONE_SIZE,
				 "ORC time zone is too long");
		memcpy(layout->zone, zone.bytes.data, zone.bytes.length);
	}
	return pm_reader_keep_metadata(file->reader, ORC_METADATA_LAYOUT, stripe,
								   pm_buffer_bytes(flat));
}

static OrcPlace
footer_place(const OrcStripe *stripe)
{
	return (OrcPlace){stripe->data_end, stripe->end - stripe->data_end};
}

/* Saves the round trips that would follow one another from this stripe on. */
static void
request_stripes(OrcFile *file, int first)
{
	int		end = pm_min(first + STRIPES_AHEAD, file->footer->nstripes);
	PmFile *source = file->reader->file;

	/* One at a time: joined, they would take the data between them along. */
	for (int i = first; i < end && file->layouts[i] == NULL; i++)
	{
		const OrcStripe *stripe = &file->stripes[i];
		OrcPlace indexes = {stripe->offset, stripe->index_end - stripe->offset};
		PmByteRange range = stripe_range(file, i, footer_place(stripe));

		pm_file_prefetch(source, &range, 1);
		range = stripe_range(file, i, indexes);
		if (indexes.length <= SMALL_INDEX_SIZE &&
			stripe->end_row - stripe->first_row > file->footer->stride)
			pm_file_prefetch(source, &range, 1);
	}
}

const OrcLayout *
pm_orc_layout(OrcFile *file, int stripe)
{
	const OrcLayout **layout = &file->layouts[stripe];
	PmBytes			  bytes;

	if (*layout == NULL)
		*layout =
			pm_reader_find_metadata(file->reader, ORC_METADATA_LAYOUT, stripe);
	if (*layout != NULL)
		return *layout;
	if (!pm_file_is_local(file->reader->file))
		request_stripes(file, stripe);
	if (pm_orc_read_section(file, stripe, footer_place(&file->stripes[stripe]),
							&bytes))
		*layout = parse_layout(file, stripe, bytes);
	return *layout;
}

/* The numbers of an index entry, taken from the last. */
typedef struct Positions
{
	uint64_t numbers[MAX_POSITIONS];
	int		 count;
} Positions;

static int64_t
pop_position(Positions *positions, int64_t most)
{
	pm_check(positions->count > 0 &&
				 positions->numbers[positions->count - 1] <= (uint64_t) most,
			 "ORC row index has an invalid position");
	return (int64_t) positions->numbers[--positions->count];
}

/*
 * Writers differ in whether a stream of NULL flags that they left out keeps its
 * positions.  Those come first, so reading backward suits both.
 */
static void
parse_positions(const OrcFile *file, OrcKind kind, const OrcEncoding *encoding,
				PmBytes packed, OrcGroup *group)
{
	PmCursor  cursor = pm_cursor(packed);
	Positions positions = {.count = 0};

	while (pm_cursor_left(&cursor) > 0)
	{
		pm_check(positions.count < MAX_POSITIONS,
				 "ORC row index has too many positions");
		positions.numbers[positions.count++] = pm_read_varint(&cursor);
	}
	for (int role = ORC_ROLES - 1; role >= 0; role--)
	{
		OrcStreamUse use = pm_orc_stream_use(kind, encoding, role);
		OrcPosition *position = &group->positions[role];
		int64_t		 skip = 0;

		if (use.coding == ORC_UNUSED)
			continue;
		if (use.coding == ORC_BITS)
			skip = pop_position(&positions, 8);
		if (use.coding != ORC_RAW)
			skip += pop_position(&positions, MAX_SKIP) *
					(use.coding == ORC_BITS ? 8 : 1);
		position->skip = (uint32_t) skip;
		if (file->footer->codec != PM_CODEC_NONE)
			position->within =
				(uint32_t) pop_position(&positions, file->footer->chunk_size);
		position->chunk =
			pop_position(&positions, encoding->streams[use.kind].length);
	}
}

static bool
same_byte(const OrcPosition *a, const OrcPosition *b)
{
	return a->chunk == b->chunk && a->within == b->within;
}

/* A position of the stream, and the offset by which all before it is read. */
typedef struct Mark
{
	OrcPosition position;
	int64_t		end;
} Mark;

/*
 * Where a group's bytes end.  "next" is the following group's start, and the
 * later marks are the next two distinct positions.
 *
 * A position with values to skip was taken while the writer held them back, so
 * they lie after it.  Its next flush may still keep a few to start a run with,
 * but the one after that does not.
 */
static int64_t
group_end(const OrcFooter *footer, const Mark *next, const Mark *later)
{
	const OrcPosition *from = &next->position;
	const OrcPosition *to = &later[0].position;

	if (from->skip == 0)
		return next->end;
	if (footer->codec == PM_CODEC_NONE)
		return pm_min(from->chunk + MAX_PENDING_SIZE, later[1].end);
	if (to->skip == 0 || (to->chunk == from->chunk &&
						  to->within >= from->within + MAX_PENDING_SIZE))
		return later[0].end;
	return later[1].end;
}

/* Turns one role's positions into file offsets, and finds each group's end. */
static void
bound_groups(const OrcFooter *footer, OrcIndex *index, OrcRole role,
			 OrcPlace place)
{
	int64_t stream_end = place.offset + place.length;
	int64_t chunk_end = stream_end; /* the next chunk that we know of */
	Mark	next = {{.chunk = stream_end}, stream_end};
	Mark	later[2] = {next, next};

	for (int64_t i = index->ngroups - 1; i >= 0; i--)
	{
		OrcPosition *position = &index->groups[i].positions[role];

		position->chunk += place.offset;
		position->end = group_end(footer, &next, later);
		pm_check(position->chunk <= next.position.chunk,
				 "ORC row index runs backward");
		if (position->chunk < next.position.chunk)
			chunk_end = pm_min(next.position.chunk, position->chunk +
														ORC_CHUNK_HEAD_SIZE +
														footer->chunk_size);
		if (!same_byte(position, &next.position))
		{
			later[1] = later[0];
			later[0] = next;
		}
		next = (Mark){*position,
					  position->within == 0 ? position->chunk : chunk_end};
	}
}

static PmBytes
parse_index(OrcFile *file, int stripe, int type, PmBytes bytes)
{
	const OrcEncoding *encoding = &file->layouts[stripe]->encodings[type];
	OrcKind			   kind = file->types[type].kind;
	int64_t			   rows =
		file->stripes[stripe].end_row - file->stripes[stripe].first_row;
	int64_t	  ngroups = (rows - 1) / file->footer->stride + 1;
	PmBuffer *flat = pm_reader_scratch(file->reader, 1);
	PmBuffer *texts = pm_reader_scratch(file->reader, 2);
	PmCursor  cursor = pm_cursor(bytes);

	pm_buffer_append(flat, &ngroups, sizeof(ngroups));
	for (int64_t i = 0; i < ngroups; i++)
	{
		OrcGroup	 group = {0};
		ProtoField	 field;
		ProtoMessage entry;

		pm_check_interrupts();
		pm_check(proto_find(&cursor, INDEX_ENTRIES, &field),
				 "ORC row index lacks a group");
		proto_read(field.bytes, &entry);

		/* Old writers left out the first positions, which are all zero. */
		if (i > 0)
			parse_positions(file, kind, encoding,
							entry.fields[ENTRY_POSITIONS].bytes, &group);
		group.stats =
			pm_orc_parse_stats(file->footer, &file->types[type],
							   entry.fields[ENTRY_STATS].bytes, texts);
		pm_buffer_append(flat, &group, sizeof(group));
	}
	for (int role = 0; role < ORC_ROLES; role++)
	{
		OrcStreamUse use = pm_orc_stream_use(kind, encoding, role);

		if (use.coding != ORC_UNUSED)
			bound_groups(file->footer, (OrcIndex *) flat->data, role,
						 encoding->streams[use.kind]);
	}
	pm_buffer_append(flat, texts->data, texts->length);
	return pm_buffer_bytes(flat);
}

/* Whoever needs one column's index will soon need the others'. */
static void
request_indexes(OrcFile *file, int stripe)
{
	const OrcEncoding *encodings = file->layouts[stripe]->encodings;
	int				   count = file->used_types.count;
	PmByteRange *ranges = pm_buffer_extend(pm_reader_scratch(file->reader, 1),
										   count * sizeof(PmByteRange));

	for (int i = 0; i < count; i++)
		ranges[i] = stripe_range(
			file, stripe,
			encodings[file->used_types.items[i]].streams[ORC_ROW_INDEX]);
	pm_file_prefetch(file->reader->file, ranges, count);
}

const OrcIndex *
pm_orc_index(OrcFile *file, int stripe, int type)
{
	uint64_t		number = (uint64_t) stripe << 32 | (uint32_t) type;
	const OrcIndex *index =
		pm_reader_find_metadata(file->reader, ORC_METADATA_INDEX, number);
	PmBytes bytes;

	if (index != NULL)
		return index;
	if (!pm_file_is_local(file->reader->file))
		request_indexes(file, stripe);
	if (!pm_orc_read_section(
			file, stripe,
			file->layouts[stripe]->encodings[type].streams[ORC_ROW_INDEX],
			&bytes))
		return NULL;
	return pm_reader_keep_metadata(file->reader, ORC_METADATA_INDEX, number,
								   parse_index(file, stripe, type, bytes));
}
