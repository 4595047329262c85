/*
 * fuzz.h
 *		Fuzzing the parsers through reads of the fixture tables.
 *
 * An input is a line that says what to read, and then bytes.  The lines are:
 *
 *	table DATABASE TABLE QUERY VICTIM		a scan
 *	file DATABASE TABLE FILE COLUMN VICTIM	one column of one data file
 *	reply, binary_row or variant			the bytes go straight to that parser
 *
 * The bytes take the victim's place.  A victim is a file, by its path within
 * the table, or what one compressed block decompresses to, by "#" and the
 * block's hash.  So mutations reach pages and manifest entries without having
 * to get past a codec or a checksum, and go on into pruning and merging.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "../unit/unit.h"
#include "scan/scan.h"

/* A few bytes can rightly stand for any number of equal rows. */
#define FUZZ_MAX_ROWS 20000

typedef enum FuzzQuery
{
	FUZZ_ALL,
	FUZZ_EQUAL,
	FUZZ_RANGE
} FuzzQuery;

/* What an input's line names. */
typedef struct FuzzPlace
{
	char		database[64];
	char		table[64];
	int			query; /* a FuzzQuery */
	int			file;
	int			column;
	const char *victim; /* or NULL */
} FuzzPlace;

extern const PmIoSettings fuzz_settings;

/* What libFuzzer calls, or replay.c in its place. */
extern int	  LLVMFuzzerInitialize(int *argc, char ***argv);
extern int	  LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
extern size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
									  size_t max_size, unsigned int seed);
extern size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* victim.c: the fixture warehouse, with one victim replaced. */
extern const struct PmDriver fuzz_driver;

/* Names the victim, or none with NULL.  Returns the warehouse's path. */
extern const char *fuzz_replace(const char *victim, PmBytes content);

/*
 * Has each file and block that is read offered as a possible victim, and each
 * variant too, without a path.
 */
extern void (*fuzz_observer)(const char *path, const char *victim,
							 PmBytes content);

/* tables.c: runs one query, which may raise any of our errors. */
extern void fuzz_table(PmArena *arena, const FuzzPlace *place, PmBytes content);

/*
 * files.c: reads one column likewise.  Returns false if there is no such one.
 */
extern bool fuzz_file(PmArena *arena, const FuzzPlace *place, PmBytes content);

/* replies.c: takes the bytes for each kind of reply. */
extern void fuzz_reply(PmArena *arena, PmBytes body);

/* hadoop.c: takes the bytes for all that HDFS or a Hive metastore sends. */
extern void fuzz_webhdfs(PmArena *arena, PmBytes replies);
extern void fuzz_metastore(PmArena *arena, PmBytes stream);

/* Offers seeds for those two, each with its target's name. */
extern void fuzz_hadoop_seeds(void (*offer_seed)(const char *target,
												 PmBytes	 seed));

/* values.c: touches all that a value points to. */
extern void fuzz_visit(const PmType *type, PmValue value);

/* Each reads the bytes, and checks what writing them back gives. */
extern void fuzz_binary_row(PmArena *arena, PmBytes row);
extern void fuzz_variant(PmArena *arena, PmBytes packed);

/* A row with a field of each type that fuzz_binary_row reads. */
extern PmBytes fuzz_sound_binary_row(PmArena *arena);

/* disk_cache.c: takes the bytes for the files of a cache, or gives such. */
extern void	   fuzz_disk_cache(PmArena *arena, PmBytes content);
extern PmBytes fuzz_sound_disk_cache(PmArena *arena);

/* seeds.c: writes the seeds of each target into a folder of its name. */
extern void fuzz_write_seeds(const char *folder);

#endif
