/*
 * browse.h
 *		What the functions that take a server share.
 */
#ifndef PAIMON_COMMANDS_BROWSE_H
#define PAIMON_COMMANDS_BROWSE_H

#include "fmgr.h"
#include "foreign/foreign.h"

/* Raises unless it is one of our servers, and the current role may use it. */
extern ForeignServer *paimon_usable_server(const char *name);

extern bool paimon_may_use_server(Oid serverid);

/* Raises unless the function was declared with that many columns. */
extern void paimon_check_result(FunctionCallInfo fcinfo, int ncolumns);

/* Adds a row of strings, any of them NULL, to a materialized result. */
extern void paimon_return_texts(FunctionCallInfo fcinfo, int count,
								const char *const *texts);

#endif
