//! How a function is called through its address.

use crate::{FuncId, Type};

/// The inputs and outputs of a function, without their names: a `.callprototype`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prototype {
    /// Its outputs.
    pub results: Vec<Passing>,
    /// Its inputs.
    pub params: Vec<Passing>,
}

/// How one input or output is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Passing {
    /// Its type, or that of its elements.
    pub ty: Type,
    /// Its whole size.
    pub bytes: u64,
    /// The alignment of a `.param`, or `None` for a `.reg`.
    pub align: Option<u32>,
}

impl Prototype {
    /// Whether a call of this form can reach a function of the form `other`: only sizes count.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let size = |it: &Passing| (it.bytes, it.ty == Type::Pred);
        let same = |a: &[Passing], b: &[Passing]| a.iter().map(size).eq(b.iter().map(size));
        same(&self.results, &other.results) && same(&self.params, &other.params)
    }
}

/// An element of an initialiser that is the address of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionInit {
    /// Where it goes, in bytes from the start of the variable that it initialises.
    pub at: u64,
    /// The function.
    pub target: FuncId,
    /// As [`AddressInit::first_byte`](crate::AddressInit::first_byte).
    pub first_byte: u8,
    /// How many bytes are stored.
    pub bytes: u8,
}
