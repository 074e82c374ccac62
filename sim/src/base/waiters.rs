//! The lanes of a block that have issued a barrier or warp-wide instruction, and lack members.
//!
//! They name the lanes that should run in their place, and issue it again when their turn comes back.
//! No values are needed for this, so execution and the replay of a trace share it.

use crate::base::barriers::Arrival;
use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::base::program::{Collective, Members, Pc};
use crate::base::source::Meeting;

/// Lanes that only hope for company go on after so many turns, since the others may be polling for them.
const HOPEFUL_TRIES: u32 = 64;

/// Lanes with one mask, which have issued an instruction and not yet got its results.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Waiter {
    pub warp: usize,
    pub lanes: LaneMask,
    pub pc: Pc,
    pub collective: Collective,
    mask: LaneMask,
    /// Those of `mask` that could still come when it last issued.
    members: LaneMask,
    arrival: Arrival,
    tries: u32,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    /// It goes on with the members that it has when it next issues.
    GivingUp,
    /// Another path has computed its results.
    Served,
}

impl Waiter {
    fn meets(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.warp, it.collective.form, it.mask, it.arrival.barrier);
        other.state != State::Served
            && key(self) == key(other)
            && (self.collective.members == Members::Independent || self.pc == other.pc)
    }

    /// Its own lanes, and those of the `waiters` that it meets.
    fn present(&self, waiters: &[Self]) -> LaneMask {
        lanes_of(waiters, |it| self.meets(it))
    }

    /// The members that it lacks.
    pub fn missing(&self, waiters: &[Self]) -> LaneMask {
        self.members & !self.present(waiters)
    }
}

fn lanes_of(waiters: &[Waiter], test: impl Fn(&Waiter) -> bool) -> LaneMask {
    waiters.iter().filter(|it| test(it)).fold(0, |all, it| all | it.lanes)
}

/// All waiters of a block, oldest first.
#[derive(Clone, Default)]
pub struct Waiters(pub Vec<Waiter>);

/// Some lanes of a warp issue a collective.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Entrants {
    pub warp: usize,
    pub pc: Pc,
    pub lanes: LaneMask,
}

impl Waiters {
    /// The lanes of a warp that have issued a collective, and not yet gone on.
    #[inline]
    pub fn lanes(&self, warp: usize) -> LaneMask {
        lanes_of(&self.0, |it| it.warp == warp)
    }

    /// Whether `lanes`, none of which waits, have all the members that their `masks` name.
    #[inline]
    pub fn need_nobody(lanes: LaneMask, masks: &[LaneMask; WARP_SIZE], meeting: Meeting) -> bool {
        let absent = meeting.expected & !lanes;
        absent == 0 || set_bits(lanes).all(|lane| masks[lane] & absent == 0)
    }

    /// Adds lanes that issue an instruction for the first time, and would make this `arrival`.
    pub fn enter(
        &mut self,
        Entrants { warp, pc, lanes: mut rest }: Entrants,
        collective: Collective,
        masks: &[LaneMask; WARP_SIZE],
        arrival: Arrival,
    ) {
        while let Some(first) = set_bits(rest).next() {
            let (mask, state) = (masks[first], State::Waiting);
            let alike = set_bits(rest).filter(|&lane| masks[lane] == mask);
            let (lanes, members) = (alike.fold(0, |all, lane| all | 1 << lane), mask);
            self.0.push(Waiter {
                warp,
                lanes,
                pc,
                collective,
                mask,
                members,
                arrival,
                tries: 0,
                state,
            });
            rest &= !lanes;
        }
    }

    /// Lets go those of the lanes that have their members, and fills in whom the rest wait for. Each
    /// set of lanes that has come together is passed to `compute`. Returns the warp's arrival at a barrier,
    /// or else all the lanes that wait for each other in vain.
    pub fn gather(
        &mut self,
        Entrants { warp, pc, lanes }: Entrants,
        meeting: &mut Meeting,
        mut compute: impl FnMut(LaneMask),
    ) -> Result<Arrival, LaneMask> {
        let (waiters, mut arrival) = (&mut self.0, Arrival::NONE);
        let is_own = |it: &Waiter| it.warp == warp && it.lanes & lanes != 0;
        for own in waiters.iter_mut().filter(|it| is_own(it)) {
            (own.members, own.tries) = (own.mask & meeting.expected, own.tries + 1);
            let is_hopeful = own.collective.members == Members::Active;
            if is_hopeful && own.tries > HOPEFUL_TRIES && own.state == State::Waiting {
                own.state = State::GivingUp;
            }
        }
        (meeting.waiting, meeting.awaited) = loop {
            let can_go = |it: &&Waiter| match it.state {
                State::Waiting => it.missing(waiters) == 0,
                state => state == State::GivingUp,
            };
            if let Some(&own) = waiters.iter().filter(|it| is_own(it)).find(can_go) {
                compute(own.present(waiters));
                let waits = waiters.iter().any(|it| own.meets(it) && it.arrival.waits);
                arrival = Arrival { waits, ..own.arrival };
                waiters
                    .iter_mut()
                    .filter(|it| own.meets(it))
                    .for_each(|it| it.state = State::Served);
                continue;
            }
            let waiting = lanes_of(waiters, |it| is_own(it) && it.state != State::Served);
            if waiting == 0 {
                let is_beside =
                    |it: &Waiter| (it.warp, it.pc, it.state) == (warp, pc, State::Served);
                break (0, lanes_of(waiters, is_beside) & !lanes);
            }
            match find_awaited(waiters, warp, waiting) {
                Ok(awaited) => break (waiting, awaited),
                Err(stuck) if give_up(waiters, warp, stuck) => {}
                Err(stuck) => return Err(stuck),
            }
        };
        waiters.retain(|it| !(is_own(it) && it.state == State::Served));
        Ok(arrival)
    }
}

/// The lanes that have to run so that those `waiting` can go on. If there are none, the error has all
/// the lanes that wait for each other.
fn find_awaited(waiters: &[Waiter], warp: usize, waiting: LaneMask) -> Result<LaneMask, LaneMask> {
    let is_held = |it: &Waiter| it.warp == warp && it.state == State::Waiting;
    let held = lanes_of(waiters, is_held);
    let own = waiters.iter().filter(|it| is_held(it) && it.lanes & waiting != 0);
    let mut wanted = own.fold(0, |all, it| all | it.missing(waiters));
    if wanted & !held != 0 {
        return Ok(wanted & !held);
    }
    // The members wait elsewhere. One that may be able to go on finds out when it issues again.
    let mut seen = waiting;
    while let Some(other) = waiters.iter().find(|it| is_held(it) && it.lanes & wanted & !seen != 0)
    {
        let missing = other.missing(waiters);
        if missing == 0 || missing & !held != 0 {
            return Ok(other.lanes);
        }
        (seen, wanted) = (seen | other.lanes, wanted | missing);
    }
    Err(seen)
}

/// Lets one of the `stuck` waiters go without its members, if the target allows that: the newest that
/// only hoped for them, or else the oldest, which a plain stack would have run first.
fn give_up(waiters: &mut [Waiter], warp: usize, stuck: LaneMask) -> bool {
    let has = |it: &Waiter, rule| {
        it.warp == warp && it.lanes & stuck != 0 && it.collective.members == rule
    };
    let hopeful = waiters.iter().rposition(|it| has(it, Members::Active));
    let chosen = hopeful.or_else(|| waiters.iter().position(|it| has(it, Members::Converged)));
    chosen.inspect(|&index| waiters[index].state = State::GivingUp).is_some()
}
