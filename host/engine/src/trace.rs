//! Spans: one for each stretch in which an instance runs, and inside it one for each transaction and call.

use sprag_types::Name;
use tracing::Span;

use crate::instance::Origin;

/// Their own target, so that a log can leave them out and pay nothing for them.
pub(crate) const TARGET: &str = "sprag::span";

/// A W3C `traceparent`, if it is well formed. One that is not must be ignored.
pub(crate) fn checked(traceparent: Option<&Name>) -> Option<Name> {
    let text = traceparent?.trim();
    let is_hex = |part: &str, len| part.len() == len && part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    let is_id = |part: &str, len| is_hex(part, len) && part.contains(|digit| digit != '0');
    let [version, trace, span, flags, later @ ..] = &text.split('-').collect::<Vec<_>>()[..] else { return None };
    let is_known = is_hex(version, 2) && *version != "ff" && (later.is_empty() || *version != "00");
    (is_known && is_id(trace, 32) && is_id(span, 16) && is_hex(flags, 2))
        .then(|| format!("00-{trace}-{span}-{flags}").into())
}

/// Its parent is the `traceparent` that it was started with, or else `caller`.
pub(crate) fn instance(origin: &Origin, caller: &Span) -> Span {
    let (instance, process) = (origin.identity.id.as_str(), origin.process.as_str());
    let traceparent = origin.traceparent.as_deref();
    let span = tracing::info_span!(target: TARGET, parent: caller.id(), "instance", instance, process, traceparent);
    #[cfg(feature = "opentelemetry")]
    if let Some(context) = traceparent.filter(|_| !span.is_disabled()).and_then(remote_context) {
        drop(tracing_opentelemetry::OpenTelemetrySpanExt::set_parent(&span, context));
    }
    span
}

#[cfg(feature = "opentelemetry")]
fn remote_context(traceparent: &str) -> Option<opentelemetry::Context> {
    use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId, TraceState};
    let [_, trace, span, flags] = traceparent.split('-').collect::<Vec<_>>()[..] else { return None };
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?) & TraceFlags::SAMPLED;
    let (trace, span) = (TraceId::from_hex(trace).ok()?, SpanId::from_hex(span).ok()?);
    let parent = SpanContext::new(trace, span, flags, true, TraceState::NONE);
    Some(opentelemetry::Context::new().with_remote_span_context(parent))
}

#[cfg(test)]
mod tests {
    use super::checked;

    #[test]
    fn only_a_well_formed_traceparent_is_kept() {
        let good = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
        let check = |text: &str| checked(Some(&text.into()));
        assert_eq!(check(good).as_deref(), Some(good));
        assert_eq!(check(&format!("01{}-more", &good[2..])).as_deref(), Some(good));
        let no_span = good.replace("-0123456789abcdef-", "-0000000000000000-");
        for bad in
            ["", &good[1..], &good.to_uppercase(), &format!("{good}-more"), &good.replace("00-", "ff-"), &no_span]
        {
            assert_eq!(check(bad), None, "{bad}");
        }
    }
}
