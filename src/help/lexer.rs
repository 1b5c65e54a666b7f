//! Splits text that may be half typed into the parser's own tokens, each with its byte offset.

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer, Whitespace};

/// What a [`Lexeme`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a bare name.
    Word,
    /// A name in quotes.
    Quoted,
    /// A string.
    Text,
    /// A number.
    Number,
    /// A comment.
    Comment,
    /// An operator or a mark of punctuation.
    Symbol,
}

/// A token, as it was written.
#[derive(Debug, Clone, Copy)]
pub struct Lexeme<'a> {
    /// What it is.
    pub kind: Kind,
    /// Its text, quotes included.
    pub text: &'a str,
    /// The byte at which it starts.
    pub start: usize,
    /// Whether the text ended before its closing quote or mark.
    pub is_open: bool,
}

impl Lexeme<'_> {
    /// The byte after its last.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is this word, in any letter case, or this symbol.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub(crate) fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub(crate) fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }

    /// What it stands for: a bare name in lower case, or what the quotes hold.
    pub(crate) fn value(&self) -> String {
        let quote = self.text.get(..1).unwrap_or_default();
        match self.kind {
            Kind::Quoted | Kind::Text => {
                let inside = &self.text[quote.len()..];
                let closed = inside.strip_suffix(quote).filter(|_| !self.is_open);
                closed.unwrap_or(inside).replace(&quote.repeat(2), quote)
            }
            _ => self.text.to_ascii_lowercase(),
        }
    }
}

/// The tokens and comments of `text`, in order. What cannot be read is one last, open, lexeme.
pub fn lex(text: &str) -> Vec<Lexeme<'_>> {
    let mut tokens = Vec::new();
    let outcome =
        Tokenizer::new(&GenericDialect, text).tokenize_with_location_into_buf(&mut tokens);
    let mut walker = ByteOffsets::new(text);
    let mut lexemes = Vec::new();
    for token in tokens {
        let (start, end) = (walker.offset, walker.advance_to(token.span.end));
        lexemes.extend(kind_of(&token.token).map(|kind| Lexeme {
            kind,
            text: &text[start..end],
            start,
            is_open: false,
        }));
    }
    if outcome.is_err() {
        let rest = &text[walker.offset..];
        let kind = match rest.as_bytes() {
            [b'\'', ..] => Kind::Text,
            [b'"' | b'`', ..] => Kind::Quoted,
            [b'/', b'*', ..] => Kind::Comment,
            _ => Kind::Symbol,
        };
        lexemes.push(Lexeme {
            kind,
            text: rest,
            start: walker.offset,
            is_open: true,
        });
    }
    lexemes
}

/// The tokens of `text`, without its comments.
pub(crate) fn tokens(text: &str) -> Vec<Lexeme<'_>> {
    let mut lexemes = lex(text);
    lexemes.retain(|lexeme| lexeme.kind != Kind::Comment);
    lexemes
}

/// The tokens outside any bracket, and then those inside each bracket that is still open. A
/// bracket and all that it holds count as the one token `(`.
pub(crate) fn levels<'a>(tokens: &[Lexeme<'a>]) -> Vec<Vec<Lexeme<'a>>> {
    let (mut outer, mut current) = (Vec::new(), Vec::new());
    for token in tokens {
        match token.text {
            "(" => {
                current.push(*token);
                outer.push(std::mem::take(&mut current));
            }
            ")" => current = outer.pop().unwrap_or(current),
            _ => current.push(*token),
        }
    }
    outer.push(current);
    outer
}

fn kind_of(token: &Token) -> Option<Kind> {
    Some(match token {
        Token::Word(word) if word.quote_style.is_some() => Kind::Quoted,
        Token::Word(_) => Kind::Word,
        Token::SingleQuotedString(_) => Kind::Text,
        Token::Number(..) => Kind::Number,
        Token::Whitespace(Whitespace::Space | Whitespace::Newline | Whitespace::Tab) => {
            return None;
        }
        Token::Whitespace(_) => Kind::Comment,
        _ => Kind::Symbol,
    })
}

/// Converts the tokenizer's lines and columns, which are in ascending order, to byte offsets.
struct ByteOffsets<'a> {
    characters: std::str::Chars<'a>,
    at: Location,
    offset: usize,
}

impl<'a> ByteOffsets<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            characters: text.chars(),
            at: Location::new(1, 1),
            offset: 0,
        }
    }

    fn advance_to(&mut self, location: Location) -> usize {
        while self.at < location
            && let Some(character) = self.characters.next()
        {
            self.offset += character.len_utf8();
            self.at = match character {
                '\n' => Location::new(self.at.line + 1, 1),
                _ => Location::new(self.at.line, self.at.column + 1),
            };
        }
        self.offset
    }
}
