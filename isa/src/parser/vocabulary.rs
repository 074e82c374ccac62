//! The words of PTX: those that warpsim reads, for suggestions, and those that it refuses by name.

use crate::types::Keyword;
use crate::{
    AtomicOp, Axis, BoolOp, CacheOp, Compare, FloatClass, MemoryOrder, PermuteMode, Product,
    Rounding, Scope, ShuffleMode, Space, Special, Type, VoteMode,
};

const OPCODES: &str = "add sub mul mad fma mul24 mad24 div rem abs neg min max sad copysign sqrt \
    rsqrt rcp sin cos ex2 lg2 and or xor not cnot shl shr shf lop3 popc clz brev bfind bfe bfi \
    prmt setp set selp slct testp mov cvt cvta isspacep ld ldu st atom red membar fence bar \
    barrier vote shfl activemask bra call ret exit trap";

const UNSUPPORTED_OPCODES: &str = "addc subc madc dp2a dp4a fns szext bmsk tanh match redux elect \
    brx tex tld4 txq istypep suld sust sured suq wmma mma wgmma tcgen05 ldmatrix stmatrix \
    movmatrix cp mbarrier multimem tensormap prefetch prefetchu applypriority discard \
    createpolicy mapa getctarank griddepcontrol clusterlaunchcontrol alloca stacksave \
    stackrestore nanosleep brkpt pmevent setmaxnreg vadd vsub vabsdiff vmin vmax vshl vshr vmad \
    vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 \
    vset4";

/// The modifiers that are not the variant of an enum.
const FLAGS: &str = "ftz sat rni rzi rmi rpi ls hs l r wrap clamp shiftamt to nc v2 v4 gl sync \
    warp aligned shared::cta param::entry param::func";

const UNSUPPORTED_TYPES: &str = "f16 f16x2 bf16 bf16x2 tf32 f32x2 u16x2 s16x2 b128 e4m3 e5m2 \
    e4m3x2 e5m2x2 e2m1x2 e2m3x2 e3m2x2 ue8m0x2 u4 s4 u2 s2 v8";

const UNSUPPORTED_MODIFIERS: &str = "cc red arrive NaN xorsign abs relu satfinite rna rs pack \
    noftz oob cluster mmio async proxy bulk unified mbarrier_init";

const DIRECTIVES: &str = "version target address_size file loc section pragma visible weak common \
    extern entry func reg align attribute ptr v2 v4 maxntid reqntid maxnreg minnctapersm \
    maxnctapersm noreturn";

const UNSUPPORTED_DIRECTIVES: &str = "alias callprototype calltargets branchtargets tex texref \
    samplerref surfref explicitcluster reqnctapercluster maxclusterrank blocksareclusters unified \
    abi_preserve abi_preserve_control";

/// How the names of the special registers that warpsim lacks begin.
const UNSUPPORTED_SPECIALS: &str = "%envreg %pm %globaltimer %clock_hi %cluster %ncluster \
    %is_explicit_cluster %reserved_smem %aggr_smem_size %current_graph_exec";

const SPECIALS: [(&str, Special); 27] = [
    ("%tid.x", Special::Tid(Axis::X)),
    ("%tid.y", Special::Tid(Axis::Y)),
    ("%tid.z", Special::Tid(Axis::Z)),
    ("%ntid.x", Special::Ntid(Axis::X)),
    ("%ntid.y", Special::Ntid(Axis::Y)),
    ("%ntid.z", Special::Ntid(Axis::Z)),
    ("%ctaid.x", Special::Ctaid(Axis::X)),
    ("%ctaid.y", Special::Ctaid(Axis::Y)),
    ("%ctaid.z", Special::Ctaid(Axis::Z)),
    ("%nctaid.x", Special::Nctaid(Axis::X)),
    ("%nctaid.y", Special::Nctaid(Axis::Y)),
    ("%nctaid.z", Special::Nctaid(Axis::Z)),
    ("%laneid", Special::LaneId),
    ("%warpid", Special::WarpId),
    ("%nwarpid", Special::NWarpId),
    ("%smid", Special::SmId),
    ("%nsmid", Special::NSmId),
    ("%gridid", Special::GridId),
    ("%lanemask_eq", Special::LanemaskEq),
    ("%lanemask_lt", Special::LanemaskLt),
    ("%lanemask_le", Special::LanemaskLe),
    ("%lanemask_gt", Special::LanemaskGt),
    ("%lanemask_ge", Special::LanemaskGe),
    ("%clock", Special::Clock),
    ("%clock64", Special::Clock64),
    ("%dynamic_smem_size", Special::DynamicSmemSize),
    ("%total_smem_size", Special::TotalSmemSize),
];

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(super) fn opcodes<'a>() -> impl Iterator<Item = &'a str> {
    OPCODES.split(' ')
}

pub(super) fn modifiers<'a>() -> impl Iterator<Item = &'a str> {
    let enums = [
        Type::NAMES,
        Space::NAMES,
        Rounding::NAMES,
        Product::NAMES,
        Compare::NAMES,
        BoolOp::NAMES,
        FloatClass::NAMES,
        PermuteMode::NAMES,
        CacheOp::NAMES,
        MemoryOrder::NAMES,
        Scope::NAMES,
        AtomicOp::NAMES,
        VoteMode::NAMES,
        ShuffleMode::NAMES,
    ];
    enums.into_iter().flatten().copied().chain(FLAGS.split(' '))
}

pub(super) fn directives<'a>() -> impl Iterator<Item = &'a str> {
    DIRECTIVES.split(' ').chain(Type::NAMES.iter().chain(Space::NAMES).copied())
}

pub(crate) fn specials<'a>() -> impl Iterator<Item = &'a str> {
    SPECIALS.iter().map(|&(name, _)| name)
}

pub(super) fn special(name: &str) -> Option<Special> {
    SPECIALS.iter().find(|&&(known, _)| known == name).map(|&(_, special)| special)
}

pub(crate) fn special_name(special: Special) -> &'static str {
    SPECIALS.iter().find(|&&(_, known)| known == special).expect("all have names").0
}

pub(super) fn is_unsupported_opcode(name: &str) -> bool {
    has(UNSUPPORTED_OPCODES, name)
}

pub(super) fn is_unsupported_modifier(name: &str) -> bool {
    let is_qualified = name.contains("::") && !has(FLAGS, name);
    is_qualified || has(UNSUPPORTED_TYPES, name) || has(UNSUPPORTED_MODIFIERS, name)
}

pub(super) fn is_unsupported_directive(name: &str) -> bool {
    has(UNSUPPORTED_TYPES, name) || has(UNSUPPORTED_DIRECTIVES, name)
}

pub(super) fn is_unsupported_special(name: &str) -> bool {
    UNSUPPORTED_SPECIALS.split(' ').any(|prefix| name.starts_with(prefix))
}
