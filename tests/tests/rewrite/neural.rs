//! The Neuralizer's rewriter: what it records, and what it writes in place of a region.

use std::process::Command;

use warpsim_isa::{Module, print};
use warpsim_rewrite::neural::{
    BufferFacts, Cut, Neuralizer, Recorder, Replacement, Surroundings, Value, cuda,
};
use warpsim_sim::{Gpu, VectorPath};

use warpsim_tests::{Case, Random, config, functional, seeds};
use warpsim_train::{Activation, Column, Input, Model, Objective, Output, Problem, Schedule};

use crate::{assert_assembles, builtins};

const ACTIVATIONS: [Activation; 4] =
    [Activation::Relu, Activation::Relu2, Activation::Clamp, Activation::Sigmoid];

fn neuralizer<'a>(module: &'a Module, case: &Case) -> Neuralizer<'a> {
    let facts = |it: &Vec<u8>| BufferFacts { bytes: it.len() as u64, is_table: false };
    Neuralizer {
        module,
        launches: vec![case.binding(module)],
        surroundings: Surroundings::Buffers(case.buffers.iter().map(facts).collect()),
        ran: module.functions.iter().flat_map(|it| &it.body).map(|it| it.line).collect(),
        loop_cap: 50,
    }
}

fn cuts(neuralizer: &Neuralizer) -> Vec<Cut> {
    let spans = neuralizer.spans(&neuralizer.ran, false);
    spans.iter().filter_map(|span| neuralizer.cuts(span).ok()).flatten().collect()
}

fn outputs(case: &Case, module: &Module) -> Vec<Vec<u8>> {
    let case = Case { ptx: print(module), ..case.clone() };
    case.simulate(&config("gtx480", &[]), functional(VectorPath::available()[0])).buffers
}

/// The inputs and outputs of every pass. Recording them must change no result.
fn record(case: &Case, module: &Module, cut: &Cut) -> (Vec<Column>, Vec<Column>) {
    let recorder = Recorder { cut, capacity: 4096 };
    let options = functional(VectorPath::available()[0]);
    let mut gpu = Gpu::with_options(config("gtx480", &[]), options).unwrap();
    let buffer = gpu.memory_mut().allocate("samples", recorder.bytes()).unwrap();
    let ptx = print(&recorder.instrument(module, buffer.address(), 1.0));
    let got = Case { ptx, ..case.clone() }.run_on(&mut gpu).unwrap().buffers;
    case.assert_same_buffers("recorded", &got, &outputs(case, module));
    recorder.columns(recorder.samples(gpu.memory().bytes(buffer)))
}

/// Random arithmetic on `%r1` to `%r4`, with loads and stores, in branches and loops. Those of the common
/// generator are seldom pure.
fn program(seed: u64, threads: u32) -> Case {
    fn statements(random: &mut Random, depth: usize, text: &mut String) {
        for _ in 0..if depth == 0 { 9 } else { 2 } {
            let [a, b, c] = [(); 3].map(|()| random.pick(&["%r1", "%r2", "%r3", "%r4"]));
            let (label, round) = (format!("L{}", text.len()), format!("%r{}", 10 + depth));
            let test = format!("setp.lt.u32 %p0, {b}, {c};");
            let (before, after) = match random.below(if depth < 2 { 8 } else { 4 }) {
                2 if random.one_in(2) => {
                    (format!("add.s64 %rd2, %rd1, 4; st.global.u32 [%rd2], {a};"), None)
                }
                0 => (format!("mad.lo.u32 {a}, {b}, 7, {c};"), None),
                1 => (format!("{test} @%p0 xor.b32 {a}, {b}, 5;"), None),
                2 => (format!("mov.u32 %r5, %tid.x; add.u32 {a}, {a}, %r5;"), None),
                3 if random.one_in(2) => (format!("ld.global.u32 {a}, [%rd1+4];"), None),
                3 if depth == 0 => (format!("ld.global.u32 {a}, [%rd1+8];"), None),
                3 | 4 => (format!("sub.u32 {a}, {b}, 3;"), None),
                5 | 6 => (format!("{test} @%p0 bra {label};"), Some(format!("{label}:"))),
                _ => (
                    format!("and.b32 {round}, {b}, 3; {label}:"),
                    Some(format!(
                        "sub.s32 {round}, {round}, 1; setp.gt.s32 %p1, {round}, 0; @%p1 bra {label};"
                    )),
                ),
            };
            *text += &(before + "\n");
            if let Some(after) = after {
                statements(random, depth + 1, text);
                *text += &(after + "\n");
            }
        }
    }
    let mut random = Random::new(seed);
    let mut body = "mad.wide.u32 %rd1, %r0, 16, %rd0;
        sub.s32 %r6, %r0, 1; mov.b32 %f0, %r6; st.global.f32 [%rd1+12], %f0;
        ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%rd1];\n"
        .to_owned();
    statements(&mut random, 0, &mut body);
    let case = Case::kernel(1, threads, &(body + "st.global.v4.u32 [%rd1], {%r1, %r2, %r3, %r4};"));
    Case { buffers: vec![random.bytes(16 * threads as usize)], ..case }
}

/// The model of a `weights.json` of format 1.
fn stored_model() -> Model {
    let file: serde_json::Value = serde_json::from_str(include_str!("weights-1.json")).unwrap();
    serde_json::from_value(file["networks"][0]["model"].clone()).unwrap()
}

/// A model of `cut` that gives these outputs, and trusts no input.
fn constant_model(cut: &Cut, outputs: impl Iterator<Item = f64>) -> Model {
    let mut model = stored_model();
    model.inputs = vec![Input::Number { low: 1.0, high: 0.0, shift: 0.0 }; cut.inputs.len()];
    model.outputs = outputs.map(Output::Constant).collect();
    model.network.neurons.clear();
    model
}

fn injected(neuralizer: &Neuralizer, cut: &Cut, model: &Model, falls_back: bool) -> Module {
    neuralizer.inject(&[Replacement { cut, model, falls_back, is_looped: false }]).unwrap().0
}

#[test]
fn stored_weights_keep_their_meaning() {
    // The neurons give 0 and 2.25, and then 1.5 - 2.25 and, clamped, 0.25 + 0.5.
    assert_eq!(stored_model().evaluate(&[9.0, 1.5, 7.0]), [-0.75, 4.0, 16.0]);
}

/// With one thread and one pass, the recorded outputs are all that the rest of a program needs.
#[test]
fn a_model_that_gives_the_recorded_outputs_changes_nothing() {
    let mut compared = 0;
    for case in seeds(0, 30).map(|seed| program(seed, 1)) {
        let module = case.module();
        let (neuralizer, expected) = (neuralizer(&module, &case), outputs(&case, &module));
        for cut in cuts(&neuralizer).iter().take(4) {
            let recorded = record(&case, &module, cut).1;
            let is_usable = |it: &Column| matches!(it.values[..], [value] if !value.is_nan());
            if recorded.iter().all(is_usable) {
                let model = constant_model(cut, recorded.iter().map(|it| it.values[0]));
                let got = outputs(&case, &injected(&neuralizer, cut, &model, false));
                case.assert_same_buffers(&format!("lines {:?}", cut.lines), &got, &expected);
                compared += 1;
            }
        }
    }
    assert!(compared > 30, "only {compared} cuts were compared");
}

/// The inputs and outputs of each cut of the first span.
fn widths(body: &str) -> Result<Vec<(usize, usize)>, String> {
    let case = Case::kernel(1, 32, body);
    let module = case.module();
    let neuralizer = neuralizer(&module, &case);
    let spans = neuralizer.spans(&neuralizer.ran, false);
    let cuts = neuralizer.cuts(&spans[0]).map_err(|it| it.to_string())?;
    Ok(cuts.iter().map(|it| (it.inputs.len(), it.outputs.len())).collect())
}

#[test]
fn memory_is_an_input_or_output_only_where_its_address_is_known_on_entry() {
    let looping = |round: &str| {
        format!(
            "mov.f32 %f0, 1.0; TOP: {round} add.f32 %f0, %f0, %f1; setp.lt.f32 %p0, %f0, 9.0; @%p0 bra TOP;"
        )
    };
    let known = "add.s64 %rd2, %rd1, 128; ld.global.f32 %f1, [%rd2]; st.global.f32 [%rd1], %f0;";
    assert_eq!(widths(&looping(known)).unwrap()[0], (2, 1));
    let walking = widths(&looping("add.s64 %rd1, %rd1, 128; ld.global.f32 %f1, [%rd1];"));
    assert!(walking.unwrap_err().contains("not known on entry"));
    // The array is filled before the loop, and read after it.
    let local = looping(
        "cvt.rzi.u32.f32 %r1, %f0; and.b32 %r1, %r1, 4; mov.u32 %r2, pair; add.u32 %r2, %r2, %r1;
        ld.local.f32 %f1, [%r2]; st.local.f32 [%r2], %f0;",
    );
    let body = format!(
        ".local .align 4 .f32 pair[2]; st.local.f32 [pair], %f5; {local}
        ld.local.f32 %f2, [pair+4]; st.global.f32 [%rd1], %f2;"
    );
    assert_eq!(widths(&body).unwrap()[0], (3, 2));
}

#[test]
fn wild_results_cause_no_fault_and_untrusted_inputs_take_the_exact_code() {
    let mut compared = 0;
    for case in seeds(1000, 20).map(|seed| program(seed, 40)) {
        let module = case.module();
        let neuralizer = neuralizer(&module, &case);
        for cut in cuts(&neuralizer).iter().filter(|it| !it.inputs.is_empty()).take(3) {
            let model = constant_model(cut, cut.outputs.iter().map(|_| -2e9 - 1.0));
            outputs(&case, &injected(&neuralizer, cut, &model, false));
            let got = outputs(&case, &injected(&neuralizer, cut, &model, true));
            case.assert_same_buffers("falling back", &got, &outputs(&case, &module));
            compared += 1;
        }
    }
    assert!(compared > 20, "only {compared} cuts were compared");
}

/// A loop from a real, a far real and a label, to a real, a double, a count, a class and a flag.
/// The loop is entered in its middle and calls a function. Thread `i` has 32 bytes of the buffer.
fn every_kind() -> Case {
    let body = "mad.wide.u32 %rd1, %r0, 32, %rd0; mov.u32 %r9, %ctaid.x;
        mad.wide.u32 %rd1, %r9, 8192, %rd1;
        ld.global.f32 %f0, [%rd1]; ld.global.f32 %f1, [%rd1+4]; ld.global.u32 %r1, [%rd1+8];
        mov.u32 %r2, 0; mov.f32 %f2, 0.0; bra HEAD;
        AGAIN: add.u32 %r2, %r2, 1; call (%f2), grow, (%f2, %f0);
        HEAD: sub.f32 %f3, %f1, 999.0; setp.lt.f32 %p0, %f2, %f3;
        @!%p0 bra OUT;
        setp.lt.u32 %p1, %r2, 40; @%p1 bra AGAIN;
        OUT: setp.lt.f32 %p2, %f2, 1.5; cvt.f64.f32 %fd0, %f2; selp.u32 %r3, %r1, 20, %p2;
        st.global.f32 [%rd1+12], %f2; st.global.f64 [%rd1+16], %fd0;
        st.global.u32 [%rd1+24], %r2; st.global.u16 [%rd1+28], %r3;
        st.global.u16 [%rd1+30], 0; @%p2 st.global.u16 [%rd1+30], 1;";
    let grow = ".func (.reg .f32 sum) grow(.reg .f32 a, .reg .f32 b) { add.f32 sum, a, b; ret; }";
    let mut case = Case::kernel_after(grow, 4, 256, body);
    let row = |i: u32| {
        let (step, goal) = (0.05 + (i % 37) as f32 / 100.0, 1000.0 + (i % 101) as f32 / 100.0);
        [step.to_bits(), goal.to_bits(), [2, 5, 7][i as usize % 3], 0, 0, 0, 0, 0]
    };
    case.buffers = vec![(0..1024).flat_map(row).flat_map(u32::to_le_bytes).collect()];
    case
}

/// Calls `check` with a briefly trained and pruned model for each activation, and its samples.
fn with_models(check: impl Fn(&Case, &Neuralizer, Replacement, &[Column])) {
    let case = every_kind();
    let module = case.module();
    let neuralizer = neuralizer(&module, &case);
    let is_whole = |it: &Cut| (it.inputs.len(), it.outputs.len()) == (3, 5);
    let cut = &cuts(&neuralizer).into_iter().find(is_whole).expect("a cut from loads to stores");
    let (inputs, outputs) = record(&case, &module, cut);
    let problem = Problem::new(&inputs, &outputs, Objective::Absolute, 0).unwrap();
    // The loop is the only layer, the first of two, or the second.
    let forms: [(&[usize], bool); 4] =
        [(&[6, 5], false), (&[12], true), (&[9, 3], true), (&[5, 6], false)];
    for (activation, (widths, falls_back)) in ACTIVATIONS.into_iter().zip(forms) {
        let mut network = problem.network(widths, activation, 1);
        problem.fit(&mut network, Schedule::fresh(300), 2);
        problem.prune(&mut network, 80);
        let model = &problem.model(&network);
        for is_looped in [false, true] {
            check(&case, &neuralizer, Replacement { cut, model, falls_back, is_looped }, &inputs);
        }
    }
}

/// Holds the buffer of [`every_kind`] to the trainer's forward pass.
fn assert_follows(buffer: &[u8], Replacement { cut, model, .. }: Replacement, inputs: &[Column]) {
    let is_exact = model.network.neurons[0].activation != Activation::Sigmoid;
    for (thread, row) in buffer.chunks(32).enumerate() {
        let word = |at: usize| u32::from_le_bytes(*row[at..].first_chunk().unwrap());
        let value = |name: &str| match name {
            "%f0" => f32::from_bits(word(0)).into(),
            "%f1" => f32::from_bits(word(4)).into(),
            "%r1" => word(8).into(),
            "%f2" => f32::from_bits(word(12)).into(),
            "%fd0" => f64::from_le_bytes(*row[16..].first_chunk().unwrap()),
            "%r2" => word(24).into(),
            "%r3" => (word(28) & 0xFFFF).into(),
            _ => f64::from(word(28) >> 16),
        };
        let sample: Vec<_> = cut.inputs.iter().map(|it| value(&it.name)).collect();
        assert!(inputs.iter().zip(&sample).all(|(column, it)| column.values.contains(it)));
        for (output, expected) in cut.outputs.iter().zip(model.evaluate(&sample)) {
            let got = value(&output.name);
            let is_close = got == expected || !is_exact && (got - expected).abs() < 1e-4;
            assert!(is_close, "{} of thread {thread} is {got}, not {expected}", output.name);
        }
    }
}

#[test]
fn the_ptx_computes_the_trainers_forward_pass() {
    with_models(|case, neuralizer, replacement, inputs| {
        let module = neuralizer.inject(&[replacement]).unwrap().0;
        assert_eq!(print(&module).contains("call"), replacement.falls_back);
        assert_eq!(print(&module).contains("ld.const.v4"), replacement.is_looped);
        assert_follows(&outputs(case, &module)[0], replacement, inputs);
    });
}

#[test]
#[ignore = "needs nvcc"]
fn nvcc_compiles_a_function_that_computes_it_too() {
    with_models(|case, neuralizer, replacement, inputs| {
        assert_assembles(&print(&neuralizer.inject(&[replacement]).unwrap().0));
        let names = |values: &[Value]| {
            Vec::from_iter(values.iter().map(|it| it.name.replace('%', "it."))).join(", ")
        };
        let (ins, outs) = (names(&replacement.cut.inputs), names(&replacement.cut.outputs));
        let guard =
            if replacement.falls_back { format!("net_is_trusted({ins})") } else { "1".into() };
        let source = cuda("net", &replacement, neuralizer.module, &|_| None)
            + "struct Row { float f0, f1; int r1; float f2; double fd0; int r2; short class_, flag; };
            extern \"C\" __global__ void kernel(Row *rows) {
              Row &row = rows[blockIdx.x * 256 + threadIdx.x];
              struct : Row { int r3; bool p2; } it;\n(Row &)it = row;\n"
            + &format!("if ({guard}) net({ins}, {outs});")
            + "it.class_ = it.r3, it.flag = it.p2, row = it; }";
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("in.cu"), &source).unwrap();
        let mut nvcc = Command::new("nvcc");
        let done = nvcc.args(["-ptx", "in.cu"]).current_dir(folder.path()).output().unwrap();
        assert!(done.status.success(), "{source}\n{}", String::from_utf8_lossy(&done.stderr));
        let compiled =
            crate::parsed(&std::fs::read_to_string(folder.path().join("in.ptx")).unwrap());
        assert_follows(&outputs(case, &compiled)[0], replacement, inputs);
    });
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_a_network_in_each_built_in_workload() {
    for builtin in builtins() {
        let module = builtin.ptx().module();
        let neuralizer = Neuralizer {
            module,
            launches: builtin.bindings(),
            surroundings: Surroundings::Buffers(vec![
                BufferFacts { bytes: 4096, is_table: true };
                16
            ]),
            ran: module.functions.iter().flat_map(|it| &it.body).map(|it| it.line).collect(),
            loop_cap: 50,
        };
        let cuts = cuts(&neuralizer);
        for (cut, falls_back) in cuts.first().into_iter().chain(cuts.last()).zip([false, true]) {
            let column =
                |it: &Value| Column::new(it.kind, (0..640).map(|at| f64::from(at % 11)).collect());
            let [inputs, outputs] =
                [&cut.inputs, &cut.outputs].map(|it| Vec::from_iter(it.iter().map(column)));
            if let Ok(problem) = Problem::new(&inputs, &outputs, Objective::Absolute, 0) {
                let model = problem.model(&problem.network(&[3], Activation::Relu2, 0));
                match neuralizer.inject(&[Replacement {
                    cut,
                    model: &model,
                    falls_back,
                    is_looped: falls_back,
                }]) {
                    Ok((module, _)) => assert_assembles(&print(&module)),
                    // Exact code that stays may be unsafe with the results of an earlier pass.
                    Err(obstacle) => assert!(falls_back, "{obstacle}"),
                }
            }
        }
    }
}
