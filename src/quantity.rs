//! Kubernetes quantities such as `500m` and `96Gi`, held exactly.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, AddAssign, Mul, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

const UNIT: i128 = 1_000_000_000;
/// The largest magnitude that Kubernetes holds, in billionths.
const LARGEST: u128 = i64::MAX as u128 * UNIT as u128;
/// Each is a thousand times the one before, starting from a billionth.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount of a resource. Equal amounts are equal however they were spelt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    billionths: i128,
    /// Whether it prefers `Gi` to `G` when printed.
    binary: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {hint}")]
pub struct QuantityError {
    pub message: String,
    pub hint: String,
}

impl Quantity {
    pub const ZERO: Self = Self::whole(0);

    pub const fn whole(count: i64) -> Self {
        Self { billionths: count as i128 * UNIT, binary: false }
    }

    pub const fn milli(count: i64) -> Self {
        Self { billionths: count as i128 * (UNIT / 1000), binary: false }
    }

    pub const fn mebi(count: i64) -> Self {
        Self { billionths: count as i128 * (UNIT << 20), binary: true }
    }

    /// Reads a JSON string or number.
    pub fn from_value(value: &Value) -> Result<Self, QuantityError> {
        match value {
            Value::String(text) => text.parse(),
            Value::Number(number) => match number.as_i64() {
                Some(count) => Ok(Self::whole(count)),
                None => number.to_string().parse(),
            },
            _ => {
                Err(QuantityError { message: "expected a quantity".into(), hint: EXAMPLES.into() })
            }
        }
    }

    pub fn is_zero(self) -> bool {
        self.billionths == 0
    }

    pub fn is_whole(self) -> bool {
        self.billionths % UNIT == 0
    }

    /// For bars and ratios, never for decisions.
    pub fn as_f64(self) -> f64 {
        self.billionths as f64 / UNIT as f64
    }

    /// Rounded for people: `4.5` and `8.2Gi` where the exact forms are `4500m` and `8392Mi`.
    pub fn rounded(self) -> String {
        let (base, suffixes) = match self.binary {
            true => (1024.0, &BINARY_SUFFIXES[..]),
            false if self.as_f64().abs() >= 1e6 => (1000.0, &DECIMAL_SUFFIXES[3..]),
            false => (1000.0, &BINARY_SUFFIXES[..1]),
        };
        let (mut amount, mut step) = (self.as_f64(), 0);
        while amount.abs() >= base && step + 1 < suffixes.len() {
            amount /= base;
            step += 1;
        }
        let digits = format!("{amount:.*}", if step == 0 { 3 } else { 2 });
        format!("{}{}", digits.trim_end_matches('0').trim_end_matches('.'), suffixes[step])
    }
}

const EXAMPLES: &str = "write a number with an optional unit, such as 4, 500m or 8Gi";

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let refuse = |reason: &str, hint: String| QuantityError {
            message: format!("`{}` {reason}", text.escape_debug()),
            hint,
        };
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(refuse("is not a quantity", EXAMPLES.into()));
        }
        let Some((tens, twos)) = powers(suffix) else {
            return Err(refuse("is not a quantity", respell(number, suffix)));
        };
        let magnitude = billionths(whole, fraction.trim_end_matches('0'), tens, twos)
            .filter(|magnitude| *magnitude <= LARGEST)
            .ok_or_else(|| refuse("is too large, or has too many digits", EXAMPLES.into()))?;
        let sign = if text.starts_with('-') { -1 } else { 1 };
        Ok(Self { billionths: sign * magnitude as i128, binary: twos > 0 })
    }
}

/// The powers of ten and of two that a suffix stands for.
fn powers(suffix: &str) -> Option<(i64, u32)> {
    if let Some(step) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((3 * step as i64 - 9, 0));
    }
    if let Some(step) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((0, 10 * step as u32));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((exponent.into(), 0))
}

/// Anything finer than a billionth is rounded up, as Kubernetes does.
fn billionths(whole: &str, fraction: &str, tens: i64, twos: u32) -> Option<u128> {
    let mut digits = whole.bytes().chain(fraction.bytes());
    let mantissa = digits
        .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?
        .checked_mul(1 << twos)?;
    let scale = tens + 9 - fraction.len() as i64;
    let power = u32::try_from(scale.abs()).ok().and_then(|scale| 10u128.checked_pow(scale));
    match power {
        _ if mantissa == 0 => Some(0),
        _ if scale >= 0 => mantissa.checked_mul(power?),
        Some(power) => Some(mantissa.div_ceil(power)),
        None => Some(1),
    }
}

/// What someone who wrote an unknown unit probably meant.
fn respell(number: &str, suffix: &str) -> String {
    let unit = suffix.trim().to_ascii_uppercase();
    match unit.strip_suffix('B').unwrap_or(&unit) {
        "" | "CPU" | "CPUS" | "CORE" | "CORES" => format!("write {number}"),
        "K" => format!("write {number}k or {number}Ki"),
        unit @ ("M" | "G" | "T" | "P") => format!("write {number}{unit} or {number}{unit}i"),
        unit @ ("KI" | "MI" | "GI" | "TI" | "PI") => format!("write {number}{}i", &unit[..1]),
        _ => EXAMPLES.into(),
    }
}

/// Kubernetes' canonical form: a whole number with the largest suffix that allows one.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.pad("0");
        }
        let (mut count, base, suffixes) = match self.binary && self.billionths % (UNIT << 10) == 0 {
            true => (self.billionths / UNIT, 1024, &BINARY_SUFFIXES[..]),
            false => (self.billionths, 1000, &DECIMAL_SUFFIXES[..]),
        };
        let mut step = 0;
        while count % base == 0 && step + 1 < suffixes.len() {
            count /= base;
            step += 1;
        }
        f.pad(&format!("{count}{}", suffixes[step]))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.billionths == other.billionths
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.billionths.cmp(&other.billionths)
    }
}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.billionths.hash(state);
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let billionths = self.billionths.saturating_add(other.billionths);
        Self { billionths, binary: self.binary || other.binary }
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let billionths = self.billionths.saturating_sub(other.billionths);
        Self { billionths, binary: self.binary || other.binary }
    }
}

impl Mul<u64> for Quantity {
    type Output = Self;

    fn mul(self, count: u64) -> Self {
        Self { billionths: self.billionths.saturating_mul(count.into()), ..self }
    }
}

impl std::iter::Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(&Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number"], "examples": [4, "500m", "8Gi"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in
            [("0.5", "500m"), ("1024Mi", "1Gi"), ("1e3", "1k"), ("1E", "1e18"), ("+.5", "5e-1")]
        {
            assert_eq!(read(a), read(b));
        }
        assert!(read("1G") < read("1Gi"));
        assert!(read("9007199254740993") > read("9007199254740992"));
    }

    #[test]
    fn prints_the_canonical_form() {
        for (text, canonical) in [
            ("1.5Gi", "1536Mi"),
            ("1000m", "1"),
            ("0.1", "100m"),
            ("2000M", "2G"),
            ("0.5Ki", "512"),
            ("-0", "0"),
            ("1e-99", "1n"),
        ] {
            assert_eq!(read(text).to_string(), canonical);
        }
    }

    #[test]
    fn rounds_for_people() {
        for (text, rounded) in
            [("4500m", "4.5"), ("8392Mi", "8.2Gi"), ("1200", "1200"), ("2G", "2G"), ("0", "0")]
        {
            assert_eq!(read(text).rounded(), rounded);
        }
    }

    #[test]
    fn a_wrong_unit_gets_the_right_one() {
        for (text, hint) in [
            ("2GB", "write 2G or 2Gi"),
            ("8 GiB", "write 8Gi"),
            ("8gi", "write 8Gi"),
            ("1K", "write 1k or 1Ki"),
            ("4 cores", "write 4"),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap_err().hint, hint);
        }
    }

    #[test]
    fn any_text_is_refused_or_survives_printing() {
        let alphabet: Vec<char> = "0123456789900..+-eEimnkKMGTPé ".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for round in 0..50_000 {
            let length = random.usize(..if round % 50 == 0 { 60 } else { 8 });
            let text: String = (0..length).filter_map(|_| random.choice(&alphabet)).collect();
            if let Ok(quantity) = text.parse::<Quantity>() {
                assert_eq!(read(&quantity.to_string()), quantity, "{text}");
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }

    #[test]
    fn sums_and_products_are_exact() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let (milli, count) = (random.u64(..1 << 40), random.u64(..1 << 12));
            let one = read(&format!("{}.{:03}", milli / 1000, milli % 1000));
            assert_eq!(one * count + one, read(&format!("{}m", milli * (count + 1))));
        }
    }
}
