//! Handing a mail to a server. lettre's own transport does not tell how far a failed attempt has got.

use std::{fmt::Display, time::Duration};

use lettre::{
    Message,
    transport::smtp::{
        self,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, TlsParameters},
        commands::{Data, Mail, Rcpt},
        extension::{ClientId, Extension, MailBodyParameter, MailParameter},
    },
};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use sprag_types::{Failure, Fault, units::format_duration};
use tokio::time::timeout;
use url::{Host, Url};

/// How long the server has to answer `QUIT`.
const GOODBYE: Duration = Duration::from_secs(5);

/// It may hold a password, so no message repeats it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct MailUrl {
    host: String,
    port: u16,
    tls: Tls,
    login: Option<Credentials>,
    /// What this machine calls itself, which the URL's path can set.
    own_name: ClientId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tls {
    Never,
    AfterGreeting,
    FromTheStart,
}

impl TryFrom<String> for MailUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const FORM: &str = "write smtp://HOST:PORT or smtps://HOST, perhaps with USER:PASSWORD@ and ?tls=none";
        let url = Url::parse(text.trim()).ok().filter(|url| url.fragment().is_none()).ok_or(FORM)?;
        let (is_local, host) = match Host::parse(url.host_str().ok_or(FORM)?).map_err(|_| FORM)? {
            Host::Domain(name) => (name == "localhost", name),
            Host::Ipv4(address) => (address.is_loopback(), address.to_string()),
            Host::Ipv6(address) => (address.is_loopback(), address.to_string()),
        };
        let (tls, usual_port) = match (url.scheme(), url.query()) {
            ("smtps", None) => (Tls::FromTheStart, smtp::SUBMISSIONS_PORT),
            ("smtp", Some("tls=none")) => (Tls::Never, smtp::SMTP_PORT),
            ("smtp", None) if is_local => (Tls::Never, smtp::SMTP_PORT),
            ("smtp", None | Some("tls=required")) => (Tls::AfterGreeting, smtp::SUBMISSION_PORT),
            _ => return Err(FORM),
        };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = url.password().map(|password| Credentials::new(decoded(url.username()), decoded(password)));
        let own_name = match url.path().trim_matches('/') {
            "" => ClientId::default(),
            name => ClientId::Domain(name.into()),
        };
        Ok(Self { host, port: url.port().unwrap_or(usual_port), tls, login, own_name })
    }
}

pub(super) fn not_sent(why: &dyn Display) -> Fault {
    Fault::new("mail-failed", format!("the mail was not sent: {why}"))
}

fn failed(error: smtp::Error) -> Fault {
    Fault { retryable: !error.is_permanent(), ..not_sent(&error) }
}

impl MailUrl {
    /// The outcome is unknown only from when the mail itself is sent until the server has answered that.
    pub(super) async fn deliver(&self, message: &Message, patience: Duration) -> Result<(), Failure> {
        let mut is_under_way = false;
        let delivery = Box::pin(async {
            let mut server = self.connect().await.map_err(failed).map_err(Failure::Returned)?;
            let content = announce(&mut server, message).await.map_err(Failure::Returned)?;
            is_under_way = true;
            server.message(&content).await.map_err(|error| match error.status() {
                Some(_) => Failure::Returned(failed(error)),
                None => Fault::new("mail-failed", format!("the mail may have been sent: {error}")).retryable().into(),
            })?;
            // The mail is taken, whatever comes of this.
            tokio::spawn(async move { timeout(GOODBYE, server.abort()).await });
            Ok(())
        });
        let outcome = timeout(patience, delivery).await;
        outcome.unwrap_or_else(|_| {
            let late = Fault::timeout(format!("the mail server took longer than {}", format_duration(patience)));
            Err(if is_under_way { Failure::CutOff(late) } else { Failure::Returned(late) })
        })
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, smtp::Error> {
        let Self { host, port, tls, login, own_name } = self;
        let tls_if = |when| (*tls == when).then(|| TlsParameters::new(host.clone())).transpose();
        let mut server =
            AsyncSmtpConnection::connect_tokio1((&**host, *port), None, own_name, tls_if(Tls::FromTheStart)?, None)
                .await?;
        if let Some(parameters) = tls_if(Tls::AfterGreeting)? {
            server.starttls(parameters, own_name).await?;
        }
        if let Some(login) = login {
            server.auth(DEFAULT_MECHANISMS, login).await?;
        }
        Ok(server)
    }
}

/// Names the sender and the recipients, and returns the content that the server then waits for.
async fn announce(server: &mut AsyncSmtpConnection, message: &Message) -> Result<Vec<u8>, Fault> {
    let (envelope, content) = (message.envelope(), message.formatted());
    // All but the addresses is encoded as ASCII.
    let options = match content.is_ascii() {
        true => Vec::new(),
        false if server.server_info().supports_feature(Extension::SmtpUtfEight) => {
            vec![MailParameter::SmtpUtfEight, MailParameter::Body(MailBodyParameter::EightBitMime)]
        }
        false => return Err(not_sent(&"the server takes only addresses in ASCII")),
    };
    server.command(Mail::new(envelope.from().cloned(), options)).await.map_err(failed)?;
    for to in envelope.to() {
        server.command(Rcpt::new(to.clone(), Vec::new())).await.map_err(failed)?;
    }
    let is_ready = server.command(Data).await.map_err(failed)?.has_code(354);
    is_ready.then_some(content).ok_or_else(|| not_sent(&"the server did not ask for its content").retryable())
}

#[cfg(test)]
mod tests {
    use super::{MailUrl, Tls};

    #[test]
    fn mail_leaves_the_machine_encrypted_unless_the_operator_says_otherwise() {
        let resolved = |url: &str| MailUrl::try_from(url.to_owned()).map(|url| (url.host, url.port, url.tls)).ok();
        for (written, host, port, tls) in [
            ("smtp://ada:pw@mail.example.com", "mail.example.com", 587, Tls::AfterGreeting),
            ("smtp://10.0.0.1?tls=none", "10.0.0.1", 25, Tls::Never),
            ("SMTP://127.0.0.1:1025", "127.0.0.1", 1025, Tls::Never),
            ("smtp://[::1]:25", "::1", 25, Tls::Never),
            ("smtp://localhost?tls=required", "localhost", 587, Tls::AfterGreeting),
            ("smtps://mail.example.com", "mail.example.com", 465, Tls::FromTheStart),
        ] {
            assert_eq!(resolved(written), Some((host.into(), port, tls)));
        }
        for wrong in ["mail.example.com", "https://mail.example.com", "smtp://", "smtp://mail.example.com?tls=maybe"] {
            assert_eq!(resolved(wrong), None, "{wrong}");
        }
    }
}
