//! Ratios between runs, and their means.

/// `above / below`. A workload without a launch takes nothing anywhere, which gives 1.
pub fn factor(above: f64, below: f64) -> f64 {
    if below > 0.0 { above / below } else { 1.0 }
}

/// Leaves out zeros, which belong to workloads without a launch.
pub fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let logarithms: Vec<f64> = values.filter(|&value| value > 0.0).map(libm::log).collect();
    match logarithms.len() {
        0 => 0.0,
        count => libm::exp(logarithms.iter().sum::<f64>() / count as f64),
    }
}
