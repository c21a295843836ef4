//! Signatures where cosign keeps them: version 3 in a bundle that refers to the plugin, version 2 under a tag.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Caused, Digest, PrivateKey, PublicKey, Reference,
    artifact::{self, Descriptor, Image, MANIFEST},
    repository::Repository,
};

const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const STATEMENT: &str = "application/vnd.in-toto+json";
/// What tells a signature from an attestation, such as a failed scan, that the same key has signed.
const PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

const CLAIM: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const CLAIM_TYPE: &str = "cosign container image signature";
const CLAIM_SIGNATURE: &str = "dev.cosignproject.cosign/signature";

/// The most that are read of each kind, the newest.
const MOST: usize = 64;
const LARGEST: u64 = 64 << 10;

/// What was signed, and the signature in Base64. It proves nothing until it is checked.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Signature {
    Statement(String, String),
    Claim(String, String),
}

impl Signature {
    pub fn is_by(&self, key: &PublicKey, subject: Digest) -> bool {
        let (Self::Statement(text, signature) | Self::Claim(text, signature)) = self;
        let said: Value = serde_json::from_str(text).unwrap_or_default();
        match self {
            Self::Statement(..) => {
                let mut subjects = said["subject"].as_array().into_iter().flatten();
                said["predicateType"] == PREDICATE
                    && subjects.any(|it| it["digest"]["sha256"] == subject.hex())
                    && key.has_signed(enveloped(text).as_bytes(), signature)
            }
            Self::Claim(..) => {
                said["critical"]["type"] == CLAIM_TYPE
                    && said["critical"]["image"]["docker-manifest-digest"] == subject.to_string()
                    && key.has_signed(text.as_bytes(), signature)
            }
        }
    }
}

/// What a DSSE envelope's signature covers.
fn enveloped(statement: &str) -> String {
    format!("DSSEv1 {} {STATEMENT} {} {statement}", STATEMENT.len(), statement.len())
}

fn claims_tag(subject: Digest) -> String {
    format!("sha256-{}.sig", subject.hex())
}

/// All that the registry has. What is no signature, or is in a format that is not known, is passed over.
pub(crate) async fn find(repository: &Repository, subject: Digest) -> Caused<Vec<Signature>> {
    let (referrers, claims) = tokio::try_join!(repository.referrers(subject), claims(repository, subject))?;
    let bundles: Vec<_> = possible_bundles(&referrers).into_iter().map(|digest| bundle(repository, digest)).collect();
    let bundles: Vec<_> = stream::iter(bundles).buffered(4).try_collect().await?;
    let mut found: Vec<_> = bundles.into_iter().flatten().collect();
    for layer in claims.iter().rev().take(MOST) {
        if layer.size > LARGEST {
            continue;
        }
        let text = String::from_utf8(repository.small_blob(layer).await?).ok();
        found.extend(
            text.zip(layer.annotations.get(CLAIM_SIGNATURE).cloned()).map(|(text, it)| Signature::Claim(text, it)),
        );
    }
    Ok(found)
}

fn possible_bundles(referrers: &[Value]) -> Vec<Digest> {
    // Where cosign keeps the index itself, it gives a bundle the type of its empty configuration.
    let may_be =
        |it: &&Value| it["artifactType"].as_str().is_none_or(|it| it.contains("sigstore") || it.contains("empty"));
    referrers.iter().rev().filter(may_be).filter_map(|it| it["digest"].as_str()?.parse().ok()).take(MOST).collect()
}

async fn image(repository: &Repository, target: &str) -> Caused<Option<Image>> {
    Ok(repository.manifest(target).await?.and_then(|manifest| serde_json::from_slice(&manifest).ok()))
}

async fn claims(repository: &Repository, subject: Digest) -> Caused<Vec<Descriptor>> {
    Ok(image(repository, &claims_tag(subject)).await?.map(|image| image.layers).unwrap_or_default())
}

async fn bundle(repository: &Repository, digest: Digest) -> Caused<Option<Signature>> {
    let layers = image(repository, &digest.to_string()).await?.map(|image| image.layers).unwrap_or_default();
    let is_bundle =
        |it: &&Descriptor| it.media_type.starts_with("application/vnd.dev.sigstore.bundle") && it.size <= LARGEST;
    let Some(layer) = layers.iter().find(is_bundle) else { return Ok(None) };
    let bundle: Value = serde_json::from_slice(&repository.small_blob(layer).await?).unwrap_or_default();
    let envelope = &bundle["dsseEnvelope"];
    let text = envelope["payload"].as_str().and_then(|it| String::from_utf8(BASE64.decode(it).ok()?).ok());
    Ok(text.zip(envelope["signatures"][0]["sig"].as_str()).map(|(text, it)| Signature::Statement(text, it.into())))
}

/// Signs in both formats, beside any signatures that are there.
pub(crate) async fn put(
    repository: &Repository,
    reference: &Reference,
    subject: &Descriptor,
    key: &PrivateKey,
) -> Caused<()> {
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{ "digest": { "sha256": subject.digest.hex() }, "annotations": {} }],
        "predicateType": PREDICATE,
        "predicate": {},
    })
    .to_string();
    let signatures = json!([{ "sig": key.sign(enveloped(&statement).as_bytes()) }]);
    let bundle = json!({
        "mediaType": BUNDLE,
        "verificationMaterial": { "publicKey": { "hint": key.hint() } },
        "dsseEnvelope": { "payload": BASE64.encode(&statement), "payloadType": STATEMENT, "signatures": signatures },
    });
    let empty = repository.put_blob("application/vnd.oci.empty.v1+json", "{}".into()).await?;
    let mut image = Image::new(empty, vec![repository.put_blob(BUNDLE, bundle.to_string().into()).await?]);
    (image.artifact_type, image.subject) = (Some(BUNDLE.into()), Some(subject.clone()));
    let annotations = [("content", "dsse-envelope"), ("predicateType", PREDICATE)];
    image.annotations = annotations.map(|(key, value)| (format!("dev.sigstore.bundle.{key}"), value.into())).into();
    repository.put_referrer(subject.digest, &image).await?;

    let identity = json!({ "docker-reference": format!("{}/{}", reference.host, reference.repository) });
    let critical =
        json!({ "identity": identity, "image": { "docker-manifest-digest": subject.digest }, "type": CLAIM_TYPE });
    let claim = json!({ "critical": critical, "optional": null }).to_string();
    let mut layer = repository.put_blob(CLAIM, claim.clone().into()).await?;
    layer.annotations.insert(CLAIM_SIGNATURE.into(), key.sign(claim.as_bytes()));
    let mut layers = claims(repository, subject.digest).await?;
    layers.retain(|other| other.annotations != layer.annotations);
    layers.push(layer);
    let digests: Vec<_> = layers.iter().map(|layer| layer.digest).collect();
    let config =
        json!({ "architecture": "", "os": "", "config": {}, "rootfs": { "type": "layers", "diff_ids": digests } });
    let config = repository.put_blob("application/vnd.oci.image.config.v1+json", config.to_string().into()).await?;
    let manifest = artifact::write(&Image::new(config, layers))?;
    repository.put_manifest(&claims_tag(subject.digest), MANIFEST, manifest).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_for_its_subject_and_as_a_signature() {
        let [key, other] = [(); 2].map(|()| PrivateKey::generate().unwrap());
        let public =
            PublicKey::parse("acme.pub", &format!("\u{feff}{}", key.public_pem().replace('\n', "\r\n"))).unwrap();
        let (plugin, another) = (Digest::of(b"plugin"), Digest::of(b"another"));
        let statement = |key: &PrivateKey, predicate: &str| {
            let text = json!({ "predicateType": predicate, "subject": [{ "digest": { "sha256": plugin.hex() } }] })
                .to_string();
            Signature::Statement(text.clone(), key.sign(enveloped(&text).as_bytes()))
        };
        let claim = |key: &PrivateKey, kind: &str| {
            let text =
                json!({ "critical": { "type": kind, "image": { "docker-manifest-digest": plugin } } }).to_string();
            Signature::Claim(text.clone(), key.sign(text.as_bytes()))
        };
        for good in [statement(&key, PREDICATE), claim(&key, CLAIM_TYPE)] {
            assert!(good.is_by(&public, plugin) && !good.is_by(&public, another));
        }
        for bad in
            [statement(&other, PREDICATE), statement(&key, "a scan"), claim(&other, CLAIM_TYPE), claim(&key, "a note")]
        {
            assert!(!bad.is_by(&public, plugin));
        }
    }
}
