//! The SASS traces of Accel-Sim.
//!
//! A kernel file is read once, from [`text`] or from [`tracez`]. The distinct instructions of its
//! lines make a program ([`code`]), and the rest goes to a [`spool`], from which [`replay`] serves
//! the warps in the order that the machine wants.

mod active;
mod code;
mod header;
mod kernel;
mod line;
mod list;
mod opcode;
mod refusal;
mod replay;
mod spool;
#[cfg(test)]
mod tests;
mod text;
mod tracez;

pub use list::{KernelList, is_named_as_trace};
