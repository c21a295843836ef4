//! What earlier versions made, which this one must still run: see `tests/fixtures`.

use std::fs;

use serde_json::json;
use sprag_tests::Project;

use crate::documents::root;

const GREET: &str = "
process: greet
steps: [{ call: greeter.greet, with: { name: '${input}' }, into: greeting }]
output: ${greeting}
";

#[test]
fn components_from_every_sdk_still_run() {
    let files: Vec<_> = fs::read_dir(root().join("tests/fixtures/components")).unwrap().flatten().collect();
    assert!(files.len() >= 4);
    for file in files {
        eprintln!("{}", file.file_name().display());
        let project = Project::new(&[GREET]).with_component("greeter", &file.path(), &["visits"]);
        for visits in [1, 2] {
            let greeting = project.sprag(r#"run greet --input '"Ada"'"#).exits(0).json();
            assert_eq!(greeting, json!({ "text": "Hello, Ada!", "visits": visits }));
        }
        project.sprag(r#"run greet --input '""'"#).exits(1).says("no-name").says("there is nobody to greet");
    }
}
