//! Fields that Kubernetes does not have where they stand, and what their authors probably meant.

mod details;
mod known;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::LazyLock;

use everynode_controllers::KINDS;
use everynode_model::validation::Field;
use everynode_model::{FieldPath, Kind, Segment};
use everynode_report::text::is_slip_for;

use self::known::{GATED, MISCONCEPTIONS, RECENT, SYNONYMS};
use super::Manifest;

/// So many things have these that only the level above or below is a likely home.
const COMMON: [&str; 9] = ["name", "namespace", "key", "value", "values", "type", "kind", "apiVersion", "status"];

/// Of one object. Each costs a search for what was meant and for its line, and so many have one cause.
pub(super) const MOST_UNKNOWN: usize = 50;

struct FieldSchema {
    name: &'static str,
    shape: Option<&'static str>,
    is_list: bool,
}

static TYPES: LazyLock<HashMap<&str, Vec<FieldSchema>>> = LazyLock::new(|| {
    let schema = |entry: &'static str| {
        let (name, shape) = entry.split_once(':').map_or((entry, None), |(name, shape)| (name, Some(shape)));
        FieldSchema { name, shape: shape.map(|shape| shape.trim_end_matches("[]")), is_list: entry.ends_with("[]") }
    };
    let all = known::TYPES.iter().chain(details::TYPES);
    all.map(|(shape, fields)| (*shape, fields.split_whitespace().map(schema).collect())).collect()
});

pub(super) struct UnknownField {
    pub(super) field: FieldPath,
    /// The cause and the fix. `None` if it resembles nothing.
    pub(super) mistake: Option<(String, String)>,
    /// The server knows the field, and by default drops it.
    pub(super) is_dropped: bool,
}

/// One more than [`MOST_UNKNOWN`] at the most.
pub(super) fn unknown_fields(manifest: &Manifest, minor: u32) -> Vec<UnknownField> {
    let mut found = Vec::new();
    let kind = KINDS.identify(&manifest.api_version, &manifest.kind).map(Kind::name);
    if let Some(kind) = kind.filter(|kind| TYPES.contains_key(kind)) {
        visit(kind, kind, &Field::root(&manifest.value), minor, &mut found);
    }
    found
}

fn visit(kind: &str, shape: &str, holder: &Field<'_>, minor: u32, found: &mut Vec<UnknownField>) {
    for name in holder.value.as_object().into_iter().flat_map(|fields| fields.keys()) {
        if found.len() > MOST_UNKNOWN {
            return;
        }
        if let Some(mistake) = of_another_release(shape, name, minor) {
            found.push(UnknownField { field: holder.get(name).path, mistake: Some(mistake), is_dropped: false });
            continue;
        }
        // Charts write such a field out empty.
        let is_set =
            || !holder.value[name].is_null() && holder.value[name].as_object().is_none_or(|map| !map.is_empty());
        if let Some((gate, since)) = feature_gate(shape, name).filter(|(_, since)| minor < *since && is_set()) {
            let cause = format!("Kubernetes 1.{minor} drops this field, unless the feature gate {gate} is on");
            let mistake = Some((cause, format!("Remove it, or upgrade the cluster to 1.{since} first.")));
            found.push(UnknownField { field: holder.get(name).path, mistake, is_dropped: true });
        }
        match TYPES[shape].iter().find(|schema| schema.name == name) {
            Some(FieldSchema { shape: Some(inner), is_list: true, .. }) => {
                holder.get(name).items().iter().for_each(|item| visit(kind, inner, item, minor, found));
            }
            Some(FieldSchema { shape: Some(inner), .. }) => visit(kind, inner, &holder.get(name), minor, found),
            Some(_) => {}
            None => {
                let mistake = mistake(kind, shape, holder, name);
                found.push(UnknownField { field: holder.get(name).path, mistake, is_dropped: false });
            }
        }
    }
}

/// Its name, and the first minor release in which it is on by default.
fn feature_gate(shape: &str, name: &str) -> Option<(&'static str, u32)> {
    GATED.iter().find(|row| (row.0, row.1) == (shape, name)).map(|row| (row.2, row.3))
}

fn of_another_release(shape: &str, name: &str, minor: u32) -> Option<(String, String)> {
    let (.., first, last) = RECENT.iter().chain(details::RECENT).find(|row| (row.0, row.1) == (shape, name))?;
    if minor < *first {
        let works_from = feature_gate(shape, name).map_or(*first, |(_, since)| since);
        let fix = format!("Remove it, or upgrade the cluster to 1.{works_from} first.");
        Some((format!("this field came with Kubernetes 1.{first}, and 1.{minor} lacks it"), fix))
    } else {
        (minor > *last).then(|| (format!("no Kubernetes after 1.{last} has this field"), "Remove it.".into()))
    }
}

fn mistake(kind: &str, shape: &str, holder: &Field<'_>, name: &str) -> Option<(String, String)> {
    let mut misconceptions = MISCONCEPTIONS.iter().filter(|row| row.0 == shape);
    if let Some((.., cause, fix)) = misconceptions.find(|row| row.1.split(' ').any(|field| is_slip_for(name, field))) {
        return Some(((*cause).into(), (*fix).into()));
    } else if shape == "Selector"
        && holder.value[name].is_string()
        && !["key", "operator", "topologyKey"].contains(&name)
    {
        return Some(("a selector does not hold labels directly".into(), "Move it under matchLabels.".into()));
    }
    let keys = holder.path.0.iter().filter_map(|step| if let Segment::Key(key) = step { Some(&key[..]) } else { None });
    let here: Vec<&str> = keys.collect();
    let mut homes = Vec::new();
    gather(kind, &mut Vec::new(), &mut homes);
    let rank = |home: &Home| {
        let shared = home.parents.iter().zip(&here).take_while(|(parent, step)| parent.name == **step).count();
        let distance = home.parents.len() + here.len() - 2 * shared;
        let is_exact = home.name == name;
        // With the same name in the next level, as `values` for `value`, the slip on the spot is the likelier.
        let is_meant = || is_slip_for(name, home.name) || SYNONYMS.contains(&(name, home.name));
        let is_likely = match COMMON.contains(&home.name) {
            true => distance <= usize::from(is_exact),
            false => !home.is_detail || distance <= 1 + usize::from(is_exact),
        };
        (is_likely && is_meant()).then_some((distance > 0, !is_exact, distance))
    };
    let best = homes.iter().filter_map(|home| Some((rank(home)?, home))).min_by_key(|(rank, _)| *rank);
    Some(match best {
        Some(((false, ..), Home { name: meant, .. })) => {
            let has_both = !holder.value[meant].is_null();
            let fix = if has_both { format!("Merge it into {meant}.") } else { format!("Rename it to {meant}.") };
            (format!("there is no such field, and {meant} is probably meant"), fix)
        }
        Some((_, home)) if home.name == name => {
            (format!("it belongs {}", home.place()), format!("Move it {}.", home.place()))
        }
        Some((_, home)) => (
            format!("there is no such field, and {} {} is probably meant", home.name, home.place()),
            format!("Rename it to {}, and move it there.", home.name),
        ),
        // No field will ever have such a name.
        None if name.contains(['.', '/']) => (
            "it looks like a label or an annotation, and is no field".into(),
            "Indent it under nodeSelector, labels or annotations.".into(),
        ),
        None => return None,
    })
}

/// A field that the kind has, and the way to it.
struct Home {
    name: &'static str,
    parents: Vec<&'static FieldSchema>,
    /// There are so many of these that only a home nearby is likely.
    is_detail: bool,
}

impl Home {
    fn place(&self) -> String {
        let steps = self.parents.iter().map(|step| format!("{}{}", step.name, if step.is_list { "[]" } else { "" }));
        let path = steps.collect::<Vec<_>>().join(".");
        if path.is_empty() { "at the top level".into() } else { format!("under {path}") }
    }
}

fn gather(shape: &str, parents: &mut Vec<&'static FieldSchema>, homes: &mut Vec<Home>) {
    let is_detail = details::TYPES.iter().any(|(own, _)| *own == shape);
    for schema in &TYPES[shape] {
        homes.push(Home { name: schema.name, parents: parents.clone(), is_detail });
        if let Some(inner) = schema.shape {
            parents.push(schema);
            gather(inner, parents, homes);
            parents.pop();
        }
    }
}
