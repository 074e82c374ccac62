//! What the parser makes of valid text.

use warpsim_isa::*;

const HEADER: &str = ".version 7.8\n.target sm_70\n.address_size 64\n";
const NVCC: &str = include_str!("fixtures/sampler.nvcc.ptx");
const CLANG: &str = include_str!("fixtures/sampler.clang.ptx");

fn accept(text: &str) -> Module {
    parse(text).unwrap_or_else(|error| panic!("{}", error.render("test.ptx", text)))
}

fn module(items: &str) -> Module {
    accept(&format!("{HEADER}{items}"))
}

fn kernel(body: &str) -> Function {
    let registers = ".reg .pred %p<4>; .reg .b32 %r<20>; .reg .f32 %f<4>; .reg .b64 %rd<4>;";
    module(&format!(".entry k() {{ {registers} {body} }}")).functions.remove(0)
}

fn instruction(text: &str) -> Instruction {
    kernel(text).body.remove(0)
}

#[test]
fn reads_what_compilers_write() {
    for text in [NVCC, CLANG] {
        let module = accept(text);
        let kernel = &module[module.function("sampler").unwrap()];
        assert_eq!((module.address_bits, module.kernels().count()), (64, 1));
        assert_eq!((kernel.params.len(), kernel.bounds.max_threads), (2, Some([64, 1, 1])));
        let weights = &module[module.variable("weights").unwrap()];
        assert_eq!(weights.init, [3i32, -5, 7, 11].map(i32::to_le_bytes).concat());
        let sums = &module[module.variable("sums").unwrap()];
        assert_eq!((sums.space, sums.linkage, sums.bytes), (Space::Shared, Linkage::Extern, 0));
        let barrier = kernel.body.iter().find(|i| matches!(i.op, Op::Barrier { .. })).unwrap();
        assert!(module.line_text(barrier.line).trim().starts_with("bar.sync"));
    }
}

#[test]
fn keeps_source_locations() {
    let module = accept(NVCC);
    let body = &module.kernels().next().unwrap().body;
    let barrier = body.iter().find(|i| matches!(i.op, Op::Barrier { .. })).unwrap();
    let location = barrier.location.unwrap();
    let file = module.files.iter().find(|file| file.number == location.file).unwrap();
    let source = include_str!("fixtures/sampler.cu").lines().nth(location.line as usize - 1);
    assert_eq!((&*file.path, source.unwrap().trim()), ("sampler.cu", "__syncthreads();"));

    let escaped = self::module(r#".file 3 "caf\303\251 \\ {a};.cu", 17, 4"#);
    assert_eq!(escaped.files[0].path, r"café \ {a};.cu");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let clean = accept(NVCC);
    let saved = accept(&format!("\u{feff}{}", NVCC.lines().collect::<Vec<_>>().join("\r\n")));
    assert_eq!((&saved.functions, &saved.variables), (&clean.functions, &clean.variables));
    for line in 0..=NVCC.lines().count() as u32 + 2 {
        assert_eq!(saved.line_text(line), clean.line_text(line));
    }
}

#[test]
fn constants_take_the_type_of_their_operand() {
    let cases = [
        ("u32 %r0, 017", 15),
        ("u32 %r0, 0b101", 5),
        ("u32 %r0, 0xfFU", 255),
        ("u32 %r0, 0x1e-3", 27),
        ("u32 %r0, WARP_SZ", 32),
        ("u32 %r0, 1 + 2 * (3 - 1) << 1 | 1", 11),
        ("u32 %r0, 10 - 3 - 2", 5),
        ("s32 %r0, -1", 0xffff_ffff),
        ("b64 %rd0, ~0", u64::MAX),
        ("s64 %rd0, -9223372036854775808", 1 << 63),
        ("pred %p0, -1", 1),
        ("f32 %f0, 0f7F800001", 0x7f80_0001),
        ("f32 %f0, -2.5e-1", (-0.25f32).to_bits().into()),
        ("f32 %f0, .5", 0.5f32.to_bits().into()),
        ("f32 %f0, 0d3FF0000000000000", 1f32.to_bits().into()),
        ("b32 %r0, 0f3F800000", 1f32.to_bits().into()),
        ("f64 %rd0, 1e3", 1000f64.to_bits()),
    ];
    for (text, bits) in cases {
        assert_eq!(instruction(&format!("mov.{text};")).sources, [Operand::Imm(bits)], "{text}");
    }
}

#[test]
fn inner_scopes_shadow_registers_and_labels() {
    let function = kernel(
        "L: mov.b32 %r1, %r12;
         { .reg .b64 %r<2>; mov.b64 %r1, {%r12, %r2}; bra L; L: bra END; }
         mov.b32 %r1, 0; bra L; END:",
    );
    let body = &function.body;
    assert_ne!(body[0].dests, body[1].dests);
    assert_eq!((&body[0].dests, body[0].sources[0]), (&body[4].dests, body[1].sources[0]));
    let names: Vec<_> = function.registers.iter().map(|register| &*register.name).collect();
    assert_eq!(names, ["%r1", "%r12", "%r1", "%r2"]);
    let targets = body.iter().filter_map(|instruction| match instruction.op {
        Op::Branch { target, .. } => Some(function[target].position),
        _ => None,
    });
    assert_eq!(targets.collect::<Vec<_>>(), [3, 6, 0]);
}

#[test]
fn a_vector_register_is_its_elements() {
    let function = kernel(".reg .v2 .f32 v; ld.v2.f32 v, [%rd0]; add.f32 %f0, v.y, v.r;");
    let loaded: Vec<_> = function.body[0].writes().collect();
    assert_eq!(function.body[1].reads().collect::<Vec<_>>(), [loaded[1], loaded[0]]);
    assert_eq!(function[loaded[1]].name, "v.y");
}

#[test]
fn modifiers_are_decoded() {
    let compare = |text| match instruction(&format!("setp.{text}.u32 %p0, 1, 2;")).op {
        Op::Setp { compare, .. } => compare.name(),
        other => panic!("{other:?}"),
    };
    assert_eq!(["lo", "ls", "hi", "hs"].map(compare), ["lt", "le", "gt", "ge"]);

    let Op::Cvt { to, from, mode } = instruction("cvt.rmi.ftz.s32.f32 %r0, %f0;").op else {
        panic!()
    };
    assert_eq!((to, from, mode.rounding), (Type::S32, Type::F32, Some(Rounding::Down)));
    assert_eq!((mode.integral, mode.ftz, mode.saturate), (true, true, false));

    let load = instruction("@!%p1 ld.global.cg.nc.v2.s16 {%r0, _}, [%rd1+-8];");
    let Op::Load(access) = load.op else { panic!() };
    assert_eq!((access.space, access.cache), (Some(Space::Global), Some(CacheOp::GlobalLevel)));
    assert_eq!((access.offset, access.bytes(), access.read_only), (-8, 4, true));
    assert_eq!((load.guard.unwrap().negated, load.dests[1]), (true, Dest::Sink));

    let shift = IntOp::FunnelShift { left: false, clamp: true };
    let cases = [
        ("shf.r.clamp.b32 %r0, 1, 2, 3;", Op::Int { op: shift, ty: Type::B32 }),
        ("lop3.b32 %r0, 1, 2, 3, 0xE8;", Op::Int { op: IntOp::Lop3(0xe8), ty: Type::B32 }),
        ("barrier.sync 7;", Op::Barrier { id: 7, aligned: false }),
        ("membar.gl;", Op::Fence { order: MemoryOrder::Sequential, scope: Scope::Gpu }),
        ("isspacep.shared::cta %p0, %rd0;", Op::IsSpace { space: Space::Shared }),
    ];
    for (text, op) in cases {
        assert_eq!(instruction(text).op, op);
    }
}

#[test]
fn a_definition_completes_its_declaration() {
    let module = module(
        ".func (.param .b32 r) f(.param .b32 a);
         .extern .func g();
         .entry k(.param .u64 .ptr .global .align 16 p) .reqntid 8, 4 .maxnreg 20 {
             { .param .b32 x; .param .b32 y; call (y), f, (x); } call g; }
         .func (.param .b32 out) f(.param .b32 in) { ret; }",
    );
    let [f, g, k] = &module.functions[..] else { panic!() };
    assert_eq!((f.is_defined, g.is_defined, f.line), (true, false, 8));
    assert_eq!(k.body[0].op, Op::Call { callee: FuncId(0), uniform: false });
    assert_eq!((k.bounds.required_threads, k.bounds.max_registers), (Some([8, 4, 1]), Some(20)));
    let variables: Vec<_> = module.variables.iter().map(|v| (&*v.name, v.align)).collect();
    assert_eq!(variables, [("out", 4), ("in", 4), ("p", 8), ("x", 4), ("y", 4)]);
}

#[test]
fn initialisers_fill_their_shape() {
    let module = module(
        ".global .u8 rows[][3] = {{1}, {2, 3}};
         .const .v2 .s16 pair = {-1, 2};
         .global .u64 pointers[3] = {0, generic(rows)+4};
         .global .u8 packed[] = {9, 0xff00(pair)};",
    );
    let [rows, pair, pointers, packed] = &module.variables[..] else { panic!() };
    assert_eq!((rows.bytes, &rows.init[..]), (6, &[1, 0, 0, 2, 3][..]));
    assert_eq!((pair.align, &pair.init[..]), (4, &[255, 255, 2, 0][..]));
    let parts = |a: AddressInit| (a.at, a.target.0, a.offset, a.generic, a.first_byte, a.bytes);
    assert_eq!(parts(pointers.address_inits[0]), (8, 0, 4, true, 0, 8));
    assert_eq!(parts(packed.address_inits[0]), (1, 1, 0, false, 1, 1));
}

#[test]
fn a_huge_function_is_analysed() {
    let step = |i| format!("add.u32 %v{}, %v{i}, 1; @%p0 bra L{i}; mov.u32 %r0, 1; L{i}:\n", i + 1);
    let steps: String = (0..12_000).map(step).collect();
    let function = kernel(&format!(".reg .b32 %v<4000000000>; TOP: {steps} @%p1 bra TOP;"));
    let cfg = Cfg::new(&function);
    assert_eq!(PostDominators::new(&cfg).reconvergence(1), Some(3));
    assert_eq!(Liveness::new(&function, &cfg).live_in(BlockId(0)).iter().count(), 3);
}
