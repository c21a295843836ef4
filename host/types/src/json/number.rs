use std::fmt;

use bigdecimal::{BigDecimal, ToPrimitive, Zero};

/// A JSON number, exactly as it was written.
///
/// ```
/// # use sprag_types::{Json, View};
/// assert!(matches!(Json::parse("42")?.view(), View::Number(number) if number.as_i64() == Some(42)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Number<'a> {
    /// A plain integer that fits in 64 bits.
    Int(i64),
    /// Any other: `1.5`, `1.0`, `1e3`, or an integer too large for `Int`.
    Digits(&'a str),
}

impl Number<'_> {
    /// Its value, if that is a whole number in range.
    pub fn as_i64(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            Self::Digits(_) => {
                let value = self.to_decimal()?.normalized();
                // Looking at the scale first keeps `1e-999999999` from being written out.
                (value.is_zero() || (-18..=0).contains(&value.fractional_digit_count())).then(|| value.to_i64())?
            }
        }
    }

    /// Its exact value, unless it has more than a thousand digits, which would be slow to work with.
    pub fn to_decimal(self) -> Option<BigDecimal> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Digits(digits) => (digits.len() <= 1000).then(|| digits.parse().ok())?,
        }
    }
}

impl PartialEq for Number<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Int(a), b) | (b, Self::Int(a)) => b.as_i64() == Some(a),
            (Self::Digits(a), Self::Digits(b)) => {
                let parts = |number: Self| Some(number.to_decimal()?.normalized().into_bigint_and_exponent());
                a == b || parts(*self).is_some_and(|ours| Some(ours) == parts(*other))
            }
        }
    }
}

impl fmt::Display for Number<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Digits(digits) => f.write_str(digits),
        }
    }
}
