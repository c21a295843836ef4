//! Calls that leave the node: requests, mail and files.

use std::{fs, path::Path, sync::mpsc, time::Duration};

use serde_json::json;
use sprag_test_guests::Site;
use sprag_tests::{Client, Project, Running, eventually};

use crate::{archiving::free_address, column};

fn web(site: &str) -> String {
    format!("[components.web]\nsource = 'builtin:http'\nhttp = ['{site}']\n")
}

/// Kills the server while its first request is unanswered, and returns what the site has heard once a new one is idle.
fn crash_mid_request(options: &str, status: &str) -> (Project, Site) {
    let (arrived, arrivals) = mpsc::channel();
    let first = std::sync::Once::new();
    let site = Site::new(move |_| {
        let mut is_first = false;
        first.call_once(|| is_first = true);
        if is_first {
            arrived.send(()).unwrap();
            std::thread::sleep(Duration::from_secs(600));
        }
        Site::response("200 OK", "paid")
    });
    let pay = format!(
        "process: pay\nsteps: [{{ call: web.request, with: {{ url: '{}', body: 5 }}, {options} }}]",
        site.url()
    );
    let project = Project::new(&[&pay]).with_settings(&web(&site.url()));
    let server = project.serve();
    server.client().post("/v1/processes/pay/instances?id=p&wait=0s", &json!(null)).is(202);
    arrivals.recv().unwrap();
    drop(server);
    let server = project.serve();
    assert_eq!(server.client().get("/v1/instances/p?wait=1m").is(200)["status"], status);
    server.stop();
    (project, site)
}

#[test]
fn a_crash_mid_request_repeats_it_with_the_same_key() {
    let heard = crash_mid_request("", "completed").1.heard();
    let keys: Vec<_> = heard.iter().map(|heard| heard.header("idempotency-key")).collect();
    assert!(keys.len() == 2 && keys[0] == keys[1] && keys[0].len() == 36, "{keys:?}");
}

#[test]
fn at_most_once_does_not() {
    let (project, site) = crash_mid_request("at-most-once: true", "stopped");
    assert_eq!((&project.json("show p")["fault"]["name"], site.heard().len()), (&json!("outcome-unknown"), 1));
}

#[test]
fn a_plugins_broken_request_is_not_repeated_but_undone_and_keeps_its_session() {
    let site = Site::new(|heard| if heard.line == "POST /refund" { Site::response("200 OK", "") } else { Vec::new() });
    let [pay, refund] = ["pay", "refund"].map(|path| format!("call: probe.post, with: '{}/{path}'", site.url()));
    let once = format!("process: once\nsteps: [{{ {pay}, at-most-once: true, retry: {{ attempts: 2, delay: 1ms }} }}]");
    let undone = format!(
        "process: undone\nsteps: [{{ scope: [{{ {pay}, undo: [{{ {refund} }}] }}], catch: [{{ compensate: true, steps: [] }}] }}]"
    );
    let kept = format!(
        "process: kept
steps:
  - session: probe
    steps:
      - call: probe.count
      - {{ {pay}, catch: [{{ fault: http-failed, steps: [] }}] }}
      - {{ call: probe.fail, with: {{ name: known }}, at-most-once: true, catch: [{{ fault: known, steps: [] }}] }}
      - {{ call: probe.count, into: calls }}
output: ${{calls}}"
    );
    let project =
        Project::new(&[&once, &undone, &kept]).with_probe().with_settings(&format!("http = ['{}']", site.url()));
    project.sprag("run once").exits(1).says("outcome-unknown");
    project.sprag("run undone").exits(0);
    assert_eq!(Vec::from_iter(site.heard().iter().map(|it| &it.line)), ["POST /pay", "POST /pay", "POST /refund"]);
    assert_eq!(project.sprag("run kept").exits(0).json(), 2);
}

#[test]
fn an_ungranted_host_sees_nothing() {
    let site = Site::new(|_| Site::response("200 OK", ""));
    let get = "process: get\nsteps: [{ call: web.request, with: { url: '${input}' } }]";
    let project = Project::new(&[get]).with_settings(&web("https://api.example.com"));
    project.sprag(&format!(r#"run get --input '"{}"'"#, site.url())).exits(1).says("denied").says("component's `http`");
    assert!(site.heard().is_empty());
}

fn every_file(dir: &Path, visit: &mut impl FnMut(&Path, Vec<u8>)) {
    for entry in fs::read_dir(dir).unwrap().flatten().filter(|entry| !entry.path().is_symlink()) {
        if entry.path().is_dir() {
            every_file(&entry.path(), visit)
        } else {
            visit(&entry.path(), fs::read(entry.path()).unwrap())
        }
    }
}

#[test]
fn no_secret_is_in_any_file_that_sprag_wrote() {
    let site = Site::new(|heard| {
        Site::response(&format!("{} No|X-Echo: {}", &heard.line[5..], heard.header("x-key")), heard.header("x-key"))
    });
    let process = format!(
        r#"process: leak
steps:
  - call: web.request
    with: {{ url: "{url}/200", headers: {{ X-Key: "Bearer ${{secret('key')}}" }} }}
    into: echoed
  - call: web.request
    with: {{ url: "{url}/503", headers: {{ X-Key: "${{secret('key')}}" }} }}
    retry: {{ attempts: 2, delay: 1ms }}
    catch: [{{ steps: [] }}]
  - {{ call: probe.setting, with: {{ name: open }}, into: read }}
  - {{ call: probe.set, with: {{ bucket: data, key: k, value: "${{secret('open')}}" }} }}
  - {{ call: probe.log, with: {{ message: "${{secret('open')}}" }} }}
  - {{ call: probe.panic, with: {{ message: "${{secret('open')}}" }}, catch: [{{ steps: [] }}] }}
output: ${{[echoed.body, read]}}"#,
        url = site.url()
    );
    let project = Project::new(&[&process]).on_redb().with_env("KEY", "hunter2-bound").with_env("OPEN", "hunter2-open");
    let secret = format!("secrets.key = {{ env = 'KEY', hosts = ['{}'] }}\n[archive]\nafter = '0s'", site.url());
    let project =
        project.with_probe().with_settings("secrets.open.env = 'OPEN'").with_settings(&(web(&site.url()) + &secret));
    let project = project.with_env("SPRAG_LOG", "trace,cranelift=off,wasmtime=off");
    let server = project.serve();
    assert_eq!(project.json("run leak --id a")["output"], json!(["Bearer [secret key]", "[secret open]"]));
    assert_eq!(site.heard()[0].header("x-key"), "Bearer hunter2-bound");
    project.sprag("backup copy.redb").exits(0);
    project.sprag("archive").exits(0);
    project.write("log", server.log());
    drop(server);
    let mut marks = 0;
    every_file(project.dir(), &mut |path, mut bytes| {
        if path.extension().is_some_and(|it| it == "gz") {
            bytes = Running::start(project.program("gzip").arg("-dc").arg(path)).finish().stdout.into();
        }
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("hunter2"), "{}", path.display());
        marks += usize::from(text.contains("[secret open]"));
    });
    assert!(marks >= 4, "only {marks} files have what was redacted");
}

#[test]
fn https_trusts_only_the_systems_authorities() {
    let other = Project::new(&[]);
    other.make_certificate();
    let server = other.serve_with("--tls-cert cert.pem --tls-key key.pem");
    let url = format!("https://{}", server.address);
    let get = format!(
        "process: get\nsteps: [{{ call: web.request, with: {{ url: '{url}/healthz' }}, into: it }}]\noutput: ${{it.body}}"
    );
    let project = Project::new(&[&get]).with_settings(&web(&url));
    project.sprag("run get").exits(1).says("http-failed").says("certificate");
    let project = project.with_env("SSL_CERT_FILE", other.path("cert.pem").to_str().unwrap());
    project.sprag("run get").exits(0).shows(r#"{"status":"alive"}"#);
    server.stop();
}

#[test]
fn builtin_mail_reaches_mailpit_as_text() {
    let (smtp, api) = (free_address(), free_address());
    let send = "process: send\nsteps: [{ call: post.send, with: '${input}' }]";
    let project = Project::new(&[send]).with_settings(&format!(
        "components.post.source = 'builtin:mail'\n[mail]\nurl = 'smtp://{smtp}'\nfrom = 'shop@example.com'"
    ));
    let mail = |to| {
        project.write(
            "mail.json",
            json!({ "to": to, "subject": "Grüße\r\nBcc: eve@example.com", "text": "a\n.\nb" }).to_string(),
        );
        project.sprag("run send --input @mail.json")
    };
    mail(json!("ada@example.com")).exits(1).says("mail-failed");
    let options =
        format!("--smtp {smtp} --listen {api} --database mail.db --quiet --disable-version-check --smtp-disable-rdns");
    let _mailpit = Running::start(project.program("mailpit").args(options.split(' ')));
    let mut inbox = Client::new(api, "");
    eventually("mailpit is up", || {
        inbox.send("GET", "/api/v1/messages", "").is_ok() && std::net::TcpStream::connect(smtp).is_ok()
    });

    mail(json!("ada@example.com, eve@example.com")).exits(1).says("is not one address");
    mail(json!(["Ada <ada@example.com>", "bob@example.com"])).exits(0);
    let mails = inbox.get("/api/v1/messages").is(200)["messages"].take();
    let [mail] = &mails.as_array().unwrap()[..] else { panic!("{mails}") };
    assert_eq!(column(mail["To"].as_array().unwrap(), "Address"), ["ada@example.com", "bob@example.com"]);
    assert_eq!([&mail["Subject"], &mail["Snippet"]], ["Grüße  Bcc: eve@example.com", "a . b"]);
    assert!(mail["Bcc"].as_array().is_none_or(Vec::is_empty), "{mail}");
}

#[test]
fn strace_shows_that_files_are_synced_before_their_step_commits() {
    let write = "process: write\nsteps: [{ call: probe.shuffle, with: 2 }]";
    let project =
        Project::new(&[write]).on_redb().with_probe().with_settings("dirs.'/d' = { path = 'out', write = true }");
    project.sprag("run write").exits(0);
    let mut traced = project.program("strace");
    traced
        .args(["-f", "-y", "-e", "trace=fsync,fdatasync", "-o", "trace"])
        .arg(sprag_tests::binary())
        .args(["run", "write"]);
    Running::start(&mut traced).finish().exits(0);
    let trace = fs::read_to_string(project.path("trace")).unwrap();
    let commit = trace.rfind("store.redb-journal>").expect(&trace);
    for synced in ["/out/made/0>", "/out/made/1>", "/out/made>", "/out>"] {
        assert!(trace.rfind(synced).is_some_and(|at| at < commit), "{synced}:\n{trace}");
    }
}

#[test]
fn a_guest_leaves_the_node_some_file_descriptors() {
    let hold = "process: hold\nsteps: [{ call: probe.hold, into: held }]\noutput: ${held}";
    let project = Project::new(&[hold]).with_probe().with_settings("dirs.'/d'.path = 'processes'");
    let mut limited = project.program("sh");
    limited.args(["-c", "ulimit -n 100 && exec \"$0\" run hold --id a"]).arg(sprag_tests::binary());
    let held = Running::start(&mut limited).finish().exits(0).json();
    assert!((20..75).contains(&held.as_u64().unwrap()), "{held}");
}
