/*
 * io.h
 *		Requests to a store: submit many, then wait.
 */
#ifndef PM_IO_H
#define PM_IO_H

#include "io/store/store.h"

typedef struct PmIoSettings
{
	bool	prefetch;
	int64_t range_size;		/* longer ranges are split */
	int64_t hole_size;		/* ranges no farther apart are joined */
	int64_t memory;			/* bytes read ahead and not yet consumed */
	int		connections;	/* requests in flight */
	int64_t max_bytes_read; /* 0 for no limit */
} PmIoSettings;

typedef struct PmTally
{
	int64_t count;
	int64_t bytes;
} PmTally;

/* Only int64_t fields, so that counters can be summed as an array. */
typedef struct PmIoCounters
{
	PmTally requests; /* asked of the disk or the store */
	PmTally reads;	  /* asked of the read-ahead cache */
	PmTally hits;	  /* data pages that a range registered ahead served */
	PmTally misses;	  /* those that none did */
	int64_t retries;
	int64_t wait_us;
} PmIoCounters;

/* One reader's requests.  Those in flight are dropped with its arena. */
typedef struct PmIo PmIo;

/* The settings are copied.  The counters are added to, and must outlive it. */
extern PmIo *pm_io_create(PmArena *arena, const PmStore *store,
						  const PmIoSettings *settings, PmIoCounters *counters);

extern const PmStore	  *pm_io_store(const PmIo *io);
extern const PmIoSettings *pm_io_settings(const PmIo *io);

/* Moves transfers along without blocking.  Cheap when there is none. */
extern void pm_io_progress(PmIo *io);

/*
 * Blocks until a request has ended, or bytes that a read lacked have come,
 * since the last call.  Returns at once if no request is in flight.
 */
extern void pm_io_wait(PmIo *io);

/* Is there room, under the "memory" setting, to read further ahead? */
extern bool pm_io_has_room(const PmIo *io);

/* A whole small file, or a folder's listing, on its way. */
typedef struct PmFetch PmFetch;

/*
 * Starts a request that belongs to the arena, which may go while it is in
 * flight.  A failure is raised only when its result is asked for.  A local file
 * is not touched until then, so a guess that goes unused costs nothing.
 */
extern PmFetch *pm_fetch_file(PmArena *arena, PmIo *io, const char *path,
							  int64_t max_size);
extern PmFetch *pm_fetch_listing(PmArena *arena, PmIo *io, const char *folder);

/*
 * Waits for a file.  Returns false if it does not exist.  The content is
 * followed by a NUL, the first of PM_BUFFER_SLACK readable bytes.
 */
extern bool pm_fetch_content(PmFetch *fetch, PmBytes *content);

typedef struct PmFolderEntry
{
	const char *name;
	bool		is_folder;
} PmFolderEntry;

/* Waits for a listing, sorted by name.  A missing folder has no entries. */
extern int pm_fetch_entries(PmFetch *fetch, const PmFolderEntry **entries);

typedef struct PmListing
{
	int					 count;
	const PmFolderEntry *entries;
} PmListing;

/* Asks for a listing, and waits for it. */
extern PmListing pm_list_folder(PmArena *arena, PmIo *io, const char *folder);

/* The same for the names with a prefix.  An object store sends no others. */
extern PmListing pm_list_prefix(PmArena *arena, PmIo *io, const char *folder,
								const char *prefix);

#endif
