//! Stands in for the execution engine, and refuses every module. The engine replaces this file.
#![allow(missing_docs)]

use super::{Buffer, Memory};
use crate::program::Program;
use crate::source::{Access, Run, Source};
use crate::{Error, Launch};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorPath {
    Portable,
}
impl VectorPath {
    pub fn best() -> Self {
        Self::Portable
    }
    pub fn available() -> Vec<Self> {
        vec![Self::Portable]
    }
    pub fn name(self) -> &'static str {
        "portable"
    }
}
fn missing<T>() -> Result<T, Error> {
    Err(Error::Input("execution is not built yet".into()))
}
pub struct LoadedModule(warpsim_isa::Module);
pub(crate) struct Kernel(Program);
impl Kernel {
    pub fn program(&self) -> &Program {
        &self.0
    }
}
impl LoadedModule {
    pub(crate) fn new(_: warpsim_isa::Module, _: &mut Memory) -> Result<Self, Error> {
        missing()
    }
    pub fn symbol(&self, _: &str) -> Result<Buffer, Error> {
        missing()
    }
    pub fn module(&self) -> &warpsim_isa::Module {
        &self.0
    }
    pub(crate) fn kernel(&self, _: &str, _: VectorPath) -> Result<Arc<Kernel>, Error> {
        missing()
    }
}
pub(crate) struct Invocation;
impl Invocation {
    pub fn new(_: &Kernel, _: &Launch) -> Result<Self, Error> {
        missing()
    }
}
pub(crate) struct Executor;
impl Executor {
    pub fn new(_: &Invocation, _: u32, _: u32, _: usize) -> Self {
        Self
    }
}
impl Source for Executor {
    type Device = Memory;
    type Fault = Error;
    fn start_block(&mut self, _: usize, _: u64) {}
    fn advance(&mut self, _: &mut Memory, _: Run<'_>, _: &mut Access) -> Result<u32, Error> {
        missing()
    }
}
