/* Fortran's sentinels, strings and predefined attributes, as C wants them. */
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
    if (IS_BLOCK(address, mpifcmb5_) || address == &F08(unweighted)) return MPI_UNWEIGHTED;
    return IS_BLOCK(address, mpifcmb9_) || address == &F08(weights_empty) ? MPI_WEIGHTS_EMPTY : address;
}

int *as_errcodes(void *address) {
    return IS_IN(address, mpipriv2_, errcodes) || address == &F08(errcodes_ignore) ? MPI_ERRCODES_IGNORE : address;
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
    if (IS_IN(first, mpiprivc_, argv) || first == &F08(argv_null)) return MPI_ARGV_NULL;
    int count = 0;
    while (trimmed(first + count * stride * length, length)) count++;
    return strided_texts(first, length, stride, count);
}

/* Each command's arguments are one row of the matrix. */
char ***lines_in(const char *first, size_t length, int count) {
    if (IS_IN(first, mpiprivc_, argvs) || first == &F08(argvs_null) || count <= 0) return MPI_ARGVS_NULL;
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

bool is_root(MPI_Comm comm, int root) {
    int rank;
    return PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}

/* A predefined key is one more in Fortran than in C, and gives the value where C gets its address. */
int get_attribute(int (*get)(int, int, void *, int *), int object, int keyval, MPI_Aint *value, int *flag) {
    int key = keyval - 1;
    bool is_predefined = (key >= MPI_TAG_UB && key <= MPI_APPNUM) || (key >= MPI_WIN_BASE && key <= MPI_WIN_MODEL);
    void *found;
    campion_attributes_in(is_predefined ? C : FORTRAN);
    int code = get(object, is_predefined ? key : keyval, &found, flag);
    campion_attributes_in(C);
    if (code != MPI_SUCCESS || !*flag) return code;
    if (!is_predefined || key == MPI_WIN_BASE) *value = (MPI_Aint)found;
    else *value = key == MPI_WIN_SIZE ? *(MPI_Aint *)found : *(int *)found;
    return code;
}
