//! The shim's file of routes. It is only parsed, so no address in it is ever used.

use vsockv_shim::config::{Config, ROUTES_MAX};

use super::{check_message, owned};
use crate::Verdict;

pub(super) fn file(text: &[u8]) -> Verdict {
    let routes = match Config::parse(text) {
        Ok(config) => config.routes,
        Err(mistake) => {
            check_message(&mistake.cause);
            let endings = text.iter().filter(|byte| b"\r\n".contains(byte)).count();
            assert!((mistake.line).is_none_or(|line| (1..=endings + 1).contains(&line)));
            return Verdict::Refused;
        }
    };
    assert!((1..=ROUTES_MAX).contains(&routes.len()));
    for (index, (name, route)) in routes.iter().enumerate() {
        // It goes into a label, a path and a line of the log as it is.
        assert!(!name.is_empty() && !name.contains(['"', '\\', '/', '?', '%']));
        assert!(name.bytes().all(|byte| byte.is_ascii_graphic()));
        for (other_name, other) in &routes[..index] {
            assert!(name != other_name && route.upstream != other.upstream);
            assert!(route.directory.is_none() || route.directory != other.directory);
        }
    }
    Verdict::Accepted
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    owned(&[
        "route a\nlisten unix:a\nupstream unix:b\ndir d\nroute b\nlisten unix:c\nupstream unix:d\ndir e",
        "\u{feff}metrics tcp:[::1]:9379 # Remark\r\nlog-format json\rverbose yes\n\
         ROUTE one-1\n\tlisten tcp:localhost:0\n\tupstream hybrid:/a:5\n\tdir '/a b'\n",
        "route x\nlisten unix:x\nupstream unix:y\nlinks 4\nlink-timeout 3\nshutdown-timeout 0\n\
         max-clients 9\nmax-reply-memory 1\nallow-egress localhost:1\naws-credentials \"file:c\"\n",
    ])
}
