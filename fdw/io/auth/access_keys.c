/*
 * identity.c
 *		Finds the host's own identity, where each cloud's SDKs look for it.
 *
 * In order: keys in the environment, a credentials file, an OIDC token, a
 * container's endpoint, and the metadata service of the instance.  Every path
 * and address here comes from the server's environment, never from an option.
 */
#include <strings.h>

#include "base/buffer.h"
#include "io/clock.h"
#include "io/auth/credentials.h"
#include "io/http/http.h"
#include "io/http/url.h"

#define MAX_FILE_SIZE PM_MB
#define BLANKS		  " \t\r\n"

/* Keys from a file name no end, so the file is read again about every second.
 */
#define FILE_KEYS_LIFE_MS 2000

/* What a cloud calls each thing.  Capitals are variables of the environment. */
typedef struct Names
{
	const char *key_id;
	const char *secret;
	const char *token;
	const char *file;
	const char *usual_file; /* below the home folder */
	const char *profile;
	const char *file_keys[3];
	const char *web_token_file;
	const char *role_arn;
	const char *container_uri;
	const char *metadata_disabled;
	const char *metadata_endpoint;
	const char *usual_metadata_endpoint;
	const char *metadata_roles;
	const char *metadata_token_header;
} Names;

static const Names clouds[PM_CLOUDS] = {
	[PM_CLOUD_AWS] =
		{
			.key_id = "AWS_ACCESS_KEY_ID",
			.secret = "AWS_SECRET_ACCESS_KEY",
			.token = "AWS_SESSION_TOKEN",
			.file = "AWS_SHARED_CREDENTIALS_FILE",
			.usual_file = ".aws/credentials",
			.profile = "AWS_PROFILE",
			.file_keys = {"aws_access_key_id", "aws_secret_access_key",
						  "aws_session_token"},
			.web_token_file = "AWS_WEB_IDENTITY_TOKEN_FILE",
			.role_arn = "AWS_ROLE_ARN",
			.container_uri = "AWS_CONTAINER_CREDENTIALS_FULL_URI",
			.metadata_disabled = "AWS_EC2_METADATA_DISABLED",
			.metadata_endpoint = "AWS_EC2_METADATA_SERVICE_ENDPOINT",
			.usual_metadata_endpoint = "http://169.254.169.254",
			.metadata_roles = "meta-data/iam/security-credentials/",
			.metadata_token_header = "X-aws-ec2-metadata-token",
		},
	[PM_CLOUD_ALIBABA] = {
		.key_id = "ALIBABA_CLOUD_ACCESS_KEY_ID",
		.secret = "ALIBABA_CLOUD_ACCESS_KEY_SECRET",
		.token = "ALIBABA_CLOUD_SECURITY_TOKEN",
		.file = "ALIBABA_CLOUD_CREDENTIALS_FILE",
		.usual_file = ".alibabacloud/credentials.ini",
		.profile = "ALIBABA_CLOUD_PROFILE",
		.file_keys = {"access_key_id", "access_key_secret", "security_token"},
		.web_token_file = "ALIBABA_CLOUD_OIDC_TOKEN_FILE",
		.role_arn = "ALIBABA_CLOUD_ROLE_ARN",
		.container_uri = "ALIBABA_CLOUD_CREDENTIALS_URI",
		.metadata_disabled = "ALIBABA_CLOUD_ECS_METADATA_DISABLED",
		.metadata_endpoint = "ALIBABA_CLOUD_ECS_METADATA_ENDPOINT",
		.usual_metadata_endpoint = "http://100.100.100.200",
		.metadata_roles = "meta-data/ram/security-credentials/",
		.metadata_token_header = "X-aliyun-ecs-metadata-token",
	}};

/* One search.  A place that has no identity gives credentials without a key. */
typedef struct Search
{
	PmArena				*arena;
	const PmStoreConfig *config;
	PmCloud				 cloud;
	const Names			*names;
} Search;

static char *
trim(char *text)
{
	size_t length;

	text += strspn(text, BLANKS);
	for (length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]);
		 length--)
		text[length - 1] = '\0';
	return text;
}

/* A file's text without the blanks around it.  NULL if it may be, and is,
 * absent. */
static char *
read_file(PmArena *arena, const char *path, bool needed)
{
	PmStore *store =
		pm_store_open(arena, &(PmStoreConfig){.driver = &pm_local_driver});
	PmIo   *io = pm_io_create(arena, store, &(PmIoSettings){0},
							  pm_new(arena, PmIoCounters));
	PmBytes content;

	if (pm_fetch_content(pm_fetch_file(arena, io, path, MAX_FILE_SIZE),
						 &content))
		return trim(pm_bytes_cstring(arena, content));
	if (needed)
		pm_error(PM_ERROR_CREDENTIALS, "token file \"%s\" does not exist",
				 path);
	return NULL;
}

static PmCredentials
from_environment(const Search *search)
{
	return (PmCredentials){.key_id = pm_environment(search->names->key_id),
						   .secret = pm_environment(search->names->secret),
						   .token = pm_environment(search->names->token)};
}

static PmCredentials
parse_profile(const Names *names, char *text)
{
	const char	 *profile = pm_environment(names->profile);
	PmCredentials found = {0};
	const char	**fields[] = {&found.key_id, &found.secret, &found.token};
	bool		  inside = false;

	while (text != NULL)
	{
		char *value = trim(strsep(&text, "\n"));
		char *name;

		if (*value == '[')
		{
			value++;
			inside = strcmp(trim(strsep(&value, "]")),
							profile ? profile : "default") == 0;
			continue;
		}
		name = trim(strsep(&value, "="));
		for (int i = 0; inside && value != NULL && i < pm_lengthof(fields); i++)
		{
			if (strcasecmp(name, names->file_keys[i]) == 0)
				*fields[i] = trim(value);
		}
	}
	return found;
}

/* A file of profiles, or the JSON of one token, as DLF's agents write it. */
static PmCredentials
from_file(const Search *search)
{
	const char	 *path = pm_environment(search->names->file);
	const char	 *home = pm_environment("HOME");
	char		 *text;
	PmCredentials found;

	if (path == NULL && home != NULL)
		path =
			pm_sprintf(search->arena, "%s/%s", home, search->names->usual_file);
	if (path == NULL || (text = read_file(search->arena, path, false)) == NULL)
		return (PmCredentials){0};
	found = *text == '{'
				? pm_credentials_parse(search->arena, pm_cstring_bytes(text),
									   "credentials file")
				: parse_profile(search->names, text);
	found.expires_at = pm_unix_ms() + FILE_KEYS_LIFE_MS;
	return found;
}

static PmCredentials
from_web_identity(const Search *search)
{
	const char	 *path = pm_environment(search->names->web_token_file);
	PmRoleRequest request = {
		.role_arn = pm_environment(search->names->role_arn),
		.oidc_provider = pm_environment("ALIBABA_CLOUD_OIDC_PROVIDER_ARN")};

	if (path == NULL || request.role_arn == NULL)
		return (PmCredentials){0};
	request.web_token = read_file(search->arena, path, true);
	return pm_assume_role(search->arena, search->config, search->cloud,
						  &request);
}

/* These services are on the host or its link, where no proxy should see them.
 */
static PmHttpCall *
nearby_call(const Search *search, const char *peer, const char *url)
{
	PmHttpCall *call = pm_http_create(search->arena);

	call->peer = peer;
	call->message.url = url;
	call->message.no_proxy = true;
	call->message.max_body = MAX_FILE_SIZE;
	return call;
}

static PmBytes
ask(PmHttpCall *call)
{
	pm_http_start(call);
	if (!pm_reply_succeeded(pm_http_wait(call)))
		pm_error_with(
			PM_ERROR_CREDENTIALS,
			pm_http_detail(call->arena, call, NULL, NULL, NULL, 0),
			"Check that a role is attached to the container or the instance.",
			"%s gave no credentials", call->peer);
	return call->reply->body;
}

static PmCredentials
from_container(const Search *search)
{
	bool		is_aws = search->cloud == PM_CLOUD_AWS;
	const char *relative =
		pm_environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
	const char *token_file =
		pm_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
	const char *url = pm_environment(search->names->container_uri);
	PmHttpCall *call;

	if (is_aws && relative != NULL && *relative == '/')
		url = pm_sprintf(search->arena, "http://169.254.170.2%s", relative);
	if (url == NULL)
		return (PmCredentials){0};
	call = nearby_call(search, "container credential service", url);
	if (is_aws)
		pm_http_header(
			call, "Authorization",
			token_file ? read_file(search->arena, token_file, true)
					   : pm_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
	return pm_credentials_parse(search->arena, ask(call), call->peer);
}

static PmHttpCall *
metadata_call(const Search *search, const char *path, const char *token)
{
	const Names *names = search->names;
	const char	*endpoint = pm_environment(names->metadata_endpoint);
	PmUrl		 url = pm_url_parse(
			   search->arena, endpoint ? endpoint : names->usual_metadata_endpoint,
			   names->metadata_endpoint);
	PmHttpCall *call =
		nearby_call(search, "instance metadata service",
					pm_sprintf(search->arena, "%s://%s%s/latest/%s", url.scheme,
							   url.authority, url.path, path));

	pm_http_header(call, names->metadata_token_header, token);
	return call;
}

static char *
first_line(PmArena *arena, PmBytes text)
{
	char *lines = pm_bytes_cstring(arena, text);

	return trim(strsep(&lines, "\n"));
}

/* An older service refuses to give a session token, and answers without one. */
static PmCredentials
from_instance(const Search *search)
{
	PmArena		*arena = search->arena;
	const Names *names = search->names;
	const char	*disabled = pm_environment(names->metadata_disabled);
	const char	*token = NULL;
	const char	*role;
	PmHttpCall	*call;

	if (disabled != NULL && strcasecmp(disabled, "true") == 0)
		return (PmCredentials){0};
	call = metadata_call(search, "api/token", NULL);
	call->impatient = true;
	call->message.method = "PUT";
	pm_http_header(call, "Content-Length", "0");
	pm_http_header(
		call, pm_sprintf(arena, "%s-ttl-seconds", names->metadata_token_header),
		"300");
	pm_http_start(call);
	if (pm_http_try_wait(call)->fault != PM_FAULT_NONE)
		return (PmCredentials){0};
	if (pm_reply_succeeded(call->reply))
		token = first_line(arena, call->reply->body);

	role = first_line(arena,
					  ask(metadata_call(search, names->metadata_roles, token)));
	call = metadata_call(search,
						 pm_sprintf(arena, "%s%s", names->metadata_roles,
									pm_url_encode(arena, role, PM_ENCODE_ALL)),
						 token);
	return pm_credentials_parse(arena, ask(call), call->peer);
}

PmCredentials
pm_host_identity(PmArena *arena, const PmStoreConfig *config, PmCloud cloud)
{
	static PmCredentials (*const places[])(const Search *) = {
		from_environment, from_file, from_web_identity, from_container,
		from_instance};
	Search search = {arena, config, cloud, &clouds[cloud]};

	for (int i = 0; i < pm_lengthof(places); i++)
	{
		PmCredentials found = places[i](&search);

		if (found.key_id != NULL && found.secret != NULL)
			return found;
	}
	pm_error_with(
		PM_ERROR_CREDENTIALS,
		pm_sprintf(
			arena,
			"None was found in %s, a credentials file, %s, a container's endpoint or the instance metadata service.",
			search.names->key_id, search.names->web_token_file),
		"Give the PostgreSQL server an identity in its environment, or put keys in the user mapping.",
		"database host has no credentials of its own");
}
