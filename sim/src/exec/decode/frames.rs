//! The two steps by which operands reach a frame on a thread's stack.

use crate::base::lanes::{LaneMask, set_bits};
use crate::exec::row::Words;
use crate::exec::simd::Code;
use crate::exec::warp::{Op, Warp};

/// Copies the row `dests[0]` to the word at `detail` in the frame at `sources[0]`, or the reverse.
pub(in crate::exec) fn transfer<const TO_FRAME: bool>(
    warp: &mut Warp<'_>,
    op: &Op,
    lanes: LaneMask,
) {
    for lane in set_bits(lanes) {
        let address = warp.registers.row(op.sources[0])[lane] as usize + op.detail as usize;
        let offset = address.wrapping_sub(warp.stack_start());
        let frames = &mut warp.spaces.block.stack(warp.index, lane).bytes;
        // It is missing after an overflow, or after a `stackrestore` that went too far.
        let Some(place) = frames.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) else {
            continue;
        };
        if TO_FRAME {
            *place = warp.registers.row(op.dests[0])[lane].to_le_bytes();
        } else {
            warp.registers.row_mut(op.dests[0])[lane] = u32::from_le_bytes(*place);
        }
    }
}

/// The 64-bit sum of a local address and an offset.
pub(in crate::exec) fn address_code() -> Code {
    vector!(|base: u32, offset: u32| Words { low: base.wrapping_add(offset), high: 0 })
}
