/*
 * set_operations.c
 *		Translates INTERSECT and EXCEPT.
 *
 * The rows of both inputs are grouped, with a count of those of each input.  A
 * group is then given as many times as the operation and the two counts say.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "postgres/translate/aggregates.h"

/* From 18, a sorted SetOp names the ordering operator. */
static Oid
equality_of(const SetOp *plan, int key)
{
	Oid opno = paimon_setop_operators(plan)[key];
	Oid eqop = get_equality_op_for_ordering_op(opno, NULL);

	return OidIsValid(eqop) ? eqop : opno;
}

static Oid
type_of_key(const SetOp *plan, int key)
{
	return paimon_target_type(plan->plan.lefttree,
							  paimon_setop_columns(plan)[key]);
}

bool
paimon_can_translate_setop(SetOp *plan)
{
	for (int i = 0; i < plan->numCols; i++)
		if (!paimon_can_hash(equality_of(plan, i), type_of_key(plan, i),
							 paimon_setop_collations(plan)[i]))
			return false;
	return plan->numCols > 0;
}

static Plan *
unsorted(Plan *plan)
{
	return IsA(plan, Sort) && plan->initPlan == NIL ? plan->lefttree : plan;
}

/* Gives rows one more target: 0 for the first input, and 1 for the second. */
static PaimonRows
with_flag(PaimonNode *node, PaimonRows rows, int resno, int flag)
{
	PaimonProjection projection;
	int				*columns = paimon_no_columns(resno);

	paimon_projection_init(&projection, node, rows.op);
	paimon_project_all(&projection);
	memcpy(columns, rows.columns, (resno - 1) * sizeof(int));
	columns[resno - 1] = paimon_project_anew(
		&projection, pm_expr_integer(rows.op->executor, flag));
	rows.columns = columns;
	rows.op = paimon_projected(&projection, NIL);
	return rows;
}

/* Before 18 there is one input, which has such a target already. */
static PaimonRows
translate_inputs(PaimonNode *node, int *flag_resno)
{
	SetOp	  *plan = (SetOp *) node->plan;
	Bitmapset *targets =
		bms_add_range(NULL, 1, list_length(plan->plan.lefttree->targetlist));
	PaimonRequest request = {targets, .takes_divided = true,
							 .takes_repeats = plan->cmd == SETOPCMD_INTERSECT ||
											  plan->cmd == SETOPCMD_EXCEPT};
	PaimonRows	  inputs[2];

	inputs[0] =
		paimon_translate_input(node, unsorted(plan->plan.lefttree), request);
	*flag_resno = paimon_setop_flag(plan);
	if (plan->plan.righttree == NULL)
		return inputs[0];
	inputs[1] =
		paimon_translate_input(node, unsorted(plan->plan.righttree), request);
	*flag_resno = bms_num_members(targets) + 1;
	for (int i = 0; i < 2; i++)
		inputs[i] = with_flag(node, inputs[i], *flag_resno, i);
	return paimon_append_rows(
		node, inputs, 2, bms_add_member(targets, *flag_resno), *flag_resno);
}

/*
 * How many times a group is given, from its rows in all and in the second
 * input.
 */
static Expr *
copies(SetOpCmd command, Expr *all, Expr *second)
{
	Expr *first = paimon_call(F_INT8MI, INT8OID, list_make2(all, second));
	Expr *excess = paimon_call(F_INT8MI, INT8OID, list_make2(first, second));
	Expr *in_both = paimon_case(
		paimon_call(F_INT8GT, BOOLOID, list_make2(excess, paimon_bigint(0))),
		second, first);

	if (command == SETOPCMD_EXCEPT_ALL)
		return excess;
	if (command == SETOPCMD_INTERSECT_ALL)
		return in_both;
	return paimon_case(
		paimon_call(F_INT8GT, BOOLOID,
					list_make2(command == SETOPCMD_INTERSECT ? in_both : second,
							   paimon_bigint(0))),
		paimon_bigint(command == SETOPCMD_INTERSECT),
		paimon_bigint(command == SETOPCMD_EXCEPT));
}

static int
count_rows(PaimonAggregates *aggregates, int present)
{
	*PM_PUSH(aggregates->inputs->input->executor->arena, aggregates->simple) =
		(PmAggregate){PM_COUNT, PM_INTEGER_TYPE, .present = present};
	return aggregates->simple.count - 1;
}

PaimonRows
paimon_translate_setop(PaimonNode *node)
{
	static const char *const names[] = {[SETOPCMD_INTERSECT] = "Intersect",
										[SETOPCMD_INTERSECT_ALL] =
											"Intersect All",
										[SETOPCMD_EXCEPT] = "Except",
										[SETOPCMD_EXCEPT_ALL] = "Except All"};
	SetOp					*plan = (SetOp *) node->plan;
	int						 nkeys = plan->numCols;
	PmHashKey				*keys = palloc(nkeys * sizeof(PmHashKey));
	int						*columns =
		paimon_no_columns(list_length(plan->plan.lefttree->targetlist));
	PaimonProjection inputs;
	PaimonProjection results;
	PaimonAggregates aggregates = {node, &inputs};
	PaimonRows		 rows;
	PmExecutor		*executor;
	PmExpr			*flag;
	int				 flag_resno;
	Expr			*all;
	Expr			*second;
	int				 times;

	paimon_show_node(node, "Paimon SetOp");
	paimon_show_text(node->stage, "Command", names[plan->cmd]);
	rows = translate_inputs(node, &flag_resno);
	executor = rows.op->executor;
	paimon_projection_init(&inputs, node, rows.op);
	for (int i = 0; i < nkeys; i++)
	{
		int		  resno = paimon_setop_columns(plan)[i];
		int		  column = rows.columns[resno - 1];
		PaimonKey key = paimon_compile_key(
			&inputs.compiler,
			pm_expr_column(executor, column, rows.op->types[column]),
			type_of_key(plan, i), equality_of(plan, i),
			paimon_setop_collations(plan)[i]);

		keys[i] = key.hash_key;
		paimon_project_anew(&inputs, key.expr);
		columns[resno - 1] = key.is_faithful ? i : PM_NO_COLUMN;
	}
	for (int i = 0; i < list_length(plan->plan.lefttree->targetlist); i++)
		if (columns[i] == PM_NO_COLUMN)
			columns[i] =
				nkeys + paimon_add_first_value(
							&aggregates,
							paimon_project_column(&inputs, rows.columns[i]));

	flag =
		pm_expr_column(executor, rows.columns[flag_resno - 1], PM_INTEGER_TYPE);
	all = paimon_column_var(nkeys + count_rows(&aggregates, PM_NO_COLUMN),
							(Node *) paimon_bigint(0));
	second = paimon_column_var(
		nkeys + count_rows(&aggregates,
						   paimon_project_anew(
							   &inputs,
							   pm_expr_choice(
								   executor, flag, pm_expr_integer(executor, 1),
								   pm_expr_null(executor, PM_INTEGER_TYPE)))),
		(Node *) paimon_bigint(0));
	node->stage->groups = pm_aggregate(&(PmAggregationSpec){
		paimon_projected(&inputs, NIL), nkeys, keys,
		(const int *) pm_all_rows(), aggregates.simple.count,
		aggregates.simple.items, PM_NO_COLUMN});
	paimon_projection_init(&results, node, node->stage->groups);
	paimon_project_all(&results);
	times = paimon_project(&results, copies(plan->cmd, all, second));
	rows = (PaimonRows){pm_repeat(paimon_projected(&results, NIL), times),
						.weights = PM_NO_COLUMN};
	return paimon_finish_node(node, rows, &(PaimonScope){columns}, NIL);
}
