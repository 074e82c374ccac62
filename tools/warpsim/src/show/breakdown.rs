//! The figures by SM and by channel, as tables.

use std::io::{self, Write};

use warpsim_experiments::observers::Breakdown;
use warpsim_experiments::text::grouped;

use super::text::{percent, ratio, table};

pub fn write(out: &mut dyn Write, breakdown: &Breakdown) -> io::Result<()> {
    let sms = breakdown.by_sm.iter().map(|sm| {
        let efficiency = percent(ratio(sm.lane_instructions, 32 * sm.warp_instructions));
        let missed = percent(ratio(sm.l1d_read_misses, sm.l1d_reads));
        [
            grouped(sm.blocks),
            grouped(sm.warp_instructions),
            efficiency,
            grouped(sm.l1d_reads),
            missed,
            grouped(sm.requests),
        ]
    });
    let headings =
        ["SM", "blocks", "issues", "SIMD efficiency", "L1D reads", "missed", "requests to L2"];
    write_table(out, headings, sms)?;
    let channels = breakdown.by_channel.iter().map(|it| {
        let missed = percent(ratio(it.l2_read_misses, it.l2_read_sectors));
        let [activates, reads, writes] =
            [it.dram_activates, it.dram_read_bursts, it.dram_write_bursts].map(grouped);
        [
            grouped(it.l2_read_sectors),
            missed,
            grouped(it.l2_write_sectors),
            activates,
            reads,
            writes,
        ]
    });
    let headings =
        ["Channel", "L2 reads", "missed", "L2 writes", "activates", "read bursts", "write bursts"];
    write_table(out, headings, channels)
}

fn write_table(
    out: &mut dyn Write,
    headings: [&str; 7],
    rows: impl Iterator<Item = [String; 6]>,
) -> io::Result<()> {
    let rows =
        rows.enumerate().map(|(number, row)| [number.to_string()].into_iter().chain(row).collect());
    let rows = Vec::from_iter([headings.map(String::from).to_vec()].into_iter().chain(rows));
    write!(out, "\n{}", table(&rows, |_| false))
}
