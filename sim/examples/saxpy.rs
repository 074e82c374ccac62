//! Runs a kernel from Rust: `cargo run --example saxpy`.

use warpsim_sim::{Arg, Config, Gpu, Launch};

/// `y[i] = a * x[i] + y[i]`, for `i < n`.
const PTX: &str = "
.version 7.8
.target sm_70
.address_size 64
.entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y, .param .u32 n) {
    .reg .pred %p1;
    .reg .b32 %r<5>;
    .reg .f32 %f<4>;
    .reg .b64 %rd<3>;
    mov.u32 %r1, %ctaid.x;
    mov.u32 %r2, %ntid.x;
    mov.u32 %r3, %tid.x;
    mad.lo.u32 %r1, %r1, %r2, %r3;
    ld.param.u32 %r4, [n];
    setp.ge.u32 %p1, %r1, %r4;
    @%p1 bra DONE;
    ld.param.f32 %f1, [a];
    ld.param.u64 %rd1, [x];
    ld.param.u64 %rd2, [y];
    mad.wide.u32 %rd1, %r1, 4, %rd1;
    mad.wide.u32 %rd2, %r1, 4, %rd2;
    ld.global.f32 %f2, [%rd1];
    ld.global.f32 %f3, [%rd2];
    fma.rn.f32 %f3, %f1, %f2, %f3;
    st.global.f32 [%rd2], %f3;
DONE:
    ret;
}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let n = 50_000;
    let mut gpu = Gpu::new(Config::preset("gtx480")?)?;
    let module = gpu.load(warpsim_isa::parse(PTX)?)?;

    let memory = gpu.memory_mut();
    let (x, y) = (memory.allocate("x", 4 * n)?, memory.allocate("y", 4 * n)?);
    memory.write(x, &(0..n).map(|i| i as f32).collect::<Vec<_>>())?;
    memory.write(y, &vec![1.0f32; n])?;

    let args = [2.0f32.into(), Arg::Buffer(x), Arg::Buffer(y), (n as u32).into()];
    let launch = Launch::new("saxpy", [n.div_ceil(256) as u32, 1, 1], [256, 1, 1]).args(args);
    let counters = gpu.launch(&module, &launch)?.counters;

    let result: Vec<f32> = gpu.memory().read(y);
    assert!((0..n).all(|i| result[i] == 2.0 * i as f32 + 1.0));
    println!("cycles             {}", counters.cycles);
    println!("warp instructions  {}", counters.warp_instructions);
    println!("SIMD efficiency    {:.4}", counters.simd_efficiency());
    println!("DRAM sectors read  {}", counters.dram_read_sectors);
    Ok(())
}

#[test]
fn it_computes_saxpy() {
    main().unwrap();
}
