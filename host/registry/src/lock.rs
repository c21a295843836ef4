use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::Deserialize;

use crate::{Digest, Reference};

/// What `sprag.lock` says: the digest that each `oci://` source stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock(pub BTreeMap<Reference, Digest>);

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    plugin: Vec<Pin>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pin {
    source: Reference,
    digest: Digest,
}

impl FromStr for Lock {
    type Err = toml::de::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        use serde::de::Error;
        if toml::from_str::<Versioned>(text)?.version != 1 {
            return Err(Error::custom("a newer Sprag has written it"));
        }
        let mut pins = BTreeMap::new();
        for Pin { source, digest } in toml::from_str::<File>(text)?.plugin {
            let other = pins.insert(source.clone(), digest).or(source.digest());
            if other.is_some_and(|other| other != digest) {
                return Err(Error::custom(format_args!("it has two digests for {source}")));
            }
        }
        Ok(Self(pins))
    }
}

impl fmt::Display for Lock {
    /// Neither a reference nor a digest has a character that TOML would escape.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Sprag writes this file. Commit it, so that everyone runs the same plugins.\nversion = 1")?;
        self.0
            .iter()
            .try_for_each(|(source, digest)| writeln!(f, "\n[[plugin]]\nsource = \"{source}\"\ndigest = \"{digest}\""))
    }
}
