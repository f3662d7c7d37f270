/* The module that mpiexec names in LD_AUDIT (see rtld-audit(7)). In every process beneath a rank it has
 * the loader take Campion's libraries for those of the same interface, wherever a run path points.
 *
 * It does not use the C library, of which each process would have to load a second copy, and it has no
 * hook for symbols, so that calls cost what they did. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Its entry in LD_AUDIT, after the folder of Campion's libraries. */
static const char OWN_ENTRY[] = "campion/$PLATFORM/audit.so";

/* The names that Campion answers to, and with which library. */
static const char REDIRECTS[][2][40] = {
    {"libmpi.so", "libmpi.so.12"},
    {"libmpi.so.12", "libmpi.so.12"},
    {"libmpich.so", "libmpi.so.12"},
    {"libmpich.so.12", "libmpi.so.12"},
    {"libmpi_abi.so", "libmpi_abi.so.1"},
    {"libmpi_abi.so.1", "libmpi_abi.so.1"},
    {"libmpifort.so", "libmpifort.so.12"},
    {"libmpifort.so.12", "libmpifort.so.12"},
    {"libmpichfort.so", "libmpifort.so.12"},
    {"libmpichfort.so.12", "libmpifort.so.12"},
    {"libmpi.so.40", "libmpi.so.40"},
    {"libmpi_cxx.so.40", "libmpi_cxx.so.40"},
    {"libmpi_mpifh.so.40", "libmpi_mpifh.so.40"},
    {"libmpi_usempi_ignore_tkr.so.40", "libmpi_usempi_ignore_tkr.so.40"},
    {"libmpi_usempif08.so.40", "libmpi_usempif08.so.40"},
    {"libopen-pal.so.40", "campion/stand-ins/libopen-pal.so.40"},
    {"libopen-pal.so.80", "campion/stand-ins/libopen-pal.so.80"},
    {"libopen-rte.so.40", "campion/stand-ins/libopen-rte.so.40"},
};

static char **arguments, **environment;
/* Campion's folder, with room after it for a library's name. */
static char path[PATH_MAX + sizeof REDIRECTS[0][0]], *in_folder;
static bool is_starting = true, has_open_mpi;

static long kernel(long call, long first, long second, long third, long fourth) {
#ifdef __aarch64__
    register long x8 __asm__("x8") = call, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall" : "+a"(call) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
    return call;
#endif
}

/* What follows `prefix` in `text`, or null. */
static const char *after(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++) return 0;
    return text;
}

/* What follows the last `word` in `text`, or null. */
static const char *after_last(const char *text, const char *word) {
    const char *found = 0;
    for (; text && *text; text++) found = after(text, word) ?: found;
    return found;
}

static char *append(char *end, const char *text) {
    while ((*end = *text++)) end++;
    return end;
}

static const char *variable(const char *name_and_sign) {
    const char *value = 0;
    for (char **entry = environment; *entry && !value; entry++) value = after(*entry, name_and_sign);
    return value;
}

__attribute__((constructor)) static void find_folder(int count, char **argv, char **envp) {
    (void)count;
    arguments = argv, environment = envp;
    char *end = path;
    for (const char *list = variable("LD_AUDIT="); list && *list && end < path + PATH_MAX; list++) {
        if (after(list, OWN_ENTRY)) {
            in_folder = end;
            return;
        }
        *end++ = *list;
        if (*list == ':') end = path;
    }
}

/* Under any module the C library frees at exit what it did not allocate, and Valgrind would blame the
 * program. So the variable is renamed in Valgrind's launcher. */
static void hide_from_valgrind(void) {
    if (!*arguments || !after(after_last(*arguments, "/") ?: *arguments, "valgrind")) return;
    for (char **entry = environment; *entry; entry++)
        if (after(*entry, "LD_AUDIT=")) **entry = '_';
}

/* Before version 2 (glibc 2.35), any module at all sent every call between libraries through the loader. */
unsigned la_version(unsigned offered) {
    hide_from_valgrind();
    return offered >= 2 && in_folder ? 2 : 0;
}

static bool exists(const char *name, const char *suffix) {
    size_t length = 0;
    while (name[length]) length++;
    char whole[length + sizeof ".40"];
    append(append(whole, name), suffix);
    return kernel(SYS_faccessat, AT_FDCWD, (long)whole, R_OK, 0) == 0;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    (void)cookie;
    if (stage != LA_SER_ORIG) return (char *)name;
    const char *file = after_last(name, "/") ?: name, *version = after(file, "libmpi.so");
    /* Both families have this name. It is Open MPI's if the process or the named folder has only that. */
    if (version && !*version && (has_open_mpi || (file != name && exists(name, ".40") && !exists(name, ".12"))))
        file = "libmpi.so.40";
    /* Open MPI's own commands, such as its compiler wrappers, need these in earnest. */
    if (after(file, "libopen-") && !has_open_mpi) return (char *)name;
    for (size_t at = 0; at < sizeof REDIRECTS / sizeof *REDIRECTS; at++) {
        const char *known = REDIRECTS[at][0], *rest = after(file, known);
        /* libmpi.so.12.4.1 is libmpi.so.12, but libmpi.so.20 is not libmpi.so. */
        if (rest && (!*rest || (*rest == '.' && after_last(known, ".so.")))) {
            append(in_folder, REDIRECTS[at][1]);
            if (!exists(path, "")) continue;
            has_open_mpi |= after_last(known, ".so.40") != 0;
            return path;
        }
    }
    return (char *)name;
}

/* The static thread-local storage that a library asks for. */
static size_t static_tls(const struct link_map *object) {
    const ElfW(Dyn) *entry = object->l_ld;
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != DT_FLAGS) entry++;
    if (!entry || entry->d_tag != DT_FLAGS || !(entry->d_un.d_val & DF_STATIC_TLS)) return 0;
    const ElfW(Ehdr) *header = (const void *)object->l_addr;
    /* A library that was linked for a fixed address has no header here. */
    if (kernel(SYS_msync, (long)header, 1, MS_ASYNC, 0) || !after((const char *)header, ELFMAG)) return 0;
    const ElfW(Phdr) *segments = (const void *)(object->l_addr + header->e_phoff);
    for (const ElfW(Phdr) *it = segments; it < segments + header->e_phnum; it++)
        if (it->p_type == PT_TLS) return it->p_memsz + it->p_align;
    return 0;
}

/* Not if the loader was run by name. */
static bool can_start_again(void) {
    char **end = environment;
    while (*end) end++;
    /* The loader may have moved the end of the environment down. */
    while (!*end) end++;
    const ElfW(auxv_t) *entry = (const void *)end;
    while (entry->a_type != AT_BASE && entry->a_type != AT_NULL) entry++;
    return entry->a_type == AT_BASE && entry->a_un.a_val;
}

/* Under LD_AUDIT the loader fixes the size of static thread-local storage before it has seen the program's
 * libraries. mpiexec asks for enough for the usual ones, but a sanitizer needs far more. None of the program
 * has run yet, so it can start again with that. */
static void make_room_for_static_tls(size_t needed) {
    static const char SETTING[] = "glibc.rtld.optional_static_tls=";
    const char *tunables = variable("GLIBC_TUNABLES=") ?: "", *digit = after_last(tunables, SETTING) ?: "512";
    size_t room = 0, count = 0, length = 0;
    while (*digit >= '0' && *digit <= '9') room = 10 * room + *digit++ - '0';
    if (needed <= room || !can_start_again()) return;

    while (environment[count]) count++;
    while (tunables[length]) length++;
    char setting[length + 128], number[24], *first = number + sizeof number, *entries[count + 2];
    *--first = 0;
    for (room += needed; room; room /= 10) *--first = '0' + room % 10;
    char *end = append(append(setting, "GLIBC_TUNABLES="), tunables);
    append(append(append(end, *tunables ? ":" : ""), SETTING), first);
    count = 0;
    for (char **entry = environment; *entry; entry++)
        if (!after(*entry, "GLIBC_TUNABLES=")) entries[count++] = *entry;
    entries[count] = setting, entries[count + 1] = 0;

    static char program[PATH_MAX];
    if (kernel(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program, sizeof program - 1) > 0)
        kernel(SYS_execve, (long)program, (long)arguments, (long)entries, 0);
}

unsigned la_objopen(struct link_map *object, Lmid_t namespace, uintptr_t *cookie) {
    (void)namespace, (void)cookie;
    static size_t needed;
    size_t own = is_starting && *object->l_name ? static_tls(object) : 0;
    if (own) make_room_for_static_tls(needed += own);
    return 0;
}

void la_activity(uintptr_t *cookie, unsigned activity) {
    (void)cookie;
    is_starting &= activity != LA_ACT_CONSISTENT;
}
