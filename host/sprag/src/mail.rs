//! The `[mail]` table, and sending through it.

use std::{env, error::Error, time::Duration};

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, Mailboxes, header::ContentType},
};
use serde::Deserialize;
use url::{Host, Url};

/// How long sending one mail may take.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MailTable {
    url: Option<MailUrl>,
    from: Option<Addresses>,
    pub admin: Option<Addresses>,
}

/// In the form that lettre takes. It may hold a password, so no message repeats it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct MailUrl(Url);

impl TryFrom<String> for MailUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const FORM: &str = "write smtp://HOST:PORT or smtps://HOST, perhaps with USER:PASSWORD@ and ?tls=none";
        let mut url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "smtp" | "smtps")).ok_or(FORM)?;
        let is_local = match Host::parse(url.host_str().ok_or(FORM)?).map_err(|_| FORM)? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        // Left to itself, lettre would send the password and the mail in the clear.
        let starts_tls = match (url.scheme(), url.query()) {
            ("smtps", None) | ("smtp", Some("tls=none")) => false,
            ("smtp", None) => !is_local,
            ("smtp", Some("tls=required")) => true,
            _ => return Err(FORM),
        };
        url.set_query(starts_tls.then_some("tls=required"));
        Ok(Self(url))
    }
}

/// One or more, separated by commas.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Addresses(Vec<Mailbox>);

impl TryFrom<String> for Addresses {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let all = text.trim().parse::<Mailboxes>().map(Vec::from).ok().filter(|all| !all.is_empty());
        all.map(Self).ok_or_else(|| format!("{text:?} is not an address like ops@example.com"))
    }
}

/// It keeps a password out of `sprag.toml`.
fn url_from_environment() -> Option<String> {
    env::var("SPRAG_MAIL").ok().filter(|url| !url.is_empty())
}

impl MailTable {
    /// A key without which the table is of no use.
    pub fn missing_key(&self) -> Option<&'static str> {
        let has_url = self.url.is_some() || url_from_environment().is_some();
        [("url", has_url), ("from", self.from.is_some())]
            .into_iter()
            .find(|(_, is_there)| !is_there)
            .map(|(key, _)| key)
    }

    pub async fn send(&self, to: &Addresses, subject: &str, text: String) -> Result<(), Box<dyn Error + Send + Sync>> {
        let given =
            url_from_environment().map(MailUrl::try_from).transpose().map_err(|why| format!("SPRAG_MAIL: {why}"))?;
        let MailUrl(url) = given.or(self.url.clone()).ok_or("`mail` has no `url`")?;
        let from = self.from.as_ref().and_then(|from| from.0.first()).ok_or("`mail` has no `from`")?;
        let message =
            Message::builder().from(from.clone()).subject(subject).message_id(None).header(ContentType::TEXT_PLAIN);
        let message = to.0.iter().cloned().fold(message, |message, to| message.to(to)).body(text)?;
        let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str())?.build::<Tokio1Executor>();
        tokio::time::timeout(PATIENCE, server.send(message)).await.map_err(|_| "the server does not answer")??;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::MailUrl;

    #[test]
    fn mail_leaves_the_machine_encrypted_unless_the_operator_says_otherwise() {
        let resolved = |url: &str| MailUrl::try_from(url.to_owned()).map(|url| url.0.to_string()).ok();
        for (written, used) in [
            ("smtp://ada:pw@mail.example.com", "smtp://ada:pw@mail.example.com?tls=required"),
            ("smtp://10.0.0.1:25?tls=none", "smtp://10.0.0.1:25"),
            ("SMTP://127.0.0.1:1025", "smtp://127.0.0.1:1025"),
            ("smtp://localhost?tls=required", "smtp://localhost?tls=required"),
            ("smtps://mail.example.com", "smtps://mail.example.com"),
        ] {
            assert_eq!(resolved(written).as_deref(), Some(used));
        }
        for wrong in ["mail.example.com", "https://mail.example.com", "smtp://", "smtp://mail.example.com?tls=maybe"] {
            assert_eq!(resolved(wrong), None, "{wrong}");
        }
    }
}
