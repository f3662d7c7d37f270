//! Which of its host's GPUs a rank sees, as if srun had started it.

use serde::{Deserialize, Serialize};

/// The variables in which a scheduler lists a host's GPUs.
pub const GPU_LISTS: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum GpuBinding {
    /// From `-gpus-per-proc`, which holds also where no scheduler has listed the GPUs.
    Asked(u16),
    PerRank(u16),
    RanksPerGpu(u16),
    /// A mask of GPUs for so many ranks, then the next.
    Masks(Vec<(u64, u16)>),
}

impl GpuBinding {
    /// What the allocation's variables ask for. `None` leaves each rank all.
    pub fn find(var: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let of_gpus =
            |list: String| list.split('+').find_map(|item| Some(item.split_once("gpu:")?.1.to_owned()));
        if let Some(asked) = var("SLURM_GPU_BIND").or_else(|| of_gpus(var("SLURM_TRES_BIND")?)) {
            return Self::parse(&asked);
        }
        if let Some(types) = var("SLURM_GPUS_PER_TASK") {
            let add = |sum: u16, item: &str| sum.checked_add(count(item.rsplit(':').next()?)?);
            return types.split(',').try_fold(0, add).map(Self::PerRank);
        }
        count(&var("SLURM_NTASKS_PER_GPU")?).map(Self::RanksPerGpu)
    }

    fn parse(text: &str) -> Option<Self> {
        let (kind, value) = text.trim_start_matches("verbose,").split_once(':')?;
        let masks = |mask: fn(&str) -> Option<u64>| {
            let run = |item: &str| {
                let (gpus, ranks) = item.split_once('*').unwrap_or((item, "1"));
                Some((mask(gpus)?, count(ranks)?))
            };
            value.split(',').map(run).collect::<Option<_>>().map(Self::Masks)
        };
        match kind.trim_end_matches("_gpu") {
            "per_task" => count(value).map(Self::PerRank),
            "single" => count(value).map(Self::RanksPerGpu),
            "map" => masks(|id| 1u64.checked_shl(id.parse().ok()?)),
            "mask" => masks(|mask| u64::from_str_radix(mask.trim_start_matches("0x"), 16).ok()),
            _ => None,
        }
    }

    /// The same on a host that has no list.
    pub fn share_of_all(&self, place: usize) -> Option<String> {
        let &Self::Asked(count) = self else { return None };
        let gpus = (0..count.into()).map(|gpu: usize| (place * usize::from(count) + gpu).to_string());
        Some(gpus.collect::<Vec<_>>().join(","))
    }

    /// The part of a host's `list` for the rank in this place there. More ranks than were allocated start again.
    pub fn share(&self, list: &str, place: usize) -> String {
        let gpus: Vec<&str> = list.split(',').collect();
        let in_turn = |first: usize, count: usize| {
            gpus.iter().cycle().skip(first % gpus.len()).take(count.min(gpus.len()))
        };
        let chosen: Vec<&str> = match *self {
            Self::Asked(0) => return String::new(),
            Self::PerRank(count) | Self::Asked(count) => {
                in_turn(place * usize::from(count), count.into()).copied().collect()
            }
            Self::RanksPerGpu(count) => in_turn(place / usize::from(count), 1).copied().collect(),
            Self::Masks(ref runs) => {
                let masks = runs.iter().flat_map(|&(mask, ranks)| std::iter::repeat_n(mask, ranks.into()));
                let mask = masks.cycle().nth(place).unwrap_or_default();
                // A GPU goes by its number or, if it is listed by a UUID, by its place.
                let is_named = |&(gpu, index): &(&&str, u32)| {
                    mask.checked_shr(gpu.parse().unwrap_or(index)).unwrap_or(0) & 1 == 1
                };
                gpus.iter().zip(0..).filter(is_named).map(|(gpu, _)| *gpu).collect()
            }
        };
        // As Slurm does with a mask that misses the allocation.
        if chosen.is_empty() { gpus[0].to_owned() } else { chosen.join(",") }
    }
}

fn count(text: &str) -> Option<u16> {
    text.parse().ok().filter(|&count| count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_ask_gives_what_srun_would() {
        for (variables, list, wanted) in [
            ("SLURM_GPUS=8", "0,1", ""),
            ("SLURM_GPUS_PER_TASK=2", "4,5,6,7", "4,5 6,7 4,5"),
            ("SLURM_GPUS_PER_TASK=volta:2,kepler:1", "0,1", "0,1 1,0 0,1"),
            ("SLURM_GPUS_PER_TASK=1 SLURM_GPU_BIND=none", "0,1", ""),
            ("SLURM_NTASKS_PER_GPU=2", "GPU-a,GPU-b", "GPU-a GPU-a GPU-b"),
            ("SLURM_TRES_BIND=gres/nic:closest+gres/gpu:verbose,per_task:1", "2,3", "2 3 2"),
            ("SLURM_TRES_BIND=gres/gpu:map_gpu:3*2,0", "1,2,3", "3 3 1"),
            ("SLURM_GPU_BIND=mask_gpu:0x3,c", "a,b,c,d", "a,b c,d a,b"),
        ] {
            let var = |name: &str| {
                variables
                    .split(' ')
                    .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            let shares = GpuBinding::find(var)
                .map(|binding| [0, 1, 2].map(|place| binding.share(list, place)).join(" "));
            assert_eq!(shares.unwrap_or_default(), wanted, "{variables}");
        }
    }
}
