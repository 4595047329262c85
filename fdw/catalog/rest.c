/*
 * rest.c
 *		Paimon's REST catalog: its requests, listings, tables and changes.
 *
 * What is known of a table is the catalog's answer for it, with the answer for
 * its newest snapshot added as the member "latest".  That is kept as a memo,
 * which max_staleness lets later statements use.
 */
#include <strings.h>

#include "base/host.h"
#include "base/limits.h"
#include "catalog/kinds.h"
#include "io/auth/cloud.h"
#include "io/auth/sign.h"
#include "io/clock.h"
#include "io/memo.h"

/* Java asks once in a catalog's life.  A backend's may be much longer. */
#define CONFIG_MAX_AGE_MS 60000

/* For lent credentials that do not say when they expire. */
#define USUAL_TOKEN_LIFE_MS 600000

/* A change is never sent twice, so it is given longer than a read. */
#define POST_PATIENCE (60 * PM_MICROS_PER_SECOND)

#define HEADER_PREFIX "header."
#define TOKEN_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

#define MAX_PAGES 100000

/* A schema can change between the two answers, but hardly again and again. */
#define MAX_TABLE_READS 3

/* The catalog sends a schema without one; Java takes it for the current. */
#define SCHEMA_VERSION 3

typedef enum Auth
{
	AUTH_NONE,
	AUTH_BEARER,
	AUTH_DLF,
	AUTH_DLF_OPENAPI
} Auth;

typedef struct Rest
{
	PmStoreConfig  config;
	PmIoCounters  *counters; /* or NULL */
	PmUrl		   url;
	Auth		   auth;
	const char	  *bearer_token;
	const char	  *region;	 /* that DLF's signature names */
	const PmStore *own;		 /* has the user mapping's credentials */
	PmCacheKey	   identity; /* stands for the catalog and its user */
	json_t		  *options;	 /* the catalog's overrides over its defaults */
} Rest;

/* One request.  The OpenAPI scheme signs the plain forms of what is sent. */
typedef struct Exchange
{
	const Rest	 *rest;
	PmCredentials credentials;
	PmBuffer	  path;
	PmBuffer	  query;
	PmBuffer	  plain_path;
	PmBuffer	  plain_query;
} Exchange;

typedef struct Answer
{
	int			status; /* 200, 404 or 501 */
	json_t	   *body;	/* an object if the status is 200; else perhaps NULL */
	const char *url;	/* for messages */
} Answer;

/* The catalog as the source of one table's store settings. */
typedef struct Vendor
{
	PmVendor	base;
	Rest		rest;
	const char *database;
	const char *object;
} Vendor;

static const PmOptionSpec option_specs[] = {
	{"catalog_auth", PM_ON_SERVER, PM_OPTION_CHOICE,
	 PM_STRINGS("bearer", "dlf", "dlf_openapi", "none")},
	{"bearer_token", PM_ON_MAPPING, PM_OPTION_LINE},
	{0},
};

static const char *
server_option(const Rest *rest, const char *name)
{
	return pm_option(&rest->config.options, name);
}

/* A token may have been copied from a header, with the name of its scheme. */
static const char *
bare_token(const char *token)
{
	static const char scheme[] = "Bearer ";

	return token && strncasecmp(token, scheme, strlen(scheme)) == 0
			   ? token + strlen(scheme)
			   : token;
}

static bool
has_keys(const Rest *rest)
{
	return pm_uses_host_identity(&rest->config.options) ||
		   (server_option(rest, "access_key_id") != NULL &&
			!pm_option_is(&rest->config.options, "credential_provider",
						  "anonymous"));
}

/*
 * A mapping's keys may be meant for the store alone, and a signed request shows
 * their id and session token.  So only DLF's own hosts get one unasked.
 */
static Auth
choose_auth(const Rest *rest, PmCloudHost host)
{
	static const char *const names[] = {[AUTH_NONE] = "none",
										[AUTH_BEARER] = "bearer",
										[AUTH_DLF] = "dlf",
										[AUTH_DLF_OPENAPI] = "dlf_openapi"};
	const char				*chosen = server_option(rest, "catalog_auth");

	for (int i = 0; chosen != NULL && i < pm_lengthof(names); i++)
	{
		if (strcasecmp(chosen, names[i]) == 0)
			return (Auth) i;
	}
	if (rest->bearer_token != NULL)
		return AUTH_BEARER;
	if (!host.is_dlf || !has_keys(rest))
		return AUTH_NONE;
	return strstr(rest->url.host, "dlfnext") ? AUTH_DLF_OPENAPI : AUTH_DLF;
}

static bool
is_signed(const Rest *rest)
{
	return rest->auth == AUTH_DLF || rest->auth == AUTH_DLF_OPENAPI;
}

static void
check_auth(const Rest *rest)
{
	pm_http_check_text(rest->bearer_token, "bearer token");
	pm_http_check_text(rest->region, "region");
	if (rest->auth == AUTH_BEARER ? rest->bearer_token == NULL
								  : is_signed(rest) && !has_keys(rest))
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			is_signed(rest)
				? "Create a user mapping for this role, or for PUBLIC, with \"access_key_id\" and \"secret_access_key\"."
				: "Create a user mapping for this role, or for PUBLIC, with \"bearer_token\".",
			"no credentials are given for the REST catalog");
	if (rest->auth == AUTH_DLF && rest->region == NULL)
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Set the server option \"region\", such as 'cn-hangzhou'.",
			"region of the DLF catalog cannot be told from its address");
}

/* One of the catalog's own options, or NULL. */
static const char *
catalog_option(const Rest *rest, const char *name)
{
	return json_string_value(json_object_get(rest->options, name));
}

/*
 * The catalog may ask for headers, but not for those that say who talks to
 * whom.
 */
static void
add_configured_headers(PmHttpCall *call, const Rest *rest)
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
	const Rest	   *rest = exchange->rest;
	bool			plain = rest->auth == AUTH_DLF_OPENAPI;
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
new_exchange(PmArena *arena, const Rest *rest)
{
	Exchange *exchange = pm_new(arena, Exchange);

	exchange->rest = rest;
	exchange->path = exchange->plain_path = pm_buffer(arena);
	exchange->query = pm_query(arena);
	exchange->plain_query = pm_query(arena);
	pm_buffer_printf(&exchange->path, "/v1");
	pm_buffer_printf(&exchange->plain_path, "/v1");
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

/* Starts a GET, or with a body a POST.  Several may be in flight. */
static PmHttpCall *
send_request(PmArena *arena, Exchange *exchange, const json_t *body)
{
	const Rest *rest = exchange->rest;
	PmHttpCall *call = pm_http_create(arena);

	call->peer = pm_sprintf(arena, "REST catalog \"%s\"", rest->url.authority);
	call->argument = exchange;
	call->message.url =
		pm_sprintf(arena, "%s://%s%s%s%s%s", rest->url.scheme,
				   rest->url.authority, rest->url.path, exchange->path.data,
				   exchange->query.length > 0 ? "?" : "", exchange->query.data);
	call->message.ca_file = server_option(rest, "ca_file");
	add_configured_headers(call, rest);
	if (body != NULL)
	{
		pm_http_body(call, "POST", "application/json",
					 pm_json_text(arena, body));
		call->at_most_once = true;
		call->patience_us = POST_PATIENCE;
	}
	if (rest->auth == AUTH_BEARER)
		pm_sign_bearer(call, rest->bearer_token);
	else if (is_signed(rest))
	{
		exchange->credentials = pm_credentials_get(
			arena, rest->own, pm_access_keys(PM_CLOUD_ALIBABA));
		call->prepare = sign;
	}
	pm_http_start(call);
	return call;
}

/* The path is the segments below /v1/{prefix}, not encoded. */
static Exchange *
exchange_for(PmArena *arena, const Rest *rest, const char *const *path)
{
	Exchange   *exchange = new_exchange(arena, rest);
	const char *prefix = catalog_option(rest, "prefix");

	if (prefix != NULL && *prefix != '\0')
		add_segment(exchange, prefix);
	for (; *path != NULL; path++)
		add_segment(exchange, *path);
	return exchange;
}

static PmHttpCall *
start_get(PmArena *arena, const Rest *rest, const char *const *path,
		  const char *page_token)
{
	Exchange *exchange = exchange_for(arena, rest, path);

	set_parameter(exchange, "pageToken", page_token);
	return send_request(arena, exchange, NULL);
}

/* The error that the status of an answered request stands for. */
static PmFailure
describe_refusal(const PmHttpCall *call)
{
	const Exchange	 *exchange = call->argument;
	const char *const secrets[] = {
		exchange->rest->bearer_token, exchange->credentials.key_id,
		exchange->credentials.secret, exchange->credentials.token};
	const json_t *body = pm_json_try_parse(call->arena, call->reply->body);
	const char	 *detail =
		pm_http_detail(call->arena, call, NULL,
					   json_string_value(json_object_get(body, "message")),
					   secrets, pm_lengthof(secrets));
	int status = call->reply->status;

	if (status == 401)
		return (PmFailure){
			PM_ERROR_CREDENTIALS,
			pm_sprintf(call->arena, "%s rejected the credentials", call->peer),
			detail,
			exchange->rest->auth == AUTH_NONE
				? "None were sent. Give the user mapping a \"bearer_token\", or for DLF set the server option \"catalog_auth\"."
				: "Check the user mapping's \"bearer_token\", or for DLF its keys and the server's \"region\" and \"catalog_auth\"."};
	if (status == 403)
		return (PmFailure){
			PM_ERROR_DENIED,
			pm_sprintf(call->arena, "%s denied access to \"%s\"", call->peer,
					   exchange->plain_path.data),
			detail, "Ask the catalog's administrator for the right to use it."};
	if (status / 100 == 3)
		return (PmFailure){
			PM_ERROR_CONNECTION,
			pm_sprintf(call->arena, "%s redirected the request", call->peer),
			detail,
			"Redirects are not followed. Set the server option \"uri\" to the final address."};
	return (PmFailure){
		PM_ERROR_IO,
		pm_sprintf(call->arena, "%s gave no valid answer for \"%s\"",
				   call->peer, exchange->plain_path.data),
		detail,
		status / 100 == 5 || call->message.method != NULL
			? NULL
			: "Check the server options \"uri\" and \"warehouse\"."};
}

static pm_noreturn void
raise_refusal(const PmHttpCall *call)
{
	PmFailure failure = describe_refusal(call);

	pm_failure_raise(&failure);
}

/* Waits for the answer to a GET.  Raises for a status that it cannot hold. */
static Answer
await_answer(PmHttpCall *call)
{
	PmIoCounters *counters =
		((const Exchange *) call->argument)->rest->counters;
	int64_t		   began = pm_clock_us();
	const PmReply *reply = pm_http_wait(call);
	Answer answer = {reply->status, pm_json_try_parse(call->arena, reply->body),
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
		raise_refusal(call);
	return answer;
}

static json_t *
ask_for_options(PmArena *arena, const Rest *rest)
{
	Exchange   *exchange = new_exchange(arena, rest);
	json_t	   *options = pm_json_parse(arena, pm_cstring_bytes("{}"));
	PmHttpCall *call;
	Answer		answer;

	add_segment(exchange, "config");
	set_parameter(exchange, "warehouse", rest->config.root);
	call = send_request(arena, exchange, NULL);
	answer = await_answer(call);
	if (answer.status != 200)
		raise_refusal(call);
	json_object_update(options, json_object_get(answer.body, "defaults"));
	json_object_update(options, json_object_get(answer.body, "overrides"));
	return options;
}

/* Asks for the catalog's configuration, unless that is known. */
static Rest *
open_catalog(PmArena *arena, const PmAccess *access)
{
	Rest	   *rest = pm_new(arena, Rest);
	PmCloudHost host;

	rest->config = access->catalog->store;
	if (server_option(rest, "uri") == NULL)
		pm_error_with(PM_ERROR_INVALID_OPTION, NULL,
					  "Set the server option \"uri\" to the catalog's address.",
					  "server has a REST catalog but no address for it");
	rest->counters = access->counters;
	rest->url = pm_url_parse(arena, server_option(rest, "uri"), "uri");
	rest->bearer_token = bare_token(server_option(rest, "bearer_token"));
	host = pm_cloud_host(arena, &rest->url);
	rest->region = pm_either(server_option(rest, "region"), host.region);
	rest->auth = choose_auth(rest, host);
	check_auth(rest);
	rest->own = pm_store_open(arena, &rest->config);
	rest->identity =
		pm_key_named(pm_reader_identity(&rest->config),
					 pm_cstring_bytes(pm_either(rest->config.root, "")));
	rest->options = pm_memo_read(arena, rest->identity, CONFIG_MAX_AGE_MS);
	if (rest->options == NULL)
	{
		rest->options = ask_for_options(arena, rest);
		pm_memo_write(arena, rest->identity,
					  pm_json_text(arena, rest->options));
	}
	return rest;
}

static bool
is_missing(Answer answer, const char *resource_type)
{
	const char *type =
		json_string_value(json_object_get(answer.body, "resourceType"));

	return answer.status == 404 && type != NULL &&
		   strcasecmp(type, resource_type) == 0;
}

static pm_noreturn void
raise_no_database(const char *database)
{
	pm_error_with(PM_ERROR_NO_DATABASE, "The REST catalog does not know it.",
				  PM_DATABASES_HINT, "Paimon database \"%s\" does not exist",
				  database);
}

/* Adds a page's names, and returns the token of the next page, or NULL. */
static const char *
add_page(PmArena *arena, PmNames *names, Answer answer, const char *member)
{
	const json_t *page;
	const char	 *token;
	PmFileScope	  scope;

	pm_scope_enter(&scope, answer.url);
	page = pm_json_array(answer.body, member);
	for (size_t i = 0; i < json_array_size(page); i++)
		*PM_PUSH(arena, *names) = pm_strdup(arena, pm_json_string_at(page, i));
	token = pm_json_string(answer.body, "nextPageToken");
	pm_scope_leave(&scope);
	return json_array_size(page) > 0 && token != NULL && *token != '\0'
			   ? pm_strdup(arena, token)
			   : NULL;
}

/* Lists the tables of a database, or without one the databases. */
static PmNames
list_names(PmArena *arena, const PmAccess *access, const char *database)
{
	const Rest *rest = open_catalog(arena, access);
	PmArena	   *scratch = pm_arena_create(arena, "paimon_fdw catalog page");
	PmNames		names = {0};
	const char *token = NULL;
	int			npages = 0;

	do
	{
		const char *previous = token;
		PmHttpCall *call = start_get(
			scratch, rest, PM_STRINGS("databases", database, "tables"), token);
		Answer answer = await_answer(call);

		if (answer.status == 404 && database != NULL)
			raise_no_database(database);
		if (answer.status != 200)
			raise_refusal(call);
		token =
			add_page(arena, &names, answer, database ? "tables" : "databases");
		if (++npages == MAX_PAGES ||
			(token && previous && strcmp(token, previous) == 0))
			pm_error(PM_ERROR_IO, "%s sent a listing whose pages do not end",
					 call->peer);
		pm_arena_reset(scratch);
	} while (token != NULL);
	pm_arena_delete(scratch);
	return names;
}

static PmNames
rest_databases(PmArena *arena, const PmAccess *access)
{
	return list_names(arena, access, NULL);
}

static pm_noreturn void
raise_no_table(const PmTableRequest *request)
{
	pm_error_with(PM_ERROR_NO_TABLE, "The REST catalog does not know it.", NULL,
				  "Paimon table \"%s.%s\" does not exist", request->database,
				  request->table);
}

static const char *
table_option(const json_t *table, const char *name)
{
	return pm_json_string(
		pm_json_object(pm_json_object(table, "schema"), "options"), name);
}

/* These are told by the catalog's options, which a folder's may not repeat. */
static void
refuse_unreadable(const PmTableRequest *request, Answer table)
{
	const char *query_auth;
	const char *type;
	PmFileScope scope;

	pm_scope_enter(&scope, table.url);
	query_auth = table_option(table.body, "query-auth.enabled");
	type = table_option(table.body, "type");
	pm_scope_leave(&scope);
	if (query_auth != NULL && strcasecmp(query_auth, "false") != 0)
		pm_error_with(
			PM_ERROR_UNSUPPORTED,
			"The catalog's row filters and column masks would not be applied.",
			NULL,
			"Paimon table \"%s.%s\" has \"query-auth.enabled\", which is not supported",
			request->database, request->table);
	if (type != NULL && strcasecmp(type, "table") != 0 &&
		strcasecmp(type, "materialized-table") != 0)
		pm_error(
			PM_ERROR_UNSUPPORTED,
			"Paimon table \"%s.%s\" has \"type\" = \"%s\", which is not supported",
			request->database, request->table, type);
}

/*
 * Adds "latest" to a managed table: its snapshot, or null before the
 * first commit.  Returns false if that snapshot is of a later schema.
 */
static bool
add_latest(json_t *table, PmHttpCall *call, const PmTableRequest *request)
{
	Answer		answer = await_answer(call);
	json_t	   *snapshot = NULL;
	bool		is_covered;
	PmFileScope scope;

	if (answer.status == 501) /* then the folder is the authority */
		return true;
	if (answer.status == 404 && !is_missing(answer, "SNAPSHOT"))
		raise_no_table(request);
	pm_scope_enter(&scope, answer.url);
	if (answer.status == 200)
	{
		const json_t *wrapper = pm_json_object(answer.body, "snapshot");

		snapshot = pm_json_object(wrapper, "snapshot");
		pm_check(wrapper == NULL || json_object_size(snapshot) > 0,
				 "JSON member \"snapshot\" is missing");
	}
	is_covered = pm_json_integer(snapshot, "schemaId", 0) <=
				 pm_json_integer(table, "schemaId", 0);
	pm_scope_leave(&scope);
	if (json_object_set_new(table, "latest",
							snapshot ? json_incref(snapshot) : json_null()) !=
		0)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory");
	return is_covered;
}

/*
 * Asks for a table and its snapshot together.  NULL if there is no such table.
 */
static json_t *
ask_for_table(PmArena *arena, const Rest *rest, const PmTableRequest *request,
			  const char *object)
{
	for (int reads = 1;; reads++)
	{
		PmHttpCall *for_table = start_get(
			arena, rest,
			PM_STRINGS("databases", request->database, "tables", object), NULL);
		PmHttpCall *for_snapshot =
			start_get(arena, rest,
					  PM_STRINGS("databases", request->database, "tables",
								 object, "snapshot"),
					  NULL);
		Answer table = await_answer(for_table);
		bool   is_whole = true;

		if (is_missing(table, "DATABASE"))
			raise_no_database(request->database);
		if (table.status == 501)
			raise_refusal(for_table);
		if (table.status == 200)
		{
			refuse_unreadable(request, table);
			json_object_del(table.body, "latest");
			if (!json_is_true(json_object_get(table.body, "isExternal")))
				is_whole = add_latest(table.body, for_snapshot, request);
		}
		if (for_snapshot->reply == NULL)
			pm_arena_delete(for_snapshot->arena);
		if (is_whole)
			return table.status == 200 ? table.body : NULL;
		if (reads == MAX_TABLE_READS)
			pm_error(
				PM_ERROR_IO,
				"%s gives \"%s.%s\" a snapshot that is newer than its schema",
				for_table->peer, request->database, request->table);
	}
}

/* Java and the OpenAPI specification name it differently. */
static int64_t
read_expiry(const json_t *body)
{
	const json_t *expiry = json_object_get(body, "expiresAtMillis");

	return json_integer_value(expiry ? expiry
									 : json_object_get(body, "expiresAt"));
}

static json_t *
lend(const PmVendor *base, PmArena *arena, int64_t *expires_at)
{
	const Vendor *vendor = (const Vendor *) base;
	PmHttpCall	 *call = start_get(arena, &vendor->rest,
								   PM_STRINGS("databases", vendor->database,
											  "tables", vendor->object, "token"),
								   NULL);
	Answer		  answer = await_answer(call);
	json_t		 *token = json_object_get(answer.body, "token");

	if (answer.status != 200 || !json_is_object(token))
		raise_refusal(call);
	*expires_at = read_expiry(answer.body);
	if (*expires_at <= 0)
		*expires_at = pm_unix_ms() + USUAL_TOKEN_LIFE_MS;
	return token;
}

/* Headers may differ in every answer, and have no bearing on the store. */
static PmCacheKey
settings_identity(const Rest *rest)
{
	PmCacheKey	identity = rest->identity;
	const char *key;
	json_t	   *value;

	json_object_foreach(rest->options, key, value)
	{
		if (json_is_string(value) &&
			strncmp(key, HEADER_PREFIX, strlen(HEADER_PREFIX)) != 0)
			identity =
				pm_key_named(pm_key_named(identity, pm_cstring_bytes(key)),
							 pm_cstring_bytes(json_string_value(value)));
	}
	return identity;
}

static PmCacheKey
table_key(PmCacheKey parent, const char *database, const char *object)
{
	return pm_key_named(pm_key_named(parent, pm_cstring_bytes(database)),
						pm_cstring_bytes(object));
}

static const PmStore *
open_store(PmArena *arena, const Rest *rest, const char *database,
		   const char *object, const char *path, bool is_lent)
{
	Vendor		 *vendor = pm_new(arena, Vendor);
	PmStoreConfig config = rest->config;

	vendor->base = (PmVendor){settings_identity(rest), rest->url.host,
							  rest->region, rest->options};
	if (is_lent)
	{
		vendor->base.identity =
			pm_key_named(table_key(vendor->base.identity, database, object),
						 pm_cstring_bytes(path));
		vendor->base.lend = lend;

		/* The store outlives the counters that the table was opened with. */
		vendor->rest = *rest;
		vendor->rest.counters = NULL;
		vendor->database = pm_strdup(arena, database);
		vendor->object = pm_strdup(arena, object);
	}
	config.vendor = &vendor->base;
	return pm_store_open_listed(arena, &config, path);
}

static void
fill_entry(PmArena *arena, const Rest *rest, const char *database,
		   const char *object, json_t *table, PmCatalogEntry *entry)
{
	const char *lends = catalog_option(rest, "data-token.enabled");
	const char *path;
	json_t	   *schema;
	json_t	   *latest = json_object_get(table, "latest");
	int64_t		schema_id;
	bool		is_lent;
	PmFileScope scope;

	pm_scope_enter(&scope, pm_sprintf(arena, "%s/.../tables/%s",
									  server_option(rest, "uri"), object));
	path = pm_json_need_string(table, "path");
	schema = pm_json_object(table, "schema");
	schema_id = pm_json_need_integer(table, "schemaId");
	is_lent = lends != NULL && strcasecmp(lends, "true") == 0 &&
			  !pm_json_flag(table, "isExternal", false);
	pm_check(schema != NULL, "JSON member \"schema\" is missing");
	pm_scope_leave(&scope);

	entry->path = pm_path_normalize(arena, path);
	entry->store =
		open_store(arena, rest, database, object, entry->path, is_lent);
	entry->id = json_string_value(json_object_get(table, "id"));
	entry->is_managed = latest != NULL;
	if (!entry->is_managed)
		return;
	if (json_object_set_new(schema, "id", json_integer(schema_id)) != 0 ||
		json_object_set_new(schema, "version", json_integer(SCHEMA_VERSION)) !=
			0)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory");
	entry->schema = pm_json_text(arena, schema);
	if (json_object_size(latest) > 0)
		entry->snapshot = pm_json_text(arena, latest);
}

/* A request that shows whether the store still lets this reader in. */
typedef struct Probe
{
	PmArena		   *arena;
	const PmAccess *access;
	const Rest	   *rest;
	const char	   *database;
	const char	   *object;
	json_t		   *table; /* the catalog's answer */
	PmCacheKey		key;   /* of the file that is asked for */
	PmFetch		   *fetch; /* NULL if none is needed */
} Probe;

/*
 * The version of a managed table comes from the catalog, and the rest may all
 * be cached.  So the store is asked for the schema file, only to hear if it
 * refuses.
 */
static void
start_probe(void *argument)
{
	Probe		  *probe = argument;
	PmCatalogEntry entry = {0};
	const char	  *path;
	PmCacheKey	   key;

	fill_entry(probe->arena, probe->rest, probe->database, probe->object,
			   probe->table, &entry);
	if (!entry.is_managed || pm_path_is_local(entry.path))
	{
		probe->fetch = NULL;
		return;
	}
	path = pm_sprintf(probe->arena, "%s/schema/schema-0", entry.path);
	key = pm_store_key(entry.store, path);
	if (probe->fetch == NULL || !pm_key_equal(key, probe->key))
		probe->fetch = pm_fetch_file(probe->arena,
									 pm_io_create(probe->arena, entry.store,
												  probe->access->settings,
												  probe->access->counters),
									 path, PM_MAX_DOCUMENT_SIZE);
	probe->key = key;
}

/*
 * Asks the catalog for a table, and the store whether it may be read.  The last
 * answer usually has the right path, and then both are asked at once.
 */
static json_t *
refresh_table(PmArena *arena, const PmAccess *access, const Rest *rest,
			  const PmTableRequest *request, const char *object)
{
	PmCacheKey key = table_key(rest->identity, request->database, object);
	Probe	   probe = {pm_arena_create(arena, "paimon_fdw store probe"),
						access,
						rest,
						request->database,
						object,
						pm_memo_read(arena, key, INT64_MAX)};
	PmBytes	   ignored;

	if (probe.table != NULL && !pm_host_try(start_probe, &probe))
		pm_arena_reset(probe.arena);
	probe.table = ask_for_table(arena, rest, request, object);
	if (probe.table != NULL)
	{
		start_probe(&probe);
		if (probe.fetch != NULL)
			pm_fetch_content(probe.fetch, &ignored);
	}
	pm_arena_delete(probe.arena);
	pm_memo_write(arena, key,
				  probe.table ? pm_json_text(arena, probe.table)
							  : pm_bytes(NULL, 0));
	return probe.table;
}

/* The name by which the catalog knows a branch of a table. */
static const char *
object_name(PmArena *arena, const PmTableRequest *request)
{
	/* The catalog would answer for the table before the sign, or a branch. */
	if (strchr(request->table, '$') != NULL)
		pm_error_with(
			PM_ERROR_NO_TABLE, NULL,
			"Paimon's system tables cannot be read, and a branch is named by the \"branch\" option.",
			"Paimon table \"%s.%s\" does not exist", request->database,
			request->table);
	if (request->branch == NULL || strcmp(request->branch, "main") == 0)
		return request->table;
	return pm_sprintf(arena, "%s$branch_%s", request->table, request->branch);
}

static bool
rest_find(PmArena *arena, const PmAccess *access, const PmTableRequest *request,
		  PmCatalogEntry *entry)
{
	const char *object = object_name(arena, request);
	const Rest *rest = open_catalog(arena, access);
	json_t	   *table = pm_memo_read(
			arena, table_key(rest->identity, request->database, object),
			request->max_staleness_ms);

	if (table == NULL)
		table = refresh_table(arena, access, rest, request, object);
	if (table != NULL)
		fill_entry(arena, rest, request->database, object, table, entry);
	else if (request->branch == NULL ||
			 ask_for_table(arena, rest, request, request->table) == NULL)
		raise_no_table(request);
	return table != NULL;
}

static PmHttpCall *
post(PmArena *arena, const Rest *rest, const char *const *path,
	 const json_t *body)
{
	PmHttpCall *call =
		send_request(arena, exchange_for(arena, rest, path), body);

	pm_http_try_wait(call);
	return call;
}

/*
 * Raises if the change was certainly not made, for any reason but a conflict.
 */
static PmOutcome
outcome_of(PmArena *arena, const PmHttpCall *call, PmFailure *failure)
{
	if (pm_reply_succeeded(call->reply))
		return PM_OUTCOME_DONE;
	if (call->reply->fault == PM_FAULT_NONE && call->reply->status == 409)
		return PM_OUTCOME_CONFLICT;
	*failure = call->reply->fault ? pm_http_fault(arena, call, NULL)
								  : describe_refusal(call);
	if (!call->in_doubt)
		pm_failure_raise(failure);
	return PM_OUTCOME_UNKNOWN;
}

/* Posts to a table or below it, and forgets what was known of the table. */
static PmHttpCall *
post_to_table(PmArena *arena, const PmAccess *access,
			  const PmTableRequest *request, const char *below,
			  const json_t *body)
{
	const char *object = object_name(arena, request);
	const Rest *rest = open_catalog(arena, access);
	PmHttpCall *call = post(
		arena, rest,
		PM_STRINGS("databases", request->database, "tables", object, below),
		body);

	pm_memo_write(arena, table_key(rest->identity, request->database, object),
				  pm_bytes(NULL, 0));
	if (call->reply->fault == PM_FAULT_NONE && call->reply->status == 404)
		raise_no_table(request);
	return call;
}

static PmOutcome
rest_create_table(PmArena *arena, const PmAccess *access,
				  const PmTableRequest *request, json_t *schema,
				  PmFailure *failure)
{
	const char		  *object = object_name(arena, request);
	const Rest		  *rest = open_catalog(arena, access);
	const char *const *path =
		PM_STRINGS("databases", request->database, "tables");
	json_t *body =
		pm_json_pack(arena, "{s{ss ss} sO}", "identifier", "database",
					 request->database, "object", object, "schema", schema);
	PmHttpCall *call = post(arena, rest, path, body);

	if (call->reply->fault == PM_FAULT_NONE && call->reply->status == 404)
	{
		json_t *database = pm_json_pack(arena, "{ss s{}}", "name",
										request->database, "options");

		if (outcome_of(arena,
					   post(arena, rest, PM_STRINGS("databases"), database),
					   failure) == PM_OUTCOME_UNKNOWN)
			pm_failure_raise(failure);
		call = post(arena, rest, path, body);
	}
	pm_memo_write(arena, table_key(rest->identity, request->database, object),
				  pm_bytes(NULL, 0));
	return outcome_of(arena, call, failure);
}

static PmOutcome
rest_alter_table(PmArena *arena, const PmAccess *access,
				 const PmTableRequest *request, json_t *changes,
				 PmFailure *failure)
{
	json_t *body = pm_json_pack(arena, "{sO}", "changes", changes);

	return outcome_of(arena, post_to_table(arena, access, request, NULL, body),
					  failure);
}

static PmOutcome
rest_commit(PmArena *arena, const PmAccess *access,
			const PmTableRequest *request, json_t *commit, PmFailure *failure)
{
	const PmHttpCall *call =
		post_to_table(arena, access, request, "commit", commit);
	PmOutcome	  outcome = outcome_of(arena, call, failure);
	const json_t *success;

	if (outcome != PM_OUTCOME_DONE)
		return outcome;
	success =
		json_object_get(pm_json_try_parse(arena, call->reply->body), "success");
	if (json_is_boolean(success))
		return json_is_true(success) ? PM_OUTCOME_DONE : PM_OUTCOME_CONFLICT;
	*failure = describe_refusal(call);
	return PM_OUTCOME_UNKNOWN;
}

static void
rest_check_uri(PmArena *arena, const char *uri)
{
	pm_url_parse(arena, uri, "uri");
}

static const PmCatalogWriter writer = {
	.create_table = rest_create_table,
	.alter_table = rest_alter_table,
	.commit = rest_commit,
};

const PmCatalog pm_rest_catalog = {
	.name = "rest",
	.options = option_specs,
	.check_uri = rest_check_uri,
	.names_warehouse = true,
	.databases = rest_databases,
	.tables = list_names,
	.find = rest_find,
	.writer = &writer,
};
