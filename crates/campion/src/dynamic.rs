//! Growing a job: spawning processes, and meeting other jobs at a port.

use std::ffi::OsString;
use std::path::PathBuf;

use engine::dynamic::Offspring;

use crate::comm::narrow;
use crate::family::{FAMILY, merged};
use crate::{Comm, Result, World, process};

/// A program for [`Comm::spawn`] to start.
///
/// ```
/// let workers = campion::Spawn::new("./worker", 4).args(["--fast"]).env("LEVEL", "2").current_dir("/tmp");
/// ```
#[derive(Debug, Clone)]
pub struct Spawn(Offspring);

impl Spawn {
    /// So many ranks of a program, given by path or by a name to look for on `PATH`.
    ///
    /// ```
    /// let workers = campion::Spawn::new("./worker", 4);
    /// ```
    pub fn new(program: impl Into<OsString>, ranks: usize) -> Self {
        let ranks = ranks.try_into().unwrap_or(u32::MAX);
        Self(Offspring { command: vec![program.into()], ranks, ..Offspring::default() })
    }

    /// Adds arguments.
    ///
    /// ```
    /// let workers = campion::Spawn::new("python3", 4).args(["worker.py", "--fast"]);
    /// ```
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.0.command.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets a variable, on top of the root's environment.
    ///
    /// ```
    /// let world = campion::launch(1)?;
    /// if world.family().is_none() {
    ///     let me = std::env::current_exe().unwrap();
    ///     world.spawn(0, &[campion::Spawn::new(me, 1).env("LEVEL", "2")])?;
    /// } else {
    ///     assert_eq!(std::env::var("LEVEL").unwrap(), "2");
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.0.environment.push((name.into(), value.into()));
        self
    }

    /// The folder in which it starts. The default is the root's.
    ///
    /// ```
    /// let world = campion::launch(1)?;
    /// if world.family().is_none() {
    ///     let me = std::env::current_exe().unwrap();
    ///     world.spawn(0, &[campion::Spawn::new(me, 1).current_dir("/")])?;
    /// } else {
    ///     assert_eq!(std::env::current_dir().unwrap().to_str(), Some("/"));
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.folder = folder.into();
        self
    }

    /// Where it runs, as for `mpiexec -host`. The default is the next slots of the job's hosts.
    ///
    /// ```
    /// let workers = campion::Spawn::new("./worker", 4).hosts("node1:2,node2:2");
    /// ```
    pub fn hosts(mut self, list: impl Into<String>) -> Self {
        self.0.hosts = Some(list.into());
        self
    }
}

/// Where another job can connect. It closes when it is dropped.
///
/// ```
/// let world = campion::launch(2)?;
/// let alone = world.split(world.rank(), 0)?;
/// let both = if world.rank() == 0 {
///     let port = campion::Port::open()?;
///     port.publish("meeting")?;
///     world.barrier()?;
///     let both = alone.accept(0, Some(&port))?;
///     port.unpublish("meeting")?;
///     both
/// } else {
///     world.barrier()?;
///     alone.connect(0, &campion::Port::lookup("meeting")?)?
/// };
/// assert_eq!((both.rank(), both.size()), (world.rank(), 2));
/// # Ok::<(), campion::Error>(())
/// ```
pub struct Port(engine::dynamic::Port);

impl Port {
    /// Opens a new port.
    ///
    /// ```
    /// # use campion::Port;
    /// # let world = campion::launch(1)?;
    /// assert_ne!(Port::open()?.name(), Port::open()?.name());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn open() -> Result<Self> {
        process::check_open()?;
        Ok(Self(engine::dynamic::Port::open(process::engine())?))
    }

    /// A word to hand to the other job in any way. Whoever knows it can connect.
    ///
    /// ```
    /// # use campion::Port;
    /// # let world = campion::launch(1)?;
    /// let port = Port::open()?;
    /// println!("connect to {}", port.name());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Lets [`Self::lookup`] find the name: under one launcher, or wherever `CAMPION_NAME_FOLDER` is the same.
    ///
    /// ```
    /// # use campion::Port;
    /// # let world = campion::launch(1)?;
    /// let port = Port::open()?;
    /// port.publish("solver")?;
    /// assert_eq!(Port::lookup("solver")?, port.name());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn publish(&self, service: &str) -> Result<()> {
        Ok(process::engine().publish_name(service, self.name())?)
    }

    /// Undoes [`Self::publish`].
    ///
    /// ```
    /// # use campion::Port;
    /// # let world = campion::launch(1)?;
    /// let port = Port::open()?;
    /// port.publish("solver")?;
    /// port.unpublish("solver")?;
    /// assert!(Port::lookup("solver").is_err());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn unpublish(&self, service: &str) -> Result<()> {
        Ok(process::engine().unpublish_name(service, self.name())?)
    }

    /// The name of the port that is published as `service`.
    ///
    /// ```
    /// # use campion::Port;
    /// # let world = campion::launch(1)?;
    /// assert!(Port::lookup("nobody").is_err());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn lookup(service: &str) -> Result<String> {
        process::check_open()?;
        Ok(process::engine().lookup_name(service)?)
    }
}

impl std::fmt::Debug for Port {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Port").finish_non_exhaustive()
    }
}

impl World {
    /// In a spawned job, the communicator that [`Comm::spawn`] gave its parents.
    ///
    /// ```
    /// assert!(campion::init()?.family().is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn family(&self) -> Option<&Comm> {
        FAMILY.get()
    }
}

impl Comm {
    /// The two sides of a communicator that [`spawn`](Self::spawn) or a port gave.
    #[cfg(feature = "pool")]
    pub(crate) fn bridge(&self) -> Result<&engine::Comm> {
        process::check_open()?;
        let text = "agents join a pool through the communicator that spawn, family, accept or connect gives";
        self.sides.as_ref().ok_or_else(|| crate::Error::invalid(text))
    }

    /// Starts the programs that `root` names, as one new job. All ranks call it, and get a communicator of
    /// themselves followed by the new ranks, which have it from [`World::family`].
    ///
    /// A program in another language gets it from `MPI_Intercomm_merge` of its parent, with `high` set. In a
    /// process that no launcher started, this needs the `campion` command on `PATH`.
    ///
    /// ```
    /// let world = campion::launch(1)?;
    /// let all = match world.family() {
    ///     Some(family) => family.clone(),
    ///     None => world.spawn(0, &[campion::Spawn::new(std::env::current_exe().unwrap(), 2)])?,
    /// };
    /// assert_eq!(all.size(), 3);
    /// all.barrier()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn spawn(&self, root: usize, programs: &[Spawn]) -> Result<Self> {
        let offspring = || Ok(programs.iter().map(|program| program.0.clone()).collect());
        merged(self.live()?.spawn("spawn", narrow(root)?, offspring)?, "spawn", false)
    }

    /// Waits for a group to connect to the port that `root` gives. All ranks call it, and get a communicator
    /// of themselves followed by that group.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// # let alone = world.split(world.rank(), 0)?;
    /// # if world.rank() == 1 {
    /// #     return alone.connect(0, std::str::from_utf8(&world.recv_vec(0, 0)?.0).unwrap())?.send(7, 0, 0);
    /// # }
    /// let port = campion::Port::open()?;
    /// world.send(port.name(), 1, 0)?;
    /// let both = alone.accept(0, Some(&port))?;
    /// assert_eq!(both.recv::<i32>(1, 0)?.0, 7);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn accept(&self, root: usize, port: Option<&Port>) -> Result<Self> {
        let missing = || engine::Error::new(engine::Class::Arg, "the root of accept must give a port");
        let port = || port.map(|port| port.0.clone()).ok_or_else(missing);
        merged(self.live()?.accept("accept", narrow(root)?, port)?, "accept", false)
    }

    /// Connects to the port that `root` names, once its group accepts. All ranks call it, and get a
    /// communicator of that group followed by themselves.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// # let alone = world.split(world.rank(), 0)?;
    /// # if world.rank() == 0 {
    /// #     let port = campion::Port::open()?;
    /// #     world.send(port.name(), 1, 0)?;
    /// #     return alone.accept(0, Some(&port))?.barrier();
    /// # }
    /// let name = String::from_utf8(world.recv_vec(0, 0)?.0).unwrap();
    /// let both = alone.connect(0, &name)?;
    /// assert_eq!((both.rank(), both.size()), (1, 2));
    /// # both.barrier()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn connect(&self, root: usize, port: &str) -> Result<Self> {
        let target = || Ok((port.to_owned(), None));
        merged(self.live()?.connect("connect", narrow(root)?, target)?, "connect", true)
    }

    /// Lets the jobs of this communicator fail on their own: a death in one no longer ends the other, once
    /// every other communicator between them is dropped or disconnected too. All ranks call it. An operation
    /// that needs a dead rank then fails with [`Error::Failed`](crate::Error::Failed).
    ///
    /// ```
    /// let world = campion::launch(1)?;
    /// let all = match world.family() {
    ///     Some(family) => family.clone(),
    ///     None => world.spawn(0, &[campion::Spawn::new(std::env::current_exe().unwrap(), 1)])?,
    /// };
    /// all.disconnect()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn disconnect(&self) -> Result<()> {
        Ok(self.live()?.stop_connecting("disconnect", self.sides.as_ref())?)
    }
}
