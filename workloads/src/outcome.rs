//! What a run of a workload leaves: statistics and output buffers.

use std::io::{self, Write};

use warpsim_sim::stats::{Counters, LaunchStats, LineStats};
use warpsim_sim::{Buffer, Memory};

use crate::format::{Image, Metric};
use crate::number::DType;
use crate::{npy, picture};

/// The result of a run.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The sum over all launches.
    pub total: Counters,
    /// How many launches ran.
    pub launch_count: u64,
    /// The first [`Outcome::MAX_LISTED_LAUNCHES`] launches. Their `lines` are empty, having been
    /// added to `kernels`.
    pub launches: Vec<LaunchStats>,
    /// Each kernel that ran, in order of first launch.
    pub kernels: Vec<KernelStats>,
    /// The buffers that are marked `output`.
    pub outputs: Vec<Output>,
}

/// The sum over all launches of one kernel.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct KernelStats {
    /// Its name.
    pub kernel: String,
    /// How often it was launched.
    pub launches: u64,
    /// Its counters.
    #[serde(flatten)]
    pub counters: Counters,
    /// Each PTX line that issued or stalled, in order.
    pub lines: Vec<LineStats>,
}

impl Outcome {
    /// Later launches only add to the sums, so that a long host loop takes bounded memory.
    pub const MAX_LISTED_LAUNCHES: usize = 20_000;

    /// Adds a launch.
    // For `warpsim replay` and `exec`; not a stable interface.
    #[doc(hidden)]
    pub fn record(&mut self, mut launch: LaunchStats) {
        self.total += &launch.counters;
        self.launch_count += 1;
        let known = self.kernels.iter().position(|it| it.kernel == launch.kernel);
        let index = known.unwrap_or_else(|| {
            self.kernels.push(KernelStats { kernel: launch.kernel.clone(), ..Default::default() });
            self.kernels.len() - 1
        });
        let kernel = &mut self.kernels[index];
        kernel.launches += 1;
        kernel.counters += &launch.counters;
        for line in std::mem::take(&mut launch.lines) {
            match kernel.lines.binary_search_by_key(&line.line, |it| it.line) {
                Ok(at) => kernel.lines[at] += &line,
                Err(at) => kernel.lines.insert(at, line),
            }
        }
        if self.launches.len() < Self::MAX_LISTED_LAUNCHES {
            self.launches.push(launch);
        }
    }
}

/// An output buffer. Its contents stay in the memory of the GPU that ran.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// Its name in the workload.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// How to see it as a picture.
    pub image: Option<Image>,
    /// How its loss of quality is measured.
    pub metric: Metric,
    /// What that name stood for after the last step.
    pub buffer: Buffer,
}

impl Output {
    /// Writes it as a `.npy` array of one dimension.
    pub fn write_npy(&self, memory: &Memory, file: impl Write) -> io::Result<()> {
        npy::write(file, self.dtype, memory.bytes(self.buffer))
    }

    /// Writes it as a PNG picture, or fails if it has no `image`.
    pub fn write_png(&self, memory: &Memory, file: impl Write) -> io::Result<()> {
        let image = self.image.ok_or_else(|| io::Error::other("the buffer has no `image`"))?;
        picture::write(file, self.dtype, image, memory.bytes(self.buffer))
    }
}
