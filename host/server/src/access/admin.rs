//! The administrator's token.

use std::{
    env, fmt, fs,
    io::{self, ErrorKind, Write},
    path::Path,
};

use sha2::{Digest as _, Sha256};
use sprag::NewToken;
use subtle::ConstantTimeEq;

const TOKEN_FILE: &str = "token";

/// Who the built-in administrator is. By default nobody is, and only tokens in the store work.
///
/// See [`router_with`](crate::router_with) for an example.
#[derive(Clone, Default)]
pub struct Access {
    /// The token's hash.
    admin: Option<[u8; 32]>,
}

impl Access {
    /// Whoever has this token. Spaces around it do not count, and an empty one is nobody's.
    ///
    /// See [`router_with`](crate::router_with) for an example.
    pub fn admin_token(token: String) -> Self {
        Self { admin: Some(token.trim()).filter(|token| !token.is_empty()).map(|token| Sha256::digest(token).into()) }
    }

    /// Whoever has the token in `SPRAG_TOKEN`, or else the one in the file `token` of a project's `.sprag` folder.
    ///
    /// That file is generated, for its owner's eyes only, if it is missing. With no folder either, it is nobody.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let access = sprag_server::Access::from_environment(engine.data_dir())?;
    /// let app = sprag_server::router_with(engine, access);
    /// # }
    /// ```
    pub fn from_environment(data_dir: Option<&Path>) -> io::Result<Self> {
        let unfit = || io::Error::new(ErrorKind::InvalidInput, "SPRAG_TOKEN has a character that no header can carry");
        let given = env::var_os("SPRAG_TOKEN").unwrap_or_default().into_string().map_err(|_| unfit())?;
        match (given.trim(), data_dir) {
            ("", None) => Ok(Self::default()),
            ("", Some(dir)) => stored_or_new(dir).map(Self::admin_token),
            (token, _) if token.contains(char::is_control) => Err(unfit()),
            _ => Ok(Self::admin_token(given)),
        }
    }

    /// Only hashes are compared, so the time that this takes says nothing about the token.
    pub(super) fn is_admin(&self, token: &[u8]) -> bool {
        self.admin.is_some_and(|admin| admin.ct_eq(&Sha256::digest(token)).into())
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("has_admin", &self.admin.is_some()).finish()
    }
}

/// The administrator's token that [`Access::from_environment`] generated into a project's `.sprag` folder.
///
/// See [`router`](crate::router) for an example.
pub fn stored_admin_token(data_dir: &Path) -> Option<String> {
    read(&data_dir.join(TOKEN_FILE)).ok()
}

fn read(path: &Path) -> io::Result<String> {
    match fs::read_to_string(path)?.trim_start_matches('\u{feff}').trim() {
        "" => Err(io::Error::new(ErrorKind::InvalidData, "it is empty; delete it to have a new token made")),
        token => Ok(token.to_owned()),
    }
}

fn stored_or_new(dir: &Path) -> io::Result<String> {
    sprag::create_data_dir(dir)?;
    let path = dir.join(TOKEN_FILE);
    let token = match read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => generate(dir, &path).and_then(|()| read(&path)),
        token => token,
    };
    token.map_err(|error| io::Error::new(error.kind(), format!("the token file {}: {error}", path.display())))
}

/// The file appears whole and owner-only, or not at all. Of two processes that race, the first one's stands.
fn generate(dir: &Path, path: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    writeln!(file, "{}", NewToken::secret().map_err(io::Error::other)?)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
