/*
 * credentials.h
 *		The keys that sign requests, and where they come from.
 */
#ifndef PM_IO_AUTH_CREDENTIALS_H
#define PM_IO_AUTH_CREDENTIALS_H

#include "io/store/store.h"

typedef enum PmCloud
{
	PM_CLOUD_AWS, /* and every store that imitates it */
	PM_CLOUD_ALIBABA
} PmCloud;

#define PM_CLOUDS 2

static inline PmCloud
pm_path_cloud(const char *path)
{
	return strncmp(path, "oss:", 4) == 0 ? PM_CLOUD_ALIBABA : PM_CLOUD_AWS;
}

typedef struct PmCredentials
{
	const char *key_id; /* NULL for anonymous requests */
	const char *secret;
	const char *token; /* or NULL */

	/* In Unix milliseconds, or 0 for never.  A source sets only the first. */
	int64_t expires_at;
	int64_t renew_at;

	/* Where a catalog says that its keys are good; else NULL. */
	const char *endpoint;
	const char *region;
	const char *path_style;
} PmCredentials;

/* A catalog that lends keys for one table. */
typedef struct PmVendor
{
	PmCacheKey scope; /* stands for the catalog, its user and the table */
	PmCredentials (*lend)(const struct PmVendor *vendor, PmArena *arena);
} PmVendor;

/*
 * The credentials that a store's options give.  It may wait for a service, and
 * raises if there are none.  Those that expire are shared until it is time to
 * renew them.
 */
extern PmCredentials pm_credentials_get(PmArena *arena, const PmStore *store,
										PmCloud cloud);

/* Sees that the next to ask gets new ones, after a store called these expired.
 */
extern void pm_credentials_forget(PmArena *arena, const PmStore *store,
								  PmCloud cloud);

/* Do the options name any identity at all? */
extern bool pm_credentials_given(const PmStoreConfig *config);

/* The rest is for the sources of credentials. */

/* The host's own identity, from the first place that has one. */
extern PmCredentials pm_host_identity(PmArena			  *arena,
									  const PmStoreConfig *config,
									  PmCloud			   cloud);

/* Reads the JSON or XML in which any of the services hands out credentials. */
extern PmCredentials pm_credentials_parse(PmArena *arena, PmBytes text,
										  const char *source);

/* What to ask a token service for: a role, by our keys or an OIDC token. */
typedef struct PmRoleRequest
{
	const char	 *role_arn;
	PmCredentials keys;
	const char	 *external_id;
	const char	 *web_token;
	const char	 *oidc_provider; /* Alibaba Cloud wants it named */
} PmRoleRequest;

extern PmCredentials pm_assume_role(PmArena *arena, const PmStoreConfig *config,
									PmCloud				 cloud,
									const PmRoleRequest *request);

/* A variable of the environment, or NULL if it is unset or empty. */
extern const char *pm_environment(const char *name);

#endif
