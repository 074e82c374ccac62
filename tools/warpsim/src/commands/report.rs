//! `warpsim report`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use warpsim_experiments::Failure;
use warpsim_experiments::files::claims::claim_input;
use warpsim_experiments::files::destination::Destination;
use warpsim_experiments::sweep::pareto::{self, Cost};
use warpsim_experiments::sweep::{self, Table};
use warpsim_report::sweep::{Axis, Design, Row, Sweep};

const MAX_JSON_BYTES: u64 = 512 << 20;

/// Turn a result into one HTML page, with charts that can be saved as SVG
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim run mandelbrot --json result.json\n  \
                        warpsim report result.json --out result.html")]
pub struct WriteReport {
    /// The JSON of run, replay, exec or compare (- for standard input), or a sweep's folder
    input: PathBuf,
    /// The page, which needs no other file and no network
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
}

impl WriteReport {
    pub fn execute(self) -> Result<(), Failure> {
        let inputs = match &self.input {
            folder if folder.is_dir() => sweep::files(folder),
            piped if piped == Path::new("-") => vec!["/dev/stdin".into()],
            file => vec![file.clone()],
        };
        inputs.iter().try_for_each(|input| claim_input(input))?;
        let page = match self.input.is_dir() {
            true => sweep(Table::read(&self.input)?).page(),
            false => page_of_json(&self.input)?,
        };
        Destination::open(&self.out)?.write(|out| out.write_all(page.as_bytes()))
    }
}

fn page_of_json(path: &Path) -> Result<String, Failure> {
    let is_piped = path == Path::new("-");
    let name = if is_piped { "standard input".into() } else { path.to_string_lossy() };
    let json = if is_piped { read_json(io::stdin()) } else { File::open(path).and_then(read_json) };
    let json = json.map_err(|error| Failure::Input(format!("cannot read {name}: {error}")))?;
    let title =
        path.file_name().filter(|_| !is_piped).map_or("A run".into(), |it| it.to_string_lossy());
    warpsim_report::page_of_json(&json, &title).map_err(|error| {
        let is_csv = path.extension().is_some_and(|extension| extension == "csv");
        let hint = if is_csv { "; for a sweep, name its folder" } else { "" };
        Failure::Input(format!("{name}: {error}{hint}"))
    })
}

fn read_json(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(MAX_JSON_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_JSON_BYTES => Ok(bytes),
        _ => Err(io::Error::other(format!("it is larger than {} MiB", MAX_JSON_BYTES >> 20))),
    }
}

/// What the page shows of a sweep's folder.
fn sweep(table: Table) -> Sweep {
    let design = |values: Vec<usize>, cost: Option<Cost>| {
        let [seconds, joules, loss] =
            cost.map_or([f64::NAN; 3], |it| [it.seconds, it.joules, it.loss]);
        Design { values, seconds, joules, loss, is_on_front: false }
    };
    let (values, costs): (Vec<_>, Vec<_>) = table.overall().into_iter().unzip();
    let overall =
        values.iter().zip(&costs).map(|(values, &cost)| design(values.to_vec(), Some(cost)));
    let mut overall: Vec<_> = overall.collect();
    pareto::front(&costs).into_iter().for_each(|index| overall[index].is_on_front = true);

    let fronts: Vec<_> = (0..table.workloads.len()).flat_map(|it| table.front(it)).collect();
    let rows = table.rows.into_iter().map(|row| Row {
        workload: row.workload,
        design: design(row.values, row.cost),
        failure: row.cost.is_none().then_some(row.status),
        figures: row.figures.into_iter().map(|figure| figure.unwrap_or(f64::NAN)).collect(),
    });
    let mut rows: Vec<_> = rows.collect();
    fronts.into_iter().for_each(|index| rows[index].design.is_on_front = true);
    Sweep {
        name: table.title,
        workloads: table.workloads,
        axes: table.axes.into_iter().map(|it| Axis { name: it.name, values: it.values }).collect(),
        planned: table.planned,
        columns: table.columns,
        rows,
        overall,
        caveats: table.caveats,
    }
}
