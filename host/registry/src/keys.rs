//! ECDSA P-256 keys, in the files that cosign and OpenSSL write.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use crypto_secretbox::{KeyInit, XSalsa20Poly1305, aead::Aead};
use p256::{
    SecretKey,
    ecdsa::{
        DerSignature, SigningKey, VerifyingKey,
        signature::{Signer, Verifier},
    },
    pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey},
};
use serde_json::{Value, json};

use crate::{Caused, Digest};

const ENCRYPTED: &str = "ENCRYPTED SIGSTORE PRIVATE KEY";
const OTHER_KIND: &str = "it is not an ECDSA P-256 key, such as `sprag plugin keygen` and cosign make";

/// A key that signatures are checked against.
#[derive(Clone, Debug)]
pub struct PublicKey {
    /// What to call it, such as its file's name.
    pub name: String,
    key: VerifyingKey,
}

impl PublicKey {
    /// Reads the text of a `.pub` file.
    pub fn parse(name: &str, pem: &str) -> Result<Self, String> {
        let (label, der) = unarmour(pem)?;
        if label.contains("PRIVATE") {
            return Err("it is a private key: name the public one, and keep this out of the project".into());
        }
        Ok(Self { name: name.into(), key: VerifyingKey::from_public_key_der(&der).map_err(|_| OTHER_KIND)? })
    }

    pub(crate) fn has_signed(&self, message: &[u8], signature: &str) -> bool {
        let signature = BASE64.decode(signature).ok().and_then(|der| DerSignature::from_bytes(&der).ok());
        signature.is_some_and(|signature| self.key.verify(message, &signature).is_ok())
    }
}

/// A key that signs.
#[derive(Clone)]
pub struct PrivateKey(SigningKey);

impl PrivateKey {
    /// A new one.
    pub fn generate() -> Result<Self, String> {
        SigningKey::from_slice(&random::<32>()?).map(Self).map_err(|error| error.to_string())
    }

    /// Reads the text of a key's file. It asks for the password only if the empty one does not open it.
    pub fn parse(pem: &str, password: impl FnOnce() -> Result<String, String>) -> Result<Self, String> {
        let key = match unarmour(pem)? {
            (ENCRYPTED | "ENCRYPTED COSIGN PRIVATE KEY", envelope) => {
                let envelope = serde_json::from_slice(&envelope).map_err(|_| "it is damaged")?;
                let der = match decrypt(&envelope, "") {
                    Some(der) => der,
                    None => decrypt(&envelope, &password()?).ok_or("the password is wrong")?,
                };
                SecretKey::from_pkcs8_der(&der).ok()
            }
            ("PRIVATE KEY", der) => SecretKey::from_pkcs8_der(&der).ok(),
            ("EC PRIVATE KEY", der) => SecretKey::from_sec1_der(&der).ok(),
            ("PUBLIC KEY", _) => return Err("it is a public key, and signing takes the private one".into()),
            _ => None,
        };
        key.map(|key| Self(key.into())).ok_or(OTHER_KIND.into())
    }

    /// The text of its file, encrypted as cosign does it.
    pub fn to_pem(&self, password: &str) -> Result<String, String> {
        let (salt, nonce) = (random::<32>()?, random::<24>()?);
        let der = self.0.to_pkcs8_der().map_err(|error| error.to_string())?;
        let sealed = cipher(password, &salt, 1 << 16).and_then(|it| it.encrypt(&nonce.into(), der.as_bytes()).ok());
        let envelope = json!({
            "kdf": { "name": "scrypt", "params": { "N": 1 << 16, "r": 8, "p": 1 }, "salt": BASE64.encode(salt) },
            "cipher": { "name": "nacl/secretbox", "nonce": BASE64.encode(nonce) },
            "ciphertext": BASE64.encode(sealed.ok_or("it cannot be encrypted")?),
        });
        Ok(armour(ENCRYPTED, envelope.to_string().as_bytes()))
    }

    /// The text of its `.pub` file.
    pub fn public_pem(&self) -> String {
        armour("PUBLIC KEY", &self.public_der())
    }

    /// How a bundle names its key.
    pub(crate) fn hint(&self) -> String {
        BASE64.encode(Digest::of(&self.public_der()).0)
    }

    pub(crate) fn sign(&self, message: &[u8]) -> String {
        let signature: DerSignature = self.0.sign(message);
        BASE64.encode(signature.as_bytes())
    }

    fn public_der(&self) -> Vec<u8> {
        self.0.verifying_key().to_public_key_der().map(|der| der.into_vec()).unwrap_or_default()
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PrivateKey")
    }
}

fn random<const N: usize>() -> Caused<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| error.to_string())
}

/// cosign's costs differ only in `N`.
fn cipher(password: &str, salt: &[u8], cost: u64) -> Option<XSalsa20Poly1305> {
    let cost = cost.checked_ilog2().and_then(|log| u8::try_from(log).ok()).filter(|log| *log <= 17)?;
    let mut key = [0; 32];
    scrypt::scrypt(password.as_bytes(), salt, &scrypt::Params::new(cost, 8, 1).ok()?, &mut key).ok()?;
    Some(XSalsa20Poly1305::new(&key.into()))
}

fn decrypt(envelope: &Value, password: &str) -> Option<Vec<u8>> {
    let bytes = |value: &Value| BASE64.decode(value.as_str()?).ok();
    let nonce: [u8; 24] = bytes(&envelope["cipher"]["nonce"])?.try_into().ok()?;
    let cipher = cipher(password, &bytes(&envelope["kdf"]["salt"])?, envelope["kdf"]["params"]["N"].as_u64()?)?;
    cipher.decrypt(&nonce.into(), &*bytes(&envelope["ciphertext"])?).ok()
}

fn armour(label: &str, content: &[u8]) -> String {
    let lines: String = content.chunks(48).map(|line| BASE64.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

/// The label and content of the last block, as OpenSSL puts a curve's parameters before its key.
fn unarmour(pem: &str) -> Caused<(&str, Vec<u8>)> {
    let block = pem.rsplit_once("-----BEGIN ").and_then(|(_, block)| block.split_once("-----"));
    let block = block.and_then(|(label, rest)| {
        let content: String = rest.split_once("-----END ")?.0.split_whitespace().collect();
        Some((label, BASE64.decode(content).ok()?))
    });
    match block {
        _ if pem.matches(" KEY-----").count() > 2 => Err("it has several keys: give each a file of its own".into()),
        Some(block) => Ok(block),
        None if pem.contains("-----BEGIN") => {
            Err("it is damaged: its PEM is cut short, or has stray characters".into())
        }
        None => Err("it is not a key in PEM, which begins with `-----BEGIN`".into()),
    }
}
