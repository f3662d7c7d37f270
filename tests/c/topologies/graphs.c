// A ring as a graph, and a star as a distributed graph that one rank describes.
// test: ranks=4 abi=all
#include "../collectives/forms.h"

#define WORLD MPI_COMM_WORLD
static int rank;

static void ring(void) {
    MPI_Comm comm;
    int index[] = {2, 4, 6}, edges[] = {2, 1, 0, 2, 1, 0}, got[6], ends[3], nodes, count;
    MPI_Graph_create(WORLD, 3, index, edges, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank == 3);
    if (rank == 3) return;
    MPI_Graphdims_get(comm, &nodes, &count);
    MPI_Graph_get(comm, nodes, count, ends, got);
    CHECK(!memcmp(ends, index, sizeof index) && !memcmp(got, edges, sizeof edges));
    RUN(Neighbor_allgatherv, Ineighbor_allgatherv, &rank, 1, MPI_INT, got, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, comm);
    CHECK(got[1] == edges[2 * rank] && got[0] == edges[2 * rank + 1]);
}

/* Rank 0 has an edge to each other rank, weighted by ten times that rank. */
static void check_star(MPI_Comm comm) {
    int in, out, weighted, from, to[3], from_weight, to_weights[3], got = -1, ones[] = {1, 1, 1};
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    CHECK(in == (rank > 0) && out == (rank ? 0 : 3) && weighted);
    MPI_Dist_graph_neighbors(comm, in, &from, &from_weight, out, to, to_weights);
    CHECK(rank ? from == 0 && from_weight == 10 * rank : to_weights[2] == 10 * to[2]);
    RUN(Neighbor_alltoallv, Ineighbor_alltoallv, to, ones, (int[]){0, 1, 2}, MPI_INT, &got, ones, (int[]){0}, MPI_INT, comm);
    CHECK_EQ(got, rank ? rank : -1);
    RUN(Neighbor_alltoallw, Ineighbor_alltoallw, to_weights, ones, (MPI_Aint[]){0, 4, 8}, types, &got, ones,
        (MPI_Aint[]){0}, types, comm);
    CHECK_EQ(got, rank ? 10 * rank : -1);
}

int main(void) {
    MPI_Comm comm;
    int hub = 0, degree = 3, leaves[] = {3, 1, 2}, weights[] = {30, 10, 20};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    int weight = 10 * rank;
    for (form = 0; form < FORMS; form++) {
        ring();
        MPI_Dist_graph_create(WORLD, rank == 2, &hub, &degree, leaves, weights, MPI_INFO_NULL, 0, &comm);
        check_star(comm);
        MPI_Dist_graph_create_adjacent(WORLD, rank > 0, &hub, &weight, rank ? 0 : 3, leaves, weights, MPI_INFO_NULL, 0, &comm);
        check_star(comm);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Graph_create(WORLD, 1, (int[]){1}, (int[]){5}, 0, &comm), MPI_ERR_RANK, "rank 5");
    CHECK_ERROR(MPI_Neighbor_allgather(&rank, 1, MPI_INT, leaves, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY, "no topology");
    MPI_Finalize();
}
