//! This host's RDMA adapters, and how near each is. The kernel tells that without libfabric, which is slow to load.

use std::fmt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

#[derive(Debug, Clone, Default)]
pub struct Adapter {
    /// Such as `mlx5_0` or `cxi0`.
    pub name: String,
    pub has_link: bool,
    /// Such as `InfiniBand` or `Ethernet`.
    pub layer: String,
    /// In Gbit/s; 0 if the kernel does not say.
    pub rate: u32,
    pub numa_node: Option<u32>,
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).sorted()
}

fn read(file: PathBuf) -> String {
    std::fs::read_to_string(file).unwrap_or_default().trim().to_owned()
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn all(sysfs: &Path) -> Vec<Adapter> {
    let device = |folder: &Path| Adapter {
        name: name(folder),
        // It is -1 where there is only one.
        numa_node: read(folder.join("device/numa_node")).parse().ok(),
        ..Adapter::default()
    };
    let rdma = entries(sysfs.join("class/infiniband")).map(|folder| {
        let active = entries(folder.join("ports")).find(|port| read(port.join("state")).starts_with("4:"));
        let Some(port) = active else {
            return Adapter { layer: read(folder.join("ports/1/link_layer")), ..device(&folder) };
        };
        // Such as `2.5 Gb/sec (1X SDR)`.
        let rate = read(port.join("rate")).split([' ', '.']).next().and_then(|it| it.parse().ok());
        let (layer, rate) = (read(port.join("link_layer")), rate.unwrap_or_default());
        Adapter { has_link: true, layer, rate, ..device(&folder) }
    });
    let slingshot =
        |folder: PathBuf| Adapter { has_link: true, layer: "Slingshot".into(), ..device(&folder) };
    rdma.chain(entries(sysfs.join("class/cxi")).map(slingshot)).collect()
}

/// The nearest of `adapters` to the cores that this thread may run on. Ranks take equals by their `turn`.
pub fn nearest<'a>(adapters: &[&'a Adapter], sysfs: &Path, turn: usize) -> Option<&'a Adapter> {
    if adapters.len() < 2 {
        return adapters.first().copied();
    }
    let numbered = |folder: PathBuf| Some((name(&folder).strip_prefix("node")?.parse::<u32>().ok()?, folder));
    let nodes = entries(sysfs.join("devices/system/node")).filter_map(numbered).sorted().collect_vec();
    let allowed = rustix::thread::sched_getaffinity(None).unwrap_or_default();
    let cpus = (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect_vec();
    let own = nodes.iter().filter(|(_, it)| cpus.iter().any(|cpu| it.join(format!("cpu{cpu}")).exists()));
    // Each row has a column for each node, in the order of their numbers, which may have gaps.
    let rows = own.clone().map(|(_, folder)| read(folder.join("distance"))).collect_vec();
    let distance = |adapter: &&&Adapter| {
        let column = nodes.iter().position(|(node, _)| Some(*node) == adapter.numa_node);
        let entry = |row: &String| row.split(' ').nth(column?)?.parse::<u32>().ok();
        rows.iter().filter_map(entry).min().unwrap_or(u32::MAX)
    };
    let equals = adapters.iter().min_set_by_key(distance);
    // Or else the first rank of every node would take the same one.
    let start = own.map(|(node, _)| *node as usize).next().unwrap_or_default();
    Some(equals[(start + turn) % equals.len()])
}

impl fmt::Display for Adapter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let link = Some(if self.has_link { self.layer.clone() } else { "no link".to_owned() });
        let rate = (self.rate > 0).then(|| format!("{} Gbit/s", self.rate));
        let node = self.numa_node.map(|node| format!("NUMA node {node}"));
        write!(out, "{} ({})", self.name, [link, rate, node].into_iter().flatten().join(", "))
    }
}
