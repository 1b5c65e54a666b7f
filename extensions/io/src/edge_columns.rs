//! Which columns are the source, the destination and the time.

use arrow::datatypes::Schema;
use serde::Deserialize;
use tidegraph_core::suggestion;

use crate::raw_batch::{column_name, column_names};
use crate::{Error, Result, counted, quoted_list};

/// The usual names of an edge's endpoints, without spaces, underscores or a final "id".
const ENDPOINT_NAMES: [(&str, &str); 17] = [
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "target"),
    ("source", "destination"),
    ("from", "to"),
    ("u", "v"),
    ("u", "i"),
    ("i", "j"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("user", "item"),
    ("user", "movie"),
    ("fromnode", "tonode"),
    ("sourcenode", "targetnode"),
    ("node1", "node2"),
    ("head", "tail"),
];
/// The usual names of the time column, in groups of falling priority.
pub const TIME_NAMES: [&[&str]; 4] = [
    &["ts"],
    &["timestamp", "datetime", "unixts", "unixtime", "epoch"],
    &["time", "t", "createdat", "createdutc"],
    &["date"],
];

/// Names of those who act, and of what they act on. An edge between the two joins different things.
#[rustfmt::skip]
const ACTORS: [&str; 19] = [
    "user", "customer", "reviewer", "buyer", "client", "visitor", "viewer", "listener", "reader",
    "student", "learner", "author", "editor", "member", "player", "shopper", "rater", "session", "card",
];
#[rustfmt::skip]
const ITEMS: [&str; 31] = [
    "item", "movie", "film", "product", "book", "song", "track", "album", "artist", "page", "article",
    "paper", "video", "game", "business", "merchant", "shop", "store", "venue", "location", "poi",
    "course", "subreddit", "post", "question", "news", "anime", "recipe", "asin", "isbn", "sku",
];
/// The schema metadata that marks rows as the edges of a bipartite graph.
pub const BIPARTITE_MARK: &str = "_bipartite";
/// The schema metadata that says that the times of some rows come unchanged from a file.
pub const FILE_TIMES_MARK: &str = "_file_times";

/// The columns that make an edge, where they do not have the usual names.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ColumnOptions {
    /// The column of sources.
    pub src: Option<String>,
    /// The column of destinations.
    pub dst: Option<String>,
    /// The column of times.
    pub ts: Option<String>,
}

/// The names of the three columns in one input.
#[derive(Debug, Clone)]
pub(crate) struct EdgeColumns {
    pub src: String,
    pub dst: String,
    pub ts: String,
}

impl EdgeColumns {
    pub fn contains(&self, name: &str) -> bool {
        self.src == name || self.dst == name || self.ts == name
    }

    /// Whether the endpoints are named as two kinds of thing, such as users and items.
    pub fn name_two_kinds(&self) -> bool {
        let is_among =
            |name: &str, kinds: &[&str]| kinds.iter().any(|kind| is_endpoint(name, kind));
        let acts_on = |actor, item| is_among(actor, &ACTORS) && is_among(item, &ITEMS);
        acts_on(&self.src, &self.dst) || acts_on(&self.dst, &self.src)
    }
}

/// A column name without spaces, underscores and hyphens, for matching.
pub fn key(name: &str) -> String {
    column_name(name).replace([' ', '_', '-', '\u{a0}'], "")
}

/// Whether `names` include usual names for the source, the destination and the time.
pub fn are_usual(names: &[String]) -> bool {
    let times = TIME_NAMES.concat();
    let is_time = |name: &String| times.contains(&key(name).as_str());
    names.iter().any(is_time) && ColumnOptions::default().roles(names, &[]).is_ok()
}

/// The indices of the source, the destination and the time, if `schema` has the usual names.
pub fn usual_edge_columns(schema: &Schema) -> Option<[usize; 3]> {
    let names = column_names(schema);
    let roles = ColumnOptions::default().roles(&names, &[]).ok()?;
    let index = |role: &String| names.iter().position(|name| name == role);
    Some([index(&roles.src)?, index(&roles.dst)?, index(&roles.ts)?])
}

/// Whether the first two of `names` are a usual pair of endpoints.
pub(crate) fn starts_with_endpoints(names: &[String]) -> bool {
    let is_pair = |(src, dst): &(&str, &str)| matches!(names, [first, second, ..] if is_endpoint(first, src) && is_endpoint(second, dst));
    ENDPOINT_NAMES.iter().any(is_pair)
}

fn is_endpoint(name: &str, usual: &str) -> bool {
    matches!(key(name).strip_prefix(usual), Some("" | "id"))
}

impl ColumnOptions {
    /// Finds the roles among `names`. Those in `properties` get one only by an option.
    pub(crate) fn roles(&self, names: &[String], properties: &[String]) -> Result<EdgeColumns> {
        let src = chosen_column("src", &self.src, names)?;
        let dst = chosen_column("dst", &self.dst, names)?;
        let ts = chosen_column("ts", &self.ts, names)?;
        let is_free =
            |name: &&String| !properties.contains(name) && ![src, dst, ts].contains(&Some(name));
        let free = Vec::from_iter(names.iter().filter(is_free));
        let has = |usual| free.iter().any(|name| is_endpoint(name, usual));
        // Beside `from` and `to`, a column named `source` is a property.
        let mut pairs =
            Vec::from_iter(ENDPOINT_NAMES.into_iter().filter(|(a, b)| has(a) && has(b)));
        if pairs.is_empty() || src.is_some() || dst.is_some() {
            pairs = ENDPOINT_NAMES.to_vec();
        }
        let endpoint = |role: &str, side: fn(&(&'static str, &'static str)) -> &'static str| {
            let is_usual = |name: &&String| pairs.iter().any(|pair| is_endpoint(name, side(pair)));
            let usual = Vec::from_iter(free.iter().copied().filter(is_usual));
            only(role, &usual, names)
        };
        let time = || {
            let in_group = |group: &[&str]| {
                let names = free.iter().copied();
                Vec::from_iter(names.filter(|name| group.contains(&key(name).as_str())))
            };
            let usual = TIME_NAMES
                .into_iter()
                .map(in_group)
                .find(|found| !found.is_empty());
            only("ts", &usual.unwrap_or_default(), names)
        };
        let roles = EdgeColumns {
            src: src
                .cloned()
                .map_or_else(|| endpoint("src", |pair| pair.0), Ok)?,
            dst: dst
                .cloned()
                .map_or_else(|| endpoint("dst", |pair| pair.1), Ok)?,
            ts: ts.cloned().map_or_else(time, Ok)?,
        };
        if dst.is_none() && roles.src == roles.dst {
            return Err(missing_column("dst", names));
        }
        // In a knowledge graph an edge goes from head to tail, and in graph theory the other way.
        let position = |wanted: &String| names.iter().position(|name| name == wanted);
        if src.is_none()
            && dst.is_none()
            && is_endpoint(&roles.src, "head")
            && position(&roles.dst) < position(&roles.src)
        {
            let EdgeColumns {
                src: head,
                dst: tail,
                ..
            } = roles;
            return Err(Error::Invalid(format!(
                "an edge may go from {tail} to {head} or the other way; say which, as in src = '{tail}', dst = '{head}'"
            )));
        }
        Ok(roles)
    }

    /// The roles in a file with no header, whose columns are `column1`, `column2` and so on.
    pub(crate) fn roles_by_position(&self, names: &[String]) -> Result<EdgeColumns> {
        let given = [("src", &self.src), ("dst", &self.dst), ("ts", &self.ts)];
        let [src, dst, ts] = given.map(|(role, given)| chosen_column(role, given, names));
        let given = [src?, dst?, ts?];
        let mut free = names.iter().filter(|name| !given.contains(&Some(name)));
        match given.map(|name| name.or_else(|| free.next()).cloned()) {
            [Some(src), Some(dst), Some(ts)] if names.len() == 3 || self.ts.is_some() => {
                Ok(EdgeColumns { src, dst, ts })
            }
            [.., None] => Err(Error::Invalid(format!(
                "an edge needs a source, a destination and a time, but the rows have only {}; \
                 if they have more, set delimiter",
                counted(names.len() as u64, "column")
            ))),
            _ => Err(Error::Invalid(format!(
                "there are {} columns and no header to tell which is the time; name them in \
                 order, as in columns = '{}', or set header = true",
                names.len(),
                example_columns(names.len())
            ))),
        }
    }
}

/// A value for the option `columns` that has `count` names, if that is few enough to show.
fn example_columns(count: usize) -> String {
    let properties = ["weight", "label", "kind", "note", "..."]
        .into_iter()
        .take(count - 3);
    format!("src, dst, {}, ts", Vec::from_iter(properties).join(", "))
}

/// The column that the option `role` names, if it was given.
pub fn chosen_column<'a>(
    role: &str,
    given: &Option<String>,
    names: &'a [String],
) -> Result<Option<&'a String>> {
    let Some(given) = given else {
        return Ok(None);
    };
    let exact = names.iter().find(|name| **name == column_name(given));
    match exact.or_else(|| names.iter().find(|name| key(name) == key(given))) {
        Some(name) => Ok(Some(name)),
        None => {
            let reason = format!("there is no column {given}{}", suggestion(given, names));
            Err(Error::option(role, reason))
        }
    }
}

/// The one column among `usual` that has the role.
fn only(role: &str, usual: &[&String], names: &[String]) -> Result<String> {
    match (usual.iter().find(|name| key(name) == role), usual) {
        (Some(name), _) | (None, [name]) => Ok((*name).clone()),
        (None, []) => Err(missing_column(role, names)),
        (None, [one, other, ..]) => Err(Error::Invalid(format!(
            "both {one} and {other} could be {role}; choose with the option {role} = '{one}'"
        ))),
    }
}

/// The error for a role that none of the columns `names` has.
pub fn missing_column(role: &str, names: &[String]) -> Error {
    Error::Invalid(format!(
        "no column is named {role}; the columns are {}: choose one with the option {role} = 'name'",
        quoted_list(names)
    ))
}
