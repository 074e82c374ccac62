//! Seeded programs with collectives, barriers, locks and waits at any depth of divergent code, as PTX or
//! as CUDA source. Their results follow from the PTX ISA alone.
//!
//! Each level of nesting has a mask of the lanes that will come to its next statement, unless they exit
//! first. A ballot before each branch makes the masks within it. Lanes that will leave by a `break`,
//! `continue` or `return` are chosen beforehand, so that all know whom not to wait for.
//!
//! | variables | use |
//! | --- | --- |
//! | `%v` | the thread's value, which is its output |
//! | `%t`, `%u`, `%x` | scratch, within one statement |
//! | `%mDEPTH` | the mask |
//! | `%kDEPTH` | the arm that the thread takes, or the counter of its loop |
//! | `%qDEPTH`, `%gDEPTH` | whether the thread will leave, and all lanes that will |

mod language;
mod meetings;

use crate::{Case, Random};
use language::{Language, MAX_DEPTH, OUTPUTS, Test, Text};

/// Words of the buffer. `ZERO` makes a way out that is never taken, though no compiler can tell.
const ZERO: usize = 0;
const LOCK: usize = 1;
const SUM: usize = 2;
const BLOCK_SUMS: usize = 3;

/// The program of a seed for `sm_TARGET`.
pub fn synchronising(seed: u64, target: u32) -> Case {
    write(seed, target, Language::Ptx)
}

/// The same with CUDA source in place of the PTX, for the caller to compile.
pub fn synchronising_cuda(seed: u64, target: u32) -> Case {
    write(seed, target, Language::Cuda)
}

fn write(seed: u64, target: u32, language: Language) -> Case {
    let mut random = Random::new(seed);
    let (blocks, threads) = random.pick(&[(1, 32), (2, 64), (3, 45), (1, 7), (1, 160), (2, 96)]);
    let text = Text::new(language, target, threads);
    let (is_independent, functions) = (target >= 70, Vec::new());
    let mut writer = Writer { random, text, threads, is_independent, functions };
    for _ in 0..writer.random.below(4) {
        writer.function();
    }
    writer.text.open_kernel();
    let scope = Scope { depth: 0, present: Present::Block, in_kernel: true, outside: None };
    for _ in 0..2 {
        writer.statements(scope, None);
    }
    writer.text.close_kernel();
    let buffer = vec![0; 4 * (OUTPUTS + (blocks * threads) as usize)];
    Case::new(writer.text.finish(), blocks, threads, vec![buffer])
}

struct Writer {
    random: Random,
    text: Text,
    threads: u32,
    is_independent: bool,
    /// For each function so far, who has to call it together.
    functions: Vec<Present>,
}

/// Which threads are known to come to a statement, of those that do not exit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Present {
    Unknown,
    /// The lanes of the mask.
    Mask,
    Block,
}

#[derive(Clone, Copy)]
struct Scope {
    depth: usize,
    present: Present,
    in_kernel: bool,
    /// A label beyond some statement that this is a part of.
    outside: Option<usize>,
}

impl Scope {
    fn variable(self, name: char) -> String {
        format!("%{name}{}", self.depth)
    }

    fn mask(self) -> String {
        self.variable('m')
    }

    fn inner(self, present: Present) -> Self {
        Self { depth: self.depth + 1, present: present.min(self.present), ..self }
    }
}

/// Lanes that were chosen at `scope` to jump to `label`, or without one to return.
#[derive(Clone, Copy)]
struct Leavers {
    scope: Scope,
    label: Option<usize>,
}

impl Writer {
    fn function(&mut self) {
        let present = self.random.pick(&[Present::Unknown, Present::Mask, Present::Block]);
        let scope = Scope { depth: 1, present, in_kernel: false, outside: None };
        self.text.open_function(self.functions.len());
        let leavers = self.random.one_in(2).then(|| self.choose_leavers(scope, None));
        self.statements(scope, leavers);
        self.text.close_function();
        self.functions.push(present);
    }

    /// No thread among the `leavers` gets to the end of them.
    fn statements(&mut self, mut scope: Scope, leavers: Option<Leavers>) {
        let count = 1 + self.random.below(3);
        let way_out = self.random.below(count + 1);
        for index in 0..=count {
            if let Some(leavers) = leavers.filter(|_| index == way_out) {
                self.way_out(scope, leavers);
                scope.present = scope.present.min(Present::Mask);
            } else if index < count {
                self.statement(scope);
            }
        }
    }

    fn statement(&mut self, scope: Scope) {
        let (may_nest, has_mask) = (scope.depth < MAX_DEPTH, scope.present >= Present::Mask);
        match self.random.below(20) {
            0..3 if may_nest => self.choice(scope, None),
            3..5 if may_nest => self.repetition(scope, None),
            5 if may_nest => self.skip(scope),
            6 | 7 if may_nest && has_mask && self.is_independent => self.copies(scope),
            8 | 9 => self.call(scope),
            10 if self.random.one_in(2) => self.lock(),
            11 => {
                self.rarely("%t");
                self.text.exit_if("%t");
            }
            12 | 13 => self.way_out_never_taken(scope),
            0..19 if has_mask => {
                let meeting = self.choose_meeting(scope, false);
                self.meet(scope, meeting);
            }
            _ => self.compute(),
        }
    }

    fn compute(&mut self) {
        let word = self.random.bits() as u32;
        self.text.shift_right("%t", "%v", 1 + self.random.below(20));
        self.text.xor("%t", "%t", word);
        self.mix("%t");
    }

    fn mix(&mut self, source: &str) {
        self.text.multiply_add("%v", "%v", 69069, source);
    }

    /// Sets `variable` to one of `count` numbers, which is the same in the block if `is_uniform`.
    fn draw(&mut self, variable: &str, count: usize, is_uniform: bool) {
        let (source, shift) = match self.random.below(4) {
            _ if is_uniform => ("%block", 0),
            0 => ("%thread", self.random.pick(&[0, 2, 4, 5])),
            _ => ("%v", 8 + self.random.below(16)),
        };
        self.text.shift_right(variable, source, shift);
        self.text.add(variable, variable, self.random.below(count));
        self.text.remainder(variable, variable, count);
    }

    /// Sets `variable` to 1 in a few threads, and to 0 in the rest.
    fn rarely(&mut self, variable: &str) {
        let count = self.random.pick(&[3, 8, 20]);
        self.draw(variable, count, false);
        self.text.select(variable, 1, 0, (variable, Test::Equal, 0));
    }

    /// What is left of the knowledge of who is present, within a branch.
    fn choose_present(&mut self) -> Present {
        use Present::*;
        self.random.pick(&[Unknown, Mask, Mask, Mask, Block])
    }

    fn choice(&mut self, scope: Scope, leavers: Option<Leavers>) {
        let present = self.choose_present();
        self.arms(scope, present, |writer, inner| writer.statements(inner, leavers));
    }

    /// The threads part, and meet at a copy of one instruction in each arm.
    fn copies(&mut self, scope: Scope) {
        let meeting = self.choose_meeting(scope, true);
        let present = self.choose_present().min(Present::Mask);
        self.arms(scope, present, |writer, inner| {
            if writer.random.one_in(2) {
                writer.statements(inner, None);
            }
            writer.meet(scope, meeting);
            writer.statement(inner);
        });
    }

    /// An `if` or a `switch`.
    fn arms(&mut self, scope: Scope, present: Present, mut arm: impl FnMut(&mut Self, Scope)) {
        let (inner, key) = (scope.inner(present), scope.variable('k'));
        let count = self.random.pick(&[2, 2, 2, 3]);
        self.draw(&key, count, inner.present == Present::Block);
        for number in (0..count).filter(|_| inner.present >= Present::Mask) {
            self.text.ballot("%t", &scope.mask(), (&key, Test::Equal, number));
            self.text.select(&inner.mask(), "%t", inner.mask(), (&key, Test::Equal, number));
        }
        let end = self.text.label();
        for number in 0..count {
            let next = self.text.label();
            if number + 1 < count {
                self.text.jump_if((&key, Test::Unequal, number), next);
            }
            arm(self, inner);
            self.text.jump(end);
            self.text.place(next);
        }
        self.text.place(end);
    }

    /// A loop of up to three rounds, which some may leave by a `break`.
    fn repetition(&mut self, scope: Scope, leavers: Option<Leavers>) {
        let (top, end, counter) = (self.text.label(), self.text.label(), scope.variable('k'));
        let breaks = leavers.is_none() && self.random.one_in(2);
        let is_thinned = breaks || leavers.is_some();
        let present =
            self.choose_present().min(if is_thinned { Present::Mask } else { Present::Block });
        let inner = Scope { outside: Some(end), ..scope.inner(present) };
        self.draw(&counter, 3, inner.present == Present::Block);
        self.text.add(&inner.mask(), &scope.mask(), 0);
        self.text.place(top);
        let leavers = if breaks { Some(self.choose_leavers(inner, Some(end))) } else { leavers };
        self.statements(inner, leavers);
        if inner.present == Present::Mask {
            self.text.ballot(&inner.mask(), &inner.mask(), (&counter, Test::Unequal, 0));
        }
        self.text.add(&counter, &counter, u32::MAX);
        self.text.jump_if((&counter, Test::Unequal, u32::MAX), top);
        self.text.place(end);
    }

    /// Statements that some leave early, as by a `continue`.
    fn skip(&mut self, scope: Scope) {
        let end = self.text.label();
        let inner = Scope { outside: Some(end), ..scope.inner(Present::Block) };
        self.text.add(&inner.mask(), &scope.mask(), 0);
        let leavers = self.choose_leavers(inner, Some(end));
        self.statements(inner, Some(leavers));
        self.text.place(end);
    }

    fn choose_leavers(&mut self, scope: Scope, label: Option<usize>) -> Leavers {
        let flag = scope.variable('q');
        self.rarely(&flag);
        if scope.present >= Present::Mask {
            self.text.ballot(&scope.variable('g'), &scope.mask(), (&flag, Test::Equal, 1));
        }
        Leavers { scope, label }
    }

    fn way_out(&mut self, scope: Scope, leavers: Leavers) {
        match self.random.below(4) {
            0 | 1 if scope.depth < MAX_DEPTH => self.choice(scope, Some(leavers)),
            2 if scope.depth < MAX_DEPTH => self.repetition(scope, Some(leavers)),
            _ => self.leave_if(&leavers.scope.variable('q'), leavers.label),
        }
        if scope.present >= Present::Mask {
            self.text.xor("%t", &leavers.scope.variable('g'), u32::MAX);
            self.text.and(&scope.mask(), &scope.mask(), "%t");
        }
    }

    /// It moves the post-dominators of the branches around it, and changes nothing else.
    fn way_out_never_taken(&mut self, scope: Scope) {
        self.text.load_word("%t", ZERO);
        self.text.and("%t", "%t", "%v");
        match scope.outside {
            Some(label) if self.random.one_in(2) => self.leave_if("%t", Some(label)),
            _ if scope.in_kernel => self.text.exit_if("%t"),
            _ => self.leave_if("%t", None),
        }
    }

    fn leave_if(&mut self, flag: &str, label: Option<usize>) {
        match label {
            Some(label) => self.text.jump_if((flag, Test::Unequal, 0), label),
            None => self.text.return_if(flag),
        }
    }

    fn call(&mut self, scope: Scope) {
        let callable = (0..self.functions.len()).filter(|&it| self.functions[it] <= scope.present);
        match Vec::from_iter(callable)[..] {
            [] => self.compute(),
            ref callable => self.text.call(self.random.pick(callable), &scope.mask()),
        }
    }
}
