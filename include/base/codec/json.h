/*
 * json.h
 *		JSON documents, parsed by Jansson and freed with an arena.
 *
 * The accessors take a NULL object as an empty one, and a member that is JSON's
 * null as absent.  A member of the wrong kind raises through pm_corrupt().
 * What they return lasts as long as the document.
 */
#ifndef PM_BASE_CODEC_JSON_H
#define PM_BASE_CODEC_JSON_H

#include <jansson.h>

#include "base/arena.h"

/*
 * The server exports a function of this name, which would be called instead.
 * Jansson's own calls are safe from 2.13, which is linked with -Bsymbolic.
 */
#pragma GCC poison json_object

/* Parses an object or an array.  Raises if the text is neither. */
extern json_t *pm_json_parse(PmArena *arena, PmBytes text);

/* The same, but returns NULL instead of raising. */
extern json_t *pm_json_try_parse(PmArena *arena, PmBytes text);

/*
 * Builds a value by a format of json_pack.  Raises for text that is not UTF-8.
 */
extern json_t *pm_json_pack(PmArena *arena, const char *format, ...);

/* A value as compact text, followed by a NUL. */
extern PmBytes pm_json_text(PmArena *arena, const json_t *value);

/* Optional members: NULL, or the default, if absent. */
extern json_t	  *pm_json_object(const json_t *object, const char *name);
extern json_t	  *pm_json_array(const json_t *object, const char *name);
extern const char *pm_json_string(const json_t *object, const char *name);
extern int64_t	   pm_json_integer(const json_t *object, const char *name,
								   int64_t by_default);
extern bool		   pm_json_flag(const json_t *object, const char *name,
								bool by_default);

/* Members that must be there. */
extern const char *pm_json_need_string(const json_t *object, const char *name);
extern int64_t	   pm_json_need_integer(const json_t *object, const char *name);

/* An item of an array of strings. */
extern const char *pm_json_string_at(const json_t *array, size_t position);

/* These share the value with its owner.  Setting NULL does nothing. */
extern void pm_json_set(json_t *object, const char *name, json_t *value);
extern void pm_json_append(json_t *array, json_t *value);

#endif
