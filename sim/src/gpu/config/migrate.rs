//! Opens the configs of 0.1.0 that build on `v100`.
//!
//! That preset has since gained features that need certain sizes, and such a file may give other sizes.

use super::machine::Config;
use crate::memory::SECTOR_BYTES;

/// Goes without the feature at `path`, and says so in the caveat. Returns false for any other field.
pub(super) fn drop_feature(config: &mut Config, path: &str) -> bool {
    let (sm, l2) = (&mut config.sm, &mut config.l2);
    match path {
        "sm.sub_cores" => sm.sub_cores = sm.schedulers,
        "shared_memory.carve_outs" => config.shared_memory.carve_outs.clear(),
        "l1d.sectored" => config.l1d.sectored = false,
        "dram.write_batch" => config.dram.write_batch = 1,
        "l2.keeps_host_copies" => l2.keeps_host_copies = false,
        "l2.whole_requests" => {
            (l2.whole_requests, l2.atomic_cycles) = (false, 1);
            (l2.read_bytes_per_cycle, l2.write_bytes_per_cycle) = (SECTOR_BYTES, SECTOR_BYTES);
        }
        _ => return false,
    }
    let gap = if config.caveat.is_empty() { "" } else { "; " };
    config.caveat += &format!("{gap}v100's `{path}` does not suit this file, and is not used");
    true
}
