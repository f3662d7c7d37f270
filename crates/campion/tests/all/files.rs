use std::io::{ErrorKind, SeekFrom};
use std::path::{Path, PathBuf};

use campion::file::{At, File, View};
use campion::{Comm, Error, Result, op};

fn scratch(world: &Comm) -> Result<PathBuf> {
    let id = world.allreduce(std::process::id(), op::max)?;
    Ok(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("file-{id}")))
}

fn temporary(world: &Comm, path: &Path) -> Result<File> {
    File::options().read(true).write(true).create(true).delete_on_close(true).open(world, path)
}

#[campion::test(ranks = 3)]
fn columns_make_a_table(world: &Comm) -> Result<()> {
    let (path, rank) = (scratch(world)?, world.rank() as u8);
    let file = temporary(world, &path)?;
    file.set_view(&View::subarray::<u8>(&[2, 3], &[2, 1], &[0, world.rank()])?.starting_at(1))?;
    file.write_all(At::Own, &[rank, 10 + rank])?;
    file.iwrite_all(At::Own, vec![20 + rank])?.wait()?;
    file.sync()?;
    assert_eq!(std::fs::read(&path).unwrap(), [0, 0, 1, 2, 10, 11, 12, 20, 21, 22]);
    assert_eq!(file.iread_all(1, vec![0u8; 9])?.wait()?, [10 + rank, 20 + rank]);
    file.close()?;
    assert!(!path.exists());
    Ok(())
}

#[derive(Debug, Clone, Copy, Default, PartialEq, campion::Data)]
struct Record {
    kind: u8,
    value: f64,
}

#[campion::test(ranks = 2)]
fn records_go_in_rank_order_without_padding(world: &Comm) -> Result<()> {
    let file = temporary(world, &scratch(world)?)?;
    let record = |rank: usize| Record { kind: rank as u8, value: 0.5 };
    file.set_view(&View::of::<Record>())?;
    file.write_all(At::Shared, &[record(world.rank())])?;
    file.sync()?;
    assert_eq!((file.size()?, file.shared_position()?), (18, 2));
    let mut found = [Record::default(); 3];
    file.seek(SeekFrom::End(-2))?;
    assert_eq!(file.read(At::Own, &mut found)?, 2);
    assert_eq!(found, [record(0), record(1), Record::default()]);
    file.close()
}

#[campion::test(ranks = 2)]
fn failures_have_a_kind_on_every_rank(world: &Comm) -> Result<()> {
    let absent = File::open(world, scratch(world)?);
    assert!(matches!(absent, Err(Error::Io { kind: ErrorKind::NotFound, .. })));
    let full = File::options().write(true).hint("cb_nodes", "1").open(world, "/dev/full")?;
    full.set_view(&View::blocks::<u32>(Some(world.rank()..world.rank() + 1), 2)?)?;
    assert!(matches!(full.write_all(0, &[7u32; 100]), Err(Error::Io { kind: ErrorKind::StorageFull, .. })));
    full.close()
}
