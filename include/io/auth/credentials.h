/*
 * credentials.h
 *		What proves to a store who we are, and the renewal of what expires.
 */
#ifndef PM_IO_AUTH_CREDENTIALS_H
#define PM_IO_AUTH_CREDENTIALS_H

#include "base/codec/json.h"
#include "io/store/store.h"

/* Each string may be NULL.  With none, requests are anonymous. */
typedef struct PmCredentials
{
	const char *key_id;
	const char *secret; /* signs requests, and is never sent */
	const char *token;	/* is sent in a header */
	const char *query;	/* is sent in the URL, and is encoded already */

	/* In Unix milliseconds, or 0 for never.  A source sets only the first. */
	int64_t expires_at;
	int64_t renew_at;

	bool are_catalogs; /* the catalog gave them, so they are no secret to it */
} PmCredentials;

static inline bool
pm_credentials_are_empty(const PmCredentials *credentials)
{
	return credentials->secret == NULL && credentials->token == NULL &&
		   credentials->query == NULL;
}

/* One cloud's way to come by credentials. */
typedef struct PmCredentialSource
{
	const char *name;
	const char *const
		*options; /* any of these in a mapping names an identity */

	/*
	 * By the options.  It may wait for a service, and raises if there are none.
	 */
	PmCredentials (*obtain)(const struct PmCredentialSource *source,
							PmArena *arena, const PmStore *store);

	/* Those that a catalog's settings hold for a bucket; perhaps empty. */
	PmCredentials (*find)(const struct PmCredentialSource *source,
						  PmArena *arena, json_t *settings, const char *bucket);
} PmCredentialSource;

/* Do the options say who reads, or that nobody in particular does? */
extern bool pm_credentials_chosen(const PmCredentialSource *source,
								  const PmOptions		   *options);

/*
 * The credentials that a store's options give.  Those that expire are shared by
 * all processes until it is time to renew them.  If that fails, they serve on
 * until they do expire.
 */
extern PmCredentials pm_credentials_get(PmArena *arena, const PmStore *store,
										const PmCredentialSource *source);

/* Sees that the next to ask gets new ones, after a store has rejected these. */
extern void pm_credentials_forget(PmArena *arena, const PmStore *store,
								  const PmCredentialSource *source);

/* A catalog that says how to reach a table's store, in Hadoop's settings. */
typedef struct PmVendor
{
	PmCacheKey	identity; /* stands for all that the settings depend on */
	const char *host;	  /* the catalog's own */
	const char *region;	  /* the catalog's own, or NULL */
	json_t	   *settings; /* from its configuration */

	/* Asks for more settings, with credentials; NULL if it lends none. */
	json_t *(*lend)(const struct PmVendor *vendor, PmArena *arena,
					int64_t *expires_at);
} PmVendor;

/*
 * The credentials for a bucket: those that the store's catalog lends, or else
 * the user mapping's, or else any in the catalog's configuration.  Sets "lent"
 * to all the settings that were lent, or NULL.
 */
extern PmCredentials pm_credentials_for_bucket(PmArena					*arena,
											   const PmStore			*store,
											   const PmCredentialSource *source,
											   const char				*bucket,
											   json_t				   **lent);

/*
 * Finds a setting such as fs.s3a.access.key by the prefixes and the names that
 * it may have.  Names are given in lower case without punctuation.  A setting
 * whose name goes on with one of the scopes, such as an account, comes first.
 * Returns NULL if there is none.  The settings and the scopes may be NULL.
 */
extern const char *pm_setting(json_t *settings, const char *const *prefixes,
							  const char *const *names,
							  const char *const *scopes);

#endif
