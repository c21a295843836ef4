//! What reaches a terminal or a pipe.

use std::process::Stdio;

use serde_json::json;
use sprag_tests::{Project, Running};

use crate::{ECHO, LISTEN, task_of};

#[test]
fn users_text_stays_text() {
    let loud = "
process: loud
steps:
  - { call: probe.set, with: { bucket: data, key: '${input}', value: '${input}' } }
  - { call: probe.log, with: { message: '${input}' } }
  - notify: { to: ada, title: '${input}', data: '${input}' }
  - task: { title: '${input}', for: ada, data: '${input}' }
  - raise: { name: loud, message: '${input}' }";
    let project = Project::new(&[loud]).with_probe();
    let text = "a\u{1b}[2J\u{9b}1m\u{7f}\r\u{7}\u{202e}z";
    project.write("text.json", json!(text).to_string());
    let mut outcomes = vec![project.sprag("run loud --id l --input @text.json")];
    let task = task_of(&project, "l");
    let (show, complete) = (format!("task show {task}"), format!("task complete {task}"));
    let commands =
        ["task list", &show, "inbox --user ada", "state list data", &complete, "show l", "history l", "list"];
    outcomes.extend(commands.iter().chain(&["resume l", "show l --json"]).map(|command| project.sprag(command)));
    for outcome in &outcomes {
        let printed = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(printed.contains("[2J"), "{printed}");
        assert!(!printed.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{printed:?}");
    }
    assert_eq!(project.json("show l")["input"], text);
}

#[test]
fn advice_can_be_pasted_into_a_shell() {
    let project = Project::new(&[LISTEN]);
    project.sprag(r#"run listen --id "it's \$HOME" --wait 0s"#).exits(3);
    project.sprag(r#"suspend "it's \$HOME""#).exits(0);
    project.sprag(r#"run listen --id "it's \$HOME""#).exits(3).says(r"sprag resume 'it'\''s $HOME'");
}

#[test]
fn columns_line_up_whatever_the_script() {
    let project = Project::new(&[]);
    project.sprag("state set b 日本語 1").exits(0);
    project.sprag("state set b 'a\nb' 2").exits(0);
    assert_eq!(project.sprag("state list b").stdout, "KEY     VALUE\na\\nb    2\n日本語  1\n");
}

#[test]
fn colour_is_only_for_terminals_or_on_request() {
    let project = Project::new(&["process: bad\noutput: ${nothing}"]);
    assert!(!project.sprag("check").exits(2).stderr.contains('\u{1b}'));
    Running::start(project.command("check").env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1")).finish().says("\u{1b}[");
}

#[test]
fn a_closed_pipe_changes_neither_the_work_nor_the_status() {
    let project = Project::new(&[ECHO, LISTEN]);
    for (command, exit) in [("run echo --id e", 0), ("run listen --json", 3), ("list", 0), ("check", 0), ("show x", 2)]
    {
        let closed = || std::io::pipe().unwrap().1;
        let status = project.command(command).stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(status.code(), Some(exit), "{command}");
    }
    assert_eq!(project.items("list").len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_result_that_cannot_be_written_is_a_failure() {
    let (project, full) = (Project::new(&[ECHO]), std::fs::File::options().write(true).open("/dev/full").unwrap());
    let running = Running::from(project.command("run echo").stdout(full).stderr(Stdio::piped()).spawn().unwrap());
    running.finish().exits(1).says("cannot write to standard output");
}
