//! The instructions that involve memory, other lanes or calls, against the interpreter.

use warpsim_sim::{Options, VectorPath};
use warpsim_tests::forms::expand;
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{Case, HEADER, Random, config, functional};

const ROW_BYTES: usize = 64;

/// A kernel around `body`. A thread has a row of random global memory at `%global`, and copies of
/// its first 16 bytes at `%shared` and `%local`; `%const` points into a table. The registers `%r0`
/// to `%r3`, `%h0` to `%h3`, `%d0` to `%d3` and `%p` start random. All of that is output.
fn case(functions: &str, body: &str, threads: u32) -> Case {
    let mut random = Random::new(body.bytes().map(u64::from).sum());
    let table = format!("{:?}", random.bytes(64)).replace('[', "{").replace(']', "}");
    let ptx = format!(
        "{HEADER}.const .align 16 .b8 table[64] = {table};
        {functions}
        .entry test(.param .u64 rows, .param .u64 results) {{
        .shared .align 16 .b8 block[{}];
        .local .align 16 .b8 frame[16];
        .reg .pred %p, %q; .reg .b16 %h<4>; .reg .b32 %t, %i, %r<4>;
        .reg .b64 %d<4>, %global, %shared, %local, %const, %generic, %out;
        mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, {threads}, %t;
        ld.param.u64 %global, [rows]; mad.wide.u32 %global, %i, {ROW_BYTES}, %global;
        ld.param.u64 %out, [results]; mad.wide.u32 %out, %i, 96, %out;
        mov.u64 %shared, block; mad.wide.u32 %shared, %t, 16, %shared;
        mov.u64 %local, frame;
        mov.u64 %const, table; and.b32 %i, %t, 3; mad.wide.u32 %const, %i, 16, %const;
        ld.global.v2.b64 {{%d0, %d1}}, [%global];
        st.shared.v2.b64 [%shared], {{%d0, %d1}}; st.local.v2.b64 [%local], {{%d0, %d1}};
        ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%global+16];
        ld.global.v4.b16 {{%h0, %h1, %h2, %h3}}, [%global+24];
        ld.global.v2.b64 {{%d0, %d1}}, [%global+32]; ld.global.v2.b64 {{%d2, %d3}}, [%global+48];
        setp.lt.s64 %p, %d3, 0;
        {body}
        st.global.v4.b32 [%out], {{%r0, %r1, %r2, %r3}};
        st.global.v2.b64 [%out+16], {{%d0, %d1}}; st.global.v2.b64 [%out+32], {{%d2, %d3}};
        ld.shared.v2.b64 {{%d0, %d1}}, [%shared]; st.global.v2.b64 [%out+48], {{%d0, %d1}};
        ld.local.v2.b64 {{%d0, %d1}}, [%local]; st.global.v2.b64 [%out+64], {{%d0, %d1}};
        st.global.v4.b16 [%out+80], {{%h0, %h1, %h2, %h3}};
        selp.b32 %t, 1, 0, %p; st.global.b32 [%out+88], %t;
        ret;
        }}",
        16 * threads
    );
    let all = 2 * threads as usize;
    Case::new(ptx, 2, threads, vec![random.bytes(all * ROW_BYTES), vec![0; all * 96]])
}

fn check_cases(cases: impl IntoIterator<Item = Case>) {
    let config = config("gtx480", &["sm.count=2", "dram.channels=1"]);
    for case in cases {
        let expected = interpret(&case);
        let runs = VectorPath::available().into_iter().map(functional).chain([Options::default()]);
        for options in runs {
            let what = format!("{options:?}");
            let got = case.simulate(&config, options);
            case.assert_same_buffers(&what, &got.buffers, &expected.buffers);
            assert_eq!(got.stats.counters.thread_instructions, expected.thread_instructions);
        }
    }
}

/// Checks each body that `patterns` stand for. `<` and `>` are the braces of a vector, and `\` is a
/// comma within alternatives.
fn check(threads: u32, patterns: &[&str]) {
    let bodies = patterns.iter().flat_map(|pattern| expand(pattern));
    let spell = |body: String| body.replace('<', "{").replace('>', "}").replace('\\', ",");
    check_cases(bodies.map(|body| case("", &spell(body), threads)));
}

/// `access` once for each space, named and generic, with `.SPACE` and `ADDRESS` filled in.
fn check_in(spaces: &[&str], access: &str) {
    for space in spaces {
        let named = access.replace("SPACE", space).replace("ADDRESS", &format!("%{space}"));
        let generic = access.replace(".SPACE", "").replace("ADDRESS", "%generic");
        check(40, &[&named, &format!("cvta.{space}.u64 %generic, %{space}; {generic}")]);
    }
}

#[test]
fn loads_of_every_type_in_every_space() {
    let forms = r"{{b,u,s}8 %h0,{u,s}{8,16} %r0,{u,s}{8,16,32} %d0,{u,s,f}32 %r0,{b,f}64 %d0,v2.s8 <%h1\%h0>,v4.{u,s}{8,16,32} <%r3\%r0\%r1\%r2>,v2.{s32,b64} <%d1\%d0>,v2.u32 <_\%r1>}";
    let spaces = ["global", "shared", "local", "const"];
    check_in(&spaces, &format!("@%p ld.SPACE.{forms}, [ADDRESS];"));
    check_in(&spaces, "ld.SPACE.{s8 %r0\\ [ADDRESS+7],u16 %r0\\ [ADDRESS+14]};");
}

#[test]
fn stores_of_every_type_in_every_space() {
    let forms = r"{u8 [ADDRESS+5]\ {%h0,%r0,%d0,-3},s16 [ADDRESS+6]\ {%h0,%d0},b32 [ADDRESS+12]\ {%r0,%d0},f32 [ADDRESS]\ {%r0,1.5},u64 [ADDRESS+8]\ {%d0,-2},v4.b{8,16,32} [ADDRESS]\ <%r2\%r0\7\%r0>,v2.b{32,64} [ADDRESS]\ <%d1\%d0>}";
    check_in(&["global", "shared", "local"], &format!("@%p st.SPACE.{forms};"));
}

#[test]
fn cache_operators_and_orderings_move_the_same_data() {
    check(
        40,
        &[
            "{ld.global{.ca,.cg,.cs,.lu,.cv,.nc},ld{.volatile,.acquire.gpu}.global}.u32 %r0, [%global+4];",
            "{st.global{.wb,.cg,.cs,.wt},st{.volatile,.release.sys}.global}.u32 [%global+4], %r0;
             {,membar.gl;,fence.sc.cta;} ld.global.u32 %r1, [%global+4];",
            "ld.param.u64 %generic, [rows]; ldu.global.u32 %r0, [%generic+4];",
        ],
    );
}

#[test]
fn addresses_of_every_kind() {
    check(
        40,
        &[
            "ld{.const,}.u32 %r0, [table+20];",
            "st{.local,}.u32 [frame+4], %r0;",
            "st.local.u8 frame[3], %r0;",
            "mov.u64 %generic, table+32; ld.const.u32 %r0, [%generic+-8];",
            "cvt.u32.u64 %i, %shared; st.shared.u32 [%i+4], %r0;",
            "mov.u32 %i, block; mad.lo.u32 %i, %t, 16, %i; ld.shared.u32 %r0, [%i+8];",
            "mov.u64 %d0, %global; ld.global.v2.u64 <%d0, %d1>, [%d0];",
            "cvta.shared.u64 %generic, %shared; cvta.to.shared.u64 %shared, %generic;",
            "cvta.local.u64 %generic, frame; cvta.to.local.u64 %local, %generic;",
            "mov.u64 %generic, results; ld.param.u64 %out, [%generic];
             mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, 40, %t; mad.wide.u32 %out, %i, 96, %out;",
            "cvta.{global.u64 %generic\\ %global,local.u64 %generic\\ %local};
             @%p cvta.{shared.u64 %generic\\ %shared,const.u64 %generic\\ %const};
             isspacep.{global,shared,local,const} %p, %generic; ld.u32 %r0, [%generic];",
        ],
    );
}

#[test]
fn atomics_of_every_kind() {
    let spaces = ["global", "shared"];
    let word = "{add.{u,s}32,{min,max}.{u,s}32,{inc,dec}.u32,{and,or,xor}.b32}";
    let long = "{add.u64,{min,max}.{u,s}64,{and,or,xor,exch}.b64}";
    check_in(&spaces, &format!("@%p atom.SPACE.{{{word},exch.b32}} %r0, [ADDRESS+4], %r0;"));
    check_in(&spaces, &format!("@%p red.SPACE.{word} [ADDRESS+4], %r0;"));
    check_in(&spaces, &format!("@%p atom.SPACE.{long} %d0, [ADDRESS+8], %d1;"));
    for (bits, r) in [(16, "%h"), (32, "%r"), (64, "%d")] {
        let swap = format!("atom.SPACE.cas.b{bits} {r}2, [ADDRESS+8], {r}0, {r}1;");
        check_in(&spaces, &format!("@%p ld.SPACE.b{bits} {r}0, [ADDRESS+8]; {swap}"));
    }
    for (ty, r) in [("f32", "%r"), ("f64", "%d")] {
        let numbers = format!("cvt.rn.{ty}.s32 {r}0, %r2; cvt.rn.{ty}.s32 {r}1, %r3;");
        let add =
            format!("st.SPACE.{ty} [ADDRESS], {r}0; atom.SPACE.add.{ty} {r}0, [ADDRESS], {r}1;");
        check_in(&spaces, &format!("{numbers} {add}"));
    }
    check_in(&spaces, "@%p atom.SPACE.add.noftz.{f16,bf16} %h0, [ADDRESS+6], %h1;");
    check_in(&spaces, "atom.SPACE.add.noftz.{f16x2,bf16x2} %r0, [ADDRESS+4], %r1;");
    let subnormal = "shr.u32 %r0, %r0, 8; shr.u32 %r1, %r1, 9; st.SPACE.b32 [ADDRESS], %r0;";
    check_in(&spaces, &format!("{subnormal} red.SPACE.add.f32 [ADDRESS], %r1;"));
    let small = "and.b32 %r0, %r0, 3; and.b32 %r1, %r1, 3; st.SPACE.u32 [ADDRESS], %r0;";
    check_in(&spaces, &format!("{small} atom.SPACE.{{inc,dec}}.u32 %r0, [ADDRESS], %r1;"));
}

#[test]
fn votes_in_whole_and_partial_warps() {
    let condition = "setp.lt.{u32 %q\\ %t\\ {0,1,32,99},s32 %q\\ %r1\\ 0};";
    let vote = "vote.sync.{{all,any,uni}.pred %p,ballot.b32 %r0}, {%q,!%q}, -1;";
    check(45, &[&format!("{condition} {vote}"), "activemask.b32 %r0; bar.warp.sync %r0;"]);
    check(45, &["vote.{any.pred %p,ballot.b32 %r0}, %p;"]);
    // Only some lanes vote, and the two halves of a warp vote apart.
    check(
        64,
        &[
            "vote.sync.ballot.b32 %i, %p, -1; setp.lt.s32 %q, %r1, 0;
             @%p vote.sync.{ballot.b32 %r0,all.pred %p}, %q, %i;",
            "and.b32 %i, %t, 16; shl.b32 %i, 0xffff, %i; vote.sync.ballot.b32 %r0, %p, %i;",
        ],
    );
}

#[test]
fn matches_and_reductions_in_any_group() {
    let keys = "and.b32 %r2, %r2, {0,3}; cvt.u64.u32 %d1, %r2; shl.b64 %d1, %d1, 40;";
    let members = "{mov.b32 %i\\ -1; setp.eq.u32 %q\\ 0\\ 0,vote.sync.ballot.b32 %i\\ %p\\ -1; mov.pred %q\\ %p,\
        and.b32 %i\\ %t\\ 24; shl.b32 %i\\ 0xff\\ %i; mov.pred %q\\ 1};";
    let matching =
        "match.{any.sync.b32 %r0\\ %r2,any.sync.b64 %r0\\ %d1,all.sync.b64 %r0|%p\\ %d1}";
    let reduction = "redux.sync.{add.u32,{min,max}.{u,s}32,{and,or,xor}.b32} %r1, %r1";
    check(
        45,
        &[
            &format!("{keys} {members} @%q {matching}, %i;"),
            &format!("{members} @%q {reduction}, %i;"),
        ],
    );
}

#[test]
fn shuffles_with_every_mode_and_width() {
    check(
        64,
        &[
            "shfl.sync.{up,down,bfly,idx}.b32 {%r0|%p,%r1}, %r1, {3,%r2}, {0,31,0x181f,0x1000,%r3}, -1;",
            "shfl.{up,down,bfly,idx}.b32 %r2|%p, %r1, %r2, %r3;",
            "and.b32 %i, %t, 1; setp.eq.u32 %q, %i, 0;
             @%q shfl.sync.{down,bfly}.b32 %r0|%p, %r0, 6, 31, 0x55555555;",
        ],
    );
}

#[test]
fn special_registers() {
    let registers = "%{{tid,ntid,ctaid,nctaid}.{x,y,z},laneid,lanemask_{eq,lt,le,gt,ge}}";
    check(45, &[&format!("@%p mov.u32 %r0, {registers}; cvt.u64.u32 %d0, %tid.x;")]);
    check(45, &["mov.u16 %h0, %tid.x; mov.u32 %r0, %dynamic_smem_size;"]);
}

#[test]
fn calls_with_registers_and_constants() {
    let functions = "
        .func (.reg .b32 sum) add(.reg .b32 a, .reg .b64 b) {
            .reg .b32 low; cvt.u32.u64 low, b; add.u32 sum, a, low; add.u32 a, a, 1; ret; }
        .func (.param .b32 twice) double(.param .b32 a) {
            .reg .b32 x; ld.param.b32 x, [a]; call (x), add, (x, 9); st.param.b32 [twice], x; ret; }
        .func nothing() { ret; }";
    let bodies = [
        "@%p call (%r0), add, (%r1, %d0);",
        "call (%r0), add, (%r0, -5); call (%r1), add, (%r0, %d1);",
        "@%p call (%r0), double, (%r1); call (%r2), double, (7);",
        "@%p call nothing; call.uni nothing, ();",
    ];
    check_cases(bodies.map(|body| case(functions, body, 40)));
}

#[test]
fn initialisers_hold_numbers_and_addresses() {
    let variables = "
        .global .s16 grid[2][3] = {{-1, 2}, {3}};
        .global .f64 half = 0.5;
        .const .u64 pointers[] = {generic(grid)+6, half, generic(table)+4, table};";
    let body = "
        ld.const.u64 %generic, [pointers]; ld.s16 %r0, [%generic]; ld.s16 %r1, [%generic+-6];
        ld.const.u64 %generic, [pointers+8]; ld.global.f64 %d0, [%generic];
        ld.const.u64 %generic, [pointers+16]; ld.u32 %r2, [%generic];
        ld.const.u64 %generic, [pointers+24]; ld.const.u32 %r3, [%generic];";
    check_cases([case(variables, body, 3)]);
}
