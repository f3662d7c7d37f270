//! Collectives of values that serde encodes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoding::{decode, encode};
use crate::{Comm, Result};

/// # Collectives of encoded values
/// These need the `serde` feature. A value that cannot be encoded is an error for its rank and for those that were to
/// get it.
impl Comm {
    /// Replaces every other rank's value with the root's.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut path = format!("from {}", world.rank());
    /// world.broadcast_serde(&mut path, 0)?;
    /// assert_eq!(path, "from 0");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn broadcast_serde<T: Serialize + DeserializeOwned>(&self, value: &mut T, root: usize) -> Result<()> {
        if self.rank() == root {
            return sharing(encode(value), |bytes| self.broadcast_vec(bytes, root)).map(drop);
        }
        decode(&self.broadcast_vec(&[], root)?, root).map(|theirs| *value = theirs)
    }

    /// Gives the root every rank's value.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// if let Some(all) = world.gather_serde(&(world.rank() == 1), 0)? {
    ///     assert_eq!(all, [false, true]);
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn gather_serde<T: Serialize + DeserializeOwned>(
        &self,
        mine: &T,
        root: usize,
    ) -> Result<Option<Vec<T>>> {
        sharing(encode(mine), |bytes| self.gather_vecs(bytes, root))?.map(decode_each).transpose()
    }

    /// Gives all ranks every rank's value.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.allgather_serde(&"x".repeat(world.rank()))?, ["", "x"]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn allgather_serde<T: Serialize + DeserializeOwned>(&self, mine: &T) -> Result<Vec<T>> {
        decode_each(sharing(encode(mine), |bytes| self.allgather_vecs(bytes))?)
    }

    /// Gives each rank its item of the root's `all`. Elsewhere `all` is not used.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.scatter_serde(&[None, Some('b')], 0)?, (world.rank() == 1).then_some('b'));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn scatter_serde<T: Serialize + DeserializeOwned>(&self, all: &[T], root: usize) -> Result<T> {
        let all = if self.rank() == root { all } else { &[] };
        decode(&sharing_each(all, |lists| self.scatter_vecs(lists, root))?, root)
    }

    /// Sends each rank its item, and gives the one that each has for this rank.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let rank = world.rank();
    /// let theirs = world.alltoall_serde(&[format!("{rank} to 0"), format!("{rank} to 1")])?;
    /// assert_eq!(theirs, [format!("0 to {rank}"), format!("1 to {rank}")]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn alltoall_serde<T: Serialize + DeserializeOwned>(&self, data: &[T]) -> Result<Vec<T>> {
        decode_each(sharing_each(data, |lists| self.alltoall_vecs(lists))?)
    }

    /// Combines all ranks' values in rank order, for the root. That gathers them, and alone runs `op`.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let digits = world.reduce_serde(&world.rank().to_string(), |left, right| left + &right, 0)?;
    /// assert_eq!(digits.as_deref(), (world.rank() == 0).then_some("012"));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn reduce_serde<T>(&self, mine: &T, mut op: impl FnMut(T, T) -> T, root: usize) -> Result<Option<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let all = sharing(encode(mine), |bytes| self.gather_vecs(bytes, root))?;
        let values = all.into_iter().flatten().enumerate().map(|(rank, bytes)| decode(&bytes, rank));
        values.reduce(|left, right| Ok(op(left?, right?))).transpose()
    }

    /// As [`reduce_serde`](Self::reduce_serde) to rank 0, which then gives all the result.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mine = std::collections::BTreeSet::from([7, world.rank()]);
    /// assert_eq!(world.allreduce_serde(&mine, |left, right| &left | &right)?, [0, 1, 7].into());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn allreduce_serde<T>(&self, mine: &T, op: impl FnMut(T, T) -> T) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let total = self.reduce_serde(mine, op, 0).and_then(|it| it.as_ref().map_or(Ok(Vec::new()), encode));
        decode(&sharing(total, |bytes| self.broadcast_vec(bytes, 0))?, 0)
    }
}

/// A rank with nothing to give still takes part, with no bytes, so that the others do not wait for it.
fn sharing<R>(encoded: Result<Vec<u8>>, collective: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    let result = collective(encoded.as_deref().unwrap_or_default());
    encoded.and(result)
}

fn sharing_each<T: Serialize, R>(values: &[T], collective: impl FnOnce(&[&[u8]]) -> Result<R>) -> Result<R> {
    let encoded = Vec::from_iter(values.iter().map(encode));
    let result = collective(&Vec::from_iter(encoded.iter().map(|it| it.as_deref().unwrap_or_default())));
    encoded.into_iter().find_map(Result::err).map_or(result, Err)
}

fn decode_each<T: DeserializeOwned>(all: Vec<Vec<u8>>) -> Result<Vec<T>> {
    all.into_iter().enumerate().map(|(rank, bytes)| decode(&bytes, rank)).collect()
}
