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

#[test]
fn a_fabric_that_cannot_register_is_measured_and_one_that_damages_bytes_is_named() {
    let mock = concat!(env!("CARGO_MANIFEST_DIR"), "/../transport/tests/networks/mock_libfabric.c");
    let with = |fault| {
        run(&format!(
            "cc -shared -fPIC -w '{mock}' -ldl -o mock.so; export MOCK_PROVIDER=ucx MOCK_DOMAINS=ucx MOCK_LOG=/dev/null \
             MOCK_FAULT={fault} CAMPION_TRANSPORT=ofi CAMPION_OFI_PROVIDER=ucx CAMPION_OFI_LIBRARY=$PWD/mock.so
             campion doctor -launcher fork -hosts a,b"
        ))
    };
    for (fault, links, finding) in [
        ("register", "2 of 2 work", "a, b: libfabric cannot register a buffer"),
        ("damage", "0 of 2 work", "bytes arrive damaged"),
    ] {
        let ran = with(fault);
        assert!(ran.status == 1 && ran.out.contains(links) && ran.out.contains(finding), "{}", ran.out);
    }
}

#[test]
fn a_host_whose_login_changes_the_transport_is_named_and_stops_no_other() {
    let ran = run(r#"echo '[ $1 = c ] && CAMPION_TRANSPORT=ofi; exec $2 $3' >login
        export CAMPION_TRANSPORT=tcp CAMPION_TCP_INTERFACES=lo CAMPION_HOST_TIMEOUT=4
        campion doctor -genvnone -launcher-exec 'sh login' -hosts a,b,c"#);
    let findings =
        ["Links: 2 of 6 work", "c: transport is ofi (tcp;ofi_rxm), and elsewhere tcp", "c: none of its"];
    assert!(ran.status == 1 && findings.iter().all(|it| ran.out.contains(it)), "{}", ran.out);
}
