//! A launch that both the simulator and the interpreter can run.

use warpsim_isa::Module;
use warpsim_isa::safety::Binding;
use warpsim_sim::stats::{LaunchStats, LineStats};
use warpsim_sim::texture::{Texel, Texture};
use warpsim_sim::{Arg, Config, Error, Gpu, Launch, Options, VectorPath};

/// What a test's PTX starts with.
pub const HEADER: &str = ".version 7.8\n.target sm_70\n.address_size 64\n";

/// The instructions that [`Case::kernel`] puts before its body.
pub const PROLOGUE: u64 = 3;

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

impl Simulated {
    /// The first buffer.
    pub fn words(&self) -> Vec<u32> {
        self.buffers[0].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    /// The profile of a PTX line. Panics if it never ran.
    pub fn line(&self, number: u32) -> &LineStats {
        self.stats.lines.iter().find(|stats| stats.line == number).expect("a line that ran")
    }
}

impl Case {
    /// A hand-written kernel, whose one buffer is 16 KiB of zeros. `body` runs after
    /// [`PROLOGUE`] instructions, with the buffer in `%rd0`, `%tid.x` in `%r0`, and the address
    /// of the buffer's word of that number in `%rd1`. A `ret` follows it.
    pub fn kernel(blocks: u32, threads: u32, body: &str) -> Self {
        Self::kernel_after("", blocks, threads, body)
    }

    /// As [`Case::kernel`], with variables and functions before it.
    pub fn kernel_after(declarations: &str, blocks: u32, threads: u32, body: &str) -> Self {
        let ptx = format!(
            "{HEADER}{declarations}
            .entry kernel(.param .u64 data) {{
            .reg .pred %p<8>; .reg .b32 %r<64>; .reg .b64 %rd<16>;
            .reg .f32 %f<16>; .reg .f64 %fd<16>;
            ld.param.u64 %rd0, [data];
            mov.u32 %r0, %tid.x;
            mad.wide.u32 %rd1, %r0, 4, %rd0;
            {body}
            ret;
            }}"
        );
        Self::new(ptx, blocks, threads, vec![vec![0; 16 << 10]])
    }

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
        self.run_on(&mut gpu).unwrap_or_else(|error| panic!("{}\n{error}", self.listing()))
    }

    /// The second of two timed runs on a GPU cut down to one SM. It finds its code and parameters
    /// in the caches.
    pub fn simulate_warm(&self, config: &Config) -> Simulated {
        let mut config = config.clone();
        config.sm.count = 1;
        let mut options = Options::default();
        options.max_cycles = Some(10_000_000);
        let mut gpu = Gpu::with_options(config, options).expect("a valid config");
        let second = self.run_on(&mut gpu).and_then(|_| self.run_on(&mut gpu));
        second.unwrap_or_else(|error| panic!("{}\n{error}", self.listing()))
    }

    /// Runs it with buffers of its own. For `tex.1d`, texture 1 is the first buffer unless it exists.
    pub fn run_on(&self, gpu: &mut Gpu) -> Result<Simulated, Error> {
        let mut buffers = Vec::new();
        for (index, bytes) in self.buffers.iter().enumerate() {
            let memory = gpu.memory_mut();
            let buffer = memory.allocate(&format!("buffer{index}"), bytes.len()).expect("room");
            memory.bytes_mut(buffer).copy_from_slice(bytes);
            buffers.push(buffer);
        }
        if self.ptx.contains("tex.1d") && gpu.memory().texture(1).is_none() {
            let size = [buffers[0].len() as u32 / 4, 1, 1];
            gpu.memory_mut().create_texture(Texture::new(
                buffers[0].address(),
                Texel::U32,
                1,
                size,
            ))?;
        }
        let module = self.module();
        let kernel = &module.kernels().next().expect("a kernel").name;
        let launch = Launch::new(kernel, self.grid, self.block)
            .shared_bytes(self.shared_bytes)
            .args(buffers.iter().copied().map(Arg::Buffer));
        let binding = self.binding(&module);
        let mut module = gpu.load(module)?;
        module.declare_launches(vec![binding]);
        let stats = gpu.launch(&module, &launch)?;
        let contents = buffers.iter().map(|&buffer| gpu.memory().bytes(buffer).to_vec());
        Ok(Simulated { buffers: contents.collect(), stats })
    }

    /// Its launch, for the safety analysis of its `module`.
    pub fn binding(&self, module: &Module) -> Binding {
        let kernel = module.kernels().next().and_then(|it| module.function(&it.name));
        Binding::new(kernel.expect("a kernel"), (0..self.buffers.len() as u64).map(Some).collect())
    }

    /// The number of the one line that contains `text`.
    pub fn line(&self, text: &str) -> u32 {
        let lines = self.ptx.lines().zip(1..).filter(|(line, _)| line.contains(text));
        match lines.collect::<Vec<_>>()[..] {
            [(_, number)] => number,
            _ => panic!("not exactly one line has `{text}`:\n{}", self.listing()),
        }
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
