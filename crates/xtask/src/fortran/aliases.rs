//! The other names of each Fortran symbol: those that MPICH's and Open MPI's releases use.

use super::constants;
use super::procedure::{PREFIXES, Procedure, Style, symbol};
use super::types::{HANDLES, QUADRUPLE, SIZED, sizer_aliases};
use crate::link;
use table::Abi;

/// A new name, and the symbol that it stands for.
pub type Alias = (String, String);

/// The other names of a procedure's symbol, with or without the `P` of profiling.
fn of_procedure(procedure: &Procedure, prefix: &str) -> Vec<Alias> {
    let (name, own) = (&procedure.function.name, symbol(&format!("{prefix}{}", procedure.specific())));
    let mut names = Vec::new();
    if procedure.style == Style::Classic {
        names.push(format!("{own}_"));
        if procedure.parameters().any(|it| it.name == "baseptr") {
            names.push(symbol(&format!("{prefix}{name}_cptr")));
        }
    } else if procedure.abi == Abi::Mpich {
        // Under mpi_f08, MPICH spells PMPI as PMPIR, and before its release 5 marked large counts with a suffix.
        let theirs = if prefix.is_empty() { own.clone() } else { own.replacen('_', "r_", 1) };
        names.extend(procedure.function.is_large().then(|| theirs.replace("_c_f08", "_f08") + "large_"));
        if !prefix.is_empty() {
            names.push(theirs);
        } else if name.starts_with("MPI_Status_f") {
            names.push(format!("__mpi_f08_types_MOD_{}", name.to_lowercase()));
        }
    }
    if procedure.abi == Abi::OpenMpi && link::was_extension(&procedure.function) {
        names.push(own.replacen("mpi_", "mpix_", 1));
    }
    // As other compilers spell it, and the C code that is written to call them.
    if (procedure.abi, procedure.style) == (Abi::OpenMpi, Style::Classic) {
        let bare = own.trim_end_matches('_');
        names.extend([bare.to_owned(), bare.to_uppercase()]);
    }
    names.into_iter().map(|name| (name, own.clone())).collect()
}

fn of_callbacks() -> Vec<Alias> {
    let mut aliases = Vec::new();
    for constant in table::constants().iter().filter(|constant| constant.is_callback()) {
        let name = constant.name.to_lowercase();
        let original = match &name[..] {
            "mpi_dup_fn" => "mpi_dup_fn_",
            _ if name.contains("conversion") => "mpi_conversion_fn_null_",
            _ if name.contains("dup") => "mpi_comm_dup_fn_",
            _ if name.contains("copy") => "mpi_comm_null_copy_fn_",
            _ => "mpi_comm_null_delete_fn_",
        };
        let names = [format!("{name}_"), format!("{name}__"), format!("__mpi_f08_callbacks_MOD_{name}")];
        aliases.extend(names.into_iter().filter(|name| name != original).map(|name| (name, original.into())));
    }
    aliases
}

/// MPICH's `mpi` module has its own copy of these procedures.
fn of_module_procedures() -> Vec<Alias> {
    let ours = |name: String| format!("__mpi_f08_types_MOD_mpi_{name}");
    let mut aliases = Vec::new();
    for (handle, test) in HANDLES.map(str::to_lowercase).iter().flat_map(|it| [(it, "eq"), (it, "neq")]) {
        aliases.push((format!("__mpi_constants_MOD_{handle}{test}"), ours(format!("{handle}_{test}"))));
    }
    for (name, short) in
        SIZED.iter().flat_map(|(_, name, shorts)| shorts.split(' ').map(move |short| (name, short)))
    {
        let theirs = ["", "v"].map(|array| format!("__mpi_sizeofs_MOD_mpi_sizeof_{short}{array}"));
        aliases.extend(theirs.map(|theirs| (theirs, ours(format!("sizeof_{name}")))));
    }
    aliases
}

/// Open MPI's names for the comparisons, the handles of `mpi_f08`, and `MPI_Sizeof`.
fn of_open_mpi() -> Vec<Alias> {
    let mut aliases = Vec::new();
    for module in ["__mpi_types_MOD", "__mpi_f08_types_MOD"] {
        for (handle, (theirs, ours)) in
            HANDLES.iter().flat_map(|it| [(it, ("eq", "eq")), (it, ("ne", "neq"))])
        {
            let handle = handle.to_lowercase();
            aliases.push((
                format!("{module}_ompi_{handle}_op_{theirs}"),
                format!("{module}_mpi_{handle}_{ours}"),
            ));
        }
    }
    for name in constants::of_open_mpi().map(|(name, ..)| name.to_lowercase()) {
        // Release 4 calls MPI_INT8_T and its kin by the shorter name.
        for theirs in [Some(&*name), name.strip_suffix("_t")].into_iter().flatten() {
            aliases.push((format!("ompi_f08_{theirs}"), format!("__mpi_f08_types_MOD_{name}")));
        }
    }
    for ((_, name, _), prefix) in SIZED.iter().chain(&QUADRUPLE).flat_map(|it| [(it, ""), (it, "p")]) {
        let ranks = (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]);
        let theirs = ranks.map(|rank| format!("{prefix}mpi_sizeof_{}_{rank}_", name.trim_start_matches('x')));
        aliases.extend(theirs.map(|theirs| (theirs, format!("mpi_sizeof_{name}_0_"))));
    }
    for name in ["pmpi_f_sync_reg_", "mpi_f_sync_reg_f08_", "pmpi_f_sync_reg_f08_"] {
        aliases.push((name.into(), "mpi_f_sync_reg_".into()));
    }
    aliases
}

/// A linker script for `first`, on which the rest may build, and all other aliases.
pub fn script(abi: Abi, first: Vec<Alias>) -> String {
    let mut aliases = first;
    for procedure in Procedure::of_both_styles(abi) {
        aliases.extend(PREFIXES.iter().flat_map(|prefix| of_procedure(&procedure, prefix)));
    }
    aliases.extend(of_callbacks());
    if abi == Abi::OpenMpi {
        aliases.extend(of_open_mpi());
    } else {
        aliases.push(("mpi_f_sync_reg_f08ts_".into(), "mpi_f_sync_reg_".into()));
        aliases.extend(of_module_procedures().into_iter().chain(sizer_aliases()));
    }
    aliases.iter().map(|(name, original)| format!("{name} = {original};\n")).collect()
}
