/*
 * s3.c
 *		The driver for Amazon S3, Alibaba Cloud OSS, and stores that imitate
 *		them.
 *
 * A path is s3://bucket/key or oss://bucket/key.  The scheme tells whose
 * defaults and whose kind of identity apply; the requests are the same.
 */
#include "io/store/s3.h"

#include <strings.h>

#include "io/auth/cloud.h"
#include "io/auth/sign.h"
#include "io/http/xml.h"
#include "io/store/object_write.h"

#define HOST_CHARACTERS	  "abcdefghijklmnopqrstuvwxyz0123456789-"
#define MAX_REGION_LENGTH 63
#define CUSTOMER_KEY_SIZE 32
#define COMPLETE_ATTEMPTS 4

static const PmOptionSpec options[] = {
	{"region", PM_ON_SERVER, PM_OPTION_REGION},
	{"path_style", PM_ON_SERVER, PM_OPTION_BOOLEAN},
	{"requester_pays", PM_ON_SERVER, PM_OPTION_BOOLEAN},
	{"sts_endpoint", PM_ON_SERVER, PM_OPTION_URL},
	{"access_key_id", PM_ON_MAPPING, PM_OPTION_LINE},
	{"secret_access_key", PM_ON_MAPPING, PM_OPTION_LINE},
	{"session_token", PM_ON_MAPPING, PM_OPTION_LINE},
	{"role_arn", PM_ON_MAPPING, PM_OPTION_LINE},
	{"external_id", PM_ON_MAPPING, PM_OPTION_LINE},
	{"sse_customer_key", PM_ON_MAPPING, PM_OPTION_LINE},
	{0},
};

void
pm_refuse_oss_hdfs(void)
{
	pm_error_with(
		PM_ERROR_UNSUPPORTED, NULL,
		"Only plain OSS buckets can be read through the S3 interface.",
		"OSS-HDFS locations are not supported");
}

static const char *
s3_parse_root(PmBuffer *path, const char *scheme, const char *rest)
{
	PmBytes		bucket = pm_parse_bucket(scheme, rest);
	const char *name = (const char *) bucket.data;

	/* OSS has no dots in names, and lets the endpoint follow one. */
	if (strcmp(scheme, "oss") != 0)
		pm_buffer_printf(path, "s3://%.*s", (int) bucket.length, name);
	else if (memmem(name, bucket.length, "oss-dls.", strlen("oss-dls.")))
		pm_refuse_oss_hdfs();
	else
		pm_buffer_printf(path, "oss://%.*s", (int) strcspn(name, "./"), name);
	return name + bucket.length;
}

static PmCloud
cloud_of(const char *path)
{
	return strncmp(path, "oss:", 4) == 0 ? PM_CLOUD_ALIBABA : PM_CLOUD_AWS;
}

static const PmCredentialSource *
s3_source(const char *root)
{
	return pm_access_keys(cloud_of(root));
}

/* What a catalog says: lent settings are laid over its configuration. */
static const char *
catalog_setting(const PmVendor *vendor, json_t *lent, PmCloud cloud,
				const char *const *names)
{
	const char *const *prefixes = pm_setting_prefixes(cloud);

	if (vendor == NULL)
		return NULL;
	return pm_either(pm_setting(lent, prefixes, names, NULL),
					 pm_setting(vendor->settings, prefixes, names, NULL));
}

static bool
is_cloud_storage(PmArena *arena, const PmUrl *url)
{
	return strcmp(url->scheme, "https") == 0 &&
		   pm_cloud_host(arena, url).is_storage;
}

/*
 * Choosing where the server connects takes a privilege.  So a catalog may name
 * only its own host, or a cloud's storage behind a verified certificate.
 */
static const char *
catalog_endpoint(PmArena *arena, const PmVendor *vendor, json_t *lent,
				 PmCloud cloud)
{
	const char *address =
		catalog_setting(vendor, lent, cloud, PM_STRINGS("endpoint"));
	PmUrl url;

	if (vendor != NULL && cloud == PM_CLOUD_ALIBABA)
		address = pm_either(pm_setting(vendor->settings, PM_STRINGS("dlf."),
									   PM_STRINGS("ossendpoint"), NULL),
							address);
	if (vendor == NULL || address == NULL)
		return NULL;
	url = pm_url_parse(arena, address, "endpoint");
	if (strcmp(url.host, vendor->host) != 0 && !is_cloud_storage(arena, &url))
		pm_error_with(
			PM_ERROR_DENIED, NULL,
			"To allow it, set the server option \"endpoint\" to that address.",
			"REST catalog names an object store at \"%s://%s\", which the server does not list",
			url.scheme, url.authority);
	return address;
}

static const char *
usual_address(PmArena *arena, const PmStore *store, PmCloud cloud,
			  const char *region)
{
	const PmStoreConfig *config = pm_store_config(store);

	if (cloud == PM_CLOUD_AWS)
		return pm_aws_address(
			arena, "s3",
			region ? region
				   : pm_aws_usual_region(arena, &config->options,
										 pm_store_option(store, "role_arn")));
	if (region == NULL && config->vendor != NULL)
		region = config->vendor->region;
	if (region == NULL)
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Set the server option \"region\", such as 'cn-hangzhou', or \"endpoint\".",
			"an oss:// location needs a region or an endpoint");
	return pm_sprintf(arena, "%s%s.aliyuncs.com",
					  strncmp(region, "oss-", 4) ? "oss-" : "", region);
}

/* A certificate for *.host does not cover a name with a dot in it. */
static bool
fits_host_name(const char *bucket, const PmUrl *url)
{
	return bucket[strspn(bucket, strcmp(url->scheme, "https") == 0
									 ? HOST_CHARACTERS
									 : HOST_CHARACTERS ".")] == '\0';
}

static void
refuse_directory_bucket(const char *bucket)
{
	const char *suffix = strstr(bucket, "--x");

	if (suffix != NULL && pm_is_one_of(suffix, PM_STRINGS("--x-s3", "--xa-s3")))
		pm_error_with(PM_ERROR_UNSUPPORTED, NULL,
					  "Copy the warehouse to a general purpose bucket.",
					  "S3 Express directory bucket \"%s\" is not supported",
					  bucket);
}

static void
check_customer_key(PmArena *arena, const PmStore *store, const PmUrl *url)
{
	const char *text = pm_store_option(store, "sse_customer_key");
	PmBytes		key;

	if (text == NULL)
		return;
	if (!pm_base64_decode(arena, text, &key) || key.length != CUSTOMER_KEY_SIZE)
		pm_error(PM_ERROR_INVALID_OPTION,
				 "\"sse_customer_key\" is not 32 bytes in Base64");
	if (strcmp(url->scheme, "https") != 0 && !pm_url_is_loopback(url))
		pm_error(PM_ERROR_INVALID_OPTION,
				 "\"sse_customer_key\" can be sent only to an HTTPS endpoint");
}

/*
 * The server's options come first, then the catalog's, then the cloud's
 * defaults.
 */
static PmEndpoint
s3_locate(PmArena *arena, const PmStore *store, const char *root, json_t *lent)
{
	const PmVendor *vendor = pm_store_config(store)->vendor;
	PmCloud			cloud = cloud_of(root);
	const char	   *bucket = strstr(root, "//") + 2;
	const char	   *address = pm_store_endpoint(store, &pm_s3_driver);
	const char	   *region = pm_either(pm_learnt_region(arena, store, root),
									   pm_store_option(store, "region"));
	const char	   *style = pm_either(
			pm_store_option(store, "path_style"),
			catalog_setting(vendor, lent, cloud, PM_STRINGS("pathstyleaccess")));
	const char *of_catalog = NULL;
	PmEndpoint	endpoint;
	PmCloudHost host;

	refuse_directory_bucket(bucket);
	region = pm_either(region,
					   catalog_setting(vendor, lent, cloud,
									   PM_STRINGS("region", "endpointregion")));
	if (region != NULL)
		pm_check_region(region);
	if (address == NULL)
		address = of_catalog = catalog_endpoint(arena, vendor, lent, cloud);
	endpoint.url = pm_url_parse(
		arena, address ? address : usual_address(arena, store, cloud, region),
		"endpoint");
	endpoint.is_catalogs =
		of_catalog != NULL && !is_cloud_storage(arena, &endpoint.url);
	if (strstr(endpoint.url.host, "oss-dls.") != NULL)
		pm_refuse_oss_hdfs();
	check_customer_key(arena, store, &endpoint.url);

	host = pm_cloud_host(arena, &endpoint.url);
	endpoint.region =
		pm_either(region, pm_either(host.region, PM_DEFAULT_REGION));
	if (style != NULL)
		endpoint.path_style = strcasecmp(style, "true") == 0;
	else
		endpoint.path_style = cloud == PM_CLOUD_ALIBABA
								  ? !pm_url_has_domain(&endpoint.url)
								  : !host.wants_bucket;
	endpoint.path_style |= !fits_host_name(bucket, &endpoint.url);
	return endpoint;
}

static void
add_customer_key(PmHttpCall *call, const char *text)
{
	PmBytes key;

	if (text == NULL || !pm_base64_decode(call->arena, text, &key))
		return;
	pm_http_header(call, "x-amz-server-side-encryption-customer-algorithm",
				   "AES256");
	pm_http_header(call, "x-amz-server-side-encryption-customer-key", text);
	pm_http_header(call, "x-amz-server-side-encryption-customer-key-md5",
				   pm_md5_base64(call->arena, key));
}

static void
add_headers(const PmExchange *exchange)
{
	PmHttpCall *call = exchange->call;

	if (exchange->operation == PM_OPERATION_CREATE &&
		cloud_of(exchange->path) == PM_CLOUD_ALIBABA)
		pm_http_header(call, "x-oss-forbid-overwrite", "true");
	else if (exchange->operation == PM_OPERATION_CREATE)
		pm_http_header(call, "If-None-Match", "*");
	if (pm_path_driver(exchange->path) != &pm_s3_driver)
		return;
	if (pm_option_is(&pm_store_config(exchange->store)->options,
					 "requester_pays", "true"))
		pm_http_header(call, "x-amz-request-payer", "requester");
	if (exchange->operation != PM_OPERATION_LIST &&
		exchange->operation != PM_OPERATION_DELETE)
		add_customer_key(call,
						 pm_store_option(exchange->store, "sse_customer_key"));
}

/*
 * XML cannot hold every character that a key can, so keys are asked for
 * encoded.
 */
static const char *
listing_query(const PmExchange *exchange)
{
	PmBuffer query = pm_query(exchange->call->arena);

	pm_query_add(&query, "continuation-token", exchange->page_token);
	pm_query_add(&query, "delimiter", "/");
	pm_query_add(&query, "encoding-type", "url");
	pm_query_add(&query, "list-type", "2");
	pm_query_add(&query, "prefix", exchange->key);
	return (const char *) query.data;
}

void
pm_s3_address(PmExchange *exchange)
{
	PmHttpCall	*call = exchange->call;
	const PmUrl *url = &exchange->endpoint.url;
	bool		 is_listing = exchange->operation == PM_OPERATION_LIST;
	const char	*object =
		 is_listing ? ""
					: pm_url_encode(call->arena, exchange->key, PM_ENCODE_PATH);
	PmSigning signing = {.credentials = &exchange->credentials,
						 .region = exchange->endpoint.region,
						 .authority = url->authority,
						 .query = is_listing ? listing_query(exchange)
											 : pm_either(exchange->query, ""),
						 .time = time(NULL)};

	if (exchange->endpoint.path_style)
		signing.path = pm_sprintf(call->arena, "%s/%s%s%s", url->path,
								  exchange->bucket, *object ? "/" : "", object);
	else
	{
		signing.authority =
			pm_sprintf(call->arena, "%s.%s", exchange->bucket, url->authority);
		signing.path = pm_sprintf(call->arena, "%s/%s", url->path, object);
	}
	call->message.url =
		pm_sprintf(call->arena, "%s://%s%s%s%s", url->scheme, signing.authority,
				   signing.path, *signing.query ? "?" : "", signing.query);
	add_headers(exchange);
	if (exchange->credentials.key_id != NULL)
		pm_sign_aws(call, &signing, "s3");
}

PmListingPage
pm_s3_read_page(PmArena *arena, const PmExchange *exchange, PmBytes body)
{
	PmXml xml = pm_xml_parse(arena, body);
	bool  is_encoded =
		strcmp(pm_either(pm_xml_text(&xml, "EncodingType"), ""), "url") == 0;
	PmListingPage page = {0};

	if (xml.count == 0 || !pm_xml_is(&xml.elements[0], "", "ListBucketResult"))
		return (PmListingPage){.flaw = "The reply is not a ListBucketResult."};
	for (int i = 0; i < xml.count; i++)
	{
		const char *key = xml.elements[i].text;

		if (!pm_xml_is(&xml.elements[i], "Contents", "Key") &&
			!pm_xml_is(&xml.elements[i], "CommonPrefixes", "Prefix"))
			continue;
		if (is_encoded &&
			(key = pm_url_decode(arena, key, PM_ENCODE_FORM)) == NULL)
			return (PmListingPage){.flaw = "A key is not encoded as it says."};
		*PM_PUSH(arena, page.keys) = key;
	}
	if (strcmp(pm_either(pm_xml_text(&xml, "IsTruncated"), ""), "true") != 0)
		return page;
	page.next_token = pm_xml_text(&xml, "NextContinuationToken");

	/* OSS alone encodes the token too. */
	if (page.next_token != NULL && is_encoded &&
		pm_url_in_domain(&exchange->endpoint.url, "aliyuncs.com"))
		page.next_token = pm_url_decode(arena, page.next_token, PM_ENCODE_PATH);
	if (page.next_token == NULL || *page.next_token == '\0')
		return (PmListingPage){
			.flaw = "It is truncated, but has no continuation token."};
	return page;
}

static bool
code_is(const PmRefusal *refusal, const char *const *codes)
{
	return pm_is_one_of(refusal->code, codes);
}

/* Of expiry, MinIO and OSS tell only in words. */
static PmFailure
describe_stale_keys(const PmExchange *exchange, const PmRefusal *refusal)
{
	if (code_is(refusal, PM_STRINGS("ExpiredToken", "TokenRefreshRequired",
									"SecurityTokenExpired")) ||
		(exchange->credentials.token != NULL &&
		 strcasestr(refusal->words, "expired")))
		return pm_failure_credentials(
			"credentials have expired",
			"Give the user mapping a new \"session_token\", or use \"role_arn\" or the server's identity, which are renewed.");
	if (code_is(refusal, PM_STRINGS("InvalidAccessKeyId")))
		return pm_failure_credentials(
			"access key is not known to the object store",
			"Check \"access_key_id\" in the user mapping, and that \"endpoint\" names the right store. Keys of AWS's China and GovCloud regions need \"region\".");
	if (code_is(refusal, PM_STRINGS("InvalidToken", "InvalidTokenId",
									"InvalidSecurityToken")))
		return pm_failure_credentials(
			"session token was rejected by the object store",
			"Check \"session_token\" in the user mapping; it belongs to one access key.");
	return (PmFailure){0};
}

static PmFailure
describe(const PmExchange *exchange, const PmRefusal *refusal, int status)
{
	if (code_is(refusal, PM_STRINGS("SignatureDoesNotMatch")))
		return pm_failure_credentials(
			"secret key was rejected by the object store",
			"Check \"secret_access_key\" in the user mapping, and that no proxy alters requests.");
	if (code_is(refusal, PM_STRINGS("RequestTimeTooSkewed")))
		return pm_failure_credentials(
			"clock differs too much from the object store's",
			"Synchronize the clock of the database's host.");
	if (code_is(refusal, PM_STRINGS("NoSuchBucket", "InvalidBucketName")))
		return pm_failure_no_bucket(exchange);
	if (code_is(refusal, PM_STRINGS("InvalidObjectState")))
		return pm_failure_archived();
	if (status == 400 && strcasestr(refusal->words, "encryption"))
		return pm_failure_credentials(
			"encryption key does not fit the object",
			"An object that is encrypted with a customer's key needs that key as \"sse_customer_key\" in the user mapping. Any other needs none.");
	if (status != 401 && status != 403)
		return (PmFailure){0};
	return pm_failure_denied(
		exchange->operation > PM_OPERATION_LIST
			? "The identity needs s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload on the table's folder."
			: "The identity needs s3:GetObject on the warehouse, and s3:ListBucket on its bucket, without which a missing file is denied too. A Requester Pays bucket needs the server option \"requester_pays\".");
}

/* The region that a reply names, if it is fit to be part of a host name. */
static const char *
named_region(PmArena *arena, const PmReply *reply, const PmXml *xml)
{
	const char *region =
		pm_either(pm_reply_header(arena, reply, "x-amz-bucket-region"),
				  pm_xml_text(xml, "Region"));

	if (region == NULL || *region == '\0' ||
		strlen(region) > MAX_REGION_LENGTH ||
		region[strspn(region, HOST_CHARACTERS)] != '\0')
		return NULL;
	return region;
}

static bool
is_wrong_region(const PmExchange *exchange, const PmRefusal *refusal,
				int status)
{
	if (refusal->region != NULL &&
		strcmp(refusal->region, exchange->endpoint.region) != 0)
		return status / 100 == 3 || status == 400;
	return code_is(refusal, PM_STRINGS("PermanentRedirect", "InvalidRegion",
									   "IllegalLocationConstraintException")) ||
		   (status == 400 && strcasestr(refusal->words, "region")) ||
		   strstr(refusal->words, "specified endpoint");
}

static PmRefusal
wrong_region(const PmExchange *exchange, PmRefusal refusal)
{
	PmArena *arena = exchange->call->arena;

	refusal.kind =
		refusal.region != NULL &&
				strcmp(refusal.region, exchange->endpoint.region) != 0
			? PM_REFUSAL_MOVED
			: PM_REFUSAL_OTHER;
	refusal.failure = (PmFailure){
		PM_ERROR_INVALID_OPTION,
		pm_sprintf(arena,
				   "bucket \"%s\" is not at that endpoint in region \"%s\"",
				   exchange->bucket, exchange->endpoint.region),
		NULL,
		refusal.region
			? pm_sprintf(
				  arena,
				  "Set the server option \"region\" to '%s', and \"endpoint\", if at all, to that region's.",
				  refusal.region)
			: "Set the server options \"region\" and \"endpoint\" to the bucket's."};
	return refusal;
}

PmRefusal
pm_s3_read_refusal(const PmExchange *exchange)
{
	const PmReply *reply = exchange->call->reply;
	PmXml		   xml = pm_xml_parse(exchange->call->arena, reply->body);
	PmRefusal	   refusal = {.code = pm_either(pm_xml_text(&xml, "Code"), ""),
							  .words = pm_either(pm_xml_text(&xml, "Message"), ""),
							  .region =
								  named_region(exchange->call->arena, reply, &xml)};

	if (reply->status == 404 &&
		code_is(&refusal,
				PM_STRINGS("", "NoSuchKey", "NotFound", "NoSuchUpload")))
		refusal.kind = PM_REFUSAL_MISSING;
	else if (reply->status == 412 ||
			 code_is(&refusal, PM_STRINGS("FileAlreadyExists")))
		refusal.kind = PM_REFUSAL_EXISTS;
	else if (is_wrong_region(exchange, &refusal, reply->status))
		return wrong_region(exchange, refusal);
	else if (reply->status / 100 == 4 &&
			 (refusal.failure = describe_stale_keys(exchange, &refusal))
					 .message != NULL)
		refusal.kind = PM_REFUSAL_STALE;
	else
		refusal.failure = describe(exchange, &refusal, reply->status);
	return refusal;
}

/* A multipart upload in progress. */
typedef struct Multipart
{
	const char *query; /* "uploadId=..." */
	PmBuffer	parts; /* the document that will complete it */
} Multipart;

static Multipart *
begin_multipart(const PmUpload *upload)
{
	Multipart  *multipart = pm_new(upload->arena, Multipart);
	PmExchange *exchange = pm_object_upload_step(
		upload, (PmWriteRequest){.method = "POST", .query = "uploads="});
	PmXml xml =
		pm_xml_parse(exchange->call->arena, exchange->call->reply->body);
	PmBuffer query = pm_query(upload->arena);

	pm_query_add(&query, "uploadId", pm_xml_text(&xml, "UploadId"));
	if (query.length == 0)
		pm_object_report_bad_upload(exchange, "upload id");
	multipart->query = (const char *) query.data;
	multipart->parts = pm_buffer(upload->arena);
	pm_object_note_upload(upload->path, multipart->query);
	pm_buffer_printf(
		&multipart->parts,
		"<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
	pm_arena_delete(exchange->call->arena);
	return multipart;
}

static void
add_part(const PmUpload *upload, Multipart *multipart)
{
	int			number = (int) (upload->written / PM_OBJECT_PART_SIZE) + 1;
	PmExchange *exchange = pm_object_upload_step(
		upload,
		(PmWriteRequest){.query = pm_sprintf(upload->arena, "partNumber=%d&%s",
											 number, multipart->query),
						 .body = pm_buffer_bytes(&upload->part)});
	const char *tag =
		pm_reply_header(exchange->call->arena, exchange->call->reply, "ETag");

	if (tag == NULL || strpbrk(tag, "<&") != NULL)
		pm_object_report_bad_upload(exchange, "ETag");
	pm_buffer_printf(&multipart->parts,
					 "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>",
					 number, tag);
	pm_arena_delete(exchange->call->arena);
}

/* The status is sent before the work is done, so only the body can tell. */
static void
complete_multipart(const PmUpload *upload, Multipart *multipart)
{
	pm_buffer_printf(&multipart->parts, "</CompleteMultipartUpload>");
	for (int attempts = 1;; attempts++)
	{
		PmExchange *exchange = pm_object_upload_step(
			upload,
			(PmWriteRequest){.method = "POST",
							 .query = multipart->query,
							 .body = pm_buffer_bytes(&multipart->parts)});
		PmXml xml =
			pm_xml_parse(exchange->call->arena, exchange->call->reply->body);

		if (pm_xml_text(&xml, "CompleteMultipartUploadResult") != NULL)
			break;
		if (attempts == COMPLETE_ATTEMPTS)
		{
			PmFailure failure = pm_exchange_failure(upload->arena, exchange);

			pm_failure_raise(&failure);
		}
	}
	pm_object_note_upload(upload->path, NULL);
}

void
pm_s3_write_part(PmUpload *upload, bool is_last)
{
	if (upload->written == 0)
		upload->driver_state = begin_multipart(upload);
	add_part(upload, upload->driver_state);
	if (is_last)
		complete_multipart(upload, upload->driver_state);
}

static const PmProtocol protocol = {
	.source = s3_source,
	.locate = s3_locate,
	.address = pm_s3_address,
	.read_page = pm_s3_read_page,
	.read_refusal = pm_s3_read_refusal,
	.write_part = pm_s3_write_part,
};

const PmDriver pm_s3_driver = {
	.schemes = PM_STRINGS("s3", "s3a", "s3n", "oss"),
	.options = options,
	.parse_root = s3_parse_root,
	PM_OBJECT_STORE_METHODS(&protocol),
};
