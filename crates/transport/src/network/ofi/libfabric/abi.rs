//! The little of libfabric's ABI that Campion uses. A structure that libfabric allocates is
//! declared only up to the last field needed. A test holds every offset and value against the
//! real headers, so the names are libfabric's.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

pub type Any = *mut c_void;
/// Every object starts with a `fid`, so one pointer type serves for all.
pub type Fid = *mut fid;
type Open<Attributes> = unsafe extern "C" fn(Fid, *mut Attributes, *mut Fid, Any) -> c_int;

declare! {
    constants {
        FI_MSG: u64 = 1 << 1;
        FI_RMA: u64 = 1 << 2;
        FI_ATOMIC: u64 = 1 << 4;
        FI_READ: u64 = 1 << 8;
        FI_WRITE: u64 = 1 << 9;
        FI_RECV: u64 = 1 << 10;
        FI_SEND: u64 = 1 << 11;
        FI_REMOTE_READ: u64 = 1 << 12;
        FI_REMOTE_WRITE: u64 = 1 << 13;
        FI_COMPLETION: u64 = 1 << 24;
        FI_DELIVERY_COMPLETE: u64 = 1 << 28;
        FI_CONTEXT: u64 = 1 << 59;
        FI_CONTEXT2: u64 = 1 << 52;
        FI_ASYNC_IOV: u64 = 1 << 57;
        FI_ADDR_UNSPEC: u64 = u64::MAX;
        FI_KEY_NOTAVAIL: u64 = u64::MAX;
        FI_MR_BASIC: c_int = 1;
        FI_MR_SCALABLE: c_int = 1 << 1;
        FI_MR_LOCAL: c_int = 1 << 2;
        FI_MR_RAW: c_int = 1 << 3;
        FI_MR_VIRT_ADDR: c_int = 1 << 4;
        FI_MR_ALLOCATED: c_int = 1 << 5;
        FI_MR_PROV_KEY: c_int = 1 << 6;
        FI_MR_ENDPOINT: c_int = 1 << 9;
        FI_MR_HMEM: c_int = 1 << 10;
        FI_OPT_ENDPOINT: c_int = 0;
        FI_SOCKADDR_IN: u32 = 2;
        FI_SOCKADDR_IN6: u32 = 3;
        FI_EP_RDM: c_int = 3;
        FI_THREAD_DOMAIN: c_int = 3;
        FI_PROGRESS_MANUAL: c_int = 2;
        FI_RM_ENABLED: c_int = 2;
        FI_CQ_FORMAT_MSG: c_int = 2;
        FI_WAIT_NONE: c_int = 0;
        FI_WAIT_FD: c_int = 3;
        FI_GETWAIT: c_int = 5;
        FI_ENABLE: c_int = 6;
        FI_GET_RAW_MR: c_int = 8;
        FI_MAP_RAW_MR: c_int = 9;
        FI_UNMAP_KEY: c_int = 10;
        FI_INT32: c_int = 4;
        FI_UINT32: c_int = 5;
        FI_INT64: c_int = 6;
        FI_UINT64: c_int = 7;
        FI_MIN: c_int = 0;
        FI_MAX: c_int = 1;
        FI_SUM: c_int = 2;
        FI_PROD: c_int = 3;
        FI_LOR: c_int = 4;
        FI_LAND: c_int = 5;
        FI_BOR: c_int = 6;
        FI_BAND: c_int = 7;
        FI_LXOR: c_int = 8;
        FI_BXOR: c_int = 9;
        FI_ATOMIC_READ: c_int = 10;
        FI_ATOMIC_WRITE: c_int = 11;
        FI_CSWAP: c_int = 12;
        FI_EAGAIN: c_int = libc::EAGAIN;
        FI_EINVAL: c_int = libc::EINVAL;
        FI_ENOKEY: c_int = 266;
        FI_EINTR: c_int = libc::EINTR;
        FI_EAVAIL: c_int = 259;
        FI_EOVERRUN: c_int = 268;
    }
    struct fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize, dest_addrlen: usize,
        src_addr: Any, dest_addr: Any, handle: Fid, tx_attr: *mut fi_tx_attr, rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr,
    }
    struct fi_tx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize, size: usize,
    }
    struct fi_rx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, total_buffered_recv: usize,
        size: usize,
    }
    struct fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize, }
    struct fi_domain_attr {
        domain: Fid, name: *mut c_char, threading: c_int, control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int, mr_key_size: usize,
    }
    struct fi_fabric_attr { fabric: Fid, name: *mut c_char, prov_name: *mut c_char, }
    struct fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: *const c_char, map_addr: Any,
        flags: u64,
    }
    struct fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int, wait_cond: c_int,
        wait_set: Fid,
    }
    struct fi_mr_raw_attr { flags: u64, base_addr: *mut u64, raw_key: *mut u8, key_size: *mut usize, }
    struct fi_mr_map_raw { flags: u64, base_addr: u64, raw_key: *mut u8, key_size: usize, key: *mut u64, }
    struct fi_cq_msg_entry { op_context: Any, flags: u64, len: usize, }
    struct fi_cq_err_entry {
        op_context: Any, flags: u64, len: usize, buf: Any, data: u64, tag: u64, olen: usize, err: c_int,
        prov_errno: c_int, err_data: Any, err_data_size: usize,
    }
    struct fi_rma_iov { addr: u64, len: usize, key: u64, }
    struct fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *const Any, iov_count: usize, addr: u64, rma_iov: *const fi_rma_iov,
        rma_iov_count: usize, context: Any, data: u64,
    }
    #[derive(Default)] struct fi_context2 { internal: [usize; 8], }

    struct fid { fclass: usize, context: Any, ops: *const fi_ops, }
    struct fid_fabric { fid: fid, ops: *const fi_ops_fabric, }
    struct fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr, }
    struct fid_av { fid: fid, ops: *const fi_ops_av, }
    struct fid_cq { fid: fid, ops: *const fi_ops_cq, }
    struct fid_mr { fid: fid, mem_desc: Any, key: u64, }
    struct fid_ep {
        fid: fid, ops: *const fi_ops_ep, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma,
        tagged: Any, atomic: *const fi_ops_atomic,
    }

    struct fi_ops {
        size: usize,
        close: unsafe extern "C" fn(Fid) -> c_int,
        bind: unsafe extern "C" fn(Fid, Fid, u64) -> c_int,
        control: unsafe extern "C" fn(Fid, c_int, Any) -> c_int,
    }
    struct fi_ops_fabric {
        size: usize, domain: Open<fi_info>, passive_ep: Any, eq_open: Any, wait_open: Any,
        trywait: Option<unsafe extern "C" fn(Fid, *mut Fid, c_int) -> c_int>,
    }
    struct fi_ops_domain {
        size: usize, av_open: Open<fi_av_attr>, cq_open: Open<fi_cq_attr>, endpoint: Open<fi_info>,
    }
    struct fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(Fid, Any, usize, u64, u64, u64, u64, *mut Fid, Any) -> c_int,
    }
    struct fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(Fid, *const c_void, usize, *mut u64, u64, Any) -> c_int,
        insertsvc: Any, insertsym: Any,
        remove: unsafe extern "C" fn(Fid, *mut u64, usize, u64) -> c_int,
    }
    struct fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(Fid, Any, usize) -> isize,
        readfrom: Any,
        readerr: unsafe extern "C" fn(Fid, *mut fi_cq_err_entry, u64) -> isize,
    }
    struct fi_ops_ep {
        size: usize, cancel: Any, getopt: unsafe extern "C" fn(Fid, c_int, c_int, Any, *mut usize) -> c_int,
    }
    struct fi_ops_cm { size: usize, setname: Any, getname: unsafe extern "C" fn(Fid, Any, *mut usize) -> c_int, }
    struct fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(Fid, Any, usize, Any, u64, Any) -> isize,
        recvv: Any, recvmsg: Any,
        send: unsafe extern "C" fn(Fid, Any, usize, Any, u64, Any) -> isize,
        sendv: Any, sendmsg: Any,
        inject: unsafe extern "C" fn(Fid, *const c_void, usize, u64) -> isize,
    }
    struct fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(Fid, Any, usize, Any, u64, u64, u64, Any) -> isize,
        readv: Any, readmsg: Any, write: Any, writev: Any,
        writemsg: unsafe extern "C" fn(Fid, *const fi_msg_rma, u64) -> isize,
    }
    struct fi_ops_atomic {
        size: usize, write: Any, writev: Any, writemsg: Any, inject: Any,
        readwrite: unsafe extern "C" fn(Fid, Any, usize, Any, Any, Any, u64, u64, u64, c_int, c_int, Any) -> isize,
        readwritev: Any, readwritemsg: Any,
        compwrite:
            unsafe extern "C" fn(Fid, Any, usize, Any, Any, Any, Any, Any, u64, u64, u64, c_int, c_int, Any) -> isize,
        compwritev: Any, compwritemsg: Any, writevalid: Any,
        readwritevalid: unsafe extern "C" fn(Fid, c_int, c_int, *mut usize) -> c_int,
        compwritevalid: unsafe extern "C" fn(Fid, c_int, c_int, *mut usize) -> c_int,
    }
}
