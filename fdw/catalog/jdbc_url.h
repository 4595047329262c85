/*
 * jdbc_url.h
 *		A URL of PostgreSQL's JDBC driver, in libpq's terms.
 */
#ifndef PM_CATALOG_JDBC_URL_H
#define PM_CATALOG_JDBC_URL_H

#include "catalog/connection.h"

typedef struct PmJdbcUrl
{
	PmHosts		hosts;
	PmOptions	keywords;	 /* of libpq, but for the host and the port */
	const char *search_path; /* or NULL */
} PmJdbcUrl;

/* Raises if it is malformed, holds credentials, or cannot be honored. */
extern PmJdbcUrl pm_jdbc_url_parse(PmArena *arena, const char *text);

#endif
