//! The launcher, through real processes.

mod command_line;
mod endings;
mod hosts;
mod streams;
mod support;
