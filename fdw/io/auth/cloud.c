/*
 * endpoint.c
 *		Works out an object store's address, region and style of addressing.
 */
#include <strings.h>

#include "base/error.h"
#include "io/auth/cloud.h"

#define DEFAULT_REGION	"us-east-1"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static const char *
aws_domain(const char *region)
{
	return strncmp(region, "cn-", 3) == 0 ? "amazonaws.com.cn"
										  : "amazonaws.com";
}

bool
pm_url_is_of_cloud(const PmUrl *url)
{
	return pm_url_in_domain(url, "amazonaws.com") ||
		   pm_url_in_domain(url, "amazonaws.com.cn") ||
		   pm_url_in_domain(url, "aliyuncs.com");
}

/* A region begins with two letters for a part of the world, as in eu-west-1. */
static bool
begins_region(const char *host, const char *at)
{
	return (at == host || at[-1] == '.' || at[-1] == '-') &&
		   strspn(at, "abcdefghijklmnopqrstuvwxyz") == 2 && at[2] == '-';
}

/* The last counts: the name of a private link may begin with a zone's. */
const char *
pm_url_region(PmArena *arena, const PmUrl *url)
{
	static const char *const networks[] = {"-internal", "-vpc"};
	char					*region = NULL;

	for (const char *at = url->host; pm_url_is_of_cloud(url) && *at != '\0';)
	{
		size_t length = 1;

		if (begins_region(url->host, at))
		{
			length = strspn(at, NAME_CHARACTERS);
			region = pm_bytes_cstring(arena, pm_bytes(at, length));
		}
		at += length;
	}
	for (int i = 0; region != NULL && i < pm_lengthof(networks); i++)
	{
		char *network = strstr(region, networks[i]);

		if (network != NULL)
			*network = '\0';
	}
	return region;
}

/* Anyone who owns a server may set a region, and it becomes part of a host
 * name. */
static void
check_region(const char *region)
{
	if (*region == '\0' ||
		region[strspn(region, NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] !=
			'\0')
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"A region has letters, digits and hyphens, as in eu-west-1.",
			"\"region\" is not a valid name");
}

static const char *
usual_address(PmArena *arena, PmCloud cloud, const char *region)
{
	if (cloud == PM_CLOUD_AWS)
		return pm_sprintf(arena, "s3.%s.%s", region ? region : DEFAULT_REGION,
						  aws_domain(region ? region : DEFAULT_REGION));
	if (region == NULL)
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Set the server option \"region\", such as 'cn-hangzhou', or \"endpoint\".",
			"an oss:// location needs a region or an endpoint");
	return pm_sprintf(arena, "%s%s.aliyuncs.com",
					  strncmp(region, "oss-", 4) ? "oss-" : "", region);
}

/* No name can be put before a number or a host without a domain. */
static bool
takes_bucket_names(const PmUrl *url)
{
	return strchr(url->host, '.') != NULL && url->host[0] != '[' &&
		   url->host[strspn(url->host, "0123456789.")] != '\0';
}

static const char *
either(const char *first, const char *second)
{
	return first != NULL ? first : second;
}

PmEndpoint
pm_endpoint(PmArena *arena, const PmStoreConfig *config, PmCloud cloud,
			const PmCredentials *credentials)
{
	const PmCredentials *lent = credentials ? credentials : &(PmCredentials){0};
	const char			*address = either(config->endpoint, lent->endpoint);
	const char			*region = either(config->region, lent->region);
	const char			*style = either(config->path_style, lent->path_style);
	PmEndpoint			 endpoint;

	if (region != NULL)
		check_region(region);
	endpoint.url = pm_url_parse(
		arena, address ? address : usual_address(arena, cloud, region),
		"endpoint");
	if (strstr(endpoint.url.host, "oss-dls.") != NULL)
		pm_refuse_oss_hdfs();
	endpoint.region = either(
		region, either(pm_url_region(arena, &endpoint.url), DEFAULT_REGION));
	if (style != NULL)
		endpoint.path_style = strcasecmp(style, "true") == 0;
	else if (cloud == PM_CLOUD_ALIBABA)
		endpoint.path_style = !takes_bucket_names(&endpoint.url);
	else
		endpoint.path_style = !pm_url_is_of_cloud(&endpoint.url);
	return endpoint;
}

/* A store other than the cloud's own, such as MinIO, is its own token service.
 */
static PmUrl
service_url(PmArena *arena, const PmStoreConfig *config, PmCloud cloud,
			const PmEndpoint *store)
{
	const char *from_environment = pm_environment("AWS_ENDPOINT_URL_STS");

	if (config->sts_endpoint != NULL)
		return pm_url_parse(arena, config->sts_endpoint, "sts_endpoint");
	if (cloud == PM_CLOUD_AWS && from_environment != NULL)
		return pm_url_parse(arena, from_environment, "AWS_ENDPOINT_URL_STS");
	if (!pm_url_is_of_cloud(&store->url))
		return store->url;
	return pm_url_parse(arena,
						cloud == PM_CLOUD_AWS
							? pm_sprintf(arena, "sts.%s.%s", store->region,
										 aws_domain(store->region))
							: "sts.aliyuncs.com",
						"region");
}

PmEndpoint
pm_token_service(PmArena *arena, const PmStoreConfig *config, PmCloud cloud)
{
	PmEndpoint service = pm_endpoint(arena, config, cloud, NULL);

	/* AWS wants the service's own region in the signature, not the bucket's. */
	service.url = service_url(arena, config, cloud, &service);
	if (pm_url_is_of_cloud(&service.url))
		service.region =
			either(pm_url_region(arena, &service.url), DEFAULT_REGION);
	return service;
}

/* A certificate for *.host does not cover a name with a dot in it. */
bool
pm_bucket_needs_path(const PmEndpoint *endpoint, const char *bucket)
{
	bool is_secure = strcmp(endpoint->url.scheme, "https") == 0;

	return endpoint->path_style ||
		   bucket[strspn(bucket, is_secure ? NAME_CHARACTERS
										   : NAME_CHARACTERS ".")] != '\0';
}
