/* The MPIR Process Acquisition Interface, version 1.1. Tools find it by C's names and debug information. */

typedef struct {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
char *MPIR_debug_abort_string;

/* Only their presence counts. The launcher is no rank, and holds the ranks in MPI_Init itself, so they have no gate.
   They lie in MPI_Init when the tool comes, and there is no library for message queues. */
int MPIR_i_am_starter, MPIR_partial_attach_ok, MPIR_force_to_main, MPIR_ignore_queues;

__attribute__((noinline)) void MPIR_Breakpoint(void) { __asm__ volatile("" ::: "memory"); }

static int is_debugged(void) { return MPIR_being_debugged; }

static void publish(MPIR_PROCDESC *table, int size) {
    MPIR_proctable = table;
    MPIR_proctable_size = size;
}

static void raise_event(int state, char *reason) {
    MPIR_debug_abort_string = reason;
    MPIR_debug_state = state;
    MPIR_Breakpoint();
}

/* As `Mpir` in system/mpir.rs, and then what the linker must not drop. */
const struct {
    int (*is_debugged)(void);
    void (*publish)(MPIR_PROCDESC *, int);
    void (*raise_event)(int, char *);
    int *kept[4];
} campion_mpir = {
    is_debugged,
    publish,
    raise_event,
    {&MPIR_i_am_starter, &MPIR_partial_attach_ok, &MPIR_force_to_main, &MPIR_ignore_queues},
};
