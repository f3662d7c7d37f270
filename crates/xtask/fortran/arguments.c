/* Fortran's sentinels, handles, strings and predefined attributes, as C wants them. */
#include "runtime.h"
#include <stdio.h>
#include <string.h>

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        fprintf(stderr, "campion: no memory for %zu bytes of a Fortran argument\n", count * size);
        PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    }
    return memory;
}

int *as_weights(void *address) {
    if (IS_UNWEIGHTED(address)) return MPI_UNWEIGHTED;
    return IS_WEIGHTS_EMPTY(address) ? MPI_WEIGHTS_EMPTY : address;
}

int *as_errcodes(void *address) {
    return IS_ERRCODES_IGNORE(address) ? MPI_ERRCODES_IGNORE : address;
}

MPI_Aint *widened(const int *values, int count) {
    MPI_Aint *wide = allocate(count > 0 ? count : 0, sizeof *wide);
    for (int i = 0; i < count; i++) wide[i] = values[i];
    return wide;
}

static size_t trimmed(const char *text, size_t length) {
    while (length && text[length - 1] == ' ') length--;
    return length;
}

char *text_in(const char *text, size_t length, bool trims_front) {
    length = trimmed(text, length);
    while (trims_front && length && *text == ' ') text++, length--;
    return memcpy(allocate(length + 1, 1), text, length);
}

void text_out(char *text, size_t length, const char *value) {
    if (*value == UNWRITTEN) return;
    size_t used = strnlen(value, length);
    memcpy(text, value, used);
    memset(text + used, ' ', length - used);
}

static char **strided_texts(const char *first, size_t length, size_t stride, int count) {
    char **texts = allocate(count + 1, sizeof *texts);
    for (int i = 0; i < count; i++) texts[i] = text_in(first + i * stride * length, length, true);
    return texts;
}

char **texts_in(const char *first, size_t length, int count) {
    return strided_texts(first, length, 1, count > 0 ? count : 0);
}

/* A command line ends at a blank string. */
char **line_in(const char *first, size_t length, size_t stride) {
    if (IS_ARGV_NULL(first)) return MPI_ARGV_NULL;
    int count = 0;
    while (trimmed(first + count * stride * length, length)) count++;
    return strided_texts(first, length, stride, count);
}

/* Each command's arguments are one row of the matrix. */
char ***lines_in(const char *first, size_t length, int count) {
    if (IS_ARGVS_NULL(first) || count <= 0) return MPI_ARGVS_NULL;
    char ***lines = allocate(count + 1, sizeof *lines);
    for (int i = 0; i < count; i++) lines[i] = line_in(first + i * length, length, count);
    return lines;
}

void free_texts(char **texts) {
    for (char **text = texts; text && *text; text++) free(*text);
    free(texts);
}

void free_lines(char ***lines) {
    for (char ***line = lines; line && *line; line++) free_texts(*line);
    free(lines);
}

bool is_root(int comm, int root) {
    int rank;
    return PMPI_Comm_rank(PMPI_Comm_f2c(comm), &rank) == MPI_SUCCESS && rank == root;
}

/* With no `integers`, the handles are an output. */
void *handles_in(struct handles *handles, const int *integers, int count, void *f2c) {
    handles->count = count;
    handles->all = count > (int)(sizeof handles->few / sizeof(void *)) ? allocate(count, sizeof(void *)) : handles->few;
    for (int i = 0; i < count; i++) handles->all[i] = integers ? ((void *(*)(int))f2c)(integers[i]) : NULL;
    return handles->all;
}

/* With no `integers`, they were only an input. */
void handles_out(struct handles *handles, int *integers, void *c2f) {
    for (int i = 0; integers && i < handles->count; i++)
        if (handles->all[i]) integers[i] = ((int (*)(void *))c2f)(handles->all[i]);
    if (handles->all != handles->few) free(handles->all);
}

int peers(int comm) {
    int is_inter = 0, size = 0;
    if (PMPI_Comm_test_inter(PMPI_Comm_f2c(comm), &is_inter) != MPI_SUCCESS) return 0;
    (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(PMPI_Comm_f2c(comm), &size);
    return size;
}

int neighbours(int integer, bool are_sources) {
    MPI_Comm comm = PMPI_Comm_f2c(integer);
    int topology = MPI_UNDEFINED, rank, sources = 0, destinations = 0, is_weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) PMPI_Cartdim_get(comm, &sources), sources *= 2;
    if (topology == MPI_GRAPH) PMPI_Comm_rank(comm, &rank), PMPI_Graph_neighbors_count(comm, rank, &sources);
    if (topology != MPI_DIST_GRAPH) return sources;
    PMPI_Dist_graph_neighbors_count(comm, &sources, &destinations, &is_weighted);
    return are_sources ? sources : destinations;
}

/* A predefined key gives the value where C gets its address. */
int get_attribute(void *function, MPI_Aint object, int keyval, MPI_Aint *value, int *flag) {
    /* A handle that is an int is read from the low half. */
    int (*get)(MPI_Aint, int, void *, int *) = function, key = keyval - KEY_OFFSET;
    bool is_predefined = IS_PREDEFINED_KEY(key);
    void *found;
    campion_attributes_in(is_predefined ? C : FORTRAN);
    int code = get(object, is_predefined ? key : keyval, &found, flag);
    campion_attributes_in(C);
    if (code != MPI_SUCCESS || !*flag) return code;
    if (!is_predefined || key == MPI_WIN_BASE) *value = (MPI_Aint)found;
    else *value = key == MPI_WIN_SIZE ? *(MPI_Aint *)found : *(int *)found;
    return code;
}
