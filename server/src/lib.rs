//! A Redis-compatible in-memory server that listens on AF_VSOCK.
