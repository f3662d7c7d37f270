//! The program's side of an access, and its conversion to the file's representation.

use datatype::{Buffer, Datatype, Elements, Scratch};
use engine::{Class, Error, Outcome, Result, Status};

use crate::Direction;

/// A representation other than the machine's own.
pub trait Conversion: Send + Sync {
    /// The bytes that one item takes in the file.
    fn size(&self, datatype: &Datatype) -> Result<usize>;

    /// Fills `file`, which is contiguous.
    fn write(&self, data: &Elements, file: &Buffer) -> Result<()>;

    /// Converts the elements that `file` holds whole, and gives their native size.
    fn read(&self, file: &Buffer, data: &Elements) -> Result<usize>;
}

/// The standard's portable representation.
pub struct External32;

impl Conversion for External32 {
    fn size(&self, datatype: &Datatype) -> Result<usize> {
        Ok(datatype.external_size())
    }

    fn write(&self, data: &Elements, file: &Buffer) -> Result<()> {
        data.to_external(file).map_err(|error| Error::new(Class::Conversion, error.to_string()))
    }

    fn read(&self, file: &Buffer, data: &Elements) -> Result<usize> {
        Ok(data.load_external(file))
    }
}

/// What is read into or written from.
pub struct Memory {
    pub data: Elements,
    /// `None` for the native representation.
    pub conversion: Option<Box<dyn Conversion>>,
}

/// Memory as the file holds it.
pub(crate) struct Staged {
    pub bytes: Buffer,
    data: Elements,
    converted: Option<(Box<dyn Conversion>, Scratch)>,
}

impl Staged {
    pub fn new(Memory { data, conversion }: Memory, direction: Direction) -> Result<Self> {
        let Some(conversion) = conversion.filter(|_| data.size() > 0) else {
            return Ok(Self { bytes: data.buffer(), data, converted: None });
        };
        let scratch = Scratch::bytes(data.count() * conversion.size(data.datatype())?);
        if direction == Direction::Write {
            conversion.write(&data, &scratch.buffer())?;
        }
        Ok(Self { bytes: scratch.buffer(), data, converted: Some((conversion, scratch)) })
    }

    /// The outcome of an access that moved `len` bytes of the file.
    pub fn finish(self, direction: Direction, len: usize, result: Result<()>) -> Outcome {
        let native = match &self.converted {
            None => Ok(len),
            Some((conversion, _)) if direction == Direction::Read => {
                conversion.read(&self.bytes.truncated(len), &self.data)
            }
            Some(_) => Ok(len / (self.bytes.len() / self.data.count()).max(1) * self.data.datatype().size()),
        };
        let status = Status { len: *native.as_ref().unwrap_or(&0), ..Status::EMPTY };
        Outcome { status, error: result.and(native).err() }
    }
}
