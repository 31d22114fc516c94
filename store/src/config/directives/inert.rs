//! The directives of features that vsockv lacks. They take only values that promise nothing.

use super::{Directive, Takes};
use crate::config::values::{refuse_if, yes_or_no};

pub(super) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "aclfile",
        form: "\"\"",
        summary: "Confirms that users come only from user directives",
        mutable: false,
        takes: Takes::One,
        set: |_, path| {
            refuse_if(
                !path.is_empty(),
                "an ACL file; move its lines into redis.conf",
            )
        },
        show: |_| String::new(),
    },
    Directive {
        name: "daemonize",
        form: "no",
        summary: "Confirms that the server stays in the foreground",
        mutable: false,
        takes: Takes::One,
        set: |_, text| refuse_if(yes_or_no(text)?, "running in the background"),
        show: |_| "no".into(),
    },
];
