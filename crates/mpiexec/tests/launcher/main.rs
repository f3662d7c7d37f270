//! The launcher, through real processes.

mod binding;
mod command_line;
mod doctor;
mod endings;
mod grace;
mod hosts;
mod job_scripts;
mod pauses;
mod runner;
mod schedulers;
mod streams;
mod support;
