/*
 * translator.h
 *		What the files that translate plan nodes share.
 *
 * Translation goes top-down, and asks of each node only the targets that its
 * parent reads.  A node's expressions are first "resolved": whatever they read
 * becomes a Var for a column of the operator at hand.
 *
 * A correlated subquery is run once for all values of its parameters.  The rows
 * of a node that depends on those have them as further columns.
 */
#ifndef PAIMON_TRANSLATE_TRANSLATOR_H
#define PAIMON_TRANSLATE_TRANSLATOR_H

#include "exec/aggregate.h"
#include "exec/join.h"
#include "exec/parallel.h"
#include "postgres/executor/stage.h"
#include "postgres/translate/translate.h"

/* The parameters of a subquery, and all the distinct values that they take. */
typedef struct PaimonCorrelation
{
	List	  *paramids;
	Bitmapset *params; /* the same */
	PmSpool	  *values;
	double	   estimate;
} PaimonCorrelation;

typedef struct PaimonTranslator
{
	PaimonEnvironment		*environment;
	EState					*estate;
	int						 eflags;
	PaimonEnabled			 enabled;
	const PaimonCorrelation *correlation; /* or NULL */

	bool is_top; /* of a team's plan, so that each node is set up just once */
} PaimonTranslator;

/* What a parent asks of a node. */
typedef struct PaimonRequest
{
	Bitmapset		   *targets; /* resnos */
	bool				keeps_order;
	bool				stops_early;
	const PaimonAdvice *advice; /* if the parent is an executor's plan node */

	/*
	 * In a team: the rows may be divided.  Of a Sort that is so only if it is
	 * told how many of its first keys must not be split among members.
	 */
	bool takes_divided;
	int	 whole_keys;
	bool restarts;		/* its scans are best left free to start again */
	bool takes_repeats; /* it makes no difference how often a row comes */

	/* Of a scan, or of an Append for its own. */
	PmAccessKind access; /* expected, or PM_ACCESS_NONE */
	bool		 takes_summaries;
	Bitmapset	*constant_targets; /* that a file must have one value of */
	Bitmapset	*extreme_targets;
} PaimonRequest;

/* Where the things lie that a node's expressions read. */
typedef struct PaimonScope
{
	const int *outer; /* columns, by attribute number - 1; also for scans */
	const int *inner;
	const int *params;		  /* as in PaimonRows */
	List	  *computed;	  /* aggregates and window functions ... */
	List	  *computed_vars; /* ... and what stands for each */
} PaimonScope;

/* A node that is being translated. */
typedef struct PaimonNode
{
	const PaimonTranslator *translator;
	Plan				   *plan;
	const PaimonRequest	   *request;
	PaimonStage			   *stage;	/* NULL if it is not shown */
	PlanState			   *parent; /* of its subplans */
	List				   *inputs; /* the PlanStates below it */
	List *subqueries;				/* their stages, which come after those */
	bool  keeps_order; /* of its rows from now on, so that none may be joined */
} PaimonNode;

/* The expressions of an operator that is being put together. */
typedef struct PaimonProjection
{
	PmOperator		  *input;
	PaimonCompiler	   compiler;
	PM_ARRAY(PmExpr *) exprs;
	int				   first_shared; /* no earlier column is reused */
} PaimonProjection;

/* translate.c */

extern PaimonRows paimon_translate(const PaimonTranslator *translator,
								   Plan *plan, PaimonRequest request);

/* Translates a child, and notes it as the node's input. */
extern PaimonRows paimon_translate_input(PaimonNode *node, Plan *plan,
										 PaimonRequest request);

/* Can the node become operators, or only a leaf that PostgreSQL runs? */
extern bool paimon_can_translate(const PaimonTranslator *translator, Plan *plan,
								 bool keeps_order);

/* Does it read a parameter of the subquery that is being translated? */
extern bool paimon_is_correlated(const PaimonTranslator *translator,
								 const Plan				*plan);

extern bool paimon_reads_params(const PaimonTranslator *translator,
								Node				   *exprs);

/* Does a node need the order of its input, given whether its own is needed? */
extern bool paimon_input_keeps_order(Plan *plan, bool keeps_order);

/* Gives the node a stage of that name. */
extern void paimon_show_node(PaimonNode *node, const char *name);

/* The node's qual, and the expressions of the targets that are asked for. */
extern List *paimon_node_exprs(const PaimonNode *node);

/* Adds the attribute numbers of the Vars of that varno; 0 is a scan's. */
extern Bitmapset *paimon_add_attnums(Bitmapset *attnums, Node *exprs,
									 int varno);

extern Node *paimon_resolve(const PaimonNode *node, const PaimonScope *scope,
							Node *exprs);

/*
 * Applies some resolved quals, then the node's own, and computes its targets.
 */
extern PaimonRows paimon_finish_node(PaimonNode *node, PaimonRows rows,
									 const PaimonScope *scope,
									 List			   *first_quals);

/* Keeps the rows that pass some resolved quals, with all their columns. */
extern void paimon_filter_rows(PaimonNode *node, PaimonRows *rows, List *quals);

/* A leaf in which PostgreSQL runs a plan. */
extern PaimonRows paimon_plan_leaf(const PaimonTranslator *translator,
								   Plan *plan, Bitmapset *targets);

extern Expr *paimon_target_expr(const Plan *plan, int resno);
extern Oid	 paimon_target_type(const Plan *plan, int resno);
extern Expr *paimon_bigint(int64 number);
extern int	*paimon_no_columns(int count);
extern int	 paimon_count_params(const PaimonTranslator *translator);

extern void paimon_projection_init(PaimonProjection *projection,
								   PaimonNode *node, PmOperator *input);

/* These return the column of an expression, adding it if it is new. */
extern int paimon_project_compiled(PaimonProjection *projection, PmExpr *expr);
extern int paimon_project(PaimonProjection *projection, Expr *resolved);
extern int paimon_project_column(PaimonProjection *projection, int column);

/* Adds an expression as a column of its own in any case. */
extern int paimon_project_anew(PaimonProjection *projection, PmExpr *expr);

/* Begins with all the input's columns, in their places. */
extern void paimon_project_all(PaimonProjection *projection);

/* The operator, on the rows that pass some resolved quals. */
extern PmOperator *paimon_projected(PaimonProjection *projection, List *quals);

/* division.c */

extern PmTeam *paimon_team(const PaimonTranslator *translator);

/* Should a node that could give all its rows to each member divide them? */
extern bool paimon_is_worth_dividing(const PaimonTranslator *translator,
									 const Plan				*plan,
									 const PaimonRequest	*request);

/* Should it divide its work, though its parent needs all the rows? */
extern bool paimon_is_worth_collecting(const PaimonTranslator *translator,
									   const Plan			  *plan,
									   const PaimonRequest	  *request);

/* Should a join that may divide its rows ask that of a side? */
extern bool paimon_join_takes_divided(const Plan *join, int side,
									  const PaimonAdvice *advice);

/* Do all members get the same rows if PostgreSQL runs the plan? */
extern bool paimon_is_replicated_plan(const Plan *plan);

/* scans.c */
extern bool paimon_can_translate_scan(const PaimonTranslator *translator,
									  Plan					 *plan);
extern bool paimon_scan_has_correlated_key(const PaimonTranslator *translator,
										   Plan					  *plan);
extern PaimonRows paimon_translate_scan(PaimonNode *node);
extern PaimonRows paimon_translate_append(PaimonNode *node);

/* The rows of several inputs that have the same targets, with some of those. */
extern PaimonRows paimon_append_rows(PaimonNode *node, PaimonRows *inputs,
									 int ninputs, const Bitmapset *resnos,
									 int ntargets);

/* joins.c */

/* A join whose clauses are resolved on the left columns and then the right. */
typedef struct PaimonJoin
{
	PmJoinType type;
	PaimonRows sides[2];
	List	  *clauses;
	Bitmapset *outputs; /* likewise, counting from 1 */

	/* Columns of each side whose bits must be equal, or both be NULL. */
	const int *paired[2];
	int		   npaired;

	const PaimonAdvice *advice; /* or NULL */

	/* Results: each column's place in the output, and the clauses hashed. */
	int		   *columns;
	Bitmapset  *hashed;
	PmOperator *op;
} PaimonJoin;

extern void		  paimon_make_join(PaimonNode *node, PaimonJoin *join);
extern List		 *paimon_join_clauses(const Plan *plan);
extern bool		  paimon_can_translate_join(Plan *plan);
extern PaimonRows paimon_translate_join(PaimonNode *node);

/*
 * Pairs rows with the values of the parameters that pass some clauses, which
 * are resolved but for those parameters.  The rows keep their columns.
 */
extern PaimonRows paimon_correlate(PaimonNode *node, PaimonRows rows,
								   List *clauses);

/* grouping.c */
extern bool paimon_can_translate_grouping(Plan *plan);

/*
 * Has it an aggregate, such as array_agg(), that shows the order of its rows?
 */
extern bool paimon_grouping_shows_order(Plan *plan);

extern PaimonRows paimon_translate_grouping(PaimonNode *node);

/* Groups by columns whose bits must be equal, such as parameters. */
extern PmOperator *paimon_group_by_bits(PmOperator *input, int nkeys,
										const int *columns, int naggregates,
										const PmAggregate *aggregates);

/* set_operations.c */
extern bool		  paimon_can_translate_setop(SetOp *plan);
extern PaimonRows paimon_translate_setop(PaimonNode *node);

/* sorts.c */
extern bool paimon_can_sort_by(Plan *input, int nkeys, const AttrNumber *resnos,
							   const Oid *operators, const Oid *collations);
extern PaimonRows paimon_translate_sort(PaimonNode *node);
extern PaimonRows paimon_translate_unique(PaimonNode *node);
extern PaimonRows paimon_translate_limit(PaimonNode *node);

/* Do the rows come from a Sort whose first keys are these targets? */
extern bool paimon_is_sorted_by(Plan *plan, List *vars);

/*
 * Lets the sorted input of a node be divided by some keys, if its own rows may.
 */
extern void paimon_ask_by_keys(const PaimonNode *node, List *keys,
							   PaimonRequest *request);

/* Would a Limit have a sort of ours to bound? */
extern bool paimon_can_translate_limit(const PaimonTranslator *translator,
									   Limit				  *limit);

/* The order of some of a plan's targets, after the rows' parameters if any. */
extern PmOrder paimon_order_of(const PaimonNode *node, const PaimonRows *rows,
							   Plan *input, int nkeys, const AttrNumber *resnos,
							   const Oid *operators, const Oid *collations,
							   const bool *nulls_first);

/* Vars for some targets of a node's input, for EXPLAIN and for asking. */
extern List *paimon_outer_vars(Plan *input, int count,
							   const AttrNumber *resnos);

/* windows.c */
extern bool		  paimon_can_translate_window(WindowAgg *plan);
extern PaimonRows paimon_translate_window(PaimonNode *node);

/* subplans.c */

/*
 * Joins the rows with the subqueries of some resolved expressions, where that
 * is better than PostgreSQL's running them for each.  Returns the expressions
 * with new columns in their place.
 */
extern List *paimon_join_subplans(PaimonNode *node, PaimonRows *rows,
								  List *exprs);

/* PaimonCompiler's compile_subplan; its argument is the node. */
extern PmExpr *paimon_compile_subplan(PaimonCompiler *compiler,
									  SubPlan		 *subplan);

#endif
