//! The one kind of number. Integers stay in an `i64`; only the rest need a big decimal.

use std::{borrow::Cow, cmp::Ordering, num::NonZeroU64, sync::Arc};

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero, num_bigint::BigInt};
use sprag_types::{Fault, Json, Number};

use super::value::{Outcome, excerpt, wrong};

/// The significant digits of a quotient, as in IEEE 754's decimal128.
const QUOTIENT_DIGITS: u64 = 34;
/// The significant digits of any other result. Without a bound, compounding in a loop would grow for ever.
const RESULT_DIGITS: u64 = 100;
/// Numbers to calculate with lie between ten to the minus this and ten to the this, which keeps every step quick.
const MAX_EXPONENT: i64 = 300;

#[derive(Clone, Debug)]
pub enum Num {
    Int(i64),
    /// Never a value that `Int` could hold, and never with trailing zeros.
    Decimal(Arc<BigDecimal>),
}

impl Num {
    pub fn read(number: Number) -> Outcome<Self> {
        match number {
            Number::Int(integer) => Ok(Self::Int(integer)),
            Number::Digits(digits) => number.to_decimal().and_then(Self::exact).ok_or_else(|| {
                wrong(format!("{} is too large, too small or too long to calculate with", excerpt(digits, 40)))
            }),
        }
    }

    /// Reads `-1.5e3` and the like.
    pub fn parse(text: &str) -> Outcome<Self> {
        if let Ok(integer) = text.parse() {
            return Ok(Self::Int(integer));
        }
        // Rust's floats have the grammar that is wanted, but for the names of infinity and NaN.
        if text.parse::<f64>().is_err() || !text.contains(|next: char| next.is_ascii_digit()) {
            return Err(wrong(format!("{:?} is not a number", excerpt(text, 40))));
        }
        Self::read(Number::Digits(text))
    }

    /// Reads a literal, which may also be hexadecimal, or end in CEL's `u`.
    pub fn literal(written: &str, negative: bool) -> Outcome<Self> {
        let digits = written.strip_suffix(['u', 'U']).unwrap_or(written);
        let hex = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
        let sign = if negative { "-" } else { "" };
        match hex.and_then(|hex| u64::from_str_radix(hex, 16).ok()) {
            Some(integer) => Self::parse(&format!("{sign}{integer}")),
            None => Self::parse(&format!("{sign}{digits}")),
        }
    }

    fn exact(decimal: BigDecimal) -> Option<Self> {
        if decimal.is_zero() {
            return Some(Self::Int(0));
        }
        if !(-MAX_EXPONENT..MAX_EXPONENT).contains(&exponent(&decimal)) {
            return None;
        }
        let (digits, scale) = decimal.as_bigint_and_scale();
        let is_tidy = digits.to_i64().is_some_and(|digits| digits % 10 != 0) && scale > 0;
        let decimal = if is_tidy { decimal } else { decimal.normalized() };
        let integer = (decimal.fractional_digit_count() <= 0).then(|| decimal.to_i64()).flatten();
        Some(integer.map_or_else(|| Self::Decimal(Arc::new(decimal)), Self::Int))
    }

    fn result(decimal: BigDecimal, digits: u64) -> Outcome<Self> {
        let rounded = match NonZeroU64::new(digits).filter(|_| decimal.digits() > digits) {
            Some(digits) => decimal.with_precision_round(digits, RoundingMode::HalfEven),
            None => decimal,
        };
        if exponent(&rounded) >= 18 && !(BigDecimal::from(i64::MIN)..=BigDecimal::from(i64::MAX)).contains(&rounded) {
            return Err(overflow());
        }
        Self::exact(rounded).ok_or_else(|| wrong(format!("the result is nearer to zero than 1e-{MAX_EXPONENT}")))
    }

    fn decimal(&self) -> Cow<'_, BigDecimal> {
        match self {
            Self::Int(integer) => Cow::Owned((*integer).into()),
            Self::Decimal(decimal) => Cow::Borrowed(decimal),
        }
    }

    fn combine(
        &self,
        other: &Self,
        integers: impl FnOnce(i64, i64) -> Option<i64>,
        decimals: impl FnOnce(&BigDecimal, &BigDecimal) -> BigDecimal,
    ) -> Outcome<Self> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => integers(*a, *b).map(Self::Int).ok_or_else(overflow),
            _ => Self::result(decimals(&self.decimal(), &other.decimal()), RESULT_DIGITS),
        }
    }

    pub fn plus(&self, other: &Self) -> Outcome<Self> {
        self.combine(other, i64::checked_add, |a, b| a + b)
    }

    pub fn minus(&self, other: &Self) -> Outcome<Self> {
        self.combine(other, i64::checked_sub, |a, b| a - b)
    }

    pub fn times(&self, other: &Self) -> Outcome<Self> {
        self.combine(other, i64::checked_mul, |a, b| a * b)
    }

    pub fn remainder(&self, other: &Self) -> Outcome<Self> {
        // Only the quotient of the least integer and -1 overflows, not the remainder.
        self.combine(other.divisor()?, |a, b| Some(a.wrapping_rem(b)), |a, b| a % b)
    }

    pub fn over(&self, other: &Self) -> Outcome<Self> {
        if let (Self::Int(a), Self::Int(b)) = (self, other.divisor()?)
            && a.wrapping_rem(*b) == 0
        {
            return a.checked_div(*b).map(Self::Int).ok_or_else(overflow);
        }
        Self::quotient(&self.decimal(), &other.decimal())
    }

    /// `b` is not zero.
    pub fn quotient(a: &BigDecimal, b: &BigDecimal) -> Outcome<Self> {
        let shift = (QUOTIENT_DIGITS + 1 + b.digits()).saturating_sub(a.digits()) as u32;
        let ((a, a_scale), (b, b_scale)) = (a.as_bigint_and_scale(), b.as_bigint_and_scale());
        let a = &*a * BigInt::from(10).pow(shift);
        // A last digit that says whether anything was left over keeps a near tie from rounding as a tie.
        let digits = &a / &*b * 10 + (&a % &*b).signum() * b.signum();
        Self::result(BigDecimal::new(digits, a_scale - b_scale + i64::from(shift) + 1), QUOTIENT_DIGITS)
    }

    fn divisor(&self) -> Outcome<&Self> {
        if matches!(self, Self::Int(0)) { Err(wrong("cannot divide by zero")) } else { Ok(self) }
    }

    pub fn negated(&self) -> Outcome<Self> {
        Self::Int(0).minus(self)
    }

    /// Keeps `places` digits after the point. A negative count rounds to tens, hundreds and so on.
    pub fn rounded(&self, places: i64, mode: RoundingMode) -> Outcome<Self> {
        match self {
            Self::Int(_) if places >= 0 => Ok(self.clone()),
            _ => Self::result(self.scaled(places, mode)?, RESULT_DIGITS),
        }
    }

    /// Has exactly `places` digits after the point.
    pub fn scaled(&self, places: i64, mode: RoundingMode) -> Outcome<BigDecimal> {
        if places.unsigned_abs() > RESULT_DIGITS {
            return Err(wrong(format!("cannot round to {places} places: the most is {RESULT_DIGITS}")));
        }
        Ok(self.decimal().with_scale_round(places, mode))
    }

    /// The nearest integer to `self * factor`, which may be past the range of a number.
    pub fn of(&self, factor: i128) -> Option<i128> {
        (&*self.decimal() * BigDecimal::from(factor)).with_scale_round(0, RoundingMode::HalfEven).to_i128()
    }

    /// The nearest integer to `dividend / self`, which may be past the range of a number.
    pub fn share_of(&self, dividend: i128) -> Outcome<Option<i128>> {
        let share = BigDecimal::from(dividend) / &*self.divisor()?.decimal();
        Ok(share.with_scale_round(0, RoundingMode::HalfEven).to_i128())
    }
}

impl Ord for Num {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            _ => self.decimal().cmp(&other.decimal()),
        }
    }
}

impl PartialOrd for Num {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Num {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Num {}

/// The power of ten of the first digit.
fn exponent(decimal: &BigDecimal) -> i64 {
    (decimal.digits() as i64 - 1).saturating_sub(decimal.fractional_digit_count())
}

fn overflow() -> Box<Fault> {
    wrong("the result overflows: it must lie within the signed 64-bit range")
}

/// Writes a number out in full, unless it would begin with a long run of zeros.
pub fn to_json(decimal: &BigDecimal) -> Json {
    let text = if exponent(decimal) < -20 { decimal.to_scientific_notation() } else { decimal.to_plain_string() };
    // Both forms are JSON, and `MAX_EXPONENT` is within what is read, so the default is never used.
    Json::parse(&text).unwrap_or_default()
}
