//! What oras, cosign and docker-registry make of ours, and we of theirs.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use sprag_tests::{Project, Running};

use super::{GET, Registry, changes_nothing, numbered, read, tool, user};

fn trusting(registry: &Registry, key: &str) -> Project {
    let project = user(&[GET]).with_settings("[trust]\nkeys = ['acme.pub']");
    project.write("acme.pub", read(&registry.author, key));
    project
}

#[test]
fn oras_pulls_what_we_push_and_we_run_what_it_pushes() {
    let (registry, project) = (Registry::new(), user(&[GET]));
    let oras = |command: &str| {
        tool(
            &project,
            &registry,
            &format!("oras {}", command.replace("@", &format!("--plain-http {}/acme/", registry.host))),
        )
    };
    registry.push("number:1", &numbered(1), "");
    oras("pull @number:1").exits(0);
    assert_eq!(fs::read(project.path("number.wasm")).unwrap(), numbered(1));
    let (manifest, config) = (oras("manifest fetch @number:1").json(), oras("manifest fetch-config @number:1").json());
    assert_eq!(
        [&manifest["config"]["mediaType"], &manifest["layers"][0]["mediaType"]],
        ["application/vnd.wasm.config.v0+json", "application/wasm"]
    );
    assert_eq!(
        [&config["architecture"], &config["os"], &config["component"]["exports"][0]],
        ["wasm", "wasip2", "sprag:activity/activities@1.0.0"]
    );
    assert_eq!(config["layerDigests"][0], manifest["layers"][0]["digest"]);

    project.write("config.json", r#"{"architecture": "wasm", "os": "wasip2"}"#);
    for (number, how) in
        [(2, "n.wasm:application/wasm --config config.json:application/vnd.wasm.config.v0+json"), (3, "n.wasm")]
    {
        project.write("n.wasm", numbered(number));
        oras(&format!("push @number:{number} {how}")).exits(0);
        let reference = registry.at(&format!("number:{number}"));
        project.sprag(&format!("plugin inspect {reference}")).exits(0).shows("gave no manifest");
        project.sprag(&format!("plugin inspect {reference} --run")).exits(0).shows("get: Gives a number.");
        project.sprag(&format!("plugin index {reference}")).exits(0);
        project.sprag("plugin search --catalogue catalogue").exits(0).shows(&format!("{reference} unknown"));
        assert_eq!(read(&project, "catalogue/index.html").matches("Unknown").count(), 2);
        project.sprag(&format!("plugin add {reference}")).exits(0);
        assert_eq!(project.sprag("run get").exits(0).json(), number);
        project.sprag("plugin remove number --force").exits(0);
    }

    for (content, why) in [
        (b"words".to_vec(), "not a WebAssembly component"),
        (wat::parse_str("(module)").unwrap(), "a core module"),
        (wat::parse_str("(component)").unwrap(), "does not export"),
    ] {
        project.write("n.wasm", content);
        oras("push @other:1 n.wasm:application/wasm").exits(0);
        for command in ["add", "inspect", "index"] {
            changes_nothing(&project, &format!("plugin {command} {}", registry.at("other:1")), &["acme/other:1", why]);
        }
    }
    oras("push @other:2 n.wasm --config config.json:application/vnd.oci.image.config.v1+json").exits(0);
    changes_nothing(&project, &format!("plugin add {}", registry.at("other:2")), &["a container image"]);
    changes_nothing(
        &project,
        &format!("plugin add {}", registry.at("number:4")),
        &["number:4: there is no tag `4`; the newest are 3, 2, 1"],
    );
    changes_nothing(&project, &format!("plugin add {}", registry.at("none:1")), &["no such repository"]);
}

#[test]
fn cosign_accepts_our_signatures_in_both_formats_and_with_both_tools_keys() {
    let mut registry = Registry::new();
    registry.author = registry.author.with_env("COSIGN_PASSWORD", "pä ss");
    let cosign = |command: &str| tool(&registry.author, &registry, &format!("cosign {command}"));
    cosign("generate-key-pair").exits(0);
    registry.author.sprag("plugin keygen acme").exits(0);
    registry.author.sprag("plugin keygen acme").refuses("replaces nothing");
    assert_eq!(cosign("public-key --key acme.key").exits(0).stdout, read(&registry.author, "acme.pub"));
    let verify = |key: &str, is_bundle: bool| {
        cosign(&format!(
            "verify --key {key}.pub --insecure-ignore-tlog --new-bundle-format={is_bundle} {}/acme/number:1",
            registry.host
        ))
    };
    let digest = registry.push("number:1", &numbered(1), "--key cosign.key");
    verify("acme", true).says("rror");
    registry.push("number:1", &numbered(1), "--key acme.key");
    for key in ["cosign", "acme"] {
        verify(key, true).exits(0).shows(&digest).shows("https://sigstore.dev/cosign/sign/v1");
        verify(key, false).exits(0).shows(&digest).shows("cosign container image signature");
    }
    let wrong = Running::start(
        registry
            .author
            .command(&format!("plugin push plugin.wasm {} --key acme.key", registry.at("n:1")))
            .env("COSIGN_PASSWORD", "no"),
    );
    wrong.finish().refuses("the password is wrong");
}

#[test]
fn we_accept_cosigns_signatures_and_refuse_what_is_unsigned_or_signed_by_another() {
    let registry = Registry::new();
    let run = |command: &str| _ = tool(&registry.author, &registry, command).exits(0);
    run("cosign generate-key-pair");
    run("openssl ecparam -genkey -name prime256v1 -out other.key");
    for (number, is_bundle) in [(1, true), (2, false)] {
        let (project, name) = (trusting(&registry, "cosign.pub"), format!("number:{number}"));
        let add = format!("plugin add {}", registry.at(&name));
        let digest = registry.push(&name, &numbered(number), "");
        changes_nothing(&project, &add, &[&name, "it is not signed"]);
        registry.push(&name, &numbered(number), "--key other.key");
        let options = format!(
            "--yes --key cosign.key --use-signing-config=false --tlog-upload=false --new-bundle-format={is_bundle}"
        );
        let subject = format!("{}/acme/number@{digest}", registry.host);
        registry.author.write("scan.json", "{}");
        run(&format!("cosign attest {options} --type https://example.com/scan --predicate scan.json {subject}"));
        changes_nothing(&project, &add, &["by none of the keys in `[trust]`: acme.pub"]);
        run(&format!("cosign sign {options} {subject}"));
        project.sprag(&add).exits(0).says("signed by acme.pub");
        assert_eq!(project.sprag("--offline run get").exits(0).json(), number);

        // The cache has the plugin, and vouches for nothing.
        run("openssl ec -in other.key -pubout -out other.pub");
        project.sprag("plugin keygen stranger").exits(0);
        project.write("acme.pub", read(&project, "stranger.pub"));
        project.sprag("run get").exits(2).says("by none of the keys");
        project.write("acme.pub", read(&registry.author, "other.pub"));
        project.sprag("run get").exits(0);
        project.write("acme.pub", read(&project, "stranger.key"));
        project.sprag("run get").exits(2).says("it is a private key");
    }
}

#[test]
fn what_is_altered_in_the_registry_is_refused_and_not_cached() {
    let registry = Registry::new();
    registry.author.sprag("plugin keygen acme").exits(0);
    let digest = registry.push("number:1", &numbered(1), "--key acme.key");
    let (project, add) = (trusting(&registry, "acme.pub"), format!("plugin add {}", registry.at("number:1")));
    fs::write(registry.blob(&numbered(1)), numbered(2)).unwrap();
    changes_nothing(&project, &add, &["number:1", "has the digest"]);

    // Now the manifest names the other file, under its old digest.
    registry.push("number:2", &numbered(2), "");
    let fetch = |tag| {
        tool(&project, &registry, &format!("oras manifest fetch --plain-http {}/acme/number:{tag}", registry.host))
            .stdout
    };
    fs::write(registry.blob(fetch(1).as_bytes()), fetch(2)).unwrap();
    changes_nothing(&project, &format!("{add}@{digest}"), &["has the digest"]);
    changes_nothing(&project, &add, &[]);
}

#[test]
fn logins_come_from_dockers_configuration_and_its_helpers_over_tls() {
    let registry = Registry::with(|folder| {
        folder.make_certificate();
        Running::start(folder.program("htpasswd").args(["-Bbc", "users", "ada", "hunter:2"])).finish().exits(0);
        "  tls: { certificate: cert.pem, key: key.pem }\nauth: { htpasswd: { realm: test, path: users } }"
    });
    let project = user(&[GET]);
    project.write("n.wasm", numbered(1));
    let (push, add) =
        (format!("plugin push n.wasm {}", registry.at("number:1")), format!("plugin add {}", registry.at("number:1")));
    changes_nothing(&project, &push, &["certificate"]);
    let path = format!("{}:{}", project.dir().display(), std::env::var("PATH").unwrap());
    let project =
        project.with_env("SSL_CERT_FILE", registry.author.path("cert.pem").to_str().unwrap()).with_env("PATH", &path);
    changes_nothing(&project, &push, &["number:1: it needs a login", "docker login 127.0.0.1:"]);
    tool(&project, &registry, &format!("oras login -u ada -p hunter:2 {}", registry.host)).exits(0);
    project.sprag(&push).exits(0);

    let configure = |config: Value| project.write("docker/config.json", config.to_string());
    configure(json!({ "auths": { &registry.host: { "username": "ada", "password": "wrong-one" } } }));
    changes_nothing(&project, &add, &["the login of `ada` is refused"]);
    assert!(!project.sprag(&add).stderr.contains("wrong-one"));
    project.write(
        "docker-credential-test",
        "#!/bin/sh\ncat >asked\necho '{\"Username\": \"ada\", \"Secret\": \"hunter:2\"}'",
    );
    fs::set_permissions(project.path("docker-credential-test"), fs::Permissions::from_mode(0o755)).unwrap();
    configure(json!({ "credHelpers": { &registry.host: "test" } }));
    project.sprag(&add).exits(0);
    assert_eq!((project.sprag("run get").exits(0).json(), read(&project, "asked")), (1.into(), registry.host));
}
