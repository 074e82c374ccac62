//! One hidden layer as a loop over its neurons, for a network that would overflow the instruction
//! cache. Registers cannot be indexed, so each round adds its neuron to the sums that read it.

use warpsim_isa::{
    Access, Compare, Dest, Instruction, IntOp, LabelId, Module, Op, Operand, Space, Type, VarId,
};

use super::arithmetic::{compute, operand};
use super::steps::{LayerLoop, Term};
use crate::emit::{Emitter, byte_array};
use Operand::{Imm, Reg};

/// The weights of one load.
const VECTOR: usize = 4;
/// How many weights before its first use a load issues, which hides its latency.
const LEAD: usize = 8;

/// Adds the loop's weights to constant memory, a row for each round.
pub fn declare(module: &mut Module, layer: &LayerLoop) -> VarId {
    let padded = |row: &Vec<f32>| {
        let zeros = std::iter::repeat(0.0);
        Vec::from_iter(row.iter().copied().chain(zeros).take(row.len().next_multiple_of(VECTOR)))
    };
    let bytes: Vec<_> = layer.rows.iter().flat_map(padded).flat_map(f32::to_le_bytes).collect();
    let id = VarId(module.variables.len() as u32);
    let mut table =
        byte_array("const", &format!("neural_weights_{}", id.index()), bytes.len() as u64);
    table.init = bytes;
    module.variables.push(table);
    id
}

/// Writes the loop, and gives the sums after it. The label must be set to the place in `code` that
/// comes with it.
pub fn write(
    code: &mut Emitter,
    layer: &LayerLoop,
    table: VarId,
    outer: &[Operand],
) -> (Vec<Operand>, (LabelId, usize)) {
    let (width, mov) = (layer.rows[0].len(), |ty| Op::Mov { ty });
    let row_bytes = (width.next_multiple_of(VECTOR) * size_of::<f32>()) as u64;
    let row = code.compute("row", Type::B64, mov(Type::U64), &[Operand::Var(table, 0)]);
    let left = code.compute("left", Type::B32, mov(Type::U32), &[Imm(layer.rows.len() as u64)]);
    let sums = layer.sums.iter().map(|&it| operand(it, outer));
    let sums: Vec<_> =
        sums.map(|it| code.compute("sum", Type::F32, mov(Type::F32), &[it])).collect();
    let top = (code.function.add_label("$L__neuron", 0), code.code.len());

    let weights: Vec<_> =
        (0..width.next_multiple_of(VECTOR)).map(|_| code.register("weight", Type::F32)).collect();
    let mut values: Vec<_> = weights[..width].iter().chain(&sums).copied().map(Reg).collect();
    values.extend(layer.sources.iter().map(|&it| operand(it, outer)));
    let mut loads = weights.chunks(VECTOR).enumerate().peekable();
    for (done, &step) in layer.round.iter().enumerate() {
        // A step takes at most one new weight, and the first takes the bias too.
        while let Some((number, dests)) = loads.next_if(|(it, _)| it * VECTOR <= done + 1 + LEAD) {
            let mut access = Access::new(Some(Space::Const), Type::F32);
            (access.elements, access.offset) =
                (VECTOR as u8, (number * VECTOR * size_of::<f32>()) as i64);
            let dests = dests.iter().copied().map(Dest::Reg).collect();
            code.code.push(Instruction::new(Op::Load(access), dests, vec![Reg(row)]));
        }
        let result = compute(code, step, |term: Term| operand(term, &values));
        values.push(result);
    }
    // The last steps are those that add to the sums, in order.
    let additions = code.code.iter_mut().rev().filter(|it| !matches!(it.op, Op::Load(_)));
    additions.zip(sums.iter().rev()).for_each(|(it, &sum)| it.dests[0] = Dest::Reg(sum));

    code.assign(row, Op::Int { op: IntOp::Add, ty: Type::U64 }, &[Reg(row), Imm(row_bytes)]);
    code.assign(left, Op::Int { op: IntOp::Sub, ty: Type::U32 }, &[Reg(left), Imm(1)]);
    let goes_on = code.test(Reg(left), Compare::Ne, Imm(0), None);
    code.perform(Op::Branch { target: top.0, uniform: true }, &[]);
    code.guard_last(goes_on, false);
    (sums.into_iter().map(Reg).collect(), top)
}
