//! MPI datatypes, the memory that they describe, and reductions over it.
//!
//! A [`Datatype`] splits the standard's type map in two: a *layout* that says where the bytes are,
//! and a *signature* that says what they mean. Moving data needs only the first, so neighbouring
//! fields of different types are copied as one run.

mod array;
mod bounds;
mod buffer;
mod construct;
mod datatype;
mod elements;
mod error;
mod external;
mod layout;
mod op;
mod operator;
mod primitive;
mod shared;
mod signature;
mod simd;
mod wire;

pub use array::{Distribution, Order};
pub use buffer::Buffer;
pub use datatype::Datatype;
pub use elements::{Elements, Room, Scratch};
pub use error::{Error, MAX_DEPTH};
pub use layout::{Progression, Runs, Section, Stride, Strides};
pub use op::Op;
pub use operator::Operator;
pub use primitive::{Category, Primitive, Representation};
