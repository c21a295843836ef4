//! Runs the `console` blocks of the examples' READMEs, the tutorial and the manuals, and compares what they print.
//!
//! A command must exit with 0 unless `echo $?` follows it. Times match any time. An id in a document stands for the
//! one that is printed in its place, in later commands too. A line of `…` stands for any lines.

use std::{collections::HashMap, fs, os::unix::fs::symlink, path::Path, sync::LazyLock};

use regex::{Captures, Regex};
use sprag_test_guests::Language;
use sprag_tests::{Project, Running, binary};

static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let (time, id) = (r"\d{4}-\d\d-\d\dT[\d:.]+Z", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}");
    Regex::new(&format!("{time}|{id}")).unwrap()
});

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A copy of the examples, with links to the plugins' sources, and `sprag` in `bin`.
pub fn copy_examples() -> Project {
    let copy = Project::new(&[]);
    // Those have tests of their own.
    for name in names_in(&root().join("examples")).into_iter().filter(|name| name != "embedded" && name != "polyglot") {
        let from = root().join("examples").join(&name);
        let processes = names_in(&from.join("processes")).into_iter().map(|file| format!("processes/{file}"));
        for file in processes.chain(["sprag.toml".into()]) {
            copy.write(&format!("{name}/{file}"), fs::read(from.join(file)).unwrap());
        }
        Project::share_compiled_code(&copy.path(&name));
    }
    symlink(root().join("examples/shop/plugins"), copy.path("shop/plugins")).unwrap();
    fs::create_dir(copy.path("bin")).and_then(|()| symlink(binary(), copy.path("bin/sprag"))).unwrap();
    copy
}

fn names_in(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Each command of a document, with what it prints.
fn transcript(document: &str) -> Vec<(&str, &str)> {
    let blocks = document.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    blocks
        .flat_map(|block| block.split("\n$ ").skip(1))
        .map(|step| step.split_once('\n').unwrap_or((step, "")))
        .collect()
}

fn matches(expected: &str, printed: &str) -> bool {
    let shape = |text: &str| {
        let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
        VARYING.replace_all(&lines.collect::<String>(), "@").into_owned()
    };
    let pattern = regex::escape(&shape(expected)).replace("…\n", "(.*\n)*");
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(&shape(printed))
}

fn follow(document: &str, example: &str) {
    follow_in(&copy_examples(), &read(document), example);
}

pub fn read(document: &str) -> String {
    fs::read_to_string(root().join(document)).unwrap()
}

pub fn follow_in(copy: &Project, document: &str, example: &str) {
    let steps = transcript(document);
    assert!(steps.len() > 3);
    play(copy, steps, example, &mut HashMap::new());
}

/// `ids` has what was printed in place of each id of the document.
fn play<'a>(copy: &Project, steps: Vec<(&'a str, &'a str)>, folder: &str, ids: &mut HashMap<&'a str, String>) {
    let path = format!("{}:{}", copy.path("bin").display(), std::env::var("PATH").unwrap());
    let mut steps = steps.into_iter().peekable();
    while let Some((command, expected)) = steps.next() {
        let command = VARYING.replace_all(command, |id: &Captures| ids[&id[0]].clone());
        let mut shell = copy.program("sh");
        for (name, value) in sprag_test_guests::cargo().get_envs() {
            _ = if let Some(value) = value { shell.env(name, value) } else { shell.env_remove(name) };
        }
        shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(copy.path(folder)).env("PATH", &path);
        let outcome = Running::start(&mut shell).finish();
        let exit = steps.next_if(|(command, _)| *command == "echo $?").map_or(0, |(_, exit)| exit.parse().unwrap());
        let printed = &outcome.exits(exit).stdout;
        assert!(matches(expected, printed), "$ {command}\n{printed}\nThe document has:\n{expected}");
        let pairs = VARYING.find_iter(expected).zip(VARYING.find_iter(printed));
        ids.extend(pairs.map(|(written, real)| (written.as_str(), real.as_str().to_owned())));
    }
}

#[test]
fn every_example_is_tested() {
    assert_eq!(names_in(&root().join("examples")), ["embedded", "loan", "polyglot", "router", "saga", "shop"]);
}

#[test]
fn the_loan_approval() {
    follow("examples/loan/README.md", "loan");
}

/// A block that begins with a file's name is saved there, and the test does for itself what an `sh` block says.
#[test]
fn the_tutorial() {
    let home = Project::new(&[]).on_redb().with_env("SPRAG_TOKEN", "the-administrators-token-in-this-test");
    let page = read("docs/tutorial.md");
    fs::remove_file(home.path("sprag.toml")).unwrap();
    fs::create_dir(home.path("bin")).and_then(|()| symlink(binary(), home.path("bin/sprag"))).unwrap();
    let (mut folder, mut ids, mut server) = ("", HashMap::new(), None);
    for block in Regex::new(r"(?s)```(\w+)\n(.*?)```").unwrap().captures_iter(&page) {
        match block.extract() {
            (block, ["console", _]) => play(&home, transcript(block), folder, &mut ids),
            (_, ["sh", "cd bank\nrm processes/hello.yaml tests/hello.yaml\n"]) => {
                folder = "bank";
                Project::share_compiled_code(&home.path(folder));
                for file in ["bank/processes/hello.yaml", "bank/tests/hello.yaml"] {
                    fs::remove_file(home.path(file)).unwrap();
                }
            }
            (_, ["sh", "sprag serve &\n"]) => server = Some(home.serve_with("-C bank")),
            (_, ["sh", "kill -9 $!\nsprag serve &\n"]) => {
                drop(server.take().unwrap());
                server = Some(home.serve_with("-C bank"));
            }
            (_, ["sh", "kill $!\n"]) => server.take().unwrap().stop(),
            (_, [language, text]) => {
                assert!(["rust", "toml", "yaml"].contains(&language), "{text}");
                let file = text.lines().next().unwrap().trim_start_matches(['/', '#', ' ']);
                home.write(&format!("{folder}/{file}"), text);
            }
        }
    }
    assert!(!ids.is_empty() && server.is_none());
}

#[test]
fn the_router() {
    follow("examples/router/README.md", "router");
}

#[test]
fn the_polyglot_with_all_toolchains() {
    let (copy, from) = (copy_examples(), root().join("examples/polyglot"));
    Project::share_compiled_code(&copy.path("examples/polyglot"));
    symlink(root().join("guest-sdk"), copy.path("guest-sdk")).unwrap();
    for name in ["inbox", "plugins", "processes", "sprag.toml", "tests"] {
        symlink(from.join(name), copy.path("examples/polyglot").join(name)).unwrap();
    }
    let _turns = [Language::Python, Language::JavaScript].map(Language::toolchain);
    follow_in(&copy, &read("examples/polyglot/README.md"), "examples/polyglot");
}

#[test]
fn a_backup_is_restored_as_the_manual_says() {
    follow_in(&copy_examples().on_redb(), &read("docs/operating.md"), "router");
}

#[test]
fn the_settings_and_the_unit_of_the_operating_manual_start_a_server() {
    let manual = fs::read_to_string(root().join("docs/operating.md")).unwrap();
    let settings = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::new(&[crate::ECHO]).with_settings(settings);
    project.make_certificate();
    let options = manual.split_once("--listen 0.0.0.0:7420 ").unwrap().1.lines().next().unwrap();
    project.serve_with(&options.replace("/etc/sprag/", "")).stop();
}

#[test]
fn the_shop_the_saga_and_the_manual() {
    follow("examples/shop/README.md", "shop");
    follow("examples/saga/README.md", "saga");
    follow("docs/cli.md", "saga");
}

#[test]
fn the_manual_has_every_command_and_option() {
    fn look_up(project: &Project, manual: &str, command: &str) {
        let help = project.sprag(&format!("{command} --help")).exits(0).stdout.clone();
        for option in Regex::new("(?m)^ +(--[a-z-]+)").unwrap().captures_iter(&help) {
            assert!(manual.contains(&option[1]), "docs/cli.md lacks {} of `{command}`", &option[1]);
        }
        let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        for name in commands.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
            let command = format!("{command} {name}").trim().to_owned();
            assert!(manual.contains(&format!("`{command}")), "docs/cli.md lacks `{command}`");
            look_up(project, manual, &command);
        }
    }
    look_up(&Project::new(&[]), &fs::read_to_string(root().join("docs/cli.md")).unwrap(), "");
}

#[test]
fn the_process_in_the_readme_runs() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let order = readme.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let shop = Project::new(&[order])
        .with_component("inventory", &sprag_test_guests::inventory(), &["stock"])
        .with_component("ledger", &sprag_test_guests::ledger(), &["accounts"]);
    shop.sprag("state set stock pen 3").exits(0);
    shop.sprag("state set accounts ada 1000").exits(0);
    let input = r#"{"customer": "ada", "sku": "pen", "count": 3, "price": 1.99}"#;
    for _ in ["is booked", "is out of stock"] {
        shop.sprag(&format!("run order --input '{input}'")).exits(0).shows(r#"{"total":5.97}"#);
    }
    assert_eq!(
        (shop.json("state get accounts ada"), shop.items("inbox --user b --group buyers").len()),
        (403.into(), 1)
    );
}
