//! Passing arguments and results. Where threads go next is the business of the SIMT stack.
//!
//! A call copies its arguments to the callee's frame, and leaves in the callee's link row the step
//! that copies the results back to this call site.

use super::moves;
use crate::exec::decode::{Builder, Passed};
use crate::exec::warp::{Op, Slot};
use warpsim_isa::{FuncId, Type};

pub(super) fn call(builder: &mut Builder<'_>, callee: FuncId) -> Option<()> {
    let mut arguments = Vec::new();
    for (index, parameter) in builder.parameters_of(callee).into_iter().enumerate() {
        let argument = builder.argument(index, parameter)?;
        arguments.extend(copies(builder, parameter, argument));
    }
    let mut results = Vec::new();
    for (index, result) in builder.results_of(callee).into_iter().enumerate() {
        if let Some(receiver) = builder.receiver(index) {
            results.extend(copies(builder, Passed { slot: receiver, ..result }, result.slot));
        }
    }
    if let Some(link) = builder.link_of(callee) {
        let copy_results = builder.sequence(&results);
        let site = builder.set_aside(&[copy_results]);
        let site = builder.constant(site as u64, Type::B32);
        moves::copy(builder, link, site, Type::B32);
    }
    arguments.into_iter().for_each(|step| builder.push(step));
    Some(())
}

fn copies(builder: &Builder<'_>, to: Passed, from: Slot) -> Vec<Op> {
    let code = moves::copy_code(if to.is_predicate { Type::Pred } else { Type::B32 });
    (0..to.words).map(|word| builder.op(code, &[to.slot.plus(word)], &[from.plus(word)])).collect()
}

pub(super) fn ret(builder: &mut Builder<'_>) {
    let Some(link) = builder.link_of(builder.function_id()) else { return };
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
