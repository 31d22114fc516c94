//! One signed request to KMS, over TLS that ends in this process.

use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::SystemTime;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use rustls::client::Resumption;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::KmsError;
use super::egress::Pipe;
use super::place::Place;
use super::wire::answer::Credentials;
use super::wire::http::Response;
use crate::clock::Clock;
use crate::tls::{CertificateTime, read_roots};

pub(super) struct Https {
    place: Place,
    config: Arc<ClientConfig>,
    clock: Arc<Clock>,
}

impl Https {
    pub(super) fn new(place: Place, ca_file: Option<&str>, clock: &Arc<Clock>) -> io::Result<Self> {
        let remedy = "it must hold the CA certificates of KMS, in PEM";
        let missing = || io::Error::other(format!("seal-key needs a kms-ca-cert-file; {remedy}"));
        let path = ca_file.ok_or_else(missing)?;
        let roots = read_roots(path).map_err(|cause| {
            io::Error::other(format!("kms-ca-cert-file {path:?}: {cause}; {remedy}"))
        })?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let time = Arc::new(CertificateTime(Arc::clone(clock)));
        let mut config = ClientConfig::builder_with_details(provider, time)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        Ok(Self {
            place,
            config: Arc::new(config),
            clock: Arc::clone(clock),
        })
    }

    pub(super) fn destination(&self) -> String {
        self.place.destination()
    }

    pub(super) fn post(
        &self,
        pipe: Pipe,
        action: &str,
        body: &str,
        credentials: Credentials,
    ) -> Result<Response, KmsError> {
        let request = self.signed_request(action, body, credentials);
        let request = request.map_err(|_| KmsError::Local("sign a request"))?;
        let session = ClientConnection::new(Arc::clone(&self.config), self.place.host.clone());
        let session = session.map_err(|_| KmsError::Local("begin a TLS session"))?;
        let mut stream = StreamOwned::new(session, pipe);
        let failed = |cause| KmsError::of_connection(self.destination(), cause);
        stream.write_all(request.as_bytes()).map_err(failed)?;
        stream.flush().map_err(failed)?;

        let (mut received, mut buffer) = (Vec::new(), [0; 4096]);
        loop {
            match stream.read(&mut buffer) {
                Ok(0) => return Err(failed(ErrorKind::UnexpectedEof.into())),
                Ok(count) => received.extend_from_slice(&buffer[..count]),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(failed(cause)),
            }
            // It refuses a response that is too long, which ends this loop.
            if let Some(response) = Response::read(&received).map_err(KmsError::Reply)? {
                return Ok(response);
            }
        }
    }

    fn signed_request(
        &self,
        action: &str,
        body: &str,
        Credentials { id, secret, token }: Credentials,
    ) -> Result<String, Box<dyn Error>> {
        let identity = aws_credential_types::Credentials::new(id, secret, token, None, "shim");
        let identity = identity.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.place.region)
            .name("kms")
            .time(SystemTime::UNIX_EPOCH + self.clock.since_epoch())
            .settings(SigningSettings::default())
            .build()?;
        let (host, target) = (self.place.authority(), format!("TrentService.{action}"));
        let headers = [
            ("host", host.as_str()),
            ("content-type", "application/x-amz-json-1.1"),
            ("x-amz-target", &target),
        ];
        let (uri, content) = (
            format!("https://{host}/"),
            SignableBody::Bytes(body.as_bytes()),
        );
        let request = SignableRequest::new("POST", uri, headers.into_iter(), content)?;
        let (signature, _) = sign(request, &parameters.into())?.into_parts();

        let mut text = String::from("POST / HTTP/1.1\r\n");
        for (name, value) in headers.into_iter().chain(signature.headers()) {
            text.extend([name, ": ", value, "\r\n"]);
        }
        let length = body.len();
        Ok(format!(
            "{text}content-length: {length}\r\nconnection: close\r\n\r\n{body}"
        ))
    }
}
