//! End-to-end benchmarks of vsockv against Redis and Valkey.

fn main() {}
