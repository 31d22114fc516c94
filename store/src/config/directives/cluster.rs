//! The directives of cluster mode. Only the measured image may set them.

use super::{Directive, Takes};
use crate::config::values::{show_yes_or_no, yes_or_no};

pub(super) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "cluster-enabled",
        form: "yes|no",
        summary: "Makes the server a node of a cluster, placed by the next two or else by its owner",
        mutable: false,
        takes: Takes::One,
        set: |s, text| yes_or_no(text).map(|on| s.cluster.is_enabled = on),
        show: |s| show_yes_or_no(s.cluster.is_enabled),
    },
    Directive {
        name: "cluster-map",
        form: "PATH",
        summary: "Names the file that gives each slot to a node",
        mutable: false,
        takes: Takes::One,
        set: |s, path| {
            s.cluster.map_file = path.into();
            Ok(())
        },
        show: |s| s.cluster.map_file.clone(),
    },
    Directive {
        name: "cluster-myself",
        form: "NAME",
        summary: "Says which node of that map this server is",
        mutable: false,
        takes: Takes::One,
        set: |s, name| {
            s.cluster.membership.name = name.into();
            Ok(())
        },
        show: |s| s.cluster.membership.name.clone(),
    },
];
