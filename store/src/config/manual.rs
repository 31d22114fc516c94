//! Generates the list of directives in docs/configuration.md.

use super::{Directive, Settings};
use crate::manual::{check, header, row};

#[test]
fn the_page_lists_every_directive() {
    let mut text = header(&["Directive", "What it does", "Default", "CONFIG SET"]);
    for directive in Directive::all() {
        let default = match (directive.name, (directive.show)(&Settings::default())) {
            ("listen" | "port" | "bind", _) => "see [Listeners](#listeners)".into(),
            ("attestation", _) => "`nsm` in an enclave, else `off`".into(),
            ("tls-required", _) => "`yes` in an enclave, else `no`".into(),
            ("workers", _) => "one for each processor".into(),
            (_, value) if value.is_empty() => "empty".into(),
            (_, value) => format!("`{value}`"),
        };
        let form = format!("`{} {}`", directive.name, directive.form);
        let mutable = if directive.mutable { "yes" } else { "no" };
        text += &row(&[&form, directive.summary, &default, mutable]);
    }
    check("configuration.md", &text);
}
