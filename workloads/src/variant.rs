//! The same workload with other inputs, or with another program.

use warpsim_sim::FileError;

use crate::format::{Init, Step, Workload};
use crate::loaded::Loaded;
use crate::ptx::PtxFile;

impl Loaded {
    /// The workload with other random inputs, or `None` if no buffer or symbol is `Uniform`.
    /// Each `draw` gives different ones, and 0 gives its own.
    pub fn reseeded(&self, draw: u64) -> Option<Self> {
        let mut workload = self.workload().clone();
        let mut is_random = false;
        for init in workload.inits_mut() {
            if let Init::Uniform { seed, .. } = init {
                // One shift for all, so that arrays that shared a seed still do.
                *seed = seed.wrapping_add(draw.wrapping_mul(0xD134_2543_DE82_EF95));
                is_random = true;
            }
        }
        let variant = || self.variant(workload, self.ptx().clone());
        is_random.then(variant).map(|it| it.expect("seeds have no bearing on the plan"))
    }

    /// The workload with `text` as its PTX. `registers` is given each launch's kernel and count of
    /// registers, and returns the new count; `None` has it estimated.
    pub fn with_ptx(
        &self,
        text: &str,
        mut registers: impl FnMut(&str, Option<u32>) -> Option<u32>,
    ) -> Result<Self, FileError> {
        self.with_launches(text, |kernel, _, count| *count = registers(kernel, *count))
    }

    /// The workload with `text` as its PTX. `change` is given each launch's kernel, and may set its
    /// block and its count of registers.
    // For warpsim's rewriters; not a stable interface.
    #[doc(hidden)]
    pub fn with_launches(
        &self,
        text: &str,
        mut change: impl FnMut(&str, &mut [u32; 3], &mut Option<u32>),
    ) -> Result<Self, FileError> {
        let mut workload = self.workload().clone();
        change_launches(&mut workload.steps, &mut change);
        self.variant(workload, PtxFile::parse(format!("{} (rewritten)", self.ptx().name()), text)?)
    }

    fn variant(&self, workload: Workload, ptx: PtxFile) -> Result<Self, FileError> {
        Self::new(workload, self.folder.clone(), ptx, self.file.clone())
    }
}

impl Workload {
    pub(crate) fn inits_mut(&mut self) -> impl Iterator<Item = &mut Init> {
        let buffers = self.buffers.iter_mut().map(|buffer| &mut buffer.init);
        buffers.chain(self.symbols.iter_mut().map(|symbol| &mut symbol.init))
    }
}

fn change_launches(
    steps: &mut [Step],
    change: &mut impl FnMut(&str, &mut [u32; 3], &mut Option<u32>),
) {
    for step in steps {
        match step {
            Step::Launch { kernel, block, registers, .. } => change(kernel, block, registers),
            Step::Repeat { steps, .. } | Step::RepeatUntilClear { steps, .. } => {
                change_launches(steps, change);
            }
            Step::Fill { .. } | Step::Swap(..) => {}
        }
    }
}
