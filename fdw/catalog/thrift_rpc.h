/*
 * thrift_rpc.h
 *		Calls a Thrift service in the binary protocol.
 *
 * A reply has no length, so it is read as it arrives.  One that breaks the
 * protocol fails the connection, and then every struct and list is at its end.
 */
#ifndef PM_CATALOG_THRIFT_RPC_H
#define PM_CATALOG_THRIFT_RPC_H

#include "base/buffer.h"
#include "catalog/connection.h"

typedef struct PmRpc
{
	PmConnection *connection;
	PmArena		 *arena; /* for the strings that are read */
	PmBuffer	  request;
	int64_t		  allowance; /* the bytes that the reply may still have */

	/* Set by pm_rpc_call. */
	int			exception; /* its field's id, or one of those below; else 0 */
	const char *message;   /* the exception's */
} PmRpc;

#define PM_RPC_UNKNOWN_METHOD (-1)
#define PM_RPC_SERVER_FAILED  (-2)

/* The value that comes next, which must be read or skipped. */
typedef struct PmRpcValue
{
	PmRpc *rpc;
	int	   type;
	int	   id; /* of a field */
} PmRpcValue;

/* Begins a request.  Its arguments are put as the fields of a struct. */
extern PmRpc pm_rpc_begin(PmArena *arena, PmConnection *connection,
						  const char *method);
extern void	 pm_rpc_put_string(PmRpc *rpc, int id, const char *text);
extern void	 pm_rpc_put_strings(PmRpc *rpc, int id, const char *const *texts,
								int count);
extern void	 pm_rpc_put_integers(PmRpc *rpc, int id, const int32_t *numbers,
								 int count);

/* What is put between these two goes into a struct. */
extern void pm_rpc_enter(PmRpc *rpc, int id);
extern void pm_rpc_leave(PmRpc *rpc);

/* Sends the request, and gives its result to "read" unless the method threw. */
extern void pm_rpc_call(PmRpc *rpc,
						void (*read)(const PmRpcValue *result, void *argument),
						void *argument);

/* Each of the rest fails the connection if the value is of another type. */

/* Moves to the first or the next field of a struct.  False at its end. */
extern bool pm_rpc_next_field(const PmRpcValue *structure, PmRpcValue *field);

/* Each enters a container, and returns how many items it says it has. */
extern int pm_rpc_list(const PmRpcValue *list, PmRpcValue *element);
extern int pm_rpc_map(const PmRpcValue *map, PmRpcValue *key,
					  PmRpcValue *value);

/* Counts down what one of those returned.  False at the container's end. */
static inline bool
pm_rpc_next_item(const PmRpcValue *container, int *left)
{
	return (*left)-- > 0 && pm_connection_is_sound(container->rpc->connection);
}

/* Returns "" after a failure.  A string that holds a NUL is one. */
extern const char *pm_rpc_string(const PmRpcValue *value);

extern void pm_rpc_skip(const PmRpcValue *value);

#endif
