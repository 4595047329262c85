/*
 * rest_client.c
 *		Configures, authenticates and sends requests to a REST catalog.
 */
#include <strings.h>

#include "io/clock.h"
#include "io/auth/cloud.h"
#include "io/memo.h"
#include "io/auth/sign.h"
#include "catalog/rest.h"

/* Java asks once in a catalog's life.  A backend's may be much longer. */
#define CONFIG_MAX_AGE_MS 60000

#define HEADER_PREFIX "header."
#define TOKEN_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* One GET.  The OpenAPI scheme signs what the other sends. */
typedef struct Exchange
{
	const PmRest *rest;
	PmCredentials credentials;
	PmBuffer	  path;
	PmBuffer	  query;
	PmBuffer	  plain_path;
	PmBuffer	  plain_query;
} Exchange;

/*
 * Keys in the mapping may be meant for the store alone.  A catalog that wants
 * no signature ignores one, so it is left out only where it would cost a look
 * for an identity that is probably not there.
 */
static bool
seems_to_be_dlf(const PmRest *rest)
{
	const PmStoreConfig *store = &rest->config.store;

	if (!pm_credentials_given(store))
		return false;
	return pm_url_in_domain(&rest->url, "aliyuncs.com") ||
		   (rest->region != NULL && store->access_key_id != NULL &&
			store->role_arn == NULL);
}

static PmRestAuth
choose_auth(const PmRest *rest)
{
	static const char *const names[] = {[PM_REST_AUTH_NONE] = "none",
										[PM_REST_AUTH_BEARER] = "bearer",
										[PM_REST_AUTH_DLF] = "dlf",
										[PM_REST_AUTH_DLF_OPENAPI] =
											"dlf_openapi"};
	const char				*chosen = rest->config.store.catalog_auth;

	for (int i = 0; chosen != NULL && i < pm_lengthof(names); i++)
	{
		if (strcasecmp(chosen, names[i]) == 0)
			return (PmRestAuth) i;
	}
	if (rest->config.bearer_token != NULL)
		return PM_REST_AUTH_BEARER;
	if (!seems_to_be_dlf(rest))
		return PM_REST_AUTH_NONE;
	return strstr(rest->url.host, "dlfnext") ? PM_REST_AUTH_DLF_OPENAPI
											 : PM_REST_AUTH_DLF;
}

static bool
is_signed(const PmRest *rest)
{
	return rest->auth == PM_REST_AUTH_DLF ||
		   rest->auth == PM_REST_AUTH_DLF_OPENAPI;
}

static void
check_auth(const PmRest *rest)
{
	pm_http_check_text(rest->config.bearer_token, "bearer token");
	pm_http_check_text(rest->region, "region");
	if (rest->auth == PM_REST_AUTH_BEARER
			? rest->config.bearer_token == NULL
			: is_signed(rest) && !pm_credentials_given(&rest->config.store))
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			is_signed(rest)
				? "Create a user mapping with \"access_key_id\" and \"secret_access_key\"."
				: "Create a user mapping with \"bearer_token\".",
			"no credentials are given for the REST catalog");
	if (rest->auth == PM_REST_AUTH_DLF && rest->region == NULL)
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Set the server option \"region\", such as 'cn-hangzhou'.",
			"region of the DLF catalog cannot be told from its address");
}

const char *
pm_rest_option(const PmRest *rest, const char *name)
{
	return json_string_value(json_object_get(rest->options, name));
}

/*
 * The catalog may ask for headers, but not for those that say who talks to
 * whom.
 */
static void
add_configured_headers(PmHttpCall *call, const PmRest *rest)
{
	const char *key;
	json_t	   *value;

	json_object_foreach(rest->options, key, value)
	{
		const char *name;

		if (strncmp(key, HEADER_PREFIX, strlen(HEADER_PREFIX)) != 0)
			continue;
		name = key + strlen(HEADER_PREFIX);
		if (*name != '\0' && name[strspn(name, TOKEN_CHARACTERS)] == '\0' &&
			strcasecmp(name, "Authorization") != 0 &&
			strcasecmp(name, "Host") != 0)
			pm_http_header(call, name, json_string_value(value));
	}
}

static void
sign(PmHttpCall *call)
{
	const Exchange *exchange = call->argument;
	const PmRest   *rest = exchange->rest;
	bool			plain = rest->auth == PM_REST_AUTH_DLF_OPENAPI;
	PmSigning		signing = {
			  .credentials = &exchange->credentials,
			  .region = rest->region,
			  .path =
				  (const char *) (plain ? exchange->plain_path : exchange->path).data,
			  .query =
				  (const char *) (plain ? exchange->plain_query : exchange->query)
					  .data,
			  .time = time(NULL)};

	if (plain)
		pm_sign_dlf_openapi(call, &signing);
	else
		pm_sign_dlf(call, &signing);
}

static Exchange *
new_exchange(PmArena *arena, const PmRest *rest)
{
	Exchange *exchange = pm_new(arena, Exchange);

	exchange->rest = rest;
	exchange->path = exchange->query = exchange->plain_path =
		exchange->plain_query = pm_buffer(arena);
	pm_buffer_printf(&exchange->path, "/v1");
	pm_buffer_printf(&exchange->plain_path, "/v1");
	pm_buffer_printf(&exchange->query, "%s", "");
	pm_buffer_printf(&exchange->plain_query, "%s", "");
	return exchange;
}

/* Paimon encodes names as forms are, even in a path.  Dots would stay dots. */
static void
add_segment(Exchange *exchange, const char *segment)
{
	if (strlen(segment) <= 2 && strspn(segment, ".") == strlen(segment))
		pm_error(PM_ERROR_INVALID_OPTION,
				 "invalid name \"%s\" for a REST catalog", segment);
	pm_buffer_printf(
		&exchange->path, "/%s",
		pm_url_encode(exchange->path.arena, segment, PM_ENCODE_FORM));
	pm_buffer_printf(&exchange->plain_path, "/%s", segment);
}

static void
set_parameter(Exchange *exchange, const char *name, const char *value)
{
	if (value == NULL || *value == '\0')
		return;
	pm_buffer_printf(
		&exchange->query, "%s=%s", name,
		pm_url_encode(exchange->query.arena, value, PM_ENCODE_FORM));
	pm_buffer_printf(&exchange->plain_query, "%s=%s", name, value);
}

static PmHttpCall *
send_get(PmArena *arena, Exchange *exchange)
{
	const PmRest *rest = exchange->rest;
	PmHttpCall	 *call = pm_http_create(arena);

	call->peer = pm_sprintf(arena, "REST catalog \"%s\"", rest->url.authority);
	call->argument = exchange;
	call->message.url =
		pm_sprintf(arena, "%s://%s%s%s%s%s", rest->url.scheme,
				   rest->url.authority, rest->url.path, exchange->path.data,
				   exchange->query.length > 0 ? "?" : "", exchange->query.data);
	call->message.ca_file = rest->config.store.ca_file;
	add_configured_headers(call, rest);
	if (rest->auth == PM_REST_AUTH_BEARER)
		pm_http_header(
			call, "Authorization",
			pm_sprintf(arena, "Bearer %s", rest->config.bearer_token));
	else if (is_signed(rest))
	{
		exchange->credentials =
			pm_credentials_get(arena, rest->own, PM_CLOUD_ALIBABA);
		call->prepare = sign;
	}
	pm_http_start(call);
	return call;
}

PmHttpCall *
pm_rest_get(PmArena *arena, const PmRest *rest, const char *const *path,
			const char *page_token)
{
	Exchange   *exchange = new_exchange(arena, rest);
	const char *prefix = pm_rest_option(rest, "prefix");

	if (prefix != NULL && *prefix != '\0')
		add_segment(exchange, prefix);
	for (; *path != NULL; path++)
		add_segment(exchange, *path);
	set_parameter(exchange, "pageToken", page_token);
	return send_get(arena, exchange);
}

void
pm_rest_raise(PmHttpCall *call)
{
	const Exchange	 *exchange = call->argument;
	const char *const secrets[] = {
		exchange->rest->config.bearer_token, exchange->credentials.key_id,
		exchange->credentials.secret, exchange->credentials.token};
	const json_t *body = pm_json_try_parse(call->arena, call->reply->body);
	const char	 *detail =
		pm_http_detail(call->arena, call, NULL,
					   json_string_value(json_object_get(body, "message")),
					   secrets, pm_lengthof(secrets));
	int status = call->reply->status;

	if (status == 401)
		pm_error_with(
			PM_ERROR_CREDENTIALS, detail,
			"Check the user mapping's \"bearer_token\", or for DLF its keys and the server's \"region\" and \"catalog_auth\".",
			"%s rejected the credentials", call->peer);
	if (status == 403)
		pm_error_with(
			PM_ERROR_DENIED, detail,
			"Ask the catalog's administrator for the right to read it.",
			"%s denied access to \"%s\"", call->peer,
			exchange->plain_path.data);
	if (status / 100 == 3)
		pm_error_with(
			PM_ERROR_CONNECTION, detail,
			"Redirects are not followed. Set the server option \"uri\" to the final address.",
			"%s redirected the request", call->peer);
	pm_error_with(PM_ERROR_IO, detail,
				  status / 100 == 5
					  ? NULL
					  : "Check the server options \"uri\" and \"warehouse\".",
				  "%s gave no valid answer for \"%s\"", call->peer,
				  exchange->plain_path.data);
}

PmRestAnswer
pm_rest_answer(PmHttpCall *call)
{
	PmIoCounters *counters =
		((const Exchange *) call->argument)->rest->counters;
	int64_t		   began = pm_clock_us();
	const PmReply *reply = pm_http_wait(call);
	PmRestAnswer   answer = {reply->status,
							 pm_json_try_parse(call->arena, reply->body),
							 call->message.url};

	if (counters != NULL)
	{
		counters->requests.count++;
		counters->requests.bytes += reply->received;
		counters->retries += call->attempts - 1;
		counters->wait_us += pm_clock_us() - began;
	}
	if (answer.status == 200 ? !json_is_object(answer.body)
							 : answer.status != 404 && answer.status != 501)
		pm_rest_raise(call);
	return answer;
}

static json_t *
ask_for_options(PmArena *arena, const PmRest *rest)
{
	Exchange	*exchange = new_exchange(arena, rest);
	json_t		*options = pm_json_parse(arena, pm_cstring_bytes("{}"));
	PmHttpCall	*call;
	PmRestAnswer answer;

	add_segment(exchange, "config");
	set_parameter(exchange, "warehouse", rest->config.store.root);
	call = send_get(arena, exchange);
	answer = pm_rest_answer(call);
	if (answer.status != 200)
		pm_rest_raise(call);
	json_object_update(options, json_object_get(answer.body, "defaults"));
	json_object_update(options, json_object_get(answer.body, "overrides"));
	return options;
}

static PmCacheKey
scope_of(const PmRest *rest)
{
	const char *const parts[] = {rest->config.uri, rest->config.store.root,
								 rest->config.bearer_token};
	PmCacheKey		  scope =
		pm_key_numbered(pm_store_scope(rest->own), rest->auth, 0);

	for (int i = 0; i < pm_lengthof(parts); i++)
		scope = pm_key_named(scope, pm_cstring_bytes(parts[i] ? parts[i] : ""));
	return scope;
}

PmRest *
pm_rest_open(PmArena *arena, const PmAccess *access)
{
	PmRest		 *rest = pm_new(arena, PmRest);
	PmStoreConfig own = access->catalog->store;

	if (access->catalog->uri == NULL)
		pm_error_with(PM_ERROR_INVALID_OPTION, NULL,
					  "Set the server option \"uri\" to the catalog's address.",
					  "server has a REST catalog but no address for it");
	rest->config = *access->catalog;
	rest->counters = access->counters;
	rest->url = pm_url_parse(arena, rest->config.uri, "uri");
	rest->region = own.region ? own.region : pm_url_region(arena, &rest->url);
	rest->auth = choose_auth(rest);
	check_auth(rest);
	own.root = NULL;
	rest->own = pm_store_open(arena, &own);
	rest->scope = scope_of(rest);
	rest->options = pm_memo_read(arena, rest->scope, CONFIG_MAX_AGE_MS);
	if (rest->options == NULL)
	{
		rest->options = ask_for_options(arena, rest);
		pm_memo_write(arena, rest->scope, pm_json_text(arena, rest->options));
	}
	return rest;
}
