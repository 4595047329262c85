/*
 * endpoint.h
 *		Where an object store listens, from its options and the defaults.
 */
#ifndef PM_IO_STORE_ENDPOINT_H
#define PM_IO_STORE_ENDPOINT_H

#include "io/auth/credentials.h"
#include "io/http/url.h"

typedef struct PmEndpoint
{
	PmUrl		url;
	const char *region;
	bool		path_style; /* the bucket goes in the path, not the host name */
} PmEndpoint;

/*
 * The server's options come first, then what came with the credentials (which
 * may be NULL), then the cloud's defaults.
 */
extern PmEndpoint pm_endpoint(PmArena *arena, const PmStoreConfig *config,
							  PmCloud cloud, const PmCredentials *credentials);

/* The service at which the store's users assume roles. */
extern PmEndpoint pm_token_service(PmArena *arena, const PmStoreConfig *config,
								   PmCloud cloud);

/* Must this bucket go in the path, whatever the default? */
extern bool pm_bucket_needs_path(const PmEndpoint *endpoint,
								 const char		  *bucket);

/* Is it an address of AWS or Alibaba Cloud? */
extern bool pm_url_is_of_cloud(const PmUrl *url);

/* The region in a host name of either cloud, or NULL. */
extern const char *pm_url_region(PmArena *arena, const PmUrl *url);

#endif
