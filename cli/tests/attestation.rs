//! `vsockv attest` and `vsockv verify`, against a mock server with a simulated attester.
#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;
use vsockv_attestation::{Attester, Binding, EXPORTER_LABEL, Simulated, client_config};

const TRUST: &str = "--policy pcr0 --root root.pem";
/// What a release without sealed storage says.
const NO_SEAL: &str = "-ERR unknown command 'SEAL', with args beginning with: 'POSITION' \r\n";

#[derive(Default)]
struct Mock {
    /// Sent in turn, before any document.
    replies: Vec<Vec<u8>>,
    /// The reply to the request that follows the document.
    on_seal: Option<&'static str>,
    insecure: bool,
    demands_certificate: bool,
}

struct Scene(TempDir);

impl Scene {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Simulated::open(&dir).unwrap();
        Self(dir)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// Serves one connection, and returns the command that attests it.
    fn serve(&self, mock: Mock) -> String {
        let (ca_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = params.self_signed(&ca_key).unwrap().der().clone();
        let leaf = CertificateParams::default()
            .signed_by(&key, &Issuer::new(params, ca_key))
            .unwrap()
            .der()
            .clone();
        self.write("served-ca.der", &ca);
        self.write(
            "client.pem",
            pem::encode(&pem::Pem::new("CERTIFICATE", leaf.to_vec())),
        );
        self.write(
            "client.key",
            pem::encode(&pem::Pem::new("PRIVATE KEY", key.serialize_der())),
        );
        let mut roots = RootCertStore::empty();
        roots.add(ca.clone()).unwrap();
        let provider = client_config(None).unwrap().crypto_provider().clone();
        let mut clients =
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        if !mock.demands_certificate {
            clients = clients.allow_unauthenticated();
        }
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.build().unwrap())
            .with_single_cert(
                vec![leaf.clone(), ca.clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            );
        let tls = ServerConnection::new(Arc::new(config.unwrap())).unwrap();
        let mut attester = Simulated::open(&self.0).unwrap();
        listen(move |socket| {
            let mut stream = StreamOwned::new(tls, socket);
            let mut request = [0; 55];
            for reply in mock.replies {
                stream.read_exact(&mut request)?;
                stream.write_all(&reply)?;
            }
            stream.read_exact(&mut request)?;
            let nonce = &request
                .strip_prefix(b"*2\r\n$6\r\nATTEST\r\n$32\r\n")
                .unwrap()[..32];
            let exporter = stream
                .conn
                .export_keying_material([0; 32], EXPORTER_LABEL, None);
            let binding = Binding::new([0xb0; 16], exporter.unwrap(), &leaf, &ca, mock.insecure);
            stream.write_all(&bulk(&attester.attest(nonce, &binding.encode()).unwrap()))?;
            stream.read_exact(&mut request[..1])?;
            stream.write_all(mock.on_seal.unwrap_or(NO_SEAL).as_bytes())
        })
    }

    #[track_caller]
    fn expect(&self, status: i32, arguments: &str, message: &str) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vsockv"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        if let Ok(file) = File::open(self.0.path().join("stdin")) {
            command.stdin(file);
        }
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert_eq!(output.stdout.is_empty(), status != 0, "{output:?}");
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains(message) && !text.contains('\x1b'), "{text}");
    }
}

fn listen(serve: impl FnOnce(&TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let (mut socket, _) = listener.accept()?;
        // A refusing client hangs up, so failures here are expected.
        let _ = serve(&socket);
        io::copy(&mut socket, &mut io::sink())
    });
    format!("attest --upstream tcp:{address}")
}

fn bulk(bytes: &[u8]) -> Vec<u8> {
    [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

fn replying(replies: Vec<Vec<u8>>) -> Mock {
    Mock {
        replies,
        ..Mock::default()
    }
}

#[test]
fn attest_saves_the_ca_and_a_document_that_verifies_but_cannot_be_replayed() {
    let scene = Scene::new();
    let attest = scene.serve(replying(vec![b"-TRYAGAIN busy\r\n".into(); 2]));
    scene.expect(
        0,
        &format!("{attest} {TRUST} --write-ca ca.pem --write-document doc"),
        "NOT AWS's",
    );
    assert_eq!(
        pem::parse(scene.read("ca.pem")).unwrap().contents(),
        scene.read("served-ca.der")
    );

    scene.write("stdin", hex::encode(scene.read("doc")));
    let (pcr0, other) = (
        String::from_utf8(scene.read("pcr0")).unwrap(),
        "11".repeat(48),
    );
    scene.expect(
        0,
        &format!("verify - --root root.pem --pcr0 {other} --pcr0 {pcr0}"),
        &"b0".repeat(16),
    );
    scene.expect(
        0,
        "verify doc --root root.pem --allow-empty-policy",
        "any image would have passed",
    );
    scene.expect(1, "verify doc --root root.pem", "names no PCR");
    scene.expect(1, "verify doc --policy pcr0", "untrusted root");
    scene.expect(
        1,
        "verify doc --policy pcr0 --root root.key",
        "expected one root certificate",
    );
    scene.expect(
        1,
        &format!("verify doc {TRUST} --pcr 8={other}"),
        "PCR8 is not allowed",
    );
    scene.expect(1, &format!("verify doc {TRUST} --at 9999999999"), "expired");
    scene.expect(1, &format!("verify /dev/zero {TRUST}"), "larger than");

    let saved = scene.read("ca.pem");
    let attest = scene.serve(replying(vec![bulk(&scene.read("doc"))]));
    scene.expect(
        1,
        &format!("{attest} {TRUST} --write-ca ca.pem"),
        "replayed",
    );
    assert_eq!(scene.read("ca.pem"), saved);
}

#[test]
fn bad_replies_are_bounded_and_escaped() {
    let scene = Scene::new();
    for (replies, message) in [
        (vec![b"-ERR off\x1b[2J\r\n".into()], r"ERR off\x1b[2J"),
        (vec![b"-TRYAGAIN busy\r\n".into(); 6], "TRYAGAIN busy"),
        (vec![b"$99999999999\r\n".into()], "at most"),
        (vec![b"$1\r\nabc\r\n".into()], "longer than"),
        (vec![b"+OK\r\n".into()], "expected a document"),
        (vec![vec![b'x'; 1000]], "no line end"),
    ] {
        scene.expect(
            1,
            &format!("{} {TRUST}", scene.serve(replying(replies))),
            message,
        );
    }
}

#[test]
fn a_server_that_gives_no_position_is_refused_only_under_a_minimum() {
    let (scene, minimum) = (Scene::new(), format!("{0}:7:{0}{0}", "ab".repeat(16)));
    for (reply, without, with) in [
        (NO_SEAL, "verified", "unknown command"),
        (":1\r\n", "no position", "none to compare: :1"),
        ("$-1\r\n", "no position", "the length -1"),
        ("-BUSY \x1b[2J\r\n", "no position: BUSY", "BUSY"),
    ] {
        let attest = || {
            scene.serve(Mock {
                on_seal: Some(reply),
                ..Mock::default()
            })
        };
        scene.expect(0, &format!("{} {TRUST}", attest()), without);
        let demanding = format!("{} {TRUST} --min-position {minimum}", attest());
        scene.expect(1, &demanding, with);
    }
}

#[test]
fn plain_text_and_silence_are_refused() {
    let scene = Scene::new();
    let plain = listen(|mut socket| socket.write_all(b"-ERR \x1b[2J\r\n"));
    scene.expect(1, &format!("{plain} {TRUST}"), "plain text");
    scene.expect(
        1,
        &format!("{} {TRUST} --timeout 1", listen(|_| Ok(()))),
        "within 1 s",
    );
}

#[test]
fn insecure_images_and_client_certificates_need_their_flags() {
    let scene = Scene::new();
    let insecure = || {
        scene.serve(Mock {
            insecure: true,
            ..Mock::default()
        })
    };
    scene.expect(1, &format!("{} {TRUST}", insecure()), "insecure-enclave");
    scene.expect(
        0,
        &format!("{} {TRUST} --allow-insecure", insecure()),
        "insecure-enclave",
    );
    let demanding = || {
        scene.serve(Mock {
            demands_certificate: true,
            ..Mock::default()
        })
    };
    scene.expect(
        1,
        &format!("{} {TRUST}", demanding()),
        "give --cert and --key",
    );
    scene.expect(
        0,
        &format!("{} {TRUST} --cert client.pem --key client.key", demanding()),
        "verified",
    );
}
