//! The messages of one collective call on a file.

use bytemuck::Pod;
use datatype::{Buffer, Elements, Operator, Primitive};
use engine::collective::{Allgather, Allreduce, Alltoall, Bcast, Blocks, Operands};
use engine::{Comm, Result};

use crate::error::{self, fail};

/// A context of the call's own, so that its later steps cannot meet those of another call.
///
/// The futures here lend their own vectors to the engine, so none may be dropped before it ends.
pub(crate) struct Team(Comm);

/// # Safety
/// The result is used only while `values` is alive and otherwise untouched.
unsafe fn bytes_of<T: Pod>(values: &mut [T]) -> Elements {
    // SAFETY: the caller keeps the memory, and any bytes are a valid `T`.
    unsafe { Elements::new(values.as_mut_ptr().cast(), size_of_val(values), &Primitive::Byte.into()) }
}

/// Lets `work`, which must not keep it, use `bytes` as a buffer.
pub(crate) fn lend<T>(bytes: &mut [u8], work: impl FnOnce(&Buffer) -> T) -> T {
    // SAFETY: `bytes` outlives the call.
    work(&unsafe { bytes_of(bytes) }.buffer())
}

impl Team {
    pub fn new(comm: &Comm) -> Result<Self> {
        let own = comm.private()?;
        own.set_name(&comm.name());
        Ok(Self(own))
    }

    pub fn rank(&self) -> usize {
        self.0.rank() as usize
    }

    pub fn size(&self) -> usize {
        self.0.size() as usize
    }

    pub async fn allgather<const N: usize>(&self, mine: [u64; N]) -> Result<Vec<[u64; N]>> {
        let mut values = vec![mine; self.size()];
        // SAFETY: the collective ends within this call.
        let all = Blocks::Regular { all: unsafe { bytes_of(&mut values) }, each: size_of_val(&mine) };
        self.0.later(Allgather { mine: None, all }).await.map(|_| values)
    }

    /// Sends each rank its value, and gives each rank's value for this one.
    pub async fn alltoall<T: Pod + Send>(&self, mut values: Vec<T>) -> Result<Vec<T>> {
        let mut received = values.clone();
        // SAFETY: the collective ends within this call.
        let blocks = |values| Blocks::Regular { all: unsafe { bytes_of(values) }, each: size_of::<T>() };
        let [data, into] = [&mut values[..], &mut received[..]].map(blocks);
        self.0.later(Alltoall { data: Some(data), into }).await.map(|_| received)
    }

    /// Sends each rank its list, and gives the lists, of known lengths, for this one.
    pub async fn exchange<T: Pod + Send>(
        &self,
        lists: &mut [Vec<T>],
        lens: impl Iterator<Item = usize>,
    ) -> Result<Vec<Vec<T>>> {
        let mut received: Vec<_> = lens.map(|len| vec![T::zeroed(); len]).collect();
        // SAFETY: the collective ends within this call.
        let block = |list: &mut Vec<T>| unsafe { bytes_of(list) }.buffer();
        let [data, into] = [lists, &mut received[..]].map(|all| all.iter_mut().map(block).collect());
        self.transfer(data, into).await.map(|()| received)
    }

    /// Moves a buffer to each rank, and one from it.
    pub async fn transfer(&self, data: Vec<Buffer>, into: Vec<Buffer>) -> Result<()> {
        self.0
            .later(Alltoall { data: Some(Blocks::Listed(data)), into: Blocks::Listed(into) })
            .await
            .map(drop)
    }

    async fn broadcast<T: Pod + Send>(&self, values: &mut [T], root: usize) -> Result<()> {
        // SAFETY: the collective ends within this call.
        let data = unsafe { bytes_of(values) }.buffer();
        self.0.later(Bcast { data, root: self.0.root(root as i64)? }).await.map(drop)
    }

    async fn least<const N: usize>(&self, mut values: [i64; N]) -> Result<[i64; N]> {
        // SAFETY: the collective ends within this call.
        let output = unsafe { Elements::new(values.as_mut_ptr().cast(), N, &Primitive::Int64.into()) };
        let operands = Operands { input: output.clone(), output, op: Operator::Min.into() };
        self.0.later(Allreduce(operands)).await.map(|_| values)
    }

    /// The lowest rank that has a value, and that value.
    async fn first(&self, mine: Option<u32>) -> Result<Option<(usize, u32)>> {
        let [first] =
            self.least([mine.map_or(i64::MAX, |it| (self.rank() as i64) << 32 | i64::from(it))]).await?;
        Ok((first != i64::MAX).then_some(((first >> 32) as usize, first as u32)))
    }

    /// Waits for all ranks, and fails if any has: with this rank's error, or else the lowest rank's.
    pub async fn agree<T>(&self, mine: Result<T>) -> Result<T> {
        let mut text = mine.as_ref().err().map(error::encode).unwrap_or_default();
        let Some((rank, len)) = self.first(mine.is_err().then_some(text.len() as u32)).await? else {
            return mine;
        };
        text.resize(len as usize, 0);
        self.broadcast(&mut text, rank).await?;
        mine.and(Err(error::decode(&text, rank)))
    }

    /// Has rank 0 do `work`, and gives every rank the result.
    pub async fn lead(&self, work: impl FnOnce() -> Result<u64>) -> Result<u64> {
        let mine = if self.rank() == 0 { work() } else { Ok(0) };
        let mut news = [*mine.as_ref().unwrap_or(&0), mine.is_err().into()];
        self.broadcast(&mut news, 0).await?;
        if news[1] == 0 { Ok(news[0]) } else { self.agree(mine).await }
    }

    /// Waits for all ranks, and fails unless they all give the same value for an argument.
    pub async fn same(&self, name: &str, value: u64) -> Result<()> {
        let value = value as i64;
        let [least, not_most, first] =
            self.least([value, !value, if self.rank() == 0 { value } else { i64::MAX }]).await?;
        if least != !not_most
            && let Some((rank, _)) = self.first((value != first).then_some(0)).await?
        {
            fail!(NotSame, "{name} must be the same on all ranks, but ranks 0 and {rank} differ");
        }
        Ok(())
    }
}
