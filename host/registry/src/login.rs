//! Answering a registry's challenge, with the login that Docker's configuration has for it.

use std::{env, fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use reqwest::{
    Response,
    header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::{Caused, transport::Transport};

pub(crate) struct Login {
    host: String,
    /// Or why there is none. Many repositories need none.
    credential: Result<DockerCredential, String>,
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
}

impl Login {
    pub async fn find(host: &str, transport: &Transport) -> Self {
        use CredentialRetrievalError::{
            ConfigNotFound, ConfigReadError, HelperCommunicationError, HelperFailure, MalformedHelperResponse,
            NoCredentialConfigured,
        };
        let server = if host == "docker.io" { "https://index.docker.io/v1/" } else { host };
        let asked = server.to_owned();
        let asking = tokio::task::spawn_blocking(move || docker_credential::get_credential(&asked));
        let helper = || helper(server).unwrap_or("Docker's credential helper".into());
        // A helper may be waiting for someone to unlock a key ring.
        let credential = match tokio::time::timeout(transport.timeout * 4, asking).await {
            Ok(Ok(Ok(credential))) => Ok(credential),
            Ok(Ok(Err(NoCredentialConfigured))) => Err("Docker's configuration has none".into()),
            Ok(Ok(Err(ConfigNotFound | ConfigReadError))) => {
                Err("Docker's config.json is missing or unreadable".into())
            }
            Ok(Ok(Err(HelperFailure { helper, stdout, stderr }))) => match (stdout + &stderr).trim() {
                "" => Err(format!("{helper} failed")),
                said => Err(format!("{helper} says: {said:.200}")),
            },
            Ok(Ok(Err(HelperCommunicationError))) => Err(format!("{} is not on the PATH, or fails to run", helper())),
            Ok(Ok(Err(MalformedHelperResponse))) => Err(format!("the answer of {} cannot be read", helper())),
            Ok(Ok(Err(error))) => Err(error.to_string()),
            _ => Err(format!("{} did not answer", helper())),
        };
        Self { host: host.into(), credential }
    }

    /// Why the registry said no.
    pub fn refusal(&self) -> String {
        let why = match &self.credential {
            Ok(DockerCredential::UsernamePassword(user, _)) => format!("the login of `{user}` is refused"),
            Ok(DockerCredential::IdentityToken(_)) => "the login is refused".into(),
            Err(why) => format!("it needs a login, and {why}"),
        };
        format!("{why}; run `docker login {0}` or `oras login {0}`, and check the repository's name", self.host)
    }

    /// The `Authorization` that a 401 asks for, good for `scope`.
    pub async fn answer(&self, challenge: &Response, scope: &str, transport: &Transport) -> Caused<HeaderValue> {
        let value = match (bearer(challenge), &self.credential) {
            (Some([realm, service, asked]), _) => {
                let realm = realm.and_then(|realm| realm.parse().ok()).ok_or("it names no token service")?;
                // A push is challenged for `pull` first, and would need two tokens.
                let mut scopes: Vec<_> = asked.as_deref().unwrap_or_default().split_whitespace().collect();
                scopes.retain(|asked| *asked != scope);
                scopes.push(scope);
                format!("Bearer {}", self.token(realm, service, scopes, transport).await?)
            }
            (None, Ok(DockerCredential::UsernamePassword(user, password))) => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            (None, _) => return Err(self.refusal()),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| "its token cannot be sent in a header")?;
        value.set_sensitive(true);
        Ok(value)
    }

    async fn token(
        &self,
        mut realm: Url,
        service: Option<String>,
        scopes: Vec<&str>,
        transport: &Transport,
    ) -> Caused<String> {
        let service = service.map(|service| ("service", service));
        let request = if let Ok(DockerCredential::IdentityToken(token)) = &self.credential {
            let fields = [
                ("grant_type", "refresh_token"),
                ("client_id", "sprag"),
                ("refresh_token", token),
                ("scope", &scopes.join(" ")),
            ];
            let form =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).extend_pairs(service).finish();
            transport.client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        } else {
            realm.query_pairs_mut().extend_pairs(service).extend_pairs(scopes.iter().map(|scope| ("scope", scope)));
            match &self.credential {
                Ok(DockerCredential::UsernamePassword(user, password)) => {
                    transport.client.get(realm).basic_auth(user, Some(password))
                }
                _ => transport.client.get(realm),
            }
        };
        let response = transport.send(request).await?;
        match response.status() {
            status if status.is_client_error() && status != 429 => Err(self.refusal()),
            status if !status.is_success() => Err(format!("its token service answered {status}")),
            _ => {
                let found = serde_json::from_slice::<Token>(&transport.read(response, 1 << 20).await?).ok();
                found
                    .and_then(|it| it.token.filter(|it| !it.is_empty()).or(it.access_token))
                    .ok_or("its token service gave no token".into())
            }
        }
    }
}

/// The program that has the login for a server, which most of the library's errors leave out.
fn helper(server: &str) -> Option<String> {
    let dir = env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")))?;
    let config: Value = serde_json::from_slice(&fs::read(dir.join("config.json")).ok()?).ok()?;
    let own = config["credHelpers"][server].as_str().filter(|name| !name.is_empty());
    Some(format!("docker-credential-{}", own.or(config["credsStore"].as_str())?))
}

/// The realm, service and scope of a challenge to get a token.
fn bearer(challenge: &Response) -> Option<[Option<String>; 3]> {
    let headers = challenge.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
    let mut challenges = headers.filter_map(|header| http_auth::parse_challenges(header).ok()).flatten();
    let parameters = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer"))?.params;
    let get = |name| parameters.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    Some(["realm", "service", "scope"].map(|name| get(name).map(|(_, value)| value.to_unescaped())))
}
