//! The links of an indirect jump: each finds the lanes that take it.

use super::call;
use crate::base::error::FaultKind;
use crate::base::lanes::{LaneMask, set_bits};
use crate::exec::decode::{Builder, Link, Ranks};
use crate::exec::simd::Code;
use crate::exec::warp::{Op, Warp};
use warpsim_isa::{Operand, Type};

/// `table` is the jump's place among the kernel's [`Ranks`].
pub(in crate::exec) fn lower(builder: &mut Builder<'_>, link: Link, table: usize) -> Option<()> {
    let mut choose = |first_rank: usize| {
        let is_call = !matches!(builder.operand(builder.source_count() - 1), Operand::Label(_));
        let index = if is_call { builder.source_count() - 1 } else { 0 };
        let low = builder.source(index, Type::B64);
        let high = builder.high_word(index, low);
        let first_rank = builder.constant(first_rank as u64, Type::B32);
        builder.emit(Code::scalar(choose), &[], &[low, high, first_rank]).detail = table as i32;
    };
    match link {
        Link::Pass | Link::Leave => {}
        Link::Split { first_rank, .. } => choose(first_rank),
        Link::Jump(_) | Link::Nowhere => choose(0),
        Link::Call(callee) => {
            choose(0);
            call::call(builder, callee)?;
        }
    }
    Some(())
}

/// Lets the lanes whose target has at least the rank `sources[2]` take the link.
fn choose(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
    let ranks = &warp.invocation.kernel.ranks[op.detail as usize];
    let [low, high, first_rank] = [0, 1, 2].map(|index| *warp.registers.row(op.sources[index]));
    warp.takers = 0;
    for lane in set_bits(lanes) {
        let value = u64::from(high[lane]) << 32 | u64::from(low[lane]);
        let Some(rank) = ranks.of(value) else {
            let what = match ranks {
                Ranks::ByIndex(table) => format!("index {value} in a table of {}", table.len()),
                Ranks::ByAddress(_) => format!("{value:#x} is no function of this prototype"),
            };
            return warp.blame(lane, FaultKind::BadJump, &format!("bad jump: {what}"));
        };
        warp.takers |= u32::from(rank >= first_rank[lane] as usize) << lane;
    }
}
