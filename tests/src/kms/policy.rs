//! Evaluates a key policy as IAM documents it: a Deny wins, and what no statement allows is denied.
//!
//! Whatever it does not know is an error, so that no part of a policy is passed over.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

const ELEMENTS: [&str; 6] = [
    "Sid",
    "Effect",
    "Principal",
    "Action",
    "Resource",
    "Condition",
];

/// The values of condition keys, by their names.
pub(super) type Facts = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Decision {
    NotAllowed,
    Allowed,
    Denied,
}

pub(super) fn decide(
    policy: &Value,
    principal: &str,
    action: &str,
    facts: &Facts,
) -> Result<Decision> {
    ensure!(policy["Version"] == "2012-10-17", "unknown Version");
    let mut decision = Decision::NotAllowed;
    for statement in policy["Statement"].as_array().context("no Statement")? {
        let mut elements = statement.as_object().context("not a statement")?.keys();
        ensure!(
            elements.all(|it| ELEMENTS.contains(&&it[..])),
            "{statement}"
        );
        ensure!(statement["Resource"] == "*", "unknown Resource");
        let effect = match statement["Effect"].as_str() {
            Some("Allow") => Decision::Allowed,
            Some("Deny") => Decision::Denied,
            other => bail!("unknown Effect {other:?}"),
        };
        let named = &statement["Principal"];
        let is_named = named == "*" || strings(&named["AWS"])?.contains(&principal);
        let covers = |pattern: &&str| match pattern.strip_suffix('*') {
            Some(start) => action.starts_with(start),
            None => action == *pattern,
        };
        let is_covered = strings(&statement["Action"])?.iter().any(covers);
        if holds(&statement["Condition"], facts)? && is_named && is_covered {
            decision = decision.max(effect);
        }
    }
    Ok(decision)
}

fn holds(condition: &Value, facts: &Facts) -> Result<bool> {
    let mut all_hold = true;
    for (operator, tests) in condition.as_object().into_iter().flatten() {
        for (key, values) in tests.as_object().context("not a condition")? {
            let (fact, values) = (facts.get(key).map(String::as_str), strings(values)?);
            let is_listed = fact.is_some_and(|fact| values.contains(&fact));
            let is_like = |value: &&str| fact.is_some_and(|it| it.eq_ignore_ascii_case(value));
            // A negated operator holds for a key that is absent.
            all_hold &= match operator.as_str() {
                "StringEquals" | "Bool" => is_listed,
                "StringNotEquals" => !is_listed,
                "StringEqualsIgnoreCase" => values.iter().any(is_like),
                "StringNotEqualsIgnoreCase" => !values.iter().any(is_like),
                "Null" => values == [fact.is_none().to_string()],
                _ => bail!("unknown operator {operator}"),
            };
        }
    }
    Ok(all_hold)
}

fn strings(value: &Value) -> Result<Vec<&str>> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), |it| it);
    let texts: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
    (texts.filter(|texts| !texts.is_empty())).with_context(|| format!("not strings: {value}"))
}
