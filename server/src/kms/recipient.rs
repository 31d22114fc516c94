//! The RSA key to which KMS encrypts one reply. aws-lc wipes it when it is dropped.

use aws_lc_rs::cipher::{AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rsa::{
    KeySize, OAEP_SHA256_MGF1SHA256, OaepPrivateDecryptingKey, PrivateDecryptingKey,
};
use zeroize::Zeroizing;

use super::wire::envelope::Envelope;
use super::{DataKey, KmsError};

pub(super) struct Recipient(PrivateDecryptingKey);

impl Recipient {
    pub(super) fn generate() -> Result<Self, KmsError> {
        let key = PrivateDecryptingKey::generate(KeySize::Rsa2048);
        key.map(Self)
            .map_err(|_| KmsError::Local("make an RSA key"))
    }

    /// As a SubjectPublicKeyInfo in DER.
    pub(super) fn public_key(&self) -> Result<Vec<u8>, KmsError> {
        let der = self.0.public_key().as_der();
        let der = der.map_err(|_| KmsError::Local("encode an RSA key"))?;
        Ok(der.as_ref().to_vec())
    }

    /// A key tries one envelope, so its failures are no oracle.
    pub(super) fn open(self, envelope: &[u8]) -> Result<DataKey, KmsError> {
        let envelope = Envelope::read(envelope);
        let envelope = envelope.ok_or(KmsError::Reply("its CMS envelope is malformed"))?;
        (self.decrypt(envelope))
            .map_err(|_| KmsError::Reply("its CMS envelope holds no 256-bit key for this server"))
    }

    fn decrypt(self, envelope: Envelope) -> Result<DataKey, Unspecified> {
        let outer = OaepPrivateDecryptingKey::new(self.0)?;
        let mut room = Zeroizing::new(vec![0; outer.min_output_size()]);
        let inner = outer.decrypt(&OAEP_SHA256_MGF1SHA256, &envelope.key, &mut room, None)?;
        let inner = PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, inner)?)?;
        let mut content = Zeroizing::new(envelope.content);
        let plain = inner.decrypt(&mut content, DecryptionContext::Iv128(envelope.iv.into()))?;
        let mut key = DataKey::default();
        if plain.len() != key.len() {
            return Err(Unspecified);
        }
        key.copy_from_slice(plain);
        Ok(key)
    }
}
