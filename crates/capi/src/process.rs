//! What there is one of in a process: the engine, and the thread level of `MPI_Init`.

use crate::lock;
use crate::prelude::*;
use engine::Engine;
use std::sync::{Arc, Mutex, OnceLock};

static ENGINE: OnceLock<Arc<Engine>> = OnceLock::new();
pub(crate) static WORLD_LEVEL: OnceLock<ThreadLevel> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

impl ThreadLevel {
    const ALL: [Self; 4] = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];

    pub fn value(self) -> c_int {
        [ABI.MPI_THREAD_SINGLE, ABI.MPI_THREAD_FUNNELED, ABI.MPI_THREAD_SERIALIZED, ABI.MPI_THREAD_MULTIPLE]
            [self as usize]
    }

    pub fn name(self) -> &'static str {
        ["MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"]
            [self as usize]
    }

    /// The least level that gives what is required, or else the highest.
    pub fn at_least(required: c_int) -> Self {
        Self::ALL.into_iter().find(|level| level.value() >= required).unwrap_or(Self::Multiple)
    }

    pub fn named(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name.trim())) {
            Some(level) => Ok(level),
            None => fail!(
                Arg,
                "thread_level is {name:?}; set it to one of {}",
                Self::ALL.map(Self::name).join(", ")
            ),
        }
    }
}

#[cold]
pub(crate) fn not_initialized() -> Error {
    Error::new(Class::Other, "MPI is not initialized; call MPI_Init first")
}

/// The engine, once any session has been opened.
#[inline]
pub fn engine() -> Result<&'static Arc<Engine>> {
    ENGINE.get().ok_or_else(not_initialized)
}

/// The engine, which joins the job when it is first needed.
pub(crate) fn start() -> Result<&'static Arc<Engine>> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&STARTING);
    if ENGINE.get().is_none() {
        let joined = Engine::join()?;
        ENGINE.get_or_init(|| joined);
        crate::attention::review();
    }
    engine()
}

const STORY_LIMIT: std::time::Duration = std::time::Duration::from_secs(10);

/// Ends the whole job, and says where the program is.
pub fn abort(code: c_int, message: &str) -> ! {
    // Finding the line needs Python's GIL and much memory, and the caller may be the handler of a crash.
    let plain = message.to_owned();
    _ = std::thread::Builder::new().spawn(move || {
        std::thread::sleep(STORY_LIMIT);
        end_job(code, &plain)
    });
    match engine::Stack::here().story() {
        story if story.is_empty() => end_job(code, message),
        story => end_job(code, &format!("{message}\ncalled{story}").replace('\n', "\n    ")),
    }
}

fn end_job(code: c_int, message: &str) -> ! {
    match ENGINE.get() {
        Some(engine) => engine.job().launcher.abort(code, message),
        None => bootstrap::die(code, message),
    }
}
