//! Adding, pinning, updating and removing.

use std::fs;

use serde_json::json;
use sprag_tests::{Project, Running, binary};

use super::{GET, Registry, changes_nothing, greedy, numbered, plugin, read, user, with_source};
use crate::documents;

#[test]
fn a_pinned_plugin_stays_when_its_tag_moves_and_runs_with_no_registry() {
    let mut registry = Registry::new();
    let digest = registry.push("number:1", &numbered(1), "");
    let project = with_source(&registry.at("number:1"));
    changes_nothing(&project, "--locked check", &["is not in sprag.lock", "sprag.toml:2"]);
    changes_nothing(&project, "--offline check", &["offline"]);
    assert_eq!(project.sprag("run get").exits(0).json(), 1);
    assert!(read(&project, "sprag.lock").contains(&digest));

    registry.push("number:1", &numbered(2), "");
    fs::remove_dir_all(project.path("cache")).unwrap();
    assert_eq!(project.items("plugin list")[0]["cached"], false);
    assert_eq!(project.sprag("--locked run get").exits(0).json(), 1);
    fs::write(
        project.path("cache/sprag/plugins/sha256").join(sprag::registry::Digest::of(&numbered(1)).hex()),
        numbered(9),
    )
    .unwrap();
    project.sprag("--offline run get").exits(2).says("offline");
    assert_eq!(project.sprag("run get").exits(0).json(), 1);

    registry.stop();
    let other =
        with_source(&registry.at("number:1")).with_env("XDG_CACHE_HOME", project.path("cache").to_str().unwrap());
    other.write("sprag.lock", format!("\u{feff}{}", read(&project, "sprag.lock").replace('\n', "\r\n")));
    assert_eq!(other.sprag("run get").exits(0).json(), 1);
    other.write("tests/get.yaml", "{ process: get, expect: { output: 1 } }");
    other.sprag("test").exits(0);
    other.write("sprag.lock", "version = 1\n<<<<<<< HEAD\n");
    changes_nothing(&other, "check", &["sprag.lock:2"]);
}

#[test]
fn add_grants_nothing_unasked_and_keeps_the_file_as_it_was() {
    let registry = Registry::new();
    registry.push("number:1.0.0", &greedy(), "");
    registry.push("number:1.1.0", &greedy(), "");
    let original = "\u{feff}# The shop.\r\n\r\n[components.web]  # Ours.\r\nsource='builtin:http'\r\n\r\n[limits]\r\nvalue-size   = '1 MiB'\r\n# value-depth = 5\r\n";
    let project = user(&[]);
    project.write("sprag.toml", original);
    project
        .sprag(&format!("plugin add {}", registry.at("number")))
        .exits(0)
        .says("  state    stock")
        .says("Not granted: state:stock");
    let added = format!("{original}\r\n[components.number]\r\nsource = \"{}\"\r\n", registry.at("number:1.1.0"));
    assert_eq!(read(&project, "sprag.toml"), added);
    changes_nothing(&project, &format!("plugin add {}", registry.at("number")), &["has a component `number`"]);
    changes_nothing(&project, &format!("plugin add {} --name a.b", registry.at("number")), &["cannot be the name"]);
    changes_nothing(&project, &format!("--locked plugin add {} --name n", registry.at("number:1.0.0")), &["locked"]);
    project.sprag("plugin remove number").exits(0);
    assert_eq!((read(&project, "sprag.toml"), read(&project, "sprag.lock").contains("oci")), (original.into(), false));

    let grants = "--yes --grant 'setting:region=e\"u' --grant secret:key=SHOP_KEY";
    let added = project.json(&format!("plugin add {} --name n {grants}", registry.at("number")));
    assert_eq!(added["withheld"], json!([{ "kind": "dirs", "name": "/in" }]));
    let table = "settings = { region = 'e\"u' }\r\nsecrets = { key = { env = \"SHOP_KEY\" } }\r\nstate = [\"stock\", \"audit\"]\r\nhttp = [\"https://api.example.com\"]\r\n";
    assert!(read(&project, "sprag.toml").ends_with(table), "{}", read(&project, "sprag.toml"));
}

#[test]
fn add_asks_on_a_terminal() {
    let (registry, project) = (Registry::new(), user(&[]));
    registry.push("number:1", &greedy(), "");
    let command = format!("{} plugin add {}", binary().display(), registry.at("number:1"));
    let answering = Running::start(project.program("script").args(["-qec", &command, "/dev/null"]));
    answering.fed("y\nn\n\ninbox\neu\n\n").finish().exits(0).shows("May `number` read and write the bucket \"stock\"?");
    let table = "state = [\"stock\"]\ndirs = { \"/in\" = { path = \"inbox\" } }\nsettings = { region = \"eu\" }\n";
    assert_eq!(
        read(&project, "sprag.toml"),
        format!("[components.number]\nsource = \"{}\"\n{table}", registry.at("number:1"))
    );
}

#[test]
fn update_follows_semver_and_shows_what_would_break() {
    let registry = Registry::new();
    registry.push("number:1.2.0", &numbered(1), "");
    let project =
        user(&[GET]).with_settings(&format!("[components.number]\nsource = '{}' # Ours.", registry.at("number:1.2.0")));
    project.sprag("check").exits(0);
    project.sprag("plugin update").exits(0).says("nothing to update");

    let more = json!({ "activities": { "get": { "output": { "type": "integer" } }, "put": {} }, "needs": { "state": ["stock"] } });
    registry.push("number:1.10.0", &plugin(&more, "2"), "");
    registry.push("number:1.11.0-rc.1", &numbered(3), "");
    registry.push(
        "number:2.0.0",
        &plugin(&json!({ "activities": { "get": { "input": { "type": "string" } } } }), "4"),
        "",
    );
    let lock = read(&project, "sprag.lock");
    project
        .sprag("plugin update --dry-run")
        .exits(0)
        .says("now asks for state:stock")
        .says("adds the activity put")
        .says("changes the output of get");
    assert_eq!(read(&project, "sprag.lock"), lock);
    project.sprag("plugin update number").exits(0).says("Not granted: state:stock");
    assert_eq!(
        read(&project, "sprag.toml"),
        format!("[components.number]\nsource = \"{}\" # Ours.\n", registry.at("number:1.10.0"))
    );
    assert_eq!(
        (project.sprag("--locked run get").exits(0).json(), read(&project, "sprag.lock").matches("oci:").count()),
        (2.into(), 1)
    );

    project
        .sprag("plugin update --major")
        .exits(1)
        .says("removes the activity put")
        .says("would break processes/get.yaml");
    changes_nothing(&project, "plugin remove number", &["would break processes/get.yaml"]);
    changes_nothing(&project, "plugin update numbr", &["did you mean `number`?"]);
    assert_eq!(project.sprag("--locked run get").exits(0).json(), 2);
    assert_eq!(project.json("plugin update --major --force")["breaks"][0]["file"], "processes/get.yaml");
    project.sprag("plugin update --to 1.2.0").exits(0);
    assert_eq!(project.sprag("run get").exits(0).json(), 1);
}

#[test]
fn update_keeps_a_tag_that_its_publisher_moves() {
    let registry = Registry::new();
    registry.push("number:1", &numbered(1), "");
    let project = with_source(&registry.at("number:1"));
    project.sprag("check").exits(0);
    assert_eq!(registry.push("number:1.4.0", &numbered(2), ""), registry.push("number:1", &numbered(2), ""));
    project.sprag("plugin update").exits(0).says("number:1 is now sha256:");
    assert_eq!(project.sprag("--locked run get").exits(0).json(), 2);
}

#[test]
fn a_node_with_trust_runs_only_what_it_has_checked_itself() {
    let registry = Registry::new();
    registry.author.sprag("plugin keygen acme").exits(0);
    registry.push("number:1.0.0", &numbered(1), "--key acme.key");
    let node = with_source(&registry.at("number:1.0.0")).with_settings("[trust]\nkeys = ['acme.pub']");
    node.write("acme.pub", read(&registry.author, "acme.pub"));
    let server = node.serve();

    registry.push("number:1.1.0", &numbered(2), "");
    let afar = with_source(&registry.at("number:1.1.0")).with_env("SPRAG_TOKEN", &server.token);
    afar.sprag(&format!("deploy --server http://{}", server.address)).exits(2).says("pins another file");
    changes_nothing(&node, "plugin update", &["it is not signed"]);
    registry.push("number:1.1.0", &numbered(2), "--key acme.key");
    node.sprag("plugin update").exits(0);
    assert_eq!(node.sprag("run get").exits(0).json(), 1);
    node.sprag("deploy").exits(0);
    assert_eq!(
        (node.sprag("run get").exits(0).json(), &node.items("plugin list")[0]["signer"]),
        (2.into(), &json!("acme.pub"))
    );
    let shown = server.client().get("/v1/components").is(200)["items"][0].take();
    assert_eq!((&shown["signer"], &shown["source"]), (&json!("acme.pub"), &json!(registry.at("number:1.1.0"))));
    server.stop();
}

#[test]
fn a_real_plugin_is_described_with_no_download_and_then_runs() {
    let (registry, component) = (Registry::new(), fs::read(sprag_test_guests::inventory()).unwrap());
    Project::share_compiled_code(registry.author.dir());
    registry.push("inventory:1.0.0", &component, "--description 'Keeps stock.'");
    let project = user(&["process: take\nsteps: [{ call: inventory.reserve, with: { sku: pen, count: 2 } }]"]);
    let inspected = project.sprag(&format!("plugin inspect {}", registry.at("inventory")));
    inspected
        .exits(0)
        .shows("description: Keeps stock.")
        .shows("faults out-of-stock")
        .shows("state stock")
        .shows("output {items: [{count: integer, sku: string}], next: string | null}");
    assert!(!project.path("cache").exists());

    Project::share_compiled_code(project.dir());
    project.sprag(&format!("plugin add {} --grant state:stock", registry.at("inventory:1.0.0"))).exits(0);
    project.sprag("state set stock pen 5").exits(0);
    project.sprag("run take").exits(0);
    assert_eq!(project.json("state get stock pen"), 3);
    assert_eq!(
        project.json("plugin inspect inventory")["manifest"],
        registry.author.json("plugin inspect plugin.wasm")["manifest"]
    );
}

#[test]
fn the_manual_is_followed_from_author_to_user() {
    let (registry, copy) = (Registry::new(), documents::copy_examples());
    let cache = copy.path("cache").display().to_string();
    let manual = documents::read("docs/plugins.md").replace("127.0.0.1:5000", &registry.host);
    documents::follow_in(&copy.with_env("XDG_CACHE_HOME", &cache), &manual, "shop");
}
