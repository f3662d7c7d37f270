//! The one implementation of `Network`: a table of peers, each with a socket and perhaps a channel on the fabric.

mod calls;
mod fabric;
mod peer;
mod poll;
pub mod table;
