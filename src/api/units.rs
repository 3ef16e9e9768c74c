//! Durations, days and sizes, as Kubernetes users write them.

use std::borrow::Cow;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::civil::{Date, date};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const SPAN_HELP: &str = "write a duration above zero with its unit, such as 500ms, 30s, 5m or 1h30m";
const DAY_HELP: &str = "write a day of the calendar as YYYY-MM-DD, such as 2027-06-30";
const SIZE_HELP: &str = "write a size from 1 byte to 1Gi as a whole number, such as 512Ki, 8Mi or 10M";

/// A duration such as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_mins(minutes))
    }
}

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_duration(&text).map(Self).map_err(|_| SPAN_HELP)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        in_largest_unit(span.0.as_millis(), &[("h", 3_600_000), ("m", 60_000), ("s", 1000)], "ms")
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let rule = "self.matches('^([0-9]{1,6}(ms|s|m|h)){1,4}$') && self.matches('[1-9]')";
        json_schema!({"type": "string", "maxLength": 32, "x-kubernetes-validations": [{"rule": rule, "message": SPAN_HELP}]})
    }
}

/// A day in UTC, such as `2027-06-30`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Day(pub Date);

impl Day {
    /// The Unix time at which the next day begins.
    pub fn end(self) -> u64 {
        (self.0.duration_since(date(1970, 1, 1)).as_secs() + 86_400).try_into().unwrap_or(0)
    }
}

impl TryFrom<String> for Day {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Date::strptime("%F", text).map(Self).map_err(|_| DAY_HELP)
    }
}

impl From<Day> for String {
    fn from(day: Day) -> Self {
        day.0.to_string()
    }
}

impl JsonSchema for Day {
    fn schema_name() -> Cow<'static, str> {
        "Day".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let rule = "self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}$') && !format.date().validate(self).hasValue()";
        json_schema!({"type": "string", "maxLength": 32, "x-kubernetes-validations": [{"rule": rule, "message": DAY_HELP}]})
    }
}

/// A number of bytes, such as `8Mi`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "IntOrString", into = "String")]
pub struct Size(pub usize);

const SIZE_UNITS: [(&str, u128); 6] =
    [("Gi", 1 << 30), ("G", 1_000_000_000), ("Mi", 1 << 20), ("M", 1_000_000), ("Ki", 1 << 10), ("k", 1000)];

impl TryFrom<IntOrString> for Size {
    type Error = &'static str;

    fn try_from(size: IntOrString) -> Result<Self, Self::Error> {
        let text = match size {
            IntOrString::Int(bytes) => bytes.to_string(),
            IntOrString::String(text) => text,
        };
        let suffixed = SIZE_UNITS.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)));
        let (digits, unit) = suffixed.unwrap_or((&text, 1));
        let count: u32 = digits.parse().map_err(|_| SIZE_HELP)?;
        usize::try_from(u128::from(count) * unit).map(Self).map_err(|_| SIZE_HELP)
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        in_largest_unit(size.0 as u128, &SIZE_UNITS, "")
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let rule = "string(self).matches('^[1-9][0-9]*([KMG]i|[kMG])?$') \
                    && !quantity(string(self)).isGreaterThan(quantity('1Gi'))";
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 16, "x-kubernetes-validations": [{"rule": rule, "message": SIZE_HELP}]})
    }
}

fn in_largest_unit(amount: u128, units: &[(&str, u128)], smallest: &str) -> String {
    let (suffix, unit) =
        units.iter().copied().find(|(_, unit)| amount.is_multiple_of(*unit)).unwrap_or((smallest, 1));
    format!("{}{suffix}", amount / unit)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn units_mean_what_they_mean_in_kubernetes() {
        let size = |text| serde_yaml::from_str::<Size>(text).unwrap().0;
        assert_eq!([size("8Mi"), size("10M"), size("2k"), size("77")], [8 << 20, 10_000_000, 2000, 77]);
        assert_eq!(Day::try_from("1970-01-02".to_owned()).unwrap().end(), 2 * 86_400);
        assert_eq!(Span::try_from("1h30m".to_owned()), Ok(Span::minutes(90)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn written_values_read_back(count in 1..2000u32, unit in prop::sample::select(vec![1, 1000, 1024, 60_000])) {
            let (size, span) = (Size((count * unit) as usize), Span(Duration::from_millis((count * unit).into())));
            prop_assert_eq!(Size::try_from(IntOrString::String(size.into())), Ok(size));
            prop_assert_eq!(Span::try_from(String::from(span)), Ok(span));
        }
    }
}
