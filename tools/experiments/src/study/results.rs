//! The figures of a study, and their means.

use warpsim_sim::stats::Counters;

use super::method::Method;
use crate::diagnosis::LEAST_GAIN;
use crate::ratios::geometric_mean;

/// A workload is divergent if the baseline uses at most this share of its lanes.
pub const DIVERGENT: f64 = 0.85;

/// A run against the baseline's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// False if the method left the workload as it is.
    pub is_applied: bool,
    /// The cycles that it takes.
    pub cycles: u64,
    /// The baseline's time over its own.
    pub speedup: f64,
    /// Its energy over the baseline's.
    pub energy_ratio: f64,
    /// The quality that it loses, where 0 is none.
    pub loss: f64,
}

impl Score {
    pub(super) fn unchanged(baseline: &Counters) -> Self {
        Self {
            is_applied: false,
            cycles: baseline.cycles,
            speedup: 1.0,
            energy_ratio: 1.0,
            loss: 0.0,
        }
    }
}

/// A workload of the study.
pub struct Subject {
    /// What the caller named it.
    pub name: String,
    /// On the baseline.
    pub simd_efficiency: f64,
    /// Its speed-up under the `Ideal` mechanism.
    pub ideal_speedup: f64,
    /// For each method that gains under 1% on it: the method's name, and the cause.
    pub causes: Vec<(&'static str, String)>,
}

/// A group of methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Divergence mechanisms.
    ExactHardware,
    /// Approximating units.
    ApproximateHardware,
    /// Rewriters.
    Software,
    /// Several methods together.
    Combination,
}

impl Family {
    /// In the order of reports.
    pub const ALL: [Self; 4] =
        [Self::ExactHardware, Self::ApproximateHardware, Self::Software, Self::Combination];

    pub(super) fn of(method: Method) -> Self {
        match (method.is_hardware(), method.is_exact()) {
            (true, true) => Self::ExactHardware,
            (true, false) => Self::ApproximateHardware,
            (false, _) => Self::Software,
        }
    }

    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ExactHardware => "exact hardware",
            Self::ApproximateHardware => "approximate hardware",
            Self::Software => "software",
            Self::Combination => "combination",
        }
    }
}

/// A method or a combination, with a score for each workload.
pub struct Column {
    /// What reports call it.
    pub name: String,
    /// The group that it belongs to.
    pub family: Family,
    /// In the order of [`Results::subjects`].
    pub scores: Vec<Score>,
}

/// The means of a column over some workloads: geometric for ratios, arithmetic for the loss.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// How many workloads they are over.
    pub count: usize,
    /// The baseline's time over its own.
    pub speedup: f64,
    /// Its energy over the baseline's.
    pub energy_ratio: f64,
    /// The quality that it loses, where 0 is none.
    pub loss: f64,
}

impl Summary {
    fn of<'a>(scores: impl Iterator<Item = &'a Score>) -> Self {
        let scores: Vec<_> = scores.collect();
        let mean = |figure: fn(&Score) -> f64| match scores.len() {
            0 => 1.0,
            _ => geometric_mean(scores.iter().map(|&it| figure(it))),
        };
        Self {
            count: scores.len(),
            speedup: mean(|it| it.speedup),
            energy_ratio: mean(|it| it.energy_ratio),
            loss: scores.iter().fold(0.0, |sum, it| sum + it.loss) / scores.len().max(1) as f64,
        }
    }
}

impl Column {
    /// Over all workloads.
    pub fn overall(&self) -> Summary {
        Summary::of(self.scores.iter())
    }

    /// Over the workloads that it speeds up.
    pub fn where_it_helps(&self) -> Summary {
        Summary::of(self.scores.iter().filter(|score| score.speedup >= LEAST_GAIN))
    }
}

/// What a study measured.
pub struct Results {
    /// Not empty.
    pub subjects: Vec<Subject>,
    /// The methods, their combinations, and last the best of those for each workload.
    pub columns: Vec<Column>,
    /// Those of the [`Study`](super::Study).
    pub limit: f64,
    /// The timed runs that each search could take, if they were given.
    pub budget: Option<usize>,
}

/// The first of the fastest, so that a method comes before a combination that adds nothing to it.
fn fastest<T>(items: impl DoubleEndedIterator<Item = T>, speedup: impl Fn(&T) -> f64) -> T {
    items.rev().max_by(|a, b| speedup(a).total_cmp(&speedup(b))).expect("a study is not empty")
}

impl Results {
    pub(super) fn new(
        subjects: Vec<Subject>,
        columns: Vec<Column>,
        limit: f64,
        budget: Option<usize>,
    ) -> Self {
        let mut results = Self { subjects, columns, limit, budget };
        let scores = (0..results.subjects.len()).map(|at| results.winner(at).scores[at]).collect();
        let name = "the best for each workload".to_owned();
        results.columns.push(Column { name, family: Family::Combination, scores });
        results
    }

    /// The scores of `method` alone.
    pub fn column(&self, method: Method) -> &Column {
        self.columns.iter().find(|it| it.name == method.name).expect("every method has one")
    }

    /// The fastest on the workload of this index.
    pub fn winner(&self, at: usize) -> &Column {
        fastest(self.columns.iter(), |column| column.scores[at].speedup)
    }

    /// The workload on which a column is fastest, and its speed-up there.
    pub fn best_case(&self, column: &Column) -> (&str, f64) {
        let cases = self.subjects.iter().zip(&column.scores);
        fastest(cases.map(|(subject, score)| (&*subject.name, score.speedup)), |it| it.1)
    }

    /// Over the divergent workloads or, if there is none, over all.
    pub fn headline(&self, column: &Column) -> Summary {
        let all = self.subjects.iter().zip(&column.scores);
        let divergent = all.filter(|(it, _)| it.simd_efficiency <= DIVERGENT).map(|(_, it)| it);
        Some(Summary::of(divergent)).filter(|it| it.count > 0).unwrap_or_else(|| column.overall())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn means_leave_out_what_they_should_and_the_best_is_taken_for_each_workload() {
        let column = |name: &str, speedups: [f64; 3]| Column {
            name: name.to_owned(),
            family: Family::Software,
            scores: Vec::from(speedups.map(|speedup| Score {
                speedup,
                loss: 0.03,
                ..Score::unchanged(&Counters::default())
            })),
        };
        let subjects = [("a", 0.5), ("b", 0.85), ("c", 0.9)];
        let subjects = subjects.map(|(name, simd_efficiency)| Subject {
            name: name.to_owned(),
            simd_efficiency,
            ideal_speedup: 2.0,
            causes: Vec::new(),
        });
        let columns = vec![column("first", [4.0, 1.0, 2.0]), column("second", [4.0, 9.0, 0.5])];
        let results = Results::new(subjects.into(), columns, 0.05, None);
        let [first, _, best] = &results.columns[..] else { panic!("three columns") };
        let close = |summary: Summary, count, speedup: f64| {
            summary.count == count && (summary.speedup - speedup).abs() < 1e-9
        };
        assert!(close(results.headline(first), 2, 2.0) && close(first.overall(), 3, 2.0));
        assert!(
            close(first.where_it_helps(), 2, 8f64.sqrt()) && close(results.headline(best), 2, 6.0)
        );
        assert_eq!([0, 1, 2].map(|at| &results.winner(at).name), ["first", "second", "first"]);
        assert_eq!(results.best_case(best), ("b", 9.0));
    }
}
