//! The `[mail]` table, and sending through it: to the administrator, and for `builtin:mail`.

mod smtp;

use std::{env, sync::Arc, time::Duration};

use async_trait::async_trait;
use lettre::{
    Message,
    message::{Mailbox, Mailboxes, header::ContentType},
};
use serde::Deserialize;
use sprag_types::{Activity, Call, Failure};

use self::smtp::{MailUrl, not_sent};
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
        let unfit = |why: &dyn std::fmt::Display| Failure::Returned(not_sent(why));
        let given = url_from_environment().map(MailUrl::try_from).transpose();
        let given = given.map_err(|why| unfit(&format_args!("SPRAG_MAIL: {why}")))?;
        let url = given.or(self.url.clone()).ok_or_else(|| unfit(&"`mail` has no `url`"))?;
        let from = self.from.as_ref().and_then(|from| from.0.first()).ok_or_else(|| unfit(&"`mail` has no `from`"))?;
        let id = id.map(|id| format!("<{id}@{}>", from.email.domain()));
        let subject = mail.subject.replace(char::is_control, " ");
        let message =
            Message::builder().from(from.clone()).subject(subject).message_id(id).header(ContentType::TEXT_PLAIN);
        let message = mail.to.into_iter().fold(message, |message, to| message.to(to));
        url.deliver(&message.body(mail.text).map_err(|why| unfit(&why))?, patience).await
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
