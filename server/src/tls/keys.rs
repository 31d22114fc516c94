//! The identity that new handshakes use, which sealed storage may replace.

use std::error::Error;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::{NoServerSessionStorage, WantsServerCert};
use rustls::{ConfigBuilder, ServerConfig};

use super::identity::Identity;
use super::stored::unusable;

type Builder = ConfigBuilder<ServerConfig, WantsServerCert>;

/// What is made at each start.
pub(super) struct Boot {
    /// It is never stored, so it tells apart two boots that share an identity.
    pub(super) id: [u8; 16],
    builder: Builder,
    keys: Mutex<Arc<Keys>>,
}

/// An identity, ready for handshakes. A session keeps the one that it began with.
pub(super) struct Keys {
    pub(super) config: Arc<ServerConfig>,
    pub(super) identity: Identity,
}

impl Boot {
    pub(super) fn new(
        builder: Builder,
        names: Vec<String>,
        now: Duration,
    ) -> Result<Self, Box<dyn Error>> {
        let mut id = [0; 16];
        aws_lc_rs::rand::fill(&mut id)?;
        let keys = Keys::new(&builder, Identity::create(id, names, now)?)?;
        let keys = Mutex::new(Arc::new(keys));
        Ok(Self { id, builder, keys })
    }

    pub(super) fn keys(&self) -> Arc<Keys> {
        Arc::clone(&self.lock())
    }

    /// Returns false, and changes nothing, if `identity` is for other names.
    pub(super) fn adopt(&self, identity: Identity) -> io::Result<bool> {
        if !identity.has_names_of(&self.keys().identity) {
            return Ok(false);
        }
        let keys = Keys::new(&self.builder, identity).map_err(unusable)?;
        *self.lock() = Arc::new(keys);
        Ok(true)
    }

    fn lock(&self) -> MutexGuard<'_, Arc<Keys>> {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Keys {
    fn new(builder: &Builder, identity: Identity) -> Result<Self, rustls::Error> {
        let chain = vec![identity.leaf.clone(), identity.ca.clone()];
        let key = PrivatePkcs8KeyDer::from(identity.key.to_vec());
        let mut config = builder.clone().with_single_cert(chain, key.into())?;
        // Without resumption there is no early data either, and each session sees the certificates.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        let config = Arc::new(config);
        Ok(Self { config, identity })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn boot(names: &str) -> Boot {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let names = names.split(' ').map(String::from).collect();
        Boot::new(builder.with_no_client_auth(), names, Duration::ZERO).unwrap()
    }

    fn stored(boot: &Boot) -> Identity {
        Identity::decode(&boot.keys().identity.encode().unwrap()).unwrap()
    }

    #[test]
    fn an_identity_is_adopted_for_the_same_names_in_any_order_and_for_no_others() {
        let first = boot("kv.example 10.0.0.5");
        for (names, is_adopted) in [
            ("10.0.0.5 KV.example", true),
            ("kv.example", false),
            ("kv.example 10.0.0.5 10.0.0.6", false),
        ] {
            let later = boot(names);
            assert_eq!(later.adopt(stored(&first)).unwrap(), is_adopted);
            assert_eq!(stored(&later).ca == stored(&first).ca, is_adopted);
            assert_ne!(later.id, first.id);
        }
    }

    #[test]
    fn a_key_that_is_not_the_leafs_changes_nothing() {
        let (first, later) = (boot("localhost"), boot("localhost"));
        let (mut mixed, own) = (stored(&first), stored(&later));
        mixed.key = own.key;
        assert!(later.adopt(mixed).is_err());
        assert_eq!(stored(&later).leaf, own.leaf);
    }
}
