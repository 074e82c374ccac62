//! Finds the arrays in a buffer and the size of their records, from where each store wrote.

use std::collections::BTreeSet;
use std::ops::Range;

use num_integer::Integer;

/// The longest record that is taken for a struct when other stores cut across its members.
const LONGEST_STRUCT: u64 = 256;
/// Fewer writes than this may lie at regular distances by chance.
const ENOUGH_WRITES: usize = 8;

/// The writes of one store that are left in a buffer.
pub(super) struct Writes<T> {
    /// In order, and never empty.
    pub starts: Vec<u32>,
    /// The size of each.
    pub bytes: u64,
    pub contents: T,
}

/// A part of a buffer that the same stores write all over.
pub(super) struct Array<T> {
    /// It reaches to the next array, since another run may write more of it.
    pub extent: Range<u64>,
    /// The size of a record.
    pub stride: u64,
    /// The size of a row, if rows are padded by a part of a record.
    pub pitch: Option<u64>,
    pub stores: Vec<Writes<T>>,
}

/// Stores whose writes lie among each other's make one array.
pub(super) fn arrays<T>(mut stores: Vec<Writes<T>>, len: u64) -> Vec<Array<T>> {
    stores.sort_by_key(|it| it.starts[0]);
    let (mut arrays, mut written_to) = (Vec::<Array<T>>::new(), 0);
    for store in stores {
        let first = u64::from(store.starts[0]);
        if first >= written_to {
            let start = arrays.last_mut().map_or(0, |last| {
                last.extent.end = first;
                first
            });
            arrays.push(Array { extent: start..len, stride: 0, pitch: None, stores: Vec::new() });
        }
        written_to = written_to.max(u64::from(store.starts[store.starts.len() - 1]) + store.bytes);
        arrays.last_mut().expect("the first store starts one").stores.push(store);
    }
    for array in &mut arrays {
        (array.stride, array.pitch) = match padded_rows(&array.stores) {
            Some((stride, pitch)) => (stride, Some(pitch)),
            None => (record_size(&array.stores), None),
        };
    }
    arrays
}

impl<T> Array<T> {
    /// The bytes of a record at which a store's writes start.
    pub fn members(&self, store: &Writes<T>) -> BTreeSet<u64> {
        let in_row = |start: u64| self.pitch.map_or(start, |pitch| start % pitch);
        store.starts.iter().map(|&start| in_row(start.into()) % self.stride).collect()
    }

    /// The first byte of the array that is this byte of a record.
    pub fn first(&self, member: u64) -> u64 {
        let start = self.extent.start;
        match self.pitch {
            Some(pitch) => start - start % pitch + member,
            None => start + (member + self.stride - start % self.stride) % self.stride,
        }
    }
}

impl<T> Writes<T> {
    fn gaps(&self) -> impl Iterator<Item = u64> {
        self.starts.windows(2).map(|pair| u64::from(pair[1] - pair[0]))
    }

    /// The greatest step that leads from each write to the others; 0 for a single one.
    fn step(&self) -> u64 {
        self.gaps().fold(0, |step, gap| step.gcd(&gap))
    }
}

fn record_size<T>(stores: &[Writes<T>]) -> u64 {
    let steps: Vec<u64> = stores.iter().map(Writes::step).collect();
    let widest = stores.iter().map(|it| it.bytes).max().unwrap_or(1);
    let common = steps.iter().fold(0, |all, step| all.gcd(step)).max(1).lcm(&widest);
    // A loop over the members of a struct steps by less than the store of one member does.
    let busy = stores.iter().zip(&steps).filter(|(it, _)| it.starts.len() >= ENOUGH_WRITES);
    busy.fold(common, |size, (_, step)| {
        Some(size.lcm(step)).filter(|&it| it <= LONGEST_STRUCT).unwrap_or(size)
    })
}

/// The size of a record and of a row, for structs in rows as `cudaMallocPitch` lays them out.
fn padded_rows<T>(stores: &[Writes<T>]) -> Option<(u64, u64)> {
    let busiest = stores.iter().max_by_key(|it| it.starts.len())?;
    let stride = busiest.gaps().min()?;
    let row_starts = busiest.gaps().zip(&busiest.starts[1..]).filter(|(gap, _)| gap % stride != 0);
    let pitch =
        row_starts.fold(0, |pitch, (_, start)| pitch.gcd(&u64::from(start - busiest.starts[0])));
    let keeps_its_member = |store: &Writes<T>| {
        let member = |start: u32| u64::from(start) % pitch % stride;
        let first = member(store.starts[0]);
        first + store.bytes <= stride && store.starts.iter().all(|&it| member(it) == first)
    };
    (pitch > 2 * stride && stores.iter().all(keeps_its_member)).then_some((stride, pitch))
}
