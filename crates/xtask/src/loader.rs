//! Builds the modules by which `mpiexec` steers the loader in the processes beneath a rank.

use crate::steps::{is_stale, run, write};
use crate::{link, target};
use anyhow::Result;
use std::path::{Path, PathBuf};

const AUDIT: &str = include_str!("../loader/audit.c");

/// Each module's processor, source and flag, and the values of the loader's `$PLATFORM` that it serves.
const MODULES: [(&str, &str, &str, &[&str]); 3] = [
    ("x86_64", AUDIT, "-m64", &["x86_64", "haswell", "xeon_phi"]),
    ("x86_64", include_str!("../loader/decline.c"), "-m32", &["i686", "i586"]),
    ("aarch64", AUDIT, "-mabi=lp64", &["aarch64"]),
];

/// Builds them under `folder`, and gives each platform's. There are none for other processors.
pub fn build(folder: &Path) -> Result<Vec<(&'static str, PathBuf)>> {
    let mut built = Vec::new();
    for (_, text, word_size, platforms) in MODULES.into_iter().filter(|it| it.0 == target::processor()) {
        let folder = folder.join(platforms[0]);
        let (source, module) = (folder.join("audit.c"), folder.join("audit.so"));
        write(&source, text)?;
        if is_stale(&module, &[&source]) {
            run(link::c_compiler()
                .args([word_size, "-O1", "-shared", "-fPIC", "-nostdlib", "-ffreestanding"])
                .args(["-fno-stack-protector", "-Wl,--no-undefined,-z,noexecstack", "-o"])
                .args([&module, &source]))?;
        }
        built.extend(platforms.iter().map(|&platform| (platform, module.clone())));
    }
    Ok(built)
}
