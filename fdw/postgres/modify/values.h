/*
 * values.h
 *		From PostgreSQL's types and Datums to Paimon's types and values.
 */
#ifndef PAIMON_MODIFY_VALUES_H
#define PAIMON_MODIFY_VALUES_H

#include "executor/tuptable.h"

#include "postgres/types/columns.h"

/*
 * The Paimon field that holds an attribute's values unchanged, in the current
 * memory context.  Raises 0A000 if there is no such type.
 */
extern PmField paimon_field_of(Relation rel, AttrNumber attnum);

/*
 * Turns rows of a foreign table into those of one schema of its Paimon table.
 */
typedef struct PaimonRowEncoder PaimonRowEncoder;

/*
 * It lives in the current memory context.  Raises as paimon_bind_column does.
 */
extern PaimonRowEncoder *paimon_row_encoder(Relation			 rel,
											const PaimonOptions *options,
											const PmTable		*table);

/*
 * Raises 0A000 unless a row that was read can be written back as it was: in
 * every field, or just in those of the primary key.
 */
extern void paimon_require_round_trip(const PaimonRowEncoder *encoder,
									  bool					  whole_row);

/*
 * Tells of each value of a column whether it would be written back as it is
 * stored.  One that is parsed from text may be rounded, cut or spelled anew,
 * and invalid text may have been repaired.
 */
typedef struct PaimonValueTest PaimonValueTest;

/*
 * It lives in the current memory context.  Returns NULL if the types decide:
 * every value would be, or else the functions above refuse the column.
 */
extern PaimonValueTest *paimon_value_test(const PaimonColumn *column);

/* Runs the test on the Datum that was made of a stored value. */
extern bool paimon_encodes_to(const PaimonValueTest *test, Datum datum,
							  const PmValue *stored);

/*
 * Fills in a value for every field; those that the foreign table lacks are
 * NULL.  Their bytes last as long as the slot's and the current memory context.
 * Raises for a value that Paimon's type cannot hold exactly.
 */
extern void paimon_encode_row(PaimonRowEncoder *encoder, TupleTableSlot *slot,
							  PmValue *values);

#endif
