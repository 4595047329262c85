/*
 * store.h
 *		Where files lie, and with what right we read them.
 *
 * A path is an absolute local path or a URI such as s3://bucket/key, never
 * percent-encoded, and without a trailing slash.  Its scheme chooses a driver,
 * and no code outside fdw/io knows one scheme from another.
 */
#ifndef PM_IO_STORE_H
#define PM_IO_STORE_H

#include "base/cache.h"
#include "base/error.h"
#include "io/store/options.h"

/* An error that is kept to be raised later.  A NULL message means none. */
typedef struct PmFailure
{
	PmErrorCode code;
	const char *message;
	const char *detail;
	const char *hint;
} PmFailure;

extern pm_noreturn void pm_failure_raise(const PmFailure *failure);

/* The options of a server and a user mapping; NULL where not given. */
typedef struct PmStoreConfig
{
	const char
		*root; /* the warehouse: a location, or a catalog's name for it */
	const char *external_locations;
	PmOptions	options; /* those that drivers and catalogs define */

	/* These two are not options, and are usually NULL. */
	const struct PmVendor
		*vendor; /* a catalog that says how to reach the store */
	const struct PmDriver *driver; /* serves every path, whatever its scheme */
} PmStoreConfig;

/* Adds the options of every driver. */
extern void pm_store_option_specs(PmArena *arena, PmOptionSpecs *specs);

/* Does the user mapping lend the database host's own identity? */
static inline bool
pm_uses_host_identity(const PmOptions *options)
{
	return pm_option_is(options, "credential_provider", "server");
}

/*
 * Who reads: a hash of everything that decides what a store or a catalog will
 * answer.  Whatever is kept for later readers is kept under a key derived from
 * this.  It covers every option, so a new one cannot be forgotten.
 */
extern PmCacheKey pm_reader_identity(const PmStoreConfig *config);

typedef struct PmStore PmStore;

/*
 * Cheap, and does no I/O: connections and credentials outlive the store.  The
 * options are not copied, and must last as long as it does.
 */
extern PmStore *pm_store_open(PmArena *arena, const PmStoreConfig *config);

/*
 * The same, with a location that a user chose in place of the warehouse.  Under
 * the host's identity, it raises unless the server's options cover that place.
 */
extern PmStore *pm_store_open_at(PmArena *arena, const PmStoreConfig *config,
								 const char *location);

/*
 * The same for a location that the server's catalog gave.  If the warehouse is
 * only a name, the catalog may choose any place that a user without privileges
 * could, but not for the host's identity to read.  Otherwise it raises unless
 * the server's options cover that place.
 */
extern PmStore *pm_store_open_listed(PmArena			 *arena,
									 const PmStoreConfig *config,
									 const char			 *location);

/* The store's options.  Their root is a normalized path, or NULL. */
extern const PmStoreConfig *pm_store_config(const PmStore *store);

/*
 * Normalizes a location that came from a manifest, a row or a catalog, and
 * raises unless it lies under the root or one of the external locations.
 */
extern char *pm_store_admit(PmArena *arena, const PmStore *store,
							const char *location);

/* The cache key of a path, as read with this store's right. */
extern PmCacheKey pm_store_key(const PmStore *store, const char *path);

/* Does the text have the form of a location, rather than of a name? */
extern bool pm_is_location(const char *text);

/*
 * Turns a location as people write it (file:/a/, S3A://b/c) into a path.
 * Raises for a scheme that we do not read, or a relative path.
 */
extern char *pm_path_normalize(PmArena *arena, const char *location);

static inline bool
pm_path_is_local(const char *path)
{
	return path[0] == '/';
}

/* NULL if anyone may name the path; else what doing so amounts to, in words. */
extern const char *pm_path_privilege(const char *path);

/* The folder that holds a path. */
extern char *pm_path_parent(PmArena *arena, const char *path);

/* Is the path that folder, or below it? */
extern bool pm_path_within(const char *path, const char *folder);

/* Splits a list with commas, such as external_locations, into paths. */
extern int pm_path_list(PmArena *arena, const char *list, const char ***paths);

#endif
