//! Statements that compute, load and store. Each mixes its result into a value rather than replace
//! it, so that a wrong one reaches the output.

use super::{COUNTERS, Context, INPUT_WORDS, OWN_WORDS, TABLE_WORDS, Writer};

impl Writer {
    pub(super) fn mix(&mut self, guard: &str, source: &str) {
        let value = self.value();
        emit!(self, "{guard} mad.lo.u32 {value}, {value}, 69069, {source};");
    }

    pub(super) fn arithmetic(&mut self) {
        let (a, b) = (self.value(), self.value());
        match self.random.below(6) {
            0 => {
                emit!(self, "cvt.rn.f32.s32 %f0, {a};");
                emit!(self, "cvt.rn.f32.u32 %f1, {b};");
                emit!(self, "sqrt.rn.f32 %f1, %f1;");
                emit!(self, "fma.rn.f32 %f0, %f0, 0f3A83126F, %f1;");
                emit!(self, "cvt.rzi.s32.f32 %t0, %f0;");
            }
            1 => {
                emit!(self, "mul.wide.s32 %x, {a}, {b};");
                emit!(self, "shr.u64 %x, %x, 19;");
                emit!(self, "cvt.u32.u64 %t0, %x;");
            }
            2 => {
                emit!(self, "or.b32 %t0, {b}, 1;");
                emit!(self, "{}.u32 %t0, {a}, %t0;", self.random.pick(&["div", "rem"]));
            }
            3 => {
                // A guarded write must leave the other lanes' values alone.
                emit!(self, "shr.u32 %t0, {a}, 7;");
                emit!(self, "setp.hi.u32 %p1, {a}, {b};");
                emit!(self, "@%p1 brev.b32 %t0, {b};");
            }
            _ => {
                let op = self.random.pick(&["add.s32", "xor.b32", "min.s32", "mul.hi.u32"]);
                emit!(self, "{op} %t0, {a}, {b};");
            }
        }
        self.mix("", "%t0");
    }

    /// Points `%a` at one of the `count` elements of `bytes` each that follow `base`.
    pub(super) fn index(&mut self, base: &str, count: usize, bytes: usize) {
        let value = self.value();
        emit!(self, "shr.u32 %t0, {value}, 5;");
        emit!(self, "rem.u32 %t0, %t0, {count};");
        emit!(self, "mov.u64 %a, {base};");
        emit!(self, "mad.wide.u32 %a, %t0, {bytes}, %a;");
    }

    pub(super) fn memory_access(&mut self, context: Context) {
        let guard = if self.random.one_in(3) { self.condition(context) } else { "" };
        match self.random.below(8) {
            0 => self.read_only(guard, context),
            1 if context.in_kernel => self.read_only(guard, context),
            2 if self.has_tallies => self.count(guard, context),
            3 if context.in_kernel && !self.is_movable => self.own_atomic(guard),
            _ => self.own_access(guard, context),
        }
    }

    fn read_only(&mut self, guard: &str, context: Context) {
        let tables = [("const", "table", TABLE_WORDS), ("global", "lookup", TABLE_WORDS)];
        let inputs = ["global", "global.nc", "global.cg"].map(|how| (how, "%in", INPUT_WORDS));
        let reads_input = context.in_kernel && !self.random.one_in(3);
        let (how, base, words) = self.random.pick(if reads_input { &inputs } else { &tables });
        self.index(base, words, 4);
        emit!(self, "{guard} ld.{how}.u32 %t1, [%a];");
        self.mix(guard, "%t1");
    }

    /// An atomic update of a counter of the block or of the grid.
    fn count(&mut self, guard: &str, context: Context) {
        let (counter, value) = (self.random.below(COUNTERS.len()), self.value());
        let is_global = context.in_kernel && self.random.one_in(2);
        let (space, base) = if is_global { ("global", "%sums") } else { ("shared", "tallies") };
        let (opcode, result) = self.random.pick(&[("red", ""), ("atom", " %t1,")]);
        let (update, offset) = (COUNTERS[counter], 4 * counter);
        emit!(self, "{guard} {opcode}.{space}.{update}{result} [{base}+{offset}], {value};");
    }

    /// An atomic on the thread's own word, whose result and order among its accesses are known.
    fn own_atomic(&mut self, guard: &str) {
        let (space, base) = self.random.pick(&[("global", "%row"), ("shared", "%slot")]);
        let (update, value) = (self.random.pick(&["add.u32", "exch.b32"]), self.value());
        self.index(base, OWN_WORDS, 4);
        emit!(self, "{guard} atom.{space}.{update} %t1, [%a], {value};");
        self.mix(guard, "%t1");
    }

    fn own_access(&mut self, guard: &str, context: Context) {
        let places = [("", "%own"), (".local", "frame"), (".global", "%row"), (".shared", "%slot")];
        let mut places = places[..if context.in_kernel { 4 } else { 2 }].to_vec();
        places.retain(|&(_, base)| base != "frame" || !self.is_movable);
        let (space, base) = self.random.pick(&places);
        let widths = [("u32", 4), ("u32", 4), ("s8", 1), ("u16", 2), ("v2.u32", 8)];
        // A store and then a load, which often overlap.
        for is_store in [true, false] {
            let (ty, bytes) = self.random.pick(&widths);
            let (a, b) = (self.value(), self.value());
            self.index(base, 4 * OWN_WORDS / bytes, bytes);
            match (is_store, bytes) {
                (true, 8) => emit!(self, "{guard} st{space}.{ty} [%a], {{{a}, {b}}};"),
                (true, _) => emit!(self, "{guard} st{space}.{ty} [%a], {a};"),
                (false, 8) => {
                    emit!(self, "{guard} ld{space}.{ty} {{%t1, %t2}}, [%a];");
                    self.mix(guard, "%t2");
                }
                (false, _) => emit!(self, "{guard} ld{space}.{ty} %t1, [%a];"),
            }
        }
        self.mix(guard, "%t1");
    }
}
