//! The shape of a block, and what the machine allows it.

use super::Decline;

pub const WARP: u32 = 32;
/// CUDA's limits on a block.
const MOST_THREADS: u32 = 1024;
const MOST_DEPTH: u32 = 64;
const MOST_SHARED_BYTES: u64 = 48 << 10;
/// Fermi's limit on a thread's registers, and that of later machines.
const MOST_REGISTERS: [u32; 2] = [63, 255];

/// What a launch asks for each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// Threads in x, y and z.
    pub block: [u32; 3],
    /// A thread's registers.
    pub registers: u32,
    /// Dynamic shared memory.
    pub shared_bytes: u32,
}

impl Shape {
    /// From its fields, in order.
    pub fn new(block: [u32; 3], registers: u32, shared_bytes: u32) -> Self {
        Self { block, registers, shared_bytes }
    }

    /// The threads of a block.
    pub fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    /// The warps of a block.
    pub fn warps(&self) -> u32 {
        self.threads().div_ceil(WARP)
    }

    /// With at least so many threads. Only the last axis in use grows, so that the block's own
    /// threads keep their `%tid` and their lanes.
    pub(super) fn grown_to(mut self, threads: u32) -> Self {
        let axis = self.block.iter().rposition(|&size| size > 1).unwrap_or(0);
        let layer = (self.threads() / self.block[axis].max(1)).max(1);
        self.block[axis] = self.block[axis].max(threads.div_ceil(layer));
        self
    }
}

/// What one SM has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Resident blocks.
    pub blocks: u32,
    /// Resident warps.
    pub warps: u32,
    /// 32-bit registers.
    pub registers: u32,
    /// A thread's registers are rounded up to a multiple of this.
    pub register_granule: u32,
    /// Shared memory.
    pub shared_bytes: u32,
}

/// Those of a GTX 480.
impl Default for Limits {
    fn default() -> Self {
        Self { blocks: 8, warps: 48, registers: 32768, register_granule: 4, shared_bytes: 48 << 10 }
    }
}

impl Limits {
    /// How many blocks of `shape` an SM holds, or why not even one. `registers_before` is the
    /// original kernel's count, and `asked` its `.maxnreg`.
    pub(super) fn resident(
        &self,
        shape: Shape,
        static_bytes: u64,
        registers_before: u32,
        asked: Option<u32>,
    ) -> Result<u32, Decline> {
        let [width, height, depth] = shape.block;
        let by_depth = if depth > 1 { width * height * MOST_DEPTH } else { MOST_THREADS };
        let most = MOST_THREADS.min(by_depth).min(self.warps.saturating_mul(WARP));
        if shape.threads() > most {
            return Err(Decline::Threads { needed: shape.threads(), most });
        }
        let (lanes, granule) = (shape.warps().max(1) * WARP, self.register_granule.max(1));
        let of_thread = MOST_REGISTERS.into_iter().find(|&most| registers_before <= most);
        let of_thread = asked.or(of_thread).unwrap_or(0).max(registers_before);
        let most = of_thread.min(self.registers / lanes / granule * granule);
        if shape.registers > most {
            return Err(Decline::Registers { needed: shape.registers, most });
        }
        let needed = static_bytes + u64::from(shape.shared_bytes);
        let most = MOST_SHARED_BYTES.min(self.shared_bytes.into());
        if needed > most {
            return Err(Decline::SharedMemory { needed, most });
        }
        let by_registers =
            self.registers / lanes / shape.registers.max(1).next_multiple_of(granule);
        let by_shared = self.shared_bytes / needed.max(1) as u32;
        Ok(self.blocks.min(self.warps * WARP / lanes).min(by_registers).min(by_shared))
    }
}

/// The warps that hold an arm's threads with a margin of `z` standard deviations, if each of
/// `threads` takes it with probability `p`.
pub fn warps_for(threads: u32, p: f64, z: f64) -> u32 {
    let (n, p) = (f64::from(threads), p.clamp(0.0, 1.0));
    let most = (n * p + z * (n * p * (1.0 - p)).sqrt()).min(n);
    ((most / f64::from(WARP)).ceil() as u32).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_gets_warps_for_its_mean_and_a_margin() {
        // The mean is 64 threads, and the standard deviation 6.93.
        assert_eq!([0.0, 1.0, 4.6, 4.7].map(|z| warps_for(256, 0.25, z)), [2, 3, 3, 4]);
        assert_eq!([1e-9, 0.99, 1.0].map(|p| warps_for(256, p, 3.0)), [1, 8, 8]);
    }

    #[test]
    fn a_block_grows_along_its_last_axis() {
        let grown = |block, threads| Shape::new(block, 1, 0).grown_to(threads).block;
        assert_eq!(grown([45, 1, 1], 96), [96, 1, 1]);
        assert_eq!(grown([10, 9, 1], 128), [10, 13, 1]);
        assert_eq!(grown([4, 4, 4], 96), [4, 4, 6]);
        assert_eq!(grown([16, 16, 1], 64), [16, 16, 1]);
    }

    #[test]
    fn each_limit_is_named() {
        let resident = |block, registers, bytes| {
            Limits::default().resident(Shape::new(block, registers, 1024), bytes, 20, None)
        };
        assert_eq!(resident([256, 1, 1], 33, 0), Ok(3));
        assert_eq!(resident([32, 1, 1], 8, 16 << 10), Ok(2));
        assert_eq!(
            resident([1056, 1, 1], 8, 0),
            Err(Decline::Threads { needed: 1056, most: 1024 })
        );
        assert_eq!(resident([1, 1, 96], 8, 0), Err(Decline::Threads { needed: 96, most: 64 }));
        assert_eq!(resident([32, 1, 1], 64, 0), Err(Decline::Registers { needed: 64, most: 63 }));
        assert_eq!(resident([1024, 1, 1], 33, 0), Err(Decline::Registers { needed: 33, most: 32 }));
        let (needed, most) = (49 << 10, 48 << 10);
        assert_eq!(resident([32, 1, 1], 8, most), Err(Decline::SharedMemory { needed, most }));
    }
}
