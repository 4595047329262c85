/*
 * sts.c
 *		Assumes a role, at the token service of AWS, Alibaba Cloud or the store.
 */
#include "io/auth/sts.h"

#include "io/auth/host.h"
#include "io/auth/sign.h"
#include "io/clock.h"
#include "io/http/xml.h"
#include "io/store/driver.h"

#define SESSION_NAME  "paimon_fdw"
#define USUAL_LIFE_MS (15 * INT64_C(60000))

typedef struct Exchange
{
	PmRoleRequest  request;
	PmTokenService service;
} Exchange;

/* Services differ in format and names, but all have one flat set of fields. */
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

PmCredentials
pm_credentials_parse(PmArena *arena, PmBytes text, const char *source)
{
	const json_t *json = pm_json_try_parse(arena, text);
	PmXml		  xml = json ? (PmXml){0} : pm_xml_parse(arena, text);
	PmCredentials credentials = {0};
	const char	 *expiration;

	if (json_object_get(json, "Credentials") != NULL)
		json = json_object_get(json, "Credentials");
	credentials.key_id = reply_field(json, &xml, PM_STRINGS("AccessKeyId"));
	credentials.secret = reply_field(
		json, &xml, PM_STRINGS("SecretAccessKey", "AccessKeySecret"));
	credentials.token = reply_field(
		json, &xml, PM_STRINGS("SessionToken", "Token", "SecurityToken"));
	expiration = reply_field(json, &xml, PM_STRINGS("Expiration"));

	/* Keys without an expiry are still asked for again now and then. */
	credentials.expires_at =
		expiration ? parse_time(expiration) : pm_unix_ms() + USUAL_LIFE_MS;
	if (credentials.key_id == NULL || credentials.secret == NULL ||
		credentials.expires_at <= 0)
		pm_error(PM_ERROR_CREDENTIALS, "%s sent no valid credentials", source);
	return credentials;
}

/* The address that an option or the environment gives, or NULL. */
static const char *
chosen_address(PmArena *arena, const PmStore *store,
			   const PmRoleRequest *request)
{
	const char *chosen = pm_store_option(store, "sts_endpoint");
	const char *endpoint = pm_store_endpoint(store, &pm_s3_driver);
	PmUrl		url;

	if (chosen != NULL)
		return chosen;
	if (request->cloud == PM_CLOUD_ALIBABA)
		return pm_environment(arena, "ALIBABA_CLOUD_STS_ENDPOINT");
	if ((chosen = pm_environment(arena, "AWS_ENDPOINT_URL_STS")) != NULL)
		return chosen;
	if (request->is_hosts)
		return pm_environment(arena, "AWS_ENDPOINT_URL");

	/*
	 * A store such as MinIO is its own token service.  It sees only a signature
	 * that is bound to its host name, which it cannot use elsewhere.  That is
	 * true neither of an OIDC token nor of Alibaba Cloud's signature.
	 */
	pm_assert(request->web_token == NULL);
	if (endpoint == NULL)
		return NULL;
	url = pm_url_parse(arena, endpoint, "endpoint");
	return pm_cloud_host(arena, &url).is_storage ? NULL : endpoint;
}

/* The store's region may be another provider's, and mean nothing to AWS. */
static const char *
aws_region(PmArena *arena, const PmStore *store, const PmRoleRequest *request)
{
	const char *endpoint = pm_store_endpoint(store, &pm_s3_driver);
	const char *region = pm_store_option(store, "region");

	if (endpoint != NULL)
	{
		PmUrl		url = pm_url_parse(arena, endpoint, "endpoint");
		PmCloudHost host = pm_cloud_host(arena, &url);

		region = host.is_storage && !host.is_alibaba
					 ? pm_either(region, host.region)
					 : NULL;
	}
	return pm_either(pm_either(region, request->region),
					 pm_aws_usual_region(arena,
										 &pm_store_config(store)->options,
										 request->role_arn));
}

PmTokenService
pm_token_service(PmArena *arena, const PmStore *store,
				 const PmRoleRequest *request)
{
	const char	  *address = chosen_address(arena, store, request);
	PmTokenService service = {0};

	/* A private authority does not vouch for the cloud's own service. */
	if (address != NULL)
		service.ca_file = pm_store_option(store, "ca_file");
	else if (request->cloud == PM_CLOUD_ALIBABA)
		address = "sts.aliyuncs.com";
	else
	{
		address =
			pm_aws_address(arena, "sts", aws_region(arena, store, request));
		service.ca_file = pm_environment(arena, "AWS_CA_BUNDLE");
	}
	service.url = pm_url_parse(arena, address, "sts_endpoint");

	/* AWS wants the service's own region in the signature, not the bucket's. */
	service.region = pm_either(
		pm_cloud_host(arena, &service.url).region,
		pm_either(pm_store_option(store, "region"), PM_DEFAULT_REGION));
	return service;
}

static void
prepare_aws(PmHttpCall *call)
{
	const Exchange		*exchange = call->argument;
	const PmRoleRequest *request = &exchange->request;
	PmBuffer			 form = pm_buffer(call->arena);

	pm_query_add(&form, "Action",
				 request->web_token ? "AssumeRoleWithWebIdentity"
									: "AssumeRole");
	pm_query_add(&form, "ExternalId", request->external_id);
	pm_query_add(&form, "RoleArn", request->role_arn);
	pm_query_add(&form, "RoleSessionName",
				 pm_either(request->session_name, SESSION_NAME));
	pm_query_add(&form, "Version", "2011-06-15");
	pm_query_add(&form, "WebIdentityToken", request->web_token);
	call->message.body = pm_buffer_bytes(&form);
	if (request->web_token == NULL)
		pm_sign_aws(call,
					&(PmSigning){&request->keys, exchange->service.region,
								 exchange->service.url.authority,
								 pm_sprintf(call->arena, "%s/",
											exchange->service.url.path),
								 "", time(NULL)},
					"sts");
}

/* The parameters are in the order of their names, as the signature needs. */
static void
prepare_alibaba(PmHttpCall *call)
{
	const PmRoleRequest *request =
		&((const Exchange *) call->argument)->request;
	const PmCredentials *keys = request->web_token ? NULL : &request->keys;
	PmBuffer			 form = pm_buffer(call->arena);

	pm_query_add(&form, "AccessKeyId", keys ? keys->key_id : NULL);
	pm_query_add(&form, "Action", keys ? "AssumeRole" : "AssumeRoleWithOIDC");
	pm_query_add(&form, "ExternalId", request->external_id);
	pm_query_add(&form, "Format", "JSON");
	pm_query_add(&form, "OIDCProviderArn", request->oidc_provider);
	pm_query_add(&form, "OIDCToken", request->web_token);
	pm_query_add(&form, "RoleArn", request->role_arn);
	pm_query_add(&form, "RoleSessionName",
				 pm_either(request->session_name, SESSION_NAME));
	if (keys != NULL)
	{
		pm_query_add(&form, "SecurityToken", keys->token);
		pm_query_add(&form, "SignatureMethod", "HMAC-SHA1");
		pm_query_add(&form, "SignatureNonce", pm_sign_nonce(call->arena));
		pm_query_add(&form, "SignatureVersion", "1.0");
	}
	pm_query_add(&form, "Timestamp",
				 pm_format_time(call->arena, time(NULL), "%Y-%m-%dT%H:%M:%SZ"));
	pm_query_add(&form, "Version", "2015-04-01");
	if (keys != NULL)
		pm_query_add(
			&form, "Signature",
			pm_sign_rpc(call->arena, (const char *) form.data, keys->secret));
	call->message.body = pm_buffer_bytes(&form);
}

/* Only the code is quoted: a message may repeat the form, encoded once more. */
static pm_noreturn void
raise_refusal(PmHttpCall *call, const PmRoleRequest *request)
{
	const json_t *json = pm_json_try_parse(call->arena, call->reply->body);
	PmXml		  xml = pm_xml_parse(call->arena, call->reply->body);
	const char	 *code = json ? json_string_value(json_object_get(json, "Code"))
							  : pm_xml_text(&xml, "Code");

	pm_error_with(
		PM_ERROR_CREDENTIALS,
		pm_http_detail(call->arena, call, code, NULL, NULL, 0),
		"Check the identity that asks, the role's trust policy, and the option \"external_id\".",
		"could not assume role \"%s\"", request->role_arn);
}

PmCredentials
pm_assume_role(PmArena *arena, const PmStore *store,
			   const PmRoleRequest *request)
{
	PmHttpCall *call = pm_http_create(arena);
	Exchange   *exchange = pm_new(arena, Exchange);

	pm_http_check_text(request->keys.key_id, "access key id");
	pm_http_check_text(request->keys.token, "session token");
	*exchange = (Exchange){*request, pm_token_service(arena, store, request)};
	call->peer = pm_sprintf(arena, "token service \"%s\"",
							exchange->service.url.authority);
	call->argument = exchange;
	call->prepare =
		request->cloud == PM_CLOUD_AWS ? prepare_aws : prepare_alibaba;
	call->message.method = "POST";
	call->message.url = pm_url_text(arena, &exchange->service.url, "/");
	call->message.ca_file = exchange->service.ca_file;
	pm_http_start(call);
	if (!pm_reply_succeeded(pm_http_wait(call)))
		raise_refusal(call, request);
	return pm_credentials_parse(arena, call->reply->body, call->peer);
}
