//! The optimiser: Adam (Kingma and Ba), with a rate that warms up and then falls to zero.

use crate::batch::{Pass, run};
use crate::network::Network;
use crate::objective::combined;
use crate::problem::Problem;
use crate::random::Random;

/// How long and how boldly to train.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    steps: usize,
    rate: f32,
}

impl Schedule {
    /// So many mini-batches, for random weights.
    pub fn fresh(steps: usize) -> Self {
        Self { steps, rate: 0.03 }
    }

    /// So many mini-batches, for weights that are already good.
    pub fn further(steps: usize) -> Self {
        Self { steps, rate: 0.012 }
    }

    fn rate_at(self, step: usize) -> f32 {
        let done = (step as f32 + 0.5) / self.steps as f32;
        self.rate * (done * 25.0).min(1.0) * (1.0 - done)
    }
}

/// The steps between two looks at which outputs lag behind.
const REBALANCE: usize = 128;
const DECAY: [f32; 2] = [0.9, 0.99];

impl Problem {
    /// Trains `network` on mini-batches that `seed` picks.
    pub fn fit(&self, network: &mut Network, schedule: Schedule, seed: u64) {
        let (mut pass, mut random) = (Pass::new(network, &self.heads), Random::new(seed));
        let mut moments = [(); 2].map(|()| vec![0.0; pass.parameters.len()]);
        let mut unfilled = [1.0; 2];
        // The wider a layer, the more a step of all its weights changes a sum.
        let widest = network.neurons.iter().map(|it| it.links.len()).max().unwrap_or(0);
        let damping = (8.0 / widest as f32).min(1.0).sqrt();
        for step in 0..schedule.steps {
            run(&mut pass, &self.heads, &self.training[random.below(self.training.len())], true);
            unfilled = [0, 1].map(|moment| unfilled[moment] * DECAY[moment]);
            let correction = (1.0 - unfilled[1]).sqrt() / (1.0 - unfilled[0]);
            update(&mut pass, &mut moments, schedule.rate_at(step) * damping * correction);
            if (step + 1) % REBALANCE == 0 {
                let losses = self.heads.losses(&pass.errors, REBALANCE);
                let all = combined(&losses).max(1e-9);
                pass.emphasis = losses.iter().map(|loss| (loss / all).max(0.2)).collect();
                pass.errors.fill(0.0);
            }
        }
        network.parameters_mut().zip(pass.parameters).for_each(|(old, new)| *old = new);
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+fma", "x86_64+avx2+fma"))]
fn update(pass: &mut Pass, moments: &mut [Vec<f32>; 2], rate: f32) {
    /// Keeps the moments of a dead neuron from becoming subnormal, which is slow.
    const FLOOR: f32 = 1e-16;
    let [means, squares] = moments;
    let states = pass.parameters.iter_mut().zip(means).zip(squares);
    for (((parameter, mean), square), slope) in states.zip(&pass.gradient) {
        let slope = slope + FLOOR;
        *mean += (1.0 - DECAY[0]) * (slope - *mean);
        *square += (1.0 - DECAY[1]) * (slope * slope - *square);
        *parameter -= rate * *mean / (square.sqrt() + 1e-7);
    }
}
