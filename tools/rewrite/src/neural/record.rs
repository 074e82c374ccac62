//! Samples a cut: the exact code runs, and threads store its inputs and outputs in a buffer.

use warpsim_isa::{
    Access, AtomicOp, BoolOp, Compare, IntOp, Module, Op, Operand, Product, Space, Type,
};
use warpsim_train::Column;

use super::Cut;
use super::inject::Splice;
use super::numbers::Value;
use crate::emit::Emitter;

/// The bytes of each value, and of the two counters that the buffer starts with.
const SLOT: usize = 8;

/// The layout of the buffer of samples, which must start as zeros.
pub struct Recorder<'a> {
    pub cut: &'a Cut,
    /// The most samples.
    pub capacity: usize,
}

impl Recorder<'_> {
    fn stride(&self) -> usize {
        SLOT * (self.cut.inputs.len() + self.cut.outputs.len())
    }

    pub fn bytes(&self) -> usize {
        SLOT + self.capacity * self.stride()
    }

    /// `module`, made to record this share of the passes, evenly spread, in a buffer at `address`.
    pub fn instrument(&self, module: &Module, address: u64, share: f64) -> Module {
        /// 2^32 over the golden ratio: its multiples fill any range evenly.
        const GOLDEN: u64 = 0x9E37_79B9;
        let mut module = module.clone();
        let mut splice = Splice::new(&mut module.functions[self.cut.function.index()]);
        let (mut code, Cut { inputs, outputs, stores, .. }) = splice.enter(self.cut);
        let imm = |value: usize| Operand::Imm(value as u64);
        let count =
            Op::Atomic { op: AtomicOp::Add, access: Access::new(Some(Space::Global), Type::U32) };
        let pass = code.compute("pass", Type::U32, count, &[Operand::Imm(address), imm(1)]);
        let multiply = IntOp::Mul(Product::Low);
        let lot = code.int("lot", multiply, Type::U32, &[Operand::Reg(pass), Operand::Imm(GOLDEN)]);
        let bound = Operand::Imm(((share * f64::from(u32::MAX)) as u32).into());
        let is_drawn = code.test(lot, Compare::Le, bound, None);
        let slot = code.compute("slot", Type::U32, count, &[Operand::Imm(address + 4), imm(1)]);
        code.guard_last(is_drawn, false);
        let (slot, drawn) = (Operand::Reg(slot), Some((BoolOp::And, Operand::Reg(is_drawn))));
        let is_kept = code.test(slot, Compare::Lt, imm(self.capacity), drawn);
        let place = Op::Int { op: IntOp::Mad(Product::Wide), ty: Type::U32 };
        let first = Operand::Imm(address + SLOT as u64);
        let sample = code.compute("sample", Type::U64, place, &[slot, imm(self.stride()), first]);

        let store = |code: &mut Emitter, values: &[Value], first: usize| {
            for (column, value) in (first..).zip(values) {
                let (mut ty, mut data) =
                    (code.function[value.register].ty, Operand::Reg(value.register));
                if ty == Type::Pred {
                    ty = Type::U32;
                    data = Operand::Reg(code.compute(
                        "bit",
                        ty,
                        Op::Selp { ty },
                        &[imm(1), imm(0), data],
                    ));
                }
                let mut access = Access::new(Some(Space::Global), ty);
                access.offset = (column * SLOT) as i64;
                code.perform(Op::Store(access), &[Operand::Reg(sample), data]);
                code.guard_last(is_kept, false);
            }
        };
        store(&mut code, &inputs, 0);
        // Other paths reach the end too, and must record nothing.
        let clear =
            |code: &mut Emitter| code.assign(is_kept, Op::Mov { ty: Type::Pred }, &[imm(0)]);
        clear(&mut splice.prologue());
        let mut code = splice.before(self.cut.end);
        for (written, output) in stores.iter().zip(&outputs) {
            let Op::Store(access) = written.op else { unreachable!("they are stores") };
            code.assign(output.register, Op::Load(access), &written.sources[..1]);
            code.guard_last(is_kept, false);
        }
        store(&mut code, &outputs, inputs.len());
        clear(&mut code);
        splice.apply();
        module
    }

    /// How often a thread came to the cut, going by the buffer after a run.
    pub fn passes(&self, buffer: &[u8]) -> u64 {
        word(buffer) & u64::from(u32::MAX)
    }

    /// The samples in the buffer after a run, one after another.
    pub fn samples<'a>(&self, buffer: &'a [u8]) -> &'a [u8] {
        let count = self.capacity.min((word(buffer) >> 32) as usize);
        &buffer[SLOT..][..count * self.stride()]
    }

    pub fn count(&self, samples: &[u8]) -> usize {
        samples.len() / self.stride()
    }

    /// The inputs, and the outputs, of such samples.
    pub fn columns(&self, samples: &[u8]) -> (Vec<Column>, Vec<Column>) {
        let column = |(column, value): (usize, &Value)| {
            let samples = samples.chunks_exact(self.stride());
            Column::new(
                value.kind,
                samples.map(|it| value.decode(word(&it[column * SLOT..]))).collect(),
            )
        };
        let values = self.cut.inputs.iter().chain(&self.cut.outputs);
        let mut inputs: Vec<_> = values.enumerate().map(column).collect();
        let outputs = inputs.split_off(self.cut.inputs.len());
        (inputs, outputs)
    }
}

fn word(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*bytes.first_chunk().expect("the buffer is made of whole slots"))
}
