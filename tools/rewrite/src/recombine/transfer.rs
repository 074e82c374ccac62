//! The code that moves registers to a slot and back.

use warpsim_isa::{Access, Compare, Op, Operand, RegId, Type};

use super::assembler::Assembler;
use super::payload::{Item, Packet};
use super::slots::shared;
use Operand::{Imm, Reg};

impl Assembler<'_> {
    fn access(&self, packet: &Packet) -> Access {
        let piece = self.design.payload.piece_bytes;
        let plane = packet.offset / piece * piece * self.design.after.threads();
        let offset = self.design.counter_bytes() + plane + packet.offset % piece;
        shared(packet.ty, packet.items.len(), offset)
    }

    /// The register that holds `item`, unless it is a special one of the thread's own.
    fn holder(&self, item: Item, is_worker: bool) -> Option<RegId> {
        match item {
            Item::Register(register) if !is_worker => Some(register),
            Item::Special(_) if !is_worker => None,
            _ => self.stand_in(item),
        }
    }

    pub fn type_of(&mut self, register: RegId) -> Type {
        self.emit().function[register].ty
    }

    pub fn send(
        &mut self,
        packets: &[Packet],
        slot: Operand,
        is_worker: bool,
        guard: Option<RegId>,
    ) {
        for packet in packets {
            let mut sources = vec![slot];
            for &item in &packet.items {
                sources.push(Reg(match (self.holder(item, is_worker), item) {
                    (Some(holder), _) if self.type_of(holder) == Type::Pred => {
                        let sources = [Imm(1), Imm(0), Reg(holder)];
                        self.emit().compute("flag", Type::B32, Op::Selp { ty: Type::U32 }, &sources)
                    }
                    (Some(holder), _) => holder,
                    (None, Item::Special(special)) => self.copy_of("id", Operand::Special(special)),
                    (None, _) => unreachable!("the worker writes its results"),
                }));
            }
            self.push(Op::Store(self.access(packet)), &[], &sources);
            self.only_if(guard);
        }
    }

    /// Where `guard` fails, the registers that a detour needs keep their values, and others may not.
    pub fn receive(
        &mut self,
        packets: &[Packet],
        slot: Operand,
        is_worker: bool,
        guard: Option<RegId>,
    ) {
        let kept = self.design.route.kept(self.design.kernel);
        for packet in packets {
            let (mut dests, mut unpacked) = (Vec::new(), Vec::new());
            for &item in &packet.items {
                let holder = self.holder(item, is_worker).expect("only workers receive specials");
                let (ty, guard) = (self.type_of(holder), guard.filter(|_| kept.contains(&holder)));
                if ty == Type::Pred || guard.is_some() {
                    let received = self.emit().register("received", packet.ty);
                    unpacked.push((holder, received, ty, guard));
                    dests.push(received);
                } else {
                    dests.push(holder);
                }
            }
            self.push(Op::Load(self.access(packet)), &dests, &[slot]);
            for (holder, received, ty, guard) in unpacked {
                if ty == Type::Pred {
                    let (compare, ty) = (Compare::Ne, Type::U32);
                    let op = Op::Setp { compare, ty, ftz: false, combine: None };
                    self.push(op, &[holder], &[Reg(received), Imm(0)]);
                } else if ty.bits() == 8 {
                    // There is no `mov` of bytes.
                    self.push(Op::Load(self.access(packet)), &[holder], &[slot]);
                } else {
                    self.push(Op::Mov { ty: packet.ty }, &[holder], &[Reg(received)]);
                }
                self.only_if(guard);
            }
        }
    }
}
