/*
 * azure_identity.c
 *		The credentials for Azure's storage: a mapping's, or the host's.
 *
 * They are an account's key, a shared access signature, or a token of Microsoft
 * Entra ID.  The host's identity is looked for where Azure's SDKs look, in this
 * order: a service principal in the environment, a workload identity's token
 * file, and a managed identity.
 */
#include "io/auth/host.h"
#include "io/auth/oauth.h"
#include "io/auth/sign.h"
#include "io/http/url.h"
#include "io/store/driver.h"

#define RESOURCE "https://storage.azure.com/"

typedef struct Cloud
{
	PmCredentialSource source; /* named for the domain of its storage */
	const char		  *authority;
} Cloud;

/* An application that is registered with Entra ID. */
typedef struct Client
{
	const char *tenant;
	const char *id;
	const char *secret;	   /* it has either this, */
	const char *assertion; /* or a token that another provider signed */
	const char *authority; /* from the environment, or NULL */
} Client;

static PmCredentials
account_key(PmArena *arena, const char *text)
{
	PmBytes key;

	if (!pm_base64_decode(arena, text, &key))
		pm_error_with(PM_ERROR_CREDENTIALS, NULL,
					  "Give the key alone, not a connection string.",
					  "account key is not valid Base64");
	return (PmCredentials){.secret = text};
}

/* The query within a URL or a connection string, or else all of the text. */
static char *
signature_query(PmArena *arena, const char *text)
{
	static const char member[] = "SharedAccessSignature=";
	const char		 *named = strstr(text, member);
	char *rest = pm_strdup(arena, named ? named + strlen(member) : text);
	char *mark;

	if (named != NULL)
		rest[strcspn(rest, ";")] = '\0';
	mark = strchr(rest, '?');
	return mark ? mark + 1 : rest;
}

/* People copy a signature alone or within more text, and encoded or not. */
static PmCredentials
shared_signature(PmArena *arena, const char *text)
{
	char	*rest = signature_query(arena, text);
	PmBuffer query = pm_query(arena);
	bool	 is_signed = false;

	while (rest != NULL)
	{
		char	   *value = strsep(&rest, "&");
		const char *name = strsep(&value, "=");

		value = value ? pm_url_decode(arena, value, PM_ENCODE_PATH) : NULL;
		pm_query_add(&query, pm_url_encode(arena, name, PM_ENCODE_ALL), value);
		is_signed |= value != NULL && strcmp(name, "sig") == 0;
	}
	if (!is_signed)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"A shared access signature is a query such as sv=...&sig=...",
			"SAS token has no signature");
	return (PmCredentials){.query = (const char *) query.data};
}

static PmCredentials
client_token(PmArena *arena, const PmStore *store, const Cloud *cloud,
			 Client client)
{
	const char *chosen =
		pm_either(pm_store_option(store, "azure_authority"), client.authority);
	PmUrl authority = pm_url_parse(arena, pm_either(chosen, cloud->authority),
								   "azure_authority");
	PmTokenRequest request = {
		.ca_file = chosen ? pm_store_option(store, "ca_file") : NULL,
		.form = pm_query(arena),
		.secret = pm_either(client.secret, client.assertion),
		.hint =
			"Check the tenant id, the client id, and the client's secret or federated credential."};

	if (client.tenant == NULL || client.id == NULL)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"Set \"tenant_id\" and \"client_id\" in the user mapping, or for the host's identity AZURE_TENANT_ID and AZURE_CLIENT_ID.",
			"service principal has no tenant id or no client id");
	request.url = pm_url_text(
		arena, &authority,
		pm_sprintf(arena, "/%s/oauth2/v2.0/token",
				   pm_url_encode(arena, client.tenant, PM_ENCODE_ALL)));
	pm_query_add(&request.form, "grant_type", "client_credentials");
	pm_query_add(&request.form, "scope", RESOURCE ".default");
	pm_query_add(&request.form, "client_id", client.id);
	pm_query_add(&request.form, "client_secret", client.secret);
	pm_query_add(&request.form, "client_assertion", client.assertion);
	if (client.assertion != NULL)
		pm_query_add(&request.form, "client_assertion_type",
					 "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
	return pm_oauth_request(arena, &request);
}

/*
 * App Service and Container Apps have an endpoint; a virtual machine has IMDS.
 */
static PmCredentials
managed_identity(PmArena *arena, const char *client_id)
{
	const char *endpoint = pm_environment(arena, "IDENTITY_ENDPOINT");
	const char *header = pm_environment(arena, "IDENTITY_HEADER");
	PmBuffer	query = pm_query(arena);
	PmUrl		url;
	PmHttpCall *call;

	if (endpoint != NULL &&
		(header == NULL ||
		 pm_environment(arena, "IDENTITY_SERVER_THUMBPRINT") != NULL))
		pm_error(
			PM_ERROR_CREDENTIALS,
			"managed identities of Azure Arc and Service Fabric are not supported");
	url = endpoint
			  ? pm_url_parse(arena, endpoint, "IDENTITY_ENDPOINT")
			  : pm_url_parse(
					arena,
					pm_either(pm_environment(
								  arena, "AZURE_POD_IDENTITY_AUTHORITY_HOST"),
							  "http://169.254.169.254"),
					"AZURE_POD_IDENTITY_AUTHORITY_HOST");
	pm_query_add(&query, "api-version", endpoint ? "2019-08-01" : "2018-02-01");
	pm_query_add(&query, "resource", RESOURCE);
	pm_query_add(&query, "client_id", client_id);
	call = pm_nearby_call(
		arena, "managed identity service",
		pm_url_text(
			arena, &url,
			pm_sprintf(arena, "%s?%s",
					   endpoint ? "" : "/metadata/identity/oauth2/token",
					   query.data)));
	if (endpoint != NULL)
		pm_http_header(call, "X-IDENTITY-HEADER", header);
	else
	{
		pm_http_header(call, "Metadata", "true");

		/* A service that is slow to make its first token is still there. */
		if (!pm_nearby_probe(call))
		{
			if (call->reply->fault != PM_FAULT_STALLED)
				pm_report_no_identity(
					arena,
					"AZURE_CLIENT_SECRET, AZURE_FEDERATED_TOKEN_FILE or a managed identity service");
			pm_http_start(call);
		}
	}
	return pm_oauth_parse(arena, pm_nearby_answer(call), call->peer);
}

/*
 * The mapping's "client_id" and "tenant_id" choose among the host's identities.
 */
static PmCredentials
host_token(PmArena *arena, const PmStore *store, const Cloud *cloud)
{
	const char *token_file =
		pm_environment(arena, "AZURE_FEDERATED_TOKEN_FILE");
	Client client = {
		.tenant = pm_either(pm_store_option(store, "tenant_id"),
							pm_environment(arena, "AZURE_TENANT_ID")),
		.id = pm_either(pm_store_option(store, "client_id"),
						pm_environment(arena, "AZURE_CLIENT_ID")),
		.secret = pm_environment(arena, "AZURE_CLIENT_SECRET"),
		.authority = pm_environment(arena, "AZURE_AUTHORITY_HOST")};

	if (client.secret != NULL)
		return client_token(arena, store, cloud, client);
	if (pm_environment(arena, "AZURE_CLIENT_CERTIFICATE_PATH") != NULL ||
		pm_environment(arena, "AZURE_USERNAME") != NULL)
		pm_error(
			PM_ERROR_CREDENTIALS,
			"database host's Azure identity has a certificate or a user name, which is not supported");
	if (token_file == NULL)
		return managed_identity(arena, client.id);
	client.assertion = pm_read_identity_file(arena, token_file);
	return client_token(arena, store, cloud, client);
}

static PmCredentials
obtain(const PmCredentialSource *source, PmArena *arena, const PmStore *store)
{
	const char *key = pm_store_option(store, "account_key");
	const char *signature = pm_store_option(store, "sas_token");
	Client		client = {pm_store_option(store, "tenant_id"),
						  pm_store_option(store, "client_id"),
						  pm_store_option(store, "client_secret")};
	int given = (key != NULL) + (signature != NULL) + (client.secret != NULL);

	if (pm_uses_host_identity(&pm_store_config(store)->options))
		return host_token(arena, store, (const Cloud *) source);
	if (given != 1)
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"Create a user mapping for this role, or for PUBLIC, with one of \"account_key\", \"sas_token\" and \"client_secret\", or with \"credential_provider\" set to 'anonymous' or 'server'.",
			given == 0
				? "no credentials are given for Azure storage"
				: "more than one kind of credentials is given for Azure storage");
	if (client.secret != NULL)
		return client_token(arena, store, (const Cloud *) source, client);
	return key ? account_key(arena, key) : shared_signature(arena, signature);
}

/*
 * A setting's name may end in the account, or in the container and the account.
 */
static PmCredentials
find(const PmCredentialSource *source, PmArena *arena, json_t *settings,
	 const char *bucket)
{
	const char *const *prefixes = PM_STRINGS("azure.", "adls.");
	char			  *rest = pm_strdup(arena, bucket);
	const char		  *container = strsep(&rest, "@");
	const char		  *account = strsep(&rest, ".");
	const char *const *scopes =
		PM_STRINGS(account, pm_sprintf(arena, "%s.%s", container, account));
	const char *signature =
		pm_setting(settings, prefixes,
				   PM_STRINGS("sastoken", "sasfixedtoken", "sas"), scopes);
	const char *key = pm_setting(settings, prefixes,
								 PM_STRINGS("accountkey", "storageaccountkey",
											"authsharedkeyaccountkey"),
								 scopes);

	(void) source;
	if (signature != NULL)
		return shared_signature(arena, signature);
	if (key != NULL)
		return account_key(arena, key);
	return (PmCredentials){
		.token = pm_setting(settings, prefixes,
							PM_STRINGS("token", "accesstoken"), scopes)};
}

static const char *const secret_options[] = {"account_key", "sas_token",
											 "client_secret", NULL};

static const Cloud clouds[] = {
	{{"core.windows.net", secret_options, obtain, find},
	 "login.microsoftonline.com"},
	{{"core.usgovcloudapi.net", secret_options, obtain, find},
	 "login.microsoftonline.us"},
	{{"core.chinacloudapi.cn", secret_options, obtain, find},
	 "login.chinacloudapi.cn"},
	{{"fabric.microsoft.com", secret_options, obtain, find},
	 "login.microsoftonline.com"},
};

const PmCredentialSource *
pm_azure_credentials(const char *domain)
{
	for (int i = 0; i < pm_lengthof(clouds); i++)
	{
		if (strcmp(domain, clouds[i].source.name) == 0)
			return &clouds[i].source;
	}
	return NULL;
}
