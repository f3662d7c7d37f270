/* Open MPI's sentinels: a common block for each, which mpi_f08 shares. */
#define BLOCKS(EACH) \
    EACH(int, mpi_fortran_bottom_) EACH(int, mpi_fortran_in_place_) EACH(int, mpi_fortran_errcodes_ignore_) \
    EACH(int, mpi_fortran_unweighted_) EACH(int, mpi_fortran_weights_empty_) \
    EACH(MPI_F08_status, mpi_fortran_status_ignore_) EACH(MPI_F08_status, mpi_fortran_statuses_ignore_) \
    EACH(char, mpi_fortran_argv_null_) EACH(char, mpi_fortran_argvs_null_)

#define F_STATUS_IGNORE mpi_fortran_status_ignore_
#define F_STATUSES_IGNORE mpi_fortran_statuses_ignore_
#define F08_STATUS_IGNORE F_STATUS_IGNORE
#define F08_STATUSES_IGNORE F_STATUSES_IGNORE

#define IS_BOTTOM(at) IS_BLOCK(at, mpi_fortran_bottom_)
#define IS_IN_PLACE(at) IS_BLOCK(at, mpi_fortran_in_place_)
#define IS_BUFFER_AUTOMATIC(at) false
#define IS_STATUS_IGNORE(at) IS_BLOCK(at, mpi_fortran_status_ignore_)
#define IS_STATUSES_IGNORE(at) IS_BLOCK(at, mpi_fortran_statuses_ignore_)
#define IS_UNWEIGHTED(at) IS_BLOCK(at, mpi_fortran_unweighted_)
#define IS_WEIGHTS_EMPTY(at) IS_BLOCK(at, mpi_fortran_weights_empty_)
#define IS_ERRCODES_IGNORE(at) IS_BLOCK(at, mpi_fortran_errcodes_ignore_)
#define IS_ARGV_NULL(at) IS_BLOCK(at, mpi_fortran_argv_null_)
#define IS_ARGVS_NULL(at) IS_BLOCK(at, mpi_fortran_argvs_null_)

#define KEY_OFFSET 0
#define IS_PREDEFINED_KEY(key) (key >= MPI_TAG_UB && key <= MPI_FT)
