/*
 * maintenance.h
 *		Finds the Paimon tables that commands on a definition must respect.
 */
#ifndef PAIMON_MODIFY_MAINTENANCE_H
#define PAIMON_MODIFY_MAINTENANCE_H

#include "commands/event_trigger.h"
#include "utils/relcache.h"

#include "postgres/options/options.h"

/*
 * The Paimon table of one of our foreign tables, if we made it; else NULL.  One
 * that is read-only is seldom ours, so a failure to open it is only a warning,
 * with that hint.
 */
extern PmTable *paimon_made_table(Relation rel, const char *hint);

/* The Paimon table of a relation, if it is one that we made and may change. */
extern PmTable *paimon_own_table(Relation rel);

/* What an event trigger's function was called for.  Raises if it is not one. */
extern const EventTriggerData *paimon_trigger_event(FunctionCallInfo fcinfo);

#endif
