/*
 * task.h
 *		A split that is being read.
 */
#ifndef PM_SCAN_READ_TASK_H
#define PM_SCAN_READ_TASK_H

#include "scan/read/stream.h"

typedef struct PmTask PmTask;

typedef enum PmTaskStep
{
	PM_TASK_BATCH, /* in the context */
	PM_TASK_WAITING,
	PM_TASK_DONE
} PmTaskStep;

/*
 * Does no I/O.  The task takes over the caller's hold on the bucket's memory.
 */
extern PmTask *pm_task_begin(PmStreamContext *context, const PmSplit *split);
extern void	   pm_task_end(PmTask *task);

/* Works towards its next batch.  The last one is no longer good. */
extern PmTaskStep pm_task_step(PmTask *task);

/* Does what it can ahead of its turn, so that its bytes are on their way. */
extern void pm_task_look_ahead(PmTask *task);

extern const PmSplit *pm_task_split(const PmTask *task);

/* What it waits on. */
extern PmIo *pm_task_io(const PmTask *task);

/* The number of files that it keeps open at a time. */
extern int pm_task_files(const PmTask *task);

#endif
