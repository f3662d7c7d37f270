//! The networks, through their public interface. All traffic stays on loopback.

mod conformance;
mod fabrics;
mod rig;
mod strangers;
