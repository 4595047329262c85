/*
 * reader.h
 *		Parquet, ORC and Avro files behind one interface.
 *
 * A column is a sequence of pages, each decoded into a vector and shared
 * through the page cache, from which only the wanted rows are unpacked.
 * Nothing here blocks: a function that lacks bytes requests them and returns
 * false or NULL, and is called again, with the same arguments, after
 * pm_io_wait().
 */
#ifndef PM_FORMAT_READER_H
#define PM_FORMAT_READER_H

#include "predicate/predicate.h"
#include "base/codec/bit_array.h"
#include "base/rows.h"
#include "base/types/search.h"
#include "io/readahead.h"

typedef enum PmFormatKind
{
	PM_FORMAT_SNIFF, /* by its magic bytes, as manifests must be */
	PM_FORMAT_PARQUET,
	PM_FORMAT_ORC,
	PM_FORMAT_AVRO,
	PM_FORMAT_BLOB
} PmFormatKind;

/* What the readers of one scan share: the I/O, and memory for pages. */
typedef struct PmReadContext PmReadContext;

/* Data pages, by where they came from. */
typedef struct PmPageCounters
{
	int64_t memory_hits;
	int64_t disk_hits;
	int64_t decoded;
} PmPageCounters;

typedef struct PmReadOptions
{
	const char *writer_time_zone;
	bool		orc_legacy_ltz;		   /* orc.timestamp-ltz.legacy.type */
	bool		orc_proleptic;		   /* orc.proleptic.gregorian */
	bool		orc_proleptic_default; /* orc.proleptic.gregorian.default */
	int	 orc_positional_levels; /* orc.force.positional.evolution.level */
	bool ignore_case;			/* the opposite of case-sensitive */
	bool use_page_cache;
	PmCachePriority priority;		   /* of data pages in that cache */
	bool			caches_first_read; /* of a large scan of local files too */
	bool	 expects_lookups; /* of the rows of the pages that it reads */
	uint64_t owner;			  /* what its entries there are labelled with */
	PmPageCounters *counters; /* added to; may be NULL */
} PmReadOptions;

/* It and the PmIo must outlive its readers, whose arenas lie below this one. */
extern PmReadContext *pm_read_context_create(PmArena *arena, PmIo *io,
											 const PmReadOptions *options);

/* The options, which may be changed between scans. */
extern PmReadOptions *pm_read_context_options(PmReadContext *context);

/* Adds to a key those of the options that the values of a file depend on. */
extern PmCacheKey pm_read_context_key(const PmReadContext *context,
									  PmCacheKey		   key);

/* The private memory that decoded pages now hold. */
extern int64_t pm_read_context_held(const PmReadContext *context);

typedef struct PmReader PmReader;
typedef struct PmColumn PmColumn;

typedef struct PmReaderFile
{
	const char	*path;
	PmFormatKind format;
	int64_t		 size;		  /* or -1 */
	int64_t		 row_count;	  /* as the manifest claims, or -1 */
	int64_t		 stamp;		  /* tells apart files that had the same path */
	bool		 is_migrated; /* another program than Paimon wrote it */

	/* Its columns in order, for files that go by position; or NULL. */
	const PmType *row;
} PmReaderFile;

/* Does no I/O.  The reader closes with its arena. */
extern PmReader *pm_reader_create(PmArena *arena, PmReadContext *context,
								  const PmReaderFile *file);

/* Reads the footer.  It must have returned true before any call below. */
extern bool pm_reader_open(PmReader *reader);

/* Does decoding one column of some rows cost as much as decoding them all? */
extern bool pm_reader_is_row_oriented(const PmReader *reader);

/*
 * Finds a column by name, or a field of nested ROWs by a path of names, to be
 * read as the type that it has in the file's Paimon schema, whatever the file
 * really holds.  Returns NULL if the file lacks it.  The field of a NULL ROW is
 * NULL.  Open every column before asking for a page.
 */
extern PmColumn *pm_reader_column(PmReader *reader, const char *const *path,
								  int depth, const PmType *type);

/*
 * Sets "out" to those of the rows that may pass a leaf on this column, by the
 * file's statistics, page indexes and bloom filters.
 */
extern bool pm_column_prune(PmColumn *column, const PmPredicate *leaf,
							const PmRows *rows, PmRows *out);

/*
 * Notes which byte ranges these rows would take, leaving out pages that are
 * held or cached.  pm_reader_noted sums up what is noted.  pm_reader_report
 * hands it all to the read-ahead cache at once, so that neighbours are joined.
 */
extern bool	   pm_column_plan(PmColumn *column, const PmRows *rows);
extern int64_t pm_reader_noted(const PmReader *reader);
extern void	   pm_reader_report(PmReader *reader);

/*
 * Tells this column of this file, as it is read, from any other in the cache.
 */
extern PmCacheKey pm_column_key(const PmColumn *column);

/* In place of the number of a dictionary in the file. */
#define PM_NO_DICTIONARY (-1)

typedef struct PmPage
{
	int64_t	 first_row;
	int64_t	 end_row;
	bool	 is_encoded; /* as the cache holds it, so that it has no vector */
	PmVector vector;	 /* its slot 0 is first_row */
} PmPage;

/*
 * The page that holds a row.  It may end early, after the last row that was
 * planned.  The column holds it until it is released.  If the row count was not
 * given, a row past the last gives a page of no rows.
 */
extern const PmPage *pm_column_hold(PmColumn *column, int64_t row);

/* The same, but the page is never encoded. */
extern const PmPage *pm_column_page(PmColumn *column, int64_t row);

/*
 * The functions on a held page wait only if the cache turns out to have lost
 * it.  The page is then decoded from the file, and is no longer encoded.
 *
 * This gives the selected rows, counted from row "first", one after another.
 * They lie in "room" or in the page.  A selection without a list of rows may be
 * of any length.
 */
extern bool pm_page_read(const PmPage *page, int64_t first,
						 PmSelection selection, PmBuilder *room, PmVector *out);

/* Has the processor fetch a row that is about to be read. */
extern void pm_page_prefetch(const PmPage *page, int64_t row);

/*
 * For a page of INT64: clears the bit in "mask" of each of "count" rows that is
 * NULL or fails the test.
 */
extern bool pm_page_keep_passing(const PmPage *page, int64_t first, int count,
								 const PmNumberTest *test, uint8_t *mask);

/*
 * For sorted rows: moves the start of the range to what pm_search, or
 * pm_search_near, would return.
 */
extern bool pm_page_search(const PmPage *page, PmRowRange *rows,
						   const PmValue *value, PmSearchSide side,
						   bool is_near);

/* Lets go of the held pages that lie wholly from "first" up to "end". */
extern void pm_column_release(PmColumn *column, int64_t first, int64_t end);

/* Lets go of every page, and all bytes, that only rows before this one need. */
extern void pm_reader_release(PmReader *reader, int64_t row);

#endif
