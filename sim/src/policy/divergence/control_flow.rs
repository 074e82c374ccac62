//! What a compiler would tell the hardware about each branch.

use super::NOWHERE;
use crate::base::program::{AccessKind, Caching, Flow, OpClass, OpInfo, Pc, Program};
use std::sync::{Arc, OnceLock};

/// All the code that threads can run from one side of a branch until they reconverge, the
/// functions that it calls included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path {
    /// Its instructions, each counted once.
    pub length: u32,
    /// Whether it has a backward branch.
    pub loops: bool,
    /// Whether it has a barrier, vote, shuffle or `activemask`.
    pub collective: bool,
    /// Whether it has a fence, a volatile access, an atomic whose result is used, a spin loop, or a loop
    /// that reads one address past L1D again and again: the means by which threads wait for each other, or count on their warp's order.
    pub ordered: bool,
    /// Whether threads can return from the branch's own function before they reconverge.
    pub returns: bool,
}

/// The two sides of a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// From the target.
    pub taken: Path,
    /// From the next instruction. It is empty if the branch has no guard.
    pub not_taken: Path,
}

impl Region {
    /// Whether its threads may run in any order and any company, with the same results.
    pub fn is_free(&self) -> bool {
        self.taken.is_free() && self.not_taken.is_free()
    }
}

impl Path {
    pub(crate) fn is_free(&self) -> bool {
        !(self.collective || self.ordered || self.returns)
    }
}

/// The control flow of a kernel. Each answer is worked out when it is first asked for.
#[derive(Debug)]
pub struct ControlFlow {
    program: Arc<Program>,
    /// For a branch its region, and for a call the function as the taken side.
    regions: Vec<OnceLock<Region>>,
    polling: Vec<OnceLock<bool>>,
    is_ordered: OnceLock<Vec<bool>>,
    next_labels: OnceLock<Vec<Pc>>,
}

impl ControlFlow {
    pub(crate) fn new(program: Arc<Program>) -> Self {
        let regions = vec![OnceLock::new(); program.ops.len()];
        let polling = vec![OnceLock::new(); program.ops.len()];
        Self {
            program,
            regions,
            polling,
            is_ordered: OnceLock::new(),
            next_labels: OnceLock::new(),
        }
    }

    /// Whether the instruction at `pc` has a guard, so that lanes can part there.
    pub fn is_conditional(&self, pc: Pc) -> bool {
        self.program.ops[pc as usize].guard.is_some()
    }

    /// The region of the branch at `pc`.
    #[inline]
    pub fn region(&self, pc: Pc) -> &Region {
        self.regions[pc as usize].get_or_init(|| match self.program.ops[pc as usize].flow {
            Flow::Branch { target, reconvergence } => {
                let end = reconvergence.unwrap_or(NOWHERE);
                let not_taken = if self.is_conditional(pc) { pc + 1 } else { end };
                Region { taken: self.path(target, end), not_taken: self.path(not_taken, end) }
            }
            Flow::Call { target } => Region {
                taken: Path { returns: false, ..self.path(target, NOWHERE) },
                ..Region::default()
            },
            _ => Region::default(),
        })
    }

    /// Whether the loop that the backward branch at `pc` closes has [`Path::ordered`] code.
    pub fn loop_polls(&self, pc: Pc) -> bool {
        let Flow::Branch { target, .. } = self.program.ops[pc as usize].flow else { return false };
        *self.polling[pc as usize].get_or_init(|| {
            let mut body = Path::default();
            (target..pc).for_each(|pc| self.add(&mut body, pc, false));
            let calls = (target..pc)
                .filter(|&pc| matches!(self.program.ops[pc as usize].flow, Flow::Call { .. }));
            // The region has the parts of the loop that the compiler moved out of line.
            body.ordered || calls.chain([pc]).any(|pc| self.region(pc).taken.ordered)
        })
    }

    /// The first pc after `pc` that a branch leads to, or [`NOWHERE`].
    #[inline]
    pub fn next_label(&self, pc: Pc) -> Pc {
        self.next_labels.get_or_init(|| {
            let mut next = vec![NOWHERE; self.program.ops.len()];
            for op in &self.program.ops {
                if let Flow::Branch { target: target @ 1.., .. } = op.flow {
                    next[target as usize - 1] = target;
                }
            }
            (1..next.len()).rev().for_each(|pc| next[pc - 1] = next[pc - 1].min(next[pc]));
            next
        })[pc as usize]
    }

    /// How far the reconvergence of threads at `pc` can be put off: the first post-dominator that
    /// begins code which is not `allowed`, or else `stop`, which must be one of them or [`NOWHERE`].
    pub fn postpone(&self, mut pc: Pc, stop: Pc, allowed: impl Fn(&Path) -> bool) -> Pc {
        // The count ends a loop that has no way out.
        for _ in 0..self.program.ops.len() {
            if pc == stop {
                break;
            }
            let (op, region) = (&self.program.ops[pc as usize], self.region(pc));
            let mut itself = Path::default();
            self.add(&mut itself, pc, false);
            if ![itself, region.taken, region.not_taken].iter().all(&allowed) {
                return pc;
            }
            pc = match op.flow {
                Flow::Branch { reconvergence, .. } => reconvergence.unwrap_or(stop),
                Flow::Return | Flow::Exit if op.guard.is_none() => stop,
                _ => pc + 1,
            };
        }
        pc
    }

    fn path(&self, start: Pc, end: Pc) -> Path {
        let (mut path, mut seen) = (Path::default(), std::collections::BTreeSet::new());
        let mut unvisited = vec![(start, false)];
        while let Some((mut pc, in_callee)) = unvisited.pop() {
            if !seen.insert(pc) {
                continue;
            }
            // A stretch at a time: `seen` then holds labels only.
            let stretch_end = if pc == end { end } else { self.next_label(pc) };
            while pc != end {
                if pc == stretch_end {
                    unvisited.push((pc, in_callee));
                    break;
                }
                self.add(&mut path, pc, in_callee);
                let op = &self.program.ops[pc as usize];
                match op.flow {
                    Flow::Branch { target, .. } => unvisited.push((target, in_callee)),
                    Flow::Call { target } => unvisited.push((target, true)),
                    _ => {}
                }
                if op.guard.is_none()
                    && matches!(op.flow, Flow::Branch { .. } | Flow::Return | Flow::Exit)
                {
                    break;
                }
                pc += 1;
            }
        }
        path
    }

    fn add(&self, path: &mut Path, pc: Pc, in_callee: bool) {
        let op = &self.program.ops[pc as usize];
        path.length += 1;
        path.loops |= matches!(op.flow, Flow::Branch { target, .. } if target <= pc);
        path.collective |= op.collective.is_some();
        path.ordered |= self.is_ordered.get_or_init(|| ordered_ops(&self.program))[pc as usize];
        path.returns |= op.flow == Flow::Return && !in_callee;
    }
}

fn ordered_ops(program: &Program) -> Vec<bool> {
    let mut is_read = vec![false; program.register_names];
    for name in program.ops.iter().flat_map(|op| op.reads.iter().chain(&op.guard)) {
        is_read[name.id as usize] = true;
    }
    let ordered = program.ops.iter().map(|op| match op.class {
        _ if matches!(op.flow, Flow::Poll(_)) => true,
        OpClass::Memory(memory) if memory.kind == AccessKind::Atomic => {
            op.writes.iter().any(|name| is_read[name.id as usize])
        }
        OpClass::Memory(memory) => memory.caching == Caching::Volatile,
        class => class == OpClass::Fence,
    });
    let mut ordered: Vec<bool> = ordered.collect();
    let is_uncached = |op: &OpInfo| matches!(op.class, OpClass::Memory(memory) if memory.kind == AccessKind::Load && memory.caching == Caching::GlobalLevel);
    if program.ops.iter().any(is_uncached) {
        for (end, op) in program.ops.iter().enumerate() {
            let Flow::Branch { target, .. } = op.flow else { continue };
            let body = program.ops.get(target as usize..end).unwrap_or_default();
            let changes = |name| body.iter().any(|op| op.writes.contains(name));
            for (is_ordered, op) in ordered[target as usize..].iter_mut().zip(body) {
                *is_ordered |= is_uncached(op) && !op.reads.iter().any(changes);
            }
        }
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::program::{Members, RegisterName};

    fn program() -> Program {
        let plain = || OpInfo::simple(&[], &[]);
        let with = |flow| OpInfo { flow, ..plain() };
        let guard = Some(RegisterName { id: 0, number: 0 });
        let branch = |target, end| OpInfo {
            guard,
            ..with(Flow::Branch { target, reconvergence: Some(end) })
        };
        Program::of(vec![
            branch(3, 5),                   // 0: if
            with(Flow::Call { target: 9 }), // 1
            with(Flow::Branch { target: 5, reconvergence: Some(5) }),
            OpInfo::simple(&[0], &[]),           // 3: else, a loop
            branch(3, 5),                        // 4
            plain(),                             // 5
            branch(8, 8),                        // 6: skips a vote
            OpInfo::collective(Members::Active), // 7
            with(Flow::Exit),                    // 8
            plain(),                             // 9: the function
            with(Flow::Return),
        ])
    }

    #[test]
    fn a_region_covers_both_sides_and_their_calls() {
        let program = program();
        let flow = ControlFlow::new(program.into());
        let taken = Path { length: 2, loops: true, ..Path::default() };
        assert_eq!(
            *flow.region(0),
            Region { taken, not_taken: Path { length: 4, ..Path::default() } }
        );
        assert_eq!([0, 4, 6].map(|pc| flow.region(pc).is_free()), [true, true, false]);
    }

    #[test]
    fn reconvergence_is_put_off_until_something_needs_it() {
        let program = program();
        let flow = ControlFlow::new(program.into());
        assert_eq!(flow.postpone(0, NOWHERE, |path| !path.collective), 6);
        assert_eq!(flow.postpone(0, 5, |path| !path.collective), 5);
        assert_eq!(flow.postpone(0, NOWHERE, |_| true), NOWHERE);
        assert_eq!(flow.postpone(9, NOWHERE, |path| !path.returns), 10);
        assert_eq!([0, 3, 7, 8].map(|pc| flow.next_label(pc)), [3, 5, 8, NOWHERE]);
    }
}
