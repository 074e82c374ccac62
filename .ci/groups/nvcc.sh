# The built-in PTX is what nvcc makes of its source, ptxas accepts what the rewriters write and makes code like
# the lowering's, generated source runs right, and every command takes a whole program.
cuda=$(install_nvcc 12.1.105)
disassembler=$(install_conda nvdisasm-12 "cuda-nvdisasm=12.*")
export PATH=$cuda/bin:$disassembler/bin:$PATH
workloads/compile.sh --check
cargo test -p warpsim-tests --test rewrite --test divergence --test modern -- --ignored
install_debian g++
cargo build -p warpsim
toolkit=("$cuda"/targets/*-linux)
NVCC_APPEND_FLAGS="-I${toolkit[0]}/include -L${toolkit[0]}/lib" \
  tests/programs/run.sh "${CARGO_TARGET_DIR:-target}/debug/warpsim"
