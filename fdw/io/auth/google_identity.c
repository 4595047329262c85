/*
 * google_identity.c
 *		The credentials for Google Cloud Storage: a mapping's, or the host's.
 *
 * They are HMAC keys, or an access token.  The host's identity is Google's
 * Application Default Credentials: the file that the environment names,
 * gcloud's file, or else the metadata server's service account.
 */
#include "io/auth/host.h"
#include "io/auth/oauth.h"
#include "io/auth/sign.h"
#include "io/http/url.h"
#include "io/store/driver.h"

#define TOKEN_URL		  "https://oauth2.googleapis.com/token"
#define SCOPE			  "https://www.googleapis.com/auth/devstorage.read_write"
#define ASSERTION_SECONDS 3600
#define KEY_FILE_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"
#define USUAL_KEY_FILE	  ".config/gcloud/application_default_credentials.json"

/* The JSON of a key, and where it came from. */
typedef struct Key
{
	const json_t *json;
	const char	 *origin; /* for messages */
} Key;

static const char *
key_member(Key key, const char *name)
{
	const char *value = json_string_value(json_object_get(key.json, name));

	if (value == NULL)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"Give the whole text of the JSON file that Google Cloud made.",
			"%s is not a JSON key with \"%s\"", key.origin, name);
	return value;
}

/* Google takes no other audience, even behind a proxy or a private address. */
static const char *
signed_assertion(PmArena *arena, Key key)
{
	json_int_t now = time(NULL);
	json_t	  *header = pm_json_pack(
		   arena, "{ss ss ss*}", "alg", "RS256", "typ", "JWT", "kid",
		   json_string_value(json_object_get(key.json, "private_key_id")));
	json_t *claims =
		pm_json_pack(arena, "{ss ss ss sI sI}", "iss",
					 key_member(key, "client_email"), "scope", SCOPE, "aud",
					 TOKEN_URL, "iat", now, "exp", now + ASSERTION_SECONDS);
	const char *assertion = pm_sign_jwt(arena, pm_json_text(arena, header),
										pm_json_text(arena, claims),
										key_member(key, "private_key"));

	if (assertion == NULL)
		pm_error(PM_ERROR_CREDENTIALS, "%s holds no valid RSA private key",
				 key.origin);
	return assertion;
}

/* "url" is the token service that the host's own file names, or NULL. */
static PmCredentials
token_for_key(PmArena *arena, const PmStore *store, Key key, const char *url)
{
	const char	  *type = key_member(key, "type");
	PmTokenRequest request = {
		.url = pm_either(pm_store_option(store, "gcs_token_endpoint"),
						 pm_either(url, TOKEN_URL)),
		.form = pm_query(arena),
		.hint =
			"Check that the key and its account still exist, and that the clock of the database's host is right."};

	if (strcmp(request.url, TOKEN_URL) != 0)
		request.ca_file = pm_store_option(store, "ca_file");
	if (strcmp(type, "service_account") == 0)
	{
		request.secret = signed_assertion(arena, key);
		pm_query_add(&request.form, "grant_type",
					 "urn:ietf:params:oauth:grant-type:jwt-bearer");
		pm_query_add(&request.form, "assertion", request.secret);
	}
	else if (strcmp(type, "authorized_user") == 0)
	{
		request.secret = key_member(key, "refresh_token");
		pm_query_add(&request.form, "grant_type", "refresh_token");
		pm_query_add(&request.form, "client_id", key_member(key, "client_id"));
		pm_query_add(&request.form, "client_secret",
					 key_member(key, "client_secret"));
		pm_query_add(&request.form, "refresh_token", request.secret);
	}
	else
		pm_error_with(
			PM_ERROR_CREDENTIALS,
			"Only the types \"service_account\" and \"authorized_user\" are supported.",
			NULL, "%s is of a type that is not supported", key.origin);
	return pm_oauth_request(arena, &request);
}

static PmCredentials
metadata_token(PmArena *arena)
{
	/* By its number, so that a host outside the cloud waits for no DNS. */
	PmUrl url = pm_url_parse(
		arena,
		pm_sprintf(arena, "http://%s",
				   pm_either(pm_environment(arena, "GCE_METADATA_HOST"),
							 "169.254.169.254")),
		"GCE_METADATA_HOST");
	PmHttpCall *call = pm_nearby_call(
		arena, "metadata server",
		pm_url_text(
			arena, &url,
			"/computeMetadata/v1/instance/service-accounts/default/token"));

	pm_http_header(call, "Metadata-Flavor", "Google");
	if (pm_environment_flag(arena, "NO_GCE_CHECK") || !pm_nearby_probe(call))
		pm_report_no_identity(arena, KEY_FILE_VARIABLE
							  ", gcloud's file or the metadata server");
	return pm_oauth_parse(arena, pm_nearby_answer(call), call->peer);
}

static PmCredentials
host_token(PmArena *arena, const PmStore *store)
{
	const char *path = pm_environment(arena, KEY_FILE_VARIABLE);
	const char *text =
		path ? pm_read_identity_file(arena, path)
			 : pm_find_identity_file(arena, KEY_FILE_VARIABLE, USUAL_KEY_FILE);
	Key key = {.origin = "database host's Google credentials file"};

	if (text == NULL)
		return metadata_token(arena);
	key.json = pm_json_try_parse(arena, pm_cstring_bytes(text));
	return token_for_key(
		arena, store, key,
		json_string_value(json_object_get(key.json, "token_uri")));
}

static PmCredentials
obtain(const PmCredentialSource *source, PmArena *arena, const PmStore *store)
{
	const char	 *text = pm_store_option(store, "service_account_key");
	PmCredentials hmac = {pm_store_option(store, "access_key_id"),
						  pm_store_option(store, "secret_access_key")};

	(void) source;
	if (pm_uses_host_identity(&pm_store_config(store)->options))
		return host_token(arena, store);

	/* Anyone may write a mapping, so its key cannot choose where we connect. */
	if (text != NULL)
		return token_for_key(
			arena, store,
			(Key){pm_json_try_parse(arena, pm_cstring_bytes(text)),
				  "option \"service_account_key\""},
			NULL);
	if (hmac.key_id == NULL || hmac.secret == NULL)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"Create a user mapping for this role, or for PUBLIC, with \"service_account_key\", with HMAC keys as \"access_key_id\" and \"secret_access_key\", or with \"credential_provider\" set to 'anonymous' or 'server'.",
			"no credentials are given for Google Cloud Storage");
	return hmac;
}

static PmCredentials
find(const PmCredentialSource *source, PmArena *arena, json_t *settings,
	 const char *bucket)
{
	(void) source;
	(void) arena;
	(void) bucket;
	return (PmCredentials){
		.token = pm_setting(settings, PM_STRINGS("gs.", "gcs."),
							PM_STRINGS("oauth2token", "authaccesstoken",
									   "accesstoken", "token"),
							NULL)};
}

const PmCredentialSource pm_google_credentials = {
	"Google Cloud", PM_STRINGS("service_account_key", "access_key_id"), obtain,
	find};
