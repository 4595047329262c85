/*
 * modify.h
 *		The callbacks that change a foreign table.
 */
#ifndef PAIMON_MODIFY_MODIFY_H
#define PAIMON_MODIFY_MODIFY_H

#include "foreign/fdwapi.h"

/* Fills in the callbacks for INSERT, COPY, UPDATE, DELETE and TRUNCATE. */
extern void paimon_modify_routines(FdwRoutine *routine);

#endif
