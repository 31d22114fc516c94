//! The vsockv command-line tool.

fn main() {}
