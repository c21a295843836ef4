//! `sslmode` and the options beside it, as libpq means them. Only the default is stricter.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// The options of a URL that are read here. Each has a variable too, such as `PGSSLMODE`.
pub const OPTIONS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

#[derive(Clone)]
pub struct Tls {
    /// Each is tried if the server turns down the one before.
    pub attempts: &'static [SslMode],
    /// Whether it requires TLS though nobody has asked for that.
    pub is_required_by_default: bool,
    pub connector: MakeRustlsConnect,
}

/// Beyond this machine, libpq's `prefer` would let a failed handshake leave everything in the clear.
fn default_mode(host: &str) -> &'static str {
    let is_loopback = host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
    if is_loopback || host.eq_ignore_ascii_case("localhost") { "prefer" } else { "require" }
}

impl Tls {
    /// `host` is the name or address that is connected to, and `None` a Unix socket.
    pub fn new(options: &BTreeMap<String, String>, host: Option<&str>) -> Result<Tls, String> {
        let option = |name: &str| {
            options
                .get(name)
                .cloned()
                .or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok())
                .filter(|it| !it.is_empty())
        };
        let usual =
            |file| std::env::home_dir().map(|home| home.join(".postgresql").join(file)).filter(|it| it.exists());
        let file = |name, file| option(name).map(PathBuf::from).or_else(|| usual(file));
        let trusts_system = option("sslrootcert").is_some_and(|root| root == "system");
        let given = option("sslmode").or_else(|| trusts_system.then(|| "verify-full".into()));
        let mode = given.as_deref().unwrap_or(host.map_or("disable", default_mode));
        let is_required_by_default = given.is_none() && mode == "require";
        let attempts: &[SslMode] = match mode {
            _ if trusts_system && mode != "verify-full" => {
                return Err("sslrootcert=system needs sslmode=verify-full".into());
            }
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => return Err("sslmode is disable, allow, prefer, require, verify-ca or verify-full".into()),
        };
        let file = |name, usual| file(name, usual).filter(|_| mode != "disable");
        let roots = match file("sslrootcert", "root.crt") {
            _ if trusts_system => Some(rustls_native_certs::load_native_certs().certs),
            Some(path) => Some(certificates(&path)?),
            None if mode.starts_with("verify") => {
                return Err(format!("sslmode={mode} needs sslrootcert=FILE, or sslrootcert=system"));
            }
            None => None,
        };

        #[expect(deprecated, reason = "ring builds in a fraction of aws-lc's time")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = Verifier {
            roots,
            checks_name: mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config =
            config.map_err(|error| error.to_string())?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
            (Some(chain), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| format!("{}: {error}", key.display()))?;
                config.with_client_auth_cert(certificates(&chain)?, key).map_err(|error| format!("sslkey: {error}"))?
            }
            (Some(_), None) => return Err("sslcert needs sslkey".into()),
            (None, _) => config.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        let attempts = if host.is_some() { attempts } else { &[SslMode::Disable] };
        Ok(Tls { attempts, is_required_by_default, connector: MakeRustlsConnect::new(config) })
    }
}

fn certificates(path: &PathBuf) -> Result<Vec<CertificateDer<'static>>, String> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.map_err(|error| format!("{}: {error}", path.display()))?;
    if all.is_empty() { Err(format!("{} has no certificate", path.display())) } else { Ok(all) }
}

#[derive(Debug)]
struct Verifier {
    /// Without any, the connection is encrypted, and the server is whoever answers.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        // One that signs itself calls itself an authority, which could not otherwise be a server.
        if !roots.contains(own) {
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &anchors, chain, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, own, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, own, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::default_mode;

    #[test]
    fn only_loopback_may_go_without_tls_by_default() {
        for host in ["localhost", "LOCALHOST", "127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1"] {
            assert_eq!(default_mode(host), "prefer", "{host}");
        }
        for host in ["db", "localhost.example.com", "127.0.0.1.example.com", "10.0.0.1", "2001:db8::1"] {
            assert_eq!(default_mode(host), "require", "{host}");
        }
    }
}
