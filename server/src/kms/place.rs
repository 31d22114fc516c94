//! Where a key is: its region, and the host that serves it.

use std::num::NonZero;

use rustls::pki_types::ServerName;

const HTTPS_PORT: u16 = 443;
const DOMAINS_BY_PARTITION: [(&str, &str); 3] = [
    ("aws", "amazonaws.com"),
    ("aws-cn", "amazonaws.com.cn"),
    ("aws-us-gov", "amazonaws.com"),
];
const NO_ARN: &str = "seal-key: expected kms:arn:PARTITION:kms:REGION:ACCOUNT:key/ID";

pub(super) struct Place {
    pub(super) region: String,
    pub(super) host: ServerName<'static>,
    port: u16,
}

impl Place {
    pub(super) fn of(arn: &str, endpoint: Option<&str>) -> Result<Self, String> {
        let (partition, region) = partition_and_region(arn)?;
        let endpoint = match (
            endpoint,
            DOMAINS_BY_PARTITION.iter().find(|it| it.0 == partition),
        ) {
            (Some(endpoint), _) => endpoint.into(),
            (None, Some((_, domain))) => format!("kms.{region}.{domain}"),
            (None, None) => {
                return Err(format!(
                    "seal-key: the hosts of the partition {partition} are not known; \
                     add `kms-endpoint HOST`"
                ));
            }
        };
        let (host, port) = match endpoint.split_once(':') {
            Some((host, port)) => (host, port.parse().map(NonZero::get).ok()),
            None => (endpoint.as_str(), Some(HTTPS_PORT)),
        };
        match (ServerName::try_from(host.to_ascii_lowercase()), port) {
            (Ok(host), Some(port)) => Ok(Self {
                region: region.into(),
                host,
                port,
            }),
            _ => Err("kms-endpoint: expected HOST or HOST:PORT, with no scheme".into()),
        }
    }

    /// As the shim's allow-list has it.
    pub(super) fn destination(&self) -> String {
        format!("{}:{}", self.host.to_str(), self.port)
    }

    /// As the Host header has it.
    pub(super) fn authority(&self) -> String {
        match self.port {
            HTTPS_PORT => self.host.to_str().into(),
            _ => self.destination(),
        }
    }
}

fn partition_and_region(arn: &str) -> Result<(&str, &str), &'static str> {
    let parts: Vec<_> = arn.split(':').collect();
    let ["arn", partition, "kms", region, account, resource] = parts[..] else {
        return Err(NO_ARN);
    };
    if resource.starts_with("alias/") {
        return Err("seal-key: an alias can be pointed at another key; give the key's own ARN");
    }
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let names = [
        partition,
        region,
        resource.strip_prefix("key/").unwrap_or_default(),
    ];
    let are_names = names
        .iter()
        .all(|name| !name.is_empty() && name.bytes().all(is_plain));
    let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
    (are_names && is_account)
        .then_some((partition, region))
        .ok_or(NO_ARN)
}

/// These only compare strings: nothing is resolved or dialled.
#[cfg(test)]
mod tests {
    use super::*;

    const ARN: &str = "arn:aws:kms:eu-west-1:111122223333:key/12ab-34cd";

    fn hosts(arn: &str, endpoint: Option<&str>) -> Result<String, String> {
        Place::of(arn, endpoint).map(|it| format!("{} {}", it.authority(), it.destination()))
    }

    #[test]
    fn the_host_follows_from_the_partition_and_the_region() {
        for (place, host) in [
            ("aws:kms:eu-west-1", "kms.eu-west-1.amazonaws.com"),
            ("aws-cn:kms:cn-north-1", "kms.cn-north-1.amazonaws.com.cn"),
            (
                "aws-us-gov:kms:us-gov-east-1",
                "kms.us-gov-east-1.amazonaws.com",
            ),
        ] {
            let arn = ARN.replace("aws:kms:eu-west-1", place);
            assert_eq!(hosts(&arn, None).unwrap(), format!("{host} {host}:443"));
        }
        let unknown = ARN.replace("aws", "aws-iso");
        assert!(hosts(&unknown, None).unwrap_err().contains("kms-endpoint"));
        assert_eq!(
            hosts(&unknown, Some("LocalHost:8")).unwrap(),
            "localhost:8 localhost:8"
        );
    }

    #[test]
    fn refuses_what_is_not_one_key_on_one_host() {
        let alias = ARN.replace("key/", "alias/");
        assert!(hosts(&alias, None).unwrap_err().contains("an alias"));
        for (from, to) in [
            (ARN, "12ab-34cd"),
            (":kms:", ":s3:"),
            ("eu-west-1", ""),
            ("eu-west-1", "a.example/"),
            ("1111", "111"),
            ("key/12ab-34cd", "key/"),
            ("34cd", "34cd:1"),
        ] {
            assert_eq!(
                hosts(&ARN.replace(from, to), None),
                Err(NO_ARN.into()),
                "{to}"
            );
        }
        for endpoint in ["https://a", "a:0", "a:", ":1", "a/b", "a\r\nb", "a b"] {
            assert!(hosts(ARN, Some(endpoint)).is_err(), "{endpoint}");
        }
    }
}
