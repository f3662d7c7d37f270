//! Which loaded file an address lies in.

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;

/// An address as a file's symbols and debug information give it.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    pub path: String,
    pub offset: usize,
    pub is_executable: bool,
}

/// Gives `found` the loader's name for the file, which is empty for the executable, and the address in that
/// file. It allocates nothing.
pub fn find(address: usize, mut found: impl FnMut(&CStr, usize)) {
    type Search<'a> = (usize, &'a mut dyn FnMut(&CStr, usize));
    unsafe extern "C" fn examine(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes an object with its name and headers, and the search below.
        let (name, bias, headers, (address, found)) = unsafe {
            let object = &*object;
            let headers = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (CStr::from_ptr(object.dlpi_name), object.dlpi_addr, headers, &mut *search.cast::<Search<'_>>())
        };
        let offset = (*address as u64).wrapping_sub(bias);
        let mut segments = headers.iter().filter(|it| it.p_type == libc::PT_LOAD);
        let has_it = segments.any(|it| offset.wrapping_sub(it.p_vaddr) < it.p_memsz);
        has_it.then(|| found(name, offset as usize)).is_some().into()
    }
    let mut search: Search<'_> = (address, &mut found);
    // SAFETY: the callback takes this search.
    unsafe { libc::dl_iterate_phdr(Some(examine), (&raw mut search).cast()) };
}

pub fn locate(address: usize) -> Option<Location> {
    let mut location = None;
    find(address, |name, offset| location = Some((name.to_string_lossy().into_owned(), offset)));
    let (name, offset) = location?;
    let is_executable = name.is_empty();
    Some(Location { path: if is_executable { EXECUTABLE.clone() } else { name }, offset, is_executable })
}

/// `/proc/self/exe` would be the loader for a program that was started by `ld.so`.
pub static EXECUTABLE: LazyLock<String> = LazyLock::new(|| {
    // SAFETY: the call has no preconditions.
    let [headers, loader] = [libc::AT_PHDR, libc::AT_BASE].map(|kind| unsafe { libc::getauxval(kind) });
    if loader != 0 {
        return std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
    }
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let path = |line: &str| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        Some(line[line.find('/').filter(|_| range.contains(&headers))?..].to_owned())
    };
    String::from_utf8_lossy(&maps).lines().find_map(path).unwrap_or_default()
});
