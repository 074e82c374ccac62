//! What accesses and texture fetches demand of their operands, and when that is known to hold even for a
//! thread that should not execute them: because its exact run makes the same demand.

use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::{Budget, Exhausted};
use super::code::Code;
use super::numbers::{Base, Number};
use super::shape::Region;
use crate::{BlockId, Op, Operand, Space, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Demand {
    /// Only a generic address can be valid to read and not to write.
    Valid { address: Number, space: Option<Space>, bytes: u32, writes_generic: bool },
    /// The handle of a texture.
    Handle(Number),
}

pub(super) struct Demands<'a> {
    code: &'a Code<'a>,
    /// By instruction; `None` if it makes none, or one that always holds.
    made: Vec<Option<Demand>>,
    /// The unguarded instructions that make each, with their blocks.
    witnesses: FxHashMap<Demand, Vec<(BlockId, usize)>>,
}

impl<'a> Demands<'a> {
    pub fn new(code: &'a Code<'a>) -> Self {
        let mut made = vec![None; code.shape.function.body.len()];
        let mut witnesses = FxHashMap::<_, Vec<_>>::default();
        for &block in &code.shape.order {
            for index in code.shape.cfg[block].instructions.clone() {
                made[index] = demand(code, index);
                if let (Some(demand), None) = (made[index], code.instruction(index).guard) {
                    witnesses.entry(demand).or_default().push((block, index));
                }
            }
        }
        Self { code, made, witnesses }
    }

    pub fn of(&self, instruction: usize) -> Option<Demand> {
        self.made[instruction]
    }

    fn witnesses(&self, demand: Demand) -> &[(BlockId, usize)] {
        self.witnesses.get(&demand).map_or(&[], Vec::as_slice)
    }

    /// Whether every thread that reaches an instruction has already made the demand.
    pub fn was_met(
        &self,
        demand: Demand,
        instruction: usize,
        budget: &Budget,
    ) -> Result<bool, Exhausted> {
        let (shape, witnesses) = (&self.code.shape, self.witnesses(demand));
        budget.spend(witnesses.len())?;
        let here = shape.cfg.block_of(instruction);
        Ok(witnesses.iter().any(|&(block, index)| {
            if block == here { index < instruction } else { shape.dominates(block, here) }
        }))
    }

    /// Whether every thread that passes the branch at the end of `from`, whose region is `region`,
    /// goes on to make the demand. `calls_return` says that no device function exits.
    pub fn will_be_met(
        &self,
        demand: Demand,
        from: BlockId,
        region: &Region,
        calls_return: bool,
        budget: &Budget,
    ) -> Result<bool, Exhausted> {
        let shape = &self.code.shape;
        let witnesses: FxHashSet<_> = match self.witnesses(demand) {
            [] => return Ok(false),
            [(only, _)] if region.contains(*only) => return Ok(false),
            witnesses => witnesses.iter().map(|&(block, _)| block).collect(),
        };
        // A new round of a loop around the branch changes what the numbers stand for. Within the
        // region that is harmless, since whatever changes there counts as wrong.
        let renews = |block| {
            let surrounds = |index: usize| shape.loops[index].blocks.contains(&from);
            shape.is_tangled(block)
                || (shape.loop_at(block).is_some_and(surrounds) && !region.contains(block))
        };
        let may_exit = |block: BlockId| {
            let is_call = |index| matches!(self.code.instruction(index).op, Op::Call { .. });
            !calls_return && shape.cfg[block].instructions.clone().any(is_call)
        };
        let mut seen = FxHashSet::default();
        let mut pending = shape.cfg[from].successors.clone();
        while let Some(block) = pending.pop() {
            budget.spend(2)?;
            if block == shape.cfg.exit() || renews(block) || may_exit(block) {
                return Ok(false);
            }
            if !witnesses.contains(&block) && seen.insert(block) {
                pending.extend(&shape.cfg[block].successors);
            }
        }
        Ok(true)
    }
}

fn demand(code: &Code, index: usize) -> Option<Demand> {
    let instruction = code.instruction(index);
    let (access, writes) = match instruction.op {
        Op::Load(access) => (access, false),
        Op::Store(access) | Op::Atomic { access, .. } | Op::Mbarrier { access, .. } => {
            (access, true)
        }
        Op::Texture(_) | Op::TextureQuery { .. } => {
            return Some(Demand::Handle(code.source(index, 0)));
        }
        _ => return None,
    };
    let mut address = code.source(index, 0).plus(access.offset, Type::S64);
    if let (Operand::Var(variable, _), None) = (instruction.sources[0], access.space) {
        address.base = Base::Generic(variable);
    }
    let (space, bytes) = (access.space, access.bytes());
    let demand = Demand::Valid { address, space, bytes, writes_generic: writes && space.is_none() };
    code.proof_of_bounds(index, access, writes).is_none().then_some(demand)
}
