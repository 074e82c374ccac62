//! All pipelines of an SM: the arithmetic ones of each sub-core, and the way to the load/store unit.
//!
//! Functions with a parameter `USUAL` are compiled once for an SM with one sub-core and three pipelines,
//! whose loops then unroll, and once for any.

use super::config::{MAX_PIPELINES, MAX_SCHEDULERS, SmConfig};
use super::decode::Demands;
use super::op::{LOAD_STORE, Op, SP};
use super::pipeline::Pipeline;
use super::reservations::ReservationTable;
use super::warps::SlotSet;
use crate::base::cycle::{Cycle, NEVER};
use std::hint::select_unpredictable;

const MAX_SLOTS: usize = 128;

#[repr(C)]
pub struct Pipelines<const N: usize> {
    /// That of the first sub-core. It also says when slots become ready.
    pub table: ReservationTable<N>,
    /// The last cycle that the load/store unit has reserved, and the same for all that does not take the plain path.
    pub accesses_reserved_until: Cycle,
    pub others_reserved_until: Cycle,
    longest_sp_delay: u64,
    /// Cycles that instructions have waited for register banks.
    pub bank_conflicts: u64,
    /// Of a sub-core, the load/store unit's included.
    count: usize,
    /// By pipeline: the slots whose next instruction is for it.
    waiting: [SlotSet<N>; MAX_PIPELINES],
    /// By sub-core and pipeline: from when it takes an instruction. The load/store unit is in the first row.
    pub opens: [[Cycle; MAX_PIPELINES]; MAX_SCHEDULERS],
    /// The same for when the units of a pipeline without collectors are free.
    free: [[Cycle; MAX_PIPELINES]; MAX_SCHEDULERS],
    /// The SP pipeline of the first sub-core, and then all other arithmetic ones in order.
    pub sp: Pipeline,
    others: Vec<Pipeline>,
    pub load_store: Pipeline,
    /// The warp slots of each sub-core.
    sub_cores: Vec<SlotSet<N>>,
    sub_core_of: [u8; MAX_SLOTS],
    /// The tables of the later sub-cores, each with the first cycle that it has not ended.
    later_tables: Vec<(ReservationTable<N>, Cycle)>,
}

impl<const N: usize> Pipelines<N> {
    pub fn new(config: &SmConfig) -> Self {
        let (sub_cores, buses) = (config.sub_cores as usize, config.result_buses);
        let mut arithmetic = (0..sub_cores).flat_map(|_| {
            config.arithmetic_pipelines().scan(0, |first, (_, it)| {
                *first += it.units;
                Some(Pipeline::new(*first - it.units..*first, it.collectors, it.latch, buses))
            })
        });
        Self {
            table: ReservationTable::new(0),
            accesses_reserved_until: 0,
            others_reserved_until: 0,
            longest_sp_delay: 0,
            bank_conflicts: 0,
            count: config.arithmetic_pipelines().count() + 1,
            waiting: [SlotSet::NONE; MAX_PIPELINES],
            opens: Default::default(),
            free: Default::default(),
            sub_core_of: std::array::from_fn(|slot| (slot % sub_cores) as u8),
            sp: arithmetic.next().expect("every SM has one"),
            others: arithmetic.collect(),
            load_store: Pipeline::new(
                0..1,
                config.load_store.collectors,
                config.load_store.latch,
                buses,
            ),
            sub_cores: (0..sub_cores).map(|index| SlotSet::every(sub_cores, index)).collect(),
            later_tables: vec![(ReservationTable::new(0), 0); sub_cores - 1],
        }
    }

    /// Whether functions may be called with `USUAL`.
    pub fn is_usual(&self) -> bool {
        (self.count, self.sub_cores.len()) == (3, 1)
    }

    /// Prepares for a kernel in cycle `now`. An SM that `is_empty` forgets the needs of earlier ones.
    pub fn prepare(&mut self, demands: &Demands, now: Cycle, is_empty: bool) {
        if is_empty {
            (self.table, self.longest_sp_delay) =
                (ReservationTable::new(demands.reservation_margin), 0);
        }
        self.table.widen(now, demands.reservation_margin);
        self.longest_sp_delay = self.longest_sp_delay.max(demands.longest_sp_delay.into());
        let arithmetic = std::iter::once(&mut self.sp).chain(&mut self.others);
        let numbers = [SP].into_iter().chain(LOAD_STORE + 1..self.count).cycle();
        for (pipeline, number) in arithmetic.zip(numbers) {
            pipeline.has_long_intervals &= !is_empty;
            pipeline.has_long_intervals |= demands.long_intervals >> number & 1 != 0;
        }
    }

    #[inline]
    pub fn waiting(&mut self, pipe: usize) -> &mut SlotSet<N> {
        &mut self.waiting[pipe % MAX_PIPELINES]
    }

    /// The slots whose next instruction is for the load/store unit.
    #[inline]
    pub fn waiting_for_load_store(&self) -> SlotSet<N> {
        self.waiting[LOAD_STORE]
    }

    #[inline]
    pub fn sub_core(&self, slot: usize) -> usize {
        usize::from(self.sub_core_of[slot % MAX_SLOTS]) % MAX_SCHEDULERS
    }

    /// Starts an instruction on a pipeline without collectors, and returns when it has its result. `extra`
    /// are more cycles at the register banks.
    #[inline(always)]
    pub fn start_direct(&mut self, slot: usize, op: &Op, extra: u64, now: Cycle) -> Cycle {
        let (sub_core, pipe) = (self.sub_core(slot), usize::from(op.needs.pipe) % MAX_PIPELINES);
        let start = self.free[sub_core][pipe].max(now) + extra;
        let free = start + u64::from(op.direct.interval);
        self.free[sub_core][pipe] = free;
        self.opens[sub_core][pipe] = free.saturating_sub(op.direct.queue.into());
        self.bank_conflicts += u64::from(op.direct.conflicts) + extra;
        let written = start + u64::from(op.delay);
        self.table.cover(now, written);
        self.others_reserved_until = self.others_reserved_until.max(written);
        written
    }

    /// The table of a sub-core, as it is in cycle `now`, and one of its pipelines.
    #[inline(always)]
    pub fn of(
        &mut self,
        sub_core: usize,
        pipe: usize,
        now: Cycle,
    ) -> (&mut ReservationTable<N>, &mut Pipeline) {
        let table = match sub_core.checked_sub(1) {
            None => &mut self.table,
            Some(later) => {
                let (table, ended) = &mut self.later_tables[later];
                table.catch_up(std::mem::replace(ended, now)..now, &self.table);
                table
            }
        };
        let pipeline = match (sub_core, pipe) {
            (_, LOAD_STORE) => &mut self.load_store,
            (0, SP) => &mut self.sp,
            _ => &mut self.others[sub_core * (self.count - 1) + pipe.saturating_sub(1) - 1],
        };
        (table, pipeline)
    }

    /// Calls `each` with the slots that wait for each pipeline of each sub-core, and with when that opens.
    #[inline(always)]
    fn for_each<const USUAL: bool>(&self, mut each: impl FnMut(SlotSet<N>, Cycle)) {
        if USUAL || self.is_usual() {
            for pipe in 0..3 {
                each(self.waiting[pipe], self.opens[0][pipe]);
            }
            return;
        }
        each(self.waiting[LOAD_STORE], self.opens[0][LOAD_STORE]);
        for (&slots, opens) in self.sub_cores.iter().zip(&self.opens) {
            for pipe in [SP].into_iter().chain(LOAD_STORE + 1..self.count) {
                each(self.waiting[pipe] & slots, opens[pipe]);
            }
        }
    }

    /// Adds to `barred` the slots whose pipeline is full.
    #[inline(always)]
    pub fn bar_full<const USUAL: bool>(&self, mut barred: SlotSet<N>, now: Cycle) -> SlotSet<N> {
        self.for_each::<USUAL>(
            #[inline(always)]
            |slots, opens| barred = select_unpredictable(opens > now, barred | slots, barred),
        );
        barred
    }

    /// Those of the `slots` of one sub-core whose pipeline takes an instruction.
    #[inline(always)]
    pub fn open_among(&self, mut slots: SlotSet<N>, sub_core: usize, now: Cycle) -> SlotSet<N> {
        // The load/store unit is open in the other rows.
        for (&waiting, &opens) in self.waiting.iter().zip(&self.opens[sub_core]).take(self.count) {
            slots -= waiting.only_if(opens > now);
        }
        slots - self.waiting[LOAD_STORE].only_if(self.opens[0][LOAD_STORE] > now)
    }

    /// When the first pipeline opens that one of the `ready` slots waits for.
    #[inline(always)]
    pub fn first_opening(&self, ready: SlotSet<N>) -> Cycle {
        let mut first = NEVER;
        self.for_each::<false>(
            #[inline(always)]
            |slots, opens| {
                first = first.min(select_unpredictable((ready & slots).is_empty(), NEVER, opens))
            },
        );
        first
    }

    /// No cycle after this one has a reservation.
    #[inline]
    pub fn reserved_until(&self) -> Cycle {
        let plain = self.sp.last_start + self.longest_sp_delay;
        plain.max(self.others_reserved_until).max(self.accesses_reserved_until)
    }
}
