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
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/host.h"
#include "io/http/attempt.h"
#include "io/clock.h"
#include "io/store/driver.h"

#define MAX_SOCKETS 512

/* Idle connections that are kept to other hosts while transfers run. */
#define SPARE_SOCKETS 2

#define MAX_ORPHANS	   16
#define EVENTS_AT_ONCE 64
#define ROUNDS_AT_ONCE 8
#define LONGEST_SLEEP  (250 * PM_MICROS_PER_MILLI)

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
	pm_curl_load();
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
		pm_attempt_free(transfer);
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
		pm_attempt_create(message, patience_us, pool.tls_sessions);

	if (transfer != NULL &&
		pm_curl.multi_add_handle(pool.multi, transfer->easy) == CURLM_OK)
	{
		LIST_INSERT_HEAD(&pool.running, transfer, link);
		pool.nrunning++;
		return transfer;
	}
	if (transfer != NULL)
		pm_attempt_free(transfer);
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
		pm_attempt_free(transfer);
		return;
	}
	transfer->orphan = true;
	pool.norphans++;
	if (!transfer->resolving && (pool.norphans >= MAX_ORPHANS ||
								 !pm_attempt_is_worth_draining(transfer)))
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
		pm_attempt_end((PmTransfer *) transfer, message->data.result);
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
