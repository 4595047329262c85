/*
 * attempt.c
 *		Tells libcurl what one transfer sends, and takes in what comes back.
 */
#include <stdio.h>
#include <stdlib.h>

#include "io/http/attempt.h"
#include "io/clock.h"

#define MAX_DRAINED	   (256 * PM_KB)
#define MAX_ERROR_BODY (64 * PM_KB)
#define RECEIVE_BUFFER (120 * PM_KB) /* below malloc's threshold for mmap */

static int
on_resolve(void *resolver, void *reserved, void *argument)
{
	(void) resolver;
	(void) reserved;
	((PmTransfer *) argument)->resolving = true;
	return 0;
}

static int
on_new_socket(void *argument, curl_socket_t socket, curlsocktype purpose)
{
	(void) socket;
	(void) purpose;
	((PmTransfer *) argument)->resolving = false;
	return CURL_SOCKOPT_OK;
}

static size_t
on_header(char *data, size_t size, size_t count, void *argument)
{
	PmTransfer *transfer = argument;

	transfer->last_heard = pm_clock_us();
	pm_reply_read_header(&transfer->reply, pm_bytes(data, size * count));
	return size * count;
}

/* A peer that is taking our body is not silent. */
static int
on_progress(void *argument, curl_off_t to_receive, curl_off_t received,
			curl_off_t to_send, curl_off_t sent)
{
	PmTransfer *transfer = argument;

	(void) to_receive;
	(void) received;
	(void) to_send;
	if (sent != transfer->sent)
		transfer->last_heard = pm_clock_us();
	transfer->sent = sent;
	return 0;
}

static PmFault
take_body(PmTransfer *transfer, PmBytes bytes)
{
	PmReply *reply = &transfer->reply;
	int64_t	 size =
		pm_max(reply->content_length, reply->received + (int64_t) bytes.length);

	if (transfer->orphan)
		return size - reply->received > MAX_DRAINED ||
					   reply->received > MAX_DRAINED
				   ? PM_FAULT_TOO_LARGE
				   : PM_FAULT_NONE;
	if (reply->status / 100 != 2)
		return reply->received > MAX_ERROR_BODY ||
					   !pm_reply_collect(reply, bytes)
				   ? PM_FAULT_TOO_LARGE
				   : PM_FAULT_NONE;
	if (transfer->sink != NULL)
		return transfer->sink(transfer->argument, reply, bytes)
				   ? PM_FAULT_NONE
				   : PM_FAULT_WRONG_RANGE;
	return size > transfer->max_body || !pm_reply_collect(reply, bytes)
			   ? PM_FAULT_TOO_LARGE
			   : PM_FAULT_NONE;
}

static size_t
on_body(char *data, size_t size, size_t count, void *argument)
{
	PmTransfer *transfer = argument;

	transfer->last_heard = pm_clock_us();
	transfer->reply.fault = take_body(transfer, pm_bytes(data, size * count));
	if (transfer->reply.fault != PM_FAULT_NONE)
		return 0;
	transfer->reply.received += (int64_t) (size * count);
	return size * count;
}

/*
 * The system's folder of authorities is turned off wherever there is a file of
 * them.  It must not be trusted beside the user's file.  Beside the system's,
 * it would make libcurl parse that again for each connection, for tens of ms.
 */
static bool
set_authorities(CURL *easy, const char *ca_file)
{
	if (ca_file != NULL ||
		pm_curl.version_info(CURLVERSION_NOW)->cainfo != NULL)
		pm_curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
	return ca_file == NULL ||
		   pm_curl.easy_setopt(easy, CURLOPT_CAINFO, ca_file) == CURLE_OK;
}

static bool
set_body(PmTransfer *transfer, PmBytes body)
{
	CURL *easy = transfer->easy;

	pm_curl.easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
	pm_curl.easy_setopt(easy, CURLOPT_XFERINFODATA, transfer);
	pm_curl.easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
	pm_curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE,
						(curl_off_t) body.length);
	return pm_curl.easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, body.data) ==
		   CURLE_OK;
}

/* Redirects are off, and certificates are verified, unless libcurl is told. */
static bool
configure(PmTransfer *transfer, const PmHttpMessage *message)
{
	CURL *easy = transfer->easy;

	for (int i = 0; i < message->headers.count; i++)
	{
		struct curl_slist *longer =
			pm_curl.slist_append(transfer->headers, message->headers.items[i]);

		if (longer == NULL)
			return false;
		transfer->headers = longer;
	}
	pm_curl.easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
	pm_curl.easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	pm_curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_error);
	pm_curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	pm_curl.easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
	pm_curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	pm_curl.easy_setopt(easy, CURLOPT_BUFFERSIZE, (long) RECEIVE_BUFFER);
	pm_curl.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);

	/* HTTP/2 would put all transfers on one connection, and at its speed. */
	pm_curl.easy_setopt(easy, CURLOPT_HTTP_VERSION,
						(long) CURL_HTTP_VERSION_1_1);
	pm_curl.easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_resolve);
	pm_curl.easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transfer);
	pm_curl.easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket);
	pm_curl.easy_setopt(easy, CURLOPT_SOCKOPTDATA, transfer);
	pm_curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	pm_curl.easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
	pm_curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	pm_curl.easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	return pm_curl.easy_setopt(easy, CURLOPT_URL, message->url) == CURLE_OK &&
		   pm_curl.easy_setopt(easy, CURLOPT_USERAGENT, "paimon_fdw") ==
			   CURLE_OK &&
		   pm_curl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, message->method) ==
			   CURLE_OK &&
		   (!message->no_proxy ||
			pm_curl.easy_setopt(easy, CURLOPT_NOPROXY, "*") == CURLE_OK) &&
		   (message->body.data == NULL || set_body(transfer, message->body)) &&
		   set_authorities(easy, message->ca_file);
}

PmTransfer *
pm_attempt_create(const PmHttpMessage *message, int64_t patience_us,
				  CURLSH *tls_sessions)
{
	PmTransfer *transfer = calloc(1, sizeof(PmTransfer));

	if (transfer == NULL)
		return NULL;
	transfer->is_read = message->method == NULL;
	transfer->sink = message->sink;
	transfer->argument = message->argument;
	transfer->max_body = message->max_body;
	transfer->patience_us = patience_us;
	transfer->last_heard = pm_clock_us();
	pm_reply_begin(&transfer->reply);
	transfer->easy = pm_curl.easy_init();
	if (transfer->easy == NULL || !configure(transfer, message))
	{
		pm_attempt_free(transfer);
		return NULL;
	}
	pm_curl.easy_setopt(transfer->easy, CURLOPT_SHARE, tls_sessions);
	return transfer;
}

bool
pm_attempt_is_worth_draining(const PmTransfer *transfer)
{
	int64_t size = transfer->reply.content_length;

	if (size < 0 && transfer->sink != NULL)
		size = transfer->max_body;
	return transfer->is_read && size - transfer->reply.received <= MAX_DRAINED;
}

static PmFault
classify(const PmReply *reply, CURLcode code)
{
	switch (code)
	{
		case CURLE_OK:

			/* A body that ends with its connection can be short unnoticed. */
			return reply->status == 206 &&
						   reply->received <=
							   reply->range_last - reply->range_first
					   ? PM_FAULT_CUT_OFF
					   : PM_FAULT_NONE;
		case CURLE_COULDNT_RESOLVE_PROXY:
		case CURLE_COULDNT_RESOLVE_HOST:
		case CURLE_COULDNT_CONNECT:
			return PM_FAULT_UNREACHABLE;
		case CURLE_PEER_FAILED_VERIFICATION:
			return PM_FAULT_CERTIFICATE;
		case CURLE_SSL_CACERT_BADFILE:
			return PM_FAULT_CA_FILE;
		case CURLE_SSL_CONNECT_ERROR:
			return PM_FAULT_HANDSHAKE;
		default:
			return reply->status > 0 ? PM_FAULT_CUT_OFF : PM_FAULT_BROKEN;
	}
}

void
pm_attempt_end(PmTransfer *transfer, CURLcode code)
{
	PmReply *reply = &transfer->reply;

	if (!transfer->ended && reply->fault == PM_FAULT_NONE)
	{
		reply->fault = classify(reply, code);
		if (code != CURLE_OK)
			snprintf(reply->reason, sizeof(reply->reason), "%s",
					 transfer->curl_error[0] ? transfer->curl_error
											 : pm_curl.easy_strerror(code));
	}
	else if (reply->fault == PM_FAULT_TOO_LARGE && reply->status / 100 != 2)
		reply->fault = PM_FAULT_NONE; /* the start of an error's text will do */
	transfer->ended = true;
}

void
pm_attempt_free(PmTransfer *transfer)
{
	pm_curl.easy_cleanup(transfer->easy);
	pm_curl.slist_free_all(transfer->headers);
	pm_reply_free(&transfer->reply);
	free(transfer);
}
