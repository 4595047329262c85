/*
 * credentials.c
 *		Chooses the source of a store's credentials, and keeps temporary ones.
 */
#include <stdlib.h>

#include "io/clock.h"
#include "io/auth/credentials.h"
#include "io/http/http.h"
#include "io/memo.h"
#include "io/http/xml.h"

#define SHORTEST_USE_MS INT64_C(1000)
#define RENEWAL_LEAD_MS (15 * INT64_C(60000))

const char *
pm_environment(const char *name)
{
	const char *value = getenv(name);

	return value != NULL && *value != '\0' ? value : NULL;
}

static bool
provider_is(const PmStoreConfig *config, const char *name)
{
	return strcmp(config->credential_provider ? config->credential_provider
											  : "keys",
				  name) == 0;
}

bool
pm_credentials_given(const PmStoreConfig *config)
{
	return provider_is(config, "server") ||
		   (provider_is(config, "keys") && config->access_key_id != NULL);
}

/* Services differ in format and in names, but all have one flat set of fields.
 */
static const char *
reply_field(const json_t *json, const PmXml *xml, const char *const *names)
{
	for (; *names != NULL; names++)
	{
		const char *value =
			json ? json_string_value(json_object_get(json, *names))
				 : pm_xml_text(xml, *names);

		if (value != NULL && *value != '\0')
			return value;
	}
	return NULL;
}

/* Reads an ISO 8601 time, as Unix milliseconds.  Gives -1 for anything else. */
static int64_t
parse_time(const char *text)
{
	struct tm	parts = {0};
	struct tm	zone = {0};
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);

	if (rest == NULL)
		return -1;
	rest += strspn(rest, ".0123456789");
	if (*rest != '\0' && strptime(rest, "%z", &zone) == NULL)
		return -1;
	return (timegm(&parts) - zone.tm_gmtoff) * 1000;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

PmCredentials
pm_credentials_parse(PmArena *arena, PmBytes text, const char *source)
{
	const json_t *json = pm_json_try_parse(arena, text);
	PmXml		  xml = json ? (PmXml){0} : pm_xml_parse(arena, text);
	PmCredentials credentials = {0};
	const char	 *expiration;

	if (json_object_get(json, "Credentials") != NULL)
		json = json_object_get(json, "Credentials");
	credentials.key_id = reply_field(json, &xml, NAMES("AccessKeyId"));
	credentials.secret =
		reply_field(json, &xml, NAMES("SecretAccessKey", "AccessKeySecret"));
	credentials.token = reply_field(
		json, &xml, NAMES("SessionToken", "Token", "SecurityToken"));
	expiration = reply_field(json, &xml, NAMES("Expiration"));

	/* What names no end is asked for again now and then all the same. */
	credentials.expires_at =
		expiration ? parse_time(expiration) : pm_unix_ms() + RENEWAL_LEAD_MS;
	if (credentials.key_id == NULL || credentials.secret == NULL ||
		credentials.expires_at <= 0)
		pm_error(PM_ERROR_CREDENTIALS, "%s sent no valid credentials", source);
	return credentials;
}

static PmCredentials
mapping_keys(const PmStoreConfig *config)
{
	if (config->access_key_id == NULL || config->secret_access_key == NULL)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"Create a user mapping with \"access_key_id\" and \"secret_access_key\", or with \"credential_provider\" set to 'anonymous' or 'server'.",
			"no credentials are given for the object store");
	return (PmCredentials){.key_id = config->access_key_id,
						   .secret = config->secret_access_key,
						   .token = config->session_token};
}

/* Checked here, since signing happens where nothing may raise. */
static PmCredentials
checked(PmCredentials credentials)
{
	pm_http_check_text(credentials.key_id, "access key id");
	pm_http_check_text(credentials.token, "session token");
	if (credentials.token != NULL && *credentials.token == '\0')
		credentials.token = NULL;
	return credentials;
}

static PmCredentials
obtain(PmArena *arena, const PmStoreConfig *config, PmCloud cloud)
{
	PmCredentials keys;

	if (config->vendor != NULL)
		return checked(config->vendor->lend(config->vendor, arena));
	keys = checked(provider_is(config, "server")
					   ? pm_host_identity(arena, config, cloud)
					   : mapping_keys(config));
	if (config->role_arn == NULL)
		return keys;
	return checked(
		pm_assume_role(arena, config, cloud,
					   &(PmRoleRequest){.role_arn = config->role_arn,
										.keys = keys,
										.external_id = config->external_id}));
}

static PmCacheKey
memo_key(const PmStore *store, PmCloud cloud)
{
	return pm_key_numbered(
		pm_key_named(pm_store_scope(store), pm_cstring_bytes("credentials")),
		cloud, 0);
}

static bool
recall(PmArena *arena, PmCacheKey key, PmCredentials *credentials)
{
	const json_t *memo = pm_memo_read(arena, key, INT64_MAX);

	*credentials =
		(PmCredentials){.key_id = pm_json_string(memo, "id"),
						.secret = pm_json_string(memo, "secret"),
						.token = pm_json_string(memo, "token"),
						.renew_at = pm_json_integer(memo, "renew_at", 0),
						.endpoint = pm_json_string(memo, "endpoint"),
						.region = pm_json_string(memo, "region"),
						.path_style = pm_json_string(memo, "path_style")};
	return pm_unix_ms() < credentials->renew_at;
}

static void
remember(PmArena *arena, PmCacheKey key, const PmCredentials *credentials)
{
	json_t *memo = pm_json_parse(arena, pm_cstring_bytes("{}"));

	if (json_object_update_new(
			memo,
			json_pack("{ss ss ss* sI ss* ss* ss*}", "id", credentials->key_id,
					  "secret", credentials->secret, "token",
					  credentials->token, "renew_at",
					  (json_int_t) credentials->renew_at, "endpoint",
					  credentials->endpoint, "region", credentials->region,
					  "path_style", credentials->path_style)) == 0)
		pm_memo_write(arena, key, pm_json_text(arena, memo));
}

PmCredentials
pm_credentials_get(PmArena *arena, const PmStore *store, PmCloud cloud)
{
	const PmStoreConfig *config = pm_store_config(store);
	PmCredentials		 credentials = {0};
	int64_t				 now;
	int64_t				 life;

	if (config->vendor == NULL && provider_is(config, "anonymous"))
		return credentials;
	if (config->vendor == NULL && !provider_is(config, "server") &&
		config->role_arn == NULL)
		return obtain(arena, config, cloud);
	if (recall(arena, memo_key(store, cloud), &credentials))
		return credentials;

	credentials = obtain(arena, config, cloud);
	if (credentials.expires_at == 0)
		return credentials;
	now = pm_unix_ms();
	life = credentials.expires_at - now;
	credentials.renew_at =
		now + pm_max(life - pm_min(life / 2, RENEWAL_LEAD_MS), SHORTEST_USE_MS);
	remember(arena, memo_key(store, cloud), &credentials);
	return credentials;
}

void
pm_credentials_forget(PmArena *arena, const PmStore *store, PmCloud cloud)
{
	pm_memo_write(arena, memo_key(store, cloud), pm_bytes(NULL, 0));
}
