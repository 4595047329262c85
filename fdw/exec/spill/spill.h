/*
 * spill.h
 *		Rows in a temporary file.
 *
 * One file holds any number of runs, whose blocks may be interleaved.
 */
#ifndef PM_EXEC_SPILL_H
#define PM_EXEC_SPILL_H

#include "exec/operator.h"

typedef struct PmSpillFile PmSpillFile;

typedef struct PmBlock
{
	int64_t	 offset;
	uint32_t size;
	uint16_t rows;
	uint16_t member; /* that wrote it, once it is exchanged */
} PmBlock;

/* A sequence of rows.  All zeroes is an empty one. */
typedef struct PmRun
{
	PM_ARRAY(PmBlock) blocks;
	int64_t			  rows;
	int64_t			  size;
} PmRun;

/*
 * The file is created at the first write.  Its runs list their blocks in the
 * arena, and what is written is counted in the usage.
 */
extern PmSpillFile *pm_spill_create(PmArena *arena, PmExecutor *executor,
									int ncolumns, PmUsage *usage);

/* Removes the file.  Its arena may then go. */
extern void pm_spill_close(PmSpillFile *file);

/* Appends the listed rows to a run, or the first ones if "rows" is NULL. */
extern void pm_spill_write(PmSpillFile *file, PmRun *run,
						   const PmVector *vectors, const uint32_t *rows,
						   int count);

/*
 * Makes a new file this member's part of an exchange.  Returns false if the
 * others have finished, and then nothing may be written.
 */
extern bool pm_spill_enter(PmSpillFile *file, int slot);

/*
 * Ends the writing, in either case, and waits for the others to end theirs.
 * Each run then has the rows that all members wrote to it, in one order.
 */
extern void pm_spill_exchange(PmSpillFile *file, PmRun *runs, int nruns);

/* Holds the block that was last read.  All zeroes is ready for use. */
typedef struct PmBlockBuffer
{
	PmBuffer   bytes;
	PmBuilder *rooms;
	PmVector  *vectors;
	PmChunk	   chunk;
} PmBlockBuffer;

/* Reads a block.  The buffer takes its memory from the file's arena. */
extern const PmChunk *pm_spill_read(PmSpillFile *file, const PmBlock *block,
									PmBlockBuffer *buffer);

/* Gives a buffer's memory back before that arena goes. */
extern void pm_block_buffer_free(PmSpillFile *file, PmBlockBuffer *buffer);

/* Reads some runs of one file, one after another. */
typedef struct PmRunReader
{
	PmSpillFile	  *file;
	const PmRun	  *runs;
	int			   nruns;
	PmBlockBuffer *buffer;
	int			   run; /* the position */
	int			   block;
} PmRunReader;

/* The next block, or NULL.  A reader that is all zeroes has none. */
extern const PmChunk *pm_run_reader_next(PmRunReader *reader);

#endif
