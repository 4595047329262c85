/*
 * compat.h
 *		Every difference between PostgreSQL 15 and 19 that we meet.
 *
 * Include it right after postgres.h.
 */
#ifndef PAIMON_COMPAT_H
#define PAIMON_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "paimon_fdw needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* We hide symbols by default, which the server expects only from 16. */
#if PG_VERSION_NUM < 160000
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
extern PGDLLEXPORT void _PG_init(void);

#include "fmgr.h"
#undef PG_FUNCTION_INFO_V1
#define PG_FUNCTION_INFO_V1(name) \
	extern PGDLLEXPORT const Pg_finfo_record *pg_finfo_##name(void); \
	const Pg_finfo_record					 *pg_finfo_##name(void) \
	{ \
		static const Pg_finfo_record record = {1}; \
		return &record; \
	} \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS)
#endif

/* Arguments that a function takes only from some version on. */
#if PG_VERSION_NUM >= 170000
#define PAIMON_FROM_17(argument) argument,
#else
#define PAIMON_FROM_17(argument)
#endif
#if PG_VERSION_NUM >= 180000
#define PAIMON_FROM_18(argument) argument,
#else
#define PAIMON_FROM_18(argument)
#endif

/* An unordered path for a base relation. */
#define paimon_scan_path(root, rel, rows, startup, total, outer, private) \
	create_foreignscan_path(root, rel, NULL, rows, PAIMON_FROM_18(0) startup, \
							total, NIL, outer, NULL, \
							PAIMON_FROM_17(NIL) private)

/* From 18, a database's statistics count the workers that were wanted. */
#if PG_VERSION_NUM >= 180000
#define paimon_count_workers(estate, wanted, launched) \
	((estate)->es_parallel_workers_to_launch += (wanted), \
	 (estate)->es_parallel_workers_launched += (launched))
#else
#define paimon_count_workers(estate, wanted, launched) ((void) 0)
#endif

/* From 16, the planner groups by a list without the redundant keys. */
#if PG_VERSION_NUM >= 160000
#define paimon_group_clauses(root)	  ((root)->processed_groupClause)
#define paimon_distinct_clauses(root) ((root)->processed_distinctClause)
#else
#define paimon_group_clauses(root)	  ((root)->parse->groupClause)
#define paimon_distinct_clauses(root) ((root)->parse->distinctClause)
#endif

/* From 18, a SetOp has two inputs, in place of one with a flag. */
#if PG_VERSION_NUM >= 180000
#define paimon_setop_operators(plan)  ((plan)->cmpOperators)
#define paimon_setop_columns(plan)	  ((plan)->cmpColIdx)
#define paimon_setop_collations(plan) ((plan)->cmpCollations)
#define paimon_setop_flag(plan)		  InvalidAttrNumber
#define paimon_append_prunes(plan)	  ((plan)->part_prune_index >= 0)
#else
#define paimon_setop_operators(plan)  ((plan)->dupOperators)
#define paimon_setop_columns(plan)	  ((plan)->dupColIdx)
#define paimon_setop_collations(plan) ((plan)->dupCollations)
#define paimon_setop_flag(plan)		  ((plan)->flagColIdx)
#define paimon_append_prunes(plan)	  ((plan)->part_prune_info != NULL)
#endif

#define paimon_array_length_estimate(root, array) \
	estimate_array_length(PAIMON_FROM_17(root) array)

#if PG_VERSION_NUM >= 160000
#define paimon_server_aclcheck(server, role, mode) \
	object_aclcheck(ForeignServerRelationId, server, role, mode)
#define paimon_schema_aclcheck(schema, role, mode) \
	object_aclcheck(NamespaceRelationId, schema, role, mode)
#define paimon_function_aclcheck(function, role, mode) \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#define paimon_owns_relation(relid, role) \
	object_ownercheck(RelationRelationId, relid, role)
#define paimon_clear_nulling_rels(var) ((var)->varnullingrels = NULL)
#define paimon_expression_pathkey(root, expr, opno, relids) \
	build_expression_pathkey(root, expr, opno, relids, false)
#else
#define paimon_server_aclcheck(server, role, mode) \
	pg_foreign_server_aclcheck(server, role, mode)
#define paimon_schema_aclcheck(schema, role, mode) \
	pg_namespace_aclcheck(schema, role, mode)
#define paimon_function_aclcheck(function, role, mode) \
	pg_proc_aclcheck(function, role, mode)
#define paimon_owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define paimon_clear_nulling_rels(var)	  ((void) (var))
#define paimon_expression_pathkey(root, expr, opno, relids) \
	build_expression_pathkey(root, expr, NULL, opno, relids, false)
#endif

#if PG_VERSION_NUM >= 160000
#define paimon_decode_datetime(...) \
	DecodeDateTime(__VA_ARGS__, &(DateTimeErrorExtra){0})
#else
#define paimon_decode_datetime(...) DecodeDateTime(__VA_ARGS__)
#endif

#if PG_VERSION_NUM >= 170000
#define paimon_local_xid(proc) ((proc)->vxid.lxid)
#else
#define paimon_local_xid(proc) ((proc)->lxid)
#endif

/* The memory of a string setting's value. */
#if PG_VERSION_NUM >= 160000
#define paimon_guc_strdup(text) guc_strdup(LOG, text)
#define paimon_guc_free(text)	guc_free(text)
#else
#define paimon_guc_strdup(text) strdup(text)
#define paimon_guc_free(text)	free(text)
#endif

/* Gives every setting, placeholders too, and their number. */
#if PG_VERSION_NUM >= 160000
#define paimon_all_settings(count) get_guc_variables(count)
#else
#define paimon_all_settings(count) \
	(*(count) = GetNumConfigOptions(), get_guc_variables())
#endif

#if PG_VERSION_NUM >= 170000
#define paimon_wait_event_set(count) CreateWaitEventSet(NULL, count)
#define paimon_wait_event()			 WaitEventExtensionNew("PaimonRead")
#else
#define paimon_wait_event() PG_WAIT_EXTENSION
#define paimon_wait_event_set(count) \
	CreateWaitEventSet(CurrentMemoryContext, count)
#endif

#if PG_VERSION_NUM >= 180000
#define paimon_collation_is_c(collation) \
	(pg_newlocale_from_collation(collation)->collate_is_c)
#define paimon_ctype_is_c(collation) \
	(pg_newlocale_from_collation(collation)->ctype_is_c)
#define paimon_pathkey_descends(key)	  ((key)->pk_cmptype == COMPARE_GT)
#define paimon_row_compare_strategy(node) ((int) (node)->cmptype)
#define paimon_analyze_delay_point()	  vacuum_delay_point(true)
#define paimon_explained_relations(es)	  ((es)->rtable_size)
#else
#define paimon_collation_is_c(collation) lc_collate_is_c(collation)
#define paimon_ctype_is_c(collation)	 lc_ctype_is_c(collation)
#define paimon_pathkey_descends(key) \
	((key)->pk_strategy == BTGreaterStrategyNumber)
#define paimon_row_compare_strategy(node) ((int) (node)->rctype)
#define paimon_analyze_delay_point()	  vacuum_delay_point()
#define paimon_explained_relations(es)	  list_length((es)->rtable)
#endif

/* From 18, a generated column may be computed on reading, and never stored. */
#if PG_VERSION_NUM >= 180000
#define paimon_is_virtual(attribute) \
	((attribute)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#else
#define paimon_is_virtual(attribute) false
#endif

/* The role whose user mapping a command writes with. */
#if PG_VERSION_NUM >= 160000
#define paimon_result_rel_user(target, estate) \
	ExecGetResultRelCheckAsUser(target, estate)
#else
#define paimon_checked_user(target, estate) \
	exec_rt_fetch(((target)->ri_RootResultRelInfo \
					   ? (target)->ri_RootResultRelInfo \
					   : (target)) \
					  ->ri_RangeTableIndex, \
				  estate) \
		->checkAsUser
#define paimon_result_rel_user(target, estate) \
	(OidIsValid(paimon_checked_user(target, estate)) \
		 ? paimon_checked_user(target, estate) \
		 : GetUserId())
#endif

/* The columns that a query's text reads from an entry; NULL if not recorded. */
#if PG_VERSION_NUM >= 160000
#define paimon_selected_columns(query, rte) \
	((rte)->perminfoindex == 0 \
		 ? NULL \
		 : getRTEPermissionInfo((query)->rteperminfos, rte)->selectedCols)
#else
#define paimon_selected_columns(query, rte) ((rte)->selectedCols)
#endif

/* Gives the next Datum of a sort, as a copy in the current memory context. */
#if PG_VERSION_NUM >= 160000
#define paimon_tuplesort_next_copy(state, datum, isnull) \
	tuplesort_getdatum(state, true, true, datum, isnull, NULL)
#else
#define paimon_tuplesort_next_copy(state, datum, isnull) \
	tuplesort_getdatum(state, true, datum, isnull, NULL)
#endif

/* From 19, a tranche of locks is named once for all processes. */
#if PG_VERSION_NUM >= 190000
#define paimon_new_tranche(name)		   LWLockNewTrancheId(name)
#define paimon_name_tranche(tranche, name) ((void) 0)
#else
#define paimon_new_tranche(name)		   LWLockNewTrancheId()
#define paimon_name_tranche(tranche, name) LWLockRegisterTranche(tranche, name)
#endif

/* From 19, the planner may put a partial aggregate below a join. */
#define PAIMON_HAS_EAGER_AGGREGATION (PG_VERSION_NUM >= 190000)
#if PAIMON_HAS_EAGER_AGGREGATION
#define paimon_stop_eager_aggregation(root) ((root)->agg_clause_list = NIL)
#else
#define paimon_stop_eager_aggregation(root) ((void) 0)
#endif

#if PG_VERSION_NUM >= 170000
#define paimon_sets_expression(command) ((command)->subtype == AT_SetExpression)
#else
#define paimon_sets_expression(command) false
#endif

/* From 18, NOT NULL has a row in pg_constraint.  Other rows give column 0. */
#define PAIMON_HAS_NOT_NULL_CONSTRAINTS (PG_VERSION_NUM >= 180000)
#if PAIMON_HAS_NOT_NULL_CONSTRAINTS
#define paimon_not_null_column(tuple) \
	(((Form_pg_constraint) GETSTRUCT(tuple))->contype == CONSTRAINT_NOTNULL \
		 ? extractNotNullColumn(tuple) \
		 : InvalidAttrNumber)
#else
#define paimon_not_null_column(tuple) InvalidAttrNumber
#endif

/* A jsonb under construction.  The push that completes it gives the value. */
#if PG_VERSION_NUM >= 190000
typedef struct JsonbInState PaimonJsonbState;
#define paimon_jsonb_is_open(state) ((state).parseState != NULL)
#define paimon_push_jsonb(state, token, value) \
	(pushJsonbValue(state, token, value), (state)->result)
#else
typedef struct JsonbParseState *PaimonJsonbState;
#define paimon_jsonb_is_open(state) ((state) != NULL)
#define paimon_push_jsonb(state, token, value) \
	pushJsonbValue(state, token, value)
#endif

#if PG_VERSION_NUM >= 190000
#define paimon_finish_descriptor(descriptor) TupleDescFinalize(descriptor)
#define UpperUniquePath						 UniquePath
#define T_UpperUniquePath					 T_UniquePath
#define paimon_node_start_time(node)		 ((node)->instr.starttime)
#define paimon_first_result_relation(plan) \
	bms_next_member((plan)->resultRelationRelids, -1)
#define paimon_domain_has_constraints(type) DomainHasConstraints(type, NULL)
#define paimon_begin_table_scan(rel, snapshot) \
	table_beginscan(rel, snapshot, 0, NULL, SO_NONE)
#else
#define paimon_finish_descriptor(descriptor) ((void) 0)
#define NodeInstrumentation					 Instrumentation
#define paimon_node_start_time(node)		 ((node)->starttime)
#define paimon_first_result_relation(plan)	 linitial_int((plan)->resultRelations)
#define paimon_domain_has_constraints(type)	 DomainHasConstraints(type)
#define paimon_begin_table_scan(rel, snapshot) \
	table_beginscan(rel, snapshot, 0, NULL)
#endif

#endif
