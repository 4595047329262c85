/*
 * unit.h
 *		Tests of the layers that run without a server.
 */
#ifndef UNIT_H
#define UNIT_H

#include <setjmp.h>

#include "base/arena.h"
#include "base/error.h"

/* Defines a test.  It gets an arena, and fails if it raises. */
#define TEST(name) \
	static void name(PmArena *arena); \
	static void __attribute__((constructor)) register_##name(void) \
	{ \
		unit_register(#name, name); \
	} \
	static void name(__attribute__((unused)) PmArena *arena)

#define CHECK(condition) \
	((condition) ? (void) 0 : unit_fail(__FILE__, __LINE__, "%s", #condition))

#define CHECK_EQUAL(found, expected) \
	unit_check_equal(__FILE__, __LINE__, #found, found, expected)

#define CHECK_TEXT(found, expected) \
	unit_check_text(__FILE__, __LINE__, #found, found, expected)

/* Runs a statement, and is true if it raised; unit_error then describes it. */
#define RAISES(statement) \
	__extension__({ \
		UnitCatch	  catch_; \
		volatile bool raised_ = true; \
		unit_catch_begin(&catch_); \
		if (setjmp(catch_.target) == 0) \
		{ \
			statement; \
			raised_ = false; \
		} \
		unit_catch_end(&catch_); \
		raised_; \
	})

/* The statement must raise that code, with the words in its message. */
#define CHECK_ERROR(statement, code, words) \
	unit_check_error(__FILE__, __LINE__, RAISES(statement), code, words)

typedef struct UnitError
{
	PmErrorCode code;
	char		message[2048];
	char		detail[1024];
	char		hint[1024];
} UnitError;

extern UnitError unit_error;

/* If positive, that many interrupt checks on, one raises. */
extern int unit_checks_until_cancel;

/* A number below the bound.  Each test has its own sequence, by $SEED. */
extern uint64_t unit_random(uint64_t bound);

/* A path within the fixture warehouse, which $PAIMON_FIXTURES names. */
extern char *unit_fixture(PmArena *arena, const char *relative);

/*
 * Empties the blob store and turns it on or off.  Each test starts with it off.
 */
extern void unit_use_caches(bool enabled);

/* Turns one PmCache off without emptying it.  Notes go with the manifests. */
extern bool unit_cache_is_paused[];

/* Publishing fails once the blobs would take more bytes than this. */
extern int64_t unit_cache_capacity;

/* The tier on disk, or NULL.  unit_use_caches takes it away. */
extern struct PmDisk *unit_disk;

/* How many times a blob has been found. */
extern int64_t unit_blobs_found;

/* The number of blobs that are pinned now. */
extern int unit_pinned_blobs(void);

/* The rest serves the macros. */
typedef struct UnitCatch
{
	jmp_buf			  target;
	struct UnitCatch *outer;
	PmFileScope		 *scope;
} UnitCatch;

extern void				unit_catch_begin(UnitCatch *catcher);
extern void				unit_catch_end(const UnitCatch *catcher);
extern void				unit_register(const char *name, void (*run)(PmArena *));
extern pm_noreturn void unit_fail(const char *file, int line,
								  const char *format, ...) pm_printf(3, 4);
extern void unit_check_equal(const char *file, int line, const char *what,
							 int64_t found, int64_t expected);
extern void unit_check_text(const char *file, int line, const char *what,
							const char *found, const char *expected);
extern void unit_check_error(const char *file, int line, bool raised,
							 PmErrorCode code, const char *words);

#endif
