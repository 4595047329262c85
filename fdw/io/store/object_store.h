/*
 * object_store.h
 *		What the drivers of object stores share: all but the wording of
 *		requests.
 *
 * Such a driver supplies a PmProtocol, and takes its methods from here.
 */
#ifndef PM_IO_STORE_OBJECT_STORE_H
#define PM_IO_STORE_OBJECT_STORE_H

#include "io/auth/credentials.h"
#include "io/http/http.h"
#include "io/http/url.h"
#include "io/store/driver.h"

typedef struct PmEndpoint
{
	PmUrl		url;
	const char *region;		/* or NULL */
	bool		path_style; /* the bucket goes in the path, not the host name */
	bool		is_catalogs; /* a catalog named its own host */
} PmEndpoint;

typedef enum PmOperation
{
	PM_OPERATION_READ,
	PM_OPERATION_LIST,
	PM_OPERATION_PUT,
	PM_OPERATION_CREATE, /* a put that fails if the object exists */
	PM_OPERATION_DELETE,
	PM_OPERATION_UPLOAD /* a step of an upload in parts */
} PmOperation;

/*
 * One request to a store, through all its attempts.  It lies in the call's
 * arena.
 */
typedef struct PmExchange
{
	PmHttpCall				*call;
	const PmStore			*store;
	const struct PmProtocol *protocol;
	PmOperation				 operation;
	const char				*path;
	const char				*bucket; /* the path's authority */
	const char				*key;	 /* the rest; a listing's is a prefix */
	PmCredentials			 credentials;
	PmEndpoint				 endpoint;
	const char				*query; /* of a step of an upload, encoded */
	const char *page_token;			/* of a listing, after the first page */

	/* The rest is private to object_store.c. */
	struct PmSession *session;
	int		   generation; /* of the session, when this was copied from it */
	PmRequest *request;	   /* NULL for a write */
	int		   npages;
	int		   nentries; /* from the pages before this one */
	int64_t	   first;	 /* where this attempt at a range began */
} PmExchange;

typedef enum PmRefusalKind
{
	PM_REFUSAL_OTHER,
	PM_REFUSAL_MISSING, /* no such object */
	PM_REFUSAL_EXISTS,	/* a create found one */
	PM_REFUSAL_STALE,	/* new credentials might be accepted */
	PM_REFUSAL_MOVED	/* the bucket is in "region" */
} PmRefusalKind;

/* What a reply that is no success means.  Any string may be NULL. */
typedef struct PmRefusal
{
	PmRefusalKind kind;
	const char	 *code; /* these two are the store's own words */
	const char	 *words;
	const char	 *region;
	PmFailure failure; /* its message says only why; NULL goes by the status */
} PmRefusal;

/* One page of a listing. */
typedef struct PmListingPage
{
	PM_ARRAY(const char *) keys;	   /* a folder's ends in a slash */
	const char			  *next_token; /* NULL after the last page */
	const char			  *flaw; /* a sentence, if the reply is no listing */
} PmListingPage;

typedef struct PmProtocol
{
	/* These two are given a path's root, and may raise. */
	const PmCredentialSource *(*source)(const char *root);
	PmEndpoint (*locate)(PmArena *arena, const PmStore *store, const char *root,
						 json_t *lent);

	/* None of these may raise.  "address" sets the URL and signs an attempt. */
	void (*address)(PmExchange *exchange);
	PmListingPage (*read_page)(PmArena *arena, const PmExchange *exchange,
							   PmBytes body);
	PmRefusal (*read_refusal)(const PmExchange *exchange);

	/* May be NULL.  Gives the body of a create, and may change its type. */
	PmBytes (*wrap_create)(const PmExchange *exchange, PmBytes content,
						   const char **content_type);

	/* Sends a part of an upload that has more than one.  It blocks. */
	void (*write_part)(PmUpload *upload, bool is_last);

	bool lacks_suffix_ranges; /* "bytes=-N" is not understood */
} PmProtocol;

/* The members of such a driver's PmDriver. */
#define PM_OBJECT_STORE_METHODS(its_protocol) \
	.protocol = (its_protocol), .start = pm_object_store_start, \
	.progress = pm_http_progress, .cancel = pm_object_store_cancel, \
	.write = &pm_object_write_methods

extern const PmWriteMethods pm_object_write_methods;

extern void pm_object_store_start(const PmStore *store, PmRequest *request);
extern void pm_object_store_cancel(PmRequest *request);

/*
 * The bucket in the "//bucket" that follows a scheme.  Raises if it is unfit.
 */
extern PmBytes pm_parse_bucket(const char *scheme, const char *rest);

/* What follows a reply to a request's call. */
typedef enum PmSequel
{
	PM_END,
	PM_ASK_AGAIN, /* with the same call */
	PM_START_OVER
} PmSequel;

/*
 * For any driver that serves a request with one HTTP call, and cancels it with
 * the method above.  The first starts the call, and its "finish" ends with the
 * second.
 */
extern void pm_request_send(PmRequest *request, PmHttpCall *call);
extern void pm_request_go_on(PmRequest *request, PmSequel sequel);

/* The region that the store has said a bucket is in, or NULL. */
extern const char *pm_learnt_region(PmArena *arena, const PmStore *store,
									const char *root);

/* Is it a reply with exactly the bytes asked for, or those that exist? */
extern bool pm_range_fits(const PmReply *reply, int64_t first, int64_t end);

/*
 * Adds the entries of the page that a listing's call holds to its request, or
 * fails that.  Returns whether another page follows.
 */
extern bool pm_exchange_take_page(PmExchange *exchange);

/* Makes an exchange that is ready to start.  It may wait for credentials. */
extern PmExchange *pm_exchange_create(PmArena *parent, const PmStore *store,
									  const char *path, PmOperation operation);

/* The meaning of the exchange's reply, which is not a success. */
extern PmRefusal pm_exchange_refusal(const PmExchange *exchange);

/*
 * If new credentials or another region might cure a refusal, sees that the next
 * exchange has them, and returns true.  "remedies" starts as 0, and allows each
 * to be tried once.
 */
extern bool pm_exchange_remedy(const PmExchange *exchange,
							   const PmRefusal *refusal, int *remedies);

/* The error for an exchange that ended in a fault or a refusal. */
extern PmFailure pm_exchange_failure(PmArena		  *arena,
									 const PmExchange *exchange);

/* Failures that every store has, for a protocol's read_refusal. */
extern PmFailure pm_failure_archived(void);
extern PmFailure pm_failure_no_bucket(const PmExchange *exchange);
extern PmFailure pm_failure_credentials(const char *message, const char *hint);
extern PmFailure pm_failure_denied(const char *hint);

#endif
