//! Messages name the cause and the place, and never a secret.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use sprag::registry::Digest;
use sprag_test_guests::Site;

use super::{Registry, changes_nothing, numbered, read, user, with_source};

#[test]
fn a_secret_in_the_wrong_place_is_refused_and_not_repeated() {
    let (registry, project) = (Registry::new(), user(&[]));
    let (host, at) = (&registry.host, registry.at("number:1"));
    let key = "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----";
    let mut cases = vec![
        (format!("add {at} --grant secrets:key=hunter2-a"), "the name of an environment variable"),
        (format!("add {at} --grant secrets:key=sk_hunter2"), "the name of an environment variable"),
        ("update --grant secrets:hunter2".into(), "its environment variable"),
        (format!("add {at} --grant http:http://ada:hunter2@{host}"), "cannot hold a login"),
        (format!("push n.wasm {at} --key '{key}'"), "not the key itself"),
        (format!("push n.wasm {at} --key 'env://{key}'"), "not the key itself"),
        (format!("remove oci://ada:hunter2@{host}/a"), "no component"),
        (format!("update oci://ada:hunter2@{host}/a"), "no plugin"),
    ];
    for command in ["add", "inspect", "index", "push n.wasm"] {
        for rest in [format!("hunter2@{host}/a:1"), format!("hunter2/b@{host}/a.wasm")] {
            cases.push((format!("{command} oci://ada:{rest}"), "cannot hold a login"));
        }
    }
    for (command, why) in cases {
        let outcome = project.sprag(&format!("plugin {command}"));
        assert!(!outcome.refuses(why).stderr.contains("hunter2"), "{}", outcome.stderr);
    }
}

#[test]
fn push_needs_a_tag_and_says_when_it_moves_one() {
    let registry = Registry::new();
    let first = registry.push("number:1", &numbered(1), "");
    let push = |rest: &str| format!("plugin push plugin.wasm {}", registry.at(rest));
    registry.author.sprag(&push("number")).refuses("a push needs a tag");
    for unmoved in ["number:1", "number:2"] {
        assert!(!registry.author.sprag(&push(unmoved)).exits(0).stderr.contains("moved"));
    }
    registry.author.write("plugin.wasm", numbered(2));
    registry.author.sprag(&push("number:1")).exits(0).says(&format!("moved the tag, which stood for {first}"));
    assert_eq!(registry.author.json(&push("number:2"))["replaced"], first);
}

#[test]
fn list_and_an_offline_run_say_what_a_plugin_lacks() {
    let registry = Registry::new();
    registry.push("number:1", &numbered(1), "");
    let project = with_source(&registry.at("number:1"));
    let lacks = |cell: &str, why: &str| {
        project.sprag("--offline check").exits(2).says(&format!("{why}, and Sprag is offline"));
        assert!(project.sprag("plugin list").exits(0).stdout.ends_with(&format!("  {cell}\n")), "{cell}");
        assert_eq!(project.items("plugin list")[0]["cached"], false);
    };
    lacks("no", "it is not pinned");
    project.sprag("check").exits(0);
    let file = project.path("cache/sprag/plugins/sha256").join(Digest::of(&numbered(1)).hex());
    fs::remove_file(&file).unwrap();
    lacks("no", "it is not cached");
    fs::write(&file, numbered(2)).unwrap();
    lacks("damaged", "its copy in the cache is damaged");
    project.sprag("check").exits(0);
    project.sprag("plugin keygen acme").exits(0);
    project.write("sprag.toml", read(&project, "sprag.toml") + "[trust]\nkeys = ['acme.pub']");
    lacks("untrusted", "with no signature that `[trust]` accepts");
}

#[test]
fn what_is_wrong_with_keys_is_named() {
    let registry = Registry::new();
    for name in ["''", ".key", "data/"] {
        registry.author.sprag(&format!("plugin keygen {name}")).refuses("need a name");
    }
    registry.author.sprag("plugin keygen acme").exits(0);
    registry.push("number:1", &numbered(1), "--key acme.key");
    let (project, at) = (user(&[]), registry.at("number:1"));
    project.sprag(&format!("plugin inspect {at}")).exits(0).shows("signed yes, but there is no key here");
    project.write("sprag.toml", "[trust]\nkeys = []");
    changes_nothing(&project, &format!("plugin add {at}"), &["`[trust]` has no keys"]);
    project.write("acme.pub", read(&registry.author, "acme.pub"));
    project.write("sprag.toml", "[trust]\nkeys = [\n  'acme.pub',\n  'gone.pub',\n]");
    changes_nothing(&project, &format!("plugin add {at}"), &["gone.pub cannot be read", "sprag.toml:4:3"]);

    project.write("gone.pub", read(&project, "acme.pub").replace("-----END", "…\n-----END"));
    changes_nothing(&project, "plugin list", &["gone.pub: it is damaged", "sprag.toml:4:3"]);

    project.sprag("new fresh").exits(0);
    assert!(read(&project, "fresh/.gitignore").lines().any(|line| line == "*.key"));
}

#[test]
fn a_credential_helper_that_fails_is_named() {
    let (site, project) = (Site::new(|_| Site::response("401 No|WWW-Authenticate: Basic", "")), user(&[]));
    let path = format!("{}:{}", project.dir().display(), std::env::var("PATH").unwrap());
    let (project, host) = (project.with_env("PATH", &path), format!("127.0.0.1:{}", site.port));
    for (name, script) in [("mute", "exit 1"), ("garbled", "echo words")] {
        let file = format!("docker-credential-{name}");
        project.write(&file, format!("#!/bin/sh\ncat >asked\n{script}"));
        fs::set_permissions(project.path(&file), fs::Permissions::from_mode(0o755)).unwrap();
    }
    for name in ["mute", "garbled", "missing"] {
        for config in [json!({ "credsStore": name }), json!({ "credsStore": "other", "credHelpers": { &host: name } })]
        {
            project.write("docker/config.json", config.to_string());
            changes_nothing(&project, &format!("plugin add oci://{host}/a:1"), &[&format!("docker-credential-{name}")]);
        }
    }
}
