//! A progress callback, on a thread of its own so that it may take as long as it likes.

use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use crate::threads::spawn;
use crate::{Progress, Result};

pub struct Watcher {
    sender: Sender<Progress>,
    thread: JoinHandle<()>,
}

impl Watcher {
    /// A slow callback skips to the latest news.
    pub fn start(mut callback: impl FnMut(Progress) + Send + 'static) -> Result<Self> {
        let (sender, news) = mpsc::channel();
        let watch = move || news.iter().for_each(|first| callback(news.try_iter().last().unwrap_or(first)));
        Ok(Self { sender, thread: spawn("campion-watcher", watch)? })
    }

    /// A callback that has panicked is not called again, and the pool goes on.
    pub fn show(&self, progress: Progress) {
        let _ = self.sender.send(progress);
    }

    /// Returns once the callback has seen the latest news.
    pub fn finish(self) {
        drop(self.sender);
        let _ = self.thread.join();
    }
}
