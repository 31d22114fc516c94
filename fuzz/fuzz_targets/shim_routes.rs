#![no_main]
vsockv_fuzz::entry_point!();
