//! The hidden first lines that several examples in the reference share.

/// Opens an example with `world`, and a `path` with no file, which is removed at the end.
macro_rules! with_path {
    () => {
        "```
# use campion::file::{At, File, View};
# use std::io::SeekFrom;
# let world = campion::init()?;
# let folder = tempfile::tempdir().unwrap();
# let path = &folder.path().join(\"file\");"
    };
}

/// As `with_path`, and an empty `file` is open there.
macro_rules! with_file {
    () => {
        concat!(with_path!(), "\n# let file = File::create(&world, path)?;")
    };
}

/// Opens an example with a `window` of three zeros, on one rank.
macro_rules! with_window {
    () => {
        "```
# let world = campion::init()?;
# let window = campion::Window::<u64>::new(&world, 3)?;"
    };
}

/// Opens an example with a `task` in hand.
#[cfg(feature = "pool")]
macro_rules! with_task {
    () => {
        "```
# let world = campion::init()?;
# let mut pool = campion::pool::Options::new().results(true).create(&world)?;
pool.push_with_priority(5, 2, \"work\")?;
let mut task = pool.take()?.unwrap();"
    };
}
