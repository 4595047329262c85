/*
 * walk.c
 *		Walks the partitions and buckets that a predicate can reach.
 *
 * Splits are listed a bucket at a time, as they are asked for, so that neither
 * a table of millions of files nor a LIMIT pays for a list of them all.
 */
#include "base/host.h"
#include "scan/plan/route.h"
#include "scan/plan/split.h"

/* The buckets of a partition to visit, and the plans to visit them with. */
typedef struct PartitionPlan
{
	PmArena			  *arena;
	const PmPredicate *predicate;
	int32_t			   total_buckets;
	bool			   is_routed;
	PmRoutes		   routes;
	PmPlan			 **plans; /* by route, or one for all; made when needed */
} PartitionPlan;

struct PmWalk
{
	PmArena			  *arena;
	const PmScanSpec  *spec;
	PmLayout		  *layout;
	PmFileSet		  *shadowing;
	const PmPredicate *predicate;
	PmPartitionFilter  filter;
	PmPartitionWalk	  *partitions;
	PmArena			  *scratch;

	/* The terms that no partition changes, and the plan for them. */
	const PmPredicate *common;
	const PmPredicate *particular;
	PartitionPlan	  *common_plan;

	PmBucket	   partition; /* a template for its buckets, if it has memory */
	PartitionPlan *partition_plan;
	int32_t		   next; /* route, or bucket */

	PmSharedArena *bucket_memory;
	PmSplitList	   splits;
	int			   next_split;
};

PmSharedArena *
pm_shared_arena_create(PmArena *arena, PmSharedArena *parent)
{
	PmArena		  *own = pm_arena_create(arena, "paimon files");
	PmSharedArena *memory = pm_new(own, PmSharedArena);

	*memory = (PmSharedArena){own, 1, parent};
	if (parent != NULL)
		parent->references++;
	return memory;
}

void
pm_shared_arena_release(PmSharedArena *memory)
{
	while (memory != NULL && --memory->references == 0)
	{
		PmSharedArena *parent = memory->parent;

		if (memory->partition != NULL)
			pm_partition_release(memory->partition);
		pm_arena_delete(memory->arena);
		memory = parent;
	}
}

static PmValue *
partition_constants(PmArena *arena, const PmLayout *layout,
					const PmValue *values)
{
	PmValue *constants = pm_new_array(arena, PmValue, layout->ncolumns);

	for (int column = 0; column < layout->ncolumns; column++)
	{
		int		  field = layout->columns[column].partition_field;
		PmBuilder repaired;
		PmVector  vector;

		constants[column] = field >= 0 ? values[field] : PM_NULL;
		if (field < 0 || !layout->columns[column].source.replace_text)
			continue;
		pm_builder_init(&repaired, arena, PM_STORAGE_BYTES);
		pm_layout_append(layout, column, &values[field], &repaired);
		vector = pm_builder_vector(&repaired);
		constants[column] = pm_vector_value(&vector, 0);
	}
	return constants;
}

/* In the partition's own order, by which sets are sorted. */
static const PmPredicate *
bind_partition(PmArena *arena, const PmWalk *walk, const PmValue *constants)
{
	const PmLayout	  *layout = walk->layout;
	const PmPredicate *bound = walk->particular;

	for (int field = 0; field < layout->table->schema->partition.count; field++)
		for (int column = 0; column < layout->ncolumns; column++)
			if (layout->columns[column].partition_field == field)
				bound =
					pm_predicate_bind(arena, bound, column, &constants[column]);
	return bound;
}

typedef struct Sought
{
	const PmSchema *schema;
	const PmValue  *values;
} Sought;

/* A filter's predicate is not exact on floats. */
static bool
is_same_partition(void *argument, const PmValue *values)
{
	const Sought *sought = argument;

	for (int i = 0; i < sought->schema->partition.count; i++)
		if (pm_value_compare(
				pm_type_storage(pm_partition_type(sought->schema, i)),
				&values[i], &sought->values[i]) != 0)
			return false;
	return true;
}

/* Does the table that this one is the fallback of have the partition? */
static bool
is_shadowed(const PmWalk *walk, const PmValue *values)
{
	const PmSchema	 *schema = walk->layout->table->schema;
	PmArena			 *arena = walk->scratch;
	PmPartitionFilter same = {pm_constant(true), is_same_partition,
							  &(Sought){schema, values}};

	for (int i = 0; i < schema->partition.count; i++)
	{
		const PmType *type = pm_partition_type(schema, i);

		same.predicate = pm_and2(
			arena, same.predicate,
			values[i].is_null ? pm_is_null(arena, i, false)
							  : pm_equals(arena, i, pm_type_storage(type),
										  &values[i], false));
	}
	return pm_partition_next(pm_files_walk(arena, walk->shadowing, &same)) !=
		   NULL;
}

/* The caller's test comes last: it may raise on values that ours rules out. */
static bool
accepts_partition(void *argument, const PmValue *values)
{
	PmWalk			 *walk = argument;
	const PmScanSpec *spec = walk->spec;

	pm_arena_reset(walk->scratch);
	if (spec->chooser != NULL &&
		!spec->chooser->takes_partition(spec->chooser, values))
		return false;
	if (walk->particular->kind != PM_TRUE &&
		bind_partition(walk->scratch, walk,
					   partition_constants(walk->scratch, walk->layout, values))
				->kind == PM_FALSE)
		return false;
	if (walk->shadowing != NULL && is_shadowed(walk, values))
		return false;
	return spec->accepts_partition == NULL ||
		   spec->accepts_partition(spec->argument, values);
}

static void
separate_common_terms(PmWalk *walk)
{
	const PmLayout			 *layout = walk->layout;
	const PmPredicate *const *terms;
	int						  count = pm_conjuncts(&walk->predicate, &terms);
	bool *used = pm_new_array(walk->arena, bool, layout->ncolumns);
	PM_ARRAY(const PmPredicate *) sorted[2] = {0};

	for (int i = 0; i < count; i++)
	{
		bool is_particular = false;

		memset(used, 0, layout->ncolumns);
		pm_predicate_columns(terms[i], used);
		for (int column = 0; column < layout->ncolumns; column++)
			is_particular |=
				used[column] && layout->columns[column].partition_field >= 0;
		*PM_PUSH(walk->arena, sorted[is_particular]) = terms[i];
	}
	walk->common = pm_and(walk->arena, sorted[0].count, sorted[0].items);
	walk->particular = pm_and(walk->arena, sorted[1].count, sorted[1].items);
}

PmWalk *
pm_walk_create(PmArena *arena, const PmScanSpec *spec, PmLayout *layout,
			   PmFileSet *files, PmFileSet *shadowing,
			   const PmPredicate *predicate)
{
	PmWalk *walk = pm_new(arena, PmWalk);

	walk->arena = arena;
	walk->spec = spec;
	walk->layout = layout;
	walk->shadowing = shadowing;
	walk->predicate = walk->common = predicate;
	walk->particular = walk->filter.predicate = pm_constant(true);
	if (layout->table->schema->partition.count > 0)
	{
		separate_common_terms(walk);
		walk->filter.predicate =
			pm_plan_partitions(arena, layout, walk->particular);
	}
	if (walk->particular->kind != PM_TRUE || shadowing ||
		spec->accepts_partition || spec->chooser)
	{
		walk->scratch = pm_arena_create(arena, "paimon partition test");
		walk->filter.accepts = accepts_partition;
		walk->filter.argument = walk;
	}
	walk->partitions = pm_files_walk(arena, files, &walk->filter);
	return walk;
}

static PartitionPlan *
create_partition_plan(PmArena *arena, const PmWalk *walk,
					  const PmPredicate *predicate)
{
	PartitionPlan *partition_plan = pm_new(arena, PartitionPlan);
	PmPartition	  *partition = walk->partition.partition;

	partition_plan->arena = arena;
	partition_plan->predicate = predicate;
	partition_plan->total_buckets = partition->total_buckets;
	partition_plan->is_routed =
		walk->spec->key_lookup &&
		pm_route(arena, walk->layout, partition, predicate,
				 walk->spec->claim_split != NULL, &partition_plan->routes);
	partition_plan->plans =
		pm_new_array(arena, PmPlan *, pm_max(partition_plan->routes.count, 1));
	return partition_plan;
}

/*
 * Partitions that leave the same predicate share its hashing and its filters.
 */
static PartitionPlan *
choose_partition_plan(PmWalk *walk, const PmPredicate *particular)
{
	PmArena		*arena = walk->partition.memory->arena;
	PmPartition *partition = walk->partition.partition;

	if (particular->kind == PM_TRUE &&
		pm_routes_are_portable(walk->layout, partition))
	{
		if (walk->common_plan == NULL)
			walk->common_plan =
				create_partition_plan(walk->arena, walk, walk->common);
		if (walk->common_plan->total_buckets == partition->total_buckets)
			return walk->common_plan;
	}
	return create_partition_plan(arena, walk,
								 pm_and2(arena, walk->common, particular));
}

static bool
enter_next_partition(PmWalk *walk)
{
	PmBucket *template = &walk->partition;
	PmPartition *partition;
	PmArena		*arena;

	pm_shared_arena_release(template->memory);
	template->memory = NULL;
	partition = pm_partition_next(walk->partitions);
	if (partition == NULL)
		return false;
	template->memory = pm_shared_arena_create(walk->arena, NULL);
	template->memory->partition = template->partition = partition;
	arena = template->memory->arena;
	template->layout = walk->layout;
	template->constants =
		partition_constants(arena, walk->layout, partition->values);

	walk->partition_plan = choose_partition_plan(
		walk, bind_partition(arena, walk, template->constants));
	walk->next = 0;
	walk->spec->counters->partitions_read++;
	return true;
}

/*
 * Sets the number and the plan of the partition's next bucket, if it has one.
 */
static bool
find_next_bucket(PmWalk *walk, PmBucket *bucket)
{
	PartitionPlan	  *partition_plan = walk->partition_plan;
	const PmPredicate *predicate = partition_plan->predicate;
	PmPlan			 **plan = partition_plan->plans;

	if (partition_plan->is_routed)
	{
		if (walk->next == partition_plan->routes.count)
			return false;
		plan += walk->next;
		predicate = partition_plan->routes.items[walk->next].predicate;
		bucket->number = partition_plan->routes.items[walk->next++].bucket;
	}
	else
	{
		bucket->number =
			pm_partition_next_bucket(bucket->partition, walk->next);
		if (bucket->number < 0 || bucket->number == INT32_MAX)
			return false;
		walk->next = bucket->number + 1;
	}
	if (*plan == NULL)
		*plan = pm_plan_create(partition_plan->arena, walk->layout,
							   bucket->partition, predicate,
							   walk->spec->key_lookup);
	bucket->plan = *plan;
	return true;
}

/*
 * Joins the partition's other buckets to this one, under a plan for them all.
 */
static void
add_ordered_split(PmWalk *walk, PmBucket *bucket)
{
	PmArena	  *arena = bucket->memory->arena;
	PmUnitList units = {0};

	pm_bucket_units(bucket, walk->spec, &units);
	if (walk->spec->chooser == NULL || !walk->spec->chooser->orders_each_bucket)
	{
		while (find_next_bucket(walk, bucket))
			pm_bucket_units(bucket, walk->spec, &units);
		bucket->plan = pm_plan_create(arena, walk->layout, bucket->partition,
									  walk->partition_plan->predicate,
									  walk->spec->key_lookup);
	}
	if (units.count > 0)
		*PM_PUSH(arena, walk->splits) = pm_ordered_split(bucket, units);
}

static bool
enter_next_bucket(PmWalk *walk)
{
	PmBucket *bucket;

	pm_shared_arena_release(walk->bucket_memory);
	walk->bucket_memory = NULL;
	walk->splits = (PmSplitList){0};
	walk->next_split = 0;
	while (walk->partition.memory == NULL ||
		   !find_next_bucket(walk, &walk->partition))
		if (!enter_next_partition(walk))
			return false;

	walk->bucket_memory = pm_shared_arena_create(walk->partition.memory->arena,
												 walk->partition.memory);
	bucket = pm_new(walk->bucket_memory->arena, PmBucket);
	*bucket = walk->partition;
	bucket->memory = walk->bucket_memory;
	if (walk->spec->in_key_order)
		add_ordered_split(walk, bucket);
	else
		pm_bucket_splits(bucket, walk->spec, &walk->splits);
	return true;
}

const PmSplit *
pm_walk_next(PmWalk *walk)
{
	while (walk->next_split == walk->splits.count)
	{
		pm_check_interrupts();
		if (!enter_next_bucket(walk))
			return NULL;
	}
	walk->bucket_memory->references++;
	return &walk->splits.items[walk->next_split++];
}
