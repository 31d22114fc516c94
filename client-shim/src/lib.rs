//! Carries Redis clients to a vsockv server in 32 KiB batches.
