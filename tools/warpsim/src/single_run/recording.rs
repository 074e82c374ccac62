//! `--record`.

use std::path::Path;

use warpsim_experiments::Failure;
use warpsim_experiments::files::destination::{Destination, Draft};
use warpsim_sim::Gpu;
use warpsim_traces::Recorder;

/// A trace that is being written. Unless it is finished, it leaves no file.
pub struct Recording {
    recorder: Recorder,
    draft: Draft,
}

impl Recording {
    /// Records every launch of `gpu` from now on.
    pub fn start(path: &Path, gpu: &mut Gpu) -> Result<Self, Failure> {
        let Some((file, draft)) = Destination::open(path)?.start_draft()? else {
            return Err(Failure::Input("--record needs a file of its own".to_owned()));
        };
        Ok(Self { recorder: Recorder::attach(gpu, file)?, draft })
    }

    /// Keeps the launches that have finished.
    pub fn finish(self) -> Result<(), Failure> {
        self.draft.finish(self.recorder.finish())
    }
}
