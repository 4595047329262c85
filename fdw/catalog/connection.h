/*
 * connection.h
 *		Connections to metastores, which are kept between statements.
 *
 * Trouble that another host or a new connection might not have is noted in the
 * connection.  From then on nothing is sent or received on it, so a dialog can
 * run to its end and leave the rest to pm_converse.
 */
#ifndef PM_CATALOG_CONNECTION_H
#define PM_CATALOG_CONNECTION_H

#include "io/store/store.h"

/* Seconds of silence that end a connection's start, and any later reply. */
#define PM_CONNECT_PATIENCE 10
#define PM_REPLY_PATIENCE	60

typedef struct PmHost
{
	const char *name; /* or an address, without brackets */
	const char *port;
} PmHost;

typedef PM_ARRAY(PmHost) PmHosts;

typedef struct PmConnection
{
	PmArena	   *arena; /* deleting it closes the connection */
	PmHost		host;
	const char *peer; /* such as 'Hive metastore "host:9083"' */
	int			socket;
	int			patience; /* in seconds */
	void	   *state;
	PmFailure	failure;
} PmConnection;

typedef struct PmService
{
	const char *name; /* for messages */
	PmHosts (*hosts)(PmArena *arena, const char *uri);
	void (*open)(PmConnection *connection, const PmOptions *options);
} PmService;

/* It may be run more than once, and must start afresh each time. */
typedef void (*PmDialog)(PmConnection *connection, void *argument);

/*
 * Runs a dialog on the connection that is kept for these options, or else on a
 * new one to each host of "uri" in turn.  Raises if it fails on them all.  An
 * error that the dialog raises closes the connection.
 */
extern void pm_converse(PmArena *arena, const PmService *service,
						const PmStoreConfig *config, PmDialog dialog,
						void *argument);

/* Parses "host", "host:port" or "[address]:port".  False if it is none. */
extern bool pm_host_parse(PmArena *arena, PmBytes text,
						  const char *default_port, PmHost *host);

static inline bool
pm_connection_is_sound(const PmConnection *connection)
{
	return connection->failure.message == NULL;
}

/*
 * Notes a failure unless there is one already.  "words" come before the peer's
 * name.  The reason may be the peer's own text; it and the hint may be NULL.
 */
extern void pm_connection_fail(PmConnection *connection, PmErrorCode code,
							   const char *words, const char *reason,
							   const char *hint);

/* The failures that any service may have. */
extern void pm_connection_refused(PmConnection *connection, const char *reason);
extern void pm_connection_lost(PmConnection *connection, const char *reason);

/* Waits for POLLIN or POLLOUT.  Returns false if the connection failed. */
extern bool pm_connection_await(PmConnection *connection, short events);

/* For a service whose socket is ours.  Receiving gives 0 bytes on a failure. */
extern void	  pm_socket_connect(PmConnection *connection);
extern void	  pm_socket_send(PmConnection *connection, PmBytes bytes);
extern size_t pm_socket_receive(PmConnection *connection, void *room,
								size_t capacity);

#endif
