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
