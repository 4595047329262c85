/*
 * regexp.c
 *		Compiles the functions of regular expressions.
 *
 * A kernel takes the call if the pattern and the flags are constants that it
 * knows.  PostgreSQL's engine takes all others, and so raises every error.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "postgres/compile/calls.h"

#define WHOLE_MATCH (1U << 0)
#define FIRST_GROUP (1U << 1)

/* A text argument, "" if the call has none there, or NULL if it varies. */
static const char *
constant_text(const PaimonCall *call, int number)
{
	Const *constant;

	if (number >= list_length(call->args))
		return "";
	constant = paimon_constant_arg(call, number);
	return constant ? TextDatumGetCString(constant->constvalue) : NULL;
}

static PmBytes
bytes_of(const char *string)
{
	return pm_bytes(string, strlen(string));
}

/* "flags" may be NULL, and may have no letter that is not "allowed". */
static PmRegex *
compile_pattern(PaimonCompiler *compiler, const PaimonCall *call,
				const char *flags, const char *allowed, uint32 groups)
{
	const char *pattern = constant_text(call, 1);
	bool		ignores_case;

	if (pattern == NULL || flags == NULL ||
		flags[strspn(flags, allowed)] != '\0' ||
		!paimon_compares_bytes(call->collation))
		return NULL;
	ignores_case = strchr(flags, 'i') != NULL;
	if (ignores_case && !paimon_has_usual_ascii_cases(call->collation))
		return NULL;
	return pm_regex_compile(compiler->environment->executor.arena,
							bytes_of(pattern), ignores_case, groups);
}

static PmExpr *
regex_call(PaimonCompiler *compiler, const PaimonCall *call, PmRegex *regex,
		   PmKernel kernel, int64 parameter)
{
	if (regex == NULL)
		return NULL;
	return paimon_kernel_call(
		compiler, call,
		(PmCallSpec){kernel == pm_regex_test ? PM_INTEGER_TYPE : PM_BYTES_TYPE,
					 .kernel = kernel, .parameter = parameter, .data = regex});
}

static PmExpr *
compile_test(PaimonCompiler *compiler, const PaimonCall *call,
			 const char *flags, bool negated)
{
	return regex_call(compiler, call,
					  compile_pattern(compiler, call, flags, "i", 0),
					  pm_regex_test, negated);
}

static PmExpr *
compile_replacement(PaimonCompiler *compiler, const PaimonCall *call)
{
	const char *replacement = constant_text(call, 2);
	const char *flags = constant_text(call, 3);

	if (replacement == NULL || flags == NULL)
		return NULL;
	return regex_call(
		compiler, call,
		compile_pattern(compiler, call, flags, "gi",
						pm_regex_groups_named(bytes_of(replacement))),
		pm_regex_replace, strchr(flags, 'g') != NULL);
}

/* It gives the first group or, if the pattern has none, the whole match. */
static PmExpr *
compile_substring(PaimonCompiler *compiler, const PaimonCall *call)
{
	PmRegex *regex =
		compile_pattern(compiler, call, "", "", WHOLE_MATCH | FIRST_GROUP);

	return regex_call(compiler, call, regex, pm_regex_extract,
					  regex != NULL && pm_regex_count_groups(regex) > 0);
}

PmExpr *
paimon_compile_regexp(PaimonCompiler *compiler, const PaimonCall *call)
{
	switch (call->function)
	{
		case F_TEXTREGEXEQ:
		case F_TEXTREGEXNE:
			return compile_test(compiler, call, "",
								call->function == F_TEXTREGEXNE);
		case F_TEXTICREGEXEQ:
		case F_TEXTICREGEXNE:
			return compile_test(compiler, call, "i",
								call->function == F_TEXTICREGEXNE);
		case F_REGEXP_LIKE_TEXT_TEXT:
		case F_REGEXP_LIKE_TEXT_TEXT_TEXT:
			return compile_test(compiler, call, constant_text(call, 2), false);
		case F_REGEXP_REPLACE_TEXT_TEXT_TEXT:
		case F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT:
			return compile_replacement(compiler, call);
		case F_SUBSTRING_TEXT_TEXT:
			return compile_substring(compiler, call);
		case F_REGEXP_SUBSTR_TEXT_TEXT:
			return regex_call(
				compiler, call,
				compile_pattern(compiler, call, "", "", WHOLE_MATCH),
				pm_regex_extract, 0);
		default:
			return NULL;
	}
}

/* The number of "array[n]", if it is a constant from 1 to 9; else 0. */
static int
small_subscript(const SubscriptingRef *item)
{
	Const *index;

	if (list_length(item->refupperindexpr) != 1 ||
		item->reflowerindexpr != NIL || item->refassgnexpr != NULL)
		return 0;
	index = linitial(item->refupperindexpr);
	if (!IsA(index, Const) || index->constisnull ||
		DatumGetInt32(index->constvalue) < 1 ||
		DatumGetInt32(index->constvalue) > 9)
		return 0;
	return DatumGetInt32(index->constvalue);
}

PmExpr *
paimon_compile_matched_group(PaimonCompiler *compiler, SubscriptingRef *item)
{
	FuncExpr  *match = (FuncExpr *) item->refexpr;
	PmCallSpec spec = {PM_BYTES_TYPE, 1, .kernel = pm_regex_extract};
	PaimonCall call;
	PmExpr	  *text;

	if (!IsA(match, FuncExpr) ||
		(match->funcid != F_REGEXP_MATCH_TEXT_TEXT &&
		 match->funcid != F_REGEXP_MATCH_TEXT_TEXT_TEXT) ||
		(spec.parameter = small_subscript(item)) == 0)
		return NULL;
	call = (PaimonCall){(Expr *) match, match->funcid, match->inputcollid,
						match->args};
	spec.data = compile_pattern(compiler, &call, constant_text(&call, 2), "i",
								WHOLE_MATCH | 1U << spec.parameter);
	if (spec.data == NULL)
		return NULL;

	/* Without groups, the array has the whole match. */
	if (spec.parameter == 1 && pm_regex_count_groups(spec.data) == 0)
		spec.parameter = 0;
	text = paimon_compile(compiler, linitial(match->args));
	spec.args = &text;
	item = copyObject(item);
	linitial(((FuncExpr *) item->refexpr)->args) =
		paimon_column_var(0, linitial(match->args));
	paimon_set_fallback(compiler, &spec, (Expr *) item);
	return pm_expr_call(&compiler->environment->executor, &spec);
}
