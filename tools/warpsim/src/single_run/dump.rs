//! `--dump`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use warpsim_experiments::Failure;
use warpsim_experiments::files::claims::claim_output;
use warpsim_experiments::files::destination::{Destination, create_folder};
use warpsim_sim::Memory;
use warpsim_workloads::{Outcome, Picture, Workload};

/// Where the array and the pictures of each output go, by the name of the file.
pub struct Dump(BTreeMap<String, Destination>);

impl Dump {
    /// A run that `is_compared` with an exact one has three pictures of each image.
    pub fn open(folder: &Path, workload: &Workload, is_compared: bool) -> Result<Self, Failure> {
        let names = workload.buffers.iter().filter(|buffer| buffer.output).flat_map(|buffer| {
            let endings: &[&str] = match (buffer.image, is_compared) {
                (None, _) => &["npy"],
                (Some(_), false) => &["npy", "png"],
                (Some(_), true) => &["npy", "png", "exact.png", "difference.png"],
            };
            endings.iter().map(|ending| format!("{}.{ending}", buffer.name))
        });
        names.clone().try_for_each(|name| claim_output(&folder.join(name)))?;
        create_folder(folder)?;
        let open = |name| Destination::open_claimed(&folder.join(&name)).map(|it| (name, it));
        names.map(open).collect::<Result<_, _>>().map(Self)
    }

    /// `pictures` are those of a compared run.
    pub fn write(
        mut self,
        outcome: &Outcome,
        memory: &Memory,
        pictures: Option<&[Picture]>,
    ) -> Result<(), Failure> {
        let mut file = |name: String| self.0.remove(&name).expect("each file was opened");
        for output in &outcome.outputs {
            file(format!("{}.npy", output.name)).write(|out| output.write_npy(memory, out))?;
            if output.image.is_some() && pictures.is_none() {
                file(format!("{}.png", output.name)).write(|out| output.write_png(memory, out))?;
            }
        }
        pictures.into_iter().flatten().try_for_each(|picture| {
            let name = match picture.view {
                "approximate" => format!("{}.png", picture.buffer),
                _ => picture.file_name(),
            };
            file(name).write(|out| out.write_all(&picture.png))
        })
    }
}
