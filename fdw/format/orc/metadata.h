/*
 * metadata.h
 *		An ORC file's metadata, in the flat form that the page cache shares.
 *
 *	file	"ORC", the stripes, their statistics, the footer, the postscript,
 *			and a byte that gives the postscript's length
 *	stripe	index streams, data streams, and a footer that lists the streams
 *
 * Every type of the schema, nested ones too, has its own streams.  Its row
 * index says where in them each group of "stride" rows starts, with the group's
 * statistics.  All but the postscript is compressed in chunks.
 */
#ifndef PM_FORMAT_ORC_METADATA_H
#define PM_FORMAT_ORC_METADATA_H

#include "base/codec/codec.h"
#include "base/codec/cursor.h"
#include "format/format.h"

/* These three enums have the file's numbers. */
typedef enum OrcCalendar
{
	ORC_UNSTATED_CALENDAR,
	ORC_HYBRID_CALENDAR,
	ORC_PROLEPTIC_CALENDAR
} OrcCalendar;

typedef enum OrcKind
{
	ORC_BOOLEAN,
	ORC_BYTE,
	ORC_SHORT,
	ORC_INT,
	ORC_LONG,
	ORC_FLOAT,
	ORC_DOUBLE,
	ORC_STRING,
	ORC_BINARY,
	ORC_TIMESTAMP,
	ORC_LIST,
	ORC_MAP,
	ORC_STRUCT,
	ORC_UNION,
	ORC_DECIMAL,
	ORC_DATE,
	ORC_VARCHAR,
	ORC_CHAR,
	ORC_INSTANT,
	ORC_UNKNOWN_KIND
} OrcKind;

typedef enum OrcStreamKind
{
	ORC_PRESENT,
	ORC_DATA,
	ORC_LENGTH,
	ORC_DICTIONARY_DATA,
	ORC_DICTIONARY_COUNT,
	ORC_SECONDARY,
	ORC_ROW_INDEX,
	ORC_BLOOM,
	ORC_BLOOM_UTF8,
	ORC_STREAM_KINDS
} OrcStreamKind;

/* For pm_reader_find_metadata. */
typedef enum OrcMetadataKind
{
	ORC_METADATA_FOOTER,
	ORC_METADATA_LAYOUT,
	ORC_METADATA_INDEX,
	ORC_METADATA_BLOOMS
} OrcMetadataKind;

/* A type's id is its place in an array where its descendants follow it. */
typedef struct OrcType
{
	OrcKind kind;
	int32_t span;	/* types in its subtree, itself included */
	int32_t length; /* of a CHAR or a VARCHAR; a decimal's precision */
	int32_t scale;
	PmSpan	name; /* of a struct's field, among the footer's texts */
} OrcType;

typedef struct OrcStripe
{
	int64_t first_row;
	int64_t end_row;
	int64_t offset;
	int64_t index_end;
	int64_t data_end;
	int64_t end;
} OrcStripe;

/*
 * Bounds are in the file's units: floats encoded, timestamps in milliseconds.
 */
typedef struct OrcStats
{
	union
	{
		PmInt128 number;
		PmSpan	 text;
	} bounds[2];
	int64_t values; /* that are not NULL; -1 if unknown */
	bool	has_null;
	bool	has_bounds;
} OrcStats;

/* Followed by stripes, types, each stripe's statistics by type, and texts. */
typedef struct OrcFooter
{
	int64_t		row_count;
	int64_t		stride;
	int64_t		chunk_size; /* the most that one decompresses to */
	int64_t		nstats;		/* 0, or stripes times types */
	int32_t		nstripes;
	int32_t		ntypes;
	PmCodec		codec;
	int32_t		writer;
	int32_t		writer_version;
	OrcCalendar calendar;
} OrcFooter;

#define ORC_JAVA_WRITER 0

typedef struct OrcPlace
{
	int64_t offset;
	int64_t length; /* 0 if there is no such stream */
} OrcPlace;

/* One type's part of a stripe. */
typedef struct OrcEncoding
{
	OrcPlace streams[ORC_STREAM_KINDS];
	int32_t	 dictionary_size;
	bool	 has_dictionary;
	bool	 second_version; /* of the run-length encoding of integers */
} OrcEncoding;

#define ORC_ZONE_SIZE 64

/* A stripe's footer. */
typedef struct OrcLayout
{
	char		zone[ORC_ZONE_SIZE]; /* the writer's, or empty */
	OrcEncoding encodings[];
} OrcLayout;

typedef enum OrcCoding
{
	ORC_UNUSED,
	ORC_RAW,
	ORC_BITS,
	ORC_BYTES,
	ORC_SIGNED,
	ORC_UNSIGNED
} OrcCoding;

/* The streams that advance with a type's rows, in the row index's order. */
typedef enum OrcRole
{
	ORC_NULLS,
	ORC_FIRST,
	ORC_SECOND,
	ORC_ROLES
} OrcRole;

typedef struct OrcStreamUse
{
	OrcStreamKind kind;
	OrcCoding	  coding;
} OrcStreamUse;

/* Where a group's values lie in one stream.  Offsets are the file's. */
typedef struct OrcPosition
{
	int64_t	 chunk;	 /* without compression, the byte itself */
	uint32_t within; /* decompressed bytes before the run */
	uint32_t skip;	 /* values from that run on that are not the group's */
	int64_t	 end;	 /* its last run ends before this */
} OrcPosition;

typedef struct OrcGroup
{
	OrcPosition positions[ORC_ROLES];
	OrcStats	stats;
} OrcGroup;

/* One type's row index in a stripe, followed by the texts of its bounds. */
typedef struct OrcIndex
{
	int64_t	 ngroups;
	OrcGroup groups[];
} OrcIndex;

/* The reader's state. */
typedef struct OrcFile
{
	PmReader		*reader;
	int64_t			 tail_size; /* bytes to read for the footer */
	const OrcFooter *footer;
	const OrcStripe *stripes;
	const OrcType	*types;
	const OrcStats	*stats;
	const uint8_t	*texts;

	const OrcLayout **layouts;	  /* by stripe, as they are loaded */
	PM_ARRAY(int)	  used_types; /* whose indexes open columns need */
} OrcFile;

static inline bool
orc_is_text(OrcKind kind)
{
	return kind == ORC_STRING || kind == ORC_VARCHAR || kind == ORC_CHAR;
}

/* Fills in the footer and its parts.  Returns false while waiting. */
extern bool pm_orc_load_footer(OrcFile *file);

/* The methods of the format.  A field's number is its type's id. */
extern int	pm_orc_find_field(PmReader *reader, int row, const char *name);
extern int	pm_orc_next_field(PmReader *reader, int row, int previous,
							  PmBytes *name);
extern void pm_orc_describe(PmReader *reader, int field, const PmType *wanted,
							PmFileField *out);

/* How many levels of fields go by position.  Raises for a file of Hive ACID. */
extern int pm_orc_positional_levels(PmReader *reader);

/* The stripe that holds a row; the number of stripes if none does. */
extern int pm_orc_stripe_of(const OrcFile *file, int64_t row);

/* These two return NULL while waiting, and else last as long as the reader. */
extern const OrcLayout *pm_orc_layout(OrcFile *file, int stripe);
extern const OrcIndex  *pm_orc_index(OrcFile *file, int stripe, int type);

/* What a type uses each role for, given how a stripe encodes it. */
extern OrcStreamUse pm_orc_stream_use(OrcKind kind, const OrcEncoding *encoding,
									  OrcRole role);

/* Parses a ColumnStatistics message, appending any text to the buffer. */
extern OrcStats pm_orc_parse_stats(const OrcFooter *footer, const OrcType *type,
								   PmBytes message, PmBuffer *texts);

/*
 * Reads and decompresses a piece of a stripe's metadata, into the first scratch
 * buffer.  Returns false while waiting.
 */
extern bool pm_orc_read_section(OrcFile *file, int stripe, OrcPlace place,
								PmBytes *plain);

#define ORC_CHUNK_HEAD_SIZE 3

/* The length of a chunk's body.  Its head's lowest bit marks a plain one. */
static inline int64_t
orc_chunk_length(const uint8_t *head)
{
	return (pm_load_le16(head) | head[2] << 16) >> 1;
}

/* Raises if a footer or an index of this size is past the limit. */
extern void pm_orc_check_size(int64_t size);

/* Appends what a sequence of whole chunks holds. */
extern void pm_orc_decompress(const OrcFooter *footer, PmBytes chunks,
							  PmBuffer *out);

#endif
