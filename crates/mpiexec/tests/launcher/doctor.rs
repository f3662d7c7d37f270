//! `campion doctor`, on hosts that this one plays. Its findings are tested on real ones, in `tests/cluster`.

use crate::support::run;

#[test]
fn sound_hosts_have_all_their_links_measured() {
    let ran = run(
        "campion doctor -launcher fork -hosts a,b:2,A -x CAMPION_TRANSPORT=tcp -x CAMPION_TCP_INTERFACES=lo",
    );
    assert_eq!((ran.status, &*ran.err), (0, ""), "{}", ran.out);
    assert!(
        ran.out.contains("Links: 2 of 2 work") && ran.out.ends_with("No problem found.\n"),
        "{}",
        ran.out
    );
    run("campion doctor ./program").failed(2, &["runs no program"]);
}

#[test]
fn a_host_that_hangs_is_reported_with_what_it_has_said() {
    let ran = run("mkfifo stalled; campion doctor -timeout 3 -x CAMPION_OFI_LIBRARY=$PWD/stalled");
    assert_eq!(ran.status, 1);
    assert!(
        ran.out.contains("hung or died after \"subnets\"") && ran.out.contains("locked memory"),
        "{}",
        ran.out
    );
}
