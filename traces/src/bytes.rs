//! Little-endian integers, and variable ones with seven bits in a byte.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What is left to read. Each read gives `None` past the end.
#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    #[inline(always)]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline(always)]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// A wrapping difference.
    #[inline(always)]
    pub fn signed(&mut self) -> Option<u64> {
        self.varint().map(|zigzag| zigzag >> 1 ^ (zigzag & 1).wrapping_neg())
    }

    /// Bytes that follow their count.
    pub fn counted(&mut self) -> Option<&'a [u8]> {
        let count = self.varint()?.try_into().ok()?;
        self.take(count)
    }
}

#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn put_signed(out: &mut Vec<u8>, difference: u64) {
    put_varint(out, difference << 1 ^ (difference as i64 >> 63) as u64);
}

pub fn put_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// A panic on another thread ends the run anyway, so it need not be seen here.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Fills `buffer` from a file that others read too.
pub fn read_at(file: &Mutex<impl Read + Seek>, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    let mut file = lock(file);
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_differences_of_either_sign_take_one_byte() {
        for (difference, length) in [(0, 1), (63, 1), (-64, 1), (64, 2), (i64::MIN, 10)] {
            let mut out = Vec::new();
            put_signed(&mut out, difference as u64);
            assert_eq!((Bytes(&out).signed(), out.len()), (Some(difference as u64), length));
            assert_eq!(Bytes(&out[..length - 1]).signed(), None);
        }
        assert_eq!(Bytes(&[0x80; 11]).varint(), None);
    }
}
