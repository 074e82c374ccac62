# The built-in PTX is what nvcc makes of its source, ptxas accepts what the rewriters write, and
# generated source runs right.
cuda=$(install_nvcc 12.1.105)
export PATH=$cuda/bin:$PATH
workloads/compile.sh --check
cargo test -p warpsim-tests --test rewrite --test divergence -- --ignored
