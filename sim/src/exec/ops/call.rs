//! Passing arguments and results. Where threads go next is the business of the SIMT stack.
//!
//! A call copies its arguments to the callee's frame, and leaves in the callee's link row the step
//! that copies the results back to this call site. Functions that can call each other in a cycle
//! share their rows, so such a call also saves what its caller still needs, for that step to restore.

use super::{external, stack};
use crate::exec::decode::frames;
use crate::exec::decode::{Builder, Passed, has_body};
use crate::exec::ops::copies;
use crate::exec::registers::PhysicalRegister;
use crate::exec::simd::Code;
use crate::exec::simd::steps::Portable;
use crate::exec::warp::Op;
use warpsim_isa::{FuncId, Type};

pub(super) fn call(builder: &mut Builder<'_>, callee: FuncId) -> Option<()> {
    if !has_body(&builder.module()[callee]) {
        return external::call(builder, callee);
    }
    let is_recursive = builder.is_recursive_call(callee);
    let frame = builder.frame(callee);
    // While the rows or the frame change hands, a value waits in temporaries.
    let stage = |builder: &mut Builder<'_>, steps: &mut Vec<Op>, value: Passed| {
        if !is_recursive && value.stack_offset.is_none() {
            return value;
        }
        let staged = Passed::rows(builder.temporary_rows(value.words), value.words);
        steps.extend(copies(builder, staged, value, frame.base));
        staged
    };

    let (mut entering, mut arguments) = (Vec::new(), Vec::new());
    for (index, parameter) in builder.parameters_of(callee).into_iter().enumerate() {
        let reg = builder.argument(index, parameter)?;
        let argument = Passed { reg, stack_offset: None, ..parameter };
        let argument = stage(builder, &mut entering, argument);
        arguments.extend(copies(builder, parameter, argument, frame.base));
    }
    let (mut leaving, mut results) = (Vec::new(), Vec::new());
    for (index, result) in builder.results_of(callee).into_iter().enumerate() {
        let receiver = Passed { reg: builder.receiver(index)?, stack_offset: None, ..result };
        let result = stage(builder, &mut leaving, result);
        results.extend(copies(builder, receiver, result, None));
    }

    leaving.extend(frame.base.map(|base| stack::release(builder, base)));
    if is_recursive {
        keep_callers_values(builder, &mut entering, &mut leaving);
    }
    if let Some(base) = frame.base {
        let bytes = builder.constant(frame.stack.bytes.into(), Type::B64);
        entering.push(stack::reserve(builder, base, bytes, frame.stack.align));
    }
    entering.into_iter().for_each(|step| builder.push(step));
    if let Some(link) = frame.link {
        let leave = builder.sequence(&[leaving, results].concat());
        let site = builder.set_aside(&[leave]);
        let site = builder.constant(site as u64, Type::B32);
        copies::copy(builder, link, site, Type::B32);
    }
    arguments.into_iter().for_each(|step| builder.push(step));
    Some(())
}

fn keep_callers_values(builder: &mut Builder<'_>, entering: &mut Vec<Op>, leaving: &mut Vec<Op>) {
    let word = Passed::rows(builder.temporary(Type::B32), 1);
    let mut restores = Vec::new();
    for value in builder.values_kept_across_call() {
        let row = if value.is_predicate { word } else { value };
        let (save, restore) = (stack::save(), stack::restore());
        if value.is_predicate {
            entering.extend(copies(builder, word, value, None));
            restores.extend(copies(builder, value, word, None));
        }
        for reg in (0..row.words).map(|word| row.reg.plus(word)) {
            entering.push(builder.op(save, &[], &[reg]));
            restores.push(builder.op(restore, &[reg], &[]));
        }
    }
    entering.push(stack::nest(builder, 1));
    leaving.push(stack::nest(builder, -1));
    leaving.extend(restores.into_iter().rev());
}

/// One of the two may be on the stack, in the frame whose address is in `base`.
fn copies(
    builder: &Builder<'_>,
    to: Passed,
    from: Passed,
    base: Option<PhysicalRegister>,
) -> Vec<Op> {
    let code = match (to.is_predicate, from.is_predicate) {
        (true, false) => scalar!(|word: u32| word != 0),
        (false, true) => Code::scalar(|warp, op, lanes| {
            let holds = warp.registers.predicate(op.sources[0]);
            warp.registers.set_row::<Portable>(op.dests[0], lanes, &row!(|lane| holds >> lane & 1));
        }),
        (is_predicate, _) => copies::copy_code(if is_predicate { Type::Pred } else { Type::B32 }),
    };
    let copy = |word: usize| {
        let (dest, source) = (to.reg.plus(word), from.reg.plus(word));
        let (code, row, offset) = match (to.stack_offset, from.stack_offset) {
            (Some(offset), _) => (Code::scalar(frames::transfer::<true>), source, offset),
            (_, Some(offset)) => (Code::scalar(frames::transfer::<false>), dest, offset),
            _ => return builder.op(code, &[dest], &[source]),
        };
        Op {
            detail: (offset as usize + 4 * word) as i32,
            ..builder.op(code, &[row], base.as_slice())
        }
    };
    (0..to.words).map(copy).collect()
}

pub(super) fn ret(builder: &mut Builder<'_>) {
    let Some(link) = builder.frame(builder.function_id()).link else { return };
    let code = body!(|warp, op, lanes| {
        let sites = *warp.registers.row(op.sources[0]);
        let mut rest = lanes;
        while rest != 0 {
            let site = sites[rest.trailing_zeros() as usize];
            let group = rest & lanes_where!(S, |lane| sites[lane] == site);
            warp.run_steps(site as usize, 1, group);
            rest &= !group;
        }
    });
    builder.emit(code, &[], &[link]);
}
