/*
 * jdbc_url.c
 *		Parses jdbc:postgresql://host:port,host:port/database?name=value&...
 *
 * Most of the driver's parameters only tune it, and are ignored.  One that
 * bears on security is translated or refused.  No message shows a value, since
 * the URL may hold a password.
 */
#include "catalog/jdbc_url.h"

#include <strings.h>

#include "io/http/url.h"

#define SCHEME		 "jdbc:postgresql:"
#define DEFAULT_PORT "5432"

static pm_noreturn void
reject(void)
{
	pm_error_with(PM_ERROR_INVALID_OPTION, NULL,
				  "Write it as jdbc:postgresql://host:5432/database.",
				  "\"uri\" is not a valid JDBC URL");
}

static const char *
decode(PmArena *arena, const char *text, size_t length)
{
	const char *decoded = pm_url_decode(
		arena, pm_bytes_cstring(arena, pm_bytes(text, length)), PM_ENCODE_FORM);

	if (decoded == NULL)
		reject();
	return decoded;
}

/* Returns what follows the hosts and their slash. */
static const char *
parse_hosts(PmArena *arena, const char *at, PmHosts *hosts)
{
	if (strncmp(at, "//", 2) != 0)
	{
		*PM_PUSH(arena, *hosts) = (PmHost){"localhost", DEFAULT_PORT};
		return at + (*at == '/');
	}
	at++;
	do
	{
		size_t length = strcspn(++at, ",/?");

		if (!pm_host_parse(arena, pm_bytes(at, length), DEFAULT_PORT,
						   PM_PUSH(arena, *hosts)))
			reject();
		at += length;
	} while (*at == ',');
	return at + (*at == '/');
}

/* A standby serves us as well, so only a demand is passed on. */
static const char *
session_attributes(const char *server_type)
{
	if (pm_is_one_of(server_type, PM_STRINGS("primary", "master")))
		return "read-write";
	if (pm_is_one_of(server_type, PM_STRINGS("secondary", "slave")))
		return "read-only";
	return "any";
}

static void
take_parameter(PmArena *arena, PmJdbcUrl *url, const char *name,
			   const char *value)
{
	static const char *const keywords[][2] = {
		{"sslmode", "sslmode"},
		{"sslrootcert", "sslrootcert"},
		{"channelBinding", "channel_binding"},
		{"gssEncMode", "gssencmode"},
		{"options", "options"},
		{"ApplicationName", "application_name"}};

	for (int i = 0; i < pm_lengthof(keywords); i++)
	{
		if (strcasecmp(name, keywords[i][0]) == 0)
			pm_option_set(arena, &url->keywords, keywords[i][1], value);
	}
	if (strcmp(name, "currentSchema") == 0)
		url->search_path = value;
	else if (strcmp(name, "targetServerType") == 0)
		pm_option_set(arena, &url->keywords, "target_session_attrs",
					  session_attributes(value));
	else if (strcmp(name, "ssl") == 0 && strcasecmp(value, "false") != 0 &&
			 pm_option(&url->keywords, "sslmode") == NULL)
		pm_option_set(arena, &url->keywords, "sslmode", "verify-full");
	else if (pm_is_one_of(name,
						  PM_STRINGS("user", "password", "sslcert", "sslkey")))
		pm_error_with(PM_ERROR_INVALID_OPTION,
					  "Every role can read a server's options.",
					  "Give it as an option of the user mapping.",
					  "\"uri\" cannot have the parameter \"%s\"", name);
	else if (pm_is_one_of(name, PM_STRINGS("sslpassword", "sslfactory",
										   "sslhostnameverifier", "requireAuth",
										   "socketFactory",
										   "authenticationPluginClassName")))
		pm_error_with(
			PM_ERROR_UNSUPPORTED, NULL,
			"Remove it. The parameters \"sslmode\" and \"sslrootcert\" say how TLS is used.",
			"JDBC parameter \"%s\" is not supported", name);
}

PmJdbcUrl
pm_jdbc_url_parse(PmArena *arena, const char *text)
{
	PmJdbcUrl	url = {0};
	const char *at;
	size_t		length;

	if (strncasecmp(text, "jdbc:", strlen("jdbc:")) != 0)
		reject();
	if (strncasecmp(text, SCHEME, strlen(SCHEME)) != 0)
		pm_error_with(
			PM_ERROR_UNSUPPORTED, NULL,
			"Its tables lie in the warehouse as those of a filesystem catalog do, so drop the options \"metastore\" and \"uri\".",
			"only a JDBC catalog that is kept in PostgreSQL can be read");
	at = parse_hosts(arena, text + strlen(SCHEME), &url.hosts);
	length = strcspn(at, "?");
	if (length > 0)
		pm_option_set(arena, &url.keywords, "dbname",
					  decode(arena, at, length));
	while (*(at += length) != '\0')
	{
		size_t name = strcspn(++at, "=&");
		size_t value = name + (at[name] == '=');

		length = strcspn(at, "&");
		take_parameter(arena, &url, decode(arena, at, name),
					   decode(arena, at + value, length - value));
	}
	return url;
}
