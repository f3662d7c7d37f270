//! The biased lock on real threads, with the kernel's own fence.

#[allow(dead_code)]
#[path = "../src/lane/lock.rs"]
mod lock;
#[path = "../src/sync.rs"]
mod sync;

use lock::{BiasedLock, Purpose};

fn add(lock: &BiasedLock<u64>, times: u32) {
    for _ in 0..times {
        let mut guard = lock.lock(Purpose::Operation);
        *guard = std::hint::black_box(*guard) + 1;
    }
}

#[test]
fn no_increment_is_lost_while_the_bias_moves() {
    for _ in 0..200 {
        let lock = BiasedLock::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| add(&lock, 2000));
            scope.spawn(|| add(&lock, 2000));
            add(&lock, 2000);
        });
        assert_eq!(*lock.lock(Purpose::Other), 6000);
    }
}

#[test]
fn a_thread_earns_the_bias_by_operations_and_not_by_polling() {
    let lock = BiasedLock::new(0);
    let has_bias = || lock.lock(Purpose::Other).is_biased();
    let kernel_allows = has_bias();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!((0..1000).all(|_| !has_bias()));
            add(&lock, 1000);
            assert_eq!(has_bias(), kernel_allows);
        });
    });
    assert!(!has_bias() && lock.is_shared());
}
