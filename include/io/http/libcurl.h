/*
 * libcurl.h
 *		libcurl's functions, from a library that is loaded on first use.
 *
 * Loading it and all that it links takes about 3 ms, which a backend that reads
 * only local files should not pay.
 */
#ifndef PM_IO_HTTP_LIBCURL_H
#define PM_IO_HTTP_LIBCURL_H

#include <curl/curl.h>

#include "io/library.h"

#define PM_CURL_FUNCTIONS(each) \
	each(easy_cleanup); \
	each(easy_getinfo); \
	each(easy_init); \
	each(easy_setopt); \
	each(easy_strerror); \
	each(free); \
	each(global_init); \
	each(multi_add_handle); \
	each(multi_info_read); \
	each(multi_init); \
	each(multi_remove_handle); \
	each(multi_setopt); \
	each(multi_socket_action); \
	each(share_init); \
	each(share_setopt); \
	each(slist_append); \
	each(slist_free_all); \
	each(url); \
	each(url_cleanup); \
	each(url_get); \
	each(url_set); \
	each(version_info)

#define PM_CURL_MEMBER(name) __typeof__(curl_##name) *(name)

/* Each is named as in libcurl, without the prefix. */
typedef struct PmCurl
{
	PM_CURL_FUNCTIONS(PM_CURL_MEMBER);
} PmCurl;

extern PmLibrary pm_libcurl;

/* To be called through only after loading that. */
extern PmCurl pm_curl;

#endif
