//! Each kind of step, option and top-level key, taken alone.

use std::time::Duration;

use sprag_definition::{Awaited, Kind, Trigger};
use sprag_types::Json;

use crate::support::{accepts, compile_project, refuses, rendered, step, warns};

#[track_caller]
fn good(one: &str) {
    accepts(&format!("steps: [{{ {one} }}]"));
}

#[track_caller]
fn bad(one: &str, phrase: &str) {
    refuses(&format!("steps: [{{ {one} }}]"), &[phrase]);
}

#[test]
fn a_step_has_exactly_one_kind() {
    bad("call: math.add, →set: { a: 1 }", "cannot be both `call` and `set`");
    refuses("steps: [→{ id: a }, →nothing]", &["does not say what it does", "a step must be a map"]);
}

#[test]
fn a_session_names_a_component_and_spans_commits() {
    refuses("steps: [{ session: →maht, steps: [{ set: { a: 1 } }] }]", &["unknown component `maht`"]);
    refuses("steps: [{ session: →math.add, steps: [{ set: { a: 1 } }] }]", &["unknown component"]);
    refuses("steps: [{ transaction: [{ →session: math, steps: [] }] }]", &["`session` cannot be in the transaction"]);
}

#[test]
fn a_webhook_is_verified_and_has_one_process() {
    let trigger = |text: &str, error| refuses(&format!("process: p\nsteps: []\ntriggers: [{text}]"), &[error]);
    trigger("{ webhook: →pay }", "needs `verify`");
    trigger("{ webhook: pay, verify: →none }", "`verify` cannot be `none`");
    trigger("{ webhook: →a/b, verify: process }", "cannot be a webhook's name");
    trigger("{ webhook: pay, verify: →{ hmac-sha256: X-Sig } }", "needs `secret`");
    trigger("{ webhook: pay, verify: { hmac-sha256: X-Sig, secret: →hunter2 } }", "`secret` must be a map");
    trigger("{ webhook: pay, verify: →{ hmac-sha256: A, header: B, secret: { env: C } } }", "either `hmac-sha256` or");
    trigger("{ webhook: pay, verify: process, →per-key: true }", "makes no sense on a `webhook`");
    trigger("{ webhook: pay, verify: process }, { webhook: →pay, verify: process }", "a second webhook");
}

#[test]
fn a_snippet_is_a_script_or_a_call() {
    bad("snippet: →{ js: x, call: math.add }", "either `js` or `call`");
    bad("snippet: { →jss: x }", "did you mean `js`?");
    bad("snippet: { js: →{ a: 1 } }", "a script");
    bad("snippet: { call: →math.ad }", "unknown activity");
    bad("snippet: { js: x }, →at-most-once: true", "makes no sense on `snippet`");
}

#[test]
fn a_secret_goes_only_to_its_own_component() {
    bad("call: web.request, with: \"${→secret('apikey')}\"", "did you mean `api-key`?");
    bad("call: math.add, with: \"${→secret('api-key')}\"", "`math.add` is granted no secret");
    bad("set: { a: \"${→secret('api-key')}\" }", "only in the `with` of a call");
    bad("call: web.request, if: \"${→secret('api-key') != ''}\"", "only in the `with` of a call");
    bad("call: web.request, with: \"${→secret(input)}\"", "takes a name in quotes");
}

#[test]
fn options_go_only_where_they_make_sense() {
    bad("set: { a: 1 }, →timeout: 1s", "`timeout` makes no sense on `set`");
    bad("end: 1, →retry: { attempts: 2 }", "`retry` makes no sense on `end`");
    bad("scope: [], →into: a", "`into` makes no sense on `scope`");
    bad("start: p, →participate: false", "it goes on `call` or `run`");
    bad("run: p, →at-most-once: true", "it goes on `call`");
    good("id: a, description: Adds., if: true, history: false, commit: own, on-fault: stop, catch: [{}], set: {}");
}

#[test]
fn names_are_plain_and_short() {
    good(&format!("id: {}, end: ~", "é".repeat(64)));
    bad(&format!("id: →{}a, end: ~", "é".repeat(64)), "longer than 128 bytes");
    bad("id: →'', end: ~", "cannot be empty");
    bad("id: →\"a\\nb\", end: ~", "control characters");
    bad("id: →'steps[0]', end: ~", "cannot be an id");
    refuses("process: p\nsteps: [{ id: →(process), end: ~ }]", &["cannot be an id"]);
    bad("receive: { channel: →'${input}' }", "a channel cannot be an expression");
    bad("id: a, scope: [{ id: →a, end: ~ }]", "an earlier step has the id `a`");
    for name in ["a/b", "..", "a b", "a?b", "-a"] {
        refuses(&format!("process: →{name}\nsteps: []"), &["cannot be a process's name"]);
    }
}

#[test]
fn calls_name_an_activity() {
    bad("call: →inventory.count", "try `inventory.release` or `inventory.reserve`");
    bad("call: →crm.find", "there is no component `crm`");
    bad("call: →find", "`component.activity`");
    good("call: damaged.anything, with: 1");
}

#[test]
fn conditions_are_booleans() {
    good("if: '${input.a}', while: false, steps: []");
    good("if: \"${input == '${'}\", end: ~");
    bad("if: →input.a > 1, end: ~", "is written \"${input.a > 1}\"");
    bad("if: →'${input.a} > 1', end: ~", "makes the whole a string");
    bad("if: →'${input.a} && ${input.b}', end: ~", "makes the whole a string");
    bad("while: →1, steps: []", "`while` must be `true` or `false`, not a number");
}

#[test]
fn a_syntax_error_is_all_that_is_said_of_an_expression() {
    let compiled = compile_project("steps: [{ if: '${1 +} x', end: ~ }]");
    assert_eq!(compiled.diagnostics.len(), 1, "{}", rendered(&compiled));
    assert!((15..=21).contains(&compiled.diagnostics[0].column));
}

#[test]
fn switch_and_parallel_have_alternatives() {
    good("switch: [{ when: '${input}', steps: [] }, { steps: [] }]");
    bad("switch: [→{ steps: [] }, { when: true, steps: [] }]", "must come last");
    bad("switch: [→{ when: true }]", "a case needs `steps`");
    bad("switch: →[]", "has no cases");
    bad("parallel: →[]", "has no branches");
    bad("parallel: [{ steps: [] }], join: →first", "write `all` or `any`");
}

#[test]
fn for_needs_a_list_and_pairs_collect_with_into() {
    good("for: x, in: [1, '${input}'], collect: '${x}', into: all");
    bad("for: x, in: →input.items, steps: []", "`in` must be a list");
    bad("for: x, in: [], steps: [], →collect: 1", "`collect` needs `into`");
    bad("for: x, in: [], steps: [], →into: all", "needs `collect`");
    bad("for: x, in: [], steps: [], concurrency: →0", "whole number from 1");
    refuses("steps: [→{ for: x, steps: [] }]", &["needs `in`"]);
}

#[test]
fn raise_end_and_reply() {
    good("raise: '${input.name}'");
    good("raise: { name: late, message: 'By ${input}', data: [1], retryable: true }");
    bad("raise: →{ message: m }", "needs `name`");
    bad("raise: →''", "cannot be empty");
    bad("raise: { name: late, retryable: →yes }", "`true` or `false`");
    let process = accepts("steps:\n  - reply:\n  - end:");
    assert!(matches!(&process.steps[2].kind, Kind::End(value) if value.as_literal() == Some(&Json::NULL)));
    bad("call: math.add, undo: [{ scope: [{ →end: 1 }] }]", "`end` cannot be in an `undo`");
    bad("call: math.add, undo: [{ call: math.add, →undo: [{ call: math.add }] }]", "`undo` of its own");
}

#[test]
fn waits_have_a_duration_or_a_time() {
    for wait in ["5m", "'${input.n}s'", "{ until: 2027-03-28T09:30:00Z }", "{ until: '${input.due}' }"] {
        good(&format!("wait: {wait}"));
    }
    bad("wait: →soon", "is not a duration");
    bad("wait: →30", "a duration with a unit");
    bad("wait: { until: →2027-03-28 }", "is not a time");
}

#[test]
fn a_choice_has_one_event_to_an_arm() {
    let process =
        accepts("steps: [{ choice: [{ receive: { channel: c, key: 7 }, into: a }, { wait: 1h, steps: [{ end: }] }] }]");
    let Kind::Await(arms) = &process.steps[1].kind else { panic!() };
    assert!(matches!(&arms[0].event, Awaited::Message(channel, _) if channel == "c"));
    assert_eq!((arms[0].into.as_deref(), arms[0].body.len(), arms[1].body.len()), (Some("a"), 0, 1));
    bad("choice: [→{ steps: [] }]", "either `receive` or `wait`");
    bad("choice: [→{ wait: 1s, receive: { channel: c } }]", "either `receive` or `wait`");
    bad("choice: [{ wait: 1s, →into: a }]", "only a message has data");
    bad("choice: [{ wait: 1s }], →into: a", "beside the `receive`");
}

#[test]
fn messages_have_a_channel_and_a_plain_key() {
    good("publish: { channel: c, key: 7, id: '${input}', data: { a: 1 }, ttl: 2 days }");
    bad("publish: →{ key: k }", "needs `channel`");
    bad("publish: { channel: c, key: →[1] }", "a string or a number");
    bad("publish: { channel: c, ttl: →forever }", "not a duration");
    bad("receive: →orders", "a map with `channel` or `key`");
}

#[test]
fn tasks_and_notices_name_people() {
    good(
        "task: { title: t, for: a, except: [], form: { type: object }, escalate: { after: 1d, to: [b, '${input}'] } }",
    );
    bad("task: →{ title: t }", "needs `for`");
    bad("task: { title: t, for: →[] }", "cannot be empty");
    bad("task: { title: t, for: [a, →7] }", "a user or group must be a string");
    bad("task: { title: t, for: a, form: { type: →thing } }", "`form`");
    bad("task: { title: t, for: a, escalate: →{ to: b } }", "needs `after`");
    bad("notify: { title: t, to: →{ group: a } }", "a name or a list of names");
}

#[test]
fn retry_and_timeout_have_defaults_and_bounds() {
    let retry = |settings: &str| {
        let process = accepts(&format!("steps: [{{ call: math.add, retry: {{ {settings} }} }}]"));
        let retry = process.steps[1].retry.as_ref().unwrap();
        (retry.attempts, retry.delay.as_secs(), retry.backoff, retry.max_delay.as_secs(), retry.on.len())
    };
    assert_eq!(retry("attempts: 3"), (3, 1, 2.0, 300, 0));
    assert_eq!(retry("attempts: 2, delay: 1h, on: late"), (2, 3600, 2.0, 3600, 1));
    assert_eq!(retry("attempts: 9, delay: 2s, backoff: 1.5, max-delay: 1m, on: [a, b]"), (9, 2, 1.5, 60, 2));
    bad("call: math.add, retry: { attempts: →0 }", "whole number from 1");
    bad("call: math.add, retry: { attempts: 2, backoff: →0.5 }", "at least 1");
    warns("steps: [{ call: math.add, retry: →{ delay: 1s } }]", &["only one attempt"]);

    assert_eq!(accepts("steps: [{ scope: [], timeout: 1m 30s }]").steps[1].timeout, Some(Duration::from_secs(90)));
    bad("call: math.add, timeout: →30", "a number and a unit");
    bad("call: math.add, timeout: →'${input}'", "cannot be an expression");
    bad("call: math.add, →timeout: 0s", "longer than zero");
}

#[test]
fn a_handler_matches_one_fault_several_or_all() {
    let process = accepts("steps: []\ncatch: [{ fault: a }, { fault: [b, c] }, { steps: [] }]");
    assert_eq!(process.steps[0].handlers.iter().map(|handler| handler.faults.len()).collect::<Vec<_>>(), [1, 2, 0]);
    refuses("steps: []\ncatch: [{ fault: →[] }]", &["cannot be empty"]);
    warns("steps: []\ncatch: [{}, →{ fault: a }]", &["never runs"]);
}

#[test]
fn history_and_on_fault_come_from_the_nearest_setting() {
    let process = accepts(
        "history: false\non-fault: stop\nsteps:
  - { id: plain, end: }
  - history: true
    on-fault: propagate
    scope: [{ id: inner, on-fault: inherit, end: }]
    catch: [{ steps: [{ id: handling, end: }] }]
  - transaction: [{ id: atomic, end: }]",
    );
    let settings =
        ["plain", "inner", "handling", "atomic"].map(|id| (step(&process, id).history, step(&process, id).stops));
    assert_eq!(settings, [(false, true), (true, false), (true, false), (false, true)]);
    let process = accepts("steps: [{ end: }]");
    assert_eq!((process.steps[0].history, process.steps[1].history, process.steps[1].stops), (false, true, false));
}

#[test]
fn the_top_level_has_a_name_steps_and_a_known_queue() {
    assert_eq!(accepts("steps: []").queue, "default");
    assert_eq!(accepts("description: Big.\nqueue: bulk\noutput: 1").queue, "bulk");
    refuses("queue: →night\nsteps: []", &["[queues.night]"]);
    refuses("→process: p", &["needs `steps`"]);
    refuses("→steps: [] # process", &["needs `process`"]);
    refuses("input: { required: →id }\nsteps: []", &["`input`"]);
}

#[test]
fn triggers_are_channels_or_schedules() {
    let with = |triggers: &str| format!("steps: []\ntriggers: [{triggers}]");
    let process = accepts(&with(
        "{ channel: c, per-key: true }, { cron: '30 2 * * *', zone: Europe/Berlin }, { cron: '30 2 * * *' }",
    ));
    assert!(matches!(
        process.triggers[..],
        [Trigger::Channel { per_key: true, .. }, Trigger::Cron(_), Trigger::Cron(_)]
    ));
    refuses(&with("→{ when: true }"), &["one of `channel`, `cron` and `webhook`"]);
    refuses(&with("{ channel: c, →zone: UTC }"), &["makes no sense on a `channel` trigger"]);
    refuses(&with("{ cron: →'61 * * * *', zone: →Europe/Atlantis }"), &["61", "Europe/Atlantis"]);
    refuses(&with("{ cron: '0 * * * *' }, →{ cron: '0 * * * *' }"), &["an earlier trigger"]);
}

#[test]
fn at_most_once_under_a_retry_gets_a_warning() {
    let process =
        "process: p\nsteps: [{ id: all, retry: { attempts: 2 }, scope: [{ call: web.request, at-most-once: true }] }]";
    assert!(crate::support::rendered(&crate::support::compile_project(process)).contains("when `all` is retried"));
}
