/*
 * json.c
 *		JSON documents, parsed by Jansson and freed with an arena.
 */
#include "base/codec/json.h"

#include "base/error.h"

static void
release_document(void *argument)
{
	json_decref(*(json_t **) argument);
}

static json_t *
load_document(PmArena *arena, PmBytes text, json_error_t *error)
{
	json_t **document = pm_new(arena, json_t *);

	/* Registering may raise, so it comes before there is anything to lose. */
	pm_arena_on_release(arena, release_document, document);
	*document = json_loadb(text.length ? (const char *) text.data : "",
						   text.length, JSON_ALLOW_NUL, error);
	if (*document == NULL && json_error_code(error) == json_error_out_of_memory)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory while parsing JSON");
	return *document;
}

json_t *
pm_json_try_parse(PmArena *arena, PmBytes text)
{
	json_error_t error = {0};

	return load_document(arena, text, &error);
}

json_t *
pm_json_parse(PmArena *arena, PmBytes text)
{
	json_error_t error = {0};
	json_t		*document = load_document(arena, text, &error);

	/* Jansson's own message quotes the text, which may hold a secret. */
	pm_check(document != NULL, "invalid JSON at line %d, column %d", error.line,
			 error.column);
	return document;
}

json_t *
pm_json_pack(PmArena *arena, const char *format, ...)
{
	json_t	   **document = pm_new(arena, json_t *);
	json_error_t error = {0};
	va_list		 arguments;

	pm_arena_on_release(arena, release_document, document);
	va_start(arguments, format);
	*document = json_vpack_ex(&error, 0, format, arguments);
	va_end(arguments);
	if (*document == NULL && json_error_code(&error) == json_error_invalid_utf8)
		pm_error(PM_ERROR_INVALID_VALUE, "text is not valid UTF-8");
	if (*document == NULL)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory while writing JSON");
	return *document;
}

PmBytes
pm_json_text(PmArena *arena, const json_t *value)
{
	size_t flags = JSON_COMPACT | JSON_ENCODE_ANY;
	size_t length = json_dumpb(value, NULL, 0, flags);
	char  *text = pm_alloc(arena, length + 1);

	if (length == 0 || json_dumpb(value, text, length, flags) != length)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory while writing JSON");
	text[length] = '\0';
	return pm_bytes(text, length);
}

/* A member, or NULL.  JSON_TRUE stands for both booleans. */
static json_t *
member(const json_t *object, const char *name, json_type kind,
	   const char *kind_name)
{
	json_t *value = json_object_get(object, name);

	if (value == NULL || json_is_null(value))
		return NULL;
	pm_check(kind == (json_is_false(value) ? JSON_TRUE : json_typeof(value)),
			 "JSON member \"%s\" is not %s", name, kind_name);
	return value;
}

json_t *
pm_json_object(const json_t *object, const char *name)
{
	return member(object, name, JSON_OBJECT, "an object");
}

json_t *
pm_json_array(const json_t *object, const char *name)
{
	return member(object, name, JSON_ARRAY, "an array");
}

const char *
pm_json_string(const json_t *object, const char *name)
{
	return json_string_value(member(object, name, JSON_STRING, "a string"));
}

int64_t
pm_json_integer(const json_t *object, const char *name, int64_t by_default)
{
	json_t *value = member(object, name, JSON_INTEGER, "an integer");

	return value ? json_integer_value(value) : by_default;
}

bool
pm_json_flag(const json_t *object, const char *name, bool by_default)
{
	json_t *value = member(object, name, JSON_TRUE, "a boolean");

	return value ? json_is_true(value) : by_default;
}

const char *
pm_json_need_string(const json_t *object, const char *name)
{
	const char *text = pm_json_string(object, name);

	pm_check(text != NULL, "JSON member \"%s\" is missing", name);
	return text;
}

int64_t
pm_json_need_integer(const json_t *object, const char *name)
{
	json_t *value = member(object, name, JSON_INTEGER, "an integer");

	pm_check(value != NULL, "JSON member \"%s\" is missing", name);
	return json_integer_value(value);
}

const char *
pm_json_string_at(const json_t *array, size_t position)
{
	const char *text = json_string_value(json_array_get(array, position));

	pm_check(text != NULL, "JSON array holds something other than strings");
	return text;
}

void
pm_json_set(json_t *object, const char *name, json_t *value)
{
	if (value != NULL && json_object_set(object, name, value) != 0)
		pm_error(PM_ERROR_INVALID_VALUE, "could not make JSON member \"%s\"",
				 name);
}

void
pm_json_append(json_t *array, json_t *value)
{
	if (json_array_append(array, value) != 0)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory while making JSON");
}
