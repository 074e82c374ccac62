# Format, lints, and the tests that need Rust alone.
cargo fmt --all --check
cargo clippy --workspace --all-targets -- -D warnings
cargo test --workspace
# Vector paths can differ only once they are optimised.
cargo test --release -p warpsim-sim --lib exec::
