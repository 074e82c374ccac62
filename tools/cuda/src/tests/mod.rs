//! The fat-binary reader and the API, against a process that is only an array of bytes.

mod api;
mod fatbin;
mod modules;
mod rules;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Config, Error, Gpu, Launch, LoadedModule, Options};

use crate::abi::calls::Call;
use crate::abi::wire::{ARENA_ADDRESS, Address};
use crate::api::Context;
use crate::arena::Arena;
use crate::cudart::Reply;
use crate::driver::{Driver, Event};
use crate::os;
use crate::process::Process;

const HOST: Address = 0x5500_0000_0000;

#[derive(Default)]
struct Host {
    memory: Vec<u8>,
    printed: String,
}

impl Host {
    fn at(&mut self, address: Address, count: usize) -> &mut [u8] {
        &mut self.memory[(address - HOST) as usize..][..count]
    }
}

impl Process for Host {
    fn read(&mut self, parts: &mut [(Address, &mut [u8])]) -> io::Result<()> {
        parts.iter_mut().for_each(|(at, bytes)| bytes.copy_from_slice(self.at(*at, bytes.len())));
        Ok(())
    }

    fn read_text(&mut self, address: Address) -> io::Result<String> {
        let text = self.memory[(address - HOST) as usize..].iter().take_while(|&&byte| byte != 0);
        Ok(text.map(|&byte| char::from(byte)).collect())
    }

    fn write(&mut self, address: Address, bytes: &[u8]) -> io::Result<()> {
        self.at(address, bytes.len()).copy_from_slice(bytes);
        Ok(())
    }

    fn print(&mut self, text: &[u8]) -> io::Result<()> {
        self.printed += &String::from_utf8_lossy(text);
        Ok(())
    }
}

/// What the driver is told, and its last launch with the PTX that a capture or a trace would hold.
struct Listener(Rc<RefCell<Vec<Event>>>, Rc<RefCell<Option<(LaunchStats, String)>>>);

impl Driver for Listener {
    fn launch(
        &mut self,
        gpu: &mut Gpu,
        _: usize,
        module: &LoadedModule,
        launch: &Launch,
    ) -> Result<LaunchStats, Error> {
        let stats = match launch.kernel.as_str() {
            "untimed" => gpu.launch_untimed(module, launch),
            _ => gpu.launch(module, launch),
        }?;
        self.1.replace(Some((stats.clone(), module.module().text().to_owned())));
        Ok(stats)
    }

    fn tell(&mut self, event: Event) {
        self.0.borrow_mut().push(event);
    }
}

struct App {
    context: Context<Host>,
    events: Rc<RefCell<Vec<Event>>>,
    last_launch: Rc<RefCell<Option<(LaunchStats, String)>>>,
    module: Address,
    thread: u64,
}

impl App {
    /// A program of CUDA 12 with one fat binary.
    fn new(fat_binary: &[u8]) -> Self {
        Self::on("gtx480", fat_binary)
    }

    fn on(preset: &str, fat_binary: &[u8]) -> Self {
        let mut options = Options::default();
        (options.lenient_reads, options.max_cycles) = (true, Some(100_000));
        let gpu = Gpu::with_options(Config::preset(preset).unwrap(), options).unwrap();
        let arena = Arena::new(os::file_in_memory(&[]).unwrap(), ARENA_ADDRESS);
        let (events, last_launch) = (Rc::default(), Rc::default());
        let driver = Box::new(Listener(Rc::clone(&events), Rc::clone(&last_launch)));
        let context = Context::new(Host::default(), gpu, driver, arena, 12);
        let mut app = Self { context, events, last_launch, module: 0, thread: 1 };
        app.add_module(fat_binary);
        app
    }

    /// Kernels and variables are registered with this one from now on.
    fn add_module(&mut self, fat_binary: &[u8]) {
        let binary = self.put(fat_binary);
        self.module = self.put_words(&[0x1_4662_43B1, binary, 0]);
        assert_eq!(self.reply(Call::warpsimRegisterModule, &[self.module]), Reply::None);
    }

    fn put(&mut self, bytes: &[u8]) -> Address {
        let memory = &mut self.context.process.memory;
        memory.resize(memory.len().next_multiple_of(16) + 16, 0);
        memory.extend(bytes);
        HOST + (memory.len() - bytes.len()) as u64
    }

    fn put_words(&mut self, words: &[u64]) -> Address {
        self.put(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    fn get(&mut self, address: Address, count: usize) -> Vec<u8> {
        self.context.process.at(address, count).to_vec()
    }

    fn reply(&mut self, call: Call, arguments: &[u64]) -> Reply {
        self.context.call(call, self.thread, arguments).unwrap()
    }

    fn status(&mut self, call: Call, arguments: &[u64]) -> u32 {
        let Reply::Status(status) = self.reply(call, arguments) else { panic!("{call:?}") };
        status
    }

    /// The result of a call that succeeds, and stores it where its first argument points.
    #[track_caller]
    fn result(&mut self, call: Call, arguments: &[u64]) -> u64 {
        let out = self.put_words(&[0]);
        assert_eq!(self.status(call, &[&[out], arguments].concat()), 0, "{:?}", self.events);
        u64::from_le_bytes(self.get(out, 8).try_into().unwrap())
    }

    /// Registers a kernel or a variable, and returns the host's address for it.
    fn register(&mut self, call: Call, name: &str) -> Address {
        let name = self.put(format!("{name}\0").as_bytes());
        self.reply(call, &[self.module, name, 0, name]);
        name
    }

    /// Launches one block, with a pointer as the argument.
    fn launch(&mut self, kernel: &str, threads: u64, argument: Address) -> Reply {
        let kernel = self.register(Call::__cudaRegisterFunction, kernel);
        let argument = self.put_words(&[argument]);
        let args = self.put_words(&[argument]);
        self.reply(Call::cudaLaunchKernel, &[kernel, 1, 1, 1, threads, 1, 1, args, 0, 0])
    }

    /// What the user has been told since this was last asked.
    fn told(&mut self) -> String {
        format!("{:?}", self.events.take())
    }
}
