//! Drops the weights that matter least, as in Optimal Brain Damage (LeCun, Denker and Solla).

use crate::batch::{Pass, run};
use crate::network::{Network, Neuron};
use crate::problem::Problem;
use crate::row::{BATCH, Row};

/// The batches from which the worth of a weight is estimated.
const BATCHES: usize = 16;

impl Problem {
    /// Leaves `network` at most `keep` weights, and drops the neurons that then have no use.
    /// It needs more training afterwards.
    pub fn prune(&self, network: &mut Network, keep: usize) {
        let (means, worth) = self.worth(network);
        let mut order: Vec<_> = (0..worth.len()).collect();
        order.sort_by(|&a, &b| worth[b].total_cmp(&worth[a]));
        let mut is_kept = vec![false; worth.len()];
        order.into_iter().take(keep).for_each(|link| is_kept[link] = true);

        // A dropped link leaves its mean in the bias, and so does one from a neuron without links.
        let (mut is_kept, mut varies) = (is_kept.into_iter(), vec![true; network.features]);
        for Neuron { bias, links, .. } in &mut network.neurons {
            links.retain(|&(source, weight)| {
                let stays = is_kept.next() == Some(true) && varies[source];
                if !stays {
                    *bias += weight * means[source];
                }
                stays
            });
            varies.push(!links.is_empty());
        }
        drop_unread(network);
    }

    /// The mean of each value, and for each link what the objective would lose with that in its
    /// place.
    fn worth(&self, network: &Network) -> (Vec<f32>, Vec<f32>) {
        let batches = &self.training[..BATCHES.min(self.training.len())];
        let mut pass = Pass::new(network, &self.heads);
        let mut means = vec![0.0; pass.values.len()];
        for batch in batches {
            run(&mut pass, &self.heads, batch, false);
            for (mean, values) in means.iter_mut().zip(&pass.values) {
                *mean += values.sum() / (batches.len() * BATCH) as f32;
            }
        }
        let mut worth = vec![0.0; network.weights()];
        for batch in batches {
            run(&mut pass, &self.heads, batch, true);
            let neurons = network.neurons.iter().zip(&pass.deltas);
            let links = neurons.flat_map(|(it, delta)| it.links.iter().map(move |it| (it, delta)));
            for (worth, (&(source, weight), delta)) in worth.iter_mut().zip(links) {
                let (values, mean) = (&pass.values[source], means[source]);
                let change = Row::from_fn(|at| weight * (values[at] - mean) * delta[at]);
                *worth += change.dot(&change);
            }
        }
        (means, worth)
    }
}

fn drop_unread(network: &mut Network) {
    let features = network.features;
    let mut is_read = vec![false; features + network.neurons.len()];
    is_read[..features].fill(true);
    for (index, neuron) in network.neurons.iter().enumerate().rev() {
        if is_read[features + index] || neuron.layer == Neuron::OUTPUT {
            is_read[features + index] = true;
            neuron.links.iter().for_each(|&(source, _)| is_read[source] = true);
        }
    }
    let mut stays = is_read[features..].iter();
    network.neurons.retain(|_| stays.next() == Some(&true));
    for (source, _) in network.neurons.iter_mut().flat_map(|it| &mut it.links) {
        *source = is_read[..*source].iter().filter(|&&is_read| is_read).count();
    }
}
