/*
 * object_write.c
 *		Puts, creates and deletes objects.
 */
#include "io/store/object_write.h"

#include "io/auth/sign.h"
#include "io/clock.h"
#include "io/memo.h"

/* A store may take its time to make a write durable. */
#define WRITE_PATIENCE (20 * PM_MICROS_PER_SECOND)

/* Deletes run as a transaction aborts, when they cannot be cancelled. */
#define DELETE_PATIENCE (2 * PM_MICROS_PER_SECOND)
#define DELETE_ATTEMPTS 4
#define DELETES_AT_ONCE 32

#define PROBE_MAX_AGE_MS INT64_C(3600000)

/* An upload whose parts the store keeps, and bills, until told otherwise. */
typedef struct Unfinished
{
	PmArena	   *arena;
	const char *path;
	const char *abort_query;
	LIST_ENTRY(Unfinished) link;
} Unfinished;

static LIST_HEAD(, Unfinished) unfinished_uploads;

static PmExchange *
send_request(PmArena *arena, const PmStore *store, const char *path,
			 PmWriteRequest request)
{
	PmExchange *exchange =
		pm_exchange_create(arena, store, path, request.operation);
	PmHttpCall *call = exchange->call;

	exchange->query = request.query;
	if (request.operation == PM_OPERATION_DELETE)
	{
		call->message.method = "DELETE";
		call->patience_us = DELETE_PATIENCE;
		call->max_attempts = DELETE_ATTEMPTS;
	}
	else
	{
		const char *content_type = "application/octet-stream";

		if (request.operation == PM_OPERATION_CREATE &&
			exchange->protocol->wrap_create != NULL)
			request.body = exchange->protocol->wrap_create(
				exchange, request.body, &content_type);
		pm_http_body(call, pm_either(request.method, "PUT"), content_type,
					 request.body);
		pm_http_header(call, "Content-Range", request.content_range);
		call->patience_us = WRITE_PATIENCE;
	}
	pm_http_start(call);
	return exchange;
}

/* Waits for a request, and sends it again if a refusal has a remedy. */
static PmExchange *
await_request(PmArena *arena, PmExchange *exchange, PmWriteRequest request)
{
	int remedies = 0;

	while (!pm_reply_succeeded(pm_http_try_wait(exchange->call)))
	{
		PmRefusal	refusal = pm_exchange_refusal(exchange);
		PmExchange *again;

		/*
		 * Renewing may raise, which would hide that the write may have landed.
		 */
		if (!pm_exchange_remedy(exchange, &refusal, &remedies) ||
			(exchange->call->in_doubt &&
			 request.operation == PM_OPERATION_CREATE))
			break;
		again = send_request(arena, exchange->store, exchange->path, request);
		pm_arena_delete(exchange->call->arena);
		exchange = again;
	}
	return exchange;
}

static PmExchange *
perform(PmArena *arena, const PmStore *store, const char *path,
		PmWriteRequest request)
{
	return await_request(arena, send_request(arena, store, path, request),
						 request);
}

static pm_noreturn void
raise_failure(PmArena *arena, const PmExchange *exchange)
{
	PmFailure failure = pm_exchange_failure(arena, exchange);

	pm_failure_raise(&failure);
}

static PmExchange *
perform_or_raise(PmArena *arena, const PmStore *store, const char *path,
				 PmWriteRequest request)
{
	PmExchange *exchange = perform(arena, store, path, request);

	if (!pm_reply_succeeded(exchange->call->reply))
		raise_failure(arena, exchange);
	return exchange;
}

PmExchange *
pm_object_upload_step(const PmUpload *upload, PmWriteRequest request)
{
	request.operation = PM_OPERATION_UPLOAD;
	return perform_or_raise(upload->arena, upload->store, upload->path,
							request);
}

void
pm_object_report_bad_upload(const PmExchange *exchange, const char *lacking)
{
	pm_error(PM_ERROR_IO, "could not write \"%s\": %s sent no valid %s",
			 exchange->path, exchange->call->peer, lacking);
}

static void
object_replace(PmArena *arena, const PmStore *store, const char *path,
			   PmBytes content)
{
	PmExchange *exchange =
		perform_or_raise(arena, store, path,
						 (PmWriteRequest){PM_OPERATION_PUT, .body = content});

	pm_arena_delete(exchange->call->arena);
}

static void
object_write_part(PmUpload *upload, bool is_last)
{
	if (upload->written == 0 && is_last)
		object_replace(upload->arena, upload->store, upload->path,
					   pm_buffer_bytes(&upload->part));
	else
		pm_path_driver(upload->path)->protocol->write_part(upload, is_last);
}

static pm_noreturn void
refuse_store(const char *path, const char *detail)
{
	pm_error_with(
		PM_ERROR_UNSUPPORTED, detail,
		"Without that, one writer's commit could replace another's. Use a newer release of the store, or a REST catalog.",
		"object store of \"%s\" cannot create a file only if it is absent",
		path);
}

static PmOutcome
object_create(PmArena *arena, const PmStore *store, const char *path,
			  PmBytes content, PmFailure *failure)
{
	PmExchange *exchange =
		perform(arena, store, path,
				(PmWriteRequest){PM_OPERATION_CREATE, .body = content});
	PmHttpCall *call = exchange->call;
	PmOutcome	outcome = PM_OUTCOME_UNKNOWN;

	/* Any other 409 says that a write of the same name is under way. */
	if (pm_reply_succeeded(call->reply))
		outcome = PM_OUTCOME_DONE;
	else if (pm_exchange_refusal(exchange).kind == PM_REFUSAL_EXISTS)
		outcome = PM_OUTCOME_CONFLICT;
	else if (call->in_doubt || call->reply->status == 409)
		*failure = pm_exchange_failure(arena, exchange);
	else if (call->reply->status == 501)
		refuse_store(path, "It refused a conditional write.");
	else
		raise_failure(arena, exchange);
	pm_arena_delete(call->arena);
	return outcome;
}

static Unfinished *
find_unfinished(const char *path)
{
	Unfinished *upload = LIST_FIRST(&unfinished_uploads);

	while (upload != NULL && strcmp(upload->path, path) != 0)
		upload = LIST_NEXT(upload, link);
	return upload;
}

void
pm_object_note_upload(const char *path, const char *abort_query)
{
	Unfinished *upload = find_unfinished(path);
	PmArena	   *arena;

	if (upload != NULL)
	{
		LIST_REMOVE(upload, link);
		pm_arena_delete(upload->arena);
	}
	if (abort_query == NULL)
		return;
	arena = pm_arena_create(NULL, "paimon_fdw unfinished upload");
	upload = pm_new(arena, Unfinished);
	*upload = (Unfinished){arena, pm_strdup(arena, path),
						   pm_strdup(arena, abort_query)};
	LIST_INSERT_HEAD(&unfinished_uploads, upload, link);
}

/* Returns false if the store could not be reached. */
static bool
await_delete(PmArena *arena, PmExchange *exchange, PmFailure *first)
{
	PmFault fault;

	exchange = await_request(
		arena, exchange,
		(PmWriteRequest){PM_OPERATION_DELETE, .query = exchange->query});
	fault = exchange->call->reply->fault;
	if (!pm_reply_succeeded(exchange->call->reply) && first->message == NULL &&
		pm_exchange_refusal(exchange).kind != PM_REFUSAL_MISSING)
		*first = pm_exchange_failure(arena, exchange);
	pm_arena_delete(exchange->call->arena);
	return fault != PM_FAULT_UNREACHABLE && fault != PM_FAULT_STALLED;
}

static void
object_remove(PmArena *arena, const PmStore *store, const char *const *paths,
			  int npaths, PmFailure *first)
{
	bool is_reachable = true;

	for (int done = 0; done < npaths && is_reachable;)
	{
		PmExchange *exchanges[2 * DELETES_AT_ONCE];
		int			count = 0;

		for (int i = 0; i < DELETES_AT_ONCE && done < npaths; i++, done++)
		{
			const Unfinished *upload = find_unfinished(paths[done]);

			if (upload != NULL)
				exchanges[count++] = send_request(
					arena, store, paths[done],
					(PmWriteRequest){
						PM_OPERATION_DELETE,
						.query = pm_strdup(arena, upload->abort_query)});
			pm_object_note_upload(paths[done], NULL);
			exchanges[count++] =
				send_request(arena, store, paths[done],
							 (PmWriteRequest){PM_OPERATION_DELETE});
		}
		for (int i = 0; i < count; i++)
			is_reachable &= await_delete(arena, exchanges[i], first);
	}
}

static PmOutcome
create_probe(PmArena *arena, const PmStore *store, const char *path)
{
	PmFailure failure = {0};
	PmOutcome outcome =
		object_create(arena, store, path, pm_cstring_bytes("probe"), &failure);

	if (outcome == PM_OUTCOME_UNKNOWN)
		pm_failure_raise(&failure);
	return outcome;
}

/* Many stores accept the condition and ignore it, so only a trial can tell. */
static void
object_require_atomic_create(PmArena *arena, const PmStore *store,
							 const char *folder)
{
	PmCacheKey key = pm_store_memo_key(
		store, "atomic create", pm_bytes_cstring(arena, pm_path_root(folder)));
	const char *path;
	PmOutcome	second;

	if (pm_memo_read(arena, key, PROBE_MAX_AGE_MS) != NULL)
		return;
	path = pm_sprintf(arena, "%s/.probe-%s.tmp", folder, pm_sign_nonce(arena));
	create_probe(arena, store, path);
	second = create_probe(arena, store, path);
	object_remove(arena, store, &path, 1, &(PmFailure){0});
	if (second != PM_OUTCOME_CONFLICT)
		refuse_store(folder, "It ignored the condition on a write.");
	pm_memo_write(arena, key, pm_cstring_bytes("{}"));
}

const PmWriteMethods pm_object_write_methods = {
	.part_size = PM_OBJECT_PART_SIZE,
	.write_part = object_write_part,
	.create = object_create,
	.replace = object_replace,
	.remove = object_remove,
	.require_atomic_create = object_require_atomic_create,
};
