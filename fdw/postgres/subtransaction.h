/*
 * subtransaction.h
 *		Runs work whose failure the caller can recover from.
 */
#ifndef PAIMON_SUBTRANSACTION_H
#define PAIMON_SUBTRANSACTION_H

/*
 * Does the work in a subtransaction and in the current memory context, and
 * returns its error, if any.  It must not be called in parallel mode.
 */
extern ErrorData *paimon_try(void (*work)(void *), void *argument);

#endif
