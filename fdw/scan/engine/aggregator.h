/*
 * aggregator.h
 *		The aggregate functions with which a merge engine combines one field.
 */
#ifndef PM_SCAN_ENGINE_AGGREGATOR_H
#define PM_SCAN_ENGINE_AGGREGATOR_H

#include "base/error.h"
#include "base/types/vector.h"
#include "table/table.h"

#define PM_LAST_NON_NULL_VALUE "last_non_null_value"

typedef struct PmAggregator PmAggregator;

/* Replaces the accumulated value by its combination with an input. */
typedef void (*PmAggregateStep)(PmAggregator *agg, PmValue *value,
								const PmValue *input);

/* A function bound to a field, like Paimon's FieldAggregator. */
struct PmAggregator
{
	PmAggregateStep add;
	PmAggregateStep retract;
	bool			started;	 /* has it taken a value of this key? */
	bool			keeps_order; /* an older record is added like any other */
	const char	   *function;
	const PmTable  *table;
	const PmField  *field;
	PmStorage		storage;
	PmArena		   *arena;
	PmBuffer		results[2];
	int				last_result;
	void		   *state; /* private to the function */
};

/*
 * Binds a function by name.  If we lack it, or it does not suit the field's
 * type, the error is raised only once there are values to combine.
 */
extern void pm_aggregator_init(PmAggregator *agg, PmArena *arena,
							   const PmTable *table, const PmField *field,
							   const char *function);

/* The option "fields.NAME.setting" of a field, or NULL. */
extern const char *pm_field_option(PmArena *arena, const PmTable *table,
								   const PmField *field, const char *setting);

/*
 * The same for the aggregator's field, as a boolean that is false by default.
 */
extern bool pm_aggregator_flag(const PmAggregator *agg, const char *setting);

/* Raises an error about the field that is being merged. */
extern pm_noreturn void pm_aggregator_error(const PmAggregator *agg,
											PmErrorCode			code,
											const char		   *detail,
											const char		   *hint);

/*
 * Sets a value from the two words of its number or bytes.  Values are copied in
 * wide loads, which stall if they come soon after narrower stores; avoiding
 * that saves much of the time of a merge.
 */
static inline void
pm_value_store(PmValue *value, int64_t low, int64_t high, uint64_t is_null)
{
	int64_t __attribute__((vector_size(16))) words = {low, high};

	memcpy(value, &words, sizeof(words));
	memcpy((char *) value + offsetof(PmValue, is_null), &is_null,
		   sizeof(is_null));
}

static inline void
pm_value_store_number(PmValue *value, PmInt128 number)
{
	pm_value_store(value, (int64_t) number, (int64_t) (number >> 64), false);
}

/* If either is NULL, keeps the other and returns true. */
static inline bool
pm_take_other_if_null(PmValue *value, const PmValue *input)
{
	if (!value->is_null)
		return input->is_null;
	*value = *input;
	return true;
}

/* An empty buffer for the next result.  The previous result stays readable. */
static inline PmBuffer *
pm_aggregator_buffer(PmAggregator *agg)
{
	PmBuffer *result = &agg->results[agg->last_result ^= 1];

	result->length = 0;
	pm_buffer_reserve(result, 0);
	return result;
}

/*
 * Each sets "add" and "retract", or returns false if the field does not suit.
 */
extern bool pm_bind_sum(PmAggregator *agg);
extern bool pm_bind_product(PmAggregator *agg);
extern bool pm_bind_collect(PmAggregator *agg);
extern bool pm_bind_merge_map(PmAggregator *agg);
extern bool pm_bind_merge_map_with_keytime(PmAggregator *agg);
extern bool pm_bind_nested_update(PmAggregator *agg);
extern bool pm_bind_nested_partial_update(PmAggregator *agg);
extern bool pm_bind_rbm32(PmAggregator *agg);

#endif
