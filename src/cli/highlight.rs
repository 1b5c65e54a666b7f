//! Colours for statements.

use crate::help::keywords::is_keyword;
use crate::help::lexer::{Kind, Lexeme, lex};
use console::Style;

/// `script` with colours, and no other change.
pub fn highlighted(script: &str) -> String {
    let lexemes = lex(script);
    let (mut coloured, mut copied) = (String::new(), 0);
    for (index, lexeme) in lexemes.iter().enumerate() {
        let style = style_of(lexeme, lexemes.get(index + 1)).force_styling(true);
        coloured += &script[copied..lexeme.start];
        coloured += &style.apply_to(lexeme.text).to_string();
        copied = lexeme.end();
    }
    coloured + &script[copied..]
}

fn style_of(lexeme: &Lexeme, next: Option<&Lexeme>) -> Style {
    let is_call = next.is_some_and(|next| next.is("(") && next.start == lexeme.end());
    match lexeme.kind {
        Kind::Word if is_call => Style::new().cyan(),
        Kind::Word if is_keyword(lexeme.text) => Style::new().green(),
        Kind::Text => Style::new().yellow(),
        Kind::Number => Style::new().magenta(),
        Kind::Comment => Style::new().dim(),
        Kind::Word | Kind::Quoted | Kind::Symbol => Style::new(),
    }
}
