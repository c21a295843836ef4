//! `task`, `inbox` and `token`.

use sprag_tests::{Project, Running};

use crate::{ASK, DIVIDE, both_ways, column, task_of};

#[test]
fn a_task_is_claimed_released_assigned_and_completed() {
    both_ways(
        || Project::new(&[ASK]),
        |project| {
            project.sprag("run ask --id a").exits(3);
            let task = task_of(project, "a");
            let by = |user, action| project.sprag(&format!("task {action} {task} --user {user} --group staff,clerks"));
            project.sprag("task list --user zoë --group clerks").exits(0).shows("a ask clerks Well?");
            assert!(project.items("task list --user eve --group guests").is_empty());
            project.sprag(&format!("task claim {task} --user eve")).refuses("eve may not");
            by("zoë", "show").exits(0).shows(r#"form {"type":"boolean"}"#);

            by("zoë", "claim").exits(0).shows("holder zoë");
            by("bob", "claim").refuses("held by zoë");
            assert!(by("zoë", "release --json").exits(0).json()["holder"].is_null());
            by("zoë", "claim").exits(0);
            assert_eq!(project.json(&format!("task assign {task} bob"))["holder"], "bob");
            by("zoë", "complete --answer true").refuses("held by bob");
            by("bob", "complete --answer true").exits(0).shows("status completed").shows("output true");
            assert!(column(&project.items("history a"), "by").contains(&"bob"));
        },
    );
}

#[test]
fn completing_a_task_can_claim_the_next() {
    let twice = "process: twice\nsteps: [{ task: { title: One, for: ada } }, { task: { title: Two, for: ada } }]";
    both_ways(
        || Project::new(&[twice]),
        |project| {
            project.sprag("run twice --id t").exits(3);
            let next = &project.json(&format!("task complete {} --claim --user ada", task_of(project, "t")))["task"];
            assert_eq!([&next["title"], &next["holder"]], ["Two", "ada"]);
        },
    );
}

#[test]
fn an_escalation_that_fell_due_while_nothing_ran_counts() {
    let urgent = "process: urgent\nsteps: [{ task: { title: Now, for: ada, escalate: { after: 1s, to: mia } } }]";
    let project = Project::new(&[urgent]);
    project.sprag("run urgent --id u").exits(3);
    std::thread::sleep(std::time::Duration::from_secs(1));
    project.sprag(&format!("task complete {} --user mia", task_of(&project, "u"))).exits(0);
}

#[test]
fn an_inbox_has_notices_and_for_administrators_work_items() {
    both_ways(
        || Project::new(&["process: tell\nsteps: [{ notify: { to: clerks, title: Hello } }]", DIVIDE]),
        |project| {
            project.sprag("run tell").exits(0);
            project.sprag("run divide --input 0").exits(1);
            assert_eq!(column(&project.items("inbox"), "kind"), ["stopped"]);
            project.sprag("inbox list --user ada --group clerks").exits(0).shows("Hello");
            let notices = project.items("inbox --user ada --group clerks");
            let notice = column(&notices, "id")[0];
            project.sprag(&format!("inbox dismiss {notice} --user eve")).refuses("no notice");
            project.sprag(&format!("inbox dismiss {notice} --user ada --group clerks")).exits(0);
            assert!(project.items("inbox --user ada --group clerks").is_empty());
        },
    );
}

#[test]
fn a_token_acts_for_its_user_with_or_without_a_server() {
    both_ways(
        || Project::new(&[ASK]),
        |project| {
            let created = project.sprag("token create ada --role staff --role clerks");
            let token = created.exits(0).stdout.trim();
            let as_ada = |command: &str| Running::start(project.command(command).env("SPRAG_TOKEN", token)).finish();
            as_ada("run ask").refuses("client");
            as_ada("token create mallory --role admin").refuses("admin");

            project.sprag("run ask --id a").exits(3);
            as_ada(&format!("task complete {} --answer false", task_of(project, "a"))).exits(0);
            assert_eq!(project.sprag("resume a").exits(0).json(), false);
            assert!(column(&project.items("history a"), "by").contains(&"ada"));
            assert_eq!(project.json("token create bob --role client viewer")["roles"][1], "viewer");
        },
    );
}
