use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::io::Errno;

use super::format::header;
use super::*;
use crate::task::{Body, FileId, Key, Name, NewTask, Task};

const FIRST: FileId = FileId { run: 1, slot: 0 };
const SECOND: FileId = FileId { run: 1, slot: 1 };

/// Version 1's sample, which every release must open. Its files must never be written again.
fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/journal-1")
}

fn long() -> Vec<u8> {
    (0..600).map(|index| index as u8).collect()
}

/// Root 1 has run twice, on two agents. Its child 2 is done, and 3 waits for that; root 9 has not run.
fn write_sample() -> [Vec<u8>; 2] {
    let new = |id, payload: &[u8], after: &[u64]| NewTask {
        id,
        priority: -(id as i32),
        payload: payload.to_vec().into(),
        after: after.into(),
    };
    let run = |id, name, attempt| Task {
        id,
        priority: 0,
        attempt,
        payload: (),
        inputs: Vec::new(),
        key: Key::default(),
        name,
    };
    let [mut first, mut second] = [FIRST, SECOND].map(|file| Log::begin(Vec::new(), file).unwrap());
    first.add(&new(1, b"root", &[]), false).unwrap();
    first.add(&new(9, &long(), &[]), false).unwrap();
    let stray = first.add(&new(2, b"of an attempt that did not count", &[]), true).unwrap();
    first.finish(&run(1, Name::ROOT, 1), &[stray], b"first attempt").unwrap();
    let children = [new(2, b"two", &[]), new(3, b"three", &[2])].map(|task| second.add(&task, true).unwrap());
    second.finish(&run(1, Name::ROOT, 2), &children, b"one").unwrap();
    first.finish(&run(2, children[0], 1), &[], &long()).unwrap();
    [first, second].map(|mut log| log.end().map(|()| log.out).unwrap())
}

fn bytes_of(folder: &Path, body: &Body) -> Vec<u8> {
    match body {
        Body::Inline(bytes) => bytes.to_vec(),
        Body::Filed(extent) => read(folder, *extent).unwrap(),
        Body::Held { .. } => panic!("no agent holds a journal's bytes"),
    }
}

#[test]
fn the_sample_of_version_1_opens() {
    let (run, Replay { roots, done, pending }, warning) = replay(&sample()).unwrap();
    assert_eq!((run, warning), (2, None));
    assert_eq!((0..20).filter(|&id| roots.contains(id)).collect::<Vec<_>>(), [1, 9]);
    let done: Vec<_> = done.iter().map(|(id, result)| (*id, bytes_of(&sample(), result))).collect();
    assert_eq!(done, [(1, b"one".to_vec()), (2, long())]);
    let pending =
        pending.into_iter().map(|it| (it.id, it.priority, it.after, bytes_of(&sample(), &it.payload)));
    assert_eq!(pending.collect::<Vec<_>>(), [(3, -3, vec![2], b"three".to_vec()), (9, -9, vec![], long())]);
}

#[test]
fn this_release_writes_version_1() {
    let stored = ["1-0.journal", "1-1.journal"].map(|name| std::fs::read(sample().join(name)).unwrap());
    assert_eq!(write_sample(), stored);
}

/// A flaw at any byte is reported, and costs the records from there on and no others.
#[test]
fn a_flaw_loses_only_the_tail() {
    let [first, second] = write_sample();
    let scan = |bytes: &[u8]| {
        let mut records = Records::default();
        records.scan(FIRST, bytes, bytes.len() as u64).unwrap();
        records.scan(SECOND, &second[..], second.len() as u64).unwrap();
        let [(_, FIRST, offset)] = records.flaws[..] else { panic!("the flaws are {:?}", records.flaws) };
        let Replay { done, pending, .. } = records.replay();
        (
            offset,
            done.iter().map(|&(id, _)| id).collect::<Vec<_>>(),
            pending.iter().map(|it| it.id).collect::<Vec<_>>(),
        )
    };
    let mut states = BTreeMap::new();
    for place in 0..first.len() {
        let (mut flipped, mut zeroed) = (first.clone(), first.clone());
        flipped[place] ^= 0x10;
        zeroed[place..].fill(0);
        let (offset, done, pending) = scan(&first[..place]);
        assert_eq!(scan(&flipped), (offset, done.clone(), pending.clone()));
        assert!(zeroed == first || scan(&zeroed).0 >= offset);
        states.insert(offset, (done, pending));
    }
    let (early, later) = ((vec![1], vec![2, 3]), (vec![1], vec![2, 3, 9]));
    let whole = (vec![1, 2], vec![3, 9]);
    let expected = [&early, &early, &early, &later, &later, &later, &whole];
    assert_eq!(states.values().collect::<Vec<_>>(), expected);
}

#[test]
fn a_later_version_is_refused_and_other_files_are_ignored() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["notes.txt", "0-0.journal", "01-0.journal"] {
        std::fs::write(folder.path().join(name), header(2)).unwrap();
    }
    assert_eq!(replay(folder.path()).map(|(run, _, warning)| (run, warning)).unwrap(), (1, None));
    std::fs::write(folder.path().join("1-0.journal"), header(2)).unwrap();
    assert!(replay(folder.path()).err().unwrap().to_string().contains("it has version 2"));
}

#[test]
fn a_folder_that_the_first_agent_does_not_use_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Journal::create(folder.path(), SECOND, None).err().unwrap().to_string().contains("all hosts share")
    );
}

fn is_in_use<T>(result: crate::Result<T>) -> bool {
    result.is_err_and(|error| error.to_string().contains("another pool is using it"))
}

#[test]
fn a_second_job_is_refused_until_the_last_agent_has_closed() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let first = Journal::create(folder, FIRST, Some(claim(folder).unwrap())).unwrap();
    let second = Journal::create(folder, SECOND, None).unwrap();
    first.close().unwrap();
    assert!(is_in_use(claim(folder)));
    std::thread::scope(|scope| {
        let next = scope.spawn(|| claim(folder));
        second.close().unwrap();
        next.join().unwrap().unwrap();
    });
}

#[test]
fn an_agent_that_comes_after_the_next_job_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let begin = |id| Journal::create(folder.path(), id, Some(claim(folder.path()).unwrap())).unwrap();
    begin(FIRST).close().unwrap();
    let _next = begin(FileId { run: 2, slot: 0 });
    assert!(is_in_use(Journal::create(folder.path(), SECOND, None)));
}

#[test]
fn a_file_system_without_locks_will_do() {
    for errno in [Errno::NOLCK, Errno::NOSYS, Errno::OPNOTSUPP] {
        claim::acquire(|| Err(errno)).unwrap();
    }
}

#[test]
fn each_flaw_is_warned_of_once() {
    let (folder, [first, second]) = (tempfile::tempdir().unwrap(), write_sample());
    let warning = || replay(folder.path()).unwrap().2;
    for (name, bytes) in
        [("1-0.journal", &first[..200]), ("1-1.journal", &second[..90]), ("1-0.journal", &first[..20])]
    {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        assert!(warning().unwrap().contains(&format!("{name} is cut short")));
        assert_eq!(warning(), None);
    }
}

/// The test runs itself as the other job, which lasts until it is killed or its input ends.
#[test]
fn a_kill_frees_the_folder() {
    if let Some(folder) = std::env::var_os("POOL_CLAIMED_FOLDER") {
        let _claim = claim(folder.as_ref()).unwrap();
        eprintln!("claimed");
        return std::io::stdin().lines().for_each(drop);
    }
    let folder = tempfile::tempdir().unwrap();
    let mut job = Command::new(std::env::current_exe().unwrap());
    job.args(["a_kill_frees_the_folder", "--nocapture"]).env("POOL_CLAIMED_FOLDER", folder.path());
    let mut job = job.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(job.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap(), "claimed");
    assert!(is_in_use(claim(folder.path())));
    job.kill().unwrap();
    job.wait().unwrap();
    claim(folder.path()).unwrap();
}
