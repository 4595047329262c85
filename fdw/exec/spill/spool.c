/*
 * spool.c
 *		Rows that are computed once, and read any number of times.
 *
 * The last rows stay in memory, and those before them are one run of a file.
 */
#include "exec/spool.h"
#include "exec/row_store.h"
#include "exec/spill/spill.h"

struct PmSpool
{
	PmOperator	*input;
	PmUsage		 usage;
	PmArena		*arena; /* NULL until it is filled */
	PmRowStore	 rows;
	PmSpillFile *file;
	PmRun		 run;
};

typedef struct Reader
{
	PmOperator	  op;
	PmSpool		 *spool;
	bool		  has_started;
	PmRunReader	  spilled;
	PmBlockBuffer buffer;
	int			  next_row;
	PmVector	 *vectors;
	PmChunk		  chunk;
} Reader;

typedef struct Scope
{
	PmOperator op;
	int		   nspools;
	PmSpool	 **spools;
	int		  *sources;
} Scope;

typedef struct Reuse
{
	PmOperator	op;
	PmOperator *source; /* the input, and later the reader of its spool */
	uint64_t	epoch;	/* of the input's last run, or 0 */
	bool		is_spooled;
} Reuse;

PmSpool *
pm_spool_create(PmOperator *input)
{
	PmSpool *spool = pm_new(input->executor->arena, PmSpool);

	spool->input = input;
	return spool;
}

static void
fill(PmSpool *spool)
{
	PmOperator	  *input = spool->input;
	PmExecutor	  *executor = input->executor;
	PmRowStore	  *rows = &spool->rows;
	const PmChunk *chunk;

	spool->arena = pm_arena_create(executor->arena, "paimon_fdw spool");
	spool->file =
		pm_spill_create(spool->arena, executor, input->ncolumns, &spool->usage);
	spool->run = (PmRun){0};
	pm_row_store_init(rows, spool->arena, input->ncolumns, input->types);
	while ((chunk = pm_next(input)) != NULL)
	{
		if (pm_row_store_size(rows) > executor->sort_memory)
		{
			pm_spill_write(spool->file, &spool->run, rows->vectors, NULL,
						   rows->count);
			pm_row_store_reset(rows);
		}
		pm_row_store_append(rows, chunk->columns, NULL, chunk->count);
		pm_note_memory(&spool->usage, pm_row_store_size(rows));
	}
}

void
pm_spool_clear(PmSpool *spool)
{
	pm_rewind(spool->input);
	if (spool->arena == NULL)
		return;
	pm_spill_close(spool->file);
	pm_arena_delete(spool->arena);
	spool->arena = NULL;
}

const PmUsage *
pm_spool_usage(const PmSpool *spool)
{
	return &spool->usage;
}

static const PmChunk *
reader_next(PmOperator *op)
{
	Reader		  *reader = (Reader *) op;
	PmSpool		  *spool = reader->spool;
	const PmChunk *chunk;

	if (!reader->has_started)
	{
		if (spool->arena == NULL)
			fill(spool);
		reader->has_started = true;
		reader->spilled =
			(PmRunReader){spool->file, &spool->run, 1, &reader->buffer};
		reader->buffer = (PmBlockBuffer){0};
		reader->next_row = 0;
	}
	if ((chunk = pm_run_reader_next(&reader->spilled)) != NULL)
		return chunk;
	if (reader->next_row == spool->rows.count)
		return NULL;
	reader->chunk =
		pm_row_store_chunk(&spool->rows, reader->next_row, reader->vectors);
	reader->next_row += reader->chunk.count;
	return &reader->chunk;
}

static void
reader_rewind(PmOperator *op)
{
	Reader *reader = (Reader *) op;

	if (reader->has_started)
		pm_block_buffer_free(reader->spool->file, &reader->buffer);
	reader->has_started = false;
}

PmOperator *
pm_spool_reader(PmExecutor *executor, PmSpool *spool)
{
	static const PmOperatorMethods methods = {reader_next, reader_rewind};
	PmOperator					  *input = spool->input;
	Reader						  *reader =
		pm_operator_create(executor, &methods, sizeof(Reader), 0, NULL);

	reader->op.ncolumns = input->ncolumns;
	reader->op.types = input->types;
	reader->spool = spool;
	reader->vectors = pm_new_array(executor->arena, PmVector, input->ncolumns);
	return &reader->op;
}

static const PmChunk *
scope_next(PmOperator *op)
{
	return pm_next(op->inputs[0]);
}

/* Later spools read earlier ones, so they go first. */
static void
scope_rewind(PmOperator *op)
{
	Scope *scope = (Scope *) op;

	for (int i = scope->nspools - 1; i >= 0; i--)
		pm_spool_clear(scope->spools[i]);
}

static void
scope_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	Scope *scope = (Scope *) op;

	pm_narrow_mapped(scope->spools[0]->input, narrowing, scope->sources);
}

PmOperator *
pm_spool_scope(PmOperator *input, int nspools, PmSpool *const *spools)
{
	static const PmOperatorMethods methods = {scope_next, scope_rewind,
											  scope_narrow};
	PmArena						  *arena = input->executor->arena;
	Scope						  *scope =
		pm_operator_create(input->executor, &methods, sizeof(Scope), 1, &input);

	scope->nspools = nspools;
	scope->spools = pm_new_array(arena, PmSpool *, nspools);
	for (int i = 0; i < nspools; i++)
	{
		scope->spools[i] = spools[i];
		scope->op.is_repeatable &= spools[i]->input->is_repeatable;
	}
	scope->sources = pm_new_array(arena, int, input->ncolumns);
	for (int i = 0; i < input->ncolumns; i++)
		scope->sources[i] = i < spools[0]->input->ncolumns ? i : PM_NO_COLUMN;
	return &scope->op;
}

static const PmChunk *
reuse_next(PmOperator *op)
{
	Reuse *reuse = (Reuse *) op;

	reuse->epoch = op->executor->epoch;
	return pm_next(reuse->source);
}

static void
reuse_rewind(PmOperator *op)
{
	Reuse *reuse = (Reuse *) op;

	pm_rewind(reuse->source);
	if (reuse->is_spooled || reuse->epoch == 0 ||
		reuse->epoch == op->executor->epoch)
		return;
	reuse->source =
		pm_spool_reader(op->executor, pm_spool_create(reuse->source));
	reuse->is_spooled = true;
}

static void
reuse_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	pm_narrow(((Reuse *) op)->source, narrowing);
}

PmOperator *
pm_reuse(PmOperator *input)
{
	static const PmOperatorMethods methods = {reuse_next, reuse_rewind,
											  reuse_narrow};
	Reuse						  *reuse =
		pm_operator_create(input->executor, &methods, sizeof(Reuse), 0, NULL);

	reuse->op.ncolumns = input->ncolumns;
	reuse->op.types = input->types;
	reuse->op.is_repeatable = input->is_repeatable;
	reuse->source = input;
	return &reuse->op;
}
