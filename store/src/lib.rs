//! The RESP protocol, keyspace and commands of vsockv, without I/O.
