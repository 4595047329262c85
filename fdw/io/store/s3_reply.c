/*
 * s3_reply.c
 *		Reads an object store's listings and refusals, and checks its ranges.
 */
#include <strings.h>

#include "io/store/s3.h"
#include "io/http/xml.h"

/* At 1,000 keys a page, more than any folder of a warehouse holds. */
#define MAX_PAGES 10000

bool
pm_s3_range_fits(const PmReply *reply, int64_t first, int64_t end)
{
	int64_t last =
		(reply->total_size >= 0 ? pm_min(end, reply->total_size) : end) - 1;

	/* A store may send a whole file that the range covers as just that. */
	if (reply->status == 200)
		return first == 0 && reply->content_length >= 0 &&
			   reply->content_length <= end;
	return reply->status == 206 && reply->range_first == first &&
		   reply->range_last == last &&
		   (reply->content_length < 0 ||
			reply->content_length == last - first + 1);
}

static bool
is_element(const PmXmlElement *element, const char *parent, const char *name)
{
	return strcmp(element->name, name) == 0 &&
		   strcmp(element->parent, parent) == 0;
}

/* Skips the empty object that some tools leave to mark the folder itself. */
static void
add_entry(const PmS3Exchange *exchange, const char *key)
{
	PmRequest	 *request = exchange->request;
	size_t		  skipped = strlen(exchange->prefix);
	PmBytes		  name;
	PmFolderEntry entry;

	if (strncmp(key, exchange->prefix, skipped) != 0)
		return;
	name = pm_bytes(key + skipped, strcspn(key + skipped, "/"));
	if (name.length <= 2 && strspn(key + skipped, ".") == name.length)
		return;
	entry.name = pm_bytes_cstring(request->arena, name);
	entry.is_folder = name.data[name.length] == '/';
	*PM_PUSH(request->arena, request->entries) = entry;
}

static const char *
fail_listing(const PmS3Exchange *exchange, const char *detail)
{
	PmRequest *request = exchange->request;

	request->failure = (PmFailure){
		PM_ERROR_IO,
		pm_sprintf(request->arena, "%s sent an invalid listing of \"%s\"",
				   exchange->call->peer, request->object->path),
		detail,
		"Check that the server option \"endpoint\" names the store's S3 interface, and \"path_style\"."};
	return NULL;
}

const char *
pm_s3_read_page(PmS3Exchange *exchange, PmBytes page)
{
	PmArena *scratch =
		pm_arena_create(exchange->call->arena, "paimon_fdw listing");
	PmXml		xml = pm_xml_parse(scratch, page);
	const char *truncated = pm_xml_text(&xml, "IsTruncated");
	const char *token = pm_xml_text(&xml, "NextContinuationToken");

	if (xml.count == 0 || !is_element(&xml.elements[0], "", "ListBucketResult"))
		return fail_listing(exchange, "The reply is not a ListBucketResult.");
	exchange->request->entries.count = exchange->nentries;
	for (int i = 0; i < xml.count; i++)
	{
		if (is_element(&xml.elements[i], "Contents", "Key") ||
			is_element(&xml.elements[i], "CommonPrefixes", "Prefix"))
			add_entry(exchange, xml.elements[i].text);
	}
	if (truncated == NULL || strcmp(truncated, "true") != 0)
		return NULL;
	if (token == NULL || *token == '\0')
		return fail_listing(exchange,
							"It is truncated, but has no continuation token.");
	if (++exchange->npages == MAX_PAGES ||
		(exchange->page_token != NULL &&
		 strcmp(token, exchange->page_token) == 0))
		return fail_listing(exchange, "Its pages do not end.");
	token = pm_strdup(exchange->call->arena, token);
	exchange->nentries = exchange->request->entries.count;
	pm_arena_delete(scratch);
	return token;
}

/* What a store said when it refused. */
typedef struct Refusal
{
	int			status;
	const char *code; /* these two may be empty */
	const char *message;
	const char *region; /* the bucket's, or NULL */
} Refusal;

static Refusal
parse_refusal(const PmS3Exchange *exchange)
{
	const PmReply *reply = exchange->call->reply;
	PmXml		   xml = pm_xml_parse(exchange->call->arena, reply->body);
	const char	  *code = pm_xml_text(&xml, "Code");
	const char	  *message = pm_xml_text(&xml, "Message");
	const char	  *region = reply->bucket_region[0] ? reply->bucket_region
													: pm_xml_text(&xml, "Region");

	if (region != NULL &&
		(*region == '\0' || strlen(region) >= sizeof(reply->bucket_region) ||
		 region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")] !=
			 '\0'))
		region = NULL;
	return (Refusal){reply->status, code ? code : "", message ? message : "",
					 region};
}

/* Is the code one of these, which have spaces before, between and after them?
 */
static bool
code_in(const PmS3Exchange *exchange, const Refusal *refusal, const char *codes)
{
	return strstr(codes, pm_sprintf(exchange->call->arena, " %s ",
									refusal->code)) != NULL;
}

/* MinIO and OSS say it only in words. */
static bool
is_expiry(const PmS3Exchange *exchange, const Refusal *refusal)
{
	return refusal->status / 100 == 4 &&
		   (code_in(
				exchange, refusal,
				" ExpiredToken TokenRefreshRequired SecurityTokenExpired ") ||
			(exchange->credentials.token != NULL &&
			 strcasestr(refusal->message, "expired")));
}

bool
pm_s3_is_expiry(const PmS3Exchange *exchange)
{
	int		status = exchange->call->reply->status;
	Refusal refusal;

	if (status != 400 && status != 401 && status != 403)
		return false;
	refusal = parse_refusal(exchange);
	return is_expiry(exchange, &refusal) ||
		   code_in(exchange, &refusal,
				   " InvalidAccessKeyId InvalidToken InvalidTokenId ");
}

static bool
is_wrong_region(const PmS3Exchange *exchange, const Refusal *refusal)
{
	if (refusal->region != NULL &&
		strcmp(refusal->region, exchange->region) != 0)
		return refusal->status / 100 == 3 || refusal->status == 400;
	return code_in(
			   exchange, refusal,
			   " PermanentRedirect InvalidRegion IllegalLocationConstraintException ") ||
		   (refusal->status == 400 && strcasestr(refusal->message, "region")) ||
		   strstr(refusal->message, "specified endpoint");
}

static PmFailure
describe_credentials(const PmS3Exchange *exchange, const Refusal *refusal)
{
	PmFailure failure = {.code = PM_ERROR_CREDENTIALS};

	if (is_expiry(exchange, refusal))
	{
		failure.message = "credentials have expired";
		failure.hint =
			"Give the user mapping a new \"session_token\", or use \"role_arn\" or the server's identity, which are renewed.";
	}
	else if (code_in(exchange, refusal, " InvalidAccessKeyId "))
	{
		failure.message = "access key is not known to the object store";
		failure.hint =
			"Check \"access_key_id\" in the user mapping, and that \"endpoint\" names the right store.";
	}
	else if (code_in(exchange, refusal, " SignatureDoesNotMatch "))
	{
		failure.message = "secret key was rejected by the object store";
		failure.hint =
			"Check \"secret_access_key\" in the user mapping, and that no proxy alters requests.";
	}
	else if (code_in(exchange, refusal,
					 " InvalidToken InvalidTokenId InvalidSecurityToken "))
	{
		failure.message = "session token was rejected by the object store";
		failure.hint =
			"Check \"session_token\" in the user mapping; it belongs to one access key.";
	}
	else if (code_in(exchange, refusal, " RequestTimeTooSkewed "))
	{
		failure.message = "clock differs too much from the object store's";
		failure.hint = "Synchronize the clock of the database's host.";
	}
	return failure;
}

/* The message says only why; the caller puts the path before it. */
static PmFailure
describe(const PmS3Exchange *exchange, const Refusal *refusal)
{
	PmArena	 *arena = exchange->request->arena;
	PmFailure failure = describe_credentials(exchange, refusal);

	if (is_wrong_region(exchange, refusal))
		return (PmFailure){
			PM_ERROR_INVALID_OPTION,
			pm_sprintf(arena, "bucket \"%s\" is not in region \"%s\"",
					   exchange->bucket, exchange->region),
			NULL,
			refusal->region
				? pm_sprintf(arena, "Set the server option \"region\" to '%s'.",
							 refusal->region)
				: "Set the server options \"region\" and \"endpoint\" to the bucket's."};
	if (failure.message != NULL)
		return failure;
	if (code_in(exchange, refusal, " NoSuchBucket InvalidBucketName "))
		return (PmFailure){
			PM_ERROR_NO_OBJECT,
			pm_sprintf(arena, "bucket \"%s\" does not exist", exchange->bucket),
			NULL,
			"Check the bucket's name, and the server options \"endpoint\" and \"path_style\"."};
	if (refusal->status / 100 == 3)
		return (PmFailure){
			PM_ERROR_CONNECTION, "object store redirected the request", NULL,
			"Redirects are not followed. Set the server option \"endpoint\" to the final address."};
	if (code_in(exchange, refusal, " InvalidObjectState "))
		return (PmFailure){
			PM_ERROR_IO, "object is archived", NULL,
			"Restore it, and exempt the warehouse from lifecycle rules that archive objects."};
	if (refusal->status == 401 || refusal->status == 403)
		return (PmFailure){
			PM_ERROR_DENIED, "access was denied by the object store", NULL,
			"The identity needs s3:GetObject on the warehouse, and s3:ListBucket on its bucket, without which a missing file is denied too."};
	if (refusal->status == 429 || refusal->status == 503)
		return (PmFailure){
			PM_ERROR_CONNECTION,
			"object store is throttling requests or unavailable", NULL,
			"Try again later, or lower paimon_fdw.max_connections."};
	return (PmFailure){.code = PM_ERROR_IO,
					   .message = "object store reported an error"};
}

void
pm_s3_read_refusal(const PmS3Exchange *exchange)
{
	PmRequest			*request = exchange->request;
	const PmCredentials *credentials = &exchange->credentials;
	const char *const	 secrets[] = {credentials->key_id, credentials->secret,
									  credentials->token};
	Refusal				 refusal = parse_refusal(exchange);
	PmFailure			 failure;

	if (refusal.status == 404 && exchange->page_token == NULL &&
		(*refusal.code == '\0' ||
		 code_in(exchange, &refusal, " NoSuchKey NotFound ")))
	{
		request->missing = true;
		return;
	}
	failure = describe(exchange, &refusal);
	failure.message = pm_sprintf(request->arena, "could not read \"%s\": %s",
								 request->object->path, failure.message);
	failure.detail =
		pm_http_detail(request->arena, exchange->call, refusal.code,
					   refusal.message, secrets, pm_lengthof(secrets));
	request->failure = failure;
}
