# The built-in PTX is what nvcc makes of its source, and ptxas accepts what the rewriters write.
cuda=$(install_nvcc 12.1.105)
export PATH=$cuda/bin:$PATH
workloads/compile.sh --check
cargo test -p warpsim-tests --test rewrite -- --ignored
