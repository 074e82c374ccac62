//! The containers of the timing model's inner loops.

mod bit_set;
mod relay;
mod ring;
mod wrapping;

pub(crate) use bit_set::BitSet;
pub(crate) use relay::Relay;
pub(crate) use ring::{Ring, Timed};
pub(crate) use wrapping::{View, Wrapping};
