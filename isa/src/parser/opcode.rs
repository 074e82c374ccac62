//! Which modifiers each opcode takes, and the [`Op`] that they make.

use super::error::Result;
use super::lexer::Token;
use super::mnemonic::Mnemonic;
use crate::Rounding::{Approx, Down, Full, Nearest, Up, Zero};
use crate::Type::{B8, B16, B32, B64, F32, F64, Pred, S8, S16, S32, S64, U8, U16, U32, U64};
use crate::types::Keyword;
use crate::{
    Access, AtomicOp, CacheOp, Compare, FloatMode, FloatOp, FuncId, IntOp, LabelId, MemoryOrder,
    Op, Product, Rounding, Scope, Space, Type, VoteMode,
};

const BITS: &[Type] = &[B16, B32, B64];
const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
const WORDS: &[Type] = &[U32, U64, S32, S64];
const FLOATS: &[Type] = &[F32, F64];
const VALUES: &[&[Type]] = &[BITS, INTEGERS, FLOATS];
const IEEE: &[Rounding] = &[Nearest, Zero, Down, Up];

/// What a mnemonic says. The parts of `op` that operands give (a target, an offset) are zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decoded {
    pub op: Op,
    /// A `vote` or `shfl` with `.sync`, which ends in a mask of members.
    pub has_members: bool,
    /// `red`, as opposed to `atom`.
    pub is_reduction: bool,
}

pub(super) fn decode(token: Token) -> Result<Decoded> {
    let mut m = Mnemonic::new(token);
    let has_members = matches!(m.opcode, "vote" | "shfl") && m.flag("sync");
    let op = operation(&mut m)?;
    m.finish()?;
    Ok(Decoded { op, has_members, is_reduction: m.opcode == "red" })
}

fn operation(m: &mut Mnemonic) -> Result<Op> {
    Ok(match m.opcode {
        "add" | "sub" | "mul" | "mad" | "div" | "min" | "max" => {
            arithmetic(m.ty(&[INTEGERS, FLOATS])?, m)?
        }
        "abs" | "neg" => arithmetic(m.ty(&[&[S16, S32, S64], FLOATS])?, m)?,
        "rem" | "sad" => arithmetic(m.ty(&[INTEGERS])?, m)?,
        "mul24" | "mad24" => arithmetic(m.ty(&[&[U32, S32]])?, m)?,
        "fma" | "copysign" | "sqrt" | "rsqrt" | "rcp" => arithmetic(m.ty(&[FLOATS])?, m)?,
        "sin" | "cos" | "ex2" | "lg2" => arithmetic(m.ty(&[&[F32]])?, m)?,
        "setp" => {
            let ty = m.ty(VALUES)?;
            Op::Setp { compare: compare(ty, m)?, ty, ftz: ftz(ty, m), combine: m.optional() }
        }
        "set" => {
            let (to, ty) = (m.ty(&[&[U32, S32, F32]])?, m.ty(VALUES)?);
            Op::Set { compare: compare(ty, m)?, to, ty, ftz: ftz(ty, m), combine: m.optional() }
        }
        "selp" => Op::Selp { ty: m.ty(VALUES)? },
        "slct" => {
            let (ty, by) = (m.ty(VALUES)?, m.ty(&[&[S32, F32]])?);
            Op::Slct { ty, by, ftz: ftz(by, m) }
        }
        "testp" => Op::Testp { class: m.required()?, ty: m.ty(&[FLOATS])? },
        "mov" => {
            if m.flag("v2") || m.flag("v4") {
                return m.unsupported("`mov` of whole vectors");
            }
            Op::Mov { ty: m.ty(&[&[Pred], BITS, INTEGERS, FLOATS])? }
        }
        "cvt" => conversion(m)?,
        "cvta" => {
            let to_generic = !m.flag("to");
            Op::Cvta { space: named_space(m)?, to_generic, ty: m.ty(&[&[U32, U64]])? }
        }
        "isspacep" => Op::IsSpace { space: named_space(m)? },
        "ld" | "ldu" => load(m)?,
        "st" => store(m)?,
        "atom" | "red" => atomic(m)?,
        "membar" => {
            let scope = if m.flag("gl") { Scope::Gpu } else { m.required()? };
            Op::Fence { order: MemoryOrder::Sequential, scope }
        }
        "fence" => {
            use MemoryOrder::{Acquire, AcquireRelease, Release, Sequential};
            let order = m.optional_of(&[Sequential, AcquireRelease, Acquire, Release]);
            Op::Fence { order: order.unwrap_or(AcquireRelease), scope: m.required()? }
        }
        "bar" | "barrier" => barrier(m)?,
        "vote" => {
            let mode = m.required()?;
            m.ty(&[&[if mode == VoteMode::Ballot { B32 } else { Pred }]])?;
            Op::Vote { mode }
        }
        "shfl" => {
            m.ty(&[&[B32]])?;
            Op::Shuffle { mode: m.required()? }
        }
        "activemask" => m.ty(&[&[B32]]).map(|_| Op::ActiveMask)?,
        "bra" => Op::Branch { target: LabelId(0), uniform: m.flag("uni") },
        "call" => Op::Call { callee: FuncId(0), uniform: m.flag("uni") },
        "ret" => {
            m.flag("uni");
            Op::Return
        }
        "exit" => Op::Exit,
        "trap" => Op::Trap,
        _ => bitwise(m)?,
    })
}

fn arithmetic(ty: Type, m: &mut Mnemonic) -> Result<Op> {
    if ty.is_float() {
        return float(ty, m);
    }
    let product = |m: &mut Mnemonic| {
        let can_widen = matches!(m.opcode, "mul" | "mad") && ty.widened().is_some();
        if can_widen { m.required() } else { m.required_of(&[Product::Low, Product::High]) }
    };
    let saturates = |m: &mut Mnemonic| ty == S32 && m.flag("sat");
    let opcode = m.opcode;
    let op = match opcode {
        "add" if saturates(m) => IntOp::AddSat,
        "add" => IntOp::Add,
        "sub" if saturates(m) => IntOp::SubSat,
        "sub" => IntOp::Sub,
        "mul" => IntOp::Mul(product(m)?),
        "mul24" => IntOp::Mul24(product(m)?),
        "mad" => match product(m)? {
            Product::High if saturates(m) => IntOp::MadHighSat,
            part => IntOp::Mad(part),
        },
        "mad24" => match product(m)? {
            Product::High if saturates(m) => IntOp::Mad24HighSat,
            part => IntOp::Mad24(part),
        },
        "div" => IntOp::Div,
        "rem" => IntOp::Rem,
        "abs" => IntOp::Abs,
        "neg" => IntOp::Neg,
        "min" => IntOp::Min,
        "max" => IntOp::Max,
        "sad" => IntOp::Sad,
        _ => return m.refuse_opcode(),
    };
    Ok(Op::Int { op, ty })
}

fn float(ty: Type, m: &mut Mnemonic) -> Result<Op> {
    const APPROX_OR_IEEE: &[Rounding] = &[Approx, Nearest, Zero, Down, Up];
    let (op, roundings): (_, &[Rounding]) = match (m.opcode, ty) {
        ("add", _) => (FloatOp::Add, IEEE),
        ("sub", _) => (FloatOp::Sub, IEEE),
        ("mul", _) => (FloatOp::Mul, IEEE),
        ("fma" | "mad", _) => (FloatOp::Fma, IEEE),
        ("div", F32) => (FloatOp::Div, &[Approx, Full, Nearest, Zero, Down, Up]),
        ("div", _) => (FloatOp::Div, IEEE),
        ("abs", _) => (FloatOp::Abs, &[]),
        ("neg", _) => (FloatOp::Neg, &[]),
        ("min", _) => (FloatOp::Min, &[]),
        ("max", _) => (FloatOp::Max, &[]),
        ("copysign", _) => (FloatOp::Copysign, &[]),
        ("sqrt", F32) => (FloatOp::Sqrt, APPROX_OR_IEEE),
        ("sqrt", _) => (FloatOp::Sqrt, IEEE),
        ("rsqrt", _) => (FloatOp::Rsqrt, &[Approx]),
        ("rcp", _) => (FloatOp::Rcp, APPROX_OR_IEEE),
        ("sin", _) => (FloatOp::Sin, &[Approx]),
        ("cos", _) => (FloatOp::Cos, &[Approx]),
        ("ex2", _) => (FloatOp::Ex2, &[Approx]),
        ("lg2", _) => (FloatOp::Lg2, &[Approx]),
        _ => return m.refuse_opcode(),
    };
    let is_basic = matches!(op, FloatOp::Add | FloatOp::Sub | FloatOp::Mul);
    let rounding = if is_basic || roundings.is_empty() {
        m.optional_of(roundings)
    } else {
        Some(m.required_of(roundings)?)
    };
    let is_approximate = rounding == Some(Approx);
    let ftz = op != FloatOp::Copysign && (ty == F32 || is_approximate) && m.flag("ftz");
    if op == FloatOp::Rcp && ty == F64 && is_approximate && !ftz {
        return m.needs(["ftz"]);
    }
    let saturate = ty == F32 && (is_basic || op == FloatOp::Fma) && m.flag("sat");
    Ok(Op::Float { op, ty, mode: FloatMode { rounding, integral: false, ftz, saturate } })
}

fn bitwise(m: &mut Mnemonic) -> Result<Op> {
    const LOGIC: &[&[Type]] = &[&[Pred], BITS];
    const WORD: &[&[Type]] = &[&[B32]];
    const WIDE: &[&[Type]] = &[&[B32, B64]];
    let (op, types): (_, &[&[Type]]) = match m.opcode {
        "and" => (IntOp::And, LOGIC),
        "or" => (IntOp::Or, LOGIC),
        "xor" => (IntOp::Xor, LOGIC),
        "not" => (IntOp::Not, LOGIC),
        "cnot" => (IntOp::Cnot, &[BITS]),
        "shl" => (IntOp::Shl, &[BITS]),
        "shr" => (IntOp::Shr, &[BITS, INTEGERS]),
        "shf" => {
            let (left, clamp) = (m.either("l", "r")?, m.either("clamp", "wrap")?);
            (IntOp::FunnelShift { left, clamp }, WORD)
        }
        "lop3" => (IntOp::Lop3(0), WORD),
        "popc" => (IntOp::Popc, WIDE),
        "clz" => (IntOp::Clz, WIDE),
        "brev" => (IntOp::Brev, WIDE),
        "bfind" => (IntOp::Bfind { shift_amount: m.flag("shiftamt") }, &[WORDS]),
        "bfe" => (IntOp::Bfe, &[WORDS]),
        "bfi" => (IntOp::Bfi, WIDE),
        "prmt" => (IntOp::Prmt(m.optional()), WORD),
        _ => return m.refuse_opcode(),
    };
    Ok(Op::Int { op, ty: m.ty(types)? })
}

fn ftz(ty: Type, m: &mut Mnemonic) -> bool {
    ty == F32 && m.flag("ftz")
}

fn compare(ty: Type, m: &mut Mnemonic) -> Result<Compare> {
    use Compare::{Eq, Ge, Gt, Le, Lt, Ne};
    let unsigned = |word: &str| match word {
        "lo" => Some(Lt),
        "ls" => Some(Le),
        "hi" => Some(Gt),
        "hs" => Some(Ge),
        _ => None,
    };
    if ty.is_float() {
        m.required()
    } else if ty.is_untyped() {
        m.required_of(&[Eq, Ne])
    } else if let Some(compare) = m.take_with(|word| unsigned(word).filter(|_| !ty.is_signed())) {
        Ok(compare)
    } else {
        m.required_of(&[Eq, Ne, Lt, Le, Gt, Ge])
    }
}

fn conversion(m: &mut Mnemonic) -> Result<Op> {
    const NUMBERS: &[&[Type]] = &[&[U8, S8], INTEGERS, FLOATS];
    let (to, from) = (m.ty(NUMBERS)?, m.ty(NUMBERS)?);
    let mut mode = FloatMode::default();
    if from.is_float() && (!to.is_float() || to == from) {
        let integral = |word: &str| Rounding::from_name(word.strip_suffix('i')?);
        mode.rounding = m.take_with(|word| integral(word).filter(|mode| IEEE.contains(mode)));
        mode.integral = mode.rounding.is_some();
        if !mode.integral && !to.is_float() {
            return m.needs(["rni", "rzi", "rmi", "rpi"]);
        }
    } else if to.is_float() && (to, from) != (F64, F32) {
        mode.rounding = Some(m.required_of(IEEE)?);
    }
    mode.ftz = (to == F32 || from == F32) && m.flag("ftz");
    mode.saturate = m.flag("sat");
    Ok(Op::Cvt { to, from, mode })
}

fn space(allowed: &[Space], m: &mut Mnemonic) -> Option<Space> {
    m.take_with(|word| {
        let space = match word {
            "shared::cta" => Space::Shared,
            "param::entry" | "param::func" => Space::Param,
            _ => Space::from_name(word)?,
        };
        allowed.contains(&space).then_some(space)
    })
}

const SPACES: &[Space] = &[Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param];

fn named_space(m: &mut Mnemonic) -> Result<Space> {
    space(SPACES, m).map_or_else(|| m.needs(Space::NAMES.iter().copied()), Ok)
}

/// What `ld` and `st` have in common.
fn access(spaces: &[Space], orders: &[MemoryOrder], m: &mut Mnemonic) -> Result<Access> {
    let mut access = Access::new(space(spaces, m), m.ty(&[&[B8, U8, S8], BITS, INTEGERS, FLOATS])?);
    access.elements = if m.flag("v4") { 4 } else { 1 + u8::from(m.flag("v2")) };
    if access.bytes() > 16 {
        return m.unsupported("an access of more than 16 bytes");
    }
    access.order = m.optional_of(orders);
    if !matches!(access.order, None | Some(MemoryOrder::Weak | MemoryOrder::Volatile)) {
        access.scope = Some(m.required()?);
    }
    Ok(access)
}

fn load(m: &mut Mnemonic) -> Result<Op> {
    use CacheOp::{AllLevels, GlobalLevel, LastUse, Streaming};
    use MemoryOrder::{Acquire, Relaxed, Volatile, Weak};
    if m.opcode == "ldu" {
        return Ok(Op::Load(Access { read_only: true, ..access(&[Space::Global], &[], m)? }));
    }
    let mut access = access(SPACES, &[Weak, Volatile, Relaxed, Acquire], m)?;
    access.cache = m.optional_of(&[AllLevels, GlobalLevel, Streaming, LastUse, CacheOp::Volatile]);
    access.read_only = access.space == Some(Space::Global) && m.flag("nc");
    Ok(Op::Load(access))
}

fn store(m: &mut Mnemonic) -> Result<Op> {
    use CacheOp::{GlobalLevel, Streaming, WriteBack, WriteThrough};
    use MemoryOrder::{Relaxed, Release, Volatile, Weak};
    let spaces = [Space::Global, Space::Shared, Space::Local, Space::Param];
    let mut access = access(&spaces, &[Weak, Volatile, Relaxed, Release], m)?;
    access.cache = m.optional_of(&[WriteBack, GlobalLevel, Streaming, WriteThrough]);
    Ok(Op::Store(access))
}

fn atomic(m: &mut Mnemonic) -> Result<Op> {
    use AtomicOp::{Add, And, CompareAndSwap, Dec, Exchange, Inc, Max, Min, Or, Xor};
    use MemoryOrder::{Acquire, AcquireRelease, Relaxed, Release};
    let op = match m.opcode {
        "red" => m.required_of(&[Add, Min, Max, Inc, Dec, And, Or, Xor])?,
        _ => m.required()?,
    };
    let types: &[Type] = match op {
        Add => &[U32, S32, U64, F32, F64],
        Min | Max => WORDS,
        Inc | Dec => &[U32],
        And | Or | Xor | Exchange => &[B32, B64],
        CompareAndSwap => BITS,
    };
    let mut access = Access::new(space(&[Space::Global, Space::Shared], m), m.ty(&[types])?);
    access.order = m.optional_of(&[Relaxed, Acquire, Release, AcquireRelease]);
    access.scope = m.optional();
    Ok(Op::Atomic { op, access })
}

fn barrier(m: &mut Mnemonic) -> Result<Op> {
    if !m.flag("sync") {
        return m.needs(["sync"]);
    }
    if m.opcode == "bar" && m.flag("warp") {
        return Ok(Op::WarpBarrier);
    }
    m.flag("cta");
    Ok(Op::Barrier { id: 0, aligned: m.opcode == "bar" || m.flag("aligned") })
}
