//! The engine that the examples in the API's documentation run on, so that each shows only its own point.

use std::{fs, time::Duration};

use sprag::{Context, Engine, Envelope, Fault, Json, Start};

/// Runs an example in a new project's folder, with the shop's engine under the given name. Without a name, no engine
/// has the project's store.
#[macro_export]
macro_rules! example {
    ($engine:ident => $($body:tt)*) => {
        $crate::example! { let $engine = $crate::open().await?; $($body)* }
    };
    ($($body:tt)*) => {
        $crate::run(async {
            use $crate::prelude::*;
            $($body)*
            Ok(())
        })
    };
}

pub mod prelude {
    pub use std::{sync::Arc, time::Duration};

    pub use serde_json::json;
    pub use sprag::{self, *};
}

const PROCESSES: [&str; 6] = [
    "process: quote\noutput: ${input.price * input.count}",
    "process: order
steps:
  - notify: { to: [buyers], title: An order has come }
  - { id: approve, task: { title: Approve the order, for: [approvers] }, into: approved }
output: ${approved}",
    "process: delivery
steps: [{ id: shipping, receive: { channel: shipped, key: '${instance.id}' }, into: parcel }]
output: ${parcel}",
    "process: refund\nsteps: [{ id: pay, call: bank.pay, with: '${input}', on-fault: stop }]",
    "process: payout\nsteps: [{ id: pay, call: bank.pay, with: '${input}' }]",
    "process: import
triggers: [{ webhook: ping, verify: process }]
steps: [{ reply: begun }, { id: fetch, call: bank.statement }]",
];

/// Each example is a process of its own, so it can have a working directory of its own.
pub fn run(example: impl Future<Output = anyhow::Result<()>>) {
    let scratch = tempfile::tempdir().unwrap();
    fs::copy(sprag_test_guests::ledger(), scratch.path().join("ledger.wasm")).unwrap();
    std::env::set_current_dir(&scratch).unwrap();
    fs::create_dir_all("shop/processes").unwrap();
    fs::write("shop/sprag.toml", "[archive]\nafter = '0s'").unwrap();
    fs::write("shop/processes/quote.yaml", PROCESSES[0]).unwrap();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(example).unwrap();
}

/// `sprag_engine::Engine` says what it has.
pub async fn open() -> anyhow::Result<Engine> {
    let builder = Engine::builder()
        .project("shop")
        .activity("bank.pay", |_: Context, cents: i64| async move {
            if cents > 0 { Ok(()) } else { Err(Fault::new("declined", "the amount is not positive")) }
        })
        .activity("bank.statement", |_: Context, (): ()| std::future::pending::<Result<(), Fault>>());
    let numbered = PROCESSES.iter().enumerate().skip(1);
    let engine = numbered.fold(builder, |it, (n, text)| it.process(format!("{n}.yaml"), *text)).open().await?;
    for (process, id) in [("order", "o-1"), ("delivery", "d-1"), ("refund", "r-1"), ("payout", "p-1")] {
        engine.start(process, (-5).into(), Start { id: Some(id.into()), ..Start::default() }).await?;
    }
    engine.send("returns", Json::NULL, Envelope { ttl: Some(Duration::from_millis(1)), ..Envelope::default() }).await?;
    engine.set_state("stock", "pen", 10.into()).await?;
    engine.idle(Duration::from_secs(1)).await?;
    Ok(engine)
}
