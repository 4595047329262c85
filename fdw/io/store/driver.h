/*
 * driver.h
 *		What a kind of store implements: its paths, its options and its
 *		requests.
 *
 * A driver knows nothing of queues, read-ahead or counters.  It keeps a failure
 * in the request, for whoever asks for the result.  To add one, list it in
 * path.c.  If it serves buckets over HTTP, object_store.h does most of the
 * work.
 */
#ifndef PM_IO_STORE_DRIVER_H
#define PM_IO_STORE_DRIVER_H

#include <sys/queue.h>

#include "base/buffer.h"
#include "io/io.h"
#include "io/write.h"

#define PM_LETTERS_AND_DIGITS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* A file or a folder, and what its driver keeps between requests for it. */
typedef struct PmObject
{
	const struct PmDriver *driver;
	const char			  *path;
	const PmStore		  *store;
	bool				   is_open;
	int					   descriptor;
	TAILQ_ENTRY(PmObject) link;
} PmObject;

typedef enum PmRequestKind
{
	PM_REQUEST_RANGE,  /* "length" bytes at "offset", or up to the file's end */
	PM_REQUEST_TAIL,   /* the last "length" bytes or fewer, and the size */
	PM_REQUEST_WHOLE,  /* the file, unless it is longer than "length" */
	PM_REQUEST_LISTING /* the folder's entries, in any order */
} PmRequestKind;

typedef enum PmRequestState
{
	PM_REQUEST_NEW,
	PM_REQUEST_QUEUED,
	PM_REQUEST_RUNNING,
	PM_REQUEST_ENDED
} PmRequestState;

typedef struct PmRequest
{
	PmRequestKind kind;
	PmObject	 *object;
	PmArena		 *arena; /* for results; it outlives the request */
	int64_t		  offset;
	int64_t		  length;
	uint8_t		 *data; /* the caller's room; for a whole file, the driver's */
	const char	 *prefix; /* a listing may leave out the names without it */

	/* The driver sets these.  Bytes once counted as received never change. */
	int64_t received;
	int64_t file_size; /* of a tail or too long a file; else maybe -1 */
	PM_ARRAY(PmFolderEntry) entries;
	PmFailure				failure;
	bool					missing; /* the file does not exist */
	void				   *driver_state;
	bool					restarted; /* by pm_request_restart */
	int remedies; /* the driver's record of what it has tried */

	/* The rest is private to io.c. */
	PmIo		  *io;
	PmRequestState state;
	bool		   demanded;
	int64_t		   awaited; /* a read resumes once this many bytes are here */
	TAILQ_ENTRY(PmRequest) link;
} PmRequest;

struct PmUpload
{
	PmArena						*arena; /* its own */
	const PmStore				*store;
	const char					*path;
	const struct PmWriteMethods *methods;
	int64_t	 written; /* the bytes of the parts before this one */
	PmBuffer part;
	void	*driver_state;
};

/* These block, and have the contracts of the functions in io/write.h. */
typedef struct PmWriteMethods
{
	size_t part_size; /* of every part but the last */
	void (*write_part)(PmUpload *upload, bool is_last);
	PmOutcome (*create)(PmArena *arena, const PmStore *store, const char *path,
						PmBytes content, PmFailure *failure);
	void (*replace)(PmArena *arena, const PmStore *store, const char *path,
					PmBytes content);

	/* Sets "first" to a failure, unless it holds one already. */
	void (*remove)(PmArena *arena, const PmStore *store,
				   const char *const *paths, int npaths, PmFailure *first);

	/* NULL if "create" is always atomic, or else fails. */
	void (*require_atomic_create)(PmArena *arena, const PmStore *store,
								  const char *folder);
} PmWriteMethods;

typedef struct PmDriver
{
	const char *const  *schemes; /* in lower case */
	const PmOptionSpec *options; /* beside the common ones; or NULL */

	/*
	 * Given what follows "scheme:" in a location, appends the one spelling of
	 * its "scheme://authority", and returns the rest.  Raises if it is unfit.
	 */
	const char *(*parse_root)(PmBuffer *path, const char *scheme,
							  const char *rest);

	const char *privilege; /* see pm_path_privilege */
	bool sends_tokens; /* whoever sees a request could reuse its credentials */
	const struct PmProtocol *protocol; /* of an object store; else NULL */

	/* Begins a request.  If it raises, nothing has begun. */
	void (*start)(const PmStore *store, PmRequest *request);

	/*
	 * An immediate driver has these two.  It has its result when "start"
	 * returns, and leaves reading ahead to the kernel.  Neither raises.
	 */
	void (*advise)(PmObject *object, int64_t offset, int64_t length);
	void (*close)(PmObject *object);

	/*
	 * Any other has these two, and calls pm_request_end from "progress", which
	 * may sleep if told to.  Cancelling never raises or blocks, and afterwards
	 * the request is not touched.
	 */
	void (*progress)(bool may_sleep);
	void (*cancel)(PmRequest *request);

	const PmWriteMethods *write; /* NULL if the store is only read */
} PmDriver;

static inline bool
pm_driver_is_immediate(const PmDriver *driver)
{
	return driver->progress == NULL;
}

extern const PmWriteMethods pm_local_write_methods;
extern const PmDriver		pm_local_driver;
extern const PmDriver		pm_s3_driver;
extern const PmDriver		pm_azure_driver;
extern const PmDriver		pm_gcs_driver;
extern const PmDriver		pm_hdfs_driver;
extern const PmDriver		pm_webhdfs_driver;

/* The driver of a path's scheme, and the one that serves it in a store. */
extern const PmDriver *pm_path_driver(const char *path);
extern const PmDriver *pm_store_driver(const PmStore *store, const char *path);

/* The "scheme://authority" that a path begins with, if it is not local. */
extern PmBytes pm_path_root(const char *path);

/* Raises 0A000: a bucket or an endpoint of that service has no S3 interface. */
extern pm_noreturn void pm_refuse_oss_hdfs(void);

/* The server's warehouse if it is a location, whatever the store's root is. */
extern const char *pm_store_warehouse(const PmStore *store);

/*
 * The local folders that a link may lead to, counted from 0; NULL after the
 * last. They are those that the server names, and a table's location outside
 * them.
 */
extern const char *pm_store_local_place(const PmStore *store, int number);

/* An option's value, or NULL. */
extern const char *pm_store_option(const PmStore *store, const char *name);

/* The root of the first object store in the server's options, or NULL. */
extern const char *pm_store_home(const PmStore *store);

/*
 * The option "endpoint" if it is meant for that driver, or else NULL.  It is
 * for the driver of the home, so that no other's credentials are sent there.
 */
extern const char *pm_store_endpoint(const PmStore	*store,
									 const PmDriver *driver);

/*
 * Raises if the store may be read only with what a catalog lends, because the
 * mapping has the host's identity and the catalog chose the place.
 */
extern void pm_store_check_own_credentials(const PmStore *store);

/* A key for what is learnt about a name, as this store's reader. */
extern PmCacheKey pm_store_memo_key(const PmStore *store, const char *subject,
									const char *name);

/* Where a driver keeps its state for one root, at first NULL, and its arena. */
extern void	  **pm_store_slot(const PmStore *store, PmBytes root);
extern PmArena *pm_store_arena(const PmStore *store);

/* Room for a whole file, with zeroed slack after it. */
extern uint8_t *pm_request_room(PmArena *arena, int64_t length);

/*
 * A driver's reports, none of which raises: more bytes are here; it has asked
 * again, or for a listing's next page; it gives the request back, to be started
 * once more; it is done.
 */
extern void pm_request_advance(PmRequest *request, int64_t bytes);
extern void pm_request_repeat(PmRequest *request, bool is_retry);
extern void pm_request_restart(PmRequest *request);
extern void pm_request_end(PmRequest *request);

#endif
