/*
 * host.c
 *		The database host's environment, files and nearby identity services.
 */
#include "io/auth/host.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/auth/pasted.h"
#include "io/clock.h"
#include "io/store/driver.h"

#define MAX_FILE_SIZE  PM_MB
#define PROBE_ATTEMPTS 2

const char *
pm_environment(PmArena *arena, const char *name)
{
	const char *value =
		pm_unquote(pm_strdup(arena, pm_either(getenv(name), "")));

	return *value != '\0' ? value : NULL;
}

bool
pm_environment_flag(PmArena *arena, const char *name)
{
	return strcasecmp(pm_either(pm_environment(arena, name), ""), "true") == 0;
}

/* NULL if the file is missing, or if it cannot be read and that is allowed. */
static char *
read_file(PmArena *arena, const char *path, bool may_fail)
{
	PmStore *store =
		pm_store_open(arena, &(PmStoreConfig){.driver = &pm_local_driver});
	PmIo	   *io = pm_io_create(arena, store, &(PmIoSettings){0},
								  pm_new(arena, PmIoCounters));
	PmBytes		content;
	struct stat status;

	if (may_fail && (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
					 access(path, R_OK) != 0))
		return NULL;
	if (!pm_fetch_content(pm_fetch_file(arena, io, path, MAX_FILE_SIZE),
						  &content))
		return NULL;

	/* As far as its first NUL it would seem empty, and be passed over. */
	if (memchr(content.data, '\0', content.length) != NULL)
		pm_error_with(PM_ERROR_CREDENTIALS,
					  "It holds a NUL, as a file in UTF-16 does.",
					  "Save it as UTF-8.",
					  "credentials file \"%s\" is not text in UTF-8", path);
	return pm_unquote((char *) content.data);
}

char *
pm_read_identity_file(PmArena *arena, const char *path)
{
	char *text = read_file(arena, path, false);

	if (text == NULL)
		pm_error(PM_ERROR_CREDENTIALS, "credentials file \"%s\" does not exist",
				 path);
	return text;
}

char *
pm_find_identity_file(PmArena *arena, const char *variable, const char *usual)
{
	const char *named = pm_environment(arena, variable);
	const char *home = pm_environment(arena, "HOME");

	if (named != NULL && strncmp(named, "~/", 2) != 0)
		return read_file(arena, named, false);
	if (home == NULL)
		return NULL;
	return read_file(
		arena, pm_sprintf(arena, "%s/%s", home, named ? named + 2 : usual),
		named == NULL);
}

PmHttpCall *
pm_nearby_call(PmArena *arena, const char *peer, const char *url)
{
	PmHttpCall *call = pm_http_create(arena);

	call->peer = peer;
	call->message.url = url;
	call->message.no_proxy = true;
	call->message.max_body = MAX_FILE_SIZE;
	return call;
}

bool
pm_nearby_probe(PmHttpCall *call)
{
	const PmReply *reply;

	call->max_attempts = PROBE_ATTEMPTS;
	call->patience_us = PM_MICROS_PER_SECOND;
	pm_http_start(call);
	reply = pm_http_try_wait(call);
	call->max_attempts = 0;
	call->patience_us = 0;
	if (reply->fault != PM_FAULT_NONE)
		return false;

	/* It is there, so its passing troubles deserve the usual retries. */
	if (reply->status == 429 || reply->status / 100 == 5)
	{
		pm_http_start(call);
		pm_http_wait(call);
	}
	return true;
}

PmBytes
pm_nearby_answer(PmHttpCall *call)
{
	if (call->reply == NULL)
		pm_http_start(call);
	if (!pm_reply_succeeded(pm_http_wait(call)))
		pm_error_with(
			PM_ERROR_CREDENTIALS,
			pm_http_detail(call->arena, call, NULL, NULL, NULL, 0),
			"Check that an identity is attached to the container or the instance.",
			"%s gave no credentials", call->peer);
	return call->reply->body;
}

void
pm_report_no_identity(PmArena *arena, const char *places)
{
	pm_error_with(
		PM_ERROR_CREDENTIALS,
		pm_sprintf(arena, "None was found in %s.", places),
		"Give the PostgreSQL server an identity in its environment, or put credentials in the user mapping.",
		"database host has no credentials of its own");
}
