/*
 * cloud.c
 *		Makes and reads the host names of the clouds that speak S3.
 *
 * An AWS service is SERVICE[.dualstack][.REGION][.vpce].DOMAIN, perhaps after
 * other labels, and older names join the region to the service with a hyphen.
 * Customers' load balancers and instances lie in the same domain.
 */
#include "io/auth/cloud.h"

#include "io/auth/host.h"

#define LOWER_CASE		"abcdefghijklmnopqrstuvwxyz"
#define NAME_CHARACTERS LOWER_CASE "0123456789-"

static const struct
{
	const char *name; /* as in an ARN */
	const char *region_prefix;
	const char *domain;
	const char *first_region;
} partitions[] = {
	{"aws-cn", "cn-", "amazonaws.com.cn", "cn-north-1"},
	{"aws-us-gov", "us-gov-", "amazonaws.com", "us-gov-west-1"},
	{"aws-eusc", "eusc-", "amazonaws.eu", "eusc-de-east-1"},
	{"aws", "", "amazonaws.com", PM_DEFAULT_REGION},
};

/* Anyone who owns a server may set a region, and so may a catalog. */
void
pm_check_region(const char *region)
{
	if (*region == '\0' ||
		region[strspn(region, NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] !=
			'\0')
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"A region has letters, digits and hyphens, as in eu-west-1.",
			"\"region\" is not a valid name");
}

char *
pm_aws_address(PmArena *arena, const char *service, const char *region)
{
	int i = 0;

	pm_check_region(region);
	while (!pm_starts_with(region, partitions[i].region_prefix))
		i++;
	return pm_sprintf(arena, "%s.%s.%s", service, region, partitions[i].domain);
}

const char *
pm_aws_usual_region(PmArena *arena, const PmOptions *options,
					const char *role_arn)
{
	const char *of_host =
		pm_either(pm_environment(arena, "AWS_REGION"),
				  pm_environment(arena, "AWS_DEFAULT_REGION"));

	if (of_host != NULL && pm_uses_host_identity(options))
		return of_host;
	for (int i = 0; i < pm_lengthof(partitions); i++)
	{
		if (role_arn != NULL && pm_starts_with(role_arn, "arn:") &&
			pm_starts_with(role_arn + strlen("arn:"), partitions[i].name))
			return partitions[i].first_region;
	}
	return PM_DEFAULT_REGION;
}

/* A region begins with a code for a part of the world, as in eu-west-1. */
static bool
begins_region(const char *text)
{
	return (strspn(text, LOWER_CASE) == 2 && text[2] == '-') ||
		   pm_starts_with(text, "eusc-");
}

/* The region that a label is or ends in, or NULL. */
static char *
region_in(char *label)
{
	while (label != NULL && !begins_region(label))
	{
		label = strchr(label, '-');
		label = label ? label + 1 : NULL;
	}
	return label;
}

/* The labels before a domain, or NULL if the host does not lie in it. */
static char *
labels_before(PmArena *arena, const PmUrl *url, const char *domain)
{
	if (!pm_url_in_domain(url, domain))
		return NULL;
	return pm_bytes_cstring(
		arena, pm_bytes(url->host, strlen(url->host) - strlen(domain) - 1));
}

/* Cuts off the last label, and returns it.  It is empty once none is left. */
static char *
pop_label(PmArena *arena, char *labels)
{
	char *dot = strrchr(labels, '.');
	char *last = pm_strdup(arena, dot ? dot + 1 : labels);

	*(dot ? dot : labels) = '\0';
	return last;
}

static PmCloudHost
read_aws_host(PmArena *arena, char *labels)
{
	PmCloudHost host = {0};
	char	   *label = pop_label(arena, labels);

	if (strcmp(label, "vpce") == 0)
		label = pop_label(arena, labels);
	if (begins_region(label))
	{
		host.region = label;
		label = pop_label(arena, labels);
	}
	if (strcmp(label, "dualstack") == 0)
		label = pop_label(arena, labels);
	host.is_storage = host.wants_bucket = pm_starts_with(label, "s3");
	if (host.is_storage)
		host.region = pm_either(host.region, region_in(label));
	else if (!pm_starts_with(label, "sts"))
		host.region = NULL;
	else
		host.region = pm_either(host.region, PM_DEFAULT_REGION);
	return host;
}

/* The name of the network may follow the region, as in cn-hangzhou-vpc. */
static PmCloudHost
read_alibaba_host(PmArena *arena, char *labels)
{
	static const char *const networks[] = {"-internal", "-intranet", "-inner",
										   "-vpc"};
	bool					 begins_as_dlf = pm_starts_with(labels, "dlf");
	char					*label = pop_label(arena, labels);
	PmCloudHost				 host = {.is_storage = pm_starts_with(label, "oss"),
									 .is_alibaba = true};
	char					*region;

	/* DLF is REGION.dlf, or dlfnext.REGION.  Customers' hosts are neither. */
	host.is_dlf =
		strcmp(label, "dlf") == 0 ||
		(begins_as_dlf && begins_region(label) && strchr(labels, '.') == NULL);
	while ((region = region_in(label)) == NULL && *labels != '\0')
		label = pop_label(arena, labels);
	for (int i = 0; region != NULL && i < pm_lengthof(networks); i++)
	{
		char *network = strstr(region, networks[i]);

		if (network != NULL)
			*network = '\0';
	}
	host.region = region;
	host.wants_bucket = host.is_storage;
	return host;
}

PmCloudHost
pm_cloud_host(PmArena *arena, const PmUrl *url)
{
	char *labels;

	for (int i = 0; i < pm_lengthof(partitions); i++)
	{
		if ((labels = labels_before(arena, url, partitions[i].domain)) != NULL)
			return read_aws_host(arena, labels);
	}
	if ((labels = labels_before(arena, url, "aliyuncs.com")) != NULL)
		return read_alibaba_host(arena, labels);

	/* Tencent's COS and Huawei's OBS take no bucket in the path. */
	if ((labels = labels_before(arena, url, "myqcloud.com")) != NULL ||
		(labels = labels_before(arena, url, "tencentcos.cn")) != NULL ||
		(labels = labels_before(arena, url, "myhuaweicloud.com")) != NULL)
		return (PmCloudHost){.wants_bucket = true,
							 .region = region_in(pop_label(arena, labels))};
	return (PmCloudHost){0};
}
