/*
 * conversion.h
 *		From the type that a file really holds to the one that its schema says.
 */
#ifndef PM_FORMAT_CONVERSION_H
#define PM_FORMAT_CONVERSION_H

#include "format/format.h"

/*
 * Prepares the conversion of a field's values.  Those of a nested field's parts
 * must be in its match.  Where there is no conversion, the first value that is
 * not NULL raises: writers give any type to a column of NULLs.
 */
extern PmConversion *pm_conversion_create(PmReader *reader, const char *column,
										  const PmFieldMatch *match,
										  const PmType		 *to);

/* Converts a value.  Bytes last until the next call. */
extern PmValue pm_convert(PmConversion *conversion, const PmValue *value);

/* Makes statistics of stored values hold for the converted ones. */
extern void pm_convert_stats(PmConversion *conversion, PmStats *stats);

#endif
