//! Guesses the type of each buffer from how the kernel reads and writes it. The bytes are the same
//! whatever the guess, but quality is measured on elements.

use std::collections::BTreeMap;

use warpsim_isa::{Access, Function, Instruction, Op, Operand, Space, Type};

use super::Capture;
use crate::number::DType;

/// The type of the accesses to each buffer or variable, by its address. Those through a pointer
/// that came from memory are under `None`.
pub(super) struct Types(BTreeMap<Option<u64>, DType>);

impl Types {
    pub fn of(&self, address: u64) -> DType {
        self.0.get(&Some(address)).or(self.0.get(&None)).copied().unwrap_or(DType::U32)
    }
}

pub(super) fn infer(capture: &Capture<'_>) -> Types {
    let module = capture.module.module();
    let mut types = BTreeMap::new();
    let Some(kernel) = module.function(&capture.launch.kernel) else { return Types(types) };
    let kernel = &module[kernel];
    let origins = origins(capture, kernel);
    for instruction in &kernel.body {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic { access, .. }) = instruction.op
        else {
            continue;
        };
        if matches!(access.space, None | Some(Space::Global | Space::Const)) {
            let target = instruction.sources.first().and_then(|it| origin(capture, &origins, it));
            let found = dtype(access.ty);
            let known = types.entry(target).or_insert(found);
            // Compilers move floats as integers too, but never integers as floats.
            if matches!(found, DType::F32 | DType::F64) {
                *known = found;
            }
        }
    }
    Types(types)
}

/// For each register, the buffer that it points into.
fn origins(capture: &Capture<'_>, kernel: &Function) -> Vec<Option<u64>> {
    let mut origins = vec![None; kernel.registers.len()];
    // Twice, for pointers that go round a loop.
    for instruction in kernel.body.iter().chain(&kernel.body) {
        for (element, register) in instruction.writes().enumerate() {
            let found = match instruction.op {
                Op::Load(access) => argument_origin(capture, instruction, access, element),
                Op::Atomic { .. } => None,
                _ if kernel[register].ty.bits() != 64 => None,
                _ => instruction.sources.iter().find_map(|it| origin(capture, &origins, it)),
            };
            origins[register.index()] = origins[register.index()].or(found);
        }
    }
    origins
}

fn origin(capture: &Capture<'_>, origins: &[Option<u64>], operand: &Operand) -> Option<u64> {
    match *operand {
        Operand::Reg(register) => origins[register.index()],
        Operand::Var(id, _) => {
            Some(capture.module.symbol(&capture.module.module()[id].name).ok()?.address())
        }
        _ => None,
    }
}

/// Where an element of a load points, if it is a part of an argument.
fn argument_origin(
    capture: &Capture<'_>,
    load: &Instruction,
    access: Access,
    element: usize,
) -> Option<u64> {
    let &Operand::Var(id, offset) = load.sources.first()? else { return None };
    let parameter = &capture.module.module()[id];
    let (_, bytes) = capture.parameters.iter().find(|(it, _)| std::ptr::eq(*it, parameter))?;
    let at = usize::try_from(offset.checked_add(access.offset)?).ok()? + 8 * element;
    let word = bytes.get(at..)?.first_chunk().filter(|_| access.ty.bytes() == 8)?;
    Some(capture.before.find(u64::from_le_bytes(*word))?.address())
}

/// PTX does not tell signed from unsigned. Bytes and halves are mostly pixels, and the rest `int`s.
fn dtype(ty: Type) -> DType {
    match (ty, ty.bytes()) {
        (Type::F32, _) => DType::F32,
        (Type::F64, _) => DType::F64,
        (Type::S8, _) => DType::I8,
        (Type::S16, _) => DType::I16,
        (_, 1) => DType::U8,
        (_, 2) => DType::U16,
        (_, 4) => DType::I32,
        _ => DType::I64,
    }
}
