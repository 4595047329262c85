/*
 * host.h
 *		The database host's environment, files and nearby identity services.
 *
 * Every path and address given to these functions comes from the server's
 * environment, never from an option.
 */
#ifndef PM_IO_AUTH_HOST_H
#define PM_IO_AUTH_HOST_H

#include "io/http/http.h"

/*
 * A variable of the environment, or NULL if it is unset or empty.  It is
 * unquoted, since files of variables and mounted secrets often leave quotes or
 * line ends in.
 */
extern const char *pm_environment(PmArena *arena, const char *name);

/* Is the variable "true", in any case? */
extern bool pm_environment_flag(PmArena *arena, const char *name);

/* The unquoted text of a file.  Raises if it cannot be read. */
extern char *pm_read_identity_file(PmArena *arena, const char *path);

/*
 * The same for the file that a variable names, or else for its usual place
 * below the home folder.  NULL if there is none, or if the usual one is
 * unreadable.
 */
extern char *pm_find_identity_file(PmArena *arena, const char *variable,
								   const char *usual);

/* A call to a service on the host or its link, which no proxy may see. */
extern PmHttpCall *pm_nearby_call(PmArena *arena, const char *peer,
								  const char *url);

/* Sends a call to a service that may well not be there.  Did it answer? */
extern bool pm_nearby_probe(PmHttpCall *call);

/* The body of a call's reply.  Raises unless it succeeded. */
extern PmBytes pm_nearby_answer(PmHttpCall *call);

/* Raises: the host has no identity in any of the places that the words list. */
extern pm_noreturn void pm_report_no_identity(PmArena	 *arena,
											  const char *places);

#endif
