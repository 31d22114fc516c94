//! Counts what crosses a stack's link.

use std::io::{Read, Write};

use anyhow::{Context, Result};
use vsockv_link::MESSAGE_MAX_BYTES;
use vsockv_tests::client::info_field;
use vsockv_tests::{Address, Client, Process};

use crate::sample::ratio;

/// What a shim logs before the address of its metrics.
const SERVING: &str = "/live on ";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    /// The reads and writes at one end.
    pub(crate) crossings: f64,
    /// The writes of both ends.
    pub(crate) writes: f64,
    pub(crate) bytes: f64,
    /// Towards the server and from it. A relay does not tell them apart.
    pub(crate) directions: [Direction; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Direction {
    pub(crate) bytes: f64,
    pub(crate) full_writes: f64,
}

impl Traffic {
    /// Each write of the outer relay goes to the link, or passes on one read from it.
    pub(crate) fn of_relay(writes: f64, bytes: f64) -> Self {
        Self {
            crossings: writes,
            writes,
            bytes,
            ..Self::default()
        }
    }

    /// Each end counts its own writes. `None` if the shim serves no such metrics.
    pub(crate) fn of_shim(shim: &Process, mut client: Client) -> Result<Option<Self>> {
        let Some(line) = shim.log_lines(SERVING)?.pop() else {
            return Ok(None);
        };
        let address: Address = line.rsplit(' ').next().unwrap_or_default().parse()?;
        let (mut socket, mut page) = (address.connect()?, String::new());
        socket.write_all(b"GET /metrics HTTP/1.1\r\nHost: shim\r\n\r\n")?;
        socket.read_to_string(&mut page)?;
        let metric =
            |name| (page.lines()).find_map(|line| line.strip_prefix(name)?.parse::<f64>().ok());
        let (Some(writes), Some(full_writes)) = (
            metric("vsockv_shim_link_writes_total "),
            metric("vsockv_shim_link_full_writes_total "),
        ) else {
            return Ok(None);
        };
        let info = client.query(&["INFO", "link"])?;
        let field = |name| info_field::<f64>(info.text()?, name).context("INFO link");
        let directions = [
            (field("link_bytes_read")?, full_writes),
            (field("link_bytes_written")?, field("link_full_writes")?),
        ];
        Ok(Some(Self {
            crossings: field("link_reads")? + field("link_writes")?,
            writes: writes + field("link_writes")?,
            bytes: directions[0].0 + directions[1].0,
            directions: directions.map(|(bytes, full_writes)| Direction { bytes, full_writes }),
        }))
    }

    /// The growth since `before`, for each of so many operations.
    pub(crate) fn each(self, before: Self, operations: f64) -> Self {
        let each = |now: f64, before: f64| (now - before) / operations;
        Self {
            crossings: each(self.crossings, before.crossings),
            writes: each(self.writes, before.writes),
            bytes: each(self.bytes, before.bytes),
            directions: [0, 1].map(|way| {
                let (now, before) = (self.directions[way], before.directions[way]);
                Direction {
                    bytes: each(now.bytes, before.bytes),
                    full_writes: each(now.full_writes, before.full_writes),
                }
            }),
        }
    }
}

impl Direction {
    /// The percentage of its bytes that full writes carry.
    pub(crate) fn full_percent(self) -> Option<f64> {
        ratio(
            100.0 * self.full_writes * MESSAGE_MAX_BYTES as f64,
            self.bytes,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_direction_has_its_own_share_of_full_writes() {
        let traffic = |inward: (f64, f64), outward| Traffic {
            directions: [inward, outward]
                .map(|(bytes, full_writes)| Direction { bytes, full_writes }),
            ..Traffic::default()
        };
        let before = traffic((100.0, 5.0), (0.0, 0.0));
        let each = traffic((131_172.0, 8.0), (64.0, 0.0)).each(before, 16.0);
        assert_eq!(
            each.directions.map(Direction::full_percent),
            [Some(75.0), Some(0.0)]
        );
    }
}
