//! Votes, shuffles, matches and reductions: the instructions in which the lanes of a warp see each other.

use crate::base::lanes::{LaneMask, set_bits};
use crate::exec::decode::Builder;
use crate::exec::lanewise::{Input, Output, Value};
use crate::exec::row::Row;
use crate::exec::simd::Code;
use crate::exec::simd::steps::{Portable, Simd};
use crate::exec::warp::{Op, Warp};
use warpsim_isa::{AtomicOp, ShuffleMode, Type, VoteMode};

pub(super) fn active_mask(builder: &mut Builder<'_>) {
    let code = body!(|warp, op, lanes| {
        warp.registers.set_row::<S>(op.dests[0], lanes, &Row::splat(lanes));
    });
    let dest = builder.dest(0);
    builder.emit(code, &[dest], &[]);
}

/// A vote, from the members that vote `yes` and those that vote `no`. Each lane names its members.
macro_rules! vote {
    (|$yes:ident, $no:pat_param| $result:expr) => {
        body!(|warp, op, lanes| {
            let holds = warp.registers.predicate(op.sources[0]);
            let members = warp.registers.row(op.sources[1]);
            let mut output = Output::new();
            for lane in 0..crate::base::lanes::WARP_SIZE {
                let ($yes, $no) = (members[lane] & lanes & holds, members[lane] & lanes & !holds);
                output.set(lane, $result);
            }
            output.write::<S>(&mut warp.registers, op.dests[0], lanes);
        })
    };
}

pub(super) fn vote(builder: &mut Builder<'_>, mode: VoteMode) -> Option<()> {
    let code = match mode {
        VoteMode::All => vote!(|_yes, no| no == 0),
        VoteMode::Any => vote!(|yes, _| yes != 0),
        VoteMode::Uniform => vote!(|yes, no| (yes == 0) | (no == 0)),
        VoteMode::Ballot => vote!(|yes, _| yes),
        _ => return None,
    };
    let members = match builder.source_count() {
        1 => builder.constant(u32::MAX.into(), Type::B32),
        _ => builder.source(1, Type::B32),
    };
    let (dest, holds) = (builder.dest(0), builder.source(0, Type::Pred));
    builder.emit(code, &[dest], &[holds, members]);
    Some(())
}

/// A shuffle, from the lane that each lane reads and how that must compare with its limit.
macro_rules! shuffle {
    (|$lane:ident, $b:ident, $segment:pat_param| $source:expr, $in_range:expr) => {
        body!(|warp, op, lanes| {
            let (b, c) = (warp.registers.row(op.sources[1]), warp.registers.row(op.sources[2]));
            let mut in_range = Row::ZERO;
            let sources = row!(|index| {
                let ($lane, $b) = (index as i32, b[index] as i32 & 31);
                let (clamp, segment) = (c[index] as i32 & 31, c[index] as i32 >> 8 & 31);
                let ($segment, limit) = (segment, $lane & segment | clamp & !segment);
                let source = $source;
                let valid = $in_range(&source, &limit);
                in_range[index] = u32::from(valid).wrapping_neg();
                (if valid { source } else { $lane }) as u32
            });
            finish_shuffle::<S>(warp, op, lanes, &sources, S::mask(&in_range));
        })
    };
}

#[inline(always)]
fn finish_shuffle<S: Simd>(
    warp: &mut Warp<'_>,
    op: &Op,
    lanes: LaneMask,
    sources: &Row,
    in_range: LaneMask,
) {
    // PTX leaves the value of an inactive lane undefined. Its row may hold another register.
    let values = S::select(lanes, warp.registers.row(op.sources[0]), &Row::ZERO);
    warp.registers.set_row::<S>(op.dests[0], lanes, &S::permute(&values, sources));
    warp.registers.set_predicate(op.dests[1], lanes, in_range);
}

pub(super) fn shuffle(builder: &mut Builder<'_>, mode: ShuffleMode) -> Option<()> {
    let code = match mode {
        ShuffleMode::Up => shuffle!(|lane, b, _| lane - b, i32::ge),
        ShuffleMode::Down => shuffle!(|lane, b, _| lane + b, i32::le),
        ShuffleMode::Butterfly => shuffle!(|lane, b, _| lane ^ b, i32::le),
        ShuffleMode::Index => shuffle!(|lane, b, segment| lane & segment | b & !segment, i32::le),
        _ => return None,
    };
    let (dest, sources) = (builder.dest(0), builder.sources(Type::B32));
    builder.emit(code, &[dest, builder.predicate_dest(1)], &sources);
    Some(())
}

pub(super) fn matching(builder: &mut Builder<'_>, all: bool, ty: Type) -> Option<()> {
    let code = each_width!(
        ty,
        Code::scalar(|warp, op, lanes| {
            let values = Input::<T>::new(&warp.registers, op.sources[0]);
            let (members, needs_all) = (warp.registers.row(op.sources[1]), op.detail != 0);
            let (mut matches, mut unanimous) = (Row::ZERO, 0);
            for lane in set_bits(lanes) {
                let members = members[lane] & lanes;
                let equal =
                    members & lanes_where!(Portable, |it| values.get(it) == values.get(lane));
                matches[lane] = if needs_all && equal != members { 0 } else { equal };
                unanimous |= LaneMask::from(equal == members) << lane;
            }
            warp.registers.set_row::<Portable>(op.dests[0], lanes, &matches);
            warp.registers.set_predicate(op.dests[1], lanes, unanimous);
        })
    );
    let (dest, sources) = (builder.dest(0), builder.sources(ty));
    builder.emit(code, &[dest, builder.predicate_dest(1)], &sources).detail = all.into();
    Some(())
}

pub(super) fn redux(builder: &mut Builder<'_>, op: AtomicOp, ty: Type) -> Option<()> {
    macro_rules! by {
        ($combine:expr) => {
            Code::scalar(|warp, op, lanes| reduce(warp, op, lanes, $combine))
        };
    }
    let code = match (op, ty.is_signed()) {
        (AtomicOp::Add, _) => by!(u32::wrapping_add),
        (AtomicOp::Min, false) => by!(u32::min),
        (AtomicOp::Max, false) => by!(u32::max),
        (AtomicOp::Min, true) => by!(i32::min),
        (AtomicOp::Max, true) => by!(i32::max),
        (AtomicOp::And, _) => by!(|a: u32, b| a & b),
        (AtomicOp::Or, _) => by!(|a: u32, b| a | b),
        (AtomicOp::Xor, _) => by!(|a: u32, b| a ^ b),
        _ => return None,
    };
    let (dest, sources) = (builder.dest(0), builder.sources(ty));
    builder.emit(code, &[dest], &sources);
    Some(())
}

fn reduce<T: Value>(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask, combine: fn(T, T) -> T) {
    let values = Input::<T>::new(&warp.registers, op.sources[0]);
    let (masks, mut results, mut left) = (warp.registers.row(op.sources[1]), Output::new(), lanes);
    // All lanes that name the same members get the same result.
    while let Some(first) = set_bits(left).next() {
        let group = left & lanes_where!(Portable, |lane| masks[lane] == masks[first]);
        let members = set_bits(masks[first] & lanes).map(|lane| values.get(lane));
        let result = members.reduce(combine).unwrap_or(values.get(first));
        set_bits(group).for_each(|lane| results.set(lane, result));
        left &= !group;
    }
    results.write::<Portable>(&mut warp.registers, op.dests[0], lanes);
}
