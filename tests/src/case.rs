//! A launch that both the simulator and the interpreter can run.

use warpsim_isa::Module;
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Arg, Config, Gpu, Launch, Options, VectorPath};

/// What a test's PTX starts with.
pub const HEADER: &str = ".version 7.8\n.target sm_70\n.address_size 64\n";

/// A module with one kernel, whose parameters are the addresses of the buffers.
#[derive(Clone, Debug)]
pub struct Case {
    /// The module's text.
    pub ptx: String,
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory of a block.
    pub shared_bytes: u32,
    /// Their contents before the launch.
    pub buffers: Vec<Vec<u8>>,
}

/// What the simulator made of a [`Case`].
pub struct Simulated {
    /// Their contents after the launch.
    pub buffers: Vec<Vec<u8>>,
    /// The launch's statistics.
    pub stats: LaunchStats,
}

impl Case {
    /// A one-dimensional launch.
    pub fn new(ptx: String, blocks: u32, threads: u32, buffers: Vec<Vec<u8>>) -> Self {
        Self { ptx, grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0, buffers }
    }

    /// The parsed module. Panics if the text is refused.
    pub fn module(&self) -> Module {
        let parsed = warpsim_isa::parse(&self.ptx);
        parsed.unwrap_or_else(|error| panic!("{}", error.render("case.ptx", &self.ptx)))
    }

    /// Runs it on a new GPU. Panics if that fails.
    pub fn simulate(&self, config: &Config, mut options: Options) -> Simulated {
        // A simulator that hangs should fail the test.
        options.max_cycles.get_or_insert(10_000_000);
        let mut gpu = Gpu::with_options(config.clone(), options).expect("a valid config");
        let mut buffers = Vec::new();
        for (index, bytes) in self.buffers.iter().enumerate() {
            let memory = gpu.memory_mut();
            let buffer = memory.allocate(&format!("buffer{index}"), bytes.len()).expect("room");
            memory.bytes_mut(buffer).copy_from_slice(bytes);
            buffers.push(buffer);
        }
        let module = self.module();
        let kernel = &module.kernels().next().expect("a kernel").name;
        let launch = Launch::new(kernel, self.grid, self.block)
            .shared_bytes(self.shared_bytes)
            .args(buffers.iter().copied().map(Arg::Buffer));
        let stats = gpu.load(module).and_then(|module| gpu.launch(&module, &launch));
        let stats = stats.unwrap_or_else(|error| panic!("{error}\n{}", self.listing()));
        let contents = buffers.iter().map(|&buffer| gpu.memory().bytes(buffer).to_vec());
        Simulated { buffers: contents.collect(), stats }
    }

    /// Panics with the first word that differs, and the program.
    pub fn assert_same_buffers(&self, what: &str, got: &[Vec<u8>], expected: &[Vec<u8>]) {
        assert_eq!(got.len(), expected.len());
        for (buffer, (got, expected)) in got.iter().zip(expected).enumerate() {
            assert_eq!(got.len(), expected.len());
            if got == expected {
                continue;
            }
            for (word, (got, expected)) in got.chunks(4).zip(expected.chunks(4)).enumerate() {
                assert!(
                    got == expected,
                    "{}\n{what}: word {word} of buffer {buffer} is {got:02x?}, not {expected:02x?}",
                    self.listing()
                );
            }
        }
    }

    fn listing(&self) -> String {
        let lines = self.ptx.lines().zip(1..).map(|(text, line)| format!("{line:4} {text}\n"));
        format!("{}grid {:?}, block {:?}", lines.collect::<String>(), self.grid, self.block)
    }
}

/// A preset with overrides such as `sm.count=3`.
pub fn config(preset: &str, overrides: &[&str]) -> Config {
    let mut config = Config::preset(preset).expect("a preset");
    config.set_all(overrides).expect("valid overrides");
    config
}

/// The options of a functional run on a vector path.
pub fn functional(path: VectorPath) -> Options {
    let mut options = Options::default();
    options.functional = true;
    options.vector_path = path;
    options
}
