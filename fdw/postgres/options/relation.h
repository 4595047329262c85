/*
 * relation.h
 *		Opens a foreign table that a SQL function was given.
 */
#ifndef PAIMON_OPTIONS_RELATION_H
#define PAIMON_OPTIONS_RELATION_H

#include "utils/relcache.h"

/*
 * Opens it with AccessShareLock.  Raises unless it is one of ours, and the
 * current role may read all of it.
 */
extern Relation paimon_open_readable(Oid relid);

/* Is it a foreign table of this wrapper? */
extern bool paimon_is_our_table(Relation rel);

#endif
