//! The `[mail]` table, and sending through it: to the administrator, and for `builtin:mail`.

use std::{env, sync::Arc, time::Duration};

use async_trait::async_trait;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, Mailboxes, header::ContentType},
};
use serde::Deserialize;
use sprag_types::{Activity, Call, Failure, units::format_duration};
use url::{Host, Url};

use crate::{Fault, Json};

/// The manifest of `builtin:mail`.
pub(crate) const MANIFEST: &str = r#"{"activities": {"send": {
    "summary": "Sends a plain-text mail.",
    "input": {"type": "object", "required": ["to", "subject", "text"], "additionalProperties": false, "properties": {
        "to": {"type": ["string", "array"]}, "subject": {"type": "string"}, "text": {"type": "string"}}},
    "faults": ["mail-failed"]}}}"#;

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
pub(crate) struct Addresses(pub Vec<Mailbox>);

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

    /// The same `id` gives the same `Message-ID`, by which a receiver can tell a repeat.
    pub async fn send(&self, mail: Mail, id: Option<&str>, patience: Duration) -> Result<(), Failure> {
        let failed = |why: &dyn std::fmt::Display| Fault::new("mail-failed", format!("the mail was not sent: {why}"));
        let unfit = |why: &dyn std::fmt::Display| Failure::Returned(failed(why));
        let given = url_from_environment().map(MailUrl::try_from).transpose();
        let given = given.map_err(|why| unfit(&format_args!("SPRAG_MAIL: {why}")))?;
        let MailUrl(url) = given.or(self.url.clone()).ok_or_else(|| unfit(&"`mail` has no `url`"))?;
        let from = self.from.as_ref().and_then(|from| from.0.first()).ok_or_else(|| unfit(&"`mail` has no `from`"))?;
        let id = id.map(|id| format!("<{id}@{}>", from.email.domain()));
        let subject = mail.subject.replace(char::is_control, " ");
        let message =
            Message::builder().from(from.clone()).subject(subject).message_id(id).header(ContentType::TEXT_PLAIN);
        let message = mail.to.into_iter().fold(message, |message, to| message.to(to));
        let message = message.body(mail.text).map_err(|why| unfit(&why))?;
        let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|why| unfit(&why))?;
        match tokio::time::timeout(patience, server.build::<Tokio1Executor>().send(message)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) if error.is_permanent() => Err(unfit(&error)),
            Ok(Err(error)) if error.is_transient() => Err(Failure::Returned(failed(&error).retryable())),
            // The server may have taken it before the connection broke.
            Ok(Err(error)) => Err(Failure::CutOff(failed(&error).retryable())),
            Err(_) => {
                Err(Fault::timeout(format!("the mail server took longer than {}", format_duration(patience))).into())
            }
        }
    }
}

pub(crate) struct Mail {
    pub to: Vec<Mailbox>,
    pub subject: String,
    pub text: String,
}

/// The activity `send` of `builtin:mail`.
pub(crate) fn activity(table: MailTable, timeout: Duration) -> Arc<dyn Activity> {
    Arc::new(SendMail { table, timeout })
}

struct SendMail {
    table: MailTable,
    timeout: Duration,
}

#[async_trait]
impl Activity for SendMail {
    async fn call(&self, Call { input, timeout, host }: Call) -> Result<Json, Failure> {
        let (mail, patience) = (read_mail(&input).map_err(Failure::Returned)?, timeout.unwrap_or(Duration::MAX));
        self.table.send(mail, Some(&host.step().idempotency_key), patience.min(self.timeout)).await.map(|()| Json::NULL)
    }

    fn reaches_outside(&self) -> bool {
        true
    }
}

fn read_mail(input: &Json) -> Result<Mail, Fault> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        to: Json,
        subject: String,
        text: String,
    }
    let Written { to, subject, text } = input.decode("the mail")?;
    // A string is one address, so that a comma in someone's data adds no recipient.
    let mailbox = |to: &Json| {
        let unfit = || Fault::invalid_data(format!("{:.200} is not one address like ada@example.com", to.to_string()));
        to.as_str().and_then(|to| to.trim().parse().ok()).ok_or_else(unfit)
    };
    let to = to.as_array().filter(|all| !all.is_empty()).unwrap_or(std::slice::from_ref(&to));
    Ok(Mail { to: to.iter().map(mailbox).collect::<Result<_, _>>()?, subject, text })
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
