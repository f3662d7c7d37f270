//! Versions, the clock, the host, and memory.

use crate::info::Info;
use crate::prelude::*;
use engine::Resource;
use os::memory::{HUGE_PAGE, prefer_huge_pages};

pub fn MPI_Get_version(version: Out, subversion: Out) -> Result {
    version.set(ABI.MPI_VERSION);
    subversion.give(ABI.MPI_SUBVERSION)
}

pub fn MPI_Get_library_version(version: OutText, resultlen: Out) -> Result {
    let abi = match ABI.family {
        Family::Mpich => "libmpi.so.12",
        Family::Standard => "the standard ABI",
        Family::OpenMpi => "libmpi.so.40",
    };
    let text = format!("Campion {} (MPI 5.0, {abi})", env!("CARGO_PKG_VERSION"));
    resultlen.give(version.set(text, ABI.MPI_MAX_LIBRARY_VERSION_STRING)?)
}

pub fn MPI_Get_processor_name(name: OutText, resultlen: Out) -> Result {
    resultlen.give(name.set(bootstrap::host_name(), ABI.MPI_MAX_PROCESSOR_NAME)?)
}

/// Says, for each kind of resource, whether this process is confined to one of them.
pub fn MPI_Get_hw_resource_info(hw_info: Out) -> Result {
    let describe =
        |(resource, name): (Resource, _)| (format!("hwloc://{name}"), resource.instance().is_some());
    Info::from_iter(Resource::ALL.map(describe)).give(hw_info)
}

fn seconds(query: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both queries only fill in the time.
    unsafe { query(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Seconds since the host started, so that the ranks of one host agree.
pub fn MPI_Wtime() -> f64 {
    seconds(libc::clock_gettime)
}

pub fn MPI_Wtick() -> f64 {
    seconds(libc::clock_getres)
}

/// A cache line, so that no two allocations share one.
const LEAST_ALIGNMENT: usize = 64;

pub fn MPI_Alloc_mem(size: i64, info: Option<Ref<Info>>, baseptr: Out) -> Result {
    let Ok(size) = usize::try_from(size) else { fail!(Arg, "size is {size}; it cannot be negative") };
    // The kernel pins memory page by page for a single copy or a network, so huge pages make both faster.
    let is_huge = size >= HUGE_PAGE;
    let least = if is_huge { HUGE_PAGE } else { LEAST_ALIGNMENT };
    let alignment = Info::alignment(info).max(least);
    let mut base = std::ptr::null_mut();
    // SAFETY: the alignment is a power of two and a multiple of a pointer's size.
    if unsafe { libc::posix_memalign(&mut base, alignment, size.max(1)) } != 0 {
        fail!(NoMem, "size is {size}, and there is not that much memory");
    }
    if is_huge {
        prefer_huge_pages(os::Span { address: base as usize, len: size });
    }
    baseptr.give(base as usize)
}

pub fn MPI_Free_mem(base: Address) -> Result {
    // SAFETY: the C caller got it from `MPI_Alloc_mem`.
    unsafe { libc::free(base.0 as _) };
    Ok(())
}

pub fn MPI_Aint_add(base: i64, disp: i64) -> i64 {
    base.wrapping_add(disp)
}

pub fn MPI_Aint_diff(addr1: i64, addr2: i64) -> i64 {
    addr1.wrapping_sub(addr2)
}

/// It is there for profilers to intercept.
pub fn MPI_Pcontrol(_level: c_int) -> Result {
    Ok(())
}

/// Campion cannot read a GPU's memory, whichever kind is asked about.
pub fn MPIX_Query_cuda_support() -> c_int {
    0
}

pub fn MPIX_GPU_query_support(gpu_type: c_int, is_supported: Out) -> Result {
    if ![ABI.MPIX_GPU_SUPPORT_CUDA, ABI.MPIX_GPU_SUPPORT_ZE, ABI.MPIX_GPU_SUPPORT_HIP].contains(&gpu_type) {
        fail!(Arg, "gpu_type is {gpu_type}, which is none of the MPIX_GPU_SUPPORT constants");
    }
    is_supported.give(false)
}

const NO_STREAMS: &str = "it needs a GPU stream, and Campion has none; use the call without _enqueue";

pub fn MPIX_Isend_enqueue(
    _buf: Address,
    _count: c_int,
    _datatype: Handle,
    _rank: c_int,
    _tag: c_int,
    _comm: Handle,
    _request: Out,
) -> Result {
    fail!(UnsupportedOperation, "{NO_STREAMS}")
}

pub fn MPIX_Waitall_enqueue(_count: c_int, _requests: Array, _statuses: Statuses) -> Result {
    fail!(UnsupportedOperation, "{NO_STREAMS}")
}
