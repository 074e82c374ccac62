//! Reads the JSON of a run or of a comparison. What older results lack is optional.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::names::{label, labels, machine_label};

/// The newest format of results that this crate knows.
const FORMAT: u64 = 1;

/// Why some bytes are not a result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// They are not JSON, or a key has the wrong kind of value. The message has line and column.
    #[error("not a result in JSON: {0}")]
    Json(#[from] serde_json::Error),
    /// The result is of a later format.
    #[error("the result has format {0}, and needs a newer warpsim; this one reads format {FORMAT}")]
    Newer(u64),
    /// They are JSON of something else.
    #[error("not a result of run, replay, exec or compare: it has neither `total` nor any `runs`")]
    Other,
    /// The runs of a comparison are not every workload on every config.
    #[error("the `runs` of the comparison are not each workload on each config of its `means`")]
    Incomplete,
}

pub enum Document {
    Run(Box<Run>),
    Comparison(Comparison),
}

pub fn read(json: &[u8]) -> Result<Document, ReadError> {
    #[derive(Deserialize)]
    struct Header {
        format: Option<u64>,
        total: Option<IgnoredAny>,
        #[serde(default)]
        runs: Vec<IgnoredAny>,
    }
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    if json.trim_ascii_start().starts_with(b"[") {
        return Err(ReadError::Other);
    }
    match serde_json::from_slice(json)? {
        Header { format: Some(format), .. } if format > FORMAT => Err(ReadError::Newer(format)),
        Header { total: Some(_), .. } => Ok(Document::Run(serde_json::from_slice(json)?)),
        Header { runs, .. } if runs.is_empty() => Err(ReadError::Other),
        _ => {
            let comparison: Comparison = serde_json::from_slice(json)?;
            let configs = || comparison.means.iter().map(|mean| &mean.config);
            let is_whole = |runs: &[Compared]| runs.iter().map(|run| &run.config).eq(configs());
            if comparison.runs.chunks(configs().len().max(1)).all(is_whole) {
                Ok(Document::Comparison(comparison.labelled()))
            } else {
                Err(ReadError::Incomplete)
            }
        }
    }
}

/// The counters of a run by name, whichever it has.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Counters {
    pub by_name: BTreeMap<String, f64>,
    pub active_lanes: Vec<f64>,
}

impl TryFrom<BTreeMap<String, Value>> for Counters {
    type Error = String;

    fn try_from(mut values: BTreeMap<String, Value>) -> Result<Self, String> {
        let figure = |name: &str, value: &Value| {
            let figure = value.as_f64().filter(|&figure| figure >= 0.0);
            figure.ok_or_else(|| format!("the counter `{name:.60}` is not a number from 0 up"))
        };
        let active_lanes = match values.remove("active_lanes") {
            None => Vec::new(),
            Some(Value::Array(issues)) if issues.len() == 33 => {
                issues.iter().map(|it| figure("active_lanes", it)).collect::<Result<_, _>>()?
            }
            Some(_) => return Err("`active_lanes` is not a list of 33 numbers".to_owned()),
        };
        if !values.contains_key("warp_instructions") {
            return Err("the counter `warp_instructions` is missing".to_owned());
        }
        let by_name = values.iter().map(|(name, value)| Ok((name.clone(), figure(name, value)?)));
        Ok(Self { by_name: by_name.collect::<Result<_, String>>()?, active_lanes })
    }
}

impl Counters {
    /// NaN if the run lacks it.
    pub fn get(&self, name: &str) -> f64 {
        self.by_name.get(name).copied().unwrap_or(f64::NAN)
    }
}

#[derive(Deserialize)]
pub struct Run {
    #[serde(default)]
    pub functional: bool,
    pub seed: Option<u64>,
    pub stopped: Option<String>,
    #[serde(default)]
    pub notes: Vec<String>,
    pub total: Counters,
    pub quality: Option<Quality>,
    #[serde(default)]
    pub pictures: Vec<Picture>,
    pub launch_count: Option<usize>,
    #[serde(default)]
    pub launches: Vec<Part>,
    #[serde(default)]
    pub kernels: Vec<Part>,
    pub series: Option<Series>,
    #[serde(default)]
    pub listings: Vec<Listing>,
    pub sass: Option<Sass>,
    #[serde(default)]
    pub program: Program,
    #[serde(default)]
    pub config: Value,
    #[serde(default)]
    pub host: Host,
}

impl Run {
    /// What ran, and on which machine. `name` stands for a workload that it does not name.
    pub fn title(&self, name: &str) -> String {
        let workload = match self.program.command.split_first() {
            Some((program, arguments)) => [&[label(program)], arguments].concat().join(" "),
            None => self.host.workload.as_deref().map_or(name.to_owned(), label),
        };
        let machine = self.host.machine.as_ref().map(|it| format!(" on {}", machine_label(it)));
        workload + &machine.unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub struct Picture {
    pub output: String,
    pub view: String,
    /// In Base64.
    pub png: String,
}

impl Picture {
    /// With its caption, which starts with `prefix`.
    pub fn captioned(&self, prefix: &str) -> (String, &str) {
        let scale = if self.view == "difference" { ", four times as bright" } else { "" };
        (format!("{prefix}{}: {}{scale}", self.output, self.view), &self.png)
    }
}

/// What `replay` says of an Accel-Sim trace.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sass {
    pub unknown_opcodes: BTreeMap<String, f64>,
    pub warnings: Vec<String>,
}

/// What `exec` says of its program.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Program {
    pub command: Vec<String>,
    pub status: Option<i32>,
    pub signal: Option<i32>,
    /// For each listed launch, its number among all that the program made.
    pub launch_numbers: Vec<u64>,
    pub untimed_launches: usize,
    pub failed_launches: usize,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
pub struct Host {
    pub workload: Option<String>,
    pub machine: Option<String>,
}

#[derive(Deserialize)]
pub struct Quality {
    pub metric: String,
    /// JSON has `null` for one that is infinite.
    pub loss: Option<f64>,
}

/// A launch, or all launches of a kernel.
#[derive(Deserialize)]
pub struct Part {
    pub kernel: String,
    pub launches: Option<u64>,
    pub cycles: Option<u64>,
    pub blocks: Option<u64>,
    pub blocks_per_sm: Option<u64>,
    pub warp_instructions: Option<u64>,
    pub dram_clocks: Option<u64>,
    pub ipc: Option<f64>,
    pub simd_efficiency: Option<f64>,
    pub dram_utilisation: Option<f64>,
    pub energy_joules: Option<f64>,
    pub termination: Option<Termination>,
    #[serde(default)]
    pub lines: Vec<Line>,
}

#[derive(Deserialize)]
pub struct Termination {
    pub samples: Vec<Sample>,
}

#[derive(Deserialize)]
pub struct Sample {
    pub cycle: f64,
    pub probability: f64,
    pub instructions: f64,
    pub simd_efficiency: f64,
    pub terminated_threads: f64,
}

#[derive(Default, Deserialize)]
pub struct Line {
    pub line: u32,
    pub issues: f64,
    pub lanes: f64,
    pub divergent_branches: f64,
    pub memory_requests: f64,
    /// By cause.
    pub stalls: BTreeMap<String, f64>,
    pub source: Option<SourceLine>,
}

/// The CUDA line that a PTX line was compiled from.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    /// The calls that it was inlined into, the innermost first.
    #[serde(default)]
    pub inlined_at: Vec<SourceLine>,
}

#[derive(Deserialize)]
pub struct Series {
    pub cycles: f64,
    pub interval: f64,
    pub thread_instructions: Vec<f64>,
    pub dram_bursts: Vec<f64>,
}

#[derive(Deserialize)]
pub struct Listing {
    pub kernel: String,
    pub parts: Vec<ListingPart>,
}

#[derive(Deserialize)]
pub struct ListingPart {
    pub first_line: u32,
    pub text: String,
}

#[derive(Deserialize)]
pub struct Comparison {
    /// By workload, then by config. There is at least one.
    pub runs: Vec<Compared>,
    pub means: Vec<Mean>,
    #[serde(default)]
    pub configs: Vec<NamedConfig>,
}

impl Comparison {
    /// With labels in place of paths.
    fn labelled(mut self) -> Self {
        let (workloads, configs) = (
            labels(self.runs.iter().map(|it| &*it.workload)),
            labels(self.means.iter().map(|it| &*it.config)),
        );
        for ((run, workload), config) in
            self.runs.iter_mut().zip(workloads).zip(configs.iter().cycle())
        {
            (run.workload, run.config) = (workload, config.clone());
        }
        self.means.iter_mut().zip(&configs).for_each(|(mean, label)| mean.config.clone_from(label));
        self.configs.iter_mut().zip(configs).for_each(|(config, label)| config.name = label);
        self
    }
}

#[derive(Deserialize)]
pub struct Compared {
    pub workload: String,
    pub config: String,
    #[serde(default)]
    pub notes: Vec<String>,
    pub speedup: f64,
    pub energy_ratio: f64,
    pub share_of_ideal: Option<f64>,
    pub cause: Option<String>,
    pub quality: Option<Quality>,
    #[serde(default)]
    pub pictures: Vec<Picture>,
    pub total: Counters,
}

#[derive(Deserialize)]
pub struct Mean {
    pub config: String,
    pub speedup: f64,
    pub energy_ratio: f64,
    pub simd_efficiency: f64,
    pub worst_loss: Option<f64>,
}

#[derive(Deserialize)]
pub struct NamedConfig {
    pub name: String,
    pub config: Value,
}

/// Each field of a config by its path, as in `sm.count`, with its value as text.
pub fn fields(value: &Value) -> BTreeMap<String, String> {
    match value {
        Value::Null => BTreeMap::new(),
        Value::String(text) => BTreeMap::from([(String::new(), text.clone())]),
        Value::Object(entries) => {
            let inner = entries.iter().flat_map(|(name, value)| {
                fields(value).into_iter().map(move |(path, text)| match path.as_str() {
                    "" => (name.clone(), text),
                    _ => (format!("{name}.{path}"), text),
                })
            });
            inner.collect()
        }
        other => BTreeMap::from([(String::new(), other.to_string())]),
    }
}
