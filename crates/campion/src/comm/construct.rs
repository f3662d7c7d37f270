//! Making communicators.

use engine::Resource;

use crate::{Comm, Error, Group, Result};

/// # New communicators
/// These are collective. A communicator is freed with its last clone.
impl Comm {
    /// The same ranks, with a space of messages of their own.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.dup()?.group(), world.group());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn dup(&self) -> Result<Self> {
        Ok(Self::new(self.live()?.dup("dup")?))
    }

    /// One communicator for each colour, ordered by `key` and then by rank.
    ///
    /// ```
    /// # let world = campion::launch(4)?;
    /// let row = world.split(world.rank() / 2, 0)?;
    /// assert_eq!((row.rank(), row.size()), (world.rank() % 2, 2));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn split(&self, colour: usize, key: impl TryInto<i32>) -> Result<Self> {
        let key = key.try_into().map_err(|_| Error::invalid("the key of split must fit an i32"))?;
        let part = self.live()?.split("split", Some(colour as u64), key)?;
        Ok(Self::new(part.expect("every rank has a colour")))
    }

    /// One communicator for each host.
    ///
    /// ```
    /// assert_eq!(campion::launch(2)?.split_by_host()?.size(), 2);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn split_by_host(&self) -> Result<Self> {
        self.split(self.live()?.colour_of(Resource::MACHINE).unwrap_or_default() as usize, 0)
    }

    /// The communicator of `group`, or `None` for a rank outside it. All ranks call it.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let workers = world.create(&world.group().exclude([0])?)?;
    /// assert_eq!(workers.map(|comm| comm.rank()), world.rank().checked_sub(1));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        Ok(self.live()?.create("create", &group.0)?.map(Self::new))
    }

    /// As [`create`](Self::create), but only the group's members call it. `tag` tells concurrent calls apart.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// if world.rank() > 0 {
    ///     assert_eq!(world.create_group(&world.group().exclude([0])?, 0)?.size(), 2);
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn create_group(&self, group: &Group, tag: u32) -> Result<Self> {
        let comm = self.live()?.create_group("create_group", &group.0, tag)?;
        comm.map(Self::new).ok_or_else(|| Error::invalid("only a group's members call create_group"))
    }
}
