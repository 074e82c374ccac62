//! What the five papers claim. Only their abstracts were available.

use super::method::*;

/// A paper whose figures the study is held against.
pub struct Paper {
    /// Its title.
    pub title: &'static str,
    /// Its authors.
    pub authors: &'static str,
    /// What it claims, for each of its methods.
    pub claims: &'static [Claim],
    /// Why our figures differ, on the built-in suite and `gtx480`.
    pub reason: &'static str,
}

/// A published figure is `None` where the abstract gives none.
pub struct Claim {
    /// The method that stands for the paper's here.
    pub method: Method,
    /// The mean over the paper's workloads.
    pub mean_speedup: Option<f64>,
    /// On the paper's best workload.
    pub best_speedup: Option<f64>,
    /// How many times less energy it takes.
    pub energy_gain: Option<f64>,
    /// The quality that it loses.
    pub loss: Option<f64>,
}

const fn no_figures(method: Method) -> Claim {
    Claim { method, mean_speedup: None, best_speedup: None, energy_gain: None, loss: None }
}

const fn speedups(method: Method, mean: f64, best: f64) -> Claim {
    Claim { mean_speedup: Some(mean), best_speedup: Some(best), ..no_figures(method) }
}

/// All that the study compares with.
pub const PAPERS: [Paper; 5] = [
    Paper {
        title: "A Lightweight Method for Handling Control Divergence in GPGPUs",
        authors: "Yang, Zhang and Shen",
        claims: &[speedups(PWR, 1.12, 1.27)],
        reason: "The programs differ, and the mean depends on them more than on the mechanism. PWR gains \
            most where a long path keeps few lanes of each warp, and nothing where a divergent program \
            waits for memory. Its main cost is the time that threads wait for a warp to form.",
    },
    Paper {
        title: "Branch and Data Herding",
        authors: "Sartori and Kumar",
        claims: &[
            speedups(BRANCH_HERDING, 1.30, 1.55),
            speedups(DATA_HERDING, 1.25, 1.32),
            speedups(SOFTWARE_HERDING, 1.13, 1.34),
        ],
        reason: "The paper has other programs, and counts mismatching bytes. Here every workload \
            counts, the search is short, and the limit must hold on inputs that it did not see. Branch \
            herding pays in loops that converge, and not where the count of rounds is the output. Data \
            herding needs loads that scatter, bound the run time and find similar values nearby; few \
            workloads have all three. In software, the votes cost as much as a short loop's divergence.",
    },
    Paper {
        title: "Branch Divergence-Aware Flexible Approximating Technique on GPUs",
        authors: "Matsuo and others",
        claims: &[no_figures(TERMINATION)],
        reason: "The abstract has no figure to compare with. Termination only ever cuts work short, while \
            herding also keeps finished threads in a loop, so it does better in escape loops.",
    },
    Paper {
        title: "Using program branch probability for the thread parallelisation of branch divergence on the CUDA platform",
        authors: "Zou, Deng and Yao",
        claims: &[no_figures(RECOMBINATION)],
        reason: "The abstract has no figure to compare with. Moving threads takes tens of instructions and \
            several barriers, so it pays only for long arms and long, uneven loops. Most workloads have \
            neither, and are left as they are.",
    },
    Paper {
        title: "Accelerating Divergent Applications on SIMD Architectures Using Neural Networks",
        authors: "Grigorian and Reinman",
        claims: &[Claim {
            mean_speedup: Some(13.6),
            energy_gain: Some(14.8),
            loss: Some(0.04),
            ..no_figures(NEURALIZER)
        }],
        reason: "Solvers with few inputs and smooth results come near the paper's figure; three of the \
            built-in ones were written for this study. After that, loads and stores bound the time. A \
            small network cannot learn a fractal, a hash or a discontinuous test, and a loop that loads \
            data is not a function of its inputs, so most workloads gain little or nothing.",
    },
];
