//! The points that no other beats on time, energy and loss at once.

/// What a point costs. Less is better in each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// The simulated time.
    pub seconds: f64,
    /// The simulated energy.
    pub joules: f64,
    /// 0 for an exact run.
    pub loss: f64,
}

impl Cost {
    fn parts(self) -> [f64; 3] {
        [self.seconds, self.joules, self.loss]
    }

    fn is_no_worse_than(self, other: Self) -> bool {
        self.parts().into_iter().zip(other.parts()).all(|(own, other)| own <= other)
    }
}

/// The indices of the costs that no other dominates, fastest first. Equal ones are all kept.
pub fn front(costs: &[Cost]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..costs.len()).collect();
    order.sort_by(|&a, &b| {
        let parts = costs[a].parts().into_iter().zip(costs[b].parts());
        parts.fold(std::cmp::Ordering::Equal, |order, (a, b)| order.then(a.total_cmp(&b)))
    });
    // In that order a cost can be dominated only by an earlier one, and so by one that was kept.
    let mut kept: Vec<Cost> = Vec::new();
    order.retain(|&index| {
        let cost = costs[index];
        if !kept.iter().any(|other| other.is_no_worse_than(cost)) {
            kept.push(cost);
        }
        kept.last() == Some(&cost)
    });
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_front_is_what_the_definition_says() {
        for seed in 0..200_u64 {
            let cost = |index: u64| {
                let bytes = xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed);
                let [seconds, joules, loss, ..] = bytes.to_le_bytes().map(|it| f64::from(it % 5));
                Cost { seconds, joules, loss }
            };
            let costs: Vec<Cost> = (0..seed % 40).map(cost).collect();
            let beats = |a: &Cost, b: &Cost| {
                a.seconds <= b.seconds && a.joules <= b.joules && a.loss <= b.loss && a != b
            };
            let unbeaten = |&index: &usize| !costs.iter().any(|other| beats(other, &costs[index]));
            let mut found = front(&costs);
            assert!(found.is_sorted_by_key(|&index| costs[index].seconds));
            found.sort();
            assert_eq!(found, (0..costs.len()).filter(unbeaten).collect::<Vec<_>>());
        }
    }
}
