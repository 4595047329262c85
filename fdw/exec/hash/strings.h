/*
 * strings.h
 *		Numbers the distinct values of one column of bytes.
 */
#ifndef PM_EXEC_HASH_STRINGS_H
#define PM_EXEC_HASH_STRINGS_H

#include "exec/hash/slots.h"

typedef struct PmStrings
{
	const PmEquality *equality;
	uint32_t		  count;
	uint32_t		  null_id; /* PM_NO_ID until NULL has been added */
	uint64_t		  dictionary_id;
	PmSlots			  index;
	PmBuffer		  spans;
	PmBuffer		  hashes;
	PmBuffer		  heap;
	PmCodeMap		  known;
	bool			  knows_misses; /* some codes are known to be absent */
	PmBuffer		  scratch;
} PmStrings;

extern void pm_strings_init(PmStrings *strings, PmArena *arena,
							const PmEquality *equality);
extern void pm_strings_reset(PmStrings *strings);

extern uint32_t pm_hash_bytes(const PmEquality *equality, PmBytes bytes);

/* The number of a value.  An absent one is added, or gets PM_NO_ID. */
extern uint32_t pm_strings_find(PmStrings *strings, PmBytes value, bool adds);

/* The same for each row of a vector. */
extern void pm_strings_find_all(PmStrings *strings, const PmVector *vector,
								int count, bool adds, uint32_t *ids);

/* The values with these numbers, which become the vector's codes. */
extern PmVector pm_strings_vector(const PmStrings *strings, const uint32_t *ids,
								  int count, PmBuffer *nulls);

extern size_t pm_strings_size(const PmStrings *strings);

#endif
