//! PTX for warpsim: parser, printer, typed instructions, control-flow and data-flow analyses.

mod analysis;
mod diagnostic;
mod edit;
mod indirect;
mod instruction;
pub mod limits;
mod modifiers;
mod module;
mod op;
mod parser;
mod printer;
pub mod safety;
mod source_map;
mod texture;
mod types;
mod video;

pub use analysis::{Block, BlockId, Cfg, Liveness, PostDominators, RegisterSet};
pub use diagnostic::{Diagnostic, nearest_name};
pub use indirect::{FunctionInit, Passing, Prototype};
pub use instruction::{Axis, Dest, Guard, Instruction, Operand, SourceLocation, Special};
pub use modifiers::{
    AtomicOp, BarrierOp, BoolOp, CacheHint, CacheOp, Compare, Eviction, FloatClass, FloatMode,
    MbarrierOp, MemoryOrder, PermuteMode, PrefetchSize, Product, Rounding, Scope, ShuffleMode,
    VoteMode,
};
pub use module::{
    AddressInit, FuncId, Function, Label, LabelId, LaunchBounds, Linkage, Module, Parameter, RegId,
    Register, SourceFile, Unsupported, VarId, Variable,
};
pub use op::{Access, CarryOp, FloatOp, IntOp, Op};
pub use parser::{ParseError, parse, parse_lenient};
pub use printer::print;
pub use source_map::SourceLine;
pub use texture::{Boundary, Geometry, Sampling, SurfaceAccess, TextureFetch, TextureProperty};
pub use types::{Space, Type};
pub use video::{Secondary, Selector, Video, VideoOp};
