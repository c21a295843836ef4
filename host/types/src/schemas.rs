//! JSON Schemas for the types that are not what serde would make of their fields.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{Json, Name, Time};

macro_rules! inline_schemas {
    ($($type:ty => $schema:tt,)*) => {$(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

inline_schemas! {
    Json => {},
    Name => { "type": "string" },
    Time => { "type": "string", "format": "date-time" },
}
