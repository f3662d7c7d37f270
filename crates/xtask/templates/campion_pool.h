/* Campion's task pool, for any ABI. docs/pool.md is its manual. */
#ifndef CAMPION_POOL_INCLUDED
#define CAMPION_POOL_INCLUDED

#include "mpi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int MPIX_Pool;
#define MPIX_POOL_NULL 0

/* Lists of tasks, once the pool has ended: for MPIX_Pool_get_count and MPIX_Pool_get_task. */
#define MPIX_POOL_RESULTS 1
#define MPIX_POOL_FAILED 2
#define MPIX_POOL_LOST 3
/* For MPIX_Pool_get_count alone: finished tasks once the pool has ended, and this agent's bytes. */
#define MPIX_POOL_DONE 4
#define MPIX_POOL_BYTES_FETCHED 5
#define MPIX_POOL_BYTES_SERVED 6
#define MPIX_POOL_BYTES_SPILLED 7
#define MPIX_POOL_BYTES_PEAK 8
#define MPIX_POOL_BYTES_CONTROL 9

typedef struct MPIX_Pool_progress {
    MPI_Count queued, running, done, failed, lost, agents;
} MPIX_Pool_progress;

/* It runs on the pool's own thread, and must not call MPI or the pool. */
typedef void(MPIX_Pool_progress_function)(const MPIX_Pool_progress *progress, void *extra_state);

/* payload_ptr and result_ptr are addresses of pointers, which are set to read-only bytes of the
 * pool's. A payload stays valid until its task ends, and a result until the pool is freed. */
@TABLE@
#ifdef __cplusplus
}
#endif
#endif
