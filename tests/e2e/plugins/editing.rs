//! What `add`, `update` and `remove` do to `sprag.toml` and `sprag.lock`, and what they leave alone.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
};

use serde_json::json;
use sprag_tests::{Running, binary, eventually};

use super::{Registry, changes_nothing, greedy, numbered, read, user, with_source};

#[test]
fn both_files_are_written_or_neither() {
    let (registry, project) = (Registry::new(), user(&[]).with_settings(&"# Long.\n".repeat(20_000)));
    registry.push("number:1", &numbered(1), "");
    let add = format!("plugin add {}", registry.at("number:1"));
    project.sprag(&add).exits(0);
    let both = || ["sprag.toml", "sprag.lock"].map(|file| read(&project, file));
    let before = both();

    // There is room for the lock file alone.
    let cramped = format!("trap '' XFSZ; ulimit -f 64; exec {} plugin remove number --force", binary().display());
    Running::start(project.program("sh").args(["-c", &cramped])).finish().says("sprag.toml: it cannot be written");
    assert_eq!(both(), before);

    for file in ["sprag.toml", "sprag.lock"] {
        let set = |mode| fs::set_permissions(project.path(file), fs::Permissions::from_mode(mode)).unwrap();
        set(0o444);
        changes_nothing(&project, "plugin remove number", &[file, "read-only"]);
        set(0o644);
    }
}

#[test]
fn of_two_adds_at_once_neither_is_lost_in_silence() {
    let (registry, project) = (Registry::new(), user(&[]));
    let names = ["one", "two"];
    let digests = names.map(|name| registry.push(&format!("{name}:1"), &numbered(1), ""));
    let add = |name| format!("plugin add {}", registry.at(&format!("{name}:1")));

    // Each has read sprag.toml by the time that its plugin is cached, and neither can write yet.
    let folder = File::open(project.dir()).unwrap();
    folder.lock().unwrap();
    let adding = names.map(|name| project.start(&add(name)));
    let is_cached = |digest: &String| project.path("cache/sprag/plugins/sha256").join(&digest[7..]).exists();
    eventually("both are downloaded", || digests.iter().all(is_cached));
    assert_eq!(read(&project, "sprag.toml"), "");
    folder.unlock().unwrap();

    let outcomes = adding.map(Running::finish);
    let later = usize::from(outcomes[0].exit == Some(0));
    outcomes[1 - later].exits(0);
    outcomes[later].refuses("has changed meanwhile");
    project.sprag(&add(names[later])).exits(0);
    assert!(digests.iter().all(|digest| read(&project, "sprag.lock").contains(digest)));
    assert_eq!(project.items("plugin list").len(), 2);
}

#[test]
fn remove_keeps_the_comments_around_a_component() {
    for (before, after) in [
        (
            "[node]\nresident = 5\n# lease = '9s'\n[components.a] # Goes.\n# Goes.\nsource = 'builtin:http'\n\n# B.\n[limits]\n",
            "[node]\nresident = 5\n# lease = '9s'\n\n# B.\n[limits]\n",
        ),
        (
            "[components.a]\nsource = 'builtin:http'\n\n[limits]\n# A.\n\n# B.\n[components.a.settings]\nx = '''\n# Goes.\n'''\n# C.\n",
            "[limits]\n# A.\n\n# B.\n# C.\n",
        ),
        (
            "# A.\ncomponents.a.source = 'builtin:http'\n# B.\ncomponents.a.http = [\n]\n# C.\ncomponents.b.source = 'builtin:http'\n",
            "# A.\n# B.\n# C.\ncomponents.b.source = 'builtin:http'\n",
        ),
        (
            "[components]\n# A.\na = { source = 'builtin:http' }\nb.source = 'builtin:http'\n",
            "[components]\n# A.\nb.source = 'builtin:http'\n",
        ),
        ("# A.\ncomponents = { a.source = 'builtin:http' }\n", "# A.\ncomponents = {}\n"),
    ] {
        let project = user(&[]);
        project.write("sprag.toml", before);
        project.sprag("plugin remove a --force").exits(0);
        assert_eq!(read(&project, "sprag.toml"), after);
    }
}

#[test]
fn update_grants_with_nothing_newer_and_only_to_the_component_named() {
    let registry = Registry::new();
    registry.push("number:1", &greedy(), "");
    let source = registry.at("number:1");
    let own = "secrets.key = { file = 'key', hosts = ['https://api.example.com'] }";
    let twin = format!("[components.twin]\nsource = '{source}'\n");
    let project = with_source(&source).with_settings(own).with_settings(twin.trim_end());
    project.sprag("check").exits(0);
    for _ in 0..2 {
        let granting = project.sprag("plugin update number --grant state:stock --grant secrets:key=SHOP_KEY");
        granting.exits(0).says("has nothing newer").says("Granted: state:stock, secrets:key");
    }
    let text = read(&project, "sprag.toml");
    for kept in ["state = [\"stock\"]\n", "env = \"SHOP_KEY\"", "hosts = ['https://api.example.com']"] {
        assert!(text.contains(kept) && text.ends_with(&twin), "{text}");
    }
    project.sprag("check").exits(0);
}

#[test]
fn a_grant_or_name_that_check_would_refuse_is_not_written() {
    let registry = Registry::new();
    registry.push("number:1", &greedy(), "");
    let project = with_source(&registry.at("number:1"));
    project.sprag("check").exits(0);
    let (add, before) = (format!("plugin add {}", registry.at("number:1")), read(&project, "sprag.toml"));
    for (command, why) in [
        (format!("{add} --name n --grant dirs:/in=."), "would open the project's `.sprag` folder"),
        (format!("{add} --name n --grant dirs:/in=sprag.lock"), "is a file"),
        (format!("{add} --name n --grant http:example"), "is not an origin"),
        (format!("{add} --name a.b"), "cannot be the name"),
        ("plugin update --force --grant dirs:/in=.".into(), "would open the project's `.sprag` folder"),
        ("plugin update --grant dirs:in=inbox".into(), "cannot be where a component sees a directory"),
    ] {
        let outcome = project.sprag(&command);
        assert!(!outcome.refuses(why).stderr.contains("sprag.toml:"), "{}", outcome.stderr);
        assert_eq!(read(&project, "sprag.toml"), before);
    }
}

#[test]
fn a_grant_that_is_not_asked_for_is_pointed_out() {
    let (registry, project) = (Registry::new(), user(&[]));
    registry.push("number:1", &greedy(), "");
    let grants = "--grant state:stok --grant http:https://api.example.com:443 --grant secrets:region=REGION";
    let added = project.sprag(&format!("--json plugin add {} {grants}", registry.at("number:1")));
    added.exits(0).says("warning: `number` does not ask for state:stok: did you mean state:stock?");
    assert_eq!((added.stderr.matches("warning").count(), &added.json()["granted"][0]["name"]), (1, &json!("stok")));
}
