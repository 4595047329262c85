/*
 * reply.c
 *		Keeps an HTTP reply's headers and body.
 */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "io/http/reply.h"

#define MAX_HEADERS_SIZE (64 * PM_KB)

void
pm_reply_begin(PmReply *reply)
{
	reply->content_length = reply->total_size = -1;
	reply->range_first = reply->range_last = -1;
	reply->retry_after = 0;
	reply->headers.length = 0;
}

/* Adds to malloc's memory, and keeps a NUL after it. */
static bool
append(PmBytes *kept, size_t *capacity, PmBytes bytes)
{
	uint8_t *room = (uint8_t *) kept->data;

	if (kept->length + bytes.length >= *capacity)
	{
		size_t larger = 2 * (kept->length + bytes.length) + 1;

		if ((room = realloc(room, larger)) == NULL)
			return false;
		kept->data = room;
		*capacity = larger;
	}
	memcpy(room + kept->length, bytes.data, bytes.length);
	kept->length += bytes.length;
	room[kept->length] = '\0';
	return true;
}

/* Steps past some words, in any case, and the blanks that follow them. */
static bool
skip_words(const char **at, const char *words)
{
	if (strncasecmp(*at, words, strlen(words)) != 0)
		return false;
	*at += strlen(words);
	*at += strspn(*at, " \t");
	return true;
}

/* Steps past a number.  Gives -1 if there is none, or it is absurd. */
static int64_t
take_number(const char **at)
{
	size_t	digits = strspn(*at, "0123456789");
	int64_t number = digits > 0 && digits <= 18 ? strtoll(*at, NULL, 10) : -1;

	*at += digits;
	return number;
}

void
pm_reply_read_header(PmReply *reply, PmBytes header)
{
	char		line[128];
	const char *at = line;

	if (reply->headers.length + header.length <= MAX_HEADERS_SIZE)
		(void) append(&reply->headers, &reply->headers_capacity, header);
	snprintf(line, sizeof(line), "%.*s", (int) header.length, header.data);
	if (skip_words(&at, "HTTP/"))
	{
		pm_reply_begin(reply);
		at += strspn(at, "0123456789.");
		at += strspn(at, " ");
		reply->status = (int) (take_number(&at) % 1000);
	}
	else if (skip_words(&at, "content-length:"))
		reply->content_length = take_number(&at);
	else if (skip_words(&at, "retry-after:"))
		reply->retry_after = take_number(&at);
	else if (skip_words(&at, "content-range:") && skip_words(&at, "bytes"))
	{
		reply->range_first = take_number(&at);
		reply->range_last = skip_words(&at, "-") ? take_number(&at) : -1;
		reply->total_size = skip_words(&at, "/") ? take_number(&at) : -1;
	}
}

char *
pm_reply_header(PmArena *arena, const PmReply *reply, const char *name)
{
	const char *at =
		reply->headers.length > 0 ? (const char *) reply->headers.data : "";

	while (*at != '\0')
	{
		if (skip_words(&at, name) && skip_words(&at, ":"))
			return pm_bytes_cstring(arena, pm_bytes(at, strcspn(at, "\r\n")));
		at += strcspn(at, "\n");
		at += *at == '\n';
	}
	return NULL;
}

bool
pm_reply_collect(PmReply *reply, PmBytes bytes)
{
	return append(&reply->body, &reply->capacity, bytes);
}

void
pm_reply_free(PmReply *reply)
{
	free((void *) reply->body.data);
	free((void *) reply->headers.data);
}
