//! The groups of types and of state spaces that opcodes accept.

use super::error::Result;
use super::mnemonic::Mnemonic;
use crate::Space;
use crate::Type::{
    self, B16, B32, B64, BF16, BF16x2, F16, F16x2, F32, F64, S16, S32, S64, U16, U32, U64,
};
use crate::types::Keyword;

pub(super) const BITS: &[Type] = &[B16, B32, B64];
pub(super) const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
pub(super) const WORDS: &[Type] = &[U32, U64, S32, S64];
pub(super) const FLOATS: &[Type] = &[F32, F64];
pub(super) const HALVES: &[Type] = &[F16, F16x2, BF16, BF16x2];
pub(super) const VALUES: &[&[Type]] = &[BITS, INTEGERS, FLOATS];

pub(super) fn space(allowed: &[Space], m: &mut Mnemonic) -> Option<Space> {
    m.take_with(|word| {
        let space = match word {
            "shared::cta" => Space::Shared,
            "param::entry" | "param::func" => Space::Param,
            _ => Space::from_name(word)?,
        };
        allowed.contains(&space).then_some(space)
    })
}

pub(super) const SPACES: &[Space] =
    &[Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param];

pub(super) fn named_space(m: &mut Mnemonic) -> Result<Space> {
    space(SPACES, m).map_or_else(|| m.needs(Space::NAMES.iter().copied()), Ok)
}
