/*
 * sign.h
 *		The signatures of AWS and of Alibaba Cloud.
 *
 * Paths are passed as they are sent, and queries with their names in order.
 */
#ifndef PM_IO_AUTH_SIGN_H
#define PM_IO_AUTH_SIGN_H

#include <time.h>

#include "io/auth/credentials.h"
#include "io/http/http.h"

typedef struct PmSigning
{
	const PmCredentials *credentials;
	const char			*region;
	const char			*authority;
	const char			*path;
	const char			*query; /* without the question mark; may be empty */
	time_t				 time;
} PmSigning;

/* Adds the headers of AWS Signature Version 4, over the call's method and body.
 */
extern void pm_sign_aws(PmHttpCall *call, const PmSigning *signing,
						const char *service);

/* Adds the headers of DLF's own scheme to a GET. */
extern void pm_sign_dlf(PmHttpCall *call, const PmSigning *signing);

/* The same for its OpenAPI gateway, which signs a path and query not encoded.
 */
extern void pm_sign_dlf_openapi(PmHttpCall *call, const PmSigning *signing);

/* The Signature parameter of a form that is posted to an Alibaba Cloud RPC API.
 */
extern char *pm_sign_rpc(PmArena *arena, const char *form, const char *secret);

/* Text that no other request has had. */
extern char *pm_sign_nonce(PmArena *arena);

/* A time in UTC, by a format of strftime that has no names in it. */
extern char *pm_format_time(PmArena *arena, time_t time, const char *format);

#endif
