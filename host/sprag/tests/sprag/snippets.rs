//! `snippet` steps, in JavaScript and as components.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
    time::Duration,
};

use sprag::{Actor, Context, Engine, Error, Fault, Grants, Json, Mode, Paging, Start};

use crate::support::{Folder, PATIENCE, SANDBOX, assert_each_has, in_memory};

const HEAD: &str = "process: p\nconstants: { most: [10] }\nvariables: { a: 1, b: [2], big: 12345678901234567890123, fine: [0.1000000000000000000001] }\n";

async fn open(rest: &str) -> Engine {
    let probe = std::fs::read(sprag_test_guests::probe()).unwrap();
    let builder = in_memory().sandbox(SANDBOX.clone()).component("probe", probe, Grants::default());
    builder.process("p.yaml", format!("{HEAD}{rest}")).open().await.unwrap_or_else(|error| panic!("{error}"))
}

async fn run(rest: &str) -> Result<String, Fault> {
    match open(rest).await.run::<Json>("p", &Json::parse(r#"{"n": [3, 1]}"#).unwrap()).await {
        Ok(output) => Ok(output.to_string()),
        Err(Error::Instance(instance)) => Err(instance.fault.unwrap()),
        Err(error) => panic!("{error}"),
    }
}

fn js(script: &str) -> String {
    format!("snippet: {{ js: {} }}", Json::from(script))
}

/// The script's result, and then `a` and `b`.
async fn script(script: &str) -> Result<String, Fault> {
    run(&format!("steps: [{{ {}, with: [7], into: r }}]\noutput: ${{[r, a, b]}}", js(script))).await
}

#[tokio::test]
async fn a_script_reads_and_assigns_variables() {
    for (code, expected) in [
        ("", "[null,1,[2]]"),
        ("vars.a += args[0] + input.n[0] + vars.most[0]; return `${vars.a}!`", r#"["21!",21,[2]]"#),
        ("vars.b.push(3); delete vars.a // done", "[null,null,[2,3]]"),
        ("const list = []; vars.b = list; list.push(1); return input.n.sort()", "[[1,3],1,[1]]"),
        (
            "return [typeof vars.big, vars.big + 1n, typeof vars.a]",
            r#"[["bigint",12345678901234567890124,"number"],1,[2]]"#,
        ),
        (
            "vars.a = await Promise.resolve(5); return new Set(Object.keys(vars))",
            r#"[["a","b","big","fine","r"],5,[2]]"#,
        ),
        (
            "const args = 'nope' in vars; return [args, typeof fetch, typeof host]",
            r#"[[false,"undefined","undefined"],1,[2]]"#,
        ),
    ] {
        assert_eq!(script(code).await.as_deref(), Ok(expected), "{code}");
    }
    let only_read = run(&format!("steps: [{{ {} }}]\noutput: ${{fine}}", js("return vars.fine[0]"))).await;
    assert_eq!(only_read.unwrap(), "[0.1000000000000000000001]");
}

#[tokio::test]
async fn what_check_would_refuse_is_denied() {
    for (code, words) in [
        ("return vars.bigg", "no variable `bigg`; did you mean `big`?"),
        ("vars.fresh = 1", "no variable `fresh`"),
        ("try { vars.nope } catch {}", "no variable `nope`"),
        ("vars.most = 1", "`most` cannot be assigned"),
        ("vars.most.push(1)", "`most` cannot be assigned"),
        ("input = 1", "`input` cannot be assigned"),
        ("vars.input = 1", "`input` cannot be assigned"),
    ] {
        let fault = script(code).await.unwrap_err();
        assert!(fault.name == "denied" && fault.message.contains(words), "{code}: {fault}");
    }
}

#[tokio::test]
async fn a_thrown_error_is_a_fault_and_assigns_nothing() {
    let fault = script("function inner() {\n  null.x\n}\ninner()").await.unwrap_err();
    assert_eq!(fault.name, "TypeError");
    assert_eq!(
        fault.data.to_string(),
        r#"{"backtrace":["inner (line 2 of the script)","script (line 4 of the script)"]}"#
    );
    let fault = script("throw new Fault('busy', 'later', { data: [1], retryable: true })").await.unwrap_err();
    assert_eq!(fault, Fault::new("busy", "later").with_data(Json::array([1.into()])).retryable());
    for (code, name) in [
        ("throw { name: 'odd' }", "odd"),
        ("throw 'text'", "error"),
        ("typo = 1", "ReferenceError"),
        ("return 0 / 0", "invalid-data"),
        ("vars.b.push(vars.b)", "invalid-data"),
        ("return '\\ud800'", "invalid-data"),
        ("await new Promise(() => {})", "error"),
        ("await 1; throw new RangeError('late')", "RangeError"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 26))", "limit"),
        ("const f = () => f() + 1; f()", "RangeError"),
    ] {
        assert_eq!(script(code).await.unwrap_err().name, name, "{code}");
    }
    let step = js("vars.a = 2; throw new Error()");
    assert_eq!(
        run(&format!("steps: [{{ {step}, catch: [{{ fault: Error, steps: [] }}] }}]\noutput: ${{a}}")).await.unwrap(),
        "1"
    );
    assert_eq!(run(&format!("steps: [{{ {}, timeout: 50ms }}]", js("for (;;);"))).await.unwrap_err().name, "timeout");
}

#[tokio::test]
async fn each_run_has_a_fresh_heap_and_fresh_randomness() {
    let code = "globalThis.runs = (globalThis.runs ?? 0) + 1; return [runs, Math.random(), Math.random(), Date.now()]";
    let engine = open(&format!("steps: [{{ {}, into: r }}]\noutput: ${{r}}", js(code))).await;
    let (mut drawn, now) = (BTreeSet::new(), std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as f64);
    for _ in 0..20 {
        let [runs, first, second, time]: [f64; 4] = engine.run("p", &()).await.unwrap();
        assert!(runs == 1.0 && time >= now && (0.0..1.0).contains(&first));
        drawn.extend([first, second].map(f64::to_bits));
    }
    assert_eq!((drawn.len(), engine.process("p").await.unwrap().mode), (40, Mode::Stateless));
}

#[tokio::test]
async fn a_component_is_a_snippet_only_when_a_snippet_step_runs_it() {
    let set = "with: { name: a, value: 5 }";
    assert_eq!(
        run(&format!("steps: [{{ snippet: {{ call: probe.variables }}, {set} }}]\noutput: ${{a}}")).await.unwrap(),
        "5"
    );
    assert_eq!(run(&format!("steps: [{{ call: probe.variables, {set} }}]")).await.unwrap_err().name, "denied");
    let read = "steps: [{ snippet: { call: probe.variables }, with: { name: input }, into: r }]\noutput: ${r}";
    assert_eq!(run(read).await.unwrap(), r#"{"n":[3,1]}"#);
}

#[tokio::test]
async fn a_snippet_shares_its_neighbours_transaction_and_is_rolled_back_with_them() {
    let steps = format!("[{{ id: one, set: {{ a: 2 }} }}, {{ id: two, {} }}]", js("vars.a++"));
    let engine = open(&format!("mode: stateful\nsteps: {steps}")).await;
    engine.run_with_id::<()>("p", "i", &()).await.unwrap();
    let history = engine.history("i", &Paging::default()).await.unwrap().items;
    assert_eq!(history[0].transaction, history[1].transaction);
    let block =
        format!("steps: [{{ transaction: [{{ {} }}, {{ raise: no }}], catch: [{{ steps: [] }}] }}]", js("vars.a = 9"));
    assert_eq!(run(&(block + "\noutput: ${a}")).await.unwrap(), "1");
}

#[tokio::test]
async fn branches_and_iterations_keep_to_their_own_variables() {
    let (set_a, read_a) = ("set: { a: 5 }", "set: { c: '${a}' }");
    for wrapper in ["scope", "transaction"] {
        let branches = async |join, first: &str, second: &str| {
            let branches = format!("[{{ steps: [{{ {first} }}] }}, {{ steps: [{{ {second} }}] }}]");
            let steps =
                format!("steps: [{{ {wrapper}: [{{ join: {join}, parallel: {branches} }}] }}]\noutput: ${{[a, b]}}");
            run(&steps).await.unwrap_or_else(|fault| fault.name.to_string())
        };
        assert_eq!(branches("all", &js("vars.a = 7"), &js("vars.b.push(vars.most[0])")).await, "[7,[2,10]]");
        assert_eq!(branches("all", &js("vars.a"), &js("vars.a")).await, "[1,[2]]");
        for (first, second) in [
            (&*js("vars.a"), set_a),
            (&js("vars.a = 7"), set_a),
            (&js("vars.a = 7"), read_a),
            (&js("vars.a = 7"), &js("vars.a = 8")),
            (&js("vars.a = 7"), &js("vars.a")),
            (&js("vars.a"), &format!("parallel: [{{ steps: [{{ {} }}] }}]", js("vars.a = 8"))),
        ] {
            assert_eq!(branches("all", first, second).await, "denied", "{wrapper}: {first} beside {second}");
        }
        let each = async |code| {
            let each = format!(
                "for: item, in: [1, 2], concurrency: 2, steps: [{{ {} }}], collect: '${{item}}', into: r",
                js(code)
            );
            run(&format!("steps: [{{ {wrapper}: [{{ {each} }}] }}]\noutput: ${{r}}")).await
        };
        assert_eq!(each("vars.item += vars.a").await.unwrap(), "[2,3]");
        assert!(each("vars.a = vars.item").await.unwrap_err().message.contains("from outside the concurrent `for`"));
    }
    let race = format!(
        "[{{ steps: [{{ {} }}, {{ wait: 1h }}] }}, {{ steps: [{{ wait: 300ms }}, {{ {} }}] }}]",
        js("vars.a += 1"),
        js("vars.a += 2")
    );
    assert_eq!(run(&format!("steps: [{{ join: any, parallel: {race} }}]\noutput: ${{a}}")).await.unwrap(), "3");
    let after = format!("steps: [{{ for: item, in: [1], steps: [] }}, {{ {} }}]", js("vars.item"));
    assert_eq!(run(&after).await.unwrap_err().name, "denied");
}

#[tokio::test]
async fn a_conflict_runs_a_snippet_again_on_what_is_then_read() {
    static READS: AtomicU32 = AtomicU32::new(0);
    let process = format!(
        "process: p\nvariables: {{ b: 0 }}\noutput: ${{b}}\nsteps: [{{ call: it.read, into: a }}, {{ {} }}, {{ call: it.pause }}]",
        js("vars.b = vars.a * 2")
    );
    let (paused, resume) =
        (std::sync::Arc::new(tokio::sync::Notify::new()), std::sync::Arc::new(tokio::sync::Semaphore::new(0)));
    let (is_paused, may_resume) = (paused.clone(), resume.clone());
    let builder = in_memory().sandbox(SANDBOX.clone()).process("p.yaml", process);
    let builder = builder.pure_activity("it.read", |context: Context, (): ()| async move {
        READS.fetch_add(1, SeqCst);
        Ok(context.state().get::<u32>("s", "k").await?.unwrap_or(1))
    });
    let builder = builder.pure_activity("it.pause", move |_: Context, (): ()| {
        is_paused.notify_one();
        let may_resume = may_resume.clone();
        async move { Ok(may_resume.acquire().await.is_ok()) }
    });
    let engine = builder.open().await.unwrap();
    let started = engine.start("p", Json::NULL, Start::default()).await.unwrap();
    paused.notified().await;
    engine.set_state("s", "k", 5.into()).await.unwrap();
    resume.close();
    assert_eq!((engine.instance(&started.id, PATIENCE).await.unwrap().output, READS.load(SeqCst)), (10.into(), 2));
}

#[tokio::test]
async fn a_stopped_snippet_is_repaired_with_other_args() {
    let step = format!("{}, with: 0, on-fault: stop", js("if (!args) throw new Error(); vars.a = args"));
    let engine = open(&format!("steps: [{{ {step} }}]\noutput: ${{a}}")).await;
    engine.run_with_id::<()>("p", "i", &()).await.unwrap_err();
    let retry = sprag::Repair { input: Some(4.into()), ..sprag::Repair::new(sprag::Action::Retry) };
    engine.repair("i", retry, &Actor::admin()).await.unwrap();
    assert_eq!(engine.instance("i", Duration::from_secs(60)).await.unwrap().output, 4.into());
}

#[tokio::test]
async fn a_syntax_error_is_reported_at_its_line_in_the_file() {
    let process = "process: p\nsteps:\n  - snippet:\n      js: |\n        const a = 1;\n\n        let = = 2;\n  - set: { x: '${y}' }\n  \
                   - snippet: { js: \"1;\\n2;\\nif (\" }\n";
    for text in [process.to_owned(), format!("\u{feff}{}", process.replace('\n', "\r\n"))] {
        let found = Folder::new("").write("processes/p.yaml", text).diagnostics().await;
        assert_each_has(&found, &["p.yaml:7:9 SyntaxError", "p.yaml:8:18 unknown name", "p.yaml:9:"]);
    }
}

#[tokio::test]
async fn a_project_without_a_script_never_loads_the_engine() {
    let project = Folder::new("");
    project.write("processes/echo.yaml", crate::support::ECHO);
    Engine::builder().project(project.path("")).open().await.unwrap().run::<()>("echo", &()).await.unwrap();
    assert!(!project.path(".sprag/cache").exists());
}

#[tokio::test]
async fn an_integer_is_a_bigint_from_where_a_number_would_round_it() {
    let (step, with) =
        (js("return args.map(n => `${typeof n} ${n}`)"), "[9007199254740991, 9007199254740993, -9007199254740993]");
    assert_eq!(
        run(&format!("steps: [{{ {step}, with: {with}, into: r }}]\noutput: ${{r}}")).await.unwrap(),
        r#"["number 9007199254740991","bigint 9007199254740993","bigint -9007199254740993"]"#
    );
}
