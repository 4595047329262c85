/*
 * store.c
 *		Which places a server may read, by which driver, and as whom.
 */
#include <openssl/evp.h>

#include "io/auth/credentials.h"
#include "io/store/driver.h"

typedef struct Slot
{
	const char	*root;
	void		*state;
	struct Slot *next;
} Slot;

struct PmStore
{
	PmArena				  *arena;
	PmStoreConfig		   config;
	const char			  *warehouse;
	const char			 **external;
	int					   nexternal;
	const char			  *home;
	PmCacheKey			   identity;
	PM_ARRAY(const char *) local_places;
	PmCacheKey			   local_identity; /* stands for those */
	Slot				  *slots;
	bool needs_loan; /* the host's identity may not read the root */
};

static bool
digest_text(EVP_MD_CTX *digest, const char *text)
{
	return EVP_DigestUpdate(digest, text, strlen(text) + 1);
}

/*
 * A role writes its own mapping, and whoever matches another's identity gets
 * its temporary credentials.  So this hash, unlike the cache's, is SHA-256.
 */
PmCacheKey
pm_reader_identity(const PmStoreConfig *config)
{
	PmCacheKey key =
		config->vendor ? config->vendor->identity : pm_cache_secret();
	uint8_t		bytes[EVP_MAX_MD_SIZE];
	EVP_MD_CTX *digest;
	bool		succeeded;

	/* A local warehouse need not wait for OpenSSL to start. */
	if (config->options.count == 0)
		return key;
	digest = EVP_MD_CTX_new();
	succeeded = digest != NULL &&
				EVP_DigestInit_ex(digest, EVP_sha256(), NULL) &&
				EVP_DigestUpdate(digest, &key, sizeof(key));
	for (int i = 0; succeeded && i < config->options.count; i++)
		succeeded = digest_text(digest, config->options.items[i].name) &&
					digest_text(digest, config->options.items[i].value);
	succeeded = succeeded && EVP_DigestFinal_ex(digest, bytes, NULL);
	EVP_MD_CTX_free(digest);
	if (!succeeded)
		pm_error(PM_ERROR_IO, "OpenSSL could not compute a digest");
	memcpy(&key, bytes, sizeof(key));
	return key;
}

static const char *
find_home(const PmStore *store)
{
	const char *path = store->config.root;

	for (int i = 0; path == NULL || pm_path_driver(path)->protocol == NULL; i++)
	{
		if (i == store->nexternal)
			return NULL;
		path = store->external[i];
	}
	return pm_bytes_cstring(store->arena, pm_path_root(path));
}

static void
add_place(PmStore *store, const char *path)
{
	if (path == NULL || !pm_path_is_local(path))
		return;
	*PM_PUSH(store->arena, store->local_places) = path;
	store->local_identity =
		pm_key_named(store->local_identity, pm_cstring_bytes(path));
}

PmStore *
pm_store_open(PmArena *arena, const PmStoreConfig *config)
{
	PmStore *store = pm_new(arena, PmStore);

	store->arena = arena;
	store->config = *config;
	store->config.root = config->root != NULL && pm_is_location(config->root)
							 ? pm_path_normalize(arena, config->root)
							 : NULL;
	store->warehouse = store->config.root;
	store->nexternal =
		pm_path_list(arena, config->external_locations, &store->external);
	store->local_identity = pm_cache_secret();
	add_place(store, store->warehouse);
	for (int i = 0; i < store->nexternal; i++)
		add_place(store, store->external[i]);
	store->home = find_home(store);
	store->identity = pm_reader_identity(config);

	/* Which paths "endpoint" serves depends on the home. */
	if (store->home != NULL && pm_store_option(store, "endpoint") != NULL)
		store->identity =
			pm_key_named(store->identity, pm_cstring_bytes(store->home));
	return store;
}

static bool
covers(const PmStore *store, const char *path)
{
	if (store->config.root != NULL && pm_path_within(path, store->config.root))
		return true;
	for (int i = 0; i < store->nexternal; i++)
	{
		if (pm_path_within(path, store->external[i]))
			return true;
	}
	return false;
}

static void
require_covered(const PmStore *store, const char *path, const char *detail)
{
	if (!covers(store, path))
		pm_error_with(
			PM_ERROR_DENIED, detail,
			"To allow it, list a folder that holds it in the server option \"external_locations\".",
			"location \"%s\" lies outside the warehouse", path);
}

static void
require_covered_for_host(const PmStore *store, const char *path)
{
	if (pm_uses_host_identity(&store->config.options))
		require_covered(
			store, path,
			"The database host's own identity reads only the places that the server's options name.");
}

PmStore *
pm_store_open_at(PmArena *arena, const PmStoreConfig *config,
				 const char *location)
{
	PmStore	   *store = pm_store_open(arena, config);
	const char *path = pm_path_normalize(arena, location);

	if (!pm_path_is_local(path))
		require_covered_for_host(store, path);

	/* Within the warehouse, any of its writers could have made it a link. */
	if (!covers(store, path))
		add_place(store, path);
	store->config.root = path;
	return store;
}

PmStore *
pm_store_open_listed(PmArena *arena, const PmStoreConfig *config,
					 const char *location)
{
	PmStore	   *store = pm_store_open(arena, config);
	const char *path = pm_path_normalize(arena, location);

	if (store->config.root != NULL || pm_path_privilege(path) != NULL)
	{
		require_covered(store, path, NULL);
		return store;
	}

	/*
	 * Whether a loan holds credentials shows only once it has been asked for.
	 */
	if (config->vendor != NULL && config->vendor->lend != NULL &&
		pm_path_driver(path)->protocol != NULL)
		store->needs_loan =
			pm_uses_host_identity(&config->options) && !covers(store, path);
	else
		require_covered_for_host(store, path);
	store->config.root = path;
	return store;
}

void
pm_store_check_own_credentials(const PmStore *store)
{
	PmStore as_configured = *store;

	as_configured.config.root = store->warehouse;
	if (store->needs_loan)
		require_covered_for_host(&as_configured, store->config.root);
}

const PmStoreConfig *
pm_store_config(const PmStore *store)
{
	return &store->config;
}

char *
pm_store_admit(PmArena *arena, const PmStore *store, const char *location)
{
	char *path = pm_path_normalize(arena, location);

	require_covered(store, path, NULL);
	return path;
}

const char *
pm_store_warehouse(const PmStore *store)
{
	return store->warehouse;
}

const char *
pm_store_local_place(const PmStore *store, int number)
{
	return number < store->local_places.count
			   ? store->local_places.items[number]
			   : NULL;
}

const char *
pm_store_option(const PmStore *store, const char *name)
{
	return pm_option(&store->config.options, name);
}

const char *
pm_store_home(const PmStore *store)
{
	return store->home;
}

/* Without a home it serves any driver, but never gets the host's tokens. */
const char *
pm_store_endpoint(const PmStore *store, const PmDriver *driver)
{
	bool is_its_own = store->home != NULL
						  ? pm_path_driver(store->home) == driver
						  : !(driver->sends_tokens &&
							  pm_uses_host_identity(&store->config.options));

	return is_its_own ? pm_store_option(store, "endpoint") : NULL;
}

PmArena *
pm_store_arena(const PmStore *store)
{
	return store->arena;
}

void **
pm_store_slot(const PmStore *store, PmBytes root)
{
	Slot *slot = store->slots;

	while (slot != NULL && !pm_bytes_equal(pm_cstring_bytes(slot->root), root))
		slot = slot->next;
	if (slot == NULL)
	{
		slot = pm_new(store->arena, Slot);
		slot->root = pm_bytes_cstring(store->arena, root);
		slot->next = store->slots;
		((PmStore *) store)->slots = slot;
	}
	return &slot->state;
}

PmCacheKey
pm_store_memo_key(const PmStore *store, const char *subject, const char *name)
{
	return pm_key_named(
		pm_key_named(store->identity, pm_cstring_bytes(subject)),
		pm_cstring_bytes(name));
}

/*
 * The server reads local files as one user, whoever asks.  But the places
 * decide which links it follows.
 */
PmCacheKey
pm_store_key(const PmStore *store, const char *path)
{
	return pm_key_named(pm_path_is_local(path) ? store->local_identity
											   : store->identity,
						pm_cstring_bytes(path));
}

const PmDriver *
pm_store_driver(const PmStore *store, const char *path)
{
	return store->config.driver ? store->config.driver : pm_path_driver(path);
}
