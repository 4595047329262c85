/*
 * cloud.h
 *		AWS and Alibaba Cloud: their host names, and their access keys.
 */
#ifndef PM_IO_AUTH_CLOUD_H
#define PM_IO_AUTH_CLOUD_H

#include "io/auth/credentials.h"
#include "io/http/url.h"

#define PM_DEFAULT_REGION "us-east-1"

typedef enum PmCloud
{
	PM_CLOUD_AWS, /* and every store that imitates it */
	PM_CLOUD_ALIBABA
} PmCloud;

/* Access keys: the user mapping's or the host's, or those of a role. */
extern const PmCredentialSource *pm_access_keys(PmCloud cloud);

/* What the names of a cloud's Hadoop settings begin with, for pm_setting. */
extern const char *const *pm_setting_prefixes(PmCloud cloud);

/* Raises unless the text can stand for a region within a host name. */
extern void pm_check_region(const char *region);

/* The address of an AWS service in a region of any partition. */
extern char *pm_aws_address(PmArena *arena, const char *service,
							const char *region);

/*
 * A region to begin with where none is set: the host's if its identity is in
 * use, or else one in the partition of a role, which may be NULL.
 */
extern const char *pm_aws_usual_region(PmArena *arena, const PmOptions *options,
									   const char *role_arn);

/* What a host name tells. */
typedef struct PmCloudHost
{
	bool		is_storage; /* S3 or OSS itself, not a customer's machine */
	bool		is_alibaba;
	bool		is_dlf;		  /* Alibaba Cloud's REST catalog */
	bool		wants_bucket; /* it takes the bucket in the host name */
	const char *region;		  /* of one of the cloud's own services, or NULL */
} PmCloudHost;

extern PmCloudHost pm_cloud_host(PmArena *arena, const PmUrl *url);

#endif
