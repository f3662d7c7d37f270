//! The sixteen-byte floating-point types, which Rust lacks.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};

macro_rules! wide {
    ($name:ident, $soft:ty) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name(u128);

        impl $name {
            fn soft(self) -> $soft {
                <$soft>::from_bits(self.0 & (u128::MAX >> (128 - <$soft>::BITS)))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.soft() == other.soft()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.soft().partial_cmp(&other.soft())
            }
        }
    };
}

wide!(F80, X87DoubleExtended);
wide!(F128, Quad);

macro_rules! arithmetic {
    ($trait:ident, $method:ident, $instruction:literal) => {
        impl $trait for F128 {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.soft().$method(other.soft()).value.to_bits())
            }
        }

        impl $trait for F80 {
            type Output = Self;

            #[cfg(not(target_arch = "x86_64"))]
            fn $method(self, other: Self) -> Self {
                Self(self.soft().$method(other.soft()).value.to_bits())
            }

            #[cfg(target_arch = "x86_64")]
            fn $method(self, other: Self) -> Self {
                let mut result = Self(0);
                // SAFETY: it touches ten bytes of each local, and leaves the x87 stack empty.
                unsafe {
                    std::arch::asm!(
                        "fld tbyte ptr [{}]", "fld tbyte ptr [{}]", $instruction, "fstp tbyte ptr [{}]",
                        in(reg) &self, in(reg) &other, in(reg) &mut result,
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    );
                }
                result
            }
        }
    };
}

arithmetic!(Add, add, "faddp st(1), st");
arithmetic!(Sub, sub, "fsubp st(1), st");
arithmetic!(Mul, mul, "fmulp st(1), st");
