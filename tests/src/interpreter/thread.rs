//! One thread, with its own call stack.

use warpsim_isa::{
    Access, AtomicOp, Dest, FloatMode, FloatOp, Function, Instruction, IntOp, Op, Operand,
    Parameter, Space, Special, Type, VarId,
};

use super::memory::{Layout, Memories, load, space_of, store, window};
use crate::{Case, scalar};

/// Where a thread is in its launch.
pub(super) struct Place<'a> {
    pub case: &'a Case,
    pub ctaid: [u32; 3],
    pub tid: [u32; 3],
    pub lane: u32,
}

struct Frame<'a> {
    function: &'a Function,
    /// The index of the next instruction.
    next: usize,
    registers: Vec<u64>,
    /// Where its variables start in the stack.
    start: usize,
}

pub(super) struct Thread<'a> {
    layout: &'a Layout<'a>,
    place: Place<'a>,
    frames: Vec<Frame<'a>>,
    stack: Vec<u8>,
    /// The barrier or warp-wide instruction that it has reached.
    pub waits_at: Option<&'a Instruction>,
    pub executed: u64,
}

impl<'a> Thread<'a> {
    pub fn new(layout: &'a Layout, kernel: &'a Function, place: Place<'a>, args: &[u64]) -> Self {
        let (frames, stack) = (Vec::new(), Vec::new());
        let mut thread = Self { layout, place, frames, stack, waits_at: None, executed: 0 };
        thread.enter(kernel, args.iter().map(|arg| arg.to_le_bytes().to_vec()).collect());
        thread
    }

    pub fn has_ended(&self) -> bool {
        self.frames.is_empty()
    }

    /// Runs until it ends, has to wait, or has polled.
    pub fn run(&mut self, memories: &mut Memories) {
        while let (None, Some(frame)) = (self.waits_at, self.frames.last_mut()) {
            let Some(instruction) = frame.function.body.get(frame.next) else {
                self.leave();
                continue;
            };
            frame.next += 1;
            let guard = instruction.guard;
            if guard.is_none_or(|g| (frame.registers[g.register.index()] == 1) != g.negated) {
                self.executed += 1;
                self.execute(instruction, memories);
                match instruction.op {
                    Op::Atomic { .. } => return,
                    Op::Load(access) if access.order.is_some() => return,
                    _ => {}
                }
            }
        }
    }

    fn frame(&self) -> &Frame<'a> {
        self.frames.last().expect("a running thread")
    }

    fn frame_mut(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("a running thread")
    }

    pub fn read(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Reg(register) => self.frame().registers[register.index()],
            Operand::Not(register) => self.frame().registers[register.index()] ^ 1,
            Operand::Imm(bits) => bits,
            Operand::Special(special) => self.special(special).into(),
            Operand::Var(variable, offset) => {
                (self.layout.address(variable, self.frame().start) as i64 + offset) as u64
            }
            _ => panic!("no model of {operand:?}"),
        }
    }

    /// Writes a value of type `ty`, which fills a wider register according to its sign.
    pub fn write(&mut self, dest: Dest, value: u64, ty: Type) {
        if let Dest::Reg(register) = dest {
            let frame = self.frame_mut();
            frame.registers[register.index()] =
                scalar::extend(value, ty, frame.function[register].ty);
        }
    }

    fn special(&self, special: Special) -> u32 {
        let Place { case, ctaid, tid, lane } = self.place;
        let lanes = |is_in: fn(&u32, &u32) -> bool| {
            (0..32).filter(|other| is_in(other, &lane)).map(|other| 1 << other).sum()
        };
        match special {
            Special::Tid(axis) => tid[axis as usize],
            Special::Ntid(axis) => case.block[axis as usize],
            Special::Ctaid(axis) => ctaid[axis as usize],
            Special::Nctaid(axis) => case.grid[axis as usize],
            Special::LaneId => lane,
            Special::LanemaskEq => lanes(u32::eq),
            Special::LanemaskLt => lanes(u32::lt),
            Special::LanemaskLe => lanes(u32::le),
            Special::LanemaskGt => lanes(u32::gt),
            Special::LanemaskGe => lanes(u32::ge),
            Special::DynamicSmemSize => case.shared_bytes,
            _ => panic!("{special:?} depends on the machine"),
        }
    }

    fn execute(&mut self, instruction: &'a Instruction, memories: &mut Memories) {
        let Instruction { op, dests, sources, .. } = instruction;
        let mut values = [0; 5];
        values.iter_mut().zip(sources).for_each(|(value, &source)| *value = self.read(source));
        let values = &values[..sources.len().min(values.len())];
        match *op {
            Op::Load(access) => {
                let bytes = self.accessed(memories, access, sources[0]).to_vec();
                for (&dest, element) in dests.iter().zip(bytes.chunks(access.ty.bytes() as usize)) {
                    self.write(dest, load(element), access.ty);
                }
            }
            Op::Store(access) => {
                let bytes = self.accessed(memories, access, sources[0]);
                for (element, &value) in
                    bytes.chunks_mut(access.ty.bytes() as usize).zip(&values[1..])
                {
                    store(element, value);
                }
            }
            Op::Atomic { op, access } => {
                let space = space_of(self.generic_address(access, sources[0]));
                let bytes = self.accessed(memories, access, sources[0]);
                let old = load(bytes);
                store(bytes, updated(op, access.ty, space, old, &values[1..]));
                dests.iter().for_each(|&dest| self.write(dest, old, access.ty));
            }
            Op::Cvta { space, to_generic: true, ty } => {
                self.write(dests[0], values[0] + window(space), ty);
            }
            Op::Cvta { space, ty, .. } => self.write(dests[0], values[0] - window(space), ty),
            Op::IsSpace { space } => {
                self.write(dests[0], (space_of(values[0]) == space).into(), Type::Pred);
            }
            Op::Fence { .. } => {}
            op if op.is_collective() => self.waits_at = Some(instruction),
            Op::Branch { target, .. } => {
                self.frame_mut().next = self.frame().function[target].position
            }
            Op::Call { callee, .. } => {
                let arguments = sources.iter().map(|&source| self.passed(source)).collect();
                self.enter(&self.layout.module[callee], arguments);
            }
            Op::Return => self.leave(),
            Op::Exit => self.frames.clear(),
            op => {
                let results = scalar::evaluate(op, values, dests.len());
                let results = results.unwrap_or_else(|| panic!("{instruction:?} is unspecified"));
                let ty = if let Op::Cvt { to, .. } = op { to } else { Type::B64 };
                dests.iter().zip(results).for_each(|(&dest, value)| self.write(dest, value, ty));
            }
        }
    }

    fn accessed<'m>(
        &'m mut self,
        memories: &'m mut Memories,
        access: Access,
        base: Operand,
    ) -> &'m mut [u8] {
        let address = self.generic_address(access, base);
        assert!(address.is_multiple_of(access.bytes().into()), "misaligned: {address:#x}");
        memories.bytes(&mut self.stack, address, access.bytes() as usize)
    }

    fn generic_address(&self, access: Access, base: Operand) -> u64 {
        let space = match base {
            Operand::Var(variable, _) => Some(self.layout.module[variable].space),
            _ => access.space,
        };
        self.read(base).wrapping_add_signed(access.offset) + space.map_or(0, window)
    }

    fn param(&mut self, variable: VarId) -> &mut [u8] {
        assert_eq!(self.layout.module[variable].space, Space::Param);
        let start = self.layout.address(variable, self.frame().start);
        &mut self.stack[start..][..self.layout.module[variable].bytes as usize]
    }

    /// The bytes of an argument or result.
    fn passed(&mut self, operand: Operand) -> Vec<u8> {
        match operand {
            Operand::Var(variable, _) => self.param(variable).to_vec(),
            _ => self.read(operand).to_le_bytes().to_vec(),
        }
    }

    fn receive(&mut self, dest: Dest, bytes: &[u8]) {
        if let Dest::Param(variable) = dest {
            let param = self.param(variable);
            param.copy_from_slice(&bytes[..param.len()]);
        } else {
            self.write(dest, load(bytes), Type::B64);
        }
    }

    fn enter(&mut self, function: &'a Function, arguments: Vec<Vec<u8>>) {
        assert!(function.is_defined, "`{}` has no body", function.name);
        let start = self.frames.len() * self.layout.frame_bytes;
        self.stack.resize(start + self.layout.frame_bytes, 0);
        let registers = vec![0; function.registers.len()];
        self.frames.push(Frame { function, next: 0, registers, start });
        for (param, bytes) in function.params.iter().zip(arguments) {
            match *param {
                Parameter::Var(variable) => self.receive(Dest::Param(variable), &bytes),
                Parameter::Reg(register) => self.receive(Dest::Reg(register), &bytes),
            }
        }
    }

    fn leave(&mut self) {
        let results = self.frame().function.results.iter().map(|result| match *result {
            Parameter::Var(variable) => self.passed(Operand::Var(variable, 0)),
            Parameter::Reg(register) => self.passed(Operand::Reg(register)),
        });
        let results: Vec<_> = results.collect();
        self.frames.pop();
        if let Some(&Frame { function, next, .. }) = self.frames.last() {
            for (&dest, bytes) in function.body[next - 1].dests.iter().zip(results) {
                self.receive(dest, &bytes);
            }
        }
    }
}

/// What an atomic leaves in memory.
pub(super) fn updated(op: AtomicOp, ty: Type, space: Space, old: u64, operands: &[u64]) -> u64 {
    let b = operands[0];
    let op = match op {
        AtomicOp::Exchange => return b,
        AtomicOp::CompareAndSwap => return if old == b { operands[1] } else { old },
        AtomicOp::Inc => return if old >= b { 0 } else { old + 1 },
        AtomicOp::Dec => return if old == 0 || old > b { b } else { old - 1 },
        AtomicOp::Add if ty.is_float() => {
            let mut mode = FloatMode::default();
            mode.ftz = ty == Type::F32 && space == Space::Global;
            Op::Float { op: FloatOp::Add, ty, mode }
        }
        AtomicOp::Add => Op::Int { op: IntOp::Add, ty },
        AtomicOp::Min => Op::Int { op: IntOp::Min, ty },
        AtomicOp::Max => Op::Int { op: IntOp::Max, ty },
        AtomicOp::And => Op::Int { op: IntOp::And, ty },
        AtomicOp::Or => Op::Int { op: IntOp::Or, ty },
        AtomicOp::Xor => Op::Int { op: IntOp::Xor, ty },
        _ => panic!("no model of {op:?}"),
    };
    scalar::evaluate(op, &[old, b], 1).expect("a specified result")[0]
}
