/*
 * infallible.c
 *		Expressions on a string that cannot fail for any one value of it.
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "postgres/expr/clause.h"
#include "postgres/expr/infallible.h"

/* Does the function accept any string as its first argument? */
static bool
accepts_any_text(Oid function)
{
	switch (function)
	{
		case F_TEXTLIKE:
		case F_TEXTNLIKE:
		case F_TEXTICLIKE:
		case F_TEXTICNLIKE:
		case F_BPCHARLIKE:
		case F_BPCHARNLIKE:
		case F_TEXTREGEXEQ:
		case F_TEXTREGEXNE:
		case F_TEXTICREGEXEQ:
		case F_TEXTICREGEXNE:
		case F_LOWER_TEXT:
		case F_UPPER_TEXT:
		case F_BTRIM_TEXT:
		case F_LTRIM_TEXT:
		case F_RTRIM_TEXT:
		case F_TEXT_BPCHAR:
		case F_LENGTH_TEXT:
		case F_CHAR_LENGTH_TEXT:
		case F_LEFT:
		case F_RIGHT:
		case F_SUBSTR_TEXT_INT4:
		case F_SUBSTR_TEXT_INT4_INT4:
		case F_SUBSTRING_TEXT_INT4:
		case F_SUBSTRING_TEXT_INT4_INT4:
		case F_STRPOS:
		case F_POSITION_TEXT_TEXT:
			return true;
		default:
			return false;
	}
}

bool
paimon_is_infallible(Node *node, Index varno)
{
	Oid		  function;
	List	 *arguments;
	ListCell *cell;
	bool	  leakproof;

	if (IsA(node, Var) || !paimon_reads_table(node, varno))
		return true;
	if (IsA(node, RelabelType))
		return paimon_is_infallible((Node *) ((RelabelType *) node)->arg,
									varno);

	if (IsA(node, FuncExpr))
	{
		function = ((FuncExpr *) node)->funcid;
		arguments = ((FuncExpr *) node)->args;
	}
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr))
	{
		function = get_opcode(((OpExpr *) node)->opno);
		arguments = ((OpExpr *) node)->args;
	}
	else if (IsA(node, ScalarArrayOpExpr))
	{
		function = get_opcode(((ScalarArrayOpExpr *) node)->opno);
		arguments = ((ScalarArrayOpExpr *) node)->args;
	}
	else
		return false;

	leakproof = get_func_leakproof(function);
	if (!leakproof && !accepts_any_text(function))
		return false;
	foreach(cell, arguments)
	{
		bool may_vary = leakproof || foreach_current_index(cell) == 0;

		if (may_vary ? !paimon_is_infallible(lfirst(cell), varno)
					 : paimon_reads_table(lfirst(cell), varno))
			return false;
	}
	return true;
}
