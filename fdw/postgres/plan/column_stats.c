/*
 * column_stats.c
 *		Column statistics from manifests, for tables that were never analyzed.
 *
 * Autovacuum does not analyze foreign tables, so most never are.  We hand the
 * planner a row of pg_statistic made from each file's bounds and NULL count:
 * values are taken to be spread evenly within a file.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "postgres/cache/stats.h"
#include "postgres/expr/comparison.h"
#include "postgres/plan/estimate.h"
#include "postgres/host.h"
#include "postgres/subtransaction.h"

/* Planning does not walk the files of a larger table. */
#define MAX_FILES 4096

#define HISTOGRAM_BINS 50

/*
 * If every file has the same least and greatest string, there are probably few.
 * One file tells nothing, but expecting too many rows does the lesser harm.
 */
#define FEW_STRINGS 10

/* Unless they are this long: Paimon cuts its bounds there by default. */
#define CUT_BOUND_LENGTH 16

/* Some 2,000 years: any date or instant this near 1970 makes a Datum. */
#define SAFE_DAYS 700000

/* The values of one file. */
typedef struct Stretch
{
	PmInt128 min;
	PmInt128 max;
	double	 rows;
} Stretch;

typedef struct Survey
{
	PaimonRel		 *prel;
	const PmField	 *field;
	double			  rows;
	double			  nulls;
	bool			  has_gaps; /* some file's bounds are not known */
	PM_ARRAY(Stretch) stretches;
	Stretch			  all;

	/*
	 * Of strings: the first file's bounds, and the files that have just those.
	 */
	PmBytes min_text;
	PmBytes max_text;
	int		files;
	int		files_alike;
} Survey;

/* All that a column's statistics depend on, apart from the snapshot. */
typedef struct Subject
{
	int32 position;
	Oid	  typid;
	int32 typmod;
	int32 is_faithful;
} Subject;

static get_relation_stats_hook_type next_hook;

static void
survey_text(PmArena *arena, Survey *survey, const PmStats *stats)
{
	if (survey->files++ == 0)
	{
		survey->min_text = pm_bytes_copy(arena, stats->min.bytes);
		survey->max_text = pm_bytes_copy(arena, stats->max.bytes);
	}
	survey->files_alike += pm_bytes_equal(survey->min_text, stats->min.bytes) &&
						   pm_bytes_equal(survey->max_text, stats->max.bytes);
}

static void
survey_file(PmArena *arena, Survey *survey, const PmDataFile *file)
{
	int		position = pm_field_by_id(file->schema->row, survey->field->id);
	Stretch stretch;
	PmStats stats;

	survey->rows += (double) file->row_count;
	if (position < 0)
	{
		survey->nulls += (double) file->row_count;
		return;
	}
	if (!pm_type_equal(file->schema->row->fields[position].type,
					   survey->field->type) ||
		!pm_file_stats(file, position, &stats))
	{
		survey->has_gaps = true;
		return;
	}
	survey->nulls += (double) Max(stats.null_count, 0);
	if (stats.null_count == file->row_count)
		return;
	if (pm_type_is_string(survey->field->type) && !stats.min.is_null &&
		!stats.max.is_null)
		survey_text(arena, survey, &stats);
	if (pm_type_storage(survey->field->type) == PM_STORAGE_BYTES ||
		stats.min.is_null || stats.max.is_null ||
		stats.min.number > stats.max.number)
	{
		survey->has_gaps = true;
		return;
	}

	stretch =
		(Stretch){stats.min.number, stats.max.number,
				  (double) Max(file->row_count - Max(stats.null_count, 0), 1)};
	if (survey->stretches.count == 0)
		survey->all = (Stretch){stretch.min, stretch.max, 0};
	survey->all = (Stretch){Min(survey->all.min, stretch.min),
							Max(survey->all.max, stretch.max),
							survey->all.rows + stretch.rows};
	*PM_PUSH(arena, survey->stretches) = stretch;
}

static void
survey_files(void *argument)
{
	Survey			*survey = argument;
	PaimonRel		*prel = survey->prel;
	PmArena			*arena = paimon_arena(CurrentMemoryContext);
	PmPartitionWalk *walk = pm_files_walk(
		arena, paimon_binding_files(prel->binding, &prel->counters),
		&(PmPartitionFilter){pm_constant(true)});
	PmDataFiles	 files = {0};
	PmPartition *partition;

	while ((partition = pm_partition_next(walk)) != NULL)
	{
		files.count = 0;
		for (int32 bucket = pm_partition_next_bucket(partition, 0); bucket >= 0;
			 bucket = pm_partition_next_bucket(partition, bucket + 1))
			pm_partition_files(arena, partition, bucket, &files);
		for (int i = 0; i < files.count; i++)
			survey_file(arena, survey, &files.items[i]);
		pm_partition_release(partition);
	}
}

/* Puts stored numbers on a scale along which values may be spread evenly. */
static double
position_of(const Survey *survey, PmInt128 number)
{
	return pm_type_is_float(survey->field->type)
			   ? pm_double_decode((int64) number)
			   : (double) number;
}

static double
rows_up_to(const Survey *survey, double position)
{
	double rows = 0;

	for (int i = 0; i < survey->stretches.count; i++)
	{
		const Stretch *stretch = &survey->stretches.items[i];
		double		   min = position_of(survey, stretch->min);
		double		   max = position_of(survey, stretch->max);

		if (position >= max)
			rows += stretch->rows;
		else if (position > min)
			rows += stretch->rows * (position - min) / (max - min);
	}
	return rows;
}

static PmValue
quantile(const Survey *survey, double share)
{
	double	 low = position_of(survey, survey->all.min);
	double	 high = position_of(survey, survey->all.max);
	PmInt128 number;

	for (int step = 0; step < 16 && share > 0 && share < 1; step++)
	{
		double middle = low / 2 + high / 2;

		*(rows_up_to(survey, middle) < share * survey->all.rows ? &low
																: &high) =
			middle;
	}
	if (share == 0)
		high = low;
	number = pm_type_is_float(survey->field->type) ? pm_double_encode(high)
												   : (PmInt128) high;
	return pm_number_value(Min(Max(number, survey->all.min), survey->all.max));
}

/* Does every value between the bounds make a Datum, without an error? */
static bool
bounds_are_usable(const Survey *survey, const PaimonColumn *column)
{
	const PmType *type = survey->field->type;
	double		  reach = Max(fabs(position_of(survey, survey->all.min)),
							  fabs(position_of(survey, survey->all.max)));
	Oid			  typid;
	int32		  typmod;

	paimon_natural_type(type, &typid, &typmod);
	if (survey->has_gaps || survey->stretches.count == 0 ||
		!column->is_faithful || column->typid != typid ||
		column->typmod != typmod || !isfinite(reach))
		return false;
	if (pm_type_is_timestamp(type))
		return reach < (double) SAFE_DAYS * PM_MICROS_PER_DAY *
						   (paimon_holds_nanoseconds(type) ? 1000 : 1);
	if (type->kind == PM_DECIMAL)
		return reach < (double) pm_power_of_ten(type->precision);
	return type->kind != PM_TIME &&
		   (type->kind != PM_DATE || reach < SAFE_DAYS);
}

static Datum
histogram(const Survey *survey, const PaimonColumn *column)
{
	TypeCacheEntry *type = lookup_type_cache(column->typid, 0);
	Datum			bounds[HISTOGRAM_BINS + 1];

	for (int i = 0; i <= HISTOGRAM_BINS; i++)
	{
		PmValue value = quantile(survey, (double) i / HISTOGRAM_BINS);

		bounds[i] = paimon_datum(column, &value, NULL);
	}
	return PointerGetDatum(construct_array(bounds, lengthof(bounds),
										   column->typid, type->typlen,
										   type->typbyval, type->typalign));
}

/* As pg_statistic has it: negative for a share of the rows, 0 if unknown. */
static double
distinct_values(const Survey *survey, PaimonRel *prel, AttrNumber attnum)
{
	const PmSchema *schema = prel->binding->table->schema;
	double			span;

	if (schema->primary_key.count == 1 &&
		paimon_binding_place(prel->binding, attnum, schema->primary_key) == 0)
		return -1;
	if (schema->partition.count == 1 &&
		paimon_binding_place(prel->binding, attnum, schema->partition) == 0)
		return prel->whole.partitions;
	if (survey->files > 0 && survey->files_alike == survey->files &&
		survey->max_text.length < CUT_BOUND_LENGTH)
		return FEW_STRINGS;
	if (survey->has_gaps || survey->stretches.count == 0 ||
		pm_type_is_float(survey->field->type))
		return 0;
	span = (double) survey->all.max - (double) survey->all.min + 1;
	return span < survey->all.rows ? span : -survey->all.rows / survey->rows;
}

static HeapTuple
form_statistics(const Survey *survey, PaimonRel *prel, AttrNumber attnum)
{
	const PaimonColumn *column = paimon_binding_column(prel->binding, attnum);
	Relation  catalog = table_open(StatisticRelationId, AccessShareLock);
	Datum	  values[Natts_pg_statistic] = {0};
	bool	  nulls[Natts_pg_statistic] = {0};
	HeapTuple tuple;

	values[Anum_pg_statistic_stanullfrac - 1] =
		Float4GetDatum((float4) Min(survey->nulls / Max(survey->rows, 1), 1));
	values[Anum_pg_statistic_stadistinct - 1] =
		Float4GetDatum((float4) distinct_values(survey, prel, attnum));
	for (int i = Anum_pg_statistic_stanumbers1; i <= Natts_pg_statistic; i++)
		nulls[i - 1] = true;
	if (bounds_are_usable(survey, column))
	{
		values[Anum_pg_statistic_stakind1 - 1] =
			Int16GetDatum(STATISTIC_KIND_HISTOGRAM);
		values[Anum_pg_statistic_staop1 - 1] = ObjectIdGetDatum(
			lookup_type_cache(column->typid, TYPECACHE_LT_OPR)->lt_opr);
		values[Anum_pg_statistic_stavalues1 - 1] = histogram(survey, column);
		nulls[Anum_pg_statistic_stavalues1 - 1] = false;
	}
	tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
	table_close(catalog, AccessShareLock);
	return tuple;
}

/* Returns false if the manifests of the planner's version have expired. */
static bool
take_survey(Survey *survey)
{
	Oid		   reading = paimon_stats_enter(InvalidOid);
	ErrorData *error = paimon_try(survey_files, survey);

	paimon_stats_leave(reading);
	if (error != NULL && error->sqlerrcode != ERRCODE_UNDEFINED_FILE)
		ReThrowError(error);
	return error == NULL;
}

static HeapTuple
work_out_statistics(PaimonRel *prel, AttrNumber attnum, int position)
{
	const PmTable *table = prel->binding->table;
	Survey		   blank = {prel, &table->schema->row->fields[position]};
	Survey		   survey = blank;
	MemoryContext  context = AllocSetContextCreate(
		 CurrentMemoryContext, "paimon_fdw survey", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	HeapTuple	  tuple;

	/* Without the cache, what the planner reads would be read again. */
	if (prel->whole.files > MAX_FILES || !paimon_manifests_are_cached() ||
		table->snapshot == NULL || !take_survey(&survey))
		survey = blank;
	MemoryContextSwitchTo(caller);
	tuple = form_statistics(&survey, prel, attnum);
	MemoryContextDelete(context);
	return tuple;
}

/* A copy of the column's statistics, or NULL if they cannot be had now. */
static HeapTuple
statistics_of(PaimonRel *prel, AttrNumber attnum)
{
	const PaimonColumn *column = paimon_binding_column(prel->binding, attnum);
	Subject				subject = {column->source.positions[0], column->typid,
								   column->typmod, column->is_faithful};
	PmBytes				name = pm_bytes(&subject, sizeof(subject));
	PmBytes				known;
	HeapTuple			tuple;

	if (paimon_recall_estimate(prel, name, &known))
		return heap_copytuple(
			&(HeapTupleData){.t_len = (uint32) known.length,
							 .t_data = (HeapTupleHeader) known.data});
	if (IsInParallelMode())
		return NULL;
	tuple = work_out_statistics(prel, attnum, subject.position);
	paimon_remember_estimate(prel, name, pm_bytes(tuple->t_data, tuple->t_len));
	return tuple;
}

static PaimonRel *
find_rel(PlannerInfo *root, RangeTblEntry *rte)
{
	if (rte->relkind != RELKIND_FOREIGN_TABLE || rte->inh)
		return NULL;
	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (root->simple_rte_array[i] == rte &&
			root->simple_rel_array[i] != NULL)
			return paimon_rel(root->simple_rel_array[i]);
	return NULL;
}

static bool
get_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attnum,
			   VariableStatData *data)
{
	PaimonRel *prel;

	if (next_hook != NULL && next_hook(root, rte, attnum, data))
		return true;
	prel = find_rel(root, rte);
	if (prel == NULL || attnum <= 0 ||
		prel->binding->columns[attnum - 1] == NULL ||
		paimon_binding_column(prel->binding, attnum)->source.depth > 1 ||
		SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(rte->relid),
							  Int16GetDatum(attnum), BoolGetDatum(false)))
		return false;

	data->statsTuple = statistics_of(prel, attnum);
	data->freefunc = heap_freetuple;

	/*
	 * Else the planner shows the values only to leakproof functions.  Those of
	 * a partition or a shard may come from rows that are not in it.
	 */
	data->acl_ok =
		prel->rel->reloptkind == RELOPT_BASEREL && rte->securityQuals == NIL &&
		!get_rel_relispartition(rte->relid) &&
		prel->binding->options->nshards <= 1 &&
		pg_class_aclcheck(rte->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	return true;
}

void
paimon_install_statistics_hook(void)
{
	static bool installed;

	if (installed)
		return;
	next_hook = get_relation_stats_hook;
	get_relation_stats_hook = get_statistics;
	installed = true;
}
