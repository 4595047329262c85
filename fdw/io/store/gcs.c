/*
 * gcs.c
 *		The driver for Google Cloud Storage.
 *
 * A path is gs://bucket/name.  Requests go to the JSON API, except with HMAC
 * keys, which only the store's imitation of S3 accepts.
 */
#include "io/auth/oauth.h"
#include "io/auth/sign.h"
#include "io/store/object_write.h"
#include "io/store/s3.h"

#define USUAL_ENDPOINT "storage.googleapis.com"

static const PmOptionSpec options[] = {
	{"gcs_token_endpoint", PM_ON_SERVER, PM_OPTION_URL},
	{"billing_project", PM_ON_SERVER, PM_OPTION_LINE},
	{"service_account_key", PM_ON_MAPPING, PM_OPTION_DOCUMENT},
	{0},
};

static const char *
gcs_parse_root(PmBuffer *path, const char *scheme, const char *rest)
{
	PmBytes bucket = pm_parse_bucket(scheme, rest);

	pm_buffer_printf(path, "gs://%.*s", (int) bucket.length, bucket.data);
	return (const char *) bucket.data + bucket.length;
}

static const PmCredentialSource *
gcs_source(const char *root)
{
	(void) root;
	return &pm_google_credentials;
}

static PmEndpoint
gcs_locate(PmArena *arena, const PmStore *store, const char *root, json_t *lent)
{
	(void) root;
	(void) lent;
	return (PmEndpoint){
		pm_url_parse(
			arena,
			pm_either(pm_store_endpoint(store, &pm_gcs_driver), USUAL_ENDPOINT),
			"endpoint"),
		"auto", true};
}

static bool
has_hmac_keys(const PmExchange *exchange)
{
	return exchange->credentials.key_id != NULL;
}

/* Adds the parameters of a request, and returns its path. */
static const char *
json_resource(const PmExchange *exchange, PmBuffer *query)
{
	PmArena	   *arena = exchange->call->arena;
	const char *objects =
		pm_sprintf(arena, "/storage/v1/b/%s/o", exchange->bucket);

	switch (exchange->operation)
	{
		case PM_OPERATION_LIST:
			pm_query_add(query, "delimiter", "/");
			pm_query_add(query, "fields", "items(name),prefixes,nextPageToken");
			pm_query_add(query, "pageToken", exchange->page_token);
			pm_query_add(query, "prefix", exchange->key);
			return objects;
		case PM_OPERATION_READ:
		case PM_OPERATION_DELETE:
			pm_query_add(query, "alt",
						 exchange->operation == PM_OPERATION_READ ? "media"
																  : NULL);
			return pm_sprintf(
				arena, "%s/%s", objects,
				pm_url_encode(arena, exchange->key, PM_ENCODE_ALL));
		case PM_OPERATION_PUT:
		case PM_OPERATION_CREATE:
			exchange->call->message.method = "POST";
			pm_query_add(query, "ifGenerationMatch",
						 exchange->operation == PM_OPERATION_CREATE ? "0"
																	: NULL);
			pm_query_add(query, "name", exchange->key);
			pm_query_add(query, "uploadType",
						 exchange->operation == PM_OPERATION_CREATE
							 ? "multipart"
							 : "media");
			break;
		case PM_OPERATION_UPLOAD:
			/* A part would otherwise be acknowledged with the status 308. */
			pm_http_header(exchange->call, "X-GUploader-No-308", "yes");
			pm_buffer_printf(query, "%s", exchange->query);
			break;
	}
	return pm_sprintf(arena, "/upload%s", objects);
}

static void
gcs_address(PmExchange *exchange)
{
	PmHttpCall *call = exchange->call;
	PmBuffer	query = pm_query(call->arena);
	const char *path;

	if (has_hmac_keys(exchange))
	{
		pm_s3_address(exchange);
		return;
	}
	path = json_resource(exchange, &query);
	pm_query_add(&query, "userProject",
				 pm_store_option(exchange->store, "billing_project"));
	call->message.url =
		pm_url_text(call->arena, &exchange->endpoint.url,
					pm_sprintf(call->arena, "%s%s%s", path,
							   query.length > 0 ? "?" : "", query.data));
	if (exchange->credentials.token != NULL)
		pm_sign_bearer(call, exchange->credentials.token);
}

static PmListingPage
gcs_read_page(PmArena *arena, const PmExchange *exchange, PmBytes body)
{
	const json_t *reply;
	const json_t *items;
	const json_t *prefixes;
	PmListingPage page = {0};

	if (has_hmac_keys(exchange))
		return pm_s3_read_page(arena, exchange, body);
	reply = pm_json_try_parse(arena, body);
	items = json_object_get(reply, "items");
	prefixes = json_object_get(reply, "prefixes");
	for (size_t i = 0; i < json_array_size(items); i++)
		*PM_PUSH(arena, page.keys) = json_string_value(
			json_object_get(json_array_get(items, i), "name"));
	for (size_t i = 0; i < json_array_size(prefixes); i++)
		*PM_PUSH(arena, page.keys) =
			json_string_value(json_array_get(prefixes, i));
	for (int i = 0; i < page.keys.count; i++)
	{
		if (page.keys.items[i] == NULL)
			return (PmListingPage){.flaw = "An object has no name."};
	}
	if (!json_is_object(reply))
		return (PmListingPage){.flaw = "The reply is not a JSON object."};
	if (json_string_length(json_object_get(reply, "nextPageToken")) > 0)
		page.next_token =
			json_string_value(json_object_get(reply, "nextPageToken"));
	return page;
}

/* A download is refused in plain text, and any other request in JSON. */
static PmRefusal
gcs_read_refusal(const PmExchange *exchange)
{
	PmArena		  *arena = exchange->call->arena;
	const PmReply *reply = exchange->call->reply;
	const json_t  *error;
	PmRefusal	   refusal = {0};

	if (has_hmac_keys(exchange))
		return pm_s3_read_refusal(exchange);
	error = json_object_get(pm_json_try_parse(arena, reply->body), "error");
	refusal.words =
		pm_either(json_string_value(json_object_get(error, "message")),
				  pm_bytes_cstring(arena, reply->body));
	if (reply->status == 404 &&
		(exchange->operation == PM_OPERATION_LIST ||
		 strstr(refusal.words, "bucket does not exist")))
		refusal.failure = pm_failure_no_bucket(exchange);
	else if (reply->status == 404)
		refusal.kind = PM_REFUSAL_MISSING;
	else if (reply->status == 412)
		refusal.kind = PM_REFUSAL_EXISTS;
	else if (reply->status == 401 && exchange->credentials.token != NULL)
	{
		refusal.kind = PM_REFUSAL_STALE;
		refusal.failure = pm_failure_credentials(
			"access token was rejected by the object store",
			"Check that the account still exists, and that \"endpoint\" names the right store.");
	}
	else if (reply->status == 400 &&
			 strcasestr(refusal.words, "requester pays"))
		refusal.failure = pm_failure_denied(
			"A Requester Pays bucket needs the server option \"billing_project\".");
	else if (reply->status == 401 || reply->status == 403)
		refusal.failure = pm_failure_denied(
			"The identity needs the role Storage Object Viewer on the bucket, or to write, Storage Object User.");
	return refusal;
}

/*
 * Emulators honor a condition only on the form that Google's own clients send.
 */
static PmBytes
gcs_wrap_create(const PmExchange *exchange, PmBytes content,
				const char **content_type)
{
	PmArena	   *arena = exchange->call->arena;
	const char *boundary = pm_sign_nonce(arena);
	PmBuffer	body = pm_buffer(arena);

	if (has_hmac_keys(exchange))
		return content;
	pm_buffer_printf(
		&body, "--%s\r\nContent-Type: application/json\r\n\r\n%s\r\n", boundary,
		pm_json_text(arena, pm_json_pack(arena, "{ss}", "name", exchange->key))
			.data);
	pm_buffer_printf(&body, "--%s\r\nContent-Type: %s\r\n\r\n", boundary,
					 *content_type);
	pm_buffer_append(&body, content.data, content.length);
	pm_buffer_printf(&body, "\r\n--%s--\r\n", boundary);
	*content_type =
		pm_sprintf(arena, "multipart/related; boundary=%s", boundary);
	return pm_buffer_bytes(&body);
}

/* The session's address is a URL, but only its query is ours to follow. */
static const char *
begin_resumable(const PmUpload *upload)
{
	PmBuffer	query = pm_query(upload->arena);
	PmExchange *exchange;
	const char *session;

	pm_query_add(&query, "name",
				 upload->path + pm_path_root(upload->path).length + 1);
	pm_query_add(&query, "uploadType", "resumable");
	exchange = pm_object_upload_step(
		upload,
		(PmWriteRequest){.method = "POST", .query = (const char *) query.data});
	session =
		strchr(pm_either(pm_reply_header(upload->arena, exchange->call->reply,
										 "Location"),
						 ""),
			   '?');
	if (session == NULL)
		pm_object_report_bad_upload(exchange, "upload session");
	pm_arena_delete(exchange->call->arena);
	return session + 1;
}

/* A session that is never completed expires by itself, and costs nothing. */
static void
write_resumable(PmUpload *upload, bool is_last)
{
	int64_t		end = upload->written + (int64_t) upload->part.length;
	const char *range = pm_sprintf(
		upload->arena, "bytes %" PRId64 "-%" PRId64 "/%s", upload->written,
		end - 1, is_last ? pm_sprintf(upload->arena, "%" PRId64, end) : "*");
	PmExchange *exchange;
	PmHttpCall *call;

	if (upload->written == 0)
		upload->driver_state = (void *) begin_resumable(upload);
	exchange = pm_object_upload_step(
		upload, (PmWriteRequest){.query = upload->driver_state,
								 .content_range = range,
								 .body = pm_buffer_bytes(&upload->part)});
	call = exchange->call;

	/* The store may keep less than it was sent, and then says so. */
	if (is_last
			? pm_reply_header(call->arena, call->reply,
							  "X-Http-Status-Code-Override") != NULL
			: strcmp(
				  pm_either(pm_reply_header(call->arena, call->reply, "Range"),
							""),
				  pm_sprintf(call->arena, "bytes=0-%" PRId64, end - 1)) != 0)
		pm_object_report_bad_upload(exchange, "receipt for a part");
	pm_arena_delete(call->arena);
}

static void
gcs_write_part(PmUpload *upload, bool is_last)
{
	PmExchange *unsent = pm_exchange_create(upload->arena, upload->store,
											upload->path, PM_OPERATION_UPLOAD);
	bool		speaks_s3 = has_hmac_keys(unsent);

	pm_arena_delete(unsent->call->arena);
	if (speaks_s3)
		pm_s3_write_part(upload, is_last);
	else
		write_resumable(upload, is_last);
}

static const PmProtocol protocol = {
	.source = gcs_source,
	.locate = gcs_locate,
	.address = gcs_address,
	.read_page = gcs_read_page,
	.read_refusal = gcs_read_refusal,
	.wrap_create = gcs_wrap_create,
	.write_part = gcs_write_part,
};

const PmDriver pm_gcs_driver = {
	.schemes = PM_STRINGS("gs"),
	.options = options,
	.parse_root = gcs_parse_root,
	.sends_tokens = true,
	PM_OBJECT_STORE_METHODS(&protocol),
};
