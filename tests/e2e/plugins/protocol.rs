//! The corners of the distribution protocol, and registries that misbehave.

use std::{
    collections::BTreeMap,
    net::TcpListener,
    sync::{Arc, Barrier, Mutex},
};

use serde_json::{Value, json};
use sprag::registry::Digest;
use sprag_test_guests::{Heard, Site};
use sprag_tests::Project;

use super::{GET, changes_nothing, numbered, user};

fn manifest(component: &[u8], size: usize, elsewhere: &str) -> String {
    let layer =
        json!({ "mediaType": "application/wasm", "digest": Digest::of(component), "size": size, "urls": [elsewhere] });
    let config = json!({ "mediaType": "application/vnd.oci.empty.v1+json", "digest": Digest::of(b"{}"), "size": 2 });
    json!({ "schemaVersion": 2, "config": config, "layers": [layer] }).to_string()
}

/// A registry whose every tag is `numbered(1)`, except where `answer` has something else to say.
fn registry(answer: impl Fn(&Heard) -> Option<Vec<u8>> + Send + Sync + 'static) -> Site {
    let component = numbered(1);
    Site::new(move |heard| match answer(heard) {
        Some(response) => response,
        None if heard.line.contains("/manifests/") => {
            Site::response("200 OK", manifest(&component, component.len(), ""))
        }
        None if heard.line.contains("/blobs/") => Site::response("200 OK", &component),
        None => Site::response("404 Not Found", ""),
    })
}

fn at(site: &Site, rest: &str) -> String {
    format!("oci://127.0.0.1:{}/acme/{rest}", site.port)
}

fn log_in(project: &Project, site: &Site, login: Value) {
    project.write("docker/config.json", json!({ "auths": { format!("127.0.0.1:{}", site.port): login } }).to_string());
}

#[test]
fn tokens_have_the_right_scope_and_do_not_follow_a_blob_elsewhere() {
    let store = Site::new(|_| Site::response("200 OK", numbered(1)));
    let tokens = Site::new(|heard| {
        Site::response("200 OK", if heard.body.is_empty() { r#"{"token": "t"}"# } else { r#"{"access_token": "t"}"# })
    });
    let (realm, elsewhere) = (tokens.url(), store.url());
    let site = registry(move |heard| match (heard.header("authorization"), &*heard.line) {
        ("Bearer t", line) if line.contains("/blobs/") => {
            Some(Site::response(&format!("307 Moved|Location: {elsewhere}/blob"), ""))
        }
        ("Bearer t", "GET /v2/acme/number/tags/list?n=1000") => Some(Site::response(
            r#"200 OK|Link: </v2/acme/number/tags/list?last=1.0>; rel="next""#,
            r#"{"tags": ["1.0"]}"#,
        )),
        ("Bearer t", "GET /v2/acme/number/tags/list?last=1.0") => {
            Some(Site::response("200 OK", r#"{"tags": ["1.7"]}"#))
        }
        ("Bearer t", _) => None,
        _ => Some(Site::response(
            &format!(r#"401 No|WWW-Authenticate: Bearer realm="{realm}/token",service="a, b""#),
            "",
        )),
    });
    let project = user(&[GET]);
    log_in(&project, &site, json!({ "auth": "YWRhOnB3" }));
    assert_eq!(project.json(&format!("plugin add {}", at(&site, "number")))["source"], at(&site, "number:1.7"));
    let asked = &tokens.heard()[0];
    assert_eq!(
        [&asked.line, asked.header("authorization")],
        ["GET /token?service=a%2C+b&scope=repository%3Aacme%2Fnumber%3Apull", "Basic YWRhOnB3"]
    );
    assert_eq!(store.heard().iter().map(|heard| heard.header("authorization")).collect::<Vec<_>>(), [""]);

    let requests = site.heard().len();
    assert_eq!((project.sprag("run get").exits(0).json(), site.heard().len()), (1.into(), requests));

    log_in(&project, &site, json!({ "identitytoken": "again" }));
    project.write("n.wasm", numbered(1));
    project.sprag(&format!("plugin push n.wasm {}", at(&site, "number:2"))).exits(0);
    let form = tokens.heard().pop().unwrap().body;
    assert!(form.contains("refresh_token=again") && form.contains("number%3Apull%2Cpush"), "{form}");
}

#[test]
fn only_the_registry_is_asked_for_a_blob_and_only_it_gets_to_ask_for_a_login() {
    let other = Site::new(|heard| {
        Site::response(&format!(r#"401 No|WWW-Authenticate: Bearer realm="http://{}/t""#, heard.header("host")), "")
    });
    let (url, component) = (other.url(), numbered(1));
    let site = registry(move |heard| match heard.line.contains("/blobs/") {
        true => Some(Site::response(&format!("302 Found|Location: {url}/blob"), "")),
        false => Some(Site::response("200 OK", manifest(&component, component.len(), &format!("{url}/from-urls")))),
    });
    let project = user(&[]);
    log_in(&project, &site, json!({ "auth": "YWRhOnB3" }));
    changes_nothing(&project, &format!("plugin add {}", at(&site, "number:1")), &["401"]);
    assert_eq!(other.heard().iter().map(|heard| &heard.line).collect::<Vec<_>>(), ["GET /blob"]);
}

#[test]
fn signatures_go_through_the_referrers_api_where_there_is_one() {
    let stored = Mutex::new(BTreeMap::<String, String>::new());
    let site = registry(move |heard| {
        let (mut stored, (method, path)) = (stored.lock().unwrap(), heard.line.split_once(' ').unwrap());
        let name = path.rsplit(['/', '=']).next().unwrap().replace("%3A", ":");
        Some(match method {
            "HEAD" if name == Digest::of(&numbered(1)).to_string() => Site::response("200 OK", ""),
            "POST" => Site::response("202 Accepted|Location: /upload?state=1", ""),
            "PUT" => {
                // It keeps none of the older format, so that only the newer can be found.
                stored.extend((!name.ends_with(".sig")).then(|| (name, heard.body.clone())));
                Site::response("201 Created|OCI-Subject: yes", "")
            }
            "GET" if path.contains("/referrers/") => {
                let referrers =
                    stored.iter().filter(|(_, body)| body.contains("\"subject\":{") && body.contains(&name));
                Site::response(
                    "200 OK",
                    json!({ "manifests": Vec::from_iter(referrers.map(|it| json!({ "digest": it.0 }))) }).to_string(),
                )
            }
            "GET" if stored.contains_key(&name) => Site::response("200 OK", &stored[&name]),
            "GET" if path.contains("/blobs/") => return None,
            _ => Site::response("404 Not Found", ""),
        })
    });
    let project = user(&[GET]);
    project.write("n.wasm", numbered(1));
    project.sprag("plugin keygen acme").exits(0);
    project.sprag(&format!("plugin push n.wasm {} --key acme.key", at(&site, "number:1"))).exits(0);
    let puts: Vec<_> =
        site.heard().into_iter().map(|heard| heard.line).filter(|line| line.starts_with("PUT")).collect();
    assert!(
        puts[0].starts_with("PUT /upload?state=1&digest=sha256") && puts.last().unwrap().ends_with("/manifests/1"),
        "{puts:?}"
    );
    assert!(puts.iter().all(|line| !line.contains("/sha256-") || line.ends_with(".sig")), "{puts:?}");
    project
        .with_settings("[trust]\nkeys = ['acme.pub']")
        .sprag(&format!("plugin add {}", at(&site, "number:1")))
        .exits(0);
}

#[test]
fn signatures_go_under_a_tag_however_a_registry_lacks_the_referrers_api() {
    for (status, page) in [("400 No", ""), ("406 No", ""), ("200 OK", "<html>"), ("200 OK", "{}")] {
        let stored = Mutex::new(BTreeMap::<String, String>::new());
        let site = registry(move |heard| {
            let (mut stored, (method, path)) = (stored.lock().unwrap(), heard.line.split_once(' ').unwrap());
            let name = path.rsplit(['/', '=']).next().unwrap().replace("%3A", ":");
            Some(match method {
                "HEAD" if name == Digest::of(&numbered(1)).to_string() => Site::response("200 OK", ""),
                "POST" => Site::response("202 Accepted|Location: /upload", ""),
                "PUT" => {
                    stored.extend((!name.ends_with(".sig")).then(|| (name, heard.body.clone())));
                    Site::response("201 Created", "")
                }
                "GET" if path.contains("/referrers/") => Site::response(status, page),
                "GET" if stored.contains_key(&name) => Site::response("200 OK", &stored[&name]),
                "GET" if path.contains("/blobs/") => return None,
                _ => Site::response("404 Not Found", ""),
            })
        });
        let (project, plugin) = (user(&[GET]), at(&site, "number:1"));
        project.write("n.wasm", numbered(1));
        project.sprag("plugin keygen acme").exits(0);
        project.sprag(&format!("plugin push n.wasm {plugin} --key acme.key")).exits(0);
        let index = site.heard().into_iter().find(|it| it.header("content-type").contains("image.index")).unwrap();
        let index: Value = serde_json::from_str(&index.body).unwrap();
        assert_eq!(index["manifests"][0]["annotations"]["dev.sigstore.bundle.content"], "dsse-envelope");
        project.with_settings("[trust]\nkeys = ['acme.pub']").sprag(&format!("plugin add {plugin}")).exits(0);
    }
}

#[test]
fn what_is_stalled_oversized_or_endless_is_refused() {
    let component = numbered(1);
    let site = registry(move |heard| {
        let is = |name: &str, part: &str| heard.line.contains(&format!("/{name}/{part}/"));
        let head = |head: &str| format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n").into_bytes();
        Some(match () {
            () if is("silent", "manifests") => b"HTTP".to_vec(),
            () if is("stalled", "blobs") => {
                [head(&format!("Content-Length: {}", component.len())), vec![0; 10]].concat()
            }
            () if is("declared", "manifests") => Site::response("200 OK", manifest(&component, 1 << 40, "")),
            () if is("longer", "blobs") => [head("Connection: close"), vec![0; 100_000]].concat(),
            () if is("wordy", "manifests") => head("Content-Length: 1000000000"),
            () if is("looping", "blobs") => Site::response(&format!("302 Found|Location: {}", &heard.line[4..]), ""),
            () if is("paging", "tags") => Site::response("200 OK|Link: <list?n=1>; rel=next", "{}"),
            () if is("broken", "manifests") => {
                Site::response("500 Oops", r#"{"errors": [{"message": "a\u001b[2J\nerror: b"}]}"#)
            }
            () => return None,
        })
    });
    let project = user(&[]).with_settings("[registry]\ntimeout = '2s'");
    for (name, why) in [
        ("silent:1", "did not answer within 2s"),
        ("stalled:1", "stalled after 10 bytes"),
        ("declared:1", "limits.component-size"),
        ("longer:1", "is larger than"),
        ("wordy:1", "larger than 4 MiB"),
        ("looping:1", "too many redirects"),
        ("paging", "too long"),
        ("broken:1", r"a\u{1b}[2J\nerror: b"),
    ] {
        changes_nothing(&project, &format!("plugin add {}", at(&site, name)), &[&at(&site, name), why]);
    }
}

#[test]
fn a_silent_registry_is_waited_for_once() {
    let (silent, project) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), user(&[]).with_settings("registry.timeout = '1s'"));
    let add = format!("plugin add oci://{}/a:1", silent.local_addr().unwrap());
    changes_nothing(&project, &add, &["did not answer within 1s"]);
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}

#[test]
fn plugins_download_side_by_side_and_none_is_pinned_unless_all_are() {
    let together = Arc::new(Barrier::new(3));
    let site = registry(move |heard| {
        // One at a time, this would never answer.
        if heard.line.contains("/manifests/1") {
            together.wait();
        }
        heard.line.contains("/manifests/2").then(|| Site::response("404 Not Found", ""))
    });
    let table = |name: &str, tag| format!("[components.{name}]\nsource = '{}'\n", at(&site, &format!("{name}:{tag}")));
    let three = [table("a", 1), table("b", 1), table("c", 1)].concat();
    let project = user(&[]).with_settings(&(three.clone() + &table("d", 2)));
    project.sprag("check").exits(2).says("the component `d` cannot be loaded");
    assert!(!project.path("sprag.lock").exists());
    project.write("sprag.toml", three);
    project.sprag("check").exits(0);
    assert_eq!(super::read(&project, "sprag.lock").matches("digest =").count(), 3);
}
