//! Damaged PTX, from the parser to a short run.

use warpsim_isa::safety::Safety;
use warpsim_isa::{Function, Module, Parameter, ParseError, parse, parse_lenient};
use warpsim_sim::texture::{Texel, Texture};
use warpsim_sim::{Arg, Buffer, Config, Error, Launch};
use warpsim_tests::forms::Form;
use warpsim_tests::fuzz::{TextMutator, fuzz};
use warpsim_tests::generator::{movable, unruly};
use warpsim_tests::{Case, Random, config};

use crate::{impatient_gpu, small_machines, text_of};

const COMPILED: [&str; 7] = [
    "isa/tests/fixtures/sampler.clang.ptx",
    "isa/tests/fixtures/sampler.nvcc.ptx",
    "tests/reference/apps/reduce/kernel.ptx",
    "tests/reference/extra/const_conv/kernel.ptx",
    "tests/reference/extra/group_atomics/kernel.ptx",
    "tests/reference/extra/ray_stack/kernel.ptx",
    "tests/tests/compiled/features.ptx",
];

/// Some of the instruction forms, with registers that fit them.
fn arithmetic(forms: &[Form], random: &mut Random) -> String {
    let mut instruction = || {
        let form = &forms[random.below(forms.len())];
        let types = form.dests.iter().chain(&form.sources);
        let registers = types.map(|ty| match ty.name() {
            "pred" => format!("%p{}", random.below(4)),
            _ => format!("%b{}_{}", ty.bytes(), random.below(4)),
        });
        format!("\t{}\n", form.text(&Vec::from_iter(registers)))
    };
    let registers = [1, 2, 4, 8].map(|bytes| format!(".reg .b{} %b{bytes}_<4>;\n", 8 * bytes));
    Case::kernel(1, 1, &(registers.concat() + &String::from_iter((0..40).map(|_| instruction()))))
        .ptx
}

fn samples() -> Vec<String> {
    let (forms, mut random) = (Form::all(), Random::new(0));
    let mut samples = COMPILED.map(text_of).to_vec();
    samples.extend((0..2).flat_map(|seed| [movable(seed).ptx, unruly(seed, 2, 40).ptx]));
    samples.extend((0..3).map(|_| arithmetic(&forms, &mut random)));
    // It is short, so each of its lines is changed often.
    samples.extend([include_str!("rare.ptx"); 8].map(String::from));
    for sample in &samples {
        parse(sample).unwrap_or_else(|error| panic!("{}", error.render("sample", sample)));
    }
    samples
}

fn assert_has_place(error: &ParseError, text: &str) {
    assert!((1..=text.split('\n').count()).contains(&(error.line as usize)), "{error}");
    let shown = error.render("kernel.ptx", text);
    assert!(shown.contains(&format!("kernel.ptx:{}:", error.line)), "{shown}");
    assert!(shown.len() < error.message.len() + 2048, "an excerpt of {} bytes", shown.len());
}

/// `buffer` for each parameter that can hold an address, and fives for the others.
fn arguments(module: &Module, kernel: &Function, buffer: Buffer) -> Vec<Arg> {
    let argument = |parameter: &Parameter| match *parameter {
        Parameter::Var(id) if module[id].bytes != 8 => {
            let bytes = [5, 0, 0, 0].into_iter().cycle();
            Arg::Bytes(bytes.take(module[id].bytes.min(1 << 16) as usize).collect())
        }
        _ => Arg::Bytes(buffer.address().to_le_bytes().to_vec()),
    };
    kernel.params.iter().map(argument).collect()
}

fn run_each_kernel(module: &Module, config: &Config, functional: bool) {
    let mut gpu = impatient_gpu(config, functional);
    let buffer = gpu.memory_mut().allocate("data", 16 << 10).unwrap();
    let texture = Texture::new(buffer.address(), Texel::U32, 1, [32, 32, 1]);
    gpu.memory_mut().create_texture(texture).unwrap();
    let Ok(loaded) = gpu.load(module.clone()) else { return };
    for kernel in module.kernels() {
        let launch = Launch::new(&kernel.name, [2, 1, 1], [40, 1, 1])
            .shared_bytes(1024)
            .args(arguments(module, kernel, buffer));
        let line = match gpu.launch(&loaded, &launch) {
            Err(Error::Unsupported { line, .. }) => line,
            Err(Error::Fault(fault)) => {
                assert!(fault.message.contains(&kernel.name), "{fault}");
                fault.line
            }
            _ => continue,
        };
        assert!(!module.line_text(line).is_empty(), "line {line} is blamed");
    }
}

#[test]
fn damaged_ptx_is_refused_with_its_place_or_runs() {
    let (mutator, mut machines) = (TextMutator::new(samples()), small_machines());
    let units = ["branch_herding", "data_herding", "termination"];
    let mut settings = units.map(|unit| format!("approx.{unit}.enabled=true")).to_vec();
    settings.extend(["sm.count=1", "dram.channels=1"].map(String::from));
    machines.push(config("gtx480", &Vec::from_iter(settings.iter().map(String::as_str))));

    let read = |text: &String| {
        let strict = parse(text).inspect_err(|error| assert_has_place(error, text));
        let lenient = parse_lenient(text).inspect_err(|error| assert_has_place(error, text));
        let is_whole = lenient.as_ref().is_ok_and(|module| module.refusals.is_empty());
        assert_eq!(strict.is_ok(), is_whole, "the two parsers disagree");
        let Ok(module) = lenient else { return false };
        module.refusals.iter().for_each(|error| assert_has_place(error, text));
        Safety::new(&module);
        if is_whole {
            let printed = warpsim_isa::print(&module);
            parse(&printed).unwrap_or_else(|error| panic!("{}", error.render("printed", &printed)));
        }
        let choice = text.len() % (machines.len() + 2);
        run_each_kernel(
            &module,
            machines.get(choice).unwrap_or(&machines[0]),
            choice >= machines.len(),
        );
        is_whole
    };
    fuzz("kernel.ptx", 400, |random| mutator.mutant(random), read);
}
