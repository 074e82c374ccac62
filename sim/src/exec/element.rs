//! The numbers that buffers hold.

/// A number that a buffer can hold: the integers of 8 to 64 bits, `f32` and `f64`.
pub trait Element: sealed::LittleEndian {}

mod sealed {
    pub trait LittleEndian: Copy {
        fn load(bytes: &[u8]) -> Self;
        fn store(self, bytes: &mut [u8]);
    }
}

macro_rules! elements {
    ($($number:ty),*) => {$(
        impl Element for $number {}

        impl sealed::LittleEndian for $number {
            #[inline]
            fn load(bytes: &[u8]) -> Self {
                Self::from_le_bytes(std::array::from_fn(|index| bytes[index]))
            }

            #[inline]
            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}

elements!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
