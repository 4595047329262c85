/*
 * sts.c
 *		Assumes a role, at the token service of AWS, Alibaba Cloud or the store.
 */
#include "base/codec/json.h"
#include "io/auth/cloud.h"
#include "io/auth/sign.h"
#include "io/http/xml.h"

#define SESSION_NAME "paimon_fdw"

typedef struct Exchange
{
	PmRoleRequest request;
	PmEndpoint	  service;
} Exchange;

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
	pm_query_add(&form, "RoleSessionName", SESSION_NAME);
	pm_query_add(&form, "Version", "2011-06-15");
	pm_query_add(&form, "WebIdentityToken", request->web_token);
	call->message.body = (const char *) form.data;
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
	pm_query_add(&form, "RoleSessionName", SESSION_NAME);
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
	call->message.body = (const char *) form.data;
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
pm_assume_role(PmArena *arena, const PmStoreConfig *config, PmCloud cloud,
			   const PmRoleRequest *request)
{
	PmHttpCall *call = pm_http_create(arena);
	Exchange   *exchange = pm_new(arena, Exchange);

	*exchange = (Exchange){*request, pm_token_service(arena, config, cloud)};
	call->peer = pm_sprintf(arena, "token service \"%s\"",
							exchange->service.url.authority);
	call->argument = exchange;
	call->prepare = cloud == PM_CLOUD_AWS ? prepare_aws : prepare_alibaba;
	call->message.method = "POST";
	call->message.url =
		pm_sprintf(arena, "%s://%s%s/", exchange->service.url.scheme,
				   exchange->service.url.authority, exchange->service.url.path);
	call->message.ca_file = config->ca_file;
	pm_http_start(call);
	if (!pm_reply_succeeded(pm_http_wait(call)))
		raise_refusal(call, request);
	return pm_credentials_parse(arena, call->reply->body, call->peer);
}
