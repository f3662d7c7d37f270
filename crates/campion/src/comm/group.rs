//! Ordered sets of processes.

use engine::Likeness;

use crate::{Result, process};

/// An ordered set of processes. Working with one sends nothing; [`Comm::create`](crate::Comm::create) makes
/// a communicator of it. Groups are equal if they have the same members in the same order.
///
/// ```
/// # let world = campion::launch(3)?;
/// assert_eq!(world.group().include([0, 2])?, world.group().exclude([1])?);
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Group(pub(crate) engine::Group);

impl Group {
    /// The number of members.
    ///
    /// ```
    /// assert_eq!(campion::launch(2)?.group().size(), 2);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn size(&self) -> usize {
        self.0.size() as usize
    }

    /// This process's place, if it is a member.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.group().exclude([world.rank()])?.rank(), None);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn rank(&self) -> Option<usize> {
        self.0.rank_of(process::engine().me()).map(|rank| rank as usize)
    }

    /// The place in `other` of the member that has `rank` here, if it is in both.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.group().include([1])?.translate(0, &world.group()), Some(1));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn translate(&self, rank: usize, other: &Self) -> Option<usize> {
        let peer = (rank < self.size()).then(|| self.0.peer(rank as u32))?;
        other.0.rank_of(peer).map(|rank| rank as usize)
    }

    /// The members with these ranks, in this order.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.group().include([1, 0])?.rank(), Some(1 - world.rank()));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        Ok(Self(self.0.include(ranks.into_iter().map(|rank| rank as i64))?))
    }

    /// The members but for those with these ranks.
    ///
    /// ```
    /// assert_eq!(campion::launch(3)?.group().exclude(0..2)?.size(), 1);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn exclude(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }

    /// These members, and then the others of `other`.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let all = world.group();
    /// assert_eq!(all.include([1])?.union(&all), all.include([1, 0])?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0))
    }

    /// The members that are in `other` too.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let all = world.group();
    /// assert_eq!(all.include([0, 1])?.intersection(&all.include([1, 2])?), all.include([1])?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0))
    }

    /// The members that are not in `other`.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let all = world.group();
    /// assert_eq!(all.difference(&all.include([0])?), all.include([1])?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn difference(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0))
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        self.0.compare(&other.0) == Likeness::Identical
    }
}

impl Eq for Group {}
