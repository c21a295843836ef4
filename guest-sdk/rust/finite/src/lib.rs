//! serde_json writes NaN and infinity as `null`, so a sum that overflowed would be stored as nothing at all.

use serde::{Serialize, Serializer, ser};
use serde_json::{Error, Result};

/// Does [`serde_json::to_string`], but refuses a float that JSON has no number for.
///
/// ```
/// use std::collections::BTreeMap;
///
/// assert_eq!(sprag_finite::to_string(&(1.5, None::<f64>, u128::MIN))?, "[1.5,null,0]");
/// let error = sprag_finite::to_string(&BTreeMap::from([("sum", vec![Some(f32::NAN)])])).unwrap_err();
/// assert_eq!(error.to_string(), "NaN is not a finite number");
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn to_string(value: &(impl Serialize + ?Sized)) -> Result<String> {
    let text = serde_json::to_string(value)?;
    if text.contains("null") {
        value.serialize(Floats)?;
    }
    Ok(text)
}

/// Looks at every float of a value, and writes nothing.
struct Floats;

macro_rules! pass {
    ($out:ty = $result:expr; $($method:ident($($argument:ty),*))*) => {
        $(fn $method(self, $(_: $argument),*) -> Result<$out> { Ok($result) })*
    };
}

macro_rules! enter {
    ($this:ty; $($method:ident($($argument:ty),*))*) => {
        $(fn $method<T: Serialize + ?Sized>(self: $this, $(_: $argument,)* value: &T) -> Result<()> {
            value.serialize(Floats)
        })*
    };
}

macro_rules! compound {
    ($($kind:ident { $($methods:tt)* })*) => {
        $(impl ser::$kind for Floats {
            type Ok = ();
            type Error = Error;
            enter!(&mut Self; $($methods)*);
            pass!(() = (); end());
        })*
    };
}

type Name = &'static str;

impl Serializer for Floats {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f64(self, float: f64) -> Result<()> {
        if float.is_finite() { Ok(()) } else { Err(ser::Error::custom(format_args!("{float} is not a finite number"))) }
    }

    fn serialize_f32(self, float: f32) -> Result<()> {
        self.serialize_f64(float.into())
    }

    pass! { () = ();
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }
    pass! { Self = Floats;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    }
    enter! { Self; serialize_some() serialize_newtype_struct(Name) serialize_newtype_variant(Name, u32, Name) }
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
