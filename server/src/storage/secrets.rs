//! The first chunk of a snapshot: the server's own secrets, which are no part of the data.

use zeroize::Zeroizing;

use super::keys::Key;

#[derive(Default)]
pub(super) struct Secrets {
    /// The key before a rotation, under which the first logs after this snapshot may be.
    pub(super) earlier_key: Option<Key>,
    pub(super) tls_identity: Option<Zeroizing<Vec<u8>>>,
}

impl Secrets {
    pub(super) fn encode(
        earlier_key: Option<&Key>,
        tls_identity: Option<&[u8]>,
    ) -> Zeroizing<Vec<u8>> {
        let key = earlier_key.map_or(&[][..], |key| &*key.secret);
        let has_key = [u8::from(earlier_key.is_some())];
        Zeroizing::new([&has_key, key, tls_identity.unwrap_or_default()].concat())
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (earlier_key, identity) = match bytes {
            [0, rest @ ..] => (None, rest),
            [1, rest @ ..] => {
                let (&secret, rest) = rest.split_first_chunk()?;
                (Some(Key::bare(Zeroizing::new(secret))), rest)
            }
            _ => return None,
        };
        let tls_identity = (!identity.is_empty()).then(|| Zeroizing::new(identity.into()));
        Some(Self {
            earlier_key,
            tls_identity,
        })
    }
}
