/*
 * test_s3.c
 *		Addresses, signatures and replies of object stores, with no network.
 */
#include <stdarg.h>
#include <stdlib.h>

#include "io/auth/profile.h"
#include "io/auth/sign.h"
#include "io/auth/sts.h"
#include "io/http/libcurl.h"
#include "io/http/xml.h"
#include "io/store/s3.h"
#include "object_stores.h"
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

/* The host, the region and the style with which a bucket is asked. */
static const char *
route(PmArena *arena, const char *root, const char *endpoint,
	  const char *region)
{
	PmEndpoint found = pm_s3_driver.protocol->locate(
		arena,
		store_with(arena, NULL,
				   PM_STRINGS("endpoint", endpoint ? endpoint : "", "region",
							  region ? region : "")),
		root, NULL);

	return pm_sprintf(arena, "%s %s %s", found.url.host, found.region,
					  found.path_style ? "path" : "host");
}

TEST(s3_regions_have_the_providers_hosts)
{
	CHECK_TEXT(route(arena, "s3://b", NULL, NULL),
			   "s3.us-east-1.amazonaws.com us-east-1 host");
	CHECK_TEXT(route(arena, "s3://b.c", NULL, NULL),
			   "s3.us-east-1.amazonaws.com us-east-1 path");
	CHECK_TEXT(route(arena, "s3://b", NULL, "cn-north-1"),
			   "s3.cn-north-1.amazonaws.com.cn cn-north-1 host");
	CHECK_TEXT(route(arena, "s3://b", NULL, "us-gov-east-1"),
			   "s3.us-gov-east-1.amazonaws.com us-gov-east-1 host");
	CHECK_TEXT(route(arena, "oss://b", NULL, "cn-hangzhou"),
			   "oss-cn-hangzhou.aliyuncs.com cn-hangzhou host");
	CHECK_TEXT(route(arena, "oss://b", "http://127.0.0.1:9000", NULL),
			   "127.0.0.1 us-east-1 path");
	CHECK_ERROR(route(arena, "s3://b", NULL, "x.example/"),
				PM_ERROR_INVALID_OPTION, "region");
	CHECK_ERROR(route(arena, "oss://b", NULL, NULL), PM_ERROR_INVALID_OPTION,
				"region");
	CHECK_ERROR(
		route(arena, "oss://b", "cn-hangzhou.oss-dls.aliyuncs.com", NULL),
		PM_ERROR_UNSUPPORTED, "OSS-HDFS");
	CHECK_ERROR(route(arena, "s3://b--usw2-az1--x-s3", NULL, NULL),
				PM_ERROR_UNSUPPORTED, "S3 Express");
}

TEST(s3_hosts_tell_their_region_and_style)
{
	static const char *const cases[][2] = {
		{"s3.dualstack.us-gov-west-1.amazonaws.com", "us-gov-west-1 host"},
		{"s3-fips-us-gov-west-1.amazonaws.com", "us-gov-west-1 host"},
		{"s3.cn-northwest-1.amazonaws.com.cn", "cn-northwest-1 host"},
		{"s3-eu-west-1.amazonaws.com", "eu-west-1 host"},
		{"s3.amazonaws.com", "us-east-1 host"},
		{"bucket.vpce-1-eu-west-1a.s3.eu-west-1.vpce.amazonaws.com",
		 "eu-west-1 host"},
		{"s3-12345.eu-west-1.elb.amazonaws.com", "us-east-1 path"},
		{"my-minio-1.elb.eu-west-1.amazonaws.com", "us-east-1 path"},
		{"ec2-1-2-3-4.eu-west-1.compute.amazonaws.com", "us-east-1 path"},
		{"my-store.example", "us-east-1 path"},
		{"cos.ap-guangzhou.myqcloud.com", "ap-guangzhou host"},
		{"oss-ap-southeast-1-internal.aliyuncs.com", "ap-southeast-1 host"},
		{"cn-hangzhou-intranet.dlf.aliyuncs.com", "cn-hangzhou path"},
		{"pre-cn-hangzhou-vpc.dlf.aliyuncs.com", "cn-hangzhou path"},
		{"dlfnext-vpc.cn-shanghai.aliyuncs.com", "cn-shanghai path"}};

	for (int i = 0; i < pm_lengthof(cases); i++)
		CHECK_TEXT(route(arena, "s3://b", cases[i][0], NULL),
				   pm_sprintf(arena, "%s %s", cases[i][0], cases[i][1]));
}

static bool
is_dlf(PmArena *arena, const char *address)
{
	PmUrl url = pm_url_parse(arena, address, "uri");

	return pm_cloud_host(arena, &url).is_dlf;
}

TEST(s3_dlf_is_told_from_the_hosts_of_customers)
{
	CHECK(is_dlf(arena, "cn-hangzhou-vpc.dlf.aliyuncs.com"));
	CHECK(is_dlf(arena, "dlfnext-vpc.cn-shanghai.aliyuncs.com"));
	CHECK(!is_dlf(arena, "dlfnext.oss-cn-hangzhou.aliyuncs.com"));
	CHECK(!is_dlf(arena, "dlf-1.cn-hangzhou.alb.aliyuncs.com"));
	CHECK(!is_dlf(arena, "dlf.example"));
}

static const char *
token_service(PmArena *arena, PmRoleRequest request, const char *const *options)
{
	PmTokenService found;

	CHECK(clearenv() == 0);
	found = pm_token_service(arena, store_with(arena, NULL, options), &request);
	return pm_sprintf(arena, "%s %s", found.url.host, found.region);
}

TEST(s3_token_services_are_chosen_by_who_asks)
{
	PmRoleRequest	   mapping = {.role_arn = "arn:aws:iam::1:role/r"};
	PmRoleRequest	   host = {.role_arn = "arn:aws:iam::1:role/r",
							   .is_hosts = true};
	PmRoleRequest	   in_china = {.role_arn = "arn:aws-cn:iam::1:role/r"};
	PmRoleRequest	   alibaba = {.cloud = PM_CLOUD_ALIBABA};
	const char *const *minio =
		PM_STRINGS("endpoint", "store.example", "region", "home");

	CHECK_TEXT(token_service(arena, mapping, minio), "store.example home");
	CHECK_TEXT(token_service(arena, host, minio),
			   "sts.us-east-1.amazonaws.com us-east-1");
	CHECK_TEXT(token_service(arena, alibaba, minio), "sts.aliyuncs.com home");
	CHECK_TEXT(token_service(arena, alibaba, PM_STRINGS("region", "")),
			   "sts.aliyuncs.com us-east-1");
	CHECK_TEXT(token_service(arena, in_china, PM_STRINGS("region", "")),
			   "sts.cn-north-1.amazonaws.com.cn cn-north-1");
	CHECK_TEXT(
		token_service(arena, mapping,
					  PM_STRINGS("endpoint", "s3.eu-west-1.amazonaws.com")),
		"sts.eu-west-1.amazonaws.com eu-west-1");
	CHECK_TEXT(token_service(arena, mapping,
							 PM_STRINGS("region", "eu-west-1", "sts_endpoint",
										"sts.amazonaws.com")),
			   "sts.amazonaws.com us-east-1");
	CHECK_TEXT(token_service(arena, mapping,
							 PM_STRINGS("region", "eu-west-1", "sts_endpoint",
										"sts.us-west-2.amazonaws.com")),
			   "sts.us-west-2.amazonaws.com us-west-2");
}

TEST(s3_profiles_are_read_as_the_sdks_read_them)
{
	static const char text[] =
		"[a]\nk = wrong section\n[profile  a ] ; c\r\nK = v#1 # c\r\n"
		"s3 =\n  k = nested\n; j = c\nj:w=\t;c\n[profile b]\nk=other\n[profile \"a\"]\n  i = u\n  h = t";
	PmOptions found = {0};

	CHECK(!pm_profile_read(arena, text, true, "default", &found));
	CHECK(pm_profile_read(arena, text, true, "a", &found));
	CHECK_EQUAL(found.count, 4);
	CHECK(pm_option_is(&found, "k", "v#1") && pm_option_is(&found, "j", "w="));
	CHECK(pm_option_is(&found, "i", "u") && pm_option_is(&found, "h", "t"));
}

static bool trusts_systems_folder = true;

static CURLcode
watch_option(CURL *easy, CURLoption option, ...)
{
	va_list arguments;

	va_start(arguments, option);
	if (option == CURLOPT_CAPATH)
		trusts_systems_folder = va_arg(arguments, const char *) != NULL;
	va_end(arguments);
	return CURLE_OK;
}

TEST(s3_ca_file_is_trusted_alone)
{
	CHECK(pm_transfer_can_start());
	pm_curl.easy_setopt = watch_option;
	pm_transfer_release(pm_transfer_start(
		&(PmHttpMessage){.method = "PUT", .ca_file = "ours.pem"}, 1));
	CHECK(!trusts_systems_folder);
}

static bool
fits(int status, int64_t length, int64_t first, int64_t last, int64_t total)
{
	return pm_range_fits(&(PmReply){.status = status,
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
	CHECK_TEXT(pm_reply_header(arena, &reply, "X-Amz-Bucket-Region"),
			   "eu-west-1'");
	CHECK(pm_reply_header(arena, &reply, "Retry-After") == NULL);
	pm_reply_free(&reply);
}

static const char listing[] =
	"<?xml version='1.0'?><ListBucketResult xmlns='x'><Prefix>w/</Prefix>"
	"<IsTruncated>true</IsTruncated><NextContinuationToken>a&amp;b</NextContinuationToken>"
	"<Contents><Key>w/</Key></Contents><Contents><Key>w/&#233; 1</Key><Size/></Contents>"
	"<Contents><Key>other</Key></Contents><CommonPrefixes><Prefix>w/../</Prefix></CommonPrefixes>"
	"<CommonPrefixes><Prefix>w/a.db/</Prefix></CommonPrefixes></ListBucketResult>";

TEST(s3_listings_are_decoded_if_they_say_so)
{
	PmExchange *exchange = answered_listing(
		arena, "s3://b/w",
		pm_cstring_bytes(
			"<ListBucketResult><Contents><Key>w%2Fa+%2B%01</Key></Contents><EncodingType>url</EncodingType></ListBucketResult>"));

	CHECK(!pm_exchange_take_page(exchange));
	CHECK_EQUAL(exchange->request->entries.count, 1);
	CHECK_TEXT(exchange->request->entries.items[0].name, "a +\001");
}

TEST(s3_listings_are_read_and_must_end)
{
	PmExchange *exchange =
		answered_listing(arena, "s3://b/w", pm_cstring_bytes(listing));
	PmRequest *request = exchange->request;

	CHECK(pm_exchange_take_page(exchange));
	CHECK_TEXT(exchange->page_token, "a&b");
	CHECK_EQUAL(request->entries.count, 2);
	CHECK_TEXT(request->entries.items[0].name, "é 1");
	CHECK_TEXT(request->entries.items[1].name, "a.db");
	CHECK(!request->entries.items[0].is_folder &&
		  request->entries.items[1].is_folder);
	CHECK(!pm_exchange_take_page(exchange));
	CHECK_TEXT(request->failure.detail, "Its pages do not end.");
}

TEST(s3_damaged_listings_fail_or_give_plain_names)
{
	for (int round = 0; round < 2000; round++)
	{
		PmArena	   *scratch = pm_arena_create(arena, "round");
		PmExchange *exchange;
		char	   *text = pm_strdup(scratch, listing);
		bool		cut = round % 4 == 0;

		text[unit_random(sizeof(listing) - 1)] =
			(char) (cut ? 0 : 1 + unit_random(255));
		exchange =
			answered_listing(scratch, "s3://b/w", pm_cstring_bytes(text));
		pm_exchange_take_page(exchange);
		CHECK(!cut || exchange->request->failure.message != NULL);
		for (int i = 0; i < exchange->request->entries.count; i++)
			CHECK(strchr(exchange->request->entries.items[i].name, '/') ==
				  NULL);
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
