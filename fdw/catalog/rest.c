/*
 * rest.c
 *		The REST catalog: its listings, and its word on a table.
 *
 * That word is the catalog's answer for the table, with the answer for its
 * newest snapshot added as the member "latest".  It is kept as a memo, which
 * max_staleness lets later statements use.
 */
#include "catalog/rest.h"

#include <strings.h>

#include "base/host.h"
#include "io/memo.h"

#define MAX_PAGES 100000

/* A schema can change between the two answers, but hardly again and again. */
#define MAX_TABLE_READS 3

/* The catalog sends a schema without one; Java takes it for the current. */
#define SCHEMA_VERSION 3

static bool
is_missing(PmRestAnswer answer, const char *resource_type)
{
	const char *type =
		json_string_value(json_object_get(answer.body, "resourceType"));

	return answer.status == 404 && type != NULL &&
		   strcasecmp(type, resource_type) == 0;
}

static pm_noreturn void
raise_no_database(const char *database)
{
	pm_error_with(PM_ERROR_NO_DATABASE, "The REST catalog does not know it.",
				  NULL, "Paimon database \"%s\" does not exist", database);
}

/* Adds a page's names, and returns the token of the next page, or NULL. */
static const char *
add_page(PmArena *arena, PmNames *names, PmRestAnswer answer,
		 const char *member)
{
	const json_t *page;
	const char	 *token;
	PmFileScope	  scope;

	pm_scope_enter(&scope, answer.url);
	page = pm_json_array(answer.body, member);
	for (size_t i = 0; i < json_array_size(page); i++)
		*PM_PUSH(arena, *names) = pm_strdup(arena, pm_json_string_at(page, i));
	token = pm_json_string(answer.body, "nextPageToken");
	pm_scope_leave(&scope);
	return json_array_size(page) > 0 && token != NULL && *token != '\0'
			   ? pm_strdup(arena, token)
			   : NULL;
}

/* Lists the tables of a database, or without one the databases. */
static PmNames
list_names(PmArena *arena, const PmAccess *access, const char *database)
{
	const PmRest *rest = pm_rest_open(arena, access);
	PmArena		 *scratch = pm_arena_create(arena, "paimon_fdw catalog page");
	PmNames		  names = {0};
	const char	 *token = NULL;
	int			  npages = 0;

	do
	{
		const char *previous = token;
		PmHttpCall *call =
			pm_rest_get(scratch, rest,
						PM_REST_PATH("databases", database, "tables"), token);
		PmRestAnswer answer = pm_rest_answer(call);

		if (answer.status == 404 && database != NULL)
			raise_no_database(database);
		if (answer.status != 200)
			pm_rest_raise(call);
		token =
			add_page(arena, &names, answer, database ? "tables" : "databases");
		if (++npages == MAX_PAGES ||
			(token && previous && strcmp(token, previous) == 0))
			pm_error(PM_ERROR_IO, "%s sent a listing whose pages do not end",
					 call->peer);
		pm_arena_reset(scratch);
	} while (token != NULL);
	pm_arena_delete(scratch);
	return names;
}

static PmNames
rest_databases(PmArena *arena, const PmAccess *access)
{
	return list_names(arena, access, NULL);
}

static pm_noreturn void
raise_no_table(const PmTableRequest *request)
{
	pm_error_with(PM_ERROR_NO_TABLE, "The REST catalog does not know it.", NULL,
				  "Paimon table \"%s.%s\" does not exist", request->database,
				  request->table);
}

static const char *
table_option(const json_t *table, const char *name)
{
	return pm_json_string(
		pm_json_object(pm_json_object(table, "schema"), "options"), name);
}

/* These are told by the catalog's options, which a folder's may not repeat. */
static void
refuse_unreadable(const PmTableRequest *request, PmRestAnswer table)
{
	const char *query_auth;
	const char *type;
	PmFileScope scope;

	pm_scope_enter(&scope, table.url);
	query_auth = table_option(table.body, "query-auth.enabled");
	type = table_option(table.body, "type");
	pm_scope_leave(&scope);
	if (query_auth != NULL && strcasecmp(query_auth, "false") != 0)
		pm_error_with(
			PM_ERROR_UNSUPPORTED,
			"The catalog's row filters and column masks would not be applied.",
			NULL,
			"Paimon table \"%s.%s\" has \"query-auth.enabled\", which is not supported",
			request->database, request->table);
	if (type != NULL && strcasecmp(type, "table") != 0 &&
		strcasecmp(type, "materialized-table") != 0)
		pm_error(
			PM_ERROR_UNSUPPORTED,
			"Paimon table \"%s.%s\" has \"type\" = \"%s\", which is not supported",
			request->database, request->table, type);
}

/*
 * Adds "latest" to a managed table: its snapshot, or null before the
 * first commit.  Returns false if that snapshot is of a later schema.
 */
static bool
add_latest(json_t *table, PmHttpCall *call, const PmTableRequest *request)
{
	PmRestAnswer answer = pm_rest_answer(call);
	json_t		*snapshot = NULL;
	bool		 is_covered;
	PmFileScope	 scope;

	if (answer.status == 501) /* then the folder is the authority */
		return true;
	if (answer.status == 404 && !is_missing(answer, "SNAPSHOT"))
		raise_no_table(request);
	pm_scope_enter(&scope, answer.url);
	if (answer.status == 200)
	{
		const json_t *wrapper = pm_json_object(answer.body, "snapshot");

		snapshot = pm_json_object(wrapper, "snapshot");
		pm_check(wrapper == NULL || json_object_size(snapshot) > 0,
				 "JSON member \"snapshot\" is missing");
	}
	is_covered = pm_json_integer(snapshot, "schemaId", 0) <=
				 pm_json_integer(table, "schemaId", 0);
	pm_scope_leave(&scope);
	if (json_object_set_new(table, "latest",
							snapshot ? json_incref(snapshot) : json_null()) !=
		0)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory");
	return is_covered;
}

/*
 * Asks for a table and its snapshot together.  NULL if there is no such table.
 */
static json_t *
ask_for_table(PmArena *arena, const PmRest *rest, const PmTableRequest *request,
			  const char *object)
{
	for (int reads = 1;; reads++)
	{
		PmHttpCall *for_table = pm_rest_get(
			arena, rest,
			PM_REST_PATH("databases", request->database, "tables", object),
			NULL);
		PmHttpCall *for_snapshot =
			pm_rest_get(arena, rest,
						PM_REST_PATH("databases", request->database, "tables",
									 object, "snapshot"),
						NULL);
		PmRestAnswer table = pm_rest_answer(for_table);
		bool		 is_whole = true;

		if (is_missing(table, "DATABASE"))
			raise_no_database(request->database);
		if (table.status == 501)
			pm_rest_raise(for_table);
		if (table.status == 200)
		{
			refuse_unreadable(request, table);
			json_object_del(table.body, "latest");
			if (!json_is_true(json_object_get(table.body, "isExternal")))
				is_whole = add_latest(table.body, for_snapshot, request);
		}
		if (for_snapshot->reply == NULL)
			pm_arena_delete(for_snapshot->arena);
		if (is_whole)
			return table.status == 200 ? table.body : NULL;
		if (reads == MAX_TABLE_READS)
			pm_error(
				PM_ERROR_IO,
				"%s gives \"%s.%s\" a snapshot that is newer than its schema",
				for_table->peer, request->database, request->table);
	}
}

/*
 * A warehouse that is a location holds all of the catalog's tables.  One that
 * is only a name leaves the place in an object store to the catalog.  A local
 * path must always be below one that the server's options give.
 */
static const PmStore *
open_store(PmArena *arena, const PmRest *rest, const char *path,
		   const PmVendor *vendor)
{
	PmStoreConfig config = rest->config.store;

	config.vendor = vendor;
	if (config.root == NULL ||
		(config.root[0] != '/' && strstr(config.root, ":/") == NULL))
		config.root = pm_path_is_local(path) ? NULL : path;
	return pm_store_open(arena, &config);
}

static void
fill_entry(PmArena *arena, const PmRest *rest, const char *database,
		   const char *object, json_t *table, PmCatalogEntry *entry)
{
	const char *lends = pm_rest_option(rest, "data-token.enabled");
	const char *path;
	json_t	   *schema;
	json_t	   *latest = json_object_get(table, "latest");
	int64_t		schema_id;
	bool		is_lent;
	PmFileScope scope;

	pm_scope_enter(&scope, pm_sprintf(arena, "%s/.../tables/%s",
									  rest->config.uri, object));
	path = pm_json_need_string(table, "path");
	schema = pm_json_object(table, "schema");
	schema_id = pm_json_need_integer(table, "schemaId");
	is_lent = lends != NULL && strcasecmp(lends, "true") == 0 &&
			  !pm_json_flag(table, "isExternal", false);
	pm_check(schema != NULL, "JSON member \"schema\" is missing");
	pm_scope_leave(&scope);

	path = pm_path_normalize(arena, path);
	entry->store = open_store(
		arena, rest, path,
		is_lent ? pm_rest_vendor(arena, rest, database, object, path) : NULL);
	entry->path = pm_store_admit(arena, entry->store, path);
	entry->is_managed = latest != NULL;
	if (!entry->is_managed)
		return;
	if (json_object_set_new(schema, "id", json_integer(schema_id)) != 0 ||
		json_object_set_new(schema, "version", json_integer(SCHEMA_VERSION)) !=
			0)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory");
	entry->schema = pm_json_text(arena, schema);
	if (json_object_size(latest) > 0)
		entry->snapshot = pm_json_text(arena, latest);
}

static bool
rest_find(PmArena *arena, const PmAccess *access, const PmTableRequest *request,
		  PmCatalogEntry *entry)
{
	const PmRest *rest;
	const char	 *object = request->table;
	PmCacheKey	  key;
	json_t		 *table;

	/*
	 * The catalog would answer for the table before the sign, or for a branch.
	 */
	if (strchr(request->table, '$') != NULL)
		pm_error_with(
			PM_ERROR_NO_TABLE, NULL,
			"Paimon's system tables cannot be read, and a branch is named by the \"branch\" option.",
			"Paimon table \"%s.%s\" does not exist", request->database,
			request->table);
	rest = pm_rest_open(arena, access);
	if (request->branch != NULL)
		object =
			pm_sprintf(arena, "%s$branch_%s", request->table, request->branch);
	key = pm_key_named(
		pm_key_named(rest->scope, pm_cstring_bytes(request->database)),
		pm_cstring_bytes(object));
	table = pm_memo_read(arena, key, request->max_staleness_ms);
	if (table == NULL)
	{
		table = ask_for_table(arena, rest, request, object);
		pm_memo_write(arena, key,
					  table ? pm_json_text(arena, table) : pm_bytes(NULL, 0));
	}
	if (table != NULL)
		fill_entry(arena, rest, request->database, object, table, entry);
	else if (request->branch == NULL ||
			 ask_for_table(arena, rest, request, request->table) == NULL)
		raise_no_table(request);
	return table != NULL;
}

const PmCatalog pm_rest_catalog = {
	.databases = rest_databases,
	.tables = list_names,
	.find = rest_find,
};
