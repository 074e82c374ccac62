//! The functions that a kernel can reach.

use crate::error::Error;
use warpsim_isa::{FuncId, Function, Module, Op};

/// Each call in `function`, as its callee and its line.
pub(super) fn calls(function: &Function) -> impl Iterator<Item = (FuncId, u32)> {
    function.body.iter().filter_map(|instruction| match instruction.op {
        Op::Call { callee, .. } => Some((callee, instruction.line)),
        _ => None,
    })
}

/// `kernel` and all that it can call, each function before its callees.
pub(super) fn callers_first(module: &Module, kernel: FuncId) -> Result<Vec<FuncId>, Error> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        NotYet,
        Open,
        Done,
    }
    let mut visits = vec![Visit::NotYet; module.functions.len()];
    let mut order = Vec::new();
    let mut path = vec![(kernel, calls(&module[kernel]))];
    visits[kernel.index()] = Visit::Open;
    while let Some((function, rest)) = path.last_mut() {
        let Some((callee, line)) = rest.next() else {
            visits[function.index()] = Visit::Done;
            order.push(*function);
            path.pop();
            continue;
        };
        let name = &module[callee].name;
        let refuse = |what| Err(Error::Unsupported { line, what });
        match visits[callee.index()] {
            Visit::Done => {}
            Visit::Open => return refuse(format!("recursion (the call of `{name}`)")),
            Visit::NotYet if !module[callee].is_defined => {
                return refuse(format!("a call of the external function `{name}`"));
            }
            Visit::NotYet if module[callee].is_kernel => {
                return refuse(format!("a call of the kernel `{name}`"));
            }
            Visit::NotYet => {
                visits[callee.index()] = Visit::Open;
                path.push((callee, calls(&module[callee])));
            }
        }
    }
    order.reverse();
    Ok(order)
}
