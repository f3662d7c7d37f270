/* MPICH's sentinels: common blocks for mpif.h and the mpi module, and module variables for mpi_f08. */
struct mpipriv1 { int bottom, in_place; MPI_Status status; };
struct mpipriv2 { MPI_Status statuses; int errcodes; };
struct mpiprivc { char argvs, argv; };
#define BLOCKS(EACH) \
    EACH(struct mpipriv1, mpipriv1_) EACH(struct mpipriv2, mpipriv2_) EACH(struct mpiprivc, mpiprivc_) \
    EACH(int, mpifcmb5_) EACH(int, mpifcmb9_) EACH(int, mpifcmba_)

extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
extern MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#define F08(name) __mpi_f08_link_constants_MOD_mpi_##name
extern int F08(buffer_automatic), F08(errcodes_ignore), F08(unweighted), F08(weights_empty);
extern char F08(argv_null), F08(argvs_null);

#define F_STATUS_IGNORE mpipriv1_.status
#define F_STATUSES_IGNORE mpipriv2_.statuses
#define F08_STATUS_IGNORE MPIR_F08_MPI_STATUS_IGNORE_OBJ
#define F08_STATUSES_IGNORE MPIR_F08_MPI_STATUSES_IGNORE_OBJ

#define IS_BOTTOM(at) (IS_IN(at, mpipriv1_, bottom) || at == &MPIR_F08_MPI_BOTTOM)
#define IS_IN_PLACE(at) (IS_IN(at, mpipriv1_, in_place) || at == &MPIR_F08_MPI_IN_PLACE)
#define IS_BUFFER_AUTOMATIC(at) (IS_BLOCK(at, mpifcmba_) || at == &F08(buffer_automatic))
#define IS_STATUS_IGNORE(at) (IS_IN(at, mpipriv1_, status) || at == &F08_STATUS_IGNORE)
#define IS_STATUSES_IGNORE(at) (IS_IN(at, mpipriv2_, statuses) || at == &F08_STATUSES_IGNORE)
#define IS_UNWEIGHTED(at) (IS_BLOCK(at, mpifcmb5_) || at == &F08(unweighted))
#define IS_WEIGHTS_EMPTY(at) (IS_BLOCK(at, mpifcmb9_) || at == &F08(weights_empty))
#define IS_ERRCODES_IGNORE(at) (IS_IN(at, mpipriv2_, errcodes) || at == &F08(errcodes_ignore))
#define IS_ARGV_NULL(at) (IS_IN(at, mpiprivc_, argv) || at == &F08(argv_null))
#define IS_ARGVS_NULL(at) (IS_IN(at, mpiprivc_, argvs) || at == &F08(argvs_null))

/* A predefined attribute's key is this much more in Fortran than in C. */
#define KEY_OFFSET 1
#define IS_PREDEFINED_KEY(key) ((key >= MPI_TAG_UB && key <= MPIX_FT) || (key >= MPI_WIN_BASE && key <= MPI_WIN_MODEL))
