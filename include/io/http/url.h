/*
 * url.h
 *		HTTP addresses, and the encoding that keeps names from changing them.
 */
#ifndef PM_IO_HTTP_URL_H
#define PM_IO_HTTP_URL_H

#include "base/buffer.h"

typedef struct PmUrl
{
	const char *scheme;	   /* http or https */
	const char *host;	   /* in lower case */
	const char *authority; /* the host, and any unusual port */
	const char *path;	   /* encoded, without a trailing slash; may be empty */
} PmUrl;

/*
 * Parses an address, which is https if it has no scheme.  Raises, naming the
 * option that it came from, unless it has only a host, a port and a path.
 */
extern PmUrl pm_url_parse(PmArena *arena, const char *text, const char *option);

/* Is the host below that domain? */
extern bool pm_url_in_domain(const PmUrl *url, const char *domain);

/* Is the host a name with a domain, rather than a number or a single label? */
extern bool pm_url_has_domain(const PmUrl *url);

/* Is the host the database's own, by its loopback address or name? */
extern bool pm_url_is_loopback(const PmUrl *url);

/* The address as text, followed by a path that is encoded already. */
extern char *pm_url_text(PmArena *arena, const PmUrl *url, const char *path);

typedef enum PmEncoding
{
	PM_ENCODE_ALL,	/* all but the unreserved characters of RFC 3986 */
	PM_ENCODE_PATH, /* the same, but slashes stay */
	PM_ENCODE_FORM	/* as Java's URLEncoder does */
} PmEncoding;

extern char *pm_url_encode(PmArena *arena, const char *text,
						   PmEncoding encoding);

/* Undoes an encoding.  Returns NULL for a bad escape, or one of a NUL. */
extern char *pm_url_decode(PmArena *arena, const char *text,
						   PmEncoding encoding);

/* An empty query or form, whose data is a string from the start. */
extern PmBuffer pm_query(PmArena *arena);

/* Appends "name=value", encoded, to a query.  Does nothing for a NULL value. */
extern void pm_query_add(PmBuffer *query, const char *name, const char *value);

#endif
