/*
 * s3.c
 *		The driver for stores that speak S3: GetObject and ListObjectsV2.
 *
 * A range's bytes go straight into the reader's buffer as they come, once the
 * reply's headers have shown them to be the right ones.  The files that are
 * read by ranges never change, so a retry asks only for the rest.
 */
#include "io/clock.h"
#include "io/store/s3.h"
#include "io/auth/sign.h"

/* A page of 1,000 keys of the longest kind, with every byte escaped. */
#define MAX_PAGE_SIZE (8 * PM_MB)

/* A time long past. */
#define RENEW_NOW 1

/* A store's standing with one cloud, made on first use. */
typedef struct PmS3Session
{
	PmArena		 *arena; /* holds the next two; NULL if they must be got anew */
	PmCredentials credentials;
	PmEndpoint	  endpoint;
} PmS3Session;

static PmS3Session *
find_session(const PmStore *store, PmCloud cloud)
{
	PmStoreState *state = pm_store_state(store);

	if (state->s3 == NULL)
		state->s3 = pm_new_array(state->arena, PmS3Session, PM_CLOUDS);
	return &state->s3[cloud];
}

static const PmS3Session *
current_session(const PmStore *store, PmCloud cloud)
{
	PmS3Session *session = find_session(store, cloud);
	PmS3Session	 renewed;
	int64_t		 renew_at = session->credentials.renew_at;

	if (session->arena != NULL && (renew_at == 0 || pm_unix_ms() < renew_at))
		return session;
	renewed.arena =
		pm_arena_create(pm_store_state(store)->arena, "paimon_fdw credentials");
	renewed.credentials = pm_credentials_get(renewed.arena, store, cloud);
	renewed.endpoint = pm_endpoint(renewed.arena, pm_store_config(store), cloud,
								   &renewed.credentials);
	if (session->arena != NULL)
		pm_arena_delete(session->arena);
	*session = renewed;
	return session;
}

static bool
take_range_bytes(void *argument, const PmReply *reply, PmBytes bytes)
{
	const PmS3Exchange *exchange = argument;
	PmRequest		   *request = exchange->request;

	if (!pm_s3_range_fits(reply, exchange->first,
						  request->offset + request->length) ||
		(int64_t) bytes.length > request->length - request->received)
		return false;
	memcpy(request->data + request->received, bytes.data, bytes.length);
	pm_request_advance(request, (int64_t) bytes.length);
	return true;
}

static void
prepare(PmHttpCall *call)
{
	PmS3Exchange *exchange = call->argument;
	PmRequest	 *request = exchange->request;
	PmBuffer	  query = pm_buffer(call->arena);

	if (call->attempts > 0 || exchange->page_token != NULL)
		pm_request_repeat(request, call->attempts > 0);
	pm_buffer_printf(&query, "%s", "");
	if (request->kind == PM_REQUEST_RANGE)
	{
		/* A connection can break after the last byte; no range is empty. */
		request->received = pm_min(request->received, request->length - 1);
		exchange->first = request->offset + request->received;
		pm_http_header(call, "Range",
					   pm_sprintf(call->arena, "bytes=%" PRId64 "-%" PRId64,
								  exchange->first,
								  request->offset + request->length - 1));
	}
	else if (request->kind == PM_REQUEST_TAIL)
		pm_http_header(
			call, "Range",
			pm_sprintf(call->arena, "bytes=-%" PRId64, request->length));
	else if (request->kind == PM_REQUEST_LISTING)
	{
		pm_query_add(&query, "continuation-token", exchange->page_token);
		pm_query_add(&query, "delimiter", "/");
		pm_query_add(&query, "list-type", "2");
		pm_query_add(&query, "prefix", exchange->prefix);
	}

	call->message.url = pm_sprintf(
		call->arena, "%s://%s%s%s%s", exchange->scheme, exchange->authority,
		exchange->path, query.length > 0 ? "?" : "", query.data);
	if (exchange->credentials.key_id != NULL)
		pm_sign_aws(call,
					&(PmSigning){&exchange->credentials, exchange->region,
								 exchange->authority, exchange->path,
								 (const char *) query.data, time(NULL)},
					"s3");
}

static void
fail_with_fault(const PmS3Exchange *exchange, PmFault fault)
{
	PmRequest *request = exchange->request;
	PmHttpCall call = *exchange->call;
	PmReply	   reply = *call.reply;

	reply.fault = fault;
	call.reply = &reply;
	request->failure = pm_http_fault(
		request->arena, &call,
		pm_sprintf(call.arena, "read \"%s\"", request->object->path));
}

static void
take_tail(const PmS3Exchange *exchange, const PmReply *reply)
{
	PmRequest *request = exchange->request;
	int64_t size = reply->status == 206 ? reply->total_size : reply->received;

	if (reply->received != pm_min(size, request->length) ||
		(reply->status == 206 && reply->range_first != size - reply->received))
	{
		fail_with_fault(exchange, PM_FAULT_WRONG_RANGE);
		return;
	}
	if (reply->received > 0)
		memcpy(request->data, reply->body.data, reply->received);
	request->received = reply->received;
	request->file_size = size;
}

static void
take_whole(PmRequest *request, const PmReply *reply)
{
	request->data = pm_request_room(request->arena, reply->received);
	if (reply->received > 0)
		memcpy(request->data, reply->body.data, reply->received);
	request->received = request->file_size = reply->received;
}

/* Gives the request what the reply holds.  Returns false if a page follows. */
static bool
take_reply(PmS3Exchange *exchange, const PmReply *reply)
{
	PmRequest *request = exchange->request;
	bool	   is_ranged =
		request->kind == PM_REQUEST_RANGE || request->kind == PM_REQUEST_TAIL;

	if (reply->fault == PM_FAULT_TOO_LARGE && request->kind == PM_REQUEST_WHOLE)
		request->file_size = request->length + 1;
	else if (reply->fault != PM_FAULT_NONE)
		fail_with_fault(exchange, reply->fault);
	else if (reply->status == 416 && is_ranged)
		request->file_size = request->kind == PM_REQUEST_TAIL ? 0 : -1;
	else if (reply->status != 200 && !(reply->status == 206 && is_ranged))
		pm_s3_read_refusal(exchange);
	else if (request->kind == PM_REQUEST_TAIL)
		take_tail(exchange, reply);
	else if (request->kind == PM_REQUEST_WHOLE)
		take_whole(request, reply);
	else if (request->kind == PM_REQUEST_LISTING)
	{
		request->received += reply->received;
		exchange->page_token = pm_s3_read_page(exchange, reply->body);
		return exchange->page_token == NULL;
	}
	return true;
}

/* Credentials can end before their time.  Those that we can renew get one try.
 */
static bool
drop_expired_credentials(const PmS3Exchange *exchange)
{
	PmCredentials *current;

	if (exchange->credentials.key_id == NULL ||
		exchange->credentials.renew_at == 0 || exchange->request->restarted ||
		!pm_s3_is_expiry(exchange))
		return false;
	current = &find_session(exchange->store, exchange->cloud)->credentials;

	/* The first of the requests in flight to hear of it does this for all. */
	if (current->key_id != NULL && current->renew_at != RENEW_NOW &&
		strcmp(current->key_id, exchange->credentials.key_id) == 0)
	{
		pm_credentials_forget(exchange->call->arena, exchange->store,
							  exchange->cloud);
		current->renew_at = RENEW_NOW;
	}
	return true;
}

static void
finish(PmHttpCall *call)
{
	PmS3Exchange *exchange = call->argument;
	PmRequest	 *request = exchange->request;
	bool		  restart = drop_expired_credentials(exchange);

	if (!restart && !take_reply(exchange, call->reply))
	{
		pm_http_start(call);
		return;
	}
	pm_arena_delete(call->arena);
	if (restart)
		pm_request_restart(request);
	else
		pm_request_end(request);
}

/* The call's arena lies below the request's, and so goes before it is
 * cancelled. */
static void
forget_call(void *argument)
{
	const PmS3Exchange *exchange = argument;

	if (exchange->request->driver_state == exchange->call)
		exchange->request->driver_state = NULL;
}

static const char *
copy_text(PmArena *arena, const char *text)
{
	return text ? pm_strdup(arena, text) : NULL;
}

/* Copies what it needs, as the session may be renewed while the call runs. */
static void
address(PmS3Exchange *exchange, const PmS3Session *session)
{
	PmArena			 *arena = exchange->call->arena;
	const PmEndpoint *endpoint = &session->endpoint;
	char			 *key =
		pm_strdup(arena, strstr(exchange->request->object->path, "://") + 3);
	const char *bucket = strsep(&key, "/");
	const char *object = "";

	exchange->credentials =
		(PmCredentials){.key_id = copy_text(arena, session->credentials.key_id),
						.secret = copy_text(arena, session->credentials.secret),
						.token = copy_text(arena, session->credentials.token),
						.renew_at = session->credentials.renew_at};
	exchange->scheme = pm_strdup(arena, endpoint->url.scheme);
	exchange->region = pm_strdup(arena, endpoint->region);
	exchange->bucket = bucket;
	if (exchange->request->kind == PM_REQUEST_LISTING)
		exchange->prefix = key ? pm_sprintf(arena, "%s/", key) : "";
	else if (key != NULL)
		object = pm_url_encode(arena, key, PM_ENCODE_PATH);
	if (pm_bucket_needs_path(endpoint, bucket))
	{
		exchange->authority = pm_strdup(arena, endpoint->url.authority);
		exchange->path = pm_sprintf(arena, "%s/%s%s%s", endpoint->url.path,
									bucket, *object ? "/" : "", object);
	}
	else
	{
		exchange->authority =
			pm_sprintf(arena, "%s.%s", bucket, endpoint->url.authority);
		exchange->path = pm_sprintf(arena, "%s/%s", endpoint->url.path, object);
	}
}

static void
s3_start(const PmStore *store, PmRequest *request)
{
	PmCloud			   cloud = pm_path_cloud(request->object->path);
	const PmS3Session *session = current_session(store, cloud);
	PmHttpCall		  *call = pm_http_create(request->arena);
	PmS3Exchange	  *exchange = pm_new(call->arena, PmS3Exchange);

	*exchange = (PmS3Exchange){
		.request = request, .call = call, .store = store, .cloud = cloud};
	address(exchange, session);
	call->peer =
		pm_sprintf(call->arena, "object store \"%s\"", exchange->authority);
	call->prepare = prepare;
	call->finish = finish;
	call->argument = call->message.argument = exchange;
	call->message.ca_file =
		copy_text(call->arena, pm_store_config(store)->ca_file);
	call->message.max_body =
		request->kind == PM_REQUEST_LISTING ? MAX_PAGE_SIZE : request->length;
	if (request->kind == PM_REQUEST_RANGE)
		call->message.sink = take_range_bytes;
	pm_arena_on_release(call->arena, forget_call, exchange);
	request->driver_state = call;
	pm_http_start(call);
}

static void
s3_cancel(PmRequest *request)
{
	const PmHttpCall *call = request->driver_state;

	if (call != NULL)
		pm_arena_delete(call->arena);
}

const PmDriver pm_s3_driver = {
	.start = s3_start,
	.progress = pm_http_progress,
	.cancel = s3_cancel,
};
