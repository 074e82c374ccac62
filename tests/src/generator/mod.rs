//! Seeded programs with nested divergence, whose results do not depend on the order of threads.
//!
//! A kernel alternates divergent code with points that all its remaining threads reach together,
//! where they vote, shuffle or exchange through shared memory. In divergent code a thread writes
//! only what is its own, or makes commutative atomic updates whose results it ignores.
//! An [`unruly`] kernel also votes, shuffles and waits at barriers within divergent code.
//!
//! | registers | use |
//! | --- | --- |
//! | `%v0`..`%v5` | the data, which all ends in the output |
//! | `%t0`..`%t2`, `%p0`, `%p1`, `%f0`, `%f1`, `%x`, `%a` | scratch, within one statement |
//! | `%u`, `%pu` | scratch that is the same in the whole block |
//! | `%nDEPTH` | the counter of a loop |
//! | `%own` | a generic pointer to [`OWN_WORDS`] words that no other thread touches |
//! | `%in`, `%row`, `%sums`, `%slot` | in the kernel: input, own output, counters, own shared words |

/// Adds a line of PTX.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.line(&line);
    }};
}

mod collective;
mod control;
mod data;
mod synchronising;

pub use synchronising::{synchronising, synchronising_cuda};

use crate::{Case, HEADER, Random};

const VALUES: usize = 6;
const INPUT_WORDS: usize = 1024;
const TABLE_WORDS: usize = 16;
/// The words that a thread owns in each of global, shared and local memory.
pub const OWN_WORDS: usize = 4;
/// A thread's output: its own words, then its values.
const ROW_BYTES: usize = 48;
/// Each counter gets one kind of update, so that their order does not matter.
const COUNTERS: [&str; 6] = ["add.u32", "min.s32", "max.u32", "xor.b32", "or.b32", "add.s32"];
const MAX_DEPTH: usize = 4;

/// The program of a seed. Its buffers are an input, a row for each thread, and counters.
pub fn generate(seed: u64) -> Case {
    any_shape(seed, Style::Plain)
}

/// As [`generate`], with `switch` statements too, and with little that ties code to the thread that
/// runs it: no local memory, no exit in a function, and no atomic whose result is used.
pub fn movable(seed: u64) -> Case {
    any_shape(seed, Style::Movable)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Plain,
    Unruly,
    Movable,
}

fn any_shape(seed: u64, style: Style) -> Case {
    let mut random = Random::new(seed);
    let blocks = [[32, 1, 1], [64, 1, 1], [45, 1, 1], [7, 1, 1], [8, 9, 1], [5, 4, 5], [2, 16, 3]];
    let block = random.pick(&blocks);
    let grid = random.pick(&[[1, 1, 1], [3, 1, 1], [2, 2, 1], [2, 1, 3], [11, 1, 1]]);
    write(random, grid, block, style)
}

/// As [`generate`], for a launch of a given size.
pub fn sized(seed: u64, blocks: u32, threads: u32) -> Case {
    write(Random::new(seed), [blocks, 1, 1], [threads, 1, 1], Style::Plain)
}

/// A program whose results depend on which lanes of a warp issue together, though not on timing.
/// The interpreter cannot run it: the baseline says what is right.
pub fn unruly(seed: u64, blocks: u32, threads: u32) -> Case {
    write(Random::new(seed), [blocks, 1, 1], [threads, 1, 1], Style::Unruly)
}

fn write(mut random: Random, grid: [u32; 3], block: [u32; 3], style: Style) -> Case {
    let block_threads = block.iter().product::<u32>() as usize;
    let threads = block_threads * grid.iter().product::<u32>() as usize;
    let sizes = [4 * INPUT_WORDS, threads * ROW_BYTES, 4 * COUNTERS.len()];
    let buffers = sizes.map(|bytes| random.bytes(bytes)).to_vec();

    // From sm_70 a vote in divergent code would wait for the whole warp.
    let text = HEADER.replace("sm_70", if style == Style::Unruly { "sm_52" } else { "sm_70" });
    let functions = Vec::new();
    let (is_unruly, is_movable) = (style == Style::Unruly, style == Style::Movable);
    let has_tallies = !is_movable || random.one_in(2);
    let mut writer = Writer {
        random,
        text,
        block_threads,
        is_unruly,
        is_movable,
        has_tallies,
        labels: 0,
        functions,
    };
    writer.variables();
    for _ in 0..writer.random.below(4) {
        writer.function();
    }
    writer.kernel();
    let shared_bytes = (block_threads * OWN_WORDS * 4) as u32;
    Case { ptx: writer.text, grid, block, shared_bytes, buffers }
}

struct Writer {
    random: Random,
    text: String,
    block_threads: usize,
    is_unruly: bool,
    is_movable: bool,
    /// Whether the block sets its shared counters up, and has meetings.
    has_tallies: bool,
    labels: usize,
    /// For each device function so far, whether it may end the thread.
    functions: Vec<bool>,
}

/// What the statements at some place may do.
#[derive(Clone, Copy)]
struct Context {
    in_kernel: bool,
    may_exit: bool,
    depth: usize,
    /// The labels that `continue` and `break` go to.
    enclosing_loop: Option<(usize, usize)>,
}

impl Writer {
    fn line(&mut self, line: &str) {
        let indent = if line.ends_with(';') { "    " } else { "" };
        self.text.extend([indent, line, "\n"]);
    }

    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    /// One of the data registers.
    fn value(&mut self) -> String {
        format!("%v{}", self.random.below(VALUES))
    }

    fn variables(&mut self) {
        for (space, name) in [("const", "table"), ("global", "lookup")] {
            let words: Vec<_> =
                (0..TABLE_WORDS).map(|_| (self.random.bits() as u32).to_string()).collect();
            emit!(self, ".{space} .align 4 .u32 {name}[{TABLE_WORDS}] = {{{}}};", words.join(", "));
        }
        emit!(self, ".extern .shared .align 16 .b8 slots[];");
        emit!(self, ".shared .align 4 .u32 tallies[{}];", COUNTERS.len());
    }

    fn open_body(&mut self) {
        emit!(self, "{{");
        emit!(self, ".reg .b32 %v<{VALUES}>, %t<3>, %n<{}>, %live, %lane;", MAX_DEPTH + 1);
        emit!(self, ".reg .pred %p<2>;");
        emit!(self, ".reg .f32 %f<2>;");
        emit!(self, ".reg .b64 %x, %a, %own;");
        emit!(self, ".local .align 16 .b32 frame[{OWN_WORDS}];");
    }

    /// Spreads `%v0` and `%v1` over the other values and the local frame.
    fn initialise_values(&mut self) {
        for value in 2..VALUES {
            let factor = self.random.bits() as u32 | 1;
            emit!(self, "mad.lo.u32 %v{value}, %v{}, {factor}, %v{};", value - 1, value - 2);
        }
        if !self.is_movable {
            emit!(self, "st.local.v4.b32 [frame], {{%v2, %v3, %v4, %v5}};");
        }
    }

    fn function(&mut self) {
        let (index, may_exit) = (self.functions.len(), self.random.one_in(4) && !self.is_movable);
        emit!(self, ".func (.param .b32 result) function{index}(");
        emit!(self, "    .param .align 8 .b8 pair[8], .param .b64 pointer)");
        self.open_body();
        emit!(self, "ld.param.v2.b32 {{%v0, %v1}}, [pair];");
        emit!(self, "ld.param.b64 %own, [pointer];");
        self.initialise_values();
        let context = Context { in_kernel: false, may_exit, depth: 2, enclosing_loop: None };
        self.statements(context);
        self.return_value();
        emit!(self, "}}");
        self.functions.push(may_exit);
    }

    fn return_value(&mut self) {
        let (a, b) = (self.value(), self.value());
        emit!(self, "add.u32 %t0, {a}, {b};");
        emit!(self, "st.param.b32 [result], %t0;");
        emit!(self, "ret;");
    }

    fn kernel(&mut self) {
        emit!(self, ".entry generated(.param .u64 input, .param .u64 rows, .param .u64 counters)");
        self.open_body();
        self.prologue();
        let context = Context { in_kernel: true, may_exit: false, depth: 0, enclosing_loop: None };
        for _ in 0..self.random.below(3) {
            if !self.has_tallies {
                self.statements(context);
            } else if self.is_unruly {
                let may_exit = self.random.one_in(2);
                self.statements(Context { may_exit, ..context });
            } else {
                self.phase(Context { may_exit: true, ..context });
            }
        }
        self.statements(Context { may_exit: true, ..context });
        emit!(self, "FINISH:");
        self.store_values();
        emit!(self, "ret;");
        emit!(self, "}}");
    }

    fn prologue(&mut self) {
        emit!(self, ".reg .b32 %thread, %block, %round;");
        emit!(self, ".reg .b64 %in, %row, %sums, %slot;");
        emit!(self, ".reg .b32 %u;");
        emit!(self, ".reg .pred %pu;");
        for (index, place, size) in [("%thread", "%tid", "%ntid"), ("%block", "%ctaid", "%nctaid")]
        {
            emit!(self, "mov.u32 {index}, {place}.z;");
            for axis in ["y", "x"] {
                emit!(self, "mov.u32 %t0, {size}.{axis};");
                emit!(self, "mov.u32 %t1, {place}.{axis};");
                emit!(self, "mad.lo.u32 {index}, {index}, %t0, %t1;");
            }
        }
        for (register, param) in [("%in", "input"), ("%row", "rows"), ("%sums", "counters")] {
            emit!(self, "ld.param.u64 {register}, [{param}];");
            emit!(self, "cvta.to.global.u64 {register}, {register};");
        }
        emit!(self, "mad.lo.u32 %v0, %block, {}, %thread;", self.block_threads);
        emit!(self, "mad.wide.u32 %row, %v0, {ROW_BYTES}, %row;");
        emit!(self, "ld.global.u32 %v1, [%row];");
        self.initialise_values();
        emit!(self, "mov.u64 %slot, slots;");
        emit!(self, "mad.wide.u32 %slot, %thread, {}, %slot;", OWN_WORDS * 4);
        emit!(self, "st.shared.v4.b32 [%slot], {{%v5, %v4, %v3, %v2}};");

        // Neighbouring lanes point into different state spaces.
        emit!(self, "cvta.global.u64 %own, %row;");
        emit!(self, "rem.u32 %t0, %v1, 3;");
        emit!(self, "setp.eq.u32 %p0, %t0, 1;");
        emit!(self, "@%p0 cvta.shared.u64 %own, %slot;");
        emit!(self, "setp.eq.u32 %p0, %t0, 2;");
        if !self.is_movable {
            emit!(self, "@%p0 cvta.local.u64 %own, frame;");
        }

        emit!(self, "setp.lt.u32 %p0, %thread, {};", COUNTERS.len());
        emit!(self, "mov.u64 %a, tallies;");
        emit!(self, "mad.wide.u32 %a, %thread, 4, %a;");
        emit!(self, "@%p0 st.shared.u32 [%a], %v1;");
        // A block can only grow if no barrier comes first, and the tallies are then not in use.
        if self.has_tallies {
            emit!(self, "bar.sync 0;");
        }
    }

    fn store_values(&mut self) {
        emit!(self, "st.global.v4.b32 [%row+16], {{%v0, %v1, %v2, %v3}};");
        emit!(self, "st.global.v2.b32 [%row+32], {{%v4, %v5}};");
    }
}
