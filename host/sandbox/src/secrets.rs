//! Secrets: placeholders on the way in, and redaction on the way out.

use std::{borrow::Cow, cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use http::{HeaderValue, Request};
use regex::{NoExpand, Regex};
use sprag_types::{
    Activity, Call, Failure, Fault, Grants, Host, Json, Level, Name, SecretSource, Session, StepInfo, Variables, View,
};

use crate::{capabilities::TRUNCATED, outbound::Origin};

/// A secret shorter than this is told from other data only where it is a word of its own. Redacting it inside a longer
/// number or word would spoil that, and give the secret away to whoever knows the original.
const SHORT_SECRET: usize = 8;

/// Longest first, so that one which holds another is redacted whole.
pub(crate) struct Secrets(Vec<Secret>);

struct Secret {
    name: String,
    /// Or why there is none.
    value: Result<String, String>,
    /// Absent without a value, and for one too long to have its escaped forms sought.
    spellings: Option<Regex>,
    /// Whether the guest gets only a placeholder.
    is_bound: bool,
    hosts: Vec<Origin>,
}

impl Secret {
    fn is_in(&self, text: &str) -> bool {
        let as_it_is = || self.value.as_ref().is_ok_and(|value| text.contains(value));
        self.spellings.as_ref().map_or_else(as_it_is, |spellings| spellings.is_match(text))
    }

    fn value(&self) -> Result<&str, Fault> {
        self.value.as_deref().map_err(|why| Fault::denied(format!("the secret `{}` has no value: {why}", self.name)))
    }
}

/// Finds a value as it is, and with any of its characters escaped as in a URL, a form or JSON.
fn spellings(value: &str) -> Option<Regex> {
    let each = value.chars().map(|it| {
        let plain = regex::escape(it.encode_utf8(&mut [0; 4]));
        if it.is_ascii_alphanumeric() {
            return plain;
        }
        let url: String = it.to_string().bytes().map(|byte| format!("%(?:25)?{byte:02x}")).collect();
        let json: String = it.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
        let brief = match it {
            ' ' => r"\+".into(),
            '\n' | '\r' | '\t' => format!(r"\\*\{}", it.escape_default()),
            _ => format!(r"\\+{plain}"),
        };
        format!("(?:(?i:{url}|{json})|{brief}|{plain})")
    });
    let is_word = |it: Option<char>| value.len() < SHORT_SECRET && it.is_some_and(|it| it.is_ascii_alphanumeric());
    let [start, end] =
        [value.chars().next(), value.chars().last()].map(|it| if is_word(it) { r"(?-u:\b)" } else { "" });
    Regex::new(&format!("{start}{}{end}", each.collect::<String>())).ok()
}

impl Secrets {
    pub(crate) fn new(grants: &Grants, read: impl Fn(&SecretSource) -> Result<String, String>) -> Self {
        let secrets = grants.secrets.iter().map(|(name, secret)| {
            let value = read(&secret.source);
            Secret {
                name: name.clone(),
                spellings: value.as_deref().ok().and_then(spellings),
                value,
                is_bound: !secret.hosts.is_empty(),
                hosts: secret.hosts.iter().filter_map(|host| host.parse().ok()).collect(),
            }
        });
        let mut secrets: Vec<_> = secrets.collect();
        secrets.sort_by_key(|secret| Reverse(secret.value.as_ref().map_or(0, String::len)));
        Self(secrets)
    }

    pub(crate) fn guard(self: &Arc<Self>, activity: impl Activity + 'static) -> Arc<dyn Activity> {
        if self.0.is_empty() {
            Arc::new(activity)
        } else {
            Arc::new(Guarded { inner: activity, secrets: self.clone() })
        }
    }

    /// What the guest gets for the setting with this name, if that is a secret.
    pub(crate) fn setting(&self, name: &str, host: &dyn Host) -> Result<Option<String>, Fault> {
        let Some(secret) = self.0.iter().find(|secret| secret.name == name) else { return Ok(None) };
        let value = secret.value()?;
        Ok(Some(if secret.is_bound { host.placeholder(name) } else { value.into() }))
    }

    /// Puts in the secrets that may go to this origin.
    pub(crate) fn fill_headers<B>(&self, request: &mut Request<B>, to: &Origin, host: &dyn Host) -> Result<(), Fault> {
        for secret in self.0.iter().filter(|secret| secret.is_bound) {
            let (name, placeholder) = (&secret.name, host.placeholder(&secret.name));
            let may_go = secret.hosts.iter().any(|allowed| allowed.covers(to));
            let mut is_misplaced = request.uri().path_and_query().is_some_and(|it| it.as_str().contains(&placeholder));
            for header in request.headers_mut().values_mut() {
                let Some(text) = str::from_utf8(header.as_bytes()).ok().filter(|it| it.contains(&placeholder)) else {
                    continue;
                };
                is_misplaced |= !may_go;
                if may_go {
                    let unfit = |_| Fault::invalid_data(format!("no header can carry the secret `{name}`"));
                    *header = HeaderValue::try_from(text.replace(&placeholder, secret.value()?)).map_err(unfit)?;
                    header.set_sensitive(true);
                }
            }
            if is_misplaced {
                let why =
                    format!("a placeholder was sent: the secret `{name}` goes only into headers, for its `hosts`");
                host.log(Level::Warn, &why);
            }
        }
        Ok(())
    }

    /// Puts in the secrets that the guest gets as they are.
    fn fill_input(&self, mut input: Json, host: &dyn Host) -> Result<Json, Fault> {
        for secret in self.0.iter().filter(|secret| !secret.is_bound) {
            let placeholder = host.placeholder(&secret.name);
            if input.text().contains(&placeholder) {
                let value = secret.value()?;
                input = map_text(&input, &|text| text.replace(&placeholder, value).into());
            }
        }
        Ok(input)
    }

    fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.0.iter().fold(text.into(), |mut text: Cow<'t, str>, secret| {
            let Ok(value) = &secret.value else { return text };
            if secret.is_in(&text) {
                let mark = format!("[secret {}]", secret.name);
                text = match &secret.spellings {
                    Some(spellings) => spellings.replace_all(&text, NoExpand(&mark)).into_owned().into(),
                    None => text.replace(value, &mark).into(),
                };
            }
            // A limit may have cut one short.
            let kept = text.strip_suffix(TRUNCATED).unwrap_or_default();
            match value
                .char_indices()
                .rev()
                .take_while(|(at, _)| *at > 0)
                .find_map(|(at, _)| kept.strip_suffix(&value[..at]))
            {
                Some(before) => [before, TRUNCATED].concat().into(),
                None => text,
            }
        })
    }

    fn redact_json(&self, value: Json) -> Json {
        let text = value.text();
        // An escape can spell any character.
        if text.contains('\\') || self.0.iter().any(|secret| secret.is_in(&text)) {
            return map_text(&value, &|text| self.redact(text));
        }
        drop(text);
        value
    }

    fn redact_fault(&self, Fault { name, message, data, retryable }: Fault) -> Fault {
        let (name, message) = (Name::from(&*self.redact(&name)), self.redact(&message).into_owned());
        Fault { name, message, data: self.redact_json(data), retryable }
    }
}

/// Changes every string, key and number. A number that changes becomes a string.
fn map_text(value: &Json, change: &dyn Fn(&str) -> Cow<'_, str>) -> Json {
    match value.view() {
        View::Array(items) => Json::array(items.iter().map(|item| map_text(item, change))),
        View::Object(members) => {
            Json::object(members.iter().map(|(key, member)| (Name::from(&*change(key)), map_text(member, change))))
        }
        View::Null | View::Bool(_) => value.clone(),
        _ => {
            let text = value.plain();
            let changed = change(&text);
            if changed == text { value.clone() } else { Json::from(&*changed) }
        }
    }
}

/// An activity, or the host that it calls, with secrets kept on the activity's side.
struct Guarded<T> {
    inner: T,
    secrets: Arc<Secrets>,
}

#[async_trait]
impl<A: Activity> Activity for Guarded<A> {
    async fn call(&self, Call { input, timeout, host }: Call) -> Result<Json, Failure> {
        let Self { inner, secrets } = self;
        let input = secrets.fill_input(input, &*host).map_err(Failure::Returned)?;
        let host = Arc::new(Guarded { inner: host, secrets: secrets.clone() });
        match inner.call(Call { input, timeout, host }).await {
            Ok(result) => Ok(secrets.redact_json(result)),
            Err(Failure::Returned(fault)) => Err(Failure::Returned(secrets.redact_fault(fault))),
            Err(Failure::CutOff(fault)) => Err(Failure::CutOff(secrets.redact_fault(fault))),
        }
    }

    fn reaches_outside(&self) -> bool {
        self.inner.reaches_outside()
    }

    fn is_sandboxed(&self) -> bool {
        self.inner.is_sandboxed()
    }
}

#[async_trait]
impl Host for Guarded<Arc<dyn Host>> {
    fn step(&self) -> StepInfo {
        self.inner.step()
    }

    fn session(&self) -> Option<&Session> {
        self.inner.session()
    }

    fn variables(&self) -> Option<&dyn Variables> {
        self.inner.variables().and(Some(self))
    }

    fn placeholder(&self, secret: &str) -> String {
        self.inner.placeholder(secret)
    }

    async fn get(&self, bucket: &str, key: &str) -> Result<Option<Json>, Fault> {
        self.inner.get(bucket, &self.secrets.redact(key)).await
    }

    async fn set(&self, bucket: &str, key: &str, value: Json) -> Result<(), Fault> {
        self.inner.set(bucket, &self.secrets.redact(key), self.secrets.redact_json(value)).await
    }

    async fn delete(&self, bucket: &str, key: &str) -> Result<(), Fault> {
        self.inner.delete(bucket, &self.secrets.redact(key)).await
    }

    async fn scan(
        &self,
        bucket: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, Json)>, Fault> {
        self.inner.scan(bucket, &self.secrets.redact(prefix), after, limit).await
    }

    fn log(&self, level: Level, message: &str) {
        self.inner.log(level, &self.secrets.redact(message));
    }

    fn output(&self, text: String) {
        self.inner.output(self.secrets.redact(&text).into_owned());
    }
}

impl Variables for Guarded<Arc<dyn Host>> {
    fn names(&self) -> Vec<Name> {
        self.inner.variables().map(Variables::names).unwrap_or_default()
    }

    fn get(&self, name: &str) -> Result<Json, Fault> {
        self.inner.variables().map_or(Ok(Json::NULL), |variables| variables.get(name))
    }

    fn set(&self, name: &str, value: Json) -> Result<(), Fault> {
        self.inner.variables().map_or(Ok(()), |variables| variables.set(name, self.secrets.redact_json(value)))
    }
}
