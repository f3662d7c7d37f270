//! Every `CAMPION_*` setting, declared and documented once.
#![forbid(unsafe_code)]

mod patience;
mod setting;
mod spelling;
mod terms;

pub use patience::{host_timeout, warning_delay};
pub use setting::{Kind, Setting, is_on};
pub use spelling::{misspellings, nearest};
pub use terms::{AGREED, Terms};

macro_rules! declare {
    ($($id:ident: $kind:expr, $default:literal, $about:literal;)*) => {
        $(
            #[doc = $about]
            pub static $id: Setting = Setting {
                name: concat!("CAMPION_", stringify!($id)),
                kind: $kind,
                default: $default,
                about: $about,
            };
        )*
        /// All settings, in the order of the manual.
        pub static ALL: &[&Setting] = &[$(&$id),*];
    };
}

declare! {
    TRANSPORT: Kind::Choice(&["auto", "tcp", "ofi"]), "auto",
        "`auto` uses shared memory inside a host and the best network between hosts. `tcp` or `ofi` forces that transport between all ranks.";
    TCP_INTERFACES: Kind::Text, "",
        "The interfaces that TCP may use, best first: names, addresses or subnets, such as `ib0,10.1.0.0/16`. By default all are tried.";
    TRUST: Kind::Choice(&["loopback", "network", "nothing"]), "loopback",
        "Where sockets need no encryption: on `loopback` and Unix sockets, on the whole `network`, or `nothing`. A connection is encrypted unless both its ends trust it.";
    CONNECT_TIMEOUT: Kind::Number, "8",
        "Seconds that another host may take to pick up at one of its addresses, before it is called again.";
    HOST_TIMEOUT: Kind::Number, "1800",
        "Seconds of silence after which a host counts as dead or cut off. Under `--survive` the default is 10.";
    OFI_PROVIDER: Kind::Text, "",
        "The libfabric provider, such as `verbs;ofi_rxm`. By default it is the best one found.";
    OFI_ADAPTERS: Kind::Text, "",
        "RDMA adapters that all reach each other, such as `mlx5_0,mlx5_2`; each rank takes the nearest. By default they are those on the fastest network.";
    OFI_LIBRARY: Kind::Text, "libfabric.so.1",
        "The name or path of the libfabric library to load.";
    OFI_ATOMICS: Kind::Choice(&["auto", "on", "off"]), "auto",
        "Whether windows use libfabric's atomics. By default they do where the adapter does them. `on` takes a provider's emulation too, and turns off its cache of registrations.";
    OFI_STRICT: Kind::Switch, "0",
        "For testing: makes a software provider demand what InfiniBand demands, with very short queues.";
    CHECK: Kind::Switch, "0",
        "Looks for mistakes in the program's use of MPI, as `mpiexec --check` does.";
    CHECK_SUPPRESSIONS: Kind::Text, "",
        "A file that lists the findings which check mode leaves out, by kind and by library, function or source file.";
    CHECK_SEED: Kind::Number, "0",
        "In check mode, any number but 0 decides which sender each receive from any source takes.";
    TRACE_MEMORY: Kind::Number, "16M",
        "The memory in which each rank keeps events for `mpiexec --trace`. When it is full, those from the middle of the run are dropped.";
    BACKTRACE: Kind::Switch, "1",
        "Shows where a rank has crashed. With `0` the library installs no signal handler.";
    DEADLOCK: Kind::Choice(&["end", "warn", "off"]), "end",
        "What a proven deadlock does: `end` the job with a report, only `warn`, or nothing. `off` also silences the warning of a possible one.";
    DEADLOCK_QUIET_SECONDS: Kind::Number, "10",
        "How long every rank must wait, with nothing happening, for the warning of a deadlock that cannot be proven.";
    LONG_WAIT_SECONDS: Kind::Number, "300",
        "How long `MPI_Finalize` waits for a connected job of another launcher before it says so.";
    SURVIVE: Kind::Switch, "0",
        "Lets the other ranks go on when one dies, as `mpiexec --survive` does.";
    FINALIZE: Kind::Choice(&["wait", "leave"]), "wait",
        "Whether `MPI_Finalize` will `wait` until all connected processes have reached it or died, or lets its process `leave` at once.";
    ALONE: Kind::Switch, "0",
        "Makes each process a job of one, whatever launcher started it.";
    PMIX_LIBRARY: Kind::Text, "",
        "The name or path of libpmix, for launchers that use PMIx. By default it is the launcher's own copy, or else `libpmix.so.2`.";
    REMOTE_PEERS: Kind::Switch, "0",
        "Lets a job on one host connect to, accept or spawn processes on other hosts, for which it opens TCP ports. `mpiexec` sets it when it is given several hosts.";
    ACCEPT_TIMEOUT: Kind::Number, "180",
        "Seconds that `MPI_Comm_connect` waits for the port's owner to accept.";
    NAME_FOLDER: Kind::Text, "",
        "A folder for the names of `MPI_Publish_name`, so that separate jobs share them. By default a name is known to one `mpiexec` and the jobs that it spawns.";
    REDIRECT: Kind::Switch, "1",
        "Lets `mpiexec` have programs load Campion in place of a library that their RPATH points at.";
    SSH: Kind::Text, "ssh",
        "The command, with any options, by which `mpiexec` reaches other hosts. Setting it also replaces a scheduler's `srun`, `blaunch` or `qrsh`.";
    START_TIMEOUT: Kind::Number, "1800",
        "Seconds that a host may take to start its agent.";
    GRACE_SECONDS: Kind::Number, "60",
        "How long ranks have to end after `mpiexec` has passed on `SIGTERM` or Ctrl-C. In a scheduler's allocation they have no limit unless this is set. Also how long the processes that ranks leave behind may work.";
    SHARE_CORES: Kind::Switch, "1",
        "Lets `mpiexec` bind each rank to a share of its host's cores. `0` makes `--bind-to none` the default.";
    SINGLE_COPY: Kind::Switch, "1",
        "Lets ranks on one host copy large messages straight between their buffers, where the kernel allows it.";
    WAY: Kind::Choice(&["auto", "inline", "buffered", "pipelined", "direct"]), "auto",
        "Sends every message to another process one way, as far as its transport and buffers allow. `campion info` shows what `auto` does.";
    SPIN_MICROSECONDS: Kind::Number, "1000",
        "How long a waiting rank that has a core to itself polls before it sleeps.";
    INITIAL_ERRHANDLER: Kind::Choice(&["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"]), "mpi_errors_are_fatal",
        "The error handler of a C or Fortran program until it sets another, and outside `MPI_Init` and `MPI_Finalize`.";
    MEMORY_ALLOC_KINDS: Kind::Text, "mpi,system",
        "The kinds of memory that the program asks MPI to support, where a session's info names none.";
    UNEXPECTED_BUDGET: Kind::Number, "48M",
        "The memory that a rank gives to messages that came before their receive. Past it, their senders are slowed.";
    TERMINAL: Kind::Switch, "0",
        "`mpiexec` sets this when its standard error is a terminal, which a rank cannot tell from its own pipe.";
    POOL_MEMORY: Kind::Number, "256M",
        "Bytes of payloads that an agent of a task pool keeps in memory, unless the program says otherwise.";
    POOL_FOLDER: Kind::Text, "",
        "The local folder to which an agent spills payloads, unless the program names one. By default it is `TMPDIR` or `/tmp`.";
    HELPER_THREAD: Kind::Switch, "1",
        "Lets a thread that otherwise sleeps advance transfers, collectives and windows while the program computes.";
    PROGRESS_THREAD: Kind::Switch, "0",
        "Starts a thread that polls, and that also runs the program's own operations and reductions while it computes.";
}

/// Refuses the first setting whose value makes no sense.
pub fn check_all() -> Result<(), String> {
    ALL.iter().try_for_each(|setting| setting.check())
}
