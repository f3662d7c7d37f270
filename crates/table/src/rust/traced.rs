//! Which functions `mpiexec --trace` records: those that communicate, wait or move data.

use crate::{Function, Kind};

/// In these chapters, a function is recorded unless its name has one of the words below.
const CHAPTERS: [&str; 7] =
    ["point-to-point", "partitioned", "collectives", "one-sided", "io", "processes", "pool"];
const LOCAL: [&str; 12] = [
    "_is_stopped",
    "_get_",
    "_Get_count",
    "_Status_",
    "_cancelled",
    "_Op_",
    "_Init",
    "_Finalized",
    "_Is_",
    "_Query_",
    "_Group_",
    "_query",
];

/// In the others, only those with one of these are.
const COLLECTIVE: [&str; 17] = [
    "_Comm_create",
    "_Comm_dup",
    "_Comm_idup",
    "_Comm_split",
    "_Comm_free",
    "_Intercomm_",
    "_Cart_create",
    "_Cart_sub",
    "raph_create",
    "eighbor_all",
    "agree",
    "shrink",
    "_Comm_revoke",
    "_Mpeek",
    "_Recv_until",
    "_with_id",
    "_Request_get_status",
];

pub fn is_traced(function: &Function) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| function.name.contains(word));
    let is_collective = has(&COLLECTIVE) && !has(&["keyval", "errhandler"]);
    is_collective || (CHAPTERS.contains(&function.chapter) && !has(&LOCAL))
}

/// Whether a call may pass information between ranks, and its body does not tell check mode so.
pub fn converses(function: &Function) -> bool {
    let has_buffer = function.parameters.iter().any(|it| it.kind == Kind::Buffer);
    let tells = match function.chapter {
        "collectives" | "one-sided" => true,
        "point-to-point" | "topologies" => has_buffer,
        _ => false,
    };
    is_traced(function) && !tells
}
