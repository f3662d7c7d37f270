//! Campion's declarations of libfabric's ABI, against its headers.

use std::io::Write;
use std::process::{Command, Stdio};

use self::abi::{conditions, fi_av_attr, fi_cq_attr, fi_cq_msg_entry};

#[allow(dead_code)]
#[path = "../../src/network/ofi/libfabric/abi.rs"]
mod abi;

#[test]
fn the_declarations_agree_with_the_headers() {
    let mut source = "#include <stddef.h>\n".to_owned();
    for header in ["fabric", "fi_atomic", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno", "fi_rma"] {
        source += &format!("#include <rdma/{header}.h>\n");
    }
    let whole = [
        format!("sizeof(struct fi_av_attr) == {}", size_of::<fi_av_attr>()),
        format!("sizeof(struct fi_cq_attr) == {}", size_of::<fi_cq_attr>()),
        format!("sizeof(struct fi_cq_msg_entry) == {}", size_of::<fi_cq_msg_entry>()),
    ];
    for condition in conditions().into_iter().chain(whole) {
        source += &format!("_Static_assert({condition}, \"{condition}\");\n");
    }
    let arguments = ["-w", "-fsyntax-only", "-xc", "-"];
    let mut compiler = Command::new("cc").args(arguments).stdin(Stdio::piped()).spawn().unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success(), "this test needs libfabric's headers (libfabric-dev)");
}
