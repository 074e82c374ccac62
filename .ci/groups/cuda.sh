# CUDA programs, built by nvcc 12 and 13, run under `warpsim exec`.
install_debian g++ make
old=$(install_nvcc 12.1.105)
new=$(install_nvcc 13.0.88)
cargo build -p warpsim
warpsim=${CARGO_TARGET_DIR:-target}/debug/warpsim
tests/cuda/run.sh "$warpsim" "$old" &
status=0
tests/cuda/run.sh "$warpsim" "$new" || status=$?
wait $!
((status == 0))
