//! Runs whose outputs are kept, so that they can be compared with those of another run.

use warpsim_sim::{Config, FileError, Gpu, Memory, Options};

use crate::format::Image;
use crate::loaded::Loaded;
use crate::outcome::Outcome;
use crate::picture;
use crate::quality::{BufferQuality, Contents, Quality};
use crate::run::RunError;
use crate::stores::{Watch, Written};

/// A finished run on a GPU of its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// Its statistics: `outcome.total` has the cycles and the energy.
    pub outcome: Outcome,
    /// What it computed.
    pub outputs: Outputs,
}

impl Loaded {
    /// Runs the workload on a new GPU.
    ///
    /// ```
    /// # use warpsim_sim::{Config, Options};
    /// let workload = warpsim_workloads::Loaded::load("newton")?;
    /// let (config, options) = (Config::preset("gtx480-pwr")?, Options::default());
    /// let exact = workload.exact_outputs(&config, &options)?;
    /// let run = workload.measure(&config, &options)?;
    /// assert_eq!(run.outputs.quality(&exact).loss, 0.0);
    /// println!("{} cycles, {} J", run.outcome.total.cycles, run.outcome.total.energy_joules());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn measure(&self, config: &Config, options: &Options) -> Result<Measurement, RunError> {
        let gpu = Gpu::with_options(config.clone(), options.clone());
        let mut gpu = gpu.map_err(|error| FileError::new(error.to_string()))?;
        // Any run that does not approximate may become the one that others are compared with.
        let has_outputs = self.workload().buffers.iter().any(|it| it.output);
        let watch =
            (has_outputs && !config.approximates()).then(|| Watch::<Written>::start(&mut gpu));
        let outcome = self.prepare(&mut gpu)?.run()?;
        let (mut outputs, written) =
            (Outputs::new(&outcome, gpu.memory()), watch.map(|it| it.take()));
        let specs = self.workload().buffers.iter().filter(|it| it.output);
        for (contents, spec) in outputs.0.iter_mut().zip(specs) {
            contents.fields.clone_from(&spec.fields);
            contents.written = written.as_ref().map(|it| it.of(contents.output.buffer));
        }
        Ok(Measurement { outputs, outcome })
    }

    /// The outputs of a functional run that approximates nothing.
    pub fn exact_outputs(&self, config: &Config, options: &Options) -> Result<Outputs, RunError> {
        let mut options = options.clone();
        options.functional = true;
        Ok(self.measure(&config.exact(), &options)?.outputs)
    }
}

/// A copy of the output buffers of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Outputs(Vec<Contents>);

/// A PNG file that shows an output buffer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Picture {
    /// The name of the buffer.
    pub buffer: String,
    /// `exact`, `approximate` or `difference`.
    pub view: &'static str,
    /// The contents of the file.
    pub png: Vec<u8>,
}

impl Picture {
    /// `BUFFER.VIEW.png`.
    pub fn file_name(&self) -> String {
        format!("{}.{}.png", self.buffer, self.view)
    }
}

impl Outputs {
    /// Copies the outputs of `outcome` from the memory of the GPU that ran.
    pub fn new(outcome: &Outcome, memory: &Memory) -> Self {
        let outputs = outcome.outputs.iter().map(|it| {
            let bytes = memory.bytes(it.buffer).to_vec();
            Contents { output: it.clone(), bytes, fields: Vec::new(), written: None }
        });
        Self(outputs.collect())
    }

    /// What these have lost against `exact`, which should come from [`Loaded::exact_outputs`] or
    /// [`Loaded::measure`]. Only those know the workload's fields, and what its kernels write.
    ///
    /// # Panics
    ///
    /// If `exact` is of a workload with other output buffers.
    pub fn quality(&self, exact: &Self) -> Quality {
        let buffers = self.beside(exact).map(|(got, exact)| BufferQuality::new(got, exact));
        Quality::new(buffers.collect())
    }

    /// Three pictures of each image: `exact`, these on the same scale, and their difference.
    ///
    /// # Panics
    ///
    /// If `exact` is of a workload with other output buffers.
    pub fn pictures(&self, exact: &Self) -> Vec<Picture> {
        let mut pictures = Vec::new();
        for (got, Contents { output, bytes: exact, .. }) in self.beside(exact) {
            let Some(image) = output.image else { continue };
            let range = picture::black_and_white(output.dtype, image, exact);
            let [got, exact] = [got, exact].map(|it| picture::samples(output.dtype, it, range));
            let difference = difference(&got, &exact, image.channels as usize);
            let views = [
                ("exact", image, exact),
                ("approximate", image, got),
                ("difference", Image { channels: 1, ..image }, difference),
            ];
            pictures.extend(views.map(|(view, image, samples)| {
                let mut png = Vec::new();
                picture::encode(&mut png, image, &samples).expect("the image fits its buffer");
                Picture { buffer: output.name.clone(), view, png }
            }));
        }
        pictures
    }

    fn beside<'a>(&'a self, exact: &'a Self) -> impl Iterator<Item = (&'a [u8], &'a Contents)> {
        let shape = |it: &Contents| (it.output.dtype, it.bytes.len());
        assert!(
            self.0.iter().map(shape).eq(exact.0.iter().map(shape)),
            "the outputs differ in shape"
        );
        self.0.iter().map(|got| &got.bytes[..]).zip(&exact.0)
    }
}

/// The greatest difference among the channels of each pixel, brightened so that small ones show.
fn difference(got: &[u8], exact: &[u8], channels: usize) -> Vec<u8> {
    const GAIN: u8 = 4;
    let pixels = got.chunks_exact(channels).zip(exact.chunks_exact(channels));
    let greatest = |(got, exact): (&[u8], &[u8])| {
        got.iter().zip(exact).fold(0, |most, (got, &exact)| got.abs_diff(exact).max(most))
    };
    pixels.map(|pixel| greatest(pixel).saturating_mul(GAIN)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_difference_shows_the_worst_channel() {
        let (got, exact) = ([9, 9, 9, 1, 7, 3, 0, 0, 200], [9, 9, 9, 2, 2, 5, 0, 0, 0]);
        assert_eq!(super::difference(&got, &exact, 3), [0, 20, 255]);
    }
}
