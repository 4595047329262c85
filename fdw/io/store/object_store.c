/*
 * object_store.c
 *		Reads ranges, whole files and listings from any object store.
 *
 * A range's bytes go straight into the reader's buffer as they come, once the
 * reply's headers have shown them to be the right ones.  The files that are
 * read by ranges never change, so a retry asks only for the rest.
 */
#include "io/store/object_store.h"

#include "io/clock.h"
#include "io/memo.h"

/* A page of 5,000 keys of the longest kind, with every byte escaped. */
#define MAX_PAGE_SIZE (32 * PM_MB)

/* At 1,000 keys a page, more than any folder of a warehouse holds. */
#define MAX_PAGES 10000

/* A bucket moves only by being deleted and made again. */
#define REGION_MAX_AGE_MS INT64_C(3600000)

/* How a store reaches one bucket.  It is made on first use. */
typedef struct PmSession
{
	const char	 *root;
	PmArena		 *arena; /* holds the next two */
	PmCredentials credentials;
	PmEndpoint	  endpoint;
	int			  generation; /* counts the times that they were replaced */
	bool		  is_valid;
} PmSession;

/* The name may become part of a host name.  A bad one may hold a password. */
PmBytes
pm_parse_bucket(const char *scheme, const char *rest)
{
	size_t length = strncmp(rest, "//", 2) == 0
						? strspn(rest + 2, PM_LETTERS_AND_DIGITS "._-")
						: 0;

	if (length == 0 || rest[2] == '.' || !strchr("/", rest[2 + length]))
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Write only the bucket's name after the scheme, with the host in the option \"endpoint\" and the keys in a user mapping.",
			"%s:// location has no valid bucket name", scheme);
	return pm_bytes(rest + 2, length);
}

static const PmProtocol *
protocol_of(const char *path)
{
	return pm_path_driver(path)->protocol;
}

/* Even a signed request shows the key's id and the session token. */
static void
keep_secrets_from_catalog(const PmSession *session, const PmStore *store)
{
	const PmCredentials *credentials = &session->credentials;
	bool				 has_secrets =
		!(credentials->are_catalogs || pm_credentials_are_empty(credentials)) ||
		pm_store_option(store, "sse_customer_key") != NULL;

	if (has_secrets && session->endpoint.is_catalogs)
		pm_error_with(
			PM_ERROR_DENIED,
			"The catalog's own host is sent only the credentials that the catalog provides.",
			"To allow it, set the server option \"endpoint\" to that address.",
			"cannot send the user mapping's credentials to \"%s://%s\", which the REST catalog names as an object store",
			session->endpoint.url.scheme, session->endpoint.url.authority);
}

static void
renew_session(PmSession *session, const PmStore *store)
{
	const PmProtocol *protocol = protocol_of(session->root);
	json_t			 *lent;

	session->is_valid = false;
	pm_arena_reset(session->arena);
	session->credentials = pm_credentials_for_bucket(
		session->arena, store, protocol->source(session->root),
		strstr(session->root, "//") + 2, &lent);
	session->endpoint =
		protocol->locate(session->arena, store, session->root, lent);
	keep_secrets_from_catalog(session, store);
	session->generation++;
	session->is_valid = true;
}

static PmSession *
current_session(const PmStore *store, const char *path)
{
	void	 **slot = pm_store_slot(store, pm_path_root(path));
	PmSession *session = *slot;

	if (session == NULL)
	{
		PmArena *arena = pm_store_arena(store);

		session = pm_new(arena, PmSession);
		session->root = pm_bytes_cstring(arena, pm_path_root(path));
		session->arena = pm_arena_create(arena, "paimon_fdw credentials");
		*slot = session;
	}
	if (!session->is_valid || (session->credentials.renew_at != 0 &&
							   pm_unix_ms() >= session->credentials.renew_at))
		renew_session(session, store);
	return session;
}

static void
copy_session(PmExchange *exchange, PmSession *session)
{
	PmCredentials *credentials = &exchange->credentials;
	PmEndpoint	  *endpoint = &exchange->endpoint;
	const char	 **texts[] = {
		  &credentials->key_id,		&credentials->secret,  &credentials->token,
		  &credentials->query,		&endpoint->url.scheme, &endpoint->url.host,
		  &endpoint->url.authority, &endpoint->url.path,   &endpoint->region};

	exchange->session = session;
	exchange->generation = session->generation;
	*credentials = session->credentials;
	*endpoint = session->endpoint;
	for (int i = 0; i < pm_lengthof(texts); i++)
	{
		if (*texts[i] != NULL)
			*texts[i] = pm_strdup(exchange->call->arena, *texts[i]);
	}
}

static void
address(PmHttpCall *call)
{
	PmExchange *exchange = call->argument;

	exchange->protocol->address(exchange);
}

/*
 * Azure and stores that run on Windows take a backslash for a slash, so to them
 * such a path may lie outside the folder that it begins with.
 */
static void
refuse_parent_segments(const char *path)
{
	for (const char *at = path; (at = strpbrk(at, "/\\")) != NULL;)
	{
		if (strcspn(++at, "/\\") == 2 && pm_starts_with(at, ".."))
			pm_error_with(PM_ERROR_DENIED,
						  "An object store may take a backslash for a slash.",
						  NULL, "path \"%s\" could lead outside the warehouse",
						  path);
	}
}

/* The session is copied, as it may be renewed while the call runs. */
PmExchange *
pm_exchange_create(PmArena *parent, const PmStore *store, const char *path,
				   PmOperation operation)
{
	const char *key = path + pm_path_root(path).length;
	PmSession  *session;
	PmHttpCall *call;
	PmExchange *exchange;

	refuse_parent_segments(path);
	session = current_session(store, path);
	call = pm_http_create(parent);
	exchange = pm_new(call->arena, PmExchange);
	exchange->call = call;
	exchange->store = store;
	exchange->protocol = protocol_of(path);
	exchange->operation = operation;
	exchange->path = pm_strdup(call->arena, path);
	exchange->bucket = pm_strdup(call->arena, strstr(session->root, "//") + 2);
	exchange->key = *key == '\0'
						? ""
						: pm_sprintf(call->arena, "%s%s", key + 1,
									 operation == PM_OPERATION_LIST ? "/" : "");
	copy_session(exchange, session);
	call->peer = pm_sprintf(call->arena, "object store \"%s\"",
							exchange->endpoint.url.authority);
	call->prepare = address;
	call->argument = call->message.argument = exchange;
	call->message.ca_file = pm_store_option(store, "ca_file");
	return exchange;
}

PmRefusal
pm_exchange_refusal(const PmExchange *exchange)
{
	if (exchange->call->reply->fault != PM_FAULT_NONE)
		return (PmRefusal){0};
	return exchange->protocol->read_refusal(exchange);
}

const char *
pm_learnt_region(PmArena *arena, const PmStore *store, const char *root)
{
	return pm_json_string(pm_memo_read(arena,
									   pm_store_memo_key(store, "region", root),
									   REGION_MAX_AGE_MS),
						  "region");
}

bool
pm_exchange_remedy(const PmExchange *exchange, const PmRefusal *refusal,
				   int *remedies)
{
	PmSession *session = exchange->session;
	PmArena	  *arena = exchange->call->arena;
	bool	   is_stale = refusal->kind == PM_REFUSAL_STALE &&
					exchange->credentials.renew_at != 0;

	if ((!is_stale && refusal->kind != PM_REFUSAL_MOVED) ||
		(*remedies & (1 << refusal->kind)))
		return false;
	*remedies |= 1 << refusal->kind;

	/* The first of the requests in flight to hear of it acts for them all. */
	if (!session->is_valid || session->generation != exchange->generation)
		return true;
	if (is_stale)
		pm_credentials_forget(arena, exchange->store,
							  exchange->protocol->source(session->root));
	else
		pm_memo_write(
			arena, pm_store_memo_key(exchange->store, "region", session->root),
			pm_cstring_bytes(
				pm_sprintf(arena, "{\"region\":\"%s\"}", refusal->region)));
	session->is_valid = false;
	return true;
}

PmFailure
pm_failure_archived(void)
{
	return (PmFailure){
		PM_ERROR_IO, "object is archived", NULL,
		"Restore it, and exempt the warehouse from lifecycle rules that archive objects."};
}

PmFailure
pm_failure_no_bucket(const PmExchange *exchange)
{
	return (PmFailure){
		PM_ERROR_NO_OBJECT,
		pm_sprintf(exchange->call->arena, "bucket \"%s\" does not exist",
				   exchange->bucket),
		NULL,
		"Check the bucket's name, the server option \"endpoint\", and for S3 \"path_style\"."};
}

PmFailure
pm_failure_credentials(const char *message, const char *hint)
{
	return (PmFailure){PM_ERROR_CREDENTIALS, message, NULL, hint};
}

PmFailure
pm_failure_denied(const char *hint)
{
	return (PmFailure){PM_ERROR_DENIED, "access was denied by the object store",
					   NULL, hint};
}

static PmFailure
describe_status(int status)
{
	if (status / 100 == 3)
		return (PmFailure){
			PM_ERROR_CONNECTION, "object store redirected the request", NULL,
			"Redirects are not followed. Set the server option \"endpoint\" to the final address."};
	if (status == 429 || status == 503)
		return (PmFailure){
			PM_ERROR_CONNECTION,
			"object store is throttling requests or unavailable", NULL,
			"Try again later, or lower paimon_fdw.max_connections."};
	return (PmFailure){.code = PM_ERROR_IO,
					   .message = "object store reported an error"};
}

/* Such as 'read "path"'. */
static const char *
task_of(const PmExchange *exchange)
{
	const char *verb =
		exchange->operation <= PM_OPERATION_LIST ? "read" : "write";

	return pm_sprintf(exchange->call->arena, "%s \"%s\"",
					  exchange->operation == PM_OPERATION_DELETE ? "delete"
																 : verb,
					  exchange->path);
}

static PmFailure
refusal_failure(PmArena *arena, const PmExchange *exchange)
{
	const PmCredentials *credentials = &exchange->credentials;
	const char			*signature =
		 credentials->query ? strstr(credentials->query, "sig=") : NULL;
	const char *const secrets[] = {
		credentials->key_id, credentials->secret, credentials->token,
		pm_store_option(exchange->store, "sse_customer_key"),
		signature ? pm_bytes_cstring(
						arena, pm_bytes(signature, strcspn(signature, "&")))
				  : NULL};
	PmRefusal refusal = pm_exchange_refusal(exchange);
	PmFailure failure = refusal.failure.message
							? refusal.failure
							: describe_status(exchange->call->reply->status);

	failure.message = pm_sprintf(arena, "could not %s: %s", task_of(exchange),
								 failure.message);
	failure.detail =
		pm_http_detail(arena, exchange->call, refusal.code, refusal.words,
					   secrets, pm_lengthof(secrets));
	failure.hint = failure.hint ? pm_strdup(arena, failure.hint) : NULL;
	return failure;
}

PmFailure
pm_exchange_failure(PmArena *arena, const PmExchange *exchange)
{
	if (exchange->call->reply->fault != PM_FAULT_NONE)
		return pm_http_fault(arena, exchange->call, task_of(exchange));
	return refusal_failure(arena, exchange);
}

bool
pm_range_fits(const PmReply *reply, int64_t first, int64_t end)
{
	int64_t last =
		(reply->total_size >= 0 ? pm_min(end, reply->total_size) : end) - 1;

	/* A store may send a whole file that the range covers as just that. */
	if (reply->status == 200)
		return first == 0 && reply->content_length >= 0 &&
			   reply->content_length <= end;
	return reply->status == 206 && reply->range_first == first &&
		   reply->range_last == last &&
		   (reply->content_length < 0 ||
			reply->content_length == last - first + 1);
}

static bool
take_range_bytes(void *argument, const PmReply *reply, PmBytes bytes)
{
	const PmExchange *exchange = argument;
	PmRequest		 *request = exchange->request;

	if (!pm_range_fits(reply, exchange->first,
					   request->offset + request->length) ||
		(int64_t) bytes.length > request->length - request->received)
		return false;
	memcpy(request->data + request->received, bytes.data, bytes.length);
	pm_request_advance(request, (int64_t) bytes.length);
	return true;
}

static void
ask_for_range(PmHttpCall *call, int64_t first, int64_t end)
{
	pm_http_header(
		call, "Range",
		pm_sprintf(call->arena, "bytes=%" PRId64 "-%" PRId64, first, end - 1));
}

static void
prepare_read(PmHttpCall *call)
{
	PmExchange *exchange = call->argument;
	PmRequest  *request = exchange->request;

	if (call->attempts > 0 || exchange->npages > 0)
		pm_request_repeat(request, call->attempts > 0);
	if (request->kind == PM_REQUEST_RANGE)
	{
		/* A connection can break after the last byte; no range is empty. */
		request->received = pm_min(request->received, request->length - 1);
		exchange->first = request->offset + request->received;
		ask_for_range(call, exchange->first, request->offset + request->length);
	}
	else if (request->kind == PM_REQUEST_TAIL &&
			 exchange->protocol->lacks_suffix_ranges)
		ask_for_range(call, exchange->first, exchange->first + request->length);
	else if (request->kind == PM_REQUEST_TAIL)
		pm_http_header(
			call, "Range",
			pm_sprintf(call->arena, "bytes=-%" PRId64, request->length));
	address(call);
}

static void
fail_with_wrong_range(const PmExchange *exchange)
{
	PmHttpCall call = *exchange->call;
	PmReply	   reply = *call.reply;

	reply.fault = PM_FAULT_WRONG_RANGE;
	call.reply = &reply;
	exchange->request->failure =
		pm_http_fault(exchange->request->arena, &call, task_of(exchange));
}

/*
 * Without suffix ranges the head is asked for first, which is all of a small
 * file and gives the size of a larger.  Returns whether to ask again.
 */
static bool
take_tail(PmExchange *exchange, const PmReply *reply)
{
	PmRequest *request = exchange->request;
	int64_t size = reply->status == 206 ? reply->total_size : reply->received;

	if (exchange->protocol->lacks_suffix_ranges && exchange->npages++ == 0 &&
		size > request->length)
	{
		exchange->first = size - request->length;
		return true;
	}
	if (reply->received != pm_min(size, request->length) ||
		(reply->status == 206 && reply->range_first != size - reply->received))
	{
		fail_with_wrong_range(exchange);
		return false;
	}
	if (reply->received > 0)
		memcpy(request->data, reply->body.data, reply->received);
	request->received = reply->received;
	request->file_size = size;
	return false;
}

static void
take_whole(PmRequest *request, const PmReply *reply)
{
	request->data = pm_request_room(request->arena, reply->received);
	if (reply->received > 0)
		memcpy(request->data, reply->body.data, reply->received);
	request->received = request->file_size = reply->received;
}

/* Skips the empty object that some tools leave to mark the folder itself. */
static void
add_entry(const PmExchange *exchange, const char *key)
{
	PmRequest	 *request = exchange->request;
	size_t		  skipped = strlen(exchange->key);
	PmBytes		  name;
	PmFolderEntry entry;

	if (strncmp(key, exchange->key, skipped) != 0)
		return;
	skipped -= strlen(pm_either(request->prefix, ""));
	name = pm_bytes(key + skipped, strcspn(key + skipped, "/"));
	if (name.length <= 2 && strspn(key + skipped, ".") == name.length)
		return;
	entry.name = pm_bytes_cstring(request->arena, name);
	entry.is_folder = name.data[name.length] == '/';
	*PM_PUSH(request->arena, request->entries) = entry;
}

bool
pm_exchange_take_page(PmExchange *exchange)
{
	PmRequest	 *request = exchange->request;
	PmHttpCall	 *call = exchange->call;
	PmArena		 *scratch = pm_arena_create(call->arena, "paimon_fdw listing");
	PmListingPage page =
		exchange->protocol->read_page(scratch, exchange, call->reply->body);

	if (page.next_token != NULL &&
		(exchange->npages == MAX_PAGES ||
		 strcmp(page.next_token, pm_either(exchange->page_token, "")) == 0))
		page.flaw = "Its pages do not end.";
	if (page.flaw != NULL)
	{
		request->failure = (PmFailure){
			PM_ERROR_IO,
			pm_sprintf(request->arena, "%s sent an invalid listing of \"%s\"",
					   call->peer, exchange->path),
			page.flaw,
			"Check that the server option \"endpoint\" names the store's interface, and for S3 \"path_style\"."};
		return false;
	}
	request->entries.count = exchange->nentries;
	for (int i = 0; i < page.keys.count; i++)
		add_entry(exchange, page.keys.items[i]);
	exchange->page_token =
		page.next_token ? pm_strdup(call->arena, page.next_token) : NULL;
	exchange->nentries = request->entries.count;
	exchange->npages++;
	request->received += call->reply->received;
	pm_arena_delete(scratch);
	return exchange->page_token != NULL;
}

/* Some consoles show an address with the bucket at its end, ready to paste. */
static bool
endpoint_ends_in_bucket(const PmExchange *exchange)
{
	const char *last = strrchr(exchange->endpoint.url.path, '/');

	return last != NULL && strcmp(last + 1, exchange->bucket) == 0;
}

static PmFailure
failure_repeated_bucket(PmArena *arena, const PmExchange *exchange)
{
	return (PmFailure){
		PM_ERROR_INVALID_OPTION,
		pm_sprintf(arena,
				   "could not %s: the endpoint ends in the bucket's name",
				   task_of(exchange)),
		NULL,
		pm_sprintf(arena, "Remove \"/%s\" from the server option \"endpoint\".",
				   exchange->bucket)};
}

static PmSequel
take_refusal(const PmExchange *exchange)
{
	PmRequest *request = exchange->request;
	PmRefusal  refusal = pm_exchange_refusal(exchange);

	if (pm_exchange_remedy(exchange, &refusal, &request->remedies))
		return PM_START_OVER;
	if (refusal.kind != PM_REFUSAL_MISSING || exchange->page_token != NULL)
		request->failure = pm_exchange_failure(request->arena, exchange);
	else if (exchange->operation == PM_OPERATION_LIST &&
			 endpoint_ends_in_bucket(exchange))
		request->failure = failure_repeated_bucket(request->arena, exchange);
	else
		request->missing = true;
	return PM_END;
}

/* Gives the request what the reply holds. */
static PmSequel
take_reply(PmExchange *exchange, const PmReply *reply)
{
	PmRequest *request = exchange->request;
	bool	   is_ranged =
		request->kind == PM_REQUEST_RANGE || request->kind == PM_REQUEST_TAIL;

	if (reply->fault == PM_FAULT_TOO_LARGE && request->kind == PM_REQUEST_WHOLE)
		request->file_size = request->length + 1;
	else if (reply->fault == PM_FAULT_NONE && reply->status == 416 && is_ranged)
		request->file_size = request->kind == PM_REQUEST_TAIL ? 0 : -1;
	else if (reply->fault != PM_FAULT_NONE ||
			 (reply->status != 200 && !(reply->status == 206 && is_ranged)))
		return take_refusal(exchange);
	else if (request->kind == PM_REQUEST_TAIL)
		return take_tail(exchange, reply) ? PM_ASK_AGAIN : PM_END;
	else if (request->kind == PM_REQUEST_LISTING)
		return pm_exchange_take_page(exchange) ? PM_ASK_AGAIN : PM_END;
	else if (request->kind == PM_REQUEST_WHOLE)
		take_whole(request, reply);
	return PM_END;
}

void
pm_request_go_on(PmRequest *request, PmSequel sequel)
{
	PmHttpCall *call = request->driver_state;

	if (sequel == PM_ASK_AGAIN)
	{
		pm_http_start(call);
		return;
	}
	pm_arena_delete(call->arena);
	if (sequel == PM_START_OVER)
		pm_request_restart(request);
	else
		pm_request_end(request);
}

/*
 * The call's arena lies below the request's, and goes before it is cancelled.
 */
static void
forget_call(void *argument)
{
	((PmRequest *) argument)->driver_state = NULL;
}

void
pm_request_send(PmRequest *request, PmHttpCall *call)
{
	pm_assert(request->driver_state == NULL);
	pm_arena_on_release(call->arena, forget_call, request);
	request->driver_state = call;
	pm_http_start(call);
}

static void
finish_read(PmHttpCall *call)
{
	PmExchange *exchange = call->argument;

	pm_request_go_on(exchange->request, take_reply(exchange, call->reply));
}

void
pm_object_store_start(const PmStore *store, PmRequest *request)
{
	bool		is_listing = request->kind == PM_REQUEST_LISTING;
	PmExchange *exchange =
		pm_exchange_create(request->arena, store, request->object->path,
						   is_listing ? PM_OPERATION_LIST : PM_OPERATION_READ);
	PmHttpCall *call = exchange->call;

	if (request->prefix != NULL)
		exchange->key =
			pm_sprintf(call->arena, "%s%s", exchange->key, request->prefix);
	exchange->request = request;
	call->prepare = prepare_read;
	call->finish = finish_read;
	call->message.max_body = is_listing ? MAX_PAGE_SIZE : request->length;
	if (request->kind == PM_REQUEST_RANGE)
		call->message.sink = take_range_bytes;
	pm_request_send(request, call);
}

void
pm_object_store_cancel(PmRequest *request)
{
	const PmHttpCall *call = request->driver_state;

	if (call != NULL)
		pm_arena_delete(call->arena);
}
