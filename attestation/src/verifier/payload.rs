//! The fields of a document, with the types and sizes that AWS specifies.

use std::collections::BTreeMap;

use ciborium::Value;

use crate::FormatError;
use crate::cbor::{self, Fields, unexpected};

pub(super) const PCR_INDEX_MAX: u8 = 31;
pub(super) const PCR_LENGTHS_BYTES: [usize; 3] = [32, 48, 64];
const FIELD_MAX_BYTES: usize = 1024;
/// AWS sends four.
const AUTHORITIES_MAX: usize = 16;

pub(super) struct Payload {
    pub(super) module_id: String,
    pub(super) timestamp_ms: u64,
    pub(super) pcrs: BTreeMap<u8, Vec<u8>>,
    /// From the root to the leaf, so at least two.
    pub(super) chain: Vec<Vec<u8>>,
    pub(super) nonce: Option<Vec<u8>>,
    pub(super) user_data: Option<Vec<u8>>,
    pub(super) public_key: Option<Vec<u8>>,
}

impl Payload {
    pub(super) fn read(mut fields: Fields) -> Result<Self, FormatError> {
        let module_id = match fields.required("module_id")? {
            Value::Text(text) if !text.is_empty() => text,
            other => return Err(unexpected("module_id", "a name", &other)),
        };
        let digest = fields.required("digest")?;
        if digest.as_text() != Some("SHA384") {
            return Err(unexpected("digest", "SHA384", &digest));
        }
        let timestamp_ms = fields.unsigned("timestamp")?;
        if timestamp_ms == 0 {
            return Err(unexpected("timestamp", "a time", &0.into()));
        }
        let pcrs = read_pcrs(fields.required("pcrs")?)?;
        let mut chain = match fields.required("cabundle")? {
            Value::Array(items) if (1..=AUTHORITIES_MAX).contains(&items.len()) => items,
            other => return Err(unexpected("cabundle", "1 to 16 certificates", &other)),
        };
        chain.push(fields.required("certificate")?);
        let chain = chain
            .into_iter()
            .map(|der| cbor::bytes("certificate", der, 1..=FIELD_MAX_BYTES));
        let mut optional = |field| {
            let value = fields.optional(field);
            value
                .map(|value| cbor::bytes(field, value, 0..=FIELD_MAX_BYTES))
                .transpose()
        };
        Ok(Self {
            module_id,
            timestamp_ms,
            pcrs,
            chain: chain.collect::<Result<_, _>>()?,
            nonce: optional("nonce")?,
            user_data: optional("user_data")?,
            public_key: optional("public_key")?,
        })
    }
}

fn read_pcrs(value: Value) -> Result<BTreeMap<u8, Vec<u8>>, FormatError> {
    let mut pcrs = BTreeMap::new();
    for (key, value) in value
        .into_map()
        .map_err(|other| unexpected("pcrs", "a map", &other))?
    {
        let index = key.as_integer().and_then(|index| u8::try_from(index).ok());
        let index = index
            .filter(|&index| index <= PCR_INDEX_MAX)
            .ok_or_else(|| unexpected("PCR index", "0 to 31", &key))?;
        let bytes = match value {
            Value::Bytes(bytes) if PCR_LENGTHS_BYTES.contains(&bytes.len()) => bytes,
            other => return Err(unexpected("PCR", "32, 48 or 64 bytes", &other)),
        };
        if pcrs.insert(index, bytes).is_some() {
            return Err(FormatError::Duplicate {
                key: format!("PCR{index}"),
            });
        }
    }
    if !pcrs.contains_key(&0) {
        return Err(FormatError::Missing { field: "PCR0" });
    }
    Ok(pcrs)
}
