//! A component that has been checked against Sprag's world and linked.

use std::sync::Arc;

use sprag_types::Limits;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, types::ComponentItem};

use crate::{Error, capabilities::bindings::types, error::one_line, guest::Guest, runtime::Runtime};

const ACTIVITIES: &str = "sprag:activity/activities@1.0.0";

/// What the export `run` takes: an activity's name and its input.
pub(crate) type RunParams<'a> = (&'a str, &'a str);
pub(crate) type RunResults = (Result<String, types::Fault>,);

pub(crate) struct Code {
    pub(crate) pre: InstancePre<Guest>,
    pub(crate) describe: ComponentExportIndex,
    pub(crate) run: ComponentExportIndex,
    /// The slots that one instance takes.
    pub(crate) slots: u32,
    /// The bytes of its largest memory, as an instance starts.
    pub(crate) initial_memory: usize,
    pub(crate) runtime: Arc<Runtime>,
}

/// Refuses what is plainly not a component, before any work is spent on it.
pub(crate) fn check_file(bytes: &[u8], limits: &Limits) -> Result<(), Error> {
    match bytes {
        _ if bytes.len() > limits.component_size => Err(Error::TooLarge { limit: limits.component_size }),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Err(Error::CoreModule),
        [0, b'a', b's', b'm', ..] => Ok(()),
        _ => Err(Error::NotWasm),
    }
}

impl Code {
    pub(crate) fn link(runtime: Arc<Runtime>, component: &Component) -> Result<Self, Error> {
        // Exports come first: a component for another world usually has foreign imports too, which matter less.
        let activities = component.get_export_index(None, ACTIVITIES).ok_or_else(|| other_world(component))?;
        let pre = runtime.linker.instantiate_pre(component).map_err(|error| Error::Import(one_line(&error)))?;
        let function = |name: &str| match component.get_export(Some(&activities), name) {
            Some((ComponentItem::ComponentFunc(function), index)) => Ok((function, index)),
            _ => Err(Error::OtherWorld(format!("its `{ACTIVITIES}` has no function `{name}`"))),
        };
        let mistyped = |name, error| Error::OtherWorld(format!("its `{name}` has another type ({})", one_line(&error)));
        let types = pre.instance_type();
        let (signature, describe) = function("describe")?;
        signature.typecheck::<(), (String,)>(&types).map_err(|error| mistyped("describe", error))?;
        let (signature, run) = function("run")?;
        signature.typecheck::<RunParams, RunResults>(&types).map_err(|error| mistyped("run", error))?;

        let needs = component.resources_required().ok_or_else(|| Error::Import("a core module".into()))?;
        let (memories, tables) = (needs.num_memories, needs.num_tables);
        let slots = runtime.slots_for(memories, tables).ok_or_else(|| {
            Error::Invalid(format!("its {memories} memories and {tables} tables are more than the sandbox can hold"))
        })?;
        let initial_memory = needs.max_initial_memory_size.unwrap_or(0).saturating_mul(64 << 10);
        let initial_memory = usize::try_from(initial_memory).unwrap_or(usize::MAX);
        Ok(Self { pre, describe, run, slots, initial_memory, runtime })
    }
}

fn other_world(component: &Component) -> Error {
    let ty = component.component_type();
    let exports: Vec<_> = ty.exports(component.engine()).take(5).map(|(name, _)| format!("`{name}`")).collect();
    let exports = if exports.is_empty() { "nothing".into() } else { exports.join(", ") };
    Error::OtherWorld(format!("it exports {exports}, and Sprag needs `{ACTIVITIES}`"))
}
