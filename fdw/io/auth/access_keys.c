/*
 * access_keys.c
 *		The access keys of AWS and Alibaba Cloud: a mapping's, or the host's.
 *
 * The host's identity is looked for where the clouds' SDKs look, in this order:
 * keys in the environment, an OIDC token, a profile, a container's endpoint,
 * and the instance's metadata service.  A place that names an identity which we
 * cannot take on is an error, since the next place would give another one.
 */
#include <strings.h>

#include "io/auth/host.h"
#include "io/auth/pasted.h"
#include "io/auth/profile.h"
#include "io/auth/sts.h"
#include "io/clock.h"
#include "io/store/driver.h"

/* Keys from a file have no expiry, so it is read again about every second. */
#define FILE_KEYS_LIFE_MS 2000

/* Profiles that assume roles, each with the keys of the next. */
#define MAX_PROFILE_CHAIN 8

/* What a cloud calls each thing.  Capitals are variables of the environment. */
typedef struct Cloud
{
	PmCredentialSource source;
	PmCloud			   id;
	const char *const *setting_prefixes;
	const char		  *keys[3]; /* the id, the secret and the token */
	const char		  *file;
	const char		  *usual_file; /* below the home folder */
	const char		  *profile;
	const char		  *file_keys[3];
	const char		  *web_token_file;
	const char		  *role_arn;
	const char		  *session_name;
	const char		  *container_uri;
	const char		  *metadata_disabled;
	const char		  *tokenless_disabled;
	const char		  *metadata_endpoint;
	const char		  *usual_metadata_endpoint;
	const char		  *metadata_roles;
	const char		  *metadata_token_header;
} Cloud;

/* One search.  A place that has no identity gives empty credentials. */
typedef struct Search
{
	PmArena		  *arena;
	const PmStore *store;
	const Cloud	  *cloud;
	const char	  *credentials_file; /* the texts of these two, or NULL */
	const char	  *config_file;
} Search;

/* Half a pair of keys is a mistake, not the absence of an identity. */
static PmCredentials
key_pair(const char *const names[], const char *id, const char *secret,
		 const char *token)
{
	if ((id == NULL) != (secret == NULL))
		pm_error(PM_ERROR_CREDENTIALS, "database host sets %s but not %s",
				 names[id == NULL], names[id != NULL]);
	return (PmCredentials){id, secret, id ? token : NULL};
}

static PmCredentials
from_environment(const Search *search)
{
	const char *const *names = search->cloud->keys;

	return key_pair(names, pm_environment(search->arena, names[0]),
					pm_environment(search->arena, names[1]),
					pm_environment(search->arena, names[2]));
}

static PmCredentials
from_web_identity(const Search *search)
{
	const Cloud	 *cloud = search->cloud;
	const char	 *path = pm_environment(search->arena, cloud->web_token_file);
	PmRoleRequest request = {
		.cloud = cloud->id,
		.role_arn = pm_environment(search->arena, cloud->role_arn),
		.is_hosts = true,
		.session_name = pm_environment(search->arena, cloud->session_name),
		.oidc_provider =
			pm_environment(search->arena, "ALIBABA_CLOUD_OIDC_PROVIDER_ARN")};

	if (path == NULL)
		return (PmCredentials){0};
	if (request.role_arn == NULL)
		pm_error(PM_ERROR_CREDENTIALS, "database host sets %s but not %s",
				 cloud->web_token_file, cloud->role_arn);
	request.web_token = pm_read_identity_file(search->arena, path);
	return pm_assume_role(search->arena, search->store, &request);
}

/* Without TLS, the authorization token may go only to the container's agent. */
static void
check_container_address(PmArena *arena, const char *address,
						const char *variable)
{
	PmUrl url = pm_url_parse(
		arena,
		pm_bytes_cstring(arena, pm_bytes(address, strcspn(address, "?"))),
		variable);

	if (strcmp(url.scheme, "https") != 0 && !pm_url_is_loopback(&url) &&
		!pm_is_one_of(url.host, PM_STRINGS("169.254.170.2", "169.254.170.23",
										   "[fd00:ec2::23]")))
		pm_error(PM_ERROR_CREDENTIALS,
				 "%s must use HTTPS or name the container's own agent",
				 variable);
}

static PmCredentials
from_container(const Search *search)
{
	PmArena	   *arena = search->arena;
	bool		is_aws = search->cloud->id == PM_CLOUD_AWS;
	const char *relative =
		pm_environment(arena, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
	const char *token_file =
		pm_environment(arena, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
	const char *url = pm_environment(arena, search->cloud->container_uri);
	PmHttpCall *call;

	if (is_aws && relative != NULL && *relative == '/')
		url = pm_sprintf(arena, "http://169.254.170.2%s", relative);
	if (url == NULL)
		return (PmCredentials){0};
	call = pm_nearby_call(arena, "container credential service", url);
	if (is_aws)
	{
		check_container_address(arena, url, search->cloud->container_uri);
		pm_http_header(
			call, "Authorization",
			token_file
				? pm_read_identity_file(arena, token_file)
				: pm_environment(arena, "AWS_CONTAINER_AUTHORIZATION_TOKEN"));
	}
	return pm_credentials_parse(arena, pm_nearby_answer(call), call->peer);
}

static PmHttpCall *
metadata_call(const Search *search, const char *path, const char *token)
{
	const Cloud *cloud = search->cloud;
	PmUrl		 url = pm_url_parse(
			   search->arena,
			   pm_either(pm_environment(search->arena, cloud->metadata_endpoint),
						 cloud->usual_metadata_endpoint),
			   cloud->metadata_endpoint);
	PmHttpCall *call = pm_nearby_call(
		search->arena, "instance metadata service",
		pm_url_text(search->arena, &url,
					pm_sprintf(search->arena, "/latest/%s", path)));

	pm_http_header(call, cloud->metadata_token_header, token);
	return call;
}

static char *
first_line(PmArena *arena, PmBytes text)
{
	char *lines = pm_bytes_cstring(arena, text);

	return pm_trim(strsep(&lines, "\n"));
}

/*
 * The first version of the service needs no session token.  It is what is left
 * when a token is refused, or when its reply cannot make the hop to a
 * container.
 */
static PmCredentials
from_instance(const Search *search)
{
	PmArena		*arena = search->arena;
	const Cloud *cloud = search->cloud;
	const char	*token = NULL;
	const char	*role;
	PmHttpCall	*call;

	if (pm_environment_flag(arena, cloud->metadata_disabled))
		return (PmCredentials){0};
	call = metadata_call(search, "api/token", NULL);
	call->message.method = "PUT";
	pm_http_header(call, "Content-Length", "0");
	pm_http_header(
		call, pm_sprintf(arena, "%s-ttl-seconds", cloud->metadata_token_header),
		"300");
	if (pm_nearby_probe(call) && pm_reply_succeeded(call->reply))
		token = first_line(arena, call->reply->body);
	else if (call->reply->fault == PM_FAULT_UNREACHABLE ||
			 pm_environment_flag(arena, cloud->tokenless_disabled))
		return (PmCredentials){0};

	call = metadata_call(search, cloud->metadata_roles, token);
	if (token == NULL && !pm_nearby_probe(call))
		return (PmCredentials){0};
	role = first_line(arena, pm_nearby_answer(call));
	call = metadata_call(search,
						 pm_sprintf(arena, "%s%s", cloud->metadata_roles,
									pm_url_encode(arena, role, PM_ENCODE_ALL)),
						 token);
	return pm_credentials_parse(arena, pm_nearby_answer(call), call->peer);
}

static pm_noreturn void
refuse_profile(const char *name, const char *detail)
{
	pm_error_with(
		PM_ERROR_CREDENTIALS, detail,
		"Give the PostgreSQL server a profile with keys or a role, or put keys in the user mapping.",
		"cannot use profile \"%s\" of the database host", name);
}

/* Where both files have a property, that of the credentials file counts. */
static bool
read_profile(const Search *search, const char *name, PmOptions *profile)
{
	bool in_config = pm_profile_read(search->arena, search->config_file, true,
									 name, profile);

	return pm_profile_read(search->arena, search->credentials_file, false, name,
						   profile) ||
		   in_config;
}

static void
refuse_unsupported(const Search *search, const char *name,
				   const PmOptions *profile, const char *const *properties)
{
	for (; *properties != NULL; properties++)
	{
		if (pm_option(profile, *properties) != NULL)
			refuse_profile(name,
						   pm_sprintf(search->arena,
									  "It has \"%s\", which is not supported.",
									  *properties));
	}
}

static PmCredentials
profile_keys(const Search *search, const PmOptions *profile)
{
	const char *const *names = search->cloud->file_keys;
	PmCredentials	   keys = key_pair(
			 names, pm_option(profile, names[0]), pm_option(profile, names[1]),
			 pm_either(pm_option(profile, names[2]),
					   pm_option(profile, "aws_security_token")));

	keys.expires_at = pm_unix_ms() + FILE_KEYS_LIFE_MS;
	return keys;
}

static PmCredentials follow_profile(const Search *search, const char *name,
									const PmOptions *profile, int depth);

/* The keys with which a profile assumes its role; perhaps empty. */
static PmCredentials
role_source(const Search *search, const char *name, const PmOptions *profile,
			int depth)
{
	const char *other = pm_option(profile, "source_profile");
	const char *place = pm_option(profile, "credential_source");
	PmOptions	source = {0};

	if (other != NULL && place != NULL)
		refuse_profile(
			name, "It has both \"source_profile\" and \"credential_source\".");
	if (place != NULL && strcasecmp(place, "Environment") == 0)
		return from_environment(search);
	if (place != NULL && strcasecmp(place, "EcsContainer") == 0)
		return from_container(search);
	if (place != NULL && strcasecmp(place, "Ec2InstanceMetadata") == 0)
		return from_instance(search);
	if (other == NULL)
		return search->cloud->id == PM_CLOUD_ALIBABA
				   ? profile_keys(search, profile)
				   : (PmCredentials){0};
	if (depth == MAX_PROFILE_CHAIN)
		refuse_profile(name, "Its chain of source profiles does not end.");
	if (!read_profile(search, other, &source))
		refuse_profile(other, "It does not exist.");
	return follow_profile(search, other, &source, depth + 1);
}

static PmCredentials
profile_role(const Search *search, const char *name, const PmOptions *profile,
			 int depth)
{
	const char *token_file =
		pm_either(pm_option(profile, "web_identity_token_file"),
				  pm_option(profile, "oidc_token_file_path"));
	PmRoleRequest request = {
		.cloud = search->cloud->id,
		.role_arn = pm_option(profile, "role_arn"),
		.is_hosts = true,
		.external_id = pm_option(profile, "external_id"),
		.session_name = pm_option(profile, "role_session_name"),
		.region = pm_option(profile, "region"),
		.oidc_provider = pm_option(profile, "oidc_provider_arn")};

	refuse_unsupported(search, name, profile,
					   PM_STRINGS("mfa_serial", "policy"));
	if (token_file != NULL)
		request.web_token = pm_read_identity_file(search->arena, token_file);
	else
		request.keys = role_source(search, name, profile, depth);
	if (token_file == NULL && pm_credentials_are_empty(&request.keys))
		refuse_profile(
			name, "It names a role, but leads to no keys to assume it with.");
	return pm_assume_role(search->arena, search->store, &request);
}

/* A role comes before keys, except in a profile that is another's source. */
static PmCredentials
follow_profile(const Search *search, const char *name, const PmOptions *profile,
			   int depth)
{
	bool has_keys = pm_option(profile, search->cloud->file_keys[0]) != NULL;

	if (pm_option(profile, "role_arn") != NULL && !(depth > 0 && has_keys))
		return profile_role(search, name, profile, depth);
	if (depth == 0 || !has_keys)
		refuse_unsupported(search, name, profile,
						   PM_STRINGS("sso_session", "sso_start_url",
									  "sso_account_id", "login_session",
									  "web_identity_token_file",
									  "credentials_uri"));
	if (!has_keys)
		refuse_unsupported(search, name, profile,
						   PM_STRINGS("credential_process", "bearer_token",
									  "private_key_file"));
	return profile_keys(search, profile);
}

/* The file may instead hold the JSON of one token, as DLF's agents write it. */
static PmCredentials
from_profile(const Search *outer)
{
	Search		search = *outer;
	const char *name = pm_environment(search.arena, search.cloud->profile);
	PmOptions	profile = {0};

	search.credentials_file = pm_find_identity_file(
		search.arena, search.cloud->file, search.cloud->usual_file);
	if (search.credentials_file != NULL && *search.credentials_file == '{')
	{
		PmCredentials keys = pm_credentials_parse(
			search.arena, pm_cstring_bytes(search.credentials_file),
			"credentials file");

		keys.expires_at = pm_unix_ms() + FILE_KEYS_LIFE_MS;
		return keys;
	}
	if (search.cloud->id == PM_CLOUD_AWS)
	{
		search.config_file = pm_find_identity_file(
			search.arena, "AWS_CONFIG_FILE", ".aws/config");
		name = pm_either(name,
						 pm_environment(search.arena, "AWS_DEFAULT_PROFILE"));
	}
	if (!read_profile(&search, pm_either(name, "default"), &profile) &&
		name != NULL)
		refuse_profile(name, "It does not exist.");
	return follow_profile(&search, pm_either(name, "default"), &profile, 0);
}

static PmCredentials
host_keys(const Search *search)
{
	static PmCredentials (*const places[])(const Search *) = {
		from_environment, from_web_identity, from_profile, from_container,
		from_instance};

	for (int i = 0; i < pm_lengthof(places); i++)
	{
		PmCredentials found = places[i](search);

		if (!pm_credentials_are_empty(&found))
			return found;
	}
	pm_report_no_identity(
		search->arena,
		pm_sprintf(
			search->arena,
			"%s, %s, a profile, a container's endpoint or the instance metadata service",
			search->cloud->keys[0], search->cloud->web_token_file));
}

static PmCredentials
mapping_keys(const PmStore *store)
{
	PmCredentials keys = {pm_store_option(store, "access_key_id"),
						  pm_store_option(store, "secret_access_key"),
						  pm_store_option(store, "session_token")};

	if (keys.key_id == NULL || keys.secret == NULL)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"Create a user mapping for this role, or for PUBLIC, with \"access_key_id\" and \"secret_access_key\", or with \"credential_provider\" set to 'anonymous' or 'server'.",
			"no credentials are given for the object store");
	return keys;
}

static PmCredentials
obtain(const PmCredentialSource *source, PmArena *arena, const PmStore *store)
{
	Search		  search = {arena, store, (const Cloud *) source};
	PmRoleRequest request = {
		.cloud = search.cloud->id,
		.role_arn = pm_store_option(store, "role_arn"),
		.keys = pm_uses_host_identity(&pm_store_config(store)->options)
					? host_keys(&search)
					: mapping_keys(store),
		.external_id = pm_store_option(store, "external_id")};

	return request.role_arn ? pm_assume_role(arena, store, &request)
							: request.keys;
}

static PmCredentials
find(const PmCredentialSource *source, PmArena *arena, json_t *settings,
	 const char *bucket)
{
	const char *const *prefixes = ((const Cloud *) source)->setting_prefixes;
	PmCredentials	   keys = {
			 pm_setting(settings, prefixes, PM_STRINGS("accesskey", "accesskeyid"),
						NULL),
			 pm_setting(
				 settings, prefixes,
				 PM_STRINGS("secretkey", "secretaccesskey", "accesskeysecret"),
				 NULL),
			 pm_setting(settings, prefixes,
						PM_STRINGS("sessiontoken", "securitytoken", "token"), NULL)};

	(void) arena;
	(void) bucket;
	return keys.key_id && keys.secret ? keys : (PmCredentials){0};
}

static const Cloud clouds[] = {
	[PM_CLOUD_AWS] =
		{
			.source = {"AWS", PM_STRINGS("access_key_id"), obtain, find},
			.id = PM_CLOUD_AWS,
			.setting_prefixes = PM_STRINGS("s3.", "s3a."),
			.keys = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
					 "AWS_SESSION_TOKEN"},
			.file = "AWS_SHARED_CREDENTIALS_FILE",
			.usual_file = ".aws/credentials",
			.profile = "AWS_PROFILE",
			.file_keys = {"aws_access_key_id", "aws_secret_access_key",
						  "aws_session_token"},
			.web_token_file = "AWS_WEB_IDENTITY_TOKEN_FILE",
			.role_arn = "AWS_ROLE_ARN",
			.session_name = "AWS_ROLE_SESSION_NAME",
			.container_uri = "AWS_CONTAINER_CREDENTIALS_FULL_URI",
			.metadata_disabled = "AWS_EC2_METADATA_DISABLED",
			.tokenless_disabled = "AWS_EC2_METADATA_V1_DISABLED",
			.metadata_endpoint = "AWS_EC2_METADATA_SERVICE_ENDPOINT",
			.usual_metadata_endpoint = "http://169.254.169.254",
			.metadata_roles = "meta-data/iam/security-credentials/",
			.metadata_token_header = "X-aws-ec2-metadata-token",
		},
	[PM_CLOUD_ALIBABA] = {
		.source = {"Alibaba Cloud", PM_STRINGS("access_key_id"), obtain, find},
		.id = PM_CLOUD_ALIBABA,
		.setting_prefixes = PM_STRINGS("oss."),
		.keys = {"ALIBABA_CLOUD_ACCESS_KEY_ID",
				 "ALIBABA_CLOUD_ACCESS_KEY_SECRET",
				 "ALIBABA_CLOUD_SECURITY_TOKEN"},
		.file = "ALIBABA_CLOUD_CREDENTIALS_FILE",
		.usual_file = ".alibabacloud/credentials.ini",
		.profile = "ALIBABA_CLOUD_PROFILE",
		.file_keys = {"access_key_id", "access_key_secret", "security_token"},
		.web_token_file = "ALIBABA_CLOUD_OIDC_TOKEN_FILE",
		.role_arn = "ALIBABA_CLOUD_ROLE_ARN",
		.session_name = "ALIBABA_CLOUD_ROLE_SESSION_NAME",
		.container_uri = "ALIBABA_CLOUD_CREDENTIALS_URI",
		.metadata_disabled = "ALIBABA_CLOUD_ECS_METADATA_DISABLED",
		.tokenless_disabled = "ALIBABA_CLOUD_IMDSV1_DISABLED",
		.metadata_endpoint = "ALIBABA_CLOUD_ECS_METADATA_ENDPOINT",
		.usual_metadata_endpoint = "http://100.100.100.200",
		.metadata_roles = "meta-data/ram/security-credentials/",
		.metadata_token_header = "X-aliyun-ecs-metadata-token",
	}};

const PmCredentialSource *
pm_access_keys(PmCloud cloud)
{
	return &clouds[cloud].source;
}

const char *const *
pm_setting_prefixes(PmCloud cloud)
{
	return clouds[cloud].setting_prefixes;
}
