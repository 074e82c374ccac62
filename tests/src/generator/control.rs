//! Statements that make threads part: branches, loops, early ways out, and calls.

use super::{Context, MAX_DEPTH, Writer};

impl Writer {
    pub(super) fn statements(&mut self, context: Context) {
        for _ in 0..1 + self.random.below(3) + usize::from(context.depth == 0) {
            let inner = Context { depth: context.depth + 1, ..context };
            let may_nest = context.depth < MAX_DEPTH;
            match self.random.below(16) {
                0..2 if may_nest && self.is_movable => self.switch(inner),
                0..4 if may_nest => self.choice(inner),
                4..6 if may_nest => self.repetition(inner),
                6..8 => self.way_out(context),
                8 => self.call(context),
                9 if self.is_unruly => self.stray_meeting(context),
                10 if self.is_unruly && self.random.one_in(2) => self.call(context),
                9..13 => self.memory_access(context),
                _ => self.arithmetic(),
            }
        }
    }

    /// Sets `%p0` and gives a guard on it, which may hold for few lanes, for most, or for all.
    pub(super) fn condition(&mut self, context: Context) -> &'static str {
        let (a, b) = (self.value(), self.value());
        match self.random.below(5) {
            0 => emit!(self, "setp.lt.s32 %p0, {a}, {b};"),
            1 if context.in_kernel => {
                let index = self.random.pick(&["%thread", "%block"]);
                emit!(self, "setp.lt.u32 %p0, {index}, {};", self.random.pick(&[1, 2, 16, 32, 40]));
            }
            _ => {
                let mask = self.random.pick(&[1u32, 1, 3, 15]) << self.random.below(12);
                emit!(self, "and.b32 %t0, {a}, {mask};");
                emit!(self, "setp.eq.u32 %p0, %t0, 0;");
            }
        }
        self.random.pick(&["@%p0", "@!%p0"])
    }

    /// `if`, `if else`, or `if (a || b)`, whose arms do not nest.
    fn choice(&mut self, inner: Context) {
        let (otherwise, end) = (self.label(), self.label());
        let guard = self.condition(inner);
        emit!(self, "{guard} bra L{otherwise};");
        if self.random.one_in(4) {
            self.arithmetic();
            let guard = self.condition(inner);
            emit!(self, "{guard} bra L{otherwise};");
        }
        self.statements(inner);
        if self.random.one_in(3) {
            emit!(self, "L{otherwise}:");
        } else {
            emit!(self, "bra.uni L{end};");
            emit!(self, "L{otherwise}:");
            self.statements(inner);
            emit!(self, "L{end}:");
        }
    }

    /// A chain of tests with two to five arms, some of which fall through. In a kernel its key may
    /// be the same in every round of a loop.
    fn switch(&mut self, inner: Context) {
        let arms: Vec<_> = (0..2 + self.random.below(4)).map(|_| self.label()).collect();
        let (end, value) = (self.label(), self.value());
        let key = if inner.in_kernel && self.random.one_in(2) { "%thread" } else { &value };
        emit!(self, "rem.u32 %t0, {key}, {};", arms.len() + self.random.below(2));
        for (number, arm) in arms.iter().enumerate() {
            emit!(self, "setp.eq.u32 %p0, %t0, {number};");
            emit!(self, "@%p0 bra L{arm};");
        }
        for arm in arms {
            if !self.random.one_in(6) {
                emit!(self, "bra.uni L{end};");
            }
            emit!(self, "L{arm}:");
            self.arithmetic();
            self.statements(Context { depth: MAX_DEPTH.min(inner.depth + 1), ..inner });
        }
        emit!(self, "L{end}:");
    }

    /// A loop of up to four rounds, tested at its top or its bottom, and perhaps entered midway.
    fn repetition(&mut self, inner: Context) {
        let (top, next, end) = (self.label(), self.label(), self.label());
        let (counter, rounds) = (format!("%n{}", inner.depth), self.value());
        let tests_first = self.random.one_in(2);
        emit!(self, "bfe.u32 {counter}, {rounds}, {}, 2;", self.random.below(16));
        if self.random.one_in(6) {
            let guard = self.condition(inner);
            emit!(self, "{guard} bra L{next};");
        }
        emit!(self, "L{top}:");
        if tests_first {
            emit!(self, "setp.le.s32 %p0, {counter}, 0;");
            emit!(self, "@%p0 bra L{end};");
        }
        self.arithmetic();
        self.statements(Context { enclosing_loop: Some((next, end)), ..inner });
        emit!(self, "L{next}:");
        emit!(self, "sub.s32 {counter}, {counter}, 1;");
        if tests_first {
            emit!(self, "bra.uni L{top};");
        } else {
            emit!(self, "setp.ge.s32 %p0, {counter}, 0;");
            emit!(self, "@%p0 bra L{top};");
        }
        emit!(self, "L{end}:");
    }

    /// `continue`, `break`, `return` or `exit`, for some lanes.
    fn way_out(&mut self, context: Context) {
        let guard = self.condition(context);
        match (context.enclosing_loop, self.random.below(4)) {
            (Some((next, _)), 0) => emit!(self, "{guard} bra L{next};"),
            (Some((_, end)), 1 | 2) => emit!(self, "{guard} bra L{end};"),
            (_, 0 | 3) if context.may_exit => self.exit(guard, context),
            (_, 1) if !context.in_kernel => {
                let value = self.value();
                emit!(self, "st.param.b32 [result], {value};");
                emit!(self, "{guard} ret;");
            }
            _ if !context.in_kernel => {
                let stay = self.label();
                emit!(self, "{guard} bra L{stay};");
                self.return_value();
                emit!(self, "L{stay}:");
            }
            _ => self.arithmetic(),
        }
    }

    pub(super) fn exit(&mut self, guard: &str, context: Context) {
        let mut how = "exit";
        if context.in_kernel {
            self.store_values();
            how = self.random.pick(&["exit", "ret", "bra FINISH"]);
        }
        emit!(self, "{guard} {how};");
    }

    fn call(&mut self, context: Context) {
        let callable = |&index: &usize| context.may_exit || !self.functions[index];
        let callable: Vec<_> = (0..self.functions.len()).filter(callable).collect();
        if callable.is_empty() {
            return self.memory_access(context);
        }
        let callee = self.random.pick(&callable);
        let (a, b, result) = (self.value(), self.value(), self.value());
        let guard = if self.random.one_in(3) { self.condition(context) } else { "" };
        let pointer = self.random.pick(&["%own", "%a"]);
        if self.is_movable {
            emit!(self, "mov.u64 %a, %own;");
        } else {
            emit!(self, "cvta.local.u64 %a, frame;");
        }
        emit!(self, "{{");
        emit!(self, ".param .align 8 .b8 param0[8];");
        emit!(self, ".param .b64 param1;");
        emit!(self, ".param .b32 retval0;");
        emit!(self, "st.param.b32 [param0], {a};");
        emit!(self, "st.param.b32 [param0+4], {b};");
        emit!(self, "st.param.b64 [param1], {pointer};");
        emit!(self, "{guard} call (retval0), function{callee}, (param0, param1);");
        emit!(self, "ld.param.b32 %t0, [retval0];");
        emit!(self, "}}");
        emit!(self, "{guard} xor.b32 {result}, {result}, %t0;");
    }
}
