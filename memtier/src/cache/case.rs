//! The loads under which a tunnel's cache is measured.

use clap::ValueEnum;

/// For each write, so that 95% of the requests are reads.
const READS_PER_WRITE: u64 = 19;
const ZIPF: &str = "--key-pattern Z:Z --key-zipf-exp 0.99";
const UNIFORM: &str = "--key-pattern R:R";
/// What memtier puts before the number of a key.
const KEY_PREFIX: &str = "memtier-";
pub(crate) const VALUE: [u8; 32] = [b'x'; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Case {
    /// Zipf's law with exponent 0.99, a cache that holds every key, and no other writer
    Zipf,
    /// Every key alike, and a cache that holds them all
    Uniform,
    /// Every key alike, and a cache far smaller than they are
    Overflowing,
    /// As zipf, with the clients shared among four tunnels, which all write the same keys
    Writers,
}

impl Case {
    pub(crate) fn tunnels(self) -> u64 {
        if self == Self::Writers { 4 } else { 1 }
    }

    /// The `--cache` of each tunnel, in Redis's units.
    pub(crate) fn cache_size(self, keys: u64) -> String {
        let bytes_per_key = if self == Self::Overflowing { 10 } else { 1000 };
        format!("{}k", (keys * bytes_per_key).div_ceil(1000))
    }

    /// The flags of the memtier in front of each tunnel.
    pub(crate) fn flags(self, keys: u64, clients: u64) -> String {
        let pattern = match self {
            Self::Zipf | Self::Writers => ZIPF,
            Self::Uniform | Self::Overflowing => UNIFORM,
        };
        format!(
            "-c {} --ratio 1:{READS_PER_WRITE} -d {} {pattern} --key-minimum 1 --key-maximum {keys}",
            clients.div_ceil(self.tunnels()),
            VALUE.len(),
        )
    }

    /// In the long run, the share of the keys that somebody has written since one tunnel last read
    /// them. Reads and writes draw their keys alike, so it is the same for hot keys and cold ones.
    pub(crate) fn written_share(self) -> f64 {
        let writes = self.tunnels() as f64;
        writes / (writes + READS_PER_WRITE as f64)
    }
}

/// The keys are numbered from one.
pub(crate) fn key(index: u64) -> String {
    format!("{KEY_PREFIX}{}", index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_writers_share_the_clients_and_spoil_more_keys() {
        assert!(Case::Zipf.flags(500, 200).starts_with("-c 200 "));
        assert!(Case::Writers.flags(500, 200).starts_with("-c 50 "));
        assert_eq!(Case::Zipf.written_share(), 0.05);
        assert_eq!(Case::Writers.written_share(), 4.0 / 23.0);
    }
}
