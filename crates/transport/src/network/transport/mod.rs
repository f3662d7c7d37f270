//! The `Network` of sockets: a table of peers, each with one connection.

mod calls;
mod peer;
mod poll;
pub mod table;
