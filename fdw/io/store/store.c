/*
 * store.c
 *		Which places a server may read, by which driver, and as whom.
 */
#include "io/auth/credentials.h"
#include "io/store/driver.h"

struct PmStore
{
	PmStoreConfig config;
	const char	**external;
	int			  nexternal;
	PmCacheKey	  scope; /* of paths that are not local */
	PmStoreState  state;
};

/* Hashes every option that decides what an object store will answer. */
static PmCacheKey
remote_scope(const PmStoreConfig *config)
{
	const char *const parts[] = {
		config->endpoint,	   config->region,
		config->ca_file,	   config->credential_provider,
		config->access_key_id, config->secret_access_key,
		config->session_token, config->role_arn,
		config->external_id,   config->sts_endpoint};
	PmCacheKey scope =
		config->vendor ? config->vendor->scope : (PmCacheKey){1, 1};

	for (int i = 0; i < pm_lengthof(parts); i++)
		scope = pm_key_named(scope, pm_cstring_bytes(parts[i] ? parts[i] : ""));
	return scope;
}

PmStore *
pm_store_open(PmArena *arena, const PmStoreConfig *config)
{
	PmStore *store = pm_new(arena, PmStore);

	store->state.arena = arena;
	store->config = *config;
	if (config->root != NULL)
		store->config.root = pm_path_normalize(arena, config->root);
	store->nexternal =
		pm_path_list(arena, config->external_locations, &store->external);
	store->scope = remote_scope(config);
	return store;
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

	if (store->config.root != NULL && pm_path_within(path, store->config.root))
		return path;
	for (int i = 0; i < store->nexternal; i++)
	{
		if (pm_path_within(path, store->external[i]))
			return path;
	}
	pm_error_with(
		PM_ERROR_DENIED, NULL,
		"To allow it, list a folder that holds it in the server option \"external_locations\".",
		"location \"%s\" lies outside the warehouse", path);
}

PmStoreState *
pm_store_state(const PmStore *store)
{
	return (PmStoreState *) &store->state;
}

PmCacheKey
pm_store_scope(const PmStore *store)
{
	return store->scope;
}

PmCacheKey
pm_store_key(const PmStore *store, const char *path)
{
	return pm_key_named(pm_path_is_local(path) ? (PmCacheKey){0} : store->scope,
						pm_cstring_bytes(path));
}

const PmDriver *
pm_store_driver(const PmStore *store, const char *path)
{
	if (store->config.driver != NULL)
		return store->config.driver;
	return pm_path_is_local(path) ? &pm_local_driver : &pm_s3_driver;
}
