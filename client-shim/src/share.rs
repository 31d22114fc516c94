//! Divides a process's descriptors among its routes. There is no I/O here.
//!
//! Whatever its clients and its server do, a route opens no more than its share, so the others can
//! still accept a client, dial a link and open a file.

use crate::Options;

/// Each link has a thread.
pub(crate) const LINKS_MAX: u16 = 256;
/// Clients that are being told that there is no room.
const REFUSALS_MAX: usize = 1024;

/// The standard streams, two runtimes, and the listener for metrics with its 64 connections.
const PROCESS_DESCRIPTORS: usize = 96;
/// Two runtimes, the listener, the service link, its 32 pipes, and their files and connections.
const ROUTE_DESCRIPTORS: usize = 72;
/// A runtime, a socket, and a lookup of the server's name.
const LINK_DESCRIPTORS: usize = 8;
/// With this a route has four links and 22 clients.
const SHARE_MIN_DESCRIPTORS: usize = 144;

/// The most that one shim holds at once, and what its process does for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Share {
    pub(crate) clients: usize,
    pub(crate) refusals: usize,
    pub(crate) links: u16,
    /// Some listener serves its metrics.
    pub(crate) is_watched: bool,
}

impl Share {
    /// For a shim that has the process to itself.
    pub(crate) fn whole(options: &Options) -> Self {
        Self {
            clients: options.max_clients,
            refusals: REFUSALS_MAX,
            links: LINKS_MAX,
            is_watched: options.metrics.is_some(),
        }
    }

    /// Cuts `shares` down until they fit `limit` together. All get alike, but what one does not
    /// need goes to the others. The error is the least limit that would do.
    pub(crate) fn fit(shares: &mut [Self], limit: usize) -> Result<(), usize> {
        let least = PROCESS_DESCRIPTORS + shares.len() * SHARE_MIN_DESCRIPTORS;
        if limit < least {
            return Err(least);
        }
        let mut left = limit - PROCESS_DESCRIPTORS;
        let mut by_need: Vec<_> = shares.iter_mut().collect();
        by_need.sort_by_key(|share| std::cmp::Reverse(share.descriptors()));
        while let Some(share) = by_need.pop() {
            share.cut_to(left / (by_need.len() + 1));
            left -= share.descriptors();
        }
        Ok(())
    }

    fn descriptors(&self) -> usize {
        self.overhead().saturating_add(self.clients)
    }

    fn overhead(&self) -> usize {
        ROUTE_DESCRIPTORS + usize::from(self.links) * LINK_DESCRIPTORS + self.refusals
    }

    /// Links get up to a quarter, refusals an eighth, and clients the rest.
    fn cut_to(&mut self, descriptors: usize) {
        if self.descriptors() > descriptors {
            let links = u16::try_from(descriptors / 4 / LINK_DESCRIPTORS).unwrap_or(u16::MAX);
            self.links = self.links.min(links);
            self.refusals = self.refusals.min(descriptors / 8);
            self.clients = self.clients.min(descriptors - self.overhead());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanting(clients: usize) -> Share {
        Share {
            clients,
            refusals: REFUSALS_MAX,
            links: LINKS_MAX,
            is_watched: false,
        }
    }

    #[test]
    fn shares_fit_every_limit_and_each_can_serve() {
        let wanted = [usize::MAX, 1, 16_384, 300].map(wanting);
        assert_eq!(Share::fit(&mut wanted.clone(), 671), Err(672));
        for limit in (672..30_000).chain([1 << 20, usize::MAX]) {
            let mut shares = wanted;
            Share::fit(&mut shares, limit).unwrap();
            let used: usize = shares.iter().map(Share::descriptors).sum();
            assert!(used <= limit - PROCESS_DESCRIPTORS, "{limit}");
            for (share, wanted) in shares.iter().zip(wanted) {
                assert!(share.links >= 4 && share.refusals >= 16, "{limit}");
                assert!(share.clients >= wanted.clients.min(22), "{limit}");
            }
        }
    }

    #[test]
    fn what_one_does_not_need_goes_to_the_other() {
        let mut shares = [wanting(100_000), wanting(100)];
        Share::fit(&mut shares, 65_536).unwrap();
        assert_eq!(shares, [wanting(59_052), wanting(100)]);
    }
}
