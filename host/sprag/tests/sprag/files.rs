//! Which files are processes, and what is left in a project's folder.

use std::fs;

use sprag::Engine;

use crate::support::{ECHO, Folder, assert_each_has, calling};

fn process(name: &str) -> String {
    format!(r#"{{"process": "{name}", "steps": [{{"end": 1}}]}}"#)
}

#[tokio::test]
async fn finds_processes_at_any_depth_and_in_any_letter_case() {
    let project = Folder::new("");
    for (file, name) in [("a.yaml", "a"), ("B.YML", "b"), ("deep/er/c.Json", "c"), ("folder.yaml/d.yml", "d")] {
        project.write(&format!("processes/{file}"), format!("\u{feff}{}\r\n", process(name)));
    }
    for other in
        [".hidden.yaml", ".git/x.json", "#a.yaml#", "a.yaml~", "~$a.json", ".a.yaml.swp", "a.yaml.orig", "x.md"]
    {
        project.write(&format!("processes/{other}"), "not: [a process");
    }
    let report = project.builder().process("e.json", process("e")).check().await;
    assert_eq!(report.diagnostics, []);
    assert_eq!(report.processes.iter().map(|found| found.name.as_str()).collect::<Vec<_>>(), ["a", "b", "c", "d", "e"]);
}

#[cfg(unix)]
#[tokio::test]
async fn follows_links_but_not_in_circles() {
    use std::os::unix::fs::symlink;
    let project = Folder::new("");
    project.write("shared/a.yaml", process("a")).write("processes/b.yaml", process("b"));
    symlink("../shared", project.path("processes/shared")).unwrap();
    symlink("someone@host.123", project.path("processes/.#b.yaml")).unwrap();
    assert_eq!(project.builder().check().await.processes.len(), 2);

    symlink(".", project.path("processes/circle")).unwrap();
    symlink("nowhere", project.path("processes/gone.yaml")).unwrap();
    let expected = ["processes/gone.yaml cannot be read", "processes/circle cannot be read: it links to a folder"];
    assert_each_has(&project.diagnostics().await, &expected);
}

#[tokio::test]
async fn refuses_oversized_files_unread() {
    let project = Folder::new("[components.a]\nsource = \"a.wasm\"");
    for name in ["a.wasm", "processes/a.yaml"] {
        // Sparse, and far more than could be read into memory.
        fs::File::options().write(true).open(project.write(name, "").path(name)).unwrap().set_len(1 << 40).unwrap();
    }
    let expected = ["larger than 256 MiB (limits.component-size)", "larger than 1 MiB (limits.definition-size)"];
    assert_each_has(&project.diagnostics().await, &expected);
}

#[tokio::test]
async fn a_project_with_no_components_checks_without_leaving_a_trace() {
    let project = Folder::new("");
    let report = Engine::builder().project(project.write("processes/echo.yaml", ECHO).path("")).check().await;
    assert!(!report.has_errors());
    assert!(!project.path(".sprag").exists());
}

#[tokio::test]
async fn keeps_its_data_private_and_out_of_version_control() {
    let project = Folder::new("[components.steps]\nsource = \"steps.wasm\"");
    project.write("steps.wasm", fs::read(sprag_test_guests::steps()).unwrap());
    project.write("processes/p.yaml", calling("p", "steps.step"));
    let engine = Engine::builder().project(project.path("")).open().await.unwrap();
    assert_eq!(engine.data_dir(), Some(&*project.path(".sprag")));
    assert!(project.path(".sprag/store.redb").is_file());
    assert_eq!(fs::read_dir(project.path(".sprag/cache")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(project.path(".sprag/.gitignore")).unwrap(), "*\n");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(project.path(".sprag")).unwrap()) & 0o777, 0o700);
}
