/*
 * connection.c
 *		Keeps a few connections to metastores, and waits on their sockets.
 */
#include "catalog/connection.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "io/clock.h"
#include "io/http/http.h"

#define MAX_KEPT 4

/* A firewall may have dropped an older one, and would not tell us. */
#define MAX_IDLE_US (60 * PM_MICROS_PER_SECOND)

#define HOST_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* Owns a connection, whose arena lies below no other.  All zeroes owns none. */
typedef struct Holder
{
	PmArena		 *arena;
	PmConnection *connection;
	bool		  has_descriptor;
	PmCacheKey	  key;
	int64_t		  idle_since;
} Holder;

static Holder kept[MAX_KEPT];

bool
pm_host_parse(PmArena *arena, PmBytes text, const char *default_port,
			  PmHost *host)
{
	char  *name = pm_bytes_cstring(arena, text);
	bool   is_bracketed = *name == '[';
	size_t length;
	char  *rest;

	name += is_bracketed;
	length = strspn(name, is_bracketed ? HOST_CHARACTERS ":" : HOST_CHARACTERS);
	rest = name + length;
	if (length == 0 || (is_bracketed && *rest++ != ']') ||
		(*rest != '\0' && *rest != ':'))
		return false;
	host->port = *rest == ':' ? rest + 1 : default_port;
	name[length] = '\0';
	host->name = name;
	length = strspn(host->port, "0123456789");
	return length > 0 && length <= 5 && host->port[length] == '\0' &&
		   strtol(host->port, NULL, 10) <= UINT16_MAX;
}

void
pm_connection_fail(PmConnection *connection, PmErrorCode code,
				   const char *words, const char *reason, const char *hint)
{
	PmArena *arena = connection->arena;

	if (pm_connection_is_sound(connection))
		connection->failure = (PmFailure){
			code, pm_sprintf(arena, "%s %s", words, connection->peer),
			reason ? pm_quoted_detail(arena, reason) : NULL, hint};
}

void
pm_connection_refused(PmConnection *connection, const char *reason)
{
	pm_connection_fail(
		connection, PM_ERROR_CONNECTION, "could not connect to", reason,
		"Check the server option \"uri\", and that the database's host can reach it.");
}

void
pm_connection_lost(PmConnection *connection, const char *reason)
{
	pm_connection_fail(
		connection, PM_ERROR_CONNECTION, "lost the connection to", reason,
		"Check that the server option \"uri\" has the right port, and see the metastore's log.");
}

bool
pm_connection_await(PmConnection *connection, short events)
{
	int64_t end = pm_clock_us() + connection->patience * PM_MICROS_PER_SECOND;
	struct pollfd descriptor = {.fd = connection->socket, .events = events};

	while (pm_connection_is_sound(connection) && descriptor.revents == 0)
	{
		int64_t left = (end - pm_clock_us()) / PM_MICROS_PER_MILLI;

		if (left > 0)
			pm_host_poll(&descriptor, 1, (int) left);
		else
			pm_connection_fail(
				connection, PM_ERROR_CONNECTION, "timed out waiting for",
				pm_sprintf(connection->arena, "Nothing arrived for %d s",
						   connection->patience),
				"It may be overloaded, or a firewall may be dropping packets.");
	}
	return pm_connection_is_sound(connection);
}

static void
close_socket(void *argument)
{
	PmConnection *connection = argument;

	if (connection->socket >= 0)
		close(connection->socket);
	connection->socket = -1;
}

static void
free_addresses(void *argument)
{
	struct addrinfo **addresses = argument;

	if (*addresses != NULL)
		freeaddrinfo(*addresses);
}

static void
connect_to(PmConnection *connection, const struct addrinfo *address)
{
	int		  error = 0;
	socklen_t size = sizeof(error);

	connection->socket = socket(address->ai_family,
								SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (connection->socket < 0 || (connect(connection->socket, address->ai_addr,
										   address->ai_addrlen) != 0 &&
								   errno != EINPROGRESS))
		error = errno;
	else if (pm_connection_await(connection, POLLOUT))
		getsockopt(connection->socket, SOL_SOCKET, SO_ERROR, &error, &size);
	if (error != 0)
		pm_connection_refused(connection, strerror(error));
}

/* As in libpq, looking up the name blocks. */
void
pm_socket_connect(PmConnection *connection)
{
	struct addrinfo	  wanted = {.ai_socktype = SOCK_STREAM,
								.ai_flags = AI_NUMERICSERV};
	struct addrinfo **addresses = pm_new(connection->arena, struct addrinfo *);
	int				  status;

	pm_arena_on_release(connection->arena, free_addresses, addresses);
	pm_arena_on_release(connection->arena, close_socket, connection);
	status = getaddrinfo(connection->host.name, connection->host.port, &wanted,
						 addresses);
	if (status != 0)
		pm_connection_refused(connection, gai_strerror(status));
	for (const struct addrinfo *address = *addresses; address != NULL;
		 address = address->ai_next)
	{
		close_socket(connection);
		connection->failure = (PmFailure){0};
		connect_to(connection, address);
		if (pm_connection_is_sound(connection))
			break;
	}
}

/* After a call on the socket has failed. */
static void
await_or_fail(PmConnection *connection, short events)
{
	if (errno == EAGAIN || errno == EINTR)
		pm_connection_await(connection, events);
	else
		pm_connection_lost(connection, strerror(errno));
}

void
pm_socket_send(PmConnection *connection, PmBytes bytes)
{
	size_t sent = 0;

	while (pm_connection_is_sound(connection) && sent < bytes.length)
	{
		ssize_t count = send(connection->socket, bytes.data + sent,
							 bytes.length - sent, MSG_NOSIGNAL);

		if (count >= 0)
			sent += count;
		else
			await_or_fail(connection, POLLOUT);
	}
}

size_t
pm_socket_receive(PmConnection *connection, void *room, size_t capacity)
{
	pm_assert(capacity > 0);
	pm_check_interrupts();
	while (pm_connection_is_sound(connection))
	{
		ssize_t count = recv(connection->socket, room, capacity, 0);

		if (count > 0)
			return count;
		if (count == 0)
			pm_connection_lost(connection, "It closed the connection");
		else
			await_or_fail(connection, POLLIN);
	}
	return 0;
}

static void
drop(void *argument)
{
	Holder *holder = argument;

	if (holder->arena != NULL)
		pm_arena_delete(holder->arena);
	if (holder->has_descriptor)
		pm_host_return_descriptor();
	*holder = (Holder){0};
}

static void
move(Holder *to, Holder *from)
{
	drop(to);
	*to = *from;
	*from = (Holder){0};
}

static void
take_kept(Holder *held, PmCacheKey key)
{
	for (int i = 0; i < MAX_KEPT; i++)
	{
		if (pm_clock_us() - kept[i].idle_since > MAX_IDLE_US)
			drop(&kept[i]);
		else if (pm_key_equal(kept[i].key, key))
			move(held, &kept[i]);
	}
}

static void
keep(Holder *held, PmCacheKey key)
{
	Holder *oldest = &kept[0];

	for (int i = 1; i < MAX_KEPT; i++)
	{
		if (kept[i].idle_since < oldest->idle_since)
			oldest = &kept[i];
	}
	held->key = key;
	held->idle_since = pm_clock_us();
	move(oldest, held);
}

static void
open_connection(Holder *held, const PmService *service,
				const PmOptions *options, const PmHost *host)
{
	PmConnection *connection;
	PmArena		 *arena;

	drop(held);
	held->has_descriptor = pm_host_reserve_descriptor();
	held->arena = arena = pm_arena_create(NULL, "paimon_fdw connection");
	held->connection = connection = pm_new(arena, PmConnection);
	connection->arena = arena;
	connection->host.name = pm_strdup(arena, host->name);
	connection->host.port = pm_strdup(arena, host->port);
	connection->peer = pm_sprintf(arena, "%s \"%s:%s\"", service->name,
								  host->name, host->port);
	connection->socket = -1;
	connection->patience = PM_CONNECT_PATIENCE;
	service->open(connection, options);
	connection->patience = PM_REPLY_PATIENCE;
}

static bool
succeeds(PmConnection *connection, PmDialog dialog, void *argument)
{
	if (connection == NULL || !pm_connection_is_sound(connection))
		return false;
	dialog(connection, argument);
	return pm_connection_is_sound(connection);
}

void
pm_converse(PmArena *arena, const PmService *service,
			const PmStoreConfig *config, PmDialog dialog, void *argument)
{
	PmCacheKey key = pm_reader_identity(config);
	PmHosts hosts = service->hosts(arena, pm_option(&config->options, "uri"));
	Holder *held = pm_new(arena, Holder);

	pm_assert(hosts.count > 0);
	pm_arena_on_release(arena, drop, held);
	take_kept(held, key);
	for (int i = 0; !succeeds(held->connection, dialog, argument); i++)
	{
		if (i == hosts.count)
			pm_failure_raise(&held->connection->failure);
		open_connection(held, service, &config->options, &hosts.items[i]);
	}
	keep(held, key);
}
