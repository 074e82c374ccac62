# Device C++ runs as each compiler translates it: optimised, with -G, and for separate linking.
install_debian clang
cargo test -p warpsim-tests --test compiled -- --ignored clang
for release in 12.1.105 13.0.88; do
  cuda=$(install_nvcc "$release")
  PATH=$cuda/bin:$PATH cargo test -p warpsim-tests --test compiled -- --ignored nvcc
done
