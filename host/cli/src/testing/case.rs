//! A test as it is written. `schemas/test.yaml` has checked its shape, and describes each key.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Deserializer};
use sprag::{Json, Name, Object, Repair, Time, units};

#[derive(Deserialize)]
pub struct Case {
    pub name: Option<String>,
    pub process: String,
    pub input: Option<Json>,
    pub id: Option<Json>,
    pub by: Option<Name>,
    pub now: Option<Time>,
    #[serde(default)]
    pub state: BTreeMap<String, Object>,
    #[serde(default, deserialize_with = "mocks")]
    pub mocks: BTreeMap<Name, Vec<Mock>>,
    #[serde(default)]
    pub script: Vec<Cue>,
    #[serde(default)]
    pub expect: Object,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cue {
    Wait(#[serde(with = "units::duration")] Duration),
    Send {
        channel: String,
        key: Option<Json>,
        id: Option<Json>,
        #[serde(default)]
        data: Json,
    },
    Answer(Answer),
    Repair(Repair),
    Operate(Operation),
    Expect(Object),
}

#[derive(Deserialize)]
pub struct Answer {
    pub step: Option<Name>,
    pub by: Option<Name>,
    pub groups: Option<Vec<Name>>,
    #[serde(default)]
    pub with: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Cancel,
    Terminate,
    Reprocess,
}

/// What one call does.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Mock {
    #[serde(skip)]
    pub is_real: bool,
    pub result: Json,
    pub fault: Option<Json>,
    #[serde(with = "units::duration")]
    pub after: Duration,
}

fn mocks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<Name, Vec<Mock>>, D::Error> {
    let read = |mock: &Json| match mock.as_str() {
        Some(_) => Ok(Mock { is_real: true, ..Mock::default() }),
        None => mock.decode("a mock").map_err(|fault| serde::de::Error::custom(fault.message)),
    };
    let each =
        |all: &Json| all.as_array().unwrap_or(std::slice::from_ref(all)).iter().map(read).collect::<Result<_, _>>();
    Object::deserialize(deserializer)?.into_iter().map(|(name, all)| Ok((name, each(&all)?))).collect()
}

/// A key or an id, which compares as text.
pub fn text(value: &Json) -> Name {
    value.as_i64().map_or_else(|| value.plain().into(), |whole| whole.to_string()).into()
}
