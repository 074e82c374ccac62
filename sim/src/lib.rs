//! A cycle-level GPU simulator that runs PTX.

mod lanes;
mod program;
mod source;
