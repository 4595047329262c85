/*
 * http.c
 *		Retries HTTP requests with jittered back-off, and words their failures.
 */
#include <stdlib.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/host.h"
#include "base/limits.h"
#include "io/clock.h"
#include "io/http/http.h"

#define MAX_ATTEMPTS		 8
#define MAX_CONNECT_ATTEMPTS 5
#define MAX_STALLS			 4

/* Each of these doubles as it recurs.  Another connection is often quicker. */
#define FIRST_PATIENCE		 (2 * PM_MICROS_PER_SECOND)
#define FIRST_DELAY			 (20 * PM_MICROS_PER_MILLI)
#define FIRST_THROTTLE_DELAY (50 * PM_MICROS_PER_MILLI)
#define LONGEST_DELAY		 (5 * PM_MICROS_PER_SECOND)

#define MAX_QUOTED_LENGTH 300

/* Calls that are in flight, or wait for their time or a socket. */
static TAILQ_HEAD(, PmHttpCall) calls = TAILQ_HEAD_INITIALIZER(calls);

static void
release_transfer(PmHttpCall *call)
{
	if (call->transfer != NULL)
		pm_transfer_release(call->transfer);
	call->transfer = NULL;
	call->reply = NULL;
}

static void
unlist(PmHttpCall *call)
{
	if (call->pending)
		TAILQ_REMOVE(&calls, call, link);
	call->pending = false;
}

static void
release_call(void *argument)
{
	unlist(argument);
	release_transfer(argument);
}

PmHttpCall *
pm_http_create(PmArena *parent)
{
	PmArena	   *arena = pm_arena_create(parent, "paimon_fdw HTTP call");
	PmHttpCall *call = pm_new(arena, PmHttpCall);

	call->arena = arena;
	call->message.max_body = PM_MAX_DOCUMENT_SIZE;
	call->fixed_headers = -1;
	pm_arena_on_release(arena, release_call, call);
	return call;
}

void
pm_http_check_text(const char *text, const char *what)
{
	for (const uint8_t *at = (const uint8_t *) text; at != NULL && *at != '\0';
		 at++)
	{
		if (*at < ' ' || *at == 0x7f)
			pm_error_with(
				PM_ERROR_INVALID_OPTION, NULL,
				"Look for a line break that was copied along with it.",
				"%s contains a control character", what);
	}
}

void
pm_http_header(PmHttpCall *call, const char *name, const char *value)
{
	const char *line;

	if (value == NULL)
		return;
	line = pm_sprintf(call->arena, "%s: %s", name, value);
	pm_http_check_text(line, "an HTTP header");
	*PM_PUSH(call->arena, call->message.headers) = line;
}

const char *
pm_http_header_value(const PmHttpCall *call, const char *name)
{
	size_t length = strlen(name);

	for (int i = 0; i < call->message.headers.count; i++)
	{
		const char *line = call->message.headers.items[i];

		if (strncasecmp(line, name, length) == 0 && line[length] == ':')
			return line + length + strlen(": ");
	}
	return NULL;
}

void
pm_http_body(PmHttpCall *call, const char *method, const char *content_type,
			 PmBytes body)
{
	call->message.method = method;
	call->message.body = body.data ? body : pm_cstring_bytes("");
	pm_http_header(call, "Content-Type", content_type);

	/* An empty value stops libcurl from asking before it sends a long body. */
	pm_http_header(call, "Expect", "");
}

void
pm_http_start(PmHttpCall *call)
{
	release_transfer(call);
	if (call->fixed_headers < 0)
		call->fixed_headers = call->message.headers.count;
	call->attempts = call->stalls = 0;
	call->not_before = 0;
	if (!call->pending)
		TAILQ_INSERT_TAIL(&calls, call, link);
	call->pending = true;
}

void
pm_http_start_after(PmHttpCall *call, int64_t pause_us)
{
	pm_http_start(call);
	call->not_before = pm_clock_us() + pause_us;
}

static void
attempt(PmHttpCall *call)
{
	pm_assert(call->pending && call->transfer == NULL);
	call->message.headers.count = call->fixed_headers;
	if (call->prepare != NULL)
		call->prepare(call);
	call->transfer = pm_transfer_start(
		&call->message,
		call->patience_us ? call->patience_us : FIRST_PATIENCE << call->stalls);
}

static bool
body_holds(const PmReply *reply, const char *text)
{
	return reply->body.length > 0 &&
		   memmem(reply->body.data, reply->body.length, text, strlen(text)) !=
			   NULL;
}

/* The token services say so with a 400, and an error code that starts alike. */
static bool
is_throttled(const PmReply *reply)
{
	return reply->status == 429 || reply->status == 503 ||
		   (reply->status == 400 && body_holds(reply, "Throttling"));
}

static bool
is_transient(const PmReply *reply)
{
	if (reply->status == 400 && (body_holds(reply, "IDPCommunicationError") ||
								 body_holds(reply, ">RequestTimeout<")))
		return true;
	return reply->status == 408 || is_throttled(reply) ||
		   (reply->status / 100 == 5 && reply->status != 501);
}

/* Could the peer have carried out a request whose attempt failed like this? */
static bool
leaves_doubt(const PmReply *reply)
{
	if (reply->fault == PM_FAULT_NONE)
		return reply->status / 100 == 5 && reply->status != 501;
	return reply->fault >= PM_FAULT_BROKEN;
}

/* How many attempts a call gets in all, if they end like this. */
static int
attempts_allowed(const PmHttpCall *call, const PmReply *reply)
{
	switch (reply->fault)
	{
		case PM_FAULT_NONE:
			return is_transient(reply) ? MAX_ATTEMPTS : 1;
		case PM_FAULT_UNREACHABLE:
		case PM_FAULT_HANDSHAKE:
			return MAX_CONNECT_ATTEMPTS;
		case PM_FAULT_STALLED:
			return call->stalls < MAX_STALLS ? MAX_ATTEMPTS : 1;
		case PM_FAULT_BROKEN:
		case PM_FAULT_CUT_OFF:
		case PM_FAULT_WRONG_RANGE:
			return MAX_ATTEMPTS;
		default:
			return 1;
	}
}

/* Between half of the full delay and all of it, so that clients drift apart. */
static int64_t
back_off(const PmHttpCall *call, const PmReply *reply)
{
	int64_t full = (is_throttled(reply) ? FIRST_THROTTLE_DELAY : FIRST_DELAY)
				   << (call->attempts - 1);
	int64_t	   asked = pm_min(reply->retry_after, 60) * PM_MICROS_PER_SECOND;
	PmCacheKey noise =
		pm_key_numbered((PmCacheKey){0}, pm_clock_us(), (uintptr_t) call);
	int64_t delay =
		pm_max(asked, full / 2) + (int64_t) (noise.low % (full / 2));

	return pm_min(delay, LONGEST_DELAY);
}

static void
end_attempt(PmHttpCall *call, const PmReply *reply)
{
	if (call->reply == NULL)
	{
		call->attempts++;
		call->stalls += reply->fault == PM_FAULT_STALLED;
		call->in_doubt |= leaves_doubt(reply);
	}
	if (call->attempts < attempts_allowed(call, reply) &&
		call->attempts != call->max_attempts &&
		!(call->at_most_once && call->in_doubt))
	{
		call->not_before = pm_clock_us() + back_off(call, reply);
		release_transfer(call);
		return;
	}

	/* A call stays listed while it finishes, to finish again if that raises. */
	call->reply = reply;
	if (call->finish != NULL)
		call->finish(call);
	else
		unlist(call);
}

/* Starts the calls that are due, and returns how long until another is. */
static int64_t
start_due_calls(void)
{
	int64_t		now = pm_clock_us();
	int64_t		idle = INT64_MAX;
	PmHttpCall *call;

	TAILQ_FOREACH(call, &calls, link)
	{
		if (call->transfer != NULL)
		{
			if (pm_transfer_reply(call->transfer) != NULL)
				idle = 0;
		}
		else if (call->not_before > now)
			idle = pm_min(idle, call->not_before - now);
		else if (pm_transfer_can_start())
			attempt(call);
	}
	return idle;
}

void
pm_http_progress(bool may_sleep)
{
	/* Orphans that have ended leave their connections to the new calls. */
	bool	served = pm_transfers_run(0);
	int64_t idle = start_due_calls();

	pm_transfers_run(may_sleep && !served ? idle : 0);
	for (PmHttpCall *call = TAILQ_FIRST(&calls), *next; call != NULL;
		 call = next)
	{
		const PmReply *reply =
			call->transfer ? pm_transfer_reply(call->transfer) : NULL;

		next = TAILQ_NEXT(call, link);
		if (reply != NULL)
			end_attempt(call, reply);
	}
}

const PmReply *
pm_http_try_wait(PmHttpCall *call)
{
	while (call->pending)
	{
		pm_check_interrupts();
		pm_http_progress(true);
	}
	return call->reply;
}

const PmReply *
pm_http_wait(PmHttpCall *call)
{
	if (pm_http_try_wait(call)->fault != PM_FAULT_NONE)
	{
		PmFailure failure = pm_http_fault(call->arena, call, NULL);

		pm_failure_raise(&failure);
	}
	return call->reply;
}

/*
 * Appends a peer's words as printable ASCII, without secrets, and not too many.
 */
static void
append_quoted(PmBuffer *out, const char *words, const char *const *secrets,
			  int nsecrets)
{
	size_t end = out->length + MAX_QUOTED_LENGTH;

	while (*words != '\0' && out->length < end)
	{
		size_t secret = 0;

		for (int i = 0; i < nsecrets; i++)
		{
			if (secrets[i] != NULL &&
				strncmp(words, secrets[i], strlen(secrets[i])) == 0)
				secret = pm_max(secret, strlen(secrets[i]));
		}
		if (secret > 0)
			pm_buffer_printf(out, "(hidden)");
		else
			pm_buffer_printf(out, "%c",
							 *words >= ' ' && *words < 0x7f ? *words : '?');
		words += pm_max(secret, 1);
	}
}

static void
end_sentence(PmBuffer *detail)
{
	if (detail->length > 0 && detail->data[detail->length - 1] != '.')
		pm_buffer_printf(detail, ".");
}

char *
pm_quoted_detail(PmArena *arena, const char *words)
{
	PmBuffer detail = pm_buffer(arena);

	append_quoted(&detail, words, NULL, 0);
	end_sentence(&detail);
	return (char *) detail.data;
}

static char *
end_detail(PmBuffer *detail, const PmHttpCall *call)
{
	end_sentence(detail);
	if (call->attempts > 1)
		pm_buffer_printf(detail, "%sThe request was tried %d times.",
						 detail->length > 0 ? " " : "", call->attempts);
	return (char *) detail->data;
}

char *
pm_http_detail(PmArena *arena, const PmHttpCall *call, const char *code,
			   const char *words, const char *const *secrets, int nsecrets)
{
	PmBuffer detail = pm_buffer(arena);

	pm_buffer_printf(&detail, "The %s answered %d", call->peer,
					 call->reply->status);
	if (code != NULL && *code != '\0')
	{
		pm_buffer_printf(&detail, " ");
		append_quoted(&detail, code, secrets, nsecrets);
	}
	if (words != NULL && *words != '\0')
	{
		pm_buffer_printf(&detail, ": ");
		append_quoted(&detail, words, secrets, nsecrets);
	}
	return end_detail(&detail, call);
}

PmFailure
pm_http_fault(PmArena *arena, const PmHttpCall *call, const char *task)
{
	static const struct
	{
		PmErrorCode code;
		const char *words; /* these come before the peer */
		const char *hint;
	} faults[] = {
		[PM_FAULT_UNREACHABLE] =
			{PM_ERROR_CONNECTION, "could not connect to",
			 "Check the address in the server's options, and that the database's host can reach it."},
		[PM_FAULT_CERTIFICATE] =
			{PM_ERROR_CONNECTION, "could not verify the certificate of",
			 "If a private authority signed it, name that authority's certificate in the server option \"ca_file\"."},
		[PM_FAULT_CA_FILE] =
			{PM_ERROR_INVALID_OPTION,
			 "could not load the certificate authorities for",
			 "The server option \"ca_file\" must name a PEM file that PostgreSQL can read."},
		[PM_FAULT_HANDSHAKE] =
			{PM_ERROR_CONNECTION, "could not establish TLS with",
			 "If it speaks plain HTTP, begin its address with http://."},
		[PM_FAULT_BROKEN] =
			{PM_ERROR_CONNECTION, "lost the connection to",
			 "Check that the address has the right port, and the right one of http:// and https://."},
		[PM_FAULT_CUT_OFF] =
			{PM_ERROR_CONNECTION, "reply was cut off by",
			 "Look for a proxy or a firewall that ends connections early."},
		[PM_FAULT_STALLED] =
			{PM_ERROR_CONNECTION, "timed out waiting for",
			 "It may be overloaded, or a firewall may be dropping packets."},
		[PM_FAULT_WRONG_RANGE] =
			{PM_ERROR_IO, "wrong byte range was sent by",
			 "The store, and any proxy before it, must honor the Range header."},
		[PM_FAULT_TOO_LARGE] = {PM_ERROR_LIMIT, "too large a reply was sent by",
								NULL}};
	PmFault	 fault = call->reply->fault;
	PmBuffer detail = pm_buffer(arena);
	char *message = pm_sprintf(arena, "%s %s", faults[fault].words, call->peer);

	append_quoted(&detail, call->reply->reason, NULL, 0);
	return (PmFailure){
		faults[fault].code,
		task ? pm_sprintf(arena, "could not %s: %s", task, message) : message,
		end_detail(&detail, call), faults[fault].hint};
}
