//! Each target's body and seeds.

mod attestation;
mod cache;
mod cluster;
mod commands;
mod configuration;
mod kms;
mod link;
mod lua;
mod rdb;
mod replies;
mod requests;
mod routes;
mod volume;

use crate::{Target, Verdict};

/// Every target.
#[rustfmt::skip]
pub const TARGETS: &[Target] = &[
    target("acl_rules", configuration::rules, configuration::rule_seeds, 300),
    target("addresses", link::address, link::address_seeds, 2000),
    target("attestation_chains", attestation::chain, attestation::chain_seeds, 200),
    target("attestation_documents", attestation::document, attestation::document_seeds, 500),
    target("attestation_policies", attestation::policy, attestation::policy_seeds, 1000),
    target("cache_bytes", cache::bytes, cache::byte_seeds, 1000),
    target("cache_reads", cache::reads_stay_true, commands::seeds, 100),
    target("cluster_maps", cluster::map, cluster::map_seeds, 300),
    target("cluster_memberships", cluster::membership, cluster::membership_seeds, 300),
    target("commands", commands::on_data, commands::seeds, 100),
    target("configuration", configuration::file, configuration::file_seeds, 300),
    target("kms_credentials", kms::credentials, kms::credential_seeds, 2000),
    target("kms_envelopes", kms::envelope, kms::envelope_seeds, 2000),
    target("kms_responses", kms::response, kms::response_seeds, 2000),
    target("link_batches", link::batches, link::batch_seeds, 500),
    target("link_frames", link::frames, link::frame_seeds, 500),
    target("link_prefaces", link::preface, link::preface_seeds, 2000),
    target("link_storage", volume::message, volume::seeds, 2000),
    target("lua_json", lua::json, lua::json_seeds, 500),
    target("lua_msgpack", lua::msgpack, lua::msgpack_seeds, 500),
    target("lua_patterns", lua::patterns, lua::pattern_seeds, 500),
    target("lua_scripts", lua::script, lua::script_seeds, 200),
    target("lua_struct", lua::records, lua::record_seeds, 500),
    target("rdb_files", rdb::file, rdb::file_seeds, 2000),
    target("rdb_values", rdb::value, rdb::value_seeds, 500),
    target("replies", replies::body, replies::seeds, 1000),
    target("requests", requests::body, requests::seeds, 200),
    target("secret_files", attestation::secret, attestation::secret_seeds, 2000),
    target("sessions", commands::in_sessions, commands::seeds, 100),
    target("shim_routes", routes::file, routes::seeds, 1000),
];

const fn target(
    name: &'static str,
    body: fn(&[u8]) -> Verdict,
    seeds: fn() -> Vec<Vec<u8>>,
    rounds: usize,
) -> Target {
    Target {
        name,
        body,
        seeds,
        rounds,
    }
}

fn owned(seeds: &[impl AsRef<[u8]>]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_ref().into()).collect()
}

/// A message that a person reads in a log or a terminal, where the input must not add a line.
fn check_message(error: &impl ToString) {
    let message = error.to_string();
    assert!(!message.contains(['\n', '\r', '\x1b']), "{message:?}");
}
