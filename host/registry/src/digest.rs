use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The SHA-256 hash of some content, written as `sha256:HEX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(pub(crate) [u8; 32]);

impl Digest {
    /// The digest of these bytes.
    pub fn of(content: &[u8]) -> Self {
        Self(Sha256::digest(content).into())
    }

    /// Its 64 digits.
    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }

    /// Refuses content that has another digest.
    pub(crate) fn expect(&self, found: Self) -> Result<(), String> {
        if *self == found { Ok(()) } else { Err(format!("what was sent for {self} has the digest {found}")) }
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.split_once(':').filter(|(kind, _)| kind.eq_ignore_ascii_case("sha256"));
        let bytes = digits.and_then(|(_, digits)| hex::FromHex::from_hex(digits).ok());
        bytes.map(Self).ok_or_else(|| format!("`{text:.100}` is not `sha256:` and 64 hexadecimal digits"))
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}
