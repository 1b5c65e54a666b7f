//! The keywords of a SELECT that are worth offering. sqlparser's own list has a thousand more.

use sqlparser::keywords::{
    ALL_KEYWORDS, ALL_KEYWORDS_INDEX, RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_IDENTIFIER,
    RESERVED_FOR_TABLE_ALIAS,
};

use super::lexer::{Kind, Lexeme};
use super::syntax::forms;

/// Those that follow a value or a table, and are followed by another.
pub const INFIX_KEYWORDS: &[&str] = &[
    "AND", "AS", "BETWEEN", "BY", "ELSE", "FROM", "HAVING", "ILIKE", "IN", "IS", "JOIN", "LIKE",
    "LIMIT", "NOT", "OFFSET", "ON", "OR", "THEN", "USING", "WHEN", "WHERE",
];
/// The others that follow a value or a table.
pub const POSTFIX_KEYWORDS: &[&str] = &[
    "ALL",
    "ASC",
    "CROSS",
    "DESC",
    "END",
    "EXCEPT",
    "FILTER",
    "FULL",
    "GROUP",
    "INNER",
    "INTERSECT",
    "LEFT",
    "NULLS",
    "ORDER",
    "OUTER",
    "OVER",
    "RIGHT",
    "SELECT",
    "UNION",
];
/// Those that open a value.
pub const PREFIX_KEYWORDS: &[&str] = &[
    "CASE",
    "CAST",
    "DISTINCT",
    "EXISTS",
    "INTERVAL",
    "NOT",
    "PARTITION",
    "SELECT",
    "WHEN",
];
pub const CONSTANTS: &[&str] = &["FALSE", "NULL", "TRUE"];
pub const TYPES: &[&str] = &[
    "BIGINT",
    "BOOLEAN",
    "DATE",
    "DOUBLE",
    "FLOAT",
    "HALF",
    "TEXT",
    "TIMESTAMP",
];
/// Bare, these call a function instead of naming a column.
const NILADIC_FUNCTIONS: &[&str] = &[
    "CURRENT_CATALOG",
    "CURRENT_DATE",
    "CURRENT_TIME",
    "CURRENT_TIMESTAMP",
    "CURRENT_USER",
    "LOCALTIME",
    "LOCALTIMESTAMP",
    "SESSION_USER",
    "USER",
];

fn is_among(word: &str, lists: &[&[&str]]) -> bool {
    let mut keywords = lists.iter().copied().flatten();
    keywords.any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Whether `word` is a keyword of one of the statements, or a common one of SELECT.
pub fn is_keyword(word: &str) -> bool {
    let mut ours = forms().flat_map(|form| form.keywords());
    is_among(
        word,
        &[INFIX_KEYWORDS, POSTFIX_KEYWORDS, PREFIX_KEYWORDS, CONSTANTS],
    ) || ours.any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Whether `name` means itself without quotes.
pub fn is_plain(name: &str) -> bool {
    let is_inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    let reserved = [
        RESERVED_FOR_COLUMN_ALIAS,
        RESERVED_FOR_IDENTIFIER,
        RESERVED_FOR_TABLE_ALIAS,
    ];
    let is_reserved = |index: usize| reserved.concat().contains(&ALL_KEYWORDS_INDEX[index]);
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(is_inner)
        && !is_among(
            name,
            &[
                INFIX_KEYWORDS,
                POSTFIX_KEYWORDS,
                PREFIX_KEYWORDS,
                CONSTANTS,
                NILADIC_FUNCTIONS,
            ],
        )
        && !(ALL_KEYWORDS.binary_search(&&*name.to_uppercase())).is_ok_and(is_reserved)
}

impl Lexeme<'_> {
    /// Whether a value must come after it. `*` is taken for all columns.
    pub(crate) fn wants_operand(&self) -> bool {
        match self.kind {
            Kind::Symbol => !self.is_any(&["(", "]", "*", "?"]),
            _ => is_among(self.text, &[INFIX_KEYWORDS, PREFIX_KEYWORDS]),
        }
    }
}
