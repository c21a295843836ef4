//! What it takes to put a server before others: TLS, tokens, deployments and its description.

use sprag_tests::{Project, Running};

use crate::{ASK, DIVIDE, ECHO, LISTEN, both_ways};

#[test]
fn it_serves_https_and_the_projects_commands_still_reach_it() {
    let project = Project::new(&[ECHO]);
    project.make_certificate();
    project.sprag("serve --tls-cert key.pem --tls-key key.pem").refuses("key.pem: it has no certificate");
    project.sprag("serve --tls-cert cert.pem --tls-key gone.pem").refuses("gone.pem: No such file");
    for _ in ["first", "after a crash"] {
        let server = project.serve_with("--tls-cert cert.pem --tls-key key.pem");
        assert_eq!(project.sprag("run echo --input 1").exits(0).json(), 1);
        let from_afar = |trusted: &str, scheme| {
            let stranger = Project::new(&[]).with_env("SPRAG_TOKEN", &server.token).with_env("SSL_CERT_FILE", trusted);
            stranger.sprag(&format!("--server {scheme}://{} run echo --input 2", server.address))
        };
        assert_eq!(from_afar(project.path("cert.pem").to_str().unwrap(), "https").exits(0).json(), 2);
        from_afar("/dev/null", "https").exits(1).says("certificate");
        from_afar("/dev/null", "http").exits(1);
    }
}

#[test]
fn a_token_is_listed_and_revoked() {
    both_ways(
        || Project::new(&[]),
        |project| {
            let id = project.json("token create ada --role viewer,clerks")["id"].as_str().unwrap().to_owned();
            project.sprag("token list").exits(0).shows(&format!("{id} ada")).shows("viewer, clerks");
            project.sprag(&format!("token revoke {id}")).exits(0);
            project.sprag(&format!("token revoke {id}")).refuses("there is no token");
        },
    );
}

#[test]
fn deploy_changes_what_starts_and_leaves_what_runs() {
    both_ways(
        || Project::new(&[LISTEN]),
        |project| {
            project.sprag("run listen --id old").exits(3);
            project.write("probe.wasm", std::fs::read(sprag_test_guests::probe()).unwrap());
            project.write("sprag.toml", "components.probe = { source = 'probe.wasm', state = ['data'] }");
            project.write_process("process: listen\nsteps: [{ call: probe.incremnet }]");
            project.sprag("deploy").refuses("processes/listen.yaml:2:17").says("did you mean `probe.increment`?");
            project.write_process("process: listen\nsteps: [{ call: probe.increment, with: { bucket: data, key: k }, into: n }]\noutput: ${n}");
            let version = project.sprag("deploy").exits(0).says("needs the setting").stdout.clone();
            assert_eq!(project.sprag("deploy").exits(0).says("no new version").stdout, version);
            assert_eq!(project.items("deployments")[0]["version"], version.trim());
            assert_eq!(project.sprag("run listen").exits(0).json(), 1);
            project.sprag("send news --key old --data 7").exits(0);
            assert_eq!(project.sprag("resume old").exits(0).json(), 7);
        },
    );
}

#[test]
fn bash_completes_commands_and_options() {
    let project = Project::new(&[]);
    project.write("sprag.bash", &project.sprag("completions bash").exits(0).stdout);
    let script = "source sprag.bash; COMP_WORDS=(sprag soft-stop --drain not); COMP_CWORD=3; _sprag sprag not --drain; echo ${COMPREPLY[@]}";
    Running::start(project.program("bash").args(["-c", script]))
        .finish()
        .exits(0)
        .shows("not-started not-started-no-session");
}

#[test]
fn schemathesis_finds_nothing() {
    let hook = "process: hook\ntriggers: [{ webhook: hook, verify: process }]\noutput: ${input.body}";
    let project = Project::new(&[ECHO, LISTEN, ASK, DIVIDE, hook]);
    let server = project.serve();
    // So that it meets things that exist, as well as names that it makes up.
    for (process, id) in [("listen", "waiting"), ("ask", "asking"), ("divide --input 0", "stopped")] {
        drop(project.sprag(&format!("run {process} --id {id}")));
    }
    project.sprag("send nowhere --ttl 1ms").exits(0);
    project.write("schemathesis.toml", include_str!("schemathesis.toml"));
    let (document, token) =
        (format!("{}/v1/openapi.json", server.url()), format!("Authorization: Bearer {}", server.token));
    Running::start(project.program("schemathesis").args(["run", &document, "--header", &token])).finish().exits(0);
    assert!(!server.log().contains("ERROR"), "{}", server.log());
    server.stop();
}

#[test]
fn a_hangup_reads_the_certificate_again() {
    let project = Project::new(&[]);
    project.make_certificate();
    let server = project.serve_with("--tls-cert cert.pem --tls-key key.pem");
    let stranger = Project::new(&[]).with_env("SPRAG_TOKEN", &server.token);
    let stranger = stranger.with_env("SSL_CERT_FILE", project.path("cert.pem").to_str().unwrap());
    let ask = || stranger.sprag(&format!("--server https://{} node", server.address));
    project.make_certificate();
    ask().exits(1);
    server.signal(sprag_tests::Signal::HUP);
    sprag_tests::eventually("it has the new one", || ask().exit == Some(0));
    server.stop();
}

#[test]
fn slips_of_an_operator_are_caught() {
    let project = Project::new(&[ECHO, LISTEN]).on_redb();
    project.sprag("backup nothing.redb").refuses("the store is empty or missing");
    project.sprag("token create ada --role Admin").exits(0).says("in lower case");
    project.sprag("deploy").exits(0);
    std::fs::remove_file(project.path("processes/echo.yaml")).unwrap();
    let server = project.serve_with("--blocked");
    assert_eq!(
        server.client().post("/v1/processes/listen/instances?wait=50ms", &1.into()).is(202)["status"],
        "running"
    );
    std::fs::remove_file(project.path("processes/listen.yaml")).unwrap();
    project.sprag("deploy").exits(0).says("`listen` is not in this version");
    std::fs::remove_file(project.path(".sprag/store.redb")).unwrap();
    project.sprag("state set a b 1").exits(1).says("deleted or replaced");

    let misspelt = Project::new(&[]).with_settings("store.url = 'postgre://ada:hunter2@db'");
    let said = misspelt.sprag("check").refuses("ada:*******@db").stderr.clone();
    let logged = misspelt.sprag("serve --log-format json").exits(2).stderr.clone();
    assert!(!said.contains("hunter2") && logged.lines().all(|line| line.starts_with('{')), "{logged}");
}
