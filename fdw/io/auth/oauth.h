/*
 * oauth.h
 *		OAuth 2.0 access tokens, and the credentials of the clouds that use
 *		them.
 */
#ifndef PM_IO_AUTH_OAUTH_H
#define PM_IO_AUTH_OAUTH_H

#include "base/buffer.h"
#include "io/auth/credentials.h"

typedef struct PmTokenRequest
{
	const char *url;
	const char *ca_file; /* or NULL */
	PmBuffer	form;
	const char *secret; /* the one in the form, which no message may show */
	const char *hint;	/* for a refusal */
} PmTokenRequest;

/* Posts a form to a token service, and waits.  Raises if it is refused. */
extern PmCredentials pm_oauth_request(PmArena			   *arena,
									  const PmTokenRequest *request);

/* Reads the JSON in which a service hands out a token. */
extern PmCredentials pm_oauth_parse(PmArena *arena, PmBytes text,
									const char *peer);

/*
 * One of Azure's clouds, by the domain of its storage; NULL for another domain.
 */
extern const PmCredentialSource *pm_azure_credentials(const char *domain);

extern const PmCredentialSource pm_google_credentials;

#endif
