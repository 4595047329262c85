/*
 * libcurl.c
 *		Loads libcurl when a store or a catalog first needs it.
 */
#include "io/http/libcurl.h"

#define FIND(name) (pm_curl.name = pm_library_function(library, "curl_" #name))

PmCurl pm_curl;

static void
find_functions(PmLibrary *library)
{
	PM_CURL_FUNCTIONS(FIND);
}

PmLibrary pm_libcurl = {
	"libcurl.so.4",
	"Object stores and REST catalogs need libcurl on the database's host.",
	find_functions};
