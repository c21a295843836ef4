//! [`Json`] to and from Rust types, and inside stored records.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{Json, JsonError};

impl Json {
    /// The JSON form of a Rust value. NaN and infinity have none.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, JsonError> {
        Self::parse(&sprag_finite::to_string(value)?)
    }

    /// Reads it as a Rust type.
    pub fn to<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(&self.text())
    }
}

/// Works with serde_json alone, which is the only serializer that can keep a number's digits.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_null() {
            return serializer.serialize_unit();
        }
        let text = self.text();
        serde_json::from_str::<&RawValue>(&text).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// Works with serde_json alone, and not under `flatten` or in an untagged enum.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Box::<RawValue>::deserialize(deserializer)?.get())
            .map_err(|error| serde::de::Error::custom(format_args!("a value {error}")))
    }
}

impl<C> minicbor::Encode<C> for Json {
    fn encode<W: minicbor::encode::Write>(
        &self,
        e: &mut minicbor::Encoder<W>,
        _: &mut C,
    ) -> Result<(), minicbor::encode::Error<W::Error>> {
        e.str(&self.text())?.ok()
    }
}

impl<C> minicbor::Decode<'_, C> for Json {
    fn decode(d: &mut minicbor::Decoder<'_>, _: &mut C) -> Result<Self, minicbor::decode::Error> {
        Self::parse(d.str()?).map_err(minicbor::decode::Error::custom)
    }
}

impl Json {
    /// Reads it as a Rust type, or gives the fault `invalid-data`, which names `what` and the place in it.
    pub fn decode<T: serde::de::DeserializeOwned>(&self, what: impl std::fmt::Display) -> Result<T, crate::Fault> {
        let text = self.text();
        // Keeping track of the place has a cost, so it is done only once there is something to find.
        serde_json::from_str(&text).or_else(|_| {
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
                let place = error
                    .path()
                    .iter()
                    .next()
                    .map(|_| format!(" at `{:.200}`", error.path().to_string()))
                    .unwrap_or_default();
                // A line and column would point into text that nobody has seen.
                let reason = error.inner().to_string();
                let reason = reason.rsplit_once(" at line ").map_or(reason.as_str(), |(reason, _)| reason);
                crate::Fault::invalid_data(format!("{what} does not fit{place}: {reason:.500}"))
            })
        })
    }
}
