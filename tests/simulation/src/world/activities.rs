//! The activities. Each does what its step's [`Call`] says, and leaves evidence of what it saw.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sprag_engine::{Activities, Engine, Error, Linker, Part};
use sprag_types::{Activity, Failure, Fault, Host, Json};

use super::World;
use crate::project::{ACTIVITIES, Call, Kind, Mark, Mishap, Work, stir};

/// What the accounts hold together. It is so little that they are often emptied, and then deleted.
pub const MONEY: i64 = 3;
const ACCOUNTS: u32 = 4;

/// One effect in the bucket `ledger`, which has a list of them for each idempotency key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub mark: Mark,
    pub work: Work,
    pub receipt: u64,
    /// The sum, the number of seats, or the counter, as the call found it.
    pub saw: i64,
}

/// What the outside has seen of a call.
#[derive(Clone, Debug)]
pub struct OutsideCall {
    pub mark: Mark,
    pub key: String,
    pub succeeds: bool,
}

pub struct Natives(pub Arc<World>);

impl Natives {
    pub fn all(&self) -> Activities {
        let native = |is_outside| Arc::new(Native { world: self.0.clone(), is_outside }) as Arc<dyn Activity>;
        ACTIVITIES.map(|(name, is_outside)| (name.into(), native(is_outside))).into()
    }
}

#[async_trait]
impl Linker for Natives {
    async fn link(&self, _: Vec<Part>) -> Result<Activities, String> {
        Ok(self.all())
    }
}

pub async fn open_accounts(engine: &Engine) -> Result<(), Error> {
    engine.set_state("accounts", "0", MONEY.into()).await
}

struct Native {
    world: Arc<World>,
    is_outside: bool,
}

#[async_trait]
impl Activity for Native {
    async fn call(&self, sprag_types::Call { input, timeout, host }: sprag_types::Call) -> Result<Json, Failure> {
        let (mark, info): (Mark, _) = (parse(&input)?, host.step());
        let step = self.world.steps.get(info.step.as_str());
        let Some((step, &Kind::Call(call))) = step.map(|step| (step, &step.kind)) else {
            return Err(Fault::invalid_data("the step is not a call").into());
        };
        let (timeout, succeeds) = (timeout.unwrap_or_default(), info.attempt > call.failures);
        self.world.trace(format_args!("call {} attempt {} key {}", mark.tag, info.attempt, info.idempotency_key));
        self.world.log.lock().attempts.push((info.idempotency_key.clone(), info.attempt));
        if self.is_outside {
            let key = info.idempotency_key.clone();
            self.world.log.lock().outside.push(OutsideCall { mark: mark.clone(), key, succeeds });
            self.world.was_shown(&input);
            self.world.tempt_fate();
        }
        // A call that is going to fault does its work too, which the engine must then discard.
        let work = self.work(call, &mark, &info.idempotency_key, &*host);
        let receipt = if call.failures > 0 {
            work.await?
        } else {
            tokio::time::timeout(timeout, work).await.map_err(|_| Fault::timeout("a group's time is up"))??
        };
        match call.fault {
            _ if succeeds => {}
            Mishap::Flaky => return Err(Failure::Returned(Fault::new(call.fault.name(), "").retryable())),
            Mishap::Fatal => return Err(Failure::Returned(Fault::new(call.fault.name(), ""))),
            Mishap::Hang => {
                tokio::time::sleep(timeout).await;
                return Err(Failure::CutOff(Fault::timeout("it hung")));
            }
        }
        // A receipt goes into the lane only if the next step cannot run before it has committed.
        let r = receipt.filter(|_| step.boundaries().1 || step.is_independent()).or(mark.r);
        let whim = if call.is_erratic { self.world.dice.roll(0..=5) } else { 0 };
        Ok(Json::object([
            ("n", stir(mark.n.unwrap_or(0), step.id + whim).into()),
            ("r", r.map(u64::cast_signed).into()),
            ("bulk", call.is_bulky.then(|| "x".repeat(600)).into()),
        ]))
    }

    fn reaches_outside(&self) -> bool {
        self.is_outside
    }
}

impl Native {
    async fn pause(&self) {
        self.world.dice.dawdle(self.world.weather.latency).await;
    }

    /// Returns the receipt of its entry in the ledger, if it makes one.
    async fn work(&self, call: Call, mark: &Mark, key: &str, host: &dyn Host) -> Result<Option<u64>, Fault> {
        let receipt = {
            let mut log = self.world.log.lock();
            log.last_receipt += 1;
            log.last_receipt
        };
        let mut entry = Entry { mark: mark.clone(), work: call.work, receipt, saw: 0 };
        match call.work {
            Work::Nothing => {}
            Work::Transfer => self.transfer(mark, host).await?,
            Work::Audit => entry.saw = self.audit(host).await?,
            Work::Book => {
                entry.saw = host.scan("seats", "", None, u32::MAX).await?.len() as i64;
                self.pause().await;
                host.set("seats", &receipt.to_string(), Json::NULL).await?;
            }
            Work::Count | Work::CountApart => self.count(&mut entry, host).await?,
        }
        self.pause().await;
        if call.work == Work::Nothing {
            return Ok(None);
        }
        let mut entries: Vec<Entry> = host.get("ledger", key).await?.as_ref().map_or(Ok(Vec::new()), parse)?;
        entries.push(entry);
        host.set("ledger", key, json(&entries)?).await?;
        Ok(Some(receipt))
    }

    async fn transfer(&self, mark: &Mark, host: &dyn Host) -> Result<(), Fault> {
        let first = mark.n.unwrap_or(0) as u32;
        let balance = async |account: &str| {
            Ok::<_, Fault>(host.get("accounts", account).await?.and_then(|held| held.as_i64()).unwrap_or(0))
        };
        for account in first..first + ACCOUNTS {
            let [from, to] = [account, account + 1].map(|account| (account % ACCOUNTS).to_string());
            match balance(&from).await? {
                0 => continue,
                1 => host.delete("accounts", &from).await?,
                held => host.set("accounts", &from, (held - 1).into()).await?,
            }
            self.pause().await;
            return host.set("accounts", &to, (balance(&to).await? + 1).into()).await;
        }
        Ok(())
    }

    /// Reads one account at a time, so that money can move behind its back.
    async fn audit(&self, host: &dyn Host) -> Result<i64, Fault> {
        let (mut sum, mut after) = (0, None);
        while let Some((account, held)) = host.scan("accounts", "", after.as_deref(), 1).await?.pop() {
            (sum, after) = (sum + held.as_i64().unwrap_or(0), Some(account));
            self.pause().await;
        }
        // Others may see anything in a transaction that is going to lose, as they can tell nobody.
        if self.is_outside && sum != MONEY {
            self.world.violated("serializable", format_args!("an outside call saw {sum} in all accounts"));
        }
        Ok(sum)
    }

    /// A counter holds the entry of the last call that incremented it.
    async fn count(&self, entry: &mut Entry, host: &dyn Host) -> Result<(), Fault> {
        let counter = format!("{:?}", entry.work);
        if let Some(last) = host.get("counters", &counter).await? {
            let last: Entry = parse(&last)?;
            entry.saw = last.saw + 1;
            if self.is_outside && last.mark.request() != entry.mark.request() {
                self.world.log.lock().shown_receipts.insert(last.receipt);
                self.world.tempt_fate();
            }
        }
        self.pause().await;
        host.set("counters", &counter, json(entry)?).await
    }
}

fn parse<T: DeserializeOwned>(value: &Json) -> Result<T, Fault> {
    value.to().map_err(|error| Fault::invalid_data(format!("{value}: {error}")))
}

fn json(value: &impl Serialize) -> Result<Json, Fault> {
    Json::of(value).map_err(|error| Fault::invalid_data(error.to_string()))
}
