//! The processor's vector instructions, found at run time, and functions that are compiled once for each set.

/// Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Simd {
    /// What the build's target has: SSE2 on x86-64, and NEON on AArch64.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Simd {
    #[inline]
    pub fn best() -> Self {
        static BEST: std::sync::LazyLock<Simd> =
            std::sync::LazyLock::new(|| *Simd::supported().last().unwrap());
        *BEST
    }

    /// Those that this processor has, in ascending order.
    pub fn supported() -> &'static [Self] {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            // VBMI2 is not used. It leaves out the first generations, which slow their clock for wide vectors.
            if has!("avx512f")
                && has!("avx512bw")
                && has!("avx512dq")
                && has!("avx512vl")
                && has!("avx512vbmi2")
            {
                return &[Self::Baseline, Self::Avx2, Self::Avx512];
            } else if has!("avx2") {
                return &[Self::Baseline, Self::Avx2];
            }
        }
        &[Self::Baseline]
    }
}

/// Gives a pointer to a copy of an unsafe function that is compiled for `$simd`, up to the set that is named. Calling it
/// is also unsafe unless the processor has `$simd`. Only what the body inlines is compiled anew.
macro_rules! compiled_for {
    ($(#[$features:meta])? fn $(<const $flag:ident: bool>)? ($($name:ident: $type:ty),*) $body:block) => {{
        $(#[$features])?
        unsafe fn copy_for_set$(<const $flag: bool>)?($($name: $type),*) $body
        copy_for_set$(::<$flag>)? as unsafe fn($($type),*)
    }};
    ($simd:expr, up to Avx512, $($function:tt)*) => {
        match $simd {
            #[cfg(target_arch = "x86_64")]
            Simd::Avx512 => compiled_for!(#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")] $($function)*),
            simd => compiled_for!(simd, up to Avx2, $($function)*),
        }
    };
    ($simd:expr, up to Avx2, $($function:tt)*) => {
        match $simd {
            Simd::Baseline => compiled_for!($($function)*),
            #[cfg(target_arch = "x86_64")]
            _ => compiled_for!(#[target_feature(enable = "avx2")] $($function)*),
        }
    };
}
pub(crate) use compiled_for;
