/*
 * reply.c
 *		Reads the few headers of an HTTP reply that matter, and keeps its body.
 */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "io/http/reply.h"

void
pm_reply_begin(PmReply *reply)
{
	reply->content_length = reply->total_size = -1;
	reply->range_first = reply->range_last = -1;
	reply->retry_after = 0;
	reply->bucket_region[0] = '\0';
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
	else if (skip_words(&at, "x-amz-bucket-region:"))
		snprintf(reply->bucket_region, sizeof(reply->bucket_region), "%.*s",
				 (int) strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789-"), at);
	else if (skip_words(&at, "content-range:") && skip_words(&at, "bytes"))
	{
		reply->range_first = take_number(&at);
		reply->range_last = skip_words(&at, "-") ? take_number(&at) : -1;
		reply->total_size = skip_words(&at, "/") ? take_number(&at) : -1;
	}
}

bool
pm_reply_collect(PmReply *reply, PmBytes bytes)
{
	PmBytes *body = &reply->body;
	uint8_t *room = (uint8_t *) body->data;

	if (body->length + bytes.length >= reply->capacity)
	{
		size_t capacity = 2 * (body->length + bytes.length) + 1;

		if ((room = realloc(room, capacity)) == NULL)
			return false;
		body->data = room;
		reply->capacity = capacity;
	}
	memcpy(room + body->length, bytes.data, bytes.length);
	body->length += bytes.length;
	room[body->length] = '\0';
	return true;
}
