use super::*;
use crate::base::program::{AccessKind, Arithmetic, MemoryOp, Number, RegisterName};

fn refusal(declarations: &str, body: &str) -> String {
    let error = Bench::on_path(&wrap(declarations, body), VectorPath::best()).err().unwrap();
    assert!(!error.is_fault());
    error.to_string()
}

#[test]
fn a_chain_of_short_lives_shares_its_rows() {
    let chain: String = (1..64).map(|i| format!("add.u32 %r{i}, %r{}, 1;", i - 1)).collect();
    let mut bench = Bench::new("", &format!("mov.u32 %r0, %t; {chain} st.global.u32 [%yt], %r63;"));
    assert!(bench.kernel.rows <= 10, "{} rows", bench.kernel.rows);
    assert_eq!(bench.output(32), each_thread(|t| t + 63));
}

#[test]
fn a_value_survives_a_loop_in_which_it_is_last_read_early() {
    let body = "mul.lo.u32 %r0, %t, 3; mov.u32 %r1, 0; mov.u32 %r2, 0;
        again: add.u32 %r1, %r1, %r0; add.u32 %r3, %r2, 1; cvt.u64.u32 %d0, %r3; cvt.u32.u64 %r2, %d0;
        setp.le.u32 %p0, %r2, %t; @%p0 bra again; st.global.u32 [%yt], %r1;";
    assert_eq!(Bench::new("", body).output(32), each_thread(|t| 3 * t * (t + 1)));
}

#[test]
fn a_register_with_one_value_for_the_launch_takes_no_row() {
    let kernel = |sources: [&str; 3]| {
        let [size, copy, number] = sources;
        Bench::new(
            "",
            &format!(
                "mov.u32 %r0, {size}; mov.u32 %r1, {copy}; mov.u32 %r2, {number}; membar.cta;
                mad.lo.u32 %r3, %r0, %r2, %r1; add.u32 %r3, %r3, %t; st.global.u32 [%yt], %r3;"
            ),
        )
    };
    let (mut fixed, varying) = (kernel(["%ntid.x", "%r0", "5"]), kernel(["%t", "%r0", "%t"]));
    assert_eq!(fixed.output(32), each_thread(|t| 32 * 5 + 32 + t));
    assert!(fixed.kernel.rows < varying.kernel.rows);
    let registers = |bench: &Bench| bench.kernel.program().estimated_registers;
    assert_eq!(registers(&fixed), registers(&varying));
}

/// The bench stops after each instruction, as a mechanism may.
#[test]
fn registers_within_a_stretch_take_no_rows_of_a_warp() {
    let kernel = |between: &str| {
        let body = format!(
            "add.u32 %r0, %t, 1; add.u32 %r1, %t, 2; add.u32 %r2, %t, 3; {between}
            mad.lo.u32 %r3, %r0, %r1, %r2; st.global.u32 [%yt], %r3;"
        );
        let mut bench = Bench::new("", &body);
        assert_eq!(bench.output(32), each_thread(|t| (t + 1) * (t + 2) + t + 3));
        bench.kernel.rows
    };
    let (whole, label, fence) = (kernel(""), kernel("bra next; next:"), kernel("membar.cta;"));
    assert!(whole < label && label == fence, "{whole} {label} {fence}");
}

#[test]
fn a_constant_that_some_threads_never_write_is_not_theirs() {
    let body = "setp.gt.u32 %p0, %t, 3; @%p0 bra past; mov.u32 %r0, 7; past: mov.u32 %r1, %r0;
        st.global.u32 [%yt], %r1;";
    assert_eq!(Bench::new("", body).output(32), each_thread(|t| if t > 3 { 0 } else { 7 }));
}

#[test]
fn a_guarded_write_keeps_the_old_value_alive() {
    let body = "mov.u32 %r0, 7; add.u32 %r1, %t, 1; setp.gt.u32 %p0, %r1, 4; @%p0 mov.u32 %r0, %r1;
        st.global.u32 [%yt], %r0;";
    assert_eq!(Bench::new("", body).output(32), each_thread(|t| if t > 3 { t + 1 } else { 7 }));
}

#[test]
fn threads_from_different_call_sites_return_together_to_their_own() {
    let functions = ".func (.reg .b32 %out) twice(.reg .b32 %in) { add.u32 %out, %in, %in; }
        .func (.param .b32 out) outer(.param .align 4 .b8 pair[8]) {
            .reg .b32 %a, %b; .reg .b64 %at;
            ld.param.u16 %a, [pair+2]; call (%a), twice, (%a);
            mov.u64 %at, pair; ld.local.u32 %b, [%at+4]; add.u32 %a, %a, %b;
            st.param.b32 [out], %a; ret;
        }";
    let body = "and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 1; @%p0 bra odd;
        { .param .align 4 .b8 pair[8]; .param .b32 out;
          st.param.b16 [pair+2], %t; st.param.b32 [pair+4], 500; call (out), outer, (pair);
          ld.param.b32 %r1, [out]; }
        bra done;
        odd: call (%r2), twice, (21); add.u32 %r1, %r2, %t;
        done: st.global.u32 [%yt], %r1;";
    let mut bench = Bench::new(functions, body);
    assert_eq!(bench.output(32), each_thread(|t| if t % 2 == 1 { 42 + t } else { 2 * t + 500 }));
    assert_eq!(bench.kernel.program().local_bytes, 8);
}

#[test]
fn the_program_describes_classes_registers_and_flow() {
    let body = "setp.eq.u32 %p1, %t, 0; @%p1 bra end; fma.rn.f32 %r5, %r7, %r7, %r12;
        ld.volatile.global.v2.u32 {%r0, %r1}, [%x]; mov.u32 %r0, %clock; bar.sync 2; end:";
    let bench = Bench::new("", body);
    let [_, branch, fma, load, clock, barrier, exit] = &bench.kernel.program().ops[5..] else {
        panic!()
    };
    let numbers = |names: &[RegisterName]| names.iter().map(|name| name.number).collect::<Vec<_>>();
    assert!(matches!(branch.flow, Flow::Branch { target: 11, .. }));
    assert_eq!(branch.guard.map(|name| name.number), Some(1));
    assert_eq!((fma.class, fma.silent), (OpClass::Arithmetic(Number::F32, Arithmetic::Mad), true));
    assert_eq!((numbers(&fma.reads), numbers(&fma.writes)), (vec![7, 12], vec![5]));
    assert_eq!(
        load.class,
        OpClass::Memory(MemoryOp {
            kind: AccessKind::Load,
            bytes: 8,
            caching: crate::base::program::Caching::Volatile
        })
    );
    assert!(!load.silent && !clock.silent && !barrier.silent);
    assert_eq!((barrier.flow, exit.flow), (Flow::Rendezvous, Flow::Exit));
}

#[test]
fn dynamic_shared_memory_follows_the_static() {
    let arrays =
        ".extern .shared .align 16 .b8 rest[];\n.shared .u32 fixed;\n.shared .u32 unused[99];";
    let mut bench = Bench::new(
        arrays,
        "st.shared.u32 [fixed], 1; mov.u32 %r0, rest; st.shared.u32 [%r0+4], 1; st.u32 [%y], %r0;",
    );
    assert_eq!(bench.kernel.program().shared_bytes, 16);
    assert!(bench.run().unwrap_err().is_fault());
    bench.launch.shared_bytes = 8;
    assert_eq!(bench.output(1), [16]);
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    for (declarations, body, expected) in [
        (".extern .global .u32 g;", "ld.global.u32 %r0, [g];", "external variable `g`"),
        ("", ".local .b8 huge[70000];", "more than 64 KiB of local memory"),
    ] {
        let message = refusal(declarations, body);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn unknown_names_get_the_nearest() {
    let text = wrap(".const .u32 weights = 3;\n.entry _Z5saxpyPf() { ret; }", "");
    let mut memory = Memory::new();
    let module = LoadedModule::new(warpsim_isa::parse(&text).unwrap(), &mut memory).unwrap();
    assert_eq!(memory.read::<u32>(module.symbol("weights").unwrap()), [3]);
    assert!(module.symbol("wieghts").unwrap_err().to_string().ends_with("did you mean `weights`?"));
    let error =
        module.kernel("saxpy", VectorPath::Portable, crate::exec::Decoding::Exact).err().unwrap();
    assert!(error.to_string().ends_with("did you mean `_Z5saxpyPf`?"), "{error}");
}

#[test]
fn a_wrong_launch_says_what_was_expected() {
    let text = ".version 7.8\n.target sm_70\n.address_size 64
        .entry k(.param .u64 p, .param .u32 n, .param .f32 a) .maxntid 128, 1, 1 { ret; }";
    let bench = Bench::on_path(text, VectorPath::best()).unwrap();
    let (p, n, a) = (Arg::Buffer(bench.x), Arg::I32(-1), Arg::F32(1.0));
    let check = |grid, block, args: &[&Arg]| {
        let launch = Launch::new("k", grid, block).args(args.iter().copied().cloned());
        Invocation::new(&bench.kernel, &launch).err().map_or_else(String::new, |it| it.to_string())
    };
    let one = [1; 3];
    assert_eq!(check(one, [128, 1, 1], &[&p, &n, &Arg::Bytes(vec![0; 4])]), "");
    for (message, expected) in [
        (check(one, one, &[&p]), "expected 3 arguments (.u64, .u32, .f32), but got 1"),
        (check(one, one, &[&n, &n, &a]), "`p` is .u64; expected a Buffer, U64 or I64"),
        (check(one, one, &[&p, &a, &a]), "argument 2 is F32(1.0), but parameter `n` is .u32"),
        (check(one, one, &[&p, &n, &n]), "expected F32"),
        (check([1, 0, 1], one, &[&p, &n, &a]), "the grid is (1, 0, 1)"),
        (check(one, [1, 1, 65], &[&p, &n, &a]), "to (1024, 1024, 64)"),
        (check(one, [16, 16, 1], &[&p, &n, &a]), "256 threads; expected at most 128 (`.maxntid`)"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}
