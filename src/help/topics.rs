//! Finds the text of a topic: a statement, a function, an option, a term, a heading or a page.

use std::collections::BTreeSet;

use tidegraph_core::suggestion;

use super::functions;
use super::keywords::is_keyword;
use super::manual::{self, OptionRow, PAGES, Section, section_about, sections, uses};
use super::markdown::{Block, Table};
use super::syntax::{Form, forms};
use tidegraph_query::{Error, ErrorKind, Result};

/// The topic in its plain spelling, and its text in Markdown.
pub fn look_up(asked: &str) -> Result<(String, String)> {
    let topic = plain(asked);
    let is_call = asked.contains('(');
    let parts = match topic.as_str() {
        "" => vec![overview()],
        topic if is_call => vec![function(topic), built_in(topic)],
        // One word may be several things, as `lead` is an option and a window function.
        topic => vec![subject(topic), option(topic), built_in(topic)],
    };
    let text = String::from_iter(parts.into_iter().flatten());
    if text.is_empty() && is_call && look_up(&topic).is_ok() {
        let message = format!("{topic} is not a function; try HELP {topic}");
        return Err(Error::new(ErrorKind::NotFound, message).about(&topic));
    }
    if text.is_empty() {
        let built_in = tidegraph_query::builtin_functions()
            .iter()
            .filter(|f| f.help.is_some());
        let known = names().into_iter().chain(built_in.map(|f| f.name.clone()));
        let hint = Some(suggestion(&topic, known)).filter(|hint| !hint.is_empty());
        let hint = hint.unwrap_or_else(|| "; HELP alone lists the topics".to_owned());
        let message = format!("there is no help on {topic}{hint}");
        return Err(Error::new(ErrorKind::NotFound, message).about(&topic));
    }
    Ok((topic, text.trim_end().to_owned()))
}

/// Every topic of ours, in its plain spelling.
pub fn names() -> BTreeSet<String> {
    let statements = forms().flat_map(|form| {
        let name = plain(&form.name());
        [name.split(' ').next().unwrap_or_default().to_owned(), name]
    });
    let mut names = BTreeSet::from_iter(statements);
    names.extend(functions::ours().iter().map(|ours| ours.name.clone()));
    names.extend(PAGES.iter().map(|(name, _)| plain(name)));
    names.extend(INDEXES.map(|(name, _)| name.to_owned()));
    for section in sections() {
        names.insert(plain(section.heading));
        names.extend(words_defined_by(section).map(plain));
    }
    names
}

/// In lower case, with a space between words and no other marks.
fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    words.join(" ").to_lowercase()
}

/// Its terms that are one word, such as `TGN` or `'dins-loop'`, without their quotes.
fn words_defined_by(section: &Section) -> impl Iterator<Item = &'static str> {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let terms = section
        .terms()
        .into_iter()
        .map(|term| term.trim_matches('\''));
    terms.filter(move |term| term.starts_with(char::is_alphabetic) && term.chars().all(is_word))
}

type Index = fn() -> Option<String>;

/// The topics that list other topics.
const INDEXES: [(&str, Index); 3] = [
    ("functions", function_index),
    ("options", option_index),
    ("samplers", || page("sampling")),
];

fn subject(topic: &str) -> Option<String> {
    if let Some((_, index)) = INDEXES.iter().find(|(name, _)| *name == topic) {
        return index();
    }
    statement(topic)
        .or_else(|| page(topic))
        .or_else(|| function(topic))
        .or_else(|| keyword(topic))
        .or_else(|| term(topic))
        .or_else(|| headed(topic))
}

fn overview() -> Option<String> {
    let examples = forms().map(|form| {
        let example = form.examples().next().unwrap_or(&form.synopsis);
        format!("-- {}\n{example};", form.purpose.replace('`', ""))
    });
    let mut text = Block::Heading("Statements").to_string();
    text += &Block::sql(Vec::from_iter(examples).join("\n")).to_string();
    text += &Block::Heading("Topics").to_string();
    text += "`HELP topic` says more about a statement, as in `HELP TRAIN`; a function; a sampler, \
             as in `HELP DINS`; an option, as in `HELP epochs`; or any of these:\n\n";
    let kinds = tidegraph_learning::kinds()
        .into_iter()
        .map(str::to_uppercase);
    text += &listed("Functions", functions::function_names());
    text += &listed("Kinds of model", kinds);
    text += &listed("Pages", PAGES.iter().map(|(name, _)| name));
    text += &listed("Lists", INDEXES.map(|(name, _)| name));
    Some(text)
}

/// An item of a list, or nothing if there are no `names`.
fn listed<S: AsRef<str>>(title: &str, names: impl IntoIterator<Item = S>) -> String {
    let names = BTreeSet::from_iter(names.into_iter().map(|name| format!("`{}`", name.as_ref())));
    match names.is_empty() {
        true => String::new(),
        false => format!("- {title}: {}\n", Vec::from_iter(names).join(", ")),
    }
}

fn function_index() -> Option<String> {
    let ours = |is_table| {
        let functions = functions::ours().iter();
        functions.filter_map(move |ours| (ours.is_table == is_table).then_some(&ours.name))
    };
    let built_in = tidegraph_query::builtin_functions()
        .iter()
        .map(|function| &function.name);
    Some(String::from_iter([
        Block::Heading("Functions").to_string(),
        listed("After FROM", ours(true)),
        listed("In an expression", ours(false)),
        listed("From DataFusion", built_in),
    ]))
}

fn option_index() -> Option<String> {
    let of = |section: &'static Section| {
        listed(
            &title_of(section),
            section.options().flat_map(|row| row.names()),
        )
    };
    Some(Block::Heading("Options").to_string() + &String::from_iter(sections().map(of)))
}

/// Such as "Evaluation: Cross-validation".
fn title_of(section: &Section) -> String {
    let first = sections().find(|first| first.page == section.page);
    match first.map(|first| first.heading) {
        Some(title) if title != section.heading => format!("{title}, {}", section.heading),
        _ => section.heading.to_owned(),
    }
}

fn statement(topic: &str) -> Option<String> {
    let words = Vec::from_iter(topic.split(' '));
    let found = Vec::from_iter(forms().filter(|form| form.matches_topic(&words)));
    let text = String::from_iter(found.iter().copied().map(summary));
    (!found.is_empty()).then(|| text + &details(&found))
}

fn summary(form: &Form) -> String {
    let example = form.examples().next().map(|code| format!("{code};"));
    let (name, example) = (form.name(), Block::sql(example.unwrap_or_default()));
    let (heading, synopsis, purpose) = (Block::Heading(&name), &form.synopsis, form.purpose);
    format!("{heading}`{synopsis}`\n\n{purpose}. For example:\n\n{example}")
}

/// The statements that have this keyword inside them. Any other keyword is one of SELECT's.
fn keyword(topic: &str) -> Option<String> {
    if !topic.split(' ').all(is_keyword) || is_sampler(&topic) {
        return None;
    }
    let has_it = |form: &&Form| form.keywords().any(|word| word.eq_ignore_ascii_case(topic));
    let text = String::from_iter(forms().filter(has_it).map(summary));
    Some(text)
        .filter(|text| !text.is_empty())
        .or_else(|| statement("select"))
}

/// The sections of each form's main page, and the options that other pages add.
fn details(forms: &[&Form]) -> String {
    let mut shown: Vec<&Section> = Vec::new();
    let mut text = String::new();
    let described = forms.iter().flat_map(|form| {
        let sections = form.sections.iter();
        sections.filter(|section| section.page == form.sections[0].page)
    });
    let described = described.map(|section| (*section, true));
    let adding = forms.iter().flat_map(|form| form.options());
    let sections = described.chain(adding.map(|row| (row.section, false)));
    for (section, is_whole) in sections {
        if shown.iter().all(|known| !std::ptr::eq(*known, section)) {
            shown.push(section);
            text += &match is_whole {
                true => section.to_markdown(),
                false => option_table(&Vec::from_iter(section.options())),
            };
        }
    }
    text
}

/// `rows`, which are of one section, under its heading.
fn option_table(rows: &[OptionRow]) -> String {
    let mut text = Block::Heading(&title_of(rows[0].section)).to_string();
    for rows in rows.chunk_by(|row, next| row.header == next.header) {
        let header = rows[0].header.to_vec();
        let rows = rows.iter().map(|row| row.cells.to_vec()).collect();
        text += &Block::Table(Table { header, rows }).to_string();
    }
    text
}

fn function(name: &str) -> Option<String> {
    let function = functions::named(name)?;
    let section = function.section()?;
    let mut text = with_example(section, name, &["("]);
    // Another page may give it another meaning, as `score` has for labels.
    let call = format!("{name}(");
    let others = manual::sections_defining(&call).filter(|other| other.page != section.page);
    text.extend(others.map(Section::to_markdown));
    // One with a section to itself may have its form in the table of another.
    match function.row() {
        Some(row) if !text.contains(row[0]) => Some(format!("{}\n\n{text}", row.join(" gives "))),
        _ => Some(text),
    }
}

/// The section, and an example from elsewhere if it has none that uses `name`.
fn with_example(section: &'static Section, name: &str, followers: &[&str]) -> String {
    match section.examples().any(|code| uses(code, name, followers)) {
        true => section.to_markdown(),
        false => section.to_markdown() + &example(name, followers),
    }
}

fn example(name: &str, followers: &[&str]) -> String {
    let examples = manual::examples().filter(|code| uses(code, name, followers));
    match examples.min_by_key(|code| code.len()) {
        Some(code) => format!("For example:\n\n{}", Block::sql(format!("{code};"))),
        None => String::new(),
    }
}

fn built_in(name: &str) -> Option<String> {
    let mut functions = tidegraph_query::builtin_functions().iter();
    let help = functions.find_map(|f| f.help.as_ref().filter(|_| f.name == name));
    help.cloned()
}

fn option_rows(name: &str) -> Vec<OptionRow> {
    let rows = sections().flat_map(Section::options);
    Vec::from_iter(rows.filter(|row| row.names().any(|known| known == name)))
}

fn option(name: &str) -> Option<String> {
    let rows = option_rows(name);
    let tables = rows.chunk_by(|row, next| std::ptr::eq(row.section, next.section));
    let text = String::from_iter(tables.map(option_table));
    (!rows.is_empty()).then(|| text + &example(name, &["=", "=>"]))
}

fn page(name: &str) -> Option<String> {
    let page = PAGES.iter().find(|(known, _)| *known == name);
    page.map(|(_, text)| format!("{text}\n"))
}

/// A kind of model, a sampler, a column of a result or the like.
fn term(topic: &str) -> Option<String> {
    let words = sections()
        .flat_map(words_defined_by)
        .chain(tidegraph_learning::kinds());
    let mut words = words.chain(forms().flat_map(Form::keywords).filter(is_sampler));
    let word = words.find(|word| plain(word) == topic)?.to_lowercase();
    let section = section_about(&word).filter(|_| option_rows(topic).is_empty())?;
    Some(with_example(section, &word, &[]))
}

fn is_sampler(word: &&str) -> bool {
    word.parse::<tidegraph_sampling::Strategy>().is_ok()
}

fn headed(topic: &str) -> Option<String> {
    let is_headed = |section: &&Section| {
        let heading = plain(section.heading);
        heading == topic || heading.strip_prefix("the ") == Some(topic)
    };
    let text = String::from_iter(sections().filter(is_headed).map(Section::to_markdown));
    (!text.is_empty()).then_some(text)
}
