//! Which instructions leave an event.

use warpsim_sim::divergence::{Flow, LaneMask};
use warpsim_sim::trace::{Access, Arrival, Program};

use crate::event::Bounds;

/// An instruction with a guard or an access, or one that directs control. Every loop has one, so a
/// replay uses up its trace as it goes, and cannot hang.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// The low bits of its number in the module, which does not depend on how it is decoded.
    pub id: u8,
    pub effect: Effect,
    /// All lanes if it has no guard, or else none.
    pub unguarded: LaneMask,
    pub access: Option<Bounds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    Exit,
    /// At a named barrier, whose operands are stored as if they were an address.
    Arrival,
}

/// By pc.
pub fn sites(program: &Program) -> Vec<Option<Site>> {
    let sites = program.ops.iter().map(|op| {
        let (effect, access) = match op.flow {
            Flow::Exit => (Effect::Exit, None),
            Flow::NamedBarrier | Flow::Rendezvous => (Effect::Arrival, Some(Bounds::ANY)),
            _ => (Effect::None, Bounds::of(op.class)),
        };
        // No lane takes a rendezvous at which they wait.
        let is_always_taken = op.guard.is_none() && op.flow != Flow::Rendezvous;
        (op.guard.is_some() || access.is_some() || op.flow != Flow::Next).then_some(Site {
            id: op.code_index as u8,
            effect,
            unguarded: if is_always_taken { LaneMask::MAX } else { 0 },
            access,
        })
    });
    sites.collect()
}

pub fn access_of(Arrival { barrier, warps, waits }: Arrival, taken: LaneMask) -> Access {
    let mut access = Access { shared: taken, uniform: true, ..Access::default() };
    access.addresses[0] = u64::from(warps) << 8 | u64::from(waits) << 4 | u64::from(barrier);
    access
}

pub fn arrival_of(access: &Access) -> Arrival {
    let [low, warps, ..] = access.addresses[0].to_le_bytes();
    Arrival { barrier: low & 0xf, warps, waits: low & 0x10 != 0 }
}
