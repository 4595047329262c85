/*
 * sign.h
 *		The signatures that the clouds ask for, and the encodings they use.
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

/*
 * Adds the headers of AWS Signature Version 4.  It covers the call's method,
 * its body, and the headers whose names begin with "x-amz-".
 */
extern void pm_sign_aws(PmHttpCall *call, const PmSigning *signing,
						const char *service);

/* Adds the headers of DLF's own scheme. */
extern void pm_sign_dlf(PmHttpCall *call, const PmSigning *signing);

/*
 * The same for its OpenAPI gateway, which signs a path and query not encoded.
 */
extern void pm_sign_dlf_openapi(PmHttpCall *call, const PmSigning *signing);

/* Adds the headers of Azure's Shared Key.  The key id is the account's name. */
extern void pm_sign_azure(PmHttpCall *call, const PmSigning *signing);

/* Adds the header that carries a bearer token. */
extern void pm_sign_bearer(PmHttpCall *call, const char *token);

/*
 * A JSON Web Token, signed with RS256 by a key in PEM; NULL if that is unfit.
 */
extern char *pm_sign_jwt(PmArena *arena, PmBytes header, PmBytes claims,
						 const char *private_key);

/*
 * The Signature parameter of a form that is posted to an Alibaba Cloud RPC API.
 */
extern char *pm_sign_rpc(PmArena *arena, const char *form, const char *secret);

/*
 * Base64, and the bytes that such text stands for; false if it is not Base64.
 */
extern char *pm_base64(PmArena *arena, PmBytes bytes);
extern bool	 pm_base64_decode(PmArena *arena, const char *text, PmBytes *bytes);

/* The MD5 digest of some bytes, in Base64. */
extern char *pm_md5_base64(PmArena *arena, PmBytes bytes);

/* Text that no other request has had. */
extern char *pm_sign_nonce(PmArena *arena);

/* A time in UTC, by a format of strftime that has no names in it. */
extern char *pm_format_time(PmArena *arena, time_t time, const char *format);

#endif
