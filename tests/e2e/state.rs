//! `state`, and the paging that all lists share.

use serde_json::json;
use sprag_tests::Project;

use crate::{LISTEN, both_ways, column};

#[test]
fn gets_sets_and_deletes() {
    both_ways(
        || Project::new(&[]),
        |project| {
            for key in ["plain", "a/b", "/", "..", "100% ü?x=1#y", "a+b c", "-1"] {
                assert_eq!(project.sprag(&format!("state get b '{key}'")).exits(0).stdout, "null\n");
                project.sprag(&format!("state set b '{key}' -18446744073709551617")).exits(0);
                assert_eq!(project.sprag(&format!("state get b '{key}'")).exits(0).stdout, "-18446744073709551617\n");
                assert_eq!(column(&project.items(&format!("state list b '--prefix={key}'")), "key"), [key]);
                for _ in 0..2 {
                    project.sprag(&format!("state delete b '{key}'")).exits(0);
                }
            }
            assert_eq!(project.json("state list b"), json!({ "items": [], "next": null }));
            assert_eq!(project.sprag("state list b").exits(0).says("no keys").stdout, "");
        },
    );
}

#[test]
fn lists_everything_unless_given_a_limit() {
    let fill = "
process: fill
steps:
  - for: n
    in: ${range(1100)}
    steps: [{ call: probe.set, with: { bucket: data, key: \"${string(n).padStart(4, '0')}\", value: '${n}' } }]";
    both_ways(
        || Project::new(&[fill]).with_probe(),
        |project| {
            project.sprag("run fill").exits(0);
            let all: Vec<_> = (0..1100).map(|n| json!({ "key": format!("{n:04}"), "value": n })).collect();
            assert_eq!(project.json("state list data"), json!({ "items": all, "next": null }));
            assert_eq!(project.sprag("state list data").shows("KEY VALUE 0000 0 0001 1").stdout.lines().count(), 1101);

            let first = project.json("state list data --limit 1050");
            let cursor = first["next"].as_str().unwrap();
            assert_eq!(first["items"], json!(all[..1050]));
            assert_eq!(project.items(&format!("state list data --cursor {cursor}")), all[1050..]);
            project.sprag("state list data --limit 1050").exits(0).says(&format!("--cursor {cursor}"));
        },
    );
}

#[test]
fn reading_a_new_project_creates_no_store() {
    let project = Project::new(&[]);
    project.sprag("state get a b").exits(0);
    project.sprag("list").exits(0);
    assert_eq!(project.store_bytes(), None);
}

#[test]
fn a_project_can_keep_its_store_in_postgres() {
    let in_postgres = || {
        Project::new(&[LISTEN]).with_env("SPRAG_STORE", &crate::postgres_url()).with_settings(&crate::own_namespace())
    };
    both_ways(in_postgres, |project| {
        project.sprag("run listen --id l").exits(3);
        project.sprag("send news --key l --data 7").exits(0);
        assert_eq!(project.sprag("resume l").exits(0).json(), 7);
        assert_eq!(project.store_bytes(), None);
    });
}
