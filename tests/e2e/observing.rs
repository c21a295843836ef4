//! Logs, spans and events.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::{Value, json};
use sprag_tests::{Project, Signal, eventually};

use crate::ECHO;

const PARENT: &str = "
process: parent
steps: [{ wait: 50ms }, { run: child }]
";

const CHILD: &str = "
process: child
mode: stateful
steps: [{ id: speak, call: probe.log, with: { message: \"two\\nlines\" } }]
";

const TRACE: &str = "7d3f19c2a6b84e05913c5e8fa2d47b60";

/// Runs `parent` in a caller's trace, and returns the log.
fn run_traced(project: &Project, options: &str) -> String {
    let server = project.serve_with(options);
    let mut client = server.client().with("traceparent", &format!("00-{TRACE}-52c81e7a90bd3f46-01"));
    assert_eq!(client.post("/v1/processes/parent/instances?id=p", &json!(null)).is(200)["status"], "completed");
    server.signal(Signal::TERM);
    server.finish().exits(0).stderr.clone()
}

#[test]
fn a_json_log_has_an_object_on_each_line_with_its_spans_if_asked() {
    let project = Project::new(&[PARENT, CHILD]).with_probe().with_env("SPRAG_LOG", "info,sprag::span=info");
    let log = run_traced(&project, "--log-format json");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let spoken = lines.iter().find(|line| line["step"] == "speak").expect(&log);
    assert_eq!(crate::column(spoken["spans"].as_array().unwrap(), "name"), ["instance", "transaction", "call"]);
    assert!(spoken["spans"][0]["traceparent"].to_string().contains(TRACE) && spoken["level"] == "WARN", "{spoken}");
    assert_eq!(lines.last().unwrap()["phase"], "stopped");
}

#[test]
fn spans_are_exported_in_the_callers_trace() {
    let (collector, (sender, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    thread::spawn(move || {
        for stream in collector.incoming() {
            let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            sender.send((head, body)).unwrap();
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
        }
    });
    let project = Project::new(&[PARENT, CHILD]).with_probe().with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint);
    run_traced(&project.with_env("NO_PROXY", "127.0.0.1"), "");

    let mut spans = Vec::new();
    for (head, body) in received.try_iter() {
        assert!(head.starts_with("POST /v1/traces"), "{head}");
        let batch = ExportTraceServiceRequest::decode(&body[..]).unwrap();
        spans.extend(batch.resource_spans.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans));
    }
    assert!(spans.iter().all(|span| hex::encode(&span.trace_id) == TRACE), "{spans:#?}");
    let call = spans.iter().find(|span| span.name == "call");
    let line: Vec<_> =
        std::iter::successors(call, |span| spans.iter().find(|it| it.span_id == span.parent_span_id)).collect();
    assert_eq!(Vec::from_iter(line.iter().map(|span| &span.name)), ["call", "transaction", "instance"]);
    assert_eq!(hex::encode(&line[2].parent_span_id), "52c81e7a90bd3f46");
}

#[test]
fn the_events_command_prints_changes_until_the_server_stops() {
    let project = Project::new(&[ECHO]);
    let server = project.serve();
    let mut listening = project.start("events --process echo");
    let mut lines = BufReader::new(listening.child().stdout.take().unwrap()).lines().map(Result::unwrap);
    let (first, mut ids) = (thread::spawn(move || (lines.next().unwrap(), lines)), 0..);
    eventually("it hears", || {
        project.sprag(&format!("run echo --id e{}", ids.next().unwrap())).exits(0);
        first.is_finished()
    });
    server.stop();
    let (first, rest) = first.join().unwrap();
    assert!(first.starts_with("instance e"), "{first}");
    assert_eq!(rest.last().unwrap(), "the node is stopped");
    listening.finish().exits(0);
}
