/*
 * transfer.c
 *		Drives libcurl's multi interface, whose connections outlive statements.
 *
 * libcurl's sockets sit in one epoll set, so the host waits on one descriptor.
 *
 * A transfer that is let go before it ends becomes an orphan, and runs on for
 * nobody, in two cases.  Removing one that is resolving a name would wait for
 * the resolver's thread.  Removing one with a short reply would close a
 * connection that costs more to open again than the reply does to drain.
 */
#include "io/http/transfer.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/host.h"
#include "io/clock.h"
#include "io/http/libcurl.h"
#include "io/io.h"

#define MAX_SOCKETS 512

/* Idle connections that are kept to other hosts while transfers run. */
#define SPARE_SOCKETS 2

#define MAX_ORPHANS	   16
#define EVENTS_AT_ONCE 64
#define ROUNDS_AT_ONCE 8
#define LONGEST_SLEEP  (250 * PM_MICROS_PER_MILLI)

#define MAX_DRAINED	   (256 * PM_KB)
#define MAX_ERROR_BODY (64 * PM_KB)
#define RECEIVE_BUFFER (120 * PM_KB) /* below malloc's threshold for mmap */

/* libcurl's callbacks never raise, so this lives in malloc's memory. */
struct PmTransfer
{
	CURL			  *easy; /* NULL once it is out of the multi handle */
	struct curl_slist *headers;
	PmSink			   sink;
	void			  *argument;
	int64_t			   max_body;
	int64_t			   patience_us;
	int64_t			   last_heard;
	int64_t			   sent;	/* of the body */
	bool			   is_read; /* it changes nothing at the peer */
	bool			   resolving;
	bool			   orphan;
	bool			   ended;
	PmReply			   reply;
	char			   curl_error[CURL_ERROR_SIZE];
	LIST_ENTRY(PmTransfer) link;
};

static struct
{
	CURLM  *multi;
	CURLSH *tls_sessions;
	int		epoll;
	int64_t timer;	 /* when libcurl wants to be called; 0 for never */
	int64_t now;	 /* as of the last run */
	int		sockets; /* that the host has allowed us */
	int		nrunning;
	int		norphans;
	LIST_HEAD(, PmTransfer) running;
} pool = {.epoll = -1};

static int
on_resolve(void *resolver, void *reserved, void *argument)
{
	(void) resolver;
	(void) reserved;
	((PmTransfer *) argument)->resolving = true;
	return 0;
}

/* A write that was given up during its lookup must not be sent after all. */
static int
on_new_socket(void *argument, curl_socket_t socket, curlsocktype purpose)
{
	PmTransfer *transfer = argument;

	(void) socket;
	(void) purpose;
	transfer->resolving = false;
	return transfer->orphan || transfer->ended ? CURL_SOCKOPT_ERROR
											   : CURL_SOCKOPT_OK;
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

/* Frees a transfer that is not in the multi handle. */
static void
free_transfer(PmTransfer *transfer)
{
	pm_curl.easy_cleanup(transfer->easy);
	pm_curl.slist_free_all(transfer->headers);
	pm_reply_free(&transfer->reply);
	free(transfer);
}

/* Makes a transfer that is ready to run.  Returns NULL for want of memory. */
static PmTransfer *
create_transfer(const PmHttpMessage *message, int64_t patience_us,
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
		free_transfer(transfer);
		return NULL;
	}
	pm_curl.easy_setopt(transfer->easy, CURLOPT_SHARE, tls_sessions);
	return transfer;
}

/* Is it a read with so little left that finishing beats a new connection? */
static bool
is_worth_draining(const PmTransfer *transfer)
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

/* Marks the transfer as ended, with the fault that a code means. */
static void
end_transfer(PmTransfer *transfer, CURLcode code)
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

static int
on_socket(CURL *easy, curl_socket_t socket, int what, void *argument,
		  void *of_socket)
{
	struct epoll_event event = {.events = (what & CURL_POLL_IN ? EPOLLIN : 0) |
										  (what & CURL_POLL_OUT ? EPOLLOUT : 0),
								.data.fd = socket};

	(void) easy;
	(void) argument;
	(void) of_socket;

	/* If this fails, the transfer falls silent and is tried again. */
	if (what == CURL_POLL_REMOVE)
		epoll_ctl(pool.epoll, EPOLL_CTL_DEL, socket, NULL);
	else if (epoll_ctl(pool.epoll, EPOLL_CTL_ADD, socket, &event) != 0)
		epoll_ctl(pool.epoll, EPOLL_CTL_MOD, socket, &event);
	return 0;
}

static int
on_timer(CURLM *multi, long milliseconds, void *argument)
{
	(void) multi;
	(void) argument;
	pool.timer = milliseconds < 0
					 ? 0
					 : pm_clock_us() + milliseconds * PM_MICROS_PER_MILLI;
	return 0;
}

static void
open_pool(void)
{
	pm_library_load(&pm_libcurl);
	if (pool.epoll < 0 && (pool.epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
		pm_error(PM_ERROR_IO, "could not create an epoll set: %s",
				 strerror(errno));
	if (pm_curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
		(pool.multi = pm_curl.multi_init()) == NULL)
		pm_error(PM_ERROR_IO, "could not initialize libcurl");
	pm_curl.multi_setopt(pool.multi, CURLMOPT_SOCKETFUNCTION, on_socket);
	pm_curl.multi_setopt(pool.multi, CURLMOPT_TIMERFUNCTION, on_timer);
	if ((pool.tls_sessions = pm_curl.share_init()) != NULL)
		pm_curl.share_setopt(pool.tls_sessions, CURLSHOPT_SHARE,
							 CURL_LOCK_DATA_SSL_SESSION);
}

/* The first socket is not reserved: a host has a few descriptors to spare. */
static bool
allow_socket(void)
{
	if (!pm_reserve_descriptor() && pool.sockets > 0)
		return false;
	pool.sockets++;
	pm_curl.multi_setopt(pool.multi, CURLMOPT_MAX_TOTAL_CONNECTIONS,
						 (long) pool.sockets);
	pm_curl.multi_setopt(pool.multi, CURLMOPT_MAXCONNECTS, (long) pool.sockets);
	return true;
}

/* Takes a transfer from libcurl.  That is the end of an orphan. */
static void
withdraw(PmTransfer *transfer)
{
	pm_curl.multi_remove_handle(pool.multi, transfer->easy);
	pm_curl.easy_cleanup(transfer->easy);
	transfer->easy = NULL;
	LIST_REMOVE(transfer, link);
	pool.nrunning--;
	if (transfer->orphan)
	{
		pool.norphans--;
		free_transfer(transfer);
	}
}

bool
pm_transfer_can_start(void)
{
	PmTransfer *transfer;

	if (pool.multi == NULL)
		open_pool();
	while (pool.sockets <
			   pm_min(pool.nrunning + 1 + SPARE_SOCKETS, MAX_SOCKETS) &&
		   allow_socket())
		;
	if (pool.nrunning < pool.sockets)
		return true;
	LIST_FOREACH(transfer, &pool.running, link)
	{
		if (transfer->orphan && !transfer->resolving)
		{
			withdraw(transfer);
			return true;
		}
	}
	return false;
}

PmTransfer *
pm_transfer_start(const PmHttpMessage *message, int64_t patience_us)
{
	PmTransfer *transfer =
		create_transfer(message, patience_us, pool.tls_sessions);

	if (transfer != NULL &&
		pm_curl.multi_add_handle(pool.multi, transfer->easy) == CURLM_OK)
	{
		LIST_INSERT_HEAD(&pool.running, transfer, link);
		pool.nrunning++;
		return transfer;
	}
	if (transfer != NULL)
		free_transfer(transfer);
	pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory for an HTTP request");
}

const PmReply *
pm_transfer_reply(const PmTransfer *transfer)
{
	return transfer->ended ? &transfer->reply : NULL;
}

void
pm_transfer_release(PmTransfer *transfer)
{
	if (transfer->easy == NULL)
	{
		free_transfer(transfer);
		return;
	}
	transfer->orphan = true;
	pool.norphans++;
	if (!transfer->resolving &&
		(pool.norphans >= MAX_ORPHANS || !is_worth_draining(transfer)))
		withdraw(transfer);
}

/* Lets libcurl work.  A resolver's thread is born with our signals blocked. */
static void
serve(const struct epoll_event *events, int count)
{
	sigset_t	   all;
	sigset_t	   usual;
	const CURLMsg *message;
	int			   ignored;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &usual);
	for (int i = 0; i < count; i++)
		pm_curl.multi_socket_action(
			pool.multi, events[i].data.fd,
			(events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
				(events[i].events & ~EPOLLOUT ? CURL_CSELECT_IN : 0),
			&ignored);
	if (pool.timer != 0 && pool.timer <= pm_clock_us())
	{
		pool.timer = 0;
		pm_curl.multi_socket_action(pool.multi, CURL_SOCKET_TIMEOUT, 0,
									&ignored);
	}
	while ((message = pm_curl.multi_info_read(pool.multi, &ignored)) != NULL)
	{
		char *transfer;

		pm_curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
		end_transfer((PmTransfer *) transfer, message->data.result);
		withdraw((PmTransfer *) transfer);
	}
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

/* Time in which we did not listen, as while a cursor idles, is no silence. */
static void
read_clock(void)
{
	int64_t		now = pm_clock_us();
	PmTransfer *transfer;

	if (now - pool.now > 2 * LONGEST_SLEEP)
	{
		LIST_FOREACH(transfer, &pool.running, link)
		{
			transfer->last_heard = now;
		}
	}
	pool.now = now;
}

static bool
serve_what_is_ready(void)
{
	int round;

	for (round = 0; round < ROUNDS_AT_ONCE; round++)
	{
		struct epoll_event events[EVENTS_AT_ONCE];
		int count = epoll_wait(pool.epoll, events, EVENTS_AT_ONCE, 0);

		read_clock();
		if (count <= 0 && (pool.timer == 0 || pool.timer > pool.now))
			break;
		serve(events, count);
	}
	return round > 0;
}

/* One that is resolving stays with libcurl until its lookup returns. */
static void
end_silent_transfers(void)
{
	for (PmTransfer *transfer = LIST_FIRST(&pool.running), *next;
		 transfer != NULL; transfer = next)
	{
		next = LIST_NEXT(transfer, link);
		if (pool.now - transfer->last_heard <= transfer->patience_us)
			continue;
		transfer->reply.fault = PM_FAULT_STALLED;
		snprintf(transfer->reply.reason, sizeof(transfer->reply.reason),
				 "%s for %d s",
				 transfer->resolving ? "Its name was being looked up"
									 : "Nothing arrived",
				 (int) (transfer->patience_us / PM_MICROS_PER_SECOND));
		transfer->ended = true;
		if (!transfer->resolving)
			withdraw(transfer);
	}
}

bool
pm_transfers_run(int64_t sleep_us)
{
	bool served;

	if (pool.multi == NULL)
		open_pool();
	served = serve_what_is_ready();
	if (!served && sleep_us > 0)
	{
		struct pollfd descriptor = {.fd = pool.epoll, .events = POLLIN};

		sleep_us = pm_min(sleep_us, LONGEST_SLEEP);
		if (pool.timer != 0)
			sleep_us = pm_min(sleep_us, pool.timer - pool.now);
		pm_host_poll(
			&descriptor, 1,
			(int) ((sleep_us + PM_MICROS_PER_MILLI - 1) / PM_MICROS_PER_MILLI));
		served = serve_what_is_ready();
	}
	end_silent_transfers();
	return served;
}
