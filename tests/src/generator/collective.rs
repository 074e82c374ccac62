//! The points at which a kernel's threads meet.

use super::{COUNTERS, Context, OWN_WORDS, Writer};

impl Writer {
    /// Divergent code and then a meeting, perhaps in a loop that the whole block takes together.
    pub(super) fn phase(&mut self, context: Context) {
        if self.random.one_in(3) {
            let value = self.value();
            emit!(self, "setp.lt.u32 %p0, {value}, 0x30000000;");
            emit!(self, "setp.ge.or.u32 %p0, %thread, {}, %p0;", self.random.pick(&[32, 50, 1024]));
            self.exit("@%p0", context);
        }
        let top = self.random.one_in(3).then(|| self.label());
        if let Some(top) = top {
            if self.is_movable {
                self.block_bit("%round", 1);
            } else {
                emit!(self, "and.b32 %round, %block, 1;");
            }
            emit!(self, "L{top}:");
        }
        self.statements(context);
        let meeting = self.random.below(4);
        // Some blocks go round the meeting or, if it is one of a warp, some warps.
        let skip = self.random.one_in(3).then(|| self.label());
        if let Some(skip) = skip {
            let (index, bit) = if meeting < 2 { ("%thread", 32) } else { ("%block", 2) };
            if self.is_movable && index == "%block" {
                self.block_bit("%u", bit);
                emit!(self, "setp.ne.u32 %pu, %u, 0;");
                emit!(self, "@%pu bra L{skip};");
            } else {
                emit!(self, "and.b32 %t0, {index}, {bit};");
                emit!(self, "setp.ne.u32 %p0, %t0, 0;");
                emit!(self, "@%p0 bra L{skip};");
            }
            self.statements(context);
        }
        match meeting {
            0 => self.vote(context),
            1 => self.shuffle(),
            _ => self.exchange(),
        }
        if let Some(skip) = skip {
            emit!(self, "L{skip}:");
        }
        if let Some(top) = top {
            emit!(self, "add.u32 %round, %round, 1;");
            emit!(self, "setp.lt.u32 %pu, %round, 3;");
            emit!(self, "@%pu bra.uni L{top};");
        }
    }

    /// Sets `register` to a bit of the block's place, by way of no register that threads differ in.
    fn block_bit(&mut self, register: &str, bit: u32) {
        emit!(self, "mov.u32 %u, %ctaid.x;");
        emit!(self, "and.b32 {register}, %u, {bit};");
    }

    /// A meeting of whichever lanes happen to be here, or an access of the kind that polls.
    pub(super) fn stray_meeting(&mut self, context: Context) {
        match self.random.below(7) {
            0 => self.vote(context),
            1 => self.shuffle(),
            2 => {
                emit!(self, "activemask.b32 %t1;");
                self.mix("", "%t1");
            }
            // With one barrier, any number of arrivals is safe: a warp that exits is not awaited.
            3 => {
                let guard = if self.random.one_in(3) { self.condition(context) } else { "" };
                emit!(self, "{guard} bar.sync 0;");
            }
            4 => emit!(self, "membar.gl;"),
            _ => {
                emit!(self, "ld.volatile.u32 %t1, [%own];");
                self.mix("", "%t1");
            }
        }
    }

    fn vote(&mut self, context: Context) {
        let predicate = &self.condition(context)[1..];
        match self.random.pick(&["all", "any", "uni", "ballot"]) {
            "ballot" => emit!(self, "vote.sync.ballot.b32 %t1, {predicate}, -1;"),
            mode => {
                emit!(self, "vote.sync.{mode}.pred %p1, {predicate}, -1;");
                emit!(self, "selp.u32 %t1, 5, 9, %p1;");
            }
        }
        self.mix("", "%t1");
    }

    /// Uses what it reads only if the other lane exists and has not exited.
    fn shuffle(&mut self) {
        let (value, distance) = (self.value(), self.value());
        let modes = [("up", "sub.u32"), ("down", "add.u32"), ("bfly", "xor.b32"), ("idx", "")];
        let (mode, find_lane) = self.random.pick(&modes);
        emit!(self, "setp.eq.u32 %p0, 0, 0;");
        emit!(self, "vote.sync.ballot.b32 %live, %p0, -1;");
        emit!(self, "and.b32 %t0, {distance}, 15;");
        let bound = if mode == "up" { 0 } else { 31 };
        emit!(self, "shfl.sync.{mode}.b32 %t1|%p1, {value}, %t0, {bound}, %live;");
        if !find_lane.is_empty() {
            emit!(self, "mov.u32 %lane, %laneid;");
            emit!(self, "{find_lane} %t0, %lane, %t0;");
        }
        emit!(self, "shr.u32 %t0, %live, %t0;");
        emit!(self, "and.b32 %t0, %t0, 1;");
        emit!(self, "setp.eq.and.u32 %p1, %t0, 1, %p1;");
        self.mix("@%p1", "%t1");
    }

    /// Between two barriers nobody writes, so a thread may read what others have written.
    fn exchange(&mut self) {
        emit!(self, "bar.sync {};", self.random.below(3));
        for (base, words) in
            [("slots", self.block_threads * OWN_WORDS), ("tallies", COUNTERS.len())]
        {
            self.index(base, words, 4);
            emit!(self, "ld.shared.u32 %t1, [%a];");
            self.mix("", "%t1");
        }
        // Global memory too, from the rows of this block.
        emit!(self, "mad.wide.s32 %x, %thread, -{}, %row;", super::ROW_BYTES);
        self.index("%x", self.block_threads, super::ROW_BYTES);
        emit!(self, "ld.global.u32 %t1, [%a+{}];", 4 * self.random.below(OWN_WORDS));
        self.mix("", "%t1");
        emit!(self, "{} 0;", self.random.pick(&["bar.sync", "barrier.sync"]));
    }
}
