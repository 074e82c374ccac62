//! What the timing model needs to know of an instruction.

use crate::program::{
    AccessKind, Arithmetic, Caching, Flow, MemoryOp, Number, OpClass, OpInfo, Pc, RegisterName,
};
use warpsim_isa::{
    Access, CacheOp, CarryOp, Cfg, FloatOp, FuncId, Function, Instruction, IntOp, MemoryOrder,
    Module, Op, PostDominators, RegId, Type, Video, VideoOp,
};

/// The `ret` of a function whose end can be reached.
pub(super) fn implicit_return(function: &Function) -> Option<Instruction> {
    let last = function.body.last();
    let leaves = last.is_some_and(|last| {
        last.guard.is_none() && matches!(last.op, Op::Return | Op::Exit | Op::Branch { .. })
    });
    let jumps_to_end = function.body.iter().any(|instruction| {
        matches!(instruction.op, Op::Branch { target, .. } if function[target].position == function.body.len())
    });
    (!leaves || jumps_to_end).then(|| {
        let mut ret = Instruction::new(Op::Return, Vec::new(), Vec::new());
        ret.line = last.map_or(function.line, |last| last.line);
        ret
    })
}

/// The numbers at which a function's instructions and registers start.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pc: Pc,
    code_index: u32,
    register_name: u32,
}

impl Origin {
    /// By `FuncId`, for a program made of `functions`.
    pub(super) fn of_all(module: &Module, functions: &[FuncId]) -> Vec<Self> {
        let mut next = Self::default();
        let mut origins = vec![next; module.functions.len()];
        for (origin, function) in origins.iter_mut().zip(&module.functions) {
            origin.code_index = next.code_index;
            next.code_index += function.body.len() as u32;
        }
        for &id in functions {
            let (origin, function) = (&mut origins[id.index()], &module[id]);
            (origin.pc, origin.register_name) = (next.pc, next.register_name);
            next.pc += function.body.len() as Pc + Pc::from(implicit_return(function).is_some());
            next.register_name += function.registers.len() as u32;
        }
        origins
    }
}

/// Describes the instructions of one function to the timing model.
pub(super) struct Describer<'a> {
    function: &'a Function,
    post_dominators: PostDominators<'a>,
    origin: Origin,
    origins: &'a [Origin],
}

impl<'a> Describer<'a> {
    pub(super) fn new(
        function: &'a Function,
        cfg: &'a Cfg,
        origin: Origin,
        origins: &'a [Origin],
    ) -> Self {
        Self { function, post_dominators: PostDominators::new(cfg), origin, origins }
    }

    pub(super) fn describe(&self, index: usize, instruction: &Instruction) -> OpInfo {
        OpInfo {
            line: instruction.line,
            code_index: self.origin.code_index + index as u32,
            class: class(instruction.op),
            flow: self.flow(index, instruction.op),
            guard: instruction.guard.map(|guard| self.name(guard.register)),
            reads: self.names(instruction.reads()),
            writes: self.names(instruction.writes()),
            silent: instruction.is_pure() && instruction.guard.is_none(),
            collective: instruction.op.is_collective(),
        }
    }

    fn flow(&self, index: usize, op: Op) -> Flow {
        let pc = |position: usize| self.origin.pc + position as Pc;
        match op {
            Op::Branch { target, .. } => Flow::Branch {
                target: pc(self.function[target].position),
                reconvergence: self.post_dominators.reconvergence(index).map(pc),
            },
            Op::Call { callee, .. } => Flow::Call { target: self.origins[callee.index()].pc },
            Op::Return if !self.function.is_kernel => Flow::Return,
            Op::Return | Op::Exit => Flow::Exit,
            Op::Barrier { id, .. } => Flow::Barrier(id),
            Op::NamedBarrier { .. } => Flow::NamedBarrier,
            _ => Flow::Next,
        }
    }

    fn name(&self, register: RegId) -> RegisterName {
        let name = &self.function[register].name;
        let digits = &name[name.trim_end_matches(|it: char| it.is_ascii_digit()).len()..];
        RegisterName {
            id: self.origin.register_name + register.0,
            number: digits.parse().unwrap_or(0),
        }
    }

    /// Each register once.
    fn names(&self, registers: impl Iterator<Item = RegId>) -> Vec<RegisterName> {
        let mut names = Vec::new();
        for name in registers.map(|register| self.name(register)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}

fn class(op: Op) -> OpClass {
    match op {
        Op::Int { op, .. } => {
            let arithmetic = match op {
                IntOp::Add | IntOp::AddSat | IntOp::Sub | IntOp::SubSat => Arithmetic::Add,
                IntOp::Min | IntOp::Max => Arithmetic::MinMax,
                IntOp::Mul(_) | IntOp::Mul24(_) => Arithmetic::Mul,
                IntOp::Mad(_) | IntOp::MadHighSat | IntOp::Mad24(_) | IntOp::Mad24HighSat => {
                    Arithmetic::Mad
                }
                IntOp::Dp2a(..) | IntOp::Dp4a(_) => Arithmetic::Mad,
                IntOp::Div | IntOp::Rem => Arithmetic::Div,
                _ => return OpClass::Simple,
            };
            OpClass::Arithmetic(Number::Integer, arithmetic)
        }
        Op::Float { op, ty, .. } => {
            use FloatOp::*;
            let arithmetic = match op {
                Add | Sub => Arithmetic::Add,
                Min | Max => Arithmetic::MinMax,
                Mul => Arithmetic::Mul,
                Fma => Arithmetic::Mad,
                Div => Arithmetic::Div,
                Sqrt | Rsqrt | Rcp | Sin | Cos | Ex2 | Lg2 | Tanh => {
                    return OpClass::Transcendental;
                }
                _ => return OpClass::Simple,
            };
            OpClass::Arithmetic(if ty == Type::F64 { Number::F64 } else { Number::F32 }, arithmetic)
        }
        Op::Carry { op: CarryOp::Mad(_), .. }
        | Op::Video(Video { op: VideoOp::Mad { .. }, .. }) => {
            OpClass::Arithmetic(Number::Integer, Arithmetic::Mad)
        }
        Op::Carry { .. } | Op::Video(_) => OpClass::Arithmetic(Number::Integer, Arithmetic::Add),
        Op::Load(access) => memory(AccessKind::Load, access),
        Op::Store(access) => memory(AccessKind::Store, access),
        Op::Atomic { access, .. } | Op::Mbarrier { access, .. } => {
            memory(AccessKind::Atomic, access)
        }
        Op::Shuffle { .. } | Op::Match { .. } | Op::Redux { .. } => OpClass::Shuffle,
        Op::Fence { .. } => OpClass::Fence,
        _ => OpClass::Simple,
    }
}

fn memory(kind: AccessKind, access: Access) -> OpClass {
    let caching = match access.cache {
        _ if access.order.is_some_and(|order| order != MemoryOrder::Weak) => Caching::Volatile,
        Some(CacheOp::Volatile) => Caching::Volatile,
        Some(CacheOp::GlobalLevel) => Caching::GlobalLevel,
        _ => Caching::Normal,
    };
    OpClass::Memory(MemoryOp { kind, bytes: access.bytes() as u8, caching })
}
