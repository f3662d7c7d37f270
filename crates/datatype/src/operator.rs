//! The predefined operators, and the types that each is defined for.

use Operator::*;

use crate::{Category, Primitive};

/// A predefined operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u8)]
#[rustfmt::skip]
pub enum Operator { Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace, NoOp }

impl Operator {
    /// Every one, in the order of their discriminants.
    pub const ALL: &[Operator] =
        &[Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace, NoOp];

    /// Its name in C.
    pub const fn name(self) -> &'static str {
        #[rustfmt::skip]
        const NAMES: [&str; Operator::ALL.len()] = [
            "MPI_MAX", "MPI_MIN", "MPI_SUM", "MPI_PROD", "MPI_LAND", "MPI_BAND", "MPI_LOR", "MPI_BOR",
            "MPI_LXOR", "MPI_BXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP",
        ];
        NAMES[self as usize]
    }

    #[inline]
    pub fn allows(self, primitive: Primitive) -> bool {
        /// For each type, a bit for each operator.
        const ALLOWED: [u16; Primitive::ALL.len()] = {
            let (mut rows, mut cell) = ([0; Primitive::ALL.len()], 0);
            while cell < rows.len() * Operator::ALL.len() {
                let (row, bit) = (cell / Operator::ALL.len(), cell % Operator::ALL.len());
                rows[row] |= (Operator::ALL[bit].takes(Primitive::ALL[row].category()) as u16) << bit;
                cell += 1;
            }
            rows
        };
        ALLOWED[primitive as usize] >> self as u8 & 1 != 0
    }

    /// The standard's table, except that logical operations take every integer, as in MPICH.
    const fn takes(self, category: Category) -> bool {
        use Category::*;
        match self {
            Max | Min => matches!(category, CInteger | Integer | Real),
            Sum | Prod => matches!(category, CInteger | Integer | Real | Complex),
            Land | Lor | Lxor => matches!(category, CInteger | Integer | Logical),
            Band | Bor | Bxor => matches!(category, CInteger | Integer | Byte),
            Minloc | Maxloc => matches!(category, Pair),
            Replace | NoOp => true,
        }
    }
}
