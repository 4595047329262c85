/*
 * credentials.c
 *		Chooses among the sources of credentials, and renews those that expire.
 *
 * Temporary credentials, and the settings that a catalog lends, are each kept
 * as a memo with the members "value", "expires_at" and "renew_at".
 */
#include <strings.h>

#include "base/host.h"
#include "io/auth/credentials.h"
#include "io/clock.h"
#include "io/http/http.h"
#include "io/memo.h"
#include "io/store/driver.h"

#define SHORTEST_USE_MS	 INT64_C(1000)
#define RENEWAL_LEAD_MS	 (15 * INT64_C(60000))
#define RENEWAL_RETRY_MS INT64_C(30000)

/* Something that may expire, and how to get it anew. */
typedef struct Renewal
{
	PmArena					 *arena;
	const PmStore			 *store;
	const PmCredentialSource *source; /* NULL for what a catalog lends */
	json_t					 *value;
	int64_t					  expires_at;
	int64_t					  renew_at;
} Renewal;

static PmCacheKey
memo_key(const PmStore *store, const PmCredentialSource *source)
{
	return pm_store_memo_key(store, "credentials",
							 source ? source->name : "lent");
}

static void
obtain(void *argument)
{
	Renewal		   *renewal = argument;
	const PmVendor *vendor = pm_store_config(renewal->store)->vendor;
	PmCredentials	found;

	if (renewal->source == NULL)
	{
		renewal->value =
			vendor->lend(vendor, renewal->arena, &renewal->expires_at);
		return;
	}
	found = renewal->source->obtain(renewal->source, renewal->arena,
									renewal->store);
	renewal->value = pm_json_pack(renewal->arena, "{ss* ss* ss* ss*}", "id",
								  found.key_id, "secret", found.secret, "token",
								  found.token, "query", found.query);
	renewal->expires_at = found.expires_at;
}

/* Asks anew.  Returns false if that failed, and the old value still serves. */
static bool
try_renewal(Renewal *renewal)
{
	Renewal fresh = *renewal;

	if (pm_unix_ms() >= renewal->expires_at)
		obtain(&fresh);
	else if (!pm_host_try(obtain, &fresh))
	{
		/* The failure may have been slow, and outlasted the old value. */
		if (pm_unix_ms() < renewal->expires_at)
			return false;
		obtain(&fresh);
	}
	*renewal = fresh;
	return true;
}

static Renewal
current_value(PmArena *arena, const PmStore *store,
			  const PmCredentialSource *source)
{
	PmCacheKey	  key = memo_key(store, source);
	const json_t *memo = pm_memo_read(arena, key, INT64_MAX);
	Renewal		  renewal = {arena,
							 store,
							 source,
							 pm_json_object(memo, "value"),
							 pm_json_integer(memo, "expires_at", 0),
							 pm_json_integer(memo, "renew_at", 0)};
	bool		  renewed;
	int64_t		  now;
	int64_t		  life;
	int64_t		  use;

	if (pm_unix_ms() < renewal.renew_at)
		return renewal;
	renewed = try_renewal(&renewal);
	renewal.renew_at = 0;
	if (renewal.expires_at == 0)
		return renewal;

	now = pm_unix_ms();
	life = renewal.expires_at - now;
	use = renewed ? pm_max(life - pm_min(life / 2, RENEWAL_LEAD_MS),
						   SHORTEST_USE_MS)
				  : pm_min(life / 2, RENEWAL_RETRY_MS);
	renewal.renew_at = now + use;
	memo = pm_json_pack(arena, "{sO sI sI}", "value", renewal.value,
						"expires_at", (json_int_t) renewal.expires_at,
						"renew_at", (json_int_t) renewal.renew_at);
	pm_memo_write(arena, key, pm_json_text(arena, memo));
	return renewal;
}

/* Checked here, since signing happens where nothing may raise. */
static PmCredentials
checked(PmCredentials credentials)
{
	pm_http_check_text(credentials.key_id, "access key id");
	pm_http_check_text(credentials.token, "session token");
	return credentials;
}

bool
pm_credentials_chosen(const PmCredentialSource *source,
					  const PmOptions		   *options)
{
	for (const char *const *name = source->options; *name != NULL; name++)
	{
		if (pm_option(options, *name) != NULL)
			return true;
	}
	return pm_uses_host_identity(options) ||
		   pm_option_is(options, "credential_provider", "anonymous");
}

PmCredentials
pm_credentials_get(PmArena *arena, const PmStore *store,
				   const PmCredentialSource *source)
{
	Renewal current;

	if (pm_option_is(&pm_store_config(store)->options, "credential_provider",
					 "anonymous"))
		return (PmCredentials){0};
	current = current_value(arena, store, source);
	return checked(
		(PmCredentials){.key_id = pm_json_string(current.value, "id"),
						.secret = pm_json_string(current.value, "secret"),
						.token = pm_json_string(current.value, "token"),
						.query = pm_json_string(current.value, "query"),
						.expires_at = current.expires_at,
						.renew_at = current.renew_at});
}

void
pm_credentials_forget(PmArena *arena, const PmStore *store,
					  const PmCredentialSource *source)
{
	pm_memo_write(arena, memo_key(store, source), pm_bytes(NULL, 0));
	if (pm_store_config(store)->vendor != NULL)
		pm_memo_write(arena, memo_key(store, NULL), pm_bytes(NULL, 0));
}

PmCredentials
pm_credentials_for_bucket(PmArena *arena, const PmStore *store,
						  const PmCredentialSource *source, const char *bucket,
						  json_t **lent)
{
	const PmStoreConfig *config = pm_store_config(store);
	Renewal				 loan = {0};
	PmCredentials		 found = {0};

	if (config->vendor != NULL && config->vendor->lend != NULL)
	{
		loan = current_value(arena, store, NULL);
		found = source->find(source, arena, loan.value, bucket);
	}
	if (pm_credentials_are_empty(&found) && config->vendor != NULL &&
		!pm_credentials_chosen(source, &config->options))
		found = source->find(source, arena, config->vendor->settings, bucket);
	found.are_catalogs = !pm_credentials_are_empty(&found);
	if (!found.are_catalogs)
	{
		pm_store_check_own_credentials(store);
		found = pm_credentials_get(arena, store, source);
	}
	if (loan.renew_at != 0 &&
		(found.renew_at == 0 || loan.renew_at < found.renew_at))
		found.renew_at = loan.renew_at;
	*lent = loan.value;
	return checked(found);
}

/*
 * What follows a name in any case and punctuation, or NULL if it is not there.
 */
static const char *
skip_name(const char *text, const char *name)
{
	for (; *name != '\0'; text++, name++)
	{
		text += strspn(text, ".-_");
		if (strncasecmp(text, name, 1) != 0)
			return NULL;
	}
	return text;
}

static const char *
skip_prefix(const char *key, const char *const *prefixes)
{
	if (strncmp(key, "fs.", strlen("fs.")) == 0)
		key += strlen("fs.");
	for (; *prefixes != NULL; prefixes++)
	{
		if (strncmp(key, *prefixes, strlen(*prefixes)) == 0)
			return key + strlen(*prefixes);
	}
	return NULL;
}

/* Does the rest of a name give one of the scopes, alone or with a domain? */
static bool
names_scope(const char *rest, const char *const *scopes)
{
	for (; *rest == '.' && scopes != NULL && *scopes != NULL; scopes++)
	{
		size_t length = strlen(*scopes);

		if (strncasecmp(rest + 1, *scopes, length) == 0 &&
			(rest[1 + length] == '\0' || rest[1 + length] == '.'))
			return true;
	}
	return false;
}

const char *
pm_setting(json_t *settings, const char *const *prefixes,
		   const char *const *names, const char *const *scopes)
{
	const char *general = NULL;
	const char *key;
	json_t	   *value;

	json_object_foreach(settings, key, value)
	{
		const char *own =
			json_string_length(value) > 0 ? skip_prefix(key, prefixes) : NULL;

		for (int i = 0; own != NULL && names[i] != NULL; i++)
		{
			const char *rest = skip_name(own, names[i]);

			if (rest != NULL && names_scope(rest, scopes))
				return json_string_value(value);
			if (rest != NULL && *rest == '\0' && general == NULL)
				general = json_string_value(value);
		}
	}
	return general;
}
