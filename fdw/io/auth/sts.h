/*
 * sts.h
 *		The token services of AWS and Alibaba Cloud, at which roles are assumed.
 */
#ifndef PM_IO_AUTH_STS_H
#define PM_IO_AUTH_STS_H

#include "io/auth/cloud.h"

/* What to ask for: a role, by our keys or by an OIDC token. */
typedef struct PmRoleRequest
{
	PmCloud		  cloud;
	const char	 *role_arn;
	bool		  is_hosts; /* the host's environment names it, not a mapping */
	PmCredentials keys;

	/* Each of these may be NULL. */
	const char *external_id;
	const char *session_name;
	const char *region;
	const char *web_token;
	const char *oidc_provider; /* Alibaba Cloud wants it named */
} PmRoleRequest;

typedef struct PmTokenService
{
	PmUrl		url;
	const char *region;	 /* that a signature names */
	const char *ca_file; /* or NULL */
} PmTokenService;

/* The service that a request is for. */
extern PmTokenService pm_token_service(PmArena *arena, const PmStore *store,
									   const PmRoleRequest *request);

/* Waits for the role's keys.  Raises if they are refused. */
extern PmCredentials pm_assume_role(PmArena *arena, const PmStore *store,
									const PmRoleRequest *request);

/*
 * Reads the JSON or XML in which any of these clouds' services hands out keys.
 */
extern PmCredentials pm_credentials_parse(PmArena *arena, PmBytes text,
										  const char *source);

#endif
