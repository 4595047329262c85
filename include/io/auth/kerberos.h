/*
 * kerberos.h
 *		Proves a user mapping's Kerberos identity to a service.
 *
 * The identity is that of the mapping's keytab, or else the host's own ticket
 * if the mapping lends that.  Asking the KDC blocks, and cannot be cancelled.
 */
#ifndef PM_IO_AUTH_KERBEROS_H
#define PM_IO_AUTH_KERBEROS_H

#include "io/store/options.h"

/* Do the options give an identity?  Without one, the next two raise. */
extern bool pm_kerberos_is_chosen(const PmOptions *options);

/* An Authorization header's value (RFC 4559), good for one request. */
extern char *pm_kerberos_negotiate(PmArena *arena, const PmOptions *options,
								   const char *host);

/* A context of mutual authentication, which lasts as long as its arena. */
typedef struct PmKerberos PmKerberos;

extern PmKerberos *pm_kerberos_begin(PmArena *arena, const PmOptions *options,
									 const char *service_principal);

/*
 * Each of these raises if it fails, and gives bytes that last until the next
 * call on the context.
 */

/* Answers the service's token, at first empty.  True once it is established. */
extern bool pm_kerberos_step(PmKerberos *kerberos, PmBytes token,
							 PmBytes *answer);

/* Signs a message and perhaps encrypts it; and checks and undoes that. */
extern PmBytes pm_kerberos_wrap(PmKerberos *kerberos, PmBytes message,
								bool encrypts);
extern PmBytes pm_kerberos_unwrap(PmKerberos *kerberos, PmBytes wrapped);

#endif
