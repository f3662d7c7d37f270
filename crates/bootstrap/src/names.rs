//! Published names that separate jobs can share: a symbolic link for each, which is made and read
//! in one step, also over NFS.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Job;
use crate::control::{Answer, Question};
use crate::error::{Context, Result};
use crate::seal::keyed_hash;

impl Job {
    /// Puts a question to the launcher, or to the folder of names if it is about one and that is set.
    pub fn ask(&self, question: Question) -> Result<Answer> {
        let folder = PathBuf::from(settings::NAME_FOLDER.text());
        let answer = match &question {
            _ if folder.as_os_str().is_empty() => return self.launcher.ask(question),
            Question::Spawn(_)
            | Question::IsStarting { .. }
            | Question::Connection { .. }
            | Question::Echo => {
                return self.launcher.ask(question);
            }
            Question::Publish { service, port } => publish(&folder, service, port),
            Question::Lookup { service } => lookup(&folder, service),
            Question::Unpublish { service, port } => lookup(&folder, service).and_then(|found| match found {
                Answer::Port(known) if known == *port => {
                    std::fs::remove_file(link(&folder, service)).map(|()| Answer::Yes)
                }
                Answer::Port(_) => Ok(Answer::other_port(service)),
                refusal => Ok(refusal),
            }),
        };
        answer.context(&format!("cannot use {}={}", settings::NAME_FOLDER.name, folder.display()))
    }
}

/// A name can be any text, so it is not the file's.
fn link(folder: &Path, service: &str) -> PathBuf {
    folder.join(hex::encode(&keyed_hash(b"service", service.as_bytes())[..16]))
}

fn publish(folder: &Path, service: &str, port: &str) -> std::io::Result<Answer> {
    use std::os::unix::fs::DirBuilderExt;
    // Whoever can read a port's name can connect to it.
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let link = link(folder, service);
    match std::os::unix::fs::symlink(port, &link) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Answer::Refused(format!(
            "{service:?} is published already; if its job has ended, remove {}",
            link.display()
        ))),
        made => made.map(|()| Answer::Yes),
    }
}

fn lookup(folder: &Path, service: &str) -> std::io::Result<Answer> {
    match std::fs::read_link(link(folder, service)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Answer::unpublished(service)),
        found => found.map(|port| Answer::Port(port.to_string_lossy().into_owned())),
    }
}
