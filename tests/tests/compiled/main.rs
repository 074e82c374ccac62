//! What compiled CUDA programs need beyond arithmetic.

mod features;
mod modules;
mod runtime;
mod sampler;
mod textures;

use warpsim_sim::{Error, Fault, Gpu, Options};
use warpsim_tests::{Case, config};

fn gpu(functional: bool) -> Gpu {
    let mut options = Options::default();
    (options.functional, options.max_cycles) = (functional, Some(10_000_000));
    Gpu::with_options(config("gtx480", &["sm.count=3", "dram.channels=1"]), options).unwrap()
}

/// The fault that ends a case, timed or not.
fn fault(case: &Case) -> Fault {
    let [timed, untimed] =
        [false, true].map(|functional| match case.run_on(&mut gpu(functional)) {
            Err(Error::Fault(fault)) => *fault,
            other => panic!("no fault, but {:?}", other.err()),
        });
    assert_eq!(timed, untimed);
    timed
}
