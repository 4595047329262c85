/*
 * test_clouds.c
 *		The paths, addresses and replies of Azure and Google, with no network.
 */
#include "io/auth/oauth.h"
#include "io/clock.h"
#include "object_stores.h"
#include "unit.h"

#define AZURE "abfss://c@a.dfs.core.windows.net"

TEST(azure_files_have_one_path)
{
	static const char *const unfit[] = {
		"abfs://c/x",
		"abfs://@a/x",
		"abfs://c@/x",
		"abfs://c@a.web.core.windows.net",
		"abfs://c@a.dfs",
		"abfs:/x",
		"abfs://c@a.dfs.core.windows.net?sig=hush",
		"abfs://c@a.dfs.h:1"};

	CHECK_TEXT(pm_path_normalize(arena, "WASB://c@A.blob.core.windows.net//x/"),
			   AZURE "/x");
	CHECK_TEXT(pm_path_normalize(arena, "abfs://c@a"), AZURE);
	for (int i = 0; i < pm_lengthof(unfit); i++)
	{
		CHECK_ERROR(pm_path_normalize(arena, unfit[i]), PM_ERROR_INVALID_OPTION,
					"container");
		CHECK(strstr(unit_error.message, "hush") == NULL);
	}
}

/* Where a server with that warehouse and those options would ask for a root. */
static const char *
address(PmArena *arena, const char *warehouse, const char *const *options,
		const char *root)
{
	PmEndpoint found = pm_path_driver(root)->protocol->locate(
		arena, store_with(arena, warehouse, options), root, NULL);

	return pm_url_text(arena, &found.url, "");
}

TEST(azure_locations_name_only_azures_hosts)
{
	const char *const *none = PM_STRINGS("endpoint", "");

	CHECK_TEXT(address(arena, NULL, none, AZURE),
			   "https://a.blob.core.windows.net");
	CHECK_TEXT(
		address(arena, NULL, none, "abfss://c@a.dfs.core.chinacloudapi.cn"),
		"https://a.blob.core.chinacloudapi.cn");
	CHECK_ERROR(
		address(arena, NULL, none, "abfss://c@a.dfs.core.windows.net.example"),
		PM_ERROR_DENIED, "not a domain of Azure");
}

TEST(endpoint_serves_only_the_warehouses_store)
{
	const char *const *options = PM_STRINGS("endpoint", "store.example");
	const char *const *of_host = PM_STRINGS("endpoint", "store.example",
											"credential_provider", "server");

	CHECK_TEXT(address(arena, AZURE, options, AZURE), "https://store.example");
	CHECK_TEXT(
		address(arena, AZURE, options, "abfss://c@b.dfs.core.windows.net"),
		"https://b.blob.core.windows.net");
	CHECK_TEXT(address(arena, "s3://b", options, AZURE),
			   "https://a.blob.core.windows.net");
	CHECK_TEXT(address(arena, "s3://b", options, "gs://b"),
			   "https://storage.googleapis.com");
	CHECK_TEXT(address(arena, "gs://b", options, "s3://b"),
			   "https://s3.us-east-1.amazonaws.com");
	CHECK_TEXT(address(arena, "name", options, "gs://b"),
			   "https://store.example");
	CHECK_TEXT(address(arena, "name", of_host, "gs://b"),
			   "https://storage.googleapis.com");
	CHECK_TEXT(address(arena, "gs://b", of_host, "gs://b"),
			   "https://store.example");
}

TEST(azure_endpoint_serves_no_other_account_of_a_catalog)
{
	const char *const *options =
		PM_STRINGS("endpoint", "a.privatelink.blob.core.windows.net");

	CHECK_TEXT(address(arena, "name", options, AZURE),
			   "https://a.privatelink.blob.core.windows.net");
	CHECK_TEXT(
		address(arena, "name", options, "abfss://c@b.dfs.core.windows.net"),
		"https://b.blob.core.windows.net");
}

TEST(azure_endpoint_may_be_the_data_lake_address)
{
	CHECK_TEXT(
		address(arena, AZURE,
				PM_STRINGS("endpoint", "https://A.dfs.core.windows.net:8443/"),
				AZURE),
		"https://a.blob.core.windows.net:8443");
	CHECK_TEXT(
		address(arena, AZURE, PM_STRINGS("endpoint", "a.dfs.example"), AZURE),
		"https://a.dfs.example");
}

TEST(azure_listings_know_hadoops_folders)
{
	PmExchange *exchange = answered_listing(
		arena, AZURE "/w",
		pm_cstring_bytes(
			"<EnumerationResults><Blobs><Blob><Name>w/f</Name></Blob><Blob><Name>w/d.db</Name>"
			"<Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob></Blobs><NextMarker/></EnumerationResults>"));
	const PmRequest *request = exchange->request;

	CHECK(!pm_exchange_take_page(exchange));
	CHECK_EQUAL(request->entries.count, 2);
	CHECK(!request->entries.items[0].is_folder &&
		  request->entries.items[1].is_folder);
}

/*
 * Answers the call's next attempt with a part of a file, and returns its Range.
 */
static const char *
answer_range(PmArena *arena, PmHttpCall *call, PmBytes file, int64_t first,
			 int64_t length)
{
	PmReply	   *reply = pm_new(arena, PmReply);
	const char *asked;

	call->message.headers.count = 0;
	call->prepare(call);
	asked = pm_strdup(arena, pm_http_header_value(call, "Range"));
	*reply = (PmReply){.status = 206,
					   .range_first = first,
					   .total_size = (int64_t) file.length,
					   .received = length,
					   .body = pm_bytes(file.data + first, length)};
	call->reply = reply;
	call->finish(call);
	return asked;
}

TEST(azure_tails_are_found_without_suffix_ranges)
{
	PmStore	  *store = store_with(arena, NULL,
								  PM_STRINGS("credential_provider", "anonymous",
											 "endpoint", "http://127.0.0.1:1"));
	PmBytes	   file = pm_cstring_bytes("0123456789");
	char	   room[5] = "";
	PmRequest *tail = pm_new(arena, PmRequest);

	*tail = (PmRequest){PM_REQUEST_TAIL,
						&(PmObject){.path = AZURE "/f"},
						arena,
						.length = 4,
						.data = (uint8_t *) room,
						.io = pm_io_create(arena, store, &(PmIoSettings){0},
										   pm_new(arena, PmIoCounters))};
	pm_azure_driver.start(store, tail);
	CHECK_TEXT(answer_range(arena, tail->driver_state, file, 0, 4),
			   "bytes=0-3");
	CHECK_TEXT(answer_range(arena, tail->driver_state, file, 6, 4),
			   "bytes=6-9");
	CHECK_TEXT(room, "6789");
	CHECK(tail->state == PM_REQUEST_ENDED && tail->file_size == 10);
}

TEST(cloud_listings_by_prefix_give_whole_names)
{
	static const char *const cases[][2] = {
		{AZURE "/w",
		 "<EnumerationResults><Blobs><Blob><Name>w/.s-2.tmp</Name></Blob></Blobs></EnumerationResults>"},
		{"gs://b/w", "{\"items\":[{\"name\":\"w/.s-2.tmp\"}]}"}};
	PmStore *store = store_with(arena, NULL,
								PM_STRINGS("credential_provider", "anonymous",
										   "endpoint", "http://127.0.0.1:1"));

	for (int i = 0; i < pm_lengthof(cases); i++)
	{
		PmRequest  *listing = pm_new(arena, PmRequest);
		PmHttpCall *call;

		*listing =
			(PmRequest){PM_REQUEST_LISTING, &(PmObject){.path = cases[i][0]},
						arena, .prefix = ".s-2.",
						.io = pm_io_create(arena, store, &(PmIoSettings){0},
										   pm_new(arena, PmIoCounters))};
		pm_object_store_start(store, listing);
		call = listing->driver_state;
		call->prepare(call);
		CHECK(strstr(call->message.url, "&prefix=w%2F.s-2.") != NULL);
		call->reply =
			&(PmReply){.status = 200, .body = pm_cstring_bytes(cases[i][1])};
		call->finish(call);
		CHECK_EQUAL(listing->entries.count, 1);
		CHECK_TEXT(listing->entries.items[0].name, ".s-2.tmp");
	}
}

TEST(google_listings_must_be_whole)
{
	static const char *const unfit[] = {"", "[]", "{\"items\":[{}]}",
										"{\"prefixes\":[1]}"};

	for (int i = 0; i < pm_lengthof(unfit); i++)
	{
		PmExchange *exchange =
			answered_listing(arena, "gs://b/w", pm_cstring_bytes(unfit[i]));

		CHECK(!pm_exchange_take_page(exchange) &&
			  exchange->request->failure.message != NULL);
	}
}

static int64_t
seconds_left(PmArena *arena, const char *member)
{
	const char *reply =
		pm_sprintf(arena, "{\"access_token\":\"t\",%s}", member);

	return (pm_oauth_parse(arena, pm_cstring_bytes(reply), "it").expires_at -
			pm_unix_ms() + 50000) /
		   100000 * 100;
}

TEST(access_tokens_expire_as_each_service_says)
{
	CHECK_EQUAL(seconds_left(arena, "\"expires_in\":1000"), 1000);
	CHECK_EQUAL(seconds_left(arena, "\"expires_in\":\"2000\""), 2000);
	CHECK_EQUAL(
		seconds_left(arena, pm_sprintf(arena, "\"expires_on\":\"%" PRId64 "\"",
									   pm_unix_ms() / 1000 + 3000)),
		3000);
	CHECK_EQUAL(seconds_left(arena, "\"expires_in\":9223372036854775807"),
				86400);
	CHECK_ERROR(pm_oauth_parse(arena, pm_cstring_bytes("{}"), "it"),
				PM_ERROR_CREDENTIALS, "no valid");
}
