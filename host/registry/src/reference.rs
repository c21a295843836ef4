use std::{fmt, str::FromStr};

use semver::{Comparator, Version};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Digest;

/// Where a plugin is: `oci://HOST/REPOSITORY`, and then `:TAG`, `@DIGEST` or both.
///
/// ```
/// # use sprag_registry::Reference;
/// let reference: Reference = "oci://registry.example/acme/inventory:1.2".parse()?;
/// assert_eq!((reference.name(), reference.tag()), ("inventory", Some("1.2")));
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Reference {
    pub(crate) host: String,
    pub(crate) repository: String,
    tag: Option<String>,
    digest: Option<Digest>,
}

impl Reference {
    /// The last part of its repository.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// Its tag, if it has one.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// Its digest, which counts for more than its tag.
    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }

    /// The same repository, at this tag.
    pub fn with_tag(&self, tag: &str) -> Result<Self, String> {
        let is_tag = tag.len() <= 128
            && tag.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
            && tag.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
        let unfit = || format!("`{tag:.140}` cannot be a tag, which has up to 128 letters, digits, `.`, `_` and `-`");
        is_tag.then(|| Self { tag: Some(tag.into()), digest: None, ..self.clone() }).ok_or_else(unfit)
    }

    /// The same, held to this digest.
    pub fn with_digest(&self, digest: Digest) -> Self {
        Self { digest: Some(digest), ..self.clone() }
    }

    /// The tag that a push sets.
    pub fn tag_to_push(&self) -> Result<&str, String> {
        let tag = self.tag().filter(|_| self.digest.is_none());
        tag.ok_or("a push needs a tag and no digest, as in oci://HOST/acme/inventory:1.0.0".into())
    }

    /// What to ask a registry for.
    pub(crate) fn target(&self) -> String {
        self.digest.map(String::from).or(self.tag.clone()).unwrap_or("latest".into())
    }

    /// The newest of these tags that it may move to: one that semver calls compatible, unless `is_major`.
    pub(crate) fn newest<'t>(&self, tags: &'t [String], is_major: bool) -> Option<&'t str> {
        let current = self.tag.as_deref().map(version);
        let compatible = self.tag.as_deref().and_then(|tag| Comparator::parse(tag.trim_start_matches(['v', 'V'])).ok());
        let may_move_to = |to: &Version| match &current {
            None => to.pre.is_empty(),
            Some(None) => false,
            Some(Some(current)) => {
                let is_compatible = compatible.as_ref().is_some_and(|range| range.matches(to));
                to >= current && (is_compatible || (is_major && to.pre.is_empty()))
            }
        };
        let versions = tags.iter().filter_map(|tag| Some((version(tag).filter(may_move_to)?, tag.len(), tag.as_str())));
        // A bare number may count builds or days, so it is followed only from another.
        let is_bare = |tag: &str| !tag.contains('.');
        versions.filter(|(.., tag)| !is_bare(tag) || self.tag().is_some_and(is_bare)).max().map(|(.., tag)| tag)
    }
}

/// The version that a tag such as `1.2` or `v1.2.3-rc.1` stands for.
pub(crate) fn version(tag: &str) -> Option<Version> {
    let tag = tag.trim_start_matches(['v', 'V']);
    ["", ".0", ".0.0"].iter().find_map(|rest| format!("{tag}{rest}").parse().ok())
}

/// What a message may show of text that was perhaps meant as a reference or a URL.
pub fn without_login(text: &str) -> String {
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |at| at + 3));
    match rest.rsplit_once('@') {
        Some((login, rest)) if login.contains(':') || !scheme.is_empty() => format!("{scheme}…@{rest}"),
        _ => text.into(),
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "write oci://HOST/REPOSITORY:TAG, as in oci://ghcr.io/acme/inventory:1.2";
        let rest = match text.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("oci") => rest,
            Some(_) => return Err(FORM.into()),
            None => text.trim(),
        };
        // A password can have a `/`, and a digest cannot.
        if rest.split_once('@').is_some_and(|(_, after)| after.contains('/')) {
            return Err("a reference cannot hold a login: use `docker login` or `oras login`".into());
        }
        let (host, rest) = rest.split_once('/').ok_or(FORM)?;
        let is_host = host.chars().all(|it| it.is_ascii_alphanumeric() || ".-_:[]".contains(it));
        // Docker takes `acme/inventory` for a name on its own hub.
        let is_host = is_host && (text.contains("://") || host.contains(['.', ':']) || host == "localhost");
        if !is_host || host.starts_with('.') || Url::parse(&format!("https://{host}")).is_err() {
            return Err(format!("`{host:.100}` is not a registry's host: {FORM}"));
        }
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let is_letter = |it: char| it.is_ascii_alphanumeric();
        let is_part = |part: &str| {
            part.starts_with(is_letter)
                && part.ends_with(is_letter)
                && part.chars().all(|it| is_letter(it) || "._-".contains(it))
        };
        if repository.len() > 255 || !repository.split('/').all(is_part) {
            return Err(format!(
                "`{repository:.100}` cannot be a repository, which has letters, digits, `.`, `_`, `-` and `/`"
            ));
        }
        // Registries have no capitals in either, although an organisation's name often does.
        let plain = Self { host: host.to_lowercase(), repository: repository.to_lowercase(), tag: None, digest: None };
        let tagged = tag.map_or(Ok(plain.clone()), |tag| plain.with_tag(tag))?;
        Ok(Self { digest: digest.map(str::parse).transpose()?, ..tagged })
    }
}

impl TryFrom<String> for Reference {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        reference.to_string()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.host, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::{Digest, Reference};

    #[test]
    fn is_read_as_people_write_it() {
        let pinned = format!("oci://[::1]:5000/a:1@{}", Digest::of(b""));
        for (text, plain) in [
            (" OCI://GHCR.io/Acme/inventory:V1 ", "oci://ghcr.io/acme/inventory:V1"),
            ("localhost:5000/a/b", "oci://localhost:5000/a/b"),
            (&pinned, &pinned),
        ] {
            assert_eq!(text.parse::<Reference>().unwrap().to_string(), plain);
        }
        for text in [
            "acme/a",
            "./a.wasm",
            "https://h.io/a",
            "oci://h.io",
            "oci://u:p@h.io/a",
            "oci://h.io/../a",
            "oci://h.io/a:",
            "oci://h.io/a:1/2",
            "oci://h.io/a?b",
            "oci://h.io/a@sha256:12",
            "oci://h.io:99999/a",
        ] {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }

    #[test]
    fn whatever_is_read_is_written_back_the_same() {
        let (mut dice, mut read) = (fastrand::Rng::with_seed(6), 0);
        let pieces = ["a", "B", "1", "/", "/", ":", ".", "-", "@", "é", " ", "%2f", "#"];
        for _ in 0..20_000 {
            let rest: String = (0..dice.usize(..8)).map(|_| dice.choice(pieces).unwrap()).collect();
            let Ok(reference) = format!("oci://h{rest}").parse::<Reference>() else { continue };
            assert_eq!(reference.to_string().parse(), Ok(reference.clone()));
            let path = format!("/v2/{}/manifests/{}", reference.repository, reference.target());
            assert_eq!(url::Url::parse(&format!("https://{}{path}", reference.host)).unwrap().path(), path);
            read += 1;
        }
        assert!(read > 100);
    }

    #[test]
    fn follows_compatible_versions() {
        let tags =
            "0.1.0 0.1.4 0.2.0 1 1.2 1.2.0 1.9.0 1.10 v1.10.0 1.11.0-rc.1 2.0.0 3.0.0-rc.1 3.0.0-rc.2 20270102 latest";
        let tags: Vec<_> = tags.split(' ').map(String::from).collect();
        for (from, is_major, to) in [
            (":0.1.0", false, Some("0.1.4")),
            (":1.2", false, Some("v1.10.0")),
            (":1", false, Some("v1.10.0")),
            (":1.2.0", true, Some("2.0.0")),
            (":3.0.0-rc.1", false, Some("3.0.0-rc.2")),
            (":latest", true, None),
            ("", false, Some("2.0.0")),
        ] {
            let reference: Reference = format!("oci://h.io/a{from}").parse().unwrap();
            assert_eq!(reference.newest(&tags, is_major), to, "{from}");
        }
    }
}
