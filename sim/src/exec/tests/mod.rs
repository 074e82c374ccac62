//! Tests of execution alone, driven through [`Source`] without the timing model.

mod accesses;
mod decoding;
mod paths;

use super::{Buffer, Executor, LoadedModule, Memory, VectorPath};
use crate::base::error::Error;
use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::base::program::{Flow, OpClass, Pc};
use crate::base::source::{Access, Run, Source};
use crate::exec::launch::{Arg, Launch};
use crate::exec::warp::Invocation;
use crate::exec::warp::Kernel;
use std::sync::Arc;

const WORDS: usize = 1024;

/// A kernel `k(x, y)` around `body`. Before it, `%t` is the thread, `%x` and `%y` are the buffers,
/// and `%xt` and `%yt` the thread's words in them.
fn wrap(declarations: &str, body: &str) -> String {
    format!(
        ".version 7.8\n.target sm_70\n.address_size 64\n{declarations}
        .entry k(.param .u64 x, .param .u64 y) {{
        .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %t, %r<64>; .reg .b64 %x, %y, %xt, %yt, %d<4>;
        mov.u32 %t, %tid.x; ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
        mad.wide.u32 %xt, %t, 4, %x; mad.wide.u32 %yt, %t, 4, %y;
        {body}
        }}"
    )
}

/// A kernel with two buffers of [`WORDS`] words. Word `i` of `x` starts as `1000 + i`.
struct Bench {
    memory: Memory,
    kernel: Arc<Kernel>,
    launch: Launch,
    x: Buffer,
    y: Buffer,
}

impl Bench {
    fn on_path(text: &str, path: VectorPath) -> Result<Self, Error> {
        let mut memory = Memory::new();
        let module = warpsim_isa::parse(text)
            .unwrap_or_else(|error| panic!("{}", error.render("test", text)));
        let kernel =
            LoadedModule::new(module, &mut memory)?.kernel("k", path, super::Decoding::Exact)?;
        let (x, y) = (memory.allocate("x", 4 * WORDS)?, memory.allocate("y", 4 * WORDS)?);
        memory.write(x, &(1000..).take(WORDS).collect::<Vec<u32>>())?;
        let launch = Launch::new("k", [1; 3], [32, 1, 1]).args([Arg::Buffer(x), Arg::Buffer(y)]);
        Ok(Self { memory, kernel, launch, x, y })
    }

    fn new(declarations: &str, body: &str) -> Self {
        Self::on_path(&wrap(declarations, body), VectorPath::best()).unwrap()
    }

    /// Runs every block in one slot, and returns the accesses in order.
    fn run(&mut self) -> Result<Vec<Access>, Error> {
        let invocation = std::sync::Arc::new(Invocation::new(&self.kernel, &self.launch)?);
        let mut executor = Executor::new(&invocation, 0, 1, 1);
        let threads = self.launch.block.iter().product::<u32>() as usize;
        let mut accesses = Vec::new();
        for block in 0..self.launch.grid[0] {
            executor.start_block(0, block.into());
            for warp in 0..threads.div_ceil(WARP_SIZE) {
                let lanes = (threads - warp * WARP_SIZE).min(WARP_SIZE);
                // Each thread has a call stack, and those at the lowest pc run together.
                let mut stacks = vec![vec![0 as Pc]; lanes];
                while let Some(&pc) = stacks.iter().filter_map(|stack| stack.last()).min() {
                    let mask = mask_of(lanes, |lane| stacks[lane].last() == Some(&pc));
                    let run = Run { block_slot: 0, warp, lanes: mask, pcs: pc..=pc, clock: 0 };
                    let mut access = Access::default();
                    let held =
                        executor.advance(&self.memory, run, &mut access).map_err(|fault| *fault)?;
                    executor.commit(&mut self.memory);
                    let info = &self.kernel.program().ops[pc as usize];
                    accesses.extend(matches!(info.class, OpClass::Memory(_)).then_some(access));
                    for lane in set_bits(mask) {
                        follow(
                            &mut stacks[lane],
                            if held >> lane & 1 == 1 { info.flow } else { Flow::Next },
                        );
                    }
                }
            }
        }
        Ok(accesses)
    }

    /// The first words of `y` after a run.
    fn output(&mut self, words: usize) -> Vec<u32> {
        self.run().unwrap();
        self.memory.read(self.y)[..words].to_vec()
    }
}

fn follow(stack: &mut Vec<Pc>, flow: Flow) {
    let next = stack.pop().unwrap() + 1;
    match flow {
        Flow::Branch { target, .. } => stack.push(target),
        Flow::Call { target } => stack.extend([next, target]),
        Flow::Return => {}
        Flow::Exit => stack.clear(),
        _ => stack.push(next),
    }
}

fn mask_of(lanes: usize, holds: impl Fn(usize) -> bool) -> LaneMask {
    (0..lanes).map(|lane| u32::from(holds(lane)) << lane).sum()
}

fn each_thread(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..32).map(value).collect()
}
