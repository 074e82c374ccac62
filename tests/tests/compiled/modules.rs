//! Linking, what is refused only when needed, and source lines.

use warpsim_isa::{parse, parse_lenient, print};
use warpsim_sim::{Error, Launch};
use warpsim_tests::{Case, HEADER};

use crate::{fault, gpu};

fn launch(kernel: &str) -> Launch {
    Launch::new(kernel, [1; 3], [1; 3])
}

#[test]
fn units_share_what_is_visible_and_keep_the_rest() {
    let add = |variable| {
        format!("{{ .reg .b32 x; ld.global.u32 x, [{variable}]; red.global.add.u32 [total], x; }}")
    };
    let (own, shared) = (add("own"), add("shared"));
    let text = format!(
        "{HEADER}.extern .global .u32 total; .weak .global .u32 shared = 1; .global .u32 own = 10;
        .extern .func far(); .weak .func either() {shared} .func private() {own}
        .func other_name(); .alias other_name, private;
        .visible .entry k() {{ call far; call either; call other_name; }}
        {HEADER}.visible .global .u32 total = 5000; .weak .global .u32 shared = 1;
        .global .u32 own = 200; .weak .func either() {shared} .func private() {own}
        .visible .func far() {{ call private; call either; }}"
    );
    for text in [print(&parse(&text).unwrap()), text.clone()] {
        let mut gpu = gpu(true);
        let module = gpu.load(parse(&text).unwrap()).unwrap();
        gpu.launch(&module, &launch("k")).unwrap();
        assert_eq!(gpu.memory().read::<u32>(module.symbol("total").unwrap()), [5212]);
    }
    let twice = format!("{text}{HEADER}.visible .func far() {{}}");
    assert!(parse(&twice).unwrap_err().message.contains("`far` is defined twice"));
}

#[test]
fn what_cannot_be_read_stops_only_what_needs_it() {
    let text = format!(
        "{HEADER}.global .texref old; .global .u32 out;
        .extern .global .u32 absent; .global .u64 points = absent;
        .func broken() {{ {{ .local .u32 x; frobnicate x; }} }}
        .entry clustered() .explicitcluster {{ ret; }}
        .entry by_name(.param .texref t) {{ ret; }}
        .entry samples() {{ .reg .b64 x; mov.u64 x, old; }}
        .global .u32 odd[2] = {{1, nothing}};
        .entry reads() {{ .reg .b32 x; ld.global.u32 x, [odd]; }}
        .entry follows() {{ .reg .b64 x; ld.global.u64 x, [points]; }}
        .entry calls() {{ call broken; }}
        .entry fine() {{ .reg .pred p; mov.pred p, 0; @p call broken; st.global.u32 [out], 7; }}"
    );
    assert!(parse(&text).is_err());
    let mut gpu = gpu(true);
    let module = gpu.load(parse_lenient(&text).unwrap()).unwrap();
    gpu.launch(&module, &launch("fine")).unwrap();
    assert_eq!(gpu.memory().read::<u32>(module.symbol("out").unwrap()), [7]);
    for (kernel, at, cause) in [
        ("clustered", 7, "`.explicitcluster`"),
        ("by_name", 8, "`.texref`"),
        ("samples", 9, "`old` (line 4: `.texref`)"),
        ("reads", 10, "unknown name `nothing`"),
        ("follows", 5, "external variable `absent`"),
        ("calls", 6, "`frobnicate`"),
    ] {
        let error = gpu.launch(&module, &launch(kernel)).unwrap_err();
        let is_named = matches!(&error, Error::Unsupported { line, what } if *line == at && what.contains(cause));
        assert!(is_named, "{kernel}: {error}");
    }
    assert!(parse_lenient(&format!("{HEADER}.entry k() {{ frobnicate;")).is_err());
}

#[test]
fn a_variable_can_live_in_the_callers_buffer() {
    let text = format!(
        "{HEADER}.global .attribute(.managed) .u32 count = 40;
        .entry k() {{ red.global.add.u32 [count], 1; }}"
    );
    let (mut gpu, module) = (gpu(false), parse(&text).unwrap());
    assert!(parse(&print(&module)).unwrap().variables[0].managed);
    let buffer = gpu.memory_mut().lend("count", 0x7F12_0000_0000, Vec::leak(vec![9; 4])).unwrap();
    for initialise in [true, false] {
        let loaded = gpu.load_with(module.clone(), &[("count", buffer)], initialise).unwrap();
        gpu.launch(&loaded, &launch("k")).unwrap();
    }
    assert_eq!(gpu.memory().read::<u32>(buffer), [42]);
    assert!(gpu.load_with(module, &[("cuont", buffer)], true).is_err());
}

#[test]
fn parameters_have_generic_addresses() {
    let function = ".func (.param .b32 out) sum(.param .align 4 .b8 pair[8]) {
        .reg .pred p; .reg .b32 n, x; .reg .b64 at; .param .align 4 .b8 next[8];
        cvta.param.u64 at, pair; ld.u32 n, [at]; setp.eq.u32 p, n, 0; st.param.b32 [out], 0; @p ret;
        sub.u32 n, n, 1; st.param.v2.b32 [next], {n, n}; call (x), sum, (next);
        ld.u32 n, [at+4]; add.u32 x, x, n; st.param.b32 [out], x; }";
    let body = ".param .align 4 .b8 pair[8]; cvta.param.u64 %rd2, data; ld.u64 %rd3, [%rd2];
        isspacep.param %p0, %rd2; isspacep.global %p1, %rd2; and.pred %p0, %p0, %p1;
        st.param.v2.b32 [pair], {%r0, 100}; call (%r1), sum, (pair);
        mad.wide.u32 %rd3, %r0, 4, %rd3; @%p0 st.u32 [%rd3], %r1;";
    let run = Case::kernel_after(function, 1, 5, body).run_on(&mut gpu(false)).unwrap();
    assert_eq!(run.words()[..5], [0, 100, 101, 103, 106]);
}

#[test]
fn faults_and_profiles_name_the_source() {
    let body = |offset| {
        format!(
            ".loc 1 31 3
            .loc 2 8 1, function_name A, inlined_at 1 31 3
            .loc 2 4 1, function_name B, inlined_at 2 8 1
            ld.global.u32 %r1, [%rd0+{offset}];
            .loc 1 0 0"
        )
    };
    let files = ".file 1 \"main.cu\" .file 2 \"util.h\"";
    let case = |offset| Case::kernel_after(files, 1, 1, &body(offset));
    let last = "  from util.h:4, inlined at util.h:8, inlined at main.cu:31";
    assert_eq!(fault(&case(2)).message.lines().last(), Some(last));
    let lines = case(0).run_on(&mut gpu(true)).unwrap().stats.lines;
    let sources: Vec<_> = lines.iter().filter_map(|line| line.source.as_ref()).collect();
    let outer = [("util.h", 8), ("main.cu", 31)]
        .map(|(file, line)| serde_json::json!({"file": file, "line": line}));
    let expected = serde_json::json!([{"file": "util.h", "line": 4, "inlined_at": outer}]);
    assert_eq!(serde_json::to_value(sources).unwrap(), expected);
}
