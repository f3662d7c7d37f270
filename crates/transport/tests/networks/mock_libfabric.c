/* A libfabric that presents one hardware provider, as the provider's source describes it, and moves the bytes
 * with the real library's tcp;ofi_rxm on loopback.
 *
 * MOCK_PROVIDER  The provider.
 * MOCK_DOMAINS   Its devices, separated by spaces. Each may have an address, as in mlx5_0@192.0.2.1, which is
 *                only ever reported.
 * MOCK_FAULT     "domain": no domain opens. "monitor": EFA's cache cannot watch the address space.
 *                "queue": reading completions fails.
 *                On ucx, "register": only packets can be registered. "damage": a long read misses its last byte.
 *                "inject": FI_UCX_INJECT_LIMIT is offered, and any injection crashes, as one to a dead peer does.
 *                "memory": nothing can be registered.
 * MOCK_LOG       A file that gets a line for each domain that has opened. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL), #name))
enum { MR_SCALABLE = 1 << 1, OPT_MAX_MSG_SIZE = 12, EFA_MTU = 8928, UCX_NAME = 1024, UCX_KEY = 64 };

static struct fi_info *carrier;
static char universe[32];
static struct fi_ops_fabric fabric_ops, *real_fabric;
static struct fi_ops_domain domain_ops, *real_domain;
static struct fi_ops_ep direct_ops;
static struct fi_ops_msg direct_messages, *real_messages;
static struct fi_ops raw_domain, raw_region;
static struct fi_ops_mr raw_memory, *real_memory;
static struct fi_ops_rma raw_rma, *real_rma;
static struct fi_ops_cm long_names, *real_names;

static int is(const char *variable, const char *value) {
    return getenv(variable) && !strcmp(getenv(variable), value);
}

uint32_t fi_version(void) { return REAL(fi_version)(); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
const char *fi_strerror(int error) { return REAL(fi_strerror)(error); }

static void rename_to(char **field, const char *name, const char *suffix) {
    free(*field);
    if (asprintf(field, "%s%s", name, suffix) < 0) abort();
}

/* Adds an offer for each device, and gives the new end of the list. */
static struct fi_info **offer(struct fi_info **end, const char *fabric, uint64_t mode, int memory_mode) {
    char *list = strdup(getenv("MOCK_DOMAINS")), *rest = list, *device;
    while ((device = strsep(&rest, " "))) {
        struct fi_info *info = *end = REAL(fi_dupinfo)(carrier);
        const char *name = strsep(&device, "@");
        rename_to(&info->fabric_attr->prov_name, getenv("MOCK_PROVIDER"), "");
        rename_to(&info->fabric_attr->name, fabric, "");
        rename_to(&info->domain_attr->name, name, is("MOCK_PROVIDER", "efa") ? "-rdm" : "");
        info->mode = mode;
        info->domain_attr->mr_mode = memory_mode;
        if (memory_mode & FI_MR_RAW) info->domain_attr->mr_key_size = UCX_KEY;
        if (is("MOCK_FAULT", "inject")) info->tx_attr->inject_size = atoi(getenv("FI_UCX_INJECT_LIMIT") ?: "1024");
        if (device)
            inet_pton(AF_INET, device, &((struct sockaddr_in *)info->src_addr)->sin_addr);
        else
            info->addr_format = FI_FORMAT_UNSPEC;
        end = &info->next;
    }
    free(list);
    return end;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **list) {
    /* libfabric reads it once, at its first call. */
    if (!*universe) snprintf(universe, sizeof universe, "%s", getenv("FI_UNIVERSE_SIZE") ?: "unset");
    if (!is("MOCK_PROVIDER", hints->fabric_attr->prov_name))
        return REAL(fi_getinfo)(version, node, service, flags, hints, list);

    struct fi_info *wanted = REAL(fi_dupinfo)(hints);
    rename_to(&wanted->fabric_attr->prov_name, "tcp;ofi_rxm", "");
    int error = REAL(fi_getinfo)(version, "127.0.0.1", NULL, FI_SOURCE, wanted, &carrier);
    REAL(fi_freeinfo)(wanted);
    if (error) return error;

    int local = hints->domain_attr->mr_mode & FI_MR_LOCAL;
    if (is("MOCK_PROVIDER", "efa")) {
        /* efa-direct comes first for a caller that registers all its buffers. The other fabric echoes that mode. */
        if (local && hints->mode & FI_CONTEXT2) list = offer(list, "efa-direct", FI_CONTEXT2, FI_MR_LOCAL);
        offer(list, "efa", 0, local);
    } else if (is("MOCK_PROVIDER", "opx")) {
        offer(list, "OPX", FI_ASYNC_IOV, MR_SCALABLE | FI_MR_HMEM);
    } else if (is("MOCK_PROVIDER", "ucx")) {
        if (!(hints->domain_attr->mr_mode & FI_MR_RAW)) return -FI_ENODATA;
        offer(list, "ucx", 0, FI_MR_RAW);
    } else {
        offer(list, "fabric", 0, 0);
    }
    return 0;
}

/* The offer's max_msg_size is that of RDMA. Sends are limited to one packet. */
static int direct_getopt(fid_t fid, int level, int option, void *value, size_t *len) {
    if (level != FI_OPT_ENDPOINT || option != OPT_MAX_MSG_SIZE) return -FI_ENOPROTOOPT;
    *(size_t *)value = EFA_MTU;
    return 0;
}

static ssize_t direct_send(struct fid_ep *ep, const void *start, size_t len, void *memory, fi_addr_t to, void *context) {
    return len > EFA_MTU ? -FI_EINVAL : real_messages->send(ep, start, len, memory, to, context);
}

/* A raw key of ucx's is mapped to the address of a copy. Here it ends with the carrier's key. */
static int raw_control(fid_t fid, int command, void *argument) {
    struct fi_mr_raw_attr *wanted = argument;
    struct fi_mr_map_raw *given = argument;
    if (command == FI_GET_RAW_MR && *wanted->key_size >= UCX_KEY) {
        memcpy(wanted->raw_key + UCX_KEY - 8, &((struct fid_mr *)fid)->key, 8);
        *wanted->key_size = UCX_KEY;
    } else if (command == FI_MAP_RAW_MR && given->key_size == UCX_KEY) {
        *given->key = (uintptr_t)memcpy(malloc(8), given->raw_key + UCX_KEY - 8, 8);
    } else if (command == FI_UNMAP_KEY) {
        free(*(void **)argument);
    } else {
        return -FI_EINVAL;
    }
    return 0;
}

static int raw_register(fid_t domain, const void *start, size_t len, uint64_t access, uint64_t offset, uint64_t key,
                        uint64_t flags, struct fid_mr **region, void *context) {
    static _Atomic uint64_t keys;
    if (is("MOCK_FAULT", "memory") || (is("MOCK_FAULT", "register") && len > 16384)) return -FI_ENOMEM;
    int error = real_memory->reg(domain, start, len, access, offset, ++keys, flags, region, context);
    if (!error) raw_region = *(*region)->fid.ops, raw_region.control = raw_control, (*region)->fid.ops = &raw_region;
    return error;
}

static ssize_t raw_read(struct fid_ep *ep, void *start, size_t len, void *memory, fi_addr_t from, uint64_t address,
                        uint64_t key, void *context) {
    len -= is("MOCK_FAULT", "damage") && len > 1;
    return real_rma->read(ep, start, len, memory, from, address, *(uint64_t *)key, context);
}

static ssize_t fatal_inject(struct fid_ep *ep, const void *start, size_t len, fi_addr_t to) { abort(); }

static int long_name(fid_t ep, void *name, size_t *len) {
    int error = *len < UCX_NAME ? -FI_ETOOSMALL : real_names->getname(ep, name, len);
    *len = UCX_NAME;
    return error;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
    int error = real_domain->endpoint(domain, carrier, ep, context);
    if (!error && is("MOCK_PROVIDER", "ucx")) {
        raw_rma = *(real_rma = (*ep)->rma), raw_rma.read = raw_read, (*ep)->rma = &raw_rma;
        long_names = *(real_names = (*ep)->cm), long_names.getname = long_name, (*ep)->cm = &long_names;
    }
    if (!error && is("MOCK_FAULT", "inject"))
        direct_messages = *(*ep)->msg, direct_messages.inject = fatal_inject, (*ep)->msg = &direct_messages;
    if (error || strcmp(info->fabric_attr->name, "efa-direct")) return error;
    direct_ops = *(*ep)->ops, direct_ops.getopt = direct_getopt, (*ep)->ops = &direct_ops;
    direct_messages = *(real_messages = (*ep)->msg), direct_messages.send = direct_send, (*ep)->msg = &direct_messages;
    return 0;
}

static ssize_t failing_read(struct fid_cq *queue, void *entries, size_t count) { return -FI_EIO; }

static int open_failing_queue(struct fid_domain *domain, struct fi_cq_attr *wanted, struct fid_cq **queue, void *context) {
    static struct fi_ops_cq failing;
    int error = real_domain->cq_open(domain, wanted, queue, context);
    if (!error) failing = *(*queue)->ops, failing.read = failing_read, (*queue)->ops = &failing;
    return error;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    int has_cache = is("MOCK_PROVIDER", "efa") && !(info->domain_attr->mr_mode & FI_MR_LOCAL);
    if (is("MOCK_FAULT", "domain")) return -FI_ENOMEM;
    if (is("MOCK_FAULT", "monitor") && has_cache) return -FI_ENOSYS;
    int error = real_fabric->domain(fabric, carrier, domain, context);
    if (error) return error;
    domain_ops = *(real_domain = (*domain)->ops), domain_ops.endpoint = open_endpoint, (*domain)->ops = &domain_ops;
    if (is("MOCK_FAULT", "queue")) domain_ops.cq_open = open_failing_queue;
    if (is("MOCK_PROVIDER", "ucx")) {
        raw_domain = *(*domain)->fid.ops, raw_domain.control = raw_control, (*domain)->fid.ops = &raw_domain;
        raw_memory = *(real_memory = (*domain)->mr), raw_memory.reg = raw_register, (*domain)->mr = &raw_memory;
    }
    FILE *log = fopen(getenv("MOCK_LOG"), "a");
    fprintf(log, "%s %s cache=%d universe=%s\n", info->domain_attr->name, info->fabric_attr->name, has_cache, universe);
    return fclose(log);
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) {
    if (!is("MOCK_PROVIDER", attributes->prov_name)) return REAL(fi_fabric)(attributes, fabric, context);
    int error = REAL(fi_fabric)(carrier->fabric_attr, fabric, context);
    if (error) return error;
    fabric_ops = *(real_fabric = (*fabric)->ops), fabric_ops.domain = open_domain, (*fabric)->ops = &fabric_ops;
    return 0;
}
