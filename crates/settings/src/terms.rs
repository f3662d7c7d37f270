//! The settings on which all ranks of a job must agree.

use serde::{Deserialize, Serialize};

use crate::{CHECK, Kind, OFI_STRICT, SURVIVE, Setting, TRANSPORT};

/// Ranks that differed in one of these would not understand each other, or how the job ends.
pub static AGREED: [&Setting; 4] = [&TRANSPORT, &CHECK, &OFI_STRICT, &SURVIVE];

/// One process's values of [`AGREED`], each in one spelling.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terms(Vec<String>);

impl Terms {
    pub fn in_force() -> Self {
        let value = |setting: &&Setting| match setting.kind {
            Kind::Switch => u8::from(setting.is_on()).to_string(),
            _ => setting.text(),
        };
        Self(AGREED.iter().map(value).collect())
    }

    /// Names the first setting in which two ranks differ.
    pub fn compare(&self, rank: u32, others: &Self, other: u32) -> Result<(), String> {
        let mut values = AGREED.iter().zip(self.0.iter().zip(&others.0));
        values.find(|(_, (ours, theirs))| ours != theirs).map_or(Ok(()), |(setting, (ours, theirs))| {
            Err(format!(
                "{} is {ours} on rank {rank} but {theirs} on rank {other}; give all ranks one value, as with -genv",
                setting.name
            ))
        })
    }
}
