/*
 * azure.c
 *		The driver for Azure Blob Storage and Data Lake Storage Gen2.
 *
 * A path is abfss://container@account.dfs.DOMAIN/name, however it was spelt.
 * Both services hold the same files, and the Blob service reads them with or
 * without a hierarchical namespace, so all requests go to that, over TLS.
 */
#include <strings.h>

#include "io/auth/oauth.h"
#include "io/auth/sign.h"
#include "io/http/xml.h"
#include "io/store/object_write.h"

#define API_VERSION	 "2020-10-02"
#define USUAL_DOMAIN "core.windows.net"

static const PmOptionSpec options[] = {
	{"azure_authority", PM_ON_SERVER, PM_OPTION_URL},
	{"account_key", PM_ON_MAPPING, PM_OPTION_LINE},
	{"sas_token", PM_ON_MAPPING, PM_OPTION_LINE},
	{"tenant_id", PM_ON_MAPPING, PM_OPTION_LINE},
	{"client_id", PM_ON_MAPPING, PM_OPTION_LINE},
	{"client_secret", PM_ON_MAPPING, PM_OPTION_LINE},
	{0},
};

typedef struct Container
{
	const char *name;
	const char *account;
	const char *domain; /* what follows the service's label */
} Container;

/* Splits "container@account[.service[.domain]]". */
static Container
split_authority(PmArena *arena, PmBytes authority)
{
	char	 *rest = pm_bytes_cstring(arena, authority);
	Container container = {.name = strsep(&rest, "@")};

	for (char *at = rest; at != NULL && *at != '\0'; at++)
		*at = (char) (*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
	container.account = strsep(&rest, ".");
	container.domain =
		rest == NULL ? USUAL_DOMAIN
		: pm_is_one_of(strsep(&rest, "."), PM_STRINGS("dfs", "blob")) ? rest
																	  : NULL;
	return container;
}

static Container
container_of(PmArena *arena, const char *path)
{
	const char *authority = strstr(path, "//") + 2;

	return split_authority(arena, pm_bytes(authority, strcspn(authority, "/")));
}

static bool
is_made_of(const char *text, const char *characters)
{
	return text != NULL && *text != '\0' &&
		   text[strspn(text, characters)] == '\0';
}

static const char *
azure_parse_root(PmBuffer *path, const char *scheme, const char *rest)
{
	size_t	  length = strncmp(rest, "//", 2) == 0 ? strcspn(rest + 2, "/") : 0;
	Container container =
		split_authority(path->arena, pm_bytes(length ? rest + 2 : "", length));

	/* The location stays out of the message, as it may hold a signature. */
	if (!is_made_of(container.name, PM_LETTERS_AND_DIGITS "-_$") ||
		!is_made_of(container.account, PM_LETTERS_AND_DIGITS "-") ||
		!is_made_of(container.domain, PM_LETTERS_AND_DIGITS "-."))
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Write the location as abfss://container@account.dfs.core.windows.net/folder, with the credentials in a user mapping.",
			"%s:// location has no valid container and account", scheme);
	pm_buffer_printf(path, "abfss://%s@%s.dfs.%s", container.name,
					 container.account, container.domain);
	return rest + 2 + length;
}

static const PmCredentialSource *
azure_source(const char *root)
{
	const PmCredentialSource *source =
		pm_azure_credentials(strstr(root, ".dfs.") + strlen(".dfs."));

	return source ? source : pm_azure_credentials(USUAL_DOMAIN);
}

/*
 * The portal offers an account's Data Lake address beside its Blob service's.
 */
static PmUrl
blob_service_at(PmArena *arena, const char *endpoint)
{
	PmUrl		url = pm_url_parse(arena, endpoint, "endpoint");
	const char *label = strstr(url.host, ".dfs.");

	if (label == NULL || pm_azure_credentials(label + strlen(".dfs.")) == NULL)
		return url;
	return pm_url_parse(
		arena,
		pm_sprintf(arena, "%s://%.*s.blob.%s%s", url.scheme,
				   (int) (label - url.host), url.host,
				   url.authority + (label - url.host) + strlen(".dfs."),
				   url.path),
		"endpoint");
}

/*
 * The account that an endpoint is for, or NULL if nothing tells.  It is that of
 * the server's warehouse, or else the one in a host name of Azure's form.
 */
static const char *
account_of_endpoint(PmArena *arena, const PmStore *store, const PmUrl *url)
{
	if (pm_store_home(store) != NULL)
		return container_of(arena, pm_store_home(store)).account;
	if (strstr(url->host, ".blob.") == NULL)
		return NULL;
	return pm_bytes_cstring(arena,
							pm_bytes(url->host, strcspn(url->host, ".")));
}

/*
 * An emulator serves every account, each below a path.  Any other endpoint is
 * one account's, where another's path would be another file.
 */
static bool
use_endpoint(PmArena *arena, const PmStore *store, Container container,
			 PmUrl *url)
{
	const char *endpoint = pm_store_endpoint(store, &pm_azure_driver);

	if (endpoint == NULL)
		return false;
	*url = blob_service_at(arena, endpoint);
	if (*url->path == '\0' && !pm_url_has_domain(url))
	{
		url->path = pm_sprintf(arena, "/%s", container.account);
		return true;
	}
	return strcmp(pm_either(account_of_endpoint(arena, store, url),
							container.account),
				  container.account) == 0;
}

/*
 * Anyone may write a location, so only Azure's own domains are taken from it.
 */
static PmEndpoint
azure_locate(PmArena *arena, const PmStore *store, const char *root,
			 json_t *lent)
{
	Container  container = container_of(arena, root);
	PmEndpoint endpoint = {0};

	(void) lent;
	if (use_endpoint(arena, store, container, &endpoint.url))
		return endpoint;
	if (pm_azure_credentials(container.domain) == NULL)
		pm_error_with(
			PM_ERROR_DENIED, NULL,
			"To allow it, set the server option \"endpoint\" to the account's Blob service.",
			"\"%s\" is not a domain of Azure storage", container.domain);
	endpoint.url = pm_url_parse(
		arena,
		pm_sprintf(arena, "%s.blob.%s", container.account, container.domain),
		"location");
	return endpoint;
}

/* The parameters are in the order of their names, as the signature needs. */
static const char *
listing_query(const PmExchange *exchange)
{
	PmBuffer query = pm_query(exchange->call->arena);

	pm_query_add(&query, "comp", "list");
	pm_query_add(&query, "delimiter", "/");
	pm_query_add(&query, "include", "metadata");
	pm_query_add(&query, "marker", exchange->page_token);
	pm_query_add(&query, "prefix", *exchange->key ? exchange->key : NULL);
	pm_query_add(&query, "restype", "container");
	return (const char *) query.data;
}

static void
azure_address(PmExchange *exchange)
{
	PmHttpCall	*call = exchange->call;
	const PmUrl *url = &exchange->endpoint.url;
	Container	 container =
		split_authority(call->arena, pm_cstring_bytes(exchange->bucket));
	PmCredentials credentials = exchange->credentials;
	bool		  is_listing = exchange->operation == PM_OPERATION_LIST;
	const char	 *query =
		  is_listing ? listing_query(exchange) : pm_either(exchange->query, "");
	const char *path = pm_sprintf(
		call->arena, "%s/%s%s%s", url->path, container.name,
		is_listing ? "" : "/",
		is_listing ? ""
				   : pm_url_encode(call->arena, exchange->key, PM_ENCODE_PATH));

	if (credentials.query != NULL)
		query = pm_sprintf(call->arena, "%s%s%s", query, *query ? "&" : "",
						   credentials.query);
	call->message.url =
		pm_sprintf(call->arena, "%s://%s%s%s%s", url->scheme, url->authority,
				   path, *query ? "?" : "", query);
	pm_http_header(call, "x-ms-version", API_VERSION);
	if (exchange->operation == PM_OPERATION_PUT ||
		exchange->operation == PM_OPERATION_CREATE)
		pm_http_header(call, "x-ms-blob-type", "BlockBlob");
	if (exchange->operation == PM_OPERATION_CREATE)
		pm_http_header(call, "If-None-Match", "*");
	credentials.key_id = container.account;
	if (credentials.secret != NULL)
		pm_sign_azure(call, &(PmSigning){.credentials = &credentials,
										 .path = path,
										 .query = query,
										 .time = time(NULL)});
	else if (credentials.token != NULL)
		pm_sign_bearer(call, credentials.token);
}

/* Hadoop marks a folder with an empty blob, whose metadata says so. */
static PmListingPage
azure_read_page(PmArena *arena, const PmExchange *exchange, PmBytes body)
{
	PmXml		  xml = pm_xml_parse(arena, body);
	const char	 *marker = NULL;
	PmListingPage page = {0};

	(void) exchange;
	if (xml.count == 0 ||
		!pm_xml_is(&xml.elements[0], "", "EnumerationResults"))
		return (PmListingPage){.flaw =
								   "The reply is not an EnumerationResults."};
	for (int i = 0; i < xml.count; i++)
	{
		const PmXmlElement *element = &xml.elements[i];

		if (pm_xml_is(element, "Blob", "Name") ||
			pm_xml_is(element, "BlobPrefix", "Name"))
			*PM_PUSH(arena, page.keys) = element->text;
		else if (pm_xml_is(element, "EnumerationResults", "NextMarker"))
			marker = element->text;
		else if (page.keys.count > 0 &&
				 strcasecmp(element->name, "hdi_isfolder") == 0 &&
				 strcasecmp(element->text, "true") == 0)
			page.keys.items[page.keys.count - 1] =
				pm_sprintf(arena, "%s/", page.keys.items[page.keys.count - 1]);
	}
	page.next_token = marker != NULL && *marker != '\0' ? marker : NULL;
	return page;
}

/* Azurite uses the code of a denial, and tells the two apart only in words. */
static bool
is_rejection(const PmRefusal *refusal)
{
	return pm_is_one_of(refusal->code,
						PM_STRINGS("AuthenticationFailed",
								   "InvalidAuthenticationInfo")) ||
		   strstr(pm_either(refusal->words, ""), "failed to authenticate") !=
			   NULL;
}

static PmFailure
describe_rejection(const PmCredentials *credentials)
{
	if (credentials->secret != NULL)
		return pm_failure_credentials(
			"account key was rejected by the object store",
			"Check \"account_key\" in the user mapping, the account's name in the location, and the clock of the database's host.");
	if (credentials->query != NULL)
		return pm_failure_credentials(
			"SAS token was rejected by the object store",
			"Check that \"sas_token\" in the user mapping is whole, is for this container, and has not expired.");
	return pm_failure_credentials(
		"access token was rejected by the object store",
		"Check that the identity belongs to the tenant of the storage account.");
}

static PmFailure
describe(const PmExchange *exchange, const char *code, int status)
{
	PmArena *arena = exchange->call->arena;

	if (pm_is_one_of(code,
					 PM_STRINGS("ContainerNotFound", "ContainerBeingDeleted",
								"FilesystemNotFound")))
		return (PmFailure){
			PM_ERROR_NO_OBJECT,
			pm_sprintf(arena, "container \"%s\" does not exist",
					   container_of(arena, exchange->path).name),
			NULL,
			"Check the container and the account in the location, and the server option \"endpoint\"."};
	if (strcmp(code, "BlobArchived") == 0)
		return pm_failure_archived();

	/* To an anonymous reader, a private container is a resource not found. */
	if (status == 401 || status == 403 ||
		pm_is_one_of(
			code, PM_STRINGS("ResourceNotFound", "PublicAccessNotPermitted")))
		return pm_failure_denied(
			exchange->operation > PM_OPERATION_LIST
				? "An identity needs the role Storage Blob Data Contributor, and a SAS token the permissions to create, write and delete."
				: "An identity needs the role Storage Blob Data Reader, and a SAS token the permissions to read and list. Check the account's firewall too.");
	return (PmFailure){0};
}

static PmRefusal
azure_read_refusal(const PmExchange *exchange)
{
	const PmReply *reply = exchange->call->reply;
	PmXml		   xml = pm_xml_parse(exchange->call->arena, reply->body);
	PmRefusal	   refusal = {
			 .code = pm_either(pm_xml_text(&xml, "Code"),
							   pm_either(pm_reply_header(exchange->call->arena,
														 reply, "x-ms-error-code"),
										 "")),
			 .words = pm_xml_text(&xml, "Message")};

	/* The lines after the first give only the request's id and time. */
	if (refusal.words != NULL)
		refusal.words = pm_bytes_cstring(
			exchange->call->arena,
			pm_bytes(refusal.words, strcspn(refusal.words, "\n")));
	if (pm_is_one_of(refusal.code, PM_STRINGS("BlobNotFound", "PathNotFound")))
		refusal.kind = PM_REFUSAL_MISSING;
	else if (pm_is_one_of(refusal.code,
						  PM_STRINGS("BlobAlreadyExists", "PathAlreadyExists",
									 "ConditionNotMet")))
		refusal.kind = PM_REFUSAL_EXISTS;
	else if (is_rejection(&refusal) &&
			 !pm_credentials_are_empty(&exchange->credentials))
	{
		refusal.kind = PM_REFUSAL_STALE;
		refusal.failure = describe_rejection(&exchange->credentials);
	}
	else
		refusal.failure = describe(exchange, refusal.code, reply->status);
	return refusal;
}

/* All of a blob's block ids must have the same length. */
static const char *
block_id(PmArena *arena, int64_t number)
{
	return pm_base64(arena,
					 pm_cstring_bytes(pm_sprintf(arena, "%06" PRId64, number)));
}

/* Azure discards by itself the blocks that no list commits within a week. */
static void
azure_write_part(PmUpload *upload, bool is_last)
{
	int64_t	 number = upload->written / PM_OBJECT_PART_SIZE;
	PmBuffer query = pm_query(upload->arena);
	PmBuffer list = pm_buffer(upload->arena);

	pm_query_add(&query, "blockid", block_id(upload->arena, number));
	pm_query_add(&query, "comp", "block");
	pm_arena_delete(
		pm_object_upload_step(
			upload, (PmWriteRequest){.query = (const char *) query.data,
									 .body = pm_buffer_bytes(&upload->part)})
			->call->arena);
	if (!is_last)
		return;
	pm_buffer_printf(&list,
					 "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
	for (int64_t i = 0; i <= number; i++)
		pm_buffer_printf(&list, "<Latest>%s</Latest>",
						 block_id(upload->arena, i));
	pm_buffer_printf(&list, "</BlockList>");
	pm_object_upload_step(upload,
						  (PmWriteRequest){.query = "comp=blocklist",
										   .body = pm_buffer_bytes(&list)});
}

static const PmProtocol protocol = {
	.source = azure_source,
	.locate = azure_locate,
	.address = azure_address,
	.read_page = azure_read_page,
	.read_refusal = azure_read_refusal,
	.write_part = azure_write_part,
	.lacks_suffix_ranges = true,
};

const PmDriver pm_azure_driver = {
	.schemes = PM_STRINGS("abfss", "abfs", "wasbs", "wasb"),
	.options = options,
	.parse_root = azure_parse_root,
	.sends_tokens = true,
	PM_OBJECT_STORE_METHODS(&protocol),
};
