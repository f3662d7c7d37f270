//! The networks, through their public interface. All traffic stays on loopback.

mod conformance;
mod rig;
mod strangers;
