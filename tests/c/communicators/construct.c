// Each constructor gives the right members in the right order, and a communicator that works.
// test: ranks=1,2,5 abi=both
// test: ranks=4 args=2 flags="-launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo
#include "check.h"

#define WORLD MPI_COMM_WORLD
static int rank, size;

/* The addressed group has the `n` world ranks from `first` on, in steps. Frees the communicator. */
static void check_members(MPI_Comm comm, int first, int step, int n) {
    int members[16], inter, count;
    MPI_Comm_test_inter(comm, &inter);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &count);
    CHECK_EQ(count, n);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    for (int i = 0; i < n; i++) CHECK_EQ(members[i], first + i * step);
    MPI_Comm_free(&comm);
}

static int with_parity(int parity) { return (size + 1 - parity) / 2; }

static MPI_Group parity_group(int parity) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{parity, size - 1, 2}}, &group);
    MPI_Group_free(&world);
    return group;
}

static void duplicates(void) {
    MPI_Comm first, second;
    MPI_Request requests[2];
    int key, found;
    void *value;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, &size);
    MPI_Comm_idup(WORLD, &first, &requests[0]);
    MPI_Comm_idup(WORLD, &second, &requests[1]);
    MPI_Comm_delete_attr(WORLD, key);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[(i + rank) % 2], MPI_STATUS_IGNORE);
    MPI_Comm_get_attr(second, key, &value, &found);
    CHECK(found && value == &size);
    check_members(second, 0, 1, size);
    MPI_Comm_dup(first, &second);
    check_members(first, 0, 1, size);
    check_members(second, 0, 1, size);
}

static void subsets(int per_host) {
    MPI_Comm comm;
    MPI_Info info;
    int parity = rank % 2, n = with_parity(parity);
    MPI_Group group = parity_group(parity);
    MPI_Comm_split(WORLD, parity, -rank, &comm);
    check_members(comm, parity + 2 * (n - 1), -2, n);
    MPI_Comm_split(WORLD, rank ? 1 : MPI_UNDEFINED, 0, &comm);
    if (rank) check_members(comm, 1, 1, size - 1);
    else CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_create(WORLD, group, &comm);
    check_members(comm, parity, 2, n);
    for (int again = 0; again < 3; again++) {
        MPI_Comm_create_group(WORLD, group, 5, &comm);
        check_members(comm, parity, 2, n);
        MPI_Comm_create_from_group(group, "tag", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        check_members(comm, parity, 2, n);
    }
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    check_members(comm, rank - rank % per_host, 1, per_host);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, MPI_INFO_NULL, &comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", "mpi://SELF");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &comm);
    check_members(comm, rank, 1, 1);
    if (per_host < size) {
        MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &comm);
        check_members(comm, rank - rank % per_host, 1, per_host);
    }
    MPI_Info_free(&info);
}

static void between_groups(void) {
    MPI_Comm side, inter, comm;
    MPI_Request request;
    int parity = rank % 2, other = 1 - parity, n = with_parity(other), merged;
    MPI_Comm_split(WORLD, parity, 0, &side);
    MPI_Intercomm_create(side, 0, rank < 2 ? WORLD : MPI_COMM_NULL, other, 3, &inter);
    MPI_Comm_dup(inter, &comm);
    check_members(comm, other, 2, n);
    MPI_Comm_idup(inter, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_members(comm, other, 2, n);
    MPI_Comm_split(inter, rank / 2, 0, &comm);
    if ((rank ^ 1) < size) check_members(comm, rank ^ 1, 1, 1);
    else CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_create(inter, parity ? MPI_GROUP_EMPTY : parity_group(0), &comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Intercomm_merge(inter, !parity, &comm);
    MPI_Comm_rank(comm, &merged);
    CHECK_EQ(merged, rank / 2 + (parity ? 0 : n));
    MPI_Barrier(comm);
    check_members(inter, other, 2, n);
    MPI_Intercomm_create_from_groups(parity_group(parity), 0, parity_group(other), 0, "tag", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &inter);
    check_members(inter, other, 2, n);

    /* Only the leader can see these faults, but all hear of them. */
    MPI_Comm_set_errhandler(side, MPI_ERRORS_RETURN);
    CHECK(MPI_Intercomm_create(side, 0, WORLD, 99, 3, &inter) != MPI_SUCCESS);
    CHECK(MPI_Intercomm_create(side, 0, WORLD, parity, 3, &inter) != MPI_SUCCESS);
    CHECK_ERROR(MPI_Comm_create(side, parity_group(other), &comm), MPI_ERR_GROUP, "not in the communicator");
    CHECK_ERROR(MPI_Comm_split(side, -3, 0, &comm), MPI_ERR_ARG, "color is -3");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    duplicates();
    subsets(argc > 1 ? atoi(argv[1]) : size);
    if (size > 1) between_groups();
    MPI_Finalize();
}
