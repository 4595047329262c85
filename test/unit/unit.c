/*
 * unit.c
 *		Runs the unit tests: all, or those whose name holds an argument.
 *
 * Each runs in a process of its own, so a crash fails only that test.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

#define MAX_TESTS 1024

typedef struct UnitTest
{
	const char *name;
	void (*run)(PmArena *);
} UnitTest;

static UnitTest tests[MAX_TESTS];
static int		ntests;
static uint64_t random_state;

void
unit_register(const char *name, void (*run)(PmArena *))
{
	CHECK(ntests < MAX_TESTS);
	tests[ntests++] = (UnitTest){name, run};
}

void
unit_fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "%s:%d: ", file, line);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	abort(); /* so that libFuzzer keeps the input */
}

void
unit_check_equal(const char *file, int line, const char *what, int64_t found,
				 int64_t expected)
{
	if (found != expected)
		unit_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, found,
				  expected);
}

void
unit_check_text(const char *file, int line, const char *what, const char *found,
				const char *expected)
{
	if (found == NULL || strcmp(found, expected) != 0)
		unit_fail(file, line, "%s is \"%s\", not \"%s\"", what,
				  found ? found : "(null)", expected);
}

void
unit_check_error(const char *file, int line, bool raised, PmErrorCode code,
				 const char *words)
{
	if (!raised)
		unit_fail(file, line, "no error was raised");
	if (unit_error.code != code || strstr(unit_error.message, words) == NULL)
		unit_fail(file, line, "raised %d \"%s\", not %d \"%s\"",
				  unit_error.code, unit_error.message, code, words);
}

/* A linear congruential generator, of which the high bits are used. */
uint64_t
unit_random(uint64_t bound)
{
	uint64_t bits = 0;

	for (int half = 0; half < 2; half++)
	{
		random_state = random_state * UINT64_C(6364136223846793005) + 1;
		bits = bits << 32 | random_state >> 32;
	}
	return bits % bound;
}

char *
unit_fixture(PmArena *arena, const char *relative)
{
	const char *warehouse = getenv("PAIMON_FIXTURES");

	if (warehouse == NULL)
		unit_fail(__FILE__, __LINE__, "PAIMON_FIXTURES is not set");
	return pm_sprintf(arena, "%s/%s", warehouse, relative);
}

static void
run_here(const UnitTest *test)
{
	const char *seed = getenv("SEED");
	PmArena	   *arena = pm_arena_create(NULL, "test");

	random_state = seed ? strtoull(seed, NULL, 10) : 1;
	for (const char *letter = test->name; *letter; letter++)
		random_state = random_state * 31 + (uint8_t) *letter;
	if (RAISES(test->run(arena)))
		unit_fail(test->name, 0, "raised \"%s\" %s", unit_error.message,
				  unit_error.detail);
	pm_arena_delete(arena);
	CHECK_EQUAL(unit_pinned_blobs(), 0);
}

static bool
passes(const UnitTest *test)
{
	int	  status = 1;
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child == 0)
	{
		run_here(test);
		exit(0);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int
main(int argc, char **argv)
{
	int passed = 0;
	int failed = 0;

	for (int i = 0; i < ntests; i++)
	{
		if (argc > 1 && strstr(tests[i].name, argv[1]) == NULL)
			continue;
		if (passes(&tests[i]))
			passed++;
		else
		{
			printf("FAIL %s\n", tests[i].name);
			failed++;
		}
	}
	printf("unit: %d passed, %d failed\n", passed, failed);
	return failed > 0 || passed == 0;
}
