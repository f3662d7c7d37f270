//! The table of requests, by itself.

#![allow(dead_code, unused_imports, unused_macros)]

#[macro_use]
#[path = "../src/deref.rs"]
mod deref;
#[macro_use]
#[path = "../src/error.rs"]
mod error;
#[path = "../src/ids.rs"]
mod ids;
#[path = "../src/matching/mod.rs"]
mod matching;
#[path = "../src/prelude.rs"]
mod prelude;
#[path = "../src/request/mod.rs"]
mod request;
#[path = "../src/status.rs"]
mod status;

use prelude::*;
use request::*;

#[test]
fn an_id_finds_its_own_request_or_none_however_the_table_grows() {
    let (mut requests, mut live, mut stale) = (Requests::new(5), Vec::new(), Vec::new());
    for number in 0..if cfg!(miri) { 60 } else { 2000 } {
        let slot = requests.start(Work::External, &Posting::default());
        slot.status.len = number;
        live.push((slot.id(), number));
        if number % 3 != 0 {
            let (id, number) = live.swap_remove(number * 7 % live.len());
            requests.finish(id);
            assert_eq!(requests.take(id).into_result().unwrap().len, number);
            stale.push(id);
        }
        assert!(live.iter().all(|&(id, len)| id.lane() == 5 && requests.get(id).unwrap().status.len == len));
        assert!(stale.iter().all(|&id| requests.get(id).is_none()));
    }
    assert_eq!(requests.take(stale[0]).error.unwrap().class(), Class::Request);
}
