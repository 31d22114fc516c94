//! The session check, on pairs of rustls connections in memory.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConnection, Connection, HandshakeKind, ServerConfig, ServerConnection};
use vsockv_attestation::{
    Binding, EXPORTER_LABEL, Nonce, Proof, SessionError, VerifyError, client_config,
};

use crate::forge::{Forge, NOW, image, pcr, time};

/// A leaf, its CA and the leaf's key.
fn identity() -> (Vec<u8>, Vec<u8>, KeyPair) {
    let (ca_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let leaf = CertificateParams::default().signed_by(&key, &Issuer::from_params(&ca, &ca_key));
    (
        leaf.unwrap().der().to_vec(),
        ca.self_signed(&ca_key).unwrap().der().to_vec(),
        key,
    )
}

fn server(chain: &[&[u8]], key: &KeyPair) -> Arc<ServerConfig> {
    let provider = client_config(None).unwrap().crypto_provider().clone();
    let builder = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let key = builder
        .crypto_provider()
        .key_provider
        .load_private_key(PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    let certified = CertifiedKey::new(
        chain.iter().map(|der| der.to_vec().into()).collect(),
        key.unwrap(),
    );
    Arc::new(
        builder
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified))),
    )
}

fn client() -> ClientConnection {
    ClientConnection::new(
        Arc::new(client_config(None).unwrap()),
        "localhost".try_into().unwrap(),
    )
    .unwrap()
}

/// Returns the client's end and the server's exporter.
fn handshake(
    client: ClientConnection,
    server: Arc<ServerConfig>,
) -> Result<(ClientConnection, [u8; 32]), rustls::Error> {
    let mut ends: [Connection; 2] = [client.into(), ServerConnection::new(server)?.into()];
    for _ in 0..6 {
        let mut flight = Vec::new();
        while ends[0].wants_write() {
            ends[0].write_tls(&mut flight).unwrap();
        }
        let mut unread = &flight[..];
        while !unread.is_empty() {
            ends[1].read_tls(&mut unread).unwrap();
            ends[1].process_new_packets()?;
        }
        ends.swap(0, 1);
    }
    let [Connection::Client(client), server] = ends else {
        unreachable!()
    };
    Ok((
        client,
        server.export_keying_material([0; 32], EXPORTER_LABEL, None)?,
    ))
}

/// Checks a session whose server states the truth, as altered by `alter`.
fn check(
    chain: &[&[u8]],
    key: &KeyPair,
    allow_insecure: bool,
    alter: impl FnOnce(&mut Binding),
) -> Result<Proof, SessionError> {
    let (client, exporter) = handshake(client(), server(chain, key)).unwrap();
    let mut binding = Binding::new([9; 16], exporter, chain[0], chain[chain.len() - 1], false);
    alter(&mut binding);
    let nonce = Nonce::fresh().unwrap();
    let forge = Forge::new()
        .with("nonce", nonce.as_bytes())
        .with("user_data", binding.encode());
    let mut policy = image(&pcr(0xa0));
    policy.allow_insecure = allow_insecure;
    forge
        .verifier(policy)
        .verify_session(&client, &nonce, &forge.document(), time(NOW))
}

#[test]
fn a_session_is_proved_only_if_all_of_the_binding_matches() {
    let ((leaf, ca, key), (_, other_ca, _)) = (identity(), identity());
    let chain = [&leaf[..], &ca];
    let proof = check(&chain, &key, false, |_| {}).unwrap();
    assert_eq!((proof.boot_id, &proof.ca[..]), ([9; 16], &ca[..]));

    let (_, relayed) = handshake(client(), server(&chain, &key)).unwrap();
    assert!(matches!(
        check(&chain, &key, false, |b| b.exporter = relayed),
        Err(SessionError::Exporter { .. })
    ));
    assert!(matches!(
        check(&chain, &key, false, |b| b.leaf_sha256[0] ^= 1),
        Err(SessionError::Leaf { .. })
    ));
    assert!(matches!(
        check(&chain, &key, false, |b| b.ca_sha256[0] ^= 1),
        Err(SessionError::Ca { .. })
    ));
    assert!(matches!(
        check(&[&leaf, &other_ca], &key, false, |_| {}),
        Err(SessionError::LeafNotUnderCa(_))
    ));
    assert!(matches!(
        check(&[&leaf], &key, false, |_| {}),
        Err(SessionError::ChainLength { found: 1 })
    ));
    assert!(matches!(
        check(&chain, &key, false, |b| b.insecure = true),
        Err(SessionError::Document(VerifyError::Insecure))
    ));
    assert!(check(&chain, &key, true, |b| b.insecure = true).is_ok());
}

#[test]
fn a_replay_an_unbound_document_and_an_unfinished_handshake_are_refused() {
    let (leaf, ca, key) = identity();
    let (finished, _) = handshake(client(), server(&[&leaf, &ca], &key)).unwrap();
    let (old, new) = (Nonce::fresh().unwrap(), Nonce::fresh().unwrap());
    let forge = Forge::new().with("nonce", old.as_bytes());
    let verifier = forge.verifier(image(&pcr(0xa0)));
    let check =
        |client, nonce| verifier.verify_session(client, nonce, &forge.document(), time(NOW));
    assert!(matches!(
        check(&finished, &new),
        Err(SessionError::Nonce { .. })
    ));
    assert!(matches!(
        check(&finished, &old),
        Err(SessionError::NoBinding)
    ));
    assert!(matches!(
        check(&client(), &old),
        Err(SessionError::Handshake)
    ));
}

#[test]
fn a_peer_without_the_certificates_key_fails_the_handshake() {
    let (leaf, ca, _) = identity();
    let refusal = handshake(
        client(),
        server(&[&leaf, &ca], &KeyPair::generate().unwrap()),
    );
    assert_eq!(
        refusal.unwrap_err(),
        rustls::CertificateError::BadSignature.into()
    );
}

#[test]
fn sessions_are_never_resumed() {
    let (leaf, ca, key) = identity();
    let (config, server) = (
        Arc::new(client_config(None).unwrap()),
        server(&[&leaf, &ca], &key),
    );
    for _ in 0..2 {
        let client = ClientConnection::new(config.clone(), "localhost".try_into().unwrap());
        let (client, _) = handshake(client.unwrap(), server.clone()).unwrap();
        assert_eq!(client.handshake_kind(), Some(HandshakeKind::Full));
    }
}
