//! Colours for statements.

use console::Style;
use tidegraph_query::help::{Kind, Lexeme, is_keyword, lex};

/// `script` with colours, and no other change.
pub fn highlighted(script: &str) -> String {
    let lexemes = lex(script);
    let (mut coloured, mut copied) = (String::new(), 0);
    for (place, lexeme) in lexemes.iter().enumerate() {
        let style = style_of(lexeme, lexemes.get(place + 1)).force_styling(true);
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
