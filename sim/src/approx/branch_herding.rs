//! Branch herding (Sartori and Kumar): all lanes of a branch follow their majority.

/// Whether all `active` lanes take the branch, where `taken` of them want to. `None` leaves each
/// its own way: they agree, or the majority has less than the share `threshold`.
pub(super) fn decide(active: u32, taken: u32, threshold: f64, tie_is_taken: bool) -> Option<bool> {
    let majority = taken.max(active - taken);
    let herds = majority < active && f64::from(majority) / f64::from(active) >= threshold;
    herds.then_some(if 2 * taken == active { tie_is_taken } else { taken == majority })
}
