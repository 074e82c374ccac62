//! A module, its functions and its variables. Names are resolved to indices into flat arrays.

use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::{
    FuncId, FunctionInit, Instruction, LabelId, ParseError, Prototype, RegId, SourceLocation,
    Space, Type, VarId, bom_len,
};

/// Lets `module[id]` and `function[id]` give what an id stands for.
macro_rules! index {
    ($name:ident into $owner:ident . $field:ident : $item:ty) => {
        impl Index<$name> for $owner {
            type Output = $item;

            fn index(&self, id: $name) -> &$item {
                &self.$field[id.index()]
            }
        }
    };
}

index!(FuncId into Module.functions: Function);
index!(VarId into Module.variables: Variable);
index!(RegId into Function.registers: Register);
index!(LabelId into Function.labels: Label);

/// A parsed PTX file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    /// `.version`, as major and minor.
    pub version: (u32, u32),
    /// The words of `.target`.
    pub target: Vec<String>,
    /// `.address_size`: 32 or 64.
    pub address_bits: u32,
    /// The `.file` directives.
    pub files: Vec<SourceFile>,
    /// Every variable, those of functions and their parameters too, in order of declaration.
    pub variables: Vec<Variable>,
    /// Kernels and device functions, in order of first declaration.
    pub functions: Vec<Function>,
    /// All that [`parse_lenient`](crate::parse_lenient) could not read, in order.
    pub refusals: Vec<ParseError>,
    pub(crate) index: Lookup,
    pub(crate) source_map: SourceMap,
    pub(crate) text: String,
    pub(crate) line_starts: Vec<u32>,
}

impl Module {
    /// A module that is only a text, such as a listing of machine code, for its lines to be shown.
    /// It is for warpsim's own crates, and not a stable interface.
    #[doc(hidden)]
    pub fn of_text(text: &str) -> Self {
        let later_lines = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(bom_len(text)).chain(later_lines);
        Self {
            version: (0, 0),
            target: Vec::new(),
            address_bits: 32,
            files: Vec::new(),
            variables: Vec::new(),
            functions: Vec::new(),
            refusals: Vec::new(),
            index: Default::default(),
            source_map: SourceMap::default(),
            text: text.to_owned(),
            line_starts: line_starts.map(|at| at as u32).collect(),
        }
    }

    /// The text that it was parsed from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A line of the text, counted from 1, without its line ending. Empty if there is none.
    pub fn line_text(&self, line: u32) -> &str {
        let start = line.checked_sub(1).and_then(|index| self.line_starts.get(index as usize));
        start.and_then(|&start| self.text[start as usize..].lines().next()).unwrap_or("")
    }

    /// Whether its target is sm_70 or later, from which each thread makes progress by itself.
    pub fn has_independent_threads(&self) -> bool {
        let number =
            |word: &String| word.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok();
        self.target.iter().filter_map(number).any(|number: u32| number >= 70)
    }

    /// The kernels that it defines.
    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_kernel && function.is_defined)
    }
}

/// A `.file` directive.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceFile {
    /// What `.loc` calls it.
    pub number: u32,
    /// As the compiler wrote it.
    pub path: String,
}

/// Who can see a function or variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// This module alone.
    #[default]
    Internal,
    /// `.visible`.
    Visible,
    /// `.weak` or `.common`.
    Weak,
    /// `.extern`: defined elsewhere. For a shared array, that is the launch's dynamic memory.
    Extern,
}

/// A kernel or a device function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// As in the PTX, so mangled.
    pub name: String,
    /// `.entry`, or else `.func`.
    pub is_kernel: bool,
    /// Whether the module has its body. Calls of one without (`vprintf`, say) do parse.
    pub is_defined: bool,
    /// Who can see it.
    pub linkage: Linkage,
    /// Its inputs. A kernel's are all variables.
    pub params: Vec<Parameter>,
    /// Its outputs. A kernel has none.
    pub results: Vec<Parameter>,
    /// Its performance directives.
    pub bounds: LaunchBounds,
    /// The registers that it mentions, in order of first mention. Unused ones are left out.
    pub registers: Vec<Register>,
    /// Its labels.
    pub labels: Vec<Label>,
    /// Its instructions. A thread that runs past the last one returns.
    pub body: Vec<Instruction>,
    /// The form of each of its indirect calls.
    pub prototypes: Vec<Prototype>,
    /// Why [`parse_lenient`](crate::parse_lenient) could not read it. Its body is then one `trap`.
    pub refusal: Option<ParseError>,
    /// The line of its name, in its definition if it has one.
    pub line: u32,
    /// Its instructions that warpsim lacks, by the index in [`Op::Unsupported`](crate::Op).
    pub unsupported: Vec<Unsupported>,
}

/// An instruction that may be valid PTX, but that warpsim does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unsupported {
    /// What is missing, such as "the instruction `mma`".
    pub what: String,
    /// Its text before, between and after its sources.
    pub(crate) pieces: Vec<String>,
}

/// An input or output of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A `.param` variable, as compilers write.
    Var(VarId),
    /// A `.reg` parameter of a device function.
    Reg(RegId),
}

/// What a kernel promises about its launches, or asks of the assembler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchBounds {
    /// `.maxntid`: a block has at most the product of these.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`: a block has exactly this shape.
    pub required_threads: Option<[u32; 3]>,
    /// `.maxnreg`.
    pub max_registers: Option<u32>,
    /// `.minnctapersm`.
    pub min_blocks_per_sm: Option<u32>,
}

/// A virtual register.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Register {
    /// As in the PTX: `%r5`. Registers of different scopes may share a name.
    pub name: String,
    /// Its declared type.
    pub ty: Type,
}

impl Register {
    /// No declared register can have this name.
    pub(crate) const CARRY: &str = "CC.CF";

    /// Whether it is the carry flag: a predicate that only [`Op::Carry`](crate::Op) may read or
    /// write, since PTX has no name for it.
    pub fn is_carry(&self) -> bool {
        self.name == Self::CARRY
    }
}

/// A place in a function's body.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label {
    /// As in the PTX. Labels of different scopes may share a name.
    pub name: String,
    /// The index of the instruction that follows it; the body's length if none does.
    pub position: usize,
}

/// A variable in memory, or a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// As in the PTX. Variables of different scopes may share a name.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// The type of its elements.
    pub ty: Type,
    /// Its whole size; 0 for an `.extern` array without one.
    pub bytes: u64,
    /// A power of two.
    pub align: u32,
    /// Who can see it.
    pub linkage: Linkage,
    /// The function that declares it, if one does.
    pub owner: Option<FuncId>,
    /// Its first bytes, little-endian. The rest of a `.global` or `.const` variable is zero.
    pub init: Vec<u8>,
    /// The elements that start as the address of a variable. `init` has zeros there.
    pub address_inits: Vec<AddressInit>,
    /// The same for the addresses of functions.
    pub function_inits: Vec<FunctionInit>,
    /// `.attribute(.managed)`: the host reaches it directly.
    pub managed: bool,
    /// The line of its name.
    pub line: u32,
}

/// An element of an initialiser that is an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressInit {
    /// Where it goes, in bytes from the start of the variable that it initialises.
    pub at: u64,
    /// The `.global` or `.const` variable that it points to.
    pub target: VarId,
    /// Bytes added to the address.
    pub offset: i64,
    /// `generic(x)`, or else the address in the target's own space.
    pub generic: bool,
    /// The first byte of the little-endian address that is stored: 0 for a whole address, and 1
    /// for `0xff00(x)`, which is how compilers put a pointer in a packed byte array.
    pub first_byte: u8,
    /// How many bytes are stored.
    pub bytes: u8,
}

/// What `index.rs` fills in, so that a look-up need not walk through the whole module.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lookup {
    pub(crate) functions: FxHashMap<String, FuncId>,
    /// Those outside all functions.
    pub(crate) variables: FxHashMap<String, VarId>,
    /// By function.
    pub(crate) declared: Vec<Vec<VarId>>,
    pub(crate) instructions_before: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SourceMap {
    /// Each location, with the earlier one at which its function was inlined.
    pub(crate) places: Vec<(SourceLocation, Option<usize>)>,
    /// From each of these PTX lines on, the code comes from that one of `places`.
    pub(crate) spans: Vec<(u32, Option<usize>)>,
}

impl SourceMap {
    pub fn add_place(&mut self, location: SourceLocation, inlined_at: Option<usize>) -> usize {
        self.places.push((location, inlined_at));
        self.places.len() - 1
    }

    pub fn start_span(&mut self, ptx_line: u32, place: Option<usize>) {
        self.spans.push((ptx_line, place));
    }
}
