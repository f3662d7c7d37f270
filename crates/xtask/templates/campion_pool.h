/* Campion's task pool, for any ABI. docs/pool.md is its manual. */
#ifndef CAMPION_POOL_INCLUDED
#define CAMPION_POOL_INCLUDED

#include "mpi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int MPIX_Pool;
#define MPIX_POOL_NULL 0

/* Lists of tasks, once the pool has ended: for MPIX_Pool_get_count and MPIX_Pool_get_task. REASONS
 * is FAILED with each reason, which has no terminator, as its result. */
#define MPIX_POOL_RESULTS 1
#define MPIX_POOL_FAILED 2
#define MPIX_POOL_LOST 3
#define MPIX_POOL_REASONS 10
/* For MPIX_Pool_get_count alone: tasks once the pool has ended, tasks done in earlier runs, the
 * current task's inputs, and this agent's bytes. */
#define MPIX_POOL_DONE 4
#define MPIX_POOL_CANCELLED 12
#define MPIX_POOL_RESUMED 14
#define MPIX_POOL_INPUTS 11
#define MPIX_POOL_BYTES_FETCHED 5
#define MPIX_POOL_BYTES_SERVED 6
#define MPIX_POOL_BYTES_SPILLED 7
#define MPIX_POOL_BYTES_PEAK 8
#define MPIX_POOL_BYTES_CONTROL 9
/* MPIX_Pool_next_result gives RESULTS, FAILED with its reason, LOST, CANCELLED or one of these. It
 * waits without limit if milliseconds is negative. */
#define MPIX_POOL_ENDED 0
#define MPIX_POOL_TIMED_OUT 13

/* Flags of MPIX_Pool_submit: the task is no child, even if there is a current task; the call does
 * not wait until it is in the pool. */
#define MPIX_POOL_INDEPENDENT 1
#define MPIX_POOL_NO_WAIT 2

typedef struct MPIX_Pool_progress {
    MPI_Count queued, running, done, failed, lost, agents;
} MPIX_Pool_progress;

/* It runs on a thread of its own, and must not call MPI or the pool. */
typedef void(MPIX_Pool_progress_function)(const MPIX_Pool_progress *progress, void *extra_state);

/* payload_ptr and result_ptr are addresses of pointers, which are set to read-only bytes of the
 * pool's. A payload or input stays valid until its task ends, a result from next_result until the
 * thread's next such call, and one from get_task until the pool is freed. MPIX_Pool_retain keeps any
 * but the last until MPIX_Pool_release. Memory from MPIX_Pool_alloc is the pool's again, with no
 * copy, once it is given as a payload or result. Indices count from 0. */
@TABLE@
#ifdef __cplusplus
}
#endif
#endif
