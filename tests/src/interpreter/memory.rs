//! The interpreter's state spaces. An address in a space is an offset into its bytes, and a
//! generic address has the space's number above that. Parameters live on the local stack.

use warpsim_isa::{Linkage, Module, Space, VarId};

const WINDOWS: [Space; 4] = [Space::Global, Space::Shared, Space::Local, Space::Const];
const WINDOW_BYTES: u64 = 1 << 40;

/// Frames and buffers start at multiples of this.
pub(super) const ALIGNMENT: usize = 256;

/// The generic address of a space's address 0.
pub(super) fn window(space: Space) -> u64 {
    let space = if space == Space::Param { Space::Local } else { space };
    WINDOWS.iter().position(|&other| other == space).expect("a space") as u64 * WINDOW_BYTES
}

pub(super) fn space_of(generic: u64) -> Space {
    WINDOWS[(generic / WINDOW_BYTES) as usize]
}

/// Where each variable is: in its space, or in its function's frame.
pub(super) struct Layout<'a> {
    pub module: &'a Module,
    offsets: Vec<usize>,
    /// Enough for the variables of any function.
    pub frame_bytes: usize,
    pub dynamic_shared: usize,
}

impl<'a> Layout<'a> {
    pub fn new(module: &'a Module) -> Self {
        let mut ends = [0usize; WINDOWS.len()];
        let mut offsets = Vec::new();
        for variable in &module.variables {
            let end = &mut ends[(window(variable.space) / WINDOW_BYTES) as usize];
            offsets.push(end.next_multiple_of(variable.align as usize));
            *end = offsets[offsets.len() - 1] + variable.bytes as usize;
        }
        let [_, dynamic_shared, frame_bytes, _] = ends.map(|end| end.next_multiple_of(ALIGNMENT));
        for (offset, variable) in offsets.iter_mut().zip(&module.variables) {
            if variable.space == Space::Shared && variable.linkage == Linkage::Extern {
                *offset = dynamic_shared;
            }
        }
        Self { module, offsets, frame_bytes, dynamic_shared }
    }

    /// A variable's address in its space, while the innermost frame starts at `frame`.
    pub fn address(&self, variable: VarId, frame: usize) -> usize {
        let is_in_frame = matches!(self.module[variable].space, Space::Local | Space::Param);
        self.offsets[variable.index()] + if is_in_frame { frame } else { 0 }
    }
}

/// The spaces that threads have in common.
#[derive(Default)]
pub(super) struct Memories {
    global: Vec<u8>,
    constant: Vec<u8>,
    pub shared: Vec<u8>,
}

impl Memories {
    pub fn new(layout: &Layout) -> Self {
        let mut memories = Self::default();
        for (variable, &start) in layout.module.variables.iter().zip(&layout.offsets) {
            let bytes = match variable.space {
                Space::Global => &mut memories.global,
                Space::Const => &mut memories.constant,
                _ => continue,
            };
            bytes.resize(start, 0);
            bytes.extend(&variable.init);
            bytes.resize(start + variable.bytes as usize, 0);
            for init in &variable.address_inits {
                let base = if init.generic { window(layout.module[init.target].space) } else { 0 };
                let address = base as i64 + layout.address(init.target, 0) as i64 + init.offset;
                let part = &address.to_le_bytes()[init.first_byte.into()..][..init.bytes.into()];
                bytes[start + init.at as usize..][..part.len()].copy_from_slice(part);
            }
        }
        memories
    }

    /// Copies it into global memory, and gives its address.
    pub fn add_buffer(&mut self, bytes: &[u8]) -> u64 {
        let address = self.global.len().next_multiple_of(ALIGNMENT);
        self.global.resize(address, 0);
        self.global.extend(bytes);
        address as u64
    }

    /// `count` bytes at a generic address, for the thread with `stack`.
    pub fn bytes<'a>(
        &'a mut self,
        stack: &'a mut [u8],
        generic: u64,
        count: usize,
    ) -> &'a mut [u8] {
        let bytes = match space_of(generic) {
            Space::Global => &mut self.global[..],
            Space::Shared => &mut self.shared[..],
            Space::Const => &mut self.constant[..],
            _ => stack,
        };
        &mut bytes[(generic % WINDOW_BYTES) as usize..][..count]
    }
}

pub(super) fn load(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub(super) fn store(bytes: &mut [u8], value: u64) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
