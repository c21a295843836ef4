//! TLS, for the server and for commands that reach one.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use sprag_sandbox::{client_tls, tls_provider};
use tokio::sync::watch;
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        ServerConfig,
        pki_types::{
            CertificateDer, PrivateKeyDer,
            pem::{self, PemObject},
        },
    },
};

use crate::exit::{Failure, Result};

/// A server's certificate and key, as they were last read.
pub struct Identity {
    files: [PathBuf; 2],
    acceptor: watch::Sender<TlsAcceptor>,
}

impl Identity {
    pub fn read(chain: PathBuf, key: PathBuf) -> Result<Self> {
        Ok(Self { acceptor: watch::Sender::new(acceptor(&chain, &key)?), files: [chain, key] })
    }

    pub fn acceptor(&self) -> watch::Receiver<TlsAcceptor> {
        self.acceptor.subscribe()
    }

    pub fn reload(&self) {
        match acceptor(&self.files[0], &self.files[1]).map(|renewed| self.acceptor.send_replace(renewed)) {
            Ok(_) => tracing::info!("the certificate is read again"),
            Err(failure) => tracing::error!("the last certificate stays in use: {}", failure.message),
        }
    }
}

/// Reads a chain of certificates and their key, both in PEM.
fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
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
    let config = ServerConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, secret))
        .map_err(|error| {
            Failure::refused(format!("{} and {} do not go together: {error}", chain.display(), key.display()))
        })?;
    Ok(Arc::new(config).into())
}

/// Trusts the system's authorities, or those in `SSL_CERT_FILE`.
pub fn connector() -> Result<TlsConnector> {
    Ok(Arc::new(client_tls().map_err(Failure::failed)?).into())
}
