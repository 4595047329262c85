/*
 * test_s3.c
 *		Addresses, signatures and replies of object stores, with no network.
 */
#include "io/store/s3.h"
#include "io/auth/sign.h"
#include "io/http/xml.h"
#include "unit.h"

/* The example of a listing in Amazon's description of Signature Version 4. */
TEST(s3_signature_matches_amazons_example)
{
	PmCredentials keys = {.key_id = "AKIAIOSFODNN7EXAMPLE",
						  .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
	PmHttpCall	 *call = pm_http_create(arena);

	pm_sign_aws(call,
				&(PmSigning){&keys, "us-east-1",
							 "examplebucket.s3.amazonaws.com", "/",
							 "max-keys=2&prefix=J", 1369353600},
				"s3");
	CHECK(strstr(
		call->message.headers.items[call->message.headers.count - 1],
		"Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

TEST(s3_values_stay_text_in_urls_and_headers)
{
	static const char *const bad[] = {"",
									  "ftp://host",
									  "file:///etc",
									  "http://id:hush@host",
									  "http://host?x",
									  "http://host#x",
									  "http://a b",
									  "http://host:port"};
	PmUrl					 url =
		pm_url_parse(arena, "HTTP://Host.Example:9000/base//", "endpoint");

	CHECK_TEXT(url.authority, "host.example:9000");
	CHECK_TEXT(url.path, "/base");
	CHECK_TEXT(pm_url_parse(arena, "host:443", "endpoint").authority, "host");
	for (int i = 0; i < pm_lengthof(bad); i++)
	{
		CHECK_ERROR(pm_url_parse(arena, bad[i], "uri"), PM_ERROR_INVALID_OPTION,
					"\"uri\"");
		CHECK(strstr(unit_error.message, "hush") == NULL);
	}
	CHECK_TEXT(pm_url_encode(arena, "a b/+%é~*", PM_ENCODE_PATH),
			   "a%20b/%2B%25%C3%A9~%2A");
	CHECK_TEXT(pm_url_encode(arena, "a b/$~*", PM_ENCODE_FORM),
			   "a+b%2F%24%7E*");
	CHECK_ERROR(pm_http_header(pm_http_create(arena), "Name", "a\r\nOther: b"),
				PM_ERROR_INVALID_OPTION, "control character");
}

TEST(s3_endpoints_have_the_providers_defaults)
{
	static const struct
	{
		const char *endpoint;
		const char *region;
		PmCloud		cloud;
		const char *expected; /* host, region and style */
	} cases[] = {
		{NULL, NULL, PM_CLOUD_AWS, "s3.us-east-1.amazonaws.com us-east-1 host"},
		{NULL, "cn-north-1", PM_CLOUD_AWS,
		 "s3.cn-north-1.amazonaws.com.cn cn-north-1 host"},
		{"s3.dualstack.us-gov-west-1.amazonaws.com", NULL, PM_CLOUD_AWS,
		 "s3.dualstack.us-gov-west-1.amazonaws.com us-gov-west-1 host"},
		{"s3-eu-west-1.amazonaws.com", NULL, PM_CLOUD_AWS,
		 "s3-eu-west-1.amazonaws.com eu-west-1 host"},
		{"bucket.vpce-1-eu-west-1a.s3.eu-west-1.vpce.amazonaws.com", NULL,
		 PM_CLOUD_AWS,
		 "bucket.vpce-1-eu-west-1a.s3.eu-west-1.vpce.amazonaws.com eu-west-1 host"},
		{"storage.googleapis.com", "auto", PM_CLOUD_AWS,
		 "storage.googleapis.com auto path"},
		{"my-store.example", NULL, PM_CLOUD_AWS,
		 "my-store.example us-east-1 path"},
		{NULL, "cn-hangzhou", PM_CLOUD_ALIBABA,
		 "oss-cn-hangzhou.aliyuncs.com cn-hangzhou host"},
		{"oss-ap-southeast-1-internal.aliyuncs.com", NULL, PM_CLOUD_ALIBABA,
		 "oss-ap-southeast-1-internal.aliyuncs.com ap-southeast-1 host"},
		{"http://127.0.0.1:9000", NULL, PM_CLOUD_ALIBABA,
		 "127.0.0.1 us-east-1 path"}};
	PmEndpoint found;

	for (int i = 0; i < pm_lengthof(cases); i++)
	{
		found = pm_endpoint(arena,
							&(PmStoreConfig){.endpoint = cases[i].endpoint,
											 .region = cases[i].region},
							cases[i].cloud, NULL);
		CHECK_TEXT(pm_sprintf(arena, "%s %s %s", found.url.host, found.region,
							  found.path_style ? "path" : "host"),
				   cases[i].expected);
	}
	found = pm_endpoint(arena, &(PmStoreConfig){0}, PM_CLOUD_AWS, NULL);
	CHECK(!pm_bucket_needs_path(&found, "lake-1") &&
		  pm_bucket_needs_path(&found, "lake.1"));
	CHECK_ERROR(pm_endpoint(arena, &(PmStoreConfig){.region = "x.example/"},
							PM_CLOUD_AWS, NULL),
				PM_ERROR_INVALID_OPTION, "region");
	CHECK_ERROR(pm_endpoint(arena, &(PmStoreConfig){0}, PM_CLOUD_ALIBABA, NULL),
				PM_ERROR_INVALID_OPTION, "region");
	CHECK_ERROR(pm_endpoint(arena,
							&(PmStoreConfig){
								.endpoint = "cn-hangzhou.oss-dls.aliyuncs.com"},
							PM_CLOUD_ALIBABA, NULL),
				PM_ERROR_UNSUPPORTED, "OSS-HDFS");
}

TEST(s3_token_services_are_signed_for_their_own_region)
{
	static const char *const cases[][2] = {
		{"sts.us-west-2.amazonaws.com", "us-west-2"},
		{"sts.amazonaws.com", "us-east-1"},
		{"https://store.example", "eu-west-1"}};

	for (int i = 0; i < pm_lengthof(cases); i++)
	{
		PmStoreConfig config = {.region = "eu-west-1",
								.sts_endpoint = cases[i][0]};

		CHECK_TEXT(pm_token_service(arena, &config, PM_CLOUD_AWS).region,
				   cases[i][1]);
	}
}

static bool
fits(int status, int64_t length, int64_t first, int64_t last, int64_t total)
{
	return pm_s3_range_fits(&(PmReply){.status = status,
									   .content_length = length,
									   .range_first = first,
									   .range_last = last,
									   .total_size = total},
							10, 20);
}

TEST(s3_only_the_range_asked_for_is_accepted)
{
	CHECK(fits(206, 10, 10, 19, 100) && fits(206, -1, 10, 19, -1) &&
		  fits(206, 5, 10, 14, 15));
	CHECK(!fits(206, 5, 10, 14, 100) && !fits(206, 11, 10, 20, 100) &&
		  !fits(206, 10, 0, 9, 100));
	CHECK(!fits(206, 9, 10, 19, 100) && !fits(206, 10, -1, -1, -1) &&
		  !fits(200, 10, -1, -1, -1));
}

TEST(s3_reply_headers_are_read)
{
	static const char *const lines[] = {
		"HTTP/1.1 100 Continue\r\n",
		"Retry-After: 9\r\n",
		"HTTP/1.1 206 Partial Content\r\n",
		"content-RANGE:  bytes 10-19/*\r\n",
		"Content-Length: 99999999999999999999\r\n",
		"x-amz-bucket-region: eu-west-1'\r\n",
		"\r\n"};
	PmReply reply = {0};

	for (int i = 0; i < pm_lengthof(lines); i++)
		pm_reply_read_header(&reply, pm_cstring_bytes(lines[i]));
	CHECK(reply.status == 206 && reply.range_first == 10 &&
		  reply.range_last == 19);
	CHECK(reply.total_size == -1 && reply.content_length == -1 &&
		  reply.retry_after == 0);
	CHECK_TEXT(reply.bucket_region, "eu-west-1");
}

static const char listing[] =
	"<?xml version='1.0'?><ListBucketResult xmlns='x'><Prefix>w/</Prefix>"
	"<IsTruncated>true</IsTruncated><NextContinuationToken>a&amp;b</NextContinuationToken>"
	"<Contents><Key>w/</Key></Contents><Contents><Key>w/&#233; 1</Key><Size/></Contents>"
	"<Contents><Key>other</Key></Contents><CommonPrefixes><Prefix>w/../</Prefix></CommonPrefixes>"
	"<CommonPrefixes><Prefix>w/a.db/</Prefix></CommonPrefixes></ListBucketResult>";

static PmS3Exchange
listing_exchange(PmArena *arena)
{
	PmS3Exchange exchange = {.request = pm_new(arena, PmRequest),
							 .call = pm_http_create(arena),
							 .prefix = "w/"};

	exchange.call->peer = "the store";
	exchange.request->arena = arena;
	exchange.request->object = pm_new(arena, PmObject);
	exchange.request->object->path = "s3://b/w";
	return exchange;
}

TEST(s3_listings_are_read_and_must_end)
{
	PmS3Exchange exchange = listing_exchange(arena);
	PmRequest	*request = exchange.request;

	exchange.page_token = pm_s3_read_page(&exchange, pm_cstring_bytes(listing));
	CHECK_TEXT(exchange.page_token, "a&b");
	CHECK_EQUAL(request->entries.count, 2);
	CHECK_TEXT(request->entries.items[0].name, "é 1");
	CHECK_TEXT(request->entries.items[1].name, "a.db");
	CHECK(!request->entries.items[0].is_folder &&
		  request->entries.items[1].is_folder);
	CHECK(pm_s3_read_page(&exchange, pm_cstring_bytes(listing)) == NULL);
	CHECK_TEXT(request->failure.detail, "Its pages do not end.");
}

TEST(s3_damaged_listings_fail_or_give_plain_names)
{
	for (int round = 0; round < 2000; round++)
	{
		PmArena		*scratch = pm_arena_create(arena, "round");
		PmS3Exchange exchange = listing_exchange(scratch);
		char		*text = pm_strdup(scratch, listing);
		bool		 cut = round % 4 == 0;

		text[unit_random(sizeof(listing) - 1)] =
			(char) (cut ? 0 : 1 + unit_random(255));
		pm_s3_read_page(&exchange, pm_cstring_bytes(text));
		CHECK(!cut || exchange.request->failure.message != NULL);
		for (int i = 0; i < exchange.request->entries.count; i++)
			CHECK(strchr(exchange.request->entries.items[i].name, '/') == NULL);
		pm_arena_delete(scratch);
	}
	CHECK_EQUAL(
		pm_xml_parse(
			arena, pm_cstring_bytes("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"))
			.count,
		0);
	CHECK_EQUAL(
		pm_xml_parse(arena, pm_cstring_bytes("<a><b/><c/><d/></a>")).count, 4);
}

TEST(s3_credentials_are_read_in_every_format)
{
	static const char *const replies[] = {
		"{\"AccessKeyId\":\"i\",\"SecretAccessKey\":\"s\",\"Token\":\"t\",\"Expiration\":\"2030-01-01T00:00:00Z\"}",
		"{\"Credentials\":{\"AccessKeyId\":\"i\",\"AccessKeySecret\":\"s\",\"SecurityToken\":\"t\",\"Expiration\":\"2030-01-01T08:00:00+08:00\"}}",
		"<R><AccessKeyId>i</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2030-01-01T00:00:00.123Z</Expiration></R>"};

	for (int i = 0; i < pm_lengthof(replies); i++)
	{
		PmCredentials found =
			pm_credentials_parse(arena, pm_cstring_bytes(replies[i]), "it");

		CHECK_TEXT(pm_sprintf(arena, "%s%s%s", found.key_id, found.secret,
							  found.token),
				   "ist");
		CHECK_EQUAL(found.expires_at, INT64_C(1893456000000));
	}
	CHECK_ERROR(pm_credentials_parse(
					arena, pm_cstring_bytes("{\"AccessKeyId\":1}"), "it"),
				PM_ERROR_CREDENTIALS, "no valid");
	CHECK_ERROR(pm_credentials_parse(arena, pm_bytes(NULL, 0), "it"),
				PM_ERROR_CREDENTIALS, "no valid");
}
