//! Microbenchmarks of the parser, the framing and the keyspace.
