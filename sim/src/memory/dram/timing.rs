//! DRAM timing as a table of constraints between commands.

use crate::base::containers::Wrapping;
use crate::base::cycle::Cycle;
use crate::memory::config::DramConfig;
use crate::policy::Command;

/// The banks that a constraint holds back.
#[derive(Clone, Copy, Debug)]
enum Scope {
    Bank,
    Group,
    Channel,
}

const COMMANDS: usize = 4;

/// After the first command, the second must wait so many clocks within the scope.
fn constraints(config: &DramConfig) -> [(Command, Command, Scope, u32); 18] {
    use Command::{Activate, Precharge, Read, Write};
    use Scope::{Bank, Channel, Group};
    let t = &config.timing;
    let burst = config.burst_length / config.transfers_per_clock;
    // A burst holds the data bus, and the bus needs two clocks to turn around.
    let ccd = t.ccd.max(burst);
    let read_to_write = (t.cl + burst + 2).saturating_sub(t.wl).max(ccd);
    [
        (Activate, Activate, Channel, t.rrd),
        (Activate, Activate, Bank, t.rc),
        (Activate, Read, Bank, t.rcd),
        // The row has to be open only when the data comes.
        (Activate, Write, Bank, t.rcd.saturating_sub(t.wl + 1)),
        (Activate, Precharge, Bank, t.ras),
        (Precharge, Activate, Bank, t.rp),
        (Read, Read, Channel, ccd),
        (Read, Read, Group, t.ccdl),
        (Read, Write, Channel, read_to_write),
        (Read, Write, Group, t.ccdl),
        (Read, Precharge, Bank, burst),
        (Read, Precharge, Group, t.rtpl),
        (Write, Write, Channel, ccd),
        (Write, Write, Group, t.ccdl),
        (Write, Read, Channel, ccd),
        (Write, Read, Channel, t.wl + burst + t.cdlr),
        (Write, Read, Group, t.ccdl),
        (Write, Precharge, Bank, t.wl + burst + t.wr),
    ]
}

/// When each command may next go to each bank of a channel.
#[derive(Clone, Debug)]
pub(super) struct Timing {
    /// By first command, scope and second command; 0 where there is no constraint.
    delays: [[[Cycle; COMMANDS]; 3]; COMMANDS],
    banks: Wrapping<[Cycle; COMMANDS]>,
    /// The low bits of a bank choose its group.
    groups: Wrapping<[Cycle; COMMANDS]>,
    channel: [Cycle; COMMANDS],
    /// The activate window, and when it ends for each of the last three activates, oldest first.
    window: Cycle,
    window_ends: [Cycle; 3],
}

impl Timing {
    pub fn new(config: &DramConfig) -> Self {
        let mut delays = [[[0; COMMANDS]; 3]; COMMANDS];
        for (first, second, scope, clocks) in constraints(config) {
            let delay: &mut Cycle = &mut delays[first as usize][scope as usize][second as usize];
            *delay = (*delay).max(clocks.into());
        }
        Self {
            delays,
            banks: Wrapping::new([0; COMMANDS], 1 << config.bank_bits.len()),
            groups: Wrapping::new([0; COMMANDS], config.bank_groups as usize),
            channel: [0; COMMANDS],
            window: config.timing.faw.into(),
            window_ends: [0; 3],
        }
    }

    #[inline]
    pub fn earliest(&self, command: Command, bank: usize) -> Cycle {
        let command = command as usize;
        let in_group = self.groups[bank][command];
        self.banks[bank][command].max(in_group).max(self.channel[command])
    }

    /// Follows [`Self::record`] of an activate.
    #[inline]
    pub fn record_activate(&mut self, now: Cycle) {
        let [oldest, second, third] = self.window_ends;
        self.window_ends = [second, third, now + self.window];
        let next = &mut self.channel[Command::Activate as usize];
        *next = oldest.max(*next);
    }

    /// A bank opens no row before `clock`.
    pub fn hold(&mut self, bank: usize, clock: Cycle) {
        let next = &mut self.banks[bank][Command::Activate as usize];
        *next = clock.max(*next);
    }

    /// No bank can read or write before this.
    #[inline]
    pub fn next_burst(&self) -> Cycle {
        self.channel[Command::Read as usize].min(self.channel[Command::Write as usize])
    }

    #[inline(always)]
    pub fn record(&mut self, command: Command, bank: usize, now: Cycle) {
        let scopes = [&mut self.banks[bank], &mut self.groups[bank], &mut self.channel];
        for (earliest, delays) in scopes.into_iter().zip(&self.delays[command as usize]) {
            // Vector instructions compare signed numbers.
            let later = std::array::from_fn(|next| {
                (earliest[next] as i64).max((now + delays[next]) as i64) as Cycle
            });
            // Or else the compiler makes a masked store, which is slow on AMD's processors.
            *std::hint::black_box(earliest) = later;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Command::{Activate, Precharge, Read, Write};
    use super::*;
    use crate::Config;

    #[test]
    fn each_constraint_ends_on_its_clock_and_within_its_scope() {
        // The wait in the same bank, in another of its group, and in another group.
        let expected = [
            (Activate, Activate, [40, 6, 6]),
            (Activate, Read, [12, 0, 0]),
            (Activate, Write, [7, 0, 0]),
            (Activate, Precharge, [28, 0, 0]),
            (Precharge, Activate, [12, 0, 0]),
            (Read, Read, [3, 3, 2]),
            (Read, Write, [12, 12, 12]),
            (Read, Precharge, [2, 2, 0]),
            (Read, Activate, [0, 0, 0]),
            (Write, Write, [3, 3, 2]),
            (Write, Read, [11, 11, 11]),
            (Write, Precharge, [18, 0, 0]),
        ];
        for (first, second, waits) in expected {
            let mut timing = Timing::new(&Config::gtx480().dram);
            timing.record(first, 1, 100);
            let got = [1, 5, 2].map(|bank| timing.earliest(second, bank).saturating_sub(100));
            assert_eq!(got, waits, "{first:?} then {second:?}");
        }
    }

    #[test]
    fn a_later_command_does_not_shorten_an_earlier_wait() {
        let mut timing = Timing::new(&Config::gtx480().dram);
        timing.record(Activate, 0, 0);
        timing.record(Read, 0, 12);
        assert_eq!(timing.earliest(Precharge, 0), 28);
    }
}
