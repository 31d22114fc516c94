//! An identity as the bytes that sealed storage keeps. docs/keys.md specifies them.

use std::io;

use zeroize::Zeroizing;

use super::identity::Identity;

const VERSION: u8 = 1;

impl Identity {
    pub(super) fn encode(&self) -> io::Result<Zeroizing<Vec<u8>>> {
        let names = self.names.join(" ");
        let fields: [&[u8]; 4] = [names.as_bytes(), &self.ca, &self.leaf, &self.key];
        // A buffer that grew would leave copies of the key behind.
        let room = fields.iter().map(|field| size_of::<u32>() + field.len());
        let mut bytes = Zeroizing::new(Vec::with_capacity(1 + room.sum::<usize>()));
        bytes.push(VERSION);
        for field in fields {
            let length = u32::try_from(field.len()).map_err(io::Error::other)?;
            bytes.extend(length.to_le_bytes());
            bytes.extend(field);
        }
        Ok(bytes)
    }

    pub(super) fn decode(stored: &[u8]) -> io::Result<Self> {
        let cause = match stored.split_first() {
            Some((&VERSION, fields)) => match Self::from_fields(fields) {
                Some(identity) => return Ok(identity),
                None => "it is malformed",
            },
            _ => "it is of an unknown version, which may need a later release",
        };
        Err(unusable(cause))
    }

    fn from_fields(mut rest: &[u8]) -> Option<Self> {
        let mut field = || {
            let (length, after) = rest.split_first_chunk()?;
            let length = usize::try_from(u32::from_le_bytes(*length)).ok()?;
            let (field, after) = after.split_at_checked(length)?;
            rest = after;
            Some(field)
        };
        let names = str::from_utf8(field()?).ok()?;
        let identity = Self {
            names: names.split(' ').map(String::from).collect(),
            ca: field()?.to_vec().into(),
            leaf: field()?.to_vec().into(),
            key: Zeroizing::new(field()?.to_vec()),
        };
        rest.is_empty().then_some(identity)
    }
}

pub(super) fn unusable(cause: impl std::fmt::Display) -> io::Error {
    let message = format!("the stored TLS identity cannot be used: {cause}");
    io::Error::new(io::ErrorKind::InvalidData, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &[u8] = b"\x01\x03\0\0\0a b\x02\0\0\0ca\x04\0\0\0leaf\x03\0\0\0key";

    #[test]
    fn the_bytes_are_as_specified() {
        let identity = Identity::decode(STORED).unwrap();
        assert_eq!(identity.names, ["a", "b"]);
        assert_eq!(
            [&identity.ca[..], &identity.leaf, &identity.key],
            [&b"ca"[..], b"leaf", b"key"]
        );
        assert_eq!(*identity.encode().unwrap(), STORED);
    }

    #[test]
    fn fewer_bytes_more_bytes_and_another_version_are_refused() {
        let mut others = Vec::from_iter((0..STORED.len()).map(|cut| STORED[..cut].to_vec()));
        others.extend([[STORED, b"\0"].concat(), [b"\x02", &STORED[1..]].concat()]);
        others.push(b"\x01\xff\xff\xff\xff".into());
        assert!(others.iter().all(|bytes| Identity::decode(bytes).is_err()));
    }
}
