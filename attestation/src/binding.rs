//! What a server puts in a document's `user_data`, to tie it to one TLS session of one boot.

use aws_lc_rs::digest::{SHA256, digest};
use ciborium::Value;

use crate::FormatError;
use crate::cbor::{self, Fields, unexpected};

/// The label of the TLS exporter, which is taken without a context and has 32 bytes.
pub const EXPORTER_LABEL: &[u8] = b"EXPORTER-vsockv-attestation-v1";

/// The key that marks a map as a binding, and holds its version.
pub(crate) const VERSION_KEY: &str = "vsockv";
/// New keys leave the version alone. It changes when an old verifier must refuse.
const VERSION: u64 = 1;

/// A server's statement about itself and one TLS session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// Random, and the same until the server stops.
    pub boot_id: [u8; 16],
    /// The session's keying material under [`EXPORTER_LABEL`].
    pub exporter: [u8; 32],
    /// The SHA-256 of the server's certificate.
    pub leaf_sha256: [u8; 32],
    /// The SHA-256 of the CA certificate that signed it.
    pub ca_sha256: [u8; 32],
    /// Whether the image says `insecure-enclave yes`.
    pub insecure: bool,
    /// Whether it is a node of a cluster, and which.
    pub role: Role,
}

/// What a server is in a cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Cluster mode is off.
    Standalone,
    /// It waits for its owner to place it, or for its data.
    Unplaced,
    /// It has a place.
    Node(Place),
}

/// A node's place in its cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// Its name in the maps.
    pub name: String,
    /// The SHA-256 of its slot map's canonical text.
    pub map_sha256: [u8; 32],
    /// That of the next map, while slots are moved.
    pub next_map_sha256: Option<[u8; 32]>,
}

impl Place {
    /// See the fields.
    pub fn new(name: &str, map_sha256: [u8; 32], next_map_sha256: Option<[u8; 32]>) -> Self {
        Self {
            name: name.into(),
            map_sha256,
            next_map_sha256,
        }
    }
}

impl Role {
    fn entries(&self) -> Vec<(&'static str, Value)> {
        let mut entries =
            Vec::from_iter((*self != Self::Standalone).then(|| ("cluster", true.into())));
        if let Self::Node(place) = self {
            entries.push(("node", place.name.as_str().into()));
            entries.push(("map_sha256", place.map_sha256[..].into()));
            entries
                .extend((place.next_map_sha256).map(|hash| ("next_map_sha256", hash[..].into())));
        }
        entries
    }

    fn decode(fields: &mut Fields) -> Result<Self, FormatError> {
        if !fields.has("cluster") {
            return Ok(Self::Standalone);
        }
        let Some(node) = fields.optional("node") else {
            return Ok(Self::Unplaced);
        };
        let is_printable = |name: &&str| name.bytes().all(|byte| byte.is_ascii_graphic());
        let name = node.as_text().filter(is_printable);
        let name = name.ok_or_else(|| unexpected("node", "a name", &node))?;
        let next = fields
            .has("next_map_sha256")
            .then(|| fields.array("next_map_sha256"));
        Ok(Self::Node(Place::new(
            name,
            fields.array("map_sha256")?,
            next.transpose()?,
        )))
    }
}

impl Binding {
    /// Describes a session in which the server sent the DER certificates `leaf` and `ca`.
    pub fn new(
        boot_id: [u8; 16],
        exporter: [u8; 32],
        leaf: &[u8],
        ca: &[u8],
        insecure: bool,
    ) -> Self {
        Self {
            boot_id,
            exporter,
            leaf_sha256: sha256(leaf),
            ca_sha256: sha256(ca),
            insecure,
            role: Role::Standalone,
        }
    }

    /// The bytes for `user_data`.
    pub fn encode(&self) -> Vec<u8> {
        let entries = [
            (VERSION_KEY, VERSION.into()),
            ("boot_id", self.boot_id[..].into()),
            ("exporter", self.exporter[..].into()),
            ("leaf_sha256", self.leaf_sha256[..].into()),
            ("ca_sha256", self.ca_sha256[..].into()),
            ("insecure", self.insecure.into()),
        ];
        cbor::encode_map(entries.into_iter().chain(self.role.entries()))
    }

    /// Reads `user_data`, skipping keys that this release does not know.
    pub fn decode(user_data: &[u8]) -> Result<Self, FormatError> {
        let mut fields = Fields::decode("binding", user_data)?;
        let version = fields.unsigned(VERSION_KEY)?;
        if version != VERSION {
            return Err(unexpected(
                "binding",
                "version 1 (a later one needs a newer client)",
                &version.into(),
            ));
        }
        let insecure = fields.required("insecure")?;
        Ok(Self {
            boot_id: fields.array("boot_id")?,
            exporter: fields.array("exporter")?,
            leaf_sha256: fields.array("leaf_sha256")?,
            ca_sha256: fields.array("ca_sha256")?,
            insecure: insecure
                .as_bool()
                .ok_or_else(|| unexpected("insecure", "a boolean", &insecure))?,
            role: Role::decode(&mut fields)?,
        })
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest(&SHA256, bytes).as_ref());
    hash
}
