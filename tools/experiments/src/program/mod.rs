//! A whole CUDA program as a subject: its command, the files that it reads, and those that it is judged by.
//!
//! Each run has a folder of its own, so runs can go in parallel. Before any run that approximates, the program
//! runs exactly and without timing. That tells which kernels it launches on which buffers, and what its outputs
//! should be.

mod exact;
mod file;
mod inputs;
mod loaded;
mod run;
mod scratch;
mod stored;
mod subject;

pub use file::ProgramFile;
pub use loaded::Program;
pub use run::Finished;
