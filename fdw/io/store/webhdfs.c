/*
 * webhdfs.c
 *		Reads ranges, whole files and listings through WebHDFS or HttpFS.
 *
 * A name node answers a read with a redirect to a data node, while HttpFS sends
 * the bytes itself.  The redirect is followed once, exactly as it is written:
 * we add no credential to it.  If the data node fails, the name node is asked
 * for another.
 */
#include "io/store/hdfs.h"
#include "io/store/object_store.h"

/* A folder that Hadoop before 2.8 lists in one reply may be this long. */
#define MAX_REPLY_SIZE (64 * PM_MB)

/* At 1,000 entries a page, ten times what HDFS allows a folder by default. */
#define MAX_PAGES 10000

#define MAX_DATA_NODES	   4
#define DATA_NODE_ATTEMPTS 2

typedef enum Step
{
	STEP_STATUS, /* learn a file's size, for its tail */
	STEP_OPEN,
	STEP_DATA_NODE, /* follow the redirect */
	STEP_LIST_PAGE,
	STEP_LIST_ALL
} Step;

/* One request, through all its steps.  It lies in the HTTP call's arena. */
typedef struct Read
{
	PmNameCall call;
	PmRequest *request;
	Step	   step;

	/* Of a range or a tail: the bytes wanted, and how many this reply omits. */
	int64_t offset;
	int64_t length;
	int64_t skipped;
	int64_t file_size;

	const char *data_host; /* of the last redirect */
	const char *excluded;  /* hosts that have failed, with commas; or NULL */
	int			failed_data_nodes;

	const char *last_name; /* of the pages so far */
	int			nentries;
	int			npages;
} Read;

static bool
is_ranged(const Read *read)
{
	return read->request->kind == PM_REQUEST_RANGE ||
		   read->request->kind == PM_REQUEST_TAIL;
}

/* A data node that is tried again sends some bytes that we already have. */
static bool
take_bytes(void *argument, const PmReply *reply, PmBytes bytes)
{
	const Read *read = argument;
	PmRequest  *request = read->request;
	int64_t		start = read->skipped + reply->received;
	int64_t		end = start + (int64_t) bytes.length;

	if (reply->status != 200 || end > read->length ||
		reply->content_length > read->length - read->skipped)
		return false;
	pm_assert(start <= request->received);
	if (end > request->received)
	{
		memcpy(request->data + request->received,
			   bytes.data + (request->received - start),
			   end - request->received);
		pm_request_advance(request, end - request->received);
	}
	return true;
}

static void
add_number(PmBuffer *query, const char *name, int64_t number)
{
	pm_query_add(query, name, pm_sprintf(query->arena, "%" PRId64, number));
}

static void
prepare(PmHttpCall *http)
{
	static const char *const operations[] = {[STEP_STATUS] = "GETFILESTATUS",
											 [STEP_OPEN] = "OPEN",
											 [STEP_LIST_PAGE] =
												 "LISTSTATUS_BATCH",
											 [STEP_LIST_ALL] = "LISTSTATUS"};
	Read					*read = http->argument;
	PmBuffer				 query = pm_query(http->arena);

	if (http->attempts > 0)
		pm_request_repeat(read->request, true);
	if (read->step == STEP_DATA_NODE)
		return;
	pm_query_add(&query, "op", operations[read->step]);
	pm_query_add(&query, "startAfter", read->last_name);
	pm_query_add(&query, "excludedatanodes", read->excluded);
	http->message.max_body =
		read->step == STEP_OPEN ? read->length : MAX_REPLY_SIZE;
	if (read->step == STEP_OPEN && is_ranged(read))
	{
		/* A connection can break after the last byte; no range is empty. */
		read->skipped = pm_min(read->request->received, read->length - 1);
		add_number(&query, "offset", read->offset + read->skipped);
		add_number(&query, "length", read->length - read->skipped);
		http->message.sink = take_bytes;
	}
	pm_name_call_address(&read->call, read->request->object->path, &query);
}

static const char *
task_of(const Read *read)
{
	return pm_sprintf(read->call.http->arena, "read \"%s\"",
					  read->request->object->path);
}

/* Fails the request over a malformed reply.  The flaw is a sentence. */
static PmSequel
reject(const Read *read, const char *flaw)
{
	PmRequest *request = read->request;

	request->failure = (PmFailure){
		PM_ERROR_IO,
		pm_sprintf(request->arena, "could not %s: %s sent an invalid reply",
				   task_of(read), read->call.http->peer),
		flaw};
	return PM_END;
}

static PmSequel
take_status(Read *read, const json_t *document)
{
	json_t *size =
		json_object_get(json_object_get(document, "FileStatus"), "length");

	if (!json_is_integer(size) || json_integer_value(size) < 0)
		return reject(read, "It does not give the file's length.");
	read->file_size = json_integer_value(size);
	read->length = pm_min(read->length, read->file_size);
	read->offset = read->file_size - read->length;
	read->step = STEP_OPEN;
	if (read->length == 0)
		read->request->file_size = read->file_size;
	return read->length > 0 ? PM_ASK_AGAIN : PM_END;
}

static PmSequel
take_content(const Read *read, const PmReply *reply)
{
	PmRequest *request = read->request;

	if (request->kind == PM_REQUEST_TAIL)
	{
		if (request->received != read->length)
			return reject(read, "The file is shorter than its length.");
		request->file_size = read->file_size;
	}
	else if (request->kind == PM_REQUEST_WHOLE)
	{
		request->data = pm_request_room(request->arena, reply->received);
		if (reply->received > 0)
			memcpy(request->data, reply->body.data, reply->received);
		request->received = request->file_size = reply->received;
	}
	return PM_END;
}

/* A file that is listed gives one entry, without a name. */
static bool
add_entry(PmRequest *request, const json_t *status)
{
	const char *name = json_string_value(json_object_get(status, "pathSuffix"));
	const char *type = json_string_value(json_object_get(status, "type"));

	if (name == NULL || type == NULL || strchr(name, '/') != NULL ||
		pm_is_one_of(name, PM_STRINGS(".", "..")))
		return false;
	if (*name != '\0')
	{
		PmFolderEntry entry = {pm_strdup(request->arena, name),
							   strcmp(type, "DIRECTORY") == 0};

		*PM_PUSH(request->arena, request->entries) = entry;
	}
	return true;
}

static PmSequel
take_listing(Read *read, json_t *document)
{
	PmRequest  *request = read->request;
	json_t	   *page = json_object_get(document, "DirectoryListing");
	json_t	   *remaining = json_object_get(page, "remainingEntries");
	json_t	   *statuses;
	const char *last;

	if (read->step == STEP_LIST_PAGE)
		document = json_object_get(page, "partialListing");
	statuses = json_object_get(json_object_get(document, "FileStatuses"),
							   "FileStatus");
	if (!json_is_array(statuses) ||
		(read->step == STEP_LIST_PAGE && !json_is_integer(remaining)))
		return reject(read, "It is not a listing.");
	request->entries.count = read->nentries;
	for (size_t i = 0; i < json_array_size(statuses); i++)
	{
		if (!add_entry(request, json_array_get(statuses, i)))
			return reject(read, "An entry lacks a plain name or a type.");
	}
	request->received += read->call.http->reply->received;
	if (json_integer_value(remaining) <= 0)
		return PM_END;

	last = request->entries.count > read->nentries
			   ? request->entries.items[request->entries.count - 1].name
			   : NULL;
	if (last == NULL || strcmp(last, pm_either(read->last_name, "")) == 0 ||
		++read->npages == MAX_PAGES)
		return reject(read, "Its pages do not end.");
	read->last_name = last;
	read->nentries = request->entries.count;
	pm_request_repeat(request, false);
	return PM_ASK_AGAIN;
}

static PmSequel
take_success(Read *read, const PmReply *reply)
{
	PmArena *scratch;
	json_t	*document;
	PmSequel sequel;

	if (read->step == STEP_OPEN || read->step == STEP_DATA_NODE)
		return take_content(read, reply);
	scratch = pm_arena_create(read->call.http->arena, "paimon_fdw HDFS reply");
	document = pm_json_try_parse(scratch, reply->body);
	sequel = read->step == STEP_STATUS ? take_status(read, document)
									   : take_listing(read, document);
	pm_arena_delete(scratch);
	return sequel;
}

/* The address holds our token, so it may not lead from TLS to plain HTTP. */
static PmSequel
take_redirect(Read *read, const PmReply *reply)
{
	PmHttpCall *http = read->call.http;
	const char *url =
		pm_either(pm_reply_header(http->arena, reply, "Location"), "");
	const char *host;
	const char *api;
	size_t		length;

	if (!pm_starts_with(url, "https://") && !pm_starts_with(url, "http://"))
		return reject(read, "It redirects to no HTTP address.");
	if (pm_starts_with(http->message.url, "https://") &&
		pm_starts_with(url, "http://"))
		return reject(read, "It redirects from HTTPS to plain HTTP.");
	host = strstr(url, "//") + 2;
	length = strspn(host, PM_LETTERS_AND_DIGITS ".-_:[]");
	api = strstr(host, "/webhdfs/v1/");
	if (length == 0 || host[length] != '/' || api == NULL ||
		api > host + strcspn(host, "?#"))
		return reject(read, "It redirects to something other than WebHDFS.");
	read->data_host =
		pm_bytes_cstring(http->arena, pm_bytes(host, strcspn(host, ":/")));
	read->step = STEP_DATA_NODE;
	http->peer =
		pm_sprintf(http->arena, "data node \"%.*s\"", (int) length, host);
	http->message.url = url;
	http->max_attempts = DATA_NODE_ATTEMPTS;
	return PM_ASK_AGAIN;
}

/* A data node reports trouble such as a lost block in an IOException. */
static bool
try_another_data_node(Read *read)
{
	if ((!pm_name_call_is_down(&read->call) &&
		 !pm_name_call_threw(&read->call, "IOException") &&
		 !pm_name_call_threw(&read->call, "StandbyException")) ||
		++read->failed_data_nodes == MAX_DATA_NODES)
		return false;
	read->excluded = read->excluded
						 ? pm_sprintf(read->call.http->arena, "%s,%s",
									  read->excluded, read->data_host)
						 : read->data_host;
	read->step = STEP_OPEN;
	return true;
}

/* Changes the request, if that might cure a refusal. */
static bool
amend(Read *read, const PmReply *reply)
{
	if (read->step == STEP_DATA_NODE)
		return try_another_data_node(read);
	if (reply->fault != PM_FAULT_NONE)
		return false;

	/* The hosts that failed may be the only ones that have the block. */
	if (read->excluded != NULL)
		read->excluded = NULL;
	else if (read->step == STEP_LIST_PAGE && read->npages == 0 &&
			 reply->status == 400)
		read->step = STEP_LIST_ALL;
	else
		return false;
	return true;
}

static PmSequel
take_refusal(Read *read, const PmReply *reply)
{
	PmRequest *request = read->request;

	if (request->kind == PM_REQUEST_RANGE &&
		pm_name_call_is_past_end(&read->call))
		return PM_END;
	if (pm_name_call_threw(&read->call, "FileNotFoundException") &&
		read->npages == 0)
	{
		request->missing = true;
		return PM_END;
	}
	if (request->remedies == 0 && pm_name_call_replace_token(&read->call))
	{
		request->remedies = 1;
		return PM_START_OVER;
	}
	if (amend(read, reply))
	{
		pm_request_repeat(request, true);
		return PM_ASK_AGAIN;
	}
	request->failure =
		pm_name_call_failure(request->arena, &read->call, task_of(read));
	if (read->step == STEP_DATA_NODE && reply->fault == PM_FAULT_UNREACHABLE)
		request->failure.hint =
			"The database's host must reach every data node by the name that it has in HDFS. Otherwise, read through an HttpFS gateway.";
	if (reply->fault == PM_FAULT_WRONG_RANGE)
		request->failure.hint =
			"A proxy before HDFS must pass on the parameters \"offset\" and \"length\".";
	return PM_END;
}

static PmSequel
take_reply(Read *read, const PmReply *reply)
{
	if (reply->fault == PM_FAULT_TOO_LARGE &&
		read->request->kind == PM_REQUEST_WHOLE)
	{
		read->request->file_size = read->length + 1;
		return PM_END;
	}
	if (reply->fault == PM_FAULT_NONE && reply->status == 200)
		return take_success(read, reply);
	if (reply->fault == PM_FAULT_NONE && reply->status == 307 &&
		read->step == STEP_OPEN)
		return take_redirect(read, reply);
	return take_refusal(read, reply);
}

static void
finish(PmHttpCall *http)
{
	Read *read = http->argument;

	if (read->step != STEP_DATA_NODE && pm_name_call_fail_over(&read->call))
		pm_request_repeat(read->request, true);
	else
		pm_request_go_on(read->request, take_reply(read, http->reply));
}

void
pm_webhdfs_start(const PmStore *store, PmRequest *request)
{
	PmNameCall call =
		pm_name_call_create(request->arena, store, request->object->path);
	PmHttpCall *http = call.http;
	Read	   *read = pm_new(http->arena, Read);

	read->call = call;
	read->request = request;
	read->step = request->kind == PM_REQUEST_LISTING ? STEP_LIST_PAGE
				 : request->kind == PM_REQUEST_TAIL	 ? STEP_STATUS
													 : STEP_OPEN;
	read->offset = request->offset;
	read->length = request->length;
	http->prepare = prepare;
	http->finish = finish;
	http->argument = http->message.argument = read;
	pm_request_send(request, http);
}
