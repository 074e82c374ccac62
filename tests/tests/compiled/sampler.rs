//! One CUDA program, as nvcc and clang compile it, against the same program in Rust. This checks the
//! parser and the interpreter too, which the other tests trust.

use warpsim_sim::Options;
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{Case, config};

const THREADS: usize = 50;

fn collatz(thread: usize) -> (i32, i32) {
    let (mut n, mut sum, mut count) = (thread, 0, 0);
    while n > 1 {
        if count == 20 {
            return (sum, count);
        }
        n = if n % 2 == 1 { 3 * n + 1 } else { n / 2 };
        sum += n as i32 * [3, -5, 7, 11][(thread + n) % 4];
        count += 1;
    }
    (-sum, count)
}

fn check(ptx: &str) {
    let out = |t: usize| collatz(THREADS - 1 - t).0 + [300, 400][t % 2] + 3 * t as i32 / 4;
    let total: i32 = (0..THREADS).map(|t| collatz(t).1).sum();
    let expected =
        [(0..THREADS).flat_map(|t| out(t).to_le_bytes()).collect(), total.to_le_bytes().to_vec()];

    let buffers = vec![vec![0; 4 * THREADS], vec![0; 4]];
    let case = Case::new(ptx.to_owned(), 1, THREADS as u32, buffers);
    let case = Case { shared_bytes: 4 * THREADS as u32, ..case };
    let interpreted = interpret(&case);
    case.assert_same_buffers("interpreted", &interpreted.buffers, &expected);
    let timed = case.simulate(&config("gtx480", &[]), Options::default());
    case.assert_same_buffers("timed", &timed.buffers, &expected);
    assert_eq!(timed.stats.counters.thread_instructions, interpreted.thread_instructions);
}

#[test]
fn nvcc_output_computes_what_its_source_says() {
    check(include_str!("../../../isa/tests/fixtures/sampler.nvcc.ptx"));
}

#[test]
fn clang_output_computes_what_its_source_says() {
    check(include_str!("../../../isa/tests/fixtures/sampler.clang.ptx"));
}
