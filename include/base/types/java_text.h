/*
 * java_text.h
 *		Values as Java Paimon writes them in text, and reads them from it.
 */
#ifndef PM_BASE_TYPES_JAVA_TEXT_H
#define PM_BASE_TYPES_JAVA_TEXT_H

#include "base/types/vector.h"

/* Appends unscaled / 10^scale, with every digit of the scale. */
extern void pm_decimal_text(PmBuffer *out, PmInt128 unscaled, int scale);

/* Has Java a cast from this type to STRING? */
extern bool pm_has_java_text(const PmType *type);

/*
 * Appends the result of that cast, or "null".  The zone stands for the JVM's.
 * Floats are as JDKs up to 18 print them, but for a few that get one digit
 * less.
 */
extern void pm_java_text(PmBuffer *out, const PmType *type,
						 const PmValue *value, const char *zone);

/*
 * Appends the toString() of the object in which Paimon holds a scalar that is
 * neither NULL nor binary.  Dates and times are then mere numbers.
 */
extern void pm_java_object_text(PmBuffer *out, const PmType *type,
								const PmValue *value);

/* Is the text empty, or only what Character.isWhitespace() accepts? */
extern bool pm_java_is_blank(PmBytes text);

/*
 * Java's cast from STRING to a BOOLEAN, a number, a date or a time.  Returns
 * false where Java throws.  A DECIMAL that overflows is NULL.  The buffer is
 * for the function's own use.
 */
extern bool pm_java_parse(PmBytes text, const PmType *type, const char *zone,
						  PmBuffer *scratch, PmValue *value);

#endif
