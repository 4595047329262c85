/*
 * hdfs.c
 *		HDFS's locations, the name nodes that serve them, and who we are there.
 *
 * Every location is read through WebHDFS.  The port in an hdfs:// location is
 * that of Hadoop's own protocol, so the option "hdfs_namenodes" must say where
 * the name nodes take HTTP.
 *
 * A Kerberos identity is traded once for a delegation token, which all backends
 * share.  Otherwise the name node would issue and log a token for each read, to
 * pass to the data node.
 */
#include "io/store/hdfs.h"

#include "io/auth/kerberos.h"
#include "io/clock.h"
#include "io/memo.h"
#include "io/store/object_store.h"

#define API_PATH		 "/webhdfs/v1"
#define DEFAULT_RPC_PORT ":8020"
#define BLANKS			 " \t\n"

/* Hadoop's tokens last a day unless they are renewed. */
#define TOKEN_MAX_AGE_MS INT64_C(3600000)
#define TOKEN_PATIENCE	 (10 * PM_MICROS_PER_SECOND)

/* A failover leaves no node active for a moment.  The pause doubles. */
#define MAX_ROUNDS		   6
#define MAX_STALLED_ROUNDS 3
#define FIRST_PAUSE		   (100 * PM_MICROS_PER_MILLI)

/* Without Kerberos any name is believed, so only a superuser gives one. */
static const PmOptionSpec options[] = {
	{"hdfs_namenodes", PM_ON_SERVER, PM_OPTION_ADDRESS},
	{"hadoop_user", PM_ON_MAPPING, PM_OPTION_LINE, .needs_superuser = true},
	{"delegation_token", PM_ON_MAPPING, PM_OPTION_LINE},
	{"kerberos_principal", PM_ON_MAPPING, PM_OPTION_LINE},
	{"kerberos_keytab", PM_ON_MAPPING, PM_OPTION_FILE, .needs_superuser = true},
	{0},
};

/* In lower case, and without the port that goes without saying. */
static void
append_authority(PmBuffer *out, PmBytes authority)
{
	size_t port = strlen(DEFAULT_RPC_PORT);

	if (authority.length > port &&
		memcmp(authority.data + authority.length - port, DEFAULT_RPC_PORT,
			   port) == 0)
		authority.length -= port;
	for (size_t i = 0; i < authority.length; i++)
	{
		uint8_t letter = authority.data[i];

		pm_buffer_printf(out, "%c",
						 letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a'
														: letter);
	}
}

/* hdfs:///path is on Hadoop's default file system, and keeps its empty name. */
static const char *
parse_root(PmBuffer *path, const char *scheme, const char *rest)
{
	size_t length = 0;

	if (strncmp(rest, "//", 2) == 0)
	{
		rest += 2;
		length = strcspn(rest, "/");
	}
	if (strspn(rest, PM_LETTERS_AND_DIGITS ".-_:[]") != length ||
		(length == 0 && strcmp(scheme, "hdfs") != 0))
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Begin it with a host and a port, or with the name of a name service, and no user name.",
			"%s:// location has an invalid host", scheme);
	pm_buffer_printf(path, "%s://", scheme);
	append_authority(path, pm_bytes(rest, length));
	return rest + length;
}

static const char *
authority_of(const char *root)
{
	return strstr(root, "://") + strlen("://");
}

static void
add_node(PmNameService *service, const char *address)
{
	PmArena *arena = pm_store_arena(service->store);
	PmUrl	 url = pm_url_parse(arena, address, "hdfs_namenodes");
	size_t	 length = strlen(url.path);

	if (length < strlen(API_PATH) ||
		strcmp(url.path + length - strlen(API_PATH), API_PATH) != 0)
		url.path = pm_sprintf(arena, "%s" API_PATH, url.path);
	*PM_PUSH(arena, service->nodes) = url;
}

/* Steps past a name or an address in the list, and the blanks after it. */
static PmBytes
take_word(const char **list)
{
	PmBytes word = pm_bytes(*list, strcspn(*list, ",=" BLANKS));

	*list += word.length;
	*list += strspn(*list, BLANKS);
	return word;
}

/*
 * Each entry is "name=address", or a bare address for the warehouse's name
 * service.  That serves no other, where the same path may be another file.
 */
static void
add_listed_nodes(PmNameService *service)
{
	PmArena	   *arena = pm_store_arena(service->store);
	const char *list = pm_store_option(service->store, "hdfs_namenodes");
	const char *warehouse = pm_store_warehouse(service->store);
	bool		is_home = warehouse && pm_path_within(warehouse, service->root);

	while (list != NULL && *(list += strspn(list, "," BLANKS)) != '\0')
	{
		PmBytes word = take_word(&list);
		bool	is_wanted = is_home;

		if (*list == '=')
		{
			PmBuffer name = pm_query(arena);

			append_authority(&name, word);
			is_wanted =
				strcmp((char *) name.data, authority_of(service->root)) == 0;
			list += 1 + strspn(list + 1, BLANKS);
			word = take_word(&list);
		}
		if (is_wanted)
			add_node(service, pm_bytes_cstring(arena, word));
	}
}

static void
find_nodes(PmNameService *service)
{
	PmArena	   *arena = pm_store_arena(service->store);
	const char *authority = authority_of(service->root);
	bool		is_secure = service->root[0] == 's';
	const char *colon = strrchr(authority, ':');

	add_listed_nodes(service);
	if (service->nodes.count > 0)
		return;
	if (pm_path_driver(service->root) == &pm_hdfs_driver)
		pm_error_with(
			PM_ERROR_INVALID_OPTION,
			"HDFS is read through WebHDFS, whose port is not the one in the location.",
			pm_sprintf(
				arena,
				"Add \"%s=http://host:9870\" to the server option \"hdfs_namenodes\", for each name node or for an HttpFS gateway.",
				authority),
			"server names no name node for \"%s\"", service->root);
	add_node(service,
			 pm_sprintf(arena, "%s://%s%s", is_secure ? "https" : "http",
						authority,
						colon != NULL && strchr(colon, ']') == NULL ? ""
						: is_secure									? ":9871"
																	: ":9870"));
}

static PmCacheKey
memo_key(const PmNameService *service, const char *subject)
{
	return pm_store_memo_key(service->store, subject, service->root);
}

static PmNameService *
service_of(const PmStore *store, const char *path)
{
	void		 **slot = pm_store_slot(store, pm_path_root(path));
	PmArena		  *arena = pm_store_arena(store);
	PmNameService *service = *slot;
	json_t		  *memo;

	if (service != NULL)
		return service;
	service = pm_new(arena, PmNameService);
	service->store = store;
	service->root = pm_bytes_cstring(arena, pm_path_root(path));
	find_nodes(service);
	memo = pm_memo_read(arena, memo_key(service, "name node"), INT64_MAX);
	service->active =
		(int) (pm_json_integer(memo, "active", 0) % service->nodes.count);
	service->token = pm_store_option(store, "delegation_token");
	service->earns_tokens =
		service->token == NULL &&
		pm_store_option(store, "hadoop_user") == NULL &&
		pm_kerberos_is_chosen(&pm_store_config(store)->options);
	*slot = service;
	return service;
}

void
pm_name_call_address(PmNameCall *call, const char *path, PmBuffer *query)
{
	const PmNameService *service = call->service;
	const PmUrl			*node = &service->nodes.items[call->node];
	PmArena				*arena = call->http->arena;
	const char			*below = path + strlen(service->root);

	if (call->token != NULL)
		pm_query_add(query, "delegation", call->token);
	else
		pm_query_add(query, "user.name",
					 pm_store_option(service->store, "hadoop_user"));
	call->http->peer = pm_sprintf(arena, "name node \"%s\"", node->authority);
	call->http->message.url = pm_url_text(
		arena, node,
		pm_sprintf(arena, "%s?%s",
				   pm_url_encode(arena, *below ? below : "/", PM_ENCODE_PATH),
				   query->data));

	/* With another node to turn to, none is waited for long at first. */
	call->http->max_attempts = service->nodes.count > 1
								   ? 2 + call->failovers / service->nodes.count
								   : 0;
}

/* A member of the reply's RemoteException, or "". */
static const char *
thrown(const PmNameCall *call, const char *member)
{
	const PmReply *reply = call->http->reply;
	json_t		  *document;

	if (reply->fault != PM_FAULT_NONE || reply->status < 400)
		return "";
	document = pm_json_try_parse(call->http->arena, reply->body);
	return pm_either(json_string_value(json_object_get(
						 json_object_get(document, "RemoteException"), member)),
					 "");
}

static bool
has_exception(const PmNameCall *call, const char *name)
{
	return strcmp(thrown(call, "exception"), name) == 0;
}

/*
 * An exception may come wrapped in one of these two, which name it.  Any other
 * message may quote a path, and so proves nothing.
 */
bool
pm_name_call_threw(const PmNameCall *call, const char *name)
{
	return has_exception(call, name) ||
		   ((has_exception(call, "SecurityException") ||
			 has_exception(call, "RemoteException")) &&
			strstr(thrown(call, "message"), name) != NULL);
}

bool
pm_name_call_is_past_end(const PmNameCall *call)
{
	return has_exception(call, "EOFException") ||
		   (has_exception(call, "IOException") &&
			strncmp(thrown(call, "message"), "Offset=", strlen("Offset=")) ==
				0);
}

static bool
is_standby(const PmNameCall *call)
{
	return pm_name_call_threw(call, "StandbyException") ||
		   pm_name_call_threw(call, "ObserverRetryOnActiveException");
}

static bool
is_starting(const PmNameCall *call)
{
	return pm_name_call_threw(call, "RetriableException") ||
		   pm_name_call_threw(call, "SafeModeException");
}

bool
pm_name_call_is_down(const PmNameCall *call)
{
	const PmReply *reply = call->http->reply;

	if (reply->fault == PM_FAULT_NONE)
		return reply->status / 100 == 5;
	return reply->fault == PM_FAULT_UNREACHABLE ||
		   reply->fault == PM_FAULT_HANDSHAKE ||
		   reply->fault == PM_FAULT_BROKEN ||
		   reply->fault == PM_FAULT_CUT_OFF || reply->fault == PM_FAULT_STALLED;
}

static void
note_active(PmNameCall *call)
{
	PmNameService *service = call->service;
	PmArena		  *arena = call->http->arena;

	call->failovers = 0;
	call->met_standby = false;
	if (service->active == call->node)
		return;
	service->active = call->node;
	pm_memo_write(
		arena, memo_key(service, "name node"),
		pm_cstring_bytes(pm_sprintf(arena, "{\"active\":%d}", call->node)));
}

/* Returns how long to pause before the next node is asked, or -1 to stop. */
static int64_t
choose_next_node(PmNameCall *call)
{
	int	 count = call->service->nodes.count;
	int	 round = (call->failovers + 1) / count;
	bool is_down = pm_name_call_is_down(call);

	/* A lone node is asked again only if nothing below has done so. */
	bool may_recover = count > 1 || is_starting(call) ||
					   (is_down && call->http->max_attempts == 1);

	if (!is_down && !is_standby(call) && !is_starting(call))
	{
		note_active(call);
		return -1;
	}
	call->met_standby |= is_standby(call);
	if (!may_recover || round >= (call->http->reply->fault == PM_FAULT_STALLED
									  ? MAX_STALLED_ROUNDS
									  : MAX_ROUNDS))
		return -1;
	call->node = (call->node + 1) % count;
	return ++call->failovers % count == 0 ? FIRST_PAUSE << (round - 1) : 0;
}

bool
pm_name_call_fail_over(PmNameCall *call)
{
	int64_t pause = choose_next_node(call);

	if (pause >= 0)
		pm_http_start_after(call->http, pause);
	return pause >= 0;
}

/*
 * HttpFS rejects a token with a page of HTML.  A name node believes the lengths
 * in a garbled one, and may trip over them.
 */
static bool
rejects_token(const PmNameCall *call)
{
	const PmReply *reply = call->http->reply;

	return call->token != NULL && reply->fault == PM_FAULT_NONE &&
		   (reply->status == 401 || pm_name_call_threw(call, "InvalidToken") ||
			has_exception(call, "SecurityException") ||
			has_exception(call, "AuthenticationException") ||
			has_exception(call, "NegativeArraySizeException") ||
			(reply->status == 403 && *thrown(call, "exception") == '\0'));
}

bool
pm_name_call_replace_token(const PmNameCall *call)
{
	PmNameService *service = call->service;

	if (!service->earns_tokens || call->met_standby || !rejects_token(call))
		return false;

	/* The first of the calls in flight to hear of it acts for them all. */
	if (service->token == call->token)
	{
		pm_memo_write(call->http->arena, memo_key(service, "delegation token"),
					  pm_bytes(NULL, 0));
		service->token = NULL;
	}
	return true;
}

/* Its message says only why. */
static PmFailure
describe_refusal(const PmNameCall *call)
{
	const PmReply *reply = call->http->reply;

	if (is_starting(call))
		return (PmFailure){PM_ERROR_CONNECTION, "name node is not ready", NULL,
						   "Try again once it has started and left safe mode."};
	if (rejects_token(call))
		return (PmFailure){
			PM_ERROR_CREDENTIALS, "delegation token was rejected", NULL,
			"Tokens expire. Put a new one in the user mapping's \"delegation_token\", or use Kerberos."};
	if (pm_name_call_threw(call, "AccessControlException"))
		return (PmFailure){
			PM_ERROR_DENIED, "access was denied by HDFS", NULL,
			"The user that \"hadoop_user\", the token or the Kerberos principal names must be allowed to read the table's files and folders."};
	if ((reply->status == 401 || reply->status == 403) &&
		call->service->earns_tokens && call->token == NULL)
		return (PmFailure){
			PM_ERROR_CREDENTIALS, "Kerberos ticket was rejected", NULL,
			"Name the name node's host as its HTTP principal does, and check that the clocks agree."};
	if (reply->status == 401)
		return (PmFailure){
			PM_ERROR_CREDENTIALS, "HDFS requires authentication", NULL,
			"Give the user mapping a \"kerberos_keytab\" or a \"delegation_token\", or on a cluster without Kerberos a \"hadoop_user\"."};
	if (*thrown(call, "exception") == '\0' && reply->status < 500)
		return (PmFailure){
			PM_ERROR_CONNECTION, "reply is not one of WebHDFS", NULL,
			"Give the name node's HTTP port, which is usually 9870, or that of HttpFS, and not its RPC port."};
	return (PmFailure){.code = PM_ERROR_IO,
					   .message = "HDFS reported an error"};
}

PmFailure
pm_name_call_failure(PmArena *arena, const PmNameCall *call, const char *task)
{
	const char *secrets[] = {call->token};
	PmFailure	failure;

	if (call->http->reply->fault != PM_FAULT_NONE)
		failure = pm_http_fault(arena, call->http, NULL);
	else
	{
		failure = describe_refusal(call);
		failure.detail = pm_http_detail(
			arena, call->http, thrown(call, "exception"),
			thrown(call, "message"), secrets, pm_lengthof(secrets));
	}
	if (call->met_standby)
		failure = (PmFailure){
			PM_ERROR_CONNECTION,
			call->service->nodes.count > 1 ? "no name node is active"
										   : "name node is on standby",
			failure.detail,
			"List every name node of the name service in the server option \"hdfs_namenodes\"."};
	failure.message =
		pm_sprintf(arena, "could not %s: %s", task, failure.message);
	return failure;
}

static PmHttpCall *
create_http_call(PmArena *parent, const PmNameService *service)
{
	PmHttpCall *http = pm_http_create(parent);

	http->message.ca_file = pm_store_option(service->store, "ca_file");
	return http;
}

/* A ticket is good for one attempt, so each is a call of its own. */
static void
ask_for_token(PmArena *arena, PmNameCall *call, int64_t pause)
{
	const PmNameService *service = call->service;
	PmBuffer			 query = pm_query(arena);

	call->http = create_http_call(arena, service);
	pm_query_add(&query, "op", "GETDELEGATIONTOKEN");
	pm_name_call_address(call, service->root, &query);
	call->http->max_attempts = 1;
	call->http->patience_us = TOKEN_PATIENCE;
	pm_http_header(
		call->http, "Authorization",
		pm_kerberos_negotiate(arena, &pm_store_config(service->store)->options,
							  service->nodes.items[call->node].host));
	pm_http_start_after(call->http, pause);
	pm_http_try_wait(call->http);
}

static const char *
token_in(const json_t *document)
{
	return json_string_value(
		json_object_get(json_object_get(document, "Token"), "urlString"));
}

static const char *
obtain_token(PmArena *arena, PmNameService *service)
{
	PmCacheKey	key = memo_key(service, "delegation token");
	PmNameCall	call = {.service = service, .node = service->active};
	const char *token = token_in(pm_memo_read(arena, key, TOKEN_MAX_AGE_MS));
	const char *task = pm_sprintf(arena, "log in to \"%s\"", service->root);

	if (token != NULL)
		return token;
	for (int64_t pause = 0; pause >= 0; pause = choose_next_node(&call))
		ask_for_token(arena, &call, pause);
	if (!pm_reply_succeeded(call.http->reply))
	{
		PmFailure failure = pm_name_call_failure(arena, &call, task);

		pm_failure_raise(&failure);
	}
	token = token_in(pm_json_try_parse(arena, call.http->reply->body));
	if (token == NULL)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"If the cluster does not use Kerberos, set \"hadoop_user\" in the user mapping.",
			"could not %s: %s gave no delegation token", task, call.http->peer);
	pm_memo_write(arena, key, call.http->reply->body);
	return token;
}

PmNameCall
pm_name_call_create(PmArena *parent, const PmStore *store, const char *path)
{
	PmNameService *service = service_of(store, path);

	if (service->earns_tokens && service->token == NULL)
	{
		PmArena *scratch = pm_arena_create(parent, "paimon_fdw HDFS login");

		service->token =
			pm_strdup(pm_store_arena(store), obtain_token(scratch, service));
		pm_arena_delete(scratch);
	}
	return (PmNameCall){create_http_call(parent, service), service,
						service->token, service->active};
}

const PmDriver pm_hdfs_driver = {
	.schemes = PM_STRINGS("hdfs"),
	.options = options,
	.parse_root = parse_root,
	.sends_tokens = true,
	.start = pm_webhdfs_start,
	.progress = pm_http_progress,
	.cancel = pm_object_store_cancel,
};

/* Unlike an hdfs:// location, one of these is itself an address. */
const PmDriver pm_webhdfs_driver = {
	.schemes = PM_STRINGS("webhdfs", "swebhdfs"),
	.parse_root = parse_root,
	.privilege = "choose where the server connects",
	.sends_tokens = true,
	.start = pm_webhdfs_start,
	.progress = pm_http_progress,
	.cancel = pm_object_store_cancel,
};
