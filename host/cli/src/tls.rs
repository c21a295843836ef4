//! TLS, for the server and for commands that reach one.

use std::{path::Path, sync::Arc};

use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::{CryptoProvider, ring},
        pki_types::{
            CertificateDer, PrivateKeyDer,
            pem::{self, PemObject},
        },
    },
};

use crate::exit::{Failure, Result};

/// It is named, as rustls panics if it has to choose between two.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

/// Reads a chain of certificates and their key, both in PEM.
pub fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unfit = |file: &Path, what, error| {
        let why =
            if let pem::Error::Io(error) = error { error.to_string() } else { format!("it has no {what} in PEM form") };
        Failure::refused(format!("{}: {why}", file.display()))
    };
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates =
        certificates.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) });
    let certificates = certificates.map_err(|error| unfit(chain, "certificate", error))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unfit(key, "unencrypted private key", error))?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, secret))
        .map_err(|error| {
            Failure::refused(format!("{} and {} do not go together: {error}", chain.display(), key.display()))
        })?;
    Ok(Arc::new(config).into())
}

/// Trusts the system's authorities, or those in `SSL_CERT_FILE`.
pub fn connector() -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    Ok(Arc::new(config.map_err(Failure::failed)?.with_root_certificates(roots).with_no_client_auth()).into())
}
