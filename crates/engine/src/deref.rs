//! Lets a type stand for the part that it is built around.

/// `deref!(LaneState, protocol: Protocol)`
macro_rules! deref {
    ($whole:ty, $field:tt: $part:ty) => {
        impl std::ops::Deref for $whole {
            type Target = $part;

            #[inline(always)]
            fn deref(&self) -> &$part {
                &self.$field
            }
        }

        impl std::ops::DerefMut for $whole {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut $part {
                &mut self.$field
            }
        }
    };
}
