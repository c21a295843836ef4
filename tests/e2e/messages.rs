//! `send` and `dead-letters`.

use serde_json::json;
use sprag_tests::{Project, eventually};

use crate::{LISTEN, both_ways, column};

#[test]
fn a_message_wakes_its_receiver_or_is_kept_for_it() {
    both_ways(
        || Project::new(&[LISTEN]),
        |project| {
            project.sprag("run listen --id first").exits(3);
            assert_eq!(project.json("send news --key first --data [1] --id m"), json!({ "duplicate": false }));
            eventually("it has heard", || project.json("show first")["output"] == json!([1]));

            assert_eq!(project.json("send news --key second --data [2] --id m"), json!({ "duplicate": true }));
            project.sprag("send news --id m").exits(0).says("dropped");
            project.start("send news --key second --data -").fed("[3]").finish().exits(0);
            assert_eq!(project.sprag("run listen --id second").exits(0).json(), json!([3]));
        },
    );
}

#[test]
fn a_message_triggers_a_process_that_was_never_deployed() {
    let project = Project::new(&["process: react\ntriggers: [{ channel: news }]\nsteps: [{ wait: 300ms }]"]);
    project.sprag("send news --wait 1m").exits(0);
    assert_eq!(column(&project.items("list"), "status"), ["completed"]);
}

#[test]
fn dead_letters_are_listed_sent_again_and_deleted() {
    both_ways(
        || Project::new(&[LISTEN]),
        |project| {
            for key in ["late", "unwanted"] {
                project.sprag(&format!("send news --key {key} --data 1 --ttl 100ms --wait 1s")).exits(0);
            }
            eventually("both have expired", || project.items("dead-letters").len() == 2);
            project.sprag("dead-letters list").exits(0).shows("news late");
            let letters = project.items("dead-letters");
            let [late, unwanted] = column(&letters, "id")[..] else { panic!("{letters:?}") };

            project.sprag("run listen --id late").exits(3);
            project.sprag(&format!("dead-letters resend {late}")).exits(0);
            eventually("it has heard", || project.json("show late")["output"] == 1);
            project.sprag(&format!("dead-letters delete {unwanted}")).exits(0);
            project.sprag(&format!("dead-letters delete {unwanted}")).refuses("no dead letter");
            assert!(project.items("dead-letters").is_empty());
        },
    );
}
