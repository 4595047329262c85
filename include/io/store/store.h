/*
 * store.h
 *		Where files lie, and with what right we read them.
 *
 * A path is an absolute local path or a URI such as s3://bucket/key, never
 * percent-encoded, and without a trailing slash.
 */
#ifndef PM_IO_STORE_H
#define PM_IO_STORE_H

#include "base/cache.h"
#include "base/error.h"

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
	const char *root; /* the warehouse, or a table's location */
	const char *external_locations;
	const char *endpoint;
	const char *region;
	const char *path_style;
	const char *ca_file;
	const char *credential_provider;
	const char *access_key_id;
	const char *secret_access_key;
	const char *session_token;
	const char *role_arn;
	const char *external_id;
	const char *sts_endpoint;
	const char *catalog_auth; /* how a REST catalog is shown who we are */

	/* These two are not options, and are usually NULL. */
	const struct PmVendor *vendor; /* a catalog that lends its credentials */
	const struct PmDriver *driver; /* serves every path, whatever its scheme */
} PmStoreConfig;

typedef struct PmStore PmStore;

/*
 * Cheap, and does no I/O: connections and credentials outlive the store.  The
 * options' strings are not copied, and must last as long as it does.
 */
extern PmStore *pm_store_open(PmArena *arena, const PmStoreConfig *config);

/* The store's options, with the root normalized. */
extern const PmStoreConfig *pm_store_config(const PmStore *store);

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

/* Raises 0A000: a bucket or an endpoint of that service has no S3 interface. */
extern pm_noreturn void pm_refuse_oss_hdfs(void);

/* The folder that holds a path. */
extern char *pm_path_parent(PmArena *arena, const char *path);

/* Is the path that folder, or below it? */
extern bool pm_path_within(const char *path, const char *folder);

/* Splits a list with commas, such as external_locations, into paths. */
extern int pm_path_list(PmArena *arena, const char *list, const char ***paths);

/*
 * Normalizes a location that came from a manifest, a row or a catalog, and
 * raises unless it lies under the root or one of the external locations.
 */
extern char *pm_store_admit(PmArena *arena, const PmStore *store,
							const char *location);

/* The cache key of a path, as read with this store's right. */
extern PmCacheKey pm_store_key(const PmStore *store, const char *path);

#endif
