/*
 * rest_vendor.c
 *		The storage credentials that a REST catalog lends for one table.
 *
 * They come as options of Hadoop's file systems, which have several spellings.
 * fdw/io keeps them, and asks again before they expire.
 */
#include <strings.h>

#include "io/clock.h"
#include "io/auth/cloud.h"
#include "catalog/rest.h"

/* For a token that does not say when it ends. */
#define USUAL_LIFE_MS 600000

typedef struct Vendor
{
	PmVendor	base;
	PmRest		rest;
	const char *database;
	const char *object;
	PmCloud		cloud;
} Vendor;

#define SPELLINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Is it that word, in any case and with any dots and hyphens? */
static bool
spells(const char *text, const char *word)
{
	for (;; text++, word++)
	{
		text += strspn(text, ".-_");
		if (strncasecmp(text, word, 1) != 0)
			return false;
		if (*word == '\0')
			return true;
	}
}

/* What follows the prefix of one of the cloud's file systems, or NULL. */
static const char *
skip_prefix(PmCloud cloud, const char *key)
{
	static const char *const prefixes[PM_CLOUDS][2] = {
		[PM_CLOUD_AWS] = {"s3.", "s3a."}, [PM_CLOUD_ALIBABA] = {"oss."}};

	if (strncmp(key, "fs.", 3) == 0)
		key += 3;
	for (int i = 0; i < 2 && prefixes[cloud][i] != NULL; i++)
	{
		if (strncmp(key, prefixes[cloud][i], strlen(prefixes[cloud][i])) == 0)
			return key + strlen(prefixes[cloud][i]);
	}
	return NULL;
}

static const char *
find_in(json_t *options, PmCloud cloud, const char *const *spellings)
{
	const char *key;
	json_t	   *value;

	json_object_foreach(options, key, value)
	{
		const char *name = skip_prefix(cloud, key);

		for (int i = 0; name != NULL && spellings[i] != NULL; i++)
		{
			if (spells(name, spellings[i]) && json_string_length(value) > 0)
				return json_string_value(value);
		}
	}
	return NULL;
}

/* A token is laid over the catalog's own options. */
static const char *
find(const Vendor *vendor, json_t *token, const char *const *spellings)
{
	const char *value = find_in(token, vendor->cloud, spellings);

	return value ? value
				 : find_in(vendor->rest.options, vendor->cloud, spellings);
}

/*
 * Choosing where the server connects takes a privilege.  So a catalog may name
 * only its own host, or a cloud's storage behind a verified certificate.
 */
static void
check_endpoint(PmArena *arena, const Vendor *vendor, const char *endpoint)
{
	PmUrl url = pm_url_parse(arena, endpoint, "endpoint");

	if (strcmp(url.host, vendor->rest.url.host) != 0 &&
		!(strcmp(url.scheme, "https") == 0 && pm_url_is_of_cloud(&url)))
		pm_error_with(
			PM_ERROR_DENIED, NULL,
			"To allow it, set the server option \"endpoint\" to that address.",
			"REST catalog names an object store at \"%s://%s\", which the server does not list",
			url.scheme, url.authority);
}

static PmCredentials
read_token(PmArena *arena, const Vendor *vendor, json_t *token)
{
	const char	 *override = pm_rest_option(&vendor->rest, "dlf.oss-endpoint");
	PmCredentials lent = {
		.key_id = find(vendor, token, SPELLINGS("accesskey", "accesskeyid")),
		.secret =
			find(vendor, token,
				 SPELLINGS("secretkey", "secretaccesskey", "accesskeysecret")),
		.token = find(vendor, token,
					  SPELLINGS("sessiontoken", "securitytoken", "token"))};

	if (lent.key_id == NULL || lent.secret == NULL)
		lent = pm_credentials_get(arena, vendor->rest.own, vendor->cloud);
	lent.region = find(vendor, token, SPELLINGS("region", "endpointregion"));
	lent.path_style = find(vendor, token, SPELLINGS("pathstyleaccess"));
	if (vendor->rest.config.store.endpoint != NULL)
		return lent;
	lent.endpoint = vendor->cloud == PM_CLOUD_ALIBABA && override != NULL &&
							*override != '\0'
						? override
						: find(vendor, token, SPELLINGS("endpoint"));
	if (lent.endpoint != NULL)
		check_endpoint(arena, vendor, lent.endpoint);
	return lent;
}

/* Java and the OpenAPI specification name it differently. */
static int64_t
read_expiry(const json_t *body)
{
	const json_t *expiry = json_object_get(body, "expiresAtMillis");

	return json_integer_value(expiry ? expiry
									 : json_object_get(body, "expiresAt"));
}

static PmCredentials
lend(const PmVendor *base, PmArena *arena)
{
	const Vendor *vendor = (const Vendor *) base;
	PmHttpCall	 *call =
		pm_rest_get(arena, &vendor->rest,
					PM_REST_PATH("databases", vendor->database, "tables",
								 vendor->object, "token"),
					NULL);
	PmRestAnswer  answer = pm_rest_answer(call);
	int64_t		  expires_at = read_expiry(answer.body);
	PmCredentials lent;

	if (answer.status != 200 ||
		!json_is_object(json_object_get(answer.body, "token")))
		pm_rest_raise(call);
	lent = read_token(arena, vendor, json_object_get(answer.body, "token"));
	lent.expires_at =
		expires_at > 0 ? expires_at : pm_unix_ms() + USUAL_LIFE_MS;
	if (lent.renew_at != 0) /* the user mapping's own end sooner */
		lent.expires_at = pm_min(lent.expires_at, lent.renew_at);
	return lent;
}

const PmVendor *
pm_rest_vendor(PmArena *arena, const PmRest *rest, const char *database,
			   const char *object, const char *path)
{
	Vendor			 *vendor = pm_new(arena, Vendor);
	const char *const parts[] = {database, object, path};

	vendor->base = (PmVendor){rest->scope, lend};
	for (int i = 0; i < pm_lengthof(parts); i++)
		vendor->base.scope =
			pm_key_named(vendor->base.scope, pm_cstring_bytes(parts[i]));

	/* The store outlives the counters that the table was opened with. */
	vendor->rest = *rest;
	vendor->rest.counters = NULL;
	vendor->database = pm_strdup(arena, database);
	vendor->object = pm_strdup(arena, object);
	vendor->cloud = pm_path_cloud(path);
	return &vendor->base;
}
