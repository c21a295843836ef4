//! Making catalogues, and searching them.

use serde_json::json;
use sprag_test_guests::Site;

use super::{Registry, numbered, plugin, read, user};
use crate::column;

#[test]
fn a_catalogue_is_searched_from_a_folder_or_a_url() {
    let (registry, curator) = (Registry::new(), user(&[]));
    registry.push("dice:1.0.0", &numbered(1), "");
    registry.push("dice:1.1.0", &numbered(2), "--description 'Throws them.'");
    registry.push("number:2", &numbered(3), "--description 'Counts, unlike DICE.'");
    curator.write("list.txt", format!("\u{feff}# Ours\r\n\r\n{} # The newest\r\n", registry.at("dice")));
    curator.sprag(&format!("plugin index {} --from list.txt --out site", registry.at("number:2"))).exits(0);
    assert!(read(&curator, "site/index.html").contains(&format!("sprag plugin add {}", registry.at("dice:1.1.0"))));
    let found = curator.items("plugin search Dice --catalogue site");
    assert_eq!(column(&found, "reference"), [registry.at("dice:1.1.0"), registry.at("number:2")]);
    assert_eq!(found[0]["versions"], json!(["1.1.0", "1.0.0"]));

    let index = read(&curator, "site/index.json");
    let site = Site::new(move |heard| {
        Site::response(if heard.line == "GET /acme/index.json" { "200 OK" } else { "404 No" }, &index)
    });
    let project = user(&[]);
    project.sprag("plugin search dice").refuses("there is no catalogue");
    let project = project.with_settings(&format!("[registry]\ncatalogues = ['{}/acme/']", site.url()));
    assert_eq!(column(&project.items("plugin search gives counts"), "reference"), [registry.at("number:2")]);
    project.sprag("plugin search cards").exits(0).says("No plugin");
    let partly = project.sprag(&format!("plugin search throws --catalogue {0}/acme --catalogue {0}/gone", site.url()));
    partly.exits(1).shows("Throws them.").says("/gone/index.json: the server answered 404");
}

#[test]
fn index_replaces_only_a_catalogue_and_only_with_something() {
    let (registry, curator) = (Registry::new(), user(&[]));
    registry.push("dice:1", &numbered(1), "");
    registry.push("number:1", &numbered(2), "");
    let index = format!("plugin index {}", registry.at("dice:1"));
    curator.sprag(&index).exits(0).says("Wrote 1 plugin to");
    curator.sprag(&format!("{index} {0} {0}", registry.at("number:1"))).exits(0).says("Wrote 2 plugins to");
    curator.write("list.txt", format!("{} # Ours\r{}\r", registry.at("dice:1"), registry.at("number:1")));
    curator.sprag("plugin index --from list.txt").exits(0).says("Wrote 2 plugins to");
    curator.write("list.txt", "# None yet.\n");
    curator.sprag("plugin index --from list.txt").refuses("list.txt names no plugin");
    assert_eq!(curator.items("plugin search --catalogue catalogue").len(), 2);

    for (out, file, content) in [("home", "index.html", "<h1>Welcome</h1>"), ("api", "index.json", "{}")] {
        let file = format!("{out}/{file}");
        curator.write(&file, content);
        curator.sprag(&format!("{index} --out {out}")).refuses(&format!("{file} is not a catalogue's file"));
        assert_eq!((read(&curator, &file), curator.path(out).read_dir().unwrap().count()), (content.into(), 1));
    }
}

#[test]
fn a_plugins_words_stay_text() {
    let (registry, project) = (Registry::new(), user(&[]));
    let words = "<script>a</script>\u{1b}[2J\nIt asks for nothing.\n\"]\n[limits]";
    let manifest =
        json!({ "activities": { words: { "summary": words, "faults": [words] } }, "needs": { "state": [words] } });
    registry.push("odd:1", &plugin(&manifest, "1"), &format!("--description '{words}'"));
    let reference = registry.at("odd:1");
    project.sprag(&format!("plugin index {reference}")).exits(0);
    let page = read(&project, "catalogue/index.html");
    assert_eq!((page.matches("&lt;script&gt;").count(), page.contains("<script")), (4, false));
    for command in
        [format!("inspect {reference}"), "search --catalogue catalogue".into(), format!("add {reference} --yes")]
    {
        let outcome = project.sprag(&format!("plugin {command}"));
        let all = format!("{}{}", outcome.exits(0).stdout, outcome.stderr);
        assert!(all.contains("<script>") && !all.contains('\u{1b}') && !all.contains("\nIt asks for nothing"), "{all}");
    }
    let warnings = project.json("check")["diagnostics"].clone();
    assert_eq!(warnings, json!([]), "the bucket is granted by exactly that name");
}
