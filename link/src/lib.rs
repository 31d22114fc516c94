//! Addresses, sockets and the batch framing of vsockv.
