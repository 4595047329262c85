/*
 * operator.h
 *		What all operators have in common, and the simplest of them.
 *
 * An operator pulls chunks from its inputs.  It is made once, takes no memory
 * to speak of until it is first pulled, and can be rewound to run again.
 */
#ifndef PM_EXEC_OPERATOR_H
#define PM_EXEC_OPERATOR_H

#include "exec/expr.h"

typedef struct PmOperator PmOperator;
typedef struct PmTeam	  PmTeam; /* exec/parallel.h */

/* Temporary files.  The host removes those that are left open. */
typedef struct PmTempFiles
{
	void *(*create)(void *host);

	/* A member's file of an exchange: a new one if it is this member's. */
	void *(*open_shared)(void *host, int slot, int member);

	void (*write)(void *file, int64_t offset, const void *data, size_t size);
	void (*read)(void *file, int64_t offset, void *data, size_t size);
	void (*close)(void *host, void *file);
} PmTempFiles;

/* What the operators and expressions of one tree share. */
struct PmExecutor
{
	PmArena *arena;
	size_t	 hash_memory; /* for each hash join, grouping or spool */
	size_t	 sort_memory; /* for each sort or window */
	uint64_t epoch;		  /* rises when parameters may have changed */

	/* Does any call make new bytes, and the most that one has made of late. */
	bool   makes_bytes;
	size_t bytes_made;

	void				*host;
	const PmTempFiles	*files;
	const PmDecimalHost *decimals;
	PmTeam				*team; /* NULL if this process runs the tree alone */
	bool				 runs_once; /* the root is never rewound */

	/* Pulls the next chunk of an operator that has a watcher. */
	const PmChunk *(*watch)(PmOperator *op);
};

/* Row numbers are 32 bits wide, and no buffer may outgrow an allocation. */
#define PM_MAX_OPERATOR_MEMORY ((size_t) (400 * PM_MB))

#define PM_MAX_NARROWED_COLUMNS 8
#define PM_NO_COLUMN			(-1)

/*
 * Tells an operator that only some of its rows are of use.  It may leave out
 * the others, and passes the word on towards its scans.  Exactly one of the two
 * pointers is set.  Each holds until its generation changes.
 */
typedef struct PmNarrowing
{
	struct PmKeyFilter *keys;	/* exec/join.h */
	struct PmCutoff	   *cutoff; /* exec/sort.h */
	int					ncolumns;
	int columns[PM_MAX_NARROWED_COLUMNS]; /* each may be PM_NO_COLUMN */
} PmNarrowing;

/* Only "next" is required.  The functions below describe each. */
typedef struct PmOperatorMethods
{
	const PmChunk *(*next)(PmOperator *op);
	void (*rewind)(PmOperator *op);
	void (*narrow)(PmOperator *op, const PmNarrowing *narrowing);
} PmOperatorMethods;

/* Over all the runs of an operator, in bytes. */
typedef struct PmUsage
{
	int64_t peak_memory;
	int64_t spilled;
} PmUsage;

/* Which of an operator's rows each member of a team gets from it. */
typedef enum PmDistribution
{
	PM_REPLICATED, /* all of them, in any order */
	PM_VARYING,	   /* all of one right answer, but there may be several */
	PM_DIVIDED	   /* each row goes to one of the members that ask for all */
} PmDistribution;

struct PmOperator
{
	const PmOperatorMethods *methods;
	PmExecutor				*executor;
	int						 ncolumns;
	const PmValueType		*types;
	int						 ninputs;
	PmOperator			   **inputs;

	/*
	 * Rows that go through an exchange are read by all members, so only what
	 * holds for all of those may narrow them.
	 */
	PmDistribution distribution;
	bool		   has_exchange;

	bool	is_repeatable; /* running it twice has no effect but the time */
	bool	has_ended;
	PmUsage usage;
	void   *watcher; /* the host's */
};

/*
 * Makes an operator in a zeroed struct of that size, which begins with a
 * PmOperator.  It has the columns of its first input until they are set.
 */
extern void *pm_operator_create(PmExecutor				*executor,
								const PmOperatorMethods *methods, size_t size,
								int ninputs, PmOperator *const *inputs);

/*
 * The same for one that gives the rows of a source which is not its input, and
 * so is not rewound with it.
 */
extern void *pm_operator_create_beside(PmExecutor			   *executor,
									   const PmOperatorMethods *methods,
									   size_t size, const PmOperator *source);

/* Another member may take the work that this one had, so it runs only once. */
static inline void
pm_set_divided(PmOperator *op)
{
	op->distribution = PM_DIVIDED;
	op->is_repeatable = false;
}

/* For an operator whose rows depend on the order in which its input's come. */
static inline void
pm_set_varying(PmOperator *op)
{
	op->distribution = pm_max(op->distribution, PM_VARYING);
}

/* The next chunk, which lasts until the next call; NULL from the end on. */
extern const PmChunk *pm_next(PmOperator *op);

/* Returns a tree to its start, and frees what it held. */
extern void pm_rewind(PmOperator *op);

extern void pm_narrow(PmOperator *op, const PmNarrowing *narrowing);

/*
 * Passes a narrowing on to an input, in which column c of the operator is
 * column map[c], or PM_NO_COLUMN.
 */
extern void pm_narrow_mapped(PmOperator *input, const PmNarrowing *narrowing,
							 const int *map);

static inline void
pm_note_memory(PmUsage *usage, size_t size)
{
	usage->peak_memory = pm_max(usage->peak_memory, (int64_t) size);
}

/* Computes expressions on the rows that pass a condition, which may be NULL. */
extern PmOperator *pm_project(PmOperator *input, PmExpr *condition,
							  int ncolumns, PmExpr *const *exprs);

/* The rows that the condition of a projection has rejected. */
extern int64_t pm_rows_filtered(const PmOperator *project);

/* Runs its input only if a scalar condition holds. */
extern PmOperator *pm_gate(PmOperator *input, PmExpr *condition);

/* That many rows without columns. */
extern PmOperator *pm_blank_rows(PmExecutor *executor, int count);

/* The rows of one input after another.  They have the same types. */
extern PmOperator *pm_append(int ninputs, PmOperator *const *inputs);

/* Gives each row as many times as an integer column says. */
extern PmOperator *pm_repeat(PmOperator *input, int column);

/*
 * Gives each row once for each grouping set, with the set's number as one more
 * column.  Column c is NULL in set s if hidden[s * input->ncolumns + c].
 */
extern PmOperator *pm_expand(PmOperator *input, int nsets, const bool *hidden);

#endif
