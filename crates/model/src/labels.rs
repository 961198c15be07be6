//! Labels, and the selectors that match them.

use std::fmt;
use std::sync::Arc;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::{Str, share};

/// A map of strings, sorted by key. Clones share their memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<[(Str, Str)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Str> {
        self.0.binary_search_by(|(found, _)| found.as_str().cmp(key)).ok().map(|at| &self.0[at].1)
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|found| found == value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, &Str)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These labels and `more`, which win.
    pub fn with(&self, more: impl IntoIterator<Item = (Str, Str)>) -> Self {
        self.0.iter().cloned().chain(more).collect()
    }

    /// The same labels, with the memory of `other` for each key and value that both have.
    pub(crate) fn sharing(&self, other: &Self) -> Self {
        let shared = self.0.iter().map(|own| {
            let mut label = own.clone();
            if let Ok(at) = other.0.binary_search_by(|(key, _)| key.cmp(&own.0)) {
                label.0 = other.0[at].0.clone();
                share(&mut label.1, &other.0[at].1);
            }
            label
        });
        Self(shared.collect())
    }

    /// Reads a map, leaving out the keys that `keep` rejects.
    pub(crate) fn deserialize_some<'de, D: Deserializer<'de>>(
        from: D,
        keep: fn(&str) -> bool,
    ) -> Result<Self, D::Error> {
        struct Entries(fn(&str) -> bool);

        impl<'de> Visitor<'de> for Entries {
            type Value = Labels;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
                let mut entries: Vec<(Str, Str)> = Vec::new();
                while let Some(key) = map.next_key::<Str>()? {
                    if self.0(&key) {
                        entries.push((key, map.next_value()?));
                    } else {
                        map.next_value::<IgnoredAny>()?;
                    }
                }
                Ok(entries.into_iter().collect())
            }
        }

        from.deserialize_map(Entries(keep))
    }
}

impl<K: Into<Str>, V: Into<Str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<(Str, Str)> = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        if entries.is_empty() {
            return Self::default();
        }
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            // Reversed, so that the last of two equal keys is the one that stays.
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Self(entries.into())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize_some(from, |_| true)
    }
}

string_enum! {
    /// How a [`Requirement`] compares.
    Operator {
        #[default]
        Unset = "",
        In = "In",
        NotIn = "NotIn",
        Exists = "Exists",
        DoesNotExist = "DoesNotExist",
        Gt = "Gt",
        Lt = "Lt",
    }
}

/// One expression of a label selector or a node selector term.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(default)]
pub struct Requirement {
    pub key: Str,
    pub operator: Operator,
    pub values: Vec<Str>,
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: &[&str]) -> Self {
        Self { key: key.into(), operator, values: values.iter().map(Str::new).collect() }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.admits(labels.get(&self.key).map(Str::as_str))
    }

    /// Whether a label with this value, or without one, meets the requirement. A malformed one admits nothing.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|candidate| candidate == value));
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        self.malformed().is_none()
            && match self.operator {
                Operator::In => listed(),
                Operator::NotIn => !listed(),
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
                Operator::Gt => order().is_some_and(|order| order.is_gt()),
                Operator::Lt => order().is_some_and(|order| order.is_lt()),
                Operator::Unset | Operator::Other(_) => false,
            }
    }

    /// Why Kubernetes cannot evaluate this requirement, if it cannot.
    pub fn malformed(&self) -> Option<&'static str> {
        let is_count = |text: &Str| text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<i64>().is_ok();
        match self.operator {
            _ if self.key.is_empty() => Some("it has no key"),
            Operator::In | Operator::NotIn if self.values.is_empty() => Some("In and NotIn need values"),
            Operator::Exists | Operator::DoesNotExist if !self.values.is_empty() => {
                Some("Exists and DoesNotExist take no values")
            }
            Operator::Gt | Operator::Lt if !matches!(&self.values[..], [only] if is_count(only)) => {
                Some("Gt and Lt take one whole number without a sign")
            }
            Operator::Unset | Operator::Other(_) => {
                Some("the operator must be In, NotIn, Exists, DoesNotExist, Gt or Lt")
            }
            _ => None,
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.key, self.operator)?;
        if !self.values.is_empty() {
            let values: Vec<&str> =
                self.values.iter().map(|v| if v.is_empty() { "\"\"" } else { v.as_str() }).collect();
            write!(f, " [{}]", values.join(", "))?;
        }
        Ok(())
    }
}

/// A `metav1.LabelSelector`. The empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: Labels,
    pub match_expressions: Vec<Requirement>,
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.has(key, value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }
}

/// Reads kubectl's `-l` syntax: `a=b,c!=d,e in (f,g),!h`.
impl std::str::FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_list = false;
        let parts = text.split(|c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        let mut selector = Self::default();
        for part in parts.map(str::trim).filter(|_| !text.trim().is_empty()) {
            let requirement = parse_requirement(part)
                .ok_or_else(|| format!("{part:?} is none of key=value, key!=value, key, !key and key in (a,b)"))?;
            selector.match_expressions.push(requirement);
        }
        Ok(selector)
    }
}

fn parse_requirement(text: &str) -> Option<Requirement> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let (absent, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest.trim_start()));
    let (key, rest) = text.split_at(text.find(|c| !is_name(c)).unwrap_or(text.len()));
    let rest = rest.trim_start();
    let (operator, values) = if rest.is_empty() {
        (if absent { Operator::DoesNotExist } else { Operator::Exists }, Vec::new())
    } else {
        let signs = [
            ("!=", Operator::NotIn),
            ("==", Operator::In),
            ("=", Operator::In),
            (">", Operator::Gt),
            ("<", Operator::Lt),
            ("notin", Operator::NotIn),
            ("in", Operator::In),
        ];
        let (sign, operator) = signs.into_iter().find(|(sign, _)| !absent && rest.starts_with(sign))?;
        let value = rest[sign.len()..].trim();
        let values = if sign.ends_with("in") { value.strip_prefix('(')?.strip_suffix(')')? } else { value };
        (operator, values.split(',').map(str::trim).collect())
    };
    let requirement = Requirement::new(key, operator, &values);
    (values.iter().all(|value| value.chars().all(is_name)) && requirement.malformed().is_none()).then_some(requirement)
}
