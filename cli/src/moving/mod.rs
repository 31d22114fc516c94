//! `vsockv import` and `vsockv export`, which move all keys in and out as RDB.

pub(crate) mod export;
pub(crate) mod import;
pub(crate) mod progress;
mod sum;
mod transfer;
pub(crate) mod wire;
