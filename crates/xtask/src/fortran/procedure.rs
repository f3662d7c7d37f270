//! A function of the table as Fortran sees it, in each style of binding.

use table::{Abi, Function, Kind, Parameter};

/// Each procedure has a profiling name too.
pub(super) const PREFIXES: [&str; 2] = ["", "P"];

/// The two conventions for a procedure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `mpif.h` and the `mpi` module.
    Classic,
    F08,
}

/// A function as Fortran sees it in one style.
pub(super) struct Procedure {
    pub(super) function: Function,
    pub(super) style: Style,
    pub(super) abi: Abi,
}

impl Procedure {
    pub(super) fn all(abi: Abi, style: Style) -> impl Iterator<Item = Self> {
        table::functions().into_iter().map(move |function| Self { function, style, abi }).filter(Self::exists)
    }

    pub(super) fn of_both_styles(abi: Abi) -> impl Iterator<Item = Self> {
        Self::all(abi, Style::Classic).chain(Self::all(abi, Style::F08))
    }

    fn exists(&self) -> bool {
        let function = &self.function;
        function.in_fortran
            && function.is_in(self.abi)
            // It sets its handle after it has returned, when no integer can be made of that.
            && !(function.name == "MPIX_Comm_ishrink" && self.abi.has_wide("Comm"))
            && match self.style {
                Style::Classic => !function.is_large(),
                Style::F08 if self.abi == Abi::OpenMpi && function.is_large() => false,
                Style::F08 => {
                    !self.has_narrow_addresses()
                        && function.name != "MPI_Attr_delete"
                        && function.name != "MPI_Keyval_free"
                }
            }
    }

    /// MPI-1's functions hold addresses and attributes in a default `INTEGER`.
    pub(super) fn has_narrow_addresses(&self) -> bool {
        self.function.chapter == "removed"
            || ["MPI_Attr_get", "MPI_Attr_put", "MPI_Keyval_create"].contains(&self.function.name.as_str())
    }

    /// Fortran has no `argc` and `argv` to pass.
    pub(super) fn omits(&self, parameter: &Parameter) -> bool {
        ["argc", "argv"].contains(&parameter.name) && self.function.name != "MPI_Comm_spawn"
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.function.parameters.iter().filter(|parameter| !self.omits(parameter))
    }

    pub(super) fn has_ierror(&self) -> bool {
        self.function.returns.is_none() && !self.function.returns_void && !self.function.is_variadic
    }

    /// Whether it takes a buffer as a descriptor. Open MPI's `mpi_f08` passes only the address.
    pub(super) fn has_descriptor(&self) -> bool {
        (self.abi, self.style) == (Abi::Mpich, Style::F08)
            && self.parameters().any(|parameter| parameter.kind == Kind::Buffer)
    }

    /// Whether it takes a buffer as a descriptor, and may use that memory after it has returned.
    pub(super) fn keeps_array(&self) -> bool {
        let function = &self.function;
        let lasts = function.chapter == "one-sided"
            || ["_begin", "_end", "ttach", "Get_address"].iter().any(|part| function.name.contains(part))
            || function.parameters.iter().any(|parameter| parameter.kind == Kind::Handle("Request"));
        self.has_descriptor() && lasts
    }

    /// The standard's specific name, from which the symbol is made.
    pub(super) fn specific(&self) -> String {
        let suffix = match self.style {
            Style::Classic => "",
            Style::F08 if self.has_descriptor() => "_f08ts",
            Style::F08 => "_f08",
        };
        self.function.name.clone() + suffix
    }
}

/// gfortran's symbol for an external procedure.
pub(super) fn symbol(name: &str) -> String {
    name.to_lowercase() + "_"
}
