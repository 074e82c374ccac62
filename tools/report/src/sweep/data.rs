//! What the page of a sweep is drawn from.

/// A sweep's results. Every index must lie within what it refers to.
#[derive(Clone, Debug, Default)]
pub struct Sweep {
    /// The page's title.
    pub name: String,
    /// Their names.
    pub workloads: Vec<String>,
    /// What was varied.
    pub axes: Vec<Axis>,
    /// How many rows the finished sweep has.
    pub planned: usize,
    /// The names of the counters of each row.
    pub columns: Vec<String>,
    /// The points that have ended.
    pub rows: Vec<Row>,
    /// The designs that ran every workload, with their mean time and energy and their worst loss.
    pub overall: Vec<Design>,
    /// What the reader must know of its machines.
    pub caveats: Vec<String>,
}

/// One thing that a sweep varies.
#[derive(Clone, Debug)]
pub struct Axis {
    /// Its name.
    pub name: String,
    /// Its values, as text.
    pub values: Vec<String>,
}

/// One workload on one design.
#[derive(Clone, Debug)]
pub struct Row {
    /// An index into [`Sweep::workloads`].
    pub workload: usize,
    /// A failed point has NaN for its costs.
    pub design: Design,
    /// The cause, if it failed.
    pub failure: Option<String>,
    /// By [`Sweep::columns`]; NaN where it has none.
    pub figures: Vec<f64>,
}

/// A value on each axis, and what that costs.
#[derive(Clone, Debug)]
pub struct Design {
    /// For each axis, an index into its values.
    pub values: Vec<usize>,
    /// Simulated time.
    pub seconds: f64,
    /// Energy.
    pub joules: f64,
    /// Loss of quality, which is 0 for an exact run.
    pub loss: f64,
    /// Whether no other beats it on all three.
    pub is_on_front: bool,
}

/// The fastest first, and among equals the one with less energy and loss.
pub(super) fn by_time(a: &Design, b: &Design) -> std::cmp::Ordering {
    a.seconds
        .total_cmp(&b.seconds)
        .then(a.joules.total_cmp(&b.joules))
        .then(a.loss.total_cmp(&b.loss))
}

impl Sweep {
    pub(super) fn succeeded(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.failure.is_none())
    }

    pub(super) fn approximates(&self) -> bool {
        self.succeeded().any(|row| row.design.loss > 0.0)
    }

    /// NaN if the row lacks it.
    pub(super) fn counter(&self, row: &Row, name: &str) -> f64 {
        let column = self.columns.iter().position(|column| column == name);
        column.and_then(|column| row.figures.get(column).copied()).unwrap_or(f64::NAN)
    }

    /// Each axis with the design's value on it.
    pub(super) fn settings<'a>(
        &'a self,
        design: &'a Design,
    ) -> impl Iterator<Item = (&'a Axis, &'a str)> {
        self.axes.iter().zip(&design.values).map(|(axis, &at)| (axis, axis.values[at].as_str()))
    }

    /// `sm.count = 8, sm.scheduler = Gto`.
    pub(super) fn describe(&self, design: &Design) -> String {
        let settings =
            self.settings(design).map(|(axis, value)| format!("{} = {value}", axis.name));
        let settings = settings.collect::<Vec<_>>().join(", ");
        if settings.is_empty() { "the only design".to_owned() } else { settings }
    }
}
