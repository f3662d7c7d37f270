//! Choosing among hardware providers and adapters, on a mock of libfabric and of the kernel's files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use campion_transport::network::{Choice, Options};
use campion_transport::{SPAN_LIMIT, TICKET_LIMIT};

use crate::rig::{Book, Node, id, job_with, pattern, run, spans};

/// A host with four NUMA nodes on two sockets. All real cores are in node 2.
struct Host(PathBuf);

/// Runs the calling test in a process of its own, since providers are steered by the environment.
fn on_mock(variables: &[(&str, &str)], test: impl FnOnce(Host)) {
    if let Some(folder) = std::env::var_os("MOCK_FOLDER") {
        return test(Host(folder.into()));
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name.replace(':', "-"));
    let _ = fs::remove_dir_all(&folder);
    for (node, distances) in [(0, "10 12 32 32"), (1, "12 10 32 32"), (2, "32 32 10 12"), (8, "32 32 12 10")]
    {
        write(folder.join(format!("devices/system/node/node{node}/distance")), distances);
    }
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    for cpu in (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
        write(folder.join(format!("devices/system/node/node2/cpu{cpu}")), "");
    }
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/networks/mock_libfabric.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-w", source, "-ldl", "-o"]).arg(folder.join("mock.so"));
    assert!(compiler.status().unwrap().success());
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", &name]).env_clear().envs(variables.iter().copied());
    child.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    let output = child.env("MOCK_FOLDER", &folder).env("MOCK_LOG", folder.join("log")).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

fn write(file: PathBuf, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, format!("{text}\n")).unwrap();
}

impl Host {
    fn add(&self, name: &str, layer: &str, rate: u32, node: i32) {
        let class = if name.starts_with("cxi") { "cxi" } else { "infiniband" };
        let folder = self.0.join("class").join(class).join(name);
        write(folder.join("device/numa_node"), &node.to_string());
        write(folder.join("ports/1/state"), if rate > 0 { "4: ACTIVE" } else { "1: DOWN" });
        write(folder.join("ports/1/link_layer"), layer);
        write(folder.join("ports/1/rate"), &format!("{rate} Gb/sec (4X HDR)"));
    }

    fn options(&self) -> Options {
        let library = self.0.join("mock.so").display().to_string();
        let interfaces = "127.0.0.1".to_owned();
        Options { library, interfaces, sysfs: self.0.clone(), ..Options::from_settings(false) }
    }

    /// The mock's last line.
    fn opened(&self) -> String {
        fs::read_to_string(self.0.join("log")).unwrap().lines().last().unwrap().to_owned()
    }

    /// The domain of each of the first ranks.
    fn domains(&self, options: &Options, ranks: usize) -> Vec<String> {
        let domain = |turn| {
            open(&Options { turn, ..options.clone() }).unwrap();
            self.opened().split(' ').next().unwrap().to_owned()
        };
        (0..ranks).map(domain).collect()
    }
}

fn open(options: &Options) -> Result<Node, String> {
    Node::open(options, false, id(0), &Book::default())
}

/// Two ranks pass the longest frame and a fetch, and have nothing to warn of.
fn talk(options: &Options, provider: &str) {
    let book = Book::default();
    let node = |rank| Node::open(&Options { turn: rank as usize, ..options.clone() }, false, id(rank), &book);
    let mut nodes = [0, 1].map(|rank| node(rank).unwrap());
    book.lock().unwrap().extend(nodes.iter().map(|node| (node.id, node.contact())));
    let frame = pattern(1, nodes[0].net.frame_limit());
    nodes[0].send(id(1), &frame);
    nodes[1].send(id(0), &frame);
    run(&mut nodes, |nodes| nodes.iter().all(|node| node.frames.len() == 1 || !node.lost.is_empty()));
    assert!(nodes.iter().all(|node| node.lost.is_empty() && node.frames[0].1 == frame));
    let (mut source, mut target) = (pattern(2, 100_000), vec![0; 100_000]);
    // SAFETY: the buffers outlive all polling.
    unsafe {
        let ticket = nodes[0].net.expose(id(1), 7, &spans(&mut source, &[1000; SPAN_LIMIT - 1])).unwrap();
        assert!(ticket.len() <= TICKET_LIMIT);
        assert!(nodes[1].net.fetch(id(0), &ticket, 7, &spans(&mut target, &[])));
    }
    run(&mut nodes, |nodes| nodes[1].fetched.len() == 1);
    assert!(source == target);
    for node in nodes {
        assert_eq!(node.net.name(), format!("ofi ({provider})"));
        assert_eq!(node.warnings.try_recv().ok(), None);
    }
}

const VERBS: (&str, &str) = ("MOCK_PROVIDER", "verbs;ofi_rxm");
const EFA: [(&str, &str); 2] = [("MOCK_PROVIDER", "efa"), ("MOCK_DOMAINS", "rdmap16s27")];

#[test]
fn efa_is_opened_with_its_cache() {
    on_mock(&EFA, |host| {
        host.add("rdmap16s27", "Unknown", 100, -1);
        talk(&host.options(), "efa");
        assert_eq!(host.opened(), "rdmap16s27-rdm efa cache=1 universe=unset");
    });
}

#[test]
fn an_endpoint_that_cannot_send_a_whole_packet_is_passed_over() {
    on_mock(&[EFA[0], EFA[1], ("MOCK_FAULT", "monitor")], |host| {
        host.add("rdmap16s27", "Unknown", 100, -1);
        talk(&host.options(), "efa");
        assert_eq!(host.opened(), "rdmap16s27-rdm efa cache=0 universe=unset");
    });
}

#[test]
fn opx_is_chosen_with_a_key_for_the_job() {
    on_mock(&[("MOCK_PROVIDER", "opx"), ("MOCK_DOMAINS", "hfi1_0"), ("FI_PSM2_UUID", "mine")], |host| {
        host.add("hfi1_0", "InfiniBand", 100, 0);
        let options = host.options().among(2, 0, &[1; 32]);
        talk(&options, "opx");
        assert_eq!(u128::from_str_radix(&std::env::var("FI_OPX_UUID").unwrap(), 16), Ok(options.job_key));
        assert_ne!(options.job_key, host.options().among(2, 0, &[2; 32]).job_key);
        assert_eq!(std::env::var("FI_PSM2_UUID").unwrap(), "mine");
    });
}

#[test]
fn ucx_is_chosen_where_verbs_offers_nothing_and_is_read_with_raw_keys() {
    on_mock(&[("MOCK_PROVIDER", "ucx"), ("MOCK_DOMAINS", "ucx")], |host| {
        host.add("mlx5_0", "InfiniBand", 200, 0);
        talk(&host.options(), "ucx");
        let survivor = open(&Options { survive: true, ..host.options() }).unwrap();
        assert!(survivor.warnings.try_recv().unwrap().starts_with("using TCP, not mlx5_0"));
    });
}

#[test]
fn nothing_is_injected_on_ucx_for_a_peer_that_has_exited() {
    on_mock(&[("MOCK_PROVIDER", "ucx"), ("MOCK_DOMAINS", "ucx"), ("MOCK_FAULT", "inject")], |host| {
        host.add("mlx5_0", "InfiniBand", 200, 0);
        let mut nodes = job_with::<2>(&host.options());
        assert_eq!(nodes[0].net.name(), "ofi (ucx)");
        nodes[0].send(id(1), b"there");
        run(&mut nodes, |nodes| nodes[1].frames.len() == 1);
        nodes[0].net.note_exit(id(1));
        run(&mut nodes[..1], |nodes| nodes[0].lost.len() == 1);
    });
}

#[test]
fn a_large_job_sets_the_universe_before_libfabric_reads_it() {
    on_mock(&[VERBS, ("MOCK_DOMAINS", "mlx5_0@127.0.0.1")], |host| {
        host.add("mlx5_0", "InfiniBand", 200, 0);
        open(&host.options().among(3000, 0, &[1; 32])).unwrap();
        assert_eq!(host.opened(), "mlx5_0 fabric cache=0 universe=3000");
    });
}

#[test]
fn ranks_spread_over_the_nearest_adapters_of_one_network() {
    let domains = "mlx5_0@127.0.0.2 mlx5_1@127.0.0.3 mlx5_10@127.0.0.4 mlx5_2@127.0.0.5 mlx5_3@127.0.0.6 \
                   mlx5_4@127.0.0.7 mlx5_5@192.0.2.1";
    on_mock(&[VERBS, ("MOCK_DOMAINS", domains)], |host| {
        host.add("mlx5_1", "InfiniBand", 200, 0);
        host.add("mlx5_10", "InfiniBand", 200, 8);
        host.add("mlx5_2", "InfiniBand", 200, 8);
        // Each of these is nearer, but is of another kind, slower, down, or on another subnet.
        host.add("mlx5_0", "Ethernet", 200, 2);
        host.add("mlx5_3", "InfiniBand", 100, 2);
        host.add("mlx5_4", "InfiniBand", 0, 2);
        host.add("mlx5_5", "InfiniBand", 200, 2);
        assert_eq!(host.domains(&host.options(), 3), ["mlx5_10", "mlx5_2", "mlx5_10"]);
        talk(&host.options(), "verbs;ofi_rxm");

        let named =
            |adapters: &str| Options { adapters: adapters.into(), choice: Choice::Ofi, ..host.options() };
        assert_eq!(host.domains(&named("mlx5_1, MLX5_5"), 2), ["mlx5_5", "mlx5_5"]);
        let error = open(&named("mlx5_4")).err().unwrap();
        assert!(
            error.contains("names no adapter with a link") && error.contains("mlx5_4 (no link"),
            "{error}"
        );
    });
}

#[test]
fn slingshot_keeps_to_the_adapters_of_its_step_and_names_another_vni() {
    let step = [("SLINGSHOT_DEVICES", "cxi1,cxi2"), ("SLINGSHOT_VNIS", "1030,1025")];
    on_mock(&[("MOCK_PROVIDER", "cxi"), ("MOCK_DOMAINS", "cxi0 cxi1 cxi2"), step[0], step[1]], |host| {
        [("cxi0", 2), ("cxi1", 0), ("cxi2", 1)]
            .into_iter()
            .for_each(|(name, node)| host.add(name, "", 1, node));
        assert_eq!(host.domains(&host.options(), 2), ["cxi1", "cxi2"]);
        talk(&host.options(), "cxi");

        let book = Book::default();
        let mut nodes = [(0, "1030,1025"), (1, "1031,1025")].map(|(rank, vnis)| {
            // SAFETY: this process runs no other test.
            unsafe { std::env::set_var("SLINGSHOT_VNIS", vnis) };
            Node::open(&host.options(), false, id(rank), &book).unwrap()
        });
        book.lock().unwrap().extend(nodes.iter().map(|node| (node.id, node.contact())));
        nodes[0].send(id(1), b"there");
        nodes[1].send(id(0), b"back");
        run(&mut nodes, |nodes| nodes.iter().all(|node| node.frames.len() == 1));
        let warning = nodes[0].warnings.try_recv().unwrap();
        assert!(
            warning.contains("SLINGSHOT_VNIS=1030") && warning.contains("SLINGSHOT_VNIS=1031"),
            "{warning}"
        );
    });
}

#[test]
fn an_adapter_that_fails_is_never_left_for_tcp_in_silence() {
    on_mock(&[VERBS, ("MOCK_DOMAINS", "mlx5_0@127.0.0.1"), ("MOCK_FAULT", "domain")], |host| {
        let forced = Options { choice: Choice::Ofi, ..host.options() };
        host.add("mlx5_0", "InfiniBand", 200, 0);
        let reason = "verbs;ofi_rxm on mlx5_0 fails in fi_domain: Cannot allocate memory";
        let error = open(&forced).err().unwrap();
        assert!(error.contains(reason), "{error}");
        let warning = open(&host.options()).unwrap().warnings.try_recv().unwrap();
        assert!(warning.starts_with("using TCP, not mlx5_0") && warning.contains(reason), "{warning}");
        talk(&Options { provider: "tcp;ofi_rxm".into(), ..forced }, "tcp;ofi_rxm");
    });
}

#[test]
fn an_endpoint_that_registers_nothing_is_left_for_tcp_with_a_warning() {
    on_mock(&[("MOCK_PROVIDER", "ucx"), ("MOCK_DOMAINS", "ucx"), ("MOCK_FAULT", "memory")], |host| {
        host.add("mlx5_0", "InfiniBand", 200, 0);
        let node = open(&host.options()).unwrap();
        let warning = node.warnings.try_recv().unwrap();
        assert!(
            warning.starts_with("using TCP, not mlx5_0") && warning.contains("registers no memory"),
            "{warning}"
        );
        assert_eq!(node.net.name(), "tcp");
    });
}

#[test]
fn a_failed_completion_queue_is_named_and_not_taken_for_silence() {
    on_mock(&[VERBS, ("MOCK_DOMAINS", "mlx5_0@127.0.0.1"), ("MOCK_FAULT", "queue")], |host| {
        host.add("mlx5_0", "InfiniBand", 200, 0);
        let mut nodes: [Node; 2] = job_with(&host.options());
        nodes[0].send(id(1), b"there");
        run(&mut nodes, |nodes| !nodes[0].lost.is_empty());
        assert!(nodes[0].lost[0].1.contains("mlx5_0 reports: Input/output error"), "{:?}", nodes[0].lost);
    });
}

#[test]
fn psm3_over_sockets_does_not_pass_for_the_adapter() {
    on_mock(&[("MOCK_PROVIDER", "psm3"), ("MOCK_DOMAINS", "autoselect_one:eth0;eth1 eth0 eth1")], |host| {
        let forced = Options { choice: Choice::Ofi, ..host.options() };
        host.add("irdma0", "Ethernet", 100, 0);
        let error = open(&forced).err().unwrap();
        assert!(error.contains("RDMA on irdma0 (Ethernet, 100 Gbit/s, NUMA node 0)"), "{error}");
        talk(&Options { provider: "psm3".into(), ..forced }, "psm3");
    });
}
