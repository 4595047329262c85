/*
 * rest.h
 *		A client of Paimon's REST catalog, for the files that implement it.
 */
#ifndef PM_CATALOG_REST_H
#define PM_CATALOG_REST_H

#include "base/codec/json.h"
#include "io/auth/credentials.h"
#include "io/http/http.h"
#include "io/http/url.h"
#include "table/location.h"

typedef enum PmRestAuth
{
	PM_REST_AUTH_NONE,
	PM_REST_AUTH_BEARER,
	PM_REST_AUTH_DLF,
	PM_REST_AUTH_DLF_OPENAPI
} PmRestAuth;

typedef struct PmRest
{
	PmCatalogConfig config;
	PmIoCounters   *counters; /* or NULL */
	PmUrl			url;
	PmRestAuth		auth;
	const char	   *region;	 /* that DLF's signature names */
	const PmStore  *own;	 /* has the user mapping's credentials */
	PmCacheKey		scope;	 /* stands for the catalog and its user */
	json_t		   *options; /* the catalog's overrides over its defaults */
} PmRest;

/* Asks for the catalog's configuration, unless that is known. */
extern PmRest *pm_rest_open(PmArena *arena, const PmAccess *access);

/* One of the catalog's options, or NULL. */
extern const char *pm_rest_option(const PmRest *rest, const char *name);

/* The segments of a path below /v1/{prefix}, not encoded. */
#define PM_REST_PATH(...) ((const char *const[]){__VA_ARGS__, NULL})

/*
 * Starts a GET, of a later page if a token is given.  Several may be in flight.
 */
extern PmHttpCall *pm_rest_get(PmArena *arena, const PmRest *rest,
							   const char *const *path, const char *page_token);

typedef struct PmRestAnswer
{
	int			status; /* 200, 404 or 501 */
	json_t	   *body;	/* an object if the status is 200; else perhaps NULL */
	const char *url;	/* for messages */
} PmRestAnswer;

/* Waits for the answer to a GET.  Raises for any other status. */
extern PmRestAnswer pm_rest_answer(PmHttpCall *call);

/* Raises the error that an answered GET's status stands for. */
extern pm_noreturn void pm_rest_raise(PmHttpCall *call);

/*
 * A source of the keys that the catalog lends for a table that lies at a path.
 */
extern const PmVendor *pm_rest_vendor(PmArena *arena, const PmRest *rest,
									  const char *database, const char *object,
									  const char *path);

#endif
