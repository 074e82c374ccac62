//! A plain interpreter. Each thread runs alone until it ends, must meet others, or has read memory in a
//! way that may be a wait. There is no SIMT stack, and any fault is a panic.
//!
//! Its addresses differ from the simulator's, so a program must not output one.

mod memory;
mod rendezvous;
mod thread;

use crate::Case;
use memory::{Layout, Memories};
use thread::{Place, Thread};

/// What the interpreter made of a [`Case`].
pub struct Interpreted {
    /// Their contents after the launch.
    pub buffers: Vec<Vec<u8>>,
    /// The instructions whose guard held, over all threads.
    pub thread_instructions: u64,
}

/// Runs the blocks one after another.
pub fn interpret(case: &Case) -> Interpreted {
    let module = case.module();
    let kernel = module.kernels().next().expect("a kernel");
    let layout = Layout::new(&module);
    let mut memories = Memories::new(&layout);
    let addresses: Vec<_> = case.buffers.iter().map(|bytes| memories.add_buffer(bytes)).collect();

    let mut thread_instructions = 0;
    for ctaid in coordinates(case.grid) {
        memories.shared = vec![0; layout.dynamic_shared + case.shared_bytes as usize];
        let mut threads: Vec<_> = (coordinates(case.block).zip(0..))
            .map(|(tid, index)| Place { case, ctaid, tid, lane: index % 32 })
            .map(|place| Thread::new(&layout, kernel, place, &addresses))
            .collect();
        loop {
            let has_run = threads.iter().any(|it| it.waits_at.is_none() && !it.has_ended());
            threads.iter_mut().for_each(|thread| thread.run(&mut memories));
            if threads.iter().all(Thread::has_ended) {
                break;
            }
            let mut met = rendezvous::barrier(&mut threads);
            for warp in threads.chunks_mut(32) {
                met |= rendezvous::warp(warp, module.has_independent_threads());
            }
            assert!(met || has_run, "block {ctaid:?} is deadlocked");
        }
        thread_instructions += threads.iter().map(|thread| thread.executed).sum::<u64>();
    }

    let contents = |(&address, before): (&u64, &Vec<u8>)| {
        memories.bytes(&mut [], address, before.len()).to_vec()
    };
    let buffers = addresses.iter().zip(&case.buffers).map(contents).collect();
    Interpreted { buffers, thread_instructions }
}

fn coordinates([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..width * height * depth).map(move |i| [i % width, i / width % height, i / width / height])
}
