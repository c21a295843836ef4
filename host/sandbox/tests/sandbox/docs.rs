//! Follows docs/activities.md as a reader would.

use std::fs;

use serde_json::json;

use crate::support::{Plugin, SANDBOX};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[tokio::test]
async fn the_example_passes_its_tests_builds_and_runs() {
    let page = fs::read_to_string(format!("{ROOT}/docs/activities.md")).unwrap();
    let blocks = |language: &str| -> Vec<&str> {
        page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)).collect()
    };
    let project = sprag_test_guests::build_dir().join("docs");
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), blocks("toml")[0].replace("../sprag", ROOT) + "[workspace]").unwrap();
    fs::create_dir_all(project.join(".cargo")).unwrap();
    fs::write(project.join(".cargo/config.toml"), blocks("toml")[1]).unwrap();
    fs::write(project.join("src/lib.rs"), blocks("rust").concat()).unwrap();
    fs::copy(format!("{ROOT}/examples/shop/plugins/Cargo.lock"), project.join("Cargo.lock")).unwrap();

    for command in blocks("sh").concat().lines().filter(|line| !line.contains("call_cost")) {
        let Some(arguments) = command.strip_prefix("cargo ") else { continue };
        let ran = sprag_test_guests::cargo().args(arguments.split(' ')).current_dir(&project).output().unwrap();
        let report = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        assert!(ran.status.success(), "{command}: {report}");
        assert!(arguments != "test" || report.contains("2 passed"), "{report}");
    }

    let built = sprag_test_guests::build_dir().join("wasm32-wasip2/release/loyalty.wasm");
    let mut loyalty = Plugin::open(&SANDBOX, &built).await;
    loyalty.grants.state = vec!["points".into()];
    assert_eq!(loyalty.ok("earn", json!({"customer": "ada", "points": 5})).await, 5);
    assert_eq!(loyalty.fault("redeem", json!({"customer": "ada", "points": 6})).await.name, "too-few-points");
    let misfit = loyalty.fault("redeem", json!({"customer": "ada", "points": -1})).await;
    assert!(page.contains(&misfit.message), "{misfit}");
}
