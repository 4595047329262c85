/*
 * hdfs.h
 *		What hdfs.c, which knows name services, gives webhdfs.c, which reads.
 */
#ifndef PM_IO_STORE_HDFS_H
#define PM_IO_STORE_HDFS_H

#include "base/codec/json.h"
#include "io/http/http.h"
#include "io/http/url.h"
#include "io/store/driver.h"

/* The name nodes of one root, of which one is active.  It lies in the store. */
typedef struct PmNameService
{
	const PmStore  *store;
	const char	   *root;
	PM_ARRAY(PmUrl) nodes;
	int				active; /* as far as we know */
	const char	   *token;	/* a delegation token, or NULL */
	bool earns_tokens;		/* by Kerberos, so one that fails is replaced */
} PmNameService;

/* A call that goes from name node to name node until one serves it. */
typedef struct PmNameCall
{
	PmHttpCall	  *http;
	PmNameService *service;
	const char	  *token; /* the service's when the call was made */
	int			   node;
	int			   failovers;
	bool		   met_standby;
} PmNameCall;

/* Makes a call for a path.  It may wait for a token, and may raise. */
extern PmNameCall pm_name_call_create(PmArena *parent, const PmStore *store,
									  const char *path);

/* None of the rest raises. */

/* Addresses the next attempt to the call's node, adding our identity. */
extern void pm_name_call_address(PmNameCall *call, const char *path,
								 PmBuffer *query);

/*
 * Takes note of a name node's reply.  If another node or a later try might do
 * better, starts the call again and returns true.
 */
extern bool pm_name_call_fail_over(PmNameCall *call);

/* If a new token might cure a refusal, sees that the next call has one. */
extern bool pm_name_call_replace_token(const PmNameCall *call);

/* Is the reply the Java exception of that name? */
extern bool pm_name_call_threw(const PmNameCall *call, const char *name);

/* Does it say that the offset asked for lies past the file's end? */
extern bool pm_name_call_is_past_end(const PmNameCall *call);

/* Did the peer fail to answer, or answer that it is in trouble itself? */
extern bool pm_name_call_is_down(const PmNameCall *call);

/* The error for a call that ended in a fault or a refusal. */
extern PmFailure pm_name_call_failure(PmArena *arena, const PmNameCall *call,
									  const char *task);

/* The drivers' method, in webhdfs.c. */
extern void pm_webhdfs_start(const PmStore *store, PmRequest *request);

#endif
