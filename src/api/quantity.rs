//! Kubernetes quantities, such as `512Mi`. Their generated schema takes any text, which the API server would
//! refuse only later, in the Deployment.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::rule;

pub(super) const HELP: &str = "write a quantity such as 512Mi, 1Gi or 2G with no B, or 250m of a CPU";
/// As lenient as the API server's own parser.
pub(super) const PATTERN: &str = r"^ *[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?[ \n]*$";
/// Every other field that takes a number or a text is a port, or has rules of its own.
const NOT_QUANTITIES: [&str; 3] = ["port", "requestSize", "responseSize"];

pub(super) fn is_valid(text: &str) -> bool {
    static QUANTITY: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("the pattern is valid"));
    QUANTITY.is_match(text)
}

/// The amount, in bytes or in CPUs.
pub fn amount(text: &str) -> Option<f64> {
    const UNITS: &str = "num kMGTPE";
    let text = text.trim();
    let (rest, base) = text.strip_suffix('i').map_or((text, 1000.0), |rest| (rest, 1024.0_f64));
    let scaled = || {
        let (number, unit) = rest.split_at_checked(rest.len().checked_sub(1)?)?;
        let power = i32::try_from(UNITS.find(unit.replace('K', "k").as_str())?).ok()? - 3;
        Some(number.parse::<f64>().ok()? * base.powi(power))
    };
    text.parse().ok().or_else(scaled)
}

/// Gives the pattern to those fields of an object that are quantities, or maps of them.
pub(super) fn constrain(object: &mut Value) {
    let fields = object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, field) in fields.filter(|(name, _)| !NOT_QUANTITIES.contains(&name.as_str())) {
        let is_number_or_text = |schema: &Value| schema["x-kubernetes-int-or-string"] == true;
        if is_number_or_text(field) {
            field["pattern"] = PATTERN.into();
        } else if is_number_or_text(&field["additionalProperties"]) {
            field["additionalProperties"] = json!({"x-kubernetes-int-or-string": true, "pattern": PATTERN});
        }
    }
}

/// A pattern has no message of its own, so the commonest mistake gets a rule too. More would cost more than a CRD may.
pub(super) fn explain(resources: &mut Value) {
    let no_bytes = "!('memory' in self) || !string(self['memory']).endsWith('B')";
    for list in ["limits", "requests"] {
        resources["properties"][list]["x-kubernetes-validations"] = json!([rule(no_bytes, HELP)]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_kubernetes_reads_is_a_quantity() {
        for text in ["512Mi", "1G", "250m", "0.5", ".5Gi", "1.", "+1e3", "12E", "1k", "1Gi\n"] {
            assert!(super::is_valid(text), "{text}");
        }
        for text in ["1GB", "512MB", "1 Gi", "1gi", "1K", "1,5Gi", "half"] {
            assert!(!super::is_valid(text), "{text}");
        }
        assert_eq!(
            ["1Ki", "0.5Mi", "2G", "500m", "1e3"].map(super::amount),
            [1024.0, 524_288.0, 2e9, 0.5, 1e3].map(Some)
        );
    }
}
