/*
 * format.h
 *		What a file format implements, and what reader.c offers it in return.
 *
 * reader.c does all that formats have in common: it holds and caches pages and
 * dictionaries, gathers byte ranges, and names the file in errors.  A method
 * that returns false is waiting for bytes, and will be called again.
 */
#ifndef PM_FORMAT_H
#define PM_FORMAT_H

#include "format/reader.h"

/* The rows that are decoded together: a page, a row group or a block. */
typedef struct PmExtent
{
	int64_t first_row;
	int64_t end_row;
	int64_t handle[2]; /* the format's, to find it again */
	int		unwanted;  /* so many last rows need not be decoded */
} PmExtent;

/* The fields of a file's own schema have numbers of the format's choosing. */
#define PM_ROOT_FIELD 0
#define PM_NO_FIELD	  (-1)

typedef enum PmFieldContent
{
	PM_CONTENT_VALUES,
	PM_CONTENT_NULLS,  /* the format's own type for a column of NULLs */
	PM_CONTENT_UNKNOWN /* of a type that Paimon has nothing like */
} PmFieldContent;

/* What a format says of a field. */
typedef struct PmFileField
{
	PmFieldContent content;
	PmType		   type;	 /* of a nested type, only the kind */
	int			   parts[2]; /* an ARRAY's element; a MAP's key and value */
} PmFileField;

typedef struct PmConversion PmConversion;

/* What a format is to decode for a column, or for a part of a nested one. */
typedef struct PmFieldMatch
{
	int					 field;		 /* PM_NO_FIELD for NULLs */
	const PmType		*type;		 /* to decode it as */
	PmConversion		*conversion; /* from that to the table's, or NULL */
	struct PmFieldMatch *parts;		 /* for each field of that type */
} PmFieldMatch;

typedef struct PmFormat
{
	bool row_oriented;

	/* What Java's library for the format does about a file that differs. */
	bool may_ignore_case;
	bool converts_as_hive;

	/* Reads the footer, and sets the reader's row count if the file has one. */
	bool (*open)(PmReader *reader);

	/*
	 * These give a field of a ROW, or PM_NO_FIELD: by its exact name, or the
	 * one after another, which for the first is PM_NO_FIELD.  The second may be
	 * NULL if only exact names ever match.
	 */
	int (*find_field)(PmReader *reader, int row, const char *name);
	int (*next_field)(PmReader *reader, int row, int previous, PmBytes *name);

	/*
	 * Where the file leaves the meaning of a field open, or Java ignores what
	 * it says, the field is described as having the wanted type.  NULL if the
	 * format has no schema.
	 */
	void (*describe)(PmReader *reader, int field, const PmType *wanted,
					 PmFileField *out);

	/* Sets up a column.  The match lasts as long as the reader. */
	void (*bind)(PmColumn *column, const PmFieldMatch *match);

	/* As pm_column_prune, with "out" empty.  NULL if the format cannot. */
	bool (*prune)(PmColumn *column, const PmPredicate *leaf, const PmRows *rows,
				  PmRows *out);

	/*
	 * Finds the extent that holds a row, the same one every time.  Past the
	 * last row of a file of unknown length, it is empty.
	 */
	bool (*locate)(PmColumn *column, int64_t row, PmExtent *extent);

	/*
	 * Calls pm_reader_need for the bytes that decoding the extent will read.
	 * NULL if the format has no directory, and so reads ahead by itself.
	 */
	void (*ranges)(PmColumn *column, const PmExtent *extent);

	/*
	 * Decodes the rows of the extent into an empty builder, with or without
	 * those that are unwanted.  A BYTES column may instead put uint32 codes in
	 * its values, all of them below the size of a dictionary that is not empty,
	 * and set *dictionary to that one's number.
	 */
	bool (*decode)(PmColumn *column, const PmExtent *extent, PmBuilder *out,
				   int *dictionary);

	/* Decodes the dictionary of that number.  NULL if the format has none. */
	bool (*decode_dictionary)(PmColumn *column, int dictionary, PmBuilder *out);
} PmFormat;

extern const PmFormat pm_parquet_format;
extern const PmFormat pm_orc_format;
extern const PmFormat pm_avro_format;
extern const PmFormat pm_blob_format;

struct PmReader
{
	PmArena				*arena;
	PmFile				*file;
	int64_t				 size;
	int64_t				 row_count; /* -1 while unknown */
	const PmReadOptions *options;
	const PmType		*row; /* these two are as in PmReaderFile */
	bool				 is_migrated;
	int	  positional_levels; /* of fields, from the top, that go by position */
	void *state;			 /* the format's */

	/* The rest is private to reader.c and pages.c. */
	PmReadContext		*context;
	const PmFormat		*format;
	PmCacheKey			 key;
	PmPins				*pins;
	bool				 is_open;
	PmByteRanges		 needed;
	int64_t				 needed_bytes;
	PM_ARRAY(PmColumn *) columns;
};

struct PmColumn
{
	PmReader	   *reader;
	const PmFormat *format; /* whose methods give its pages */
	const PmType   *type;
	const char	   *name;  /* the last of its path, for messages */
	void		   *state; /* the format's */

	/* Set if its values are not the table's, so that hashes tell nothing. */
	PmConversion *conversion;

	/* The rest is private to reader.c and pages.c. */
	PmCacheKey key;
	int64_t	   readers; /* that have decoded it, with this one; 0 until known */
	int64_t	   decoded_until; /* the end of the page last decoded */
	PmRows	   wanted;		  /* each page's rows, up to its last planned one */
	bool	   reads_past_plan; /* so that its pages are decoded whole */
	PM_ARRAY(struct PmHeldPage *) pages;
	PM_ARRAY(struct PmHeldPage *) dictionaries;
};

/* Judges a leaf by statistics of the column's values as they are decoded. */
extern PmVerdict pm_column_verdict(const PmColumn	 *column,
								   const PmPredicate *leaf, PmStats stats);

/* Notes a byte range, from within the "ranges" method. */
extern void pm_reader_need(PmReader *reader, PmByteRange range);

/*
 * A column's decoded dictionary, from the page cache or from decode_dictionary;
 * NULL while waiting.  Its vector's nentries is its size.  It is held until the
 * reader is released up to "until".
 */
extern const PmVector *pm_column_dictionary(PmColumn *column, int dictionary,
											int64_t until);

/* Is that dictionary held or cached, so that it takes no bytes? */
extern bool pm_column_has_dictionary(PmColumn *column, int dictionary,
									 int64_t until);

/*
 * Parsed metadata (a footer, a page index) in a pointer-free form, shared
 * through the page cache under two numbers of the format's choosing.  Finding
 * returns NULL if it is not there.  Keeping publishes it and returns a copy.
 * Either result lasts as long as the reader, and is aligned to 8 bytes.
 */
extern const void *pm_reader_find_metadata(PmReader *reader, uint32_t kind,
										   uint64_t number);
extern const void *pm_reader_keep_metadata(PmReader *reader, uint32_t kind,
										   uint64_t number, PmBytes flat);

/*
 * An empty buffer shared by all readers of the scan, for use within one method
 * call.  Reusing it keeps decompressed bytes in the CPU's cache.
 */
#define PM_SCRATCH_BUFFERS 6

extern PmBuffer *pm_reader_scratch(PmReader *reader, int number);

#endif
