/*
 * reader.h
 *		Reads the changes between two versions, as a foreign table shows them.
 */
#ifndef PAIMON_CHANGES_READER_H
#define PAIMON_CHANGES_READER_H

#include "postgres/changes/row_diff.h"

typedef struct PaimonChangeReader PaimonChangeReader;

/*
 * Works in a child of the current memory context.  A reader that "may_stop"
 * before the end reads ahead only as it turns out to need to.
 */
extern PaimonChangeReader *paimon_changes_begin(const PaimonHistory *history,
												PaimonVersion		 from,
												PaimonVersion		 to,
												bool				 may_stop);

/* The rows last until the next call.  Returns false at the end. */
extern bool paimon_changes_next(PaimonChangeReader *reader,
								PaimonChange	   *change);

extern void paimon_changes_end(PaimonChangeReader *reader);

#endif
