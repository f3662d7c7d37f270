//! The networks, through their public interface. All traffic stays on loopback.

mod conformance;
#[macro_use]
mod declare;
mod fabrics;
mod headers;
mod invariants;
mod parsers;
mod privacy;
mod providers;
mod rig;
mod strangers;
