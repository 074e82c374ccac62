//! What `neuralize` writes beside the workload.

use std::path::Path;

use serde::Serialize;
use warpsim_isa::{Module, SourceLine};
use warpsim_rewrite::neural::{Replacement, cuda};
use warpsim_train::{Model, Network};

use super::results::{Candidate, Neuralizing, Surrogate};
use super::settings::Controls;
use crate::subject::Code;

/// The version of `weights.json`.
const FORMAT: u32 = 1;

/// Each file's name and text. All are always written, so that none is left from an earlier run.
pub fn all(controls: &Controls, searches: &[(Code, Neuralizing)]) -> [(&'static str, String); 3] {
    let chosen = searches.iter().flat_map(|(code, found)| {
        let choice = found.chosen.iter().flat_map(|it| &it.choice);
        choice.map(|it| (&*code.module, &**it))
    });
    let chosen = Vec::from_iter(chosen);
    let header = "first_line,last_line,topology,activation,weights,instructions,networks,\
                  sample_loss,loss,cycles,speedup,energy_gain,chosen,looped\n";
    [
        ("network.cu", source(controls, &chosen)),
        ("weights.json", weights(&chosen)),
        ("candidates.csv", searches.iter().fold(header.to_owned(), |text, it| text + &rows(&it.1))),
    ]
}

/// A network, and the module that it is for.
type Placed<'a> = (&'a Module, &'a Surrogate);

/// `2-8-3`: the features, the hidden layers and the results.
pub fn topology(network: &Network) -> String {
    let widths = [network.features].into_iter().chain(network.widths()).chain([network.outputs()]);
    widths.map(|width| width.to_string()).collect::<Vec<_>>().join("-")
}

/// The name of the activation of its hidden layers.
pub fn activation(network: &Network) -> &'static str {
    if network.widths().is_empty() { "none" } else { network.neurons[0].activation.name() }
}

fn source(controls: &Controls, chosen: &[Placed<'_>]) -> String {
    let mut text =
        "// Networks by warpsim neuralize. Each stands in for some lines of the original PTX.\n"
            .to_owned();
    for (module, Surrogate { cut, model, .. }) in chosen {
        let function = &module[cut.function].name;
        let (replacement, (first, last)) = (
            Replacement { cut, model, falls_back: controls.fallback, is_looped: false },
            cut.lines,
        );
        let name = format!(
            "neural_{}_{first}",
            function.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
        );
        text += &format!(
            "\n// Lines {first} to {last}, in {function}.\n{}",
            cuda(&name, &replacement, module, &text_of)
        );
    }
    text
}

/// The path is the compiler's word, and may name a pipe or a device on this host.
fn text_of(place: SourceLine<'_>) -> Option<String> {
    let bytes = Path::new(place.file).is_file().then(|| std::fs::read(place.file))?.ok()?;
    String::from_utf8_lossy(&bytes).lines().nth(place.line as usize - 1).map(str::to_owned)
}

fn weights(chosen: &[Placed<'_>]) -> String {
    #[derive(Serialize)]
    struct File<'a> {
        format: u32,
        networks: Vec<Entry<'a>>,
    }
    #[derive(Serialize)]
    struct Entry<'a> {
        function: &'a str,
        lines: (u32, u32),
        input_registers: Vec<&'a str>,
        output_registers: Vec<&'a str>,
        model: &'a Model,
    }
    let networks = chosen.iter().map(|&(module, it)| Entry {
        function: &module[it.cut.function].name,
        lines: it.cut.lines,
        input_registers: it.cut.inputs.iter().map(|it| &it.name[..]).collect(),
        output_registers: it.cut.outputs.iter().map(|it| &it.name[..]).collect(),
        model: &it.model,
    });
    let file = File { format: FORMAT, networks: networks.collect() };
    serde_json::to_string(&file).expect("JSON can hold any network") + "\n"
}

/// Its cells are numbers and fixed words, which need no quoting.
fn rows(found: &Neuralizing) -> String {
    let row = |candidate: &Candidate| {
        let Surrogate { cut, model: Model { network, .. }, sample_loss, is_looped, .. } =
            candidate.newest();
        let timing = candidate.score.map_or(",,".to_owned(), |it| {
            format!("{},{},{}", it.cycles, it.speedup, it.energy_gain())
        });
        let is_chosen = found.chosen.as_ref().is_some_and(|it| it.is(candidate));
        format!(
            "{},{},{},{},{},{},{},{sample_loss},{},{timing},{is_chosen},{is_looped}\n",
            cut.lines.0,
            cut.lines.1,
            topology(network),
            activation(network),
            network.weights(),
            network.instructions(),
            candidate.choice.len(),
            candidate.loss,
        )
    };
    found.candidates.iter().map(row).collect()
}
