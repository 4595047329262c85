/*
 * url.c
 *		HTTP addresses, and the encoding that keeps names from changing them.
 *
 * libcurl parses addresses, so we and it always agree on what the host is.
 */
#include <arpa/inet.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/http/libcurl.h"
#include "io/http/url.h"

/* What libcurl holds during a parse. */
typedef struct Parser
{
	PmArena *arena;
	CURLU	*handle;
	char	*part;
} Parser;

static void
release_parser(void *argument)
{
	Parser *parser = argument;

	pm_curl.free(parser->part);
	pm_curl.url_cleanup(parser->handle);
	parser->part = NULL;
	parser->handle = NULL;
}

static char *
get_part(Parser *parser, CURLUPart which)
{
	pm_curl.free(parser->part);
	parser->part = NULL;
	if (pm_curl.url_get(parser->handle, which, &parser->part,
						CURLU_NO_DEFAULT_PORT) != CURLUE_OK)
		return NULL;
	return pm_strdup(parser->arena, parser->part);
}

PmUrl
pm_url_parse(PmArena *arena, const char *text, const char *option)
{
	Parser *parser = pm_new(arena, Parser);
	PmUrl	url = {0};
	char   *host = NULL;
	char   *path = NULL;
	char   *port;

	pm_library_load(&pm_libcurl);
	parser->arena = arena;
	pm_arena_on_release(arena, release_parser, parser);
	parser->handle = pm_curl.url();
	if (strstr(text, "://") == NULL)
		text = pm_sprintf(arena, "https://%s", text);

	/* The text stays out of the message, as it may hold a password. */
	if (parser->handle == NULL || strpbrk(text, "@?# \\") != NULL ||
		pm_curl.url_set(parser->handle, CURLUPART_URL, text, 0) != CURLUE_OK ||
		(url.scheme = get_part(parser, CURLUPART_SCHEME)) == NULL ||
		(strcmp(url.scheme, "https") != 0 && strcmp(url.scheme, "http") != 0) ||
		(host = get_part(parser, CURLUPART_HOST)) == NULL ||
		(path = get_part(parser, CURLUPART_PATH)) == NULL)
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Write it as https://host, with a port and a path if needed, and no user name or query.",
			"\"%s\" is not a valid HTTP address", option);

	for (char *at = host; *at != '\0'; at++)
		*at = (char) (*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
	for (size_t end = strlen(path); end > 0 && path[end - 1] == '/'; end--)
		path[end - 1] = '\0';
	port = get_part(parser, CURLUPART_PORT);
	url.host = host;
	url.authority = port ? pm_sprintf(arena, "%s:%s", host, port) : host;
	url.path = path;
	release_parser(parser);
	return url;
}

bool
pm_url_in_domain(const PmUrl *url, const char *domain)
{
	size_t host_length = strlen(url->host);
	size_t length = strlen(domain);

	return host_length > length && url->host[host_length - length - 1] == '.' &&
		   strcmp(url->host + host_length - length, domain) == 0;
}

bool
pm_url_has_domain(const PmUrl *url)
{
	return strchr(url->host, '.') != NULL && url->host[0] != '[' &&
		   url->host[strspn(url->host, "0123456789.")] != '\0';
}

bool
pm_url_is_loopback(const PmUrl *url)
{
	uint8_t address[4];

	return strcmp(url->host, "localhost") == 0 ||
		   strcmp(url->host, "[::1]") == 0 ||
		   (inet_pton(AF_INET, url->host, address) == 1 &&
			address[0] == IN_LOOPBACKNET);
}

char *
pm_url_text(PmArena *arena, const PmUrl *url, const char *path)
{
	return pm_sprintf(arena, "%s://%s%s%s", url->scheme, url->authority,
					  url->path, path);
}

char *
pm_url_encode(PmArena *arena, const char *text, PmEncoding encoding)
{
	static const char *const plain[] = {[PM_ENCODE_ALL] = "-_.~",
										[PM_ENCODE_PATH] = "-_.~/",
										[PM_ENCODE_FORM] = "-_.*"};
	char					*encoded = pm_alloc(arena, 3 * strlen(text) + 1);
	char					*out = encoded;

	for (const uint8_t *at = (const uint8_t *) text; *at != '\0'; at++)
	{
		if ((*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'z') ||
			(*at >= 'A' && *at <= 'Z') || strchr(plain[encoding], *at))
			*out++ = (char) *at;
		else if (*at == ' ' && encoding == PM_ENCODE_FORM)
			*out++ = '+';
		else
		{
			*out++ = '%';
			*out++ = "0123456789ABCDEF"[*at >> 4];
			*out++ = "0123456789ABCDEF"[*at & 15];
		}
	}
	*out = '\0';
	return encoded;
}

char *
pm_url_decode(PmArena *arena, const char *text, PmEncoding encoding)
{
	char *decoded = pm_alloc(arena, strlen(text) + 1);
	char *out = decoded;

	for (const char *at = text; *at != '\0'; at++)
	{
		if (*at != '%')
			*out++ =
				(char) (*at == '+' && encoding == PM_ENCODE_FORM ? ' ' : *at);
		else if (strspn(at + 1, "0123456789abcdefABCDEF") < 2 ||
				 strncmp(at, "%00", 3) == 0)
			return NULL;
		else
		{
			*out++ = (char) strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
			at += 2;
		}
	}
	*out = '\0';
	return decoded;
}

PmBuffer
pm_query(PmArena *arena)
{
	PmBuffer query = pm_buffer(arena);

	pm_buffer_printf(&query, "%s", "");
	return query;
}

void
pm_query_add(PmBuffer *query, const char *name, const char *value)
{
	if (value != NULL)
		pm_buffer_printf(query, "%s%s=%s", query->length > 0 ? "&" : "", name,
						 pm_url_encode(query->arena, value, PM_ENCODE_ALL));
}
