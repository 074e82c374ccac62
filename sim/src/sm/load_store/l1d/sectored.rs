//! Requests at the tags of a sectored L1D, as Volta has it.
//!
//! A miss fetches only the sectors that are needed. Stores go through to L2, and a sector that one writes whole
//! stays in the cache. No line is ever dirty, so a miss never waits for a write-back.

use super::sectors::Sectors;
use super::{Blocked, Hit, L1d, Transfer};
use crate::base::lanes::set_bits;
use crate::base::stats::Counters;
use crate::memory::{SECTOR_BYTES, SEGMENT_SECTORS, SectorMask, Set};
use crate::policy::RequestType;

impl L1d {
    #[inline(always)]
    fn sectors(&mut self) -> &mut Sectors {
        self.sectors.as_mut().expect("the cache is sectored")
    }

    #[inline(always)]
    pub(super) fn access_sectors(
        &mut self,
        place: Result<usize, Set>,
        transfer: &Transfer,
        counters: &mut Counters,
    ) -> Result<Option<Hit>, Blocked> {
        let (wanted, misses) = (transfer.sector_mask.sectors(), self.misses.len());
        let line = place
            .ok()
            .filter(|_| !transfer.skips_tags)
            .map(|index| (index, self.sectors().lines[index]));
        let mut hit = None;
        match line {
            _ if transfer.is_store => self.write_sectors(place, transfer)?,
            Some((index, line)) if wanted & !(line.valid | line.pending) == 0 => {
                let awaited = wanted & !line.valid;
                if awaited == 0 {
                    hit = Some(Hit::Load { load: transfer.owner });
                } else {
                    // The sectors of a line come from one slice, so they come close together.
                    let mshr = line.mshrs[awaited.ilog2() as usize % SEGMENT_SECTORS];
                    self.mshrs.merge(mshr, transfer.owner).then_some(()).ok_or(Blocked)?;
                }
                self.tags.touch(index, transfer.cause);
            }
            _ => self.fetch_sectors(place, transfer, transfer.request_type())?,
        }
        let has_missed = u64::from(self.misses.len() > misses);
        match transfer {
            Transfer { skips_tags: true, .. } => counters.l1d_bypasses += 1,
            Transfer { is_store: true, is_local: true, .. } => counters.l1d_local_writes += 1,
            Transfer { is_store: true, .. } => counters.l1d_global_writes += 1,
            Transfer { is_local: true, .. } => {
                counters.l1d_local_reads += 1;
                counters.l1d_local_read_misses += has_missed;
            }
            _ => {
                counters.l1d_global_reads += 1;
                counters.l1d_global_read_misses += has_missed;
            }
        }
        Ok(hit)
    }

    #[inline(always)]
    pub(super) fn fetch_sectors(
        &mut self,
        place: Result<usize, Set>,
        read: &Transfer,
        request_type: RequestType,
    ) -> Result<(), Blocked> {
        if self.misses.len() >= self.miss_capacity || self.mshrs.is_full() {
            return Err(Blocked);
        }
        // A read that finds every way waiting for a fill streams past them.
        let index = if read.skips_tags { None } else { self.line_for(place, read) };
        let held = index.map_or(0, |index| {
            let line = self.sectors().lines[index];
            line.valid | line.pending
        });
        let missing = read.sector_mask.sectors() & !held;
        let (mshr, sectors) =
            (self.mshrs.allocate(missing.count_ones(), read.owner), self.sectors());
        sectors.fills[usize::from(mshr)] = index.map_or((0, 0), |index| (index as u32, missing));
        if let Some(index) = index {
            let line = &mut sectors.lines[index];
            line.pending |= missing;
            set_bits(missing).for_each(|sector| line.mshrs[sector % SEGMENT_SECTORS] = mshr);
        }
        let sector_mask = SectorMask::new(read.sector_mask.segment(), missing, u128::MAX);
        self.queue_miss(request_type, mshr.into(), sector_mask, read.cause);
        Ok(())
    }

    #[inline(always)]
    fn write_sectors(
        &mut self,
        place: Result<usize, Set>,
        write: &Transfer,
    ) -> Result<(), Blocked> {
        if self.misses.len() >= self.miss_capacity {
            return Err(Blocked);
        }
        let is_whole = |sector: u32| {
            (write.sector_mask.byte_mask() >> (sector * SECTOR_BYTES)) as u32 == u32::MAX
        };
        let whole =
            (0..SEGMENT_SECTORS as u32).fold(0, |all, it| all | u8::from(is_whole(it)) << it);
        if !write.skips_tags
            && (whole != 0 || place.is_ok())
            && let Some(index) = self.line_for(place, write)
        {
            self.sectors().lines[index].valid |= whole;
        }
        self.queue_miss(RequestType::Store, write.owner, write.sector_mask, write.cause);
        Ok(())
    }

    /// Finds or makes the line of a request.
    #[inline(always)]
    fn line_for(&mut self, place: Result<usize, Set>, transfer: &Transfer) -> Option<usize> {
        let (sectors, cause) = (self.sectors.as_mut()?, transfer.cause);
        self.evicted = None;
        let set = match place {
            Ok(index) => {
                self.tags.touch(index, cause);
                return Some(index);
            }
            Err(set) => set,
        };
        let index = self.tags.victim(set, |index| sectors.lines[index].pending != 0)?;
        self.evicted = self.tags.held(index);
        self.tags.install(index, self.tags.line_of(transfer.sector_mask.address()), cause);
        (sectors.lines[index].valid, sectors.is_used) = (0, true);
        Some(index)
    }
}
