//! What a region does beside computing registers from registers.
//!
//! A load from an address that is known on entry is an input, and a store to one is an output.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::{Access, CacheOp, Dest, MemoryOrder, Op, Operand, RegId, Space};

use super::operands::uses;
use super::purity::{Obstacle, Purity};
use crate::regions::{Region, Regions};

/// The most instructions of a region that compute one address.
const MOST_STEPS: usize = 32;
/// The most local memory that a region can share with other code.
const MOST_LOCAL_BYTES: u64 = 256;

/// A value that is known on entry, although the region may compute it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Known {
    /// The instructions that compute it, in order.
    pub steps: Vec<usize>,
    /// The registers that they start from.
    pub sources: Vec<RegId>,
    /// Equal for two values that are computed in the same way.
    formula: String,
}

/// One element of memory, which the region reads or writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Element {
    pub base: Operand,
    pub address: Known,
    pub access: Access,
    /// One that holds it in the exact code, and so has its type.
    pub register: RegId,
    /// Whether its value on entry matters: it is read, or some path leaves it as it was.
    pub is_input: bool,
    pub is_output: bool,
    /// Whether every thread accesses it, so that its address is valid.
    pub is_certain: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub region: Region,
    pub elements: Vec<Element>,
    /// The outputs that are no work for a network, such as addresses for later code.
    pub known: BTreeMap<RegId, Known>,
    /// The registers on which the other outputs depend.
    pub relevant: BTreeSet<RegId>,
    pub obstacle: Option<Obstacle>,
}

impl Body {
    pub fn new(purity: &Purity, regions: &Regions, region: Region) -> Self {
        let finder = Finder::new(purity, regions, &region);
        let (mut elements, covered) = finder.elements();
        let rest =
            Vec::from_iter(region.instructions.iter().copied().filter(|it| !covered.contains(it)));
        let mut obstacle = purity.obstacle(&rest);
        if let (Some(Obstacle::Local(_)), Some(words)) = (obstacle, finder.local_words()) {
            elements.extend(words);
            obstacle = None;
        }
        let known =
            region.outputs.iter().filter_map(|&it| Some((it, finder.known(Operand::Reg(it))?)));
        let known = BTreeMap::from_iter(known);
        let outputs = region.outputs.iter().copied().filter(|it| !known.contains_key(it));
        let relevant = finder.relevant(outputs.collect(), &covered);
        Self { region, elements, known, relevant, obstacle }
    }

    /// The registers from which its addresses and known outputs follow.
    pub fn sources(&self) -> impl Iterator<Item = RegId> {
        let all = self.elements.iter().map(|it| &it.address).chain(self.known.values());
        all.flat_map(|it| it.sources.iter().copied())
    }
}

struct Finder<'a> {
    purity: &'a Purity<'a>,
    regions: &'a Regions<'a>,
    region: &'a Region,
    writers: BTreeMap<RegId, Vec<usize>>,
}

impl<'a> Finder<'a> {
    fn new(purity: &'a Purity, regions: &'a Regions, region: &'a Region) -> Self {
        let mut writers = BTreeMap::<_, Vec<_>>::new();
        for &index in &region.instructions {
            purity.function.body[index]
                .writes()
                .for_each(|it| writers.entry(it).or_default().push(index));
        }
        Self { purity, regions, region, writers }
    }

    fn known(&self, operand: Operand) -> Option<Known> {
        let (mut known, mut budget) = (Known::default(), MOST_STEPS);
        self.trace(operand, &mut known, &mut budget).map(|()| known)
    }

    fn trace(&self, operand: Operand, known: &mut Known, budget: &mut usize) -> Option<()> {
        let register = match operand {
            Operand::Reg(register) | Operand::Not(register) => Some(register),
            _ => None,
        };
        let Some((register, writers)) = register.and_then(|it| Some((it, self.writers.get(&it)?)))
        else {
            known.sources.extend(register);
            known.formula += &format!("{operand:?} ");
            return Some(());
        };
        let (function, &[index]) = (self.purity.function, &writers[..]) else { return None };
        let (instruction, ty) = (&function.body[index], function[register].ty);
        let computes = instruction.is_pure() && !matches!(instruction.op, Op::Carry { .. })
            || self.purity.reads_parameter(instruction);
        let is_fixed = instruction.guard.is_none()
            && instruction.dests.len() == 1
            && !self.region.inputs.contains(&register);
        *budget = budget.checked_sub(1).filter(|_| computes && is_fixed && !ty.is_float())?;
        known.formula += &format!("{:?} {} ", instruction.op, operand == Operand::Not(register));
        instruction.sources.iter().try_for_each(|&it| self.trace(it, known, budget))?;
        known.steps.push(index);
        Some(())
    }

    /// The elements, and the loads and stores that they stand for.
    fn elements(&self) -> (Vec<Element>, BTreeSet<usize>) {
        let (function, mut found) = (self.purity.function, Vec::<(Element, Vec<usize>)>::new());
        let mut covered = BTreeSet::new();
        for &index in &self.region.instructions {
            let Some(parts) = self.elements_of(index) else { continue };
            covered.insert(index);
            for part in parts {
                let place = |it: &Element| (it.access.space, it.access.offset, it.access.bytes());
                match found.iter_mut().find(|(it, _)| {
                    place(it) == place(&part) && it.address.formula == part.address.formula
                }) {
                    None => found.push((part, vec![index])),
                    Some((element, accesses)) => {
                        // Compilers store a float's constant as an integer.
                        if function[part.register].ty.is_float() {
                            (element.register, element.access) = (part.register, part.access);
                        }
                        element.is_input |= part.is_input;
                        element.is_output |= part.is_output;
                        accesses.push(index);
                    }
                }
            }
        }
        let elements = found.into_iter().map(|(element, accesses)| {
            let is_certain = self.all_run_one_of(&accesses);
            Element { is_certain, is_input: element.is_input || !is_certain, ..element }
        });
        (elements.collect(), covered)
    }

    /// Those of a load or store that would otherwise be an obstacle, if its address is known.
    fn elements_of(&self, index: usize) -> Option<Vec<Element>> {
        let instruction = &self.purity.function.body[index];
        let (Op::Load(access) | Op::Store(access)) = instruction.op else { return None };
        let is_weak = access.order.is_none_or(|it| it == MemoryOrder::Weak)
            && access.cache != Some(CacheOp::Volatile);
        if !is_weak
            || access.space == Some(Space::Param)
            || self.purity.effect(instruction).is_none()
        {
            return None;
        }
        let (base, is_output) = (instruction.sources[0], matches!(instruction.op, Op::Store(_)));
        let address = self.known(base)?;
        let element = |position: usize| {
            let mut part = Access::new(access.space, access.ty);
            part.offset = access.offset + i64::from(access.ty.bytes()) * position as i64;
            let register = self.data(index, position)?;
            Some(Element {
                base,
                address: address.clone(),
                access: part,
                register,
                is_input: !is_output,
                is_output,
                is_certain: false,
            })
        };
        (0..access.elements.into()).map(element).collect()
    }

    /// The register of one element of a load or store.
    fn data(&self, index: usize, position: usize) -> Option<RegId> {
        let instruction = &self.purity.function.body[index];
        match (instruction.dests.get(position), instruction.sources.get(1 + position)) {
            (Some(&Dest::Reg(register)), _) | (None, Some(&Operand::Reg(register))) => {
                Some(register)
            }
            _ => None,
        }
    }

    fn all_run_one_of(&self, instructions: &[usize]) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![self.region.start]);
        while let Some(index) = pending.pop() {
            if index == self.region.end {
                return false;
            }
            let is_one =
                instructions.contains(&index) && self.purity.function.body[index].guard.is_none();
            if !is_one && seen.insert(index) {
                pending.extend(self.regions.successors(index));
            }
        }
        true
    }

    /// Each word of a small local array that other code fills before the region, or reads after it.
    fn local_words(&self) -> Option<Vec<Element>> {
        let (module, body) = (self.purity.module(), &self.purity.function.body);
        let is_local = |id: &&warpsim_isa::VarId| module[**id].space == Space::Local;
        let arrays = Vec::from_iter(module.declared_in(self.purity.id).iter().filter(is_local));
        let &[&array] = &arrays[..] else { return None };
        let (mut is_input, mut is_written, mut is_read_later, mut example) =
            (false, false, false, None);
        for index in (0..body.len()).filter(|&it| self.purity.uses_local(it)) {
            let (Op::Load(access) | Op::Store(access)) = body[index].op else { return None };
            let is_store = matches!(body[index].op, Op::Store(_));
            if self.region.contains(index) {
                is_written |= is_store;
                example = Some((access.ty, self.data(index, 0)?)).filter(|it| it.0.bytes() == 4);
                example?;
            } else {
                *if is_store { &mut is_input } else { &mut is_read_later } = true;
            }
        }
        let (ty, register) = example.filter(|_| module[array].bytes <= MOST_LOCAL_BYTES)?;
        let words = (0..module[array].bytes as i64 / 4).map(|word| {
            let mut access = Access::new(Some(Space::Local), ty);
            access.offset = 4 * word;
            let (base, is_output) = (Operand::Var(array, 0), is_written && is_read_later);
            Element {
                base,
                address: Known::default(),
                access,
                register,
                is_input,
                is_output,
                is_certain: true,
            }
        });
        Some(words.collect())
    }

    /// `relevant` with all that it, the branches and the stores depend on, but for the addresses of `covered`.
    fn relevant(
        &self,
        mut relevant: BTreeSet<RegId>,
        covered: &BTreeSet<usize>,
    ) -> BTreeSet<RegId> {
        loop {
            let before = relevant.len();
            for &index in self.region.instructions.iter().rev() {
                let instruction = &self.purity.function.body[index];
                if covered.contains(&index) {
                    let mut data = instruction.clone();
                    data.sources.remove(0);
                    relevant.extend(uses(&data));
                } else if instruction.dests.is_empty()
                    || matches!(instruction.op, Op::Call { .. })
                    || instruction.writes().any(|it| relevant.contains(&it))
                {
                    relevant.extend(uses(instruction));
                }
            }
            if relevant.len() == before {
                return relevant;
            }
        }
    }
}
