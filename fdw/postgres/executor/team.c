/*
 * team.c
 *		The leader and the parallel workers that run a statement's plan
 *		together.
 *
 * This does for our node what Gather does for its own, but no row goes through
 * a tuple queue: the leader reads what it returns from exchanges.  A leader
 * that has no workers keeps the same state in its own memory.
 *
 * A worker takes about 10 ms to start and to end, which a query must wait for,
 * and estimates are poor.  So the leader begins alone, and launches the workers
 * only if it is still busy a little later.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "common/hashfn.h"
#include "executor/execParallel.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/barrier.h"
#include "storage/sharedfileset.h"
#include "utils/dsa.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "postgres/executor/executor.h"
#include "postgres/executor/team.h"

typedef struct Slot
{
	Barrier			 barrier; /* its first phase is that of filling */
	pg_atomic_uint64 claimed;
	pg_atomic_uint64 token; /* or 0 */
} Slot;

typedef struct Part
{
	union
	{
		dsa_pointer shared;
		void	   *local;
	};
	Size size;
} Part;

/* The slots are followed by the parts: for each slot, one for each member. */
typedef struct Shared
{
	dsm_handle	  segment;
	SharedFileSet files;
	uint64		  decisions; /* the leader's */
	int			  nslots;
	Slot		  slots[FLEXIBLE_ARRAY_MEMBER];
} Shared;

typedef struct Team
{
	PmTeam		   team;
	EState		  *estate;
	PaimonTeamPlan plan;
	uint64		   decisions;	/* a hash of them */
	size_t		   hash_memory; /* as the operators were made with */

	Shared				 *shared; /* NULL before the start */
	dsa_area			 *area;	  /* NULL if the leader is alone */
	ParallelExecutorInfo *parallel;
	bool				  may_launch;
	TimestampTz			  launch_time;
	int					  launched;
} Team;

static Slot *
slot_of(PmTeam *team, int slot)
{
	Assert(slot >= 0 && slot < ((Team *) team)->shared->nslots);
	return &((Team *) team)->shared->slots[slot];
}

static Part *
part_of(PmTeam *team, int slot, int member)
{
	Shared *shared = ((Team *) team)->shared;

	return (Part *) &shared->slots[shared->nslots] +
		   (Size) slot * team->nmembers + member;
}

static void
launch_workers(Team *team)
{
	ParallelContext *context = team->parallel->pcxt;

	team->may_launch = false;
	LaunchParallelWorkers(context);
	team->launched = context->nworkers_launched;
	paimon_count_workers(team->estate, team->plan.workers, team->launched);
}

void
paimon_team_poll(PmTeam *public)
{
	Team *team = (Team *) public;

	if (team != NULL && team->may_launch &&
		GetCurrentTimestamp() >= team->launch_time)
		launch_workers(team);
}

static int64_t
claim(PmTeam *team, int slot)
{
	paimon_team_poll(team);
	return (int64_t) pg_atomic_fetch_add_u64(&slot_of(team, slot)->claimed, 1);
}

static bool
enter(PmTeam *team, int slot)
{
	Barrier *barrier = &slot_of(team, slot)->barrier;

	if (BarrierAttach(barrier) == 0)
		return true;
	BarrierDetach(barrier);
	return false;
}

static PmBytes
read_part(PmTeam *team, int slot, int member)
{
	dsa_area *area = ((Team *) team)->area;
	Part	 *part = part_of(team, slot, member);

	return pm_bytes(area ? dsa_get_address(area, part->shared) : part->local,
					part->size);
}

static void
leave(PmTeam *public, int slot, PmBytes bytes)
{
	Team	*team = (Team *) public;
	Part	*part = part_of(public, slot, public->member);
	Barrier *barrier = &slot_of(public, slot)->barrier;

	if (team->area != NULL)
		part->shared = dsa_allocate(team->area, bytes.length);
	else
		part->local =
			MemoryContextAlloc(team->estate->es_query_cxt, bytes.length);
	part->size = bytes.length;
	memcpy(unconstify(uint8 *, read_part(public, slot, public->member).data),
		   bytes.data, bytes.length);
	BarrierArriveAndWait(barrier, WAIT_EVENT_EXECUTE_GATHER);
	BarrierDetach(barrier);
}

/* Subplans begin before the top node, so whichever is first makes the team. */
PmTeam *
paimon_team_of(EState *estate)
{
	Plan		  *top = estate->es_plannedstmt->planTree;
	PaimonTeamPlan plan;
	ParamExecData *holder;
	Team		  *team;

	if (!paimon_is_executor_plan(top))
		return NULL;
	plan = paimon_advice_read(((CustomScan *) top)->custom_private).team;
	if (plan.workers == 0)
		return NULL;
	holder = &estate->es_param_exec_vals[plan.param];
	if (DatumGetPointer(holder->value) != NULL)
		return (PmTeam *) DatumGetPointer(holder->value);
	team = MemoryContextAlloc(estate->es_query_cxt, sizeof(Team));
	*team = (Team){.team = {.nmembers = plan.workers + 1,
							.claim = claim,
							.enter = enter,
							.leave = leave,
							.part = read_part},
				   .estate = estate,
				   .plan = plan,
				   .hash_memory = get_hash_memory_limit()};
	holder->value = PointerGetDatum(team);
	return &team->team;
}

Cost
paimon_team_threshold(const PmTeam *team)
{
	return ((const Team *) team)->plan.threshold;
}

void
paimon_team_note_rows(PmTeam *public, const PmOperator *op, double estimate)
{
	Team *team = (Team *) public;
	int64 facts[] = {public->nslots, op->distribution,
					 pm_double_encode(estimate)};

	team->decisions = hash_bytes_extended((const unsigned char *) facts,
										  sizeof(facts), team->decisions);
}

bool
paimon_team_agrees(PmTeam *team, int slot, uint64 token)
{
	uint64 first = 0;

	return pg_atomic_compare_exchange_u64(&slot_of(team, slot)->token, &first,
										  token | 1) ||
		   first == (token | 1);
}

File
paimon_team_file(PmTeam *team, int slot, int member)
{
	FileSet *files = &((Team *) team)->shared->files.fs;
	char	 name[MAXPGPATH];
	File	 file;

	if (((Team *) team)->area == NULL)
		return OpenTemporaryFile(false);
	snprintf(name, sizeof(name), "%d.%d", slot, member);
	file = member == team->member ? FileSetCreate(files, name)
								  : FileSetOpen(files, name, O_RDONLY);
	if (file <= 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open temporary file \"%s\": %m", name));
	return file;
}

Size
paimon_team_estimate_dsm(PmTeam *team)
{
	return add_size(
		offsetof(Shared, slots),
		mul_size(team->nslots, sizeof(Slot) + team->nmembers * sizeof(Part)));
}

static void
initialize_shared(Team *team, Shared *shared)
{
	memset(shared, 0, paimon_team_estimate_dsm(&team->team));
	shared->decisions = team->decisions;
	shared->nslots = team->team.nslots;
	for (int i = 0; i < shared->nslots; i++)
	{
		BarrierInit(&shared->slots[i].barrier, 0);
		pg_atomic_init_u64(&shared->slots[i].claimed, 0);
		pg_atomic_init_u64(&shared->slots[i].token, 0);
	}
	team->shared = shared;
}

void
paimon_team_initialize_dsm(PmTeam *public, ParallelContext *pcxt, void *area)
{
	Team *team = (Team *) public;

	initialize_shared(team, area);
	if (pcxt->seg != NULL)
		SharedFileSetInit(&team->shared->files, pcxt->seg);
	team->shared->segment = pcxt->seg ? dsm_segment_handle(pcxt->seg) : 0;
}

void
paimon_team_initialize_worker(PmTeam *public, void *area)
{
	Team *team = (Team *) public;

	team->shared = area;
	SharedFileSetAttach(&team->shared->files,
						dsm_find_mapping(team->shared->segment));
	team->area = team->estate->es_query_dsa;
	public->member = ParallelWorkerNumber + 1;
}

/* The nodes below one of these have workers of their own. */
static bool
has_gather(PlanState *node, void *unused)
{
	return IsA(node, GatherState) || IsA(node, GatherMergeState) ||
		   planstate_tree_walker(node, has_gather, NULL);
}

/* Workers would get the present settings, and partition their rows by those. */
static bool
may_have_workers(const Team *team, PlanState *top)
{
	return team->team.nslots > 0 && team->estate->es_use_parallel_mode &&
		   team->hash_memory == get_hash_memory_limit() &&
		   !has_gather(top, NULL);
}

static void
prepare_workers(Team *team, PlanState *top)
{
	team->parallel = ExecInitParallelPlan(top, team->estate, NULL,
										  team->team.nmembers - 1, -1);
	team->area = team->estate->es_query_dsa = team->parallel->area;
	team->launch_time = GetCurrentTimestamp() + team->plan.delay_us;
	team->may_launch = true;
	if (parallel_leader_participation)
	{
		paimon_team_poll(&team->team);
		return;
	}

	/* A leader that does not take part will find the exchanges filled. */
	launch_workers(team);
	WaitForParallelWorkersToFinish(team->parallel->pcxt);
}

bool
paimon_team_start(PmTeam *public, PlanState *top)
{
	Team		 *team = (Team *) public;
	MemoryContext caller;

	if (team->shared != NULL)
		return team->shared->decisions == team->decisions;
	caller = MemoryContextSwitchTo(team->estate->es_query_cxt);
	public->is_alone = !may_have_workers(team, top);
	if (public->is_alone)
		initialize_shared(team, palloc(paimon_team_estimate_dsm(public)));
	else
		prepare_workers(team, top);
	MemoryContextSwitchTo(caller);
	return true;
}

void
paimon_team_finish(PmTeam *public)
{
	Team *team = (Team *) public;

	if (team->parallel == NULL)
		return;
	team->may_launch = false;
	ExecParallelFinish(team->parallel);
	ExecParallelCleanup(team->parallel);
	team->parallel = NULL;
	team->estate->es_query_dsa = NULL;
}

void
paimon_team_explain(PmTeam *team, ExplainState *es)
{
	ExplainPropertyInteger("Workers Planned", NULL,
						   team->nslots > 0 ? team->nmembers - 1 : 0, es);
	if (es->analyze)
		ExplainPropertyInteger("Workers Launched", NULL,
							   ((Team *) team)->launched, es);
}
