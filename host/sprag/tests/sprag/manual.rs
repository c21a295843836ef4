//! Follows docs/configuration.md as a reader would.

use std::{fs, time::Duration};

use sprag::{Limits, Project};

use crate::support::Folder;

const PAGE: &str = include_str!("../../../../docs/configuration.md");

fn blocks(language: &str) -> Vec<&str> {
    PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[tokio::test]
async fn the_examples_are_as_the_page_says() {
    let [component, defaults, limits, mistaken] = blocks("toml")[..] else { panic!("an example has no test") };
    let project = Folder::new(&[component, defaults, limits].concat());
    project.write("plugins/inventory.wasm", fs::read(sprag_test_guests::inventory()).unwrap());
    let engine = project.open().await;
    assert_eq!(engine.warnings(), []);
    assert_eq!((engine.limits(), engine.soft_stop_timeout()), (&Limits::default(), Duration::from_secs(25)));
    assert_eq!(Project::load(Folder::new("").path("")).unwrap().soft_stop_timeout(), engine.soft_stop_timeout());
    assert!(project.path(".sprag/store.redb").is_file());

    let report = project.write("sprag.toml", mistaken).builder().check().await;
    let shown: Vec<_> = report.diagnostics.iter().map(|found| format!("{found}\n")).collect();
    assert_eq!(shown.join("\n"), blocks("text")[1]);
}
